/*
 * What EXPLAIN says about a ColumnarScan.
 */
#include "exec/scan/node.h"

#include "commands/explain.h"

static const struct
{
	const char *label;
	bool always; /* shown in text also when 0 */
} counter_labels[SCAN_COUNTERS] = {
	[COUNTER_STRIPES_READ] = {"Stripes Read", true},
	[COUNTER_STRIPES_SKIPPED] = {"Stripes Skipped", true},
	[COUNTER_GROUPS_READ] = {"Chunk Groups Read", true},
	[COUNTER_GROUPS_SKIPPED] = {"Chunk Groups Skipped", true},
	[COUNTER_DELTA_ROWS] = {"Delta Rows Read", false},
	[COUNTER_SUMMARIZED_ROWS] = {"Rows Answered by Zone Maps", false},
	[COUNTER_FILTERED_ROWS] = {"Rows Removed by Run-Time Filter", false},
};

uint64
scan_counter(const ScanNode *scan, ScanCounter counter)
{
	static const ReaderStats nothing;
	const ReaderStats *stats = scan->reader != NULL ? reader_stats(scan->reader) : &nothing;
	const uint64 of_reader[SCAN_COUNTERS] = {
		[COUNTER_STRIPES_READ] = stats->stripes_read,
		[COUNTER_STRIPES_SKIPPED] = stats->stripes_skipped,
		[COUNTER_GROUPS_READ] = stats->groups_read,
		[COUNTER_GROUPS_SKIPPED] = stats->groups_skipped,
		[COUNTER_DELTA_ROWS] = stats->delta_rows,
	};

	return scan->counters[counter] + of_reader[counter];
}

static void
explain_columns(ScanNode *scan, List *ancestors, ExplainState *es)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, ((CustomScan *) scan->node.css.ss.ps.plan)->custom_scan_tlist)
		columns = lappend(columns, lfirst_node(TargetEntry, cell)->expr);
	node_explain_exprs(&scan->node, "Columns Read", columns, ancestors, es);
}

static void
explain_quals(ScanNode *scan, List *ancestors, ExplainState *es)
{
	List *by_row = output_row_exprs(scan->node.output);
	List *vectorized = NIL;
	List *pruning = NIL;
	ListCell *qual;
	ListCell *test;

	forboth(qual, scan->node.css.ss.ps.plan->qual, test, scan->pruner->tests)
	{
		if (expr_is_vectorized(lfirst(qual)) && !list_member_ptr(by_row, lfirst(qual)))
			vectorized = lappend(vectorized, lfirst(qual));
		if (lfirst(test) != NULL)
			pruning = lappend(pruning, lfirst(qual));
	}
	node_explain_exprs(&scan->node, "Zone Map Filter", pruning, ancestors, es);
	node_explain_exprs(&scan->node, "Vectorized Filter", vectorized, ancestors, es);
}

void
scan_explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	ScanNode *scan = (ScanNode *) state;

	explain_columns(scan, ancestors, es);
	explain_quals(scan, ancestors, es);
	node_explain_fallbacks(&scan->node, NIL, ancestors, es);
	for (ScanCounter i = 0; es->analyze && i < SCAN_COUNTERS; i++)
		if (counter_labels[i].always || scan_counter(scan, i) > 0 ||
		    es->format != EXPLAIN_FORMAT_TEXT)
			ExplainPropertyUInteger(counter_labels[i].label, NULL, scan_counter(scan, i), es);
}
