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

/* NULL unless stripe_cache_fetch() has loaded the index for the column's present type. */
extern const SegmentIndex *stripe_cache_index(Stripe *stripe, TupleDesc desc, int column,
                                              const ColumnType **type);

#endif
