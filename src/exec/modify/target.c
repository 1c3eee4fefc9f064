/*
 * Decides whether a table's rows can be changed in batches, and applies its constraints and
 * indexes.
 */
#include "exec/modify/target.h"

#include "am/am.h"
#include "am/capture.h"
#include "exec/modify/node.h"
#include "exec/node/row_former.h"
#include "storage/load.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"

static bool
has_row_triggers(const TriggerDesc *triggers, CmdType command)
{
	if (triggers == NULL)
		return false;
	if (command == CMD_INSERT)
		return triggers->trig_insert_before_row || triggers->trig_insert_after_row;
	if (command == CMD_UPDATE)
		return triggers->trig_update_before_row || triggers->trig_update_after_row;
	return triggers->trig_delete_before_row || triggers->trig_delete_after_row;
}

static bool
has_generated_columns(TupleDesc desc)
{
	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attgenerated != '\0')
			return true;
	return false;
}

/* Foreign keys and deferrable constraints are row triggers too. */
bool
modify_serves(const ModifyTableState *table, const ResultRelInfo *info)
{
	Relation rel = info->ri_RelationDesc;

	return am_is_columnar(rel) && !has_row_triggers(info->ri_TrigDesc, table->operation) &&
	       (table->operation == CMD_DELETE || !has_generated_columns(RelationGetDescr(rel))) &&
	       !capture_is_on(rel);
}

/* Adds the columns that an expression reads, from 0. False if it reads a row or a system column. */
static bool
collect_columns(Node *expr, Bitmapset **columns)
{
	bool plain = true;
	ListCell *cell;

	foreach(cell, pull_var_clause(expr, 0))
		if (lfirst_node(Var, cell)->varattno > 0)
			*columns = bms_add_member(*columns, lfirst_node(Var, cell)->varattno - 1);
		else
			plain = false;
	return plain;
}

/* An INSERT's plan returns the columns of the table that it names, and an UPDATE's those of SET. */
static int
source_of(const Target *target, const ModifyTableState *table, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(target->rel), column);
	ListCell *cell;

	if (attribute->attisdropped)
		return -1;
	if (table == NULL || (target->command == CMD_INSERT && target->info == table->resultRelInfo))
		return column;
	if (target->command == CMD_INSERT)
		return get_attnum(RelationGetRelid(table->resultRelInfo->ri_RelationDesc),
		                  NameStr(attribute->attname)) -
		       1;

	List *lists = compat_assigned_columns(table);

	foreach(cell, (List *) list_nth(lists, (int) (target->info - table->resultRelInfo)))
		if (lfirst_int(cell) == column + 1)
			return foreach_current_index(cell);
	return -1;
}

/* False if the plan no longer fits the table, which core will report. */
static bool
find_sources(Target *target, PlanState *node, const ModifyTableState *table)
{
	TupleDesc desc = RelationGetDescr(target->rel);
	TupleDesc input = ExecGetResultType(node);

	target->sources = palloc(desc->natts * sizeof(int));
	for (int i = 0; i < desc->natts; i++)
	{
		int source = target->sources[i] = source_of(target, table, i);

		if (source < 0)
			continue;
		if (source >= input->natts ||
		    TupleDescAttr(input, source)->atttypid != TupleDescAttr(desc, i)->atttypid)
			return false;
		target->assigned = bms_add_member(target->assigned, i);
	}
	return true;
}

/*
 * Sets *compiled, unless an update cannot make a stored row fail the condition: one that is `valid`
 * holds for them all. False if it cannot run on batches.
 */
static bool
compile_condition(const Target *target, Expr *condition, bool valid, VectorExpr **compiled)
{
	BooleanTest *test = makeNode(BooleanTest);
	Bitmapset *columns = NULL;

	test->arg = expression_planner(condition);
	test->booltesttype = IS_NOT_FALSE;
	test->location = -1;
	if (!collect_columns((Node *) test, &columns) || contain_volatile_functions((Node *) test))
		return false;
	if (target->command == CMD_INSERT || !valid || bms_overlap(columns, target->assigned) ||
	    contain_mutable_functions((Node *) test))
		*compiled = expr_compile(target->scope, (Expr *) test);
	return true;
}

static bool
compile_constraints(Target *target)
{
	TupleDesc desc = RelationGetDescr(target->rel);
	List *bounds = RelationGetPartitionQual(target->rel);

	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attnotnull &&
		    (bms_is_member(i, target->assigned) || !compat_is_not_null(desc, i)))
			target->not_null = lappend_int(target->not_null, i);
	for (int i = 0; desc->constr != NULL && i < desc->constr->num_check; i++)
	{
		const ConstrCheck *check = &desc->constr->check[i];
		VectorExpr *compiled = NULL;

		if (compat_is_enforced(check) &&
		    !compile_condition(target, stringToNode(check->ccbin), check->ccvalid, &compiled))
			return false;
		if (compiled != NULL)
			target->checks = lappend(target->checks, compiled);
	}
	return bounds == NIL ||
	       compile_condition(target, make_ands_explicit(bounds), true, &target->bounds);
}

static Bitmapset *
index_columns(const IndexInfo *index, int natts)
{
	Bitmapset *columns = NULL;

	if (!collect_columns((Node *) list_make2(index->ii_Expressions, index->ii_Predicate), &columns))
		return bms_add_range(columns, 0, natts - 1);
	for (int i = 0; i < index->ii_NumIndexAttrs; i++)
		if (index->ii_IndexAttrNumbers[i] > 0)
			columns = bms_add_member(columns, index->ii_IndexAttrNumbers[i] - 1);
	return columns;
}

/* False for an update of a unique key: whether that fails depends on the rows going one by one. */
static bool
open_indexes(Target *target)
{
	ResultRelInfo *info = target->info;
	Bitmapset *indexed = NULL;

	if (info->ri_IndexRelationDescs == NULL)
		ExecOpenIndices(info, false);
	for (int i = 0; i < info->ri_NumIndices; i++)
	{
		const IndexInfo *index = info->ri_IndexRelationInfo[i];
		Bitmapset *columns = index_columns(index, RelationGetNumberOfAttributes(target->rel));

		if (target->command == CMD_UPDATE && bms_overlap(columns, target->assigned) &&
		    (index->ii_Unique || index->ii_ExclusionOps != NULL))
			return false;
		indexed = bms_join(indexed, columns);
	}
	for (int column = -1; (column = bms_next_member(indexed, column)) >= 0;)
		target->indexed = lappend_int(target->indexed, column);
	if (bms_overlap(indexed, target->assigned))
		target->compared = bms_intersect(indexed, target->assigned);
	return true;
}

void
target_init(Target *target, PlanState *node, const ModifyTableState *table)
{
	target->estate = node->state;
	target->cid = table != NULL ? node->state->es_output_cid : GetCurrentCommandId(true);
	if (!(table != NULL ? modify_serves(table, target->info) : am_is_columnar(target->rel)) ||
	    capture_begin(target->rel, target->command))
		return;
	if (table == NULL)
		load_note_unseen(target->cid);
	if (target->command == CMD_UPDATE && OidIsValid(target->rel->rd_rel->reltoastrelid))
	{
		target->keys = toast_keys(target->rel);
		target->fixed = toast_weigh_fixed(RelationGetDescr(target->rel));
	}
	target->scope = expr_scope_create(node);
	target->batched = target->command == CMD_DELETE ||
	                  (find_sources(target, node, table) &&
	                   (table == NULL || (compile_constraints(target) && open_indexes(target))));
}

Mark
target_mark(const Target *target, MarkAction action)
{
	return (Mark){.xid = GetCurrentTransactionId(),
	              .cid = target->cid,
	              .action = action,
	              .mode = action == MARK_UPDATE ? LockTupleNoKeyExclusive : LockTupleExclusive};
}

static void
keep_passing(VectorExpr *condition, Batch *batch)
{
	Selection *rows = &batch->selection;
	Selection passing;
	int count = 0;

	if (rows->count == 0)
		return;
	expr_filter(condition, batch, rows, &passing);
	while (count < passing.count && passing.rows[count] == rows->rows[count])
		count++;
	rows->count = count;
}

static void
keep_not_null(Batch *batch, int column)
{
	Selection *rows = &batch->selection;
	const Vector *vector = rows->count > 0 ? batch_column_stored(batch, column) : NULL;

	for (int i = 0; i < rows->count && vector->nulls != NULL; i++)
		if (vector->nulls[rows->rows[i]])
			rows->count = i;
}

/* A condition sees only rows that have passed those before it, as in core. */
void
target_keep_valid(const Target *target, Batch *batch)
{
	ListCell *cell;

	expr_scope_next_batch(target->scope);
	if (target->bounds != NULL)
		keep_passing(target->bounds, batch);
	foreach(cell, target->not_null)
		keep_not_null(batch, lfirst_int(cell));
	foreach(cell, target->checks)
		keep_passing(lfirst(cell), batch);
}

void
target_index(Target *target, Batch *batch, const RowNumber *numbers)
{
	EState *estate = target->estate;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	if (target->index_rows == NULL)
		target->index_rows = row_former_create(
			ExecInitExtraTupleSlot(estate, RelationGetDescr(target->rel), &TTSOpsVirtual),
			target->indexed);

	TupleTableSlot *slot = target->index_rows->slot;

	row_former_start(target->index_rows, batch);
	while (row_former_next(target->index_rows))
	{
		ResetPerTupleExprContext(estate);
		row_number_to_tid(*numbers++, &slot->tts_tid);
		slot->tts_tableOid = target->relid;
		compat_insert_index_entries(target->info, slot, estate, target->command == CMD_UPDATE);
	}
	MemoryContextSwitchTo(caller);
}
