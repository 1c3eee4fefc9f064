/*
 * A table's options. They are kept as security labels on the table and its columns, which are
 * transactional, follow renames and rewrites, and are dumped with the table. What a partition does
 * not set is read from its ancestors, so nothing is copied when it is created or attached.
 */
#ifndef COLUMNAR_STORAGE_OPTIONS_H
#define COLUMNAR_STORAGE_OPTIONS_H

#include "compat.h"

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

#define OPTIONS_PROVIDER "columnar"

typedef enum OptionId
{
	OPTION_COMPRESSION,
	OPTION_COMPRESSION_LEVEL,
	OPTION_STRIPE_ROW_LIMIT,
	OPTION_CHUNK_GROUP_ROW_LIMIT,
	OPTION_AUTO_COMPACT,
	OPTION_CAPTURE,             /* has no setting, by which a session could hide its changes */
	OPTION_COLUMNAR_PARTITIONS, /* stands for USING columnar where core refuses it; not inherited */
	OPTION_ORDER_BY,            /* of a column: its place in the sort order, from 1 */
	OPTION_DESCENDING,          /* of a column that has such a place */
	OPTION_BLOOM,               /* of a column */
	OPTION_COUNT
} OptionId;

#define OPTION_UNSET (-1)

typedef struct TableOptions
{
	int compression;
	int compression_level;
	int stripe_row_limit;
	int chunk_group_row_limit;
	bool auto_compact;
	bool capture;
	bool columnar_partitions;
	bool any_set;             /* false if all are defaults */
	List *order_by;           /* attribute numbers, negated for descending order */
	Bitmapset *bloom_columns; /* attribute numbers */
} TableOptions;

/* Defines the settings that give the defaults, and registers the label provider. */
extern void options_init(void);

/* Options that neither the table nor an ancestor sets take the current defaults. Allocates. */
extern TableOptions options_read(Oid relid);

extern const char *options_name(OptionId option);

/* Raises an error that names the valid values unless this is one. */
extern int options_parse_value(OptionId option, const char *text);
extern const char *options_format_value(OptionId option, int value);

/* Sets one option of a table (attnum 0) or of a column; OPTION_UNSET removes it. */
extern void options_write(Oid relid, int attnum, OptionId option, int value);

/* Removes one option from a table and all its columns. */
extern void options_reset(Oid relid, OptionId option);

/* Gives a table those options in effect for `model` that it does not set. Columns match by name. */
extern void options_copy(Oid relid, Oid model);

/* Removes every option of a table and its columns. */
extern void options_remove(Oid relid);

/* The same for every table of the database. */
extern void options_remove_all(void);

#endif
