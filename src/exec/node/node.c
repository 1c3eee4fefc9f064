/*
 * The callbacks that all vectorized nodes share.
 */
#include "exec/node/output.h"

#include "commands/explain.h"
#include "utils/ruleutils.h"

static Batch *
next_batch(void *producer)
{
	BatchNode *node = producer;

	return node->methods->next(node);
}

void
node_begin(BatchNode *node, const BatchNodeMethods *methods)
{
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
