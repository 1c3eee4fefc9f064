/*
 * What reading a columnar table costs, by scan and by index.
 */
#include "plan/scan_path.h"

#include "am/am.h"
#include "codec/column_type.h"
#include "exec/expr/field.h"
#include "exec/kernel/ordered.h"
#include "exec/node/route.h"
#include "plan/nodes.h"
#include "plan/notes.h"
#include "plan/partitions.h"
#include "plan/relations.h"

#include "access/sysattr.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include <math.h>

#define ROWS_PER_STRIPE 131072.0

/* What is decoded of a document for its paths, most of which are fields. */
#define PATH_BYTES 8

/* For one heap block under a column index. One that is not all-visible may have changed. */
#define COST_PROVE_BY_MAP (2 * NANOSECOND)
#define COST_PROVE_BY_PAGE (0.25 * seq_page_cost)

double
scan_cost_correlation(PlannerInfo *root, const Var *column)
{
	const RangeTblEntry *rte = root->simple_rte_array[column->varno];
	HeapTuple statistics = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(rte->relid),
	                                       Int16GetDatum(column->varattno), BoolGetDatum(rte->inh));
	AttStatsSlot slot;
	double correlation = 0;

	if (!HeapTupleIsValid(statistics))
		return 0;
	if (get_attstatsslot(&slot, statistics, STATISTIC_KIND_CORRELATION, InvalidOid,
	                     ATTSTATSSLOT_NUMBERS))
	{
		correlation = slot.nnumbers > 0 ? slot.numbers[0] : 0;
		free_attstatsslot(&slot);
	}
	ReleaseSysCache(statistics);
	return correlation;
}

/* The column that a restriction compares, itself or through *calls that keep its order; or NULL. */
static Var *
compared_column(const RestrictInfo *restriction, List **calls)
{
	List *args = NIL;
	ListCell *cell;

	if (IsA(restriction->clause, OpExpr))
		args = ((OpExpr *) restriction->clause)->args;
	else if (IsA(restriction->clause, ScalarArrayOpExpr))
		args = ((ScalarArrayOpExpr *) restriction->clause)->args;
	foreach(cell, args)
	{
		Var *column = (Var *) ordered_calls_strip(lfirst(cell), calls);

		if (IsA(column, Var) && !OidIsValid(column->varcollid) &&
		    column_type_order(getBaseType(column->vartype)) != ORDER_NONE)
			return column;
	}
	return NULL;
}

/*
 * The share of the rows that a condition on this column reads beyond those that pass it; 1 if it
 * skips nothing. Statistics go by row number, so they do not show how sorting has moved the rows
 * within each stripe.
 */
static double
surplus_share(PlannerInfo *root, const RelOptInfo *rel, const Var *column)
{
	Oid relid = root->simple_rte_array[rel->relid]->relid;
	AttrNumber sort_column =
		relations_source(root, rel)->on_heap ? InvalidAttrNumber : am_sort_column(relid);
	bool is_sorted = sort_column != InvalidAttrNumber;

	if (is_sorted && column->varattno == sort_column)
		return VECTOR_SIZE / Min(rel->tuples, ROWS_PER_STRIPE);

	double correlation = fabs(scan_cost_correlation(root, column));

	if (correlation < PRUNING_CORRELATION)
		return 1;
	return sqrt(1 - Min(correlation * correlation, 1)) +
	       (is_sorted ? ROWS_PER_STRIPE : ROWS_PER_GROUP) / rel->tuples;
}

/* The share of the rows that zone maps do not rule out. */
static double
unpruned_share(PlannerInfo *root, const RelOptInfo *rel)
{
	List *pruning = NIL;
	double least = 1;
	ListCell *cell;

	if (rel->tuples <= ROWS_PER_GROUP)
		return 1;
	foreach(cell, rel->baserestrictinfo)
	{
		List *calls;
		Var *column = compared_column(lfirst(cell), &calls);
		double surplus = column != NULL ? surplus_share(root, rel, column) : 1;

		if (surplus >= 1)
			continue;
		pruning = lappend(pruning, lfirst(cell));
		least = Min(least, surplus);
	}
	if (pruning == NIL)
		return 1;
	return Min(1, clauselist_selectivity(root, pruning, 0, JOIN_INNER, NULL) + least);
}

/*
 * Core prunes by no expression of the partition key, but scans skip partitions by their bounds.
 * Each is charged for the chance that it is read.
 */
static double
unskipped_share(PlannerInfo *root, const RelOptInfo *rel)
{
	AttrNumber key = partitions_range_key(root, rel);
	List *skipping = NIL;
	ListCell *cell;

	foreach(cell, key != InvalidAttrNumber ? rel->baserestrictinfo : NIL)
	{
		List *calls;
		const Var *column = compared_column(lfirst(cell), &calls);

		if (column != NULL && column->varattno == key && calls != NIL)
			skipping = lappend(skipping, lfirst(cell));
	}
	return clauselist_selectivity(root, skipping, 0, JOIN_INNER, NULL);
}

double
scan_cost_summarized_share(PlannerInfo *root, const Path *path)
{
	const BatchRoute *route = route_of_path(path);
	const RelOptInfo *rel = path->parent;
	double summarized = 0;
	double rows = 0;
	ListCell *cell;

	if (rel->baserestrictinfo != NIL)
		return 0;
	if (plan_path_is(path, &scan_kind))
	{
		double unsettled =
			relations_source(root, rel)->unsettled_rows(root->simple_rte_array[rel->relid]->relid);

		return Max(1 - unsettled / Max(rel->tuples, 1), 0);
	}
	foreach(cell, route != NULL ? route->subpaths(path) : NIL)
	{
		const Path *child = lfirst(cell);

		rows += child->parent->rows;
		summarized +=
			child->parent->rows *
			scan_cost_summarized_share(IsA(path, SubqueryScanPath) ? rel->subroot : root, child);
	}
	return summarized / Max(rows, 1);
}

static bool
has_column(const Bitmapset *columns, AttrNumber number)
{
	return bms_is_member(number - FirstLowInvalidHeapAttributeNumber, columns);
}

static int
count_columns(const RelOptInfo *rel, const Bitmapset *columns)
{
	return has_column(columns, InvalidAttrNumber) ? rel->max_attr : bms_num_members(columns);
}

static bool
reads_only_paths(PlannerInfo *root)
{
	PlanNotes *notes = notes_of(root);

	if (!notes->searched_documents)
		notes->reads_documents = field_query_reads_documents(root->parse);
	notes->searched_documents = true;
	return !notes->reads_documents;
}

/* The bytes that a row has in those of the columns that are not stored as numbers. */
static double
count_bytes(PlannerInfo *root, const RelOptInfo *rel, const Bitmapset *columns)
{
	Oid table = root->simple_rte_array[rel->relid]->relid;
	double bytes = 0;

	for (AttrNumber number = 1; number <= rel->max_attr; number++)
	{
		if (!has_column(columns, number) && !has_column(columns, InvalidAttrNumber))
			continue;

		Oid type = get_atttype(table, number);

		if (type == JSONBOID && !has_column(columns, InvalidAttrNumber) && reads_only_paths(root))
			bytes += PATH_BYTES;
		else if (type != NUMERICOID && get_typlen(type) < 0)
			bytes += get_attavgwidth(table, number);
	}
	return bytes;
}

/* The pages that hold the columns: the table's own, or its column index's. */
static double
stored_pages(PlannerInfo *root, const RelOptInfo *rel, const Bitmapset *used)
{
	const Source *source = relations_source(root, rel);
	Oid table = root->simple_rte_array[rel->relid]->relid;
	Oid index = source->on_heap ? source->index_for(table, used) : InvalidOid;
	ListCell *cell;

	foreach(cell, rel->indexlist)
		if (lfirst_node(IndexOptInfo, cell)->indexoid == index)
			return lfirst_node(IndexOptInfo, cell)->pages;
	return rel->pages;
}

/* What it takes to know that a column index is current. No zone map spares a block that. */
static Cost
proving_cost(PlannerInfo *root, const RelOptInfo *rel)
{
	if (!relations_source(root, rel)->on_heap)
		return 0;
	return rel->pages * (COST_PROVE_BY_MAP + (1 - rel->allvisfrac) * COST_PROVE_BY_PAGE);
}

typedef struct RowCosts
{
	double filtered_bytes;
	double used_bytes;
	Cost quals;
	double read_share; /* if bounds skip partitions, and else 1 */
} RowCosts;

static bool
has_statistics(const PlannerInfo *root, const RelOptInfo *rel)
{
	return SearchSysCacheExists3(STATRELATTINH,
	                             ObjectIdGetDatum(root->simple_rte_array[rel->relid]->relid),
	                             Int16GetDatum(rel->max_attr), BoolGetDatum(false));
}

/* The first of a table's partitions that has statistics stands for those that follow. */
static RowCosts
row_costs(PlannerInfo *root, const RelOptInfo *rel, const Bitmapset *filtered,
          const Bitmapset *used)
{
	const RelOptInfo *table = partitions_parent(root, rel);
	PlanNotes *notes = notes_of(root);

	if (table != NULL && table == notes->priced_table && bms_equal(used, notes->priced_columns))
		return *notes->row_costs;

	RowCosts costs = {.filtered_bytes = count_bytes(root, rel, filtered),
	                  .used_bytes = count_bytes(root, rel, used),
	                  .quals = plan_exprs_cost(root, rel->baserestrictinfo),
	                  .read_share = unskipped_share(root, rel)};

	if (costs.read_share < 1)
		costs.read_share = fmin(costs.read_share, unpruned_share(root, rel));
	if (table != NULL && has_statistics(root, rel))
	{
		MemoryContext caller = MemoryContextSwitchTo(notes->memory);

		notes->priced_table = table;
		notes->priced_columns = bms_copy(used);
		notes->row_costs = memcpy(palloc(sizeof(RowCosts)), &costs, sizeof(RowCosts));
		MemoryContextSwitchTo(caller);
	}
	return costs;
}

Cost
scan_cost_reading(PlannerInfo *root, const RelOptInfo *rel, const Bitmapset *filtered,
                  const Bitmapset *used)
{
	RowCosts row = row_costs(root, rel, filtered, used);
	double share = row.read_share < 1 ? row.read_share : unpruned_share(root, rel);
	double read = rel->tuples * share;
	int early = count_columns(rel, filtered);
	int late = count_columns(rel, used) - early;

	double late_rows = Min(read, rel->rows * ROWS_DECODED_PER_PASSING);
	double late_values = late * late_rows;
	double bytes = (read - late_rows) * row.filtered_bytes + late_rows * row.used_bytes;
	Cost decoding =
		(read * (early + 0.25) + late_values) * COST_DECODE_VALUE + bytes * COST_DECODE_BYTE;
	Cost pages = seq_page_cost * stored_pages(root, rel, used) * (read * early + late_values) /
	             Max(rel->tuples * rel->max_attr, 1);
	Cost filtering = read * (row.quals - plan_subplan_excess(root, rel)) +
	                 rel->tuples / ROWS_PER_GROUP * COST_VISIT_GROUP;

	return proving_cost(root, rel) + decoding + pages + filtering;
}

/* The partitions of a table share the charge. */
static void
charge_worker_start(const PlannerInfo *root, Path *path)
{
	int sharers = IS_OTHER_REL(path->parent) ? list_length(root->append_rel_list) : 1;
	Cost charge = path->parallel_workers > 0 ? COST_WORKER_START / sharers : 0;

	path->startup_cost += charge;
	path->total_cost += charge;
}

void
scan_cost_path(PlannerInfo *root, Path *path, Cost reading)
{
	double divisor = plan_parallel_divisor(path->parallel_workers);

	/* Core's estimate sets the rows, and the penalty for enable_seqscan = off. */
	cost_seqscan(path, root, path->parent, path->param_info);
	path->total_cost -= plan_subplan_excess(root, path->parent) * path->parent->tuples / divisor;

	Cost forming = path->rows * (COST_FORM_ROW + path->pathtarget->cost.per_tuple);
	Cost run = COST_SCAN_STARTUP + reading / divisor + forming;

	/* A small table is priced as core does it, so that it gets the plans that heap would. */
	if (partitions_total_tuples(root, path->parent) <= ROWS_PER_GROUP)
		return;
	path->total_cost = Min(path->total_cost, path->startup_cost + run);
	charge_worker_start(root, path);
}

/* The share of the path's rows that an OFFSET skips. */
static double
skipped_share(PlannerInfo *root, const Path *path)
{
	Node *offset = estimate_expression_value(root, root->parse->limitOffset);

	if (offset == NULL || !IsA(offset, Const) || ((Const *) offset)->constisnull ||
	    root->limit_tuples <= 0 || bms_membership(root->all_baserels) != BMS_SINGLETON ||
	    !pathkeys_contained_in(root->sort_pathkeys, path->pathkeys))
		return 0;
	return (double) Max(DatumGetInt64(((Const *) offset)->constvalue), 0) / root->limit_tuples;
}

/* For an average row. One that OFFSET skips is fetched only with the columns that are tested. */
static Cost
fetch_cost(PlannerInfo *root, const Path *path, int columns)
{
	Bitmapset *tested = NULL;

	if (path->pathtype == T_IndexOnlyScan)
		return COST_FETCH_ROW;

	double skipped = skipped_share(root, path);
	Cost whole = COST_FETCH_ROW + columns * COST_FETCH_VALUE;

	if (skipped == 0)
		return whole;
	pull_varattnos((Node *) extract_actual_clauses(path->parent->baserestrictinfo, false),
	               path->parent->relid, &tested);

	Cost skipping = tested == NULL
	                    ? COST_SKIP_ROW
	                    : COST_FETCH_ROW + Min(bms_num_members(tested), columns) * COST_FETCH_VALUE;

	return skipped * skipping + (1 - skipped) * whole;
}

static void
charge_fetches(Path *path, Cost per_row)
{
	RelOptInfo *rel = path->parent;
	Selectivity selectivity;
	Cost index_cost;

	if (IsA(path, IndexPath))
	{
		selectivity = ((IndexPath *) path)->indexselectivity;
		index_cost = Max(((IndexPath *) path)->indextotalcost, path->startup_cost);
	}
	else if (IsA(path, BitmapHeapPath))
	{
		cost_bitmap_tree_node(((BitmapHeapPath *) path)->bitmapqual, &index_cost, &selectivity);
		index_cost = path->startup_cost;
	}
	else
		return;

	double rows =
		clamp_row_est(selectivity * rel->tuples) / plan_parallel_divisor(path->parallel_workers);

	/* What core has charged beyond the index and the quals is for reading the table's pages. */
	Cost quals = rows * (cpu_tuple_cost + rel->baserestrictcost.per_tuple);
	Cost pages = Max(path->total_cost - index_cost - quals, 0);

	path->total_cost += Min(pages, random_page_cost + pages * UNCACHED_SHARE) - pages;

	/* The first page covers the first row, unless the loops of a join share that page's cost. */
	if (path->param_info == NULL)
		rows = Max(rows - 1, 0);
	path->total_cost += rows * per_row;
}

void
scan_cost_core_path(PlannerInfo *root, Path *path, int columns)
{
	/* A small table keeps core's prices here too. */
	if (partitions_total_tuples(root, path->parent) <= ROWS_PER_GROUP)
		return;
	if (!relations_source(root, path->parent)->on_heap)
		charge_fetches(path, fetch_cost(root, path, columns));
	charge_worker_start(root, path);
}
