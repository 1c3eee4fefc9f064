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

/* These two return NULL on meeting broken UTF-8, for which only the real function will do. */
extern Vector *text_lengths(const Vector *vector, bool padded, bool utf8, const Selection *rows,
                            LaneBuffer *out);

/* Up to `count` characters after the first `skip`, as new strings in the current context. */
extern Vector *text_substrings(const Vector *vector, int64 skip, int64 count, bool utf8,
                               const Selection *rows, LaneBuffer *out);

/* As new strings in the current context. NULL if the map cannot lower one. */
extern Vector *text_lower(const Vector *vector, CaseMap *map, const Selection *rows,
                          LaneBuffer *out);

/* like.c. A LIKE pattern for UTF-8 or a single-byte encoding. */
typedef struct LikePattern LikePattern;

/* NULL if it ends in an escape, or if `fold`, which is given to ignore case, cannot lower it. */
extern LikePattern *like_compile(Bytes source, CaseMap *fold);

/* Finds the rows that match, and those that may: it judges neither _ nor what `fold` cannot. */
extern void like_select(const LikePattern *pattern, const Vector *vector, const Selection *rows,
                        Selection *matches, Selection *unsure);

#endif
