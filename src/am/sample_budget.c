/*
 * The memory of ANALYZE's sample. While the budget lasts, rows are kept as they are. After that:
 *
 * - The standard statistics only count a wide value, as distinct from all others. So where nothing
 *   else looks at a column, its wide values all point to one of them, and no row is lost.
 * - Where the content matters, fewer rows are sampled.
 */
#include "am/sample_budget.h"

#include "am/slot.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

/* Each slice adds at least the minimum, so that a higher statistics target gets more. */
#define BUDGET_BYTES ((Size) 24 * 1024 * 1024)
#define MIN_SLICE_BYTES 1024

/* Well above the width up to which analyze.c and extended_stats.c compare values. */
#define WIDE_VALUE_BYTES TOAST_TUPLE_THRESHOLD

struct SampleBudget
{
	MemoryContext context;
	Size slice_bytes;
	Size granted;
	Size counted_bytes;  /* in wide values that are only counted */
	Size examined_bytes; /* in the other values of large rows */
	Size largest_row;
	bool *examined;   /* by column */
	Datum *stand_ins; /* by column; 0 until one is needed */
};

static bool
has_own_analysis(Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);

	bool own = OidIsValid(((Form_pg_type) GETSTRUCT(tuple))->typanalyze);

	ReleaseSysCache(tuple);
	return own;
}

/* ANALYZE evaluates the expressions and predicates of indexes on the sample. */
static Bitmapset *
index_inputs(Relation rel)
{
	List *indexes = RelationGetIndexList(rel);
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		pull_varattnos((Node *) RelationGetIndexExpressions(index), 1, &columns);
		pull_varattnos((Node *) RelationGetIndexPredicate(index), 1, &columns);
		index_close(index, AccessShareLock);
	}
	return columns;
}

/* The sample may be part of a partitioned table's, whose statistics objects then count too. */
static bool
has_expression_statistics(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	List *tables = rel->rd_rel->relispartition ? get_partition_ancestors(relid) : NIL;
	Relation catalog = table_open(StatisticExtRelationId, AccessShareLock);
	bool found = false;
	ListCell *cell;

	tables = lappend_oid(tables, relid);
	foreach(cell, tables)
	{
		ScanKeyData key;

		ScanKeyInit(&key, Anum_pg_statistic_ext_stxrelid, BTEqualStrategyNumber, F_OIDEQ,
		            ObjectIdGetDatum(lfirst_oid(cell)));

		SysScanDesc scan =
			systable_beginscan(catalog, StatisticExtRelidIndexId, true, NULL, 1, &key);
		HeapTuple tuple;

		while ((tuple = systable_getnext(scan)) != NULL)
			found |= !heap_attisnull(tuple, Anum_pg_statistic_ext_stxexprs, NULL);
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	return found;
}

static void
find_examined_columns(SampleBudget *budget, Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);
	Bitmapset *inputs = index_inputs(rel);
	bool all = bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, inputs) ||
	           has_expression_statistics(rel);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		budget->examined[i] = all || attribute->attisdropped ||
		                      bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, inputs) ||
		                      has_own_analysis(attribute->atttypid);
	}
}

/* An indirect TOAST pointer to a copy of the value that lasts as long as the sample. */
static Datum
make_stand_in(SampleBudget *budget, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(budget->context);
	varatt_indirect target = {(struct varlena *) DatumGetPointer(datumCopy(value, false, -1))};
	char *pointer = palloc(INDIRECT_POINTER_SIZE);

	SET_VARTAG_EXTERNAL(pointer, VARTAG_INDIRECT);
	memcpy(VARDATA_EXTERNAL(pointer), &target, sizeof(target));
	MemoryContextSwitchTo(caller);
	return PointerGetDatum(pointer);
}

static void
charge_row(void *arg, TupleTableSlot *slot)
{
	SampleBudget *budget = arg;
	Size examined = 0;

	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		if (slot->tts_isnull[i] || TupleDescAttr(slot->tts_tupleDescriptor, i)->attlen != -1)
			continue;

		Size size = VARSIZE_ANY(DatumGetPointer(slot->tts_values[i]));

		if (size <= WIDE_VALUE_BYTES || budget->examined[i])
			examined += size;
		else if (budget->counted_bytes < budget->granted)
			budget->counted_bytes += size;
		else
		{
			if (budget->stand_ins[i] == 0)
				budget->stand_ins[i] = make_stand_in(budget, slot->tts_values[i]);
			slot->tts_values[i] = budget->stand_ins[i];
		}
	}

	/* Heap would keep a smaller row as it is. */
	if (examined > TOAST_TUPLE_THRESHOLD)
	{
		budget->examined_bytes += examined;
		budget->largest_row = Max(budget->largest_row, examined);
	}
}

SampleBudget *
sample_budget_create(Relation rel, TupleTableSlot *slot)
{
	int natts = RelationGetNumberOfAttributes(rel);
	SampleBudget *budget = palloc0(sizeof(SampleBudget));

	/* The partitions of a table share one sample, and so one budget. */
	Size used = Min(MemoryContextMemAllocated(CurrentMemoryContext, false), BUDGET_BYTES);

	budget->context = CurrentMemoryContext;
	budget->slice_bytes =
		Max((BUDGET_BYTES - used) / RelationGetNumberOfBlocks(rel), MIN_SLICE_BYTES);
	budget->examined = palloc(natts * sizeof(bool));
	budget->stand_ins = palloc0(natts * sizeof(Datum));
	find_examined_columns(budget, rel);
	slot_edit_copies(slot, charge_row, budget);
	return budget;
}

void
sample_budget_add_slice(SampleBudget *budget)
{
	budget->granted += budget->slice_bytes;
}

/* One outsize row must not keep all that follow it out of the sample. */
bool
sample_budget_has_room(const SampleBudget *budget)
{
	return budget->examined_bytes <= budget->granted + budget->largest_row;
}
