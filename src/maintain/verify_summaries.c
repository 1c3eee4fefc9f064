/*
 * Checks summaries against the stripes that they list.
 */
#include "maintain/verify_summaries.h"

#include "storage/directory.h"
#include "storage/row.h"

#include "miscadmin.h"
#include "utils/memutils.h"

static bool
zones_agree(const ColumnType *type, const Zone *copy, const Zone *zone)
{
	return copy->nulls == zone->nulls &&
	       (!copy->has_bounds ||
	        (zone->has_bounds && column_type_compare(type, copy->min, zone->min) == 0 &&
	         column_type_compare(type, copy->max, zone->max) == 0));
}

static bool
stripe_agrees(Summaries *summaries, const RangeEntry *entry)
{
	const StripeSet *set = &summaries->set;
	const SummaryItem *known = summaries_item(summaries, entry);
	SummaryItem item;
	Stripe stripe;

	if (known == NULL || !summary_make_item(set, entry, &stripe, &item))
		return true;
	if (memcmp(known, &item, sizeof(item)) != 0)
		return false;
	for (int column = 0; column < set->desc->natts; column++)
	{
		const Zone *zone = summary_make_zone(&stripe, set->desc, column);
		const Zone *copy = summaries_zone(summaries, entry, column);
		ColumnType type = row_column_type(set->desc, column);

		if (zone != NULL && copy != NULL && !zones_agree(&type, copy, zone))
			return false;
	}
	return true;
}

void
verify_summaries(const StripeSet *set)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "summarized stripe", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Summaries summaries;
	RangeEntry entry;

	summaries_init(&summaries, set, caller);
	for (RowNumber row = 0; summaries_exist(&summaries) && directory_next(set->rel, row, &entry);
	     row = entry.last + 1)
	{
		if (entry.kind == ENTRY_STRIPE && !stripe_agrees(&summaries, &entry))
			summaries_corrupt(&summaries, "summary disagrees with a stripe");
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
