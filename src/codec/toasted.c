/*
 * Writes and reads a segment's list of toasted values:
 *
 *   for each vector, the number of entries up to its end | the entries | the values
 */
#include "codec/toasted_list.h"

#include "vector/lanes.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#define BAD_LIST "list of toasted values is invalid"

typedef struct ToastedVector
{
	Vector vector;
	MemoryContext memory; /* of the values */
	Datum datums[VECTOR_SIZE];
	bool nulls[VECTOR_SIZE];
} ToastedVector;

/* The entries of one vector, with their rows counted from its start. */
typedef struct Entries
{
	int count;
	ToastedEntry items[VECTOR_SIZE];
} Entries;

const bool *
toasted_hide(const ColumnType *type, const SegmentShape *shape, const Datum *values,
             const bool *nulls)
{
	bool *hidden = NULL;

	for (uint32 row = 0; type->length == -1 && row < shape->rows; row++)
	{
		if (likely(nulls[row] || !datum_is_toasted(values[row])))
			continue;
		if (hidden == NULL)
			hidden = memcpy(palloc(shape->rows), nulls, shape->rows);
		hidden[row] = true;
	}
	return hidden != NULL ? hidden : nulls;
}

void
toasted_append(const SegmentShape *shape, const Datum *values, const bool *nulls, StringInfo out)
{
	SegmentHeader header;
	uint32 count = 0;

	memcpy(&header, out->data, sizeof(header));
	header.flags |= SEGMENT_HAS_TOASTED;
	header.toasted_offset = out->len;
	for (uint32 row = 0; row < shape->rows; row++)
	{
		count += !nulls[row] && datum_is_toasted(values[row]);
		if ((row + 1) % shape->vector_rows == 0 || row + 1 == shape->rows)
			memcpy(bytes_extend(out, sizeof(count)), &count, sizeof(count));
	}

	Size next_entry = out->len;

	bytes_extend(out, count * sizeof(ToastedEntry));
	for (uint32 row = 0; row < shape->rows; row++)
	{
		if (nulls[row] || !datum_is_toasted(values[row]))
			continue;

		const char *value = DatumGetPointer(values[row]);
		ToastedEntry entry = {row, out->len, VARSIZE_ANY(value), datum_raw_size(values[row])};

		Assert(!VARATT_IS_EXTERNAL(value) || VARATT_IS_EXTERNAL_ONDISK(value));
		memcpy(bytes_extend(out, entry.size), value, entry.size);
		memcpy(out->data + next_entry, &entry, sizeof(entry));
		next_entry += sizeof(entry);
		header.raw_bytes += entry.size;
		header.longest = Max(header.longest, entry.size);
	}
	memcpy(out->data, &header, sizeof(header));
}

bool
toasted_in_encoded(const char *segment)
{
	return (segment[offsetof(SegmentHeader, flags)] & SEGMENT_HAS_TOASTED) != 0;
}

static void
require(Input *input, const SegmentLayout *layout, bool condition)
{
	if (unlikely(!condition))
		input_corrupt(input, layout->header.toasted_offset, BAD_LIST);
}

static uint32
count_vectors(const SegmentLayout *layout)
{
	return layout->blocks - layout->dictionary_blocks;
}

/* The number of entries in the vectors before this one. */
static uint32
entries_before(Input *input, const SegmentLayout *layout, uint32 vector)
{
	uint32 count = 0;

	vector = Min(vector, count_vectors(layout));
	if (vector > 0)
		input_copy(input, layout->header.toasted_offset + (vector - 1) * sizeof(count),
		           sizeof(count), &count);
	return count;
}

static uint64
entry_offset(const SegmentLayout *layout, uint64 number)
{
	return layout->header.toasted_offset + count_vectors(layout) * sizeof(uint32) +
	       number * sizeof(ToastedEntry);
}

static void
read_entries(Input *input, const SegmentLayout *layout, uint32 vector, Entries *entries)
{
	uint32 first = entries_before(input, layout, vector);
	uint32 count = entries_before(input, layout, vector + 1) - first;
	uint32 start = vector * layout->vector_rows;
	uint32 rows = Min(layout->vector_rows, layout->header.rows - start);

	require(input, layout, count <= rows);
	input_copy(input, entry_offset(layout, first), count * sizeof(ToastedEntry), entries->items);
	entries->count = (int) count;
	for (ToastedEntry *entry = entries->items; entry < entries->items + count; entry++)
	{
		entry->row -= start;
		require(input, layout,
		        entry->row < rows && (entry == entries->items || entry[-1].row < entry->row));
	}
}

static bool
is_well_formed(const char *value, Size size)
{
	if (VARATT_IS_EXTERNAL(value))
		return VARATT_IS_EXTERNAL_ONDISK(value) && VARSIZE_EXTERNAL(value) == size;
	return VARATT_IS_COMPRESSED(value) && VARSIZE(value) == size;
}

static Datum
read_value(Input *input, const SegmentLayout *layout, const ToastedEntry *entry)
{
	require(input, layout,
	        entry->size >= VARHDRSZ_COMPRESSED && entry->size <= input->source->size &&
	            AllocSizeIsValid(entry->size));

	char *value = palloc(entry->size);

	input_copy(input, entry->offset, entry->size, value);
	require(input, layout,
	        is_well_formed(value, entry->size) &&
	            datum_raw_size(PointerGetDatum(value)) == entry->raw_size);
	return PointerGetDatum(value);
}

static bool
shows_toasted(SegmentReader *reader)
{
	return toasted_in_layout(segment_reader_layout(reader)) && !reader->hides_toasted;
}

uint32
toasted_count(SegmentReader *reader, int zone)
{
	if (!shows_toasted(reader))
		return 0;

	const SegmentLayout *layout = &reader->layout;
	uint32 vectors = reader->shape.group_vectors;
	uint32 first = zone * vectors;

	if (zone == SEGMENT_WHOLE)
		return entries_before(&reader->input, layout, count_vectors(layout));
	if (zone >= (int) layout->groups)
	{
		first = zone - layout->groups;
		vectors = 1;
	}
	return entries_before(&reader->input, layout, first + vectors) -
	       entries_before(&reader->input, layout, first);
}

bool
toasted_in_group(SegmentReader *reader, int group)
{
	if (INPUT_GONE(&reader->input))
		return true;
	return toasted_count(reader, group) > 0;
}

static pg_noinline void
add_sizes(SegmentReader *reader, uint32 vector, Size *sizes)
{
	Entries entries;

	if (!shows_toasted(reader))
		return;
	read_entries(&reader->input, &reader->layout, vector, &entries);
	for (int i = 0; i < entries.count; i++)
		sizes[entries.items[i].row] += entries.items[i].raw_size;
}

void
toasted_add_sizes(SegmentReader *reader, uint32 vector, Size *sizes)
{
	if (INPUT_GONE(&reader->input))
		return;
	add_sizes(reader, vector, sizes);
}

/* Reads the entries of `rows`, and returns whether there are any. */
static bool
select_entries(SegmentReader *reader, uint32 vector, const Selection *rows, Entries *entries)
{
	int kept = 0;

	if (!shows_toasted(reader))
		return false;
	read_entries(&reader->input, &reader->layout, vector, entries);
	for (int i = 0, at = 0; i < entries->count; i++)
	{
		while (at < rows->count && rows->rows[at] < entries->items[i].row)
			at++;
		if (at < rows->count && rows->rows[at] == entries->items[i].row)
			entries->items[kept++] = entries->items[i];
	}
	entries->count = kept;
	return kept > 0;
}

bool
toasted_among(SegmentReader *reader, uint32 vector, const Selection *rows)
{
	Entries entries;

	return select_entries(reader, vector, rows, &entries);
}

static ToastedVector *
create_vector(MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	ToastedVector *out = palloc0(sizeof(ToastedVector));

	out->memory = AllocSetContextCreate(context, "columnar toasted values", ALLOCSET_DEFAULT_SIZES);
	out->vector = (Vector){.datums = out->datums, .nulls = out->nulls, .toasted = true};
	MemoryContextSwitchTo(caller);
	return out;
}

/* False if the source is gone. A jump past the caller would leave its context current. */
static bool
read_values(SegmentReader *reader, const Entries *entries, ToastedVector *out)
{
	Input input;

	input_init(&input, reader->input.source);
	if (INPUT_GONE(&input))
		return false;
	for (int i = 0; i < entries->count; i++)
	{
		const ToastedEntry *entry = &entries->items[i];

		out->datums[entry->row] = read_value(&input, &reader->layout, entry);
		out->nulls[entry->row] = false;
	}
	return true;
}

const Vector *
toasted_merge(SegmentReader *reader, uint32 vector, const Selection *rows, const Vector *plain,
              ToastedVector **buffer)
{
	Entries entries;

	if (!select_entries(reader, vector, rows, &entries))
		return plain;
	if (*buffer == NULL)
		*buffer = create_vector(reader->arena.context);

	ToastedVector *out = *buffer;
	MemoryContext caller = MemoryContextSwitchTo(out->memory);

	MemoryContextReset(out->memory);
	foreach_row(row, rows)
	{
		out->nulls[row] = vector_is_null(plain, row);
		out->datums[row] = out->nulls[row] ? 0 : vector_datum(plain, row);
	}

	bool present = read_values(reader, &entries, out);

	MemoryContextSwitchTo(caller);
	if (!present)
		siglongjmp(reader->input.gone, 1);
	return &out->vector;
}

/* A row has one entry at most, so the denser they are, the fewer can be this row's. */
bool
toasted_fetch(Input *input, const SegmentLayout *layout, uint32 row, Datum *value)
{
	uint32 vector = row / layout->vector_rows;
	uint32 first = entries_before(input, layout, vector);
	uint32 count = entries_before(input, layout, vector + 1) - first;
	uint32 rows = segment_block_rows(layout, layout->dictionary_blocks + vector);
	uint32 lane = row % layout->vector_rows;
	uint32 low = count - Min(count, rows - lane);
	uint32 high = Min(count, lane + 1);

	require(input, layout, count <= rows);
	while (low < high)
	{
		uint32 middle = (low + high) / 2;
		ToastedEntry entry;

		input_copy(input, entry_offset(layout, (uint64) first + middle), sizeof(entry), &entry);

		uint32 found = entry.row - (row - lane);

		require(input, layout, found >= middle && found <= middle + rows - count);
		if (found == lane)
		{
			*value = read_value(input, layout, &entry);
			return true;
		}
		if (found < lane)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

static pg_noinline void
verify_list(SegmentReader *reader)
{
	const SegmentLayout *layout = segment_reader_layout(reader);
	Entries entries;
	Selection rows;

	for (uint32 vector = 0; toasted_in_layout(layout) && vector < count_vectors(layout); vector++)
	{
		CHECK_FOR_INTERRUPTS();
		read_entries(&reader->input, layout, vector, &entries);
		for (rows.count = 0; rows.count < entries.count; rows.count++)
		{
			pfree(DatumGetPointer(read_value(&reader->input, layout, &entries.items[rows.count])));
			rows.rows[rows.count] = entries.items[rows.count].row;
		}
		if (rows.count == 0)
			continue;

		const Vector *plain = segment_reader_vector(reader, vector, &rows);

		foreach_row(row, &rows)
			require(&reader->input, layout, vector_is_null(plain, row));
	}
}

bool
toasted_verify(SegmentReader *reader)
{
	Assert(reader->hides_toasted);
	if (INPUT_GONE(&reader->input))
		return false;
	verify_list(reader);
	return true;
}
