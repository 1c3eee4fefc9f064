/*
 * Reads arrays in place, at any alignment, for the kernels and nodes that search them.
 */
#ifndef COLUMNAR_EXEC_KERNEL_ARRAY_H
#define COLUMNAR_EXEC_KERNEL_ARRAY_H

#include "exec/kernel/kernel.h"

#include "vector/byte_string.h"

/* The second argument is a setting. The operation is one of those below. */
extern const KernelFamily kernels_array_search;

#define SEARCH_CONTAINS 0
#define SEARCH_CONTAINED 1
#define SEARCH_OVERLAP 2

typedef struct ElementType
{
	int16 length;
	bool by_value;
	char alignment;
} ElementType;

/* Describes the type if its values are equal, under the collation, just when their bytes are. */
extern bool array_type_is_bytewise(Oid type, Oid collation, ElementType *element);

/* Whether some element of the array has these bytes. If none has, tells whether one is NULL. */
extern bool array_holds(Datum array, const ElementType *type, Bytes value, bool *has_null);

extern bool array_is_empty(Datum array);

#endif
