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
	CachedColumn *cached; /* NULL if the column is left to stripe_cache_fetch() */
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
		if (pick->length > 0 &&
		    !blob_read(blob, active[i]->segment.start + pick->offset, pick->length, next))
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

/* Returns how many picks it has put in `active`. */
static int
begin_picks(Stripe *stripe, TupleDesc desc, const int *columns, int count, uint32 position,
            ColumnPick *picks, ColumnPick **active)
{
	int nactive = 0;

	for (int i = 0; i < count; i++)
	{
		CachedColumn *cached = stripe_cache_column(stripe, desc, columns[i]);

		picks[i].cached = cached != NULL && !cached_column_has(cached, position) ? cached : NULL;
		if (picks[i].cached == NULL)
			continue;
		__builtin_prefetch(cached->index);
		__builtin_prefetch((const char *) cached->index + CACHE_LINE);
		stripe_segment(stripe, columns[i], &picks[i].segment);
		active[nactive++] = &picks[i];
	}
	for (int i = 0; i < nactive; i++)
		pick_begin(&active[i]->pick, active[i]->cached->index, &active[i]->segment.source,
		           &active[i]->cached->type, position);
	return nactive;
}

bool
stripe_pick(Stripe *stripe, TupleDesc desc, const int *columns, int count, uint32 position,
            Datum *values, bool *nulls)
{
	ColumnPick picks[PICK_COLUMNS];
	ColumnPick *active[PICK_COLUMNS];

	Assert(count <= PICK_COLUMNS);
	if (!take_turns(&stripe->blob, active,
	                begin_picks(stripe, desc, columns, count, position, picks, active)))
		return false;
	for (int i = 0; i < count; i++)
	{
		Datum *value = &values[columns[i]];
		bool *isnull = &nulls[columns[i]];

		if (picks[i].cached != NULL && picks[i].pick.step == PICK_DONE)
		{
			*value = picks[i].pick.value;
			*isnull = picks[i].pick.isnull;
			cached_column_keep(picks[i].cached, position, *value, *isnull);
		}
		else if (!stripe_cache_fetch(stripe, desc, columns[i], position, value, isnull))
			return false;
	}
	return true;
}
