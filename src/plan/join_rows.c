/*
 * Row estimates of joins, where core's are known to be far too low.
 */
#include "plan/join_plan.h"

#include "codec/column_type.h"
#include "plan/notes.h"
#include "plan/scan_path.h"

#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include <math.h>

/* Columns that follow the order of a table's rows this closely follow each other. */
#define ORDERED_CORRELATION 0.9

/* What is known of pairs of columns is looked up for each join order, so it is hashed. */
#define KEY_PAIR_LISTS 64

/* What the statistics say of an integer or time column. */
typedef struct KeySpan
{
	double low;
	double high;
	double distinct;
} KeySpan;

/* A relation whose conditions limit a calendar to a share of its rows. */
typedef struct Period
{
	int relid;
	Selectivity share;
} Period;

/* Two key columns, of which the first may be that of a calendar. */
typedef struct KeyPair
{
	Var *calendar;
	Var *fact;
	double covered; /* the share of the calendar that the facts lie in */
	bool fact_is_ordered;
	List *periods;
} KeyPair;

static void
widen_span(KeySpan *span, HeapTuple statistics, int kind)
{
	AttStatsSlot slot;

	if (!get_attstatsslot(&slot, statistics, kind, InvalidOid, ATTSTATSSLOT_VALUES))
		return;
	for (int i = 0; i < slot.nvalues; i++)
	{
		span->low = Min(span->low, (double) (int64) slot.values[i]);
		span->high = Max(span->high, (double) (int64) slot.values[i]);
	}
	free_attstatsslot(&slot);
}

/* Without statistics, its low end is above its high one. */
static KeySpan
span_of(PlannerInfo *root, Var *column)
{
	KeySpan span = {INFINITY, -INFINITY, 1};
	VariableStatData data;
	bool guessed;

	examine_variable(root, (Node *) column, 0, &data);
	if (HeapTupleIsValid(data.statsTuple))
	{
		span.distinct = get_variable_numdistinct(&data, &guessed);
		widen_span(&span, data.statsTuple, STATISTIC_KIND_HISTOGRAM);
		widen_span(&span, data.statsTuple, STATISTIC_KIND_MCV);
	}
	ReleaseVariableStats(data);
	return span;
}

static bool
is_ordered(PlannerInfo *root, const Var *column)
{
	return IsA(column, Var) && planner_rt_fetch(column->varno, root)->rtekind == RTE_RELATION &&
	       fabs(scan_cost_correlation(root, column)) > ORDERED_CORRELATION;
}

/* The share of a table that is left by those parts of conditions that pick a stretch of its rows.
 */
static Selectivity
period_share(PlannerInfo *root, List *conditions)
{
	List *clauses = NIL;
	Selectivity share = 1;
	ListCell *cell;
	ListCell *part;

	check_stack_depth();
	foreach(cell, conditions)
	{
		Node *clause = lfirst(cell);
		Selectivity any = 0;
		bool ordered = true;

		foreach(part, pull_var_clause(clause, PVC_RECURSE_PLACEHOLDERS))
			ordered &= is_ordered(root, lfirst(part));
		if (ordered)
			clauses = lappend(clauses, clause);
		if (ordered || !is_orclause(clause))
			continue;
		foreach(part, ((BoolExpr *) clause)->args)
			any += period_share(root, make_ands_implicit(lfirst(part)));
		share *= Min(any, 1);
	}
	return share * clauselist_selectivity(root, clauses, 0, JOIN_INNER, NULL);
}

/* The relation, and those that are joined to it by columns that are in order in both. */
static Relids
find_aligned(PlannerInfo *root, const RelOptInfo *rel)
{
	Relids aligned = bms_copy(rel->relids);
	ListCell *cell;

	for (int i = -1; (i = bms_next_member(rel->eclass_indexes, i)) >= 0;)
	{
		Relids ordered = NULL;

		foreach(cell, list_nth_node(EquivalenceClass, root->eq_classes, i)->ec_members)
		{
			const EquivalenceMember *member = lfirst(cell);

			if (!member->em_is_child && is_ordered(root, (Var *) member->em_expr))
				ordered = bms_add_member(ordered, ((Var *) member->em_expr)->varno);
		}
		if (bms_overlap(ordered, rel->relids))
			aligned = bms_join(aligned, ordered);
	}
	return aligned;
}

static void
examine_pair(PlannerInfo *root, KeyPair *pair)
{
	if (column_type_order(pair->calendar->vartype) != ORDER_SIGNED ||
	    column_type_order(pair->fact->vartype) != ORDER_SIGNED || !is_ordered(root, pair->calendar))
		return;

	KeySpan all = span_of(root, pair->calendar);
	KeySpan used = span_of(root, pair->fact);
	double shared = Min(all.high, used.high) - Max(all.low, used.low);

	if (shared <= 0)
		return;
	pair->covered = Min(Max(shared / (all.high - all.low), used.distinct / all.distinct), 1);
	pair->fact_is_ordered = is_ordered(root, pair->fact);

	Relids aligned = find_aligned(root, find_base_rel(root, pair->calendar->varno));

	for (int relid = -1; (relid = bms_next_member(aligned, relid)) >= 0;)
	{
		Period *period = palloc(sizeof(Period));
		List *conditions = find_base_rel(root, relid)->baserestrictinfo;

		*period = (Period){relid, period_share(root, extract_actual_clauses(conditions, false))};
		pair->periods = lappend(pair->periods, period);
	}
}

static inline bool
is_same_column(const Var *a, const Var *b)
{
	return a->varno == b->varno && a->varattno == b->varattno;
}

static const KeyPair *
find_pair(PlannerInfo *root, Var *calendar, Var *fact)
{
	PlanNotes *notes = notes_of(root);
	ListCell *cell;

	if (notes->key_pairs == NULL)
		notes->key_pairs = MemoryContextAllocZero(notes->memory, KEY_PAIR_LISTS * sizeof(List *));

	List **pairs = &notes->key_pairs[(calendar->varno * 17U + fact->varno) % KEY_PAIR_LISTS];

	foreach(cell, *pairs)
	{
		const KeyPair *pair = lfirst(cell);

		if (is_same_column(pair->calendar, calendar) && is_same_column(pair->fact, fact))
			return pair;
	}

	MemoryContext caller = MemoryContextSwitchTo(notes->memory);
	KeyPair *pair = palloc(sizeof(KeyPair));

	*pair = (KeyPair){copyObjectImpl(calendar), copyObjectImpl(fact), .covered = 1};
	examine_pair(root, pair);
	*pairs = lappend(*pairs, pair);
	MemoryContextSwitchTo(caller);
	return pair;
}

/* The share of the calendar that the relations on its side of the join ask for. */
static Selectivity
asked_share(const JoinShape *shape, const KeyPair *pair)
{
	Relids probe = shape->probe_rel->relids;
	Relids side = bms_is_member(pair->calendar->varno, probe) ? probe : shape->build_rel->relids;
	Selectivity share = 1;
	ListCell *cell;

	foreach(cell, pair->periods)
		if (bms_is_member(((Period *) lfirst(cell))->relid, side))
			share = Min(share, ((Period *) lfirst(cell))->share);
	return share;
}

static double
pair_factor(PlannerInfo *root, const JoinShape *shape, Var *calendar, Var *fact)
{
	const KeyPair *pair = find_pair(root, calendar, fact);

	return 1 / Max(pair->covered, asked_share(shape, pair));
}

/* Whether a clause is an equality of two columns. */
static bool
find_columns(const RestrictInfo *clause, Var **left, Var **right)
{
	if (!OidIsValid(clause->hashjoinoperator))
		return false;
	*left = linitial(((OpExpr *) clause->clause)->args);
	*right = lsecond(((OpExpr *) clause->clause)->args);
	return IsA(*left, Var) && IsA(*right, Var);
}

double
join_key_read_share(PlannerInfo *root, const JoinShape *shape, const RestrictInfo *key)
{
	Var *left;
	Var *right;

	if (!find_columns(key, &left, &right))
		return 1;

	const KeyPair *pair = bms_is_member(left->varno, shape->build_rel->relids)
	                          ? find_pair(root, left, right)
	                          : find_pair(root, right, left);

	return pair->fact_is_ordered ? Min(asked_share(shape, pair) / pair->covered, 1) : 1;
}

/*
 * A calendar may span centuries and the facts a few years. Core expects a year of it to match a
 * share of the facts as small as it is of the calendar. This takes it that a period which is asked
 * for is one that has facts, and returns by how much that raises the selectivity of a clause.
 */
static double
period_factor(PlannerInfo *root, const JoinShape *shape, const RestrictInfo *clause)
{
	Var *left;
	Var *right;

	if (!find_columns(clause, &left, &right))
		return 1;
	return pair_factor(root, shape, left, right) * pair_factor(root, shape, right, left);
}

Selectivity
join_clause_selectivity(PlannerInfo *root, const JoinShape *shape, RestrictInfo *key)
{
	SpecialJoinInfo inner = {.type = T_SpecialJoinInfo,
	                         .min_lefthand = shape->probe_rel->relids,
	                         .min_righthand = shape->build_rel->relids,
	                         .syn_lefthand = shape->probe_rel->relids,
	                         .syn_righthand = shape->build_rel->relids,
	                         .jointype = JOIN_INNER};

	return Min(clause_selectivity(root, (Node *) key, 0, JOIN_INNER, &inner) *
	               period_factor(root, shape, key),
	           1);
}

/*
 * Core takes the columns of a composite key as independent, and so expects almost no rows. This
 * takes them as a key of the smaller of two tables that both have them. Returns by how much that
 * raises the selectivity.
 */
static double
composite_key_factor(PlannerInfo *root, const JoinShape *shape, const Selectivity *of_keys,
                     int probe_relid, int build_relid)
{
	RelOptInfo *probe = root->simple_rel_array[probe_relid];
	RelOptInfo *build = root->simple_rel_array[build_relid];
	Selectivity independent = 1;
	Selectivity strictest = 1;
	ListCell *cell;

	if (probe == NULL || build == NULL)
		return 1;
	foreach(cell, shape->keys)
	{
		RestrictInfo *key = lfirst(cell);
		Relids relids = key->parent_ec != NULL ? key->parent_ec->ec_relids : key->clause_relids;

		if (!bms_is_member(probe_relid, relids) || !bms_is_member(build_relid, relids))
			continue;

		Selectivity selectivity = of_keys[foreach_current_index(cell)];

		independent *= selectivity;
		strictest = Min(strictest, selectivity);
	}

	Selectivity as_key = Min(1 / Max(Min(probe->tuples, build->tuples), 1), strictest);

	return independent > 0 ? Max(as_key / independent, 1) : 1;
}

Selectivity
join_keys_selectivity(PlannerInfo *root, const JoinShape *shape)
{
	Relids probe = shape->probe_rel->relids;
	Relids build = shape->build_rel->relids;
	List *clauses = shape->keys != NIL ? shape->keys : shape->bounds;
	Selectivity *of_keys = palloc(list_length(clauses) * sizeof(Selectivity));
	Selectivity selectivity = 1;
	double factor = 1;
	ListCell *cell;

	foreach(cell, clauses)
		selectivity *= of_keys[foreach_current_index(cell)] =
			join_clause_selectivity(root, shape, lfirst(cell));
	for (int p = -1; list_length(shape->keys) > 1 && (p = bms_next_member(probe, p)) >= 0;)
		for (int b = -1; (b = bms_next_member(build, b)) >= 0;)
			factor = Max(factor, composite_key_factor(root, shape, of_keys, p, b));
	pfree(of_keys);
	return Min(selectivity * factor, shape->unique ? 1 / Max(shape->build_rel->rows, 1) : 1);
}

double
join_estimate_rows(PlannerInfo *root, const JoinShape *shape)
{
	double rows = shape->probe_rel->rows * shape->build_rel->rows * shape->selectivity;
	ListCell *cell;

	foreach(cell, shape->filters)
		rows *= join_clause_selectivity(root, shape, lfirst(cell));
	return clamp_row_est(rows);
}

bool
join_rows_need_raising(PlannerInfo *root, const JoinShape *shape)
{
	return list_length(shape->keys) > 1 || period_factor(root, shape, linitial(shape->keys)) > 1;
}
