/*
 * Answers IN and EXISTS by left joins with the subquery, grouped by the keys:
 *
 *     (a, b) IN (SELECT x, y FROM s)
 *     LEFT JOIN (SELECT x, y, true AS found FROM s GROUP BY x, y) g ON a = g.x AND b = g.y
 *
 * Without a match, IN is unknown if some row is equal in part of the keys, and each other key is
 * NULL on one side or the other. So there is one more join for each such part, whose groups count
 * the rows that have NULLs in the other keys. The empty part needs no join, only InitPlans.
 */
#include "plan/membership.h"

#include "plan/query_parts.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"

/* Loops over the subsets of a KeySet, from itself down to the empty one. */
#define foreach_subset(subset, set)                                                                \
	for (int64 subset = (set); (subset) >= 0; (subset) = (subset) > 0 ? ((subset) -1) & (set) : -1)

static KeySet
all_keys(const Membership *test)
{
	return (1U << list_length(test->keys)) - 1;
}

static List *
keys_in(const Membership *test, KeySet set)
{
	List *keys = NIL;

	for (int i = 0; i < list_length(test->keys); i++)
		if (set >> i & 1)
			keys = lappend(keys, list_nth(test->keys, i));
	return keys;
}

/* The conditions that the keys are NULL on the inner side, or else on the outer. */
static List *
are_null(const Membership *test, KeySet set, bool inner)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, keys_in(test, set))
	{
		const MemberKey *key = lfirst(cell);
		NullTest *is_null = makeNode(NullTest);

		is_null->arg = copyObjectImpl(inner ? key->inner : key->outer);
		is_null->nulltesttype = IS_NULL;
		is_null->location = -1;
		conditions = lappend(conditions, is_null);
	}
	return conditions;
}

static Expr *
is_true(void *argument)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = argument;
	test->booltesttype = IS_TRUE;
	test->location = -1;
	return (Expr *) test;
}

static Expr *
compare(const MemberKey *key, Expr *outer, Expr *inner)
{
	OpExpr *equality = copyObjectImpl(key->equality);

	equality->args = key->inner_first ? list_make2(inner, outer) : list_make2(outer, inner);
	return (Expr *) equality;
}

static Query *
select_rows(const Membership *test, List *conditions)
{
	Query *query = query_select_from(copyObjectImpl(test->rows), "subquery");

	query->jointree->quals = conditions != NIL ? (Node *) make_ands_explicit(conditions) : NULL;
	return query;
}

static Expr *
make_sublink(SubLinkType type, Query *query)
{
	SubLink *link = makeNode(SubLink);

	link->subLinkType = type;
	link->subselect = (Node *) query;
	link->location = -1;
	return (Expr *) link;
}

/* Adds a column that tells whether a group has a row that meets the conditions. */
static TargetEntry *
add_flag(Query *grouped, List *conditions)
{
	if (conditions == NIL && grouped->groupClause != NIL)
		return query_add_target(grouped, makeBoolConst(true, false), "found");

	Aggref *count = query_make_count(NULL);

	count->aggfilter = conditions != NIL ? make_ands_explicit(conditions) : NULL;
	grouped->hasAggs = true;
	return query_add_target(grouped, query_make_less(query_make_bigint(0), (Expr *) count),
	                        "found");
}

/* Core plans EXISTS for a first row that comes soon, which for a join may mean a nested loop. */
static Expr *
has_row(const Membership *test, List *conditions)
{
	Query *query = select_rows(test, conditions);
	List *tables = test->rows->rtable;

	if (list_length(tables) == 1 && linitial_node(RangeTblEntry, tables)->rtekind == RTE_RELATION &&
	    !test->rows->hasSubLinks)
		return make_sublink(EXISTS_SUBLINK, query);
	add_flag(query, NIL);
	return make_sublink(EXPR_SUBLINK, query);
}

/*
 * Joins the groups by the `compared` keys. `wanted` holds lists of conditions. Returns, for each,
 * whether the outer row's group has a row that meets them.
 */
static List *
join_groups(Query *query, const Membership *test, KeySet compared, List *wanted)
{
	/* The other keys must be NULL in the row, unless they can be so in the outer one. */
	Query *grouped =
		select_rows(test, are_null(test, all_keys(test) & ~compared & ~test->outer_nulls, true));
	List *equalities = NIL;
	List *flags = NIL;
	ListCell *cell;

	foreach(cell, keys_in(test, compared))
	{
		const MemberKey *key = lfirst(cell);
		TargetEntry *column =
			query_add_group_key(grouped, copyObjectImpl(key->inner), "key", key->group);
		Var *inner = makeVarFromTargetEntry(list_length(query->rtable) + 1, column);

		equalities = lappend(equalities, compare(key, copyObjectImpl(key->outer), (Expr *) inner));
	}
	foreach(cell, wanted)
		flags = lappend(flags, add_flag(grouped, lfirst(cell)));

	RangeTblRef *groups = query_add_entry(query, grouped, "members");
	int join = query_add_left_join(query, groups, (Node *) make_ands_explicit(equalities));

	foreach(cell, flags)
		lfirst(cell) = is_true(query_joined_column(groups, lfirst(cell), join));
	return flags;
}

Expr *
membership_match(Query *query, const Membership *test)
{
	return linitial(join_groups(query, test, all_keys(test), list_make1(NIL)));
}

/* The ways in which a row can be equal in all keys but the `unknown` ones. */
static List *
match_without(Query *query, const Membership *test, KeySet unknown)
{
	KeySet compared = all_keys(test) & ~unknown;
	List *inner_conditions = NIL;
	List *ways = NIL;
	List *found = NIL;
	ListCell *cell;

	/* InitPlans alone would make a one-time filter, which not every version puts on our joins. */
	KeySet outer_nulls = compared != 0 ? test->outer_nulls : unknown;

	foreach_subset(inner, unknown & test->inner_nulls)
	{
		if ((unknown & ~inner & ~outer_nulls) != 0)
			continue;
		inner_conditions = lappend(inner_conditions, are_null(test, inner, true));
		ways = lappend(ways, are_null(test, unknown & ~inner, false));
	}
	if (compared != 0)
		found = join_groups(query, test, compared, inner_conditions);
	else
		foreach(cell, inner_conditions)
			found = lappend(found, has_row(test, lfirst(cell)));
	foreach(cell, ways)
		lfirst(cell) =
			make_ands_explicit(lappend(lfirst(cell), list_nth(found, foreach_current_index(cell))));
	return ways;
}

Expr *
membership_partial_match(Query *query, const Membership *test)
{
	List *ways = NIL;

	foreach_subset(unknown, test->outer_nulls | test->inner_nulls) if (unknown != 0) ways =
		list_concat(ways, match_without(query, test, unknown));
	return ways != NIL ? is_true(list_length(ways) > 1 ? make_orclause(ways) : linitial(ways))
	                   : NULL;
}

Expr *
membership_exists(const Membership *test)
{
	List *equalities = NIL;
	ListCell *cell;

	foreach(cell, test->keys)
	{
		const MemberKey *key = lfirst(cell);
		Expr *outer = copyObjectImpl(key->outer);

		IncrementVarSublevelsUp((Node *) outer, 1, 0);
		equalities = lappend(equalities, compare(key, outer, copyObjectImpl(key->inner)));
	}
	return make_sublink(EXISTS_SUBLINK, select_rows(test, equalities));
}
