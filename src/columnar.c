/*
 * The library's entry point.
 */
#include "am/am.h"
#include "plan/plan.h"
#include "vector/simd.h"

#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	simd_init();
	am_init();
	plan_init();
	MarkGUCPrefixReserved("columnar");
}
