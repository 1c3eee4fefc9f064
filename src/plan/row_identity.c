/*
 * Replaces the placeholders for a target row's identity.
 */
#include "plan/row_identity.h"

#include "plan/relations.h"

#include "catalog/pg_class.h"
#include "optimizer/tlist.h"

/* A foreign table is identified by columns that its parent does not have. */
static bool
has_only_local_tables(const PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, root->append_rel_list)
		if (root->simple_rte_array[lfirst_node(AppendRelInfo, cell)->child_relid]->relkind ==
		        RELKIND_FOREIGN_TABLE &&
		    bms_is_member((int) lfirst_node(AppendRelInfo, cell)->child_relid,
		                  root->all_result_relids))
			return false;
	return true;
}

static void
resolve(const PlannerInfo *root, RelOptInfo *rel, List *exprs)
{
	ListCell *cell;

	foreach(cell, exprs)
	{
		Var *var = lfirst(cell);

		if (!IsA(var, Var) || var->varno != ROWID_VAR)
			continue;

		const RowIdentityVarInfo *identity = list_nth(root->row_identity_vars, var->varattno - 1);
		Relids *needed = &rel->attr_needed[identity->rowidvar->varattno - rel->min_attr];

		Assert(identity->rowidvar->varattno < 0);
		var->varno = (int) (var->varnosyn = rel->relid);
		var->varattno = var->varattnosyn = identity->rowidvar->varattno;

		/* Relation 0 stands for the final target list. */
		*needed = bms_add_member(*needed, 0);
	}
}

void
row_identity_resolve(PlannerInfo *root, RelOptInfo *rel)
{
	if (root->row_identity_vars == NIL || (int) rel->relid != root->parse->resultRelation ||
	    bms_membership(root->all_baserels) != BMS_MULTIPLE || !has_only_local_tables(root) ||
	    !relations_read_source(root, rel->relids))
		return;
	resolve(root, rel, rel->reltarget->exprs);
	resolve(root, rel, get_tlist_exprs(root->processed_tlist, true));
}
