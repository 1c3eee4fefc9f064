/*
 * Parse trees as the parser would have made them.
 */
#include "plan/query_parts.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

Query *
query_create(void)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	return query;
}

RangeTblEntry *
query_make_entry(Query *subquery, const char *alias)
{
	return addRangeTableEntryForSubquery(make_parsestate(NULL), subquery, makeAlias(alias, NIL),
	                                     false, false)
	    ->p_rte;
}

RangeTblRef *
query_add_entry(Query *query, Query *subquery, const char *alias)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	query->rtable = lappend(query->rtable, query_make_entry(subquery, alias));
	reference->rtindex = list_length(query->rtable);
	return reference;
}

Query *
query_select_from(Query *subquery, const char *alias)
{
	Query *query = query_create();

	query->jointree->fromlist = list_make1(query_add_entry(query, subquery, alias));
	return query;
}

TargetEntry *
query_add_target(Query *query, void *expr, char *name)
{
	TargetEntry *entry =
		makeTargetEntry(expr, (AttrNumber) (list_length(query->targetList) + 1), name, false);

	query->targetList = lappend(query->targetList, entry);
	return entry;
}

TargetEntry *
query_add_group_key(Query *query, void *expr, char *name, const SortGroupClause *clause)
{
	TargetEntry *key = query_add_target(query, expr, name);
	SortGroupClause *group = copyObjectImpl(clause);

	key->ressortgroupref = group->tleSortGroupRef = key->resno;
	query->groupClause = lappend(query->groupClause, group);
	return key;
}

/* The FROM item that holds all the relations. If there is none, all items are made into one. */
static ListCell *
find_item(FromExpr *from, Relids relations)
{
	ListCell *cell;

	foreach(cell, from->fromlist)
		if (bms_is_subset(relations, compat_jointree_relids(lfirst(cell))))
			return cell;
	from->fromlist = list_make1(makeFromExpr(from->fromlist, NULL));
	return list_head(from->fromlist);
}

JoinExpr *
query_make_left_join(Query *query, Node *left, RangeTblRef *right, Node *condition)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	JoinExpr *join = makeNode(JoinExpr);

	/* Nothing refers to the join's own columns, so it has none. */
	entry->rtekind = RTE_JOIN;
	entry->jointype = join->jointype = JOIN_LEFT;
	entry->eref = makeAlias("unnamed_join", NIL);
	query->rtable = lappend(query->rtable, entry);
	join->larg = left;
	join->rarg = (Node *) right;
	join->quals = condition;
	join->rtindex = list_length(query->rtable);
	return join;
}

int
query_add_left_join(Query *query, RangeTblRef *right, Node *condition)
{
	ListCell *item =
		find_item(query->jointree, bms_del_member(pull_varnos(NULL, condition), right->rtindex));

	lfirst(item) = query_make_left_join(query, lfirst(item), right, condition);
	return lfirst_node(JoinExpr, item)->rtindex;
}

Var *
query_joined_column(const RangeTblRef *right, TargetEntry *column, int join)
{
	Var *var = makeVarFromTargetEntry(right->rtindex, column);

	compat_set_nulling_join(var, join);
	return var;
}

Aggref *
query_make_count(Expr *argument)
{
	Aggref *count = makeNode(Aggref);

	count->aggfnoid = argument != NULL ? F_COUNT_ANY : F_COUNT_;
	count->aggtype = INT8OID;
	count->aggstar = argument == NULL;
	count->aggkind = AGGKIND_NORMAL;
	count->aggno = count->aggtransno = count->location = -1;
	if (argument != NULL)
	{
		count->aggargtypes = list_make1_oid(exprType((Node *) argument));
		count->args = list_make1(makeTargetEntry(argument, 1, NULL, false));
	}
	return count;
}

Expr *
query_make_bigint(int64 value)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false,
	                          FLOAT8PASSBYVAL);
}

Expr *
query_make_less(Expr *left, Expr *right)
{
	return make_opclause(Int8LessOperator, BOOLOID, false, left, right, InvalidOid, InvalidOid);
}

typedef struct Shift
{
	int delta;
	Index depth;
} Shift;

static bool
shift_ctes(Node *node, void *context)
{
	Shift *shift = context;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *entry = (RangeTblEntry *) node;

		if (entry->rtekind == RTE_CTE && entry->ctelevelsup >= shift->depth)
			entry->ctelevelsup += shift->delta;
		return false;
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, shift_ctes, shift);
	Shift below = {shift->delta, shift->depth + 1};

	return query_tree_walker((Query *) node, shift_ctes, &below, QTW_EXAMINE_RTES_BEFORE);
}

void
query_shift_ctes(Query *query, int delta, bool own_too)
{
	Shift shift = {delta, own_too ? 0 : 1};

	query_tree_walker(query, shift_ctes, &shift, QTW_EXAMINE_RTES_BEFORE);
}

/* For EXPLAIN. */
static char *
column_name(const Query *query, const Expr *expr)
{
	if (IsA(expr, Aggref))
		return get_func_name(((Aggref *) expr)->aggfnoid);
	if (!IsA(expr, Var) || ((Var *) expr)->varlevelsup > 0)
		return pstrdup(IsA(expr, WindowFunc) ? "number" : "value");
	return get_rte_attribute_name(rt_fetch(((Var *) expr)->varno, query->rtable),
	                              ((Var *) expr)->varattno);
}

TargetEntry *
query_ensure_target(Query *query, Expr *expr)
{
	TargetEntry *column = tlist_member(expr, query->targetList);

	return column != NULL ? column : query_add_target(query, expr, column_name(query, expr));
}

SortGroupClause *
query_make_grouping(Query *query, TargetEntry *column)
{
	SortGroupClause *group = makeNode(SortGroupClause);

	get_sort_group_operators(exprType((Node *) column->expr), false, false, false, &group->sortop,
	                         &group->eqop, NULL, &group->hashable);
	if (!group->hashable || !OidIsValid(group->sortop))
		return NULL;
	group->tleSortGroupRef = assignSortGroupRef(column, query->targetList);
	return group;
}

void
query_set_conditions(Query *query, List *conditions)
{
	query->jointree->quals = conditions != NIL ? (Node *) make_ands_explicit(conditions) : NULL;
}

CommonTableExpr *
query_find_cte(List *levels, const RangeTblEntry *entry)
{
	ListCell *cell;

	foreach(cell, list_nth_node(Query, levels, (int) entry->ctelevelsup)->cteList)
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, entry->ctename) == 0)
			return lfirst(cell);
	elog(ERROR, "could not find CTE \"%s\"", entry->ctename);
}
