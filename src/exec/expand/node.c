/*
 * ColumnarExpand: returns each row of its child once for each member of an array or jsonb value.
 *
 * A left join adds a *lone* row, with NULLs for the function's columns, to a row without members.
 * If it has conditions, every row gets one after its members, which is dropped if any of them pass.
 */
#include "exec/expand/node.h"

#include "exec/expand/listing.h"
#include "exec/expr/call.h"
#include "exec/node/node.h"
#include "vector/repeat.h"

#include "commands/explain.h"
#include "miscadmin.h"
#include "utils/memutils.h"

typedef struct MemberColumn
{
	Vector vector;
	Datum values[VECTOR_SIZE];
	bool nulls[VECTOR_SIZE];
} MemberColumn;

/* What the rows of one output batch are made of. */
typedef struct Expansion
{
	uint16 origins[VECTOR_SIZE + LISTING_SLACK]; /* their rows in the child's batch */
	bool lone[VECTOR_SIZE];
	MemberColumn columns[MAX_MEMBER_COLUMNS + 1]; /* the function's, then the ordinality */
} Expansion;

typedef struct ExpandNode
{
	BatchNode base;
	BatchInput *input;
	int ninput;
	ExprScope *scope; /* over the child's batches */
	VectorExpr *argument;

	bool is_left;
	ExprScope *pair_scope;    /* over the output */
	VectorFilter *conditions; /* NULL if there are none */
	bool lone_pending;        /* for the last row that was opened */
	bool matched;             /* a member has passed since the last lone row */

	Batch *source; /* NULL before the first and after the last */
	const Vector *containers;
	int opened; /* how many of its selected rows */
	Members members;
	MemoryContext source_memory;
	Listing *listing;
	bool listed; /* it serves for this batch of the child's */

	Batch output;
	Expansion *expansion; /* made at first use */
	MemoryContext output_memory;
} ExpandNode;

static const Vector *
load_column(Batch *output, int column)
{
	ExpandNode *node = output->owner;
	List *tlist = ((CustomScan *) node->base.css.ss.ps.plan)->custom_scan_tlist;
	const Expr *expr = list_nth_node(TargetEntry, tlist, column)->expr;

	if (column < node->ninput)
		return vector_repeat(batch_column_stored(node->source, column), node->expansion->origins,
		                     output->size,
		                     MemoryContextAlloc(node->output_memory, sizeof(Repeated)));
	if (column == node->ninput && set_function_columns(node->members.function) > 1)
		return expr_all_null();

	int number = IsA(expr, Var) ? ((const Var *) expr)->varattno - 1 : 0;
	MemberColumn *member = &node->expansion->columns[number];

	if (node->listed)
		return listing_column(node->listing, number,
		                      MemoryContextAlloc(node->output_memory, sizeof(Repeated)));
	member->vector =
		(Vector){.datums = member->values,
	             .nulls = memchr(member->nulls, true, output->size) != NULL ? member->nulls : NULL};
	return &member->vector;
}

static const Vector *
load_field(Batch *output, int column, FieldRequest *request)
{
	ExpandNode *node = output->owner;

	if (column >= node->ninput)
		return NULL;
	return vector_repeat_field(node->source, column, request, node->expansion->origins,
	                           output->size, node->output_memory);
}

static bool
next_source(ExpandNode *node)
{
	expr_scope_next_batch(node->scope);
	MemoryContextReset(node->source_memory);
	node->opened = 0;
	node->source = input_next(node->input);
	if (node->source == NULL)
		return false;
	node->containers = expr_eval(node->argument, node->source, &node->source->selection);
	node->listed = !node->is_left &&
	               listing_serves(node->listing, node->containers, node->source->selection.count);
	return true;
}

static inline bool
row_has_more(const ExpandNode *node)
{
	return node->members.done < node->members.count || node->lone_pending;
}

/*
 * Turns to the next row of the child's batch that has output. False at the batch's end, and
 * before a row that raises an error unless it is the `first` that the output would have.
 */
static bool
open_next_row(ExpandNode *node, bool first)
{
	const Selection *rows = &node->source->selection;
	Members *members = &node->members;
	MemoryContext caller = MemoryContextSwitchTo(node->source_memory);

	for (; !row_has_more(node) && node->opened < rows->count; node->opened++)
	{
		int row = rows->rows[node->opened];

		if (!vector_is_null(node->containers, row) &&
		    !members_open(members, vector_datum(node->containers, row)))
		{
			if (first)
				members_reject(members, vector_datum(node->containers, row));
			break;
		}
		node->lone_pending =
			node->is_left && (members->done == members->count || node->conditions != NULL);
	}
	MemoryContextSwitchTo(caller);
	return row_has_more(node);
}

/* Returns the number of rows. */
static int
fill_expansion(ExpandNode *node)
{
	Expansion *expansion = node->expansion;
	Members *members = &node->members;
	int width = set_function_columns(members->function);
	MemoryContext caller = MemoryContextSwitchTo(node->output_memory);
	Size bytes = 0;
	int size = 0;

	Assert(width <= MAX_MEMBER_COLUMNS);
	for (; size < VECTOR_SIZE && bytes < KERNEL_MAX_RESULT_BYTES &&
	       (row_has_more(node) || open_next_row(node, size == 0));
	     size++)
	{
		Datum values[MAX_MEMBER_COLUMNS] = {0};
		bool nulls[MAX_MEMBER_COLUMNS] = {true, true};
		bool lone = members->done == members->count;

		if (lone)
			node->lone_pending = false;
		else
			bytes += members_next(members, values, nulls);
		for (int i = 0; i < width; i++)
		{
			expansion->columns[i].values[size] = values[i];
			expansion->columns[i].nulls[size] = nulls[i];
		}
		expansion->columns[width].values[size] = Int64GetDatum(members->done);
		expansion->columns[width].nulls[size] = expansion->lone[size] = lone;
		expansion->origins[size] = node->source->selection.rows[node->opened - 1];
	}
	MemoryContextSwitchTo(caller);
	return size;
}

static int
expand_rows(ExpandNode *node)
{
	if (!node->listed)
		return fill_expansion(node);
	return listing_expand(node->listing, node->containers, &node->source->selection, &node->opened,
	                      node->expansion->origins);
}

/* Leaves the members selected that pass, and the lone rows of those of which none did. */
static void
apply_conditions(ExpandNode *node)
{
	const bool *lone = node->expansion->lone;
	Batch *output = &node->output;
	Selection *rows = &output->selection;
	bool passed[VECTOR_SIZE] = {0};

	select_flagged(lone, false, rows, rows);
	expr_scope_next_batch(node->pair_scope);
	filter_apply(node->conditions, output);
	foreach_row(row, rows)
		passed[row] = true;
	for (int row = 0; row < output->size; row++)
	{
		passed[row] |= lone[row] && !node->matched;
		node->matched = !lone[row] && (node->matched || passed[row]);
	}

	/* The selection widens again, so columns load anew. */
	batch_restart(output, output->size);
	select_flagged(passed, true, rows, rows);
}

static Batch *
expand_next(BatchNode *base)
{
	ExpandNode *node = (ExpandNode *) base;

	if (node->expansion == NULL)
		node->expansion =
			MemoryContextAllocZero(base->css.ss.ps.state->es_query_cxt, sizeof(Expansion));
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(node->output_memory);
		if (node->source == NULL || batch_restart(&node->output, expand_rows(node)) == NULL)
		{
			if (!next_source(node))
				return NULL;
			continue;
		}
		if (node->conditions != NULL)
			apply_conditions(node);
		if (node->output.selection.count > 0)
			return &node->output;
	}
}

static void
expand_begin(CustomScanState *state, EState *estate, int eflags)
{
	static const BatchNodeMethods methods = {.next = expand_next};
	ExpandNode *node = (ExpandNode *) state;
	const CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	Plan *child = linitial(plan->custom_plans);

	node_begin(&node->base, &methods);
	node->input = input_begin(&node->base, child, eflags);
	input_set_streamed(node->input);
	node->ninput = list_length(child->targetlist);
	node->scope = expr_scope_create(&state->ss.ps);
	node->argument = expr_compile(node->scope, linitial(plan->custom_exprs));
	node->is_left = boolVal(linitial(plan->custom_private));
	node->pair_scope = expr_scope_create(&state->ss.ps);
	if (lsecond(plan->custom_exprs) != NIL)
		node->conditions = filter_compile(node->pair_scope, lsecond(plan->custom_exprs));

	const FuncExpr *call =
		castNode(FuncExpr, list_nth_node(TargetEntry, plan->custom_scan_tlist, node->ninput)->expr);

	call_check_permission(node->scope, call->funcid);
	members_init(&node->members, call);
	node->listing = listing_create(call);
	batch_init(&node->output, list_length(plan->custom_scan_tlist), load_column, node);
	node->output.load_field = load_field;
	node->source_memory =
		AllocSetContextCreate(CurrentMemoryContext, "columnar containers", ALLOCSET_DEFAULT_SIZES);
	node->output_memory =
		AllocSetContextCreate(CurrentMemoryContext, "columnar members", ALLOCSET_DEFAULT_SIZES);
}

static void
expand_end(CustomScanState *state)
{
	input_end(((ExpandNode *) state)->input);
}

static void
expand_rescan(CustomScanState *state)
{
	ExpandNode *node = (ExpandNode *) state;

	node->source = NULL;
	node->members.count = node->members.done = 0;
	node->lone_pending = node->matched = false;
	node_rescan(&node->base);
	expr_scope_rescan(node->pair_scope);
	expr_scope_rescan(node->scope);
	input_rescan(node->input);
}

static void
expand_explain(CustomScanState *state, List *ancestors, struct ExplainState *es)
{
	ExpandNode *node = (ExpandNode *) state;
	const CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	Expr *call = list_nth_node(TargetEntry, plan->custom_scan_tlist, node->ninput)->expr;
	List *fallbacks =
		list_concat(expr_scope_fallbacks(node->scope), expr_scope_fallbacks(node->pair_scope));

	node_explain_exprs(&node->base, "Function Call", list_make1(call), ancestors, es);
	if (node->is_left)
		ExplainPropertyText("Join Type", "Left", es);
	node_explain_exprs(&node->base, "Join Filter", lsecond(plan->custom_exprs), ancestors, es);
	node_explain_fallbacks(&node->base, fallbacks, ancestors, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "ColumnarExpand",
	.BeginCustomScan = expand_begin,
	.ExecCustomScan = node_exec,
	.EndCustomScan = expand_end,
	.ReScanCustomScan = expand_rescan,
	.ExplainCustomScan = expand_explain,
};

static Node *
expand_create_state(CustomScan *plan)
{
	ExpandNode *node = (ExpandNode *) newNode(sizeof(ExpandNode), T_CustomScanState);

	node->base.css.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods expand_plan_methods = {"ColumnarExpand", expand_create_state};
