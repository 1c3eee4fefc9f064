/*
 * Copies rows from slots into a batch. Toasted values stay as they are.
 */
#include "vector/row_collector.h"

#include "vector/arithmetic.h"
#include "vector/select.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/memutils.h"

/* A batch ends with the row that takes its values, once detoasted, past this size. */
#define COLLECTOR_MAX_BYTES ((Size) 1024 * 1024)

/* Bounds the lanes of very wide rows. */
#define COLLECTOR_MAX_LANES (128 * VECTOR_SIZE)

typedef struct CollectedColumn
{
	int16 length;
	bool by_value;
	bool has_nulls;
	bool has_toasted;
	Datum *values;
	bool *nulls;
	Vector vector;
	LaneBuffer *scaled; /* if its numerics are to be scaled */
} CollectedColumn;

struct RowCollector
{
	Batch batch;
	int capacity;
	Size bytes;
	MemoryContext context; /* of the values passed by reference */
	CollectedColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

/* The vector as it is, unless the rows' values have one scale. */
static const Vector *
scale_numerics(CollectedColumn *column, const Selection *selected)
{
	Selection buffer;
	const Selection *rows = select_not_null(&column->vector, selected, &buffer);

	if (rows->count == 0 || decimals_load(&column->vector, rows, column->scaled) == NULL ||
	    column->scaled->vector.lanes != LANES_SCALED)
		return &column->vector;
	column->scaled->vector.nulls = column->vector.nulls;
	return &column->scaled->vector;
}

static const Vector *
load_column(Batch *batch, int index)
{
	CollectedColumn *column = &((RowCollector *) batch->owner)->columns[index];

	column->vector = (Vector){.datums = column->values,
	                          .nulls = column->has_nulls ? column->nulls : NULL,
	                          .toasted = column->has_toasted};
	if (column->scaled != NULL && !column->has_toasted)
		return scale_numerics(column, &batch->selection);
	return &column->vector;
}

RowCollector *
row_collector_create(TupleDesc desc, bool scales)
{
	RowCollector *collector =
		palloc0(offsetof(RowCollector, columns) + desc->natts * sizeof(CollectedColumn));

	batch_init(&collector->batch, desc->natts, load_column, collector);
	collector->capacity = Min(VECTOR_SIZE, COLLECTOR_MAX_LANES / Max(desc->natts, 1));
	collector->context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar collector", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < desc->natts; i++)
	{
		CollectedColumn *column = &collector->columns[i];

		column->length = TupleDescAttr(desc, i)->attlen;
		column->by_value = TupleDescAttr(desc, i)->attbyval;
		column->values = palloc0(VECTOR_SIZE * sizeof(Datum));
		column->nulls = palloc0(VECTOR_SIZE);
		if (scales && TupleDescAttr(desc, i)->atttypid == NUMERICOID)
			column->scaled = palloc(sizeof(LaneBuffer));
	}
	return collector;
}

void
row_collector_reset(RowCollector *collector)
{
	MemoryContextReset(collector->context);
	collector->batch.size = 0;
	collector->bytes = 0;
	for (int i = 0; i < collector->batch.ncolumns; i++)
		collector->columns[i].has_nulls = collector->columns[i].has_toasted = false;
}

static Datum
copy_value(RowCollector *collector, CollectedColumn *column, Datum value)
{
	if (column->length != -1 || !datum_is_toasted(value))
	{
		Size size = vector_value_size(value, column->length);

		collector->bytes += size;
		return PointerGetDatum(memcpy(palloc(size), DatumGetPointer(value), size));
	}
	collector->bytes += toast_raw_datum_size(value);

	/* What these point to is gone with the row. */
	if (VARATT_IS_EXTERNAL(DatumGetPointer(value)) &&
	    !VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
		return PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	column->has_toasted = true;
	return datumCopy(value, false, -1);
}

bool
row_collector_add(RowCollector *collector, TupleTableSlot *slot)
{
	int row = collector->batch.size++;

	slot_getallattrs(slot);

	MemoryContext caller = MemoryContextSwitchTo(collector->context);

	for (int i = 0; i < collector->batch.ncolumns; i++)
	{
		CollectedColumn *column = &collector->columns[i];

		column->nulls[row] = slot->tts_isnull[i];
		if (slot->tts_isnull[i])
			column->has_nulls = true;
		else if (column->by_value)
			column->values[row] = vector_normalize_datum(slot->tts_values[i], column->length);
		else
			column->values[row] = copy_value(collector, column, slot->tts_values[i]);
	}
	MemoryContextSwitchTo(caller);
	return collector->batch.size < collector->capacity && collector->bytes < COLLECTOR_MAX_BYTES;
}

Batch *
row_collector_batch(RowCollector *collector)
{
	return batch_restart(&collector->batch, collector->batch.size);
}
