/*
 * Spares parallel workers the page checks that their leader has made.
 */
#ifndef COLUMNAR_EXEC_SCAN_CHECKS_H
#define COLUMNAR_EXEC_SCAN_CHECKS_H

#include "compat.h"

#include "executor/execdesc.h"

/* A copy of a statement's paramExecTypes, with which the executor must start. */
extern List *checks_add_parameter(const List *types);

/* Before the first run. A leader prepares its Gathers to send the pages; a worker adopts them. */
extern void checks_hand_over(QueryDesc *query);

#endif
