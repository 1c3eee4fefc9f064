/*
 * The inside of a RowStore, for the files that implement it.
 */
#ifndef COLUMNAR_EXEC_BUFFER_STORE_COLUMN_H
#define COLUMNAR_EXEC_BUFFER_STORE_COLUMN_H

#include "exec/buffer/store.h"
#include "vector/hash.h"

#define MAX_ENTRIES 4096
#define ENTRY_SLOTS (2 * MAX_ENTRIES)

/* A block's number in the upper half, and an offset in the lower. */
typedef int64 ValuePlace;

typedef struct InternedValues
{
	uint32 count;
	uint16 slots[ENTRY_SLOTS]; /* entry + 1 */
	ValuePlace entries[MAX_ENTRIES];
} InternedValues;

typedef struct StoreColumn
{
	SpillColumn type;
	int64 *lanes;
	const uint32 *offsets; /* from `min`; a shared column may have them in place of lanes */
	bool *nulls;
	bool has_value; /* the first decides what the lanes hold */
	bool has_toasted;
	bool scaled;
	int scale;
	int64 min;
	int64 max;
	InternedValues *dictionary;
	uint16 *codes; /* by row, while there is a dictionary */
	uint64 dictionary_id;
	EntryCache incoming; /* entry + 1 for the entries of a vector's dictionary */
	Gathered *gathered;
	Datum *entries; /* of the dictionary that was gathered, as addresses; or NULL */
} StoreColumn;

static inline Datum
store_value_at(char *const *blocks, ValuePlace place)
{
	return PointerGetDatum(blocks[place >> 32] + (uint32) place);
}

/* The slot that has a value's entry, or the empty one that it would get. */
static inline uint16 *
store_find_entry(InternedValues *dictionary, char *const *blocks, Datum value, int16 length)
{
	Size size = vector_value_size(value, length);
	uint32 slot = key_hash_bytes(DatumGetPointer(value), size) % ENTRY_SLOTS;

	for (; dictionary->slots[slot] != 0; slot = (slot + 1) % ENTRY_SLOTS)
	{
		Datum entry = store_value_at(blocks, dictionary->entries[dictionary->slots[slot] - 1]);

		if (vector_value_size(entry, length) == size &&
		    memcmp(DatumGetPointer(entry), DatumGetPointer(value), size) == 0)
			break;
	}
	return &dictionary->slots[slot];
}

/* Turns a column's scaled integers into numerics. */
extern void store_unscale_column(RowStore *store, StoreColumn *column);

#endif
