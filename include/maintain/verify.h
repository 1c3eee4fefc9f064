/*
 * Checks a table's structures against each other.
 */
#ifndef COLUMNAR_MAINTAIN_VERIFY_H
#define COLUMNAR_MAINTAIN_VERIFY_H

#include "compat.h"

#include "utils/rel.h"

typedef struct Problem
{
	const char *part;
	const char *message;
} Problem;

/* A list of Problems. On a primary the caller holds ShareUpdateExclusiveLock. */
extern List *verify_table(Relation rel);

#endif
