/*
 * Puts the parts' entries one after another, with no search for equal ones.
 */
#include "vector/dictionary_union.h"

#include "vector/lanes.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#define MAX_ENTRIES 32768
#define MAX_BYTES ((Size) 1024 * 1024)

bool
dictionary_union_covers(const DictionaryUnion *all, const UnionPart *parts, int count)
{
	for (const UnionPart *part = parts; all->id != 0 && part < parts + count; part++)
		if (part->rows->count > 0 && !part->fixed &&
		    (part->values->form != VECTOR_DICTIONARY ||
		     part->values->dictionary_id != part->dictionary_id))
			return false;
	return all->id != 0;
}

/* The entries that a part brings. -1 if its rows cannot be served. */
static int64
count_entries(const UnionPart *part)
{
	if (part->fixed ? vector_is_null(part->values, 0) : part->rows->count == 0)
		return 0;
	if (part->values->lanes != LANES_DATUM)
		return -1;
	if (part->fixed)
		return 1;
	return part->values->form == VECTOR_DICTIONARY ? (int64) part->values->dictionary_size : -1;
}

static bool
is_small(const DictionaryUnion *all, const UnionPart *parts, int count)
{
	Size bytes = 0;

	for (const UnionPart *part = parts; part < parts + count; part++)
		for (int64 code = count_entries(part); --code >= 0;)
			bytes += vector_value_size(part->values->datums[code], all->length);
	return bytes <= MAX_BYTES;
}

static void
copy_entries(DictionaryUnion *all, UnionPart *parts, int count, int64 entries)
{
	all->memory = AllocSetContextCreate(all->parent, "columnar union", ALLOCSET_START_SMALL_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(all->memory);

	all->entries = palloc(entries * sizeof(Datum));
	all->size = 0;
	all->id = vector_new_dictionary_id();
	for (UnionPart *part = parts; part < parts + count; part++)
	{
		int64 own = count_entries(part);

		part->first = all->size;
		part->dictionary_id = own > 0 && !part->fixed ? part->values->dictionary_id : 0;
		for (int64 code = 0; code < own; code++)
			all->entries[all->size++] = datumCopy(part->values->datums[code], false, all->length);
	}
	MemoryContextSwitchTo(caller);
}

bool
dictionary_union_renew(DictionaryUnion *all, UnionPart *parts, int count, MemoryContext outgoing)
{
	int64 entries = 0;

	for (const UnionPart *part = parts; part < parts + count; part++)
	{
		if (count_entries(part) < 0)
			return false;
		entries += count_entries(part);
		all->rows += part->rows->count;
	}
	if (entries == 0 || entries > MAX_ENTRIES || all->rows < (uint64) entries)
		return false;
	all->rows = 0;
	if (!is_small(all, parts, count))
		return false;
	if (all->memory != NULL)
		MemoryContextSetParent(all->memory, outgoing);
	copy_entries(all, parts, count, entries);
	return true;
}

Vector
dictionary_union_vector(const DictionaryUnion *all, const UnionPart *parts, int count,
                        uint32 *codes, int size)
{
	memset(codes, 0, size * sizeof(uint32));
	for (const UnionPart *part = parts; part < parts + count; part++)
	{
		uint32 first = part->first;

		if (part->fixed)
			foreach_row(row, part->rows)
				codes[row] = first;
		else
			foreach_row(row, part->rows)
				codes[row] = first + part->values->codes[row];
	}
	return (Vector){.form = VECTOR_DICTIONARY,
	                .datums = all->entries,
	                .codes = codes,
	                .dictionary_size = all->size,
	                .dictionary_id = all->id};
}
