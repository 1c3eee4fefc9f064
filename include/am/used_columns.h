/*
 * Tells the slots of core's scans which columns of a columnar table to decode. Left alone, a scan
 * would decode every column up to the last one used, for every row that it meets.
 */
#ifndef COLUMNAR_AM_USED_COLUMNS_H
#define COLUMNAR_AM_USED_COLUMNS_H

#include "compat.h"

#include "nodes/execnodes.h"

/* Adds the attribute numbers that an expression reads. True, with the set unfinished, at a row. */
extern bool used_columns_collect(Node *node, void *columns);

/*
 * `rechecks` and `order` are what the scan evaluates besides its qual and target list. `limit` is
 * the node, if any, whose OFFSET throws the scan's first rows away as they come.
 */
extern void used_columns_limit(ScanState *scan, List *rechecks, List *order,
                               const LimitState *limit);

#endif
