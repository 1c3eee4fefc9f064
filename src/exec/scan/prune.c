/*
 * Judges a scan's quals against zone maps, dictionaries and bloom filters.
 */
#include "exec/scan/prune.h"

#include "exec/expr/effects.h"
#include "exec/expr/field.h"
#include "exec/kernel/ordered.h"
#include "exec/node/quals.h"

#include "access/stratnum.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/* With more values than this, a lookup of each costs about what reading the rows does. */
#define MAX_SEARCHED_VALUES 256

Pruner *
pruner_create(PlanState *parent, List *scan_tlist)
{
	Pruner *pruner = palloc0(sizeof(Pruner));
	int movable = quals_count_movable(parent);
	ListCell *cell;

	pruner->parent = parent;
	pruner->values =
		AllocSetContextCreate(CurrentMemoryContext, "columnar pruning", ALLOCSET_SMALL_SIZES);
	pruner->bounds =
		AllocSetContextCreate(CurrentMemoryContext, "columnar bounds", ALLOCSET_SMALL_SIZES);
	foreach(cell, parent->plan->qual)
		pruner->tests = lappend(pruner->tests, foreach_current_index(cell) < movable
		                                           ? prune_compile(lfirst(cell), scan_tlist)
		                                           : NULL);
	return pruner;
}

static void
forget_values(List *tests)
{
	ListCell *cell;

	foreach(cell, tests)
	{
		ZoneTest *test = lfirst(cell);

		if (test == NULL)
			continue;
		test->evaluated = false;
		forget_values(test->parts);
	}
}

void
pruner_rescan(Pruner *pruner)
{
	forget_values(pruner->tests);
	MemoryContextReset(pruner->values);
}

static Datum
keep_value(Datum value, int16 length, bool by_value)
{
	if (by_value)
		return vector_normalize_datum(value, length);
	return length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
	                    : datumCopy(value, false, length);
}

static int
compare_values(const void *a, const void *b, void *type)
{
	return column_type_compare(type, *(const Datum *) a, *(const Datum *) b);
}

static void
keep_elements(ZoneTest *test, ArrayType *array)
{
	ColumnType type = test->type;
	bool *nulls;
	int count;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &type.length, &type.by_value, &type.alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), type.length, type.by_value, type.alignment,
	                  &test->values, &nulls, &count);
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			test->values[test->count++] = test->values[i];
	qsort_arg(test->values, test->count, sizeof(Datum), compare_values, &type);
}

/* Keeps the first string with the pattern's prefix and, if there is one, the first past them. */
static void
keep_prefix_range(ZoneTest *test, const text *pattern)
{
	char *bytes = text_to_cstring(pattern);
	int length = (int) strcspn(bytes, test->kind == TEST_LIKE ? "%_\\" : "");

	test->values[test->count++] = PointerGetDatum(cstring_to_text_with_len(bytes, length));
	while (length > 0 && (uint8) bytes[length - 1] == PG_UINT8_MAX)
		length--;
	if (length == 0)
		return;
	bytes[length - 1] = (char) ((uint8) bytes[length - 1] + 1);
	test->values[test->count++] = PointerGetDatum(cstring_to_text_with_len(bytes, length));
}

static Const *
evaluate_operand(const Pruner *pruner, ExprState *state)
{
	Oid type = exprType((Node *) state->expr);
	int16 length;
	bool by_value;
	bool isnull;
	Datum value = ExecEvalExpr(state, pruner->parent->ps_ExprContext, &isnull);

	get_typlenbyval(type, &length, &by_value);
	return makeConst(type, -1, InvalidOid, length, isnull ? 0 : keep_value(value, length, by_value),
	                 isnull, by_value);
}

static void
keep_values(ZoneTest *test, const Const *operand)
{
	test->count = 0;
	test->values = palloc(2 * sizeof(Datum));
	if (operand->constisnull)
		return;
	if (test->kind == TEST_COMPARE)
		test->values[test->count++] = operand->constvalue;
	else if (test->kind == TEST_IN)
		keep_elements(test, DatumGetArrayTypeP(operand->constvalue));
	else
		keep_prefix_range(test, DatumGetTextPP(operand->constvalue));
}

static void
evaluate_operands(const Pruner *pruner, ZoneTest *test)
{
	MemoryContext caller = MemoryContextSwitchTo(pruner->parent->state->es_query_cxt);
	List *parameters = NIL;
	ListCell *cell;

	if (test->operand_states == NIL)
		test->operand_states = ExecInitExprList(test->operands, pruner->parent);
	MemoryContextSwitchTo(pruner->values);
	for_each_from(cell, test->operand_states, 1)
		parameters = lappend(parameters, evaluate_operand(pruner, lfirst(cell)));
	if (parameters != NIL)
		ordered_calls_bind(test->calls, parameters);
	keep_values(test, evaluate_operand(pruner, linitial(test->operand_states)));
	test->evaluated = true;
	MemoryContextSwitchTo(caller);
}

static int
compare_bound(const ZoneTest *test, Datum bound, Datum value)
{
	if (test->compare == NULL)
		return column_type_compare(&test->type, bound, value);
	return DatumGetInt32(FunctionCall2(test->compare, bound, value));
}

/* Moves a date or timestamp outward, to infinity if need be. */
static Datum
widen_bound(const ZoneTest *test, Datum bound, int64 by)
{
	int64 value = (int64) bound;

	if (by == 0)
		return bound;
	if (test->type.length == sizeof(DateADT))
	{
		if (IS_VALID_DATE(value) && IS_VALID_DATE(value + by))
			return DateADTGetDatum((DateADT) (value + by));
		return DateADTGetDatum(by < 0 ? DATEVAL_NOBEGIN : DATEVAL_NOEND);
	}
	if (IS_VALID_TIMESTAMP(value) && IS_VALID_TIMESTAMP(value + by))
		return Int64GetDatum(value + by);
	return Int64GetDatum(by < 0 ? DT_NOBEGIN : DT_NOEND);
}

static Verdict
verdict_of(bool none, bool all)
{
	if (none)
		return VERDICT_NONE;
	return all ? VERDICT_ALL : VERDICT_SOME;
}

/* How many of the values lie below `bound`, or with `or_equal` not above it. */
static int
count_below(const ZoneTest *test, Datum bound, bool or_equal)
{
	int low = 0;
	int high = test->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		int order = compare_bound(test, bound, test->values[middle]);

		if (order > 0 || (or_equal && order == 0))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static Verdict
judge_equality(const ZoneTest *test, const ZoneView *view, Datum min, Datum max)
{
	int first = count_below(test, min, false);
	int count = count_below(test, max, true) - first;

	if (count <= 0)
		return VERDICT_NONE;
	if (compare_bound(test, min, test->values[first]) == 0 &&
	    compare_bound(test, max, test->values[first]) == 0)
		return VERDICT_ALL;
	if (test->searchable && !test->negated && count <= MAX_SEARCHED_VALUES &&
	    !zone_view_may_contain(view, test->column, test->values + first, count))
		return VERDICT_NONE;
	return VERDICT_SOME;
}

/* The verdict on the rows that are not NULL. */
static Verdict
judge_bounds(const ZoneTest *test, const ZoneView *view, const Datum *bounds)
{
	Datum min = widen_bound(test, bounds[0], -test->slack);
	Datum max = widen_bound(test, bounds[1], test->slack);

	if (test->strategy == BTEqualStrategyNumber)
	{
		Verdict equal = judge_equality(test, view, min, max);

		return test->negated ? verdict_of(equal == VERDICT_ALL, equal == VERDICT_NONE) : equal;
	}

	int low = compare_bound(test, min, test->values[0]);
	int high = compare_bound(test, max, test->values[0]);

	switch (test->strategy)
	{
		case BTLessStrategyNumber:
			return verdict_of(low >= 0, high < 0);
		case BTLessEqualStrategyNumber:
			return verdict_of(low > 0, high <= 0);
		case BTGreaterEqualStrategyNumber:
			return verdict_of(high < 0, low >= 0);
		case BTGreaterStrategyNumber:
			return verdict_of(high <= 0, low > 0);
		default:
			return verdict_of(
				high < 0 || (test->count > 1 && compare_bound(test, min, test->values[1]) >= 0),
				false);
	}
}

static Verdict
judge_values(Pruner *pruner, const ZoneTest *test, const ZoneView *view, const Zone *zone)
{
	Datum bounds[2] = {zone->min, zone->max};

	if (test->calls != NIL)
	{
		MemoryContextReset(pruner->bounds);

		MemoryContext caller = MemoryContextSwitchTo(pruner->bounds);
		bool known = ordered_calls_apply(test->calls, bounds);

		MemoryContextSwitchTo(caller);
		if (!known)
			return VERDICT_SOME;
	}
	return judge_bounds(test, view, bounds);
}

static Verdict
judge_column(Pruner *pruner, ZoneTest *test, const ZoneView *view)
{
	if (test->operands != NIL && !test->evaluated)
		evaluate_operands(pruner, test);
	if (test->operands != NIL && test->count == 0)
		return VERDICT_NONE;

	const Zone *zone = pruner->given != NULL && pruner->given_column == test->column
	                       ? pruner->given
	                       : zone_view_column(view, test->column);

	if (zone == NULL)
		return VERDICT_SOME;

	Verdict of_nulls;
	Verdict of_values = VERDICT_SOME;
	uint32 nulls = zone->nulls;
	uint32 values = zone->rows - nulls;

	if (test->kind == TEST_IS_NULL)
	{
		of_nulls = verdict_of(test->negated, true);
		of_values = verdict_of(!test->negated, true);
	}
	else
	{
		of_nulls = verdict_of(!test->null_passes, true);
		if (values > 0 && zone->has_bounds)
			of_values = judge_values(pruner, test, view, zone);
	}
	if (values == 0)
		return of_nulls;
	return nulls == 0 || of_nulls == of_values ? of_values : VERDICT_SOME;
}

static bool
must_wait_for_row(const Pruner *pruner, const ZoneTest *test)
{
	return !test->evaluated && (test->operand_can_throw ||
	                            effects_params_are_pending(test->params, pruner->parent->state));
}

/* The test for the field that these rows have, and a view of that. NULL if none serves. */
static ZoneTest *
choose_field(const ZoneTest *test, const ZoneView *view, ZoneView *field)
{
	FieldRequest request = test->field->request;

	if (!zone_view_field(view, test->column, &request, field))
		return NULL;
	if (request.kind == FIELD_INTEGER)
	{
		const Zone *zone = zone_view_column(field, test->column);

		if (zone == NULL ||
		    (zone->has_bounds &&
		     !range_covers(test->field->limits, (LaneRange){(int64) zone->min, (int64) zone->max})))
			return NULL;
	}
	return list_nth(test->parts, request.kind);
}

/* `reached` tells that a row is sure to get to the test. */
static Verdict
judge(Pruner *pruner, ZoneTest *test, const ZoneView *view, bool reached)
{
	check_stack_depth();
	if (test == NULL || (!reached && must_wait_for_row(pruner, test)))
		return VERDICT_SOME;
	if (test->kind == TEST_FIELD)
	{
		ZoneView field;

		return judge(pruner, choose_field(test, view, &field), &field, reached);
	}
	if (test->parts == NIL)
		return judge_column(pruner, test, view);

	Verdict decisive = test->kind == TEST_AND ? VERDICT_NONE : VERDICT_ALL;
	Verdict verdict = test->kind == TEST_AND ? VERDICT_ALL : VERDICT_NONE;
	ListCell *cell;

	foreach(cell, test->parts)
	{
		Verdict part = judge(pruner, lfirst(cell), view, false);

		if (part == decisive)
			return part;
		if (part == VERDICT_SOME)
			verdict = part;
	}
	return verdict;
}

Verdict
pruner_judge(Pruner *pruner, const ZoneView *view, int quals_reached, uint64 *proven)
{
	Verdict verdict = VERDICT_ALL;
	ListCell *cell;

	*proven = 0;
	foreach(cell, pruner->tests)
	{
		ZoneTest *test = lfirst(cell);
		int index = foreach_current_index(cell);
		bool reached = index < quals_reached || (verdict == VERDICT_ALL && view->all_visible);

		Verdict part = judge(pruner, test, view, reached);

		if (part == VERDICT_NONE)
			return part;
		if (part == VERDICT_SOME)
			verdict = part;
		else if (index < (int) sizeof(*proven) * BITS_PER_BYTE)
			*proven |= UINT64CONST(1) << index;
	}
	return verdict;
}

bool
pruner_excludes(Pruner *pruner, int column, const Zone *zone, int quals_reached)
{
	uint64 proven;

	pruner->given = zone;
	pruner->given_column = column;

	Verdict verdict = pruner_judge(pruner, &(ZoneView){.scan = NULL}, quals_reached, &proven);

	pruner->given = NULL;
	return verdict == VERDICT_NONE;
}
