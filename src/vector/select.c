/*
 * Kernels that narrow a selection. Contiguous rows are tested eight at a time, and a table turns
 * the eight verdicts into row numbers. Rows with few gaps, as deletes leave them, are tested gaps
 * and all. Other rows go through a loop without branches.
 */
#include "vector/select.h"

#include "vector/simd.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>
#endif

typedef enum LaneTest
{
	TEST_RANGE,
	TEST_GREATER,
	TEST_EQUAL,
	TEST_FLAG,
	TEST_CODE,
	TEST_BIT
} LaneTest;

typedef struct Test
{
	const int64 *left;
	const int64 *right;
	uint64 min;
	uint64 width;
	const bool *flags;
	const uint32 *codes;
	uint32 bits;
	const uint64 *bitmap;
	bool want;
} Test;

SIMD_INLINE bool
test_row(LaneTest kind, const Test *test, int row)
{
	switch (kind)
	{
		case TEST_RANGE:
			return (uint64) test->left[row] - test->min <= test->width;
		case TEST_GREATER:
			return test->left[row] > test->right[row];
		case TEST_EQUAL:
			return test->left[row] == test->right[row];
		case TEST_FLAG:
			return test->flags[row];
		case TEST_BIT:
		{
			uint64 offset = Min((uint64) test->left[row] - test->min, test->width);

			return test->bitmap[offset / 64] >> (offset % 64) & 1;
		}
		default:
			return test->bits >> test->codes[row] & 1;
	}
}

/* Tests the rows from position `from` on, when `kept` rows are in `out` already. */
SIMD_INLINE void
select_rest(LaneTest kind, Test test, const Selection *rows, Size from, Size kept, Selection *out)
{
	Size count = rows->count;

#pragma GCC unroll 4
	for (Size i = from; i < count; i++)
	{
		int row = rows->rows[i];

		out->rows[kept] = row;
		kept += test_row(kind, &test, row) == test.want;
	}
	out->count = (int) kept;
}

#ifdef SIMD_HAVE_AVX2

/* The positions of the bits that are set in a mask, one in each byte. */
#define PLACE(mask, bit)                                                                           \
	((uint64) (((mask) >> (bit) &1) * (bit)) << 8 * __builtin_popcount((mask) & ((1 << (bit)) - 1)))
#define PLACES_1(m)                                                                                \
	(PLACE(m, 1) | PLACE(m, 2) | PLACE(m, 3) | PLACE(m, 4) | PLACE(m, 5) | PLACE(m, 6) |           \
	 PLACE(m, 7))
#define PLACES_4(m) PLACES_1(m), PLACES_1((m) + 1), PLACES_1((m) + 2), PLACES_1((m) + 3)
#define PLACES_16(m) PLACES_4(m), PLACES_4((m) + 4), PLACES_4((m) + 8), PLACES_4((m) + 12)
#define PLACES_64(m) PLACES_16(m), PLACES_16((m) + 16), PLACES_16((m) + 32), PLACES_16((m) + 48)

static const uint64 mask_places[256] = {PLACES_64(0), PLACES_64(64), PLACES_64(128),
                                        PLACES_64(192)};

#define LOAD(address) _mm256_loadu_si256((const __m256i *) (address))

SIMD_INLINE SIMD_TARGET_AVX2 unsigned
test_four(LaneTest kind, const Test *test, int row)
{
	const uint64 sign = UINT64CONST(1) << 63;
	__m256i left = LOAD(test->left + row);

	if (kind == TEST_GREATER)
		return _mm256_movemask_pd((__m256d) _mm256_cmpgt_epi64(left, LOAD(test->right + row)));
	if (kind == TEST_EQUAL)
		return _mm256_movemask_pd((__m256d) _mm256_cmpeq_epi64(left, LOAD(test->right + row)));

	/* There is no unsigned comparison, so both sides have their signs flipped. */
	__m256i distance = _mm256_add_epi64(left, _mm256_set1_epi64x((int64) (sign - test->min)));
	__m256i width = _mm256_set1_epi64x((int64) (sign + test->width));

	return _mm256_movemask_pd((__m256d) _mm256_cmpgt_epi64(distance, width)) ^ 15;
}

/* Many processors gather more slowly than this. The places are best taken apart through memory. */
SIMD_INLINE SIMD_TARGET_AVX2 __m256i
load_words(const uint64 *bitmap, __m256i places)
{
	typedef int32 __attribute__((may_alias)) Word;
	const Word *words = (const Word *) bitmap;
	volatile union
	{
		__m256i all;
		uint32 at[8];
	} stored;

	stored.all = places;
	return _mm256_setr_epi32(words[stored.at[0]], words[stored.at[1]], words[stored.at[2]],
	                         words[stored.at[3]], words[stored.at[4]], words[stored.at[5]],
	                         words[stored.at[6]], words[stored.at[7]]);
}

SIMD_INLINE SIMD_TARGET_AVX2 unsigned
test_eight_bits(const Test *test, int row)
{
	__m256i min = _mm256_set1_epi64x((int64) test->min);
	__m256 first = (__m256) _mm256_sub_epi64(LOAD(test->left + row), min);
	__m256 second = (__m256) _mm256_sub_epi64(LOAD(test->left + row + 4), min);
	__m256i low = (__m256i) _mm256_shuffle_ps(first, second, _MM_SHUFFLE(2, 0, 2, 0));
	__m256i high = (__m256i) _mm256_shuffle_ps(first, second, _MM_SHUFFLE(3, 1, 3, 1));
	__m256i offsets = _mm256_min_epu32(low, _mm256_set1_epi32((int) test->width));
	__m256i places = _mm256_srli_epi32(offsets, 5);
	__m256i words = test->width < SELECT_MIN_BITMAP_WORDS * 64
	                    ? _mm256_permutevar8x32_epi32(LOAD(test->bitmap), places)
	                    : load_words(test->bitmap, places);
	__m256i bits = _mm256_sllv_epi32(words, _mm256_andnot_si256(offsets, _mm256_set1_epi32(31)));

	bits = _mm256_and_si256(bits, _mm256_cmpeq_epi32(high, _mm256_setzero_si256()));

	/* The shuffles have swapped the two pairs of rows in the middle. */
	return _mm256_movemask_ps((__m256) _mm256_permute4x64_epi64(bits, _MM_SHUFFLE(3, 1, 2, 0)));
}

SIMD_INLINE SIMD_TARGET_AVX2 unsigned
test_eight(LaneTest kind, const Test *test, int row)
{
	if (kind == TEST_BIT)
		return test_eight_bits(test, row);
	if (kind == TEST_FLAG)
		return _mm_movemask_epi8(
			_mm_slli_epi16(_mm_loadl_epi64((const __m128i *) (test->flags + row)), 7));
	if (kind == TEST_CODE)
	{
		__m256i bits =
			_mm256_srlv_epi32(_mm256_set1_epi32((int) test->bits), LOAD(test->codes + row));

		return _mm256_movemask_ps((__m256) _mm256_slli_epi32(bits, 31));
	}
	return test_four(kind, test, row) | test_four(kind, test, row + 4) << 4;
}

SIMD_INLINE SIMD_TARGET_AVX2 void
select_contiguous(LaneTest kind, Test test, const Selection *rows, Selection *out)
{
	int first = rows->rows[0];
	int whole = rows->count & ~7;
	unsigned flip = test.want ? 0 : 255;
	__m128i base = _mm_set1_epi16((int16) first);
	Size kept = 0;

	for (int row = first; row < first + whole; row += 8)
	{
		unsigned mask = test_eight(kind, &test, row) ^ flip;
		__m128i places = _mm_cvtepu8_epi16(_mm_loadl_epi64((const __m128i *) &mask_places[mask]));

		_mm_storeu_si128((__m128i *) (out->rows + kept), _mm_add_epi16(places, base));
		kept += __builtin_popcount(mask);
		base = _mm_add_epi16(base, _mm_set1_epi16(8));
	}
	select_rest(kind, test, rows, whole, kept, out);
}

static inline uint64
verdict_window(const uint8 *verdicts, int row)
{
	uint64 window;

	memcpy(&window, verdicts + row / 8, sizeof(window));
	return window >> (row % 8);
}

/* Tests every row from the first to the last, and looks the verdicts up eight rows at a time. */
SIMD_INLINE SIMD_TARGET_AVX2 void
select_with_gaps(LaneTest kind, Test test, const Selection *rows, Selection *out)
{
	uint8 verdicts[VECTOR_SIZE / 8 + sizeof(uint64)] = {0};
	int end = (rows->rows[rows->count - 1] + 1) & ~7;
	Size count = rows->count;
	Size kept = 0;
	Size i = 0;

	for (int row = rows->rows[0] & ~7; row < end; row += 8)
		verdicts[row / 8] = test_eight(kind, &test, row) ^ (test.want ? 0 : 255);

	/* Few rows pass a selective test, so skip to the first that does. */
	int passing = 0;

	while (passing < end && verdict_window(verdicts, passing) == 0)
		passing += 64;
	for (Size step = VECTOR_SIZE / 2; step >= 8; step /= 2)
		i += i + step <= count && rows->rows[i + step - 1] < Min(passing, end) ? step : 0;
	for (; i + 8 <= count && rows->rows[i + 7] < end && rows->rows[i + 7] - rows->rows[i] < 32;
	     i += 8)
	{
		__m128i eight = _mm_loadu_si128((const __m128i *) (rows->rows + i));
		int first = rows->rows[i];
		uint64 window = verdict_window(verdicts, first);
		__m256i shifts =
			_mm256_sub_epi32(_mm256_set1_epi32(first + 31), _mm256_cvtepu16_epi32(eight));
		__m256i bits = _mm256_sllv_epi32(_mm256_set1_epi32((int) window), shifts);
		unsigned mask = _mm256_movemask_ps((__m256) bits);
		__m128i places = _mm_cvtepu8_epi16(_mm_loadl_epi64((const __m128i *) &mask_places[mask]));
		__m128i bytes =
			_mm_add_epi16(_mm_mullo_epi16(places, _mm_set1_epi16(0x0202)), _mm_set1_epi16(0x0100));

		_mm_storeu_si128((__m128i *) (out->rows + kept), _mm_shuffle_epi8(eight, bytes));
		kept += __builtin_popcount(mask);
	}
	select_rest(kind, test, rows, i, kept, out);
}

#else
#define select_with_gaps(kind, test, rows, out) select_rest(kind, test, rows, 0, 0, out)
#define select_contiguous(kind, test, rows, out) select_rest(kind, test, rows, 0, 0, out)
#endif

#define DEFINE_SELECT(name, kind)                                                                  \
	static SIMD_TARGET_AVX2 void name##_avx2(const Test *test, const Selection *rows,              \
	                                         Selection *out)                                       \
	{                                                                                              \
		if (selection_is_contiguous(rows))                                                         \
			select_contiguous(kind, *test, rows, out);                                             \
		else                                                                                       \
			select_with_gaps(kind, *test, rows, out);                                              \
	}                                                                                              \
	static void name(const Test *test, const Selection *rows, Selection *out)                      \
	{                                                                                              \
		if (simd_use_avx2 && rows->count >= 8 && selection_span(rows) <= 2 * rows->count)          \
			name##_avx2(test, rows, out);                                                          \
		else                                                                                       \
			select_rest(kind, *test, rows, 0, 0, out);                                             \
	}

DEFINE_SELECT(run_range, TEST_RANGE)
DEFINE_SELECT(run_greater, TEST_GREATER)
DEFINE_SELECT(run_equal, TEST_EQUAL)
DEFINE_SELECT(run_flag, TEST_FLAG)
DEFINE_SELECT(run_code, TEST_CODE)
DEFINE_SELECT(run_bit, TEST_BIT)

void
select_range(const Vector *vector, LaneRange range, bool want, const Selection *rows,
             Selection *out)
{
	LaneRange known = {PG_INT64_MIN, PG_INT64_MAX};

	if (vector->has_range)
		known = (LaneRange){vector->min, vector->max};
	range = (LaneRange){Max(range.min, known.min), Min(range.max, known.max)};

	bool none = range.min > range.max;

	if (!none && !range_covers(range, known))
		run_range(&(Test){.left = vector->integers,
		                  .min = (uint64) range.min,
		                  .width = (uint64) (range.max - range.min),
		                  .want = want},
		          rows, out);
	else if (none == want)
		out->count = 0;
	else
		selection_assign(out, rows);
}

void
select_compared(const int64 *left, Comparison comparison, const int64 *right, const Selection *rows,
                Selection *out)
{
	if (comparison == COMPARE_EQUAL || comparison == COMPARE_UNEQUAL)
		run_equal(&(Test){.left = left, .right = right, .want = comparison == COMPARE_EQUAL}, rows,
		          out);
	else if (comparison == COMPARE_GREATER || comparison == COMPARE_AT_MOST)
		run_greater(&(Test){.left = left, .right = right, .want = comparison == COMPARE_GREATER},
		            rows, out);
	else
		run_greater(&(Test){.left = right, .right = left, .want = comparison == COMPARE_LESS}, rows,
		            out);
}

void
select_flagged(const bool *flags, bool want, const Selection *rows, Selection *out)
{
	run_flag(&(Test){.flags = flags, .want = want}, rows, out);
}

void
select_codes(const uint32 *codes, uint32 bits, const Selection *rows, Selection *out)
{
	run_code(&(Test){.codes = codes, .bits = bits, .want = true}, rows, out);
}

void
select_in_bitmap(const int64 *lanes, int64 min, const uint64 *bitmap, uint32 length,
                 const Selection *rows, Selection *out)
{
	run_bit(&(Test){.left = lanes, .min = min, .width = length, .bitmap = bitmap, .want = true},
	        rows, out);
}

const Selection *
select_not_null(const Vector *vector, const Selection *rows, Selection *out)
{
	if (vector->nulls == NULL)
		return rows;
	select_flagged(vector->nulls, false, rows, out);
	return out;
}

void
select_others(const Selection *removed, const Selection *rows, Selection *out)
{
	if (removed->count == 0)
		selection_assign(out, rows);
	else if (removed->count == rows->count)
		out->count = 0;
	else
	{
		bool flags[VECTOR_SIZE] = {0};

		foreach_row(row, removed)
			flags[row] = true;
		select_flagged(flags, false, rows, out);
	}
}
