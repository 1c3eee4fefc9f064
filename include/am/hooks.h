/*
 * What the access method does in the server's hooks, which src/hooks.c installs.
 */
#ifndef COLUMNAR_AM_HOOKS_H
#define COLUMNAR_AM_HOOKS_H

#include "compat.h"

#include "catalog/objectaccess.h"
#include "executor/execdesc.h"

/* Adapts core's scans of columnar tables in a plan that has just been initialized. */
extern void am_on_plan_start(QueryDesc *query, int eflags);

extern void am_on_object_access(ObjectAccessType access, Oid class, Oid object, int attnum);

#endif
