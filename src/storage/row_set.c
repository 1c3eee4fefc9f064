/*
 * Sets of row numbers with positions.
 */
#include "storage/row_set.h"

#include "storage/bitmap.h"
#include "storage/layout.h"

#define STRIPE_CONTAINERS (STRIPE_MAX_SPAN / CONTAINER_VALUES)

bool
row_set_load(RowSet *set, const char *bitmap, Size size)
{
	Container containers[STRIPE_CONTAINERS];
	int count = bitmap_parse(bitmap, size, containers, STRIPE_CONTAINERS);
	Size words = BITS_WORDS(set->span);
	uint32 rank = 0;

	set->words = palloc0(TYPEALIGN(CONTAINER_VALUES, set->span) / 8);
	set->ranks = palloc(words * sizeof(uint32));
	for (int i = 0; i < count; i++)
	{
		if (containers[i].base >= set->span)
			return false;
		container_to_bits(&containers[i], set->words + containers[i].base / 64);
	}
	for (Size word = 0; word < words; word++)
	{
		set->ranks[word] = rank;
		rank += __builtin_popcountll(set->words[word] & bits_mask(word, 0, set->span));
	}
	return rank == set->count;
}

void
row_set_select(const RowSet *set, uint32 position, uint32 count, RowNumber *rows)
{
	if (set->words == NULL)
	{
		for (uint32 i = 0; i < count; i++)
			rows[i] = set->first + position + i;
		return;
	}

	Size word = 0;

	for (Size end = BITS_WORDS(set->span); word + 1 < end;)
	{
		Size middle = (word + end) / 2;

		if (set->ranks[middle] <= position)
			word = middle;
		else
			end = middle;
	}

	uint64 bits = set->words[word];

	for (uint32 skipped = set->ranks[word]; skipped < position; skipped++)
		bits &= bits - 1;
	for (uint32 i = 0; i < count; i++, bits &= bits - 1)
	{
		while (bits == 0)
			bits = set->words[++word];
		rows[i] = set->first + word * 64 + __builtin_ctzll(bits);
	}
}
