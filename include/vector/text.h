/*
 * Kernels on strings. No row of `rows` is NULL, and `out` may be `rows`. With `padded`, trailing
 * blanks do not count. Without `utf8`, a character is a byte.
 */
#ifndef COLUMNAR_VECTOR_TEXT_H
#define COLUMNAR_VECTOR_TEXT_H

#include "vector/hash.h"
#include "vector/select.h"

typedef struct Bytes
{
	const char *start;
	Size length;
} Bytes;

static inline Bytes
text_bytes(Datum string, bool padded)
{
	const char *pointer = DatumGetPointer(string);

	return (Bytes){VARDATA_ANY(pointer),
	               key_string_length(padded ? KEY_PADDED : KEY_BYTES, pointer)};
}

static inline bool
bytes_equal(Bytes a, Bytes b)
{
	return a.length == b.length &&
	       (a.length == 0 || (a.start[0] == b.start[0] && memcmp(a.start, b.start, a.length) == 0));
}

/* text.c. Compares in byte order. */
extern void text_select_compared(const Vector *left, Comparison comparison, const Vector *right,
                                 bool padded, const Selection *rows, Selection *out);

/* These two return NULL on meeting broken UTF-8, for which only the real function will do. */
extern Vector *text_lengths(const Vector *vector, bool padded, bool utf8, const Selection *rows,
                            LaneBuffer *out);

/* Up to `count` characters after the first `skip`, as new strings in the current context. */
extern Vector *text_substrings(const Vector *vector, int64 skip, int64 count, bool utf8,
                               const Selection *rows, LaneBuffer *out);

/* like.c. A LIKE pattern for UTF-8 or a single-byte encoding. */
typedef struct LikePattern LikePattern;

/* NULL if it ends in an escape, or if `fold` (ignore the case of ASCII) meets other characters. */
extern LikePattern *like_compile(Bytes source, bool fold);

/* Finds the rows that match, and those that may: it judges neither _ nor case beyond ASCII. */
extern void like_select(const LikePattern *pattern, const Vector *vector, const Selection *rows,
                        Selection *matches, Selection *unsure);

#endif
