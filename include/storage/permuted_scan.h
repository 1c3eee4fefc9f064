/*
 * What a stripe scan keeps for a permuted stripe: above all its row mask, turned from ranks into
 * positions. That is done vector by vector, so that a scan which skips most rows pays for the rest
 * alone, until doing it all at once would have been about as cheap.
 */
#ifndef COLUMNAR_STORAGE_PERMUTED_SCAN_H
#define COLUMNAR_STORAGE_PERMUTED_SCAN_H

#include "codec/bytes.h"
#include "storage/permutation.h"

typedef struct PermutedScan
{
	Permutation *permutation;
	const Stripe *stripe;
	const uint64 *by_rank; /* NULL once `by_position` is whole */
	uint64 *by_position;
	bool rarer;   /* the value that fewer bits of the mask have */
	int64 dearer; /* by how much doing it all costs more than what was spent so far */
	ByteBuffer buffers[2];
} PermutedScan;

/* Allocates in `context`, now and later. */
extern PermutedScan *permuted_scan_create(MemoryContext context);

/* Takes the arguments of stripe_scan_begin(), and returns the mask by position, or NULL. */
extern const uint64 *permuted_scan_begin(PermutedScan *scan, const Stripe *stripe, uint32 first,
                                         uint32 end, const uint64 *mask);

/* Makes the mask whole if the time has come. Like the next, false if the stripe was replaced. */
extern bool permuted_scan_catch_up(PermutedScan *scan);

/* Holds the ranks of a vector, and sets its part of the mask. */
extern bool permuted_scan_enter(PermutedScan *scan, uint32 vector);

#endif
