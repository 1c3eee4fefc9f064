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

#endif
