/*
 * What the SQL functions share.
 */
#ifndef COLUMNAR_AM_SQL_H
#define COLUMNAR_AM_SQL_H

#include "compat.h"

#include "storage/lockdefs.h"
#include "utils/rel.h"

typedef enum SqlRight
{
	SQL_MAY_READ,
	SQL_MUST_OWN
} SqlRight;

typedef enum SqlKind
{
	SQL_TABLE, /* a columnar table or materialized view */
	SQL_TABLE_OR_PARTITIONED
} SqlKind;

extern void sql_check_kind(Relation rel, SqlKind kind);

/* Raises an error where sql_is_out_of_reach() would be true. */
extern void sql_check_reach(Relation rel);

/* Raises an error where sql_has_right() would be false. */
extern void sql_check_right(Oid relid, SqlRight right);

/* Checks the right before it queues for the lock, and the table's kind after. */
extern Relation sql_open_table(Oid relid, SqlKind kind, SqlRight right, LOCKMODE mode);

/*
 * Calls `visit` for a columnar table, or for each columnar partition of a partitioned one. The
 * right is checked on the named table alone. Only the table being visited is locked.
 */
extern void sql_visit_tables(Oid relid, SqlRight right, LOCKMODE mode,
                             void (*visit)(Relation rel, void *arg), void *arg);

/* The same for a column index, or each partition of one. Checks no right. Locks its table too. */
extern void sql_visit_indexes(Oid relid, LOCKMODE mode, void (*visit)(Relation index, void *arg),
                              void *arg);

extern bool sql_has_right(Oid relid, SqlRight right);

/* Whether the table is gone, another session's temporary one, or unlogged on a standby. */
extern bool sql_is_out_of_reach(Oid relid);

/* Adds a row to the result of a function that called InitMaterializedSRF(). */
extern void sql_return_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls);

#endif
