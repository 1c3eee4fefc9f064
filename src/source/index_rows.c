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
	bool wanted;
	Datum *values; /* these are made when the first batch gets this far */
	bool *nulls;
	Vector vector;
} HeapColumn;

typedef struct HeapRow
{
	HeapTupleHeader tuple;
	const char *next; /* the end of the last value that was stepped over */
	uint16 complete;  /* the columns before this one are known to have values in the tuple */
	ItemPointerData tid;
} HeapRow;

typedef struct HeapRows
{
	Batch batch;
	bool handed_out;
	int count;
	int stepped; /* columns, in every selected row */
	Size toasted_bytes;
	HeapRow rows[VECTOR_SIZE];
	int pin_count;
	Buffer pins[MAX_PINS];
	MemoryContext copies;

	Buffer buffer; /* of the queue; invalid if that is empty */
	PageTuples queue;
	int taken;

	TupleDesc desc;
	Datum *row_values; /* for measuring one row; NULL if no wanted column can be toasted */
	bool *row_nulls;
	HeapColumn columns[FLEXIBLE_ARRAY_MEMBER];
} HeapRows;

static inline bool
has_value(const HeapRow *row, int index)
{
	return likely(index < row->complete) ||
	       (index < HeapTupleHeaderGetNatts(row->tuple) && !att_isnull(index, row->tuple->t_bits));
}

static void
keep_absent(HeapRows *rows, int index, int row, int length, bool by_value)
{
	HeapColumn *column = &rows->columns[index];
	bool isnull = true;
	Datum value = index < HeapTupleHeaderGetNatts(rows->rows[row].tuple)
	                  ? 0
	                  : getmissingattr(rows->desc, index + 1, &isnull);

	column->nulls[row] = isnull;
	column->values[row] = by_value ? vector_normalize_datum(value, length) : value;
	if (isnull)
		column->vector.nulls = column->nulls;
	else if (length == -1)
		column->vector.toasted |= datum_is_toasted(value);
}

/* Steps every selected row over one column. The callers make a loop for each common layout. */
static pg_attribute_always_inline void
step_rows(HeapRows *rows, int index, int length, bool by_value)
{
	HeapColumn *column = &rows->columns[index];
	const Selection *selection = &rows->batch.selection;
	Size alignment = att_align_nominal(1, TupleDescAttr(rows->desc, index)->attalign);
	Datum *values = column->values;
	bool toasted = false;

	for (int i = 0, count = selection->count; i < count; i++)
	{
		int row = selection->rows[i];
		HeapRow *state = &rows->rows[row];
		const char *data = state->next;

		if (!has_value(state, index))
		{
			if (values != NULL)
				keep_absent(rows, index, row, length, by_value);
			continue;
		}
		if (length == -1 && VARATT_IS_SHORT(data) && !VARATT_IS_EXTERNAL(data))
			state->next = data + VARSIZE_SHORT(data);
		else
		{
			if (length != -1 || !VARATT_NOT_PAD_BYTE(data))
				data = (const char *) TYPEALIGN(alignment, data);
			state->next = att_addlength_pointer(data, length, data);
			toasted |= length == -1 && datum_is_toasted(PointerGetDatum(data));
		}
		if (values != NULL)
			values[row] = by_value ? vector_normalize_datum(fetch_att(data, true, length), length)
			                       : PointerGetDatum(data);
	}
	column->vector.toasted |= toasted;
}

static void
step_column(HeapRows *rows, int index)
{
	HeapColumn *column = &rows->columns[index];
	Form_pg_attribute attribute = TupleDescAttr(rows->desc, index);

	if (column->wanted && column->values == NULL)
	{
		MemoryContext context = GetMemoryChunkContext(rows);

		column->values = MemoryContextAllocZero(context, VECTOR_SIZE * sizeof(Datum));
		column->nulls = MemoryContextAllocZero(context, VECTOR_SIZE);
	}
	if (column->vector.nulls != NULL)
		memset(column->nulls, false, VECTOR_SIZE);
	column->vector = (Vector){.datums = column->values};
	if (attribute->attlen == -1)
		step_rows(rows, index, -1, false);
	else if (attribute->attbyval && attribute->attlen == sizeof(int64))
		step_rows(rows, index, sizeof(int64), true);
	else if (attribute->attbyval && attribute->attlen == sizeof(int32))
		step_rows(rows, index, sizeof(int32), true);
	else
		step_rows(rows, index, attribute->attlen, attribute->attbyval);
}

static const Vector *
load_column(Batch *batch, int index)
{
	HeapRows *rows = batch->owner;

	Assert(rows->columns[index].wanted);
	while (rows->stepped <= index)
		step_column(rows, rows->stepped++);
	return &rows->columns[index].vector;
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

		rows->columns[i].wanted = !attribute->attisdropped &&
		                          (whole_row || bms_is_member(COLUMN_MEMBER(i + 1), scan->columns));
		if (rows->columns[i].wanted && attribute->attlen == -1 && rows->row_values == NULL)
		{
			rows->row_values = palloc(desc->natts * sizeof(Datum));
			rows->row_nulls = palloc(desc->natts * sizeof(bool));
		}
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
measure_row(HeapRows *rows, HeapTuple tuple)
{
	Size bytes = 0;

	heap_deform_tuple(tuple, rows->desc, rows->row_values, rows->row_nulls);
	for (int i = 0; i < rows->desc->natts; i++)
		if (rows->columns[i].wanted && TupleDescAttr(rows->desc, i)->attlen == -1 &&
		    !rows->row_nulls[i])
			bytes += datum_raw_size(rows->row_values[i]);
	return bytes;
}

/* Returns whether there is room for another. */
static inline bool
add_tuple(HeapRows *rows, HeapTuple tuple, bool copy)
{
	HeapTupleHeader data = tuple->t_data;

	if (copy)
		data = memcpy(MemoryContextAlloc(rows->copies, tuple->t_len), data, tuple->t_len);
	rows->rows[rows->count] =
		(HeapRow){.tuple = data,
	              .next = (char *) data + data->t_hoff,
	              .complete = HeapTupleHasNulls(tuple) ? 0 : HeapTupleHeaderGetNatts(data),
	              .tid = tuple->t_self};
	if (unlikely(HeapTupleHasExternal(tuple)) && rows->row_values != NULL)
		rows->toasted_bytes += measure_row(rows, tuple);
	return ++rows->count < VECTOR_SIZE && rows->toasted_bytes <= BATCH_TOASTED_BYTES;
}

static void
start_batch(HeapRows *rows)
{
	while (rows->pin_count > 0)
		ReleaseBuffer(rows->pins[--rows->pin_count]);
	MemoryContextReset(rows->copies);
	rows->handed_out = false;
	rows->count = rows->stepped = 0;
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
