/*
 * Marking many rows at once: one mark for each run of consecutive rows, and one WAL record for each
 * page. Nothing here waits. A row is free if no mark of a transaction that matters covers it; any
 * other is left to row_lock.h. The caller's snapshot must see the rows.
 */
#ifndef COLUMNAR_MVCC_MARK_RUNS_H
#define COLUMNAR_MVCC_MARK_RUNS_H

#include "mvcc/mark_layout.h"

#include "utils/rel.h"

typedef struct RowList
{
	const RowNumber *rows; /* or NULL for the numbers from `first` on */
	RowNumber first;
	uint32 count;
	const uint8 *flags; /* if not NULL, those of each row's mark */
} RowList;

static inline RowNumber
row_list_at(const RowList *list, uint32 i)
{
	return list->rows != NULL ? list->rows[i] : list->first + i;
}

static inline RowList
row_list_part(RowList list, uint32 first, uint32 count)
{
	return (RowList){list.rows != NULL ? list.rows + first : NULL, list.first + first, count,
	                 list.flags != NULL ? list.flags + first : NULL};
}

/* How many rows of an ascending list come before `row`. */
extern uint32 row_list_rank(const RowList *list, RowNumber row);

/* How many of the ascending rows, from the first on, are free at the moment. */
extern uint32 mark_runs_count_free(Relation rel, RowList rows);

/*
 * Ends ascending rows up to the first that is not free, and returns how many that were. An update
 * has a successor for each row.
 */
extern uint32 mark_runs_end(Relation rel, RowList rows, const RowNumber *successors, Mark mark);

/* Marks rows, in any order, without looking for conflicts. `successors` is optional. */
extern void mark_runs_add(Relation rel, RowList rows, const RowNumber *successors, Mark mark);

#endif
