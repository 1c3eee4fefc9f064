/*
 * ColumnarDelete.
 */
#include "exec/modify/versions.h"

#include "storage/directory.h"
#include "storage/stripe_cache.h"
#include "storage/toast.h"
#include "storage/zone_view.h"

#include "access/sysattr.h"

/* Whether rows from `row` to the end of its stripe or page may have chunks in the TOAST table. */
static bool
may_have_chunks(Relation rel, RowNumber row, RowNumber *end)
{
	RangeEntry entry;

	*end = ROW_NUMBER_END;
	if (!OidIsValid(rel->rd_rel->reltoastrelid) || !directory_next(rel, row, &entry))
		return false;

	const Stripe *stripe = entry.kind == ENTRY_STRIPE ? stripe_cache_get(rel, &entry) : NULL;

	*end = entry.last + 1;
	return stripe == NULL || (stripe->header.flags & STRIPE_HAS_TOASTED) != 0;
}

static uint32
mark_deleted(ModifyNode *node, const Target *target, RowList rows)
{
	uint32 ended = mark_runs_end(target->rel, rows, NULL, target_mark(target, MARK_DELETE));

	if (ended > 0)
		modify_count(node, target, ended, row_list_at(&rows, ended - 1));
	return ended;
}

static void
delete_victims(ModifyNode *node)
{
	Victims *victims = node->victims;
	const Target *target = victims->target;

	for (bool stopped = false; !stopped && victims->done < victims->distinct;)
	{
		RowList rows = victims_list(victims, victims->distinct - victims->done);
		RowNumber end;
		bool reads = may_have_chunks(target->rel, row_list_at(&rows, 0), &end);

		if (reads && !victims_lie_together(victims))
			return;

		Batch *old = reads ? versions_read(node->versions, victims->done, victims->distinct) : NULL;

		rows.count = old != NULL ? (uint32) old->selection.count : row_list_rank(&rows, end);

		uint32 ended = mark_deleted(node, target, rows);

		if (old != NULL && ended > 0)
		{
			old->selection.count = (int) ended;
			toast_delete_batch(target->rel, old);
		}
		victims->done += ended;
		stopped = ended < rows.count;
	}
}

/*
 * A ZoneConsumer. If someone gets in between the test and the marks, the scan goes on to return all
 * the zone's rows, and core passes over those that this command has deleted.
 */
static bool
delete_zone(void *arg, uint32 count, const Zone *const *zones, const ZoneOrigin *origin)
{
	ModifyNode *node = arg;
	RowList rows = {.count = count};

	if (origin->attnos[node->victims->tid_column] != SelfItemPointerAttributeNumber)
		return false;

	const Target *target = modify_target(node, RelationGetRelid(origin->rel), NULL);

	if (!target->batched || !zone_view_is_range(origin->view, &rows.first) ||
	    zone_view_has_toasted(origin->view) || !victims_flush(node) ||
	    mark_runs_count_free(target->rel, rows) < count)
		return false;

	uint32 ended = mark_deleted(node, target, rows);

	node->whole_rows += ended;
	return ended == count;
}

void
delete_begin(ModifyNode *node)
{
	node->victims = victims_create(node, delete_victims);
	node->versions = versions_create(node->victims);
	input_offer_zones(node->input, delete_zone, node);
}

Batch *
delete_next(BatchNode *base)
{
	return victims_next((ModifyNode *) base);
}
