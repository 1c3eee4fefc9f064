/*
 * What has been found out while planning one query level, so that it is not found out again for
 * each join order or partition.
 */
#ifndef COLUMNAR_PLAN_NOTES_H
#define COLUMNAR_PLAN_NOTES_H

#include "compat.h"

#include "nodes/pathnodes.h"

typedef struct PlanNotes
{
	MemoryContext memory; /* for all that is noted: a join search may run in one that is reset */

	/* relations.c: the relations that were searched for a source, and those that read one. */
	Relids searched;
	Relids reading;
} PlanNotes;

/* They start zeroed, and last as long as the planner's state. */
extern PlanNotes *notes_of(PlannerInfo *root);

#endif
