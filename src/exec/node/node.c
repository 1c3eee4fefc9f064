/*
 * The callbacks that all vectorized nodes share.
 */
#include "exec/node/output.h"

#include "commands/explain.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/ruleutils.h"

static Batch *
next_batch(void *producer)
{
	BatchNode *node = producer;

	return node->methods->next(node);
}

static Node *
without_windows(Node *node, void *context)
{
	const WindowFunc *call = (const WindowFunc *) node;

	if (node == NULL || !IsA(node, WindowFunc))
		return expression_tree_mutator(node, without_windows, context);
	return (Node *) makeFuncExpr(call->winfnoid, call->wintype, copyObjectImpl(call->args),
	                             call->wincollid, call->inputcollid, COERCE_EXPLICIT_CALL);
}

/*
 * From 18 on, EXPLAIN fails on a window function that no WindowAgg computes. Once a plan is
 * finished, its scan tuples' expressions serve only to name columns, which a plain call does too.
 */
static void
forget_windows(CustomScan *plan)
{
	if (!contain_window_function((Node *) plan->custom_scan_tlist))
		return;

	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(plan));

	plan->custom_scan_tlist = (List *) without_windows((Node *) plan->custom_scan_tlist, NULL);
	MemoryContextSwitchTo(caller);
}

void
node_begin(BatchNode *node, const BatchNodeMethods *methods)
{
	forget_windows((CustomScan *) node->css.ss.ps.plan);
	node->methods = methods;
	node->output = output_create(&node->css.ss.ps, node->css.ss.ss_ScanTupleSlot, next_batch, node);
	node->output->stop_at = methods->stop_at;
}

TupleTableSlot *
node_exec(CustomScanState *state)
{
	BatchNode *node = (BatchNode *) state;

	if (unlikely(node->output->quals.counted != &state->ss.ps))
	{
		node->output->quals.counted = &state->ss.ps;
		node->methods->take_output(node);
	}
	return output_next(node->output);
}

bool
node_is_read_in_full(const BatchNode *node)
{
	return demand_reads_all(&node->output->demand);
}

void
node_rescan(BatchNode *node)
{
	output_rescan(node->output);
}

void
node_explain_exprs(BatchNode *node, const char *label, List *exprs, List *ancestors,
                   ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, node->css.ss.ps.plan, ancestors);
	bool is_scan = node->css.ss.ss_currentRelation != NULL;
	bool prefix = es->verbose || (!is_scan && list_length(es->rtable) > 1);
	List *texts = NIL;
	ListCell *cell;

	foreach(cell, exprs)
	{
		char *text = deparse_expression(lfirst(cell), context, prefix, false);

		texts = list_append_unique(texts, makeString(text));
	}
	foreach(cell, texts)
		lfirst(cell) = strVal(lfirst(cell));
	if (texts != NIL)
		ExplainPropertyList(label, texts, es);
}

void
node_explain_fallbacks(BatchNode *node, List *more, List *ancestors, ExplainState *es)
{
	List *exprs = list_concat_copy(expr_scope_fallbacks(node->output->scope), more);

	exprs = list_concat(exprs, output_row_exprs(node->output));
	node_explain_exprs(node, "Row-by-Row", exprs, ancestors, es);
}
