/*
 * Carries bounds through calls that keep order. Kernels compute them, because a bound may belong to
 * a row that the query never sees, and so must raise no error.
 */
#include "exec/kernel/ordered.h"

#include "exec/kernel/kernel.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#define MAX_ARGS 3

typedef struct OrderedCall
{
	Call call;
	int subject; /* the argument that is not a constant */
	const Vector *values[MAX_ARGS];
	Vector constants[MAX_ARGS];
} OrderedCall;

/* False unless all arguments but one are constants. */
static bool
bind_arguments(OrderedCall *ordered, List *args)
{
	ordered->subject = -1;
	ordered->call.values = ordered->values;
	for (int i = 0; i < list_length(args); i++)
	{
		Const *arg = list_nth(args, i);

		if (!IsA(arg, Const) && ordered->subject < 0)
			ordered->subject = i;
		else if (!IsA(arg, Const) || arg->constisnull)
			return false;
		else
		{
			Datum *value = palloc(sizeof(Datum));

			*value = arg->constvalue;
			if (arg->constbyval)
				*value = vector_normalize_datum(*value, arg->constlen);
			else if (arg->constlen == -1)
				*value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(*value));
			vector_set_constant(&ordered->constants[i], value, false);
			ordered->values[i] = &ordered->constants[i];
		}
	}
	return ordered->subject >= 0;
}

static OrderedCall *
ordered_call_create(Oid function, List *args)
{
	const Kernel *kernel = kernel_find(function);

	if (kernel == NULL || kernel->family->keeps_order == NULL)
		return NULL;

	const KernelFamily *family = kernel->family;
	OrderedCall *ordered = palloc0(sizeof(OrderedCall));
	Call *call = &ordered->call;

	Assert(list_length(args) <= MAX_ARGS && family->accepts == NULL);
	call->kernel = kernel;
	call->result_type = get_func_signature(function, &call->types, &call->nargs);
	if (!bind_arguments(ordered, args) || (family->setting_args >> ordered->subject & 1))
		return NULL;
	if (family->prepare != NULL && (call->state = family->prepare(call)) == NULL)
		return NULL;
	return family->keeps_order(call, ordered->subject) ? ordered : NULL;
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
