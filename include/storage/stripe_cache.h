/*
 * This backend's cache of open stripes, which makes fetching single rows cheap.
 */
#ifndef COLUMNAR_STORAGE_STRIPE_CACHE_H
#define COLUMNAR_STORAGE_STRIPE_CACHE_H

#include "storage/stripe.h"

/* These are valid until the next of the two calls, and NULL if the entry was replaced. */
extern Stripe *stripe_cache_get(Relation rel, const RangeEntry *entry);
extern Stripe *stripe_cache_get_overflow(Relation rel, const RangeEntry *holder,
                                         const OverflowRow *row);

/* Where such a stripe stores the row of this rank. False if it was replaced. */
extern bool stripe_cache_position(Stripe *stripe, uint32 rank, uint32 *position);

/* Fetches one value of such a stripe into the current context. False if it was replaced. */
extern bool stripe_cache_fetch(Stripe *stripe, TupleDesc desc, int column, uint32 position,
                               Datum *value, bool *isnull);

typedef struct CachedColumn
{
	SegmentIndex *index;
	Oid type_id; /* that `type` was derived from */
	ColumnType type;

	/* The last value, if it is passed by value. An update asks for its key more than once. */
	bool has_last;
	uint32 last_position;
	Datum last_value;
} CachedColumn;

/* NULL until stripe_cache_fetch() has loaded the index for the column's present type. */
extern CachedColumn *stripe_cache_column(Stripe *stripe, TupleDesc desc, int column);

static inline bool
cached_column_has(const CachedColumn *column, uint32 position)
{
	return column->has_last && column->last_position == position;
}

static inline void
cached_column_keep(CachedColumn *column, uint32 position, Datum value, bool isnull)
{
	column->has_last = column->type.by_value && !isnull;
	column->last_position = position;
	column->last_value = value;
}

#endif
