/*
 * Comparison, length and substrings of strings.
 */
#include "vector/text.h"

#include "vector/simd.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>
#endif

#define IS_CONTINUATION(byte) ((int8) (byte) < -64)

SIMD_INLINE bool
bytes_satisfy(Bytes a, Comparison comparison, Bytes b)
{
	if (comparison == COMPARE_EQUAL || comparison == COMPARE_UNEQUAL)
		return bytes_equal(a, b) == (comparison == COMPARE_EQUAL);

	int order = memcmp(a.start, b.start, Min(a.length, b.length));

	return comparison_holds(comparison,
	                        order != 0 ? order : (a.length > b.length) - (a.length < b.length));
}

void
text_select_compared(const Vector *left, Comparison comparison, const Vector *right, bool padded,
                     const Selection *rows, Selection *out)
{
	LaneBuffer buffers[2];
	const Datum *a = lanes_flatten(left, rows, &buffers[0])->datums;
	int kept = 0;

	if (right->form == VECTOR_CONSTANT)
	{
		Bytes b = text_bytes(right->datums[0], padded);

		foreach_row(row, rows)
		{
			out->rows[kept] = row;
			kept += bytes_satisfy(text_bytes(a[row], padded), comparison, b);
		}
	}
	else
	{
		const Datum *b = lanes_flatten(right, rows, &buffers[1])->datums;

		foreach_row(row, rows)
		{
			out->rows[kept] = row;
			kept +=
				bytes_satisfy(text_bytes(a[row], padded), comparison, text_bytes(b[row], padded));
		}
	}
	out->count = kept;
}

static Size
count_continuations(const char *at, const char *end)
{
	Size count = 0;

	for (; at < end; at++)
		count += IS_CONTINUATION(*at);
	return count;
}

#ifdef SIMD_HAVE_AVX2
/* Bytes up to `readable` may be loaded, which spares a string's last ones a loop of their own. */
static SIMD_TARGET_AVX2 Size
count_continuations_avx2(const char *at, const char *end, const char *readable)
{
	Size count = 0;

	for (; at < end && readable - at >= 32; at += 32)
	{
		__m256i bytes = _mm256_loadu_si256((const __m256i *) at);
		uint32 mask = _mm256_movemask_epi8(_mm256_cmpgt_epi8(_mm256_set1_epi8(-64), bytes));

		count += __builtin_popcount(_bzhi_u32(mask, Min(end - at, 32)));
	}
	return at < end ? count + count_continuations(at, end) : count;
}
#else
#define count_continuations_avx2(at, end, readable)                                                \
	((void) (readable), count_continuations(at, end))
#endif

Vector *
text_lengths(const Vector *vector, bool padded, bool utf8, const Selection *rows, LaneBuffer *out)
{
	const Datum *strings = lanes_flatten(vector, rows, out)->datums;
	const char *readable = vector->bytes != NULL ? vector->bytes + vector->byte_count : NULL;

	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings[row], padded);
		const char *end = string.start + string.length;

		if (utf8)
			string.length -= simd_use_avx2 ? count_continuations_avx2(string.start, end,
			                                                          readable ? readable : end)
			                               : count_continuations(string.start, end);
		out->integers[row] = (int64) string.length;
	}
	return lanes_publish(out);
}

static const char *
skip_characters(const char *at, const char *end, int64 count, bool utf8)
{
	if (count >= end - at)
		return end;
	if (!utf8)
		return at + count;
	for (; count > 0 && at < end; count--)
		while (++at < end && IS_CONTINUATION(*at))
			;
	return at;
}

Vector *
text_substrings(const Vector *vector, int64 skip, int64 count, bool utf8, const Selection *rows,
                LaneBuffer *out)
{
	const Datum *strings = lanes_flatten(vector, rows, out)->datums;

	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings[row], false);
		const char *end = string.start + string.length;
		const char *start = skip_characters(string.start, end, skip, utf8);
		Size length = skip_characters(start, end, count, utf8) - start;
		char *copy = palloc(VARHDRSZ + length);

		SET_VARSIZE(copy, VARHDRSZ + length);
		memcpy(VARDATA(copy), start, length);
		out->integers[row] = (int64) PointerGetDatum(copy);
	}
	return lanes_publish(out);
}
