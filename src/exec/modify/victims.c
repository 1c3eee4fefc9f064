/*
 * Gathers the rows to end, and returns those to core that cannot be ended here.
 */
#include "exec/modify/victims.h"

#include "storage/directory.h"
#include "storage/stripe_builder.h"
#include "vector/radix.h"

#include "executor/executor.h"
#include "miscadmin.h"

/* Rows that come in no order are taken this many at a time. No stripe has more. */
#define MAX_VICTIMS SEGMENT_MAX_ROWS

/* Victims on their way to core, as the input's rows that they were. */
typedef struct HandedRows
{
	Batch batch;
	uint32 indexes[VECTOR_SIZE];
	ItemPointerData tids[VECTOR_SIZE];
	Datum lanes[VECTOR_SIZE];
	Datum oid;
	Vector tid_vector;
	Vector oid_vector;
} HandedRows;

Victims *
victims_create(const ModifyNode *node, VictimEnder end_rows)
{
	Victims *victims = palloc0(sizeof(Victims));
	PlanState *child = input_state(node->input);
	TupleDesc desc = ExecGetResultType(child);
	SpillColumn *types = palloc(desc->natts * sizeof(SpillColumn));
	int stored = 0;

	victims->end_rows = end_rows;
	victims->tid_column = ExecFindJunkAttributeInTlist(child->plan->targetlist, "ctid") - 1;
	victims->oid_column = node->table->mt_resultOidAttno - 1;
	victims->positions = palloc(desc->natts * sizeof(int));
	victims->vectors = palloc(desc->natts * sizeof(Vector *));
	for (int i = 0; i < desc->natts; i++)
	{
		victims->positions[i] = i == victims->tid_column || i == victims->oid_column ? -1 : stored;
		if (victims->positions[i] >= 0)
			types[stored++] = spill_column_of(desc, i);
	}
	victims->store = store_create(stored, types);
	victims->rows = palloc(0);
	victims->ids = palloc(0);
	return victims;
}

const Vector *
victims_column(Victims *victims, int column, const uint32 *indexes, const Selection *rows)
{
	uint32 ids[VECTOR_SIZE];

	for (int i = 0; i < rows->count; i++)
		ids[rows->rows[i]] = victims->ids[indexes[rows->rows[i]]];
	return store_gather(victims->store, victims->positions[column], ids, rows);
}

/* The table of the source's next row. Sets how many rows from there on are that table's. */
static Target *
next_target(ModifyNode *node, int *count)
{
	const uint16 *rows = node->source->selection.rows + node->taken;
	int left = node->source->selection.count - node->taken;

	*count = left;
	if (node->victims->oid_column < 0)
		return modify_target(node, RelationGetRelid(node->table->resultRelInfo->ri_RelationDesc),
		                     NULL);

	const Vector *oids = batch_column(node->source, node->victims->oid_column);
	Datum oid = oids->datums[vector_lane(oids, rows[0])];

	for (int i = 1; oids->form != VECTOR_CONSTANT && i < *count; i++)
		if (oids->datums[vector_lane(oids, rows[i])] != oid)
			*count = i;
	return modify_target(node, DatumGetObjectId(oid), NULL);
}

/* Moves the horizon out to a row, unless the victims before it are enough to go on with. */
static bool
reach(Victims *victims, RowNumber row)
{
	RangeEntry entry;

	if (victims->count >= VECTOR_SIZE)
		return false;
	victims->horizon = directory_next(victims->target->rel, row, &entry) ? entry.last + 1 : row + 1;
	return true;
}

/* Notes the numbers of up to `count` rows of the source. Returns how many. */
static int
take_numbers(ModifyNode *node, int count)
{
	Victims *victims = node->victims;
	const Vector *tids = batch_column(node->source, victims->tid_column);
	const uint16 *rows = node->source->selection.rows + node->taken;

	if (victims->count + count > victims->capacity)
	{
		victims->capacity = 2 * victims->count + count;
		victims->rows = repalloc(victims->rows, victims->capacity * sizeof(RowNumber));
		victims->ids = repalloc(victims->ids, victims->capacity * sizeof(uint32));
	}
	for (int i = 0; i < count; i++)
	{
		RowNumber row = row_number_from_tid(
			(ItemPointer) DatumGetPointer(tids->datums[vector_lane(tids, rows[i])]));

		if (row >= victims->horizon && !reach(victims, row))
			return i;
		victims->ascending &= victims->count == 0 || row > victims->rows[victims->count - 1];
		victims->rows[victims->count] = row;
		victims->ids[victims->count] = victims->count + 1;
		victims->count++;
	}
	return count;
}

/* Adds `count` rows of the source. False if it is time to end the victims, perhaps before all. */
static bool
take_rows(ModifyNode *node, Target *target, int count)
{
	Victims *victims = node->victims;

	if (victims->count == 0)
	{
		victims->target = target;
		victims->ascending = true;
		victims->horizon = 0;
	}

	int taken = take_numbers(node, count);

	if (taken > 0 && victims->store->ncolumns > 0)
	{
		modify_view_source(node, &node->rest, taken);
		for (int i = 0; i < node->rest.ncolumns; i++)
			if (victims->positions[i] >= 0)
				victims->vectors[victims->positions[i]] = batch_column_stored(node->source, i);
		store_append(victims->store, victims->vectors, &node->rest.selection);
	}
	node->taken += taken;
	return taken == count && victims->count < MAX_VICTIMS &&
	       victims->store->bytes < STRIPE_MAX_RAW_BYTES;
}

/* The sort is stable, so of the rows that a join has matched with one victim, the first counts. */
static void
sort_victims(Victims *victims)
{
	uint32 count = victims->count;
	SortItem *items = palloc(2 * count * sizeof(SortItem));
	uint32 repeated = 0;
	uint32 next = 0;

	for (uint32 i = 0; i < count; i++)
		items[i] = (SortItem){victims->rows[i], victims->ids[i]};
	radix_sort(items, items + count, count);
	for (uint32 i = 1; i < count; i++)
		repeated += items[i].word == items[i - 1].word;
	victims->distinct = count - repeated;
	for (uint32 i = 0; i < count; i++)
	{
		uint32 place = i > 0 && items[i].word == items[i - 1].word ? count - repeated-- : next++;

		victims->rows[place] = items[i].word;
		victims->ids[place] = items[i].id;
	}
	pfree(items);
}

static void
seal(Victims *victims)
{
	if (victims->sealed)
		return;
	victims->sealed = true;
	victims->distinct = victims->count;
	victims->done = 0;
	victims->serial++;
	victims->tried = 0;
	if (!victims->ascending)
		sort_victims(victims);
}

bool
victims_flush(ModifyNode *node)
{
	Victims *victims = node->victims;

	if (victims->count == 0)
		return true;
	seal(victims);
	if (victims->done < victims->distinct)
		victims->end_rows(node);
	if (victims->done < victims->count)
		return false;
	victims->sealed = false;
	victims->count = 0;
	store_clear(victims->store);
	return true;
}

static const Vector *
load_handed(Batch *batch, int column)
{
	Victims *victims = batch->owner;
	HandedRows *handed = victims->handed;

	if (victims->positions[column] >= 0)
		return victims_column(victims, column, handed->indexes, &batch->selection);
	return column == victims->tid_column ? &handed->tid_vector : &handed->oid_vector;
}

static Batch *
hand_over(ModifyNode *node)
{
	Victims *victims = node->victims;
	int count = modify_back_off(node, victims->count - victims->done);

	if (victims->handed == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(victims->target->estate->es_query_cxt);

		victims->handed = palloc0(sizeof(HandedRows));
		batch_init(&victims->handed->batch, node->rest.ncolumns, load_handed, victims);
		MemoryContextSwitchTo(caller);
	}

	HandedRows *handed = victims->handed;

	for (int i = 0; i < count; i++)
	{
		handed->indexes[i] = victims->done++;
		row_number_to_tid(victims->rows[handed->indexes[i]], &handed->tids[i]);
		handed->lanes[i] = PointerGetDatum(&handed->tids[i]);
	}
	handed->tid_vector.datums = handed->lanes;
	handed->oid = vector_normalize_datum(victims->target->relid, sizeof(Oid));
	vector_set_constant(&handed->oid_vector, &handed->oid, false);
	return batch_restart(&handed->batch, count);
}

Batch *
victims_next(ModifyNode *node)
{
	Victims *victims = node->victims;

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (victims->sealed && !victims_flush(node))
			return hand_over(node);

		/* While it is read, the input may offer a zone whose consumer seals the victims. */
		bool more = modify_read(node);
		int count = 0;

		if (!more && victims->count == 0)
			return NULL;

		Target *target = more && !victims->sealed ? next_target(node, &count) : NULL;

		if (target != NULL && victims->count == 0 && !target->batched)
			return modify_hand_over(node, count);
		if (target == NULL || (victims->count > 0 && target != victims->target) ||
		    !take_rows(node, target, count))
			seal(victims);
	}
}
