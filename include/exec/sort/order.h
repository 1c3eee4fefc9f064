/*
 * Puts the rows of a store in order, without moving them.
 */
#ifndef COLUMNAR_EXEC_SORT_ORDER_H
#define COLUMNAR_EXEC_SORT_ORDER_H

#include "exec/buffer/store.h"

#include <math.h>

#include "nodes/plannodes.h"

/* The memory that ordering takes for each row. */
#define ORDER_ROW_BYTES 26

typedef struct Orderer Orderer;

/* By position in the order. Rows with equal keys keep the order of their numbers. */
typedef struct RowOrder
{
	uint32 count;
	uint32 *ids;

	/* The first key in which a row differs from the one before: the number of keys if none, and 0
	 * at first. */
	uint16 *changes;
} RowOrder;

/* The keys name columns of `desc`. Allocates in the current context, now and later. */
extern Orderer *orderer_create(const Sort *keys, TupleDesc desc);

/*
 * `tiers` may give each row number a rank, by which rows with equal keys are ordered first. The
 * result lasts until the next call of either function.
 */
extern RowOrder orderer_sort(Orderer *orderer, const RowStore *store, const uint16 *tiers);
extern void orderer_reset(Orderer *orderer);

/* A word that sorts as a float of `length` bytes does: NaN is the largest, and the zeros are one.
 */
static inline uint64
order_float_word(int64 lane, int length)
{
	const uint64 sign = UINT64CONST(1) << 63;
	double value = length == sizeof(float4) ? DatumGetFloat4(lane) : DatumGetFloat8(lane);
	uint64 bits = (uint64) Float8GetDatum(value == 0 ? 0 : value);

	if (isnan(value))
		return PG_UINT64_MAX;
	return bits & sign ? ~bits : bits | sign;
}

#endif
