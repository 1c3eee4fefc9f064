/*
 * The entry point of columnar_unit, the library that holds the unit tests.
 */
#include "vector/simd.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	simd_init();
}
