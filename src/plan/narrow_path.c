/*
 * Plans a table's scans again for another target.
 */
#include "plan/narrow_path.h"

#include "plan/nodes.h"
#include "plan/scan_path.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/tlist.h"

static PathTarget *
create_target(PlannerInfo *root, List *exprs)
{
	PathTarget *target = create_empty_pathtarget();

	target->exprs = exprs;
	return set_pathtarget_cost_width(root, target);
}

static Path *
narrow_scan(PlannerInfo *root, const Path *scan, List *exprs)
{
	if (!plan_path_is(scan, &scan_kind))
		return NULL;

	RelOptInfo narrow = *scan->parent;

	narrow.reltarget = create_target(root, exprs);

	Path *path = scan_path_create(root, &narrow, scan->parallel_workers);

	if (path != NULL)
		path->parent = scan->parent;
	return path;
}

static Path *
narrow_append(PlannerInfo *root, const AppendPath *append, List *exprs)
{
	AppendPath *narrow = makeNode(AppendPath);
	Cost before = 0;
	Cost after = 0;
	ListCell *cell;

	*narrow = *append;
	narrow->path.pathtarget = create_target(root, exprs);
	narrow->subpaths = NIL;
	foreach(cell, append->subpaths)
	{
		const Path *child = narrow_path_unprojected(lfirst(cell));
		Path *path = narrow_scan(root, child,
		                         (List *) compat_translate_to_child(
									 root, (Node *) exprs, child->parent, append->path.parent));

		if (path == NULL)
			return NULL;
		narrow->subpaths = lappend(narrow->subpaths, path);
		before += ((Path *) lfirst(cell))->total_cost;
		after += path->total_cost;
	}
	if (before > after)
		narrow->path.total_cost =
			Max(append->path.total_cost * after / before, append->path.startup_cost);
	return &narrow->path;
}

Path *
narrow_path_create(PlannerInfo *root, Path *path, List *exprs)
{
	int relid = (int) path->parent->relid;
	Var *ctid = makeVar(relid, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0);
	Var *tableoid = makeVar(relid, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);

	exprs = list_concat_unique(NIL, exprs);
	if (!IsA(path, AppendPath))
		return narrow_scan(root, path, lappend(exprs, ctid));
	if (path->parent->rtekind != RTE_RELATION || path->pathkeys != NIL)
		return NULL;
	return narrow_append(root, (AppendPath *) path, lappend(lappend(exprs, tableoid), ctid));
}
