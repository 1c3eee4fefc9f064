/*
 * Sorting the rows of a stripe that is being built. Types with zone maps sort in the order of
 * those, so strings go by their bytes whatever the collation: that is what prunes.
 *
 * A key is an attribute number, negated for descending order. NULLs count as the largest values.
 */
#ifndef COLUMNAR_STORAGE_STRIPE_ORDER_H
#define COLUMNAR_STORAGE_STRIPE_ORDER_H

#include "compat.h"

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

/* Those keys of an order_by option that name a column whose type has an ordering. Allocates. */
extern List *stripe_order_keys(TupleDesc desc, List *order_by);

/* The values of a key's column by rank, as a Row has them. */
typedef struct OrderColumn
{
	int key;
	const Datum *values;
	const bool *nulls;
} OrderColumn;

/*
 * The rank of the row at each position, or NULL if the rows are in order as they are. Equal rows
 * keep their order. Allocates in the current context.
 */
extern uint32 *stripe_order_sort(TupleDesc desc, const OrderColumn *columns, int count,
                                 uint32 rows);

#endif
