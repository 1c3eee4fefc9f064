/*
 * Reads sort keys from a plan, and shows them.
 */
#include "exec/sort/keys.h"

#include "commands/explain.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

Sort *
sort_keys_read(List *lists)
{
	Sort *keys = makeNode(Sort);

	keys->numCols = list_length(list_nth(lists, SORT_KEY_COLUMNS));
	keys->sortColIdx = palloc(keys->numCols * sizeof(AttrNumber));
	keys->sortOperators = palloc(keys->numCols * sizeof(Oid));
	keys->collations = palloc(keys->numCols * sizeof(Oid));
	keys->nullsFirst = palloc(keys->numCols * sizeof(bool));
	for (int i = 0; i < keys->numCols; i++)
	{
		keys->sortColIdx[i] = (AttrNumber) list_nth_int(list_nth(lists, SORT_KEY_COLUMNS), i);
		keys->sortOperators[i] = list_nth_oid(list_nth(lists, SORT_KEY_OPERATORS), i);
		keys->collations[i] = list_nth_oid(list_nth(lists, SORT_KEY_COLLATIONS), i);
		keys->nullsFirst[i] = list_nth_int(list_nth(lists, SORT_KEY_NULLS_FIRST), i);
	}
	return keys;
}

void
sort_keys_prepare(const Sort *keys, int key, bool abbreviate, SortSupport support)
{
	*support = (SortSupportData){.ssup_cxt = CurrentMemoryContext,
	                             .ssup_collation = keys->collations[key],
	                             .ssup_nulls_first = keys->nullsFirst[key],
	                             .ssup_attno = keys->sortColIdx[key],
	                             .abbreviate = abbreviate};
	PrepareSortSupportFromOrderingOp(keys->sortOperators[key], support);
}

KeyType *
sort_keys_hasher(const Sort *keys, int key, TupleDesc desc)
{
	Oid equality = get_equality_op_for_ordering_op(keys->sortOperators[key], NULL);

	if (!op_hashjoinable(equality, TupleDescAttr(desc, keys->sortColIdx[key] - 1)->atttypid))
		return NULL;
	return key_type_create(equality, keys->collations[key], false);
}

GroupKeys *
sort_keys_grouping(const Sort *keys, int nkeys, TupleDesc desc)
{
	GroupColumn *columns = palloc(nkeys * sizeof(GroupColumn));

	for (int k = 0; k < nkeys; k++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, keys->sortColIdx[k] - 1);

		columns[k] =
			(GroupColumn){column->attlen, column->attbyval, sort_keys_hasher(keys, k, desc)};
		if (columns[k].type == NULL)
			return NULL;
	}
	return group_keys_create(columns, nkeys);
}

void
sort_keys_explain(BatchNode *node, const char *label, const Sort *keys, int first, int end,
                  List *ancestors, ExplainState *es)
{
	CustomScan *plan = (CustomScan *) node->css.ss.ps.plan;
	List *context = set_deparse_context_plan(es->deparse_cxt, &plan->scan.plan, ancestors);
	bool prefix = es->verbose || list_length(es->rtable) > 1;
	List *texts = NIL;

	for (int i = first; i < end; i++)
	{
		Var *key = makeVarFromTargetEntry(
			INDEX_VAR, list_nth(plan->custom_scan_tlist, keys->sortColIdx[i] - 1));
		const char *nulls = keys->nullsFirst[i] ? " NULLS FIRST" : " NULLS LAST";
		bool descending;

		get_equality_op_for_ordering_op(keys->sortOperators[i], &descending);
		texts = lappend(texts,
		                psprintf("%s%s%s", deparse_expression((Node *) key, context, prefix, true),
		                         descending ? " DESC" : "",
		                         keys->nullsFirst[i] != descending ? nulls : ""));
	}
	if (texts != NIL)
		ExplainPropertyList(label, texts, es);
}
