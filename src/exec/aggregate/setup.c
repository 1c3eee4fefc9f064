/*
 * Turns a ColumnarAgg plan into groupers, states and compiled expressions.
 */
#include "exec/aggregate/function.h"
#include "exec/aggregate/node.h"
#include "exec/expr/effects.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

/* One Aggref of the scan tuple. */
typedef struct Call
{
	Aggref *aggref;
	List *args;
	Expr *filter;
	const AggKernel *kernel;
	Accumulator *accumulator; /* set once it has its own or shares one */
	DistinctSet *set;
} Call;

typedef struct Setup
{
	AggNode *node;
	CustomScan *plan;
	AggState *host;
	int ninputs;
	List *keys;      /* Vars over the child's columns */
	List *operators; /* one for each key */
	List *carried;   /* Vars likewise */
	List *calls;
	List *accumulators;
	Size limit; /* of each grouper */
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

	foreach(cell, setup->node->key_columns)
		setup->keys = lappend(setup->keys, input_var(setup, lfirst_int(cell)));
	pull_varattnos((Node *) list_make2(plan->targetlist, plan->qual), INDEX_VAR, &used);
	for (int column = 0; column < setup->ninputs; column++)
		if (bms_is_member(column + 1 - FirstLowInvalidHeapAttributeNumber, used) &&
		    !list_member_int(setup->node->key_columns, column))
			setup->carried = lappend(setup->carried, input_var(setup, column));
}

static void
find_calls(Setup *setup)
{
	ListCell *cell;

	foreach(cell, setup->plan->custom_exprs)
	{
		Call *call = palloc0(sizeof(Call));
		TargetEntry *entry =
			list_nth(setup->plan->custom_scan_tlist, setup->ninputs + foreach_current_index(cell));

		call->aggref = castNode(Aggref, entry->expr);
		call->args = linitial(lfirst(cell));
		call->filter = lsecond(lfirst(cell));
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

static AggFeed *
create_input_feed(const Setup *setup, List *columns, Expr *filter)
{
	List *batch = NIL;

	for (int column = 0; column < setup->ninputs; column++)
		batch = lappend(batch, input_var(setup, column));
	return create_feed(setup, batch, columns, filter);
}

static bool
have_same_input(const Call *a, const Call *b)
{
	return equal(a->args, b->args) && equal(a->filter, b->filter) &&
	       equal(a->aggref->aggdistinct, b->aggref->aggdistinct);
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

/* The groupers share the memory evenly, but one with a single group needs none. */
static Size
memory_share(const Setup *setup)
{
	int shares = setup->keys != NIL;
	ListCell *cell;

	foreach(cell, setup->calls)
	{
		const Call *call = lfirst(cell);

		shares += call->aggref->aggdistinct != NIL && find_same_set(setup, call) == NULL;
	}
	return get_hash_memory_limit() / Max(shares, 1);
}

static DistinctSet *
create_distinct_set(Setup *setup, const Call *call)
{
	DistinctSet *set = palloc(sizeof(DistinctSet));
	Oid equality = linitial_node(SortGroupClause, call->aggref->aggdistinct)->eqop;
	List *columns = list_concat(list_concat_copy(setup->keys, call->args), setup->carried);
	GroupKeys *keys = create_keys(columns, lappend_oid(list_copy(setup->operators), equality));
	List *group_columns = NIL;

	set->from_input = create_input_feed(setup, columns, call->filter);
	set->output =
		agg_output_create(grouper_create(&(GrouperSpec){
							  .keys = keys, .limit = setup->limit, .stats = &setup->node->stats}),
	                      keys, list_length(columns));
	for (int c = 0; c < list_length(columns); c++)
	{
		set->output->columns[c].group_column = c;
		if (c != list_length(setup->keys))
			group_columns = lappend(group_columns, column_var(c, list_nth(columns, c)));
	}
	set->to_groups = create_feed(setup, columns, group_columns, NULL);
	setup->node->distinct_sets = lappend(setup->node->distinct_sets, set);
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
	return call->kernel == owner->kernel;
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
	if (call->set != NULL)
		add_update(call->set->to_groups, call->accumulator,
		           list_make1(column_var(list_length(setup->keys), linitial(call->args))), NULL);
	else
		add_update(setup->node->from_input, call->accumulator, call->args, call->filter);
}

static void
assign_states(Setup *setup)
{
	ListCell *cell;

	foreach(cell, setup->calls)
	{
		Call *call = lfirst(cell);

		if (call->aggref->aggdistinct != NIL)
		{
			const Call *same = find_same_set(setup, call);

			call->set = same != NULL ? same->set : create_distinct_set(setup, call);
		}
		if (call->kernel != &agg_count)
			assign_state(setup, call);
	}

	/* Counts come last, because most other states hold one. */
	foreach(cell, setup->calls)
		if (((Call *) lfirst(cell))->kernel == &agg_count)
			assign_state(setup, lfirst(cell));
}

static List *
collect_feeds(AggNode *node)
{
	List *feeds = NIL;
	ListCell *cell;

	foreach(cell, node->distinct_sets)
	{
		DistinctSet *set = lfirst(cell);

		feeds = lappend(feeds, set->to_groups);

		/* A set without a FILTER meets every group. */
		if (node->from_input != NULL && node->from_input->updates == NIL &&
		    set->from_input->filter == NULL)
			node->from_input = NULL;
	}
	return node->from_input != NULL ? lcons(node->from_input, feeds) : feeds;
}

static void
create_output(Setup *setup, List *columns)
{
	AggNode *node = setup->node;
	GroupKeys *keys = create_keys(columns, setup->operators);
	Grouper *grouper = grouper_create(&(GrouperSpec){.keys = keys,
	                                                 .accumulators = setup->accumulators,
	                                                 .feeds = collect_feeds(node),
	                                                 .states = setup->host->curaggcontext,
	                                                 .limit = setup->limit,
	                                                 .stats = &node->stats});
	ListCell *cell;

	node->output = agg_output_create(grouper, keys, list_length(setup->plan->custom_scan_tlist));
	foreach(cell, columns)
		node->output->columns[lfirst_node(Var, cell)->varattno - 1].group_column =
			foreach_current_index(cell);
	foreach(cell, setup->calls)
	{
		const Call *call = lfirst(cell);

		node->output->columns[setup->ninputs + foreach_current_index(cell)].result =
			agg_function_result(call->aggref, call->accumulator, setup->host);
	}
}

void
agg_setup(AggNode *node)
{
	CustomScan *plan = (CustomScan *) node->base.css.ss.ps.plan;
	Plan *child = linitial(plan->custom_plans);
	Setup setup = {.node = node,
	               .plan = plan,
	               .host = agg_host_create(node->base.css.ss.ps.state),
	               .ninputs =
	                   list_length(plan->custom_scan_tlist) - list_length(plan->custom_exprs),
	               .operators = list_nth(plan->custom_private, AGG_PRIVATE_KEY_OPERATORS)};

	node->grouped = boolVal(list_nth(plan->custom_private, AGG_PRIVATE_GROUPED));
	node->key_columns = list_nth(plan->custom_private, AGG_PRIVATE_KEY_COLUMNS);
	node->group_params =
		bms_union(child->allParam, effects_expr_params((Node *) plan->custom_exprs,
	                                                   effects_subplans(&node->base.css.ss.ps)));
	find_group_columns(&setup);
	find_calls(&setup);
	setup.limit = memory_share(&setup);

	List *columns = list_concat_copy(setup.keys, setup.carried);

	node->from_input = create_input_feed(&setup, columns, NULL);
	assign_states(&setup);
	create_output(&setup, columns);
}

Grouper *
agg_grouper(const AggNode *node, int number)
{
	if (number == list_length(node->distinct_sets))
		return node->output->grouper;
	return ((DistinctSet *) list_nth(node->distinct_sets, number))->output->grouper;
}
