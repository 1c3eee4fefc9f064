/*
 * Writing summaries. A new one is written, takes the place of others in the meta
 * page's list, and then those are freed, so a crash in between only leaks pages.
 */
#include "storage/summary.h"

#include "codec/zone_list.h"
#include "storage/meta.h"
#include "storage/row.h"
#include "storage/space.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

/* Fewer stripes than this are cheap enough to open, and leave a table in its format. */
#define MIN_STRIPES 16

/* The summaries of a very wide table have fewer stripes, so that none is larger. */
#define MAX_SUMMARY_BYTES ((Size) 32 * 1024 * 1024)

/* The header, the items and the offsets come before the columns. */
#define LEADING_PARTS 3

typedef struct SummaryList
{
	Relation rel;
	int count;
	RangeEntry entries[META_MAX_SUMMARIES];
} SummaryList;

/* The stripes for one summary, which would replace those in the slots [slot, end) of the list. */
typedef struct Draft
{
	const StripeSet *set;
	Summaries old;
	int slot;
	int end;
	uint32 capacity;
	uint32 count;
	RangeEntry stripes[SUMMARY_MAX_STRIPES];
} Draft;

static void
read_list(SummaryList *list, Relation rel)
{
	list->rel = rel;
	list->count = meta_read_summaries(rel, list->entries);
}

static void
visit_summary(Relation rel, const RangeEntry *entry, BlockVisitor visit, void *arg)
{
	Blob blob;

	if (!blob_open(&blob, rel, entry, entry->blob_id, entry->block, NULL))
		return;
	blob_visit_blocks(&blob, visit, arg);
	pfree(blob.extents);
}

static void
free_blocks(void *rel, BlockNumber start, uint32 count)
{
	space_free(rel, start, count);
}

/* Removes the summaries in the slots [slot, end), and puts `added` there unless it is NULL. */
static void
splice_list(SummaryList *list, int slot, int end, const RangeEntry *added)
{
	SummaryList before = *list;

	list->count = slot;
	if (added != NULL)
		list->entries[list->count++] = *added;
	for (int i = end; i < before.count; i++)
		list->entries[list->count++] = before.entries[i];
	meta_write_summaries(list->rel, list->entries, list->count);
	for (int i = slot; i < end; i++)
		visit_summary(list->rel, &before.entries[i], free_blocks, list->rel);
}

/* The last summary takes any later stripes too. */
static void
collect_stripes(Draft *draft, const SummaryList *list)
{
	RowNumber row = draft->slot > 0 ? list->entries[draft->slot - 1].last + 1 : 0;
	RowNumber last = draft->end < list->count ? list->entries[draft->end - 1].last : ROW_NUMBER_END;
	RangeEntry entries[TREE_NODE_ENTRIES];
	int count;

	draft->count = 0;
	while ((count = tree_read(list->rel, DIRECTORY_ROOT, row, entries, TREE_NODE_ENTRIES)) > 0)
	{
		for (int i = 0; i < count; i++)
		{
			if (entries[i].last > last || draft->count == draft->capacity)
				return;
			if (entries[i].kind == ENTRY_STRIPE)
				draft->stripes[draft->count++] = entries[i];
		}
		row = entries[count - 1].last + 1;
	}
}

static bool
is_due(Draft *draft, const SummaryList *list, SummarySlack slack)
{
	uint32 lacking = 0;

	if (list->count == 0)
		return draft->count >= MIN_STRIPES;
	if (draft->end > draft->slot + 1 ||
	    (draft->end > draft->slot && draft->count < list->entries[draft->slot].rows / 2))
		return true;
	for (uint32 i = 0; i < draft->count; i++)
		lacking += summaries_item(&draft->old, &draft->stripes[i]) == NULL;
	return lacking > (uint32) slack;
}

bool
summary_make_item(const StripeSet *set, const RangeEntry *entry, Stripe *stripe, SummaryItem *item)
{
	*item = (SummaryItem){.blob_id = entry->blob_id};
	if (!set->open(set->rel, entry, NULL, stripe, item))
		return false;
	item->groups = stripe_group_count(stripe);
	return true;
}

const Zone *
summary_make_zone(const Stripe *stripe, TupleDesc desc, int column)
{
	if (column >= stripe->header.natts || TupleDescAttr(desc, column)->attisdropped)
		return NULL;

	ColumnType type = row_column_type(desc, column);

	if (!stripe_column_fits(stripe, column, &type))
		return NULL;
	return segment_zone(stripe_column_open(palloc0(sizeof(StripeColumn)), stripe, column, &type,
	                                       CurrentMemoryContext),
	                    SEGMENT_WHOLE);
}

static Zone
copy_zone(const Zone *zone, Form_pg_attribute attribute, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Zone copy = zone != NULL ? *zone : ZONE_UNKNOWN;

	if (copy.has_bounds)
	{
		copy.min = datumCopy(copy.min, attribute->attbyval, attribute->attlen);
		copy.max = datumCopy(copy.max, attribute->attbyval, attribute->attlen);
	}
	MemoryContextSwitchTo(caller);
	return copy;
}

/* Fills the items, and the zone maps column by column. Only stripes that are new get opened. */
static void
gather_zones(Draft *draft, SummaryItem *items, Zone *zones)
{
	TupleDesc desc = draft->set->desc;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "summarized stripe", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (uint32 i = 0; i < draft->count; i++)
	{
		const RangeEntry *entry = &draft->stripes[i];
		const SummaryItem *known = summaries_item(&draft->old, entry);
		Stripe stripe;
		bool opened = known == NULL && summary_make_item(draft->set, entry, &stripe, &items[i]);

		if (known != NULL)
			items[i] = *known;
		for (int column = 0; column < desc->natts; column++)
			zones[column * draft->count + i] =
				copy_zone(opened ? summary_make_zone(&stripe, desc, column)
			                     : summaries_zone(&draft->old, entry, column),
			              TupleDescAttr(desc, column), caller);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
}

static RangeEntry
write_summary(Draft *draft)
{
	Relation rel = draft->set->rel;
	TupleDesc desc = draft->set->desc;
	SummaryHeader header = {.stripes = draft->count, .natts = desc->natts};
	SummaryItem *items = palloc(draft->count * sizeof(SummaryItem));
	uint32 *offsets = palloc((desc->natts + 1) * sizeof(uint32));
	Zone *zones = palloc((Size) desc->natts * draft->count * sizeof(Zone));
	StringInfoData *parts = palloc((LEADING_PARTS + desc->natts) * sizeof(StringInfoData));

	gather_zones(draft, items, zones);
	parts[0] = (StringInfoData){.data = (char *) &header, .len = sizeof(header)};
	parts[1] =
		(StringInfoData){.data = (char *) items, .len = (int) (draft->count * sizeof(SummaryItem))};
	parts[2] = (StringInfoData){.data = (char *) offsets,
	                            .len = (int) ((desc->natts + 1) * sizeof(uint32))};
	offsets[0] = parts[0].len + parts[1].len + parts[2].len;
	for (int column = 0; column < desc->natts; column++)
	{
		StringInfo out = &parts[LEADING_PARTS + column];
		ColumnType type = row_column_type(desc, column);

		initStringInfo(out);
		zone_list_encode(&type, zones + (Size) column * draft->count, draft->count, out);
		offsets[column + 1] = offsets[column] + out->len;
	}

	RangeEntry entry = {.kind = ENTRY_SUMMARY,
	                    .first = draft->stripes[0].first,
	                    .last = draft->stripes[draft->count - 1].last,
	                    .rows = draft->count,
	                    .blob_id = meta_new_blob_id(rel)};

	/* The space claim guards against a concurrent sweep, which our lock rules out. */
	meta_require_format(rel, FORMAT_SUMMARIES);
	entry.block = blob_write(rel, entry.blob_id, parts, LEADING_PARTS + desc->natts);
	return entry;
}

/* Renews the summary in a slot, or starts one after the last. Returns the next slot, or -1. */
static int
refresh_slot(const StripeSet *set, SummaryList *list, int slot, SummarySlack slack)
{
	Draft *draft = palloc(sizeof(Draft));

	draft->set = set;
	draft->slot = slot;
	draft->end = Min(slot + 1, list->count);
	draft->capacity =
		Min(SUMMARY_MAX_STRIPES, MAX_SUMMARY_BYTES / ZONE_LIST_MAX_RECORD / (set->desc->natts + 1));
	summaries_init(&draft->old, set, CurrentMemoryContext);
	collect_stripes(draft, list);
	while (draft->end < list->count &&
	       draft->count + list->entries[draft->end].rows <= draft->capacity)
	{
		draft->end++;
		collect_stripes(draft, list);
	}
	if (draft->count == 0 && draft->end > slot)
	{
		splice_list(list, slot, draft->end, NULL);
		return slot;
	}
	if (!is_due(draft, list, slack))
		return slot < list->count ? slot + 1 : -1;

	/* A summary stays if some of its stripes did not fit. */
	while (draft->count == draft->capacity && draft->end > slot &&
	       list->entries[draft->end - 1].last > draft->stripes[draft->count - 1].last)
		draft->end--;
	if (draft->end == slot && list->count == META_MAX_SUMMARIES)
		return slot < list->count ? slot + 1 : -1;

	RangeEntry entry = write_summary(draft);

	splice_list(list, slot, draft->end, &entry);
	return slot + 1;
}

static void
refresh_from(const StripeSet *set, RowNumber row, SummarySlack slack)
{
	Assert(is_maintainer(set->rel));

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar summaries", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SummaryList list;
	int slot = 0;

	read_list(&list, set->rel);
	while (slot < list.count - 1 && list.entries[slot].last < row)
		slot++;
	for (; slot >= 0; MemoryContextReset(context))
		slot = refresh_slot(set, &list, slot, slack);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
summaries_refresh(const StripeSet *set, SummarySlack slack)
{
	refresh_from(set, 0, slack);
}

void
summaries_extend(Relation rel, const RangeEntry *stripe)
{
	if (!ConditionalLockRelation(rel, ShareUpdateExclusiveLock))
		return;

	StripeSet set = stripe_set_of_table(rel, RelationGetDescr(rel));

	refresh_from(&set, stripe->first, SLACK_OF_LOAD);
	UnlockRelation(rel, ShareUpdateExclusiveLock);
}

static void
note_end(void *arg, BlockNumber start, uint32 count)
{
	BlockNumber *end = arg;

	*end = Max(*end, start + count);
}

void
summaries_vacate(Relation rel, BlockNumber limit)
{
	SummaryList list;

	read_list(&list, rel);
	for (int slot = list.count - 1; slot >= 0; slot--)
	{
		BlockNumber end = 0;

		visit_summary(rel, &list.entries[slot], note_end, &end);
		if (end > limit)
			splice_list(&list, slot, slot + 1, NULL);
	}
}

void
summaries_visit_blocks(Relation rel, BlockVisitor visit, void *arg)
{
	SummaryList list;

	read_list(&list, rel);
	for (int slot = 0; slot < list.count; slot++)
		visit_summary(rel, &list.entries[slot], visit, arg);
}
