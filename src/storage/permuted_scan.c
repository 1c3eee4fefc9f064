/*
 * Turning a mask by rank into one by position.
 */
#include "storage/permuted_scan.h"

#include "storage/row_mask.h"

/*
 * Costs, in vectors of positions that are read for a few of their rows. This much is spent at once,
 * since only a whole mask lets zone maps answer for the chunk groups that it leaves alone.
 */
#define FREE_COST 8
#define VECTOR_OF_RANKS_COST 8
#define CARRIED_BITS_PER_COST 128

PermutedScan *
permuted_scan_create(MemoryContext context)
{
	PermutedScan *scan = MemoryContextAllocZero(context, sizeof(PermutedScan));

	scan->permutation = permutation_create(context);
	scan->buffers[0].context = scan->buffers[1].context = context;
	return scan;
}

/* A buffer's slack serves as the mask's spare words. */
static uint64 *
fill_mask(ByteBuffer *buffer, uint32 rows, bool value)
{
	Size bytes = BITS_WORDS(rows) * sizeof(uint64);

	return memset(buffer_reserve(buffer, bytes), value ? 0xFF : 0, bytes);
}

static const uint64 *
mask_outside(PermutedScan *scan, uint32 first, uint32 end, const uint64 *mask)
{
	uint64 *wider = fill_mask(&scan->buffers[0], scan->stripe->rows.count, true);

	bits_fill(wider, first, end, false);
	for (Size word = first / 64; mask != NULL && word < BITS_WORDS(end); word++)
		wider[word] |= mask[word];
	return wider;
}

static int64
count_vectors_with(const uint64 *mask, const SegmentShape *shape, bool value)
{
	int64 count = 0;

	for (Size rank = 0; (rank = bits_find(mask, rank, shape->rows, value)) < shape->rows; count++)
		rank += shape->vector_rows - rank % shape->vector_rows;
	return count;
}

const uint64 *
permuted_scan_begin(PermutedScan *scan, const Stripe *stripe, uint32 first, uint32 end,
                    const uint64 *mask)
{
	uint32 rows = stripe->rows.count;

	permutation_open(scan->permutation, stripe);
	scan->stripe = stripe;
	scan->by_rank = NULL;
	if (first > 0 || end < rows)
		mask = mask_outside(scan, first, end, mask);

	uint32 hidden = mask != NULL ? row_mask_count(mask, 0, rows) : 0;

	if (hidden == 0 || hidden == rows)
		return hidden == 0 ? NULL : mask;
	scan->by_rank = mask;
	scan->by_position = fill_mask(&scan->buffers[1], rows, false);
	scan->rarer = hidden <= rows / 2;
	scan->dearer = count_vectors_with(mask, &stripe->header.shape, scan->rarer) +
	               Min(hidden, rows - hidden) / CARRIED_BITS_PER_COST - FREE_COST;
	return scan->by_position;
}

bool
permuted_scan_catch_up(PermutedScan *scan)
{
	if (scan->dearer > 0)
		return true;
	bits_fill(scan->by_position, 0, scan->stripe->rows.count, !scan->rarer);
	if (!permutation_flip_bits(scan->permutation, scan->by_rank, scan->rarer, scan->by_position))
		return false;
	scan->by_rank = NULL;
	return true;
}

bool
permuted_scan_enter(PermutedScan *scan, uint32 vector)
{
	if (!permutation_hold(scan->permutation, vector, vector + 1))
		return false;
	if (scan->by_rank == NULL)
		return true;

	const uint32 *ranks = permutation_ranks(scan->permutation, vector);
	uint32 start = vector * scan->stripe->header.shape.vector_rows;
	uint32 end = start + stripe_vector_rows(scan->stripe, vector);

	for (uint32 position = start; position < end;)
	{
		uint32 word_end = Min((position | 63) + 1, end);
		uint64 word = 0;

		for (; position < word_end; position++)
			word |= (uint64) bits_test(scan->by_rank, ranks[position - start]) << (position % 64);
		scan->by_position[(word_end - 1) / 64] |= word;
	}
	scan->dearer -= VECTOR_OF_RANKS_COST;
	return true;
}
