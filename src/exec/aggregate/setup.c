/*
 * Turns a ColumnarAgg plan into groupers, states and compiled expressions.
 */
#include "exec/aggregate/function.h"
#include "exec/aggregate/node.h"
#include "exec/aggregate/ordered.h"
#include "exec/expr/effects.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

/* Groups are few if each has this many bytes in a part of their memory, which allows for errors. */
#define ROOM_PER_GROUP 1024
#define FEW_GROUPS_SHARE 4

/* One Aggref of the scan tuple. */
typedef struct Call
{
	Aggref *aggref;
	List *args;
	Expr *filter;
	List *distinct; /* SortGroupClause */
	const AggKernel *kernel;
	Accumulator *accumulator; /* set once it has its own or shares one */
	Subgroups *set;
} Call;

typedef struct Setup
{
	AggNode *node;
	CustomScan *plan;
	AggState *host;
	int ninputs;
	List *batch;     /* a Var for each column of the child, or of a grouping set's view of it */
	List *keys;      /* some of those */
	List *operators; /* one for each key */
	List *carried;   /* Vars likewise */
	List *calls;
	List *accumulators;
	Size limit;     /* of the groups */
	Size set_limit; /* of each distinct set */
} Setup;

static Var *
column_var(int column, const Node *like)
{
	return makeVar(INDEX_VAR, (AttrNumber) (column + 1), exprType(like), exprTypmod(like),
	               exprCollation(like), 0);
}

static Var *
input_var(const Setup *setup, int column)
{
	return column_var(
		column, (Node *) list_nth_node(TargetEntry, setup->plan->custom_scan_tlist, column)->expr);
}

static void
find_group_columns(Setup *setup)
{
	const Plan *plan = &setup->plan->scan.plan;
	Bitmapset *used = NULL;
	ListCell *cell;

	for (int column = 0; column < setup->ninputs; column++)
		setup->batch = lappend(setup->batch, input_var(setup, column));
	foreach(cell, setup->node->key_columns)
		setup->keys = lappend(setup->keys, input_var(setup, lfirst_int(cell)));
	pull_varattnos((Node *) list_make2(plan->targetlist, plan->qual), INDEX_VAR, &used);
	for (int column = 0; column < setup->ninputs; column++)
		if (bms_is_member(column + 1 - FirstLowInvalidHeapAttributeNumber, used) &&
		    !list_member_int(setup->node->key_columns, column))
			setup->carried = lappend(setup->carried, input_var(setup, column));
}

/* From here on, the keys are those of a grouping set's view of a batch. */
static void
turn_to_sets(Setup *setup)
{
	Node *number = (Node *) makeNullConst(INT2OID, -1, InvalidOid);
	ListCell *cell;

	setup->keys = lappend(list_copy(setup->keys), number);
	setup->operators = lappend_oid(list_copy(setup->operators),
	                               lookup_type_cache(INT2OID, TYPECACHE_EQ_OPR)->eq_opr);
	foreach(cell, setup->keys)
		lfirst(cell) = column_var(setup->ninputs + foreach_current_index(cell), lfirst(cell));
	setup->batch = list_concat_copy(setup->batch, setup->keys);
}

static void
find_calls(Setup *setup)
{
	bool small_groups = boolVal(list_nth(setup->plan->custom_private, AGG_PRIVATE_SMALL_GROUPS));
	ListCell *cell;

	foreach(cell, setup->plan->custom_exprs)
	{
		Call *call = palloc0(sizeof(Call));
		TargetEntry *entry =
			list_nth(setup->plan->custom_scan_tlist, setup->ninputs + foreach_current_index(cell));

		call->aggref = castNode(Aggref, entry->expr);
		call->args = linitial(lfirst(cell));
		call->filter = lsecond(lfirst(cell));
		call->distinct = agg_function_distinct(call->aggref, small_groups);
		call->kernel = agg_function_kernel(call->aggref);
		if (call->kernel == &agg_count && call->args != NIL && call->aggref->aggdistinct == NIL &&
		    IsA(linitial(call->args), Const) && !linitial_node(Const, call->args)->constisnull)
			call->args = NIL;
		if (call->kernel == &agg_generic)
			setup->node->generic_calls = lappend(setup->node->generic_calls, call->aggref);
		setup->calls = lappend(setup->calls, call);
	}
}

/* The first of the expressions are keys, compared by the operators. */
static GroupKeys *
create_keys(List *exprs, List *operators)
{
	GroupColumn *columns = palloc0(list_length(exprs) * sizeof(GroupColumn));
	ListCell *cell;

	foreach(cell, exprs)
	{
		int c = foreach_current_index(cell);

		get_typlenbyval(exprType(lfirst(cell)), &columns[c].length, &columns[c].by_value);
		if (c < list_length(operators))
			columns[c].type =
				key_type_create(list_nth_oid(operators, c), exprCollation(lfirst(cell)), false);
	}
	return group_keys_create(columns, list_length(exprs));
}

static VectorExpr **
compile_all(ExprScope *scope, List *exprs)
{
	VectorExpr **compiled = palloc(list_length(exprs) * sizeof(VectorExpr *));
	ListCell *cell;

	foreach(cell, exprs)
		compiled[foreach_current_index(cell)] = expr_compile(scope, lfirst(cell));
	return compiled;
}

/* For batches whose columns have the types of the expressions `batch`. */
static AggFeed *
create_feed(const Setup *setup, List *batch, List *columns, Expr *filter)
{
	AggFeed *feed = palloc0(sizeof(AggFeed));
	ListCell *cell;

	feed->scope = expr_scope_create(&setup->node->base.css.ss.ps);
	feed->filter = filter != NULL ? expr_compile(feed->scope, filter) : NULL;
	feed->columns = compile_all(feed->scope, columns);
	feed->batch_width = list_length(batch);
	feed->batch_columns = palloc(feed->batch_width * sizeof(SpillColumn));
	foreach(cell, batch)
	{
		SpillColumn *column = &feed->batch_columns[foreach_current_index(cell)];

		get_typlenbyval(exprType(lfirst(cell)), &column->length, &column->by_value);
	}
	return feed;
}

static List *
group_columns(const Setup *setup)
{
	return list_concat_copy(setup->keys, setup->carried);
}

static AggFeed *
create_group_feed(const Setup *setup)
{
	return create_feed(setup, setup->batch, group_columns(setup), NULL);
}

static bool
have_same_input(const Call *a, const Call *b)
{
	return equal(a->args, b->args) && equal(a->filter, b->filter) &&
	       equal(a->distinct, b->distinct) && (a->kernel == &agg_mode) == (b->kernel == &agg_mode);
}

/* An earlier call whose distinct set serves this one too, or NULL. */
static const Call *
find_same_set(const Setup *setup, const Call *call)
{
	ListCell *cell;

	foreach(cell, setup->calls)
		if (lfirst(cell) == call || have_same_input(lfirst(cell), call))
			break;
	return lfirst(cell) == call ? NULL : lfirst(cell);
}

/*
 * The groupers share the memory evenly, but a single group of a fixed size needs none, and a few
 * leave most of theirs to the distinct sets.
 */
static void
divide_memory(Setup *setup)
{
	const Plan *plan = &setup->plan->scan.plan;
	Size memory = get_hash_memory_limit();
	bool collects = false;
	int sets = 0;
	ListCell *cell;

	foreach(cell, setup->calls)
	{
		const Call *call = lfirst(cell);

		collects |= agg_kernel_collects(call->kernel);
		sets += call->distinct != NIL && find_same_set(setup, call) == NULL;
	}

	bool grows = setup->keys != NIL || collects;

	setup->limit = setup->set_limit = memory / Max(sets + grows, 1);
	if (sets == 0 || !grows || collects || setup->node->sets != NULL || plan->qual != NIL ||
	    plan->plan_rows * ROOM_PER_GROUP > (double) setup->limit / FEW_GROUPS_SHARE)
		return;
	setup->limit /= FEW_GROUPS_SHARE;
	setup->set_limit = (memory - setup->limit) / sets;
}

static void
add_update(AggFeed *feed, const Accumulator *accumulator, List *args, Expr *filter)
{
	AggUpdate *update = palloc(sizeof(AggUpdate));
	bool is_column = list_length(args) == 1 && IsA(linitial(args), Var);

	*update = (AggUpdate){.accumulator = accumulator,
	                      .scope = feed->scope,
	                      .nargs = list_length(args),
	                      .args = compile_all(feed->scope, args),
	                      .filter = filter != NULL ? expr_compile(feed->scope, filter) : NULL,
	                      .column = is_column ? linitial_node(Var, args)->varattno - 1 : -1};
	feed->updates = lappend(feed->updates, update);
}

static List *
distinct_operators(const Call *call)
{
	List *operators = NIL;
	ListCell *cell;

	if (agg_function_counts_rows(call->aggref))
	{
		foreach(cell, call->distinct)
			operators = lappend_oid(operators, lfirst_node(SortGroupClause, cell)->eqop);
		return operators;
	}
	foreach(cell, call->aggref->args)
		operators = lappend_oid(
			operators,
			get_sortgroupref_clause(lfirst_node(TargetEntry, cell)->ressortgroupref, call->distinct)
				->eqop);
	return operators;
}

/* A distinct set's batch has the keys, the arguments, the carried columns, and a count of rows. */
static Var *
count_var(const Setup *setup, const Call *call)
{
	int column = list_length(setup->keys) + list_length(call->args) + list_length(setup->carried);

	return column_var(column, (Node *) makeNullConst(INT8OID, -1, InvalidOid));
}

static List *
distinct_args(const Setup *setup, const Call *call)
{
	List *args = NIL;
	ListCell *cell;

	/* A row counts even if its fields are NULL. */
	if (agg_function_counts_rows(call->aggref))
		return NIL;
	foreach(cell, call->args)
		args =
			lappend(args, column_var(list_length(setup->keys) + list_length(args), lfirst(cell)));
	return call->kernel == &agg_mode ? lappend(args, count_var(setup, call)) : args;
}

static AggResult *
count_rows(AggFeed *feed)
{
	Accumulator *accumulator = palloc(sizeof(Accumulator));
	AggResult *result = palloc(sizeof(AggResult));

	*accumulator = (Accumulator){.kernel = &agg_count};
	*result = (AggResult){.accumulator = accumulator, .final = agg_final_count};
	add_update(feed, accumulator, NIL, NULL);
	return result;
}

static AggOutput *
create_output(const Setup *setup, const GrouperSpec *spec, bool rolls_up, int ncolumns)
{
	AggNode *node = setup->node;
	List *groupers = rolls_up && node->sets != NULL
	                     ? grouping_sets_roll_up(node->sets, spec, setup->host->ss.ps.state)
	                     : list_make1(grouper_create(spec));

	node->groupers = list_concat(node->groupers, groupers);
	return agg_output_create(groupers, spec->keys, ncolumns);
}

static Subgroups *
create_distinct_set(Setup *setup, const Call *call)
{
	Subgroups *set = palloc(sizeof(Subgroups));
	int nkeys = list_length(setup->keys);
	List *columns = list_concat(list_concat_copy(setup->keys, call->args), setup->carried);
	GroupKeys *keys =
		create_keys(columns, list_concat_copy(setup->operators, distinct_operators(call)));
	GrouperSpec spec = {.keys = keys, .limit = setup->set_limit, .stats = &setup->node->stats};
	List *passed_on = NIL;

	set->from_input = create_feed(setup, setup->batch, columns, call->filter);

	const AggResult *count = call->kernel == &agg_mode ? count_rows(set->from_input) : NULL;

	if (count != NULL)
	{
		spec.accumulators = list_make1((Accumulator *) count->accumulator);
		columns = lappend(columns, count_var(setup, call));
	}
	set->output = create_output(setup, &spec, true, list_length(columns));
	for (int c = 0; c < list_length(columns); c++)
	{
		set->output->columns[c].group_column = c;
		if (c == keys->ncolumns)
			set->output->columns[c].result = count;
		else if (c < nkeys || c >= keys->nkeys)
			passed_on = lappend(passed_on, column_var(c, list_nth(columns, c)));
	}
	set->to_groups = create_feed(setup, columns, passed_on, NULL);
	setup->node->subgroups = lappend(setup->node->subgroups, set);
	return set;
}

static bool
can_share_state(const Call *owner, const Call *call)
{
	if (call->kernel == &agg_generic || owner->kernel == &agg_generic)
		return call->aggref->aggtransno == owner->aggref->aggtransno &&
		       call->kernel == owner->kernel;
	if (!have_same_input(owner, call))
		return false;
	if (call->kernel == &agg_count)
		return owner->kernel->counts;
	if (owner->accumulator->call != NULL)
		return call->aggref->aggfnoid == owner->aggref->aggfnoid;
	return call->kernel == owner->kernel || call->kernel == owner->kernel->sum;
}

/* Half of a grouper's, whose share is less if there is one for each generation of sets. */
static Size
collection_memory(const Setup *setup)
{
	const GroupingSets *sets = setup->node->sets;

	return setup->limit / 2 / (sets != NULL ? sets->generations : 1);
}

static void
assign_state(Setup *setup, Call *call)
{
	ListCell *cell;

	foreach(cell, setup->calls)
	{
		const Call *owner = lfirst(cell);

		if (owner->accumulator != NULL && can_share_state(owner, call))
		{
			call->accumulator = owner->accumulator;
			return;
		}
	}
	call->accumulator = agg_function_accumulator(call->aggref, setup->host);
	setup->accumulators = lappend(setup->accumulators, call->accumulator);
	if (agg_kernel_collects(call->kernel))
		collect_prepare(call->accumulator, call->args, setup->node->extents,
		                collection_memory(setup));
	if (call->set != NULL)
		add_update(call->set->to_groups, call->accumulator, distinct_args(setup, call), NULL);
	else
		add_update(setup->node->from_input, call->accumulator, call->args, call->filter);
}

/* Other states may hold a sum, and most hold a count, so those look for theirs later. */
static int
turn_of(const Call *call)
{
	return call->kernel == &agg_count ? 2 : call->kernel->add_total != NULL;
}

static void
assign_states(Setup *setup)
{
	ListCell *cell;

	foreach(cell, setup->calls)
	{
		Call *call = lfirst(cell);

		if (call->distinct != NIL)
		{
			const Call *same = find_same_set(setup, call);

			call->set = same != NULL ? same->set : create_distinct_set(setup, call);
		}
	}
	for (int turn = 0; turn <= 2; turn++)
		foreach(cell, setup->calls)
			if (turn_of(lfirst(cell)) == turn)
				assign_state(setup, lfirst(cell));
}

static List *
collect_feeds(AggNode *node)
{
	List *feeds = node->sets != NULL ? list_make1(node->to_empty_sets) : NIL;
	ListCell *cell;

	foreach(cell, node->subgroups)
	{
		Subgroups *set = lfirst(cell);

		feeds = lappend(feeds, set->to_groups);

		/* A set without a FILTER meets every group. */
		if (node->from_input != NULL && node->from_input->updates == NIL &&
		    set->from_input->filter == NULL)
			node->from_input = NULL;
	}
	return node->from_input != NULL ? lcons(node->from_input, feeds) : feeds;
}

/* Its batches have the scan tuple's layout, with the keys and the carried columns so far. */
static AggOutput *
create_groups(const Setup *setup, List *feeds)
{
	AggNode *node = setup->node;
	GroupKeys *keys = create_keys(group_columns(setup), setup->operators);
	GrouperSpec spec = {.keys = keys,
	                    .accumulators = setup->accumulators,
	                    .feeds = feeds,
	                    .states = setup->host->curaggcontext,
	                    .limit = setup->limit,
	                    .stats = &node->stats};
	AggOutput *output = create_output(setup, &spec, node->subgroups == NIL,
	                                  list_length(setup->plan->custom_scan_tlist));
	ListCell *cell;

	foreach(cell, node->key_columns)
		output->columns[lfirst_int(cell)].group_column = foreach_current_index(cell);
	foreach(cell, setup->carried)
		output->columns[lfirst_node(Var, cell)->varattno - 1].group_column =
			keys->nkeys + foreach_current_index(cell);
	return output;
}

static void
describe_results(const Setup *setup, List *groupings)
{
	AggNode *node = setup->node;
	AggOutputColumn *column = &node->output->columns[setup->ninputs];
	ListCell *cell;

	foreach(cell, setup->calls)
	{
		const Call *call = lfirst(cell);

		(column++)->result = agg_function_result(call->aggref, call->accumulator, setup->host);
	}
	foreach(cell, groupings)
		*column++ = (AggOutputColumn){.group_column = list_length(node->key_columns),
		                              .by_set = grouping_sets_masks(node->sets, lfirst(cell))};
}

void
agg_setup(AggNode *node)
{
	CustomScan *plan = (CustomScan *) node->base.css.ss.ps.plan;
	Plan *child = linitial(plan->custom_plans);
	List *groupings = list_nth(plan->custom_private, AGG_PRIVATE_GROUPINGS);
	List *sets = list_nth(plan->custom_private, AGG_PRIVATE_SETS);
	Setup setup = {.node = node,
	               .plan = plan,
	               .host = agg_host_create(node->base.css.ss.ps.state),
	               .ninputs = list_length(plan->custom_scan_tlist) -
	                          list_length(plan->custom_exprs) - list_length(groupings),
	               .operators = list_nth(plan->custom_private, AGG_PRIVATE_KEY_OPERATORS)};

	node->grouped = boolVal(list_nth(plan->custom_private, AGG_PRIVATE_GROUPED));
	node->key_columns = list_nth(plan->custom_private, AGG_PRIVATE_KEY_COLUMNS);
	if (sets != NIL)
		node->sets = grouping_sets_create(sets, node->key_columns, setup.ninputs);
	node->group_params =
		bms_union(child->allParam, effects_expr_params((Node *) plan->custom_exprs,
	                                                   effects_subplans(&node->base.css.ss.ps)));
	node->extents = extent_files_create(&node->stats.file_bytes);
	find_group_columns(&setup);
	find_calls(&setup);
	if (node->sets != NULL)
		turn_to_sets(&setup);
	divide_memory(&setup);
	node->from_input = create_group_feed(&setup);
	assign_states(&setup);

	if (node->sets != NULL)
		node->to_empty_sets = create_group_feed(&setup);
	node->output = create_groups(&setup, collect_feeds(node));
	describe_results(&setup, groupings);
}
