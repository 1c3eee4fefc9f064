/*
 * What EXPLAIN says about a ColumnarScan.
 */
#include "exec/scan/node.h"

#include "commands/explain.h"
#include "utils/lsyscache.h"

static const struct
{
	const char *label;
	bool always; /* shown in text also when 0 */
} counter_labels[SCAN_COUNTERS] = {
	[SOURCE_STRIPES_READ] = {"Stripes Read", true},
	[SOURCE_STRIPES_SKIPPED] = {"Stripes Skipped", true},
	[SOURCE_GROUPS_READ] = {"Chunk Groups Read", true},
	[SOURCE_GROUPS_SKIPPED] = {"Chunk Groups Skipped", true},
	[SOURCE_DELTA_ROWS] = {"Delta Rows Read", false},
	[SOURCE_PAGES_FETCHED] = {"Pages Read Ahead", false},
	[SOURCE_PAGES_ADVISED] = {"Pages Requested for Later Stripes", false},
	[SOURCE_BLOCKS_BY_MAP] = {"Blocks Proved by Visibility Map", true},
	[SOURCE_BLOCKS_BY_LSN] = {"Blocks Proved by LSN", true},
	[SOURCE_BLOCKS_BY_TUPLE] = {"Blocks Checked by Tuple", true},
	[SOURCE_BLOCKS_NOT_COVERED] = {"Blocks Not in Index", true},
	[SOURCE_HEAP_ROWS] = {"Heap Rows Read", true},
	[COUNTER_SUMMARIZED_ROWS] = {"Rows Answered by Zone Maps", false},
	[COUNTER_FILTERED_ROWS] = {"Rows Removed by Run-Time Filter", false},
	[COUNTER_SKIPPED_SCANS] = {"Scans Skipped by Partition Bounds", false},
	[COUNTER_SIFTED_ROWS] = {"Strings Rejected Without Decoding", false},
	[COUNTER_SIFTED_VECTORS] = {"Vectors Compared Without Decoding", false},
};

uint64
scan_counter(const ScanNode *scan, int counter)
{
	uint64 of_source[SCAN_COUNTERS] = {0};

	const ScanColumns *columns = scan->leader->columns;

	if (scan->leader->reading == scan && columns->scan != NULL)
		columns->source->count(columns->scan, of_source);
	return scan->counters[counter] + of_source[counter];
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

	forboth(qual, scan->node.css.ss.ps.plan->qual, test, scan->leader->pruner->tests)
	{
		if (expr_is_vectorized(lfirst(qual)) && !list_member(by_row, lfirst(qual)))
			vectorized = lappend(vectorized, lfirst(qual));
		if (lfirst(test) != NULL)
			pruning = lappend(pruning, lfirst(qual));
	}
	node_explain_exprs(&scan->node, "Zone Map Filter", pruning, ancestors, es);
	node_explain_exprs(&scan->node, "Vectorized Filter", vectorized, ancestors, es);
}

static void
explain_index(ScanNode *scan, ExplainState *es)
{
	const ScanColumns *columns = scan->leader->columns;
	Oid table = RelationGetRelid(scan_table(scan));
	Oid index =
		columns->source->on_heap ? columns->source->index_for(table, columns->used) : InvalidOid;

	if (OidIsValid(index))
		ExplainPropertyText("Column Index", get_rel_name(index), es);
}

static bool
shows_counter(const ScanNode *scan, int counter, const ExplainState *es)
{
	if (counter >= SOURCE_BLOCKS_BY_MAP && counter <= SOURCE_HEAP_ROWS &&
	    !scan->leader->columns->source->on_heap)
		return false;
	if ((counter == SOURCE_PAGES_FETCHED || counter == SOURCE_PAGES_ADVISED) && !es->buffers)
		return false;
	return counter_labels[counter].always || scan_counter(scan, counter) > 0 ||
	       es->format != EXPLAIN_FORMAT_TEXT;
}

void
scan_explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	ScanNode *scan = (ScanNode *) state;

	explain_index(scan, es);
	explain_columns(scan, ancestors, es);
	explain_quals(scan, ancestors, es);
	node_explain_fallbacks(&scan->node, NIL, ancestors, es);
	for (int i = 0; es->analyze && i < SCAN_COUNTERS; i++)
		if (shows_counter(scan, i, es))
			ExplainPropertyUInteger(counter_labels[i].label, NULL, scan_counter(scan, i), es);
}
