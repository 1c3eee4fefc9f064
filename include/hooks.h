/*
 * The one owner of the server's hooks.
 */
#ifndef COLUMNAR_HOOKS_H
#define COLUMNAR_HOOKS_H

#include "compat.h"

extern void hooks_install(void);

#endif
