/*
 * From an aggregate's catalog entry to its kernel, its state and its result.
 */
#include "exec/aggregate/function.h"

#include "exec/aggregate/ordered.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "parser/parse_agg.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#define MAX_ALIKE 8

/* The product of this many numerics of 1,000 digits can be squared, with all its decimals. */
#define MAX_BOUNDED_TERMS 8

/* The kernel that stands in for some of the server's transition functions. */
typedef struct KernelEntry
{
	const AggKernel *kernel;
	AggFinal final; /* for an aggregate without a final function */
	Oid functions[MAX_ALIKE];
} KernelEntry;

typedef struct FinalEntry
{
	AggFinal final;
	bool sample;
	bool root;
	Oid functions[MAX_ALIKE];
} FinalEntry;

static const KernelEntry kernels[] = {
	{&agg_count, agg_final_count, {F_INT8INC, F_INT8INC_ANY}},
	{&agg_small_sum,
     agg_final_small_sum,
     {F_INT2_SUM, F_INT4_SUM, F_INT2_AVG_ACCUM, F_INT4_AVG_ACCUM}},
	{&agg_exact_sum, NULL, {F_INT8_AVG_ACCUM, F_NUMERIC_AVG_ACCUM}},
	{&agg_small_moments, NULL, {F_INT2_ACCUM, F_INT4_ACCUM}},
	{&agg_exact_moments, NULL, {F_INT8_ACCUM, F_NUMERIC_ACCUM}},
	{&agg_float_sum, agg_final_float_sum, {F_FLOAT4PL, F_FLOAT8PL}},
	{&agg_float_moments, NULL, {F_FLOAT4_ACCUM, F_FLOAT8_ACCUM}},
	{&agg_regression, NULL, {F_FLOAT8_REGR_ACCUM}},
	{&agg_pair_count, agg_final_count, {F_INT8INC_FLOAT8_FLOAT8}},
	{&agg_integer_min,
     agg_final_value,
     {F_INT2SMALLER, F_INT4SMALLER, F_INT8SMALLER, F_DATE_SMALLER, F_TIME_SMALLER,
      F_TIMESTAMP_SMALLER, F_TIMESTAMPTZ_SMALLER, F_BOOLAND_STATEFUNC}},
	{&agg_integer_max,
     agg_final_value,
     {F_INT2LARGER, F_INT4LARGER, F_INT8LARGER, F_DATE_LARGER, F_TIME_LARGER, F_TIMESTAMP_LARGER,
      F_TIMESTAMPTZ_LARGER, F_BOOLOR_STATEFUNC}},
	{&agg_float_min, agg_final_value, {F_FLOAT4SMALLER, F_FLOAT8SMALLER}},
	{&agg_float_max, agg_final_value, {F_FLOAT4LARGER, F_FLOAT8LARGER}},
	{&agg_numeric_min, agg_final_numeric, {F_NUMERIC_SMALLER}},
	{&agg_numeric_max, agg_final_numeric, {F_NUMERIC_LARGER}},
	{&agg_pick, agg_final_value, {F_TEXT_SMALLER, F_TEXT_LARGER}},
};

static const FinalEntry finals[] = {
	{agg_final_small_avg, false, false, {F_INT8_AVG}},
	{agg_final_exact_sum, false, false, {F_NUMERIC_SUM, F_NUMERIC_POLY_SUM}},
	{agg_final_exact_avg, false, false, {F_NUMERIC_AVG, F_NUMERIC_POLY_AVG}},
	{agg_final_small_variance, false, false, {F_NUMERIC_POLY_VAR_POP}},
	{agg_final_small_variance, true, false, {F_NUMERIC_POLY_VAR_SAMP}},
	{agg_final_small_variance, false, true, {F_NUMERIC_POLY_STDDEV_POP}},
	{agg_final_small_variance, true, true, {F_NUMERIC_POLY_STDDEV_SAMP}},
	{agg_final_exact_variance, false, false, {F_NUMERIC_VAR_POP}},
	{agg_final_exact_variance, true, false, {F_NUMERIC_VAR_SAMP}},
	{agg_final_exact_variance, false, true, {F_NUMERIC_STDDEV_POP}},
	{agg_final_exact_variance, true, true, {F_NUMERIC_STDDEV_SAMP}},
	{agg_final_float_avg, false, false, {F_FLOAT8_AVG}},
	{agg_final_float_variance, false, false, {F_FLOAT8_VAR_POP}},
	{agg_final_float_variance, true, false, {F_FLOAT8_VAR_SAMP}},
	{agg_final_float_variance, false, true, {F_FLOAT8_STDDEV_POP}},
	{agg_final_float_variance, true, true, {F_FLOAT8_STDDEV_SAMP}},
};

typedef struct Implementation
{
	const AggKernel *kernel;
	FinalEntry final;
} Implementation;

static const Implementation generic = {&agg_generic, {.final = agg_final_generic}};

static bool
is_among(Oid function, const Oid *functions)
{
	for (int i = 0; i < MAX_ALIKE && OidIsValid(functions[i]); i++)
		if (functions[i] == function)
			return true;
	return false;
}

static HeapTuple
fetch_row(int cache, Oid function)
{
	HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for aggregate %u", function);
	return row;
}

/* Polymorphic functions other than min and max expect to be called by an Agg node. */
static bool
is_fold(HeapTuple row)
{
	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(row);

	return form->aggtransfn == form->aggcombinefn && !OidIsValid(form->aggfinalfn) &&
	       heap_attisnull(row, Anum_pg_aggregate_agginitval, NULL) &&
	       func_strict(form->aggtransfn) &&
	       (OidIsValid(form->aggsortop) || !IsPolymorphicType(form->aggtranstype));
}

/*
 * Whether a numeric is a sum or product of at most `*terms` values whose digits are limited.
 * Otherwise its square can exceed numeric's range, though not the server's state.
 */
static bool
has_bounded_digits(const Node *expr, int *terms)
{
	Oid function = IsA(expr, OpExpr)     ? ((const OpExpr *) expr)->opfuncid
	               : IsA(expr, FuncExpr) ? ((const FuncExpr *) expr)->funcid
	                                     : InvalidOid;
	const Const *constant = IsA(expr, Const) ? (const Const *) expr : NULL;
	int128 value;
	int scale;

	check_stack_depth();
	if (IsA(expr, OpExpr) &&
	    (function == F_NUMERIC_ADD || function == F_NUMERIC_SUB || function == F_NUMERIC_MUL))
		return has_bounded_digits(linitial(((const OpExpr *) expr)->args), terms) &&
		       has_bounded_digits(lsecond(((const OpExpr *) expr)->args), terms);
	if (--*terms < 0)
		return false;
	if (constant != NULL && !constant->constisnull)
		return scaled_wide_from_numeric(NumericGetDatum(DatumGetNumeric(constant->constvalue)),
		                                &value, &scale);
	return exprTypmod(expr) >= 0 || function == F_NUMERIC_INT2 || function == F_NUMERIC_INT4 ||
	       function == F_NUMERIC_INT8;
}

static Implementation
choose_unordered(const Aggref *aggref, HeapTuple row)
{
	const Implementation fold = {&agg_fold, {.final = agg_final_value}};
	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(row);
	Implementation found = {0};

	/* A partial result is the server's state, which a kernel has only where that is the result. */
	if (aggref->aggfnoid >= FirstGenbkiObjectId ||
	    (DO_AGGSPLIT_SKIPFINAL(aggref->aggsplit) && OidIsValid(form->aggfinalfn)))
		return generic;
	/* Their transition functions depend on the server's version. */
	if (aggref->aggfnoid == F_SUM_INTERVAL)
		return (Implementation){&agg_interval_sum, {.final = agg_final_interval_sum}};
	if (aggref->aggfnoid == F_AVG_INTERVAL)
		return (Implementation){&agg_interval_sum, {.final = agg_final_interval_avg}};
	for (size_t i = 0; i < lengthof(kernels); i++)
		if (is_among(form->aggtransfn, kernels[i].functions))
			found = (Implementation){kernels[i].kernel, {.final = kernels[i].final}};
	if (found.kernel == NULL)
		return is_fold(row) ? fold : generic;
	if (found.kernel == &agg_pick &&
	    (!OidIsValid(aggref->inputcollid) || !get_collation_isdeterministic(aggref->inputcollid)))
		return fold;

	if (form->aggtransfn == F_NUMERIC_ACCUM &&
	    !has_bounded_digits((Node *) linitial_node(TargetEntry, aggref->args)->expr,
	                        &(int){MAX_BOUNDED_TERMS}))
		return generic;
	if (!OidIsValid(form->aggfinalfn))
		return found;
	if (found.kernel == &agg_regression)
		return (Implementation){found.kernel, {.final = agg_final_regression}};
	if (form->aggfinalfn == F_FLOAT8_AVG)
		found.kernel = &agg_float_mean;
	for (size_t i = 0; i < lengthof(finals); i++)
		if (is_among(form->aggfinalfn, finals[i].functions))
			return (Implementation){found.kernel, finals[i]};
	return generic;
}

static Implementation
choose_implementation(const Aggref *aggref, HeapTuple row)
{
	if (aggref->aggfnoid == F_MODE)
		return (Implementation){&agg_mode, {.final = agg_final_mode}};
	if (AGGKIND_IS_ORDERED_SET(((Form_pg_aggregate) GETSTRUCT(row))->aggkind))
		return (Implementation){percentile_kernel(aggref), {.final = agg_final_percentile}};

	Implementation found = choose_unordered(aggref, row);

	/* The server's DISTINCT sorts too, which an aggregate that we do not know may rely on. */
	if (aggref->aggorder != NIL || (aggref->aggdistinct != NIL && found.kernel == &agg_generic))
		return (Implementation){&agg_collect_rows, {.final = agg_final_ordered}};
	return found;
}

const AggKernel *
agg_function_kernel(const Aggref *aggref)
{
	return choose_implementation(aggref, fetch_row(AGGFNOID, aggref->aggfnoid)).kernel;
}

/* For count(DISTINCT (a, b, ...)), a SortGroupClause for each field if all can be hashed. */
static List *
row_field_clauses(const Aggref *aggref)
{
	List *clauses = NIL;
	ListCell *cell;

	if (aggref->aggfnoid != F_COUNT_ANY || aggref->aggdistinct == NIL || aggref->aggorder != NIL)
		return NIL;

	const RowExpr *row = (const RowExpr *) linitial_node(TargetEntry, aggref->args)->expr;

	if (!IsA(row, RowExpr) || row->row_typeid != RECORDOID ||
	    list_length(row->args) > FUNC_MAX_ARGS)
		return NIL;
	foreach(cell, row->args)
	{
		Oid type = exprType(lfirst(cell));
		const TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR);

		/* The server sorts the rows, and fails for a field that it cannot order. */
		if (!OidIsValid(entry->lt_opr) || !OidIsValid(entry->eq_opr) ||
		    !op_hashjoinable(entry->eq_opr, type) ||
		    (type_is_collatable(type) && !OidIsValid(exprCollation(lfirst(cell)))))
			return NIL;

		SortGroupClause *clause = makeNode(SortGroupClause);

		clause->eqop = entry->eq_opr;
		clause->hashable = true;
		clauses = lappend(clauses, clause);
	}
	return clauses;
}

bool
agg_function_counts_rows(const Aggref *aggref)
{
	return row_field_clauses(aggref) != NIL;
}

List *
agg_function_arguments(const Aggref *aggref)
{
	if (agg_function_kernel(aggref) == &agg_collect_words)
		return list_make1(collect_words_source(aggref));
	if (agg_function_counts_rows(aggref))
		return list_copy(castNode(RowExpr, linitial_node(TargetEntry, aggref->args)->expr)->args);
	return get_tlist_exprs(aggref->args, true);
}

List *
agg_function_distinct(const Aggref *aggref, bool small_groups)
{
	if (aggref->aggfnoid == F_MODE)
		return aggref->aggorder;
	if (agg_function_counts_rows(aggref))
		return row_field_clauses(aggref);
	if (aggref->aggdistinct != NIL && agg_function_kernel(aggref) == &agg_collect_rows &&
	    (small_groups || !grouping_is_hashable(aggref->aggdistinct)))
		return NIL;
	return aggref->aggdistinct;
}

AggState *
agg_host_create(EState *estate)
{
	AggState *host = makeNode(AggState);

	host->ss.ps.state = estate;
	host->curaggcontext = CreateWorkExprContext(estate);
	host->tmpcontext = CreateExprContext(estate);
	return host;
}

/* Every argument starts as NULL. */
static FunctionCallInfo
prepare_call(Expr *expr, int nargs, Oid collation, AggState *host)
{
	FunctionCallInfo call = palloc0(SizeForFunctionCallInfo(nargs));
	FmgrInfo *function = palloc(sizeof(FmgrInfo));

	fmgr_info(castNode(FuncExpr, expr)->funcid, function);
	fmgr_info_set_expr((Node *) expr, function);
	InitFunctionCallInfoData(*call, function, nargs, collation, (Node *) host, NULL);
	for (int i = 0; i < nargs; i++)
		call->args[i].isnull = true;
	return call;
}

static Accumulator *
create_accumulator(const Aggref *aggref, HeapTuple row, const AggKernel *kernel, AggState *host)
{
	Accumulator *accumulator = palloc0(sizeof(Accumulator));
	Oid types[FUNC_MAX_ARGS] = {InvalidOid};
	int nargs = get_aggregate_argtypes((Aggref *) aggref, types);
	Expr *transition;

	accumulator->kernel = kernel;
	accumulator->context = host->curaggcontext->ecxt_per_tuple_memory;
	accumulator->input_type = nargs > 0 ? getBaseType(types[0]) : InvalidOid;
	accumulator->state_length = -1;
	if (kernel == &agg_mode)
		mode_prepare(accumulator, aggref);
	if (kernel != &agg_generic && kernel != &agg_fold && kernel != &agg_pick)
		return accumulator;

	get_typlenbyval(aggref->aggtranstype, &accumulator->state_length, &accumulator->state_by_value);
	build_aggregate_transfn_expr(
		types, nargs, 0, aggref->aggvariadic, aggref->aggtranstype, aggref->inputcollid,
		((Form_pg_aggregate) GETSTRUCT(row))->aggtransfn, InvalidOid, &transition, NULL);
	accumulator->call = prepare_call(transition, nargs + 1, aggref->inputcollid, host);
	if (kernel == &agg_generic)
		agg_generic_prepare(accumulator, row, nargs);
	return accumulator;
}

Accumulator *
agg_function_accumulator(const Aggref *aggref, AggState *host)
{
	HeapTuple row = fetch_row(AGGFNOID, aggref->aggfnoid);

	return create_accumulator(aggref, row, choose_implementation(aggref, row).kernel, host);
}

static void
check_execute(Oid function, Oid role, ObjectType kind)
{
	if (!OidIsValid(function))
		return;

	AclResult result = FUNCTION_ACLCHECK_AS(function, role);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, kind, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

/* The function that turns a state into the call's result, if any. */
static Oid
last_function(const Aggref *aggref, Form_pg_aggregate form)
{
	if (!DO_AGGSPLIT_SKIPFINAL(aggref->aggsplit))
		return form->aggfinalfn;
	return aggref->aggtranstype == INTERNALOID ? form->aggserialfn : InvalidOid;
}

static FunctionCallInfo
prepare_last_call(const Aggref *aggref, Form_pg_aggregate form, AggState *host)
{
	Oid types[FUNC_MAX_ARGS];
	int nargs = get_aggregate_argtypes((Aggref *) aggref, types);
	Expr *expr;

	if (DO_AGGSPLIT_SKIPFINAL(aggref->aggsplit))
	{
		build_aggregate_serialfn_expr(form->aggserialfn, &expr);
		return prepare_call(expr, 1, InvalidOid, host);
	}
	nargs = form->aggfinalextra ? nargs + 1 : 1;
	build_aggregate_finalfn_expr(types, nargs, aggref->aggtranstype, aggref->aggtype,
	                             aggref->inputcollid, form->aggfinalfn, &expr);
	return prepare_call(expr, nargs, aggref->inputcollid, host);
}

static AggResult *
create_result(const Aggref *aggref, Form_pg_aggregate form, FinalEntry final,
              const Accumulator *accumulator, AggState *host)
{
	AggResult *result = palloc0(sizeof(AggResult));

	result->accumulator = accumulator;
	result->final = final.final;
	result->sample = final.sample;
	result->root = final.root;
	get_typlenbyval(aggref->aggtype, &result->length, &result->by_value);
	if ((result->final == agg_final_generic || result->final == agg_final_regression) &&
	    OidIsValid(last_function(aggref, form)))
		result->call = prepare_last_call(aggref, form, host);
	return result;
}

/* The sorted rows go through the aggregate's own functions. */
static void
prepare_ordered(AggResult *result, const Aggref *aggref, HeapTuple row, EState *estate)
{
	AggState *host = agg_host_create(estate);
	const Accumulator *plain = create_accumulator(aggref, row, &agg_generic, host);

	ordered_prepare(
		result, aggref,
		create_result(aggref, (Form_pg_aggregate) GETSTRUCT(row), generic.final, plain, host),
		host);
}

AggResult *
agg_function_result(const Aggref *aggref, const Accumulator *accumulator, AggState *host)
{
	HeapTuple row = fetch_row(AGGFNOID, aggref->aggfnoid);
	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(row);
	Oid owner = ((Form_pg_proc) GETSTRUCT(fetch_row(PROCOID, aggref->aggfnoid)))->proowner;
	FinalEntry final = choose_implementation(aggref, row).final;

	check_execute(aggref->aggfnoid, GetUserId(), OBJECT_AGGREGATE);
	check_execute(last_function(aggref, form), owner, OBJECT_FUNCTION);
	check_execute(form->aggtransfn, owner, OBJECT_FUNCTION);

	AggResult *result = create_result(aggref, form, final, accumulator, host);

	if (result->final == agg_final_ordered)
		prepare_ordered(result, aggref, row, host->ss.ps.state);
	else if (result->final == agg_final_percentile)
		percentile_prepare(result, aggref, host);
	return result;
}
