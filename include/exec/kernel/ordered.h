/*
 * Expressions that keep the order of one operand, such as date_trunc('day', ts) or id + 1, and so
 * turn bounds on it into bounds on themselves.
 */
#ifndef COLUMNAR_EXEC_KERNEL_ORDERED_H
#define COLUMNAR_EXEC_KERNEL_ORDERED_H

#include "compat.h"

#include "nodes/primnodes.h"

/*
 * Takes all such calls off the expression, and returns what they are applied to. *calls gets them,
 * innermost first. Their other arguments read no column.
 */
extern Expr *ordered_calls_strip(Expr *expr, List **calls);

/* Those other arguments that are not constants. If there are any, the calls must be bound. */
extern List *ordered_calls_parameters(List *calls);

/*
 * Gives each parameter a Const. The current context must last until the next binding. The calls may
 * turn out to keep no order, and then yield no bounds.
 */
extern void ordered_calls_bind(List *calls, List *values);

/*
 * Replaces a lower and an upper bound on the operand by bounds on the expression, which may be
 * allocated in the current context. Raises no error: returns false if a call might.
 */
extern bool ordered_calls_apply(List *calls, Datum *bounds);

#endif
