/*
 * Fault injection for tests: makes the Nth page change of a backend go wrong.
 */
#ifndef COLUMNAR_STORAGE_FAULT_H
#define COLUMNAR_STORAGE_FAULT_H

#include "compat.h"

extern void fault_init(void);

/* Called before every page change. */
extern void fault_step(void);

#endif
