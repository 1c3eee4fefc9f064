/*
 * What the reader's three files share.
 */
#ifndef COLUMNAR_MVCC_READER_STATE_H
#define COLUMNAR_MVCC_READER_STATE_H

#include "mvcc/hidden.h"
#include "mvcc/reader.h"
#include "storage/read_ahead.h"
#include "storage/row.h"
#include "storage/stripe_gather.h"

/* For values that are not decoded from a stripe. */
typedef struct ReaderColumn
{
	ColumnType type;
	Vector vector;
	Datum *values; /* its lanes, allocated on first use */
	bool *nulls;
} ReaderColumn;

/* The stripe being read. */
typedef struct CurrentStripe
{
	bool active;
	Stripe opened; /* kept for the next range, which may lie in it too; blob ID 0 if none */
	StripeScan scan;
	bool gathers; /* whether the batches are those of `gather`, which then drives `scan` */
	StripeGather gather;
	RowNumber row_end; /* where the reader goes on afterwards */
} CurrentStripe;

/*
 * The rows of [first, end) that were returned from a stripe, out of their order, before it was
 * replaced. The reader goes over that range again without them.
 */
typedef struct PassedRows
{
	RowNumber first;
	RowNumber end;
	uint64 *bits; /* NULL if there is no such range */
} PassedRows;

/* The delta rows of the current batch. */
typedef struct DeltaScan
{
	RowCursor cursors[VECTOR_SIZE];
	Origin origins[VECTOR_SIZE];
	int stepped; /* columns that the cursors have passed */
	bool has_toasted;
	bool has_overflow; /* the last row is stored elsewhere */
} DeltaScan;

struct Reader
{
	Relation rel;
	Snapshot snapshot;
	TupleDesc desc;
	MemoryContext context;
	MemoryContext buffer_context; /* decoders, and what `columns` and `delta` point to */
	MemoryContext stripe_context;
	MemoryContext ahead_context;
	MemoryContext range_context; /* the stripe's hidden rows */
	MemoryContext batch_context;

	bool started;
	bool any_order;
	bool counted;       /* whether it shows in the table's statistics */
	RowNumber position; /* the first row number not yet entered */
	RowNumber end;      /* of its range, or of its claim in a parallel scan */
	SharedReader *shared;
	uint64 epoch;

	ZoneVisitor visitor;
	void *visitor_arg;
	ReaderStats stats;

	Batch batch;
	bool settled;
	bool has_numbers;
	RowNumber numbers[VECTOR_SIZE];
	ReaderColumn *columns;
	CurrentStripe stripe;
	ReadAhead ahead;
	PassedRows passed;
	DeltaScan *delta;
};

/* The column with lanes of its own, which its vector is set to. */
extern ReaderColumn *reader_own_lanes(Reader *reader, int column);

/* Fetches one row's value into those lanes, from wherever the row is now. */
extern void reader_fetch_value(Reader *reader, int column, int row);

/*
 * Whether no dead bit can have been cleared since the entries in hand were looked up. If not,
 * the caller looks them up again.
 */
extern bool reader_confirm_epoch(Reader *reader);

/* A ZoneVisitor, of a Reader: asks its visitor, and counts skipped rows in the statistics. */
extern bool reader_visit(void *arg, const ZoneView *view);

/* Counts a stripe that a summary has ruled out. */
extern void reader_count_skipped(Reader *reader, const SummaryItem *item);

extern void reader_forget_passed(Reader *reader);

/* The rank in its stripe of a row of the current batch. */
extern uint32 reader_rank(Reader *reader, int row);

/* These advance reader->position, unless the entry has to be looked up again. */
extern void reader_enter_stripe(Reader *reader, const RangeEntry *entry);
extern bool reader_next_in_stripe(Reader *reader);
extern bool reader_read_delta(Reader *reader, const RangeEntry *entries, int count);

#endif
