/*
 * Applies the filters that consumers have pushed into a scan, before or after its own quals. The
 * first test decodes a whole column and later ones few of its values, so the tests are kept in the
 * order of how many rows each has lately removed for its cost.
 */
#include "exec/scan/node.h"

#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"

/* How many times more a test costs if it reads strings and their like. */
#define LONG_VALUE_COST 8

#define BATCHES_PER_ORDER 16

static int
column_cost(const ScanNode *scan, int column)
{
	TupleDesc desc = scan->node.css.ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	Form_pg_attribute attribute = TupleDescAttr(desc, column);

	return attribute->attbyval || attribute->atttypid == NUMERICOID ? 1 : LONG_VALUE_COST;
}

static double
test_gain(const ScanTest *test)
{
	return (double) (test->offered - test->kept) / (test->offered + 1) / test->cost;
}

static void
reorder_tests(List *tests)
{
	ListCell *cell;

	for (int i = 1; i < list_length(tests); i++)
	{
		ScanTest *test = list_nth(tests, i);
		int place = i;

		for (; place > 0 && test_gain(test) > test_gain(list_nth(tests, place - 1)); place--)
			lfirst(list_nth_cell(tests, place)) = list_nth(tests, place - 1);
		lfirst(list_nth_cell(tests, place)) = test;
	}
	foreach(cell, tests)
	{
		((ScanTest *) lfirst(cell))->offered /= 2;
		((ScanTest *) lfirst(cell))->kept /= 2;
	}
}

/* Goes on from the test `first`, up to the quals or the end. Returns where it stopped. */
static int
apply_filters(ScanNode *scan, Batch *batch, int first)
{
	int offered = batch->selection.count;
	int next = first;

	for (; next < list_length(scan->tests) && batch->selection.count > 0; next++)
	{
		ScanTest *test = list_nth(scan->tests, next);

		test->offered += batch->selection.count;
		if (test->filter == NULL)
			break;
		test->filter->apply(test->filter, batch, test->column);
		test->kept += batch->selection.count;
	}
	scan->current->counters[COUNTER_FILTERED_ROWS] += offered - batch->selection.count;
	return next;
}

void
scan_filters_apply_early(ScanNode *scan, Batch *batch)
{
	if (++scan->batches % BATCHES_PER_ORDER == 0)
		reorder_tests(scan->tests);
	scan->quals_place = apply_filters(scan, batch, 0);
}

static void
apply_late(void *arg, Batch *batch)
{
	ScanNode *scan = arg;

	((ScanTest *) list_nth(scan->tests, scan->quals_place))->kept += batch->selection.count;
	apply_filters(scan, batch, scan->quals_place + 1);
}

static void
add_quals(ScanNode *scan)
{
	NodeQuals *quals = &scan->node.output->quals;
	ScanTest *test = palloc(sizeof(ScanTest));
	ListCell *cell;

	*test = (ScanTest){.cost = 1};
	foreach(cell, pull_var_clause((Node *) quals->nothrow, 0))
		test->cost = Max(test->cost, column_cost(scan, lfirst_node(Var, cell)->varattno - 1));
	scan->tests = list_make1(test);
	quals->narrow = apply_late;
	quals->narrow_arg = scan;
}

void
scan_filters_push(BatchNode *node, int column, ColumnFilter *filter)
{
	ScanNode *scan = (ScanNode *) node;
	ScanTest *test = palloc(sizeof(ScanTest));

	*test = (ScanTest){.filter = filter, .column = column, .cost = column_cost(scan, column)};
	if (scan->tests == NIL)
		add_quals(scan);

	int place = list_length(scan->tests);

	while (place > 0 && ((ScanTest *) list_nth(scan->tests, place - 1))->cost > test->cost)
		place--;
	scan->tests = list_insert_nth(scan->tests, place, test);
	scan->filters = lappend(scan->filters, test);
	scan->newest_first |= filter->newest_first;
}
