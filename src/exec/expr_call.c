/*
 * Calls of functions and operators on argument vectors: by a kernel where there is one that can do
 * the batch, and else by calling the real function for each row.
 */
#include "exec/kernel.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "pgstat.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

const Vector *
call_function(Call *call, const Selection *rows)
{
	ExprScope *scope = call->base.scope;
	FunctionCallInfo fcinfo = call->fcinfo;
	LaneBuffer *out = expr_buffer(&call->base);
	bool *nulls = expr_nulls(&call->base);
	bool tracked = pgstat_track_functions > fcinfo->flinfo->fn_stats;
	bool any_null = false;
	MemoryContext caller = MemoryContextSwitchTo(scope->row_context->ecxt_per_tuple_memory);

	foreach_row(row, rows)
	{
		PgStat_FunctionCallUsage usage;

		if (row >= scope->row_end)
		{
			any_null = nulls[row] = true;
			continue;
		}
		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < call->nargs; i++)
		{
			fcinfo->args[i].isnull = vector_is_null(call->values[i], row);
			fcinfo->args[i].value = fcinfo->args[i].isnull ? 0 : vector_datum(call->values[i], row);
		}
		fcinfo->isnull = false;
		if (tracked)
			pgstat_init_function_usage(fcinfo, &usage);

		Datum value = FunctionCallInvoke(fcinfo);

		if (tracked)
			pgstat_end_function_usage(&usage, true);
		nulls[row] = fcinfo->isnull;
		any_null |= fcinfo->isnull;
		out->integers[row] = nulls[row] ? 0 : (int64) expr_keep_result(&call->base, value, row);
		ResetExprContext(scope->row_context);
	}
	MemoryContextSwitchTo(caller);
	lanes_publish(out)->nulls = any_null ? nulls : NULL;
	return &out->vector;
}

void
call_load(Call *call, Batch *batch, const Selection *rows)
{
	for (int i = 0; i < call->nargs; i++)
		call->values[i] = expr_eval(call->args[i], batch, rows);
}

/* The rows that the function is called for: `rows` itself, or `scratch`. */
static const Selection *
live_rows(const Call *call, const Selection *rows, Selection *scratch)
{
	for (int i = 0; call->strict && i < call->nargs; i++)
		rows = select_not_null(call->values[i], rows, scratch);
	return rows;
}

static bool
values_are_constant(const Call *call)
{
	for (int i = 0; i < call->nargs; i++)
		if (call->values[i]->form != VECTOR_CONSTANT)
			return false;
	return call->strict;
}

static const KernelFamily *
ready_family(Call *call)
{
	ExprScope *scope = call->base.scope;

	if (call->kernel == NULL)
		return NULL;

	const KernelFamily *family = call->kernel->family;

	if (family->prepare == NULL || call->state_lasts)
		return family;
	if (call->state_scan != scope->scan_number)
	{
		MemoryContext caller = MemoryContextSwitchTo(scope->scan_memory);

		call->state = family->prepare(call);
		call->state_scan = scope->scan_number;
		MemoryContextSwitchTo(caller);
	}
	return call->state != NULL ? family : NULL;
}

static const Vector *
compute(Call *call, const Batch *batch, const Selection *live)
{
	const KernelFamily *family = ready_family(call);
	const Vector *result = NULL;
	Selection passed;

	if (family != NULL && family->eval != NULL)
		result = family->eval(call, live, expr_buffer(&call->base));
	else if (family != NULL && family->select != NULL && family->select(call, live, &passed))
		result = expr_set_verdicts(&call->base, batch, &passed, true);
	if (result == NULL)
		return call_function(call, live);
	call->base.result = *result;
	call->base.result.nulls = NULL;
	return &call->base.result;
}

/* Adds the NULLs of a strict function's arguments to those of its result. */
static void
inherit_nulls(Call *call, const Selection *rows, Vector *result)
{
	for (int i = 0; i < call->nargs; i++)
	{
		const bool *more = call->values[i]->nulls;
		const bool *known = result->nulls;

		if (known == NULL)
			result->nulls = more;
		else if (more != NULL)
		{
			bool *both = expr_nulls(&call->base);

			foreach_row(row, rows)
				both[row] = known[row] | more[row];
			result->nulls = both;
		}
	}
}

const Vector *
call_apply(Call *call, const Batch *batch, const Selection *rows)
{
	Selection scratch;
	const Selection *live = live_rows(call, rows, &scratch);
	bool some_null = live->count < rows->count;
	Vector *result = &call->base.result;

	if (live->count == 0)
		return expr_all_null();
	if (values_are_constant(call))
	{
		scratch.rows[0] = live->rows[0];
		scratch.count = 1;
		lanes_repeat_row(compute(call, batch, &scratch), scratch.rows[0], result);
	}
	else
		*result = *compute(call, batch, live);
	if (some_null)
		inherit_nulls(call, rows, result);
	return result;
}

void
call_filter(Call *call, const Batch *batch, const Selection *rows, bool want, Selection *out)
{
	Selection scratch;
	Selection passed;
	const Selection *live = live_rows(call, rows, &scratch);

	if (live->count == 0)
	{
		out->count = 0;
		return;
	}

	const KernelFamily *family = ready_family(call);

	if (family == NULL || family->select == NULL || values_are_constant(call))
		expr_select_value(call_apply(call, batch, live), live, want, out);
	else if (!family->select(call, live, want ? out : &passed))
		expr_select_value(call_function(call, live), live, want, out);
	else if (!want)
		select_others(&passed, live, out);
}

static const Vector *
call_eval(VectorExpr *node, Batch *batch, const Selection *rows)
{
	call_load((Call *) node, batch, rows);
	return call_apply((Call *) node, batch, rows);
}

static void
call_select(VectorExpr *node, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	call_load((Call *) node, batch, rows);
	call_filter((Call *) node, batch, rows, want, out);
}

Call *
call_from_node(VectorExpr *node)
{
	return node->eval == call_eval ? (Call *) node : NULL;
}

/* Settings that are constants are judged now, so that EXPLAIN can tell whether a kernel runs. */
static bool
kernel_fits(Call *call)
{
	const KernelFamily *family = call->kernel->family;
	bool constant = true;

	for (int i = 0; i < call->nargs; i++)
	{
		VectorExpr *arg = call->args[i];

		if (!(family->setting_args >> i & 1))
			continue;
		if (!arg->invariant)
			return false;
		constant &= IsA(arg->source, Const) && !((Const *) arg->source)->constisnull;
		call->values[i] = &arg->result;
	}
	if (family->accepts != NULL && !family->accepts(call))
		return false;
	if (family->prepare == NULL || !constant)
		return true;
	call->state = family->prepare(call);
	call->state_lasts = true;
	return call->state != NULL;
}

static bool
call_is_harmless(const Call *call, Oid function)
{
	if (call->kernel != NULL)
		return call->kernel->family->harmless &&
		       (call->kernel->family->prepare == NULL || call->state_lasts);

	/* Comparing strings fails for want of a collation. */
	for (int i = 0; i < call->nargs; i++)
		if (!OidIsValid(call->collation) && type_is_collatable(call->types[i]))
			return false;
	return function < FirstGenbkiObjectId && get_func_leakproof(function);
}

Call *
call_create(ExprScope *scope, Expr *source, Oid function, Oid collation, List *args)
{
	Call *call = expr_create(scope, source, sizeof(Call), call_eval);
	int declared;

	call->base.select = call_select;
	call->collation = collation;
	call->result_type = get_func_signature(function, &call->types, &declared);
	call->strict = func_strict(function);
	call->nargs = list_length(args);
	call->args = palloc(call->nargs * sizeof(VectorExpr *));
	call->values = palloc(call->nargs * sizeof(Vector *));
	for (int i = 0; i < call->nargs; i++)
		call->args[i] = expr_compile(scope, list_nth(args, i));

	/* The source may be a NULLIF or a GREATEST, which only use the comparison. */
	if (call->result_type == BOOLOID)
		get_typlenbyval(BOOLOID, &call->base.type_length, &call->base.by_value);

	call->kernel = kernel_find(function);
	if (call->kernel != NULL && !kernel_fits(call))
		call->kernel = NULL;
	if (call->kernel == NULL)
		scope->fallbacks = lappend(scope->fallbacks, source);
	if (declared != call->nargs || !call_is_harmless(call, function))
		scope->hazards++;

	if (scope->parent != NULL)
	{
		FmgrInfo *info = palloc(sizeof(FmgrInfo));

		fmgr_info(function, info);
		fmgr_info_set_expr((Node *) source, info);
		call->fcinfo = palloc(SizeForFunctionCallInfo(call->nargs));
		InitFunctionCallInfoData(*call->fcinfo, info, call->nargs, collation, NULL, NULL);
	}
	return call;
}

void
call_check_permission(const ExprScope *scope, Oid function)
{
	if (scope->parent == NULL)
		return;

	AclResult result = FUNCTION_ACLCHECK(function);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_FUNCTION, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

VectorExpr *
call_compile(ExprScope *scope, Expr *expr)
{
	if (IsA(expr, OpExpr))
		set_opfuncid((OpExpr *) expr);

	Oid function = IsA(expr, OpExpr) ? ((OpExpr *) expr)->opfuncid : ((FuncExpr *) expr)->funcid;
	List *args = IsA(expr, OpExpr) ? ((OpExpr *) expr)->args : ((FuncExpr *) expr)->args;

	if (list_length(args) > FUNC_MAX_ARGS || get_func_retset(function))
		return NULL;
	call_check_permission(scope, function);
	return &call_create(scope, expr, function, exprInputCollation((Node *) expr), args)->base;
}
