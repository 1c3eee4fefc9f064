/*
 * Reads the planner's description of a table's partitions.
 */
#include "plan/partitions.h"

#include "plan/cost.h"
#include "plan/notes.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "partitioning/partbounds.h"
#include "partitioning/partprune.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

/* The table of which the relation is a partition or a child, or NULL. */
static RelOptInfo *
parent_of(const PlannerInfo *root, const RelOptInfo *rel)
{
	if (rel->reloptkind != RELOPT_OTHER_MEMBER_REL)
		return NULL;

	RelOptInfo *parent = root->simple_rel_array[root->append_rel_array[rel->relid]->parent_relid];

	return parent->rtekind == RTE_RELATION ? parent : NULL;
}

const RelOptInfo *
partitions_parent(const PlannerInfo *root, const RelOptInfo *rel)
{
	const RelOptInfo *parent = parent_of(root, rel);

	return parent != NULL && parent->part_scheme != NULL ? parent : NULL;
}

/* The first column of a range partition key, if zone maps would order its values alike. */
static Var *
range_column(const RelOptInfo *table)
{
	const PartitionSchemeData *scheme = table->part_scheme;

	if (scheme == NULL || scheme->strategy != PARTITION_STRATEGY_RANGE || !scheme->parttypbyval[0])
		return NULL;

	Var *key = linitial(table->partexprs[0]);

	if (!IsA(key, Var) || scheme->partopfamily[0] !=
	                          lookup_type_cache(key->vartype, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
		return NULL;
	return key;
}

static Const *
make_bound(const RelOptInfo *table, const Var *key, int bound)
{
	return makeConst(key->vartype, -1, InvalidOid, table->part_scheme->parttyplen[0],
	                 table->boundinfo->datums[bound][0], false, true);
}

/* 0 for the default partition. One search finds those of all the table's partitions. */
static int
upper_bound_number(PlannerInfo *root, const RelOptInfo *table, const RelOptInfo *partition)
{
	const PartitionBoundInfoData *bounds = table->boundinfo;
	PlanNotes *notes = notes_of(root);

	if (notes->upper_bounds == NULL)
		notes->upper_bounds =
			MemoryContextAllocZero(notes->memory, root->simple_rel_array_size * sizeof(int));
	if (notes->upper_bounds[partition->relid] == 0)
		for (int upper = 1; upper < bounds->ndatums; upper++)
			if (bounds->indexes[upper] >= 0 && table->part_rels[bounds->indexes[upper]] != NULL)
				notes->upper_bounds[table->part_rels[bounds->indexes[upper]]->relid] = upper;
	return notes->upper_bounds[partition->relid];
}

/* In terms of the table's columns. The default partition and open ranges have none. */
static List *
range_within(PlannerInfo *root, const RelOptInfo *table, const RelOptInfo *partition)
{
	const Var *key = range_column(table);
	int upper = key != NULL ? upper_bound_number(root, table, partition) : 0;

	if (upper == 0 || table->boundinfo->kind[upper - 1][0] != PARTITION_RANGE_DATUM_VALUE ||
	    table->boundinfo->kind[upper][0] != PARTITION_RANGE_DATUM_VALUE)
		return NIL;
	return list_make3(makeInteger(key->varattno), make_bound(table, key, upper - 1),
	                  make_bound(table, key, upper));
}

static AttrNumber
translate_column(const PlannerInfo *root, const RelOptInfo *rel, int of_parent)
{
	return list_nth_node(Var, root->append_rel_array[rel->relid]->translated_vars, of_parent - 1)
	    ->varattno;
}

AttrNumber
partitions_range_key(const PlannerInfo *root, const RelOptInfo *rel)
{
	const RelOptInfo *parent = parent_of(root, rel);

	if (parent == NULL)
		return InvalidAttrNumber;

	const Var *own = range_column(parent);
	int key = own != NULL ? own->varattno : partitions_range_key(root, parent);

	return key != InvalidAttrNumber ? translate_column(root, rel, key) : InvalidAttrNumber;
}

List *
partitions_range(PlannerInfo *root, const RelOptInfo *rel)
{
	const RelOptInfo *parent = parent_of(root, rel);

	if (parent == NULL)
		return NIL;

	List *range = range_within(root, parent, rel);

	if (range == NIL)
		range = partitions_range(root, parent);
	if (range != NIL)
		intVal(linitial(range)) = translate_column(root, rel, intVal(linitial(range)));
	return range;
}

/* The partitions that hold rows, however deep. */
static List *
add_leaves(List *leaves, RelOptInfo *rel, bool backward)
{
	check_stack_depth();
	if (rel == NULL || IS_DUMMY_REL(rel))
		return leaves;
	if (!IS_PARTITIONED_REL(rel))
		return lappend(leaves, rel);
	for (int i = 0; i < rel->nparts; i++)
		leaves = add_leaves(leaves, rel->part_rels[backward ? rel->nparts - 1 - i : i], backward);
	return leaves;
}

static Path *
append_cheapest(PlannerInfo *root, RelOptInfo *rel, bool backward)
{
	List *paths = add_leaves(NIL, rel, backward);
	ListCell *cell;

	foreach(cell, paths)
	{
		lfirst(cell) = plan_cheapest_input(((RelOptInfo *) lfirst(cell))->pathlist, false);
		if (lfirst(cell) == NULL)
			return NULL;
	}
	return (Path *) create_append_path(root, rel, paths, NIL, NIL, NULL, 0, false, -1);
}

/* Our scans are skipped once enough rows have come. Other paths are read in any case. */
static void
discount_skipped(AppendPath *append, double wanted)
{
	double rows = 0;
	Cost read = 0;
	Cost all = 0;
	ListCell *cell;

	foreach(cell, append->subpaths)
	{
		const Path *child = lfirst(cell);

		all += child->total_cost;
		if (rows >= wanted && plan_delivers_batches(child))
			continue;
		rows += child->rows;
		read += child->total_cost;
	}
	append->path.rows = clamp_row_est(rows);
	if (read < all)
		append->path.total_cost =
			Max(append->path.total_cost * read / all, append->path.startup_cost);
}

Path *
partitions_best_first(PlannerInfo *root, RelOptInfo *rel, double wanted, bool newest_first)
{
	SortGroupClause *first = linitial(root->parse->sortClause);
	bool descending;

	if (!IS_SIMPLE_REL(rel) || !IS_PARTITIONED_REL(rel))
		return NULL;
	if (!equal(range_column(rel), get_sortgroupclause_expr(first, root->processed_tlist)))
		return newest_first ? append_cheapest(root, rel, true) : NULL;
	get_equality_op_for_ordering_op(first->sortop, &descending);

	Path *path = append_cheapest(root, rel, descending);

	if (path != NULL)
		discount_skipped((AppendPath *) path, wanted);
	return path;
}

Path *
partitions_hoist_project_set(PlannerInfo *root, const Path *path)
{
	List *inputs = NIL;
	List *targets;
	List *have_sets;
	ListCell *cell;

	if (!IsA(path, AppendPath) || path->pathkeys != NIL || !IS_PARTITIONED_REL(path->parent))
		return NULL;
	foreach(cell, ((const AppendPath *) path)->subpaths)
	{
		if (!IsA(lfirst(cell), ProjectSetPath))
			return NULL;
		inputs = lappend(inputs, ((ProjectSetPath *) lfirst(cell))->subpath);
	}

	/* The partitions' targets are translations of these. */
	split_pathtarget_at_srfs(root, path->pathtarget, NULL, &targets, &have_sets);
	if (inputs == NIL || list_length(targets) != 2 || !llast_int(have_sets))
		return NULL;

	AppendPath *append = memcpy(palloc(sizeof(AppendPath)), path, sizeof(AppendPath));

	/* What it has been charged beyond core's price stays. */
	cost_append(append);

	Cost charge = path->total_cost - append->path.total_cost;

	append->subpaths = inputs;
	append->path.pathtarget = linitial(targets);
	cost_append(append);
	append->path.startup_cost += charge;
	append->path.total_cost += charge;
	return (Path *) create_set_projection_path(root, path->parent, &append->path, path->pathtarget);
}

/* Core's estimators compute the other side of such a comparison too, so no new error can come. */
static bool
compares_key(const RelOptInfo *table, const Expr *clause)
{
	const OpExpr *op = (const OpExpr *) clause;

	if (!IsA(op, OpExpr) || !op_in_opfamily(op->opno, table->part_scheme->partopfamily[0]))
		return false;
	for (int side = 0; side < 2; side++)
		if (list_member(table->partexprs[0], list_nth(op->args, side)))
			return !contain_var_clause(list_nth(op->args, 1 - side)) &&
			       contain_mutable_functions((Node *) op);
	return false;
}

/* Core has pruned by the constants, and leaves the rest until the plan starts. */
static Relids
prune_by_estimates(PlannerInfo *root, const RelOptInfo *table)
{
	RelOptInfo estimated = *table;
	Relids pruned = NULL;
	ListCell *cell;

	estimated.baserestrictinfo = NIL;
	foreach(cell, IS_PARTITIONED_REL(&estimated) ? table->baserestrictinfo : NIL)
	{
		Expr *clause = lfirst_node(RestrictInfo, cell)->clause;

		if (!compares_key(table, clause))
			continue;

		OpExpr *op = copyObjectImpl(clause);
		ListCell *value = list_nth_cell(op->args, contain_var_clause(linitial(op->args)));

		lfirst(value) = estimate_expression_value(root, lfirst(value));
		estimated.baserestrictinfo = lappend(estimated.baserestrictinfo, op);
	}
	if (estimated.baserestrictinfo == NIL)
		return NULL;

	Bitmapset *left = prune_append_rel_partitions(&estimated);

	for (int i = 0; i < table->nparts; i++)
		if (table->part_rels[i] != NULL && !bms_is_member(i, left))
			pruned = bms_add_member(pruned, (int) table->part_rels[i]->relid);
	return pruned;
}

bool
partitions_will_prune(PlannerInfo *root, const RelOptInfo *rel)
{
	const RelOptInfo *parent = parent_of(root, rel);

	if (parent == NULL)
		return false;

	PlanNotes *notes = notes_of(root);

	if (!bms_is_member((int) parent->relid, notes->tried_pruning))
	{
		MemoryContext caller = MemoryContextSwitchTo(notes->memory);

		notes->tried_pruning = bms_add_member(notes->tried_pruning, (int) parent->relid);
		notes->pruned = bms_join(notes->pruned, prune_by_estimates(root, parent));
		MemoryContextSwitchTo(caller);
	}
	return bms_is_member((int) rel->relid, notes->pruned) || partitions_will_prune(root, parent);
}

double
partitions_total_tuples(PlannerInfo *root, const RelOptInfo *rel)
{
	RelOptInfo *table = unconstify(RelOptInfo *, rel);
	ListCell *cell;

	while (parent_of(root, table) != NULL && parent_of(root, table)->part_scheme != NULL)
		table = parent_of(root, table);
	if (table->part_scheme == NULL)
		return rel->tuples;

	PlanNotes *notes = notes_of(root);

	if (notes->counted_table != table->relid)
	{
		notes->counted_table = table->relid;
		notes->counted_tuples = 0;
		foreach(cell, add_leaves(NIL, table, false))
			notes->counted_tuples += ((RelOptInfo *) lfirst(cell))->tuples;
	}
	return notes->counted_tuples;
}
