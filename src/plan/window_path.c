/*
 * Offers ColumnarWindow. A level that it cannot compute keeps core's nodes, over a ColumnarSort.
 */
#include "plan/window_level.h"

#include "exec/buffer/partition.h"
#include "plan/cost.h"
#include "plan/narrow_path.h"
#include "plan/ordering.h"
#include "plan/relations.h"

#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"

/* Nothing adapts the expressions in custom_private to the finished plan, so it must have none. */
static List *
without_exprs(List *private)
{
	ListCell *cell;

	private = copyObjectImpl(private);
	foreach(cell, (List *) list_nth(private, WINDOW_PRIVATE_WINDOWS))
	{
		const WindowClause *window = lfirst(cell);
		WindowClause *plain = makeNode(WindowClause);

		plain->partitionClause = window->partitionClause;
		plain->orderClause = window->orderClause;
		plain->frameOptions = window->frameOptions;
		plain->startInRangeFunc = window->startInRangeFunc;
		plain->endInRangeFunc = window->endInRangeFunc;
		plain->inRangeColl = window->inRangeColl;
		plain->inRangeAsc = window->inRangeAsc;
		plain->inRangeNullsFirst = window->inRangeNullsFirst;
		plain->winref = window->winref;
		lfirst(cell) = plain;
	}
	foreach(cell, (List *) list_nth(private, WINDOW_PRIVATE_FUNCTIONS))
	{
		lfirst_node(WindowFunc, cell)->args = NIL;
		lfirst_node(WindowFunc, cell)->aggfilter = NULL;
	}
	return private;
}

/* The path's custom_private is the plan's, then its custom_exprs, then its qual. */
static Plan *
create_window_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                   List *children)
{
	List *columns = ((Path *) linitial(path->custom_paths))->pathtarget->exprs;
	List *private = linitial(path->custom_private);
	CustomScan *plan =
		plan_node_create(path, tlist, children,
	                     list_concat_copy(columns, list_nth(private, WINDOW_PRIVATE_FUNCTIONS)));

	plan->custom_private = without_exprs(private);
	plan->custom_exprs = lsecond(path->custom_private);
	plan->scan.plan.qual = lthird(path->custom_private);
	return &plan->scan.plan;
}

static List *
describe_exprs(const WindowLevel *level)
{
	List *offsets = NIL;
	List *arguments = NIL;
	ListCell *cell;

	foreach(cell, level->windows)
		offsets = lappend(offsets, list_make2(lfirst_node(WindowClause, cell)->startOffset,
		                                      lfirst_node(WindowClause, cell)->endOffset));
	foreach(cell, level->functions)
		arguments = lappend(arguments, lcons(lfirst_node(WindowFunc, cell)->aggfilter,
		                                     list_copy(lfirst_node(WindowFunc, cell)->args)));
	return list_make3(offsets, arguments, level->limit);
}

static List *
partition_clauses(const WindowLevel *level)
{
	return list_truncate(list_copy(level->keys), level->partition_keys);
}

/* How many of a path's rows reach the sort. */
static double
sorted_rows(PlannerInfo *root, const WindowLevel *level, const Path *input)
{
	if (level->limit == NULL)
		return input->rows;

	double limit = IsA(level->limit, Const) ? DatumGetInt32(((Const *) level->limit)->constvalue)
	                                        : UNKNOWN_LIMIT;
	double groups = plan_estimate_groups(
		root, get_sortgrouplist_exprs(partition_clauses(level), root->processed_tlist),
		input->rows);

	return ordering_candidates(input->rows, Max(limit, 1) * groups);
}

/* Whether the client gets the rows in the node's order, and would notice if it were not sorted. */
static bool
order_is_seen(const PlannerInfo *root)
{
	return root->parent_root == NULL && root->parse->sortClause == NIL &&
	       root->parse->distinctClause == NIL;
}

/* Parts are for several processes, and for rows that do not fit in memory. */
static int
choose_parts(PlannerInfo *root, const WindowLevel *level, const Path *input, double rows)
{
	double memory = work_mem * 1024.0;
	double all_rows = rows * plan_parallel_divisor(input->parallel_workers);
	double loads = all_rows * (plan_row_bytes(input) + ORDER_ROW_BYTES) / memory;

	if (level->partition_keys == 0 || !grouping_is_hashable(partition_clauses(level)) ||
	    order_is_seen(root) || (input->parallel_workers == 0 && loads <= 1))
		return 1;

	/* The sorter is empty while the parts are written, so there is room for more buffers. */
	return partition_count(Max(loads, all_rows / ROWS_PER_WINDOW_PART / 2), 4 * (Size) memory);
}

static void
cost_window(PlannerInfo *root, const WindowLevel *level, Path *path, const Path *input, double rows,
            int parts)
{
	Cost row = list_length(level->functions) * COST_WINDOW_FUNCTION;
	List *order = make_pathkeys_for_sortclauses(root, level->keys, root->processed_tlist);
	List *unsorted_keys = pathkeys_contained_in(order, input->pathkeys) ? NIL : level->keys;
	Cost sorting = parts * ordering_sort_cost(root, input, rows / parts, unsorted_keys);
	ListCell *cell;

	foreach(cell, level->functions)
		row += plan_exprs_cost(root, lfirst_node(WindowFunc, cell)->args);
	if (parts > 1)
		sorting += parts * COST_WINDOW_PART +
		           rows * (COST_FILE_ROW + plan_row_bytes(input) * COST_FILE_BYTE);
	if (level->limit != NULL)
		sorting += input->rows * COST_HASH_KEY;
	path->startup_cost = plan_input_cost(input) + COST_SORT_STARTUP + sorting;
	path->total_cost = path->startup_cost + rows * row + path->rows * COST_FORM_ROW;
}

static bool
only_scans(Path *path)
{
	ListCell *cell;

	path = narrow_path_unprojected(path);
	if (!IsA(path, AppendPath))
		return plan_path_is(path, &scan_kind);
	foreach(cell, ((AppendPath *) path)->subpaths)
		if (!only_scans(lfirst(cell)))
			return false;
	return true;
}

/* A path for all rows of the windows' input that may be run beside another, or NULL. */
static Path *
find_second_scan(const RelOptInfo *input, bool parallel_safe)
{
	Path *path = IS_SIMPLE_REL(input) ? plan_cheapest_input(input->pathlist, parallel_safe) : NULL;

	if (path == NULL || !only_scans(path))
		return NULL;

	Node *exprs = (Node *) list_make2(path->pathtarget->exprs,
	                                  extract_actual_clauses(input->baserestrictinfo, false));

	return contain_volatile_functions(exprs) || contain_subplans(exprs) ? NULL : path;
}

/* What the level costs beyond reading its input if it uses totals, or -1 if it cannot. */
static Cost
totals_cost(PlannerInfo *root, const WindowLevel *level, const Path *input, const Path *table)
{
	if (table == NULL || !level->only_totals || !grouping_is_hashable(level->keys) ||
	    (level->keys != NIL && order_is_seen(root)))
		return -1;

	double groups = plan_estimate_groups(
		root, get_sortgrouplist_exprs(level->keys, root->processed_tlist), table->rows);
	double bytes =
		groups * (GROUP_OVERHEAD_BYTES + 2.0 * STATE_BYTES * list_length(level->functions));
	Cost lookup =
		list_length(level->keys) * COST_HASH_KEY + (bytes > CACHE_BYTES ? COST_CACHE_MISS : 0);

	if (bytes > (double) get_hash_memory_limit())
		return -1;
	return plan_input_cost(table) * TOTALS_SCAN_SHARE + groups * COST_GROUP +
	       (table->rows + input->rows) *
	           (lookup + list_length(level->functions) * COST_VECTOR_OPERATOR);
}

/* NULL if the input is partial and the level's rows cannot be divided among processes. */
static Path *
create_path(PlannerInfo *root, RelOptInfo *rel, const WindowLevel *level, Path *input, Path *table)
{
	List *columns = input->pathtarget->exprs;
	List *keys = ordering_describe_keys(root, level->keys, columns);
	List *exprs = describe_exprs(level);
	double rows = sorted_rows(root, level, input);
	int parts = choose_parts(root, level, input, rows);

	Cost totals = totals_cost(root, level, input, table);
	bool divides = parts > 1 || input->parallel_workers == 0;

	/* The one group of a window without keys always fits in memory. */
	if (keys == NIL || !(divides || (totals >= 0 && level->keys == NIL)) ||
	    ordering_has_part_among((Node *) list_make2(linitial(exprs), level->limit), columns))
		return NULL;

	CustomPath *custom = plan_path_create(&window_kind, sizeof(CustomPath), rel, list_make1(input));
	Path *path = &custom->path;
	List *numbers = list_make3_int(level->partition_keys, parts, level->ranking);

	custom->custom_private = list_make3(list_make4(keys, level->windows, level->functions, numbers),
	                                    exprs, level->quals);
	path->pathtarget = ((Path *) llast(level->paths))->pathtarget;
	path->parallel_safe = path->parallel_aware = input->parallel_workers > 0;
	path->rows = rows;
	if (parts == 1)
		path->pathkeys = make_pathkeys_for_sortclauses(root, level->keys, root->processed_tlist);
	cost_window(root, level, path, input, rows, parts);
	if (totals >= 0 && (!divides || plan_input_cost(input) + totals < plan_input_cost(path)))
	{
		custom->custom_paths = lappend(custom->custom_paths, table);
		path->pathkeys = NIL;
		path->startup_cost = input->startup_cost + totals;
		path->total_cost = plan_input_cost(input) + totals + path->rows * COST_FORM_ROW;
	}
	return path;
}

static Path *
create_core_paths(PlannerInfo *root, RelOptInfo *rel, const WindowLevel *level, Path *input)
{
	ListCell *cell;

	if (level->keys != NIL && (input = sort_path_create(root, rel, input, level->keys)) == NULL)
		return NULL;
	foreach(cell, level->paths)
	{
		WindowAggPath *window = makeNode(WindowAggPath);

		*window = *lfirst_node(WindowAggPath, cell);
		window->subpath = input;
		window->path.startup_cost = input->startup_cost;
		window->path.total_cost += input->total_cost;
		window->path.pathkeys = input->pathkeys;
		window->path.parallel_safe = false;
		window->path.parallel_workers = 0;
		input = &window->path;
	}
	return input;
}

static Path *
gather(PlannerInfo *root, RelOptInfo *rel, Path *partial)
{
	double rows = partial->rows * plan_parallel_divisor(partial->parallel_workers);

	return plan_gather_create(root, rel, partial, rows);
}

/* With `partial`, stays in several processes for as long as it can. */
static Path *
create_chain(PlannerInfo *root, RelOptInfo *rel, List *levels, const RelOptInfo *below,
             bool partial)
{
	Path *input = plan_cheapest_input(partial ? below->partial_pathlist : below->pathlist, partial);
	Path *table = find_second_scan(below, partial);
	ListCell *cell;

	foreach(cell, input != NULL ? levels : NIL)
	{
		const WindowLevel *level = lfirst(cell);
		Path *path = level->is_supported ? create_path(root, rel, level, input, table) : NULL;

		if (path == NULL && input->parallel_workers > 0)
		{
			input = gather(root, rel, input);
			path = level->is_supported ? create_path(root, rel, level, input, table) : NULL;
		}
		input = path != NULL ? path : create_core_paths(root, rel, level, input);
		if (input == NULL)
			break;
	}
	return input;
}

static void
offer_windows(PlannerInfo *root, const UpperRequest *request)
{
	RelOptInfo *rel = request->rel;

	if (request->stage != UPPERREL_WINDOW || !enable_sort || rel->pathlist == NIL ||
	    !IsA(linitial(rel->pathlist), WindowAggPath) ||
	    ordering_repeats_volatile(root->processed_tlist) ||
	    !relations_read_source(root, root->all_baserels) ||
	    window_paths_stop_early(root, rel->pathlist))
		return;

	List *levels = window_levels_of(root, linitial(rel->pathlist));
	Path *serial = create_chain(root, rel, levels, request->input, false);
	Path *parallel =
		!request->input->consider_parallel || !window_levels_are_parallel_safe(root, levels)
			? NULL
			: create_chain(root, rel, levels, request->input, true);

	if (serial != NULL)
		add_path(rel, serial);
	if (parallel == NULL)
		return;
	if (parallel->parallel_workers > 0)
	{
		rel->consider_parallel = true;
		add_partial_path(rel, parallel);
		parallel = gather(root, rel, parallel);
	}
	add_path(rel, parallel);
}

NodeKind window_kind = {
	.path_methods = {.CustomName = "ColumnarWindow", .PlanCustomPath = create_window_plan},
	.plan_methods = &window_plan_methods,
	.setting = "columnar.enable_window",
	.offer_for_upper = offer_windows,
};
