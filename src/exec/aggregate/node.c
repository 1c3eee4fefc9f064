/*
 * ColumnarAgg: groups the batches of its child, and returns the groups as batches.
 */
#include "exec/aggregate/node.h"

#include "commands/explain.h"
#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"

/* The subgroups of a grouping set that is no `root` are rolled up instead. */
static void
add_input(AggNode *node, Batch *batch, bool root)
{
	ListCell *cell;

	if (node->from_input != NULL)
		grouper_add(agg_output_grouper(node->output), node->from_input, batch);
	foreach(cell, root ? node->subgroups : NIL)
	{
		Subgroups *set = lfirst(cell);

		grouper_add(agg_output_grouper(set->output), set->from_input, batch);
	}
}

static void
read_input_for_sets(AggNode *node)
{
	GroupingSets *sets = node->sets;
	bool rolls_up = node->subgroups == NIL;

	for (int set = 0; set < sets->count; set++)
		if (sets->sets[set].keys == NIL)
			grouper_add(list_nth(node->output->groupers, rolls_up ? sets->sets[set].generation : 0),
			            node->to_empty_sets, grouping_sets_view_nothing(sets, set));
	for (Batch *batch; (batch = input_next(node->input)) != NULL;)
		for (int set = 0; set < sets->count; set++)
		{
			bool root = sets->sets[set].generation == 0;

			if (root || !rolls_up)
				add_input(node, grouping_sets_view(sets, set, batch), root);
		}
}

static void
read_input(AggNode *node)
{
	if (node->sets != NULL)
		read_input_for_sets(node);
	else
		for (Batch *batch; (batch = input_next(node->input)) != NULL;)
			add_input(node, batch, true);
	if (!node->grouped)
		grouper_only_group(agg_output_grouper(node->output));
}

static void
read_subgroups(AggNode *node)
{
	ListCell *cell;

	foreach(cell, node->subgroups)
	{
		Subgroups *set = lfirst(cell);

		for (Batch *batch; (batch = agg_output_next(set->output)) != NULL;)
			grouper_add(agg_output_grouper(node->output), set->to_groups, batch);
	}
}

static void
build_groups(AggNode *node)
{
	int all = agg_grouper_count(node);
	int of_subgroups = all - list_length(node->output->groupers);

	if (agg_parallel_join(node) == AGG_STAGE_INPUT)
		read_input(node);
	for (int i = 0; i < all; i++)
		grouper_pass_on_rest(agg_grouper(node, i));
	agg_parallel_seal(node, AGG_STAGE_INPUT, 0, of_subgroups > 0 ? of_subgroups : all);
	if (of_subgroups > 0)
	{
		read_subgroups(node);
		agg_parallel_seal(node, AGG_STAGE_SUBGROUPS, of_subgroups, all);
	}
	agg_parallel_leave(node);
}

/* The child may have obeyed a filter for only some rows of a group, which is then incomplete. */
static bool
passes_filters(AggNode *node, Batch *batch)
{
	ListCell *filter;
	ListCell *column;

	forboth(filter, node->filters, column, node->filter_columns)
		if (batch->selection.count > 0)
			((ColumnFilter *) lfirst(filter))->apply(lfirst(filter), batch, lfirst_int(column));
	return batch->selection.count > 0;
}

static Batch *
agg_next(BatchNode *base)
{
	AggNode *node = (AggNode *) base;
	Batch *batch;

	if (!node->started)
		build_groups(node);
	node->started = true;
	do
		batch = agg_output_next(node->output);
	while (batch != NULL && !passes_filters(node, batch));
	agg_parallel_report(node);
	return batch;
}

static void
agg_push_filter(BatchNode *base, int column, ColumnFilter *filter)
{
	AggNode *node = (AggNode *) base;

	/* A row that a filter removes would be missing from the sets that lack the key. */
	if (!list_member_int(node->key_columns, column) || node->sets != NULL)
		return;

	/* The filter might tell apart values that the type's own equality puts in one group. */
	int key = node->output->columns[column].group_column;

	if (node->output->keys->fields[key].column.type->kind == KEY_OTHER)
		return;
	filter->monotonic = true;
	filter_gate_push(&node->gate, node->input, column, filter);
	node->filters = lappend(node->filters, filter);
	node->filter_columns = lappend_int(node->filter_columns, column);
}

static bool
consume_zones(void *arg, uint32 rows, const Zone *const *zones, const ZoneOrigin *origin)
{
	AggNode *node = arg;

	if (!agg_update_from_zones(node->from_input->updates, rows, zones,
	                           grouper_only_group(agg_output_grouper(node->output))))
		return false;
	node->stats.zone_rows += rows;
	return true;
}

static void
agg_begin(CustomScanState *state, EState *estate, int eflags)
{
	static const BatchNodeMethods methods = {.next = agg_next, .push_filter = agg_push_filter};
	AggNode *node = (AggNode *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;

	node_begin(&node->base, &methods);
	node->input =
		input_begin(&node->base, linitial(plan->custom_plans), eflags & ~EXEC_FLAG_REWIND);
	agg_setup(node);
	if (!node->grouped && node->subgroups == NIL &&
	    agg_updates_take_zones(node->from_input->updates))
		input_offer_zones(node->input, consume_zones, node);
}

void
agg_forget_groups(AggNode *node)
{
	for (int i = 0; i < agg_grouper_count(node); i++)
		grouper_restart(agg_grouper(node, i), NULL);
	extent_files_restart(node->extents, NULL, 0, 1);
}

static void
agg_end(CustomScanState *state)
{
	AggNode *node = (AggNode *) state;

	agg_forget_groups(node);
	input_end(node->input);
}

/* The feeds that evaluate the plan's expressions. */
static List *
input_feeds(const AggNode *node)
{
	List *feeds = node->from_input != NULL ? list_make1(node->from_input) : NIL;
	ListCell *cell;

	foreach(cell, node->subgroups)
		feeds = lappend(feeds, ((Subgroups *) lfirst(cell))->from_input);
	return feeds;
}

static void
agg_rescan(CustomScanState *state)
{
	AggNode *node = (AggNode *) state;
	ListCell *cell;

	node_rescan(&node->base);
	agg_output_restart(node->output);
	/* As in core, an aggregate without GROUP BY always runs again. */
	bool unchanged = node->grouped && !state->ss.ps.plan->parallel_aware &&
	                 !bms_overlap(state->ss.ps.chgParam, node->group_params);

	if (node->started &&
	    filter_gate_reuses(&node->gate, unchanged && agg_output_rewind(node->output), unchanged))
		return;

	List *feeds = input_feeds(node);

	foreach(cell, node->subgroups)
		agg_output_restart(((Subgroups *) lfirst(cell))->output);
	foreach(cell, feeds)
		expr_scope_rescan(((AggFeed *) lfirst(cell))->scope);
	list_free(feeds);
	node->started = false;
	input_rescan(node->input);
}

static void
explain_figures(const AggNode *node, ExplainState *es)
{
	uint64 peak_bytes = Max(node->stats.peak_bytes, node->worker_stats.peak_bytes);
	uint64 file_bytes = node->stats.file_bytes + node->worker_stats.file_bytes;
	uint64 zone_rows = node->stats.zone_rows + node->worker_stats.zone_rows;
	uint64 handed_groups = node->stats.handed_groups + node->worker_stats.handed_groups;
	bool all = es->format != EXPLAIN_FORMAT_TEXT;

	if (all || node->grouped || node->subgroups != NIL)
		ExplainPropertyUInteger("Memory Usage", "kB", (peak_bytes + 1023) / 1024, es);
	if (all || file_bytes > 0)
		ExplainPropertyUInteger("Disk Usage", "kB", (file_bytes + 1023) / 1024, es);
	if (all || handed_groups > 0)
		ExplainPropertyUInteger("Groups Handed to Owners", NULL, handed_groups, es);
	if (all || zone_rows > 0)
		ExplainPropertyUInteger("Rows From Metadata", NULL, zone_rows, es);
}

static void
explain_sets(const AggNode *node, List *keys, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, node->base.css.ss.ps.plan, ancestors);
	bool qualify = es->verbose || list_length(es->rtable) > 1;
	List *roots = NIL;
	List *others = NIL;
	ListCell *key;

	for (int number = node->sets->count - 1; number >= 0; number--)
	{
		const SetOfKeys *set = &node->sets->sets[number];
		List **listed = set->generation == 0 ? &roots : &others;
		StringInfoData names;

		Assert(keys != NIL || set->keys == NIL);
		initStringInfo(&names);
		foreach(key, set->keys)
			appendStringInfo(
				&names, "%s%s", names.len > 0 ? ", " : "",
				deparse_expression(list_nth(keys, lfirst_int(key)), context, qualify, false));
		*listed = lappend(*listed, psprintf("(%s)", names.data));
	}
	ExplainPropertyList("Grouping Sets", roots, es);
	if (others != NIL)
		ExplainPropertyList("Rolled-Up Sets", others, es);
}

static void
agg_explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	AggNode *node = (AggNode *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	List *keys = NIL;
	List *fallbacks = list_copy(node->generic_calls);
	ListCell *cell;

	foreach(cell, node->key_columns)
		keys = lappend(keys, makeVarFromTargetEntry(
								 INDEX_VAR, list_nth(plan->custom_scan_tlist, lfirst_int(cell))));
	foreach(cell, input_feeds(node))
		fallbacks = list_concat(fallbacks, expr_scope_fallbacks(((AggFeed *) lfirst(cell))->scope));
	node_explain_exprs(&node->base, "Group Key", keys, ancestors, es);
	if (node->sets != NULL)
		explain_sets(node, keys, ancestors, es);
	node_explain_fallbacks(&node->base, fallbacks, ancestors, es);
	if (es->analyze)
		explain_figures(node, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "ColumnarAgg",
	.BeginCustomScan = agg_begin,
	.ExecCustomScan = node_exec,
	.EndCustomScan = agg_end,
	.ReScanCustomScan = agg_rescan,
	.EstimateDSMCustomScan = agg_estimate_dsm,
	.InitializeDSMCustomScan = agg_initialize_dsm,
	.ReInitializeDSMCustomScan = agg_reinitialize_dsm,
	.InitializeWorkerCustomScan = agg_initialize_worker,
	.ShutdownCustomScan = agg_shutdown,
	.ExplainCustomScan = agg_explain,
};

static Node *
agg_create_state(CustomScan *plan)
{
	AggNode *node = palloc0(sizeof(AggNode));

	NodeSetTag(node, T_CustomScanState);
	node->base.css.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods agg_scan_methods = {"ColumnarAgg", agg_create_state};
