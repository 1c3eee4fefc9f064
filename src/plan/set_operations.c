/*
 * Turns a set operation into a grouping of all its inputs' rows, with a count for each side:
 *
 *     a EXCEPT ALL b
 *     SELECT x, generate_series(1, copies)
 *       FROM (SELECT x, count(l) - count(r) copies
 *               FROM (SELECT x, true l, NULL r FROM a UNION ALL SELECT x, NULL, true FROM b)
 *              GROUP BY x HAVING count(l) - count(r) > 0)
 *
 * Core has no hook for set operations, and plans them for one process. A grouping can be hashed or
 * sorted just as they can, so there is nothing to compare by cost.
 */
#include "plan/set_operations.h"

#include "plan/conditions.h"
#include "plan/nodes.h"
#include "plan/query_parts.h"
#include "plan/relations.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"

/* The columns that INTERSECT and EXCEPT add to their inputs. */
#define SIDES 2

/* For error messages. */
#define CONSTRUCT "UNION/INTERSECT/EXCEPT"

typedef struct Conversion
{
	Query *query;
	/* A condition from outside must not reach the inputs: it could fail on a dropped row. */
	bool fenced;
} Conversion;

static Query *convert(Conversion *conversion, Node *tree, int depth);

static TargetEntry *
target_of(const Query *query, int column)
{
	return list_nth_node(TargetEntry, query->targetList, column);
}

/* One input, with exactly the operation's types, so that core can make it part of an Append. */
static Query *
make_input(Conversion *conversion, const SetOperationStmt *op, Node *tree, int side, int depth)
{
	Query *rows = convert(conversion, tree, depth + 1);
	Query *input = query_select_from(rows, "input");

	/* The operation removes the same duplicates in any case. */
	if (!op->all && !rows->hasDistinctOn && rows->limitCount == NULL && rows->limitOffset == NULL &&
	    tlist_same_datatypes(rows->targetList, op->colTypes, true) &&
	    tlist_same_collations(rows->targetList, op->colCollations, true))
		rows->distinctClause = NIL;

	for (int i = 0; i < list_length(op->colTypes); i++)
	{
		TargetEntry *column = target_of(rows, i);
		Oid type = list_nth_oid(op->colTypes, i);

		/* The parser leaves a literal under COLLATE without a type, and no cast takes that. */
		if (exprType((Node *) column->expr) == UNKNOWNOID)
			column->expr =
				(Expr *) coerce_to_common_type(NULL, (Node *) column->expr, type, CONSTRUCT);

		Node *value = (Node *) makeVarFromTargetEntry(1, column);

		conversion->fenced |= exprType(value) != type && op->op != SETOP_UNION;
		value = coerce_to_common_type(NULL, value, type, CONSTRUCT);
		value =
			applyRelabelType(value, type, list_nth_int(op->colTypmods, i),
		                     list_nth_oid(op->colCollations, i), COERCE_IMPLICIT_CAST, -1, false);
		query_add_target(input, value, column->resname);
	}
	for (int i = 0; op->op != SETOP_UNION && i < SIDES; i++)
		query_add_target(input, makeBoolConst(true, i != side), i == 0 ? "in_left" : "in_right");
	return input;
}

/* The operation's inputs. A union takes over those of the unions below that compare alike. */
static List *
collect_inputs(const SetOperationStmt *op, Node *tree, List *inputs)
{
	SetOperationStmt *part = (SetOperationStmt *) tree;

	check_stack_depth();
	if (part != op &&
	    !(IsA(part, SetOperationStmt) && op->op == SETOP_UNION && part->op == SETOP_UNION &&
	      (part->all || !op->all) && equal(part->colTypes, op->colTypes) &&
	      equal(part->colCollations, op->colCollations)))
		return lappend(inputs, tree);
	return collect_inputs(op, part->rarg, collect_inputs(op, part->larg, inputs));
}

static Node *
make_union_all(const Query *query, Node *left, Node *right)
{
	SetOperationStmt *both = makeNode(SetOperationStmt);
	ListCell *cell;

	both->op = SETOP_UNION;
	both->all = true;
	both->larg = left;
	both->rarg = right;
	foreach(cell, query->targetList)
	{
		Var *column = (Var *) lfirst_node(TargetEntry, cell)->expr;

		both->colTypes = lappend_oid(both->colTypes, column->vartype);
		both->colTypmods = lappend_int(both->colTypmods, column->vartypmod);
		both->colCollations = lappend_oid(both->colCollations, column->varcollid);
	}
	return (Node *) both;
}

/* The UNION ALL of the operation's inputs. */
static Query *
append_inputs(Conversion *conversion, SetOperationStmt *op, int depth)
{
	Query *query = query_create();
	ListCell *cell;
	ListCell *target;

	foreach(cell, collect_inputs(op, (Node *) op, NIL))
	{
		int side = foreach_current_index(cell);
		Query *input = make_input(conversion, op, lfirst(cell), side, depth + 1);
		Node *leaf = (Node *) query_add_entry(query, input, psprintf("*SELECT* %d", side + 1));

		foreach(target, side == 0 ? input->targetList : NIL)
			query_add_target(query, makeVarFromTargetEntry(1, lfirst(target)),
			                 lfirst_node(TargetEntry, target)->resname);
		query->setOperations = side == 0 ? leaf : make_union_all(query, query->setOperations, leaf);
	}
	return query;
}

static Expr *
count_column(const Query *rows, int column)
{
	return (Expr *) query_make_count((Expr *) makeVarFromTargetEntry(1, target_of(rows, column)));
}

static Expr *
make_call(Oid function, Expr *first, Expr *second)
{
	return (Expr *) makeFuncExpr(function, INT8OID, list_make2(first, second), InvalidOid,
	                             InvalidOid, COERCE_EXPLICIT_CALL);
}

static Expr *
make_least(Expr *first, Expr *second)
{
	MinMaxExpr *least = makeNode(MinMaxExpr);

	least->minmaxtype = INT8OID;
	least->op = IS_LEAST;
	least->args = list_make2(first, second);
	least->location = -1;
	return (Expr *) least;
}

/* Keeps the groups that INTERSECT or EXCEPT returns, and with ALL says how often. */
static void
count_sides(Query *grouped, const SetOperationStmt *op, const Query *rows)
{
	Expr *left = count_column(rows, list_length(op->colTypes));
	Expr *right = count_column(rows, list_length(op->colTypes) + 1);
	Expr *copies =
		op->op == SETOP_INTERSECT ? make_least(left, right) : make_call(F_INT8MI, left, right);

	grouped->hasAggs = true;
	grouped->havingQual = (Node *) (op->op == SETOP_EXCEPT && !op->all
	                                    ? query_make_less(right, query_make_bigint(1))
	                                    : query_make_less(query_make_bigint(0), copies));
	if (op->all)
		query_add_target(grouped, copyObjectImpl(copies), "copies");
}

static Query *
repeat_groups(Query *grouped)
{
	Query *query = query_select_from(grouped, "counted");
	ListCell *cell;

	foreach(cell, grouped->targetList)
		query_add_target(query, makeVarFromTargetEntry(1, lfirst(cell)),
		                 lfirst_node(TargetEntry, cell)->resname);

	TargetEntry *copies = llast(query->targetList);

	copies->expr = make_call(F_GENERATE_SERIES_INT8_INT8, query_make_bigint(1), copies->expr);
	castNode(FuncExpr, copies->expr)->funcretset = query->hasTargetSRFs = true;
	return query;
}

static Query *
group_inputs(Conversion *conversion, SetOperationStmt *op, int depth)
{
	Query *rows = append_inputs(conversion, op, depth + 1);
	Query *grouped = query_select_from(rows, SET_OPERATION_ROWS);
	ListCell *cell;

	foreach(cell, op->groupClauses)
	{
		TargetEntry *column = target_of(rows, foreach_current_index(cell));

		query_add_group_key(grouped, makeVarFromTargetEntry(1, column), column->resname,
		                    lfirst(cell));
	}
	if (op->op != SETOP_UNION)
		count_sides(grouped, op, rows);
	conversion->fenced |= op->op == SETOP_EXCEPT;
	return grouped;
}

/* Takes an input out of the range table, whose other entries may hold a view's permissions. */
static Query *
take_leaf(Conversion *conversion, const RangeTblRef *reference, int depth)
{
	RangeTblEntry *entry = rt_fetch(reference->rtindex, conversion->query->rtable);
	Query *leaf = entry->subquery;

	*entry = (RangeTblEntry){.type = T_RangeTblEntry, .rtekind = RTE_RESULT, .eref = entry->eref};
	IncrementVarSublevelsUp((Node *) leaf, depth - 1, 1);
	return leaf;
}

/* The query for a part of the tree, to stand `depth` levels below the original one. */
static Query *
convert(Conversion *conversion, Node *tree, int depth)
{
	SetOperationStmt *op = (SetOperationStmt *) tree;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
		return take_leaf(conversion, (RangeTblRef *) tree, depth);
	if (!op->all)
		return group_inputs(conversion, op, depth);
	return op->op == SETOP_UNION ? append_inputs(conversion, op, depth)
	                             : repeat_groups(group_inputs(conversion, op, depth + 1));
}

/* What a tree of set operations holds. */
typedef struct Survey
{
	bool gains;      /* it is more than a UNION ALL that core makes an Append of */
	bool unhashable; /* an operation needs sorting, or has no columns */
	bool intersects;
	bool closed_input; /* core would pass conditions from outside to none of the inputs */
} Survey;

static void
survey_tree(const Query *query, Node *tree, List *types, Survey *survey)
{
	SetOperationStmt *op = (SetOperationStmt *) tree;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
	{
		Query *leaf = rt_fetch(((RangeTblRef *) tree)->rtindex, query->rtable)->subquery;
		bool coerced = !tlist_same_datatypes(leaf->targetList, types, true);

		survey->gains |= coerced;
		survey->closed_input |= coerced || leaf->limitCount || leaf->limitOffset ||
		                        leaf->hasWindowFuncs || leaf->hasDistinctOn ||
		                        leaf->hasTargetSRFs || leaf->groupingSets || leaf->setOperations;
		return;
	}
	survey->gains |= op->op != SETOP_UNION || !op->all;
	survey->intersects |= op->op == SETOP_INTERSECT;
	survey->unhashable |= op->colTypes == NIL || !grouping_is_hashable(op->groupClauses);
	survey_tree(query, op->larg, types, survey);
	survey_tree(query, op->rarg, types, survey);
}

static bool
reads_only_tables(const Query *query, Node *condition)
{
	Relids relids = pull_varnos(NULL, condition);

	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
		if (rt_fetch(relid, query->rtable)->rtekind != RTE_RELATION)
			return false;
	return true;
}

/* Finds a query with a condition that can raise an error, and might move into a subquery. */
static bool
could_push_error(Node *node)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (!IsA(node, Query))
		return false;
	foreach(cell,
	        list_concat(conditions_of((Node *) query->jointree), conditions_of(query->havingQual)))
	{
		Node *condition = lfirst(cell);

		if (!reads_only_tables(query, condition) && !contain_aggs_of_level(condition, 0) &&
		    (conditions_can_throw(condition) || conditions_read_throwing_column(condition, query)))
			return true;
	}
	return false;
}

/* The query keeps its CTEs, ORDER BY and LIMIT. Its targets name the first input's place. */
static void
rewrite_query(Query *query, Query *statement)
{
	Node *tree = query->setOperations;
	Survey survey = {0};

	survey_tree(query, tree, castNode(SetOperationStmt, tree)->colTypes, &survey);
	if (!survey.gains || survey.unhashable || contain_volatile_functions((Node *) query))
		return;

	Conversion conversion = {
		query,
		survey.closed_input &&
			(survey.intersects || relations_search((Node *) statement, NIL, could_push_error))};
	Query *result = convert(&conversion, tree, 1);
	RangeTblRef *first = makeNode(RangeTblRef);

	first->rtindex = castNode(Var, target_of(query, 0)->expr)->varno;
	lfirst(list_nth_cell(query->rtable, first->rtindex - 1)) = query_make_entry(result, "combined");
	query->jointree = makeFromExpr(list_make1(first), NULL);
	query->setOperations = NULL;
	if (conversion.fenced)
		result->limitOffset = (Node *) query_make_bigint(0);
}

/* `levels` points to the queries that enclose the node, the innermost first. */
static bool
visit_queries(Node *node, void *levels)
{
	if (node == NULL || (IsA(node, CommonTableExpr) && ((CommonTableExpr *) node)->cterecursive))
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, visit_queries, levels);

	Query *query = (Query *) node;
	List *inner = lcons(query, list_copy(levels));

	query_tree_walker(query, visit_queries, inner, QTW_IGNORE_JOINALIASES);
	if (query->setOperations != NULL && relations_query_reads_source(query, levels))
		rewrite_query(query, llast(inner));
	list_free(inner);
	return false;
}

void
set_operations_rewrite(Query *statement)
{
	if (plan_enable_custom_scan && plan_enable_set_operations && aggregate_kind.enabled)
		visit_queries((Node *) statement, NIL);
}
