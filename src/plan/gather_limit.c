/*
 * Puts a Material under such a Limit. It hands no bound down, and keeps no rows unless it is asked
 * to rewind.
 */
#include "plan/gather_limit.h"

#include "exec/expr/effects.h"
#include "plan/relations.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

static bool
may_change(const PlannerInfo *root, Node *expr)
{
	return effects_expr_params(expr, root->glob->subplans) != NULL ||
	       contain_volatile_functions(expr);
}

/* Follows the nodes through which ExecSetTupleBound() descends. */
static bool
bound_reaches_gather(const Path *path)
{
	List *children;
	ListCell *cell;

	check_stack_depth();
	switch (nodeTag(path))
	{
		case T_GatherPath:
		case T_GatherMergePath:
			return true;
		case T_ProjectionPath:
			return bound_reaches_gather(((const ProjectionPath *) path)->subpath);
		case T_SubqueryScanPath:
			return bound_reaches_gather(((const SubqueryScanPath *) path)->subpath);
		case T_AppendPath:
			children = ((const AppendPath *) path)->subpaths;
			break;
		case T_MergeAppendPath:
			children = ((const MergeAppendPath *) path)->subpaths;
			break;
		default:
			return false;
	}
	foreach(cell, children)
		if (bound_reaches_gather(lfirst(cell)))
			return true;
	return false;
}

void
gather_limit_withhold(PlannerInfo *root, RelOptInfo *final_rel)
{
	const Query *query = root->parse;
	ListCell *cell;

	if (root->parent_root == NULL || query->limitCount == NULL ||
	    !(may_change(root, query->limitCount) || may_change(root, query->limitOffset)) ||
	    !relations_read_source(root, NULL))
		return;
	foreach(cell, final_rel->pathlist)
	{
		LimitPath *limit = lfirst(cell);

		if (!IsA(limit, LimitPath) || !bound_reaches_gather(limit->subpath))
			continue;

		Path *input = limit->subpath;

		limit->subpath = (Path *) create_material_path(input->parent, input);
		limit->subpath->pathtarget = input->pathtarget;
	}
}
