/*
 * ColumnarExpand. Its scan tuple holds its child's columns, then the call of the set function,
 * which stands for the function's value if that has one column, then Vars for any of the function's
 * columns and its ordinality. Its custom_exprs hold the call's last argument and the list of a
 * left join's conditions, and its custom_private a Boolean: whether it is a left join.
 */
#ifndef COLUMNAR_EXEC_EXPAND_NODE_H
#define COLUMNAR_EXEC_EXPAND_NODE_H

#include "compat.h"

#include "nodes/extensible.h"

extern const CustomScanMethods expand_plan_methods;

#endif
