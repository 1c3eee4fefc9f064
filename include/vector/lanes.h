/*
 * What the expression kernels share: loops over selected rows, and vectors laid out flat.
 * Every Selection that a kernel is given holds at least one row, unless it says otherwise.
 */
#ifndef COLUMNAR_VECTOR_LANES_H
#define COLUMNAR_VECTOR_LANES_H

#include "vector/vector.h"

/* A vector with room for its own lanes. */
typedef struct LaneBuffer
{
	Vector vector;
	union
	{
		int64 integers[VECTOR_SIZE];
		double floats[VECTOR_SIZE];
		int128 wide[VECTOR_SIZE];
	};
} LaneBuffer;

/* Inclusive, and wider than a lane so that arithmetic on the bounds cannot overflow. */
typedef struct LaneRange
{
	int128 min;
	int128 max;
} LaneRange;

static inline int
selection_span(const Selection *rows)
{
	return rows->rows[rows->count - 1] - rows->rows[0] + 1;
}

static inline bool
selection_is_contiguous(const Selection *rows)
{
	return selection_span(rows) == rows->count;
}

/* `inner` is not empty. */
extern bool selection_includes(const Selection *outer, const Selection *inner);

/* Whether a SIMD pass over the gaps too beats picking the rows out. */
static inline bool
selection_is_dense(const Selection *rows)
{
	return selection_span(rows) <= 3 * rows->count;
}

/* `from` may be empty, and may be `to`. */
static inline void
selection_assign(Selection *to, const Selection *from)
{
	if (to != from)
		selection_copy(to, from);
}

/* The selection may be empty. */
#define foreach_row(row, selection)                                                                \
	for (int row##_at = 0, row##_count = (selection)->count, (row) = 0;                            \
	     row##_at < row##_count && ((row) = (selection)->rows[row##_at], true); row##_at++)

#define LANES_LOOP(spanning, selection, statement)                                                 \
	do                                                                                             \
	{                                                                                              \
		if (spanning)                                                                              \
			for (int row = (selection)->rows[0], end = row + selection_span(selection); row < end; \
			     row++)                                                                            \
				statement;                                                                         \
		else                                                                                       \
			foreach_row(row, selection)                                                            \
				statement;                                                                         \
	} while (0)

/* Run `statement` for each selected `row`, in a loop that the compiler can vectorize. */
#define LANES_EACH(selection, statement)                                                           \
	LANES_LOOP(selection_is_contiguous(selection), selection, statement)

/* The same, but it may also run for rows in between, whose lanes are arbitrary. */
#define LANES_COVER(selection, statement)                                                          \
	LANES_LOOP(selection_is_dense(selection), selection, statement)

static inline bool
range_covers(LaneRange outer, LaneRange inner)
{
	return outer.min <= inner.min && inner.max <= outer.max;
}

/* Makes the buffer's vector a flat one of Datums over its own lanes, with nothing else known. */
static inline Vector *
lanes_publish(LaneBuffer *buffer)
{
	buffer->vector = (Vector){.integers = buffer->integers};
	return &buffer->vector;
}

/* Notes a range that fits in a lane, and returns the vector. */
static inline Vector *
lanes_set_range(Vector *vector, LaneRange range)
{
	vector->has_range = true;
	vector->min = (int64) range.min;
	vector->max = (int64) range.max;
	return vector;
}

/* The vector itself if it is flat, or else its `rows` spread out in the buffer. */
extern const Vector *lanes_flatten(const Vector *vector, const Selection *rows, LaneBuffer *buffer);

/* Bounds on `rows` of a flat or constant vector: those that it knows, or else the exact ones. */
extern LaneRange lanes_range(const Vector *vector, const Selection *rows);

/* Whether `rows` of a flat vector lie within `limits`, and bounds on them. */
extern bool lanes_fit(const Vector *vector, const Selection *rows, LaneRange limits,
                      LaneRange *range);

/* Makes `out`, which may be `vector`, a constant of the value in one of its rows. */
extern void lanes_repeat_row(const Vector *vector, int row, Vector *out);

#endif
