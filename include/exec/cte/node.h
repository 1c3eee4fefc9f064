/*
 * What the planner and the executor of ColumnarCteScan agree on. Its scan tuple has the columns
 * that are stored. The CTE's plan stays among the statement's subplans, as for core's scan.
 */
#ifndef COLUMNAR_EXEC_CTE_NODE_H
#define COLUMNAR_EXEC_CTE_NODE_H

#include "compat.h"

#include "nodes/extensible.h"

/* The entries of custom_private. */
typedef enum CtePrivate
{
	CTE_PRIVATE_PLAN,    /* Integer: the subplan's number; effects.c reads it too */
	CTE_PRIVATE_PARAM,   /* Integer: the parameter through which its scans find each other */
	CTE_PRIVATE_DIVIDED, /* Boolean: each row goes to one process */
	CTE_PRIVATE_NAME,    /* String */
	CTE_PRIVATE_COLUMNS  /* integer list: for each of the scan tuple, the subplan's column from 0 */
} CtePrivate;

extern const CustomScanMethods cte_scan_methods;

#endif
