/*
 * Turns row masks into selections.
 */
#include "storage/row_mask.h"

#include "vector/simd.h"

uint64 *
row_mask_create(uint32 rows)
{
	return palloc0((BITS_WORDS(rows) + 2) * sizeof(uint64));
}

SIMD_INLINE uint32
count_words_body(const uint64 *words, Size count)
{
	uint32 bits = 0;

	for (Size i = 0; i < count; i++)
		bits += __builtin_popcountll(words[i]);
	return bits;
}

static SIMD_KERNEL(uint32, count_words, (const uint64 *words, Size count), (words, count));

uint32
row_mask_count(const uint64 *mask, uint32 first, uint32 end)
{
	Size from = Min(TYPEALIGN(64, first), end);
	Size to = Max(TYPEALIGN_DOWN(64, end), from);

	return bits_count(mask, first, from) + count_words(mask + from / 64, (to - from) / 64) +
	       bits_count(mask, to, end);
}

/* For each byte of a mask, the places of the rows that it leaves, and how many. */
typedef struct ByteRows
{
	uint16 rows[256][8];
	uint8 counts[256];
} ByteRows;

static const ByteRows *
byte_rows(void)
{
	static ByteRows table;

	if (table.counts[0] == 0)
		for (int byte = 0; byte < 256; byte++)
			for (int bit = 0; bit < 8; bit++)
				if (!(byte >> bit & 1))
					table.rows[byte][table.counts[byte]++] = bit;
	return &table;
}

void
row_mask_select(const uint64 *mask, uint32 start, int count, Selection *selection)
{
	Assert(count > 0 && count <= VECTOR_SIZE);
	typedef uint16 Lanes __attribute__((vector_size(16), aligned(2)));

	if (mask == NULL || bits_find(mask, start, start + count, true) == start + count)
	{
		selection_fill(selection, count);
		return;
	}

	const ByteRows *table = byte_rows();
	int selected = 0;

	for (int row = 0; row < count; row += 64)
	{
		const uint64 *words = &mask[(start + row) / 64];
		int shift = (int) (start % 64);
		uint64 word = shift == 0 ? words[0] : words[0] >> shift | words[1] << (64 - shift);

		if (count - row < 64)
			word |= PG_UINT64_MAX << (count - row);

		Lanes base = (Lanes){0} + (uint16) row;

#pragma GCC unroll 8
		for (int part = 0; part < 64; part += 8, word >>= 8, base += 8)
		{
			*(Lanes *) &selection->rows[selected] =
				*(const Lanes *) table->rows[word & 0xFF] + base;
			selected += table->counts[word & 0xFF];
		}
	}
	selection->count = selected;
}
