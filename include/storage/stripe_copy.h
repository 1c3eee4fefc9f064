/*
 * A new stripe with the rows of an existing one, which takes most of its segments as they are
 * encoded. The rows keep their ranks, and are numbered without gaps.
 */
#ifndef COLUMNAR_STORAGE_STRIPE_COPY_H
#define COLUMNAR_STORAGE_STRIPE_COPY_H

#include "storage/options.h"
#include "storage/stripe.h"

typedef struct StripeCopy StripeCopy;

/*
 * Reads the segments for a stripe of `rel`, whose column i is the source's columns[i], or is still
 * to be set if that is -1. Without `keeps_ranks` the rows are numbered as they are stored. NULL if
 * the source was replaced. All of these allocate in the current context, and free nothing.
 */
extern StripeCopy *stripe_copy_begin(const Stripe *source, Relation rel, const int *columns,
                                     bool keeps_ranks);

/* Whether what was read is encoded as the table's options, and `source_options`, would have it. */
extern bool stripe_copy_fits_options(const StripeCopy *copy, const TableOptions *source_options);

/* Sets a column from a value for each rank, or one for all, in the form that a Row has. */
extern void stripe_copy_set(StripeCopy *copy, int column, const Datum *values, const bool *nulls);
extern void stripe_copy_fill(StripeCopy *copy, int column, Datum value, bool isnull);

/* Takes row numbers for it. Returns the first, or ROW_NUMBER_END if too few are left. */
extern RowNumber stripe_copy_reserve(StripeCopy *copy, Origin origin);

/*
 * Puts the stripe in the place of that reservation. `present` is a bit for each rank, or NULL for
 * all. The other rows get an invalid origin, and so have never existed.
 */
extern void stripe_copy_install(StripeCopy *copy, Origin origin, const uint64 *present);

#endif
