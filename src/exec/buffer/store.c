/*
 * Rows in memory.
 *
 * Every column has one 8-byte lane per row. Numerics stay scaled integers for as long as they
 * share a scale. Values that are passed by reference are stored once each for as long as they are
 * few, so that the operators above get a small dictionary.
 */
#include "exec/buffer/store_column.h"

#include "vector/arena.h"
#include "vector/collect.h"
#include "vector/lanes.h"
#include "vector/scaled.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

/* Up to this many rows, a column with too many values for that is its own dictionary. */
#define MAX_DICTIONARY_ROWS 131072

#define MIN_PREFETCHED_ROWS 32768
#define PREFETCH_STEP 4

#define MIN_BLOCK_SIZE ((Size) 8192)
#define MAX_BLOCK_SIZE ((Size) 8 << 20)

struct Gathered
{
	uint64 codes_of; /* the dictionary that all codes are valid in */
	Vector vector;
	int64 lanes[VECTOR_SIZE];
	uint32 codes[VECTOR_SIZE];
	bool nulls[VECTOR_SIZE];
};

RowStore *
store_create(int ncolumns, const SpillColumn *columns)
{
	RowStore *store = palloc0(sizeof(RowStore));

	store->context = CurrentMemoryContext;
	store->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar rows", ALLOCSET_DEFAULT_SIZES);
	store->ncolumns = ncolumns;
	store->columns = palloc0(ncolumns * sizeof(StoreColumn));
	for (int c = 0; c < ncolumns; c++)
		store->columns[c].type = columns[c];
	store_reset(store);
	return store;
}

void
store_reset(RowStore *store)
{
	for (int c = 0; c < store->ncolumns; c++)
	{
		/* Without a capacity, any lanes are shared ones. */
		if (store->capacity > 0 && store->columns[c].lanes != NULL)
			pfree(store->columns[c].lanes);
		store->columns[c].lanes = NULL;
	}
	store->capacity = 0;
	store_clear(store);
}

void
store_clear(RowStore *store)
{
	MemoryContextReset(store->row_context);
	store->count = 0;
	store->bytes = 0;
	store->toasted_bytes = NULL;
	store->nblocks = 0;
	store->block_size = store->block_used = 0;
	for (int c = 0; c < store->ncolumns; c++)
	{
		StoreColumn *column = &store->columns[c];

		*column = (StoreColumn){.type = column->type,
		                        .lanes = column->lanes,
		                        .min = PG_INT64_MAX,
		                        .max = PG_INT64_MIN,
		                        .dictionary_id = vector_new_dictionary_id(),
		                        .gathered = column->gathered};
	}
}

static void *
resize(RowStore *store, void *array, Size width)
{
	Size size = width * store->capacity;

	CHECK_FOR_INTERRUPTS();
	return array ? repalloc_huge(array, size) : MemoryContextAllocHuge(store->row_context, size);
}

static void
reserve(RowStore *store, int rows)
{
	if (store->count + rows < store->capacity)
		return;
	store->capacity = store->count + store->count / 2 + rows + 1;
	if (store->toasted_bytes != NULL)
		store->toasted_bytes = resize(store, store->toasted_bytes, sizeof(Size));
	for (int c = 0; c < store->ncolumns; c++)
	{
		StoreColumn *column = &store->columns[c];

		if (column->lanes == NULL)
			column->lanes = MemoryContextAlloc(store->context, sizeof(int64));
		column->lanes = resize(store, column->lanes, sizeof(int64));
		if (column->nulls != NULL)
			column->nulls = resize(store, column->nulls, sizeof(bool));
		if (column->codes != NULL)
			column->codes = resize(store, column->codes, sizeof(uint16));
	}
}

/* Blocks grow with the store, but stay a small part of the memory that it may have. */
static void
add_block(RowStore *store, Size size)
{
	Size most = Min(Max(get_hash_memory_limit() / 16, MIN_BLOCK_SIZE), MAX_BLOCK_SIZE);

	if (store->nblocks == 0)
	{
		store->blocks = MemoryContextAlloc(store->row_context, sizeof(char *));
		store->block_fills = MemoryContextAlloc(store->row_context, sizeof(Size));
	}
	else
		store->block_fills[store->nblocks - 1] = store->block_used;
	if (pg_popcount32(store->nblocks) == 1)
	{
		store->blocks = repalloc(store->blocks, 2 * sizeof(char *) * store->nblocks);
		store->block_fills = repalloc(store->block_fills, 2 * sizeof(Size) * store->nblocks);
	}
	store->block_size =
		Max(size, pg_prevpower2_size_t(Min(Max(2 * store->block_size, MIN_BLOCK_SIZE), most)));
	store->block_used = 0;
	store->blocks[store->nblocks++] = arena_allocate_pages(store->row_context, store->block_size);
}

static inline Datum
value_at(const RowStore *store, ValuePlace place)
{
	return store_value_at(store->blocks, place);
}

static inline ValuePlace
copy_value(RowStore *store, Datum value, Size size)
{
	if (unlikely(store->block_used + size > store->block_size))
		add_block(store, MAXALIGN(size));

	ValuePlace place = (int64) (store->nblocks - 1) << 32 | (int64) store->block_used;

	memcpy(DatumGetPointer(value_at(store, place)), DatumGetPointer(value), size);
	store->block_used += MAXALIGN(size);
	store->bytes += MAXALIGN(size);
	return place;
}

static ValuePlace
copy_numeric(RowStore *store, Datum numeric)
{
	ValuePlace copy = copy_value(store, numeric, VARSIZE(DatumGetPointer(numeric)));

	pfree(DatumGetPointer(numeric));
	return copy;
}

static void
drop_dictionary(StoreColumn *column)
{
	if (column->dictionary == NULL)
		return;
	pfree(column->dictionary);
	pfree(column->codes);
	column->dictionary = NULL;
	column->codes = NULL;
}

/* The value's entry + 1, or 0 if it is new and the dictionary is full. */
static uint16
intern_value(RowStore *store, StoreColumn *column, Datum value)
{
	InternedValues *dictionary = column->dictionary;
	uint16 *slot = store_find_entry(dictionary, store->blocks, value, column->type.length);

	if (*slot != 0 || dictionary->count == MAX_ENTRIES)
		return *slot;
	dictionary->entries[dictionary->count++] =
		copy_value(store, value, vector_value_size(value, column->type.length));
	return *slot = dictionary->count;
}

/* Returns how many of the rows it appended before the dictionary was full. */
static int
append_entries(RowStore *store, StoreColumn *column, const Vector *vector, const Selection *rows)
{
	uint64 *known =
		vector->dictionary_size > MAX_ENTRIES
			? NULL
			: entry_cache_words(&column->incoming, vector, rows->count, store->row_context);

	for (int i = 0; i < rows->count; i++)
	{
		uint32 id = store->count + 1 + i;

		column->codes[id] = 0;
		if (vector_is_null(vector, rows->rows[i]))
			continue;

		uint32 lane = vector_lane(vector, rows->rows[i]);
		uint16 entry = known != NULL ? known[lane] : 0;

		if (entry == 0 && (entry = intern_value(store, column, vector->datums[lane])) == 0)
			return i;
		if (known != NULL)
			known[lane] = entry;
		column->codes[id] = entry - 1;
		column->lanes[id] = column->dictionary->entries[entry - 1];
	}
	store->bytes += rows->count * sizeof(uint16);
	return rows->count;
}

static void
append_copies(RowStore *store, StoreColumn *column, const Vector *vector, const Selection *rows,
              int from)
{
	ValuePlace *lanes = column->lanes + store->count + 1;

	for (int i = from; i < rows->count; i++)
	{
		if (vector_is_null(vector, rows->rows[i]))
			continue;

		Datum value = vector_datum(vector, rows->rows[i]);

		lanes[i] = vector->lanes == LANES_DATUM
		               ? copy_value(store, value, vector_value_size(value, column->type.length))
		               : copy_numeric(store, value);
	}
}

static void
append_lanes(RowStore *store, StoreColumn *column, const Vector *vector, const Selection *rows)
{
	int64 *lanes = column->lanes + store->count + 1;
	LaneRange range = lanes_collect(vector, rows->rows, rows->count, lanes);

	column->min = Min(column->min, (int64) range.min);
	column->max = Max(column->max, (int64) range.max);
}

/* Appends numerics that come in other lanes than the column's. False if one does not fit. */
static bool
append_as_scaled(RowStore *store, StoreColumn *column, const Vector *vector, const Selection *rows)
{
	int128 limit = scaled_power_of_ten(SCALED_MAX_DIGITS);

	for (int i = 0; i < rows->count; i++)
	{
		uint32 lane = vector_lane(vector, rows->rows[i]);
		int scale = vector->scale;
		int128 value;

		if (vector_is_null(vector, rows->rows[i]))
			continue;
		if (vector->lanes != LANES_DATUM)
			value = vector->lanes == LANES_SCALED ? vector->integers[lane] : vector->wide[lane];
		else if (!scaled_wide_from_numeric(vector->datums[lane], &value, &scale))
			return false;
		if (scale != column->scale || scale > SCALED_MAX_DIGITS || value >= limit ||
		    value <= -limit)
			return false;
		column->lanes[store->count + 1 + i] = (int64) value;
		column->min = Min(column->min, (int64) value);
		column->max = Max(column->max, (int64) value);
	}
	return true;
}

void
store_unscale_column(RowStore *store, StoreColumn *column)
{
	for (uint32 id = 1; id <= store->count; id++)
	{
		CHECK_FOR_INTERRUPTS();
		if (column->nulls == NULL || !column->nulls[id])
			column->lanes[id] =
				copy_numeric(store, scaled_to_numeric(column->lanes[id], column->scale));
	}
	column->scaled = false;
}

/* Returns how many of the rows are NULL. */
static int
append_nulls(RowStore *store, StoreColumn *column, const Vector *vector, const Selection *rows)
{
	int nulls = 0;

	for (int i = 0; vector->nulls != NULL && i < rows->count; i++)
		nulls += vector->nulls[rows->rows[i]];
	if (nulls > 0 && column->nulls == NULL)
		column->nulls = memset(resize(store, NULL, sizeof(bool)), 0, store->count + 1);
	if (column->nulls == NULL)
		return 0;
	for (int i = 0; i < rows->count; i++)
		column->nulls[store->count + 1 + i] = vector_is_null(vector, rows->rows[i]);
	store->bytes += rows->count;
	return nulls;
}

static void
choose_lanes(RowStore *store, StoreColumn *column, const Vector *vector)
{
	column->has_value = true;
	column->scaled = vector->lanes != LANES_DATUM;
	column->scale = column->scaled ? vector->scale : 0;
	if (column->scaled || column->type.by_value)
		return;
	column->dictionary = MemoryContextAlloc(store->row_context, sizeof(InternedValues));
	memset(column->dictionary, 0, offsetof(InternedValues, entries));
	column->codes = resize(store, NULL, sizeof(uint16));
	memset(column->codes, 0, (store->count + 1) * sizeof(uint16));
}

static void
append_column(RowStore *store, StoreColumn *column, const Vector *vector, const Selection *rows)
{
	int done = 0;

	if (column->entries != NULL)
	{
		pfree(column->entries);
		column->entries = NULL;
		column->dictionary_id = vector_new_dictionary_id();
	}

	if (append_nulls(store, column, vector, rows) < rows->count && !column->has_value)
		choose_lanes(store, column, vector);
	if (column->type.by_value ||
	    (column->scaled && vector->lanes == LANES_SCALED && vector->scale == column->scale))
	{
		append_lanes(store, column, vector, rows);
		return;
	}
	if (column->scaled)
	{
		if (!vector->toasted && append_as_scaled(store, column, vector, rows))
			return;
		store_unscale_column(store, column);
	}
	if (column->dictionary != NULL && vector->lanes == LANES_DATUM)
		done = append_entries(store, column, vector, rows);
	if (done < rows->count)
	{
		drop_dictionary(column);
		append_copies(store, column, vector, rows, done);
	}
}

static void
note_toasted(RowStore *store, StoreColumn *column, const Vector *vector, const Selection *rows)
{
	if (store->toasted_bytes == NULL)
		store->toasted_bytes =
			memset(resize(store, NULL, sizeof(Size)), 0, store->capacity * sizeof(Size));
	for (int i = 0; i < rows->count; i++)
		store->toasted_bytes[store->count + 1 + i] += vector_toasted_bytes(vector, rows->rows[i]);
	column->has_toasted = true;
}

int
store_batch_rows(const RowStore *store, const uint32 *ids, const uint16 *rows, int count)
{
	Size bytes = 0;

	for (int i = 0; store->toasted_bytes != NULL && i < count; i++)
		if ((bytes += store->toasted_bytes[ids[rows != NULL ? rows[i] : i]]) > BATCH_TOASTED_BYTES)
			return i + 1;
	return count;
}

void
store_append(RowStore *store, const Vector *const *columns, const Selection *rows)
{
	reserve(store, rows->count);
	if (store->toasted_bytes != NULL)
		memset(store->toasted_bytes + store->count + 1, 0, rows->count * sizeof(Size));
	for (int c = 0; c < store->ncolumns; c++)
	{
		if (columns[c]->toasted)
			note_toasted(store, &store->columns[c], columns[c], rows);
		append_column(store, &store->columns[c], columns[c], rows);
	}
	if (store->toasted_bytes != NULL)
		store->bytes += rows->count * sizeof(Size);
	store->count += rows->count;
	store->bytes += (Size) rows->count * store->ncolumns * sizeof(int64);
}

/* As LANES_EACH(), for a selection that may be empty. */
#define GATHER(rows, statement)                                                                    \
	LANES_LOOP((rows)->count > 0 && selection_is_contiguous(rows), rows, statement)

/*
 * Where numbers come in runs, as keys of a probe side do, the processor does not see far enough
 * ahead to wait for several rows at once.
 */
static void
prefetch_rows(const RowStore *store, const void *array, Size width, const uint32 *ids,
              const Selection *rows)
{
	if (store->count < MIN_PREFETCHED_ROWS)
		return;
	for (int i = 0; i < rows->count; i += PREFETCH_STEP)
		__builtin_prefetch((const char *) array + ids[rows->rows[i]] * width);
}

static void
gather_codes(const RowStore *store, StoreColumn *column, const uint32 *ids, const Selection *rows,
             Gathered *out)
{
	Vector *vector = &out->vector;
	uint32 *codes = out->codes;
	const InternedValues *interned = column->dictionary;
	const uint16 *stored = column->codes;

	if (out->codes_of != column->dictionary_id)
		memset(out->codes, 0, sizeof(out->codes));
	out->codes_of = column->dictionary_id;
	vector->form = VECTOR_DICTIONARY;
	vector->codes = codes;
	vector->dictionary_id = column->dictionary_id;
	vector->dictionary_size = interned != NULL ? interned->count : store->count;
	if (column->entries == NULL)
	{
		const ValuePlace *places = interned != NULL ? interned->entries : column->lanes + 1;
		const bool *nulls = interned == NULL && column->nulls != NULL ? column->nulls + 1 : NULL;
		uint32 valid = 0; /* stands in for NULL rows, since every entry must be a value */

		while (nulls != NULL && nulls[valid])
			valid++;

		column->entries =
			MemoryContextAlloc(store->row_context, vector->dictionary_size * sizeof(Datum));
		for (uint32 code = 0; code < vector->dictionary_size; code++)
			column->entries[code] =
				value_at(store, places[nulls != NULL && nulls[code] ? valid : code]);
	}
	vector->datums = column->entries;
	if (interned != NULL)
		GATHER(rows, codes[row] = stored[ids[row]]);
	else
		GATHER(rows, codes[row] = ids[row] - 1);
}

static void
gather_values(const RowStore *store, const StoreColumn *column, const uint32 *ids,
              const Selection *rows, Gathered *out)
{
	foreach_row(row, rows)
		if (!vector_is_null(&out->vector, row))
			out->lanes[row] = (int64) value_at(store, column->lanes[ids[row]]);
	if (column->has_toasted)
		foreach_row(row, rows)
			out->vector.toasted |=
				!vector_is_null(&out->vector, row) && datum_is_toasted(out->lanes[row]);
}

const Vector *
store_gather(RowStore *store, int position, const uint32 *ids, const Selection *rows)
{
	return store_gather_into(store, position, ids, rows, &store->columns[position].gathered);
}

const Vector *
store_gather_into(RowStore *store, int position, const uint32 *ids, const Selection *rows,
                  Gathered **buffer)
{
	StoreColumn *column = &store->columns[position];
	bool pointers = !column->type.by_value && !column->scaled;

	if (*buffer == NULL)
		*buffer = MemoryContextAllocZero(store->context, sizeof(Gathered));

	Gathered *out = *buffer;
	const int64 *lanes = column->lanes;

	out->vector = (Vector){.lanes = column->scaled ? LANES_SCALED : LANES_DATUM,
	                       .scale = column->scaled ? column->scale : 0,
	                       .integers = out->lanes,
	                       .has_range = !pointers && column->has_value,
	                       .min = column->min,
	                       .max = column->max};
	if (column->dictionary != NULL)
		prefetch_rows(store, column->codes, sizeof(uint16), ids, rows);
	if (column->nulls != NULL)
	{
		const bool *stored = column->nulls;
		bool *nulls = out->nulls;

		out->vector.nulls = nulls;
		prefetch_rows(store, stored, sizeof(bool), ids, rows);
		GATHER(rows, nulls[row] = stored[ids[row]]);
	}
	if (!column->has_toasted &&
	    (column->dictionary != NULL ||
	     (pointers && column->has_value && store->count <= MAX_DICTIONARY_ROWS)))
		gather_codes(store, column, ids, rows, out);
	else if (pointers)
		gather_values(store, column, ids, rows, out);
	else if (column->offsets != NULL)
	{
		const uint32 *offsets = column->offsets;
		int64 *gathered = out->lanes;
		uint64 base = column->min;

		GATHER(rows, gathered[row] = (int64) (base + offsets[ids[row]]));
	}
	else
	{
		int64 *gathered = out->lanes;

		GATHER(rows, gathered[row] = lanes[ids[row]]);
	}
	return &out->vector;
}

void
store_append_rows(RowStore *store, RowStore *from, const uint32 *ids, uint32 count)
{
	const Vector **vectors = palloc(store->ncolumns * sizeof(Vector *));
	Selection rows;

	for (uint32 done = 0; done < count; done += rows.count)
	{
		CHECK_FOR_INTERRUPTS();
		selection_fill(&rows, (int) Min(count - done, VECTOR_SIZE));
		for (int c = 0; c < store->ncolumns; c++)
			vectors[c] = store_gather(from, c, ids + done, &rows);
		store_append(store, vectors, &rows);
	}
	pfree(vectors);
}

StoredColumn
store_describe(const RowStore *store, int position)
{
	const StoreColumn *column = &store->columns[position];

	return (StoredColumn){.nulls = column->nulls,
	                      .lanes = column->type.by_value || column->scaled ? column->lanes : NULL,
	                      .min = column->min,
	                      .max = column->max,
	                      .codes = column->codes,
	                      .entries = column->dictionary != NULL ? column->dictionary->count : 0};
}

Datum
store_value(const RowStore *store, int position, uint32 id)
{
	return value_at(store, store->columns[position].lanes[id]);
}

Datum
store_entry(const RowStore *store, int position, uint32 code)
{
	return value_at(store, store->columns[position].dictionary->entries[code]);
}

Vector
store_lanes(const RowStore *store, int column)
{
	return (Vector){.integers = store->columns[column].lanes,
	                .nulls = store->columns[column].nulls};
}

void
store_spill(RowStore *store, const uint32 *ids, int count, Spill *spill, const uint8 *partitions)
{
	const Vector **vectors = palloc(store->ncolumns * sizeof(Vector *));
	Selection rows;

	CHECK_FOR_INTERRUPTS();
	selection_fill(&rows, count);
	for (int c = 0; c < store->ncolumns; c++)
		vectors[c] = store_gather(store, c, ids, &rows);
	spill_write(spill, vectors, &rows, partitions);
	pfree(vectors);
}
