/*
 * ColumnarHashJoin and ColumnarLoopJoin as plan nodes: set-up, rescans and EXPLAIN.
 */
#include "exec/join/state.h"

#include "exec/expr/effects.h"

#include "access/sysattr.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

const JoinTraits join_traits[] = {
	[JOIN_KIND_INNER] = {"Inner", true, LONE_NONE, LONE_NONE},
	[JOIN_KIND_LEFT] = {"Left", true, LONE_UNMATCHED, LONE_NONE},
	[JOIN_KIND_RIGHT] = {"Right", true, LONE_NONE, LONE_UNMATCHED},
	[JOIN_KIND_FULL] = {"Full", true, LONE_UNMATCHED, LONE_UNMATCHED},
	[JOIN_KIND_SEMI] = {"Semi", false, LONE_MATCHED, LONE_NONE},
	[JOIN_KIND_ANTI] = {"Anti", false, LONE_UNMATCHED, LONE_NONE},
	[JOIN_KIND_RIGHT_SEMI] = {"Right Semi", false, LONE_NONE, LONE_MATCHED},
	[JOIN_KIND_RIGHT_ANTI] = {"Right Anti", false, LONE_NONE, LONE_UNMATCHED},
};

static void
push_to_side(VectorJoin *join, int column, ColumnFilter *filter)
{
	if (column < join->probe.ncolumns)
		input_push_filter(join->probe.input, column, filter);
	else
		filter_gate_push(&join->build.gate, join->build.input, column - join->probe.ncolumns,
		                 filter);
}

/* The column of the other side that has the very same value in every match, or -1. */
static int
twin_column(const VectorJoin *join, int column)
{
	for (int k = 0; k < join->probe.keys->count; k++)
	{
		const JoinKey *probe = &join->probe.keys->keys[k];
		const JoinKey *build = &join->build.keys->keys[k];

		if (probe->column < 0 || build->column < 0 || probe->type->kind != KEY_INTEGER ||
		    exprType((Node *) probe->expr) != exprType((Node *) build->expr))
			continue;
		if (column == probe->column)
			return join->probe.ncolumns + build->column;
		if (column == join->probe.ncolumns + build->column)
			return probe->column;
	}
	return -1;
}

/* Rows may be dropped from a side only if that leaves no row of the other without a partner. */
static void
join_push_filter(BatchNode *node, int column, ColumnFilter *filter)
{
	VectorJoin *join = (VectorJoin *) node;
	const JoinTraits *traits = join->traits;
	int twin = twin_column(join, column);

	if ((column < join->probe.ncolumns ? traits->build : traits->probe) == LONE_UNMATCHED)
		return;
	push_to_side(join, column, filter);
	if (twin >= 0 && traits->probe != LONE_UNMATCHED && traits->build != LONE_UNMATCHED)
		push_to_side(join, twin, filter);
}

static const BatchNodeMethods batch_methods = {
	.next = join_next_batch, .push_filter = join_push_filter, .peeks = true};

static void
lay_out_rows(VectorJoin *join, const CustomScan *plan, List *residual)
{
	TupleDesc desc = join->node.css.ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	int nkeys = join->build.keys->count;
	Bitmapset *needed = NULL;
	int count = 0;

	pull_varattnos((Node *) list_make4(plan->scan.plan.targetlist, plan->scan.plan.qual, residual,
	                                   lthird(plan->custom_exprs)),
	               INDEX_VAR, &needed);
	join->probe.types = palloc((join->probe.ncolumns + 1) * sizeof(SpillColumn));
	for (int c = 0; c < join->probe.ncolumns; c++)
		join->probe.types[c] = spill_column_of(desc, c);
	join->probe.types[join->probe.ncolumns] = WORD_COLUMN;

	join->build.stored_as = palloc(join->build.ncolumns * sizeof(int));
	join->build.types = palloc((join->build.ncolumns + nkeys + 1) * sizeof(SpillColumn));
	for (int c = 0; c < join->build.ncolumns; c++)
	{
		int column = join->probe.ncolumns + c;

		join->build.stored_as[c] = -1;
		if (!bms_is_member(column + 1 - FirstLowInvalidHeapAttributeNumber, needed))
			continue;
		join->build.stored_as[c] = count;
		join->build.types[count++] = spill_column_of(desc, column);
	}
	join->build.nneeded = count;
	join->build.word_column = count + (nkeys > 1 ? nkeys : 0);
	join->build.nstored = join->build.word_column + 1;
	while (count < join->build.nstored)
		join->build.types[count++] = WORD_COLUMN;
	join->build.batch.columns = palloc(join->build.nstored * sizeof(Vector *));
}

/* Returns the conditions that candidate pairs are tested with. */
static List *
compile_conditions(VectorJoin *join, const CustomScan *plan)
{
	PlanState *state = &join->node.css.ss.ps;
	List *clauses = linitial(plan->custom_exprs);
	List *conditions = lsecond(plan->custom_exprs);
	List *sides = lsecond(plan->custom_private);
	List *subplans = effects_subplans(state);
	Plan *build = input_state(join->build.input)->plan;

	join->probe.keys = join_keys_create(state, clauses, sides, false, 0);
	join->build.keys = join_keys_create(state, clauses, sides, true, join->probe.ncolumns);
	join->probe.keys->keeps_nulls = join->traits->probe == LONE_UNMATCHED;
	join->build.keys->keeps_nulls = join->traits->build == LONE_UNMATCHED;
	join->conditions.can_throw = !expr_all_nothrow(conditions);
	join->conditions.is_volatile = effects_expr_is_volatile((Node *) conditions, subplans);
	join->conditions.params = effects_expr_params((Node *) plan->custom_exprs, subplans);
	join->build.can_throw = join->build.keys->can_throw || effects_plan_can_throw(build, subplans);
	join->build.params = bms_copy(build->allParam);
	for (int k = 0; k < join->build.keys->count; k++)
		join->build.params =
			bms_add_members(join->build.params,
		                    effects_expr_params((Node *) join->build.keys->keys[k].expr, subplans));

	if (!join->build.keys->exact)
		conditions = list_concat_copy(clauses, conditions);
	join->conditions.scope = expr_scope_create(state);
	if (conditions != NIL)
		join->conditions.filter = filter_compile(join->conditions.scope, conditions);
	return conditions;
}

static bool
pushes_filters(const VectorJoin *join, const CustomScan *plan)
{
	return boolVal(lfourth(plan->custom_private)) && join->traits->probe != LONE_UNMATCHED;
}

static void
begin_range(VectorJoin *join, const CustomScan *plan)
{
	join->range = range_create(&(RangeSpec){.parent = &join->node.css.ss.ps,
	                                        .bounds = lthird(plan->custom_exprs),
	                                        .sides = lsecond(plan->custom_private),
	                                        .table = join->table,
	                                        .nprobe = join->probe.ncolumns,
	                                        .nbuild = join->build.ncolumns,
	                                        .stored_as = join->build.stored_as});
	if (pushes_filters(join, plan))
		range_push_filters(join->range, join->probe.input);
}

static void
join_begin(CustomScanState *state, EState *estate, int eflags)
{
	VectorJoin *join = (VectorJoin *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	Plan *probe = linitial(plan->custom_plans);
	Plan *build = lsecond(plan->custom_plans);

	join->traits = &join_traits[intVal(linitial(plan->custom_private))];
	join->sharing.build_is_partial = boolVal(lthird(plan->custom_private));
	join->context = CurrentMemoryContext;
	join->memory_limit = get_hash_memory_limit();
	join->probe.ncolumns = list_length(probe->targetlist);
	join->build.ncolumns = list_length(build->targetlist);
	node_begin(&join->node, &batch_methods);
	join->probe.input = input_begin(&join->node, probe, eflags);
	join->build.input = input_begin(&join->node, build, eflags & ~EXEC_FLAG_REWIND);
	input_set_streamed(join->probe.input);
	lay_out_rows(join, plan, compile_conditions(join, plan));

	join->table =
		join_table_create(join->build.nstored, join->build.types, join->build.word_column);
	if (join->probe.keys->count == 0)
		begin_range(join, plan);
	join->matcher = matcher_create(&(MatcherSpec){.traits = join->traits,
	                                              .conditions = &join->conditions,
	                                              .table = join->table,
	                                              .range = join->range,
	                                              .marks = &join->marks,
	                                              .history = &join->spill.history,
	                                              .nprobe = join->probe.ncolumns,
	                                              .nbuild = join->build.ncolumns,
	                                              .stored_as = join->build.stored_as});
	join->probe.filters = palloc0(join->probe.keys->count * sizeof(KeyFilter *));
	for (int k = 0; k < join->probe.keys->count; k++)
		if (pushes_filters(join, plan) && join->probe.keys->keys[k].column >= 0)
			join->probe.filters[k] =
				key_filter_create(join->probe.input, &join->probe.keys->keys[k]);
}

static void
join_end(CustomScanState *state)
{
	VectorJoin *join = (VectorJoin *) state;

	join_drop_partitions(join);
	input_end(join->probe.input);
	input_end(join->build.input);
}

static void
join_rescan(CustomScanState *state)
{
	VectorJoin *join = (VectorJoin *) state;
	bool unchanged = !bms_overlap(state->ss.ps.chgParam, join->build.params);

	if (join->range != NULL && bms_overlap(state->ss.ps.chgParam, join->conditions.params))
		range_reset(join->range);
	node_rescan(&join->node);
	join_drop_partitions(join);
	matcher_reset(join->matcher);
	expr_scope_rescan(join->probe.keys->scope);
	expr_scope_rescan(join->build.keys->scope);
	expr_scope_rescan(join->conditions.scope);
	join->probe.step.owner = NULL;
	join->probe.peeked = NULL;
	join->phase = PHASE_BUILD;
	input_rescan(join->probe.input);

	if (!(join->table_complete || join->spill.spilled) ||
	    !filter_gate_reuses(&join->build.gate, join->table_complete, unchanged))
	{
		join_clear_table(join);
		join->spill.spilled = false;
		input_rescan(join->build.input);
	}
	else if (join->traits->build != LONE_NONE)
		join_index_table(join);
}

static void
explain_counts(const VectorJoin *join, ExplainState *es)
{
	uint64 removed = 0;

	for (int k = 0; k < join->probe.keys->count; k++)
		removed += join->probe.filters[k] != NULL ? join->probe.filters[k]->removed : 0;
	ExplainPropertyText("Table", join->range != NULL ? "sorted" : join_table_kind(join->table), es);
	ExplainPropertyUInteger("Table Rows", NULL, join->figures.build_rows, es);
	ExplainPropertyUInteger("Table Memory", "kB", (join->figures.peak_memory + 1023) / 1024, es);
	if (join->figures.builds > 1 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Table Builds", NULL, join->figures.builds, es);
	if (join->figures.passes > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Passes from Disk", NULL, join->figures.passes, es);
	if (removed > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Rows Removed by Key Filter", NULL, removed, es);
}

static void
join_explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	VectorJoin *join = (VectorJoin *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	List *fallbacks = list_concat_copy(expr_scope_fallbacks(join->probe.keys->scope),
	                                   expr_scope_fallbacks(join->conditions.scope));

	if (join->range != NULL)
		fallbacks = list_concat(fallbacks, range_fallbacks(join->range));
	ExplainPropertyText("Join Type", join->traits->name, es);
	node_explain_exprs(&join->node, "Hash Cond", linitial(plan->custom_exprs), ancestors, es);
	node_explain_exprs(&join->node, "Range Cond", lthird(plan->custom_exprs), ancestors, es);
	node_explain_exprs(&join->node, "Join Filter", lsecond(plan->custom_exprs), ancestors, es);
	node_explain_fallbacks(
		&join->node, list_concat(fallbacks, join_keys_fallbacks(join->build.keys)), ancestors, es);
	if (es->analyze && join->figures.builds > 0)
		explain_counts(join, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "ColumnarHashJoin",
	.BeginCustomScan = join_begin,
	.ExecCustomScan = node_exec,
	.EndCustomScan = join_end,
	.ReScanCustomScan = join_rescan,
	.EstimateDSMCustomScan = join_estimate_dsm,
	.InitializeDSMCustomScan = join_initialize_dsm,
	.ReInitializeDSMCustomScan = join_reinitialize_dsm,
	.InitializeWorkerCustomScan = join_initialize_worker,
	.ShutdownCustomScan = join_shutdown,
	.ExplainCustomScan = join_explain,
};

static Node *
join_create_state(CustomScan *plan)
{
	VectorJoin *join = palloc0(sizeof(VectorJoin));

	NodeSetTag(join, T_CustomScanState);
	join->node.css.methods = &exec_methods;
	return (Node *) join;
}

const CustomScanMethods hash_join_methods = {"ColumnarHashJoin", join_create_state};
const CustomScanMethods loop_join_methods = {"ColumnarLoopJoin", join_create_state};
