/*
 * A client may stop fetching at any row, so only a statement that sorts or aggregates is taken to
 * be run to its end. So is a subquery that is all such a statement reads.
 */
#include "plan/certain.h"

#include "plan/conditions.h"
#include "plan/query_parts.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"

/* Collects the SubLinks and Vars that are evaluated whenever the expression is. */
static bool
collect(Node *node, void *found)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubLink) || IsA(node, Var))
		*(List **) found = lappend(*(List **) found, node);
	else if (IsA(node, CoalesceExpr))
		collect(linitial(((CoalesceExpr *) node)->args), found);
	else if (IsA(node, List) || IsA(node, TargetEntry) || IsA(node, OpExpr) ||
	         IsA(node, FuncExpr) || IsA(node, RelabelType) || IsA(node, CoerceViaIO) ||
	         (IsA(node, Aggref) && ((Aggref *) node)->aggfilter == NULL))
		expression_tree_walker(node, collect, found);
	return false;
}

static List *
parts_of(void *expr)
{
	List *found = NIL;

	collect(expr, (void *) &found);
	return found;
}

/* Finds an aggregate that cannot be answered by the first row of an index, as min() can. */
static bool
aggregates_all(Node *node, void *context)
{
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, aggregates_all, NULL);

	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(((Aggref *) node)->aggfnoid));

	if (!HeapTupleIsValid(tuple))
		return false;

	bool by_index = OidIsValid(((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop);

	ReleaseSysCache(tuple);
	return !by_index;
}

/* The entry of a query's only FROM item, or NULL. */
static RangeTblEntry *
only_item(const Query *query)
{
	List *items = query->jointree->fromlist;

	if (list_length(items) != 1 || !IsA(linitial(items), RangeTblRef))
		return NULL;
	return rt_fetch(linitial_node(RangeTblRef, items)->rtindex, query->rtable);
}

/* Whether the query's rows are those that the enclosing one starts from. */
static bool
is_all_input(List *levels)
{
	const Query *parent = lsecond(levels);
	const RangeTblEntry *entry = only_item(parent);

	if (entry == NULL || parent->jointree->quals != NULL || parent->commandType != CMD_SELECT)
		return false;
	if (entry->rtekind == RTE_CTE)
		return query_find_cte(list_copy_tail(levels, 1), entry)->ctequery == linitial(levels);
	return entry->rtekind == RTE_SUBQUERY && entry->subquery == linitial(levels);
}

bool
certain_reads_all(List *levels)
{
	const Query *query = linitial(levels);

	if (query->limitCount != NULL || query->havingQual != NULL)
		return false;
	if (list_length(levels) > 1)
		return is_all_input(levels) && certain_reads_all(list_copy_tail(levels, 1));
	return query->sortClause != NIL || query->groupClause != NIL ||
	       aggregates_all((Node *) query->targetList, NULL);
}

List *
certain_in_select_list(List *levels)
{
	const Query *query = linitial(levels);
	List *found = NIL;
	ListCell *cell;

	if (list_length(levels) == 1 && certain_reads_all(levels))
		return parts_of(query->targetList);

	/* Under a LIMIT, the other columns may be computed for the winners alone. */
	if (list_length(levels) == 1 && query->sortClause != NIL && query->havingQual == NULL)
		found = parts_of(get_sortgroupclause_expr(linitial(query->sortClause), query->targetList));
	if (list_length(levels) == 1)
		return list_length(found) == 1 && IsA(linitial(found), SubLink) ? found : NIL;
	if (!certain_reads_all(levels))
		return NIL;

	int relid =
		linitial_node(RangeTblRef, lsecond_node(Query, levels)->jointree->fromlist)->rtindex;

	foreach(cell, certain_in_select_list(list_copy_tail(levels, 1)))
	{
		const Var *column = lfirst(cell);

		if (IsA(column, Var) && column->varlevelsup == 0 && column->varno == relid)
			collect((Node *) get_tle_by_resno(query->targetList, column->varattno),
			        (void *) &found);
	}
	return found;
}

/* Core tests a table's conditions from the cheapest on, and a subplan costs more than a kernel. */
List *
certain_in_where(List *levels)
{
	const Query *query = linitial(levels);
	const RangeTblEntry *entry = only_item(query);
	Node *last = NULL;
	ListCell *cell;

	if (entry == NULL || entry->rtekind != RTE_RELATION || !certain_reads_all(levels))
		return NIL;
	foreach(cell, conditions_of(query->jointree->quals))
		if (last == NULL && contain_subplans(lfirst(cell)))
			last = lfirst(cell);
		else if (contain_subplans(lfirst(cell)) || conditions_can_throw(lfirst(cell)))
			return NIL;
	return parts_of(last);
}
