/*
 * The meta page, and the creation of a table's fixed pages.
 */
#ifndef COLUMNAR_STORAGE_META_H
#define COLUMNAR_STORAGE_META_H

#include "storage/page.h"

extern void meta_init(void);

/* Whether the fixed pages exist. Until they do, no other part of the table may be read. */
extern bool meta_exists(Relation rel);

/* Saves opening the file, where another process of this transaction has read the meta page. */
extern void meta_assume_exists(Relation rel);

/* Creates the fixed pages unless they exist. */
extern void meta_ensure(Relation rel);

extern Buffer meta_lock(Relation rel, int mode);

/* A copy of the meta page, all zeroes if there is none. */
extern Meta meta_read(Relation rel);

/* Call before writing anything that an earlier format lacks. Locks the meta page exclusively. */
extern void meta_require_format(Relation rel, uint32 version);

/* An ID that no other blob of this file has had. Locks the meta page exclusively. */
extern uint64 meta_new_blob_id(Relation rel);

/* Advances the epoch, and adjusts the count of rows that indexes may still point to. */
extern void meta_note_dropped(Relation rel, int64 rows);

/* Copies the entries of the summaries, at most META_MAX_SUMMARIES, and returns their number. */
extern int meta_read_summaries(Relation rel, RangeEntry *entries);

/* Replaces them. For maintenance only. */
extern void meta_write_summaries(Relation rel, const RangeEntry *entries, int count);

#endif
