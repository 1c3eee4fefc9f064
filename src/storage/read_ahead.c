/*
 * Where a stripe's vectors lie is written in its segments' heads, and where those lie in its first
 * page. So a stripe is asked for in three steps, each while the scan is in an earlier stripe, and
 * each step reads only what the one before has asked for.
 */
#include "storage/read_ahead.h"

#include "vector/bits.h"

#include "miscadmin.h"
#include "utils/memutils.h"

/* How many stripes lie between the steps. Processes take them in turns, so several need more. */
#define SERIAL_STRIDE 2
#define PARALLEL_STRIDE 4
#define STEPS 3

/* The search for those stripes gives up after this many entries. */
#define MAX_SEARCHED_ENTRIES 64

/* Waiting for one vector takes about as long as reading this much in a row, at the least. */
#define WAIT_VECTORS 8
#define WAIT_BYTES 32768

/* What the zone maps take of a segment, and with them the directory of its blocks, by default. */
#define ZONES_BYTES 1024
#define HEAD_BYTES 6144

/* A scan may stop early, so its first pages stay cached however large it looks. */
#define SPARED_PAGES (LARGE_SCAN_PAGES / 8)

/* To estimate a scan's size, this many stripes are opened that no summary has. */
#define MAX_PROBED_STRIPES 32

void
read_ahead_init(ReadAhead *ahead, StripeScan *scan, Relation table, MemoryContext lasting,
                MemoryContext context)
{
	*ahead = (ReadAhead){.scan = scan, .context = context};
	ahead->io = (PageIo){.context = lasting, .allowance = allowance_join(table, lasting)};
	scan->ahead = ahead;
}

void
read_ahead_start(ReadAhead *ahead, const StripeSet *set)
{
	outlook_init(&ahead->outlook, set, ahead->context, ahead->scan->visitor,
	             ahead->scan->visitor_arg);
	ahead->uses = NULL;
	ahead->blob_id = ahead->counted_end = 0;
}

static const StripeSet *
set_of(const ReadAhead *ahead)
{
	return &ahead->outlook.summaries.set;
}

/* Whether the scan has missed a page in this stripe or the one before. Makes ready if so. */
static bool
is_cold(ReadAhead *ahead)
{
	const StripeScan *scan = ahead->scan;

	if (likely(ahead->io.misses == ahead->misses_before[1]) ||
	    RelationUsesLocalBuffers(set_of(ahead)->rel))
		return false;
	if (ahead->uses != NULL)
		return true;
	ahead->scratch = AllocSetContextCreate(ahead->context, "stripe ahead", ALLOCSET_DEFAULT_SIZES);
	ahead->scout = MemoryContextAlloc(ahead->context, sizeof(StripeScan));
	stripe_scan_init(ahead->scout, scan->desc, ahead->context, scan->visitor, scan->visitor_arg);
	ahead->uses = MemoryContextAllocZero(ahead->context, scan->desc->natts * sizeof(ColumnUse));
	ahead->batches[0] = ahead->batches[1] = 0;
	return true;
}

static uint32
count_vectors(const Stripe *stripe, uint32 rows)
{
	return (rows + stripe->header.shape.vector_rows - 1) / stripe->header.shape.vector_rows;
}

static bool
is_wanted(const ReadAhead *ahead, const Stripe *stripe, int column)
{
	const ColumnUse *use = &ahead->uses[column];
	uint64 decoded = (uint64) use->decoded[0] + use->decoded[1];

	if (column >= stripe->header.natts || decoded == 0)
		return false;

	uint64 size = stripe->offsets[column + 1] - stripe->offsets[column];
	uint64 one_in = WAIT_BYTES / (size / count_vectors(stripe, stripe->rows.count) + 1);

	return decoded * Max(one_in, WAIT_VECTORS) >= (uint64) ahead->batches[0] + ahead->batches[1];
}

/* Expects a column's vectors of [first, end) that are `chosen`, in the scout's stripe. */
static void
expect_vectors(ReadAhead *ahead, int column, const uint64 *chosen, uint32 first, uint32 end)
{
	SegmentReader *segment = stripe_scan_segment(ahead->scout, column);

	if (segment != NULL)
		segment_expect(segment, stripe_scan_last_segment(ahead->scan, column), chosen, first, end);
}

/* A scan of a permuted stripe reads the ranks of every vector that it hands out. */
static void
expect_ranks(const Stripe *stripe, const uint64 *chosen, uint32 first, uint32 end)
{
	if (!stripe_is_permuted(stripe))
		return;

	const uint64 *offsets = &stripe->offsets[stripe->header.natts + PERMUTATION_RANKS];
	uint32 vectors = count_vectors(stripe, stripe->rows.count);
	uint64 size = offsets[1] - offsets[0];

	/* Their blocks have about the same size. */
	for (uint32 vector = first; (vector = bits_find(chosen, vector, end, true)) < end; vector++)
		blob_expect(&stripe->blob, offsets[0] + size * vector / vectors, size / vectors + 1);
}

/* A bit for each vector that the scan will read of these positions, in the current context. */
static const uint64 *
choose_vectors(ReadAhead *ahead, const Stripe *stripe, uint32 first, uint32 end, const uint64 *mask)
{
	uint64 *chosen =
		palloc0(BITS_WORDS(count_vectors(stripe, stripe->rows.count)) * sizeof(uint64));

	if (stripe_scan_preview(ahead->scout, stripe, first, end, mask))
		stripe_scan_preview_vectors(ahead->scout, chosen);
	return chosen;
}

static void
expect_data(ReadAhead *ahead, const Stripe *stripe)
{
	uint32 vectors = count_vectors(stripe, stripe->rows.count);
	const uint64 *chosen = choose_vectors(ahead, stripe, 0, stripe->rows.count, NULL);

	if (ahead->batches[1] == 0 || bits_find(chosen, 0, vectors, true) == vectors)
		return;
	for (int column = 0; column < ahead->scan->desc->natts; column++)
		if (is_wanted(ahead, stripe, column))
			expect_vectors(ahead, column, chosen, 0, vectors);
	expect_ranks(stripe, chosen, 0, vectors);
}

static void
expect_heads(ReadAhead *ahead, const Stripe *stripe)
{
	for (int column = 0; column < Min(ahead->scan->desc->natts, stripe->header.natts); column++)
	{
		uint64 start = stripe->offsets[column];
		uint64 size = is_wanted(ahead, stripe, column) ? HEAD_BYTES
		              : ahead->uses[column].judged[1]  ? ZONES_BYTES
		                                               : 0;

		blob_expect(&stripe->blob, start, Min(size, stripe->offsets[column + 1] - start));
	}
}

/* The stripe lasts until the next call. */
static bool
open_ahead(ReadAhead *ahead, const RangeEntry *entry, Stripe *stripe)
{
	const StripeSet *set = set_of(ahead);

	MemoryContextReset(ahead->scratch);
	return set->open(set->rel, entry, &ahead->io, stripe, &(SummaryItem){0});
}

/* Takes the step that is due for a stripe which is the `distance`-th of those to be read. */
static void
take_step(ReadAhead *ahead, const RangeEntry *entry, int distance, int stride)
{
	Stripe stripe;

	if (distance == STEPS * stride)
		page_io_expect(&ahead->io, entry->block);
	else if (distance == 2 * stride && open_ahead(ahead, entry, &stripe))
		expect_heads(ahead, &stripe);
	else if (distance == stride && open_ahead(ahead, entry, &stripe))
		expect_data(ahead, &stripe);
	page_io_advise(&ahead->io, set_of(ahead)->rel);
}

static void
ask_for_stripes(ReadAhead *ahead, RowNumber row, RowNumber end, int stride)
{
	int distance = 0;

	for (int i = 0; i < MAX_SEARCHED_ENTRIES && row < end && distance < STEPS * stride; i++)
	{
		const RangeEntry *entry = outlook_entry(&ahead->outlook, row);

		if (entry == NULL || entry->first >= end)
			return;
		row = entry->last + 1;
		if (entry->kind == ENTRY_STRIPE && outlook_exclude(&ahead->outlook, entry) == NULL)
			take_step(ahead, entry, ++distance, stride);
	}
}

/*
 * Whether opening a stripe would tell no more than the summaries have. If the visitor has asked for
 * none of those, we open none either: a damaged one must not keep the rows from being copied out.
 */
static bool
is_judged(Summaries *summaries, const RangeEntry *entry)
{
	return summaries_exist(summaries) &&
	       (summaries->open == NULL || summaries_item(summaries, entry) != NULL);
}

/* The rows of the stripes in [row, end) that zone maps are not known to rule out. */
static uint64
count_rows_to_read(ReadAhead *ahead, RowNumber row, RowNumber end)
{
	Outlook *outlook = &ahead->outlook;
	uint64 rows = 0;
	int probed = 0;
	Stripe stripe;

	for (const RangeEntry *entry;
	     row < end && (entry = outlook_entry(outlook, row)) != NULL && entry->first < end;
	     row = entry->last + 1)
	{
		if (entry->kind != ENTRY_STRIPE || outlook_exclude(outlook, entry) != NULL)
			continue;
		if (is_judged(&outlook->summaries, entry) || probed++ >= MAX_PROBED_STRIPES ||
		    !open_ahead(ahead, entry, &stripe) ||
		    stripe_scan_preview(ahead->scout, &stripe, 0, stripe.rows.count, NULL))
			rows += entry->rows;
	}
	return rows;
}

/* It is the pages that a scan reads that make it large, not those that its table has. */
static bool
looks_large(ReadAhead *ahead, RowNumber row, RowNumber end)
{
	uint64 misses = ahead->io.misses - ahead->early_misses;

	if (ahead->io.misses <= allowance_share(SPARED_PAGES) || ahead->cold_rows == 0)
		return false;
	if (ahead->counted_end != end)
	{
		ahead->counted_end = end;
		ahead->counted_rows = ahead->cold_rows;
		if (RelationGetNumberOfBlocks(set_of(ahead)->rel) > LARGE_SCAN_PAGES)
			ahead->counted_rows += count_rows_to_read(ahead, row, end);
	}
	return misses * ahead->counted_rows / ahead->cold_rows > LARGE_SCAN_PAGES;
}

static void
leave_stripe(ReadAhead *ahead)
{
	if (ahead->io.misses > ahead->misses_before[0])
		ahead->cold_rows += ahead->current_rows;
	ahead->misses_before[1] = ahead->misses_before[0];
	ahead->misses_before[0] = ahead->io.misses;
	ahead->batches[1] = ahead->batches[0];
	ahead->batches[0] = 0;
	for (int column = 0; ahead->uses != NULL && column < ahead->scan->desc->natts; column++)
	{
		ColumnUse *use = &ahead->uses[column];

		*use = (ColumnUse){.decoded[1] = use->decoded[0], .judged[1] = use->judged[0]};
	}
}

void
read_ahead_enter_stripe(ReadAhead *ahead, const RangeEntry *entry, RowNumber end, bool parallel)
{
	/* A scan that comes back to its stripe may go over the same vectors again. */
	for (int column = 0; ahead->uses != NULL && column < ahead->scan->desc->natts; column++)
		ahead->uses[column].fetched = 0;
	if (entry->blob_id == ahead->blob_id)
		return;
	leave_stripe(ahead);
	ahead->blob_id = entry->blob_id;
	ahead->current_rows = entry->rows;
	if (!is_cold(ahead))
		return;

	MemoryContext caller = MemoryContextSwitchTo(ahead->scratch);
	uint64 misses = ahead->io.misses;

	if (allowance_ring(ahead->io.allowance) == NULL && looks_large(ahead, entry->first, end))
		allowance_exhaust(ahead->io.allowance);
	ask_for_stripes(ahead, entry->last + 1, end, parallel ? PARALLEL_STRIDE : SERIAL_STRIDE);
	ahead->early_misses += ahead->io.misses - misses;
	MemoryContextSwitchTo(caller);
}

void
read_ahead_enter_delta(ReadAhead *ahead, const RangeEntry *entries, int count)
{
	if (!is_cold(ahead))
		return;
	for (int i = 0; i < count; i++)
		page_io_expect(&ahead->io, entries[i].block);
	page_io_fetch(&ahead->io, set_of(ahead)->rel);
}

/* Where a fetch of about `pages` ends. The next can come only with the next chunk group. */
static uint32
fetch_end(const StripeScan *scan, const uint64 *chosen, uint32 first, uint64 vector_bytes,
          int pages)
{
	const SegmentShape *shape = &scan->stripe.header.shape;
	uint32 end = count_vectors(&scan->stripe, scan->end);
	uint64 bytes = 0;

	while (first < end && (bytes < (uint64) pages * BLCKSZ || first % shape->group_vectors != 0))
		bytes += bits_test(chosen, first++) ? vector_bytes : 0;
	return first;
}

/* Fetches the next vectors of the columns that are wanted, if they are not on their way. */
static void
fetch_vectors(ReadAhead *ahead, uint32 first, uint64 bytes, int columns)
{
	const StripeScan *scan = ahead->scan;
	const Stripe *stripe = &scan->stripe;
	const uint64 *chosen = choose_vectors(ahead, stripe, scan->next, scan->end, scan->mask);
	uint32 end = fetch_end(scan, chosen, first, bytes / count_vectors(stripe, stripe->rows.count),
	                       page_io_fetch_limit(&ahead->io, columns));

	for (int column = 0; column < scan->desc->natts; column++)
	{
		ColumnUse *use = &ahead->uses[column];

		if (!is_wanted(ahead, stripe, column) || use->fetched >= end)
			continue;
		if (bits_find(chosen, first, end, true) < end)
			expect_vectors(ahead, column, chosen, Max(first, use->fetched), end);
		use->fetched = end;
	}
	expect_ranks(stripe, chosen, first, end);
	page_io_fetch(&ahead->io, set_of(ahead)->rel);
}

void
read_ahead_enter_group(ReadAhead *ahead)
{
	const StripeScan *scan = ahead->scan;
	const Stripe *stripe = &scan->stripe;

	/* A scan runs backward for the sake of a few rows. */
	if (!is_cold(ahead) || scan->backward)
		return;

	uint32 first = scan->next / stripe->header.shape.vector_rows;
	uint64 bytes = 0;
	int columns = 0;
	bool due = false;

	for (int column = 0; column < scan->desc->natts; column++)
		if (is_wanted(ahead, stripe, column))
		{
			bytes += stripe->offsets[column + 1] - stripe->offsets[column];
			columns++;
			due |= ahead->uses[column].fetched <= first;
		}
	if (!due)
		return;

	MemoryContext caller = MemoryContextSwitchTo(ahead->scratch);

	MemoryContextReset(ahead->scratch);
	fetch_vectors(ahead, first, bytes, columns);
	MemoryContextSwitchTo(caller);
}
