/*
 * A stable sort of rows by a 64-bit word each.
 */
#ifndef COLUMNAR_VECTOR_RADIX_H
#define COLUMNAR_VECTOR_RADIX_H

#include "compat.h"

typedef struct __attribute__((packed, aligned(4))) SortItem
{
	uint64 word;
	uint32 id;
} SortItem;

/* `spare` has room for as many items. Checks for interrupts. */
extern void radix_sort(SortItem *items, SortItem *spare, uint32 count);

#endif
