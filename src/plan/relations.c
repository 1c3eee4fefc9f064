/*
 * Looks for sources in the planner's relations. Every join asks, so each relation is searched once.
 */
#include "plan/relations.h"

#include "plan/notes.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"

const Source *
relations_source(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *entry = root->simple_rte_array[rel->relid];

	if (entry->rtekind != RTE_RELATION || entry->inh)
		return NULL;

	PlanNotes *notes = notes_of(root);

	if (notes->asked_table != entry->relid)
		notes->asked_source = source_find(entry->relid);
	notes->asked_table = entry->relid;
	return notes->asked_source;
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

static bool reads_source(PlannerInfo *root, int relid);

static bool
child_reads_source(PlannerInfo *root, const RelOptInfo *rel)
{
	ListCell *cell;

	for (int i = 0; rel->part_rels != NULL && i < rel->nparts; i++)
		if (rel->part_rels[i] != NULL && reads_source(root, (int) rel->part_rels[i]->relid))
			return true;
	foreach(cell, rel->part_rels == NULL ? root->append_rel_list : NIL)
		if (lfirst_node(AppendRelInfo, cell)->parent_relid == rel->relid &&
		    reads_source(root, (int) lfirst_node(AppendRelInfo, cell)->child_relid))
			return true;
	return false;
}

static bool
search(PlannerInfo *root, RelOptInfo *rel)
{
	const RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	PlannerInfo *subroot = rel->rtekind == RTE_CTE ? cte_root(root, entry) : rel->subroot;

	check_stack_depth();
	if (subroot != NULL)
		return relations_read_source(subroot, NULL);
	if (entry->inh)
		return child_reads_source(root, rel);
	return relations_source(root, rel) != NULL && !IS_DUMMY_REL(rel);
}

static void
note(const PlanNotes *notes, Relids *set, int relid)
{
	MemoryContext caller = MemoryContextSwitchTo(notes->memory);

	*set = bms_add_member(*set, relid);
	MemoryContextSwitchTo(caller);
}

static bool
reads_source(PlannerInfo *root, int relid)
{
	RelOptInfo *rel = root->simple_rel_array[relid];
	PlanNotes *notes = notes_of(root);

	/* Outer joins have numbers too, but no relation. */
	if (rel != NULL && !bms_is_member(relid, notes->searched))
	{
		/* A recursive CTE leads back here. */
		note(notes, &notes->searched, relid);
		if (search(root, rel))
			note(notes, &notes->reading, relid);
	}
	return bms_is_member(relid, notes->reading);
}

bool
relations_read_source(PlannerInfo *root, Relids relids)
{
	for (int relid = 1; relids == NULL && relid < root->simple_rel_array_size; relid++)
		if (reads_source(root, relid))
			return true;
	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
		if (reads_source(root, relid))
			return true;
	return false;
}

typedef struct QuerySearch
{
	List *levels;
	List *searched; /* CTEs */
	bool (*test)(Node *node);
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
		return search->test(node) || (entry->rtekind == RTE_CTE && search_cte(entry, search));
	if (!IsA(node, Query))
		return expression_tree_walker(node, search_tree, search);
	if (search->test(node))
		return true;
	search->levels = lcons(node, search->levels);

	bool found = query_tree_walker((Query *) node, search_tree, search,
	                               QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_CTE_SUBQUERIES);

	search->levels = list_delete_first(search->levels);
	return found;
}

bool
relations_search(Node *tree, List *levels, bool (*test)(Node *node))
{
	return search_tree(tree, &(QuerySearch){list_copy(levels), NIL, test});
}

static bool
is_source(Node *node)
{
	const RangeTblEntry *entry = (RangeTblEntry *) node;

	return IsA(node, RangeTblEntry) && entry->rtekind == RTE_RELATION &&
	       source_exists(entry->relid, entry->inh);
}

bool
relations_query_reads_source(Query *query, List *levels)
{
	return relations_search((Node *) query, levels, is_source);
}
