/*
 * Zone maps: what is known about one column of a stripe or chunk group without decoding it.
 */
#ifndef COLUMNAR_CODEC_ZONE_H
#define COLUMNAR_CODEC_ZONE_H

#include "codec/column_type.h"

/* Deleted rows are counted like any other. */
typedef struct Zone
{
	uint32 rows;
	uint32 nulls;

	/*
	 * Values of the column's type that bound its non-NULL values in the type's ValueOrder. Long
	 * strings get shortened bounds, which need not be valid text: compare them only with
	 * column_type_compare(). Exact bounds are the very values that min() and max() return in
	 * that order.
	 */
	bool has_bounds;
	bool exact;
	Datum min;
	Datum max;

	/* For integers, and numerics that all have the display scale sum_scale: their scaled sum. */
	bool has_sum;
	int sum_scale;
	int128 sum;
} Zone;

#endif
