/*
 * The permutation of a sorted stripe. A row's rank is its index in the order of row numbers, and
 * its position is its index in the segments. Two segments after those of the columns give the one
 * for the other, so that neither a scan nor a lookup has to invert anything.
 */
#ifndef COLUMNAR_STORAGE_PERMUTATION_H
#define COLUMNAR_STORAGE_PERMUTATION_H

#include "storage/stripe.h"

extern const ColumnType permutation_type;

/* `ranks` is by position. Fills PERMUTATION_SEGMENTS empty strings. */
extern void permutation_encode(const uint32 *ranks, const SegmentShape *shape, StringInfoData *out);

/* A value of either segment, after a check that the stripe has such a row. */
extern uint32 permutation_check(const Stripe *stripe, int segment, Datum value);

/* Raises an error unless each segment is the other's inverse. False if the stripe was replaced. */
extern bool permutation_verify(const Stripe *stripe);

/* Reads the permutations of any number of stripes in turn. */
typedef struct Permutation Permutation;

/* Allocates in `context`, now and later. */
extern Permutation *permutation_create(MemoryContext context);

/* Reads nothing yet. The stripe must stay where it is while it is in use. */
extern void permutation_open(Permutation *permutation, const Stripe *stripe);

/*
 * Copies the ranks of the vectors [first, end) without decoding them. A scan does this before it
 * gives rows away, so that it can still name them if the stripe's pages are reused. False if they
 * are already.
 */
extern bool permutation_hold(Permutation *permutation, uint32 first, uint32 end);
extern bool permutation_holds(const Permutation *permutation, uint32 vector);

/* The ranks of the rows of a vector that is held. Valid until the next call for another one. */
extern const uint32 *permutation_ranks(Permutation *permutation, uint32 vector);

/*
 * For each rank whose bit in the row mask `by_rank` has this value, flips the bit of its
 * position in `by_position`. False if the stripe was replaced.
 */
extern bool permutation_flip_bits(Permutation *permutation, const uint64 *by_rank, bool value,
                                  uint64 *by_position);

#endif
