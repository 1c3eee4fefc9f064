/*
 * A value is at the end of a chain of reads that each miss the CPU's cache. The columns take turns,
 * and each announces its next read before it lets the others go on.
 */
#include "storage/stripe_pick.h"

#include "codec/pick.h"
#include "storage/prefetch.h"
#include "storage/stripe_cache.h"
#include "vector/simd.h"

typedef struct ColumnPick
{
	Pick pick;
	StripeSegment segment;
} ColumnPick;

static void
announce_reads(const Blob *blob, ColumnPick *const *active, int count)
{
	Prefetches list;

	list.count = 0;
	for (int i = 0; i < count; i++)
	{
		const Pick *pick = &active[i]->pick;

		if (pick->length > 0)
			blob_prefetch(blob, active[i]->segment.start + pick->offset, pick->length, &list);
		for (Size guess = 0; guess < lengthof(pick->guesses); guess++)
			if (pick->guesses[guess] > 0)
				blob_prefetch(blob, active[i]->segment.start + pick->guesses[guess], 1, &list);
	}
	prefetches_issue(&list);
}

/* The CPU looks past no atomic instruction, so buffers are locked in a loop of their own. */
static bool
take_turn(const Blob *blob, ColumnPick *const *active, int count)
{
	char bytes[PICK_COLUMNS * PICK_MAX_READ + BYTES_SLACK];
	char *next = bytes;

	for (int i = 0; i < count; next += active[i++]->pick.length)
	{
		const Pick *pick = &active[i]->pick;

		Assert(pick->length <= PICK_MAX_READ);
		if (pick->length > 0 && !blob_read(blob, active[i]->segment.start + pick->offset, pick->length, next))
			return false;
	}
	next = bytes;
	for (int i = 0; i < count; i++)
	{
		uint32 length = active[i]->pick.length;

		pick_advance(&active[i]->pick, next);
		next += length;
	}
	announce_reads(blob, active, count);
	return true;
}

static bool
take_turns(const Blob *blob, ColumnPick **active, int count)
{
	while (count > 0)
	{
		int kept = 0;

		if (!take_turn(blob, active, count))
			return false;
		for (int i = 0; i < count; i++)
			if (active[i]->pick.step < PICK_DONE)
				active[kept++] = active[i];
		count = kept;
	}
	return true;
}

bool
stripe_pick(Stripe *stripe, TupleDesc desc, const int *columns, int count, uint32 position,
            Datum *values, bool *nulls)
{
	const SegmentIndex *indexes[PICK_COLUMNS];
	const ColumnType *types[PICK_COLUMNS];
	ColumnPick picks[PICK_COLUMNS];
	ColumnPick *active[PICK_COLUMNS];
	int nactive = 0;

	Assert(count <= PICK_COLUMNS);
	for (int i = 0; i < count; i++)
		if ((indexes[i] = stripe_cache_index(stripe, desc, columns[i], &types[i])) != NULL)
		{
			__builtin_prefetch(indexes[i]);
			__builtin_prefetch((const char *) indexes[i] + CACHE_LINE);
		}
	for (int i = 0; i < count; i++)
	{
		picks[i].pick.step = PICK_DECLINED;
		if (indexes[i] == NULL)
			continue;
		stripe_segment(stripe, columns[i], &picks[i].segment);
		pick_begin(&picks[i].pick, indexes[i], &picks[i].segment.source, types[i], position);
		active[nactive++] = &picks[i];
	}
	if (!take_turns(&stripe->blob, active, nactive))
		return false;
	for (int i = 0; i < count; i++)
	{
		int column = columns[i];

		if (picks[i].pick.step == PICK_DONE)
		{
			values[column] = picks[i].pick.value;
			nulls[column] = picks[i].pick.isnull;
		}
		else if (!stripe_cache_fetch(stripe, desc, column, position, &values[column],
		                             &nulls[column]))
			return false;
	}
	return true;
}
