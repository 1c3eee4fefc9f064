/*
 * ColumnarTopN: the first rows of its child in a sort order. A Limit above it counts them.
 *
 * Its scan tuple is the child's row. More of a table's columns may follow, which are fetched for
 * the winners alone. The child's last column is then ctid, and the one before it tableoid if the
 * child is an Append.
 */
#ifndef COLUMNAR_EXEC_SORT_TOPN_H
#define COLUMNAR_EXEC_SORT_TOPN_H

#include "compat.h"

#include "nodes/extensible.h"

/* The entries of the plan's custom_private. Its custom_exprs are the count and the offset. */
typedef enum TopnPrivate
{
	TOPN_COLUMNS, /* these four are lists with an entry for each key, as a Sort's arrays */
	TOPN_OPERATORS,
	TOPN_COLLATIONS,
	TOPN_NULLS_FIRST,
	TOPN_NEWEST_FIRST, /* a Boolean: see ColumnFilter */
	TOPN_HAS_TABLEOID  /* a Boolean */
} TopnPrivate;

extern const CustomScanMethods topn_plan_methods;

#endif
