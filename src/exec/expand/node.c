/*
 * ColumnarExpand: returns each row of its child once for each member of an array or jsonb value.
 */
#include "exec/expand/node.h"

#include "exec/expand/members.h"
#include "exec/expr/call.h"
#include "exec/node/node.h"
#include "vector/json_field.h"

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
	uint16 origins[VECTOR_SIZE];                  /* their rows in the child's batch */
	MemberColumn columns[MAX_MEMBER_COLUMNS + 1]; /* the function's, then the ordinality */
} Expansion;

typedef struct ExpandNode
{
	BatchNode base;
	BatchInput *input;
	int ninput;
	ExprScope *scope; /* over the child's batches */
	VectorExpr *argument;

	Batch *source; /* NULL before the first and after the last */
	const Vector *containers;
	int opened; /* how many of its selected rows */
	Members members;
	MemoryContext source_memory;

	Batch output;
	Expansion *expansion; /* made at first use */
	MemoryContext output_memory;
} ExpandNode;

typedef struct Repeated
{
	LaneBuffer lanes;
	bool nulls[VECTOR_SIZE];
} Repeated;

/* A vector of the child's batch, for the rows of the output. */
static const Vector *
repeat_vector(ExpandNode *node, const Vector *source)
{
	const uint16 *origins = node->expansion->origins;
	Repeated *out = MemoryContextAlloc(node->output_memory, sizeof(Repeated));
	Vector *vector = &out->lanes.vector;
	uint32 *codes = (uint32 *) out->lanes.integers;
	int count = node->output.size;

	*vector = *source;
	for (int row = 0; source->nulls != NULL && row < count; row++)
		out->nulls[row] = source->nulls[origins[row]];
	vector->nulls = source->nulls != NULL ? out->nulls : NULL;
	if (source->form == VECTOR_DICTIONARY)
	{
		for (int row = 0; row < count; row++)
			codes[row] = source->codes[origins[row]];
		vector->codes = codes;
	}
	else if (source->form == VECTOR_FLAT)
	{
		for (int row = 0; row < count; row++)
			if (source->lanes == LANES_SCALED_WIDE)
				out->lanes.wide[row] = source->wide[origins[row]];
			else
				out->lanes.integers[row] = source->integers[origins[row]];
		vector->integers = out->lanes.integers;
		vector->bytes = NULL;
	}
	return vector;
}

static const Vector *
load_column(Batch *output, int column)
{
	ExpandNode *node = output->owner;
	List *tlist = ((CustomScan *) node->base.css.ss.ps.plan)->custom_scan_tlist;
	const Expr *expr = list_nth_node(TargetEntry, tlist, column)->expr;

	if (column < node->ninput)
		return repeat_vector(node, batch_column(node->source, column));
	if (column == node->ninput && set_function_columns(node->members.function) > 1)
		return expr_all_null();

	MemberColumn *member =
		&node->expansion->columns[IsA(expr, Var) ? ((const Var *) expr)->varattno - 1 : 0];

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
	request->rows = &node->source->selection;

	const Vector *values = batch_field(node->source, column, request);

	request->rows = &output->selection;
	return values != NULL ? repeat_vector(node, values) : NULL;
}

static bool
next_source(ExpandNode *node)
{
	expr_scope_next_batch(node->scope);
	MemoryContextReset(node->source_memory);
	node->opened = 0;
	node->source = input_next(node->input);
	if (node->source != NULL)
		node->containers = expr_eval(node->argument, node->source, &node->source->selection);
	return node->source != NULL;
}

/*
 * Turns to the next row of the child's batch that has members. False at the batch's end, and
 * before a row that raises an error unless it is the `first` that the output would have.
 */
static bool
open_next_row(ExpandNode *node, bool first)
{
	const Selection *rows = &node->source->selection;
	Members *members = &node->members;
	MemoryContext caller = MemoryContextSwitchTo(node->source_memory);

	for (; members->done == members->count && node->opened < rows->count; node->opened++)
	{
		int row = rows->rows[node->opened];

		if (vector_is_null(node->containers, row) ||
		    members_open(members, vector_datum(node->containers, row)))
			continue;
		if (first)
			members_reject(members, vector_datum(node->containers, row));
		break;
	}
	MemoryContextSwitchTo(caller);
	return members->done < members->count;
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

	for (; size < VECTOR_SIZE && bytes < KERNEL_MAX_RESULT_BYTES &&
	       (members->done < members->count || open_next_row(node, size == 0));
	     size++)
	{
		Datum values[MAX_MEMBER_COLUMNS] = {0};
		bool nulls[MAX_MEMBER_COLUMNS];

		bytes += members_next(members, values, nulls);
		for (int i = 0; i < width; i++)
		{
			expansion->columns[i].values[size] = values[i];
			expansion->columns[i].nulls[size] = nulls[i];
		}
		expansion->columns[width].values[size] = Int64GetDatum(members->done);
		expansion->origins[size] = node->source->selection.rows[node->opened - 1];
	}
	MemoryContextSwitchTo(caller);
	return size;
}

static Batch *
expand_next(BatchNode *base)
{
	ExpandNode *node = (ExpandNode *) base;

	if (node->expansion == NULL)
		node->expansion =
			MemoryContextAllocZero(base->css.ss.ps.state->es_query_cxt, sizeof(Expansion));
	MemoryContextReset(node->output_memory);
	do
	{
		CHECK_FOR_INTERRUPTS();
		if (node->source != NULL && batch_restart(&node->output, fill_expansion(node)) != NULL)
			return &node->output;
	} while (next_source(node));
	return NULL;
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
	node->argument = expr_compile(node->scope, llast(plan->custom_exprs));

	const FuncExpr *call =
		castNode(FuncExpr, list_nth_node(TargetEntry, plan->custom_scan_tlist, node->ninput)->expr);

	call_check_permission(node->scope, call->funcid);
	members_init(&node->members, call);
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
	node_rescan(&node->base);
	expr_scope_rescan(node->scope);
	input_rescan(node->input);
}

static void
expand_explain(CustomScanState *state, List *ancestors, struct ExplainState *es)
{
	ExpandNode *node = (ExpandNode *) state;
	List *tlist = ((CustomScan *) state->ss.ps.plan)->custom_scan_tlist;

	node_explain_exprs(&node->base, "Function Call",
	                   list_make1(list_nth_node(TargetEntry, tlist, node->ninput)->expr), ancestors,
	                   es);
	node_explain_fallbacks(&node->base, expr_scope_fallbacks(node->scope), ancestors, es);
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
