/*
 * The plans of ColumnarHashJoin, ColumnarLoopJoin and ColumnarProbe.
 */
#ifndef COLUMNAR_EXEC_JOIN_PLAN_H
#define COLUMNAR_EXEC_JOIN_PLAN_H

#include "compat.h"

#include "nodes/extensible.h"

/* The probe side is the left one, and the build side the right. */
typedef enum JoinKind
{
	JOIN_KIND_INNER,
	JOIN_KIND_LEFT,
	JOIN_KIND_RIGHT,
	JOIN_KIND_FULL,
	JOIN_KIND_SEMI,
	JOIN_KIND_ANTI,
	JOIN_KIND_RIGHT_SEMI,
	JOIN_KIND_RIGHT_ANTI
} JoinKind;

/* What a join emits of one side's rows on their own, once each. */
typedef enum LoneRows
{
	LONE_NONE,
	LONE_MATCHED,
	LONE_UNMATCHED
} LoneRows;

typedef struct JoinTraits
{
	const char *name;
	bool pairs; /* emits every pair of rows that match */
	LoneRows probe;
	LoneRows build;
} JoinTraits;

extern const JoinTraits join_traits[];

/*
 * custom_plans:      the probe side and the build side
 * custom_scan_tlist: the probe side's columns, then the build side's
 * custom_exprs:      the lists of key clauses, of other join conditions, and of bounds
 * custom_private:    the JoinKind; for each key or bound whether its right argument is built;
 *                    whether the build side is partial; and whether to push key filters
 *
 * It is parallel-aware if the processes build one table together. A hash join has keys and no
 * bounds. A loop join has no keys; its bounds are inequalities between the two sides.
 */
extern const CustomScanMethods hash_join_methods;
extern const CustomScanMethods loop_join_methods;

#define MAX_JOIN_BOUNDS 2

/*
 * custom_plans:      a scan that takes no parameter
 * custom_scan_tlist: the scan's columns
 * custom_exprs:      the key clauses, which the qual has too
 * custom_private:    for each key clause whether its right argument is the column
 */
extern const CustomScanMethods probe_methods;

/* Building a probe's hash table costs as much as this many scans of its input. */
#define PROBE_BUILD_COST_IN_SCANS 6

#endif
