/*
 * The table of groups: open addressing with linear probing, at most half full.
 */
#include "vector/group_table.h"

#include "vector/select.h"
#include "vector/simd.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#define MIN_SLOT_BITS 4
#define SPARSE_SLOT_BITS 16
#define MIN_CHUNK_BYTES 4096
#define MAX_CHUNK_BYTES 16384
#define CHUNKS_IN_LIMIT 512
#define SLOTS_PER_INTERRUPT_CHECK ((Size) 1 << 16)

/* The direct index's share of the memory. */
#define CODES_SHARE 8

/* How many rows ahead of its use a cache line is asked for. */
#define PREFETCH_DISTANCE 16

static inline Size
slot_count(const GroupTable *table)
{
	return (Size) 1 << table->slot_bits;
}

static inline uint32
first_place(const GroupTable *table, uint32 hash)
{
	return hash >> (32 - table->slot_bits);
}

/* While the slots fit the cache, collisions cost more than their size does. */
static int
bits_for_groups(const GroupTable *table, uint32 groups)
{
	int bits = (int) pg_ceil_log2_32(groups) + 1;
	bool sparse = bits < SPARSE_SLOT_BITS && sizeof(uint64) << bits < table->arena.max_block_size;

	return Max(bits + sparse, MIN_SLOT_BITS);
}

static void
clear_slots(GroupTable *table)
{
	for (Size done = 0; done < slot_count(table); done += SLOTS_PER_INTERRUPT_CHECK)
	{
		CHECK_FOR_INTERRUPTS();
		memset(table->slots + done, 0,
		       Min(slot_count(table) - done, SLOTS_PER_INTERRUPT_CHECK) * sizeof(uint64));
	}
}

static void
allocate_slots(GroupTable *table, int bits)
{
	table->slots = arena_allocate_pages(table->arena.context, sizeof(uint64) << bits);
	table->slot_bits = bits;
	clear_slots(table);
}

/* Slots lie in the order of their hashes, so both arrays are walked from start to end. */
static void
grow_slots(GroupTable *table, int bits)
{
	uint64 *old = table->slots;
	Size old_count = slot_count(table);

	allocate_slots(table, bits);

	uint64 *slots = table->slots;
	Size mask = slot_count(table) - 1;

	for (Size start = 0; start < old_count; start += VECTOR_SIZE)
	{
		uint64 used[VECTOR_SIZE];
		int count = 0;

		CHECK_FOR_INTERRUPTS();
		/* Without a branch, which would be mispredicted for every other slot. */
		for (Size i = start; i < Min(start + VECTOR_SIZE, old_count); i++)
		{
			used[count] = old[i];
			count += old[i] != 0;
		}
		for (int i = 0; i < count; i++)
		{
			Size place = used[i] >> (64 - bits);

			while (slots[place] != 0)
				place = (place + 1) & mask;
			slots[place] = used[i];
		}
	}
	arena_free_pages(old);
}

GroupTable *
group_table_create(GroupKeys *keys, Size row_size, Size limit)
{
	GroupTable *table = palloc0(sizeof(GroupTable));
	Size chunk_bytes = Min(Max(limit / CHUNKS_IN_LIMIT, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES);

	table->keys = keys;
	table->row_size = row_size;
	table->chunk_bits = pg_leftmost_one_pos32(keys->nkeys > 0 ? Max(chunk_bytes / row_size, 1) : 1);
	table->max_chunks = 16;
	table->chunks = palloc(table->max_chunks * sizeof(char *));
	arena_init(&table->arena, CurrentMemoryContext, limit);
	group_codes_init(&table->codes, keys, limit / CODES_SHARE);
	allocate_slots(table, MIN_SLOT_BITS);
	return table;
}

void
group_table_reset(GroupTable *table, bool reuse)
{
	if (!reuse || table->slot_bits > bits_for_groups(table, table->count + VECTOR_SIZE) + 1)
	{
		arena_free_pages(table->slots);
		allocate_slots(table, bits_for_groups(table, reuse ? table->count : 0));
	}
	else if (!table->blind)
		clear_slots(table);
	arena_reset(&table->arena, reuse ? table->arena.bytes : 0);
	group_codes_forget(&table->codes);
	table->count = 0;
	table->lookups = 0;
	table->blind = false;
}

Size
group_table_bytes(const GroupTable *table)
{
	return table->arena.bytes + slot_count(table) * sizeof(uint64) +
	       table->codes.capacity * sizeof(uint32) + table->max_chunks * sizeof(char *);
}

Size
group_table_growth(const GroupTable *table)
{
	int bits = bits_for_groups(table, table->count + VECTOR_SIZE);

	return 2 * table->arena.max_block_size + (bits > table->slot_bits ? sizeof(uint64) << bits : 0);
}

static pg_noinline void
add_chunk(GroupTable *table)
{
	uint32 chunk = table->count >> table->chunk_bits;
	Size size = table->row_size << table->chunk_bits;

	if (chunk == table->max_chunks)
	{
		table->max_chunks *= 2;
		table->chunks = repalloc_huge(table->chunks, table->max_chunks * sizeof(char *));
	}
	table->chunks[chunk] = memset(arena_allocate(&table->arena, size), 0, size);
}

SIMD_INLINE void
copy_references(GroupTable *table, uint64 *words)
{
	for (int r = 0; r < table->keys->nreferences; r++)
	{
		const GroupReference *reference = &table->keys->references[r];
		uint64 word = words[reference->word];

		if (!group_word_is_pointer(word))
			continue;

		Size size = vector_value_size(word, reference->length);

		words[reference->word] = PointerGetDatum(
			bytes_copy(arena_allocate(&table->arena, size), DatumGetPointer(word), size));
	}
}

/* `plain_words` is the number of words if all are packed and it is known at compile time, or 0. */
SIMD_INLINE uint32
add_group(GroupTable *table, const uint64 *probe, int plain_words)
{
	if ((table->count & ((1U << table->chunk_bits) - 1)) == 0)
		add_chunk(table);

	uint64 *words = (uint64 *) group_table_row(table, table->count);
	int nwords = plain_words > 0 ? plain_words : table->keys->nwords;

	bytes_copy((char *) words, (const char *) probe, nwords * sizeof(uint64));
	if (plain_words == 0)
		copy_references(table, words);
	return table->count++;
}

SIMD_INLINE bool
group_matches(const GroupTable *table, uint32 group, const uint64 *probe, int plain_words)
{
	const uint64 *words = (const uint64 *) group_table_row(table, group);
	int packed_words = plain_words > 0 ? plain_words : table->keys->packed_words;

	for (int w = 0; w < packed_words; w++)
		if (words[w] != probe[w])
			return false;
	return plain_words > 0 || group_keys_match_loose(table->keys, words, probe);
}

/* The slot of the first group with the probe's hash, and its keys if `compare`, or an empty one. */
SIMD_INLINE uint64 *
find_slot(const GroupTable *table, const uint64 *probe, bool compare)
{
	uint32 hash = group_keys_hash(probe);
	uint32 place = first_place(table, hash);
	uint64 slot;

	while ((slot = table->slots[place]) != 0 &&
	       (slot >> 32 != hash || (compare && !group_matches(table, (uint32) slot - 1, probe, 0))))
		place = (place + 1) & (slot_count(table) - 1);
	return &table->slots[place];
}

SIMD_INLINE void
fill_slot(GroupTable *table, uint64 *slot, const uint64 *probe, int plain_words)
{
	*slot = (uint64) group_keys_hash(probe) << 32 | (add_group(table, probe, plain_words) + 1);
}

/* For a probe whose hash another group has too. */
static pg_noinline uint32
resolve_collision(GroupTable *table, const uint64 *probe, bool create)
{
	uint64 *slot = find_slot(table, probe, true);

	if (*slot == 0 && create)
		fill_slot(table, slot, probe, 0);
	return (uint32) *slot - 1;
}

SIMD_INLINE void
prefetch_slot(const GroupTable *table, const uint64 *probe)
{
	__builtin_prefetch(&table->slots[first_place(table, group_keys_hash(probe))]);
}

SIMD_INLINE void
prefetch_row(const GroupTable *table, uint32 group)
{
	const char *row = group_table_row(table, group);

	__builtin_prefetch(row);
	__builtin_prefetch(row + table->row_size - 1);
}

SIMD_INLINE void
prefetch_values(const GroupTable *table, uint32 group)
{
	const uint64 *words = (const uint64 *) group_table_row(table, group);

	for (int r = 0; r < table->keys->nreferences; r++)
	{
		const char *value = DatumGetPointer(words[table->keys->references[r].word]);

		if (!group_word_is_pointer(PointerGetDatum(value)))
			continue;
		__builtin_prefetch(value);
		__builtin_prefetch(value + CACHE_LINE);
	}
}

/*
 * First goes by hashes alone and asks for the rows that this finds, then compares the keys, so that
 * no cache miss is waited for on its own.
 */
SIMD_INLINE void
probe_slots(GroupTable *table, const uint64 *const *probes, int count, bool create, uint32 *groups,
            int plain_words)
{
	const GroupTable fixed = *table;
	bool large = group_table_is_large(table);
	uint16 found[VECTOR_SIZE];
	int nfound = 0;

	if (table->blind)
	{
		for (int i = 0; i < count; i++)
			groups[i] = add_group(table, probes[i], plain_words);
		return;
	}
	for (int i = 0; i < Min(count, PREFETCH_DISTANCE); i++)
		prefetch_slot(&fixed, probes[i]);
	for (int i = 0; i < count; i++)
	{
		if (i + PREFETCH_DISTANCE < count)
			prefetch_slot(&fixed, probes[i + PREFETCH_DISTANCE]);

		uint64 *slot = find_slot(&fixed, probes[i], false);

		if (*slot != 0)
			found[nfound++] = i;
		else if (create)
			fill_slot(table, slot, probes[i], plain_words);
		groups[i] = (uint32) *slot - 1;
	}
	for (int n = large ? -2 * PREFETCH_DISTANCE : 0; n < nfound; n++)
	{
		int next = n + PREFETCH_DISTANCE;

		if (large && next + PREFETCH_DISTANCE < nfound)
			prefetch_row(table, groups[found[next + PREFETCH_DISTANCE]]);
		if (plain_words == 0 && large && next >= 0 && next < nfound)
			prefetch_values(table, groups[found[next]]);
		if (n >= 0 &&
		    unlikely(!group_matches(table, groups[found[n]], probes[found[n]], plain_words)))
			groups[found[n]] = resolve_collision(table, probes[found[n]], create);
	}
}

void
group_table_find_words(GroupTable *table, const uint64 *const *probes, int count, bool create,
                       uint32 *groups)
{
	int plain_words = table->keys->nwords == table->keys->packed_words ? table->keys->nwords : 0;
	int bits = bits_for_groups(table, table->count + count);

	table->lookups += count;
	if (create && !table->blind && bits > table->slot_bits)
		grow_slots(table, bits);
	if (plain_words == 1)
		probe_slots(table, probes, count, create, groups, 1);
	else if (plain_words == 2)
		probe_slots(table, probes, count, create, groups, 2);
	else if (plain_words == 3)
		probe_slots(table, probes, count, create, groups, 3);
	else if (plain_words == 4)
		probe_slots(table, probes, count, create, groups, 4);
	else
		probe_slots(table, probes, count, create, groups, 0);
}

static void
pack_and_find(GroupTable *table, const Vector *const *vectors, const Selection *rows, bool create,
              uint32 *groups)
{
	const uint64 *probes[VECTOR_SIZE];

	group_keys_pack(table->keys, vectors, rows, probes);
	group_table_find_words(table, probes, rows->count, create, groups);
}

/* Sets differs[i] where a row's lane is not the same as that of the row before it, and counts. */
SIMD_INLINE int
mark_changes_body(const Vector *vector, const Selection *selection, uint8 *restrict differs)
{
	const uint16 *rows = selection->rows;
	const uint32 *codes = vector->codes;
	const int64 *lanes = vector->integers;
	const bool *nulls = vector->nulls;
	int count = selection->count;
	bool dense = rows[count - 1] == count - 1;
	uint16 changes = 0;

	if (vector->lanes == LANES_SCALED_WIDE)
		return count;
	if (vector->form == VECTOR_DICTIONARY && dense)
		for (int i = 1; i < count; i++)
			differs[i] |= codes[i] != codes[i - 1];
	else if (vector->form == VECTOR_DICTIONARY)
		for (int i = 1; i < count; i++)
			differs[i] |= codes[rows[i]] != codes[rows[i - 1]];
	else if (vector->form == VECTOR_FLAT && dense)
		for (int i = 1; i < count; i++)
			differs[i] |= lanes[i] != lanes[i - 1];
	else if (vector->form == VECTOR_FLAT)
		for (int i = 1; i < count; i++)
			differs[i] |= lanes[rows[i]] != lanes[rows[i - 1]];
	for (int i = 1; nulls != NULL && i < count; i++)
		differs[i] |= nulls[rows[i]] != nulls[rows[i - 1]];
	for (int i = 0; i < count; i++)
		changes += differs[i];
	return changes;
}

static SIMD_KERNEL(int, mark_changes,
                   (const Vector *vector, const Selection *selection, uint8 *differs),
                   (vector, selection, differs));

/* Whether at least a quarter of the rows have the keys of the row before them. */
static bool
find_changes(const GroupKeys *keys, const Vector *const *vectors, const Selection *rows,
             uint8 *differs)
{
	memset(differs, false, rows->count);
	differs[0] = true;
	for (int k = 0; k < keys->nkeys; k++)
		if (4 * mark_changes(vectors[k], rows, differs) > 3 * rows->count)
			return false;
	return true;
}

/*
 * The lines of one order, or the events of one visit, are stored together. Only the first
 * row of such a run is looked up. False if there are few runs.
 */
static bool
find_by_runs(GroupTable *table, const Vector *const *vectors, const Selection *rows, bool create,
             uint32 *groups)
{
	uint8 differs[VECTOR_SIZE];
	uint32 found[VECTOR_SIZE] = {0};
	Selection firsts;
	int count = 0;

	Assert(rows->count > 0);
	if (!find_changes(table->keys, vectors, rows, differs))
		return false;
	if (rows->rows[rows->count - 1] == rows->count - 1)
		select_flagged((const bool *) differs, true, rows, &firsts);
	else
	{
		for (int i = 0; i < rows->count; i++)
		{
			firsts.rows[count] = rows->rows[i];
			count += differs[i];
		}
		firsts.count = count;
	}
	pack_and_find(table, vectors, &firsts, create, found);
#pragma GCC unroll 4
	for (int64 i = 0, run = -1, end = rows->count; i < end; i++)
	{
		run += differs[i];
		groups[i] = found[run];
	}
	return true;
}

static void
find_by_hash(GroupTable *table, const Vector *const *vectors, const Selection *rows, bool create,
             uint32 *groups)
{
	if (!find_by_runs(table, vectors, rows, create, groups))
		pack_and_find(table, vectors, rows, create, groups);
}

/* An entry holds its group's number plus one. Returns whether every row has a group. */
static bool
read_entries(const uint32 *entries, const uint32 *codes, int count, uint32 *restrict groups)
{
	uint32 all = 0;

	for (int i = 0; i < count; i++)
	{
		groups[i] = entries[codes[i]] - 1;
		all |= groups[i];
	}
	return (int32) all >= 0;
}

/* Looks up one row for each code that has no entry yet. */
static void
fill_entries(GroupTable *table, const Vector *const *vectors, const Selection *rows,
             const uint32 *codes, bool create)
{
	uint32 *entries = table->codes.entries;
	uint32 missing_codes[VECTOR_SIZE];
	uint32 groups[VECTOR_SIZE];
	Selection missing;
	int count = 0;

	for (int i = 0; i < rows->count; i++)
	{
		uint32 entry = entries[codes[i]];

		missing.rows[count] = rows->rows[i];
		missing_codes[count] = codes[i];
		count += entry == 0;
		entries[codes[i]] = entry + (entry == 0);
	}
	missing.count = count;
	find_by_hash(table, vectors, &missing, create, groups);
	for (int i = 0; i < count; i++)
		entries[missing_codes[i]] = groups[i] + 1;
}

static bool
keys_are_uniform(const GroupKeys *keys, const Vector *const *vectors)
{
	for (int k = 0; k < keys->nkeys; k++)
	{
		const Vector *vector = vectors[k];
		bool is_integer =
			keys->fields[k].column.type->kind == KEY_INTEGER || vector->lanes == LANES_SCALED;
		bool has_one_lane = is_integer && vector->has_range && vector->min == vector->max;

		if (vector->nulls != NULL || (vector->form != VECTOR_CONSTANT && !has_one_lane))
			return false;
	}
	return true;
}

void
group_table_find_rows(GroupTable *table, const Vector *const *vectors, const Selection *rows,
                      bool create, uint32 *groups)
{
	uint32 codes[VECTOR_SIZE];

	/* In a blind table most codes would be new. */
	if (table->blind && table->keys->nloose == 0 &&
	    find_by_runs(table, vectors, rows, create, groups))
		return;
	if (keys_are_uniform(table->keys, vectors))
	{
		Selection first;

		first.count = 1;
		first.rows[0] = rows->rows[0];
		pack_and_find(table, vectors, &first, create, groups);
		for (int i = 1, count = rows->count; i < count; i++)
			groups[i] = groups[0];
	}
	else if (!group_codes_compute(&table->codes, vectors, rows, codes))
		find_by_hash(table, vectors, rows, create, groups);
	else if (!read_entries(table->codes.entries, codes, rows->count, groups))
	{
		fill_entries(table, vectors, rows, codes, create);
		read_entries(table->codes.entries, codes, rows->count, groups);
	}
}
