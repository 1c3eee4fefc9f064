/*
 * Kernels that narrow a selection. In all of them `rows` may be empty and `out` may be `rows`,
 * and the rows kept are those for which the test gives `want`.
 */
#ifndef COLUMNAR_VECTOR_SELECT_H
#define COLUMNAR_VECTOR_SELECT_H

#include "vector/lanes.h"

/* A comparison is the set of outcomes that satisfy it. */
typedef enum Comparison
{
	COMPARE_LESS = 1,
	COMPARE_EQUAL = 2,
	COMPARE_GREATER = 4,
	COMPARE_AT_MOST = COMPARE_LESS | COMPARE_EQUAL,
	COMPARE_UNEQUAL = COMPARE_LESS | COMPARE_GREATER,
	COMPARE_AT_LEAST = COMPARE_GREATER | COMPARE_EQUAL
} Comparison;

/* `order` is negative, zero or positive. */
static inline bool
comparison_holds(Comparison comparison, int order)
{
	return comparison >> (1 + (order > 0) - (order < 0)) & 1;
}

/* Called once, when the library loads. */
extern void select_init(void);

/* `passes` goes by the rows' places in the selection, and has room for VECTOR_SIZE. */
extern void select_passing(const bool *passes, const Selection *rows, Selection *out);

/*
 * Keeps each `row` for which `test` holds. Storing the kept rows in the same loop would be slower:
 * a processor that does not let loads overtake stores would finish one test before starting the
 * next.
 */
#define SELECT_WHERE(row, selection, out, test)                                                    \
	do                                                                                             \
	{                                                                                              \
		bool row##_passes[VECTOR_SIZE];                                                            \
		const uint16 *row##_list = (selection)->rows;                                              \
		Size row##_count = (selection)->count;                                                     \
                                                                                                   \
		_Pragma("GCC unroll 4") for (Size row##_at = 0; row##_at < row##_count; row##_at++)        \
		{                                                                                          \
			int(row) = row##_list[row##_at];                                                       \
                                                                                                   \
			row##_passes[row##_at] = (test);                                                       \
		}                                                                                          \
		select_passing(row##_passes, selection, out);                                              \
	} while (0)

/* Lists the bits that are set among the first `count`. `out` has room for VECTOR_SIZE numbers. */
extern int select_bits(const char *bitmap, int count, uint16 *out);

/* Tests whether the lane of a flat vector is within the range, which may be empty. */
extern void select_range(const Vector *vector, LaneRange range, bool want, const Selection *rows,
                         Selection *out);

extern void select_compared(const int64 *left, Comparison comparison, const int64 *right,
                            const Selection *rows, Selection *out);

/* Keeps the rows whose bit is set. */
extern void select_by_bits(const RowBits *bits, const Selection *rows, Selection *out);

/* Tests flags[row]. */
extern void select_flagged(const bool *flags, bool want, const Selection *rows, Selection *out);

/* Keeps the rows whose code, which is below 32, has its bit set. */
extern void select_codes(const uint32 *codes, uint32 bits, const Selection *rows, Selection *out);

/* The same, for codes that go by the rows' places in the selection. */
extern void select_codes_by_place(const uint32 *codes, uint32 bits, const Selection *rows,
                                  Selection *out);

/*
 * Keeps the rows whose lane, less `min`, is the number of a set bit. The bitmap goes on with a
 * clear bit after its `length`, and then with a register's worth of words.
 */
#define SELECT_BITMAP_SLACK 4

extern void select_in_bitmap(const int64 *lanes, int64 min, const uint64 *bitmap, uint32 length,
                             const Selection *rows, Selection *out);

/* Returns `rows` itself if the vector has no NULL, and else `out`. */
extern const Selection *select_not_null(const Vector *vector, const Selection *rows,
                                        Selection *out);

/* Keeps the rows that are not in `removed`, a part of `rows`. */
extern void select_others(const Selection *removed, const Selection *rows, Selection *out);

#endif
