/*
 * Scans that return a few expressions and what identifies each row, so that a node above can fetch
 * the table's other columns late.
 */
#ifndef COLUMNAR_PLAN_NARROW_PATH_H
#define COLUMNAR_PLAN_NARROW_PATH_H

#include "compat.h"

#include "nodes/pathnodes.h"

/*
 * For a ColumnarScan, one that returns `exprs` and then ctid. For an Append of such scans over one
 * table's partitions or children, one with tableoid in front of ctid. NULL for any other path.
 */
extern Path *narrow_path_create(PlannerInfo *root, Path *path, List *exprs);

static inline Path *
narrow_path_unprojected(Path *path)
{
	return IsA(path, ProjectionPath) ? ((ProjectionPath *) path)->subpath : path;
}

#endif
