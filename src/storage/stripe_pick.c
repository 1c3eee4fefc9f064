/*
 * A value is at the end of a chain of reads that each miss the CPU's cache. The columns take turns,
 * so that their reads wait together.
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
	char bytes[PICK_MAX_READ + BYTES_SLACK];
} ColumnPick;

/* Readies the CPU's cache for stripe_cache_fetch(), which is left with a value that was declined.
 */
static void
announce_fetch(const Blob *blob, const ColumnPick *column, Prefetches *list)
{
	const Pick *pick = &column->pick;

	for (Size guess = 0; guess < lengthof(pick->guesses); guess++)
		if (pick->guesses[guess] > 0)
			blob_prefetch(blob, column->segment.start + pick->guesses[guess], list);
}

static inline BlobRead
next_read(const Blob *blob, ColumnPick *column)
{
	uint64 offset = column->segment.start + column->pick.offset;

	/* A whole word is copied without a call. */
	uint32 least = offset + sizeof(uint64) <= blob->header.size ? sizeof(uint64) : 0;

	Assert(column->pick.length <= PICK_MAX_READ);
	return (BlobRead){offset, Max(column->pick.length, least), column->bytes};
}

/* The CPU looks past no atomic instruction, so all of a turn's reads come before its first step. */
static bool
take_turns(const Blob *blob, ColumnPick **active, int count)
{
	BlobRead reads[PICK_COLUMNS];
	Prefetches list;

	StaticAssertStmt(PICK_COLUMNS <= BLOB_MAX_READS, "a turn is read at once");
	list.count = 0;
	while (count > 0)
	{
		int nreads = 0;
		int kept = 0;

		for (int i = 0; i < count; i++)
		{
			ColumnPick *column = active[i];

			pick_advance(&column->pick, column->bytes);
			if (column->pick.step < PICK_DONE)
				active[kept++] = column;
			if (column->pick.step == PICK_DECLINED)
				announce_fetch(blob, column, &list);
			else if (column->pick.length > 0)
				reads[nreads++] = next_read(blob, column);
		}
		prefetches_issue(&list);
		if (nreads > 0 && !blob_read_few(blob, reads, nreads))
			return false;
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
