/*
 * Presents a source's batch as the columns of a scan tuple, with ctid, tableoid and whole rows.
 */
#include "exec/scan/node.h"

#include "vector/json_field.h"
#include "vector/select.h"
#include "vector/sieve.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "funcapi.h"
#include "utils/memutils.h"

typedef struct SystemColumns
{
	Vector ctid;
	Vector tableoid;
	Vector whole_row;
	Datum oid;
	MemoryContext rows;
	int prepared; /* lanes; a scan of a few rows should not pay for all */
	ItemPointerData tids[VECTOR_SIZE];
	Datum tid_lanes[VECTOR_SIZE];
	Datum row_lanes[VECTOR_SIZE];
} SystemColumns;

static void
set_tableoid(SystemColumns *system, Relation rel)
{
	system->oid = vector_normalize_datum(RelationGetRelid(rel), sizeof(Oid));
	vector_set_constant(&system->tableoid, &system->oid, false);
}

static SystemColumns *
system_columns(ScanColumns *columns)
{
	if (columns->system != NULL)
		return columns->system;

	MemoryContext context = GetMemoryChunkContext(columns->attnos);
	SystemColumns *system = MemoryContextAlloc(context, sizeof(SystemColumns));

	memset(system, 0, offsetof(SystemColumns, tids));
	system->ctid.datums = system->tid_lanes;
	system->whole_row.datums = system->row_lanes;
	set_tableoid(system, columns->rel);
	system->rows = AllocSetContextCreate(context, "columnar whole rows", ALLOCSET_DEFAULT_SIZES);
	return columns->system = system;
}

static const Vector *
load_ctid(ScanColumns *columns, SystemColumns *system)
{
	const Selection *selection = &columns->batch.selection;

	for (int i = 0; i < selection->count; i++)
		columns->source->tid(columns->scan, selection->rows[i], &system->tids[selection->rows[i]]);
	return &system->ctid;
}

static const Vector *
load_whole_row(ScanColumns *columns, SystemColumns *system)
{
	const Selection *selection = &columns->batch.selection;
	TupleDesc desc = RelationGetDescr(columns->rel);

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			batch_column(columns->stored, i);
	MemoryContextReset(system->rows);

	MemoryContext caller = MemoryContextSwitchTo(system->rows);
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts);

	for (int position = 0; position < selection->count; position++)
	{
		int row = selection->rows[position];

		for (int i = 0; i < desc->natts; i++)
		{
			const Vector *vector = columns->stored->columns[i];

			nulls[i] = TupleDescAttr(desc, i)->attisdropped || vector_is_null(vector, row);
			values[i] = nulls[i] ? 0 : vector_datum(vector, row);
		}
		system->row_lanes[row] = HeapTupleGetDatum(heap_form_tuple(desc, values, nulls));
	}
	MemoryContextSwitchTo(caller);
	return &system->whole_row;
}

static const Vector *
load_column(Batch *batch, int column)
{
	ScanColumns *columns = batch->owner;
	AttrNumber attno = columns->attnos[column];

	selection_follow(&columns->stored->selection, &batch->selection);
	if (attno > 0)
		return batch_column_stored(columns->stored, attno - 1);

	SystemColumns *system = system_columns(columns);

	for (; system->prepared < columns->stored->size; system->prepared++)
	{
		system->tids[system->prepared] = (ItemPointerData){0};
		system->tid_lanes[system->prepared] = PointerGetDatum(&system->tids[system->prepared]);
		system->row_lanes[system->prepared] = 0;
	}
	if (attno == SelfItemPointerAttributeNumber)
		return load_ctid(columns, system);
	return attno == TableOidAttributeNumber ? &system->tableoid : load_whole_row(columns, system);
}

static const Vector *
load_field(Batch *batch, int column, FieldRequest *request)
{
	const ScanColumns *columns = batch->owner;

	return batch_field(columns->stored, columns->attnos[column] - 1, request);
}

static bool
sift_column(Batch *batch, int column, struct Sieve *sieve, RowBits *passing)
{
	const ScanColumns *columns = batch->owner;
	Batch *stored = columns->stored;
	int number = columns->attnos[column] - 1;

	if (number < 0 || stored->sift == NULL || stored->columns[number] != NULL ||
	    !stored->sift(stored, number, sieve, passing))
		return false;
	if (sieve->text == NULL)
	{
		columns->counters[COUNTER_SIFTED_VECTORS]++;
		return true;
	}

	Selection kept;

	select_by_bits(passing, &batch->selection, &kept);
	columns->counters[COUNTER_SIFTED_ROWS] += batch->selection.count - kept.count;
	return true;
}

ScanColumns *
scan_columns_create(Relation rel, List *scan_tlist)
{
	ScanColumns *columns = palloc0(sizeof(ScanColumns));
	int count = list_length(scan_tlist);

	columns->rel = rel;
	columns->source = source_of(rel);
	columns->attnos = palloc((count + 1) * sizeof(AttrNumber));
	for (int i = 0; i < count; i++)
	{
		columns->attnos[i] =
			castNode(Var, list_nth_node(TargetEntry, scan_tlist, i)->expr)->varattno;
		columns->used =
			bms_add_member(columns->used, columns->attnos[i] - FirstLowInvalidHeapAttributeNumber);
	}
	batch_init(&columns->batch, count, load_column, columns);
	columns->batch.load_field = load_field;
	columns->batch.sift = sift_column;
	return columns;
}

void
scan_columns_move(ScanColumns *columns, Relation rel)
{
	columns->rel = rel;
	if (columns->system != NULL)
		set_tableoid(columns->system, rel);
	if (columns->scan != NULL && !columns->source->move(columns->scan, rel))
	{
		columns->source->end(columns->scan);
		columns->scan = NULL;
	}
}

Batch *
scan_columns_next(ScanColumns *columns)
{
	columns->stored = columns->source->next(columns->scan);
	if (columns->stored == NULL)
		return NULL;
	batch_mirror(&columns->batch, columns->stored);
	return &columns->batch;
}
