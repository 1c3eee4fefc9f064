/*
 * Turns heap tuples into batches: those that a column index lacks, and those whose stripe was
 * replaced while it was being read. As in a sequential scan, a tuple stays in its pinned page and
 * is taken apart only as far as it is read, so a row that a filter removes costs no more than
 * there.
 */
#include "source/index.h"

#include "index/catalog.h"

#include "access/heapam.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* Half of the ring of buffers through which a large table is read. */
#define MAX_PINS 16

/* So few tuples of a block are copied, or the pins would make for tiny batches. */
#define MAX_COPIED_TUPLES 4

typedef struct HeapColumn
{
	int16 length;
	bool by_value;
	char alignment;
	bool wanted;
	Datum *values; /* these are made when the first batch gets this far */
	bool *nulls;
	Vector vector;
} HeapColumn;

typedef struct HeapRow
{
	HeapTupleHeader tuple;
	uint32 offset;  /* of its next value */
	uint16 stepped; /* columns before that */
	ItemPointerData tid;
} HeapRow;

typedef struct HeapRows
{
	Batch batch;
	bool handed_out;
	int count;
	Size toasted_bytes;
	HeapRow rows[VECTOR_SIZE];
	int pin_count;
	Buffer pins[MAX_PINS];
	MemoryContext copies;

	Buffer buffer; /* of the queue; invalid if that is empty */
	PageTuples queue;
	int taken;

	TupleDesc desc;
	int prepared; /* the columns before this one have lanes if they are wanted */
	HeapColumn columns[FLEXIBLE_ARRAY_MEMBER];
} HeapRows;

/* Takes a tuple apart up to a column, and keeps the values that are wanted. */
static inline void
step_to_column(HeapRows *rows, int row, int last)
{
	HeapRow *state = &rows->rows[row];
	HeapTupleHeader tuple = state->tuple;
	const bits8 *present = tuple->t_infomask & HEAP_HASNULL ? tuple->t_bits : NULL;
	char *data = (char *) tuple + tuple->t_hoff;
	int stored = Min(HeapTupleHeaderGetNatts(tuple), last + 1);
	Size offset = state->offset;
	int i = state->stepped;

	for (; i < stored; i++)
	{
		HeapColumn *column = &rows->columns[i];
		bool isnull = present != NULL && att_isnull(i, present);

		if (column->wanted)
			column->nulls[row] = isnull;
		if (isnull)
			continue;
		offset = att_align_pointer(offset, column->alignment, column->length, data + offset);
		if (column->wanted)
			column->values[row] = fetch_att(data + offset, column->by_value, column->length);
		offset = att_addlength_pointer(offset, column->length, data + offset);
	}
	for (; i <= last; i++)
		if (rows->columns[i].wanted)
			rows->columns[i].values[row] =
				getmissingattr(rows->desc, i + 1, &rows->columns[i].nulls[row]);
	state->offset = offset;
	state->stepped = i;
}

static void
prepare_lanes(HeapRows *rows, int last)
{
	for (; rows->prepared <= last; rows->prepared++)
	{
		HeapColumn *column = &rows->columns[rows->prepared];

		if (!column->wanted)
			continue;
		column->values =
			MemoryContextAllocZero(GetMemoryChunkContext(rows), VECTOR_SIZE * sizeof(Datum));
		column->nulls = MemoryContextAllocZero(GetMemoryChunkContext(rows), VECTOR_SIZE);
	}
}

static const Vector *
load_column(Batch *batch, int index)
{
	HeapRows *rows = batch->owner;
	HeapColumn *column = &rows->columns[index];
	bool has_nulls = false;
	bool toasted = false;

	Assert(column->wanted);
	prepare_lanes(rows, index);
	for (int i = 0; i < batch->selection.count; i++)
	{
		int row = batch->selection.rows[i];

		step_to_column(rows, row, index);
		if (column->nulls[row])
			has_nulls = true;
		else if (column->by_value)
			column->values[row] = vector_normalize_datum(column->values[row], column->length);
		else if (column->length == -1)
			toasted |= datum_is_toasted(column->values[row]);
	}
	column->vector = (Vector){
		.datums = column->values, .nulls = has_nulls ? column->nulls : NULL, .toasted = toasted};
	return &column->vector;
}

static HeapRows *
create_rows(const ColumnScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	TupleDesc desc = RelationGetDescr(scan->heap.rel);
	HeapRows *rows = palloc0(offsetof(HeapRows, columns) + desc->natts * sizeof(HeapColumn));
	bool whole_row = bms_is_member(COLUMN_MEMBER(InvalidAttrNumber), scan->columns);

	batch_init(&rows->batch, desc->natts, load_column, rows);
	rows->desc = desc;
	rows->copies = AllocSetContextCreate(scan->context, "heap tuples", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		rows->columns[i] = (HeapColumn){
			.length = attribute->attlen,
			.by_value = attribute->attbyval,
			.alignment = attribute->attalign,
			.wanted = !attribute->attisdropped &&
		              (whole_row || bms_is_member(COLUMN_MEMBER(i + 1), scan->columns))};
	}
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

/* What the wanted values of a row take once they are expanded. */
static Size
measure_row(HeapRows *rows, int row)
{
	Size bytes = 0;

	prepare_lanes(rows, rows->desc->natts - 1);
	step_to_column(rows, row, rows->desc->natts - 1);
	for (int i = 0; i < rows->desc->natts; i++)
	{
		const HeapColumn *column = &rows->columns[i];

		if (column->wanted && column->length == -1 && !column->nulls[row])
			bytes += datum_raw_size(column->values[row]);
	}
	return bytes;
}

/* Returns whether there is room for another. */
static inline bool
add_tuple(HeapRows *rows, const HeapTupleData *tuple, bool copy)
{
	HeapTupleHeader data = tuple->t_data;

	if (copy)
		data = memcpy(MemoryContextAlloc(rows->copies, tuple->t_len), data, tuple->t_len);
	rows->rows[rows->count] = (HeapRow){.tuple = data, .tid = tuple->t_self};
	if (unlikely(HeapTupleHasExternal(tuple)))
		rows->toasted_bytes += measure_row(rows, rows->count);
	return ++rows->count < VECTOR_SIZE && rows->toasted_bytes <= BATCH_TOASTED_BYTES;
}

static void
start_batch(HeapRows *rows)
{
	while (rows->pin_count > 0)
		ReleaseBuffer(rows->pins[--rows->pin_count]);
	MemoryContextReset(rows->copies);
	rows->handed_out = false;
	rows->count = 0;
	rows->toasted_bytes = 0;
}

static void
empty_queue(HeapRows *rows)
{
	if (rows->buffer != InvalidBuffer)
		ReleaseBuffer(rows->buffer);
	rows->buffer = InvalidBuffer;
}

bool
index_rows_collect(ColumnScan *scan)
{
	HeapRows *rows = scan->rows;

	if (rows != NULL && rows->handed_out)
		start_batch(rows);
	if (rows == NULL || rows->buffer == InvalidBuffer)
		return false;

	Page page = BufferGetPage(rows->buffer);
	BlockNumber block = BufferGetBlockNumber(rows->buffer);
	bool copy = rows->queue.count <= MAX_COPIED_TUPLES;
	HeapTupleData tuple;
	bool room = true;

	if (!copy)
		IncrBufferRefCount(rows->pins[rows->pin_count++] = rows->buffer);
	while (room && rows->taken < rows->queue.count)
	{
		OffsetNumber offset = rows->queue.offsets[rows->taken++];

		/* Only a ledger can name a tuple that is not there. */
		if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page) ||
		    !heap_access_tuple(&scan->heap, page, block, offset, &tuple))
			blob_corrupt(&scan->range->blob, 0, psprintf("no heap tuple (%u,%u)", block, offset));
		room = add_tuple(rows, &tuple, copy);
	}
	if (rows->taken == rows->queue.count)
		empty_queue(rows);
	return !room || rows->pin_count == MAX_PINS;
}

Batch *
index_rows_batch(ColumnScan *scan)
{
	HeapRows *rows = scan->rows;

	if (rows == NULL || rows->count == 0 || rows->handed_out)
		return NULL;
	rows->handed_out = true;
	return batch_restart(&rows->batch, rows->count);
}

ItemPointerData
index_rows_tid(const ColumnScan *scan, int row)
{
	return scan->rows->rows[row].tid;
}

void
index_rows_reset(ColumnScan *scan)
{
	if (scan->rows == NULL)
		return;
	empty_queue(scan->rows);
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
