/*
 * Heap's WAL records for a table that is not a heap: logical decoding reads them, and replay
 * changes nothing of the table. Neither needs this library.
 *
 * The decoder takes only the file's identity and the tuples from a record. Each of heap's redo
 * routines restores a block's image, if the record has one, instead of applying the change. So
 * every record names the first block of the table's free space map, a fork that nothing else uses,
 * and carries the image of an empty page, which is 24 bytes. Only a server that replays one has
 * that block. No record may have a flag that redo acts on first: those for a new page or the
 * visibility map.
 */
#ifndef COLUMNAR_AM_CAPTURE_RECORD_H
#define COLUMNAR_AM_CAPTURE_RECORD_H

#include "compat.h"

#include "access/heapam_xlog.h"
#include "access/htup_details.h"
#include "utils/rel.h"

/* The longest new tuple. It goes in a block's data, whose length has 16 bits. */
#define CAPTURE_MAX_NEW_TUPLE (PG_UINT16_MAX - SizeOfHeapHeader + SizeofHeapTupleHeader)

/* The longest old tuple. With the new one, it must stay below the 1020 MB of a record. */
#define CAPTURE_MAX_OLD_TUPLE ((Size) 1019 * 1024 * 1024)

/* Inserted tuples that will share a record. */
typedef struct CaptureBatch
{
	uint16 count;
	uint16 used;
	char data[4 * BLCKSZ];
} CaptureBatch;

extern void capture_record_insert(Relation rel, HeapTuple tuple, bool speculative);
extern void capture_record_settle(Relation rel, bool succeeded);

/* `old` is the row's replica identity, or NULL if the decoder needs none. */
extern void capture_record_update(Relation rel, HeapTuple old, HeapTuple tuple);
extern void capture_record_delete(Relation rel, HeapTuple old, bool moved);

static inline void
capture_record_start(CaptureBatch *batch)
{
	batch->count = batch->used = 0;
}

/* The tuple must fit a heap page, and have no TOAST pointer. */
extern void capture_record_append(CaptureBatch *batch, Relation rel, HeapTuple tuple);
extern void capture_record_flush(CaptureBatch *batch, Relation rel);

#endif
