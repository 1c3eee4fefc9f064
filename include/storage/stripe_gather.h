/*
 * Reads a permuted stripe in the order of its row numbers. It takes a window of ranks at a time,
 * and collects a column's values for the whole window when a batch first asks for them.
 */
#ifndef COLUMNAR_STORAGE_STRIPE_GATHER_H
#define COLUMNAR_STORAGE_STRIPE_GATHER_H

#include "storage/stripe_scan.h"

typedef struct StripeGather
{
	/* Callers may read these. They are ranks. */
	uint32 batch_start;
	uint32 next;
	uint32 end;

	StripeScan *scan;
	MemoryContext context; /* of the window */
	const Stripe *stripe;
	const uint64 *mask;
	uint32 window_start;
	uint32 window_end;
	bool reads_on; /* a window was used up, so the reader is not just after a row or two */
	bool replaced;
	struct GatheredColumn **columns;
	Size *expanded; /* by rank within the window: what toasted values expand to; or NULL */
} StripeGather;

/* The scan has no visitor that skips rows. The context is reset for each window. */
extern void stripe_gather_init(StripeGather *gather, StripeScan *scan, MemoryContext context);

/* These are as the functions of a StripeScan. */
extern void stripe_gather_begin(StripeGather *gather, const Stripe *stripe, uint32 first,
                                uint32 end, const uint64 *mask);
extern bool stripe_gather_next(StripeGather *gather, Batch *batch);
extern const Vector *stripe_gather_decode(StripeGather *gather, int number);

#endif
