/*
 * Comparison of strings, and the kernels that must tell their characters apart.
 */
#include "vector/text.h"

#include "vector/simd.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>
#endif

/* Longer strings are not mapped to another case here, so that a batch takes no long time. */
#define CASE_MAX_SIZE 8192

#define IS_CONTINUATION(byte) ((int8) (byte) < -64)

SIMD_INLINE bool
bytes_satisfy(Bytes a, Comparison comparison, Bytes b)
{
	if (comparison == COMPARE_EQUAL || comparison == COMPARE_UNEQUAL)
		return bytes_equal(a, b) == (comparison == COMPARE_EQUAL);

	int order = memcmp(a.data, b.data, Min(a.size, b.size));

	return comparison_holds(comparison, order != 0 ? order : (a.size > b.size) - (a.size < b.size));
}

void
text_select_compared(const Vector *left, Comparison comparison, const Vector *right, bool padded,
                     const Selection *rows, Selection *out)
{
	LaneBuffer buffers[2];
	const Datum *a = lanes_flatten(left, rows, &buffers[0])->datums;

	if (right->form == VECTOR_CONSTANT)
	{
		Bytes b = text_bytes(right->datums[0], padded);

		SELECT_WHERE(row, rows, out, bytes_satisfy(text_bytes(a[row], padded), comparison, b));
		return;
	}

	const Datum *b = lanes_flatten(right, rows, &buffers[1])->datums;

	SELECT_WHERE(row, rows, out,
	             bytes_satisfy(text_bytes(a[row], padded), comparison, text_bytes(b[row], padded)));
}

/* The characters of a UTF-8 string, or -1 if it has a NUL or a sequence of the wrong length. */
static int64
count_characters(const char *at, const char *end)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	int64 count = 0;

	/* Subtracting one sets the high bit of a NUL. */
	for (; end - at >= 8 && ((bytes_load64(at) | (bytes_load64(at) - ones)) & ones << 7) == 0;
	     at += 8)
		count += 8;
	for (; at < end; count++)
	{
		uint8 lead = *at++;
		int more = lead < 0x80 ? 0 : lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;

		if (lead == 0 || IS_CONTINUATION(lead) || lead >= 0xF8 || end - at < more)
			return -1;
		for (; more > 0; more--, at++)
			if (!IS_CONTINUATION(*at))
				return -1;
	}
	return count;
}

#ifdef SIMD_HAVE_AVX2
/* Bytes up to `readable` may be loaded, which spares a string's last ones a loop of their own. */
static SIMD_TARGET_AVX2 int64
count_characters_avx2(const char *at, const char *end, const char *readable)
{
	int64 count = end - at;
	uint64 expected = 0; /* the continuation bytes that the leading ones call for */
	uint32 wrong = 0;

	if (readable - at < (int64) TYPEALIGN(32, count))
		return count_characters(at, end);
	for (; at < end; at += 32, expected >>= 32)
	{
		__m256i bytes = _mm256_loadu_si256((const __m256i *) at);
		uint32 within = _bzhi_u32(PG_UINT32_MAX, Min(end - at, 32));
		uint32 high = _mm256_movemask_epi8(bytes) & within;

		wrong |= _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256())) & within;
		if ((high | expected) == 0)
			continue;

		uint64 two = high & _mm256_movemask_epi8(_mm256_slli_epi16(bytes, 1));
		uint64 three = two & _mm256_movemask_epi8(_mm256_slli_epi16(bytes, 2));
		uint64 four = three & _mm256_movemask_epi8(_mm256_slli_epi16(bytes, 3));

		expected |= two << 1 | three << 2 | four << 3;
		wrong |=
			(expected ^ (high & ~two)) | (four & _mm256_movemask_epi8(_mm256_slli_epi16(bytes, 4)));
		count -= __builtin_popcount(high & ~two);
	}
	return wrong == 0 && expected == 0 ? count : -1;
}
#else
#define count_characters_avx2(at, end, readable) ((void) (readable), count_characters(at, end))
#endif

static inline int64
measure(const Vector *vector, Bytes string, bool utf8)
{
	const char *end = string.data + string.size;

	if (!utf8)
		return (int64) string.size;
	if (!simd_use_avx2)
		return count_characters(string.data, end);
	return count_characters_avx2(string.data, end,
	                             vector->bytes != NULL ? vector->bytes + vector->byte_count : end);
}

Vector *
text_lengths(const Vector *vector, bool padded, bool utf8, const Selection *rows, LaneBuffer *out)
{
	const Datum *strings = lanes_flatten(vector, rows, out)->datums;

	foreach_row(row, rows)
	{
		out->integers[row] = measure(vector, text_bytes(strings[row], padded), utf8);
		if (out->integers[row] < 0)
			return NULL;
	}
	return lanes_publish(out);
}

Vector *
text_positions(const Vector *vector, Bytes literal, bool utf8, const Selection *rows,
               LaneBuffer *out)
{
	const Datum *strings = lanes_flatten(vector, rows, out)->datums;

	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings[row], false);
		Size offset = text_find(string.data, string.data + string.size, literal) - string.data;
		int64 before =
			offset < string.size ? measure(vector, (Bytes){string.data, offset}, utf8) : 0;

		if (before < 0)
			return NULL;
		out->integers[row] = before + (offset < string.size);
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
text_substrings(const Vector *vector, int64 from, int64 to, bool utf8, const Selection *rows,
                LaneBuffer *out)
{
	const Datum *strings = lanes_flatten(vector, rows, out)->datums;

	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings[row], false);
		int64 characters = measure(vector, string, utf8);

		if (characters < 0)
			return NULL;

		int64 skip = from < 0 ? Max(characters + from, 0) : from;
		int64 count = Max((to < 0 ? characters + to : to) - skip, 0);
		bool multibyte = (Size) characters < string.size;
		const char *end = string.data + string.size;
		const char *start = skip_characters(string.data, end, skip, multibyte);
		out->integers[row] =
			text_lane(start, skip_characters(start, end, count, multibyte) - start);
	}
	return lanes_publish(out);
}

Vector *
text_trim(const Vector *vector, Bytes set, int sides, bool utf8, const Selection *rows,
          LaneBuffer *out)
{
	const Datum *strings = lanes_flatten(vector, rows, out)->datums;
	bool in_set[256] = {0};

	for (Size i = 0; i < set.size; i++)
	{
		if (utf8 && IS_HIGHBIT_SET(set.data[i]))
			return NULL;
		in_set[(uint8) set.data[i]] = true;
	}
	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings[row], false);
		const char *start = string.data;
		const char *end = start + string.size;

		if (measure(vector, string, utf8) < 0)
			return NULL;
		while ((sides & TRIM_LEADING) && start < end && in_set[(uint8) *start])
			start++;
		while ((sides & TRIM_TRAILING) && start < end && in_set[(uint8) end[-1]])
			end--;
		out->integers[row] = (Size) (end - start) == string.size ? (int64) strings[row]
		                                                         : text_lane(start, end - start);
	}
	return lanes_publish(out);
}

Vector *
text_map_case(const Vector *vector, CaseMap *map, const Selection *rows, LaneBuffer *out)
{
	const Datum *strings = lanes_flatten(vector, rows, out)->datums;
	char mapped[CASE_MAP_ROOM(CASE_MAX_SIZE)];

	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings[row], false);
		int64 size = string.size <= CASE_MAX_SIZE ? case_map_apply(map, string, mapped) : -1;

		if (size < 0)
			return NULL;
		out->integers[row] = text_lane(mapped, size);
	}
	return lanes_publish(out);
}
