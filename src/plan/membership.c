/*
 * Finds the IN, NOT IN and EXISTS of a statement that core would run as subplans, and has them
 * answered by joins. A subplan is hashed row by row in every process, or, if that would exceed
 * work_mem, searched anew for each outer row. Joins run on vectors, in parallel, and spill.
 */
#include "plan/membership.h"

#include "plan/conditions.h"
#include "plan/nodes.h"
#include "plan/relations.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"

/* An IN takes a join for each subset of its keys that can be NULL. */
#define MAX_NULLABLE_KEYS 3

/* The time to plan grows fast with the number of joins. */
#define MAX_ADDED_JOINS 16

/* Where in a query an expression stands. */
typedef struct Place
{
	List *levels;       /* the query, then those that enclose it */
	int *joins;         /* added to the statement so far */
	bool filters;       /* in WHERE */
	bool null_is_false; /* only a true result counts */
	bool after_grouping;
} Place;

static Node *convert_expr(Node *node, void *context);

/* Drops the NULL rules where they do not matter. */
static bool
examine(Node *node, const Place *place, bool negated, Membership *test)
{
	if (!IsA(node, SubLink) || place->after_grouping ||
	    !membership_examine((SubLink *) node, place->levels, test))
		return false;
	test->negated ^= negated;
	if (place->null_is_false && !test->negated)
		test->outer_nulls = test->inner_nulls = 0;

	int nullable = pg_popcount32(test->outer_nulls | test->inner_nulls);

	if (nullable > MAX_NULLABLE_KEYS || *place->joins + (1 << nullable) > MAX_ADDED_JOINS ||
	    conditions_rely_on(node, list_copy_tail(place->levels, !place->filters)))
		return false;
	*place->joins += 1 << nullable;
	return true;
}

static Node *
convert_test(const Membership *test, const Place *place)
{
	Query *query = linitial(place->levels);
	Expr *result = membership_match(query, test);
	Expr *partial = membership_partial_match(query, test);

	if (partial != NULL)
		result = make_orclause(
			list_make2(result, make_andclause(list_make2(partial, makeBoolConst(false, true)))));
	return (Node *) (test->negated ? make_notclause(result) : result);
}

static Node *
convert_in(void *expr, Place place, bool null_is_false)
{
	place.null_is_false = null_is_false;
	return convert_expr(expr, &place);
}

static Node *
convert_aggregate(const Aggref *original, Place place)
{
	Aggref *call = copyObjectImpl(original);

	place.after_grouping = original->agglevelsup > 0;
	call->args = (List *) convert_in(original->args, place, false);
	call->aggfilter = (Expr *) convert_in(original->aggfilter, place, true);
	return (Node *) call;
}

static Node *
convert_expr(Node *node, void *context)
{
	Place place = *(Place *) context;
	Membership test;

	if (node == NULL || IsA(node, SubLink))
		return node != NULL && examine(node, &place, false, &test) ? convert_test(&test, &place)
		                                                           : node;
	if (IsA(node, Aggref))
		return convert_aggregate((Aggref *) node, place);
	if (IsA(node, CaseWhen))
	{
		CaseWhen *when = makeNode(CaseWhen);

		when->expr = (Expr *) convert_in(((CaseWhen *) node)->expr, place, true);
		when->result = (Expr *) convert_in(((CaseWhen *) node)->result, place, false);
		when->location = -1;
		return (Node *) when;
	}
	place.null_is_false &= IsA(node, List) || is_andclause(node) || is_orclause(node);
	return expression_tree_mutator(node, convert_expr, &place);
}

/* Whether core makes a join of a condition of WHERE by itself. */
static bool
is_joined_by_core(const SubLink *link, bool negated)
{
	return link->subLinkType == EXISTS_SUBLINK || (link->subLinkType == ANY_SUBLINK && !negated &&
	                                               !contain_vars_of_level(link->subselect, 1));
}

/* Keeps the planner from testing parts of a condition early, which could raise an error. */
static Node *
keep_whole(Node *condition)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = (Expr *) condition;
	test->booltesttype = IS_TRUE;
	test->location = -1;
	return (Node *) test;
}

/* The conditions that take the place of one in WHERE. */
static List *
convert_condition(Node *condition, Place *place)
{
	bool negated = is_notclause(condition);
	Node *link = negated ? (Node *) get_notclausearg(condition) : condition;
	int joins = *place->joins;
	Membership test;

	if (!IsA(link, SubLink))
	{
		Node *result = convert_expr(condition, place);

		return list_make1(
			*place->joins > joins && conditions_can_throw(condition) ? keep_whole(result) : result);
	}
	if (is_joined_by_core((SubLink *) link, negated) || !examine(link, place, negated, &test))
		return list_make1(condition);
	if (!test.negated)
		return list_make1(membership_exists(&test));

	List *absent = list_make1(make_notclause(membership_exists(&test)));
	Expr *partial = membership_partial_match(linitial(place->levels), &test);

	return partial != NULL ? lappend(absent, make_notclause(partial)) : absent;
}

static bool
is_group_key(const TargetEntry *entry, const Query *query)
{
	return entry->ressortgroupref != 0 && query->groupingSets == NIL &&
	       get_sortgroupref_clause_noerr(entry->ressortgroupref, query->groupClause) != NULL;
}

/* A join is of use to what is computed for the rows of FROM, and not for groups. */
static void
convert_query(Query *query, Place place)
{
	bool grouped = query->hasAggs || query->groupClause || query->groupingSets || query->havingQual;
	Place in_where = {place.levels, place.joins, .filters = true, .null_is_false = true};
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, conditions_of(query->jointree->quals))
		conditions = list_concat(conditions, convert_condition(lfirst(cell), &in_where));
	query->jointree->quals = conditions != NIL ? (Node *) make_ands_explicit(conditions) : NULL;
	foreach(cell, query->groupingSets == NIL ? list_copy(query->rtable) : NIL)
	{
		List **keys = compat_group_exprs(lfirst_node(RangeTblEntry, cell));

		*keys = (List *) convert_expr((Node *) *keys, &place);
	}
	foreach(cell, query->targetList)
	{
		place.after_grouping = grouped && !is_group_key(lfirst(cell), query);
		lfirst(cell) = convert_expr(lfirst(cell), &place);
	}
	place.after_grouping = true;
	query->havingQual = convert_expr(query->havingQual, &place);
}

static bool
visit_queries(Node *node, void *context)
{
	Place place = *(Place *) context;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, visit_queries, context);

	Query *query = (Query *) node;
	List *outer_levels = place.levels;

	/* A join would lock the subquery's rows too, and could not recheck them. */
	if (query->rowMarks != NIL)
		return false;
	place.levels = lcons(query, list_copy(outer_levels));
	query_tree_walker(query, visit_queries, &place, QTW_IGNORE_JOINALIASES);
	if (query->hasSubLinks && query->commandType == CMD_SELECT &&
	    relations_query_reads_source(query, outer_levels))
		convert_query(query, place);
	return false;
}

static bool
has_sublinks(Node *node)
{
	return IsA(node, Query) && ((Query *) node)->hasSubLinks;
}

bool
membership_may_apply(Query *statement)
{
	return plan_enable_membership_joins && hash_join_kind.enabled && enable_hashjoin &&
	       relations_search((Node *) statement, NIL, has_sublinks);
}

bool
membership_rewrite(Query *statement)
{
	int joins = 0;

	membership_trim_exists((Node *) statement, NULL);
	visit_queries((Node *) statement, &(Place){.joins = &joins});
	return joins > 0;
}
