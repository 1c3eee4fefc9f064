/*
 * The access method's share of the server's hooks.
 */
#ifndef COLUMNAR_AM_HOOKS_H
#define COLUMNAR_AM_HOOKS_H

#include "compat.h"

extern void hooks_init(void);

#endif
