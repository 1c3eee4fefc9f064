/*
 * Chooses the lanes of a vector that was built row by row.
 */
#include "vector/builder.h"

VectorBuilder *
vector_builder_create(void)
{
	VectorBuilder *builder = palloc(sizeof(VectorBuilder));

	builder->has_nulls = true;
	vector_builder_begin(builder);
	return builder;
}

void
vector_builder_begin(VectorBuilder *builder)
{
	if (builder->has_nulls)
		memset(builder->nulls, false, sizeof(builder->nulls));
	memset(builder->scales, -1, sizeof(builder->scales));
	builder->has_nulls = false;
	builder->has_scaled = false;
}

/* The narrowest lanes that hold every row. Sets the vector's scale. */
static VectorLanes
choose_lanes(VectorBuilder *builder, const Selection *rows)
{
	int scale = -1;
	int128 largest = 0;

	for (int i = 0; i < rows->count; i++)
	{
		int row = rows->rows[i];
		int128 value = builder->wide[row];

		if (builder->nulls[row])
			continue;
		if (builder->scales[row] < 0 || (scale >= 0 && builder->scales[row] != scale))
			return LANES_DATUM;
		scale = (int) builder->scales[row];
		largest = Max(largest, value < 0 ? -(value + 1) : value);
	}
	if (largest >= scaled_power_of_ten(SCALED_WIDE_MAX_DIGITS) - 1)
		return LANES_DATUM;
	builder->vector.scale = scale;
	if (largest >= scaled_power_of_ten(SCALED_MAX_DIGITS) - 1 || scale > SCALED_MAX_DIGITS)
		return LANES_SCALED_WIDE;
	return LANES_SCALED;
}

const Vector *
vector_builder_finish(VectorBuilder *builder, const Selection *rows)
{
	Vector *vector = &builder->vector;

	*vector =
		(Vector){.datums = builder->datums, .nulls = builder->has_nulls ? builder->nulls : NULL};
	if (!builder->has_scaled)
		return vector;

	vector->lanes = choose_lanes(builder, rows);
	if (vector->lanes == LANES_SCALED_WIDE)
	{
		vector->wide = builder->wide;
		return vector;
	}
	for (int i = 0; i < rows->count; i++)
	{
		int row = rows->rows[i];

		if (vector->lanes == LANES_SCALED)
			builder->datums[row] = (Datum) builder->wide[row];
		else if (builder->scales[row] >= 0)
			builder->datums[row] = scaled_to_numeric(builder->wide[row], builder->scales[row]);
	}
	return vector;
}
