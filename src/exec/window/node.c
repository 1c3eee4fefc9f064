/*
 * ColumnarWindow as a plan node: sorts a part of the input, and goes through it in slices.
 */
#include "exec/window/plan.h"

#include "exec/sort/keys.h"
#include "exec/window/function.h"
#include "exec/window/parts.h"
#include "exec/window/totals.h"

#include "commands/explain.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/* Slices get shorter while their values take more memory than this. */
#define SLICE_BYTES ((Size) 512 * 1024)

typedef struct WindowNode
{
	BatchNode node;
	BatchInput *input;
	Sort *keys;
	int partition_keys;
	ExprState *limit;
	Ranking ranking;
	Sorter *sorter;
	WindowParts *parts;
	SortCursor *cursor;
	List *windows;
	List *functions;
	bool can_throw;
	bool may_be_large;

	BatchInput *table; /* the second child, or NULL */
	WindowTotals *totals;
	Batch *unsorted; /* the input's batch, if the totals serve */
	bool by_totals;

	bool started;
	bool ended;
	int64 position;
	int slice_rows;
	MemoryContext values; /* of the slice */
	Batch batch;
} WindowNode;

static int64
evaluate_limit(WindowNode *node)
{
	bool isnull = true;
	Datum value =
		node->limit == NULL
			? 0
			: ExecEvalExprSwitchContext(node->limit, node->node.css.ss.ps.ps_ExprContext, &isnull);

	if (isnull)
		return 0;
	return Max(
		(int64) vector_normalize_datum(value, get_typlen(exprType((Node *) node->limit->expr))), 1);
}

/* Processes that share the input must all sort it, or none. */
static bool
compute_totals(WindowNode *node)
{
	SortFigures *figures = &node->sorter->figures;
	bool wanted = true;

	for (Batch *batch; wanted && (batch = input_next(node->table)) != NULL;)
		wanted = window_totals_add(node->totals, batch) ||
		         window_parts_agree_to_skip(node->parts, false);
	figures->peak_bytes = Max(figures->peak_bytes, window_totals_bytes(node->totals));
	wanted = wanted && window_parts_agree_to_skip(node->parts, true);
	if (wanted)
		window_totals_finish(node->totals);
	else
		window_totals_reset(node->totals);
	return wanted;
}

static void
start_scan(WindowNode *node)
{
	ListCell *cell;

	foreach(cell, node->windows)
		window_start(lfirst(cell));
	node->sorter->limit = (GroupLimit){evaluate_limit(node), node->partition_keys, node->ranking};
	node->slice_rows = node->may_be_large ? 1 : VECTOR_SIZE;
	node->by_totals = node->totals != NULL && compute_totals(node);
	node->started = true;
}

static void
next_part(WindowNode *node)
{
	ListCell *cell;

	node->ended = !window_parts_next(node->parts);
	node->position = 0;
	foreach(cell, node->windows)
		window_rewind(lfirst(cell));
	foreach(cell, node->functions)
	{
		WindowFunction *function = lfirst(cell);

		if (function->methods->rewind != NULL)
			function->methods->rewind(function);
	}
}

static const Vector *
load_column(Batch *batch, int column)
{
	WindowNode *node = batch->owner;

	Batch *source = node->by_totals ? node->unsorted : &node->cursor->batch;

	if (column >= node->sorter->ncolumns)
		return window_totals_values(node->totals, column - node->sorter->ncolumns,
		                            &batch->selection);
	selection_follow(&source->selection, &batch->selection);
	return batch_column_stored(source, column);
}

static Batch *
next_unsorted(WindowNode *node)
{
	node->unsorted = input_next(node->input);
	if (node->unsorted == NULL)
		return NULL;
	window_totals_look_up(node->totals, node->unsorted);
	batch_mirror(&node->batch, node->unsorted);
	return &node->batch;
}

static void
evaluate_slice(WindowNode *node, const WindowSlice *slice)
{
	MemoryContextReset(node->values);

	MemoryContext caller = MemoryContextSwitchTo(node->values);
	const Vector **results = node->batch.columns + node->sorter->ncolumns;
	ListCell *cell;

	batch_mirror(&node->batch, slice->batch);
	foreach(cell, node->windows)
		window_place(lfirst(cell), slice);
	foreach(cell, node->functions)
	{
		WindowFunction *function = lfirst(cell);

		expr_scope_next_batch(function->scope);
		*results++ = function->methods->evaluate(function, slice);
	}
	MemoryContextSwitchTo(caller);
	if (MemoryContextMemAllocated(node->values, false) > SLICE_BYTES)
		node->slice_rows = Max(slice->rows->count / 2, 1);
	else
		node->slice_rows = Min(2 * node->slice_rows, VECTOR_SIZE);
}

static Batch *
window_next(BatchNode *base)
{
	WindowNode *node = (WindowNode *) base;

	if (!node->started)
		start_scan(node);
	if (node->by_totals)
		return next_unsorted(node);
	while (!node->ended && node->position == (int64) node->sorter->rows)
		next_part(node);
	if (node->ended)
		return NULL;

	bool all_read = node_is_read_in_full(base);
	/* Other rows' values are copied if they come from a file. */
	int most =
		(int) Min(node->slice_rows, (int64) (SLICE_BYTES / (node->sorter->row_bytes + 1)) + 1);
	Batch *batch =
		sort_cursor_slice(node->cursor, node->position, node->can_throw && !all_read ? 1 : most);

	evaluate_slice(node, &(WindowSlice){batch, &batch->selection, node->cursor->start, all_read});
	node->position += batch->selection.count;
	return &node->batch;
}

static Window *
find_window(const WindowNode *node, Index winref)
{
	ListCell *cell;

	foreach(cell, node->windows)
		if (((Window *) lfirst(cell))->clause->winref == winref)
			return lfirst(cell);
	elog(ERROR, "window %u is not in its plan node", winref);
}

static void
begin_functions(WindowNode *node, const CustomScan *plan)
{
	PlanState *state = &node->node.css.ss.ps;
	ListCell *cell;
	ListCell *exprs;

	forboth(cell, list_nth(plan->custom_private, WINDOW_PRIVATE_WINDOWS), exprs,
	        list_nth(plan->custom_exprs, WINDOW_EXPRS_OFFSETS))
	{
		node->windows = lappend(node->windows, window_create(lfirst(cell), lfirst(exprs),
		                                                     node->sorter, node->keys, state));
		node->can_throw |= window_can_throw(llast(node->windows));
	}
	forboth(cell, list_nth(plan->custom_private, WINDOW_PRIVATE_FUNCTIONS), exprs,
	        list_nth(plan->custom_exprs, WINDOW_EXPRS_ARGUMENTS))
	{
		WindowFunc *call = copyObjectImpl(lfirst(cell));

		call->aggfilter = linitial(lfirst(exprs));
		call->args = list_copy_tail(lfirst(exprs), 1);

		WindowFunction *function =
			window_function_create(call, find_window(node, call->winref), node->sorter, state);

		node->functions = lappend(node->functions, function);
		node->can_throw |= function->can_throw;
		node->may_be_large |= function->may_be_large;
	}
}

static void
window_begin(CustomScanState *state, EState *estate, int eflags)
{
	static const BatchNodeMethods methods = {.next = window_next};
	WindowNode *node = (WindowNode *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	List *numbers = list_nth(plan->custom_private, WINDOW_PRIVATE_NUMBERS);

	node_begin(&node->node, &methods);
	node->input = input_begin(&node->node, linitial(plan->custom_plans), eflags);
	node->keys = sort_keys_read(list_nth(plan->custom_private, WINDOW_PRIVATE_KEYS));
	node->partition_keys = list_nth_int(numbers, WINDOW_PARTITION_KEYS);
	node->ranking = (Ranking) list_nth_int(numbers, WINDOW_RANKING);
	node->limit = ExecInitExpr(list_nth(plan->custom_exprs, WINDOW_EXPRS_LIMIT), &state->ss.ps);
	node->sorter = sorter_create(node->keys, ExecGetResultType(input_state(node->input)));
	node->parts = window_parts_create(node->input, node->sorter, node->keys, node->partition_keys,
	                                  list_nth_int(numbers, WINDOW_PARTS));
	node->cursor = sort_cursor_create(node->sorter);
	node->values = AllocSetContextCreate(CurrentMemoryContext, "columnar window values",
	                                     ALLOCSET_DEFAULT_SIZES);
	batch_init(&node->batch, list_length(plan->custom_scan_tlist), load_column, node);
	begin_functions(node, plan);
	if (list_length(plan->custom_plans) == 1)
		return;
	node->table = input_begin(&node->node, lsecond(plan->custom_plans), eflags);
	node->totals = window_totals_create(node->functions, node->keys,
	                                    ExecGetResultType(input_state(node->input)));
}

static List *
all_scopes(const WindowNode *node)
{
	List *scopes = NIL;
	ListCell *cell;

	foreach(cell, node->functions)
		scopes = list_concat(scopes, ((WindowFunction *) lfirst(cell))->scopes);
	return scopes;
}

static void
window_rescan(CustomScanState *state)
{
	WindowNode *node = (WindowNode *) state;
	List *scopes = all_scopes(node);
	ListCell *cell;

	node_rescan(&node->node);
	foreach(cell, scopes)
		expr_scope_rescan(lfirst(cell));
	list_free(scopes);
	node->started = node->ended = false;
	node->position = 0;
	window_parts_reset(node->parts);
	input_rescan(node->input);
	if (node->table == NULL)
		return;
	window_totals_reset(node->totals);
	input_rescan(node->table);
}

static void
window_end(CustomScanState *state)
{
	WindowNode *node = (WindowNode *) state;

	window_parts_reset(node->parts);
	input_end(node->input);
	if (node->table != NULL)
		input_end(node->table);
}

static Size
window_estimate_dsm(CustomScanState *state, ParallelContext *context)
{
	return window_parts_shared_size();
}

static void
window_initialize_dsm(CustomScanState *state, ParallelContext *context, void *memory)
{
	window_parts_share(((WindowNode *) state)->parts, memory, context);
}

static void
window_reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *memory)
{
	window_parts_share_again(((WindowNode *) state)->parts);
}

static void
window_initialize_worker(CustomScanState *state, shm_toc *toc, void *memory)
{
	window_parts_attach(((WindowNode *) state)->parts, memory);
}

static void
window_shutdown(CustomScanState *state)
{
	window_parts_detach(((WindowNode *) state)->parts);
}

static void
window_explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	WindowNode *node = (WindowNode *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	int parts = list_nth_int(list_nth(plan->custom_private, WINDOW_PRIVATE_NUMBERS), WINDOW_PARTS);
	List *fallbacks = NIL;
	ListCell *cell;

	sort_keys_explain(&node->node, "Partition Key", node->keys, 0, node->partition_keys, ancestors,
	                  es);
	sort_keys_explain(&node->node, "Sort Key", node->keys, node->partition_keys,
	                  node->keys->numCols, ancestors, es);
	if (node->limit != NULL)
		node_explain_exprs(&node->node, "Rows per Partition", list_make1(node->limit->expr),
		                   ancestors, es);
	if (node->totals != NULL)
		ExplainPropertyText("Totals", node->started && !node->by_totals ? "too many" : "hashed",
		                    es);
	if (parts > 1)
		ExplainPropertyInteger("Parts", NULL, parts, es);
	foreach(cell, all_scopes(node))
		fallbacks = list_concat(fallbacks, expr_scope_fallbacks(lfirst(cell)));
	node_explain_fallbacks(&node->node, fallbacks, ancestors, es);
	sorter_explain(&node->sorter->figures, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "ColumnarWindow",
	.BeginCustomScan = window_begin,
	.ExecCustomScan = node_exec,
	.EndCustomScan = window_end,
	.ReScanCustomScan = window_rescan,
	.EstimateDSMCustomScan = window_estimate_dsm,
	.InitializeDSMCustomScan = window_initialize_dsm,
	.ReInitializeDSMCustomScan = window_reinitialize_dsm,
	.InitializeWorkerCustomScan = window_initialize_worker,
	.ShutdownCustomScan = window_shutdown,
	.ExplainCustomScan = window_explain,
};

static Node *
window_create_state(CustomScan *plan)
{
	WindowNode *node = (WindowNode *) newNode(sizeof(WindowNode), T_CustomScanState);

	node->node.css.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods window_plan_methods = {"ColumnarWindow", window_create_state};
