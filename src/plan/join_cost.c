/*
 * Costs of joins.
 */
#include "plan/join_plan.h"

#include "exec/node/route.h"
#include "vector/word_index.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

static bool
reads_outer_row(Node *node, void *root)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Param))
		return expression_tree_walker(node, reads_outer_row, root);
	for (PlannerInfo *outer = ((PlannerInfo *) root)->parent_root; outer;
	     outer = outer->parent_root)
	{
		ListCell *cell;

		foreach(cell, outer->plan_params)
			if (((Param *) node)->paramkind == PARAM_EXEC &&
			    lfirst_node(PlannerParamItem, cell)->paramId == ((Param *) node)->paramid)
				return true;
	}
	return false;
}

bool
join_changes_with_rescan(PlannerInfo *root, Relids relids)
{
	for (int relid = -1; root->query_level > 1 && (relid = bms_next_member(relids, relid)) >= 0;)
	{
		RelOptInfo *base = root->simple_rel_array[relid];
		ListCell *cell;

		if (base == NULL)
			continue;
		if (base->rtekind == RTE_CTE && root->simple_rte_array[relid]->self_reference)
			return true;
		foreach(cell, base->baserestrictinfo)
			if (reads_outer_row((Node *) lfirst_node(RestrictInfo, cell)->clause, root))
				return true;
	}
	return false;
}

static Node *
probe_argument(const JoinShape *shape, const RestrictInfo *key)
{
	List *arguments = ((OpExpr *) key->clause)->args;
	bool left = bms_is_subset(key->left_relids, shape->probe_rel->relids);

	return strip_implicit_coercions(left ? linitial(arguments) : lsecond(arguments));
}

/* Asked for each join order. Two columns of a hashable type are mostly compared by a kernel. */
static Cost
keys_cost(PlannerInfo *root, List *keys)
{
	Cost cost = 0;
	ListCell *cell;

	foreach(cell, keys)
		cost += COST_VECTOR_OPERATOR +
		        plan_exprs_cost(root, ((OpExpr *) lfirst_node(RestrictInfo, cell)->clause)->args);
	return cost;
}

void
join_estimate_shape(PlannerInfo *root, JoinShape *shape)
{
	bool filters = plan_enable_key_filter && join_traits[shape->kind].probe != LONE_UNMATCHED;
	bool exact = list_length(shape->keys) == 1;
	ListCell *cell;

	shape->selectivity = join_keys_selectivity(root, shape);
	shape->pass_share = shape->read_share = 1;
	shape->key_cost = 0;
	foreach(cell, shape->keys)
	{
		RestrictInfo *key = lfirst(cell);
		Node *argument = probe_argument(shape, key);
		bool by_value = get_typbyval(exprType(argument));

		if (filters && IsA(argument, Var))
		{
			double read_share = join_key_read_share(root, shape, key);

			if (read_share < shape->read_share)
			{
				shape->read_share = read_share;
				shape->pruned_relid = (Index) ((Var *) argument)->varno;
			}
			shape->pass_share =
				Min(shape->pass_share,
			        shape->build_rel->rows * join_clause_selectivity(root, shape, key));
		}
		exact &= by_value;
		shape->key_cost += plan_exprs_cost(root, ((OpExpr *) key->clause)->args) / 2;
		shape->key_cost += exact ? 0 : COST_HASH_KEY * (by_value ? 0.5 : 3);
	}
	foreach(cell, shape->bounds)
		shape->key_cost +=
			plan_exprs_cost(root, ((OpExpr *) lfirst_node(RestrictInfo, cell)->clause)->args) / 2 +
			COST_SEARCH_STEP * log2(shape->build_rel->rows + 1);
	shape->pair_cost = COST_LOOKUP + plan_exprs_cost(root, shape->conditions) +
	                   plan_exprs_cost(root, shape->filters);
	if (!exact)
		shape->pair_cost += 3 * keys_cost(root, shape->keys);
	shape->calls_subplan = contain_subplans((Node *) extract_actual_clauses(
		list_concat_copy(shape->conditions, shape->filters), false));
	shape->build_share = 1;
	if (join_changes_with_rescan(root, shape->probe_rel->relids) &&
	    !join_changes_with_rescan(root, shape->build_rel->relids))
		shape->build_share = 1.0 / EXPECTED_RESCANS;
}

/* The inputs that a run-time filter goes on to. */
static List *
filtered_inputs(const Path *path)
{
	const BatchRoute *route = route_of_path(path);

	if (route != NULL)
		return route->subpaths(path);
	return plan_path_is(path, &aggregate_kind) ? ((const CustomPath *) path)->custom_paths : NIL;
}

static inline Cost
filtered_total(FilteredCost cost)
{
	return cost.fixed + cost.first + Min(cost.late, cost.sparse);
}

static FilteredCost
filtered_cost(const Path *path)
{
	List *inputs = filtered_inputs(path);
	FilteredCost sum = {0};
	ListCell *cell;

	if (plan_path_is(path, &hash_join_kind) || plan_path_is(path, &loop_join_kind))
		return ((const HashJoinPath *) path)->filtered;
	if (plan_path_is(path, &scan_kind))
	{
		Cost reading = plan_input_cost(path) - path->startup_cost;
		Cost late = reading * (1 - UNFILTERED_SHARE);

		return (FilteredCost){path->startup_cost, reading - late, late,
		                      late * ROWS_DECODED_PER_PASSING};
	}
	if (inputs == NIL || !plan_delivers_batches(path))
		return (FilteredCost){.fixed = plan_input_cost(path)};
	foreach(cell, inputs)
	{
		FilteredCost part = filtered_cost(lfirst(cell));

		sum = (FilteredCost){sum.fixed + part.fixed, sum.first + part.first, sum.late + part.late,
		                     sum.sparse + part.sparse};
	}

	/* An Append of partitions has its own charge for starting workers. */
	if (IsA(path, AppendPath))
		sum.fixed = Max(sum.fixed, path->startup_cost);
	return sum;
}

static const Path *
driving_path(const Path *path)
{
	while (plan_path_is(path, &hash_join_kind))
		path = linitial(((const CustomPath *) path)->custom_paths);
	return path;
}

/* What reading the probe side costs under the join's key filters. */
static Cost
cost_probe_side(HashJoinPath *join, const Path *probe)
{
	const JoinShape *shape = &join->shape;
	FilteredCost *cost = &join->filtered;

	*cost = filtered_cost(probe);

	Cost by_row = Max(plan_input_cost(probe) - filtered_total(*cost), 0);
	Cost testing = probe->rows * COST_FILTER_KEY;

	/* The filter that removes most runs first, so all of a scan's rows meet one. */
	if (plan_path_is(probe, &hash_join_kind))
		by_row += testing;
	else
		cost->first += testing;
	if (driving_path(probe)->parent->relid == shape->pruned_relid)
	{
		cost->first *= shape->read_share;
		cost->late *= shape->read_share;
	}
	cost->sparse *= shape->pass_share;
	return filtered_total(*cost) + by_row * shape->pass_share;
}

static Cost
file_cost(const Path *path, double rows)
{
	return rows * (COST_FILE_ROW + plan_row_bytes(path) * COST_FILE_BYTE);
}

/* A shared table has the memory of all processes, but those of a loop join each index it. */
static bool
fits_in_memory(const HashJoinPath *join, double rows, double bytes)
{
	int others = join->custom.path.parallel_aware ? join->custom.path.parallel_workers : 0;

	if (join->shape.keys == NIL)
		bytes += others * rows * WORD_INDEX_ROW_BYTES;
	return bytes <= (double) get_hash_memory_limit() * (others + 1);
}

/* What a join's table costs in memory traffic, whoever keeps it. */
typedef struct TableCost
{
	double rows;
	double bytes;
	Cost filling;
	double repeats; /* of that, and of reading the rows for it */
	Cost lookup;
	Cost match;
} TableCost;

static TableCost
cost_table(const Path *join, const Path *build)
{
	double rows =
		build->rows * (join->parallel_aware ? plan_parallel_divisor(build->parallel_workers) : 1);
	double bytes = rows * (plan_row_bytes(build) + WORD_INDEX_ROW_BYTES);
	Cost miss = COST_CACHE_MISS * bytes / (bytes + 4 * CACHE_BYTES);
	Cost copy = plan_row_bytes(build) * COST_STORE_BYTE;

	return (TableCost){
		.rows = rows,
		.bytes = bytes,
		.filling = build->rows * (miss + copy + (join->parallel_aware ? COST_SHARE_ROW + copy : 0)),
		.repeats = join->parallel_aware ? 0 : REPEATED_WORK_SHARE * join->parallel_workers,
		.lookup = miss,
		.match = miss * (1 + list_length(build->pathtarget->exprs) / 2.0) +
	             plan_row_bytes(build) * COST_GATHER_BYTE};
}

Cost
join_core_table_cost(const JoinPath *join)
{
	const Path *build = join->innerjoinpath;
	TableCost table = cost_table(&join->path, build);

	return table.filling + (table.filling + build->total_cost) * table.repeats +
	       join->outerjoinpath->rows * table.lookup + join->path.rows * table.match;
}

void
join_estimate_path(HashJoinPath *join)
{
	Path *path = &join->custom.path;
	const JoinShape *shape = &join->shape;
	const JoinTraits *traits = &join_traits[shape->kind];
	const Path *probe = linitial(join->custom.custom_paths);
	const Path *build = lsecond(join->custom.custom_paths);
	TableCost table = cost_table(path, build);
	double build_rows = table.rows;
	Cost startup =
		plan_input_cost(build) + table.filling + build->rows * (shape->key_cost + COST_INSERT);

	startup += path->parallel_aware ? COST_SHARING_SETUP : startup * table.repeats;
	if (shape->keys == NIL)
		startup += COST_LOOP_STARTUP + build_rows * log2(build_rows + 1) * COST_SORT_STEP;

	Cost input = cost_probe_side(join, probe);
	double probed = probe->rows * (join->filtered.late > 0 ? shape->pass_share : 1);
	double pairs = probe->rows * build_rows * shape->selectivity;

	/* A build row that fails the conditions is paired with every probe row of its key. */
	if (!traits->pairs && (traits->build != LONE_NONE || shape->keys == NIL) &&
	    shape->conditions != NIL)
		pairs /= 2;
	else if (!traits->pairs)
		pairs = Min(pairs, 2 * (traits->probe != LONE_NONE ? probed : Max(probed, build_rows)));

	Cost run = input + probed * (shape->key_cost + COST_LOOKUP + table.lookup) +
	           pairs * (shape->pair_cost + table.match);

	/* Without keys nothing can be partitioned, and each memory load meets all probe rows. */
	double loads = table.bytes / (double) get_hash_memory_limit();

	if (!fits_in_memory(join, build_rows, table.bytes))
		startup += 3 * file_cost(build, build->rows) +
		           (3 + (shape->keys == NIL ? loads : 0)) * file_cost(probe, probed);
	else if (!path->parallel_aware)
		startup *= shape->build_share;

	Cost started = Min(plan_worker_start_charged(probe), join->filtered.fixed) +
	               plan_worker_start_charged(build);

	startup -= Max(started - COST_JOIN_WORKER_START, 0);

	path->rows = clamp_row_est(path->parent->rows / plan_parallel_divisor(path->parallel_workers));
	/* A subplan's cost for each call may stand for a table that it builds once. */
	join->filtered.fixed += startup + (shape->calls_subplan ? pairs * shape->pair_cost : 0);
	path->startup_cost = startup + Min(probe->startup_cost, input) + path->pathtarget->cost.startup;
	path->total_cost = startup + run + path->pathtarget->cost.startup +
	                   path->rows * (COST_FORM_ROW + path->pathtarget->cost.per_tuple);
}
