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

/* Checks the right before it queues for the lock, and that the table is columnar after. */
extern Relation sql_open_table(Oid relid, SqlRight right, LOCKMODE mode);

/* Adds a row to the result of a function that called InitMaterializedSRF(). */
extern void sql_return_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls);

#endif
