/*
 * The library's entry point.
 */
#include "am/am.h"
#include "citus.h"
#include "hooks.h"
#include "plan/nodes.h"
#include "vector/simd.h"

#include "utils/guc.h"
#include "utils/plancache.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	citus_init();
	simd_init();
	am_init();
	plan_init();
	hooks_install();
	MarkGUCPrefixReserved("columnar");

	/* A column index loads the library in mid-planning, too late for that plan to be rewritten. */
	ResetPlanCache();
}
