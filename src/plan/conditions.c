/*
 * Core tests a table's conditions from the cheapest on, and a join's after those of its sides. So
 * a condition with a subquery shields the joins above it, and costlier conditions on its own table.
 * A hashed subplan costs no more than a comparison, so it may shield any other.
 */
#include "plan/conditions.h"

#include "exec/expr/expr.h"

#include "access/nbtree.h"
#include "access/transam.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

static bool query_can_throw(const Query *query);

static bool
is_constant_false(Node *condition)
{
	if (contain_var_clause(condition))
		return false;

	const Const *value = (Const *) eval_const_expressions(NULL, condition);

	return IsA(value, Const) && !value->constisnull && !DatumGetBool(value->constvalue);
}

List *
conditions_of(Node *node)
{
	List *parts = NIL;
	List *result = NIL;
	ListCell *cell;

	check_stack_depth();
	if (node == NULL || IsA(node, RangeTblRef))
		return NIL;
	if (IsA(node, FromExpr))
		parts = lappend(list_copy(((FromExpr *) node)->fromlist), ((FromExpr *) node)->quals);
	else if (IsA(node, JoinExpr))
		parts = list_make3(((JoinExpr *) node)->larg, ((JoinExpr *) node)->rarg,
		                   ((JoinExpr *) node)->quals);
	else if (is_andclause(node))
		parts = ((BoolExpr *) node)->args;
	else
		return list_make1(node);
	foreach(cell, parts)
	{
		result = list_concat(result, conditions_of(lfirst(cell)));

		/* Core folds no constant after this, so the rest may hold one that raises an error. */
		if (is_andclause(node) && is_constant_false(llast(result)))
			break;
	}
	return result;
}

bool
conditions_are_nothrow(List *conditions)
{
	return expr_all_nothrow((List *) eval_const_expressions(NULL, (Node *) conditions));
}

static bool
is_user_function(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

/* Core runs such a subquery once, and orders the conditions as if it were a constant. */
static bool
is_init_plan(const Node *node)
{
	return IsA(node, SubLink) && ((SubLink *) node)->subLinkType == EXPR_SUBLINK &&
	       !contain_vars_of_level(((SubLink *) node)->subselect, 1);
}

/* Stops at a subplan, at a function that may have any cost, or at a second table. */
static bool
may_come_late(Node *node, void *table)
{
	if (node == NULL || is_init_plan(node))
		return false;
	if (!IsA(node, Var))
		return IsA(node, SubLink) || check_functions_in_node(node, is_user_function, NULL) ||
		       expression_tree_walker(node, may_come_late, table);
	if (*(int *) table == 0)
		*(int *) table = ((Var *) node)->varno;
	return ((Var *) node)->varno != *(int *) table;
}

bool
conditions_can_throw(Node *condition)
{
	ListCell *cell;

	if (IsA(condition, BoolExpr))
	{
		foreach(cell, ((BoolExpr *) condition)->args)
			if (conditions_can_throw(lfirst(cell)))
				return true;
		return false;
	}
	if (!IsA(condition, SubLink))
		return !conditions_are_nothrow(list_make1(condition));

	const SubLink *link = (SubLink *) condition;

	return link->subLinkType == EXPR_SUBLINK || link->subLinkType == ROWCOMPARE_SUBLINK ||
	       !conditions_are_nothrow(list_make1(link->testexpr)) ||
	       query_can_throw((Query *) link->subselect);
}

static bool
query_can_throw(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind != RTE_RELATION && entry->rtekind != RTE_JOIN)
			return true;
	}
	foreach(cell, conditions_of((Node *) query->jointree))
		if (conditions_can_throw(lfirst(cell)))
			return true;
	return !conditions_are_nothrow(list_make2(query->targetList, query->havingQual));
}

/* Whether the node is, or holds, the other. */
static bool
holds(Node *node, void *other)
{
	if (node == NULL || node == other)
		return node != NULL;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, holds, other, QTW_IGNORE_JOINALIASES);
	return expression_tree_walker(node, holds, other);
}

static bool
is_virtual_column(Oid table, AttrNumber column)
{
	char kind = column > 0 ? get_attgenerated(table, column) : '\0';

	return kind != '\0' && kind != ATTRIBUTE_GENERATED_STORED;
}

/*
 * A subquery in FROM may be pulled up, which puts its expressions into the conditions. The planner
 * does the same with those of virtual generated columns.
 */
bool
conditions_read_throwing_column(Node *node, void *query)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, conditions_read_throwing_column, query);

	const Var *var = (Var *) node;

	if (var->varlevelsup > 0)
		return false;

	const RangeTblEntry *entry = list_nth(((Query *) query)->rtable, var->varno - 1);

	if (entry->rtekind == RTE_RELATION)
		return is_virtual_column(entry->relid, var->varattno);
	if (entry->rtekind == RTE_JOIN)
		return var->varattno <= 0 || conditions_read_throwing_column(
										 list_nth(entry->joinaliasvars, var->varattno - 1), query);
	if (entry->rtekind != RTE_SUBQUERY || entry->subquery->hasAggs)
		return false;
	if (var->varattno <= 0)
		return true;

	TargetEntry *column = list_nth(entry->subquery->targetList, var->varattno - 1);

	return !conditions_are_nothrow(list_make1(column)) ||
	       conditions_read_throwing_column((Node *) column, entry->subquery);
}

/* An outer join keeps conditions from moving down to their tables. */
bool
conditions_have_outer_join(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_JOIN &&
		    IS_OUTER_JOIN(lfirst_node(RangeTblEntry, cell)->jointype))
			return true;
	return false;
}

static bool
may_be_hashed(const Node *node)
{
	return IsA(node, SubLink) && ((SubLink *) node)->subLinkType == ANY_SUBLINK &&
	       !contain_vars_of_level(((SubLink *) node)->subselect, 1);
}

static bool
level_relies_on(Node *condition, Query *query)
{
	bool all_late = may_be_hashed(condition) || conditions_have_outer_join(query);
	ListCell *cell;

	/* A lateral item runs for each row that the conditions have left. */
	foreach(cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->lateral)
			return true;
	foreach(cell, conditions_of((Node *) query->jointree))
	{
		Node *other = lfirst(cell);

		if (!holds(other, condition) && (all_late || may_come_late(other, &(int){0})) &&
		    (conditions_can_throw(other) || conditions_read_throwing_column(other, query)))
			return true;
	}
	return false;
}

bool
conditions_rely_on(Node *condition, List *levels)
{
	ListCell *cell;

	foreach(cell, levels)
		if (level_relies_on(condition, lfirst(cell)))
			return true;
	return false;
}

bool
conditions_equal_means_same(const Var *column)
{
	int32 typmod = column->vartypmod;
	Oid base = getBaseTypeAndTypmod(column->vartype, &typmod);

	if (base == NUMERICOID || (base == BPCHAROID && typmod < 0))
		return typmod >= 0;
	if (type_is_collatable(column->vartype) && !OidIsValid(column->varcollid))
		return false;

	TypeCacheEntry *type = lookup_type_cache(column->vartype, TYPECACHE_BTREE_OPFAMILY);
	Oid test = get_opfamily_proc(type->btree_opf, type->btree_opintype, type->btree_opintype,
	                             BTEQUALIMAGE_PROC);

	return OidIsValid(test) &&
	       DatumGetBool(OidFunctionCall1Coll(test, column->varcollid,
	                                         ObjectIdGetDatum(type->btree_opintype)));
}
