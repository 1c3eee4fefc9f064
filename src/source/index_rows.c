/*
 * Turns heap tuples into batches: those that a column index lacks, and those whose stripe was
 * replaced while it was being read.
 */
#include "source/index.h"

#include "index/catalog.h"
#include "vector/row_collector.h"

#include "access/heapam.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

typedef struct HeapRows
{
	Batch batch;      /* has every column of the table, but can load only those that are wanted */
	Batch *collected; /* has only those; NULL until the batch is handed out */
	RowCollector *collector;
	int count;
	ItemPointerData tids[VECTOR_SIZE];

	int wanted;
	AttrNumber last_attno;
	AttrNumber *attnos; /* by column of the collector */
	int *places;        /* the reverse */
	TupleTableSlot *tuple_slot;
	TupleTableSlot *narrow_slot;

	Buffer buffer; /* of the queue; invalid if that is empty */
	PageTuples queue;
	int taken;
} HeapRows;

static const Vector *
load_column(Batch *batch, int column)
{
	HeapRows *rows = batch->owner;

	Assert(rows->attnos[rows->places[column]] == column + 1);
	selection_follow(&rows->collected->selection, &batch->selection);
	return batch_column_stored(rows->collected, rows->places[column]);
}

static TupleDesc
describe_wanted(HeapRows *rows, TupleDesc table, const Bitmapset *columns)
{
	bool whole_row = bms_is_member(COLUMN_MEMBER(InvalidAttrNumber), columns);

	rows->attnos = palloc(table->natts * sizeof(AttrNumber));
	rows->places = palloc0(table->natts * sizeof(int));
	for (int attno = 1; attno <= table->natts; attno++)
		if (whole_row || bms_is_member(COLUMN_MEMBER(attno), columns))
		{
			rows->places[attno - 1] = rows->wanted;
			rows->attnos[rows->wanted++] = rows->last_attno = (AttrNumber) attno;
		}

	TupleDesc desc = CreateTemplateTupleDesc(rows->wanted);

	for (int i = 0; i < rows->wanted; i++)
		TupleDescCopyEntry(desc, (AttrNumber) (i + 1), table, rows->attnos[i]);
	return desc;
}

static HeapRows *
create_rows(const ColumnScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	HeapRows *rows = palloc0(sizeof(HeapRows));

	/* A slot need not release a copy. */
	TupleDesc table = CreateTupleDescCopyConstr(RelationGetDescr(scan->heap.rel));
	TupleDesc narrow = describe_wanted(rows, table, scan->columns);

	batch_init(&rows->batch, table->natts, load_column, rows);
	rows->collector = row_collector_create(narrow);
	rows->tuple_slot = MakeSingleTupleTableSlot(table, &TTSOpsHeapTuple);
	rows->narrow_slot = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(narrow, &TTSOpsVirtual));
	MemoryContextSwitchTo(caller);
	return rows;
}

void
index_rows_queue(ColumnScan *scan, Buffer buffer, const PageTuples *tuples)
{
	HeapRows *rows = scan->rows != NULL ? scan->rows : (scan->rows = create_rows(scan));

	Assert(rows->buffer == InvalidBuffer && tuples->count > 0);
	rows->buffer = buffer;
	rows->taken = 0;
	rows->queue.count = tuples->count;
	memcpy(rows->queue.offsets, tuples->offsets, tuples->count * sizeof(OffsetNumber));
}

/* Returns whether there is room for another. */
static inline bool
add_tuple(HeapRows *rows, HeapTuple tuple)
{
	TupleTableSlot *slot = rows->tuple_slot;

	if (rows->wanted > 0)
		slot_getsomeattrs(ExecStoreHeapTuple(tuple, slot, false), rows->last_attno);
	for (int i = 0; i < rows->wanted; i++)
	{
		rows->narrow_slot->tts_values[i] = slot->tts_values[rows->attnos[i] - 1];
		rows->narrow_slot->tts_isnull[i] = slot->tts_isnull[rows->attnos[i] - 1];
	}
	rows->tids[rows->count++] = tuple->t_self;
	return row_collector_add(rows->collector, rows->narrow_slot);
}

static void
start_batch(HeapRows *rows)
{
	row_collector_reset(rows->collector);
	rows->collected = NULL;
	rows->count = 0;
}

static void
release_block(HeapRows *rows)
{
	ExecClearTuple(rows->tuple_slot);
	if (rows->buffer != InvalidBuffer)
		ReleaseBuffer(rows->buffer);
	rows->buffer = InvalidBuffer;
}

bool
index_rows_collect(ColumnScan *scan)
{
	HeapRows *rows = scan->rows;

	if (rows != NULL && rows->collected != NULL)
		start_batch(rows);
	if (rows == NULL || rows->buffer == InvalidBuffer)
		return false;

	Page page = BufferGetPage(rows->buffer);
	BlockNumber block = BufferGetBlockNumber(rows->buffer);
	HeapTupleData tuple;
	bool room = true;

	while (room && rows->taken < rows->queue.count)
	{
		OffsetNumber offset = rows->queue.offsets[rows->taken++];

		/* Only a ledger can name a tuple that is not there. */
		if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page) ||
		    !heap_access_tuple(&scan->heap, page, block, offset, &tuple))
			blob_corrupt(&scan->range->blob, 0, psprintf("no heap tuple (%u,%u)", block, offset));
		room = add_tuple(rows, &tuple);
	}
	if (rows->taken == rows->queue.count)
		release_block(rows);
	return !room;
}

Batch *
index_rows_batch(ColumnScan *scan)
{
	HeapRows *rows = scan->rows;

	if (rows == NULL || rows->count == 0 || rows->collected != NULL)
		return NULL;
	rows->collected = row_collector_batch(rows->collector);
	return batch_restart(&rows->batch, rows->count);
}

ItemPointerData
index_rows_tid(const ColumnScan *scan, int row)
{
	return scan->rows->tids[row];
}

void
index_rows_reset(ColumnScan *scan)
{
	if (scan->rows == NULL)
		return;
	release_block(scan->rows);
	start_batch(scan->rows);
}

static Datum
fetch_value(Relation heap, ItemPointerData tid, int column, bool *isnull)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(heap), column);
	HeapTupleData tuple = {.t_self = tid};
	Buffer buffer;

	if (!heap_fetch(heap, SnapshotAny, &tuple, &buffer, false))
		elog(ERROR, "a visible tuple of \"%s\" is gone", RelationGetRelationName(heap));

	Datum value = heap_getattr(&tuple, column + 1, RelationGetDescr(heap), isnull);

	if (!*isnull && attribute->attbyval)
		value = vector_normalize_datum(value, attribute->attlen);
	else if (!*isnull)
		value = datumCopy(value, false, attribute->attlen);
	ReleaseBuffer(buffer);
	return value;
}

const Vector *
index_rows_rescue(ColumnScan *scan, int column)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->batch_context);
	const Batch *batch = &scan->stripe_batch;
	bool varlena = TupleDescAttr(RelationGetDescr(scan->heap.rel), column)->attlen == -1;
	Datum *values = palloc0(VECTOR_SIZE * sizeof(Datum));
	bool *nulls = palloc0(VECTOR_SIZE * sizeof(bool));
	Vector *vector = palloc(sizeof(Vector));

	*vector = (Vector){.datums = values, .nulls = nulls};
	for (int i = 0; i < batch->selection.count; i++)
	{
		int row = batch->selection.rows[i];
		ItemPointerData tid = index_claim_tid(scan, scan->claim.batch_start + row);

		values[row] = fetch_value(scan->heap.rel, tid, column, &nulls[row]);
		vector->toasted |= varlena && !nulls[row] && datum_is_toasted(values[row]);
	}
	MemoryContextSwitchTo(caller);
	return vector;
}
