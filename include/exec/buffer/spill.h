/*
 * Writes rows of batches to partitions in temporary files, and reads them back as batches.
 */
#ifndef COLUMNAR_EXEC_BUFFER_SPILL_H
#define COLUMNAR_EXEC_BUFFER_SPILL_H

#include "vector/vector.h"

#include "access/tupdesc.h"
#include "storage/sharedfileset.h"

#define SPILL_MAX_PARTITIONS 256

/* Chunks and batches end after this many bytes of values that are passed by reference. */
#define SPILL_BATCH_BYTES ((Size) 256 * 1024)

typedef struct SpillColumn
{
	int16 length; /* as typlen */
	bool by_value;
} SpillColumn;

static inline SpillColumn
spill_column_of(TupleDesc desc, int column)
{
	return (SpillColumn){TupleDescAttr(desc, column)->attlen,
	                     TupleDescAttr(desc, column)->attbyval};
}

typedef struct Spill Spill;

/* Allocates in a child of the current context. A file is created with its first row. */
extern Spill *spill_create(int ncolumns, const SpillColumn *columns, int npartitions);

/*
 * A partition that is being written holds a buffer of at least BLCKSZ bytes. Beyond that, all
 * together take an eighth of work_mem, or these `bytes`. Call before writing.
 */
extern void spill_limit_buffers(Spill *spill, Size bytes);
extern Size spill_buffer_bytes(const Spill *spill);

/*
 * Puts the files into a set that several processes write, each as its own `participant`, below
 * `nparticipants`. They all pass the same `name`, unique in the set. Call before writing.
 */
extern void spill_share(Spill *spill, SharedFileSet *files, const char *name, int participant,
                        int nparticipants);

/*
 * Appends `rows` of the vectors, in any form and lanes, each to partition partitions[row], or
 * to partition 0 if `partitions` is NULL.
 */
extern void spill_write(Spill *spill, const Vector *const *columns, const Selection *rows,
                        const uint8 *partitions);

/* Ends the writing of shared files. Every participant must have done so before any reads. */
extern void spill_finish(Spill *spill);

/* What this process wrote to a partition. */
extern uint64 spill_rows(const Spill *spill, int partition);
extern uint64 spill_bytes(const Spill *spill, int partition);

/*
 * Starts reading a partition, with the rows of all participants, from its beginning. It can be
 * read again and again, and no longer be written. One partition is read at a time.
 */
extern void spill_open(Spill *spill, int partition);

/* Starts reading what was written to a private partition between two values of spill_bytes(). */
extern void spill_open_range(Spill *spill, int partition, uint64 start, uint64 end);

/*
 * The partition's next batch, or NULL at its end. All rows are selected, and all columns are
 * loaded as flat vectors with the lanes that they were written in. Checks for interrupts.
 */
extern Batch *spill_next(Spill *spill);

/* Where the next batch of a private partition starts, for spill_open_range(). */
extern uint64 spill_tell(const Spill *spill);

/*
 * One more reader of a private spill that is no longer written, with a position and batches of its
 * own. Destroy it first.
 */
extern Spill *spill_create_reader(const Spill *spill);

/* Deletes a partition's files, also those of other participants, none of which may read it. */
extern void spill_discard(Spill *spill, int partition);

/* Shared files that were not discarded go with their set. */
extern void spill_destroy(Spill *spill);

#endif
