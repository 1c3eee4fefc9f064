/*
 * Keeps ANALYZE's sample within a limit in bytes. Core limits it only in rows, and counts on large
 * values being TOAST pointers.
 */
#ifndef COLUMNAR_AM_SAMPLE_BUDGET_H
#define COLUMNAR_AM_SAMPLE_BUDGET_H

#include "compat.h"

#include "executor/tuptable.h"
#include "utils/rel.h"

typedef struct SampleBudget SampleBudget;

/*
 * Starts on one of the sample's tables. The current context must be the sample's. Rows that are
 * copied from the slot are charged.
 */
extern SampleBudget *sample_budget_join(Relation rel, TupleTableSlot *slot);

/* The budget is handed out slice by slice, so that the end of the table gets its share. */
extern void sample_budget_add_slice(SampleBudget *budget);

/* Whether the next row may be offered for the sample. */
extern bool sample_budget_has_room(const SampleBudget *budget);

#endif
