/*
 * SQL-callable tests of segments. Each takes its column as an array.
 */
#include "segment_check.h"

#include "codec/fields.h"
#include "vector/scaled.h"
#include "vector/simd.h"

#include "access/htup_details.h"
#include "catalog/pg_collation_d.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#define GROUP_VECTORS 4

static const SegmentOptions default_options = {COMPRESSION_ZSTD, 3, true, false};

static ColumnType
describe_type(Oid oid)
{
	ColumnType type = {.order = column_type_order(oid)};

	get_typlenbyvalalign(oid, &type.length, &type.by_value, &type.alignment);
	type.packable = type.length == -1 && get_typstorage(oid) != TYPSTORAGE_PLAIN;
	return type;
}

static Sample
encode_array(ArrayType *array, const SegmentOptions *options, int vector_rows)
{
	Sample sample = {.type = describe_type(ARR_ELEMTYPE(array))};
	const ColumnType *type = &sample.type;
	Datum *values;
	bool *nulls;
	int count;

	deconstruct_array(array, ARR_ELEMTYPE(array), type->length, type->by_value, type->alignment,
	                  &values, &nulls, &count);
	sample.values = values;
	sample.nulls = nulls;
	sample.shape = (SegmentShape){count, vector_rows, GROUP_VECTORS};
	initStringInfo(&sample.segment);
	if (ARR_ELEMTYPE(array) != JSONBOID ||
	    !fields_encode(type, &sample.shape, options, values, nulls, &sample.segment))
		segment_encode(type, &sample.shape, options, values, nulls, &sample.segment);
	return sample;
}

static Sample
encode_first_argument(FunctionCallInfo fcinfo)
{
	return encode_array(PG_GETARG_ARRAYTYPE_P(0), &default_options, VECTOR_SIZE);
}

static SegmentReader *
open_sample(const Sample *sample, MemorySource *memory)
{
	SegmentReader *reader = segment_reader_create(&sample->type);

	*memory = check_source(sample->segment.data, sample->segment.len);
	segment_reader_open(reader, &memory->source, &sample->shape);
	return reader;
}

static Datum
make_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	TupleDesc descriptor;

	get_call_result_type(fcinfo, NULL, &descriptor);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values, nulls));
}

static text *
name_encodings(const Sample *sample)
{
	MemorySource memory = check_source(sample->segment.data, sample->segment.len);
	uint32 bits =
		segment_encodings(segment_index_load(&memory.source, &sample->type, &sample->shape));
	StringInfoData names;

	initStringInfo(&names);
	for (int bit = 0; bit < 32; bit++)
		if (bits & (1U << bit))
			appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", segment_encoding_name(bit));
	return cstring_to_text(names.data);
}

/* The server's own comparison is the oracle for ours. */
static void
check_order(const Sample *sample, Oid oid)
{
	FmgrInfo *compare = &lookup_type_cache(oid, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo;
	uint64 seed = 0;
	uint32 pairs = Min(10 * sample->shape.rows, 2000);

	for (uint32 i = 0; i < pairs && sample->type.order != ORDER_NONE; i++)
	{
		uint32 left = check_random(&seed) % sample->shape.rows;
		uint32 right = check_random(&seed) % sample->shape.rows;
		Datum a = sample->values[left];
		Datum b = sample->values[right];

		if (sample->nulls[left] || sample->nulls[right])
			continue;

		int expected = DatumGetInt32(FunctionCall2Coll(compare, C_COLLATION_OID, a, b));

		CHECK(column_type_compare(&sample->type, a, b) == (expected > 0) - (expected < 0));
		CHECK(expected != 0 ||
		      column_type_hash(&sample->type, a) == column_type_hash(&sample->type, b));
	}
}

/* Makes the round trip with each kernel and with its portable twin, and names the encodings. */
PG_FUNCTION_INFO_V1(codec_round_trip);
PGDLLEXPORT Datum
codec_round_trip(PG_FUNCTION_ARGS)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	SegmentOptions options = {PG_GETARG_INT32(1), PG_GETARG_INT32(2), true, true};

	simd_use_avx2 = false;

	Sample portable = encode_array(array, &options, PG_GETARG_INT32(3));

	check_round_trip(&portable, 1);
	simd_init();

	Sample sample = encode_array(array, &options, PG_GETARG_INT32(3));

	CHECK(bytes_equal((Bytes){sample.segment.data, sample.segment.len},
	                  (Bytes){portable.segment.data, portable.segment.len}));
	check_round_trip(&sample, 2);
	check_vanishing(&sample);
	check_order(&sample, ARR_ELEMTYPE(array));
	PG_RETURN_TEXT_P(name_encodings(&sample));
}

/* The segment's bytes, without bloom filters. */
PG_FUNCTION_INFO_V1(codec_encode);
PGDLLEXPORT Datum
codec_encode(PG_FUNCTION_ARGS)
{
	SegmentOptions options = {COMPRESSION_NONE, 0, false, false};
	Sample sample = encode_array(PG_GETARG_ARRAYTYPE_P(0), &options, VECTOR_SIZE);

	PG_RETURN_TEXT_P(cstring_to_text_with_len(sample.segment.data, sample.segment.len));
}

PG_FUNCTION_INFO_V1(codec_hash);
PGDLLEXPORT Datum
codec_hash(PG_FUNCTION_ARGS)
{
	ColumnType type = describe_type(get_fn_expr_argtype(fcinfo->flinfo, 0));

	PG_RETURN_INT64((int64) column_type_hash(&type, PG_GETARG_DATUM(0)));
}

/* Reads the segment as another type with the same storage. Returns whether it has bounds then. */
PG_FUNCTION_INFO_V1(codec_read_as);
PGDLLEXPORT Datum
codec_read_as(PG_FUNCTION_ARGS)
{
	Sample sample = encode_first_argument(fcinfo);
	MemorySource memory;

	sample.type = describe_type(PG_GETARG_OID(1));
	check_round_trip(&sample, 1);
	PG_RETURN_BOOL(segment_zone(open_sample(&sample, &memory), SEGMENT_WHOLE)->has_bounds);
}

/* Damages the segment in seeded ways. Returns how many of them were reported. */
PG_FUNCTION_INFO_V1(codec_damage);
PGDLLEXPORT Datum
codec_damage(PG_FUNCTION_ARGS)
{
	Sample sample = encode_first_argument(fcinfo);
	Bytes segment = {sample.segment.data, sample.segment.len};
	uint64 seed = 0;
	int reported = 0;

	for (int i = 0; i < PG_GETARG_INT32(1); i++)
	{
		/* The bytes that steer decoding are near the front. */
		Size reach = i % 2 == 0 ? segment.size : Min(segment.size, 1000);
		char *byte = sample.segment.data + check_random(&seed) % reach;
		char original = *byte;

		*byte = (char) (original ^ (1 + check_random(&seed) % 255));
		reported += check_damaged(&sample.type, &sample.shape, segment);
		*byte = original;
	}
	CHECK(check_damaged(&sample.type, &sample.shape, (Bytes){segment.data, segment.size - 1}));
	CHECK(!check_damaged(&sample.type, &sample.shape, segment));
	PG_RETURN_INT32(reported);
}

/* The zone map of the whole segment. */
PG_FUNCTION_INFO_V1(codec_zone);
PGDLLEXPORT Datum
codec_zone(PG_FUNCTION_ARGS)
{
	Sample sample = encode_first_argument(fcinfo);
	MemorySource memory;
	const Zone *zone = segment_zone(open_sample(&sample, &memory), SEGMENT_WHOLE);
	Datum values[] = {Int32GetDatum((int32) zone->nulls), zone->min, zone->max,
	                  BoolGetDatum(zone->exact), scaled_to_numeric(zone->sum, zone->sum_scale)};
	bool nulls[] = {false, !zone->has_bounds, !zone->has_bounds, false, !zone->has_sum};

	return make_row(fcinfo, values, nulls);
}

/* How many values of the second array a chunk group, or the segment, may contain. */
PG_FUNCTION_INFO_V1(codec_hits);
PGDLLEXPORT Datum
codec_hits(PG_FUNCTION_ARGS)
{
	SegmentOptions options = {COMPRESSION_NONE, 0, PG_GETARG_BOOL(3), false};
	Sample sample = encode_array(PG_GETARG_ARRAYTYPE_P(0), &options, VECTOR_SIZE);
	Sample probes = encode_array(PG_GETARG_ARRAYTYPE_P(1), &options, VECTOR_SIZE);
	MemorySource memory;
	SegmentReader *reader = open_sample(&sample, &memory);
	int group = PG_GETARG_INT32(2);
	int hits = 0;

	for (uint32 i = 0; i < probes.shape.rows; i++)
		hits += segment_may_contain(reader, group, &probes.values[i], 1);
	CHECK(segment_may_contain(reader, group, probes.values, (int) probes.shape.rows) || hits == 0);
	PG_RETURN_INT32(hits);
}

/* What the executor gets for the first rows of the first vector, and what that and a fetch cost. */
PG_FUNCTION_INFO_V1(codec_access);
PGDLLEXPORT Datum
codec_access(PG_FUNCTION_ARGS)
{
	static const char *const forms[] = {"flat", "constant", "dictionary"};
	static const char *const lanes[] = {"datum", "scaled", "wide"};
	Sample sample = encode_first_argument(fcinfo);
	MemorySource memory;
	SegmentReader *reader = open_sample(&sample, &memory);
	Selection wanted;
	Datum value;
	bool isnull;

	selection_fill(&wanted, PG_GETARG_INT32(1));
	segment_zone(reader, 0);

	const Vector *vector = segment_decode(reader, 0, &wanted);
	uint64 bytes_read = memory.bytes_read;
	SegmentIndex *index = segment_index_load(&memory.source, &sample.type, &sample.shape);
	Pick pick;

	memory.reads = 0;

	bool picked = check_pick(index, &memory.source, &sample.type, sample.shape.rows / 2, &pick);
	int64 pick_reads = (int64) memory.reads;

	memory.reads = 0;
	segment_fetch(index, &memory.source, &sample.type, sample.shape.rows / 2, &value, &isnull);

	Datum values[] = {CStringGetTextDatum(forms[vector->form]),
	                  CStringGetTextDatum(lanes[vector->lanes]),
	                  BoolGetDatum(vector->has_range),
	                  BoolGetDatum(vector->bytes != NULL),
	                  Int64GetDatum((int64) bytes_read),
	                  Int64GetDatum((int64) memory.reads),
	                  Int64GetDatum(pick_reads)};
	bool nulls[lengthof(values)] = {[lengthof(values) - 1] = !picked};

	return make_row(fcinfo, values, nulls);
}
