/*
 * ColumnarWindow: the functions of one or more windows whose keys are each a prefix of one sort
 * order. The scan tuple is the child's row, and then each function's value.
 *
 * If all are totals, a second child may return all rows of the table, with the first child's
 * leading columns. The node then sorts only if their groups do not fit in memory.
 */
#ifndef COLUMNAR_EXEC_WINDOW_PLAN_H
#define COLUMNAR_EXEC_WINDOW_PLAN_H

#include "exec/sort/sorter.h"

#include "nodes/extensible.h"

/* The entries of custom_private. */
typedef enum WindowPrivate
{
	WINDOW_PRIVATE_KEYS,      /* see SortKeyList */
	WINDOW_PRIVATE_WINDOWS,   /* WindowClauses, without expressions */
	WINDOW_PRIVATE_FUNCTIONS, /* WindowFuncs, likewise */
	WINDOW_PRIVATE_NUMBERS
} WindowPrivate;

/* The entries of a list of integers. */
typedef enum WindowNumber
{
	WINDOW_PARTITION_KEYS, /* how many of the keys every window partitions by */
	WINDOW_PARTS,          /* into which their hash divides the rows, a power of two */
	WINDOW_RANKING         /* that the limit is on */
} WindowNumber;

/* The entries of custom_exprs. */
typedef enum WindowExprs
{
	WINDOW_EXPRS_OFFSETS,   /* for each window, a list of its two, which may be NULL */
	WINDOW_EXPRS_ARGUMENTS, /* for each function, a list of its FILTER or NULL, and its arguments */
	WINDOW_EXPRS_LIMIT      /* NULL, or an integer that no wanted row's ranking exceeds */
} WindowExprs;

extern const CustomScanMethods window_plan_methods;

/* Whether the node computes this function over this frame as core would. */
extern bool window_function_is_supported(const WindowFunc *call, const WindowClause *clause);

/* Whether a supported function, apart from its arguments, is cheap and cannot fail for a row. */
extern bool window_function_is_harmless(const WindowFunc *call, const WindowClause *clause);

/* Whether it is an aggregate with a kernel over the whole of an unordered partition. */
extern bool window_function_is_total(const WindowFunc *call, const WindowClause *clause);

/* Whether it is row_number(), rank() or dense_rank(), and which. */
extern bool window_function_is_ranking(const WindowFunc *call, Ranking *ranking);

#endif
