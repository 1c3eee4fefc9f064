/*
 * Walks a table's directory and takes stock of each entry, without decoding any column.
 */
#ifndef COLUMNAR_MAINTAIN_CENSUS_H
#define COLUMNAR_MAINTAIN_CENSUS_H

#include "mvcc/hidden.h"
#include "storage/stripe.h"

/* A stripe, a delta page or a reservation. */
typedef struct Part
{
	RangeEntry entry;
	RowNumber first;     /* the first row number for which it is the deciding entry */
	uint32 rows;         /* stored */
	uint32 hidden;       /* of those, how many the census's snapshot does not see */
	uint32 running;      /* of those, how many other transactions are still inserting */
	uint32 marks;        /* pending */
	uint64 bytes;        /* on disk */
	Size raw_bytes;      /* in a stripe builder */
	bool has_aborted;    /* rows whose insertion was rolled back */
	bool has_unfinished; /* rows whose inserter, maybe this transaction, has not ended */
	bool pinned;         /* it cannot be moved: the tail, a speculative row, a running load */
	bool stale_bits;
	bool sorted;              /* it is a stripe in the order of the census's keys */
	TransactionId oldest_xid; /* of the inserters; invalid if all are frozen */
	TransactionId newest_xid;
} Part;

/*
 * Such a part's columns must not be read: it may have some that were rolled back with it, and whose
 * numbers now belong to columns of other types.
 */
static inline bool
part_is_rolled_back(const Part *part)
{
	return part->has_aborted && part->hidden == part->rows;
}

typedef struct Census
{
	Relation rel;
	Snapshot snapshot;
	List *keys; /* optional, and set by the caller: see stripe_order.h */
	RowNumber next;
	RowNumber end; /* below this, a number that no part holds will never be used */
	uint64 epoch;
	MemoryContext context;

	/* Of the current part. */
	RowSet rows;
	HiddenRows hidden;
	Stripe stripe;
	Page page;
} Census;

/* With SnapshotAny, the hidden rows are those that can be dropped. */
extern void census_begin(Census *census, Relation rel, Snapshot snapshot);

/* False after the last part. What the census holds of a part lasts until the next call. */
extern bool census_next(Census *census, Part *part);

extern void census_end(Census *census);

/* Calls `visit` for the blob of each row of the current delta page that overflows. */
extern void census_visit_overflow(Census *census, const Part *part,
                                  void (*visit)(void *arg, Stripe *row), void *arg);

/* Reports the blocks of the current part. */
extern void census_visit_blocks(Census *census, const Part *part, BlockVisitor visit, void *arg);

#endif
