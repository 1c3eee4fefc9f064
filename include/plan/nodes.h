/*
 * The kinds of vectorized plan node, and the settings that turn them and the rewrites off.
 */
#ifndef COLUMNAR_PLAN_NODES_H
#define COLUMNAR_PLAN_NODES_H

#include "compat.h"

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

/* The arguments of core's hooks. */
typedef struct JoinRequest
{
	RelOptInfo *rel;
	RelOptInfo *outer;
	RelOptInfo *inner;
	JoinType type;
	JoinPathExtraData *extra;
} JoinRequest;

typedef struct UpperRequest
{
	UpperRelationKind stage;
	RelOptInfo *input;
	RelOptInfo *rel;
	void *extra;
} UpperRequest;

typedef struct NodeKind
{
	CustomPathMethods path_methods;
	const CustomScanMethods *plan_methods;
	const char *setting;
	bool enabled;

	/* Each is optional, and adds the node's paths to a table, a join or a later stage. */
	void (*offer_for_rel)(PlannerInfo *root, RelOptInfo *rel);
	void (*offer_for_join)(PlannerInfo *root, const JoinRequest *request);
	void (*offer_for_upper)(PlannerInfo *root, const UpperRequest *request);
} NodeKind;

/* Each is defined by its NAME_path.c, and listed in nodes.c. */
extern NodeKind cte_kind;
extern NodeKind loop_join_kind;
extern NodeKind expand_kind;
extern NodeKind scan_kind, probe_kind, hash_join_kind, aggregate_kind, topn_kind, sort_kind,
	window_kind;

/* columnar.enable_custom_scan; off, nothing of ours is planned. The others follow their names. */
extern bool plan_enable_custom_scan;
extern bool plan_enable_cte_inlining;
extern bool plan_enable_decorrelation;
extern bool plan_enable_insert, plan_enable_update, plan_enable_delete;
extern bool plan_enable_key_filter;
extern bool plan_enable_late_fetch;
extern bool plan_enable_membership_joins;
extern bool plan_enable_set_operations;

/* Defines the settings and registers the nodes. */
extern void plan_init(void);

extern void plan_add_rel_paths(PlannerInfo *root, RelOptInfo *rel);
extern void plan_add_join_paths(PlannerInfo *root, const JoinRequest *request);
extern void plan_add_upper_paths(PlannerInfo *root, const UpperRequest *request);

extern bool plan_path_is_vectorized(const Path *path);
extern bool plan_is_vectorized(const Plan *plan);

static inline bool
plan_path_is(const Path *path, const NodeKind *kind)
{
	return IsA(path, CustomPath) && ((const CustomPath *) path)->methods == &kind->path_methods;
}

/*
 * A path of `size` bytes that starts with a CustomPath, can project, and returns the relation's
 * target. It runs in as many workers as its first child. The caller sets its rows and costs.
 */
extern CustomPath *plan_path_create(const NodeKind *kind, Size size, RelOptInfo *rel,
                                    List *children);

/* The plan for such a path. Its scan tuple holds copies of the expressions `columns`. */
extern CustomScan *plan_node_create(const CustomPath *path, List *tlist, List *children,
                                    List *columns);

#endif
