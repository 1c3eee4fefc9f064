/*
 * Removes from a table's indexes the entries of rows that are proven dead.
 */
#ifndef COLUMNAR_MAINTAIN_VACUUM_INDEX_H
#define COLUMNAR_MAINTAIN_VACUUM_INDEX_H

#include "compat.h"

#include "storage/buf.h"
#include "utils/rel.h"

typedef struct IndexVacuum
{
	Relation rel;
	BufferAccessStrategy strategy;
	int message_level;
	double live_rows;
	bool has_garbage; /* without any, the indexes only get their cleanup call */

	int scans;
	double removed;
} IndexVacuum;

extern void vacuum_indexes(IndexVacuum *vacuum);

/* Its first step, which touches no index: removes the redirects that lead to dead rows. */
extern void vacuum_dead_chains(Relation rel);

#endif
