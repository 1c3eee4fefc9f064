/*
 * Fetches several values of one row of a cached stripe.
 */
#ifndef COLUMNAR_STORAGE_STRIPE_PICK_H
#define COLUMNAR_STORAGE_STRIPE_PICK_H

#include "storage/stripe.h"

/* What is loaded for more columns would push the first ones' out of the CPU's cache again. */
#define PICK_COLUMNS 16

/* As stripe_cache_fetch() for each of `columns`, by which `values` and `nulls` are indexed. */
extern bool stripe_pick(Stripe *stripe, TupleDesc desc, const int *columns, int count,
                        uint32 position, Datum *values, bool *nulls);

#endif
