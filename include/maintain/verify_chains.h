/*
 * Checks the chains of index-free versions.
 */
#ifndef COLUMNAR_MAINTAIN_VERIFY_CHAINS_H
#define COLUMNAR_MAINTAIN_VERIFY_CHAINS_H

#include "compat.h"

#include "utils/rel.h"

/* Raises an error for the first problem. Needs an active snapshot. */
extern void verify_chains(Relation rel);

#endif
