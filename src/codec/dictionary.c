/*
 * Builds a segment's dictionary in a hash table that stays as small as the entries allow.
 */
#include "codec/dictionary.h"

#include "codec/stream_encoding.h"
#include "vector/radix.h"

#include "miscadmin.h"

#define INITIAL_SLOTS 256

/* Rows between looks at the number of entries. */
#define STRETCH_ROWS 256

/* Values are given up on if an eighth of them, and at least this many, hardly repeat. */
#define MIN_PROBE_ROWS 4096

#define SAMPLED_VECTORS 8

/* Marks a key that is only a hash. Integers and strings of under 8 bytes are their own keys. */
#define KEY_IS_HASH (UINT64CONST(1) << 63)
#define KEY_SIZE_UNIT (UINT64CONST(1) << 56) /* a short string has its size in the top byte */

typedef struct Slot
{
	uint64 key;
	uint32 entry; /* counts from 1; 0 if the slot is free */
} Slot;

typedef struct Builder
{
	Slot *slots;
	uint32 mask;
	Datum *entries;
	uint32 count;
} Builder;

static inline uint32
first_slot(const Builder *builder, uint64 key)
{
	return (bytes_hash_word(key) >> 20) & builder->mask;
}

/* For 8 bytes or more. Up to 32 it has no loop, whose end would be mispredicted. */
static inline uint64
quick_hash(Bytes bytes)
{
	Size last = bytes.size - 8;

	if (bytes.size > 32)
	{
		CHECK_FOR_INTERRUPTS();
		return bytes_hash(bytes);
	}
	return bytes_hash_word(bytes_load64(bytes.data) + bytes.size) ^
	       bytes_hash_word(bytes_load64(bytes.data + last) * 3 ^
	                       bytes_load64(bytes.data + Min(8, last))) *
	           5 ^
	       bytes_load64(bytes.data + Min(16, last));
}

static Builder
resized(Builder old, uint32 nslots)
{
	Builder builder = old;

	builder.slots = palloc0(nslots * sizeof(Slot));
	builder.mask = nslots - 1;
	for (uint32 i = 0; i <= old.mask; i++)
	{
		if (old.slots[i].entry == 0)
			continue;

		uint32 at = first_slot(&builder, old.slots[i].key);

		while (builder.slots[at].entry != 0)
			at = (at + 1) & builder.mask;
		builder.slots[at] = old.slots[i];
	}
	pfree(old.slots);
	return builder;
}

/* Returns the value's code, adding an entry if it is new. */
static pg_attribute_always_inline uint32
find_code(Builder *builder, const ColumnType *type, Datum value)
{
	Bytes bytes = {NULL, 0};
	uint64 key = value;

	if (!type->by_value)
	{
		bytes = bytes_of_datum(type, value);
		if (bytes.size == 1)
			key = (uint8) bytes.data[0] | KEY_SIZE_UNIT;
		else if (bytes.size < 8)
			key = bytes_load_short(bytes) | bytes.size * KEY_SIZE_UNIT;
		else
			key = quick_hash(bytes) | KEY_IS_HASH;
	}

	uint32 at = first_slot(builder, key);

	for (; builder->slots[at].entry != 0; at = (at + 1) & builder->mask)
	{
		uint32 code = builder->slots[at].entry - 1;

		if (builder->slots[at].key == key &&
		    (bytes.size < 8 || bytes_equal(bytes, bytes_of_datum(type, builder->entries[code]))))
			return code;
	}
	builder->entries[builder->count++] = value;
	builder->slots[at] = (Slot){key, builder->count};
	if (builder->count > builder->mask / 2)
		*builder = resized(*builder, 4 * (builder->mask + 1));
	return builder->count - 1;
}

/* Works on copies, which the compiler can keep in registers while codes are stored. */
static pg_attribute_always_inline bool
assign_codes(Builder *result, ColumnType type, Values values, uint32 limit, int64 *codes)
{
	Builder builder = *result;
	uint32 probe = Max(values.count / 8, MIN_PROBE_ROWS);
	bool within_limit = true;

	for (uint32 first = 0; first < values.count && within_limit; first += STRETCH_ROWS)
	{
		Size end = Min(first + STRETCH_ROWS, values.count);

		CHECK_FOR_INTERRUPTS();
		for (Size row = first; row < end; row++)
			codes[row] =
				values_is_null(&values, row) ? 0 : find_code(&builder, &type, values.datums[row]);
		within_limit = builder.count <= limit && (end < probe || builder.count <= end - end / 16);
	}
	*result = builder;
	return within_limit;
}

bool
dictionary_build(const ColumnType *type, const Values *values, uint32 limit, Dictionary *dictionary)
{
	if (limit == 0)
		return false;

	Builder builder = {.slots = palloc0(INITIAL_SLOTS * sizeof(Slot)),
	                   .mask = INITIAL_SLOTS - 1,
	                   .entries = palloc((limit + STRETCH_ROWS) * sizeof(Datum))};
	int64 *codes = palloc(values->count * sizeof(int64));
	bool built;

	if (values->form != VALUES_BY_REFERENCE)
		built = assign_codes(&builder, (ColumnType){.by_value = true}, *values, limit, codes);
	else if (type->length == -1)
		built = assign_codes(&builder, (ColumnType){.length = -1}, *values, limit, codes);
	else
		built = assign_codes(&builder, *type, *values, limit, codes);
	pfree(builder.slots);
	if (!built)
	{
		pfree(builder.entries);
		pfree(codes);
		return false;
	}
	dictionary->entries = (Values){.form = values->form,
	                               .scale = values->scale,
	                               .count = builder.count,
	                               .datums = builder.entries};
	dictionary->codes = (Values){
		.form = VALUES_CODES, .count = values->count, .integers = codes, .nulls = values->nulls};
	return true;
}

bool
dictionary_is_scattered(const Dictionary *dictionary)
{
	uint64 width = bitpack_width(dictionary->entries.count - 1);
	uint64 bits = 0;
	uint64 rows = 0;

	for (uint64 i = 0; i < SAMPLED_VECTORS; i++)
	{
		uint32 first = dictionary->codes.count * (2 * i + 1) / (2 * SAMPLED_VECTORS);
		Values codes = values_slice(&dictionary->codes, first, VECTOR_SIZE);

		bits += (uint64) stream_plan(codes.integers, (int) codes.count, 0).size * BITS_PER_BYTE;
		rows += codes.count;
	}
	return bits >= rows * width * 7 / 8;
}

void
dictionary_sort(Dictionary *dictionary, const int64 *keys)
{
	uint32 count = dictionary->entries.count;
	SortItem *items = palloc(2 * (Size) count * sizeof(SortItem));
	Datum *entries = palloc(count * sizeof(Datum));
	uint32 *places = palloc(count * sizeof(uint32));
	int64 *codes = unconstify(int64 *, dictionary->codes.integers);

	for (uint32 code = 0; code < count; code++)
		items[code] = (SortItem){keys[code], code};
	radix_sort(items, items + count, count);
	for (uint32 place = 0; place < count; place++)
	{
		entries[place] = dictionary->entries.datums[items[place].id];
		places[items[place].id] = place;
	}
	for (uint32 row = 0; row < dictionary->codes.count; row++)
		codes[row] = places[codes[row]];
	dictionary->entries.datums = entries;
	pfree(items);
	pfree(places);
}
