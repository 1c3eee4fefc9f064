/*
 * Decodes many strings of symbols as if they were one, straight to their places in the arena. A
 * spacer before each string's codes leaves room for its header. Every step is a loop of its own,
 * so that no branch depends on a string's length, and no load waits to learn where a store goes.
 */
#include "codec/block.h"

#include "vector/simd.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>
#endif

/* Loops take this many codes at a time, and run on past the last. */
#define STRIDE 32

/* Wherever it is, this much room holds a long header that is aligned. */
#define LONG_SPACER (VARHDRSZ + ALIGNOF_INT - 1)

#define SWEEP_CAPACITY (SWEEP_CODES + 1 + 2 * STRIDE)

typedef struct Sweep
{
	int count; /* of strings */
	Size spacer_size;
	uint16 spacers[VECTOR_SIZE + 4]; /* where each begins among the codes, and the last ends */
	uint8 codes[SWEEP_CAPACITY];
	uint8 sizes[SWEEP_CAPACITY];   /* of each code's text */
	uint16 starts[SWEEP_CAPACITY]; /* their running sum */
} Sweep;

#ifdef SIMD_HAVE_AVX2

#define LOAD(address) _mm256_loadu_si256((const __m256i *) (address))

/*
 * Codes that differ by 128 share a byte in eight tables of 16. A shuffle gives 0 for a negative
 * index, so with each table stored as its difference from the one before, the lookups add up.
 */
static SIMD_TARGET_AVX2 void
look_up_sizes_avx2(const SymbolTable *table, Size count, Sweep *sweep)
{
	__m256i tables[8];
	__m128i before = _mm_setzero_si128();

	for (int i = 0; i < 8; i++)
	{
		const __m128i *lengths = (const __m128i *) table->lengths + i;
		__m128i both = _mm_loadu_si128(lengths) | _mm_slli_epi16(_mm_loadu_si128(lengths + 8), 4);

		tables[i] = _mm256_broadcastsi128_si256(both ^ before);
		before = both;
	}
	for (Size at = 0; at < count; at += STRIDE)
	{
		__m256i codes = LOAD(sweep->codes + at);
		__m256i index = codes & _mm256_set1_epi8(127);
		__m256i both = _mm256_setzero_si256();

		for (int i = 0; i < 8; i++, index = _mm256_sub_epi8(index, _mm256_set1_epi8(16)))
			both ^= _mm256_shuffle_epi8(tables[i], index);
		_mm256_storeu_si256((__m256i *) (sweep->sizes + at),
		                    _mm256_blendv_epi8(both, _mm256_srli_epi16(both, 4), codes) &
		                        _mm256_set1_epi8(15));
	}
}

/* The sizes of 16 codes add up within a byte. */
static SIMD_TARGET_AVX2 void
add_up_sizes_avx2(Size count, Sweep *sweep)
{
	__m256i total = _mm256_setzero_si256();

	for (Size at = 0; at < count; at += 16)
	{
		__m128i sums = _mm_loadu_si128((const __m128i *) (sweep->sizes + at));

		sums = _mm_add_epi8(sums, _mm_slli_si128(sums, 1));
		sums = _mm_add_epi8(sums, _mm_slli_si128(sums, 2));
		sums = _mm_add_epi8(sums, _mm_slli_si128(sums, 4));
		sums = _mm_add_epi8(sums, _mm_slli_si128(sums, 8));
		_mm256_storeu_si256((__m256i *) (sweep->starts + at + 1),
		                    _mm256_add_epi16(total, _mm256_cvtepu8_epi16(sums)));
		total = _mm256_add_epi16(total, _mm256_broadcastw_epi16(_mm_srli_si128(sums, 15)));
	}
}

#else
#define look_up_sizes_avx2(table, count, sweep) pg_unreachable()
#define add_up_sizes_avx2(count, sweep) pg_unreachable()
#endif

/* Takes as many of the rows, from the one at `first` on, as fit. */
SIMD_INLINE void
gather_codes(const char *codes, const uint32 *offsets, Rows rows, int first, Sweep *sweep)
{
	Size used = 0;
	int i = first;
	Size from = offsets[rows_at(rows, i)];
	Size length = offsets[rows_at(rows, i) + 1] - from;

	for (; i < rows.count && used + length <= SWEEP_CODES; i++)
	{
		const uint32 *next = offsets + rows_at(rows, Min(i + 1, rows.count - 1));
		Size next_from = next[0];
		Size next_length = next[1] - next_from;

		sweep->spacers[i - first] = used;
		sweep->codes[used++] = 0;
		memcpy(sweep->codes + used, codes + from, STRIDE);
		if (unlikely(length > STRIDE))
			memmove(sweep->codes + used, codes + from, length);
		used += length;
		from = next_from;
		length = next_length;
	}
	sweep->count = i - first;
	for (int spare = 0; spare < 4; spare++)
		sweep->spacers[sweep->count + spare] = used;
	memset(sweep->codes + used, 0, STRIDE);
}

/* The next code from `at` on that stands for itself, or else a number from `count` on. */
static inline Size
find_literal(const Sweep *sweep, Size at, Size count)
{
	const uint8 *escape = at < count ? memchr(sweep->codes + at, SYMBOL_ESCAPE, count - at) : NULL;

	return escape != NULL ? (Size) (escape - sweep->codes) + 1 : count;
}

/* Finds where each code's text goes. Returns how many literals it has listed. */
SIMD_INLINE int
place_codes(const SymbolTable *table, Size count, Sweep *sweep, uint16 *literals)
{
	int nliterals = 0;

	if (simd_use_avx2)
		look_up_sizes_avx2(table, count + 1, sweep);
	else
		for (Size at = 0; at < count + 4; at++)
			sweep->sizes[at] = table->lengths[sweep->codes[at]];
	for (Size at = 0; (at = find_literal(sweep, at, count)) < count; at++)
	{
		sweep->sizes[at] = 1;
		literals[nliterals++] = at;
	}

	/* These come last, because after damage a string may end in an escape. */
	const uint8 spacer_size = sweep->spacer_size;
	Size nspacers = sweep->count;

	for (Size i = 0; i < nspacers; i += 4)
	{
		uint64 spacers = bytes_load64((const char *) (sweep->spacers + i));

		for (int j = 0; j < 4; j++)
			sweep->sizes[(uint16) (spacers >> 16 * j)] = spacer_size;
	}
	sweep->starts[0] = 0;
	if (simd_use_avx2)
		add_up_sizes_avx2(count + 1, sweep);
	else
		for (Size at = 0; at < count + 4; at++)
			sweep->starts[at + 1] = sweep->starts[at] + sweep->sizes[at];
	return nliterals;
}

/* Every symbol is stored whole, and the next one overwrites what it does not need. */
SIMD_INLINE void
write_symbols(const SymbolTable *table, Size count, const Sweep *sweep, char *text)
{
	uint64 starts = bytes_load64((const char *) sweep->starts);

#pragma GCC unroll 2
	for (Size at = 0; at < count; at += 4)
	{
		uint64 next_starts = bytes_load64((const char *) (sweep->starts + at + 4));
		uint64 symbols[4];

		for (int i = 0; i < 4; i++)
			symbols[i] = table->symbols[sweep->codes[at + i]];
		for (int i = 0; i < 4; i++)
			bytes_store64(text + (uint16) (starts >> 16 * i), symbols[i]);
		starts = next_starts;
	}
}

/*
 * Gives the strings, which are the rows from the one at `first` on, their headers and lanes. False
 * if the spacers are too small for one.
 */
SIMD_INLINE bool
write_headers(const Sweep *sweep, Rows rows, Size first, Lanes *out)
{
	char *arena = out->arena->data;
	int64 *lanes = out->values;
	Size base = out->arena->used;
	Size spacer_size = sweep->spacer_size;
	Size start = base;

	for (Size i = 0, count = sweep->count; i < count; i++)
	{
		Size end = base + sweep->starts[sweep->spacers[i + 1]];
		Size data = start + spacer_size;
		Size header = data - VARHDRSZ_SHORT;

		if (likely(end - header <= VARATT_SHORT_MAX))
			SET_VARSIZE_SHORT(arena + header, end - header);
		else if (spacer_size < LONG_SPACER)
			return false;
		else
		{
			header = INTALIGN(start);
			memmove(arena + header + VARHDRSZ, arena + data, end - data);
			SET_VARSIZE(arena + header, VARHDRSZ + end - data);
		}
		lanes[rows.list != NULL ? rows.list[first + i] : first + i] = (int64) header;
		start = end;
	}
	out->arena->used = start;
	return true;
}

/* Short headers are hoped for, until a string has to be decoded again. */
SIMD_INLINE void
sweep_rows(const SymbolTable *table, const char *codes, const uint32 *offsets, Rows rows,
           Lanes *out)
{
	uint16 literals[SWEEP_CAPACITY / 2];
	Sweep sweep;

	sweep.spacer_size = VARHDRSZ_SHORT;
	for (int first = 0; first < rows.count;)
	{
		gather_codes(codes, offsets, rows, first, &sweep);

		Size count = sweep.spacers[sweep.count];
		int nliterals = place_codes(table, count, &sweep, literals);
		char *text = buffer_reserve(out->arena, sweep.starts[count]);

		write_symbols(table, count, &sweep, text);
		for (int i = 0; i < nliterals; i++)
			text[sweep.starts[literals[i]]] = (char) sweep.codes[literals[i]];
		if (write_headers(&sweep, rows, first, out))
			first += sweep.count;
		else
			sweep.spacer_size = LONG_SPACER;
	}
}

SIMD_INLINE void
block_sweep_symbols_body(const Block *block, Rows rows, Lanes *out)
{
	uint32 offsets[VECTOR_SIZE + 1];
	int end = rows_at(rows, rows.count - 1) + 1;
	uint32 total = 0;

	offsets[0] = 0;
#pragma GCC unroll 4
	for (int row = 0; row < end; row++)
		offsets[row + 1] = total += out->values[row];

	const char *codes = span_bytes(&block->rest, 0, total);

	if (rows.list == NULL)
		sweep_rows(block->symbols, codes, offsets, (Rows){NULL, rows.count}, out);
	else
		sweep_rows(block->symbols, codes, offsets, rows, out);
}

SIMD_KERNEL(void, block_sweep_symbols, (const Block *block, Rows rows, Lanes *out),
            (block, rows, out));
