/*
 * Puts keyed queries in the place of one query's correlated subqueries:
 *
 *     SELECT (SELECT count(*) FROM u WHERE u.k = t.k) FROM t
 *     SELECT CASE WHEN g.k IS NOT NULL THEN g.count ELSE 0 END
 *     FROM t LEFT JOIN (SELECT u.k, count(*) FROM u GROUP BY u.k) g ON g.k = t.k
 *
 * The CASE also keeps the planner from moving what is computed from the value to keys that no row
 * asks for. A condition that fails for a missing key gets an inner join.
 */
#include "plan/decorrelate_query.h"

#include "plan/certain.h"
#include "plan/conditions.h"
#include "plan/keyed_query.h"
#include "plan/query_parts.h"
#include "plan/relations.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

/* The rewrite of one query. */
typedef struct Level
{
	Rewrite *rewrite;
	Query *query;
	List *originals; /* as rewrite->levels, but the first is the query before any change */
	List *certain;   /* the SubLinks that core would run for each of the query's rows */
	Node *condition; /* of WHERE, if that is where the subqueries at hand are */
	List *keys;      /* of the inner joins that it got */
} Level;

/* A place in a FROM list or a join, with the items to its left. */
typedef struct Place
{
	Node *parent;
	List *items;
} Place;

/* Where a keyed query has been put. */
typedef struct Joined
{
	const KeyedQuery *keyed;
	int relid;
	int outer_join; /* whose result the expression is over; or 0 */
} Joined;

/* Finds a FROM item that is the right side of a join, or in the top list. No join above nulls it.
 */
static Place
find_place(Node *node, int relid)
{
	if (IsA(node, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) node;

		if (join->jointype != JOIN_INNER && join->jointype != JOIN_LEFT)
			return (Place){0};
		if (IsA(join->rarg, RangeTblRef) && ((RangeTblRef *) join->rarg)->rtindex == relid)
			return (Place){node, list_make1(join->larg)};
		return find_place(join->larg, relid);
	}

	List *items = IsA(node, FromExpr) ? ((FromExpr *) node)->fromlist : NIL;
	ListCell *cell;

	foreach(cell, items)
	{
		Place place = find_place(lfirst(cell), relid);

		if (IsA(lfirst(cell), RangeTblRef) && lfirst_node(RangeTblRef, cell)->rtindex == relid)
			return (Place){node, list_truncate(list_copy(items), foreach_current_index(cell))};
		if (place.parent != NULL)
			return place;
	}
	return (Place){0};
}

/* Moves one of a keyed query's expressions to the outer query. */
static Node *
lift(Node *node, void *context)
{
	const Joined *joined = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, lift, context);

	Var *var = copyObjectImpl(node);

	if (var->varlevelsup > 0)
	{
		var->varlevelsup--;
		return (Node *) var;
	}
	var->varno = joined->relid;
	var->varnosyn = joined->relid;
	if (joined->outer_join != 0)
		compat_set_nulling_join(var, joined->outer_join);
	return (Node *) var;
}

static Node *
make_case(Expr *test, Node *value, Expr *otherwise)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = test;
	when->result = (Expr *) value;
	when->location = choice->location = -1;
	choice->casetype = exprType(value);
	choice->casecollid = exprCollation(value);
	choice->args = list_make1(when);
	choice->defresult = otherwise;
	return (Node *) choice;
}

static Node *
if_paired(const KeyedQuery *keyed, Node *value, Const *otherwise)
{
	NullTest *test = makeNode(NullTest);

	test->arg = (Expr *) keyed->marker;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return make_case((Expr *) test, value, (Expr *) otherwise);
}

static Node *
fill_empty_totals(Node *node, void *keyed)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varlevelsup == 0)
		return if_paired(keyed, node, keyed_query_empty_value(keyed, (Var *) node));
	return expression_tree_mutator(node, fill_empty_totals, keyed);
}

/* A column of the subquery, over the result of a left join. */
static Node *
output_of(Joined *joined, Node *output)
{
	if (joined->keyed->shape == KEYED_TOTAL)
		return lift(fill_empty_totals(output, (KeyedQuery *) joined->keyed), joined);
	return lift(
		if_paired(joined->keyed, output,
	              makeNullConst(exprType(output), exprTypmod(output), exprCollation(output))),
		joined);
}

static Joined
left_join(Query *query, Place place, const KeyedQuery *keyed)
{
	RangeTblRef *right = query_add_entry(query, keyed->query, "keyed");
	Joined joined = {keyed, right->rtindex, 0};
	JoinExpr *join =
		query_make_left_join(query, (Node *) makeFromExpr(place.items, NULL), right,
	                         lift((Node *) make_ands_explicit(keyed->conditions), &joined));

	joined.outer_join = join->rtindex;
	if (IsA(place.parent, JoinExpr))
		((JoinExpr *) place.parent)->larg = (Node *) join;
	else
		((FromExpr *) place.parent)->fromlist = lcons(
			join, list_copy_tail(((FromExpr *) place.parent)->fromlist, list_length(place.items)));
	return joined;
}

static bool
is_changed(const Level *level)
{
	return linitial(level->originals) != level->query;
}

/* Counts a subquery that can be converted, and tells whether it is to be in this pass. */
static bool
is_chosen(Level *level)
{
	Rewrite *rewrite = level->rewrite;

	if (rewrite->candidates == MAX_CANDIDATES || !(rewrite->chosen >> rewrite->candidates++ & 1))
		return false;
	if (!is_changed(level))
		linitial(level->originals) = copyObjectImpl(level->query);
	return true;
}

static bool
is_of_interest(const Level *level, Node *subquery)
{
	return contain_vars_of_level(subquery, 1) &&
	       relations_query_reads_source(level->query, list_copy_tail(level->rewrite->levels, 1));
}

/* The keyed form of a subquery, if it has one that is to be used in this pass. */
static KeyedQuery *
choose(Level *level, Query *subquery, const OuterRows *outer, bool scalar)
{
	KeyedQuery *keyed = keyed_query_create(subquery, outer);

	if (keyed == NULL || (scalar ? keyed->max_rows > 1 : keyed->shape == KEYED_UNIQUE) ||
	    !outer_items_cover(outer->items, (Node *) subquery, 1))
		return NULL;

	Node *columns = lift((Node *) pull_vars_of_level((Node *) keyed->conditions, 1), &(Joined){0});

	if (!outer->exact && conditions_read_throwing_column(columns, level->query))
		return NULL;
	return is_chosen(level) ? keyed : NULL;
}

typedef struct Replacement
{
	Node *old;
	Node *new;
} Replacement;

static Node *
replace(Node *node, void *context)
{
	const Replacement *replacement = context;

	return node == replacement->old ? replacement->new
	                                : expression_tree_mutator(node, replace, context);
}

/* Whether the condition at hand fails for a row whose key is missing. */
static bool
needs_key(const Level *level, SubLink *link, const KeyedQuery *keyed)
{
	Joined joined = {keyed, list_length(level->query->rtable) + 1, 0};
	Node *output = linitial(keyed->outputs);
	ListCell *cell;

	if (level->condition == NULL)
		return false;
	foreach(cell, pull_vars_of_level(output, 0))
		if (keyed->shape == KEYED_TOTAL &&
		    !keyed_query_empty_value(keyed, lfirst(cell))->constisnull)
			return false;
	return bms_is_member(
		joined.relid, find_nonnullable_rels(replace(
						  level->condition, &(Replacement){(Node *) link, lift(output, &joined)})));
}

/* Whether testing the condition that has, or may get, the subquery later could add an error. */
static bool
may_shield(const Level *level, SubLink *link)
{
	List *levels = level->rewrite->levels;

	if (level->condition == NULL && list_length(levels) == 1)
		return false;
	return conditions_rely_on((Node *) link, levels);
}

static Node *
replace_scalar(Level *level, SubLink *link)
{
	Query *query = level->query;
	OuterRows outer = {level->originals, linitial_node(Query, level->originals)->jointree->fromlist,
	                   list_member_ptr(level->certain, link), level->condition != NULL};
	KeyedQuery *keyed = is_of_interest(level, link->subselect) && !may_shield(level, link)
	                        ? choose(level, (Query *) link->subselect, &outer, true)
	                        : NULL;

	if (keyed == NULL)
		return (Node *) link;
	if (!needs_key(level, link, keyed))
	{
		Joined joined =
			left_join(query, (Place){(Node *) query->jointree, query->jointree->fromlist}, keyed);

		return output_of(&joined, linitial(keyed->outputs));
	}

	RangeTblRef *item = query_add_entry(query, keyed->query, "keyed");
	Joined joined = {keyed, item->rtindex, 0};

	query->jointree->fromlist = lappend(query->jointree->fromlist, item);
	level->keys = list_concat(level->keys, (List *) lift((Node *) keyed->conditions, &joined));
	return lift(linitial(keyed->outputs), &joined);
}

static Node *
replace_scalars(Node *node, void *level)
{
	if (node != NULL && IsA(node, SubLink) && ((SubLink *) node)->subLinkType == EXPR_SUBLINK)
		return replace_scalar(level, (SubLink *) node);
	return expression_tree_mutator(node, replace_scalars, level);
}

/* The rest of a grouping's select list is computed for groups, to which nothing can be joined. */
static Node *
replace_in_aggregates(Node *node, void *level)
{
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_mutator(node, replace_in_aggregates, level);
	return ((Aggref *) node)->aggkind == AGGKIND_NORMAL && ((Aggref *) node)->agglevelsup == 0
	           ? replace_scalars(node, level)
	           : node;
}

static void
rewrite_conditions(Level *level)
{
	List *conditions = NIL;
	ListCell *cell;

	level->certain = certain_in_where(level->rewrite->levels);
	foreach(cell, conditions_of(level->query->jointree->quals))
	{
		level->condition = lfirst(cell);
		level->keys = NIL;

		Node *condition = replace_scalars(level->condition, level);

		/* The planner must not test it on keys that no row has been paired with. */
		if (level->keys != NIL &&
		    (contain_subplans(condition) || !conditions_are_nothrow(list_make1(condition))))
			condition = make_case(make_ands_explicit(copyObjectImpl(level->keys)), condition,
			                      (Expr *) makeBoolConst(false, false));
		conditions = lappend(list_concat(conditions, level->keys), condition);
	}
	level->condition = NULL;
	if (is_changed(level))
		query_set_conditions(level->query, conditions);
}

static void
rewrite_select_list(Level *level)
{
	Query *query = level->query;
	bool grouped = query->hasAggs || query->groupClause || query->groupingSets || query->havingQual;

	level->certain = certain_in_select_list(level->rewrite->levels);

	Node *columns =
		(grouped ? replace_in_aggregates : replace_scalars)((Node *) query->targetList, level);

	if (is_changed(level))
		query->targetList = (List *) columns;
}

/* Whether nothing is joined after a lateral item, and no condition but WHERE is tested with it. */
static bool
ends_from_list(const Query *query, Place place)
{
	List *items = query->jointree->fromlist;

	if (!IsA(place.parent, JoinExpr))
		return place.parent == (Node *) query->jointree &&
		       list_length(place.items) + 1 == list_length(items);

	Node *on = ((JoinExpr *) place.parent)->quals;

	return list_length(items) == 1 && linitial(items) == place.parent &&
	       (on == NULL || equal(on, makeBoolConst(true, false)));
}

/* A subquery that only picks the outer row's part of a keyed query, which core makes a join of. */
static Query *
select_from_keyed(const KeyedQuery *keyed)
{
	Query *query = query_select_from(keyed->query, "keyed");

	query_shift_ctes(keyed->query, 1, false);
	query_set_conditions(query, keyed->conditions);
	return query;
}

static void
rewrite_lateral(Level *level, RangeTblEntry *entry, int relid)
{
	Query *original = linitial(level->originals);
	Place place = find_place((Node *) original->jointree, relid);

	if (place.items == NIL || !is_of_interest(level, (Node *) entry->subquery))
		return;

	OuterRows outer = {level->originals, place.items,
	                   certain_reads_all(level->rewrite->levels) && ends_from_list(original, place),
	                   false};
	KeyedQuery *keyed = choose(level, entry->subquery, &outer, false);

	if (keyed == NULL)
		return;

	bool total = keyed->shape == KEYED_TOTAL;
	Query *subquery = total ? query_create() : select_from_keyed(keyed);
	Joined joined = {0};
	ListCell *cell;
	ListCell *name;

	if (total)
		joined = left_join(level->query, find_place((Node *) level->query->jointree, relid), keyed);
	forboth(cell, keyed->outputs, name, entry->subquery->targetList)
	{
		TargetEntry *column = flatCopyTargetEntry(lfirst(name));

		column->expr = total ? (Expr *) output_of(&joined, lfirst(cell)) : lfirst(cell);
		column->ressortgroupref = 0;
		if (total)
			IncrementVarSublevelsUp((Node *) column->expr, 1, 0);
		subquery->targetList = lappend(subquery->targetList, column);
	}
	entry->subquery = subquery;
}

void
decorrelate_query(Rewrite *rewrite)
{
	Query *query = linitial(rewrite->levels);
	Level level = {.rewrite = rewrite, .query = query, .originals = list_copy(rewrite->levels)};
	int relations = list_length(query->rtable);

	if (query->hasSubLinks)
	{
		rewrite_conditions(&level);
		rewrite_select_list(&level);
	}
	for (int relid = 1; relid <= relations; relid++)
	{
		RangeTblEntry *entry = rt_fetch(relid, query->rtable);

		if (entry->rtekind == RTE_SUBQUERY && entry->lateral && !entry->security_barrier)
			rewrite_lateral(&level, entry, relid);
	}
}
