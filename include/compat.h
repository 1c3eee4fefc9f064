/*
 * Differences between PostgreSQL 15, 16, 17 and 18. Every header of the project includes this
 * one first, in place of postgres.h.
 */
#ifndef COLUMNAR_COMPAT_H
#define COLUMNAR_COMPAT_H

/* PostgreSQL 15 does not mark the symbols that it looks up in a library as visible. */
#define PGDLLEXPORT __attribute__((visibility("default")))

#include "postgres.h"

#include "fmgr.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* The parameters of ExecutorRun_hook. */
#if PG_VERSION_NUM >= 180000
#define EXECUTOR_RUN_PARAMS QueryDesc *query, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGS query, direction, count
#else
#define EXECUTOR_RUN_PARAMS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define EXECUTOR_RUN_ARGS query, direction, count, once
#endif

/* What commands/explain.h declared before. */
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#endif
