/*
 * A dictionary under construction, with a hash table that is at most half full.
 */
#include "vector/interner.h"

#include "vector/hash.h"

#define FIRST_CAPACITY 32

/* The search ends at the second size, or from the first on if hardly any value repeats. */
#define TRIAL_ENTRIES 4096
#define MAX_SEARCHED_ENTRIES 65536

void
interner_init(Interner *interner, MemoryContext context, int16 length)
{
	*interner =
		(Interner){.context = context,
	               .length = length,
	               .entries = MemoryContextAlloc(context, FIRST_CAPACITY * sizeof(Datum)),
	               .capacity = FIRST_CAPACITY,
	               .slots = MemoryContextAllocZero(context, sizeof(uint64) * 2 * FIRST_CAPACITY)};
}

/* The size of a varlena's header makes no difference. */
static inline Bytes
content_of(const Interner *interner, Datum value)
{
	if (interner->length == -1)
		return text_bytes(value, false);
	return (Bytes){DatumGetPointer(value), vector_value_size(value, interner->length)};
}

static inline uint64 *
first_slot(const Interner *interner, uint64 hash)
{
	return &interner->slots[(hash >> 32) & (2 * interner->capacity - 1)];
}

static inline uint64 *
next_slot(const Interner *interner, const uint64 *slot)
{
	return &interner->slots[(slot - interner->slots + 1) & (2 * interner->capacity - 1)];
}

static void
move_slots(Interner *interner, const uint64 *old, uint32 count)
{
	interner->slots =
		MemoryContextAllocZero(interner->context, sizeof(uint64) * 2 * interner->capacity);
	for (uint32 i = 0; i < count; i++)
	{
		uint64 *slot = first_slot(interner, old[i]);

		while (old[i] != 0 && *slot != 0)
			slot = next_slot(interner, slot);
		*slot |= old[i];
	}
}

static pg_noinline void
grow(Interner *interner)
{
	uint64 *old = interner->slots;
	uint32 count = interner->count;

	interner->capacity *= 2;
	interner->entries = repalloc(interner->entries, interner->capacity * sizeof(Datum));
	interner->slots = NULL;
	if (old == NULL)
		return;
	if (count < TRIAL_ENTRIES ||
	    (count < MAX_SEARCHED_ENTRIES && count < interner->offered - interner->offered / 16))
		move_slots(interner, old, 2 * count);
	pfree(old);
}

static uint32
append(Interner *interner, Datum value)
{
	Size size = vector_value_size(value, interner->length);

	interner->entries[interner->count++] = PointerGetDatum(
		memcpy(MemoryContextAlloc(interner->context, size), DatumGetPointer(value), size));
	interner->bytes += size;
	if (interner->count == interner->capacity)
		grow(interner);
	return interner->count - 1;
}

uint32
interner_add(Interner *interner, Datum value)
{
	interner->offered++;
	if (interner->slots == NULL)
		return append(interner, value);

	Bytes content = content_of(interner, value);
	uint64 hash = key_hash_bytes(content.data, content.size) << 32;
	uint64 *slot = first_slot(interner, hash);

	for (; *slot != 0; slot = next_slot(interner, slot))
	{
		uint32 code = (uint32) *slot - 1;

		if ((*slot ^ hash) >> 32 == 0 &&
		    bytes_equal(content, content_of(interner, interner->entries[code])))
			return code;
	}
	*slot = hash | (interner->count + 1);
	return append(interner, value);
}
