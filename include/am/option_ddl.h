/*
 * Options in CREATE TABLE and ALTER TABLE. Core lets a table access method have no storage
 * parameters, so ours are taken out of a statement before core runs it.
 */
#ifndef COLUMNAR_AM_OPTION_DDL_H
#define COLUMNAR_AM_OPTION_DDL_H

#include "compat.h"

#include "nodes/plannodes.h"

/* What a running utility statement has left to do when its table is created. */
typedef struct DdlScope
{
	struct DdlScope *outer;
	const char *table; /* NULL if there is nothing */
	List *changes;     /* OptionChanges */
	List *models;      /* OIDs of the tables of LIKE ... INCLUDING STORAGE */
} DdlScope;

/*
 * Returns the statement for core to run, which is a copy if it is read-only and may need a change.
 * Unless this throws, the caller must call option_ddl_leave(), after an error too.
 */
extern PlannedStmt *option_ddl_enter(DdlScope *scope, PlannedStmt *statement, bool *read_only);
extern void option_ddl_leave(const DdlScope *scope);

/* Sets the options of a new relation, before CREATE TABLE AS writes its rows. */
extern void option_ddl_on_created(Oid relid);

/* Whether this is a partitioned table whose new partitions are columnar. */
extern bool option_ddl_has_columnar_partitions(Oid relid);

#endif
