/*
 * Follows a column down through subqueries, groupings and UNION ALL to the tables' statistics.
 * Only the number of values is passed up, which tells nothing of the values themselves.
 */
#include "plan/column_values.h"

#include "plan/cte_path.h"
#include "plan/nodes.h"
#include "plan/notes.h"
#include "plan/relations.h"
#include "plan/set_operations.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#define UNKNOWN_VALUES (-1.0)

static double count_values(PlannerInfo *root, Node *expr);

/* A part of which nothing is known may have as many values as rows. */
static double
count_union_values(PlannerInfo *root, const RangeTblEntry *entry, AttrNumber column)
{
	double total = 0;
	ListCell *cell;

	foreach(cell, root->append_rel_list)
	{
		const AppendRelInfo *part = lfirst(cell);
		const RelOptInfo *rel = root->simple_rel_array[part->child_relid];

		if (root->simple_rte_array[part->parent_relid] != entry || rel == NULL || rel->rows == 0)
			continue;

		double values = count_values(root, list_nth(part->translated_vars, column - 1));

		total += values == UNKNOWN_VALUES ? rel->rows : Min(values, rel->rows);
	}
	return Max(total, 1);
}

/* Noted, because nested subqueries may lead to one column in twice as many ways with each level. */
static double
count_output_values(PlannerInfo *subroot, AttrNumber column)
{
	List *targets = subroot->parse->targetList;

	if (subroot->parse->setOperations != NULL)
		return UNKNOWN_VALUES;

	PlanNotes *notes = notes_of(subroot);

	if (notes->output_values == NULL)
		notes->output_values =
			MemoryContextAllocZero(notes->memory, list_length(targets) * sizeof(double));

	double *values = &notes->output_values[column - 1];

	if (*values == 0)
		*values = count_values(subroot, (Node *) get_tle_by_resno(targets, column)->expr);
	return *values;
}

static double
count_column_values(PlannerInfo *root, Var *var)
{
	const RelOptInfo *rel = root->simple_rel_array[var->varno];
	const RangeTblEntry *entry = root->simple_rte_array[var->varno];
	VariableStatData statistics;
	bool unknown;

	/* Following a chain of CTEs could take twice as long with each link. */
	if (rel == NULL || var->varattno <= 0 || entry->security_barrier || entry->rtekind == RTE_CTE)
		return UNKNOWN_VALUES;
	if (entry->rtekind == RTE_SUBQUERY && entry->inh)
		return count_union_values(root, entry, var->varattno);
	if (entry->rtekind == RTE_SUBQUERY && rel->subroot != NULL)
		return Min(count_output_values(rel->subroot, var->varattno), rel->rows);
	examine_variable(root, (Node *) var, 0, &statistics);

	double values = get_variable_numdistinct(&statistics, &unknown);

	ReleaseVariableStats(statistics);
	return unknown ? UNKNOWN_VALUES : Min(values, Max(rel->rows, 1));
}

static double
count_values(PlannerInfo *root, Node *expr)
{
	double product = 1;
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	foreach(cell, list_concat_unique(NIL, pull_var_clause(expr, PVC_INCLUDE_AGGREGATES |
	                                                                PVC_INCLUDE_WINDOWFUNCS |
	                                                                PVC_RECURSE_PLACEHOLDERS)))
	{
		double values =
			IsA(lfirst(cell), Var) ? count_column_values(root, lfirst(cell)) : UNKNOWN_VALUES;

		if (values == UNKNOWN_VALUES)
			return values;
		product = clamp_row_est(product * values);
	}
	return product;
}

static HeapTuple
make_statistics(double distinct)
{
	Relation catalog = table_open(StatisticRelationId, AccessShareLock);
	Datum values[Natts_pg_statistic] = {0};
	bool nulls[Natts_pg_statistic] = {0};

	for (int i = Anum_pg_statistic_stanumbers1 - 1; i < Natts_pg_statistic; i++)
		nulls[i] = true;
	values[Anum_pg_statistic_stanullfrac - 1] = Float4GetDatum((float4) DEFAULT_UNK_SEL);
	values[Anum_pg_statistic_stadistinct - 1] =
		Float4GetDatum((float4) Min(distinct, (double) PG_INT64_MAX));

	HeapTuple tuple = heap_form_tuple(RelationGetDescr(catalog), values, nulls);

	table_close(catalog, AccessShareLock);
	return tuple;
}

/* A subquery over a source that groups by several keys; else NULL. Core knows a single one. */
static PlannerInfo *
grouping_root(PlannerInfo *root, const RangeTblEntry *entry)
{
	if (entry->rtekind != RTE_SUBQUERY || entry->security_barrier || !plan_enable_custom_scan ||
	    list_length(entry->subquery->groupClause) + list_length(entry->subquery->distinctClause) <
	        2)
		return NULL;
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		const RelOptInfo *rel = root->simple_rel_array[i];

		if (root->simple_rte_array[i] == entry && rel != NULL && rel->subroot != NULL)
			return relations_read_source(root, rel->relids) ? rel->subroot : NULL;
	}
	return NULL;
}

bool
column_values_estimate(PlannerInfo *root, const RangeTblEntry *entry, AttrNumber column,
                       VariableStatData *statistics)
{
	PlannerInfo *cte = cte_chosen_root(root, entry);
	PlannerInfo *subroot = cte != NULL ? cte : grouping_root(root, entry);
	double values = UNKNOWN_VALUES;

	if (column > 0 && subroot != NULL)
		values = count_output_values(subroot, column);
	else if (column > 0 && entry->rtekind == RTE_SUBQUERY && entry->inh &&
	         strcmp(entry->eref->aliasname, SET_OPERATION_ROWS) == 0)
		values = count_union_values(root, entry, column);
	if (values == UNKNOWN_VALUES)
		return false;
	statistics->statsTuple = make_statistics(values);
	statistics->freefunc = heap_freetuple;
	return true;
}
