/*
 * Builds a flat vector one row at a time, in scaled lanes if all its numerics share a scale.
 */
#ifndef COLUMNAR_VECTOR_BUILDER_H
#define COLUMNAR_VECTOR_BUILDER_H

#include "vector/scaled.h"
#include "vector/vector.h"

/* Starts zeroed. */
typedef struct VectorBuilder
{
	Vector vector;
	bool has_nulls;
	bool has_scaled;
	bool nulls[VECTOR_SIZE];
	int8 scales[VECTOR_SIZE]; /* -1 for a row in `datums` */
	Datum datums[VECTOR_SIZE];
	int128 wide[VECTOR_SIZE];
} VectorBuilder;

/* A builder in the current context, with its first vector begun. */
extern VectorBuilder *vector_builder_create(void);

/* Starts the next vector, which ends the life of the last one that was finished. */
extern void vector_builder_begin(VectorBuilder *builder);

static inline void
vector_builder_set_null(VectorBuilder *builder, int row)
{
	builder->nulls[row] = true;
	builder->has_nulls = true;
}

/* The value must be in the form of LANES_DATUM. */
static inline void
vector_builder_set_datum(VectorBuilder *builder, int row, Datum value)
{
	builder->datums[row] = value;
}

/* The scale is at most SCALED_WIDE_MAX_DIGITS. */
static inline void
vector_builder_set_scaled(VectorBuilder *builder, int row, int128 value, int scale)
{
	builder->wide[row] = value;
	builder->scales[row] = (int8) scale;
	builder->has_scaled = true;
}

/* Takes a row of a vector, whose values must outlive the result. */
static inline void
vector_builder_set_from(VectorBuilder *builder, int row, const Vector *vector, int from)
{
	uint32 lane = vector_lane(vector, from);

	if (vector_is_null(vector, from))
		vector_builder_set_null(builder, row);
	else if (vector->lanes == LANES_DATUM)
		vector_builder_set_datum(builder, row, vector->datums[lane]);
	else
		vector_builder_set_scaled(builder, row,
		                          vector->lanes == LANES_SCALED ? vector->integers[lane]
		                                                        : vector->wide[lane],
		                          vector->scale);
}

/* Sets a row to what an earlier one was set to. */
static inline void
vector_builder_repeat(VectorBuilder *builder, int row, int from)
{
	builder->nulls[row] = builder->nulls[from];
	builder->scales[row] = builder->scales[from];
	builder->datums[row] = builder->datums[from];
	builder->wide[row] = builder->wide[from];
}

/* Each of `rows` must have been set. May build numerics in the current context. */
extern const Vector *vector_builder_finish(VectorBuilder *builder, const Selection *rows);

#endif
