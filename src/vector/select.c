/*
 * Kernels that narrow a selection. They first mark the rows that pass in a bitmap, 32 at a time if
 * the rows are contiguous or have few gaps, and then move the marked ones together, 8 at a time.
 */
#include "vector/select.h"

#include "vector/bits.h"
#include "vector/byte_string.h"
#include "vector/simd.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>
#endif

/* Fewer rows than this are moved one by one. */
#define FEW_ROWS 12

#define MARK_WORDS (VECTOR_SIZE / 32)
#define REGISTER_BITS 256

/* Lanes that rise by less than this for each row are taken to be sorted. */
#define NEAR_STEP 12

typedef enum LaneTest
{
	TEST_RANGE,
	TEST_GREATER,
	TEST_EQUAL,
	TEST_FLAG,
	TEST_CODE,
	TEST_BIT,
	TEST_NEAR_BIT /* the same, where neighbouring rows are likely to have close lanes */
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
		case TEST_NEAR_BIT:
		{
			uint64 offset = Min((uint64) test->left[row] - test->min, test->width);

			return test->bitmap[offset / 64] >> (offset % 64) & 1;
		}
		default:
			return (test->bits & 1U << test->codes[row]) != 0;
	}
}

#ifdef SIMD_HAVE_AVX2

/* For each mask, the shuffle that moves those of eight numbers to the front whose bits are set. */
static uint16 mask_shuffles[256][8] pg_attribute_aligned(16);

void
select_init(void)
{
	for (int mask = 0; mask < 256; mask++)
		for (int bit = 0, kept = 0; bit < 8; bit++)
			if (mask >> bit & 1)
				mask_shuffles[mask][kept++] = 2 * bit | (2 * bit + 1) << 8;
}

#define LOAD(address) _mm256_loadu_si256((const __m256i *) (address))

/* Each verdict is the sign of its lane. That of TEST_RANGE is the opposite. */
SIMD_INLINE SIMD_TARGET_AVX2 __m256i
test_four(LaneTest kind, const Test *test, Size row)
{
	const uint64 sign = UINT64CONST(1) << 63;
	__m256i left = LOAD(test->left + row);

	if (kind == TEST_GREATER)
		return _mm256_cmpgt_epi64(left, LOAD(test->right + row));
	if (kind == TEST_EQUAL)
		return _mm256_cmpeq_epi64(left, LOAD(test->right + row));

	/* There is no unsigned comparison, so both sides have their signs flipped. */
	return _mm256_cmpgt_epi64(
		_mm256_add_epi64(left, _mm256_set1_epi64x((int64) (sign - test->min))),
		_mm256_set1_epi64x((int64) (sign + test->width)));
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

/* One load serves if the places lie within eight of the first. */
SIMD_INLINE SIMD_TARGET_AVX2 __m256i
load_near_words(const uint64 *bitmap, __m256i places)
{
	__m128i low = _mm256_castsi256_si128(places);
	__m256i distances = _mm256_sub_epi32(places, _mm256_broadcastd_epi32(low));

	if (unlikely(!_mm256_testz_si256(distances, _mm256_set1_epi32(~7))))
		return load_words(bitmap, places);
	return _mm256_permutevar8x32_epi32(
		LOAD((const char *) bitmap + sizeof(uint32) * (uint32) _mm_cvtsi128_si32(low)), distances);
}

SIMD_INLINE SIMD_TARGET_AVX2 __m256i
test_eight_bits(LaneTest kind, const Test *test, Size row)
{
	__m256i min = _mm256_set1_epi64x((int64) test->min);
	__m256 first = (__m256) _mm256_sub_epi64(LOAD(test->left + row), min);
	__m256 second = (__m256) _mm256_sub_epi64(LOAD(test->left + row + 4), min);
	__m256i low = (__m256i) _mm256_shuffle_ps(first, second, _MM_SHUFFLE(2, 0, 2, 0));
	__m256i high = (__m256i) _mm256_shuffle_ps(first, second, _MM_SHUFFLE(3, 1, 3, 1));
	__m256i offsets = _mm256_min_epu32(low, _mm256_set1_epi32((int) test->width));
	__m256i places = _mm256_srli_epi32(offsets, 5);
	__m256i words = kind == TEST_NEAR_BIT ? load_near_words(test->bitmap, places)
	                : test->width < REGISTER_BITS
	                    ? _mm256_permutevar8x32_epi32(LOAD(test->bitmap), places)
	                    : load_words(test->bitmap, places);
	__m256i bits = _mm256_sllv_epi32(words, _mm256_andnot_si256(offsets, _mm256_set1_epi32(31)));

	return _mm256_and_si256(bits, _mm256_cmpeq_epi32(high, _mm256_setzero_si256()));
}

/* The same in lanes of 32 bits. Those of wider values come in the order 0, 1, 4, 5, 2, 3, 6, 7. */
SIMD_INLINE SIMD_TARGET_AVX2 __m256i
test_eight(LaneTest kind, const Test *test, Size row)
{
	if (kind == TEST_BIT || kind == TEST_NEAR_BIT)
		return test_eight_bits(kind, test, row);
	if (kind == TEST_CODE)
		return _mm256_slli_epi32(
			_mm256_srlv_epi32(_mm256_set1_epi32((int) test->bits), LOAD(test->codes + row)), 31);
	return (__m256i) _mm256_shuffle_ps((__m256) test_four(kind, test, row),
	                                   (__m256) test_four(kind, test, row + 4), 0xDD);
}

SIMD_INLINE SIMD_TARGET_AVX2 uint32
test_word(LaneTest kind, const Test *test, Size row)
{
	if (kind == TEST_FLAG)
		return _mm256_movemask_epi8(_mm256_slli_epi16(LOAD(test->flags + row), 7));

	__m256i signs = _mm256_packs_epi16(
		_mm256_packs_epi32(test_eight(kind, test, row), test_eight(kind, test, row + 8)),
		_mm256_packs_epi32(test_eight(kind, test, row + 16), test_eight(kind, test, row + 24)));
	__m128i low = _mm256_castsi256_si128(signs);
	__m128i high = _mm256_extracti128_si256(signs, 1);
	__m128i front =
		kind == TEST_CODE ? _mm_unpacklo_epi32(low, high) : _mm_unpacklo_epi16(low, high);
	__m128i back =
		kind == TEST_CODE ? _mm_unpackhi_epi32(low, high) : _mm_unpackhi_epi16(low, high);
	uint32 word = _mm_movemask_epi8(front) | (uint32) _mm_movemask_epi8(back) << 16;

	return kind == TEST_RANGE ? ~word : word;
}

/* Marks which of 32 or more rows, from `first` on, pass. Returns whether any does. */
SIMD_INLINE SIMD_TARGET_AVX2 bool
mark_span(LaneTest kind, const Test *test, Size first, Size count, uint32 *marks)
{
	uint32 flip = test->want ? 0 : PG_UINT32_MAX;
	uint32 any = 0;

	for (Size word = 0; word < count / 32; word++)
		any |= marks[word] = test_word(kind, test, first + 32 * word) ^ flip;
	if (count % 32 != 0)
		any |= marks[count / 32] =
			(test_word(kind, test, first + count - 32) ^ flip) >> (32 - count % 32);
	return any != 0;
}

/* Moves those of `count` numbers that are marked to `out`. With no `numbers`, they count from 0. */
SIMD_INLINE SIMD_TARGET_AVX2 int
keep_marked(const char *marks, const uint16 *numbers, Size count, uint16 *out)
{
	__m128i counted = _mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7);
	uint16 *next = out;

	for (Size first = 0; first < count; first += 32)
	{
		uint64 word = _bzhi_u32(bytes_load32(marks + first / 8), Min(count - first, 32));

		for (Size i = 0; i < 32; i += 8)
		{
			uint64 mask = word >> i & 255;
			__m128i eight = numbers != NULL
			                    ? _mm_loadu_si128((const __m128i *) (numbers + first + i))
			                    : counted;

			_mm_storeu_si128((__m128i *) next,
			                 _mm_shuffle_epi8(eight, *(const __m128i *) mask_shuffles[mask]));
			next += __builtin_popcountll(mask);
			counted = _mm_add_epi16(counted, _mm_set1_epi16(8));
		}
	}
	return (int) (next - out);
}

/* The same for few marks. It takes four at a time, whether or not there are as many. */
SIMD_INLINE SIMD_TARGET_AVX2 int
keep_few_marked(const char *marks, const uint16 *numbers, Size count, uint16 *out)
{
	uint16 *next = out;

	for (Size first = 0; first < count; first += 64)
	{
		uint64 word = _bzhi_u64(bytes_load64(marks + first / 8), Min(count - first, 64));
		uint16 *end = next + __builtin_popcountll(word);

		do
		{
			uint16 four[4];

			for (int i = 0; i < 4; i++, word &= word - 1)
				four[i] = numbers[first + _tzcnt_u64(word) % 64];
			for (int i = 0; i < 4; i++)
				((volatile uint16 *) next)[i] = four[i];
			next += 4;
		} while (next < end);
		next = end;
	}
	return (int) (next - out);
}

/* The marks go by the rows' places in the selection. */
static SIMD_TARGET_AVX2 void
select_marked(const void *marks, const Selection *rows, Selection *out)
{
	const char *bitmap = marks;
	Size count = rows->count;
	Size marked = 0;

	for (Size first = 0; first < count; first += 64)
		marked += __builtin_popcountll(
			_bzhi_u64(bytes_load64(bitmap + first / 8), Min(count - first, 64)));
	if (marked == count)
		selection_assign(out, rows);
	else if (marked == 0)
		out->count = 0;
	else if (marked * 20 < count)
		out->count = keep_few_marked(bitmap, rows->rows, count, out->rows);
	else
		out->count = keep_marked(bitmap, rows->rows, count, out->rows);
}

/* The test's arrays go by the rows' places in the selection, and have room for VECTOR_SIZE. */
SIMD_INLINE SIMD_TARGET_AVX2 void
select_by_place(LaneTest kind, const Test *test, const Selection *rows, Selection *out)
{
	uint32 marks[MARK_WORDS];

	for (int first = 0, count = rows->count; first < count; first += 32)
		marks[first / 32] = test_word(kind, test, first);
	select_marked(marks, rows, out);
}

static SIMD_TARGET_AVX2 void
select_passing_avx2(const bool *passes, const Selection *rows, Selection *out)
{
	select_by_place(TEST_FLAG, &(Test){.flags = passes}, rows, out);
}

static SIMD_TARGET_AVX2 void
select_codes_by_place_avx2(const uint32 *codes, uint32 bits, const Selection *rows, Selection *out)
{
	select_by_place(TEST_CODE, &(Test){.codes = codes, .bits = bits}, rows, out);
}

static SIMD_TARGET_AVX2 int
select_bits_avx2(const char *bitmap, int count, uint16 *out)
{
	return keep_marked(bitmap, NULL, count, out);
}

/* `spanned` has a mark for every row from `first` to the selection's last, and slack. */
static SIMD_TARGET_AVX2 void
select_with_gaps(const char *spanned, Size first, const Selection *rows, Selection *out)
{
	uint32 marks[MARK_WORDS] = {0};
	Size count = rows->count;

	for (Size at = 0; at < count; at += 8)
	{
		const uint16 *eight = rows->rows + at;
		Size bit = eight[0] - first;
		unsigned mask = 0;

		if (likely(at + 8 <= count && eight[7] - eight[0] < 32))
		{
			uint64 window = bytes_load64(spanned + bit / 8) >> bit % 8;
			__m256i shifts =
				_mm256_sub_epi32(_mm256_set1_epi32(eight[0] + 31),
			                     _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *) eight)));

			mask = _mm256_movemask_ps(
				(__m256) _mm256_sllv_epi32(_mm256_set1_epi32((int) window), shifts));
		}
		else
			for (Size i = 0; i < Min(8, count - at); i++)
				mask |= ((uint8) spanned[(eight[i] - first) / 8] >> (eight[i] - first) % 8 & 1)
				        << i;
		((uint8 *) marks)[at / 8] = mask;
	}
	select_marked(marks, rows, out);
}

SIMD_INLINE SIMD_TARGET_AVX2 void
select_dense(LaneTest kind, const Test *test, const Selection *rows, Selection *out)
{
	uint32 marks[MARK_WORDS + 2];

	if (!mark_span(kind, test, rows->rows[0], selection_span(rows), marks))
		out->count = 0;
	else if (selection_is_contiguous(rows))
		select_marked(marks, rows, out);
	else
		select_with_gaps((const char *) marks, rows->rows[0], rows, out);
}

#else
#define select_dense(kind, test, rows, out) pg_unreachable()
#define select_marked(marks, rows, out) pg_unreachable()
#define select_with_gaps(spanned, first, rows, out) pg_unreachable()
#define select_passing_avx2(passes, rows, out) pg_unreachable()
#define select_codes_by_place_avx2(codes, bits, rows, out) pg_unreachable()
#define select_bits_avx2(bitmap, count, out) 0
#endif

void
select_passing(const bool *passes, const Selection *rows, Selection *out)
{
	int count = rows->count;
	int kept = 0;

	if (simd_use_avx2 && count >= FEW_ROWS)
	{
		select_passing_avx2(passes, rows, out);
		return;
	}
	for (int i = 0; i < count; i++)
	{
		out->rows[kept] = rows->rows[i];
		kept += passes[i];
	}
	out->count = kept;
}

void
select_by_bits(const RowBits *bits, const Selection *rows, Selection *out)
{
	if (!simd_use_avx2 || rows->count < 32 || !selection_is_dense(rows))
		SELECT_WHERE(row, rows, out, bits_test(bits->words, row));
	else if (rows->rows[rows->count - 1] == rows->count - 1)
		select_marked(bits->words, rows, out);
	else
		select_with_gaps((const char *) bits->words, 0, rows, out);
}

int
select_bits(const char *bitmap, int count, uint16 *out)
{
	int kept = 0;

	if (simd_use_avx2)
		return select_bits_avx2(bitmap, count, out);
	for (int first = 0; first < count; first += 32)
		for (uint32 word =
		         bytes_load32(bitmap + first / 8) & PG_UINT32_MAX >> (32 - Min(count - first, 32));
		     word != 0; word &= word - 1)
			out[kept++] = first + __builtin_ctz(word);
	return kept;
}

#define DEFINE_SELECT(name, kind)                                                                  \
	static SIMD_TARGET_AVX2 void name##_avx2(const Test *test, const Selection *rows,              \
	                                         Selection *out)                                       \
	{                                                                                              \
		const Test own = *test; /* which no store can change */                                    \
                                                                                                   \
		if (rows->count >= 32 && selection_span(rows) <= 2 * rows->count)                          \
			select_dense(kind, &own, rows, out);                                                   \
		else                                                                                       \
			SELECT_WHERE(row, rows, out, test_row(kind, &own, row) == own.want);                   \
	}                                                                                              \
	static void name(const Test *test, const Selection *rows, Selection *out)                      \
	{                                                                                              \
		if (simd_use_avx2)                                                                         \
			name##_avx2(test, rows, out);                                                          \
		else                                                                                       \
			SELECT_WHERE(row, rows, out, test_row(kind, test, row) == test->want);                 \
	}

DEFINE_SELECT(run_range, TEST_RANGE)
DEFINE_SELECT(run_greater, TEST_GREATER)
DEFINE_SELECT(run_equal, TEST_EQUAL)
DEFINE_SELECT(run_flag, TEST_FLAG)
DEFINE_SELECT(run_code, TEST_CODE)
DEFINE_SELECT(run_bit, TEST_BIT)
DEFINE_SELECT(run_near_bit, TEST_NEAR_BIT)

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
select_codes_by_place(const uint32 *codes, uint32 bits, const Selection *rows, Selection *out)
{
	bool passes[VECTOR_SIZE];

	if (simd_use_avx2)
	{
		select_codes_by_place_avx2(codes, bits, rows, out);
		return;
	}
	for (int i = 0; i < rows->count; i++)
		passes[i] = bits >> codes[i] & 1;
	select_passing(passes, rows, out);
}

static bool
lanes_seem_sorted(const int64 *lanes, const Selection *rows)
{
	for (int quarter = 0; quarter < 4; quarter++)
	{
		int from = rows->rows[(rows->count - 1) * quarter / 4];
		int to = rows->rows[(rows->count - 1) * (quarter + 1) / 4];

		if ((uint64) lanes[to] - lanes[from] >= (uint64) (to - from) * NEAR_STEP)
			return false;
	}
	return true;
}

void
select_in_bitmap(const int64 *lanes, int64 min, const uint64 *bitmap, uint32 length,
                 const Selection *rows, Selection *out)
{
	Test test = {.left = lanes, .min = min, .width = length, .bitmap = bitmap, .want = true};

	if (length >= REGISTER_BITS && rows->count > 0 && lanes_seem_sorted(lanes, rows))
		run_near_bit(&test, rows, out);
	else
		run_bit(&test, rows, out);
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
