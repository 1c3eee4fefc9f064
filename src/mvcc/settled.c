/*
 * The rows that a snapshot sees beyond question.
 */
#include "mvcc/settled.h"

#include "mvcc/mark_page.h"
#include "mvcc/visibility.h"
#include "storage/directory.h"
#include "storage/meta.h"
#include "storage/stripe_cache.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

/* Surveying a window of few pages costs about as much as this many fetches. */
#define FETCHES_PER_SURVEY 32

/* Each further page or directory entry costs about one, as do this many marks or dead ranges. */
#define MARKS_PER_FETCH 64

#define MAX_WINDOWS 16384
#define MAX_ORIGIN_RUNS 64
#define WINDOW_WORDS BITS_WORDS(WINDOW_ROWS)

typedef struct SettledWindow
{
	uint32 number;
	uint16 fetches; /* until it is surveyed, and the rest filled in */
	bool surveyed;
	bool all;
	uint64 *bits; /* NULL if it has all rows or none */
} SettledWindow;

static void
find_marked(Relation rel, RowNumber base, uint64 *marked, int *budget)
{
	MarkView view;

	for (RowNumber row = base;
	     *budget >= 0 && mark_page_lock(&view, rel, row, base + WINDOW_ROWS, BUFFER_LOCK_SHARE);)
	{
		*budget -= 1 + (int) (view.header->count + view.dead.count) / MARKS_PER_FETCH;
		container_to_bits(&view.dead, marked);
		for (int i = 0; i < view.header->count; i++)
			if (mark_ends(mark_view_mark(&view, i)))
				bits_fill(marked, view.rows[i].first,
				          Min(view.rows[i].first + view.rows[i].more + 1, WINDOW_ROWS), true);
		row = mark_view_end(&view);
		UnlockReleaseBuffer(view.buffer);
	}
}

static bool
sees_every_insert(Relation rel, Snapshot snapshot, const Stripe *stripe)
{
	bool seen = stripe->run_count <= MAX_ORIGIN_RUNS;

	for (uint32 i = 0; seen && i < stripe->run_count; i++)
		seen = visibility_sees_insert(rel, snapshot, stripe->runs[i].origin);
	return seen;
}

/* The set's bits for the 64 row numbers from `row` on, some of which lie in its span. */
static uint64
bits_from(const RowSet *rows, RowNumber row)
{
	if (rows->words == NULL)
		return PG_UINT64_MAX;
	if (row < rows->first)
		return rows->words[0] << (rows->first - row);

	Size word = (row - rows->first) / 64;
	int shift = (int) ((row - rows->first) % 64);
	uint64 next = word + 1 < BITS_WORDS(rows->span) ? rows->words[word + 1] : 0;

	return rows->words[word] >> shift | next << 1 << (63 - shift);
}

/* Sets the bits of a stripe's rows from `row` on. */
static void
add_rows(uint64 *bits, RowNumber base, RowNumber row, const RowSet *rows)
{
	RowNumber first = Max(row, rows->first);
	RowNumber end = Min(rows->first + rows->span, base + WINDOW_ROWS);

	for (Size word = (first - base) / 64; first < end && base + word * 64 < end; word++)
		bits[word] |= bits_from(rows, base + word * 64) & bits_mask(word, first - base, end - base);
}

static void
find_inserted(Relation rel, Snapshot snapshot, RowNumber base, uint64 *bits, int *budget)
{
	RowNumber end = base + WINDOW_ROWS;
	RangeEntry entry;

	for (RowNumber row = base;
	     *budget >= 0 && row < end && directory_next(rel, row, &entry) && entry.first < end;
	     row = entry.last + 1)
	{
		const Stripe *stripe = entry.kind == ENTRY_STRIPE ? stripe_cache_get(rel, &entry) : NULL;

		--*budget;
		if (stripe != NULL && sees_every_insert(rel, snapshot, stripe))
			add_rows(bits, base, row, &stripe->rows);
	}
}

/*
 * Gives up once it has cost more than the window's fetches have, and is tried again when they have
 * doubled. The marks come first: a dead bit is cleared only after its row has left the directory.
 */
static void
survey(SettledRows *settled, Relation rel, SettledWindow *window)
{
	RowNumber base = (RowNumber) window->number * WINDOW_ROWS;
	uint64 marked[WINDOW_WORDS] = {0};
	uint64 bits[WINDOW_WORDS] = {0};
	uint64 all = PG_UINT64_MAX;
	uint64 any = 0;
	int budget = window->fetches;

	if (MemoryContextMemAllocated(settled->context, false) > (Size) work_mem * 1024)
		return;
	find_marked(rel, base, marked, &budget);
	find_inserted(rel, settled->snapshot, base, bits, &budget);
	if (budget < 0)
		return;
	window->surveyed = true;
	for (Size i = 0; i < WINDOW_WORDS; i++)
	{
		bits[i] &= ~marked[i];
		all &= bits[i];
		any |= bits[i];
	}
	window->all = all == PG_UINT64_MAX;
	if (any != 0 && !window->all)
		window->bits =
			memcpy(MemoryContextAlloc(settled->context, sizeof(bits)), bits, sizeof(bits));
}

/* A serializable reader has to meet the marks that come later, to report its conflicts. */
static bool
begin(SettledRows *settled, Relation rel, Snapshot snapshot)
{
	if (++settled->questions < FETCHES_PER_SURVEY || snapshot->snapshot_type != SNAPSHOT_MVCC ||
	    IsolationIsSerializable())
		return false;

	uint64 windows = meta_read(rel).next_row / WINDOW_ROWS + 1;

	settled->context =
		AllocSetContextCreate(settled->parent, "columnar settled rows", ALLOCSET_DEFAULT_SIZES);
	settled->snapshot = snapshot;
	settled->cid = snapshot->curcid;
	settled->mask = pg_nextpower2_32(Min(windows, MAX_WINDOWS)) - 1;
	settled->windows =
		MemoryContextAllocZero(settled->context, (settled->mask + 1) * sizeof(SettledWindow));
	return true;
}

bool
settled_sees(SettledRows *settled, Relation rel, Snapshot snapshot, RowNumber row)
{
	if (settled->windows == NULL && !begin(settled, rel, snapshot))
		return false;
	if (snapshot != settled->snapshot || snapshot->curcid != settled->cid)
		return false;

	uint32 number = row / WINDOW_ROWS;
	SettledWindow *window = &settled->windows[number & settled->mask];

	/* Of two windows that share a place, the first to be surveyed keeps it. */
	if (unlikely(!window->surveyed))
	{
		window->fetches = window->number == number ? window->fetches + 1 : 1;
		window->number = number;
		if (window->fetches >= FETCHES_PER_SURVEY && (window->fetches & (window->fetches - 1)) == 0)
			survey(settled, rel, window);
	}
	return window->number == number &&
	       (window->all || (window->bits != NULL && bits_test(window->bits, row % WINDOW_ROWS)));
}

void
settled_end(SettledRows *settled)
{
	if (settled->context != NULL)
		MemoryContextDelete(settled->context);
}
