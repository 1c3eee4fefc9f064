/*
 * Keeps a stored CTE from computing the rows and columns that none of its readers has a use for.
 */
#ifndef COLUMNAR_PLAN_CTE_NARROW_H
#define COLUMNAR_PLAN_CTE_NARROW_H

#include "compat.h"

#include "nodes/parsenodes.h"

/* `owner` has the CTE in its WITH. No function in that is volatile, and no Var a whole row. */
extern void cte_narrow(Query *owner, CommonTableExpr *cte);

/* The numbers, from 0, of the columns that are left. The others are NULL, and nothing reads them.
 */
extern List *cte_kept_columns(const CommonTableExpr *cte);

#endif
