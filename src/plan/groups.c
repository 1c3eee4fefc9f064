/*
 * Estimates the number of groups. Core gives an expression as many values as its columns have. That
 * is only an upper bound, and most keys are computed in order to have fewer.
 */
#include "plan/cost.h"

#include "plan/notes.h"
#include "plan/sample.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

/* A CUBE asks about every combination of its keys. After so many samples, keys are taken singly. */
#define MAX_SAMPLES 32

typedef struct NotedSample
{
	List *keys;
	SampleCount count;
} NotedSample;

static bool
is_computed_without_statistics(PlannerInfo *root, Node *key)
{
	VariableStatData statistics;

	if (IsA(strip_implicit_coercions(key), Var))
		return false;
	examine_variable(root, key, 0, &statistics);

	bool unknown = !HeapTupleIsValid(statistics.statsTuple);

	ReleaseVariableStats(statistics);
	return unknown;
}

/* The share of the rows that one of a column's rarest values has. */
static double
rare_value_share(VariableStatData *data)
{
	bool guessed;
	double values = get_variable_numdistinct(data, &guessed);
	double rest = 1 - ((Form_pg_statistic) GETSTRUCT(data->statsTuple))->stanullfrac;
	double share = rest / values;
	AttStatsSlot common;

	if (!get_attstatsslot(&common, data->statsTuple, STATISTIC_KIND_MCV, InvalidOid,
	                      ATTSTATSSLOT_NUMBERS))
		return share;
	for (int i = 0; i < common.nnumbers; i++)
	{
		rest -= common.numbers[i];
		share = Min(share, common.numbers[i]);
	}
	if (values > common.nnumbers)
		share = Min(share, rest / (values - common.nnumbers));
	free_attstatsslot(&common);
	return share;
}

/*
 * The most values that conditions on a column alone leave of it; 0 if there is no such condition.
 * The rows that pass may be those of the rarest values, as with `key <> ''` or `key IS NOT NULL`.
 */
static double
count_allowed(PlannerInfo *root, Node *key)
{
	VariableStatData data;
	List *clauses = NIL;
	ListCell *cell;

	if (!IsA(key, Var))
		return 0;
	examine_variable(root, key, 0, &data);
	foreach(cell, data.rel != NULL ? data.rel->baserestrictinfo : NIL)
	{
		List *columns = pull_var_clause((Node *) lfirst_node(RestrictInfo, cell)->clause,
		                                PVC_INCLUDE_PLACEHOLDERS);

		if (columns != NIL && list_difference(columns, list_make1(key)) == NIL)
			clauses = lappend(clauses, lfirst(cell));
	}

	double rare = clauses != NIL && HeapTupleIsValid(data.statsTuple) ? rare_value_share(&data) : 0;

	ReleaseVariableStats(data);
	if (rare <= 0)
		return 0;
	return clamp_row_est(clauselist_selectivity(root, clauses, 0, JOIN_INNER, NULL) / rare);
}

/* Core takes a table's conditions as independent of its keys, even one such as `key IN (1, 2)`. */
static double
count_groups(PlannerInfo *root, List *keys, double rows)
{
	List *others = NIL;
	double allowed = 1;
	ListCell *cell;

	if (keys == NIL)
		return 1;
	foreach(cell, keys)
	{
		double values = count_allowed(root, lfirst(cell));

		if (values > 0)
			allowed *= values;
		else
			others = lappend(others, lfirst(cell));
	}

	double groups = estimate_num_groups(root, keys, rows, NULL, NULL);

	if (list_length(others) == list_length(keys))
		return groups;
	return Min(groups, allowed * count_groups(root, others, rows));
}

static inline SampleCount
multiply_counts(SampleCount a, SampleCount b)
{
	return (SampleCount){a.values * b.values, a.settled && b.settled};
}

/* Each path of a grouping asks again. */
static SampleCount
count_once(PlannerInfo *root, List *keys)
{
	PlanNotes *notes = notes_of(root);
	ListCell *cell;

	foreach(cell, notes->samples)
		if (equal(((NotedSample *) lfirst(cell))->keys, keys))
			return ((NotedSample *) lfirst(cell))->count;
	if (list_length(keys) > 1 && list_length(notes->samples) >= MAX_SAMPLES)
	{
		SampleCount product = {1, true};

		foreach(cell, keys)
			product = multiply_counts(product, count_once(root, list_make1(lfirst(cell))));
		return product;
	}

	SampleCount count = sample_count_values(root, keys);
	MemoryContext caller = MemoryContextSwitchTo(notes->memory);
	NotedSample *noted = palloc(sizeof(NotedSample));

	*noted = (NotedSample){copyObjectImpl(keys), count};
	notes->samples = lappend(notes->samples, noted);
	MemoryContextSwitchTo(caller);
	return count;
}

/* Keys of one column, such as a year and a month, are counted together. */
static SampleCount
count_computed(PlannerInfo *root, List *keys)
{
	SampleCount total = {1, true};

	while (keys != NIL)
	{
		const Var *column = sample_column(linitial(keys));
		List *together = NIL;
		ListCell *cell;

		foreach(cell, keys)
			if (equal(sample_column(lfirst(cell)), column))
				together = lappend(together, lfirst(cell));
		keys = list_difference_ptr(keys, together);

		SampleCount part = column != NULL ? count_once(root, together) : (SampleCount){1, false};

		total = multiply_counts(total, part);
	}
	return total;
}

/* Where the sample gives only a lower bound, this takes the geometric mean of the two bounds. */
double
plan_estimate_groups(PlannerInfo *root, List *keys, double rows)
{
	double most = count_groups(root, keys, rows);
	List *computed = NIL;
	ListCell *cell;

	foreach(cell, keys)
		if (is_computed_without_statistics(root, lfirst(cell)))
			computed = lappend(computed, lfirst(cell));
	if (computed == NIL)
		return most;

	/* So few rows are grouped in less time than a sample takes. */
	SampleCount count =
		rows > ROWS_PER_GROUP ? count_computed(root, computed) : (SampleCount){1, false};
	double least =
		Min(most, count.values * count_groups(root, list_difference_ptr(keys, computed), rows));

	return clamp_row_est(count.settled ? least : sqrt(most * least));
}
