/*
 * The planning of joins and of correlated probes.
 */
#ifndef COLUMNAR_PLAN_JOIN_PLAN_H
#define COLUMNAR_PLAN_JOIN_PLAN_H

#include "exec/join/plan.h"
#include "plan/cost.h"
#include "plan/nodes.h"

/* One way to join two relations: which is built, and on what. The lists hold RestrictInfos. */
typedef struct JoinShape
{
	JoinKind kind;
	RelOptInfo *probe_rel;
	RelOptInfo *build_rel;
	List *keys;
	List *bounds;     /* if there are no keys, the inequalities that the table is searched by */
	List *conditions; /* the rest of what makes a match */
	List *filters;    /* on the join's result */
	List *gates;      /* that do not depend on the rows */
	bool unique;      /* no two build rows have the same keys */

	/* From join_estimate_shape(). */
	double selectivity; /* of the keys and bounds, among all pairs of rows */
	double pass_share;  /* of the probe rows, that the run-time filters let through */
	double read_share;  /* of one table's rows, that its zone maps do not rule out */
	Index pruned_relid; /* that table */
	bool calls_subplan;
	Cost key_cost;
	Cost pair_cost;
	double build_share; /* of the build's cost that one scan bears */
} JoinShape;

/* The parts of a path's cost that do not shrink in step with the rows that a filter lets pass. */
typedef struct FilteredCost
{
	Cost fixed;
	Cost first;  /* of reading a column for all rows, which only zone maps save */
	Cost late;   /* of decoding the other columns whole */
	Cost sparse; /* of fetching their values one by one instead */
} FilteredCost;

typedef struct HashJoinPath
{
	CustomPath custom;
	JoinShape shape;
	FilteredCost filtered;
} HashJoinPath;

/* Whether the clause is an operator with one argument from each side. */
extern bool join_clause_spans(const RestrictInfo *clause, const JoinShape *shape);

/* The clauses in the order that core would test them in: cheapest first, else as written. */
extern List *join_order_clauses(PlannerInfo *root, List *clauses);

/* Moves conditions of a shape without keys to its bounds. False if core must do the join. */
extern bool join_choose_bounds(PlannerInfo *root, JoinShape *shape);

/* Fills in the second group of the shape's fields. */
extern void join_estimate_shape(PlannerInfo *root, JoinShape *shape);

/* The selectivity among all pairs of rows, whatever the kind of join: of one clause; of the keys.
 */
extern Selectivity join_clause_selectivity(PlannerInfo *root, const JoinShape *shape,
                                           RestrictInfo *key);
extern Selectivity join_keys_selectivity(PlannerInfo *root, const JoinShape *shape);

/* The share of the probe side's chunk groups that hold one of the build side's values of a key. */
extern double join_key_read_share(PlannerInfo *root, const JoinShape *shape,
                                  const RestrictInfo *key);

/* Whether a shape has keys that core expects too few matches of. */
extern bool join_rows_need_raising(PlannerInfo *root, const JoinShape *shape);

/* The rows of an inner join of such a shape. */
extern double join_estimate_rows(PlannerInfo *root, const JoinShape *shape);

/* Sets the rows and costs of a path that is otherwise complete. */
extern void join_estimate_path(HashJoinPath *join);

/* The copying and the cache misses that such a path pays for, in a hash join of core's. */
extern Cost join_core_table_cost(const JoinPath *join);

/* False where a row may be rechecked after a concurrent update. */
extern bool join_needs_no_recheck(const PlannerInfo *root);

/* Whether the rows of one of the relations depend on the row of an enclosing query. */
extern bool join_changes_with_rescan(PlannerInfo *root, Relids relids);

#endif
