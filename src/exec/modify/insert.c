/*
 * ColumnarInsert.
 */
#include "exec/modify/state.h"

#include "am/am.h"
#include "storage/load.h"
#include "storage/stripe_builder.h"
#include "storage/stripe_copy.h"
#include "storage/stripe_scan.h"
#include "storage/toast.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "utils/memutils.h"

typedef struct Inserter
{
	const Target *target; /* whose columns `batch` has */
	Batch batch;
	MemoryContext batch_context;
	Vector null;
	TupleTableSlot *routed; /* for a partitioned table */
	RowNumber numbers[VECTOR_SIZE];
} Inserter;

static const Vector *
load_column(Batch *batch, int column)
{
	const ModifyNode *node = batch->owner;
	int source = node->inserter->target->sources[column];

	return source >= 0 ? batch_column_stored(node->source, source) : &node->inserter->null;
}

/* The table that the statement names or creates. */
static Target *
named_target(ModifyNode *node)
{
	Relation rel =
		node->table != NULL ? node->table->resultRelInfo->ri_RelationDesc : node->receiver->rel;

	return modify_target(node, RelationGetRelid(rel), NULL);
}

/* The table for the source's next row. Those after it need only be tested against its bounds. */
static Target *
route_next_row(ModifyNode *node)
{
	TupleTableSlot *slot = node->inserter->routed;

	if (slot == NULL)
		return named_target(node);

	ModifyTableState *table = node->table;
	int row = node->source->selection.rows[node->taken];

	ResetPerTupleExprContext(table->ps.state);
	ExecClearTuple(slot);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		const Vector *vector = batch_column_stored(node->source, i);
		MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(table->ps.state));

		slot->tts_isnull[i] = vector_is_null(vector, row);
		slot->tts_values[i] = slot->tts_isnull[i] ? 0 : vector_datum(vector, row);
		MemoryContextSwitchTo(caller);
	}

	ResultRelInfo *info =
		ExecFindPartition(table, table->rootResultRelInfo, table->mt_partition_tuple_routing,
	                      ExecStoreVirtualTuple(slot), table->ps.state);

	return modify_target(node, RelationGetRelid(info->ri_RelationDesc), info);
}

/* `count` of the source's rows as rows of the target. */
static Batch *
view_rows(ModifyNode *node, const Target *target, int count)
{
	Inserter *inserter = node->inserter;

	if (inserter->target != target)
	{
		MemoryContext caller = MemoryContextSwitchTo(inserter->batch_context);

		MemoryContextReset(inserter->batch_context);
		batch_init(&inserter->batch, RelationGetNumberOfAttributes(target->rel), load_column, node);
		inserter->target = target;
		MemoryContextSwitchTo(caller);
	}
	modify_view_source(node, &inserter->batch, count);
	return &inserter->batch;
}

/* Inserts some of the `left` rows of the source, from the first on. Returns how many. */
static int
insert_rows(ModifyNode *node, int left)
{
	Target *target = route_next_row(node);
	RowNumber *numbers = node->inserter->numbers;

	/* A partition that has just been detached has no bounds to tell which rows are its own. */
	if (!target->batched ||
	    (node->inserter->routed != NULL && !target->rel->rd_rel->relispartition))
		return 0;

	Batch *batch = view_rows(node, target, left);

	/* This comes first, so that the constraints expand no value that core would expand again. */
	toast_keep_plain(target->rel, batch);
	target_keep_valid(target, batch);

	int count = batch->selection.count;

	if (count < Min(left, MODIFY_MIN_ROWS))
		return 0;
	load_insert_batch(target->rel, batch, target->cid, target->frozen, numbers);
	modify_count(node, target, count, numbers[count - 1]);
	if (target_has_indexes(target))
		target_index(target, batch, numbers);
	return count;
}

Batch *
insert_next(BatchNode *base)
{
	ModifyNode *node = (ModifyNode *) base;

	while (modify_read(node))
	{
		int left = node->source->selection.count - node->taken;
		int inserted = insert_rows(node, left);

		if (inserted == 0)
			return modify_hand_over(node, modify_back_off(node, left));
		node->taken += inserted;
	}
	return NULL;
}

/* The value that the plan gives a column of the target in every row, or NULL. */
static const Const *
constant_of(const ModifyNode *node, int source)
{
	const Expr *expr =
		list_nth_node(TargetEntry, input_state(node->input)->plan->targetlist, source)->expr;
	const Const *value = IsA(expr, Const) ? (const Const *) expr : NULL;

	if (value != NULL && !value->constisnull && value->constlen == -1 &&
	    (datum_is_toasted(value->constvalue) ||
	     VARSIZE_ANY(DatumGetPointer(value->constvalue)) > TOAST_TUPLE_THRESHOLD))
		return NULL;
	return value;
}

/* Sets the stripe's column that a column of the target repeats, or -1. False if it is computed. */
static bool
find_column(const ModifyNode *node, const Target *target, int column, const Zone *const *zones,
            const ZoneOrigin *origin, int *found)
{
	Form_pg_attribute to = TupleDescAttr(RelationGetDescr(target->rel), column);
	int source = target->sources[column];
	const Const *constant = source >= 0 ? constant_of(node, source) : NULL;

	*found = -1;
	if (source < 0 || constant != NULL)
		return source < 0 || !(constant->constisnull && to->attnotnull);

	/* A column without a zone map is one that the stripe lacks. */
	if (origin->attnos[source] <= 0 || zones[source] == NULL)
		return false;
	*found = origin->attnos[source] - 1;

	Form_pg_attribute from = TupleDescAttr(RelationGetDescr(origin->rel), *found);

	return from->atttypid == to->atttypid && from->attstorage == to->attstorage &&
	       from->attcompression == to->attcompression &&
	       !(to->attnotnull && zones[source]->nulls > 0);
}

static void
fill_constants(const ModifyNode *node, const Target *target, StripeCopy *copy, const int *columns)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(target->rel); i++)
	{
		if (columns[i] >= 0)
			continue;

		const Const *value = target->sources[i] >= 0 ? constant_of(node, target->sources[i]) : NULL;

		if (value == NULL || value->constisnull)
			stripe_copy_fill(copy, i, 0, true);
		else
			stripe_copy_fill(copy, i,
			                 value->constbyval
			                     ? vector_normalize_datum(value->constvalue, value->constlen)
			                     : value->constvalue,
			                 false);
	}
}

static bool
copy_stripe(ModifyNode *node, const Target *target, const Zone *const *zones,
            const ZoneOrigin *origin)
{
	const Stripe *stripe = &origin->view->scan->stripe;
	int *columns = palloc(RelationGetNumberOfAttributes(target->rel) * sizeof(int));
	Origin own = {GetCurrentTransactionId(), target->cid};

	for (int i = 0; i < RelationGetNumberOfAttributes(target->rel); i++)
		if (!find_column(node, target, i, zones, origin, &columns[i]))
			return false;

	TableOptions options = builder_options(origin->rel);
	StripeCopy *copy = stripe_copy_begin(stripe, target->rel, columns, false);

	if (copy == NULL || !stripe_copy_fits_options(copy, &options))
		return false;
	fill_constants(node, target, copy, columns);

	/* The rows keep their order. */
	load_flush(target->rel);

	RowNumber first = stripe_copy_reserve(copy, own);

	if (first == ROW_NUMBER_END)
		return false;
	stripe_copy_install(copy, target->frozen ? (Origin){FrozenTransactionId, FirstCommandId} : own,
	                    NULL);
	modify_count(node, target, stripe->rows.count, first + stripe->rows.count - 1);
	node->whole_rows += stripe->rows.count;
	return true;
}

/* A ZoneConsumer. Bytes of rows that the statement may not see must not reach another table. */
static bool
insert_zone(void *arg, uint32 rows, const Zone *const *zones, const ZoneOrigin *origin)
{
	ModifyNode *node = arg;
	const Target *target = named_target(node);

	if (!target->batched || target->bounds != NULL || target->checks != NIL ||
	    target_has_indexes(target) || !am_is_columnar(origin->rel) || origin->view->scan == NULL ||
	    origin->view->group != SEGMENT_WHOLE || zone_view_has_toasted(origin->view))
		return false;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar copy", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool copied = copy_stripe(node, target, zones, origin);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return copied;
}

void
insert_begin(ModifyNode *node)
{
	static const Datum nothing = 0;
	const ModifyTableState *table = node->table;

	node->inserter = palloc0(sizeof(Inserter));
	node->inserter->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar new rows", ALLOCSET_SMALL_SIZES);
	vector_set_constant(&node->inserter->null, &nothing, true);
	if (table != NULL && table->mt_partition_tuple_routing != NULL)
		node->inserter->routed = ExecInitExtraTupleSlot(
			table->ps.state, RelationGetDescr(table->rootResultRelInfo->ri_RelationDesc),
			&TTSOpsVirtual);
	else
		input_offer_zones(node->input, insert_zone, node);
}
