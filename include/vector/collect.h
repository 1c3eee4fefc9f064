/*
 * Packs the lanes of some of a vector's rows together.
 */
#ifndef COLUMNAR_VECTOR_COLLECT_H
#define COLUMNAR_VECTOR_COLLECT_H

#include "vector/lanes.h"

/*
 * Copies the 64-bit lanes of `rows`, which ascend, to out[0 .. count). Returns the range of those
 * that are not NULL, whose min is above its max if there are none.
 */
extern LaneRange lanes_collect(const Vector *vector, const uint16 *rows, int count, int64 *out);

#endif
