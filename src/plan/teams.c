/*
 * An Append runs its children one at a time, for one consumer. Scans among them whose expressions
 * are equal are given an executor parameter to meet at, as the scans of a CTE are, and only the
 * first keeps the expressions.
 */
#include "plan/partitions.h"

#include "exec/expr/effects.h"
#include "exec/scan/node.h"

#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "parser/parsetree.h"

/* A scan is compared with the leaders of only so many teams. */
#define MAX_TEAMS 8

/* A subplan's state belongs to one node, and hears only of that node's rescans. */
static bool
may_share(const Plan *plan)
{
	return IsA(plan, CustomScan) && ((const CustomScan *) plan)->methods == &scan_plan_methods &&
	       !contain_subplans((Node *) plan->qual) && !contain_subplans((Node *) plan->targetlist);
}

static bool
same_columns(List *one, List *other)
{
	ListCell *left;
	ListCell *right;

	forboth(left, one, right, other)
	{
		const Var *a = castNode(Var, lfirst_node(TargetEntry, left)->expr);
		const Var *b = castNode(Var, lfirst_node(TargetEntry, right)->expr);

		if (a->varattno != b->varattno || a->vartype != b->vartype ||
		    a->vartypmod != b->vartypmod || a->varcollid != b->varcollid)
			return false;
	}
	return list_length(one) == list_length(other);
}

static const Source *
source_of_scan(const PlannedStmt *statement, const CustomScan *scan)
{
	return source_find(rt_fetch(scan->scan.scanrelid, statement->rtable)->relid);
}

/* By now the expressions refer to the scan tuple, not to a table. */
static bool
scan_alike(const PlannedStmt *statement, const CustomScan *a, const CustomScan *b)
{
	return same_columns(a->custom_scan_tlist, b->custom_scan_tlist) &&
	       equal(a->scan.plan.qual, b->scan.plan.qual) &&
	       equal(a->scan.plan.targetlist, b->scan.plan.targetlist) &&
	       source_of_scan(statement, a) == source_of_scan(statement, b);
}

static Integer *
team_of(const CustomScan *scan)
{
	return list_nth_node(Integer, scan->custom_private, SCAN_PRIVATE_TEAM);
}

static void
make_stub(CustomScan *scan)
{
	Assert(bms_singleton_member(scan->custom_relids) == (int) scan->scan.scanrelid);
	scan->scan.scanrelid = 0;
	scan->scan.plan.qual = scan->scan.plan.targetlist = scan->custom_scan_tlist = NIL;
}

/* Returns whether the scan has joined one of these. */
static bool
join_team(PlannedStmt *statement, CustomScan *scan, List *leaders)
{
	ListCell *cell;

	foreach(cell, leaders)
	{
		Integer *team = team_of(lfirst(cell));

		if (!scan_alike(statement, scan, lfirst(cell)))
			continue;
		if (team->ival < 0)
		{
			team->ival = list_length(statement->paramExecTypes);
			statement->paramExecTypes = lappend_oid(statement->paramExecTypes, InvalidOid);
		}
		team_of(scan)->ival = team->ival;
		make_stub(scan);
		return true;
	}
	return false;
}

static void
visit(PlannedStmt *statement, const Plan *plan)
{
	List *leaders = NIL;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, plan != NULL ? effects_plan_children(plan) : NIL)
		if (!IsA(plan, Append) || !may_share(lfirst(cell)))
			visit(statement, lfirst(cell));
		else if (!join_team(statement, lfirst(cell), leaders))
			leaders = list_truncate(lcons(lfirst(cell), leaders), MAX_TEAMS);
}

PlannedStmt *
partitions_form_teams(PlannedStmt *statement)
{
	ListCell *cell;

	visit(statement, statement->planTree);
	foreach(cell, statement->subplans)
		visit(statement, lfirst(cell));
	return statement;
}
