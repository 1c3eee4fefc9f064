/*
 * Evaluates expressions on a column's statistics, and estimates the values that were not met from
 * how many were met once or twice, as Chao's estimator does.
 */
#include "plan/sample.h"

#include "plan/constants.h"

#include "access/detoast.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/selfuncs.h"

/* Of the common values and of the histogram; and the rounds of values between the bounds. */
#define MAX_VALUES 128
#define MAX_ROUNDS 8

/* A common value is noted so often that it counts as neither met once nor twice. */
#define COMMON_WEIGHT 3

/* Planning must stay short, also for expressions that no row would have got to. */
#define MAX_OPERATORS 20
#define MAX_RESULT_BYTES 65536

typedef struct Sample
{
	List *exprs; /* over the slot */
	List *states;
	TupleTableSlot *slot;
	ExprContext *context;
	bool gave_up;
	int count;
	uint32 hashes[MAX_VALUES * (COMMON_WEIGHT + 1 + MAX_ROUNDS)];
} Sample;

static bool
is_user_function(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

/* Stops at a second column, and at what may run a user's code. That includes a domain's checks. */
static bool
is_unfit(Node *node, void *column)
{
	if (node == NULL || IsA(node, Const) || IsA(node, CaseTestExpr))
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
			if (*(Var **) column == NULL)
				*(Var **) column = (Var *) node;
			return ((Var *) node)->varattno <= 0 || !equal(node, *(Var **) column);
		case T_FuncExpr:
		case T_OpExpr:
		case T_NullIfExpr:
		case T_ScalarArrayOpExpr:
		case T_CoerceViaIO:
		case T_SubscriptingRef:
			if (exprType(node) >= FirstGenbkiObjectId ||
			    check_functions_in_node(node, is_user_function, NULL))
				return true;
			break;
		case T_List:
		case T_BoolExpr:
		case T_NullTest:
		case T_CaseExpr:
		case T_CaseWhen:
		case T_CoalesceExpr:
		case T_RelabelType:
			break;
		default:
			return true;
	}
	return expression_tree_walker(node, is_unfit, column);
}

Var *
sample_column(Node *expr)
{
	Var *column = NULL;
	QualCost cost;

	if (is_unfit(expr, (void *) &column) || contain_volatile_functions(expr))
		return NULL;
	cost_qual_eval_node(&cost, expr, NULL);
	return cost.per_tuple <= MAX_OPERATORS * cpu_operator_cost ? column : NULL;
}

static Node *
read_from_slot(Node *node, void *context)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, read_from_slot, context);
	return (Node *) makeVar(1, 1, exprType(node), exprTypmod(node), exprCollation(node), 0);
}

static Sample *
create_sample(List *exprs, Node *column)
{
	Sample *sample = palloc0(sizeof(Sample));

	sample->exprs = (List *) read_from_slot((Node *) exprs, NULL);
	fix_opfuncids((Node *) sample->exprs);
	sample->states = ExecInitExprList(sample->exprs, NULL);
	sample->slot =
		MakeSingleTupleTableSlot(ExecTypeFromExprList(list_make1(column)), &TTSOpsVirtual);
	sample->context = CreateStandaloneExprContext();
	sample->context->ecxt_scantuple = sample->slot;
	return sample;
}

static void
add_value(Sample *sample, Datum value, int weight)
{
	uint32 hash = 0;
	ListCell *expr;
	ListCell *state;

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(sample->context);
	ExecClearTuple(sample->slot);
	sample->slot->tts_values[0] = value;
	sample->slot->tts_isnull[0] = false;
	ExecStoreVirtualTuple(sample->slot);
	forboth(expr, sample->exprs, state, sample->gave_up ? NIL : sample->states)
	{
		int16 length;
		bool by_value;
		bool isnull;
		Datum result = ExecEvalExprSwitchContext(lfirst(state), sample->context, &isnull);

		get_typlenbyval(exprType(lfirst(expr)), &length, &by_value);
		sample->gave_up |=
			!isnull && length == -1 && toast_raw_datum_size(result) > MAX_RESULT_BYTES;
		hash = hash_combine(hash, isnull ? 0 : datum_image_hash(result, by_value, length));
	}
	Assert(sample->count + weight <= (int) lengthof(sample->hashes));
	while (weight-- > 0)
		sample->hashes[sample->count++] = hash;
}

static int
stride_of(const AttStatsSlot *values)
{
	return values->nvalues / MAX_VALUES + 1;
}

static int
compare_hashes(const void *a, const void *b)
{
	return (*(const uint32 *) a > *(const uint32 *) b) -
	       (*(const uint32 *) a < *(const uint32 *) b);
}

typedef struct Tally
{
	double distinct;
	double once;
	double twice;
} Tally;

static Tally
take_tally(Sample *sample)
{
	Tally tally = {0};

	qsort(sample->hashes, sample->count, sizeof(uint32), compare_hashes);
	for (int first = 0, end = 0; first < sample->count; first = end)
	{
		while (end < sample->count && sample->hashes[end] == sample->hashes[first])
			end++;
		tally.distinct++;
		tally.once += end - first == 1;
		tally.twice += end - first == 2;
	}
	return tally;
}

/* A hundred bounds cannot tell a year's days from its seconds, so values between them are tried. */
static void
fill_histogram(Sample *sample, const AttStatsSlot *bounds)
{
	Oid type = bounds->valuetype;
	bool narrow = type == INT4OID || type == DATEOID;
	int stride = stride_of(bounds);
	pg_prng_state random;

	if (!narrow && type != INT8OID && type != TIMESTAMPOID && type != TIMESTAMPTZOID)
		return;
	pg_prng_seed(&random, 0);
	for (int round = 0; round < MAX_ROUNDS && take_tally(sample).once > 2; round++)
		for (int i = stride; i < bounds->nvalues; i += stride)
		{
			const Datum *low = &bounds->values[i - stride];
			uint64 from = narrow ? DatumGetInt32(*low) : DatumGetInt64(*low);
			uint64 to = narrow ? DatumGetInt32(low[stride]) : DatumGetInt64(low[stride]);
			int64 value = (int64) (from + pg_prng_uint64_range(&random, 0, to - from));

			add_value(sample, narrow ? Int32GetDatum((int32) value) : Int64GetDatum(value), 1);
		}
}

static SampleCount
count_values(List *exprs, Node *column, HeapTuple statistics)
{
	Sample *sample = create_sample(exprs, column);
	double covered = ((Form_pg_statistic) GETSTRUCT(statistics))->stanullfrac;
	AttStatsSlot common;
	AttStatsSlot bounds;

	get_attstatsslot(&common, statistics, STATISTIC_KIND_MCV, InvalidOid,
	                 ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);
	get_attstatsslot(&bounds, statistics, STATISTIC_KIND_HISTOGRAM, InvalidOid,
	                 ATTSTATSSLOT_VALUES);
	for (int i = 0; common.valuetype == exprType(column) && i < common.nvalues; i++)
	{
		covered += common.numbers[i];
		if (i % stride_of(&common) == 0)
			add_value(sample, common.values[i], stride_of(&common) == 1 ? COMMON_WEIGHT : 1);
	}
	if (bounds.valuetype == exprType(column))
	{
		for (int i = 0; i < bounds.nvalues; i += stride_of(&bounds))
			add_value(sample, bounds.values[i], 1);
		fill_histogram(sample, &bounds);
		covered = 1;
	}

	/* Values that are wide, or have no order, are missing from the statistics. */
	Tally tally = take_tally(sample);
	bool repeats = tally.once < 2 || tally.twice > 0 || tally.once < tally.distinct / 2;

	if (sample->gave_up || sample->count == 0)
		return (SampleCount){1, false};
	return (SampleCount){tally.distinct + tally.once * (tally.once - 1) / (2 * (tally.twice + 1)),
	                     covered > 0.99 && repeats};
}

/* The query's conditions may keep its rows from raising an error that these values do. */
static SampleCount
count_values_safely(List *exprs, Node *column, HeapTuple statistics)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "columnar sample", ALLOCSET_DEFAULT_SIZES);
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	volatile SampleCount count = {1, false};

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		MemoryContextSwitchTo(memory);
		count = count_values(exprs, column, statistics);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	MemoryContextDelete(memory);

	/* A cancel, a timeout or a conflict with recovery is not the expression's doing. */
	if (error != NULL && (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION ||
	                      ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK))
		ReThrowError(error);
	return count;
}

SampleCount
sample_count_values(PlannerInfo *root, List *exprs)
{
	Node *column = (Node *) sample_column(linitial(exprs));
	SampleCount count = {1, false};
	VariableStatData statistics;

	Assert(column != NULL);
	examine_variable(root, column, 0, &statistics);

	/* The estimate would tell of values that the user may not see. */
	if (HeapTupleIsValid(statistics.statsTuple) && statistics.acl_ok && !IsInParallelMode())
		count = count_values_safely(exprs, column, statistics.statsTuple);
	ReleaseVariableStats(statistics);
	return count;
}
