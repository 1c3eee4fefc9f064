/*
 * Looking ahead in the directory and the summaries.
 */
#include "storage/outlook.h"

#include "miscadmin.h"

void
outlook_init(Outlook *outlook, const StripeSet *set, MemoryContext context, ZoneVisitor visitor,
             void *visitor_arg)
{
	*outlook = (Outlook){.visitor = visitor, .visitor_arg = visitor_arg};
	summaries_init(&outlook->summaries, set, context);
}

/* A caller who has stepped back will do so again, so its copy starts well before the row. */
static RowNumber
copy_start(const Outlook *outlook, RowNumber row)
{
	if (outlook->count == 0 || row >= outlook->from)
		return row;

	const RangeEntry *first = &outlook->entries[0];

	return row - Min(row, (first->last - first->first + 1) * (TREE_NODE_ENTRIES / 2));
}

static bool
copy_entries(Outlook *outlook, RowNumber row)
{
	RowNumber from = copy_start(outlook, row);

	if (outlook->entries == NULL)
		outlook->entries =
			MemoryContextAlloc(outlook->summaries.context, TREE_NODE_ENTRIES * sizeof(RangeEntry));
	do
	{
		CHECK_FOR_INTERRUPTS();
		outlook->from = from;
		outlook->found = outlook->count = 0;
		outlook->count = tree_read(outlook->summaries.set.rel, DIRECTORY_ROOT, from,
		                           outlook->entries, TREE_NODE_ENTRIES);
	} while (outlook->count > 0 && (from = outlook->entries[outlook->count - 1].last + 1) <= row);
	return outlook->count > 0;
}

const RangeEntry *
outlook_entry(Outlook *outlook, RowNumber row)
{
	if ((outlook->count == 0 || row < outlook->from ||
	     row > outlook->entries[outlook->count - 1].last) &&
	    !copy_entries(outlook, row))
		return NULL;
	while (outlook->found > 0 && outlook->entries[outlook->found - 1].last >= row)
		outlook->found--;
	while (outlook->entries[outlook->found].last < row)
		outlook->found++;
	return &outlook->entries[outlook->found];
}

const SummaryItem *
outlook_exclude(Outlook *outlook, const RangeEntry *entry)
{
	ZoneView view = {.group = SEGMENT_WHOLE,
	                 .rows = entry->rows,
	                 .summaries = &outlook->summaries,
	                 .entry = entry};

	if (entry->kind != ENTRY_STRIPE || !summaries_exist(&outlook->summaries) ||
	    outlook->visitor(outlook->visitor_arg, &view))
		return NULL;
	return summaries_item(&outlook->summaries, entry);
}
