/*
 * A stripe's bytes on their way to its blob. All of these allocate in the current context; a
 * segment grows in the one that was current at encoded_begin().
 */
#ifndef COLUMNAR_STORAGE_STRIPE_WRITER_H
#define COLUMNAR_STORAGE_STRIPE_WRITER_H

#include "storage/options.h"
#include "storage/stripe.h"

/* The header with offsets and keys, the origin runs and the bitmap come before the segments. */
#define LEADING_PARTS 3

/* The caller fills the runs, the bitmap and the segments, and sets the header's first row and span.
 */
typedef struct EncodedStripe
{
	TupleDesc desc;
	const TableOptions *options; /* order_by says how the rows are sorted */
	StripeHeader header;
	StringInfoData *parts;
	uint32 format; /* that it needs */
} EncodedStripe;

static inline StringInfo
encoded_runs(const EncodedStripe *stripe)
{
	return &stripe->parts[1];
}

static inline StringInfo
encoded_bitmap(const EncodedStripe *stripe)
{
	return &stripe->parts[2];
}

static inline StringInfo
encoded_segment(const EncodedStripe *stripe, int segment)
{
	return &stripe->parts[LEADING_PARTS + segment];
}

/* How the options cut so many rows. */
extern SegmentShape encoded_shape(const TableOptions *options, uint32 rows);

/* The descriptor and the options must outlive it. */
extern void encoded_begin(EncodedStripe *stripe, TupleDesc desc, const TableOptions *options,
                          SegmentShape shape, bool permuted);

/* Encodes a column's values, which are by position and in the form that a Row has. */
extern void encoded_set_column(EncodedStripe *stripe, int column, const Datum *values,
                               const bool *nulls);

/*
 * Writes the blob and returns its directory entry, which spans [first, last]. This begins the space
 * claim; the caller ends it once the entry is linked.
 */
extern RangeEntry encoded_write(EncodedStripe *stripe, Relation rel, RowNumber first,
                                RowNumber last, Size raw_bytes);

#endif
