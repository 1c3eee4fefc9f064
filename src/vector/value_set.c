/*
 * Sets for IN lists: a bitmap for integers that lie close together, and else a sparse
 * hash table.
 */
#include "vector/value_set.h"

#include "vector/text.h"

#include "port/pg_bitutils.h"
#include "utils/memutils.h"
#include "utils/uuid.h"

#define BITMAP_MAX_WIDTH 131072

struct ValueSet
{
	KeyKind kind;

	/* Bit value - min, with a last one at `width` for every value outside. */
	uint64 *bitmap;
	int64 min;
	uint32 width;

	/* Free slots hold `filler`: a member among integers, and no pointer among strings. */
	Datum *slots;
	uint64 slot_mask;
	Datum filler;
};

static inline Datum *
find_integer(const ValueSet *set, Datum value)
{
	uint64 slot = key_hash_word(value) & set->slot_mask;

	while (set->slots[slot] != set->filler && set->slots[slot] != value)
		slot = (slot + 1) & set->slot_mask;
	return &set->slots[slot];
}

static inline Bytes
member_bytes(const ValueSet *set, Datum value)
{
	return set->kind == KEY_UUID ? (Bytes){DatumGetPointer(value), UUID_LEN}
	                             : text_bytes(value, set->kind == KEY_PADDED);
}

static inline Datum *
find_string(const ValueSet *set, Datum value)
{
	Bytes string = member_bytes(set, value);
	uint64 slot = key_hash_bytes(string.data, string.size) & set->slot_mask;

	while (set->slots[slot] != 0 && !bytes_equal(member_bytes(set, set->slots[slot]), string))
		slot = (slot + 1) & set->slot_mask;
	return &set->slots[slot];
}

static bool
build_bitmap(ValueSet *set, const Datum *values, int count)
{
	int64 min = count > 0 ? (int64) values[0] : 0;
	int64 max = min;

	for (int i = 0; i < count; i++)
	{
		min = Min(min, (int64) values[i]);
		max = Max(max, (int64) values[i]);
	}
	if ((int128) max - min >= BITMAP_MAX_WIDTH)
		return false;
	set->min = min;
	set->width = max - min + 1;
	set->bitmap = palloc0((set->width / 64 + 1 + SELECT_BITMAP_SLACK) * sizeof(uint64));
	for (int i = 0; i < count; i++)
		set->bitmap[(values[i] - min) / 64] |= UINT64CONST(1) << (values[i] - min) % 64;
	return true;
}

ValueSet *
value_set_create(KeyKind kind, const Datum *values, int count)
{
	ValueSet *set = palloc0(sizeof(ValueSet));

	set->kind = kind;
	if (kind == KEY_INTEGER && build_bitmap(set, values, count))
		return set;

	uint64 size = pg_nextpower2_64(Max(256, (uint64) count * 3));

	set->slots = MemoryContextAllocHuge(CurrentMemoryContext, size * sizeof(Datum));
	set->slot_mask = size - 1;
	set->filler = kind == KEY_INTEGER ? values[0] : 0;
	for (uint64 slot = 0; slot < size; slot++)
		set->slots[slot] = set->filler;
	for (int i = 0; i < count; i++)
		*(kind == KEY_INTEGER ? find_integer(set, values[i]) : find_string(set, values[i])) =
			values[i];
	return set;
}

void
value_set_select(const ValueSet *set, const Vector *vector, const Selection *rows, Selection *out)
{
	const ValueSet own = *set; /* which stores to `out` cannot change */
	const Datum *values = vector->datums;

	if (own.bitmap != NULL)
		select_in_bitmap(vector->integers, own.min, own.bitmap, own.width, rows, out);
	else if (own.kind == KEY_INTEGER)
		SELECT_WHERE(row, rows, out, *find_integer(&own, values[row]) == values[row]);
	else
		SELECT_WHERE(row, rows, out, *find_string(&own, values[row]) != 0);
}
