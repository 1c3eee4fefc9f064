/*
 * A subquery that is tied to the outer row by equalities alone is keyed by their inner sides:
 *
 *     SELECT avg(u.y) FROM u WHERE u.k = t.k
 *     SELECT u.k, avg(u.y) FROM u GROUP BY u.k
 *
 * Any other is joined with the distinct values of the outer columns that it reads, and keyed by
 * those:
 *
 *     SELECT avg(u.y) FROM u WHERE u.k < t.k
 *     SELECT v.k, avg(u.y) FROM u, (SELECT DISTINCT k FROM t) v WHERE u.k < v.k GROUP BY v.k
 *
 * Keys that no row asks for must raise no error. So the subquery must be nothrow, unless it is
 * joined with exactly the values that core would run it for.
 */
#include "plan/keyed_query.h"

#include "exec/expr/expr.h"
#include "exec/join/range_words.h"
#include "plan/conditions.h"
#include "plan/query_parts.h"

#include "access/sysattr.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

/* A keyed query in the making. */
typedef struct Draft
{
	KeyedQuery keyed;
	const OuterRows *outer;
	List *where;   /* the subquery's conditions that stay in it */
	List *keys;    /* SortGroupClauses */
	List *columns; /* the outer Vars whose values are joined in */
	int values_relid;
	bool failed;
} Draft;

/*
 * Finds an aggregate whose result over no rows is not known here, or depends on the rows' order, or
 * that belongs to an enclosing query.
 */
static bool
has_unfit_aggregate(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Aggref))
		return IsA(node, GroupingFunc) ||
		       expression_tree_walker(node, has_unfit_aggregate, context);

	Aggref *call = (Aggref *) node;
	TYPCATEGORY result = TypeCategory(call->aggtype);

	return call->aggfnoid >= FirstGenbkiObjectId || call->aggkind != AGGKIND_NORMAL ||
	       call->agglevelsup > 0 ||
	       !(expr_aggregate_is_nothrow(call) || call->aggorder != NIL ||
	         result == TYPCATEGORY_NUMERIC || result == TYPCATEGORY_BOOLEAN);
}

/* Whether the query reads only tables and stored CTEs, and has no clause that no shape has. */
static bool
is_plain(const Query *query, List *outer_levels)
{
	List *levels = lcons((Query *) query, list_copy(outer_levels));
	ListCell *cell;

	if (query->hasWindowFuncs || query->hasTargetSRFs || query->hasSubLinks || query->groupClause ||
	    query->groupingSets || query->havingQual || query->distinctClause || query->limitOffset ||
	    query->cteList || query->rowMarks || query->limitOption == LIMIT_OPTION_WITH_TIES)
		return false;
	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_CTE
		        ? entry->self_reference || !cte_is_stored(query_find_cte(levels, entry))
		        : entry->rtekind != RTE_RELATION && entry->rtekind != RTE_JOIN)
			return false;
		if (entry->securityQuals != NIL || entry->tablesample != NULL)
			return false;
	}

	Node *expressions = (Node *) list_make2(query->targetList, query->jointree);

	return !has_unfit_aggregate(expressions, NULL) &&
	       !conditions_read_throwing_column(expressions, (Query *) query);
}

static bool
choose_shape(const Query *query, KeyedQuery *keyed)
{
	keyed->max_rows = 1;
	if (query->sortClause == NIL && query->limitCount == NULL)
	{
		keyed->shape = query->hasAggs ? KEYED_TOTAL : KEYED_UNIQUE;
		return true;
	}

	Const *limit = (Const *) eval_const_expressions(NULL, query->limitCount);

	if (query->hasAggs || query->sortClause == NIL || limit == NULL || !IsA(limit, Const) ||
	    limit->constisnull)
		return false;
	keyed->shape = KEYED_FIRST;
	keyed->max_rows = DatumGetInt64(limit->constvalue);
	return keyed->max_rows > 0 && keyed->max_rows < PG_INT64_MAX;
}

static Var *
add_output(Draft *draft, Expr *expr)
{
	return makeVarFromTargetEntry(KEYED_RELID, query_ensure_target(draft->keyed.query, expr));
}

/* What is computed from the columns and aggregates is left for the rows that ask for it. */
static Node *
move_to_query(Node *node, void *draft)
{
	if (node != NULL && (IsA(node, Aggref) || (IsA(node, Var) && ((Var *) node)->varlevelsup == 0)))
		return (Node *) add_output(draft, (Expr *) node);
	return expression_tree_mutator(node, move_to_query, draft);
}

static Draft
begin_draft(const KeyedQuery *shape, const Query *subquery, const OuterRows *outer)
{
	Query *query = copyObjectImpl(subquery);
	List *columns = query->targetList;
	Draft draft = {.keyed = *shape, .outer = outer, .where = conditions_of(query->jointree->quals)};
	ListCell *cell;

	draft.keyed.query = query;
	query->targetList = NIL;
	query->limitCount = NULL;
	foreach(cell, columns)
	{
		TargetEntry *column = lfirst(cell);

		if (column->ressortgroupref != 0)
			query_add_target(query, column->expr, column->resname ? column->resname : "rank")
				->ressortgroupref = column->ressortgroupref;
	}
	foreach(cell, columns)
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			draft.keyed.outputs =
				lappend(draft.keyed.outputs,
			            move_to_query((Node *) lfirst_node(TargetEntry, cell)->expr, &draft));
	return draft;
}

/* Makes an expression a key. NULL if its type does not allow that. */
static SortGroupClause *
add_key(Draft *draft, Expr *expr)
{
	Query *query = draft->keyed.query;
	SortGroupClause *key = query_make_grouping(query, query_ensure_target(query, expr));

	if (key != NULL)
		draft->keys = list_append_unique(draft->keys, key);
	return key;
}

/* Keys the query by the inner side of `inner = outer`. False if it is no such clause. */
static bool
take_equality(Draft *draft, Node *clause)
{
	OpExpr *op = (OpExpr *) clause;

	if (!IsA(op, OpExpr) || list_length(op->args) != 2 || !contain_vars_of_level(clause, 1))
		return false;

	int side = contain_vars_of_level(linitial(op->args), 1);
	Node *inner = list_nth(op->args, side);

	if (contain_vars_of_level(list_nth(op->args, !side), 0) || contain_vars_of_level(inner, 1) ||
	    !op_hashjoinable(op->opno, exprType(inner)) || !op_strict(op->opno) ||
	    op->inputcollid != exprCollation(inner))
		return false;

	SortGroupClause *key = add_key(draft, (Expr *) inner);

	if (key == NULL || !equality_ops_are_compatible(op->opno, key->eqop))
		return false;
	draft->keyed.marker = add_output(draft, (Expr *) inner);
	lfirst(list_nth_cell(op->args, side)) = copyObjectImpl(draft->keyed.marker);
	return true;
}

static bool
is_nothrow(const Draft *draft)
{
	const Query *query = draft->keyed.query;

	return conditions_are_nothrow(
		list_make2(conditions_of((Node *) query->jointree), query->targetList));
}

static bool
key_by_equalities(Draft *draft)
{
	ListCell *cell;

	if (!is_nothrow(draft))
		return false;
	foreach(cell, draft->where)
	{
		Node *clause = lfirst(cell);

		if (contain_vars_of_level(clause, 0) ? !take_equality(draft, clause)
		                                     : !contain_vars_of_level(clause, 1))
			continue;
		draft->keyed.conditions = lappend(draft->keyed.conditions, clause);
		draft->where = foreach_delete_current(draft->where, cell);
	}
	query_set_conditions(draft->keyed.query, draft->where);
	return true;
}

static bool
is_outer_column(const Node *node)
{
	return IsA(node, Var) && ((Var *) node)->varlevelsup == 1;
}

/* The column of the joined values that stands for an outer one. */
static Var *
value_column(Draft *draft, Var *outer)
{
	int position = 0;

	draft->failed |= outer->varattno <= 0;
	draft->columns = list_append_unique(draft->columns, outer);
	while (!equal(list_nth(draft->columns, position), outer))
		position++;
	return makeVar(draft->values_relid, (AttrNumber) (position + 1), outer->vartype,
	               outer->vartypmod, outer->varcollid, 0);
}

static Node *read_values(Node *node, void *context);

static Node *
read_compared_values(Node *node, void *draft)
{
	if (IsA(node, List))
		return expression_tree_mutator(node, read_compared_values, draft);
	return is_outer_column(node) ? (Node *) value_column(draft, (Var *) node)
	                             : read_values(node, draft);
}

static Node *
read_values(Node *node, void *context)
{
	Draft *draft = context;

	if (node == NULL)
		return NULL;
	if (range_operator_of((Expr *) node).domain != DOMAIN_NONE)
		return expression_tree_mutator(node, read_compared_values, draft);
	if (!is_outer_column(node))
		return expression_tree_mutator(node, read_values, draft);
	draft->failed |= !conditions_equal_means_same((Var *) node);
	return (Node *) value_column(draft, (Var *) node);
}

/* Makes an outer column the only one of a relation, numbered 0, that no other column is of. */
static Node *
isolate_column(Node *node, void *column)
{
	if (!equal(node, column))
		return expression_tree_mutator(node, isolate_column, column);
	return (Node *) makeVar(0, 1, exprType(node), exprTypmod(node), exprCollation(node), 0);
}

/* Whether a condition of the subquery fails if the outer column is NULL. */
static bool
rejects_null(const Draft *draft, Var *column)
{
	return bms_is_member(0, find_nonnullable_rels(isolate_column((Node *) draft->where, column)));
}

/* Keys the query by an outer column's values. */
static void
take_column(Draft *draft, Var *column)
{
	Expr *value = (Expr *) value_column(draft, column);
	SortGroupClause *key = add_key(draft, value);
	Var *output = add_output(draft, value);
	Oid left;
	Oid right;

	op_input_types(key->eqop, &left, &right);
	if (IsPolymorphicType(left))
		left = column->vartype;

	Expr *test =
		make_opclause(key->eqop, BOOLOID, false,
	                  (Expr *) applyRelabelType(copyObjectImpl(column), left, -1, column->varcollid,
	                                            COERCE_IMPLICIT_CAST, -1, false),
	                  (Expr *) applyRelabelType((Node *) output, left, -1, column->varcollid,
	                                            COERCE_IMPLICIT_CAST, -1, false),
	                  InvalidOid, column->varcollid);

	set_opfuncid((OpExpr *) test);
	if (rejects_null(draft, column))
		draft->keyed.marker = copyObjectImpl(output);
	else
	{
		NodeSetTag(test, T_DistinctExpr);
		test = make_notclause(test);
	}
	draft->keyed.conditions = lappend(draft->keyed.conditions, test);
}

/*
 * Whether a condition is tested only on pairs of an outer and an inner row that core tests it on.
 * One that reads a single side, or is a join key, would come before the others.
 */
static bool
is_tested_on_pairs(Node *clause)
{
	OpExpr *op = (OpExpr *) clause;

	return IsA(op, OpExpr) && contain_vars_of_level(clause, 0) &&
	       contain_vars_of_level(clause, 1) &&
	       !op_hashjoinable(op->opno, exprType(linitial(op->args))) &&
	       !op_mergejoinable(op->opno, exprType(linitial(op->args)));
}

static bool
adds_no_error(const Draft *draft)
{
	const Query *query = draft->keyed.query;
	ListCell *cell;

	if (!draft->outer->exact)
		return is_nothrow(draft);
	foreach(cell, draft->where)
		if (!is_tested_on_pairs(lfirst(cell)) && !conditions_are_nothrow(list_make1(lfirst(cell))))
			return false;
	return conditions_are_nothrow(
		conditions_of((Node *) makeFromExpr(query->jointree->fromlist, NULL)));
}

static bool
key_by_values(Draft *draft)
{
	Query *query = draft->keyed.query;
	ListCell *cell;

	if (draft->keyed.shape == KEYED_UNIQUE || !adds_no_error(draft))
		return false;
	draft->values_relid = list_length(query->rtable) + 1;
	query->jointree->quals = read_values(query->jointree->quals, draft);
	query->targetList = (List *) read_values((Node *) query->targetList, draft);

	if (draft->failed || draft->columns == NIL)
		return false;

	Query *values = outer_values_query(draft->outer, draft->columns);

	if (values == NULL && draft->outer->exact && is_nothrow(draft))
		values = outer_values_query(
			&(OuterRows){.levels = draft->outer->levels, .items = draft->outer->items},
			draft->columns);
	if (values == NULL)
		return false;
	query->jointree->fromlist =
		lappend(query->jointree->fromlist, query_add_entry(query, values, "asked"));
	foreach(cell, draft->columns)
		take_column(draft, lfirst(cell));
	return true;
}

/* The column that a key is, with its own equality; else InvalidAttrNumber. */
static AttrNumber
key_column(const Query *query, SortGroupClause *key)
{
	Node *expr = get_sortgroupclause_expr(key, query->targetList);

	if (IsA(expr, RelabelType) && exprType(expr) == TEXTOID &&
	    exprType((Node *) ((RelabelType *) expr)->arg) == VARCHAROID)
		expr = (Node *) ((RelabelType *) expr)->arg;
	return IsA(expr, Var) ? ((Var *) expr)->varattno : InvalidAttrNumber;
}

static bool
keys_are_unique(const Draft *draft)
{
	const Query *query = draft->keyed.query;
	const RangeTblEntry *entry = linitial(query->rtable);
	ListCell *cell;

	if (list_length(query->rtable) != 1 || entry->rtekind != RTE_RELATION ||
	    (entry->inh && entry->relkind != RELKIND_PARTITIONED_TABLE && has_subclass(entry->relid)))
		return false;

	/* From 17 on the relcache also reports a deferrable key, which may have duplicates for now. */
	Oid constraint;
	Bitmapset *primary = get_primary_key_attnos(entry->relid, false, &constraint);
	Bitmapset *keys = NULL;

	if (primary == NULL || !get_index_isvalid(get_constraint_index(constraint)))
		return false;
	foreach(cell, draft->keys)
		keys = bms_add_member(keys,
		                      key_column(query, lfirst(cell)) - FirstLowInvalidHeapAttributeNumber);
	return bms_is_subset(primary, keys);
}

/* Numbers each key's rows in the subquery's order, in place of sorting and limiting them. */
static void
number_rows(Draft *draft)
{
	Query *query = draft->keyed.query;
	WindowClause *window = makeNode(WindowClause);
	WindowFunc *number = makeNode(WindowFunc);

	window->partitionClause = draft->keys;
	window->orderClause = query->sortClause;
	window->frameOptions = FRAMEOPTION_DEFAULTS;
	window->winref = number->winref = 1;
	number->winfnoid = F_ROW_NUMBER;
	number->wintype = INT8OID;
	number->location = -1;
	query->sortClause = NIL;
	query->windowClause = list_make1(window);
	query->hasWindowFuncs = true;

	Expr *limit = query_make_less((Expr *) add_output(draft, (Expr *) number),
	                              query_make_bigint(draft->keyed.max_rows + 1));
	draft->keyed.conditions = lappend(draft->keyed.conditions, limit);
}

static bool
finish_draft(Draft *draft)
{
	if (draft->keyed.marker == NULL || outer_is_read_by(draft->outer, (Node *) draft->keyed.query))
		return false;
	if (draft->keyed.shape == KEYED_TOTAL)
		draft->keyed.query->groupClause = draft->keys;
	else if (draft->keyed.shape == KEYED_FIRST)
		number_rows(draft);
	else if (!keys_are_unique(draft))
		return false;
	return true;
}

KeyedQuery *
keyed_query_create(const Query *subquery, const OuterRows *outer)
{
	static bool (*const ways[])(Draft *) = {key_by_equalities, key_by_values};
	KeyedQuery shape = {0};

	if (!is_plain(subquery, outer->levels) || !choose_shape(subquery, &shape))
		return NULL;
	for (Size i = 0; i < lengthof(ways); i++)
	{
		Draft draft = begin_draft(&shape, subquery, outer);

		if (ways[i](&draft) && finish_draft(&draft))
			return memcpy(palloc(sizeof(KeyedQuery)), &draft.keyed, sizeof(KeyedQuery));
	}
	return NULL;
}

Const *
keyed_query_empty_value(const KeyedQuery *keyed, const Var *column)
{
	Oid function =
		castNode(Aggref, get_tle_by_resno(keyed->query->targetList, column->varattno)->expr)
			->aggfnoid;

	if (function == F_COUNT_ || function == F_COUNT_ANY || function == F_REGR_COUNT)
		return (Const *) query_make_bigint(0);
	return makeNullConst(column->vartype, column->vartypmod, column->varcollid);
}
