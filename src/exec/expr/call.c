/*
 * Calls of functions and operators on argument vectors: by a kernel where there is one that can do
 * the batch, and else by calling the real function for each row.
 */
#include "exec/expr/call.h"

#include "exec/expr/rewrite.h"
#include "vector/builder.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "pgstat.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

static const Vector *
run_function(Call *call, const Selection *rows)
{
	CallNode *node = (CallNode *) ((char *) call - offsetof(CallNode, call));
	ExprScope *scope = node->base.scope;
	FunctionCallInfo fcinfo = node->fcinfo;
	LaneBuffer *out = expr_buffer(&node->base);
	bool *nulls = expr_nulls(&node->base);
	bool tracked = pgstat_track_functions > fcinfo->flinfo->fn_stats;
	bool any_null = false;
	Size bytes = 0;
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
		for (int i = 0; i < node->call.nargs; i++)
		{
			fcinfo->args[i].isnull = vector_is_null(node->call.values[i], row);
			fcinfo->args[i].value =
				fcinfo->args[i].isnull ? 0 : vector_datum(node->call.values[i], row);
		}
		fcinfo->isnull = false;
		if (tracked)
			pgstat_init_function_usage(fcinfo, &usage);

		Datum value = FunctionCallInvoke(fcinfo);

		if (tracked)
			pgstat_end_function_usage(&usage, true);
		nulls[row] = fcinfo->isnull;
		any_null |= fcinfo->isnull;
		out->integers[row] =
			nulls[row] ? 0 : (int64) expr_keep_result(&node->base, value, row, &bytes);
		ResetExprContext(scope->row_context);
	}
	MemoryContextSwitchTo(caller);
	lanes_publish(out)->nulls = any_null ? nulls : NULL;
	return &out->vector;
}

void
call_load(CallNode *node, Batch *batch, const Selection *rows)
{
	for (int i = 0; i < node->call.nargs; i++)
		node->call.values[i] = expr_eval(node->args[i], batch, rows);
}

/* The rows that the function is called for: `rows` itself, or `scratch`. */
static const Selection *
live_rows(const CallNode *node, const Selection *rows, Selection *scratch)
{
	for (int i = 0; node->strict && i < node->call.nargs; i++)
		rows = select_not_null(node->call.values[i], rows, scratch);
	return rows;
}

static bool
values_are_constant(const CallNode *node)
{
	for (int i = 0; i < node->call.nargs; i++)
		if (node->call.values[i]->form != VECTOR_CONSTANT)
			return false;
	return node->strict;
}

static const KernelFamily *
ready_family(CallNode *node)
{
	ExprScope *scope = node->base.scope;

	if (node->call.kernel == NULL)
		return NULL;

	const KernelFamily *family = node->call.kernel->family;

	if (family->prepare == NULL || node->state_lasts)
		return family;
	if (node->state_scan != scope->scan_number)
	{
		MemoryContext caller = MemoryContextSwitchTo(scope->scan_memory);

		node->call.state = family->prepare(&node->call);
		node->state_scan = scope->scan_number;
		MemoryContextSwitchTo(caller);
	}
	return node->call.state != NULL ? family : NULL;
}

static const Vector *
compute(CallNode *node, const Batch *batch, const Selection *live)
{
	const KernelFamily *family = ready_family(node);
	const Vector *result = NULL;
	Selection passed;

	MemoryContext caller = MemoryContextSwitchTo(node->base.scope->batch_memory);

	if (family != NULL && family->eval != NULL)
		result = family->eval(&node->call, live, expr_buffer(&node->base));
	else if (family != NULL && family->select != NULL && family->select(&node->call, live, &passed))
		result = expr_set_verdicts(&node->base, batch, &passed, true);
	MemoryContextSwitchTo(caller);
	if (result == NULL)
		return run_function(&node->call, live);
	node->base.result = *result;
	if (!family->returns_nulls)
		node->base.result.nulls = NULL;
	return &node->base.result;
}

/* Adds the NULLs of a strict function's arguments to those of its result. */
static void
inherit_nulls(CallNode *node, const Selection *rows, Vector *result)
{
	for (int i = 0; i < node->call.nargs; i++)
	{
		const bool *more = node->call.values[i]->nulls;
		const bool *known = result->nulls;

		if (known == NULL)
			result->nulls = more;
		else if (more != NULL)
		{
			bool *both = expr_nulls(&node->base);

			foreach_row(row, rows)
				both[row] = known[row] | more[row];
			result->nulls = both;
		}
	}
}

static const Vector *
call_apply(CallNode *node, const Batch *batch, const Selection *rows)
{
	Selection scratch;
	const Selection *live = live_rows(node, rows, &scratch);
	bool some_null = live->count < rows->count;
	Vector *result = &node->base.result;

	if (live->count == 0)
		return expr_all_null();
	if (values_are_constant(node))
	{
		scratch.rows[0] = live->rows[0];
		scratch.count = 1;
		lanes_repeat_row(compute(node, batch, &scratch), scratch.rows[0], result);
	}
	else
		*result = *compute(node, batch, live);
	if (some_null)
		inherit_nulls(node, rows, result);
	return result;
}

void
call_filter(CallNode *node, const Batch *batch, const Selection *rows, bool want, Selection *out)
{
	Selection scratch;
	Selection passed;
	const Selection *live = live_rows(node, rows, &scratch);

	if (live->count == 0)
	{
		out->count = 0;
		return;
	}

	const KernelFamily *family = ready_family(node);

	if (family == NULL || family->select == NULL || values_are_constant(node))
		expr_select_value(call_apply(node, batch, live), live, want, out);
	else if (!family->select(&node->call, live, want ? out : &passed))
		expr_select_value(run_function(&node->call, live), live, want, out);
	else if (!want)
		select_others(&passed, live, out);
}

/* As call_load(), but leaves columns as they are stored. Returns whether one is toasted. */
static bool
load_stored(CallNode *node, Batch *batch, const Selection *rows)
{
	bool toasted = false;

	for (int i = 0; i < node->call.nargs; i++)
	{
		node->call.values[i] = expr_eval_stored(node->args[i], batch, rows);
		toasted |= node->call.values[i]->toasted;
	}
	return toasted;
}

/* Takes the rows of a result, which the node's next evaluation overwrites. */
static void
merge_results(VectorBuilder *merged, const Vector *results, const Selection *rows)
{
	foreach_row(row, rows)
		vector_builder_set_from(merged, row, results, row);
}

/*
 * Rows with a toasted argument go to the real function, which fetches no more of the value than it
 * needs, and frees it. The others still get the kernel.
 */
static const Vector *
apply_to_toasted(CallNode *node, const Batch *batch, const Selection *rows)
{
	bool is_toasted[VECTOR_SIZE];
	Selection scratch;
	Selection toasted;
	Selection others;
	const Selection *live = live_rows(node, rows, &scratch);

	memset(is_toasted, false, sizeof(is_toasted));
	for (int i = 0; i < node->call.nargs; i++)
		foreach_row(row, live)
			is_toasted[row] |= vector_toasted_bytes(node->call.values[i], row) > 0;
	select_flagged(is_toasted, true, rows, &toasted);
	select_flagged(is_toasted, false, rows, &others);
	if (toasted.count == 0)
		return call_apply(node, batch, rows);
	if (others.count == 0)
		return run_function(&node->call, rows);
	if (node->merged == NULL)
		memset(
			expr_allocate_buffer(node->base.scope, (void *) &node->merged, sizeof(VectorBuilder)),
			0, sizeof(VectorBuilder));
	vector_builder_begin(node->merged);
	merge_results(node->merged, call_apply(node, batch, &others), &others);
	merge_results(node->merged, run_function(&node->call, &toasted), &toasted);

	MemoryContext caller = MemoryContextSwitchTo(node->base.scope->batch_memory);
	const Vector *result = vector_builder_finish(node->merged, rows);

	MemoryContextSwitchTo(caller);
	return result;
}

static const Vector *
call_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	CallNode *node = (CallNode *) base;

	if (unlikely(load_stored(node, batch, rows)))
		return apply_to_toasted(node, batch, rows);
	return call_apply(node, batch, rows);
}

static void
call_select(VectorExpr *base, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	CallNode *node = (CallNode *) base;

	if (unlikely(load_stored(node, batch, rows)))
		expr_select_value(apply_to_toasted(node, batch, rows), rows, want, out);
	else
		call_filter(node, batch, rows, want, out);
}

CallNode *
call_from_node(VectorExpr *node)
{
	return node->eval == call_eval ? (CallNode *) node : NULL;
}

int
call_compared_column(const CallNode *node)
{
	if (node->call.kernel == NULL || node->call.kernel->family != &kernels_compare)
		return -1;
	for (int i = 0; i < 2; i++)
		if (IsA(node->args[i]->source, Var) && node->args[1 - i]->invariant)
			return i;
	return -1;
}

/* Settings that are constants are judged now, so that EXPLAIN can tell whether a kernel runs. */
static bool
kernel_fits(CallNode *node)
{
	const KernelFamily *family = node->call.kernel->family;
	bool constant = true;

	for (int i = 0; i < node->call.nargs; i++)
	{
		VectorExpr *arg = node->args[i];

		node->call.invariant_args |= arg->invariant << i;
		node->call.constant_args |= IsA(arg->source, Const) << i;
		if (!(family->setting_args >> i & 1))
			continue;
		if (!arg->invariant)
			return false;
		constant &= IsA(arg->source, Const) && !((Const *) arg->source)->constisnull;
		node->call.values[i] = &arg->result;
	}
	if (family->accepts != NULL && !family->accepts(&node->call))
		return false;
	if (family->prepare == NULL || !constant)
		return true;
	node->call.state = family->prepare(&node->call);
	node->state_lasts = true;
	return node->call.state != NULL;
}

static bool
call_is_nothrow(const CallNode *node, Oid function)
{
	if (node->call.kernel != NULL)
		return node->call.kernel->family->nothrow &&
		       (node->call.kernel->family->prepare == NULL || node->state_lasts);

	/* Comparing strings fails for want of a collation. */
	for (int i = 0; i < node->call.nargs; i++)
		if (!OidIsValid(node->call.collation) && type_is_collatable(node->call.types[i]))
			return false;
	return function < FirstGenbkiObjectId && get_func_leakproof(function);
}

/* `args` are compiled. */
static CallNode *
call_bind(ExprScope *scope, Expr *source, Oid function, Oid collation, List *args)
{
	CallNode *node = expr_create(scope, source, sizeof(CallNode), call_eval);
	int declared;

	node->base.select = call_select;
	node->call.run_function = run_function;
	node->call.collation = collation;
	node->call.result_type = get_func_signature(function, &node->call.types, &declared);
	node->strict = func_strict(function);
	node->call.nargs = list_length(args);
	node->args = palloc(node->call.nargs * sizeof(VectorExpr *));
	node->call.values = palloc(node->call.nargs * sizeof(Vector *));
	for (int i = 0; i < node->call.nargs; i++)
		node->args[i] = list_nth(args, i);
	if (declared == 1 && node->call.types[0] == ANYELEMENTOID)
		node->call.types[0] = get_call_expr_argtype((Node *) source, 0);

	/* The call may be only a step of its source: the comparison of a NULLIF, half of a cast. */
	if (node->call.result_type == BOOLOID || node->call.result_type == CSTRINGOID)
		get_typlenbyval(node->call.result_type, &node->base.type_length, &node->base.by_value);

	node->call.kernel = kernel_find(function);
	if (node->call.kernel != NULL && !kernel_fits(node))
		node->call.kernel = NULL;
	if (node->call.kernel == NULL)
		scope->fallbacks = lappend(scope->fallbacks, source);
	if (declared != node->call.nargs || !call_is_nothrow(node, function))
		scope->hazards++;

	if (scope->parent != NULL)
	{
		FmgrInfo *info = palloc(sizeof(FmgrInfo));

		fmgr_info(function, info);
		fmgr_info_set_expr((Node *) source, info);
		node->fcinfo = palloc(SizeForFunctionCallInfo(node->call.nargs));
		InitFunctionCallInfoData(*node->fcinfo, info, node->call.nargs, collation, NULL, NULL);
	}
	return node;
}

CallNode *
call_create(ExprScope *scope, Expr *source, Oid function, Oid collation, List *args)
{
	List *compiled = NIL;
	ListCell *cell;

	foreach(cell, args)
		compiled = lappend(compiled, expr_compile(scope, lfirst(cell)));
	return call_bind(scope, source, function, collation, compiled);
}

VectorExpr *
cast_compile(ExprScope *scope, CoerceViaIO *cast)
{
	Oid output;
	Oid input;
	Oid parameter;
	bool is_varlena;

	getTypeOutputInfo(exprType((Node *) cast->arg), &output, &is_varlena);
	getTypeInputInfo(cast->resulttype, &input, &parameter);

	/* Other functions may see NULLs, or read arguments that they do not declare. */
	if (output >= FirstGenbkiObjectId || input >= FirstGenbkiObjectId || !func_strict(output) ||
	    !func_strict(input))
		return NULL;

	Const *type =
		makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(parameter), false, true);
	Const *typmod =
		makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(-1), false, true);
	List *args =
		list_make3(call_create(scope, &cast->xpr, output, InvalidOid, list_make1(cast->arg)),
	               expr_compile(scope, &type->xpr), expr_compile(scope, &typmod->xpr));

	return &call_bind(scope, &cast->xpr, input, InvalidOid,
	                  list_truncate(args, get_func_nargs(input)))
	            ->base;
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

	Expr *joined =
		function == F_CONCAT && IsA(expr, FuncExpr) ? rewrite_concat((FuncExpr *) expr) : NULL;

	if (joined != NULL)
		return expr_compile(scope, joined);

	CallNode *node = call_create(scope, expr, function, exprInputCollation((Node *) expr), args);

	if (scope->parent == NULL || scope->per_entry)
		return &node->base;
	return entries_pair_arguments(&node->base, node->args, node->call.nargs);
}
