/*
 * Takes IN and EXISTS apart into a subquery that stands alone, and the keys that it is searched by.
 */
#include "plan/membership.h"

#include "plan/conditions.h"
#include "plan/query_parts.h"
#include "plan/relations.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#define MAX_KEYS 31

static bool
is_between(Node *limit, int64 least, int64 most)
{
	const Const *value = (Const *) eval_const_expressions(NULL, limit);

	return IsA(value, Const) && !value->constisnull && DatumGetInt64(value->constvalue) >= least &&
	       DatumGetInt64(value->constvalue) <= most;
}

/* Whether each row comes from one row of its FROM, whatever the others are. */
static bool
is_plain(const Query *query)
{
	return !query->hasAggs && !query->hasWindowFuncs && !query->hasTargetSRFs &&
	       !query->groupClause && !query->groupingSets && !query->havingQual &&
	       !query->setOperations && !query->limitOffset;
}

/* Leaves of each sublink what can raise an error besides its query. */
static Node *
without_subqueries(Node *node, void *context)
{
	if (node == NULL || !IsA(node, SubLink))
		return expression_tree_mutator(node, without_subqueries, context);

	const SubLink *link = (SubLink *) node;
	const Query *query = (Query *) link->subselect;
	bool one_row = query->hasAggs && query->groupClause == NIL && query->groupingSets == NIL;

	if (link->subLinkType == ANY_SUBLINK || link->subLinkType == ALL_SUBLINK)
		return link->testexpr;
	if (link->subLinkType == EXISTS_SUBLINK || (link->subLinkType == EXPR_SUBLINK && one_row))
		return (Node *) makeVar(1, 1, exprType(node), exprTypmod(node), exprCollation(node), 0);
	return node;
}

static bool
can_throw(List *exprs)
{
	return !conditions_are_nothrow((List *) without_subqueries((Node *) exprs, NULL));
}

/* Finds what can raise an error, or give other rows when it runs again. */
static bool
is_unfit(Node *node)
{
	RangeTblEntry *entry = (RangeTblEntry *) node;
	Query *query = (Query *) node;

	if (IsA(node, Query))
		return query->hasWindowFuncs || query->hasDistinctOn || query->rowMarks != NIL ||
		       query->limitCount != NULL ||
		       (query->limitOffset != NULL && !is_between(query->limitOffset, 0, 0)) ||
		       can_throw(list_make3(conditions_of((Node *) query->jointree), query->targetList,
		                            query->havingQual));
	return entry->rtekind == RTE_FUNCTION || entry->rtekind == RTE_TABLEFUNC ||
	       entry->relkind == RELKIND_FOREIGN_TABLE || entry->tablesample != NULL ||
	       entry->self_reference ||
	       can_throw(
			   list_make3(entry->securityQuals, entry->values_lists, *compat_group_exprs(entry)));
}

bool
membership_is_repeatable(Query *query, List *levels)
{
	return !relations_search((Node *) query, levels, is_unfit);
}

/* A CTE that is inlined puts its expressions where its columns are read. */
static bool
reads_unfit_cte(Node *node, void *levels)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, reads_unfit_cte, levels);

	const Var *var = (Var *) node;

	if (var->varlevelsup > 0)
		return false;

	RangeTblEntry *entry = rt_fetch(var->varno, linitial_node(Query, levels)->rtable);

	if (entry->rtekind == RTE_JOIN)
		return reads_unfit_cte((Node *) entry->joinaliasvars, levels);
	return entry->rtekind == RTE_CTE && relations_search((Node *) entry, levels, is_unfit);
}

/* Whether an expression can be computed for every row of the FROM. */
static bool
is_outer_key(Node *expr, List *levels)
{
	return !contain_aggs_of_level(expr, 0) && !contain_windowfuncs(expr) &&
	       !checkExprHasSubLink(expr) && conditions_are_nothrow(list_make1(expr)) &&
	       !conditions_read_throwing_column(expr, linitial(levels)) &&
	       !reads_unfit_cte(expr, levels);
}

static bool
is_declared_not_null(Node *expr, const Query *query)
{
	const Var *var = (Var *) expr;

	if (IsA(expr, RelabelType))
		return is_declared_not_null((Node *) ((RelabelType *) expr)->arg, query);
	if (!IsA(var, Var) || var->varlevelsup > 0 || var->varattno <= 0 ||
	    query->groupingSets != NIL || conditions_have_outer_join(query))
		return false;

	const RangeTblEntry *entry = rt_fetch(var->varno, query->rtable);

	if (entry->rtekind != RTE_RELATION)
		return false;

	/* A table's children need not share its constraint, and a foreign table need not keep it. */
	Relation table = table_open(entry->relid, NoLock);
	bool declared = table->rd_rel->relkind == RELKIND_RELATION && !table->rd_rel->relhassubclass &&
	                compat_is_not_null(RelationGetDescr(table), var->varattno - 1);

	table_close(table, NoLock);
	return declared;
}

static bool
is_binary_operator(const Node *node)
{
	return IsA(node, OpExpr) && list_length(((const OpExpr *) node)->args) == 2;
}

/* Completes a key and adds it. False unless a join can hash it, and a grouping compares alike. */
static bool
add_key(Membership *test, MemberKey key, List *levels)
{
	const OpExpr *op = key.equality;
	Node *inner = (Node *) key.inner;
	SortGroupClause *group = makeNode(SortGroupClause);

	get_sort_group_operators(exprType(inner), false, false, false, &group->sortop, &group->eqop,
	                         NULL, &group->hashable);
	if (list_length(test->keys) == MAX_KEYS || !group->hashable || !op_strict(op->opno) ||
	    !op_hashjoinable(op->opno, exprType(linitial(op->args))) ||
	    !equality_ops_are_compatible(op->opno, group->eqop) ||
	    OidIsValid(op->inputcollid) != type_is_collatable(exprType(inner)) ||
	    !conditions_are_nothrow(list_make1(inner)) || !is_outer_key((Node *) key.outer, levels))
		return false;
	key.inner = (Expr *) applyRelabelType(inner, exprType(inner), exprTypmod(inner),
	                                      op->inputcollid, COERCE_IMPLICIT_CAST, -1, false);
	key.group = group;
	test->keys = lappend(test->keys, memcpy(palloc(sizeof(key)), &key, sizeof(key)));
	return true;
}

static Node *
replace_params(Node *node, void *rows)
{
	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_SUBLINK)
		return (Node *) makeVarFromTargetEntry(
			1, get_tle_by_resno(((Query *) rows)->targetList, ((Param *) node)->paramid));
	return expression_tree_mutator(node, replace_params, rows);
}

/* The comparisons of IN have the subquery's columns on their right, in order. */
static bool
add_compared_keys(Membership *test, Node *comparisons, List *levels)
{
	ListCell *cell;

	foreach(cell, conditions_of(comparisons))
	{
		OpExpr *op = lfirst(cell);

		if (!is_binary_operator((Node *) op))
			return false;

		Expr *inner = (Expr *) replace_params(lsecond(op->args), test->rows);

		if (!add_key(test, (MemberKey){linitial(op->args), inner, op, .inner_first = false},
		             levels))
			return false;

		int key = foreach_current_index(cell);
		TargetEntry *column = list_nth(test->rows->targetList, key);

		test->outer_nulls |= !is_declared_not_null(linitial(op->args), linitial(levels)) << key;
		test->inner_nulls |= !is_declared_not_null((Node *) column->expr, test->rows) << key;
	}
	return true;
}

/* Takes a condition of the subquery that compares its row with the outer one. */
static bool
add_correlated_key(Membership *test, Node *condition, List *levels)
{
	if (!is_binary_operator(condition))
		return false;

	OpExpr *op = (OpExpr *) condition;
	bool inner_first = contain_vars_of_level(linitial(op->args), 0);
	Node *outer = copyObjectImpl(list_nth(op->args, inner_first));
	TargetEntry *column = query_add_target(test->rows, list_nth(op->args, !inner_first), "key");

	if (contain_vars_of_level(outer, 0))
		return false;
	IncrementVarSublevelsUp(outer, -1, 1);
	return add_key(test,
	               (MemberKey){(Expr *) outer, (Expr *) makeVarFromTargetEntry(1, column), op,
	                           .inner_first = inner_first},
	               levels);
}

static bool
add_correlated_keys(Membership *test, List *levels)
{
	Query *rows = test->rows;
	List *others = NIL;
	ListCell *cell;

	if (!is_plain(rows))
		return false;
	while (rows->targetList != NIL && llast_node(TargetEntry, rows->targetList)->resjunk)
		rows->targetList = list_delete_last(rows->targetList);
	foreach(cell, conditions_of(rows->jointree->quals))
		if (!contain_vars_of_level(lfirst(cell), 1))
			others = lappend(others, lfirst(cell));
		else if (!add_correlated_key(test, lfirst(cell), levels))
			return false;
	rows->jointree->quals = others != NIL ? (Node *) make_ands_explicit(others) : NULL;
	return !contain_vars_of_level((Node *) rows, 1);
}

bool
membership_trim_exists(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, membership_trim_exists, NULL,
		                         QTW_IGNORE_JOINALIASES);

	const SubLink *link = (SubLink *) node;
	Query *query = IsA(node, SubLink) && link->subLinkType == EXISTS_SUBLINK
	                   ? (Query *) link->subselect
	                   : NULL;

	if (query != NULL && is_plain(query) && query->rowMarks == NIL &&
	    (query->limitCount == NULL || is_between(query->limitCount, 1, PG_INT64_MAX)))
	{
		query->targetList = query->sortClause = query->distinctClause = NIL;
		query->hasDistinctOn = false;
		query->limitCount = NULL;
	}
	return expression_tree_walker(node, membership_trim_exists, NULL);
}

static bool
reads_outer_row(const Membership *test)
{
	ListCell *cell;

	foreach(cell, test->keys)
		if (contain_vars_of_level((Node *) ((MemberKey *) lfirst(cell))->outer, 0))
			return true;
	return false;
}

bool
membership_examine(const SubLink *link, List *levels, Membership *test)
{
	SubLinkType type = link->subLinkType;

	if (type != EXISTS_SUBLINK && type != ANY_SUBLINK && type != ALL_SUBLINK)
		return false;
	*test = (Membership){.rows = copyObjectImpl(link->subselect), .negated = type == ALL_SUBLINK};
	test->rows->sortClause = test->rows->distinctClause = NIL;

	/* x <> ALL (...) is NOT IN. */
	Node *comparisons = test->negated ? negate_clause(link->testexpr) : link->testexpr;

	if (!add_compared_keys(test, comparisons, levels) ||
	    (contain_vars_of_level((Node *) test->rows, 1) && !add_correlated_keys(test, levels)) ||
	    !reads_outer_row(test) || !membership_is_repeatable(test->rows, levels))
		return false;
	IncrementVarSublevelsUp((Node *) test->rows, 1, 1);
	return true;
}
