/*
 * ColumnarSort: its child's rows in order. ColumnarTopN is the same node under a Limit, of whose
 * count and offset it makes use.
 *
 * The scan tuple is the child's row. More of a table's columns may follow, which are fetched only
 * for the rows that are returned. The child's last column is then ctid, and the one before it
 * tableoid if the child is an Append.
 */
#ifndef COLUMNAR_EXEC_SORT_NODE_H
#define COLUMNAR_EXEC_SORT_NODE_H

#include "compat.h"

#include "nodes/extensible.h"

/* The entries of custom_private. A top-N's custom_exprs are the count and the offset. */
typedef enum SortPrivate
{
	SORT_PRIVATE_KEYS,     /* see SortKeyList */
	SORT_PRIVATE_DISTINCT, /* how many of them DISTINCT ON has, or 0 */
	SORT_PRIVATE_FLAGS
} SortPrivate;

#define SORT_WITH_TIES 0x01
#define SORT_NEWEST_FIRST 0x02 /* see ColumnFilter */
#define SORT_HAS_TABLEOID 0x04
#define SORT_BLANK_OFFSET                                                                          \
	0x08 /* nothing looks at the rows before the offset, so they may be NULL */

/*
 * A bound on all keys, which also prunes the scan, compares through the types' functions. Past this
 * many rows that costs more than it saves over a bound on the first key's lanes.
 */
#define SORT_MAX_EXACT_BOUND 16384

extern const CustomScanMethods sort_plan_methods;
extern const CustomScanMethods topn_plan_methods;

#endif
