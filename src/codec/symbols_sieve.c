/*
 * Searches strings of symbols for a literal without decoding them, by the shift-or algorithm with
 * one step for each code.
 *
 * Bit j of the state, counted from the top, is clear if the text ends in the literal's first j + 1
 * bytes. A match that ended within the last symbol has moved on by up to seven bits. A code's step
 * has the bits that its symbol sets, and at the bottom, where they do no harm, its length and
 * DOUBT.
 */
#include "codec/block.h"

#include "vector/select.h"
#include "vector/sieve.h"
#include "vector/simd.h"

#define TOP_BIT (UINT64CONST(1) << 63)
#define LENGTH_BITS 63

/* The code is an escape, or has a doubtful byte. Its string is let through. */
#define DOUBT 64

/* All strings are searched as one, with a verdict for each piece of this many codes. */
#define PIECE_CODES 16
#define ROUND_PIECES VECTOR_SIZE

#define MATCH_BITS(sieve)                                                                          \
	((UINT64CONST(0xFF) << 56) >> ((sieve)->literal.size - 1) % SIEVE_MAX_LITERAL)

void
symbols_prepare_sieve(const SymbolTable *table, TextSieve *sieve)
{
	uint64 mismatches[256];

	Assert(sieve->literal.size > 0 && sieve->literal.size <= SIEVE_MAX_LITERAL);
	for (int byte = 0; byte < 256; byte++)
		mismatches[byte] = ~(PG_UINT64_MAX >> sieve->literal.size);
	for (Size i = 0; i < sieve->literal.size; i++)
	{
		uint8 byte = sieve->literal.data[i];

		mismatches[byte] &= ~(TOP_BIT >> i);
		if (sieve->folded)
			mismatches[pg_ascii_toupper(byte)] &= ~(TOP_BIT >> i);
	}
	for (int code = 0; code < 256; code++)
	{
		int length = table->lengths[code];
		bool doubt = code == SYMBOL_ESCAPE;
		uint64 step = 0;

		for (int i = 0; i < length; i++)
		{
			uint8 byte = table->symbols[code] >> 8 * i;

			step = step >> 1 | mismatches[byte];
			doubt |= sieve->doubtful[byte];
		}
		sieve->steps[code] = step | (doubt ? DOUBT : 0) | length;
	}
}

typedef struct Search
{
	uint64 state;
	uint64 all_states; /* ANDed */
	uint64 all_steps;  /* ORed */
} Search;

#define SEARCH_FROM(state) ((Search){state, PG_UINT64_MAX, 0})

SIMD_INLINE void
search_step(Search *search, const TextSieve *sieve, uint8 code)
{
	uint64 step = sieve->steps[code];

	search->state = search->state >> (step & LENGTH_BITS) | step;
	search->all_states &= search->state;
	search->all_steps |= step;

	/* Left alone, the compiler puts off both sums, and runs out of registers. */
	__asm__("" : "+r"(search->all_states), "+r"(search->all_steps));
}

SIMD_INLINE bool
search_found(const Search *search, uint64 match_bits)
{
	return ((~search->all_states & match_bits) | (search->all_steps & DOUBT)) != 0;
}

SIMD_INLINE Search
search_codes(const TextSieve *sieve, const char *codes, Size count)
{
	Search search = SEARCH_FROM(PG_UINT64_MAX);

	for (Size at = 0; at < count; at++)
		search_step(&search, sieve, codes[at]);
	return search;
}

/* The state at a piece. A match has no more codes than bytes. */
SIMD_INLINE uint64
state_before(const TextSieve *sieve, const char *codes, Size piece)
{
	Size count = Min(piece * PIECE_CODES, sieve->literal.size);

	return search_codes(sieve, codes + piece * PIECE_CODES - count, count).state;
}

/* Each step waits for the one before, so two halves are searched side by side. */
SIMD_INLINE void
search_pieces(const TextSieve *sieve, const char *codes, Size first, Size count, bool *found)
{
	const uint64 match_bits = MATCH_BITS(sieve);
	Size half = (count + 1) / 2;
	Search front = {.state = state_before(sieve, codes, first)};
	Search back = {.state = state_before(sieve, codes, first + half)};

	codes += first * PIECE_CODES;
	for (Size piece = 0; piece < half; piece++, codes += PIECE_CODES)
	{
		front = SEARCH_FROM(front.state);
		back = SEARCH_FROM(back.state);
		for (int i = 0; i < PIECE_CODES; i++)
		{
			search_step(&front, sieve, codes[i]);
			search_step(&back, sieve, codes[half * PIECE_CODES + i]);
		}
		found[piece] = search_found(&front, match_bits);
		found[half + piece] = search_found(&back, match_bits);
	}
}

SIMD_INLINE void
block_sift_symbols_body(const Block *block, const TextSieve *sieve, RowBits *passing)
{
	int64 lengths[STREAM_CAPACITY];
	bool found[ROUND_PIECES];
	int count = block->count;

	*passing = (RowBits){0};
	block_decode_lengths(block, count, lengths);

	Size total = stream_sum_values(lengths, count);
	const char *codes = span_bytes(&block->rest, 0, total);
	Size pieces = (total + PIECE_CODES - 1) / PIECE_CODES;
	Size start = 0; /* of the row */
	int row = 0;

	for (Size first = 0; first < pieces; first += ROUND_PIECES)
	{
		Selection hits;

		selection_fill(&hits, (int) Min(pieces - first, ROUND_PIECES));
		search_pieces(sieve, codes, first, hits.count, found);
		select_passing(found, &hits, &hits);

		/* A match may span strings, so those in its piece are searched again, each alone. */
		foreach_row(hit, &hits)
		{
			Size from = (first + hit) * PIECE_CODES;

			while (row < count && start + lengths[row] <= from)
				start += lengths[row++];
			for (; row < count && start < from + PIECE_CODES; start += lengths[row++])
			{
				Search alone = search_codes(sieve, codes + start, lengths[row]);

				passing->words[row / 64] |= (uint64) search_found(&alone, MATCH_BITS(sieve))
				                            << row % 64;
			}
		}
	}
}

SIMD_KERNEL(void, block_sift_symbols,
            (const Block *block, const TextSieve *sieve, RowBits *passing),
            (block, sieve, passing));
