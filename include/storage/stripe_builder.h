/*
 * Gathers rows column by column and writes them as a stripe, sorted by the option order_by.
 */
#ifndef COLUMNAR_STORAGE_STRIPE_BUILDER_H
#define COLUMNAR_STORAGE_STRIPE_BUILDER_H

#include "storage/options.h"
#include "storage/row.h"

/*
 * A stripe is cut once its rows take this much memory. A row with more than a page of by-reference
 * values counts several times: a single vector holds all such rows of a stripe, so it is decoded
 * whole, and is in memory again as the encoder's output.
 */
#define STRIPE_MAX_RAW_BYTES ((Size) 80 * 1024 * 1024)
#define LARGE_ROW_WEIGHT 4

/* What a row counts toward that, besides its by-reference values. */
static inline Size
stripe_lane_bytes(int natts)
{
	return natts * (sizeof(Datum) + sizeof(bool)) + sizeof(uint32);
}

/* Fewer rows than this make a poor stripe, unless they are large. */
#define MIN_STRIPE_ROWS 1000

typedef struct StripeBuilder StripeBuilder;

/* The options that apply to a table's file, also while it is the new file of a rewrite. */
extern TableOptions builder_options(Relation rel);

/* Allocates in a child of the current context. The descriptor and the options are copied. */
extern StripeBuilder *builder_create(TupleDesc desc, const TableOptions *options);
extern void builder_destroy(StripeBuilder *builder);

typedef enum BuilderSorting
{
	SORTING_KEEPS_NUMBERS, /* the default: the stripe gets a permutation */
	SORTING_RENUMBERS,     /* nobody knows which row has which number, and all have one origin */
	SORTING_IS_DONE        /* the rows come in order */
} BuilderSorting;

/* Applies to the stripes that it writes from now on. */
extern void builder_set_sorting(StripeBuilder *builder, BuilderSorting sorting);

/* Row numbers ascend, and lie within STRIPE_MAX_SPAN of each other. */
extern void builder_append(StripeBuilder *builder, RowNumber number, Origin origin, const Row *row);

/*
 * Appends up to `count` of a batch's selected rows, from its `first` on, with consecutive numbers.
 * Returns how many the limit on rows allowed. None may be larger than a page.
 */
extern uint32 builder_append_batch(StripeBuilder *builder, RowNumber number, Origin origin,
                                   Batch *batch, int first, uint32 count);

extern uint32 builder_rows(const StripeBuilder *builder);
extern Size builder_raw_bytes(const StripeBuilder *builder);
extern Size builder_memory(const StripeBuilder *builder);

/* Whether a row of `size` bytes belongs in the next stripe rather than in this one. */
extern bool builder_is_full(const StripeBuilder *builder, Size size);

/* The row at a position. It is valid until the next call on the builder. */
extern Row builder_row(StripeBuilder *builder, uint32 position);

/*
 * Writes the rows and returns their directory entry, which spans [first, last]. This begins the
 * space claim; the caller ends it once the entry is linked.
 */
extern RangeEntry builder_write(StripeBuilder *builder, Relation rel, RowNumber first,
                                RowNumber last);

/* Writes the rows, and puts them in the place of the directory entry that ends at `last`. */
extern void builder_install(StripeBuilder *builder, Relation rel, RowNumber first, RowNumber last);

/* Forgets the rows. */
extern void builder_reset(StripeBuilder *builder);

#endif
