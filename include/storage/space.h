/*
 * Which blocks of the file are in use. The lowest free blocks are handed out first, so that free
 * space gathers at the end, where VACUUM returns it.
 *
 * Allocating a block and linking it are separate records, so a crash or an error in between
 * leaks it. For VACUUM to tell a leak from work in progress, whoever allocates holds either a
 * tree's root exclusively or the claim below, until the block is linked.
 */
#ifndef COLUMNAR_STORAGE_SPACE_H
#define COLUMNAR_STORAGE_SPACE_H

#include "storage/page.h"

/*
 * Allocates from `least` to `*count` consecutive blocks, none before `lowest`, and sets `*count` to
 * how many.
 */
extern BlockNumber space_allocate(Relation rel, BlockNumber lowest, uint32 least, uint32 *count);

/* Allocates one block and locks it as page_lock_new() does. */
extern Buffer space_allocate_page(Relation rel);

/* Needs ShareUpdateExclusiveLock. The blocks may be reused at once, so unlink them first. */
extern void space_free(Relation rel, BlockNumber start, uint32 count);

/* Any number of backends may hold the claim. It ends with an aborted (sub)transaction too. */
extern void space_begin_claim(Relation rel);
extern void space_end_claim(Relation rel);

/* Whether a moment came, within a short wait, at which nobody held the claim. */
extern bool space_await_claims(Relation rel);

/* A bit per block, set if in use, and how many bits that is. The maps' own blocks are clear. */
extern uint64 *space_read(Relation rel, BlockNumber *blocks);

/* One past the last block in use. */
extern BlockNumber space_end(Relation rel);

/* Cuts the free blocks off the file's end. Needs AccessExclusiveLock. */
extern void space_truncate(Relation rel);

#endif
