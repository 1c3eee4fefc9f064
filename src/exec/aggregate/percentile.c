/*
 * Turns fractions into ranks, and the values of those ranks into percentiles.
 */
#include "exec/aggregate/ordered.h"

#include "exec/aggregate/group_sort.h"
#include "exec/aggregate/rank.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include <math.h>

typedef struct PercentileKind
{
	Oid function;
	bool continuous;
	bool array;
} PercentileKind;

static const PercentileKind kinds[] = {
	{F_PERCENTILE_CONT_FLOAT8_FLOAT8, true, false},
	{F_PERCENTILE_CONT_FLOAT8_INTERVAL, true, false},
	{F_PERCENTILE_CONT__FLOAT8_FLOAT8, true, true},
	{F_PERCENTILE_CONT__FLOAT8_INTERVAL, true, true},
	{F_PERCENTILE_DISC_FLOAT8_ANYELEMENT, false, false},
	{F_PERCENTILE_DISC__FLOAT8_ANYELEMENT, false, true},
};

typedef struct Percentile
{
	const PercentileKind *kind;
	const Accumulator *accumulator;
	const FormData_pg_attribute *type; /* of the values */
	ExprState *fractions;
	ExprContext *context; /* also for one group's garbage */
	GroupSort *sort;      /* NULL for words */
	bool descending;      /* of words */
} Percentile;

/* A percentile lies `weight` of the way from one value to the next. */
typedef struct Neighbours
{
	Datum low;
	Datum high;
	double weight;
} Neighbours;

/* Sorted rows on their way past the picks. */
typedef struct Passage
{
	const Percentile *call;
	int64 rank;
	const Pick *next;
	const Pick *end;
} Passage;

static const PercentileKind *
find_kind(const Aggref *aggref)
{
	for (Size i = 0; i < lengthof(kinds); i++)
		if (kinds[i].function == aggref->aggfnoid)
			return &kinds[i];
	return NULL;
}

static bool
is_sorted_by(const Aggref *aggref, bool descending)
{
	const TypeCacheEntry *type =
		lookup_type_cache(exprType((Node *) linitial_node(TargetEntry, aggref->args)->expr),
	                      TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	return linitial_node(SortGroupClause, aggref->aggorder)->sortop ==
	       (descending ? type->gt_opr : type->lt_opr);
}

const AggKernel *
percentile_kernel(const Aggref *aggref)
{
	if (find_kind(aggref) == NULL)
		return NULL;
	if (collect_has_words(linitial_node(TargetEntry, aggref->args)->expr) &&
	    (is_sorted_by(aggref, false) || is_sorted_by(aggref, true)))
		return &agg_collect_words;
	return &agg_collect_values;
}

void
percentile_prepare(AggResult *result, const Aggref *aggref, AggState *host)
{
	Percentile *call = palloc0(sizeof(Percentile));

	call->kind = find_kind(aggref);
	call->accumulator = result->accumulator;
	call->type = TupleDescAttr(ExecTypeFromTL(aggref->args), 0);
	call->fractions = ExecInitExpr(linitial(aggref->aggdirectargs), NULL);
	call->context = CreateExprContext(host->ss.ps.state);
	if (call->accumulator->kernel == &agg_collect_words)
		call->descending = is_sorted_by(aggref, true);
	else
		call->sort = group_sort_create(aggref, call->accumulator);
	result->extra = call;
}

static void
check_fraction(double fraction)
{
	if (!(fraction >= 0 && fraction <= 1))
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
		                errmsg("percentile value %g is not between 0 and 1", fraction)));
}

/* Writes the picks that a fraction of `count` values needs, and returns their number. */
static int
add_picks(const Percentile *call, double fraction, int64 count, Neighbours *around, Pick *picks)
{
	check_fraction(fraction);

	double place = call->kind->continuous ? fraction * (double) (count - 1)
	                                      : Max(ceil(fraction * (double) count) - 1, 0);
	int64 rank = (int64) place;

	around->weight = place - (double) rank;
	picks[0] = (Pick){call->descending ? count - 1 - rank : rank, &around->low};
	picks[1] = (Pick){picks[0].rank + (call->descending ? -1 : 1), &around->high};
	return around->weight > 0 ? 2 : 1;
}

static int
compare_picks(const void *a, const void *b)
{
	int64 distance = ((const Pick *) a)->rank - ((const Pick *) b)->rank;

	return (distance > 0) - (distance < 0);
}

static void
pass_rows(void *arg, const AggInput *sorted)
{
	Passage *passage = arg;
	const FormData_pg_attribute *type = passage->call->type;
	int64 first = passage->rank;

	passage->rank += sorted->count;
	for (; passage->next < passage->end && passage->next->rank < passage->rank; passage->next++)
	{
		Datum value = vector_datum(sorted->args[0], sorted->rows[passage->next->rank - first]);

		*passage->next->result = datumCopy(value, type->attbyval, type->attlen);
	}
}

static void
pick_values(const Percentile *call, const Collection *collection, Pick *picks, int npicks)
{
	qsort(picks, npicks, sizeof(Pick), compare_picks);
	if (call->sort != NULL)
	{
		group_sort_visit(call->sort, collection, pass_rows,
		                 &(Passage){call, 0, picks, picks + npicks});
		return;
	}
	rank_pick_words(call->accumulator, collection, picks, npicks);
	for (int p = 0; p < npicks; p++)
		*picks[p].result =
			collect_word_value(call->accumulator, *picks[p].result, call->type->atttypid);
}

/* By the server's operations, in its order, for its rounding. */
static Datum
interpolate(const Percentile *call, const Neighbours *around)
{
	if (around->weight == 0)
		return around->low;
	if (call->type->atttypid == FLOAT8OID)
	{
		double low = DatumGetFloat8(around->low);

		return Float8GetDatum(low + around->weight * (DatumGetFloat8(around->high) - low));
	}

	Datum gap = DirectFunctionCall2(interval_mi, around->high, around->low);

	return DirectFunctionCall2(
		interval_pl, DirectFunctionCall2(interval_mul, gap, Float8GetDatum(around->weight)),
		around->low);
}

static Datum
one_percentile(const Percentile *call, const Collection *collection, double fraction)
{
	Neighbours around = {0};
	Pick picks[2];

	pick_values(call, collection, picks,
	            add_picks(call, fraction, collection->count, &around, picks));
	return interpolate(call, &around);
}

/* In the shape of the array of fractions. */
static Datum
all_percentiles(const Percentile *call, const Collection *collection, ArrayType *fractions)
{
	const FormData_pg_attribute *type = call->type;
	Datum *values;
	bool *nulls;
	int count;
	int npicks = 0;

	deconstruct_array(fractions, FLOAT8OID, sizeof(float8), true, TYPALIGN_DOUBLE, &values, &nulls,
	                  &count);

	Neighbours *around = palloc0(count * sizeof(Neighbours));
	Pick *picks = palloc((Size) 2 * count * sizeof(Pick));

	for (int i = 0; i < count; i++)
		if (!nulls[i])
			npicks += add_picks(call, DatumGetFloat8(values[i]), collection->count, &around[i],
			                    picks + npicks);
	pick_values(call, collection, picks, npicks);
	for (int i = 0; i < count; i++)
		values[i] = interpolate(call, &around[i]);
	return PointerGetDatum(construct_md_array(
		values, nulls, ARR_NDIM(fractions), ARR_DIMS(fractions), ARR_LBOUND(fractions),
		type->atttypid, type->attlen, type->attbyval, type->attalign));
}

void
agg_final_percentile(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const Percentile *call = result->extra;
	const Collection *collection = state;
	MemoryContext caller = MemoryContextSwitchTo(call->context->ecxt_per_tuple_memory);
	bool isnull;
	Datum value = ExecEvalExpr(call->fractions, call->context, &isnull);

	/* The server checks a single fraction even if there are no values. */
	if (!isnull && !call->kind->array)
		check_fraction(DatumGetFloat8(value));
	isnull |= collection->count == 0;
	if (!isnull)
		value = call->kind->array ? all_percentiles(call, collection, DatumGetArrayTypeP(value))
		                          : one_percentile(call, collection, DatumGetFloat8(value));
	MemoryContextSwitchTo(caller);
	if (isnull)
		vector_builder_set_null(out, row);
	else if (result->by_value)
		vector_builder_set_datum(out, row, vector_normalize_datum(value, result->length));
	else
		vector_builder_set_datum(out, row, datumCopy(value, false, result->length));
	ResetExprContext(call->context);
}
