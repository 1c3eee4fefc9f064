/*
 * ColumnarUpdate where most of a stripe changes. The successor stripe has a row for each of the
 * old one's, so the columns that the statement does not assign are the same bytes.
 *
 * The successors' numbers are reserved, the victims are marked, and then the stripe is written with
 * just the marked rows present. No other code runs in between, so only other transactions meet the
 * reservation, and they wait for this one.
 */
#include "exec/modify/update.h"

#include "storage/directory.h"
#include "storage/row.h"
#include "storage/stripe_builder.h"
#include "storage/stripe_cache.h"
#include "storage/stripe_copy.h"

#include "access/xact.h"
#include "utils/memutils.h"

/* Each try looks at all the stripe's victims, so there are few between rows that core takes. */
#define MAX_TRIES 3

typedef struct Successor
{
	Stripe old;
	uint32 count;  /* of the victims, from the first that is not done */
	uint32 *ranks; /* by victim */
	bool *indexed; /* likewise: whether it needs index entries */
	int *columns;  /* as stripe_copy_begin() takes them */
	StripeCopy *copy;
} Successor;

/* The other rows leave holes, which take room until the next compaction. */
static bool
is_most(uint32 victims, uint32 rows)
{
	return victims >= rows - rows / 4;
}

/* Whether the stripe's headers prove that the columns to be copied have nothing to toast. */
static bool
copies_are_light(const Target *target, const RangeEntry *entry, RowWeight *weight)
{
	TupleDesc desc = RelationGetDescr(target->rel);
	const Stripe *stripe = stripe_cache_get(target->rel, entry);

	*weight = target->fixed;
	for (int i = 0; stripe != NULL && i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		Size size = 0;

		if (attribute->attlen != -1 || attribute->attisdropped || target->sources[i] >= 0)
			continue;
		if (i >= stripe->header.natts)
		{
			bool isnull;
			Datum value = row_missing_value(desc, i, &isnull);

			size = isnull ? 0 : VARSIZE_ANY(DatumGetPointer(value));
		}
		else if (!stripe_bound_values(stripe, i, &size))
			return false;
		toast_weigh(weight, attribute, size, target->keys);
	}
	return stripe != NULL && !toast_may_be_due(target->rel, *weight);
}

/* How many of the next `count` victims come before the first that core must update. */
static uint32
count_simple(ModifyNode *node, const RangeEntry *entry, uint32 count)
{
	const Victims *victims = node->victims;
	uint32 end = victims->done + count;
	RowWeight weight;
	const RowWeight *kept = copies_are_light(victims->target, entry, &weight) ? &weight : NULL;

	for (uint32 next = victims->done; next < end;)
	{
		Batch *batch = versions_read(node->versions, next, end);
		int offered = batch->selection.count;

		update_keep_simple(node, batch, kept);
		next += batch->selection.count;
		if (batch->selection.count < offered)
			return next - victims->done;
	}
	return count;
}

/* A hole repeats the victim before it, which widens no range and breaks no run. */
static void
set_assigned_column(Victims *victims, const Successor *successor, int column)
{
	uint32 rows = successor->old.rows.count;
	Datum *values = palloc(rows * sizeof(Datum));
	bool *nulls = palloc(rows);
	uint32 indexes[VECTOR_SIZE];
	uint32 victim = 0;
	Selection all;

	for (uint32 first = 0; first < rows; first += VECTOR_SIZE)
	{
		selection_fill(&all, (int) Min(rows - first, VECTOR_SIZE));
		for (int row = 0; row < all.count; row++)
		{
			victim += victim + 1 < successor->count && successor->ranks[victim + 1] == first + row;
			indexes[row] = victims->done + victim;
		}

		const Vector *vector =
			victims_column(victims, victims->target->sources[column], indexes, &all);

		for (int row = 0; row < all.count; row++)
		{
			nulls[first + row] = vector_is_null(vector, row);
			values[first + row] = nulls[first + row] ? 0 : vector_datum(vector, row);
		}
	}
	stripe_copy_set(successor->copy, column, values, nulls);
}

static void
set_columns(Victims *victims, const Successor *successor)
{
	TupleDesc desc = RelationGetDescr(victims->target->rel);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar column", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (int i = 0; i < desc->natts; i++)
	{
		bool isnull = true;

		if (victims->target->sources[i] >= 0)
			set_assigned_column(victims, successor, i);
		else if (successor->columns[i] < 0)
		{
			Datum value =
				TupleDescAttr(desc, i)->attisdropped ? 0 : row_missing_value(desc, i, &isnull);

			stripe_copy_fill(successor->copy, i, value, isnull);
		}
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* False if the stripe was replaced. */
static bool
read_old_stripe(const Victims *victims, const RangeEntry *entry, Successor *successor)
{
	const Target *target = victims->target;
	TupleDesc desc = RelationGetDescr(target->rel);

	if (!stripe_open(&successor->old, target->rel, entry))
		return false;
	successor->ranks = palloc(successor->count * sizeof(uint32));
	for (uint32 i = 0; i < successor->count; i++)
		successor->ranks[i] = row_set_rank(&successor->old.rows, victims->rows[victims->done + i]);
	successor->columns = palloc(desc->natts * sizeof(int));
	for (int i = 0; i < desc->natts; i++)
		successor->columns[i] = target->sources[i] < 0 && i < successor->old.header.natts &&
		                                !TupleDescAttr(desc, i)->attisdropped
		                            ? i
		                            : -1;
	successor->copy = stripe_copy_begin(&successor->old, target->rel, successor->columns, true);
	return successor->copy != NULL;
}

static void
find_indexed(ModifyNode *node, Successor *successor)
{
	const Victims *victims = node->victims;

	successor->indexed = palloc0(successor->count);
	for (uint32 done = 0; victims->target->compared != NULL && done < successor->count;)
	{
		Batch *batch =
			versions_read(node->versions, victims->done + done, victims->done + successor->count);

		update_find_indexed(node, batch, successor->indexed + done);
		done += batch->selection.count;
	}
}

static void
index_successors(ModifyNode *node, uint32 count, const RowNumber *numbers, const bool *indexed)
{
	const Victims *victims = node->victims;

	for (uint32 done = 0; victims->target->compared != NULL && done < count;)
	{
		Batch *batch = versions_read(node->versions, victims->done + done, victims->done + count);
		int offered = batch->selection.count;

		update_index(victims->target, batch, numbers + done, indexed + done);
		done += offered;
	}
}

/* Returns how many of the victims it has updated. */
static uint32
write_successor(ModifyNode *node, Successor *successor)
{
	Victims *victims = node->victims;
	Origin origin = {GetCurrentTransactionId(), victims->target->cid};

	find_indexed(node, successor);

	RowNumber first = stripe_copy_reserve(successor->copy, origin);

	if (first == ROW_NUMBER_END)
		return 0;

	RowNumber *numbers = palloc(successor->count * sizeof(RowNumber));
	uint64 *present = palloc0(BITS_WORDS(successor->old.rows.count) * sizeof(uint64));

	for (uint32 i = 0; i < successor->count; i++)
		numbers[i] = first + successor->ranks[i];

	uint32 ended = update_mark(node, successor->count, numbers, successor->indexed);

	for (uint32 i = 0; i < ended; i++)
		bits_set(present, successor->ranks[i]);
	set_columns(victims, successor);
	stripe_copy_install(successor->copy, origin, present);
	index_successors(node, ended, numbers, successor->indexed);
	return ended;
}

static bool
is_candidate(Victims *victims, RangeEntry *entry, uint32 *count)
{
	Relation rel = victims->target->rel;
	RowList rest = victims_list(victims, victims->distinct - victims->done);

	if (!directory_next(rel, row_list_at(&rest, 0), entry) || entry->kind != ENTRY_STRIPE)
		return false;
	*count = row_list_rank(&rest, entry->last + 1);
	if (!is_most(*count, entry->rows) || entry->rows < MIN_STRIPE_ROWS)
		return false;
	victims->tries = victims->tried == entry->blob_id ? victims->tries + 1 : 1;
	victims->tried = entry->blob_id;
	return victims->tries <= MAX_TRIES;
}

bool
update_stripe(ModifyNode *node)
{
	Victims *victims = node->victims;
	Successor successor;
	RangeEntry entry;

	if (!is_candidate(victims, &entry, &successor.count))
		return false;
	successor.count =
		mark_runs_count_free(victims->target->rel, victims_list(victims, successor.count));
	if (is_most(successor.count, entry.rows))
		successor.count = count_simple(node, &entry, successor.count);
	if (!is_most(successor.count, entry.rows))
		return false;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar successor", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	uint32 ended =
		read_old_stripe(victims, &entry, &successor) ? write_successor(node, &successor) : 0;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	node->whole_rows += ended;
	victims->done += ended;
	return ended > 0;
}
