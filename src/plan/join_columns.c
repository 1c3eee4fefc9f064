/*
 * The columns of joins. A node finds a child's computed column by its expression, when core
 * resolves references.
 */
#include "plan/join_columns.h"

#include "exec/expr/field.h"
#include "exec/join/plan.h"
#include "exec/scan/node.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"

static TargetEntry *
find_column(List *columns, const Node *node)
{
	ListCell *cell;

	if (!IsA(node, Var) && !IsA(node, PlaceHolderVar))
		return NULL;
	foreach(cell, columns)
	{
		const Node *column = (Node *) lfirst_node(TargetEntry, cell)->expr;

		if (nodeTag(column) != nodeTag(node))
			continue;
		if (IsA(node, Var) ? ((Var *) node)->varno == ((Var *) column)->varno &&
		                         ((Var *) node)->varattno == ((Var *) column)->varattno
		                   : ((PlaceHolderVar *) node)->phid == ((PlaceHolderVar *) column)->phid)
			return lfirst(cell);
	}
	return NULL;
}

static bool
adopt_nulling_rels(Node *node, void *columns)
{
	if (node == NULL)
		return false;

	TargetEntry *column = find_column(columns, node);

	if (column == NULL)
		return expression_tree_walker(node, adopt_nulling_rels, columns);
	column->expr = copyObjectImpl(node);
	return false;
}

static Node *
match_nulling_rels(Node *node, void *columns)
{
	if (node == NULL)
		return NULL;

	TargetEntry *column = find_column(columns, node);

	return column != NULL ? copyObjectImpl(column->expr)
	                      : expression_tree_mutator(node, match_nulling_rels, columns);
}

void
join_columns_adopt(CustomScan *plan, const PathTarget *target)
{
	List *columns = plan->custom_scan_tlist;
	ListCell *cell;

	adopt_nulling_rels((Node *) target->exprs, columns);
	foreach(cell, columns)
		lfirst_node(TargetEntry, cell)->expr =
			(Expr *) match_nulling_rels((Node *) lfirst_node(TargetEntry, cell)->expr, columns);
}

List *
join_columns_match(const CustomScan *plan, List *exprs)
{
	return (List *) match_nulling_rels((Node *) exprs, plan->custom_scan_tlist);
}

static bool
is_join(const Plan *plan)
{
	const CustomScan *custom = (const CustomScan *) plan;

	return IsA(plan, CustomScan) &&
	       (custom->methods == &hash_join_methods || custom->methods == &loop_join_methods);
}

typedef struct PathSearch
{
	CustomScan *child;
	bool computes; /* also paths that its scan tuple lacks */
	List *columns; /* whose paths it has */
} PathSearch;

/* A path is strict and raises no error, so it may be computed below an outer join. */
static bool
add_paths(Node *node, void *context)
{
	PathSearch *search = context;
	List **tlist = &search->child->scan.plan.targetlist;

	if (node == NULL || IsA(node, PlaceHolderVar))
		return false;

	const Var *var = field_path_column((Expr *) node);

	if (var == NULL)
		return expression_tree_walker(node, add_paths, context);

	TargetEntry *column = find_column(*tlist, (const Node *) var);
	Expr *path = (Expr *) match_nulling_rels(node, *tlist);

	if (column == NULL || tlist_member(path, *tlist) != NULL ||
	    (!search->computes && tlist_member(path, search->child->custom_scan_tlist) == NULL))
		return false;
	*tlist = lappend(list_copy(*tlist),
	                 makeTargetEntry(path, (AttrNumber) (list_length(*tlist) + 1), NULL, false));
	search->columns = list_append_unique_ptr(search->columns, column);
	return false;
}

void
join_columns_add_paths(Plan *child, List *exprs, bool is_build_side)
{
	if (is_join(child) || (is_build_side && IsA(child, CustomScan) &&
	                       ((CustomScan *) child)->methods == &scan_plan_methods))
		add_paths((Node *) exprs, &(PathSearch){(CustomScan *) child, is_build_side, NIL});
}

typedef struct ColumnSearch
{
	List *tlist;
	const TargetEntry *column;
} ColumnSearch;

static bool
reads_column(Node *node, void *context)
{
	const ColumnSearch *search = context;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return find_column(search->tlist, node) == search->column;
	return tlist_member((Expr *) node, search->tlist) == NULL &&
	       expression_tree_walker(node, reads_column, context);
}

void
join_columns_use_paths(Plan *child, List *exprs)
{
	PathSearch search = {(CustomScan *) child, false, NIL};
	ListCell *cell;

	if (is_join(child))
		add_paths((Node *) exprs, &search);
	foreach(cell, search.columns)
	{
		TargetEntry *column = lfirst(cell);

		if (!reads_column((Node *) exprs, &(ColumnSearch){child->targetlist, column}))
			column->expr = (Expr *) makeNullConst(exprType((Node *) column->expr), -1, InvalidOid);
	}
}
