/*
 * Sharing a server with Citus. It always loads a columnar library of its own, which takes some of
 * our names. Nothing here links to either, and without them every answer is the plain one.
 */
#ifndef COLUMNAR_CITUS_H
#define COLUMNAR_CITUS_H

#include "compat.h"

#include "nodes/extensible.h"
#include "nodes/parsenodes.h"

/* Comes before any setting is defined. */
extern void citus_init(void);

/* "columnar.NAME", or "columnar.own_NAME" if another library has defined that. */
extern const char *citus_setting_name(const char *name);

/* Gives ColumnarScan another name if that one is taken: parallel workers find a node by it. */
extern void citus_rename_scan(CustomScanMethods *methods);

/* Whether the table's rows are in shards, and it only stands for them. It need not be locked. */
extern bool citus_has_table(Oid relid);

/* Whether the statement names such a table anywhere. */
extern bool citus_plans(Query *statement);

/*
 * When Citus copies a table whose access method is called "columnar", it looks for the options in
 * its own catalog, finds none, and sets zeros. Whether these parameters of ALTER TABLE are those.
 */
extern bool citus_sets_blank_options(const List *parameters);

#endif
