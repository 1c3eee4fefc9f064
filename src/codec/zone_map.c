/*
 * Computes zone maps, and converts them to and from their stored form.
 */
#include "codec/zone_map.h"

#include "codec/stream.h"
#include "vector/scaled.h"
#include "vector/simd.h"

#include "miscadmin.h"
#include "port/pg_bswap.h"

#define BAD_ZONE "zone map is invalid"

/* SEGMENT_MAX_ROWS numbers of this many digits cannot overflow their sum. */
#define MAX_SUMMED_DIGITS 32

/* A zone in the making. A bound is ambiguous if a value equals it but is stored differently. */
typedef struct Summary
{
	Zone zone;
	bool ambiguous[2];
} Summary;

static bool
same_bytes(const ColumnType *type, Datum a, Datum b)
{
	return type->by_value ? a == b : bytes_equal(bytes_of_datum(type, a), bytes_of_datum(type, b));
}

/* `side` is 0 for the lower bound and 1 for the upper. */
static inline void
offer_bound(const ColumnType *type, Summary *summary, int side, Datum value, bool ambiguous)
{
	Datum *bound = side == 0 ? &summary->zone.min : &summary->zone.max;
	int order = summary->zone.has_bounds ? column_type_compare(type, value, *bound) : 2 * side - 1;

	if (order == 0)
		summary->ambiguous[side] |= ambiguous || !same_bytes(type, value, *bound);
	else if ((order > 0) == (side == 1))
	{
		*bound = value;
		summary->ambiguous[side] = ambiguous;
	}
}

/* A number that never contradicts the type's order: a string's first 8 bytes, or else 0. */
static inline uint64
leading_bytes(const ColumnType *type, Datum value)
{
	if (type->order != ORDER_BYTES && type->order != ORDER_FIXED_BYTES)
		return 0;

	Bytes bytes = bytes_of_datum(type, value);

	return pg_bswap64(bytes.size >= 8 ? bytes_load64(bytes.data) : bytes_load_short(bytes));
}

static void
bound_datums(const ColumnType *type, const Values *values, Summary *summary)
{
	uint64 lowest = PG_UINT64_MAX;
	uint64 highest = 0;

	for (uint32 row = 0; row < values->count; row++)
	{
		if (values_is_null(values, row))
			continue;
		CHECK_FOR_INTERRUPTS();

		Datum value = values->datums[row];
		uint64 leading = leading_bytes(type, value);

		if (leading <= lowest)
		{
			offer_bound(type, summary, 0, value, false);
			lowest = leading;
		}
		if (leading >= highest)
		{
			offer_bound(type, summary, 1, value, false);
			highest = leading;
		}
		summary->zone.has_bounds = true;
	}
}

/* Adds to the sum of a zone, which has none once scales differ. */
static void
add_to_sum(Zone *zone, bool first, int128 value, int scale)
{
	if (first)
		zone->sum_scale = scale;
	zone->has_sum &= scale == zone->sum_scale;
	zone->sum += value;
}

static void
sum_numerics(const Values *values, Zone *zone)
{
	int128 limit = scaled_power_of_ten(MAX_SUMMED_DIGITS);
	bool first = true;

	for (uint32 row = 0; row < values->count && zone->has_sum; row++)
	{
		int128 value;
		int scale;

		if (values_is_null(values, row))
			continue;
		zone->has_sum = scaled_wide_from_numeric(values->datums[row], &value, &scale) &&
		                value > -limit && value < limit;
		if (zone->has_sum)
			add_to_sum(zone, first, value, scale);
		first = false;
	}
}

/* Sums the halves of biased values apart, which cannot overflow and needs no 128-bit lanes. */
SIMD_INLINE int128
sum_integers_body(const int64 *values, const bool *nulls, uint32 count)
{
	const uint64 bias = UINT64CONST(1) << 63;
	uint64 low = 0;
	uint64 high = 0;

	for (uint32 i = 0; i < count; i++)
	{
		uint64 keep = nulls == NULL ? PG_UINT64_MAX : (uint64) ((const uint8 *) nulls)[i] - 1;
		uint64 biased = (values[i] & keep) ^ bias;

		low += (uint32) biased;
		high += biased >> 32;
	}
	return ((int128) high << 32) + low - (int128) count * bias;
}

static SIMD_KERNEL(int128, sum_integers, (const int64 *values, const bool *nulls, uint32 count),
                   (values, nulls, count));

static void
summarize_integers(const Values *values, Zone *zone)
{
	Range range = RANGE_EMPTY;

	for (uint32 first = 0; first < values->count; first += VECTOR_SIZE)
	{
		int64 room[VECTOR_SIZE];
		Values piece = values_slice(values, first, VECTOR_SIZE);

		if (values_count_nulls(&piece) == piece.count)
			continue;
		range =
			range_union(range, range_of_values(values_fill_nulls(&piece, room), (int) piece.count));
		zone->sum += sum_integers(piece.integers, piece.nulls, piece.count);
	}

	bool scaled = values->form == VALUES_SCALED;

	zone->has_bounds = true;
	zone->min = scaled ? scaled_to_numeric(range.min, values->scale) : (Datum) range.min;
	zone->max = scaled ? scaled_to_numeric(range.max, values->scale) : (Datum) range.max;
	zone->sum_scale = values->scale;
}

static Summary
empty_summary(const ColumnType *type)
{
	return (Summary){.zone.has_sum = type->order == ORDER_SIGNED || type->order == ORDER_NUMERIC};
}

/* `distinct` holds each of the values at least once. */
static Summary
summarize(const ColumnType *type, const Values *values, const Values *distinct)
{
	Summary summary = empty_summary(type);
	Zone *zone = &summary.zone;

	zone->rows = values->count;
	zone->nulls = values_count_nulls(values);
	if (type->order == ORDER_NONE || zone->nulls == zone->rows)
		return summary;
	if (type->order == ORDER_SIGNED || values->form == VALUES_SCALED)
		summarize_integers(values, zone);
	else
	{
		bound_datums(type, distinct, &summary);
		sum_numerics(values, zone);
	}
	zone->exact = !summary.ambiguous[0] && !summary.ambiguous[1];
	return summary;
}

Zone
zone_map_compute(const ColumnType *type, const Values *values)
{
	return summarize(type, values, values).zone;
}

static void
merge_summary(const ColumnType *type, Summary *whole, const Summary *part)
{
	Zone *zone = &whole->zone;

	zone->rows += part->zone.rows;
	zone->nulls += part->zone.nulls;
	if (!part->zone.has_bounds)
		return;
	zone->has_sum &= part->zone.has_sum;
	add_to_sum(zone, !zone->has_bounds, part->zone.sum, part->zone.sum_scale);
	offer_bound(type, whole, 0, part->zone.min, part->ambiguous[0]);
	offer_bound(type, whole, 1, part->zone.max, part->ambiguous[1]);
	zone->has_bounds = true;
	zone->exact = !whole->ambiguous[0] && !whole->ambiguous[1];
}

/* The entries that some rows use. `last_use` remembers where each entry was met last. */
static Values
entries_in_use(const Dictionary *dictionary, uint32 first, uint32 count, uint32 *last_use,
               Datum *room)
{
	Values codes = values_slice(&dictionary->codes, first, count);
	Values used = {.form = dictionary->entries.form, .datums = room};

	for (uint32 row = 0; row < codes.count; row++)
	{
		int64 code = codes.integers[row];

		if (last_use[code] <= first && !values_is_null(&codes, row))
		{
			last_use[code] = first + 1;
			room[used.count++] = dictionary->entries.datums[code];
		}
	}
	return used;
}

static Bytes
bytes_of_bound(const ColumnType *type, const Datum *bound)
{
	return type->by_value ? (Bytes){(const char *) bound, sizeof(Datum)}
	                      : bytes_of_datum(type, *bound);
}

/* Turns a prefix into a string above all that begin with it. Returns its size; 0 if none is. */
static uint8
raise_prefix(uint8 *prefix, uint8 size)
{
	while (size > 0 && prefix[size - 1] == PG_UINT8_MAX)
		size--;

	/* bpchar would ignore a final blank. */
	if (size > 0 && ++prefix[size - 1] == ' ')
		prefix[size - 1]++;
	return size;
}

static void
store_bounds(const ColumnType *type, const Zone *zone, uint32 bound_size, ZoneRecord *record,
             char *bounds)
{
	Bytes min = bytes_of_bound(type, &zone->min);
	Bytes max = bytes_of_bound(type, &zone->max);
	bool whole = min.size <= bound_size && max.size <= bound_size;

	if (!whole && type->order == ORDER_NUMERIC)
		return;
	record->min_size = Min(min.size, bound_size);
	record->max_size = Min(max.size, bound_size);
	memcpy(bounds, min.data, record->min_size);
	memcpy(bounds + bound_size, max.data, record->max_size);
	if (max.size > bound_size)
	{
		record->max_size = raise_prefix((uint8 *) bounds + bound_size, record->max_size);
		if (record->max_size == 0)
			return;
	}
	record->flags |= ZONE_HAS_BOUNDS | (whole && zone->exact ? ZONE_EXACT : 0);
}

uint32
zone_map_bound_size(const ColumnType *type, const Zone *zone)
{
	if (!zone->has_bounds)
		return 0;

	Size size = Max(bytes_of_bound(type, &zone->min).size, bytes_of_bound(type, &zone->max).size);

	return Min(size, ZONE_MAX_BOUND_SIZE);
}

void
zone_map_store(const ColumnType *type, const Zone *zone, uint32 bound_size, StringInfo out)
{
	uint32 size = zone_map_record_size(bound_size);
	char *bytes = memset(bytes_extend(out, size), 0, size);
	ZoneRecord record = {.nulls = zone->nulls};

	if (zone->has_sum)
	{
		record.flags = ZONE_HAS_SUM;
		record.sum_scale = zone->sum_scale;
		record.sum_low = (uint64) zone->sum;
		record.sum_high = (int64) (zone->sum >> 64);
	}
	if (zone->has_bounds)
		store_bounds(type, zone, bound_size, &record, bytes + sizeof(record));
	memcpy(bytes, &record, sizeof(record));
}

uint32
zone_map_encode(const ColumnType *type, const Values *values, const Dictionary *dictionary,
                uint32 group_rows, uint32 part_rows, StringInfo out)
{
	uint32 group_count = (values->count + group_rows - 1) / group_rows;
	Summary *groups = palloc(group_count * sizeof(Summary));
	Zone *parts = palloc((values->count / part_rows + 1) * sizeof(Zone));
	uint32 entries = dictionary->entries.count;
	uint32 *last_use = palloc0(entries * sizeof(uint32));
	Datum *room = palloc(entries * sizeof(Datum));
	Summary whole = empty_summary(type);
	uint32 bound_size = 0;
	uint32 part_count = 0;

	Assert(group_rows % part_rows == 0);
	for (uint32 first = 0; first < values->count; first += part_rows)
	{
		Values slice = values_slice(values, first, part_rows);
		Values distinct =
			entries > 0 ? entries_in_use(dictionary, first, part_rows, last_use, room) : slice;
		Summary part = summarize(type, &slice, &distinct);

		merge_summary(type, &whole, &part);
		if (first % group_rows == 0)
			groups[first / group_rows] = part;
		else
			merge_summary(type, &groups[first / group_rows], &part);
		parts[part_count++] = part.zone;
		bound_size = Max(bound_size, zone_map_bound_size(type, &part.zone));
	}
	zone_map_store(type, &whole.zone, bound_size, out);
	for (uint32 group = 0; group < group_count; group++)
		zone_map_store(type, &groups[group].zone, bound_size, out);
	for (uint32 part = 0; part < part_count && part_rows < group_rows; part++)
		zone_map_store(type, &parts[part], bound_size, out);
	return bound_size;
}

static Datum
load_bound(const ColumnType *type, Span span, uint32 size, uint64 *room)
{
	const char *bytes = span_bytes(&span, 0, size);

	if (type->by_value)
	{
		span_require(&span, size == sizeof(Datum), BAD_ZONE);
		return vector_normalize_datum(bytes_load64(bytes), type->length);
	}
	span_require(&span, column_type_accepts(type, bytes, size), BAD_ZONE);
	if (type->length == -1)
		SET_VARSIZE(room, VARHDRSZ + size);
	memcpy(type->length == -1 ? VARDATA(room) : (char *) room, bytes, size);
	return PointerGetDatum(room);
}

void
zone_map_decode(const ColumnType *type, const SegmentHeader *header, Span record, uint32 rows,
                StoredZone *out)
{
	Zone *zone = &out->zone;
	ZoneRecord fixed;

	span_read(&record, &fixed, sizeof(fixed));
	span_require(&record, fixed.nulls <= rows && fixed.sum_scale <= SCALED_WIDE_MAX_DIGITS,
	             BAD_ZONE);
	*zone = (Zone){.rows = rows, .nulls = fixed.nulls};
	if (header->order != type->order || type->order == ORDER_NONE)
		return;

	zone->has_sum = (fixed.flags & ZONE_HAS_SUM) != 0;
	zone->sum_scale = fixed.sum_scale;
	zone->sum = (int128) ((uint128) fixed.sum_high << 64 | fixed.sum_low);
	if ((fixed.flags & ZONE_HAS_BOUNDS) == 0)
		return;
	zone->has_bounds = true;
	zone->exact = (fixed.flags & ZONE_EXACT) != 0;
	zone->min =
		load_bound(type, span_take(&record, header->bound_size), fixed.min_size, out->bounds[0]);
	zone->max = load_bound(type, record, fixed.max_size, out->bounds[1]);
}
