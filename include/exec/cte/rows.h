/*
 * The rows of a CTE, which its plan produces once and any number of cursors read as batches.
 * They are kept in parts: the first in memory, and those beyond work_mem in files.
 */
#ifndef COLUMNAR_EXEC_CTE_ROWS_H
#define COLUMNAR_EXEC_CTE_ROWS_H

#include "exec/node/node.h"

#include "port/atomics.h"
#include "storage/dsm.h"

typedef struct CteRows CteRows;
typedef struct CteCursor CteCursor;

/* Where other processes find all the rows. */
typedef struct CteFiles
{
	dsm_handle segment;
	int nparts;
} CteFiles;

/* Keeps the plan's columns `sources`, which `desc` describes. A worker may have no plan. */
extern CteRows *cte_rows_create(EState *estate, PlanState *plan, List *sources, TupleDesc desc);

/* Runs the plan to its end, and writes all its rows to files. */
extern CteFiles cte_rows_publish(CteRows *rows);

/* In a worker: takes the rows from the leader's files, and never runs the plan. */
extern void cte_rows_attach(CteRows *rows, CteFiles files);

extern uint64 cte_rows_memory_bytes(const CteRows *rows);
extern uint64 cte_rows_file_bytes(const CteRows *rows);

extern CteCursor *cte_cursor_create(CteRows *rows);

/* Starts over. Cursors that have the same counter of `claims` divide published rows among them. */
extern void cte_cursor_restart(CteCursor *cursor, pg_atomic_uint32 *claims);

/* The next batch, or NULL. Unless the caller `reads_all`, the plan runs no further than it must. */
extern Batch *cte_cursor_next(CteCursor *cursor, bool reads_all);

/* The files go with the last cursor. */
extern void cte_cursor_end(CteCursor *cursor);

#endif
