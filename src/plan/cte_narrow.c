/*
 * Wraps a CTE's query in one that selects what its readers use, which core then pushes inside:
 *
 *     WITH t AS (q) SELECT a.x FROM t a, t b WHERE a.year = 1 AND b.year = 2
 *     WITH t AS (SELECT x, NULL, year FROM (q) WHERE year = 1 OR year = 2) ...
 *
 * The readers keep their conditions. There is one OR for each column, since conditions on a
 * grouping's keys can go below it and those on its aggregates cannot.
 */
#include "plan/cte_narrow.h"

#include "plan/conditions.h"
#include "plan/query_parts.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

typedef struct Readers
{
	const CommonTableExpr *cte;
	List *levels;       /* from the query at hand up to the CTE's owner */
	Bitmapset *columns; /* that are read */
	List *conditions;   /* for each reader, a list of those on one column, over relation 1 */
} Readers;

/* `depth` is how far below the owner the entry's query is. */
static bool
is_reader(const Readers *readers, const RangeTblEntry *entry, int depth)
{
	return entry->rtekind == RTE_CTE && (int) entry->ctelevelsup == depth &&
	       strcmp(entry->ctename, readers->cte->ctename) == 0;
}

/* Stops at anything that depends on a row, but for the column that `*column` is or becomes. */
static bool
reads_more(Node *node, void *context)
{
	const Var **column = context;
	const Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return node != NULL &&
		       (IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
		        expression_tree_walker(node, reads_more, context));
	if (*column == NULL)
		*column = var;
	return var->varlevelsup > 0 || var->varno != (*column)->varno ||
	       var->varattno != (*column)->varattno;
}

static const Var *
only_column(Node *condition)
{
	const Var *column = NULL;

	return reads_more(condition, (void *) &column) ? NULL : column;
}

static Node *
move_to_wrapper(Node *node, void *context)
{
	const Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, move_to_wrapper, context);
	return (Node *) makeVar(1, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
}

/*
 * An outer join may put NULLs in the place of a row that is gone, so those must fail too. Below a
 * grouping, a condition that tells equal values apart would take some of a group's rows away.
 */
static List *
conditions_on(const Query *query, int relid)
{
	bool outer = conditions_have_outer_join(query);
	List *found = NIL;
	ListCell *cell;

	foreach(cell, conditions_of(outer ? query->jointree->quals : (Node *) query->jointree))
	{
		const Var *column = only_column(lfirst(cell));

		if (column != NULL && column->varno == relid && conditions_equal_means_same(column) &&
		    !contain_volatile_functions(lfirst(cell)) &&
		    (!outer || bms_is_member(relid, find_nonnullable_rels(lfirst(cell)))) &&
		    conditions_are_nothrow(list_make1(lfirst(cell))))
			found =
				lappend(found, eval_const_expressions(NULL, move_to_wrapper(lfirst(cell), NULL)));
	}
	return found;
}

static bool find_readers(Node *node, void *context);

static void
note_column(Readers *readers, const Var *var)
{
	List *levels = readers->levels;

	readers->levels = list_copy_tail(levels, (int) var->varlevelsup);

	const RangeTblEntry *entry =
		rt_fetch(var->varno, linitial_node(Query, readers->levels)->rtable);

	if (entry->rtekind == RTE_JOIN && var->varattno > 0)
		find_readers(list_nth(entry->joinaliasvars, var->varattno - 1), readers);
	else if (is_reader(readers, entry, list_length(readers->levels) - 1))
		readers->columns = bms_add_member(readers->columns, var->varattno);
	list_free(readers->levels);
	readers->levels = levels;
}

static bool
find_readers(Node *node, void *context)
{
	Readers *readers = context;
	ListCell *cell;

	if (node != NULL && IsA(node, Var))
		note_column(readers, (Var *) node);
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, find_readers, readers);

	Query *query = (Query *) node;

	foreach(cell, query->rtable)
		if (is_reader(readers, lfirst(cell), list_length(readers->levels)))
			readers->conditions =
				lappend(readers->conditions, conditions_on(query, foreach_current_index(cell) + 1));
	readers->levels = lcons(query, readers->levels);
	query_tree_walker(query, find_readers, readers, QTW_IGNORE_JOINALIASES);
	readers->levels = list_delete_first(readers->levels);
	return false;
}

static bool column_can_throw(const Query *query, AttrNumber column);

static bool
reads_throwing_input(Node *node, void *context)
{
	const Query *query = context;
	const Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, reads_throwing_input, context);
	if (var->varlevelsup > 0)
		return true;

	RangeTblEntry *entry = rt_fetch(var->varno, query->rtable);
	List *exprs = entry->rtekind == RTE_JOIN ? entry->joinaliasvars : *compat_group_exprs(entry);

	if (entry->rtekind == RTE_RELATION || var->varattno <= 0)
		return entry->rtekind != RTE_RELATION;
	if (entry->rtekind == RTE_SUBQUERY)
		return column_can_throw(entry->subquery, var->varattno);
	return exprs == NIL ||
	       !conditions_are_nothrow(list_make1(list_nth(exprs, var->varattno - 1))) ||
	       reads_throwing_input(list_nth(exprs, var->varattno - 1), context);
}

/* Whether computing a column for other rows, or for none, could add or hide an error. */
static bool
column_can_throw(const Query *query, AttrNumber column)
{
	Node *expr = (Node *) get_tle_by_resno(query->targetList, column)->expr;
	ListCell *cell;

	check_stack_depth();
	if (query->setOperations == NULL)
		return !conditions_are_nothrow(list_make1(expr)) ||
		       reads_throwing_input(expr, unconstify(Query *, query));
	foreach(cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY &&
		    column_can_throw(lfirst_node(RangeTblEntry, cell)->subquery, column))
			return true;
	return false;
}

/* What some reader asks of a column. NULL if one asks nothing. */
static Expr *
combine_conditions(const Readers *readers, AttrNumber column)
{
	List *choices = NIL;
	ListCell *reader;
	ListCell *cell;

	foreach(reader, readers->conditions)
	{
		List *all = NIL;

		foreach(cell, lfirst(reader))
			if (only_column(lfirst(cell)) != NULL && only_column(lfirst(cell))->varattno == column)
				all = lappend(all, lfirst(cell));
		if (all == NIL)
			return NULL;
		choices = list_append_unique(choices, make_ands_explicit(all));
	}
	return list_length(choices) > 1 ? make_orclause(choices)
	       : choices != NIL         ? linitial(choices)
	                                : NULL;
}

void
cte_narrow(Query *owner, CommonTableExpr *cte)
{
	Query *rows = (Query *) cte->ctequery;
	Query *wrapper = query_select_from(rows, cte->ctename);
	Readers readers = {.cte = cte};
	List *conditions = NIL;
	bool drops = false;

	find_readers((Node *) owner, &readers);

	/* The rows must have a column to be counted by. */
	if (bms_is_empty(readers.columns))
		readers.columns = bms_make_singleton(1);
	for (int column = 1; column <= list_length(cte->ctecoltypes); column++)
	{
		TargetEntry *target = get_tle_by_resno(rows->targetList, (AttrNumber) column);
		Var *var = makeVarFromTargetEntry(1, target);
		bool unread = !bms_is_member(column, readers.columns);
		Expr *condition = cte->ctematerialized == CTEMaterializeDefault
		                      ? combine_conditions(&readers, target->resno)
		                      : NULL;
		bool narrows = (unread || condition != NULL) && !column_can_throw(rows, target->resno);

		if (narrows && unread)
			query_add_target(wrapper, makeNullConst(var->vartype, var->vartypmod, var->varcollid),
			                 NULL);
		else
			query_add_target(wrapper, var, strVal(list_nth(cte->ctecolnames, column - 1)));
		drops |= narrows;
		if (narrows && condition != NULL)
			conditions = lappend(conditions, condition);
	}
	if (!drops)
		return;
	IncrementVarSublevelsUp((Node *) rows, 1, 1);
	wrapper->jointree->quals = conditions != NIL ? (Node *) make_ands_explicit(conditions) : NULL;
	cte->ctequery = (Node *) wrapper;
}

List *
cte_kept_columns(const CommonTableExpr *cte)
{
	List *targets = ((const Query *) cte->ctequery)->targetList;
	List *kept = NIL;

	/* The parser gives every column a name. */
	for (int column = 0; column < list_length(cte->ctecoltypes); column++)
		if (list_nth_node(TargetEntry, targets, column)->resname != NULL)
			kept = lappend_int(kept, column);
	return kept;
}
