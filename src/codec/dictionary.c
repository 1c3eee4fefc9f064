/*
 * Builds a segment's dictionary in a hash table that stays as small as the entries allow.
 */
#include "codec/dictionary.h"

#include "miscadmin.h"

#define INITIAL_SLOTS 256

/* Values are given up on if an eighth of them, and at least this many, hardly repeat. */
#define MIN_PROBE_ROWS 4096

/* Marks a key that is only a hash. Integers and strings of under 8 bytes are their own keys. */
#define KEY_IS_HASH (UINT64CONST(1) << 63)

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

static void
resize(Builder *builder, uint32 nslots)
{
	Slot *old = builder->slots;
	uint32 old_mask = builder->mask;

	builder->slots = palloc0(nslots * sizeof(Slot));
	builder->mask = nslots - 1;
	if (old == NULL)
		return;
	for (uint32 i = 0; i <= old_mask; i++)
	{
		if (old[i].entry == 0)
			continue;

		uint32 at = first_slot(builder, old[i].key);

		while (builder->slots[at].entry != 0)
			at = (at + 1) & builder->mask;
		builder->slots[at] = old[i];
	}
	pfree(old);
}

/* Returns the value's code, adding an entry if it is new. */
static pg_attribute_always_inline uint32
find_code(Builder *builder, const ColumnType *type, Datum value, bool by_reference)
{
	Bytes bytes = {NULL, 0};
	uint64 key = value;

	if (by_reference)
	{
		bytes = bytes_of_datum(type, value);
		key = bytes.size < 8 ? bytes_load_short(bytes) | (uint64) bytes.size << 56
		                     : bytes_hash(bytes) | KEY_IS_HASH;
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
		resize(builder, 4 * (builder->mask + 1));
	return builder->count - 1;
}

static pg_attribute_always_inline bool
assign_codes(Builder *builder, const ColumnType *type, const Values *values, uint32 limit,
             int64 *codes, bool by_reference)
{
	uint32 probe = Max(values->count / 8, MIN_PROBE_ROWS);
	uint32 seen = 0;

	for (uint32 row = 0; row < values->count; row++)
	{
		codes[row] = 0;
		if (values_is_null(values, row))
			continue;
		CHECK_FOR_INTERRUPTS();
		codes[row] = find_code(builder, type, values->datums[row], by_reference);
		if (builder->count > limit || (++seen == probe && builder->count > probe - probe / 16))
			return false;
	}
	return true;
}

bool
dictionary_build(const ColumnType *type, const Values *values, uint32 limit, Dictionary *dictionary)
{
	if (limit == 0)
		return false;

	Builder builder = {.entries = palloc((limit + 1) * sizeof(Datum))};
	int64 *codes = palloc(values->count * sizeof(int64));

	resize(&builder, INITIAL_SLOTS);

	bool built = values->form == VALUES_BY_REFERENCE
	                 ? assign_codes(&builder, type, values, limit, codes, true)
	                 : assign_codes(&builder, type, values, limit, codes, false);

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
