/*
 * The changes to core's paths. The header gives the reason for each.
 */
#include "plan/core_paths.h"

#include "plan/relations.h"
#include "plan/scan_path.h"

#include "optimizer/pathnode.h"

void
core_paths_keep_columns_exact(PlannerInfo *root, RelOptInfo *rel)
{
	/*
	 * use_physical_tlist() refuses a relation of which a system column is needed. Needing one only
	 * within the relation has no other effect.
	 */
	if (relations_source(root, rel) != NULL && rel->attr_needed[0] == NULL)
		rel->attr_needed[0] = bms_copy(rel->relids);
}

static void
reprice(PlannerInfo *root, List **list, void (*add)(RelOptInfo *, Path *), int columns, Path *ours)
{
	List *paths = *list;
	ListCell *cell;

	*list = NIL;
	if (ours != NULL)
		add(ours->parent, ours);
	foreach(cell, paths)
	{
		Path *path = lfirst(cell);

		scan_cost_core_path(root, path, columns);
		add(path->parent, path);
	}
}

void
core_paths_reprice_scans(PlannerInfo *root, RelOptInfo *rel, int columns, Path *ours,
                         Path *our_partial)
{
	reprice(root, &rel->pathlist, add_path, columns, ours);
	reprice(root, &rel->partial_pathlist, add_partial_path, columns, our_partial);
}

void
core_paths_refund_subplans(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
		if (((Path *) lfirst(cell))->pathtype == T_SeqScan)
			((Path *) lfirst(cell))->total_cost -= plan_subplan_excess(root, rel) * rel->tuples;
}

static void
scale_rows(List *paths, double factor)
{
	ListCell *cell;

	foreach(cell, paths)
		if (((Path *) lfirst(cell))->param_info == NULL)
			((Path *) lfirst(cell))->rows = clamp_row_est(((Path *) lfirst(cell))->rows * factor);
}

void
core_paths_raise_join_rows(RelOptInfo *joinrel, double rows)
{
	if (rows < 2 * joinrel->rows)
		return;
	scale_rows(joinrel->pathlist, rows / joinrel->rows);
	scale_rows(joinrel->partial_pathlist, rows / joinrel->rows);
	joinrel->rows = rows;
}

static bool
is_plain_table(const RelOptInfo *rel)
{
	return IS_SIMPLE_REL(rel) && rel->rtekind == RTE_RELATION;
}

List *
core_paths_drop_unbounded_loops(List *paths, const RelOptInfo *outer, const RelOptInfo *inner)
{
	ListCell *cell;

	if (is_plain_table(outer) && is_plain_table(inner))
		return paths;
	foreach(cell, paths)
	{
		const JoinPath *loop = lfirst(cell);

		if (IsA(loop, NestPath) && loop->path.param_info == NULL &&
		    loop->outerjoinpath->parent == outer && loop->innerjoinpath->parent == inner &&
		    loop->innerjoinpath->param_info == NULL &&
		    (loop->path.pathkeys == NIL || !is_plain_table(outer)))
			paths = foreach_delete_current(paths, cell);
	}
	return paths;
}

void
core_paths_replace_partial(RelOptInfo *rel, Path *path)
{
	if (rel->partial_pathlist == NIL ||
	    path->total_cost < ((Path *) linitial(rel->partial_pathlist))->total_cost)
		rel->partial_pathlist = list_make1(path);
}
