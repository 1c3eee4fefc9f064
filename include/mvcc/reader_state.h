/*
 * What the reader's three files share.
 */
#ifndef COLUMNAR_MVCC_READER_STATE_H
#define COLUMNAR_MVCC_READER_STATE_H

#include "mvcc/hidden.h"
#include "mvcc/reader.h"
#include "storage/row.h"
#include "storage/stripe.h"

typedef struct ReaderColumn
{
	bool typed;
	ColumnType type;
	StripeColumn stripe;
	Vector vector; /* for values that do not come from a segment */
	Datum *values; /* its lanes, allocated on first use */
	bool *nulls;
} ReaderColumn;

/* The stripe being read. */
typedef struct StripeScan
{
	Stripe stripe;
	HiddenRows hidden;
	bool active;
	bool replaced; /* its pages were found reused */
	uint32 first;  /* the positions to read */
	uint32 end;
	uint32 next;
	uint32 vector;     /* of the current batch */
	RowNumber row_end; /* where the reader goes on afterwards */
} StripeScan;

/* The delta rows of the current batch. */
typedef struct DeltaScan
{
	RowCursor cursors[VECTOR_SIZE];
	Origin origins[VECTOR_SIZE];
	int stepped;       /* columns that the cursors have passed */
	bool has_overflow; /* the last row is stored elsewhere */
} DeltaScan;

struct Reader
{
	Relation rel;
	Snapshot snapshot;
	TupleDesc desc;
	MemoryContext context;
	MemoryContext buffer_context; /* what `columns` and `delta` point to */
	MemoryContext stripe_context;
	MemoryContext range_context; /* the stripe's hidden rows */
	MemoryContext batch_context;

	bool started;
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
	StripeScan stripe;
	DeltaScan *delta;
};

extern ReaderColumn *reader_column(Reader *reader, int column);

/* The column with lanes of its own, which its vector is set to. */
extern ReaderColumn *reader_own_lanes(Reader *reader, int column);

/* Fetches one row's value into those lanes, from wherever the row is now. */
extern void reader_fetch_value(Reader *reader, int column, int row);

/*
 * Whether no dead bit can have been cleared since the entries in hand were looked up. If not,
 * the caller looks them up again.
 */
extern bool reader_confirm_epoch(Reader *reader);

extern bool reader_visit(Reader *reader, int group, uint32 rows, bool all_visible);

/* These advance reader->position, unless the entry has to be looked up again. */
extern void reader_enter_stripe(Reader *reader, const RangeEntry *entry);
extern bool reader_next_in_stripe(Reader *reader);
extern bool reader_read_delta(Reader *reader, const RangeEntry *entries, int count);

#endif
