/*
 * Reading stripes. Every function that returns false does so because the stripe was replaced
 * and its pages reused; the caller looks its row number up again.
 *
 * Row sets, origins and masks go by rank, which is a row's index in the order of row numbers.
 * Segments go by position. The two differ only in a permuted stripe.
 */
#ifndef COLUMNAR_STORAGE_STRIPE_H
#define COLUMNAR_STORAGE_STRIPE_H

#include "storage/blob.h"
#include "storage/row_set.h"

typedef struct Stripe
{
	Blob blob;
	StripeHeader header;
	uint64 *offsets;
	int16 *keys; /* that it was sorted by; see stripe_order.h. No answer relies on them. */
	OriginRun *runs;
	uint32 run_count;
	RowSet rows;
	uint32 batch_rows; /* how many to decode at once: less than a vector if they are large */
} Stripe;

/* These allocate in the current context. A frozen stripe gets one run, of the frozen XID. */
extern bool stripe_open_with(Stripe *stripe, Relation rel, const RangeEntry *entry, PageIo *io);
extern bool stripe_open_overflow(Stripe *stripe, Relation rel, const RangeEntry *holder,
                                 const OverflowRow *row);

static inline bool
stripe_open(Stripe *stripe, Relation rel, const RangeEntry *entry)
{
	return stripe_open_with(stripe, rel, entry, NULL);
}

static inline bool
stripe_is_permuted(const Stripe *stripe)
{
	return (stripe->header.flags & STRIPE_PERMUTED) != 0;
}

static inline int
stripe_segment_count(const StripeHeader *header)
{
	return header->natts + (header->flags & STRIPE_PERMUTED ? PERMUTATION_SEGMENTS : 0);
}

static inline uint32
stripe_vector_rows(const Stripe *stripe, uint32 vector)
{
	const SegmentShape *shape = &stripe->header.shape;

	return Min(shape->vector_rows, shape->rows - vector * shape->vector_rows);
}

static inline uint32
stripe_group_count(const Stripe *stripe)
{
	const SegmentShape *shape = &stripe->header.shape;

	return (shape->rows - 1) / ((uint32) shape->vector_rows * shape->group_vectors) + 1;
}

/* Whether it was sorted by these keys, and maybe by more. */
extern bool stripe_is_sorted_by(const Stripe *stripe, const List *keys);

/* Who inserted the row of this rank. */
extern Origin stripe_origin(const Stripe *stripe, uint32 rank);

/* One column's segment. The stripe must have the column, and outlive this. */
typedef struct StripeSegment
{
	SegmentSource source;
	const Blob *blob;
	uint64 start;
} StripeSegment;

extern void stripe_segment(const Stripe *stripe, int column, StripeSegment *segment);

/* The same for the bytes [start, end) of any blob. */
extern void blob_segment(const Blob *blob, uint64 start, uint64 end, StripeSegment *segment);

/* Sets a size that no value of such a column exceeds, as it is stored in a row. */
extern bool stripe_bound_values(const Stripe *stripe, int column, Size *size);

/*
 * Whether a column's segment was written for a type like this, with the same order. That of a load
 * which was rolled back with its ALTER TABLE may be of any type, and must not be read as another.
 */
extern bool stripe_column_fits(const Stripe *stripe, int column, const ColumnType *type);

/* Decodes one column's vectors, from stripe to stripe. */
typedef struct StripeColumn
{
	SegmentReader *reader;
	StripeSegment segment;
	uint64 blob_id; /* of the stripe that it is open on */
} StripeColumn;

/* The column's reader, turned to this stripe. It is created in `context`. */
extern SegmentReader *stripe_column_open(StripeColumn *state, const Stripe *stripe, int column,
                                         const ColumnType *type, MemoryContext context);

#endif
