/*
 * ColumnarSort and ColumnarTopN as plan nodes.
 */
#include "exec/sort/node.h"

#include "exec/sort/bound.h"
#include "exec/sort/cursor.h"
#include "exec/sort/group_bound.h"
#include "exec/sort/keys.h"
#include "exec/sort/late.h"
#include "vector/select.h"

#include "commands/explain.h"
#include "common/int.h"
#include "executor/executor.h"
#include "miscadmin.h"

typedef struct SortNode
{
	BatchNode node;
	BatchInput *input;
	Sort *keys;
	int distinct_keys;
	int flags;
	List *limits;
	bool rewinds; /* it may be scanned again with the same parameters */
	bool scrolls; /* under a cursor that may move backward */

	SortBound *bound; /* NULL without a limit */
	GroupBound *group_bound;
	Sorter *sorter;
	SortCursor *cursor;
	LateColumns *late; /* or NULL */

	bool sorted;
	int64 position; /* of the next row */
	int64 blank_rows;
	int64 rows;
	Batch blank;
	Vector null;
} SortNode;

/* The Limit above has rejected negative values. */
static GroupLimit
evaluate_limit(SortNode *sort)
{
	ExprContext *econtext = sort->node.css.ss.ps.ps_ExprContext;
	GroupLimit limit = {sort->distinct_keys > 0, sort->distinct_keys,
	                    sort->flags & SORT_WITH_TIES ? RANKING_RANK : RANKING_ROW_NUMBER};
	bool no_count;
	bool no_offset;

	if (sort->limits == NIL)
		return limit;

	Datum count = ExecEvalExprSwitchContext(linitial(sort->limits), econtext, &no_count);
	Datum value = ExecEvalExprSwitchContext(lsecond(sort->limits), econtext, &no_offset);
	int64 offset = no_offset ? 0 : DatumGetInt64(value);

	if (no_count || pg_add_s64_overflow(DatumGetInt64(count), offset, &limit.most) ||
	    limit.most < 0)
		limit.most = 0;
	sort->blank_rows = sort->flags & SORT_BLANK_OFFSET ? offset : 0;
	return limit;
}

static void
sort_input(SortNode *sort)
{
	GroupLimit limit = evaluate_limit(sort);
	bool is_count = sort->bound != NULL && limit.ranking == RANKING_ROW_NUMBER;
	bool exact = is_count && limit.most <= SORT_MAX_EXACT_BOUND;

	if (sort->bound != NULL)
		sort_bound_reset(sort->bound, exact ? limit.most : 0, (Size) work_mem * 1024);
	group_bound_reset(sort->group_bound, exact ? (GroupLimit){0} : limit);
	sort->sorter->limit = limit;
	for (Batch *batch; (batch = input_next(sort->input)) != NULL;)
	{
		if (exact)
			sort_bound_admit(sort->bound, batch);
		else
			group_bound_admit(sort->group_bound, batch);
		if (batch->selection.count > 0)
			sorter_add(sort->sorter, batch);
	}
	sorter_finish(sort->sorter);
	sort->rows = (int64) sort->sorter->rows;
	if (is_count && limit.most > 0)
		sort->rows = Min(sort->rows, limit.most);
	sort->sorted = true;
}

static const Vector *
load_null(Batch *batch, int column)
{
	return batch->owner;
}

/* At most `most` rows from the position on, of which DISTINCT ON may leave none selected. */
static Batch *
take_rows(SortNode *sort, int64 most)
{
	Batch *batch;

	if (sort->position < sort->blank_rows)
		batch = batch_restart(&sort->blank, (int) Min(most, sort->blank_rows - sort->position));
	else
	{
		batch = sort_cursor_slice(sort->cursor, sort->position, most);
		if (sort->late != NULL)
			batch = late_columns_complete(sort->late, batch);
	}
	sort->position += batch->selection.count;

	/* Each run has kept its own first row of a group. */
	if (sort->distinct_keys > 0 && sort->sorter->file != NULL)
		select_range(batch_column(batch, sort->sorter->ncolumns),
		             (LaneRange){0, sort->distinct_keys - 1}, true, &batch->selection,
		             &batch->selection);
	return batch;
}

/* A cursor that scrolls gets a row at a time, so that the sort's position is its own. */
static Batch *
scroll(SortNode *sort)
{
	if (ScanDirectionIsBackward(sort->node.css.ss.ps.state->es_direction))
		sort->position -= 2;
	if (sort->position >= 0 && sort->position < sort->rows)
		return take_rows(sort, 1);
	sort->position = sort->position < 0 ? 0 : sort->rows + 1;
	return NULL;
}

static Batch *
sort_next(BatchNode *node)
{
	SortNode *sort = (SortNode *) node;

	if (!sort->sorted)
		sort_input(sort);
	if (sort->scrolls)
		return scroll(sort);
	while (sort->position < sort->rows)
	{
		Batch *batch = take_rows(sort, Min(sort->rows - sort->position, VECTOR_SIZE));

		if (batch->selection.count > 0)
			return batch;
	}
	return NULL;
}

static void
sort_begin(CustomScanState *state, EState *estate, int eflags)
{
	static const BatchNodeMethods methods = {.next = sort_next};
	static const Datum nothing = 0;
	SortNode *sort = (SortNode *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;

	node_begin(&sort->node, &methods);
	sort->input =
		input_begin(&sort->node, linitial(plan->custom_plans), eflags & ~EXEC_FLAG_REWIND);
	sort->keys = sort_keys_read(list_nth(plan->custom_private, SORT_PRIVATE_KEYS));
	sort->distinct_keys = intVal(list_nth(plan->custom_private, SORT_PRIVATE_DISTINCT));
	sort->flags = intVal(list_nth(plan->custom_private, SORT_PRIVATE_FLAGS));
	sort->limits = ExecInitExprList(plan->custom_exprs, &state->ss.ps);
	sort->rewinds = (eflags & EXEC_FLAG_REWIND) != 0;
	sort->scrolls = (eflags & EXEC_FLAG_BACKWARD) != 0;

	TupleDesc desc = ExecGetResultType(input_state(sort->input));

	sort->sorter = sorter_create(sort->keys, desc);
	sort->cursor = sort_cursor_create(sort->sorter);
	sort->group_bound = group_bound_create(sort->keys, desc, sort->distinct_keys);
	if (sort->limits != NIL)
	{
		sort->bound = sort_bound_create(sort->keys, desc, (sort->flags & SORT_NEWEST_FIRST) != 0);
		input_push_filter(sort->input, sort->keys->sortColIdx[0] - 1,
		                  sort_bound_filter(sort->bound));
	}
	if (list_length(plan->custom_scan_tlist) > desc->natts)
		sort->late =
			late_columns_create(&sort->node, desc->natts, (sort->flags & SORT_HAS_TABLEOID) != 0);
	vector_set_constant(&sort->null, &nothing, true);
	batch_init(&sort->blank, list_length(plan->custom_scan_tlist), load_null, &sort->null);
}

static void
sort_rescan(CustomScanState *state)
{
	SortNode *sort = (SortNode *) state;

	node_rescan(&sort->node);
	sort->position = 0;
	if (sort->sorted && sort->rewinds && state->ss.ps.chgParam == NULL)
		return;
	sort->sorted = false;
	sorter_reset(sort->sorter);
	input_rescan(sort->input);
}

static void
sort_end(CustomScanState *state)
{
	SortNode *sort = (SortNode *) state;

	sorter_reset(sort->sorter);
	if (sort->late != NULL)
		late_columns_end(sort->late);
	input_end(sort->input);
}

static void
sort_explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	SortNode *sort = (SortNode *) state;

	sort_keys_explain(&sort->node, "Distinct On", sort->keys, 0, sort->distinct_keys, ancestors,
	                  es);
	sort_keys_explain(&sort->node, "Sort Key", sort->keys, 0, sort->keys->numCols, ancestors, es);
	if (sort->late != NULL)
		late_columns_explain(sort->late, ancestors, es);
	node_explain_fallbacks(&sort->node, NIL, ancestors, es);
	sorter_explain(&sort->sorter->figures, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "ColumnarSort",
	.BeginCustomScan = sort_begin,
	.ExecCustomScan = node_exec,
	.EndCustomScan = sort_end,
	.ReScanCustomScan = sort_rescan,
	.ExplainCustomScan = sort_explain,
};

static Node *
sort_create_state(CustomScan *plan)
{
	SortNode *sort = (SortNode *) newNode(sizeof(SortNode), T_CustomScanState);

	sort->node.css.methods = &exec_methods;
	return (Node *) sort;
}

const CustomScanMethods sort_plan_methods = {"ColumnarSort", sort_create_state};
const CustomScanMethods topn_plan_methods = {"ColumnarTopN", sort_create_state};
