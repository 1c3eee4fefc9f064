/*
 * Reading summaries.
 */
#include "storage/summary.h"

#include "codec/zone_list.h"
#include "storage/meta.h"
#include "storage/row.h"

#include "access/htup_details.h"
#include "utils/memutils.h"

typedef struct OpenSummary
{
	MemoryContext context;
	Blob blob;
	SummaryHeader header;
	uint32 *offsets;
	SummaryItem *items;
	uint32 found;       /* the item that was found last */
	ZoneList **columns; /* each is read on first use */
} OpenSummary;

static bool
open_table_stripe(Relation rel, const RangeEntry *entry, PageIo *io, Stripe *stripe,
                  SummaryItem *item)
{
	return stripe_open_with(stripe, rel, entry, io);
}

StripeSet
stripe_set_of_table(Relation rel, TupleDesc desc)
{
	return (StripeSet){rel, desc, open_table_stripe};
}

void
summaries_init(Summaries *summaries, const StripeSet *set, MemoryContext context)
{
	*summaries = (Summaries){.set = *set, .context = context, .count = -1};
}

bool
summaries_exist(Summaries *summaries)
{
	RangeEntry list[META_MAX_SUMMARIES];

	if (summaries->count >= 0)
		return summaries->count > 0;

	int count = meta_read_summaries(summaries->set.rel, list);
	Size size = count * sizeof(RangeEntry);

	summaries->list = memcpy(MemoryContextAlloc(summaries->context, size), list, size);
	summaries->count = count;
	return count > 0;
}

static void
close_summary(Summaries *summaries)
{
	if (summaries->open != NULL)
		MemoryContextDelete(summaries->open->context);
	summaries->open = NULL;
}

/* The open summary was replaced, so the list is read again. */
static void
start_over(Summaries *summaries)
{
	close_summary(summaries);
	pfree(summaries->list);
	summaries->count = -1;
}

static bool
read_summary(OpenSummary *open, Relation rel, const RangeEntry *entry)
{
	const SummaryHeader *header = &open->header;

	if (!blob_open(&open->blob, rel, entry, entry->blob_id, entry->block, NULL) ||
	    !blob_read(&open->blob, 0, sizeof(SummaryHeader), &open->header))
		return false;
	if (header->stripes == 0 || header->stripes > SUMMARY_MAX_STRIPES ||
	    header->stripes != entry->rows || header->natts > MaxHeapAttributeNumber)
		blob_corrupt(&open->blob, 0, "malformed summary");

	Size items = header->stripes * sizeof(SummaryItem);
	Size size = items + (header->natts + 1) * sizeof(uint32);

	open->items = palloc(size);
	open->offsets = (uint32 *) &open->items[header->stripes];
	open->columns = palloc0(header->natts * sizeof(ZoneList *));
	return blob_read(&open->blob, sizeof(SummaryHeader), size, open->items);
}

/* Turns to the first summary that ends at or after a row. NULL if there is none. */
static OpenSummary *
open_summary(Summaries *summaries, RowNumber row)
{
	int slot = 0;

	if (!summaries_exist(summaries) || summaries->list[summaries->count - 1].last < row)
		return NULL;
	while (summaries->list[slot].last < row)
		slot++;
	if (summaries->open != NULL && summaries->open->blob.id == summaries->list[slot].blob_id)
		return summaries->open;
	close_summary(summaries);

	MemoryContext context =
		AllocSetContextCreate(summaries->context, "columnar summary", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	OpenSummary *open = palloc0(sizeof(OpenSummary));
	bool whole = read_summary(open, summaries->set.rel, &summaries->list[slot]);

	MemoryContextSwitchTo(caller);
	open->context = context;
	summaries->open = open;
	if (!whole)
		start_over(summaries);
	return summaries->open;
}

const SummaryItem *
summaries_item(Summaries *summaries, const RangeEntry *stripe)
{
	OpenSummary *open = open_summary(summaries, stripe->last);

	/* It is mostly the last one again, or the one after. */
	for (uint32 i = 0; open != NULL && i < open->header.stripes; i++)
	{
		if (open->items[open->found].blob_id == stripe->blob_id)
			return &open->items[open->found];
		if (++open->found == open->header.stripes)
			open->found = 0;
	}
	return NULL;
}

static ZoneList *
read_column(const OpenSummary *open, TupleDesc desc, int column)
{
	MemoryContext caller = MemoryContextSwitchTo(open->context);
	StripeSegment *part = palloc(sizeof(StripeSegment));
	ColumnType type = row_column_type(desc, column);

	blob_segment(&open->blob, open->offsets[column], open->offsets[column + 1], part);

	ZoneList *list = zone_list_read(&part->source, &type, open->header.stripes);

	MemoryContextSwitchTo(caller);
	return list;
}

const Zone *
summaries_zone(Summaries *summaries, const RangeEntry *stripe, int column)
{
	TupleDesc desc = summaries->set.desc;

	if (summaries_item(summaries, stripe) == NULL || column >= summaries->open->header.natts ||
	    TupleDescAttr(desc, column)->attisdropped)
		return NULL;

	OpenSummary *open = summaries->open;

	if (open->columns[column] == NULL)
		open->columns[column] = read_column(open, desc, column);
	if (open->columns[column] != NULL)
		return zone_list_get(open->columns[column], open->found, stripe->rows);
	start_over(summaries);
	return NULL;
}

void
summaries_corrupt(const Summaries *summaries, const char *problem)
{
	blob_corrupt(&summaries->open->blob, 0, problem);
}
