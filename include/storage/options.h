/*
 * A table's options. They are kept as security labels on the table and its columns, which are
 * transactional, follow renames and rewrites, and are dumped with the table.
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
	OPTION_ORDER_BY, /* of a column: its place in the sort order, from 1 */
	OPTION_BLOOM,    /* of a column */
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
	List *order_by;           /* attribute numbers */
	Bitmapset *bloom_columns; /* attribute numbers */
} TableOptions;

/* Defines the settings that give the defaults, and registers the label provider. */
extern void options_init(void);

/* Options that the table does not set take the current defaults. Allocates. */
extern TableOptions options_read(Oid relid);

/* Raises an error that names the valid values unless this is one. */
extern int options_parse_value(OptionId option, const char *text);
extern const char *options_format_value(OptionId option, int value);

/* Sets one option of a table (attnum 0) or of a column; OPTION_UNSET removes it. */
extern void options_write(Oid relid, int attnum, OptionId option, int value);

/* Removes every option of a table and its columns. */
extern void options_remove(Oid relid);

#endif
