/*
 * What a scan may take of shared buffers before it turns to a ring. A statement's scans of one
 * table's partitions or children share an allowance, as if they were one scan.
 */
#ifndef COLUMNAR_STORAGE_ALLOWANCE_H
#define COLUMNAR_STORAGE_ALLOWANCE_H

#include "compat.h"

#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

/* As for heap, a scan of more pages than this must not push everything else out of the cache. */
#define LARGE_SCAN_PAGES ((uint64) NBuffers / 4)

/* The size of the server's ring for bulk writes, which passes use. Only from 16 on does it tell. */
#define PASS_RING_PAGES ((uint64) Min(2048, NBuffers / 8))

typedef struct Allowance Allowance;

/*
 * For a scan of `table`, or of its column index, that ends when `context` is deleted. The parent of
 * `context` may keep the allowance for later scans, so it must end with the statement.
 */
extern Allowance *allowance_join(Relation table, MemoryContext context);

/* This process's allowance for samples and checks of whole tables, which is only a ring. */
extern Allowance *allowance_for_passes(void);

/* This process's part of a number of pages that all processes of a scan may read together. */
extern uint64 allowance_share(uint64 pages);

/* Counts a page that a scan uses, cached or not. */
extern void allowance_note(Allowance *allowance, Relation rel, BlockNumber block);

/*
 * Counts pages that were not cached, and exhausts the allowance if the scan has proved large. It is
 * `parallel` if other processes read other parts of the relation.
 */
extern void allowance_charge(Allowance *allowance, uint64 misses, bool parallel);

extern void allowance_exhaust(Allowance *allowance);

/* NULL until it is exhausted. */
extern BufferAccessStrategy allowance_ring(const Allowance *allowance);

/*
 * For read streams, whose pages must not leave the ring before they are used: the most to read at
 * once, and a call that replaces the ring if it is too small. That is false past the limit.
 */
extern int allowance_stream_limit(void);
extern bool allowance_make_room(Allowance *allowance, int pages);

/*
 * Notes a pass over a relation, and tells whether that should do without the ring: a small
 * partition that a loop scans again and again gets cached, as it would on heap.
 */
extern bool allowance_spares(Allowance *allowance, Relation rel);

#endif
