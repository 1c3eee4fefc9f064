/*
 * Splits the items by their leading digit, and each part again. Digits are taken from the range
 * that a part's words really span, so that bits which they share cost nothing.
 */
#include "vector/radix.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#define MAX_DIGIT_BITS 11
#define MAX_INSERTED 24

/* The loops over a large part look for an interrupt this often. */
#define STRIDE (1U << 18)

/* `from` may be `items`. */
static inline void
insertion_sort(SortItem *items, const SortItem *from, uint32 count)
{
	for (uint32 i = 0; i < count; i++)
	{
		SortItem item = from[i];
		uint32 place = i;

		for (; place > 0 && items[place - 1].word > item.word; place--)
			items[place] = items[place - 1];
		items[place] = item;
	}
}

/* Returns how far the largest word lies above *min, or 0 if the items are in order. */
static uint64
measure(const SortItem *items, uint32 count, uint64 *min)
{
	uint64 low = items[0].word;
	uint64 high = low;
	bool disordered = false;

	for (uint32 i = 1; i < count; i++)
	{
		uint64 word = items[i].word;

		disordered |= word < high;
		low = Min(low, word);
		high = Max(high, word);
	}
	*min = low;
	return disordered ? high - low : 0;
}

void
radix_sort(SortItem *items, SortItem *spare, uint32 count)
{
	uint32 ends[1 << MAX_DIGIT_BITS];
	uint64 min;

	if (count <= MAX_INSERTED)
	{
		insertion_sort(items, items, count);
		return;
	}

	uint64 span = measure(items, count, &min);

	if (span == 0)
		return;

	int bits = Min(pg_leftmost_one_pos32(count), MAX_DIGIT_BITS);
	int shift = Max(pg_leftmost_one_pos64(span) + 1 - bits, 0);
	uint32 digits = (uint32) (span >> shift) + 1;

	memset(ends, 0, digits * sizeof(uint32));
	for (uint32 i = 0; i < count; i++)
		ends[(items[i].word - min) >> shift]++;
	for (uint32 digit = 0, start = 0; digit < digits; digit++)
	{
		start += ends[digit];
		ends[digit] = start - ends[digit];
	}
	for (uint32 done = 0; done < count; done += STRIDE)
	{
		CHECK_FOR_INTERRUPTS();
		for (uint32 i = done; i < Min(count, done + STRIDE); i++)
			spare[ends[(items[i].word - min) >> shift]++] = items[i];
	}

	/* Small parts are put in order on their way back, many in one pass. */
	uint32 moved = 0;

	for (uint32 digit = 0, start = 0; digit < digits; start = ends[digit++])
	{
		uint32 size = ends[digit] - start;

		if (size <= MAX_INSERTED)
			continue;
		insertion_sort(items + moved, spare + moved, start - moved);
		if (shift > 0)
			radix_sort(spare + start, items + start, size);
		memcpy(items + start, spare + start, size * sizeof(SortItem));
		moved = ends[digit];
	}
	insertion_sort(items + moved, spare + moved, count - moved);
}
