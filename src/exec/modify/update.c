/*
 * ColumnarUpdate, where it puts the new versions together vector by vector.
 */
#include "exec/modify/update.h"

#include "mvcc/chain.h"
#include "storage/load.h"

#include "pgstat.h"
#include "utils/datum.h"
#include "utils/memutils.h"

/* The most that a numeric takes which a vector holds as an integer of 64 or 128 bits. */
#define SCALED_BYTES 17
#define WIDE_BYTES 27

static void
keep_untoasted(Selection *rows, const Vector *vector)
{
	for (int i = 0; vector->toasted && i < rows->count; i++)
		if (vector_toasted_bytes(vector, rows->rows[i]) > 0)
			rows->count = i;
}

/* `weights` go by place in the selection. */
static void
weigh_column(const Target *target, Batch *batch, int column, RowWeight *weights)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(target->rel), column);
	const Selection *rows = &batch->selection;
	const Vector *vector = batch_column_stored(batch, column);

	for (int i = 0; i < rows->count; i++)
	{
		if (vector_is_null(vector, rows->rows[i]))
			continue;

		Size size = vector->lanes == LANES_DATUM
		                ? VARSIZE_ANY(DatumGetPointer(vector_datum(vector, rows->rows[i])))
		            : vector->lanes == LANES_SCALED ? SCALED_BYTES
		                                            : WIDE_BYTES;

		toast_weigh(&weights[i], attribute, size, target->keys);
	}
}

/* Forms the row, because toasting ends just below the limit, where no bound would do. */
static bool
is_due(const Target *target, Batch *batch, int row, MemoryContext scratch)
{
	TupleDesc desc = RelationGetDescr(target->rel);
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];

	MemoryContextReset(scratch);
	for (int i = 0; i < desc->natts; i++)
	{
		const Vector *vector =
			TupleDescAttr(desc, i)->attisdropped ? NULL : batch_column_stored(batch, i);
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		nulls[i] = vector == NULL || vector_is_null(vector, row);
		values[i] = nulls[i] ? 0 : vector_datum(vector, row);
		MemoryContextSwitchTo(caller);
	}
	return toast_is_due(target->rel, &(Row){desc, values, nulls}, target->keys);
}

/* Ends the selection before a row to toast. Columns are decoded only if a bound leaves a doubt. */
static void
keep_light(const Target *target, Batch *batch, const RowWeight *kept)
{
	TupleDesc desc = RelationGetDescr(target->rel);
	Selection *rows = &batch->selection;
	RowWeight weights[VECTOR_SIZE];
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "columnar row", ALLOCSET_DEFAULT_SIZES);

	for (int i = 0; i < rows->count; i++)
		weights[i] = kept != NULL ? *kept : target->fixed;
	for (int i = 0; i < desc->natts && rows->count > 0; i++)
		if (TupleDescAttr(desc, i)->attlen == -1 && (kept == NULL || target->sources[i] >= 0))
			weigh_column(target, batch, i, weights);
	for (int i = 0; i < rows->count; i++)
		if (toast_may_be_due(target->rel, weights[i]) &&
		    is_due(target, batch, rows->rows[i], scratch))
			rows->count = i;
	MemoryContextDelete(scratch);
}

void
update_keep_simple(ModifyNode *node, Batch *batch, const RowWeight *kept)
{
	const Target *target = node->victims->target;
	bool has_toast_table = OidIsValid(target->rel->rd_rel->reltoastrelid);
	Selection *rows = &batch->selection;

	for (int i = -1; rows->count > 0 && (i = bms_next_member(target->assigned, i)) >= 0;)
	{
		if (TupleDescAttr(RelationGetDescr(target->rel), i)->attlen != -1)
			continue;
		keep_untoasted(rows, batch_column_stored(batch, i));
		if (has_toast_table)
			keep_untoasted(rows, batch_column_stored(versions_old(node->versions), i));
	}
	if (has_toast_table)
		keep_light(target, batch, kept);
	target_keep_valid(target, batch);
}

/* By their bytes, as on heap: equal values that look different may have different entries. */
static bool
is_unchanged(Form_pg_attribute attribute, const Vector *one, const Vector *other, int row)
{
	if (vector_is_null(one, row) || vector_is_null(other, row))
		return vector_is_null(one, row) && vector_is_null(other, row);

	Datum left = vector_datum(one, row);
	Datum right = vector_datum(other, row);
	bool same = datum_image_eq(left, right, attribute->attbyval, attribute->attlen);

	if (one->lanes != LANES_DATUM)
		pfree(DatumGetPointer(left));
	if (other->lanes != LANES_DATUM)
		pfree(DatumGetPointer(right));
	return same;
}

void
update_find_indexed(ModifyNode *node, Batch *batch, bool *indexed)
{
	const Target *target = node->victims->target;
	const Selection *rows = &batch->selection;

	memset(indexed, false, rows->count);
	for (int column = -1; (column = bms_next_member(target->compared, column)) >= 0;)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(target->rel), column);
		const Vector *before = batch_column_stored(versions_old(node->versions), column);
		const Vector *after = batch_column_stored(batch, column);

		for (int i = 0; i < rows->count; i++)
			indexed[i] = indexed[i] || !is_unchanged(attribute, before, after, rows->rows[i]);
	}
}

void
update_index(Target *target, Batch *batch, const RowNumber *successors, const bool *indexed)
{
	Selection *rows = &batch->selection;
	RowNumber numbers[VECTOR_SIZE];
	int count = 0;

	for (int i = 0; i < rows->count; i++)
		if (indexed[i])
		{
			numbers[count] = successors[i];
			rows->rows[count++] = rows->rows[i];
		}
	rows->count = count;
	if (count > 0)
		target_index(target, batch, numbers);
}

uint32
update_mark(ModifyNode *node, uint32 count, const RowNumber *successors, const bool *indexed)
{
	const Target *target = node->victims->target;
	RowList rows = victims_list(node->victims, count);
	Mark mark = target_mark(target, MARK_UPDATE);
	uint32 ended = target_has_indexes(target)
	                   ? chain_update_rows(target->rel, &rows, successors, indexed, mark)
	                   : mark_runs_end(target->rel, rows, successors, mark);
	uint32 index_free = ended;

	if (ended == 0)
		return 0;
	modify_count(node, target, ended, successors[ended - 1]);
	for (uint32 i = 0; target->compared != NULL && i < ended; i++)
		index_free -= indexed[i];
	if (pgstat_should_count_relation(target->rel))
		compat_table_counter(target->rel, tuples_hot_updated) += index_free;
	return ended;
}

/* Updates the next victims that are stored together. False if it stopped short of one. */
static bool
update_batch(ModifyNode *node)
{
	Victims *victims = node->victims;
	Target *target = victims->target;
	Batch *batch = versions_read(node->versions, victims->done, victims->distinct);
	int offered = batch->selection.count;
	RowNumber successors[VECTOR_SIZE];
	bool indexed[VECTOR_SIZE];

	batch->selection.count =
		(int) mark_runs_count_free(target->rel, victims_list(victims, offered));
	update_keep_simple(node, batch, NULL);

	uint32 count = batch->selection.count;

	if (count == 0)
		return false;
	update_find_indexed(node, batch, indexed);
	load_insert_batch(target->rel, batch, target->cid, false, successors);

	uint32 ended = update_mark(node, count, successors, indexed);

	/* Someone got in meanwhile. No snapshot sees what one command adds and ends. */
	mark_runs_add(target->rel, (RowList){.rows = successors + ended, .count = count - ended}, NULL,
	              target_mark(target, MARK_DELETE));
	batch->selection.count = (int) ended;
	update_index(target, batch, successors, indexed);
	victims->done += ended;
	return (int) ended == offered;
}

static void
update_victims(ModifyNode *node)
{
	const Victims *victims = node->victims;

	while (victims_lie_together(victims) && (update_stripe(node) || update_batch(node)))
		;
}

void
update_begin(ModifyNode *node)
{
	node->victims = victims_create(node, update_victims);
	node->versions = versions_create(node->victims);
}

Batch *
update_next(BatchNode *base)
{
	return victims_next((ModifyNode *) base);
}
