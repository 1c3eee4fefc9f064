/*
 * Looks for sources in the planner's relations. Nothing is remembered: the first source ends the
 * search, and the planner has no place for an extension's notes.
 */
#include "plan/relations.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"

const Source *
relations_source(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *entry = root->simple_rte_array[rel->relid];

	return entry->rtekind == RTE_RELATION && !entry->inh ? source_find(entry->relid) : NULL;
}

/* The planner state of a CTE's query, or NULL from within that query. */
static PlannerInfo *
cte_root(const PlannerInfo *root, const RangeTblEntry *entry)
{
	ListCell *cte;
	ListCell *plan_id;

	for (Index level = 0; level < entry->ctelevelsup; level++)
		root = root->parent_root;
	forboth(cte, root->parse->cteList, plan_id, root->cte_plan_ids)
		if (strcmp(lfirst_node(CommonTableExpr, cte)->ctename, entry->ctename) == 0)
			return list_nth(root->glob->subroots, lfirst_int(plan_id) - 1);
	return NULL;
}

/* Searches all relations if `relids` is NULL. */
static bool
search(PlannerInfo *root, Relids relids, List **searched)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		/* Outer joins have numbers too, but no relation. */
		if (rel == NULL || (relids != NULL && !bms_is_member(relid, relids) &&
		                    !bms_overlap(rel->top_parent_relids, relids)))
			continue;

		PlannerInfo *subroot =
			rel->rtekind == RTE_CTE ? cte_root(root, root->simple_rte_array[relid]) : rel->subroot;

		/* Each CTE of a chain may read the one before it several times. */
		if (subroot != NULL && list_member_ptr(*searched, subroot))
			continue;
		if (subroot != NULL)
			*searched = lappend(*searched, subroot);
		if (subroot != NULL ? search(subroot, NULL, searched)
		                    : relations_source(root, rel) != NULL && !IS_DUMMY_REL(rel))
			return true;
	}
	return false;
}

bool
relations_read_source(PlannerInfo *root, Relids relids)
{
	return search(root, relids, &(List *){NIL});
}

typedef struct QuerySearch
{
	List *levels;
	List *searched; /* CTEs */
} QuerySearch;

static bool search_tree(Node *node, void *context);

static bool
search_cte(const RangeTblEntry *entry, QuerySearch *search)
{
	List *levels = search->levels;
	bool found = false;
	ListCell *cell;

	search->levels = list_copy_tail(levels, (int) entry->ctelevelsup);
	foreach(cell, linitial_node(Query, search->levels)->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) != 0 || list_member_ptr(search->searched, cte))
			continue;
		search->searched = lappend(search->searched, cte);
		found = search_tree(cte->ctequery, search);
	}
	search->levels = levels;
	return found;
}

static bool
search_tree(Node *node, void *context)
{
	QuerySearch *search = context;
	const RangeTblEntry *entry = (RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return entry->rtekind == RTE_CTE
		           ? search_cte(entry, search)
		           : entry->rtekind == RTE_RELATION && source_exists(entry->relid, entry->inh);
	if (!IsA(node, Query))
		return expression_tree_walker(node, search_tree, search);
	search->levels = lcons(node, search->levels);

	bool found = query_tree_walker((Query *) node, search_tree, search,
	                               QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_CTE_SUBQUERIES);

	search->levels = list_delete_first(search->levels);
	return found;
}

bool
relations_query_reads_source(Query *query, List *levels)
{
	return search_tree((Node *) query, &(QuerySearch){list_copy(levels), NIL});
}
