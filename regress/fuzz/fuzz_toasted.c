/*
 * Takes the input for a column of which some values are toasted, and for places to damage in the
 * list of those. Fetching and scanning must find each value, and be safe after each added fault.
 */
#include "fuzz.h"

#include "codec/toasted_list.h"
#include "vector/lanes.h"

#define MAX_ROWS 300

/* The codec never expands a value, so only its header has to be right. */
static Datum
make_value(uint32 row, bool toasted)
{
	Size size = VARHDRSZ_COMPRESSED + sizeof(varatt_external) + row % 5;
	char *value = memset(palloc(size), (int) row, size);

	if (!toasted)
		SET_VARSIZE(value, size);
	else if (row % 2 == 0)
		SET_VARSIZE_COMPRESSED(value, size);
	else
		SET_VARTAG_EXTERNAL(value, VARTAG_ONDISK);
	return PointerGetDatum(value);
}

static Bytes
stored_bytes(const ColumnType *type, Datum value)
{
	const char *pointer = DatumGetPointer(value);

	CHECK(!VARATT_IS_EXTERNAL(pointer) || VARATT_IS_EXTERNAL_ONDISK(pointer));
	return datum_is_toasted(value) ? (Bytes){pointer, VARSIZE_ANY(pointer)}
	                               : bytes_of_datum(type, value);
}

/* After damage a value is only read, so that the sanitizer sees one that overruns its memory. */
static void
check_value(const Sample *sample, const MemorySource *memory, uint32 row, Datum value, bool isnull)
{
	if (!isnull)
		CHECK(bytes_hash(stored_bytes(&sample->type, value)) != 0);
	if (memory->damage != NULL)
		return;
	CHECK(isnull == sample->nulls[row]);
	CHECK(isnull || bytes_equal(stored_bytes(&sample->type, value),
	                            stored_bytes(&sample->type, sample->values[row])));
}

static void
fetch_rows(const Sample *sample, MemorySource *memory)
{
	SegmentIndex *index = segment_index_load(&memory->source, &sample->type, &sample->shape);

	for (uint32 row = 0; row < sample->shape.rows; row++)
	{
		Datum value;
		bool isnull;
		Pick pick;

		if (check_pick(index, &memory->source, &sample->type, row, &pick))
			check_value(sample, memory, row, pick.value, pick.isnull);
		CHECK(segment_fetch(index, &memory->source, &sample->type, row, &value, &isnull));
		check_value(sample, memory, row, value, isnull);
	}
}

static void
scan_rows(const Sample *sample, MemorySource *memory)
{
	const SegmentShape *shape = &sample->shape;
	SegmentReader *reader = segment_reader_create(&sample->type);
	Selection all;

	segment_reader_open(reader, &memory->source, shape);
	for (uint32 first = 0; first < shape->rows; first += shape->vector_rows)
	{
		selection_fill(&all, (int) Min(shape->vector_rows, shape->rows - first));

		const Vector *vector = segment_decode(reader, first / shape->vector_rows, &all);

		foreach_row(row, &all)
			check_value(sample, memory, first + row,
			            vector_is_null(vector, row) ? 0 : vector_datum(vector, row),
			            vector_is_null(vector, row));
	}
}

static bool
reports_damage(const Sample *sample, void (*read)(const Sample *, MemorySource *))
{
	static sigjmp_buf damage;
	MemoryContext caller = CurrentMemoryContext;
	MemorySource memory = check_source(sample->segment.data, sample->segment.len);

	memory.damage = &damage;
	if (sigsetjmp(damage, 0) != 0)
	{
		MemoryContextSwitchTo(caller);
		return true;
	}
	read(sample, &memory);
	return false;
}

static void
damage_list(Sample *sample, uint32 start, Bytes input)
{
	for (int fault = 0; fault < FUZZ_MAX_FAULTS && input.size > 0; fault++)
	{
		char *byte =
			sample->segment.data + start + fuzz_number(&input, 2) % (sample->segment.len - start);
		char original = *byte;

		*byte = (char) fuzz_number(&input, 1);

		bool reported = reports_damage(sample, fetch_rows);

		if (reports_damage(sample, scan_rows) || reported)
			*byte = original;
	}
}

void
fuzz_one(Bytes input)
{
	uint32 rows = 1 + fuzz_number(&input, 2) % MAX_ROWS;
	uint32 toasted_share = fuzz_number(&input, 1); /* of 255 */
	uint32 null_share = fuzz_number(&input, 1);
	uint64 seed = fuzz_number(&input, 1);
	Datum *values = palloc(rows * sizeof(Datum));
	bool *nulls = palloc(rows * sizeof(bool));
	Sample sample = {.type = {-1, false, TYPALIGN_INT, true, ORDER_BYTES},
	                 .shape = {rows, 1 + fuzz_number(&input, 1), 2},
	                 .values = values,
	                 .nulls = nulls};

	for (uint32 row = 0; row < rows; row++)
	{
		nulls[row] = check_random(&seed) % 255 < null_share;
		values[row] = make_value(row, check_random(&seed) % 255 < toasted_share);
	}

	const bool *hidden = toasted_hide(&sample.type, &sample.shape, values, nulls);

	if (hidden == nulls)
		return;
	initStringInfo(&sample.segment);
	segment_encode(&sample.type, &sample.shape, &(SegmentOptions){0}, values, hidden,
	               &sample.segment);

	uint32 list_start = sample.segment.len;

	toasted_append(&sample.shape, values, nulls, &sample.segment);

	MemorySource memory = check_source(sample.segment.data, sample.segment.len);

	fetch_rows(&sample, &memory);
	scan_rows(&sample, &memory);
	damage_list(&sample, list_start, input);
}
