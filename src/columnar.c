/*
 * The library's entry point.
 */
#include "plan/plan.h"
#include "vector/simd.h"

#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	simd_init();
	plan_init();
	MarkGUCPrefixReserved("columnar");
}
