/*
 * Parse trees as the parser would have made them.
 */
#include "plan/query_parts.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "parser/parse_relation.h"
#include "utils/fmgroids.h"

Query *
query_create(void)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	return query;
}

RangeTblEntry *
query_make_entry(Query *subquery, const char *alias)
{
	return addRangeTableEntryForSubquery(make_parsestate(NULL), subquery, makeAlias(alias, NIL),
	                                     false, false)
	    ->p_rte;
}

RangeTblRef *
query_add_entry(Query *query, Query *subquery, const char *alias)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	query->rtable = lappend(query->rtable, query_make_entry(subquery, alias));
	reference->rtindex = list_length(query->rtable);
	return reference;
}

Query *
query_select_from(Query *subquery, const char *alias)
{
	Query *query = query_create();

	query->jointree->fromlist = list_make1(query_add_entry(query, subquery, alias));
	return query;
}

TargetEntry *
query_add_target(Query *query, void *expr, char *name)
{
	TargetEntry *entry =
		makeTargetEntry(expr, (AttrNumber) (list_length(query->targetList) + 1), name, false);

	query->targetList = lappend(query->targetList, entry);
	return entry;
}

TargetEntry *
query_add_group_key(Query *query, void *expr, char *name, const SortGroupClause *clause)
{
	TargetEntry *key = query_add_target(query, expr, name);
	SortGroupClause *group = copyObjectImpl(clause);

	key->ressortgroupref = group->tleSortGroupRef = key->resno;
	query->groupClause = lappend(query->groupClause, group);
	return key;
}

/* The FROM item that holds all the relations. If there is none, all items are made into one. */
static ListCell *
find_item(FromExpr *from, Relids relations)
{
	ListCell *cell;

	foreach(cell, from->fromlist)
		if (bms_is_subset(relations, compat_jointree_relids(lfirst(cell))))
			return cell;
	from->fromlist = list_make1(makeFromExpr(from->fromlist, NULL));
	return list_head(from->fromlist);
}

int
query_add_left_join(Query *query, RangeTblRef *right, Node *condition)
{
	ListCell *item =
		find_item(query->jointree, bms_del_member(pull_varnos(NULL, condition), right->rtindex));
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	JoinExpr *join = makeNode(JoinExpr);

	/* Nothing refers to the join's own columns, so it has none. */
	entry->rtekind = RTE_JOIN;
	entry->jointype = join->jointype = JOIN_LEFT;
	entry->eref = makeAlias("unnamed_join", NIL);
	query->rtable = lappend(query->rtable, entry);
	join->larg = lfirst(item);
	join->rarg = (Node *) right;
	join->quals = condition;
	join->rtindex = list_length(query->rtable);
	lfirst(item) = join;
	return join->rtindex;
}

Var *
query_joined_column(const RangeTblRef *right, TargetEntry *column, int join)
{
	Var *var = makeVarFromTargetEntry(right->rtindex, column);

	compat_set_nulling_join(var, join);
	return var;
}

Aggref *
query_make_count(Expr *argument)
{
	Aggref *count = makeNode(Aggref);

	count->aggfnoid = argument != NULL ? F_COUNT_ANY : F_COUNT_;
	count->aggtype = INT8OID;
	count->aggstar = argument == NULL;
	count->aggkind = AGGKIND_NORMAL;
	count->aggno = count->aggtransno = count->location = -1;
	if (argument != NULL)
	{
		count->aggargtypes = list_make1_oid(exprType((Node *) argument));
		count->args = list_make1(makeTargetEntry(argument, 1, NULL, false));
	}
	return count;
}

Expr *
query_make_bigint(int64 value)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false,
	                          FLOAT8PASSBYVAL);
}

Expr *
query_make_less(Expr *left, Expr *right)
{
	return make_opclause(Int8LessOperator, BOOLOID, false, left, right, InvalidOid, InvalidOid);
}
