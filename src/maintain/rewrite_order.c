/*
 * The orders of a rewrite. Sorts stay within maintenance_work_mem.
 */
#include "maintain/rewrite_order.h"

#include "storage/row.h"
#include "storage/stripe_order.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "parser/parse_oper.h"
#include "pgstat.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

static void
visit_slot(TupleTableSlot *slot, RowVisitor visit, void *arg)
{
	CHECK_FOR_INTERRUPTS();
	slot_getallattrs(slot);
	visit(arg, row_number_from_tid(&slot->tts_tid), slot->tts_values, slot->tts_isnull);
}

static void
scan_table(Relation rel, RowVisitor visit, void *arg)
{
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan(rel, SnapshotAny, 0, NULL);

	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_SEQ_SCAN_HEAP);
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
		visit_slot(slot, visit, arg);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
}

static void
scan_index(Relation rel, Relation index, RowVisitor visit, void *arg)
{
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	IndexScanDesc scan = compat_index_beginscan(rel, index, SnapshotAny);

	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_INDEX_SCAN_HEAP);
	index_rescan(scan, NULL, 0, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, slot))
		visit_slot(slot, visit, arg);
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
}

/* A sort, and a slot of its rows. */
typedef struct Sorter
{
	Tuplesortstate *sort;
	TupleTableSlot *slot;
	RowFilter keeps;
	void *arg;
	TupleDesc desc; /* of the table */
	RowVisitor put;
} Sorter;

static void
put_if_kept(void *arg, RowNumber row, const Datum *values, const bool *nulls)
{
	const Sorter *sorter = arg;

	if (!row_has_toasted(&(Row){sorter->desc, values, nulls}) || sorter->keeps(sorter->arg, row))
		sorter->put(arg, row, values, nulls);
}

static void
sort_table(Relation rel, Sorter *sorter, RowVisitor put)
{
	sorter->desc = RelationGetDescr(rel);
	sorter->put = put;
	scan_table(rel, put_if_kept, sorter);
	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_SORT_TUPLES);
	tuplesort_performsort(sorter->sort);
	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_WRITE_NEW_HEAP);
}

static void
put_heap_tuple(void *arg, RowNumber row, const Datum *values, const bool *nulls)
{
	const Sorter *sorter = arg;
	HeapTuple tuple =
		heap_form_tuple(sorter->slot->tts_tupleDescriptor, (Datum *) values, (bool *) nulls);

	row_number_to_tid(row, &tuple->t_self);
	tuplesort_putheaptuple(sorter->sort, tuple);
	heap_freetuple(tuple);
}

void
rewrite_order_by_index(Relation rel, Relation index, bool use_sort, RowFilter keeps,
                       RowVisitor visit, void *arg)
{
	if (!use_sort)
	{
		scan_index(rel, index, visit, arg);
		return;
	}

	TupleDesc desc = RelationGetDescr(rel);
	Sorter sorter = {
		.sort = tuplesort_begin_cluster(desc, index, maintenance_work_mem, NULL, TUPLESORT_NONE),
		.slot = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple),
		.keeps = keeps,
		.arg = arg};
	HeapTuple tuple;

	sort_table(rel, &sorter, put_heap_tuple);
	while ((tuple = tuplesort_getheaptuple(sorter.sort, true)) != NULL)
		visit_slot(ExecStoreHeapTuple(tuple, sorter.slot, false), visit, arg);
	ExecDropSingleTupleTableSlot(sorter.slot);
	tuplesort_end(sorter.sort);
}

/* The row's number travels through the sort as one more column. */
static void
put_numbered_row(void *arg, RowNumber row, const Datum *values, const bool *nulls)
{
	const Sorter *sorter = arg;
	TupleTableSlot *slot = ExecClearTuple(sorter->slot);
	int natts = slot->tts_tupleDescriptor->natts - 1;

	memcpy(slot->tts_values, values, natts * sizeof(Datum));
	memcpy(slot->tts_isnull, nulls, natts * sizeof(bool));
	slot->tts_values[natts] = UInt64GetDatum(row);
	slot->tts_isnull[natts] = false;
	tuplesort_puttupleslot(sorter->sort, ExecStoreVirtualTuple(slot));
}

static Tuplesortstate *
begin_column_sort(TupleDesc desc, List *columns)
{
	int count = list_length(columns);
	AttrNumber *attnums = palloc(count * sizeof(AttrNumber));
	Oid *operators = palloc(count * sizeof(Oid));
	Oid *collations = palloc(count * sizeof(Oid));
	bool *nulls_first = palloc(count * sizeof(bool));

	for (int i = 0; i < count; i++)
	{
		int column = list_nth_int(columns, i);
		Form_pg_attribute attribute = TupleDescAttr(desc, abs(column) - 1);
		Oid less, greater;

		attnums[i] = attribute->attnum;
		collations[i] = attribute->attcollation;
		get_sort_group_operators(attribute->atttypid, true, false, false, &less, NULL, &greater,
		                         NULL);
		operators[i] = column > 0 ? less : greater;
		nulls_first[i] = column < 0;
	}
	return tuplesort_begin_heap(desc, count, attnums, operators, collations, nulls_first,
	                            maintenance_work_mem, NULL, TUPLESORT_NONE);
}

void
rewrite_order_by_columns(Relation rel, List *columns, RowFilter keeps, RowVisitor visit, void *arg)
{
	columns = stripe_order_keys(RelationGetDescr(rel), columns);
	if (columns == NIL)
	{
		scan_table(rel, visit, arg);
		return;
	}

	int natts = RelationGetNumberOfAttributes(rel);
	TupleDesc desc = CreateTemplateTupleDesc(natts + 1);

	for (int attnum = 1; attnum <= natts; attnum++)
		TupleDescCopyEntry(desc, (AttrNumber) attnum, RelationGetDescr(rel), (AttrNumber) attnum);
	TupleDescInitEntry(desc, (AttrNumber) (natts + 1), "row", INT8OID, -1, 0);

	Sorter sorter = {.sort = begin_column_sort(desc, columns),
	                 .slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual),
	                 .keeps = keeps,
	                 .arg = arg};
	TupleTableSlot *sorted = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);

	sort_table(rel, &sorter, put_numbered_row);
	while (tuplesort_gettupleslot(sorter.sort, true, false, sorted, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(sorted);
		visit(arg, DatumGetUInt64(sorted->tts_values[natts]), sorted->tts_values,
		      sorted->tts_isnull);
	}
	ExecDropSingleTupleTableSlot(sorted);
	ExecDropSingleTupleTableSlot(sorter.slot);
	tuplesort_end(sorter.sort);
}
