/*
 * Checks of a segment in memory.
 */
#include "segment_check.h"

#include "codec/field_table.h"
#include "vector/sieve.h"

#include "catalog/pg_type_d.h"
#include "utils/memutils.h"

/* Some rows of each vector are fetched and probed for; about this many in all. */
#define SINGLE_ROWS 400

void
check_failed(const char *condition, const char *file, int line)
{
	elog(ERROR, "check failed at %s:%d: %s", file, line, condition);
}

static bool
read_memory(SegmentSource *source, uint32 offset, uint32 length, void *out)
{
	MemorySource *memory = (MemorySource *) source;

	CHECK((uint64) offset + length <= source->size);
	if (++memory->reads == memory->gone_at)
		return false;
	memory->bytes_read += length;
	memcpy(out, memory->bytes + offset, length);
	return true;
}

static void
report_damage(SegmentSource *source, uint32 offset, const char *problem)
{
	MemorySource *memory = (MemorySource *) source;

	CHECK(offset == 0 || offset < source->size);
	if (memory->damage == NULL)
		elog(ERROR, "sound segment reported as damaged at %u: %s", offset, problem);
	siglongjmp(*memory->damage, 1);
}

MemorySource
check_source(const char *bytes, Size size)
{
	return (MemorySource){.source = {.size = size, .read = read_memory, .corrupt = report_damage},
	                      .bytes = bytes};
}

static uint32
count_vectors(const SegmentShape *shape)
{
	return (shape->rows + shape->vector_rows - 1) / shape->vector_rows;
}

static int
rows_in_vector(const SegmentShape *shape, uint32 vector)
{
	return (int) Min(shape->vector_rows, shape->rows - vector * shape->vector_rows);
}

static bool
same_value(const ColumnType *type, Datum a, Datum b)
{
	return type->by_value ? a == b : bytes_equal(bytes_of_datum(type, a), bytes_of_datum(type, b));
}

/* Reads all of a value, so that a sanitizer sees one that overruns its memory. */
static void
check_well_formed(const ColumnType *type, Datum value)
{
	if (type->by_value)
	{
		CHECK(value == vector_normalize_datum(value, type->length));
		return;
	}

	const char *pointer = DatumGetPointer(value);
	bool packed = type->length == -1 && VARATT_IS_SHORT(pointer);
	Size alignment = type->alignment == TYPALIGN_DOUBLE  ? 8
	                 : type->alignment == TYPALIGN_INT   ? 4
	                 : type->alignment == TYPALIGN_SHORT ? 2
	                                                     : 1;

	CHECK(packed ? type->packable : value % alignment == 0);
	if (type->length == -1)
		CHECK(!VARATT_IS_EXTERNAL(pointer) && !VARATT_IS_COMPRESSED(pointer));

	Bytes bytes = bytes_of_datum(type, value);

	CHECK(column_type_accepts(type, bytes.data, bytes.size));
	CHECK(bytes_hash(bytes) != 0);
}

static void
check_lanes_in_order(const Vector *vector, uint32 nlanes)
{
	const char *end = vector->bytes;

	for (uint32 lane = 0; lane < nlanes; lane++)
	{
		const char *value = DatumGetPointer(vector->datums[lane]);

		CHECK(value >= end);
		end = value + VARSIZE_ANY(value);
	}
	CHECK(end <= vector->bytes + vector->byte_count);
}

/* What vector.h promises, which must hold after damage too. */
static void
check_vector(const ColumnType *type, const Vector *vector, const Selection *wanted, int size)
{
	CHECK(vector->lanes == LANES_DATUM || type->order == ORDER_NUMERIC);
	if (vector->form == VECTOR_DICTIONARY)
		for (int row = 0; row < size; row++)
			CHECK(vector->codes[row] < vector->dictionary_size && vector->dictionary_id != 0);
	if (vector->bytes != NULL)
		check_lanes_in_order(vector, vector->form == VECTOR_DICTIONARY ? vector->dictionary_size
		                             : vector->form == VECTOR_FLAT     ? (uint32) size
		                                                               : 1);
	for (int i = 0; i < wanted->count; i++)
	{
		int row = wanted->rows[i];

		if (vector_is_null(vector, row))
			continue;
		check_well_formed(type, vector_datum(vector, row));
		if (vector->has_range)
			CHECK(vector->integers[vector_lane(vector, row)] >= vector->min &&
			      vector->integers[vector_lane(vector, row)] <= vector->max);
	}
}

/* Selects each row with a chance of one in `rarity`. */
static void
select_rows(Selection *wanted, int size, uint32 rarity, uint64 *seed)
{
	wanted->count = 0;
	for (int row = 0; row < size; row++)
		if (check_random(seed) % rarity == 0)
			wanted->rows[wanted->count++] = row;
}

static void
compare_vector(const Sample *sample, uint32 number, const Vector *vector, const Selection *wanted)
{
	CHECK(vector != NULL);
	check_vector(&sample->type, vector, wanted, rows_in_vector(&sample->shape, number));
	for (int i = 0; i < wanted->count; i++)
	{
		int lane = wanted->rows[i];
		uint32 row = number * sample->shape.vector_rows + lane;

		CHECK(vector_is_null(vector, lane) == sample->nulls[row]);
		CHECK(sample->nulls[row] ||
		      same_value(&sample->type, vector_datum(vector, lane), sample->values[row]));
	}
}

/* A sieve runs on every block of symbols, and keeps the strings that have its literal. */
static void
check_sieve(const Sample *sample, SegmentReader *reader, uint32 number, uint64 *seed)
{
	const Datum *values = sample->values + (Size) number * sample->shape.vector_rows;
	const bool *nulls = sample->nulls + (Size) number * sample->shape.vector_rows;
	const SegmentIndex *index = segment_reader_index(reader);
	int size = rows_in_vector(&sample->shape, number);
	int model = (int) (check_random(seed) % size);
	Bytes string = nulls[model] ? (Bytes){0} : bytes_of_datum(&sample->type, values[model]);
	Selection all;
	RowBits passing;

	if (string.size == 0 || segment_has_fields(&index->layout) ||
	    index->directory[index->layout.dictionary_blocks + number].kind != BLOCK_SYMBOLS)
		return;

	Size start = check_random(seed) % string.size;
	Size length = 1 + check_random(seed) % Min(string.size - start, SIEVE_MAX_LITERAL);
	TextSieve sieve = {.literal = {string.data + start, length}};

	selection_fill(&all, size);
	CHECK(segment_sift(reader, number, &all, &(Sieve){.text = &sieve}, &passing));
	for (int row = 0; row < size; row++)
		if (!(passing.words[row / 64] >> row % 64 & 1) && !nulls[row])
		{
			string = bytes_of_datum(&sample->type, values[row]);
			CHECK(memmem(string.data, string.size, sieve.literal.data, length) == NULL);
		}
}

static void
check_scans(const Sample *sample, SegmentReader *reader, SegmentSource *source, uint64 *seed)
{
	static const uint32 rarities[] = {30, 2, 1, 500};
	uint32 vectors = count_vectors(&sample->shape);
	Selection wanted;

	for (Size pass = 0; pass < lengthof(rarities); pass++)
	{
		segment_reader_open(reader, source, &sample->shape);
		for (uint32 i = 0; i < vectors; i++)
		{
			uint32 number = pass == 1 ? vectors - 1 - i : i;

			select_rows(&wanted, rows_in_vector(&sample->shape, number), rarities[pass], seed);
			compare_vector(sample, number, segment_decode(reader, number, &wanted), &wanted);
			if (!sample->type.by_value)
				check_sieve(sample, reader, number, seed);
		}
	}
}

static void
check_zone(const Sample *sample, const Zone *zone, uint32 first, uint32 end)
{
	const ColumnType *type = &sample->type;
	uint32 nulls = 0;

	for (uint32 row = first; row < end; row++)
	{
		nulls += sample->nulls[row];
		if (sample->nulls[row] || !zone->has_bounds)
			continue;

		Datum value = sample->values[row];
		int low = column_type_compare(type, zone->min, value);
		int high = column_type_compare(type, zone->max, value);

		CHECK(low <= 0 && high >= 0);
		CHECK(!zone->exact || low != 0 || same_value(type, zone->min, value));
		CHECK(!zone->exact || high != 0 || same_value(type, zone->max, value));
	}
	CHECK(zone->rows == end - first && zone->nulls == nulls);
}

bool
check_pick(const SegmentIndex *index, SegmentSource *source, const ColumnType *type, uint32 row,
           Pick *pick)
{
	char *bytes = NULL;

	for (pick_begin(pick, index, source, type, row); pick->step < PICK_DONE;
	     pick_advance(pick, bytes))
	{
		if (pick->length == 0)
			continue;
		if (bytes != NULL)
			pfree(bytes);

		/* In the server, other bytes follow. */
		Size size = pick->length + BYTES_SLACK;

		bytes = memset(palloc(size), 0xFF, size);
		CHECK(pick->length <= PICK_MAX_READ);
		CHECK(source->read(source, pick->offset, pick->length, bytes));
	}
	if (bytes != NULL)
		pfree(bytes);
	if (pick->step == PICK_DONE && !pick->isnull)
		check_well_formed(type, pick->value);
	return pick->step == PICK_DONE;
}

static void
check_single_row(const Sample *sample, SegmentReader *reader, const SegmentIndex *index,
                 SegmentSource *source, uint32 row)
{
	const ColumnType *type = &sample->type;
	int group = (int) (row / sample->shape.vector_rows / sample->shape.group_vectors);
	Datum value;
	bool isnull;
	Pick pick;

	if (check_pick(index, source, type, row, &pick))
		CHECK(pick.isnull == sample->nulls[row] &&
		      (pick.isnull || same_value(type, pick.value, sample->values[row])));
	CHECK(segment_fetch(index, source, type, row, &value, &isnull));
	CHECK(isnull == sample->nulls[row]);
	if (isnull)
		return;
	check_well_formed(type, value);
	CHECK(same_value(type, value, sample->values[row]));
	CHECK(segment_may_contain(reader, group, &value, 1));
	CHECK(segment_may_contain(reader, SEGMENT_WHOLE, &value, 1));
	if (!type->by_value)
		pfree(DatumGetPointer(value));
}

/* False if the document has nothing at the path. */
static bool
follow_path(Datum document, Bytes path, JsonValue *value)
{
	*value = json_root(document);
	while (path.size > 0)
		if (!json_member(*value, field_path_next(&path), value))
			return false;
	return true;
}

static void
compare_answer(const Sample *sample, const FieldRequest *request, const Vector *answer)
{
	for (int i = 0; i < request->rows->count; i++)
	{
		int row = request->rows->rows[i];
		JsonValue expected;
		JsonValue found;
		bool exists =
			!sample->nulls[row] && follow_path(sample->values[row], request->path, &expected);
		const Vector *documents = request->kind == FIELD_DOCUMENT ? answer
		                          : vector_is_null(answer, row)   ? request->rest
		                                                          : NULL;

		if (documents == NULL)
			CHECK(vector_is_null(answer, row) != exists);
		else if (!sample->nulls[row])
		{
			CHECK(follow_path(vector_datum(documents, row), request->path, &found) == exists);
			CHECK(!exists ||
			      (found.type == expected.type && bytes_equal(found.bytes, expected.bytes)));
		}
	}
}

/* Asks the first vector for each field's path, if it has any. Without a sample, nothing is
 * compared. */
static void
read_paths(const ColumnType *type, const SegmentShape *shape, SegmentSource *source,
           const Sample *sample)
{
	SegmentReader *reader = segment_reader_create(type);
	int size = rows_in_vector(shape, 0);
	uint64 seed = source->size;
	Selection wanted;

	segment_reader_open(reader, source, shape);
	if (!segment_has_fields(segment_reader_layout(reader)))
		return;
	select_rows(&wanted, size, 8, &seed);
	for (uint64 i = 0; i < 2 * fields_table(reader)->count; i++)
	{
		FieldRequest request = {.path = field_path(&fields_table(reader)->entries[i / 2]),
		                        .kinds = i % 2 == 0 ? PG_UINT32_MAX : 0,
		                        .nulls_matter = true,
		                        .rows = &wanted};
		const Vector *answer = fields_decode(reader, 0, &request);

		CHECK(answer != NULL);
		check_vector(request.kind == FIELD_DOCUMENT ? type : field_type(request.kind), answer,
		             &wanted, size);
		if (sample != NULL)
			compare_answer(sample, &request, answer);
	}
}

void
check_round_trip(const Sample *sample, uint64 seed)
{
	const SegmentShape *shape = &sample->shape;
	MemorySource memory = check_source(sample->segment.data, sample->segment.len);
	SegmentReader *reader = segment_reader_create(&sample->type);
	SegmentIndex *index = segment_index_load(&memory.source, &sample->type, shape);
	uint32 group_rows = (uint32) shape->vector_rows * shape->group_vectors;

	check_scans(sample, reader, &memory.source, &seed);
	check_zone(sample, segment_zone(reader, SEGMENT_WHOLE), 0, shape->rows);
	for (uint32 first = 0; first < shape->rows; first += group_rows)
		check_zone(sample, segment_zone(reader, (int) (first / group_rows)), first,
		           Min(first + group_rows, shape->rows));
	for (uint32 row = 0; row < shape->rows;
	     row += 1 + check_random(&seed) % (2 * shape->rows / SINGLE_ROWS + 1))
		check_single_row(sample, reader, index, &memory.source, row);
	read_paths(&sample->type, shape, &memory.source, sample);
	CHECK(segment_verify(&memory.source, &sample->type, shape));
}

/* Returns whether a read failed. */
static bool
check_gone_at(const Sample *sample, SegmentReader *reader, uint64 read)
{
	MemorySource memory = check_source(sample->segment.data, sample->segment.len);
	uint32 last = count_vectors(&sample->shape) - 1;
	SegmentIndex *index;
	Selection all;
	Datum value;
	bool isnull;
	int failures = 0;

	memory.gone_at = read;
	selection_fill(&all, rows_in_vector(&sample->shape, last));
	segment_reader_open(reader, &memory.source, &sample->shape);
	failures += segment_zone(reader, 0) == NULL;
	failures += segment_decode(reader, last, &all) == NULL;
	if (failures > 0)
		compare_vector(sample, last, segment_decode(reader, last, &all), &all);
	else if ((index = segment_index_load(&memory.source, &sample->type, &sample->shape)) == NULL)
		failures++;
	else
		failures += !segment_fetch(index, &memory.source, &sample->type, 0, &value, &isnull) ||
		            !segment_verify(&memory.source, &sample->type, &sample->shape);
	CHECK(failures == (memory.reads >= read));
	return failures > 0;
}

void
check_vanishing(const Sample *sample)
{
	SegmentReader *reader = segment_reader_create(&sample->type);

	for (uint64 read = 1; check_gone_at(sample, reader, read);)
		read += 1 + read / 8;
}

static void
read_vectors(const ColumnType *type, const SegmentShape *shape, SegmentSource *source,
             uint32 rarity)
{
	SegmentReader *reader = segment_reader_create(type);
	uint64 seed = source->size;
	Selection wanted;

	segment_reader_open(reader, source, shape);
	for (uint32 number = 0; number < count_vectors(shape); number++)
	{
		int size = rows_in_vector(shape, number);

		select_rows(&wanted, size, rarity, &seed);
		if (rarity > 1)
		{
			TextSieve text = {.literal = {"a1", 2}};
			Sieve range = {.min = 3, .max = 700, .scaled = !type->by_value, .scale = 2};
			RowBits passing;

			segment_sift(reader, number, &wanted, &(Sieve){.text = &text}, &passing);
			segment_sift(reader, number, &wanted, &range, &passing);
		}
		check_vector(type, segment_decode(reader, number, &wanted), &wanted, size);
	}
}

static void
read_zones(const ColumnType *type, const SegmentShape *shape, SegmentSource *source)
{
	SegmentReader *reader = segment_reader_create(type);
	int last = (int) (count_vectors(shape) - 1) / shape->group_vectors;

	segment_reader_open(reader, source, shape);
	for (int group = SEGMENT_WHOLE; group <= last; group++)
	{
		const Zone *zone = segment_zone(reader, group);

		CHECK(zone->nulls <= zone->rows);
		if (!zone->has_bounds)
			continue;
		check_well_formed(type, zone->min);
		check_well_formed(type, zone->max);
		segment_may_contain(reader, group, &zone->max, 1);
	}
}

static void
read_single_rows(const ColumnType *type, const SegmentShape *shape, SegmentSource *source)
{
	SegmentIndex *index = segment_index_load(source, type, shape);

	segment_encodings(index);
	for (uint32 row = 0; row < shape->rows; row += 1 + shape->rows / 20)
	{
		Datum value;
		bool isnull;
		Pick pick;

		check_pick(index, source, type, row, &pick);
		CHECK(segment_fetch(index, source, type, row, &value, &isnull));
		if (!isnull)
			check_well_formed(type, value);
	}
}

#define WAYS_TO_READ 6

static bool
reports_damage(const ColumnType *type, const SegmentShape *shape, MemorySource *memory, int way)
{
	static sigjmp_buf damage;

	memory->damage = &damage;
	if (sigsetjmp(damage, 0) != 0)
		return true;
	if (way < 2)
		read_vectors(type, shape, &memory->source, way == 0 ? 1 : 100);
	else if (way == 2)
		read_zones(type, shape, &memory->source);
	else if (way == 3)
		read_single_rows(type, shape, &memory->source);
	else if (way == 4)
		read_paths(type, shape, &memory->source, NULL);
	else
		segment_verify(&memory->source, type, shape);
	return false;
}

bool
check_damaged(const ColumnType *type, const SegmentShape *shape, Bytes segment)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "damaged", ALLOCSET_DEFAULT_SIZES);
	bool reported = false;

	for (int way = 0; way < WAYS_TO_READ; way++)
	{
		MemorySource memory = check_source(segment.data, segment.size);

		MemoryContextSwitchTo(context);
		reported |= reports_damage(type, shape, &memory, way);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return reported;
}
