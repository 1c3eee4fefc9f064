/*
 * Turns a correlated aggregate in WHERE into a join with the same aggregate, grouped:
 *
 *     WHERE t.x < (SELECT 2 * avg(u.y) FROM u WHERE u.k = t.k)
 *     , (SELECT u.k, avg(u.y) FROM u GROUP BY u.k) g WHERE g.k = t.k AND t.x < 2 * g.avg
 *
 * The two agree if a row with no group fails the condition, as it does when the aggregates are
 * NULL and the condition is strict, and if no error can come from a group that no row asks for.
 * The join computes every group, so the statement is planned both ways and the cheaper plan wins.
 */
#include "plan/decorrelate.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parse_oper.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "plan/conditions.h"
#include "plan/join_plan.h"
#include "source/source.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

/* Each is planned once more, so only this many conditions of a statement are tried. */
#define MAX_CANDIDATES 8

/* The statement that is being planned for a comparison. Only its address is used. */
static const Query *on_trial;

/* One pass over a statement. The conditions that qualify are numbered as they are met. */
typedef struct Rewrite
{
	uint32 chosen; /* bit i: convert condition i */
	int candidates;
	List *levels; /* the query at hand, then those that enclose it */
} Rewrite;

/* The conversion of one subquery. */
typedef struct Conversion
{
	List *levels;   /* the outer query, then those that enclose it */
	Index relid;    /* that the grouped query gets in the outer one */
	Query *grouped; /* NULL until a subquery qualifies */
	List *keys;     /* the join's clauses */
} Conversion;

/* Finds an aggregate that is not NULL over no rows, or that can raise an error. */
static bool
has_unfit_aggregate(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Aggref))
		return IsA(node, GroupingFunc) ||
		       expression_tree_walker(node, has_unfit_aggregate, context);

	Aggref *call = (Aggref *) node;

	return call->aggfnoid == F_COUNT_ || call->aggfnoid == F_COUNT_ANY || call->aggorder != NIL ||
	       !conditions_are_nothrow(list_make1(call));
}

static bool
reads_source(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_RELATION &&
		       source_exists(((RangeTblEntry *) node)->relid, ((RangeTblEntry *) node)->inh);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, reads_source, NULL, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, reads_source, NULL);
}

/* One that is computed whole in any case, so that grouping all its rows raises no new error. */
static bool
is_stored_source_cte(const Conversion *conversion, const RangeTblEntry *entry)
{
	ListCell *cell;

	if (entry->rtekind != RTE_CTE || entry->self_reference)
		return false;
	foreach(cell, list_nth_node(Query, conversion->levels, (int) entry->ctelevelsup - 1)->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) == 0)
			return (cte->ctematerialized == CTEMaterializeAlways ||
			        (cte->ctematerialized == CTEMaterializeDefault && cte->cterefcount > 1)) &&
			       reads_source(cte->ctequery, NULL);
	}
	return false;
}

/* Whether a lookup by this column of the subquery would have to scan columnar data. */
static bool
needs_scan(const Conversion *conversion, const RangeTblEntry *entry, AttrNumber column)
{
	if (entry->rtekind != RTE_RELATION)
		return is_stored_source_cte(conversion, entry);
	return source_exists(entry->relid, entry->inh) && !probe_has_index(entry->relid, column);
}

static bool
is_plain_aggregate(const Conversion *conversion, const Query *query)
{
	bool columnar = false;
	ListCell *cell;

	if (!query->hasAggs || query->hasWindowFuncs || query->hasTargetSRFs || query->hasSubLinks ||
	    query->groupClause || query->groupingSets || query->havingQual || query->distinctClause ||
	    query->sortClause || query->limitCount || query->limitOffset || query->cteList)
		return false;
	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);
		bool is_cte = is_stored_source_cte(conversion, entry);

		if ((entry->rtekind != RTE_RELATION && entry->rtekind != RTE_JOIN && !is_cte) ||
		    entry->securityQuals != NIL || entry->tablesample != NULL)
			return false;
		columnar |= is_cte || reads_source((Node *) entry, NULL);
	}
	return columnar && !has_unfit_aggregate((Node *) query->targetList, NULL);
}

/* Adds a column to the grouped query, and returns how the outer query refers to it. */
static Node *
add_output(Conversion *conversion, Expr *expr, const char *name)
{
	Query *grouped = conversion->grouped;
	TargetEntry *entry = makeTargetEntry(expr, (AttrNumber) (list_length(grouped->targetList) + 1),
	                                     pstrdup(name), false);

	grouped->targetList = lappend(grouped->targetList, entry);
	return (Node *) makeVarFromTargetEntry((int) conversion->relid, entry);
}

/* Groups by the inner side of `inner column = outer column`. False if it is no such clause. */
static bool
add_key(Conversion *conversion, Node *clause)
{
	OpExpr *op = (OpExpr *) clause;

	if (!IsA(op, OpExpr) || list_length(op->args) != 2)
		return false;

	int side = probe_column(linitial(op->args), 0) == NULL;
	Node *inner = list_nth(op->args, side);
	Var *column = probe_column(inner, 0);

	if (column == NULL || probe_column(list_nth(op->args, !side), 1) == NULL)
		return false;

	RangeTblEntry *table = rt_fetch(column->varno, conversion->grouped->rtable);
	SortGroupClause *group = makeNode(SortGroupClause);

	get_sort_group_operators(exprType(inner), false, false, false, &group->sortop, &group->eqop,
	                         NULL, &group->hashable);
	if (!needs_scan(conversion, table, column->varattno) || !group->hashable ||
	    !op_hashjoinable(op->opno, exprType(inner)) || !op_strict(op->opno) ||
	    !equality_ops_are_compatible(op->opno, group->eqop) ||
	    op->inputcollid != exprCollation(inner))
		return false;

	op = copyObjectImpl(op);
	probe_column(list_nth(op->args, !side), 1)->varlevelsup = 0;
	lfirst(list_nth_cell(op->args, side)) =
		add_output(conversion, (Expr *) inner, get_rte_attribute_name(table, column->varattno));
	group->tleSortGroupRef = list_length(conversion->grouped->targetList);
	llast_node(TargetEntry, conversion->grouped->targetList)->ressortgroupref =
		group->tleSortGroupRef;
	conversion->grouped->groupClause = lappend(conversion->grouped->groupClause, group);
	conversion->keys = lappend(conversion->keys, op);
	return true;
}

static Node *
move_aggregates(Node *node, void *conversion)
{
	if (node != NULL && IsA(node, Aggref))
		return add_output(conversion, (Expr *) node, get_func_name(((Aggref *) node)->aggfnoid));
	return expression_tree_mutator(node, move_aggregates, conversion);
}

/* Makes the grouped query, and returns what stands for the subquery's value. NULL if it cannot. */
static Node *
group_subquery(Conversion *conversion, const Query *subquery)
{
	Query *grouped = copyObjectImpl(subquery);
	Node *result = (Node *) linitial_node(TargetEntry, grouped->targetList)->expr;
	List *others = NIL;
	ListCell *cell;

	conversion->grouped = grouped;
	conversion->keys = grouped->targetList = NIL;
	foreach(cell, conditions_of(grouped->jointree->quals))
		if (!add_key(conversion, lfirst(cell)))
			others = lappend(others, lfirst(cell));
	grouped->jointree->quals = others != NIL ? (Node *) make_ands_explicit(others) : NULL;
	for (int level = 1; level <= list_length(conversion->levels); level++)
		if (contain_vars_of_level((Node *) grouped, level) || contain_vars_of_level(result, level))
			return NULL;
	if (conversion->keys == NIL ||
	    !conditions_are_nothrow(conditions_of((Node *) grouped->jointree)))
		return NULL;
	return move_aggregates(result, conversion);
}

/* Replaces the first subquery that qualifies. */
static Node *
replace_subquery(Node *node, void *context)
{
	Conversion *conversion = context;

	if (node == NULL || conversion->grouped != NULL)
		return node;
	if (!IsA(node, SubLink))
		return expression_tree_mutator(node, replace_subquery, conversion);

	SubLink *link = (SubLink *) node;
	Node *value = NULL;

	if (link->subLinkType == EXPR_SUBLINK &&
	    is_plain_aggregate(conversion, (Query *) link->subselect))
		value = group_subquery(conversion, (Query *) link->subselect);
	if (value == NULL)
		conversion->grouped = NULL;
	return value != NULL ? value : node;
}

/* Keeps the planner from testing a condition on groups that no row has been paired with. */
static Node *
guard_condition(Node *condition, List *keys)
{
	CaseExpr *guard = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = make_ands_explicit(copyObjectImpl(keys));
	when->result = (Expr *) condition;
	when->location = guard->location = -1;
	guard->casetype = BOOLOID;
	guard->args = list_make1(when);
	guard->defresult = (Expr *) makeBoolConst(false, false);
	return (Node *) guard;
}

/* The conditions that take the place of one, or NIL if it stays. */
static List *
decorrelate_condition(Query *query, Node *original, Rewrite *rewrite)
{
	Conversion conversion = {.levels = rewrite->levels, .relid = list_length(query->rtable) + 1};
	Node *condition = replace_subquery(original, &conversion);

	if (conversion.grouped == NULL || rewrite->candidates == MAX_CANDIDATES ||
	    !bms_is_member((int) conversion.relid, find_nonnullable_rels(condition)) ||
	    conditions_rely_on(original, rewrite->levels) ||
	    !(rewrite->chosen >> rewrite->candidates++ & 1))
		return NIL;

	ParseNamespaceItem *item = addRangeTableEntryForSubquery(
		make_parsestate(NULL), conversion.grouped, makeAlias("grouped", NIL), false, false);
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = (int) conversion.relid;
	query->rtable = lappend(query->rtable, item->p_rte);
	query->jointree->fromlist = lappend(query->jointree->fromlist, reference);
	if (contain_subplans(condition) || !conditions_are_nothrow(list_make1(condition)))
		condition = guard_condition(condition, conversion.keys);
	return lappend(conversion.keys, condition);
}

static void
decorrelate_query(Query *query, Rewrite *rewrite)
{
	List *conditions = NIL;
	bool changed = false;
	ListCell *cell;

	foreach(cell, conditions_of(query->jointree->quals))
	{
		List *replacement = decorrelate_condition(query, lfirst(cell), rewrite);

		changed |= replacement != NIL;
		conditions = list_concat(conditions, replacement ? replacement : list_make1(lfirst(cell)));
	}
	if (changed)
		query->jointree->quals = (Node *) make_ands_explicit(conditions);
}

static bool
visit_queries(Node *node, void *context)
{
	Rewrite *rewrite = context;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, visit_queries, rewrite);

	Query *query = (Query *) node;

	/* A join would lock the grouped rows too, and could not recheck them. */
	if (query->rowMarks != NIL)
		return false;
	rewrite->levels = lcons(query, rewrite->levels);
	query_tree_walker(query, visit_queries, rewrite, QTW_IGNORE_JOINALIASES);
	if (query->hasSubLinks && query->commandType == CMD_SELECT)
		decorrelate_query(query, rewrite);
	rewrite->levels = list_delete_first(rewrite->levels);
	return false;
}

/* Converts the chosen conditions in place, and returns how many there are to choose from. */
static int
convert(Query *query, uint32 chosen)
{
	Rewrite rewrite = {.chosen = chosen};

	visit_queries((Node *) query, &rewrite);
	return rewrite.candidates;
}

bool
decorrelate_is_comparing(const PlannerInfo *root)
{
	while (root->parent_root != NULL)
		root = root->parent_root;
	return root->parse == on_trial;
}

static PlannedStmt *
plan_trial(const PlannerCall *call, const Query *query, uint32 chosen)
{
	Query *copy = copyObjectImpl(query);

	convert(copy, chosen);
	on_trial = copy;
	return call->plan(copy, call->text, call->options, call->parameters);
}

PlannedStmt *
decorrelate_plan(const PlannerCall *call, Query *query)
{
	/* A cursor may never be read further than its first row. */
	bool applies = plan_enable_custom_scan && !(call->options & CURSOR_OPT_FAST_PLAN) &&
	               plan_enable_decorrelation && enable_hashjoin &&
	               (query->commandType == CMD_SELECT || query->commandType == CMD_INSERT);
	int candidates = applies ? convert(query, 0) : 0;

	/* An earlier trial's memory may be this statement's by now. */
	if (on_trial == query)
		on_trial = NULL;

	/* A join would change for which rows, and in which order, volatile functions are called. */
	if (candidates == 0 || contain_volatile_functions((Node *) query))
		return call->plan(query, call->text, call->options, call->parameters);

	uint32 chosen = (1U << candidates) - 1;
	PlannedStmt *best = plan_trial(call, query, chosen);

	/* One subquery that is left can hide what the others gain, so they are taken out one by one. */

	for (int candidate = 0; candidate < candidates; candidate++)
	{
		PlannedStmt *trial = plan_trial(call, query, chosen & ~(1U << candidate));

		if (best->planTree->total_cost > DECORRELATION_MARGIN * trial->planTree->total_cost)
		{
			best = trial;
			chosen &= ~(1U << candidate);
		}
	}
	return best;
}
