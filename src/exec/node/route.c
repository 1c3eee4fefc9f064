/*
 * The table of core's nodes that let batches through.
 */
#include "exec/node/route.h"

static List *
append_subpaths(const Path *path)
{
	return ((const AppendPath *) path)->subpaths;
}

static List *
append_children(PlanState *state)
{
	const AppendState *append = (AppendState *) state;
	List *children = NIL;

	for (int i = 0; i < append->as_nplans; i++)
		children = lappend(children, append->appendplans[i]);
	return children;
}

static List *
subquery_subpaths(const Path *path)
{
	return list_make1(((const SubqueryScanPath *) path)->subpath);
}

static List *
subquery_children(PlanState *state)
{
	return list_make1(((SubqueryScanState *) state)->subplan);
}

static List *
projection_subpaths(const Path *path)
{
	return list_make1(((const ProjectionPath *) path)->subpath);
}

static List *
result_children(PlanState *state)
{
	return outerPlanState(state) != NULL ? list_make1(outerPlanState(state)) : NIL;
}

static const BatchRoute routes[] = {
	{T_AppendPath, T_AppendState, false, 0.5, append_subpaths, append_children},
	{T_SubqueryScanPath, T_SubqueryScanState, true, 1, subquery_subpaths, subquery_children},
	{T_ProjectionPath, T_ResultState, true, 1, projection_subpaths, result_children},
};

const BatchRoute *
route_of_path(const Path *path)
{
	for (Size i = 0; i < lengthof(routes); i++)
		if (routes[i].path == nodeTag(path))
			return &routes[i];
	return NULL;
}

const BatchRoute *
route_of_state(const PlanState *state)
{
	for (Size i = 0; i < lengthof(routes); i++)
		if (routes[i].state == nodeTag(state))
			return &routes[i];
	return NULL;
}
