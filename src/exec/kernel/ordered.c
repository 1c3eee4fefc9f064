/*
 * Carries bounds through calls that keep order. Kernels compute them, because a bound may belong to
 * a row that the query never sees, and so must raise no error.
 */
#include "exec/kernel/ordered.h"

#include "exec/kernel/kernel.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#define MAX_ARGS 3

typedef struct OrderedCall
{
	Call call;
	List *args;
	int subject;      /* the argument that reads a column */
	bool keeps_order; /* with the values that the others have */
	const Vector *values[MAX_ARGS];
	Vector constants[MAX_ARGS];
	Datum datums[MAX_ARGS];
} OrderedCall;

static bool
is_parameter(const OrderedCall *ordered, int arg)
{
	return arg != ordered->subject && !IsA(list_nth(ordered->args, arg), Const);
}

static void
bind_argument(OrderedCall *ordered, int arg, const Const *given)
{
	Datum *value = &ordered->datums[arg];

	*value = given->constvalue;
	if (given->constbyval)
		*value = vector_normalize_datum(*value, given->constlen);
	else if (given->constlen == -1 && !given->constisnull)
		*value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(*value));
	vector_set_constant(&ordered->constants[arg], value, given->constisnull);
	ordered->values[arg] = &ordered->constants[arg];
}

/* The call's parameters take their Consts from `values`, from number *next on. */
static void
bind_call(OrderedCall *ordered, List *values, int *next)
{
	Call *call = &ordered->call;
	const KernelFamily *family = call->kernel->family;
	bool any_null = false;

	for (int i = 0; i < call->nargs; i++)
	{
		if (i == ordered->subject)
			continue;

		const Const *given =
			is_parameter(ordered, i) ? list_nth(values, (*next)++) : list_nth(ordered->args, i);

		bind_argument(ordered, i, given);
		any_null |= given->constisnull;
	}
	ordered->keeps_order =
		!any_null && (family->prepare == NULL || (call->state = family->prepare(call)) != NULL) &&
		family->keeps_order(call, ordered->subject);
}

/* The only argument that reads a column, or -1. */
static int
find_subject(List *args)
{
	int subject = -1;
	ListCell *cell;

	foreach(cell, args)
	{
		if (!contain_var_clause(lfirst(cell)))
			continue;
		if (subject >= 0)
			return -1;
		subject = foreach_current_index(cell);
	}
	return subject;
}

static OrderedCall *
ordered_call_create(Oid function, List *args)
{
	const Kernel *kernel = kernel_find(function);
	int subject = kernel != NULL && kernel->family->keeps_order != NULL ? find_subject(args) : -1;

	if (subject < 0 || (kernel->family->setting_args >> subject & 1))
		return NULL;

	OrderedCall *ordered = palloc0(sizeof(OrderedCall));
	Call *call = &ordered->call;

	Assert(list_length(args) <= MAX_ARGS && kernel->family->accepts == NULL);
	ordered->args = args;
	ordered->subject = subject;
	call->kernel = kernel;
	call->values = ordered->values;
	call->result_type = get_func_signature(function, &call->types, &call->nargs);
	if (ordered_calls_parameters(list_make1(ordered)) != NIL)
		return ordered;
	bind_call(ordered, NIL, &(int){0});
	return ordered->keeps_order ? ordered : NULL;
}

List *
ordered_calls_parameters(List *calls)
{
	List *parameters = NIL;
	ListCell *cell;

	foreach(cell, calls)
	{
		const OrderedCall *ordered = lfirst(cell);

		for (int i = 0; i < ordered->call.nargs; i++)
			if (is_parameter(ordered, i))
				parameters = lappend(parameters, list_nth(ordered->args, i));
	}
	return parameters;
}

void
ordered_calls_bind(List *calls, List *values)
{
	int next = 0;
	ListCell *cell;

	foreach(cell, calls)
		bind_call(lfirst(cell), values, &next);
	Assert(next == list_length(values));
}

Expr *
ordered_calls_strip(Expr *expr, List **calls)
{
	for (*calls = NIL;;)
	{
		while (IsA(expr, RelabelType))
			expr = ((RelabelType *) expr)->arg;
		if (!IsA(expr, OpExpr) && !IsA(expr, FuncExpr))
			return expr;

		List *args = IsA(expr, OpExpr) ? ((OpExpr *) expr)->args : ((FuncExpr *) expr)->args;
		OrderedCall *ordered = ordered_call_create(
			IsA(expr, OpExpr) ? ((OpExpr *) expr)->opfuncid : ((FuncExpr *) expr)->funcid, args);

		if (ordered == NULL)
			return expr;

		Expr *operand = list_nth(args, ordered->subject);

		/* An oid can pass for an integer, but is ordered otherwise. */
		while (IsA(operand, RelabelType))
			operand = ((RelabelType *) operand)->arg;
		if (getBaseType(exprType((Node *) operand)) != ordered->call.types[ordered->subject])
			return expr;
		*calls = lcons(ordered, *calls);
		expr = operand;
	}
}

static bool
apply_call(OrderedCall *ordered, Datum *bounds)
{
	static const Selection first_row = {.count = 1};
	Call *call = &ordered->call;
	LaneBuffer buffer;

	if (!ordered->keeps_order)
		return false;
	if ((call->types[ordered->subject] == TIMESTAMPTZOID || call->result_type == TIMESTAMPTZOID) &&
	    !datetime_widen_bounds(call, ordered->subject, bounds))
		return false;

	/* One at a time, because numeric bounds may differ in scale. */
	for (int i = 0; i < 2; i++)
	{
		Vector bound = {.datums = &bounds[i]};

		ordered->values[ordered->subject] = &bound;

		const Vector *result = call->kernel->family->eval(call, &first_row, &buffer);

		if (result != NULL)
			bounds[i] = vector_datum(result, 0);
		ordered->values[ordered->subject] = NULL;
		if (result == NULL)
			return false;
	}
	return true;
}

bool
ordered_calls_apply(List *calls, Datum *bounds)
{
	ListCell *cell;

	foreach(cell, calls)
		if (!apply_call(lfirst(cell), bounds))
			return false;
	return true;
}
