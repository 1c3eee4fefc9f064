/*
 * Fetches columns for rows that a scan has returned without them, by TID. The table may have
 * partitions or children, all with a source.
 */
#ifndef COLUMNAR_EXEC_SCAN_LATE_FETCH_H
#define COLUMNAR_EXEC_SCAN_LATE_FETCH_H

#include "compat.h"

#include "nodes/execnodes.h"

typedef struct LateFetch LateFetch;

/* `columns` are Vars of one table of the query. */
extern LateFetch *late_fetch_create(EState *estate, List *columns);

/*
 * Sets the columns of a row of table `relid`, or of the query's table itself if that is invalid.
 * The values last until the next call.
 */
extern void late_fetch_row(LateFetch *fetch, Oid relid, ItemPointer tid, Datum *values,
                           bool *nulls);
extern void late_fetch_end(LateFetch *fetch);

#endif
