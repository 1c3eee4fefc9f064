/*
 * The memory of ANALYZE's sample. While the budget lasts, rows are kept as they are. After that:
 *
 * - The standard statistics only count a wide value, as distinct from all others. So where nothing
 *   else looks at a column, its wide values all point to one of them, and no row is lost.
 * - Where the content matters, fewer rows are sampled.
 *
 * The tables of a partitioned or inherited sample share one budget, and get it at the same rate.
 */
#include "am/sample_budget.h"

#include "am/am.h"
#include "am/slot.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_type.h"
#include "commands/progress.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "utils/backend_status.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

/* Each slice adds at least the minimum, so that a higher statistics target gets more. */
#define BUDGET_BYTES ((Size) 24 * 1024 * 1024)
#define MIN_SLICE_BYTES 1024

/* Well above the width up to which analyze.c and extended_stats.c compare values. */
#define WIDE_VALUE_BYTES TOAST_TUPLE_THRESHOLD

typedef struct StandIn
{
	Oid type;
	Datum pointer;
} StandIn;

struct SampleBudget
{
	MemoryContext context;
	MemoryContextCallback forget;
	uint64 blocks_left; /* of the tables that are still to come, if they are known */
	Size slice_bytes;
	Size granted;
	Size counted_bytes;  /* in wide values that are only counted */
	Size examined_bytes; /* in the other values of large rows */
	Size largest_row;
	bool *examined; /* by column of the current table */
	List *stand_ins;
};

/* Core tells the tables of one sample nothing of each other. They share its memory context. */
static SampleBudget *current = NULL;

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

/* The table, then its parents by partitioning or inheritance, and theirs. */
static List *
list_ancestry(Oid relid)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	List *tables = list_make1_oid(relid);

	for (int i = 0; i < list_length(tables); i++)
	{
		ScanKeyData key;

		ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
		            ObjectIdGetDatum(list_nth_oid(tables, i)));

		SysScanDesc scan =
			systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
		HeapTuple tuple;

		while ((tuple = systable_getnext(scan)) != NULL)
			tables =
				list_append_unique_oid(tables, ((Form_pg_inherits) GETSTRUCT(tuple))->inhparent);
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	return tables;
}

/* Expressions count as inputs of the whole row. A parent may number its columns differently. */
static Bitmapset *
add_object_inputs(Bitmapset *columns, Relation rel, HeapTuple tuple)
{
	const FormData_pg_statistic_ext *object = (Form_pg_statistic_ext) GETSTRUCT(tuple);

	if (!heap_attisnull(tuple, Anum_pg_statistic_ext_stxexprs, NULL))
		return bms_add_member(columns, InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber);
	for (int i = 0; i < object->stxkeys.dim1; i++)
	{
		const char *name = get_attname(object->stxrelid, object->stxkeys.values[i], true);

		if (name != NULL)
			columns = bms_add_member(columns, get_attnum(RelationGetRelid(rel), name) -
			                                      FirstLowInvalidHeapAttributeNumber);
	}
	return columns;
}

/*
 * Statistics objects compare values of any width to count distinct combinations. The sample may be
 * part of a parent's, whose objects then count too.
 */
static Bitmapset *
statistics_inputs(Relation rel)
{
	List *tables = list_ancestry(RelationGetRelid(rel));
	Relation catalog = table_open(StatisticExtRelationId, AccessShareLock);
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, tables)
	{
		ScanKeyData key;

		ScanKeyInit(&key, Anum_pg_statistic_ext_stxrelid, BTEqualStrategyNumber, F_OIDEQ,
		            ObjectIdGetDatum(lfirst_oid(cell)));

		SysScanDesc scan =
			systable_beginscan(catalog, StatisticExtRelidIndexId, true, NULL, 1, &key);
		HeapTuple tuple;

		while ((tuple = systable_getnext(scan)) != NULL)
			columns = add_object_inputs(columns, rel, tuple);
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	return columns;
}

static bool *
find_examined_columns(Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);
	Bitmapset *inputs = bms_join(index_inputs(rel), statistics_inputs(rel));
	bool all = bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, inputs);
	bool *examined = palloc(desc->natts * sizeof(bool));

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		examined[i] = all || attribute->attisdropped ||
		              bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, inputs) ||
		              has_own_analysis(attribute->atttypid);
	}
	return examined;
}

/* An indirect TOAST pointer to a wide value of the type, which lasts as long as the sample. */
static Datum
stand_in_for(SampleBudget *budget, Oid type, Datum value)
{
	ListCell *cell;

	foreach(cell, budget->stand_ins)
		if (((StandIn *) lfirst(cell))->type == type)
			return ((StandIn *) lfirst(cell))->pointer;

	MemoryContext caller = MemoryContextSwitchTo(budget->context);
	varatt_indirect target = {(struct varlena *) DatumGetPointer(datumCopy(value, false, -1))};
	char *pointer = palloc(INDIRECT_POINTER_SIZE);
	StandIn *stand_in = palloc(sizeof(StandIn));

	SET_VARTAG_EXTERNAL(pointer, VARTAG_INDIRECT);
	memcpy(VARDATA_EXTERNAL(pointer), &target, sizeof(target));
	*stand_in = (StandIn){type, PointerGetDatum(pointer)};
	budget->stand_ins = lappend(budget->stand_ins, stand_in);
	MemoryContextSwitchTo(caller);
	return stand_in->pointer;
}

static void
charge_row(void *arg, TupleTableSlot *slot)
{
	SampleBudget *budget = arg;
	Size examined = 0;

	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(slot->tts_tupleDescriptor, i);

		if (slot->tts_isnull[i] || attribute->attlen != -1)
			continue;

		Size size = VARSIZE_ANY(DatumGetPointer(slot->tts_values[i]));

		if (size <= WIDE_VALUE_BYTES || budget->examined[i])
			examined += size;
		else if (budget->counted_bytes < budget->granted)
			budget->counted_bytes += size;
		else
			slot->tts_values[i] = stand_in_for(budget, attribute->atttypid, slot->tts_values[i]);
	}

	/* Heap would keep a smaller row as it is. */
	if (examined > TOAST_TUPLE_THRESHOLD)
	{
		budget->examined_bytes += examined;
		budget->largest_row = Max(budget->largest_row, examined);
	}
}

/*
 * The size of all columnar tables in a partitioned or inherited sample, or 0. Only the progress
 * report names their parent, so without track_activities the first tables get most of the budget.
 */
static uint64
count_family_blocks(void)
{
	if (MyBEEntry == NULL || MyBEEntry->st_progress_command != PROGRESS_COMMAND_ANALYZE ||
	    MyBEEntry->st_progress_param[PROGRESS_ANALYZE_PHASE] !=
	        PROGRESS_ANALYZE_PHASE_ACQUIRE_SAMPLE_ROWS_INH)
		return 0;

	List *family =
		find_all_inheritors(MyBEEntry->st_progress_command_target, AccessShareLock, NULL);
	uint64 blocks = 0;
	ListCell *cell;

	foreach(cell, family)
	{
		Relation member = table_open(lfirst_oid(cell), NoLock);

		if (am_is_columnar(member) && !RELATION_IS_OTHER_TEMP(member))
			blocks += RelationGetNumberOfBlocks(member);
		table_close(member, NoLock);
	}
	return blocks;
}

static void
forget_budget(void *budget)
{
	if (current == budget)
		current = NULL;
}

static SampleBudget *
create_budget(void)
{
	SampleBudget *budget = palloc0(sizeof(SampleBudget));

	budget->context = CurrentMemoryContext;
	budget->blocks_left = count_family_blocks();
	budget->forget = (MemoryContextCallback){.func = forget_budget, .arg = budget};
	MemoryContextRegisterResetCallback(budget->context, &budget->forget);
	return budget;
}

SampleBudget *
sample_budget_join(Relation rel, TupleTableSlot *slot)
{
	if (current == NULL || current->context != CurrentMemoryContext)
		current = create_budget();

	SampleBudget *budget = current;
	BlockNumber own_blocks = RelationGetNumberOfBlocks(rel);
	uint64 blocks = Max(budget->blocks_left, own_blocks);
	Size left = BUDGET_BYTES - Min(budget->granted, BUDGET_BYTES);

	budget->slice_bytes = Max(left / blocks, MIN_SLICE_BYTES);
	budget->blocks_left = blocks - own_blocks;
	budget->examined = find_examined_columns(rel);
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
