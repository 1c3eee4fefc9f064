/*
 * Offers ColumnarAgg for GROUP BY, aggregates and SELECT DISTINCT over columnar tables.
 */
#ifndef COLUMNAR_PLAN_AGG_PATH_H
#define COLUMNAR_PLAN_AGG_PATH_H

#include "compat.h"

extern void agg_path_init(void);

#endif
