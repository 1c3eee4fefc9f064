/*
 * LIKE as a prefix, a suffix, and literals to find in order between them. Where a vector's strings
 * lie in one buffer, a single sweep for the longest literal rules out most rows.
 */
#include "vector/text.h"

#include "vector/sieve.h"
#include "vector/simd.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>
#endif

#define SHORT_TEXT 96

/* Longer strings are not folded to lower case here. */
#define FOLD_MAX_SIZE 4096

struct LikePattern
{
	CaseMap *fold; /* NULL if case matters */

	/*
	 * NULL unless a _ was taken for a %, so that a match is only a candidate. It is then the
	 * pattern with each _ taken for itself, which is what its author mostly meant, and whose
	 * matches count.
	 */
	const LikePattern *narrowed;
	Bytes longest_inner;
	int nparts; /* the literals around the wildcards; only the first and last may be empty */
	Bytes parts[FLEXIBLE_ARRAY_MEMBER];
};

/* NULL if it ends in an escape. `other` is the wildcard besides %, and stands for the same. */
static LikePattern *
split_pattern(Bytes source, Size wildcards, char other, bool *met_other)
{
	LikePattern *pattern = palloc0(sizeof(LikePattern) + (wildcards + 1) * sizeof(Bytes));
	char *literals = palloc(source.size);
	Bytes *part = pattern->parts;

	part->data = literals;
	for (Size i = 0; i < source.size; i++)
	{
		char byte = source.data[i];

		if (byte == '%' || byte == other)
		{
			*met_other |= byte != '%';
			if (part != pattern->parts && part->size > pattern->longest_inner.size)
				pattern->longest_inner = *part;
			if (part == pattern->parts || part->size > 0)
				(++part)->data = literals;
			continue;
		}
		if (byte == '\\' && ++i == source.size)
			return NULL;
		*literals++ = source.data[i];
		part->size++;
	}
	pattern->nparts = (int) (part - pattern->parts) + 1;
	return pattern;
}

LikePattern *
like_compile(Bytes source, CaseMap *fold)
{
	Size wildcards = 0;
	bool has_underscore = false;

	if (fold != NULL)
	{
		char *lower = source.size <= FOLD_MAX_SIZE ? palloc(CASE_MAP_ROOM(source.size)) : NULL;
		int64 size = lower != NULL ? case_map_apply(fold, source, lower) : -1;

		if (size < 0)
			return NULL;
		source = (Bytes){lower, size};
	}
	for (Size i = 0; i < source.size; i++)
		wildcards += source.data[i] == '%' || source.data[i] == '_';

	LikePattern *pattern =
		wildcards <= VECTOR_SIZE ? split_pattern(source, wildcards, '_', &has_underscore) : NULL;

	if (pattern == NULL)
		return NULL;
	pattern->fold = fold;
	if (has_underscore)
		pattern->narrowed = split_pattern(source, wildcards, '%', &has_underscore);
	return pattern;
}

/*
 * Marks a byte of each character beyond ASCII whose lower case may have one of the literal's
 * letters. In Unicode these are the Kelvin sign, the dotted I, and in Lithuanian I with some
 * accents.
 */
static void
doubt_other_capitals(TextSieve *sieve)
{
	Bytes literal = sieve->literal;

	if (GetDatabaseEncoding() != PG_UTF8)
	{
		memset(sieve->doubtful + HIGHBIT, true, lengthof(sieve->doubtful) - HIGHBIT);
		return;
	}
	sieve->doubtful[0xAA] = memchr(literal.data, 'k', literal.size) != NULL;
	sieve->doubtful[0xC3] = sieve->doubtful[0xC4] = memchr(literal.data, 'i', literal.size) != NULL;
}

TextSieve *
like_sieve(const LikePattern *pattern)
{
	Bytes literal = pattern->longest_inner;

	for (int i = 0; i < pattern->nparts; i++)
		if (pattern->parts[i].size > literal.size)
			literal = pattern->parts[i];
	literal.size = Min(literal.size, SIEVE_MAX_LITERAL);
	for (Size i = 0; pattern->fold != NULL && i < literal.size; i++)
		if (IS_HIGHBIT_SET(literal.data[i]))
			return NULL;
	if (literal.size == 0)
		return NULL;

	TextSieve *sieve = palloc0(sizeof(TextSieve));

	sieve->literal = literal;
	sieve->folded = pattern->fold != NULL;
	if (sieve->folded)
		doubt_other_capitals(sieve);
	return sieve;
}

/* The first place in [at, end) that holds the literal, which is not empty, or else `end`. */
static const char *
find_portable(const char *at, const char *end, Bytes literal)
{
	/* memmem() takes longer to set up than to search a short string. */
	if (end - at <= SHORT_TEXT)
	{
		for (; end - at >= (int64) literal.size; at++)
			if (((at[0] ^ literal.data[0]) |
			     (at[literal.size - 1] ^ literal.data[literal.size - 1])) == 0 &&
			    bytes_equal((Bytes){at, literal.size}, literal))
				return at;
		return end;
	}

	const char *found = memmem(at, end - at, literal.data, literal.size);

	return found != NULL ? found : end;
}

#ifdef SIMD_HAVE_AVX2
/* Looks closer only where the literal's first, middle and last bytes all match. */
static SIMD_TARGET_AVX2 const char *
find_avx2(const char *at, const char *end, Bytes literal)
{
	Size last = literal.size - 1;
	Size middle = literal.size / 2;

	if ((Size) (end - at) < 32 + last)
		return find_portable(at, end, literal);

	const char *final = end - 32 - last;
	__m256i first_byte = _mm256_set1_epi8(literal.data[0]);
	__m256i middle_byte = _mm256_set1_epi8(literal.data[middle]);
	__m256i last_byte = _mm256_set1_epi8(literal.data[last]);

	for (;; at = Min(at + 32, final))
	{
		__m256i equal =
			_mm256_cmpeq_epi8(first_byte, _mm256_loadu_si256((const __m256i *) at)) &
			_mm256_cmpeq_epi8(middle_byte, _mm256_loadu_si256((const __m256i *) (at + middle))) &
			_mm256_cmpeq_epi8(last_byte, _mm256_loadu_si256((const __m256i *) (at + last)));

		for (uint32 mask = _mm256_movemask_epi8(equal); unlikely(mask != 0); mask &= mask - 1)
			if (memcmp(at + __builtin_ctz(mask), literal.data, last) == 0)
				return at + __builtin_ctz(mask);
		if (at == final)
			return end;
	}
}
#else
#define find_avx2 find_portable
#endif

static inline const char *
find_literal(const char *at, const char *end, Bytes literal)
{
	/* With long literals, only the portable search stays linear on repetitive text. */
	if (simd_use_avx2 && literal.size <= 64)
		return find_avx2(at, end, literal);
	return find_portable(at, end, literal);
}

const char *
text_find(const char *at, const char *end, Bytes literal)
{
	if (literal.size > 1)
		return find_literal(at, end, literal);

	const char *found = memchr(at, literal.data[0], end - at);

	return found != NULL ? found : end;
}

static inline bool
like_matches(const LikePattern *pattern, Bytes string)
{
	Bytes prefix = pattern->parts[0];
	Bytes suffix = pattern->parts[pattern->nparts - 1];

	if (pattern->nparts == 1)
		return bytes_equal(string, prefix);
	if (string.size < prefix.size + suffix.size)
		return false;

	const char *at = string.data + prefix.size;
	const char *end = string.data + string.size - suffix.size;

	if (!bytes_equal((Bytes){string.data, prefix.size}, prefix) ||
	    !bytes_equal((Bytes){end, suffix.size}, suffix))
		return false;
	for (int i = 1; i < pattern->nparts - 1; i++)
	{
		at = find_literal(at, end, pattern->parts[i]);
		if (at == end)
			return false;
		at += pattern->parts[i].size;
	}
	return true;
}

bool
text_sweep(const Vector *vector, Bytes literal, const Selection *rows, Selection *out)
{
	if (vector->bytes == NULL || selection_span(rows) > 4 * rows->count)
		return false;

	const Datum *strings = vector->datums;
	Bytes last = text_bytes(strings[rows->rows[rows->count - 1]], false);
	const char *found = NULL;
	int kept = 0;

	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings[row], false);

		if (found == NULL || found < string.data)
			found = find_literal(string.data, last.data + last.size, literal);
		if (found == last.data + last.size)
			break;
		out->rows[kept] = row;
		kept += found - string.data + literal.size <= string.size;
	}
	out->count = kept;
	return true;
}

void
like_select(const LikePattern *pattern, const Vector *vector, const Selection *rows,
            Selection *matches, Selection *unsure)
{
	LaneBuffer buffer;
	char folded[CASE_MAP_ROOM(FOLD_MAX_SIZE)];
	int nmatches = 0;
	int nunsure = 0;

	vector = lanes_flatten(vector, rows, &buffer);
	if (pattern->longest_inner.size > 0 && pattern->fold == NULL &&
	    text_sweep(vector, pattern->longest_inner, rows, matches))
		rows = matches;
	foreach_row(row, rows)
	{
		Bytes string = text_bytes(vector->datums[row], false);
		bool judged = pattern->fold == NULL;

		if (unlikely(string.size > FOLD_MAX_SIZE))
			CHECK_FOR_INTERRUPTS();
		else if (!judged)
		{
			int64 size = case_map_apply(pattern->fold, string, folded);

			judged = size >= 0;
			string = (Bytes){folded, size};
		}
		if (judged && !like_matches(pattern, string))
			continue;
		if (judged && (pattern->narrowed == NULL || like_matches(pattern->narrowed, string)))
			matches->rows[nmatches++] = row;
		else
			unsure->rows[nunsure++] = row;
	}
	matches->count = nmatches;
	unsure->count = nunsure;
}
