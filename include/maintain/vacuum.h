/*
 * VACUUM: compacts, freezes, cleans the indexes, and returns free space.
 */
#ifndef COLUMNAR_MAINTAIN_VACUUM_H
#define COLUMNAR_MAINTAIN_VACUUM_H

#include "compat.h"

#include "commands/vacuum.h"

extern void vacuum_table(Relation rel, VacuumParams *params, BufferAccessStrategy strategy);

#endif
