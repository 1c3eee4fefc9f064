/*
 * Checks that a segment decodes, and that its zone maps and bloom filters tell the truth.
 */
#include "codec/segment_reader.h"

#include "codec/bloom.h"
#include "codec/field_table.h"
#include "codec/toasted_list.h"

#include "miscadmin.h"
#include "utils/memutils.h"

/* A vector of large values is decoded in slices of about this size. */
#define SLICE_BYTES (4 * 1024 * 1024)

/* What the vectors of one zone have shown so far. */
typedef struct Tally
{
	int group;
	uint32 nulls;
	uint128 sum;
	bool met_min;
	bool met_max;
} Tally;

typedef struct Verifier
{
	SegmentReader *reader;
	MemoryContext vector_context;
	uint32 slice_rows;
	Tally vector; /* if the segment has a zone map for each */
	Selection slice;
	Datum datums[VECTOR_SIZE];
} Verifier;

static void
require_zone(SegmentReader *reader, int group, bool condition, const char *problem)
{
	uint32 size = zone_map_record_size(reader->layout.header.bound_size);

	if (!condition)
		input_corrupt(&reader->input, sizeof(SegmentHeader) + (group + 1) * size, problem);
}

static void
tally_vector(SegmentReader *reader, const Zone *actual, Tally *tally)
{
	const Zone *stored = segment_zone(reader, tally->group);

	tally->nulls += actual->nulls;
	if (!actual->has_bounds)
		return;
	if (stored->has_sum)
		require_zone(reader, tally->group,
		             actual->has_sum && actual->sum_scale == stored->sum_scale,
		             "zone map has the wrong scale");
	tally->sum += actual->sum;
	if (!stored->has_bounds)
		return;

	int low = column_type_compare(&reader->type, stored->min, actual->min);
	int high = column_type_compare(&reader->type, stored->max, actual->max);

	require_zone(reader, tally->group, low <= 0 && high >= 0, "value lies outside its zone map");
	tally->met_min |= low == 0;
	tally->met_max |= high == 0;
}

static void
check_tally(SegmentReader *reader, const Tally *tally)
{
	const Zone *stored = segment_zone(reader, tally->group);

	require_zone(reader, tally->group, stored->nulls == tally->nulls,
	             "zone map has the wrong number of NULLs");
	require_zone(reader, tally->group, !stored->has_sum || (uint128) stored->sum == tally->sum,
	             "zone map has the wrong sum");
	require_zone(reader, tally->group, !stored->exact || (tally->met_min && tally->met_max),
	             "no value equals an exact bound of its zone map");
}

static pg_noinline void
check_bloom(SegmentReader *reader, int group, const Values *values)
{
	Span filter = segment_reader_bloom(reader, group);

	if (filter.size == 0)
		return;
	span_pin(&filter);
	for (uint32 row = 0; row < values->count; row++)
		span_require(&filter,
		             values_is_null(values, row) ||
		                 bloom_may_contain(&reader->type, &filter, values->datums[row]),
		             "value is missing from its bloom filter");
}

static bool
check_bloom_unless_gone(SegmentReader *reader, int group, const Values *values)
{
	if (INPUT_GONE(&reader->input))
		return false;
	check_bloom(reader, group, values);
	return true;
}

static bool
verify_slice(Verifier *verifier, uint32 number, uint32 first, uint32 count, Tally *group,
             Tally *whole)
{
	SegmentReader *reader = verifier->reader;
	Values values = {.form = reader->type.by_value ? VALUES_BY_VALUE : VALUES_BY_REFERENCE,
	                 .count = count,
	                 .datums = verifier->datums};

	verifier->slice.count = (int) count;
	for (uint32 i = 0; i < count; i++)
		verifier->slice.rows[i] = first + i;

	const Vector *vector = segment_decode(reader, number, &verifier->slice);

	if (vector == NULL || (segment_has_fields(&reader->layout) &&
	                       !fields_verify_rows(reader, number, &verifier->slice)))
		return false;
	values.nulls = vector->nulls != NULL ? vector->nulls + first : NULL;
	for (int i = 0, row = (int) first; i < (int) count; i++, row++)
		verifier->datums[i] = vector_is_null(vector, row) ? 0 : vector_datum(vector, row);

	Zone actual = zone_map_compute(&reader->type, &values);

	if (segment_has_vector_zones(reader))
		tally_vector(reader, &actual, &verifier->vector);
	tally_vector(reader, &actual, group);
	tally_vector(reader, &actual, whole);
	return check_bloom_unless_gone(reader, group->group, &values);
}

static bool
verify_vector(Verifier *verifier, uint32 number, Tally *group, Tally *whole)
{
	const SegmentShape *shape = &verifier->reader->shape;
	uint32 rows = Min(shape->vector_rows, shape->rows - number * shape->vector_rows);

	verifier->vector = (Tally){.group = (int) (verifier->reader->layout.groups + number)};
	for (uint32 first = 0; first < rows; first += verifier->slice_rows)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(verifier->vector_context);
		if (!verify_slice(verifier, number, first, Min(verifier->slice_rows, rows - first), group,
		                  whole))
			return false;
	}
	if (segment_has_vector_zones(verifier->reader))
		check_tally(verifier->reader, &verifier->vector);
	return true;
}

static bool
verify_groups(Verifier *verifier)
{
	SegmentReader *reader = verifier->reader;
	const SegmentShape *shape = &reader->shape;
	Tally whole = {.group = SEGMENT_WHOLE};

	/* This reads all zone maps, so later calls cannot find the source gone. */
	if (segment_zone(reader, SEGMENT_WHOLE) == NULL)
		return false;

	uint32 vectors = segment_pieces(shape->rows, shape->vector_rows);
	uint64 fitting = (uint64) shape->rows * SLICE_BYTES / Max(reader->layout.header.raw_bytes, 1);

	verifier->slice_rows = Min(Max(fitting, 1), VECTOR_SIZE);

	for (uint32 first = 0, count = 0; first < vectors; first += shape->group_vectors)
	{
		Tally group = {.group = (int) count++};

		for (uint32 number = first; number < Min(first + shape->group_vectors, vectors); number++)
			if (!verify_vector(verifier, number, &group, &whole))
				return false;
		check_tally(reader, &group);
	}
	check_tally(reader, &whole);
	return !segment_has_fields(&reader->layout) || fields_verify_segments(reader);
}

bool
segment_verify(SegmentSource *source, const ColumnType *type, const SegmentShape *shape)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar verifying", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Verifier *verifier = palloc(sizeof(Verifier));

	verifier->reader = segment_reader_create(type);
	verifier->vector_context =
		AllocSetContextCreate(context, "columnar verified vector", ALLOCSET_DEFAULT_SIZES);
	verifier->reader->hides_toasted = true;
	segment_reader_open(verifier->reader, source, shape);
	MemoryContextSwitchTo(verifier->vector_context);

	bool present = verify_groups(verifier) && toasted_verify(verifier->reader);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return present;
}
