/*
 * The outer rows' values come from a second copy of the outer query's FROM and WHERE. A value that
 * the copy missed would make a result wrong, so both must be sure to return the same rows.
 */
#include "plan/outer_rows.h"

#include "exec/expr/expr.h"
#include "plan/conditions.h"
#include "plan/query_parts.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

static bool
has_relation(Node *node, void *relid)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblRef))
		return ((RangeTblRef *) node)->rtindex == *(int *) relid;
	if (IsA(node, JoinExpr) && ((JoinExpr *) node)->rtindex == *(int *) relid)
		return true;
	return expression_tree_walker(node, has_relation, relid);
}

bool
outer_items_cover(List *items, Node *expr, int level)
{
	ListCell *cell;

	foreach(cell, pull_vars_of_level(expr, level))
		if (!has_relation((Node *) items, &lfirst_node(Var, cell)->varno))
			return false;
	return true;
}

bool
outer_is_read_by(const OuterRows *outer, Node *node)
{
	for (int level = 1; level <= list_length(outer->levels); level++)
		if (contain_vars_of_level(node, level))
			return true;
	return false;
}

static bool is_unfit_to_copy(Node *node, void *context);

static bool
any_can_throw(List *conditions)
{
	ListCell *cell;

	foreach(cell, conditions)
		if (conditions_can_throw(lfirst(cell)))
			return true;
	return false;
}

static bool
query_is_unfit(Query *query, List *levels, bool exact)
{
	if (query->limitCount || query->limitOffset || query->hasWindowFuncs || query->hasDistinctOn ||
	    query->rowMarks)
		return true;
	if (!exact && (any_can_throw(conditions_of((Node *) query->jointree)) ||
	               !conditions_are_nothrow(list_make2(query->targetList, query->havingQual))))
		return true;
	return is_unfit_to_copy((Node *) list_make4(query->jointree, query->setOperations,
	                                            query->targetList, query->havingQual),
	                        &(OuterRows){lcons(query, list_copy(levels)), NIL, exact, false});
}

static bool
entry_is_unfit(const RangeTblEntry *entry, OuterRows *outer)
{
	CommonTableExpr *cte;

	switch (entry->rtekind)
	{
		case RTE_RELATION:
			return entry->tablesample != NULL || entry->relkind == RELKIND_FOREIGN_TABLE ||
			       is_unfit_to_copy((Node *) entry->securityQuals, outer);
		case RTE_SUBQUERY:
			return query_is_unfit(entry->subquery, outer->levels, outer->exact);
		case RTE_FUNCTION:
			return (entry->lateral && pull_vars_of_level((Node *) entry->functions, 0) != NIL &&
			        !outer->exact) ||
			       is_unfit_to_copy((Node *) entry->functions, outer);
		case RTE_VALUES:
			return !conditions_are_nothrow(entry->values_lists);
		case RTE_CTE:
			cte = query_find_cte(outer->levels, entry);
			return entry->self_reference ||
			       (!cte_is_stored(cte) &&
			        (((Query *) cte->ctequery)->commandType != CMD_SELECT ||
			         query_is_unfit((Query *) cte->ctequery,
			                        list_copy_tail(outer->levels, (int) entry->ctelevelsup),
			                        outer->exact)));
		default:
			return true;
	}
}

/*
 * Finds what may give other rows the second time: a choice among ties, a sample, a sum of floats.
 * Unless the rows are exact it also finds what may raise an error for rows that core leaves unread.
 */
static bool
is_unfit_to_copy(Node *node, void *context)
{
	OuterRows *outer = context;

	check_stack_depth();
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblRef))
		return entry_is_unfit(
			rt_fetch(((RangeTblRef *) node)->rtindex, linitial_node(Query, outer->levels)->rtable),
			outer);
	if (IsA(node, Query))
		return query_is_unfit((Query *) node, outer->levels, outer->exact);
	if (IsA(node, Aggref) && !expr_aggregate_is_nothrow((Aggref *) node))
		return true;
	return expression_tree_walker(node, is_unfit_to_copy, outer);
}

/* Takes those of the outer query's conditions that it can. False if exact rows need another. */
static bool
copy_conditions(const OuterRows *outer, Query *values)
{
	OuterRows context = *outer;
	Query *query = linitial(outer->levels);
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, conditions_of(query->jointree->quals))
		if (outer->exact && outer->in_where && contain_subplans(lfirst(cell)))
			continue;
		else if (outer_items_cover(outer->items, lfirst(cell), 0) &&
		         !outer_is_read_by(outer, lfirst(cell)) &&
		         (outer->exact || !(conditions_can_throw(lfirst(cell)) ||
		                            conditions_read_throwing_column(lfirst(cell), query))) &&
		         !is_unfit_to_copy(lfirst(cell), &context))
			kept = lappend(kept, copyObjectImpl(lfirst(cell)));
		else if (outer->exact)
			return false;
	query_set_conditions(values, kept);
	return true;
}

/* Entries that the items do not use become empty ones, so that the others keep their numbers. */
static List *
copy_range_table(const Query *query, List *items)
{
	List *entries = NIL;

	for (int relid = 1; relid <= list_length(query->rtable); relid++)
	{
		RangeTblEntry *empty = makeNode(RangeTblEntry);

		empty->rtekind = RTE_RESULT;
		empty->eref = makeAlias("unused", NIL);
		entries = lappend(entries, has_relation((Node *) items, &relid)
		                               ? copyObjectImpl(rt_fetch(relid, query->rtable))
		                               : empty);
	}
	return entries;
}

Query *
outer_values_query(const OuterRows *outer, List *columns)
{
	const Query *query = linitial(outer->levels);
	OuterRows context = *outer;
	Query *values = query_create();
	ListCell *cell;

	if (is_unfit_to_copy((Node *) outer->items, &context) || !copy_conditions(outer, values) ||
	    (!outer->exact && any_can_throw(conditions_of((Node *) makeFromExpr(outer->items, NULL)))))
		return NULL;
	values->rtable = copy_range_table(query, outer->items);
	values->jointree->fromlist = copyObjectImpl(outer->items);

	/* The copy stands alone, but an item may refer to an enclosing query or to an item left out. */
	if (outer_is_read_by(outer, (Node *) values) ||
	    !outer_items_cover(outer->items, (Node *) values, 0))
		return NULL;
	values->hasSubLinks = query->hasSubLinks;
	compat_copy_permissions(values, query);
	foreach(cell, columns)
	{
		Var *column = copyObjectImpl(lfirst(cell));

		column->varlevelsup = 0;
		values->groupClause =
			lappend(values->groupClause,
		            query_make_grouping(values, query_ensure_target(values, (Expr *) column)));
	}
	query_shift_ctes(values, 2, true);
	return list_member_ptr(values->groupClause, NULL) ? NULL : values;
}
