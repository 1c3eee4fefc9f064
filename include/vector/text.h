/*
 * Kernels on strings. No row of `rows` is NULL, and `out` may be `rows`. With `padded`, trailing
 * blanks do not count. Without `utf8`, a character is a byte.
 */
#ifndef COLUMNAR_VECTOR_TEXT_H
#define COLUMNAR_VECTOR_TEXT_H

#include "vector/case_map.h"
#include "vector/hash.h"
#include "vector/select.h"

/* text.c. Compares in byte order. */
extern void text_select_compared(const Vector *left, Comparison comparison, const Vector *right,
                                 bool padded, const Selection *rows, Selection *out);

/* These four return NULL on meeting broken UTF-8, for which only the real function will do. */
extern Vector *text_lengths(const Vector *vector, bool padded, bool utf8, const Selection *rows,
                            LaneBuffer *out);

/* Where the literal, which is not empty, first occurs: in characters from 1, or 0 if nowhere. */
extern Vector *text_positions(const Vector *vector, Bytes literal, bool utf8, const Selection *rows,
                              LaneBuffer *out);

/*
 * The characters between two places, as new strings in the current context like all below. A place
 * is the number of characters before it or, if negative, after it.
 */
extern Vector *text_substrings(const Vector *vector, int64 from, int64 to, bool utf8,
                               const Selection *rows, LaneBuffer *out);

#define TRIM_LEADING 1
#define TRIM_TRAILING 2

/* Takes the characters of `set` off the `sides`. NULL also if one of the set is multibyte. */
extern Vector *text_trim(const Vector *vector, Bytes set, int sides, bool utf8,
                         const Selection *rows, LaneBuffer *out);

/* NULL if the map cannot do one. */
extern Vector *text_map_case(const Vector *vector, CaseMap *map, const Selection *rows,
                             LaneBuffer *out);

/* text_edit.c. The delimiter is not empty. Fields count from 1, or from -1 at the end. */
extern Vector *text_fields(const Vector *vector, Bytes delimiter, int field, const Selection *rows,
                           LaneBuffer *out);

/* `from` is not empty. NULL if the results would take more than `limit` bytes. */
extern Vector *text_replace(const Vector *vector, Bytes from, Bytes to, Size limit,
                            const Selection *rows, LaneBuffer *out);

extern Vector *text_concatenate(const Vector *left, const Vector *right, const Selection *rows,
                                LaneBuffer *out);

/* The bytes of all the strings. */
extern Size text_total_size(const Vector *vector, const Selection *rows);

/* A string in the current context, as a lane. */
static inline int64
text_lane(const char *data, Size size)
{
	char *string = palloc(VARHDRSZ + size);

	SET_VARSIZE(string, VARHDRSZ + size);
	memcpy(VARDATA(string), data, size);
	return (int64) PointerGetDatum(string);
}

/* like.c. The first place in [at, end) that holds the literal, which is not empty, or else `end`.
 */
extern const char *text_find(const char *at, const char *end, Bytes literal);

/* Keeps the rows of a flat vector that hold the literal, if one search through all can tell. */
extern bool text_sweep(const Vector *vector, Bytes literal, const Selection *rows, Selection *out);

/* A LIKE pattern for UTF-8 or a single-byte encoding. */
typedef struct LikePattern LikePattern;

/* NULL if it ends in an escape, or if `fold`, which is given to ignore case, cannot lower it. */
extern LikePattern *like_compile(Bytes source, CaseMap *fold);

/* A sieve that lets every match through, or NULL if the pattern has no literal for one. */
extern struct TextSieve *like_sieve(const LikePattern *pattern);

/* Finds the rows that match, and those that may: it judges neither _ nor what `fold` cannot. */
extern void like_select(const LikePattern *pattern, const Vector *vector, const Selection *rows,
                        Selection *matches, Selection *unsure);

#endif
