/*
 * The changes to core's paths. The header gives the reason for each.
 */
#include "plan/core_paths.h"
#include "exec/node/route.h"
#include "plan/join_plan.h"
#include "plan/nodes.h"
#include "plan/partitions.h"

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
	const Source *source = relations_source(root, rel);

	if (source != NULL && !source->on_heap && rel->attr_needed[0] == NULL)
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

static int
compare_costs(const ListCell *a, const ListCell *b)
{
	return compare_path_costs(lfirst(a), lfirst(b), TOTAL_COST);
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
	ListCell *cell;

	/* A vectorized consumer will take the cost of forming all the rows off again. */
	foreach(cell, list_concat_copy(joinrel->pathlist, joinrel->partial_pathlist))
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL)
			path->total_cost +=
				path->rows * (rows / joinrel->rows - 1) * (COST_FORM_ROW + COST_LOOKUP);
	}
	list_sort(joinrel->pathlist, compare_costs);
	list_sort(joinrel->partial_pathlist, compare_costs);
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
core_paths_discount_pruned(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	if (!IS_OTHER_REL(rel) || relations_source(root, rel) == NULL ||
	    !partitions_will_prune(root, rel))
		return;
	foreach(cell, list_concat_copy(rel->pathlist, rel->partial_pathlist))
	{
		((Path *) lfirst(cell))->startup_cost *= PRUNED_SHARE;
		((Path *) lfirst(cell))->total_cost *= PRUNED_SHARE;
	}
	scale_rows(rel->pathlist, PRUNED_SHARE);
	scale_rows(rel->partial_pathlist, PRUNED_SHARE);
}

/* The input of those of core's nodes that ours can stand in for, and of what comes between. */
static const Path *
row_input(const Path *path)
{
	switch (nodeTag(path))
	{
		case T_SortPath:
			return ((const SortPath *) path)->subpath;
		case T_AggPath:
			return ((const AggPath *) path)->subpath;
		case T_GroupPath:
			return ((const GroupPath *) path)->subpath;
		case T_GroupingSetsPath:
			return ((const GroupingSetsPath *) path)->subpath;
		case T_UpperUniquePath:
			return ((const UpperUniquePath *) path)->subpath;
		case T_WindowAggPath:
			return ((const WindowAggPath *) path)->subpath;
		case T_ProjectionPath:
			return ((const ProjectionPath *) path)->subpath;
		case T_MaterialPath:
			return ((const MaterialPath *) path)->subpath;
		case T_GatherPath:
			return ((const GatherPath *) path)->subpath;
		case T_GatherMergePath:
			return ((const GatherMergePath *) path)->subpath;
		default:
			return NULL;
	}
}

/* A partial scan has been charged its share of starting the workers, and a whole one has not. */
static Cost
worker_start_cost(PlannerInfo *root, const AppendPath *append)
{
	Cost cost = 0;
	ListCell *cell;

	foreach(cell, append->subpaths)
	{
		const Path *child = lfirst(cell);
		bool pruned = partitions_will_prune(root, child->parent);

		cost += pruned ? COST_WORKER_READ_PLAN : COST_WORKER_OPEN;
		if (pruned || child->parallel_workers == 0)
			cost += COST_WORKER_START / list_length(append->subpaths);
	}
	return cost;
}

static void
charge_consumers(List *paths, const Path *input, Cost charge)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);
		const Path *below = row_input(path);

		while (below != NULL && below != input)
			below = row_input(below);
		path->startup_cost += below != NULL ? charge : 0;
		path->total_cost += below != NULL ? charge : 0;
	}
}

void
core_paths_charge_partitions(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *stage)
{
	ListCell *cell;

	if (!IS_SIMPLE_REL(rel) || !IS_PARTITIONED_REL(rel) || rel->partial_pathlist == NIL ||
	    !relations_read_source(root, rel->relids))
		return;
	foreach(cell, rel->partial_pathlist)
	{
		AppendPath *append = lfirst(cell);

		if (!IsA(append, AppendPath) || list_length(append->subpaths) < 2)
			continue;

		Cost charge = worker_start_cost(root, append);
		Cost before = append->path.total_cost;

		cost_append(append);
		append->path.startup_cost += charge;
		append->path.total_cost += charge;
		if (stage != NULL)
			charge_consumers(list_union_ptr(rel->pathlist, stage->pathlist), &append->path,
			                 append->path.total_cost - before);
	}
	list_sort(rel->partial_pathlist, compare_costs);
	if (stage == NULL)
		return;
	list_sort(rel->pathlist, compare_costs);
	list_sort(stage->pathlist, compare_costs);
	set_cheapest(rel);
}

/* The rows that the scans under a path of batches store, counted until they are many. */
static double
stored_rows(const Path *path)
{
	const BatchRoute *route = route_of_path(path);
	List *children = route != NULL ? route->subpaths(path) : NIL;
	double rows = 0;
	ListCell *cell;

	if (plan_path_is_vectorized(path))
	{
		children = ((const CustomPath *) path)->custom_paths;
		rows = children == NIL ? path->parent->tuples : 0;
	}
	foreach(cell, children)
		if ((rows += stored_rows(lfirst(cell))) > ROWS_PER_GROUP)
			break;
	return rows;
}

/* `consumed` tells that one of core's nodes works on the path's rows. */
static Cost
row_risk(const Path *path, bool consumed)
{
	const Path *input = row_input(path);

	if (input != NULL)
		return row_risk(input, consumed || IsA(path, SortPath) || IsA(path, AggPath) ||
		                           IsA(path, GroupingSetsPath));
	return consumed && stored_rows(path) > ROWS_PER_GROUP ? path->total_cost * ROW_RISK_SHARE : 0;
}

Cost
core_paths_row_risk(const Path *input)
{
	return row_risk(input, true);
}

void
core_paths_charge_stage_risk(RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);
		Cost risk = row_risk(path, false);

		path->startup_cost += risk;
		path->total_cost += risk;
	}
	list_sort(rel->pathlist, compare_costs);
}

static void
charge_joins(List *paths, const RelOptInfo *outer, const RelOptInfo *inner, bool semi)
{
	bool charged = false;
	ListCell *cell;

	foreach(cell, paths)
	{
		JoinPath *join = lfirst(cell);

		if ((!IsA(join, NestPath) && !IsA(join, MergePath) && !IsA(join, HashPath)) ||
		    join->path.param_info != NULL || join->outerjoinpath->parent != outer ||
		    join->innerjoinpath->parent != inner || (join->jointype == JOIN_SEMI) != semi)
			continue;

		Cost risk = row_risk(join->outerjoinpath, true) + row_risk(join->innerjoinpath, true);

		if (risk > 0 && IsA(join, HashPath))
			risk += join_core_table_cost(join);
		join->path.total_cost += risk;
		charged |= risk > 0;
	}
	if (charged)
		list_sort(paths, compare_costs);
}

/* A semi join comes here again with the same sides, to be made an inner one. */
void
core_paths_charge_join_risk(RelOptInfo *joinrel, const RelOptInfo *outer, const RelOptInfo *inner,
                            JoinType type)
{
	charge_joins(joinrel->pathlist, outer, inner, type == JOIN_SEMI);
	charge_joins(joinrel->partial_pathlist, outer, inner, type == JOIN_SEMI);
}

void
core_paths_replace_partial(RelOptInfo *rel, Path *path)
{
	if (rel->partial_pathlist == NIL ||
	    path->total_cost < ((Path *) linitial(rel->partial_pathlist))->total_cost)
		rel->partial_pathlist = list_make1(path);
}
