/*
 * The rows that an UPDATE or a DELETE is to end, gathered from its input and put in the order of
 * their numbers, which is heap's order of locking. Rows that a scan returns are gathered stripe by
 * stripe, so that it is known how much of each stripe changes.
 */
#ifndef COLUMNAR_EXEC_MODIFY_VICTIMS_H
#define COLUMNAR_EXEC_MODIFY_VICTIMS_H

#include "exec/buffer/store.h"
#include "exec/modify/state.h"
#include "mvcc/mark_runs.h"

typedef struct Victims Victims;

/* Ends rows from victims->done on and advances that, as far as it can without core. */
typedef void (*VictimEnder)(ModifyNode *node);

struct Victims
{
	Target *target; /* of them all */
	RowNumber *rows;
	uint32 count;

	/* Once they are sealed. A row that the input has named again comes after the distinct ones. */
	bool sealed;
	uint32 distinct;
	uint32 done;
	uint64 serial; /* changes whenever the rows do */

	/* For update_stripe(): the stripe that it has looked at last, and how often. */
	uint64 tried;
	int tries;

	/* The rest is private. */
	VictimEnder end_rows;
	uint32 *ids; /* in the store */
	uint32 capacity;
	bool ascending;
	RowNumber horizon; /* the end of the last stripe that has one of them */
	RowStore *store;   /* the input's columns, other than these two */
	int tid_column;
	int oid_column; /* or -1 */
	int *positions; /* of each input column in the store */
	const Vector **vectors;
	struct HandedRows *handed;
};

extern Victims *victims_create(const ModifyNode *node, VictimEnder end_rows);

/* The node's next(). */
extern Batch *victims_next(ModifyNode *node);

/* Ends the rows that are gathered so far. False if some are left that core must see first. */
extern bool victims_flush(ModifyNode *node);

/* `count` of the distinct rows, from the first that is not done. */
static inline RowList
victims_list(const Victims *victims, uint32 count)
{
	return (RowList){.rows = victims->rows + victims->done, .count = count};
}

/* Decoding a vector costs as much as fetching a few of its values, which is what core would do. */
static inline bool
victims_lie_together(const Victims *victims)
{
	const RowNumber *rows = victims->rows + victims->done;

	return victims->distinct - victims->done >= MODIFY_MIN_ROWS &&
	       rows[MODIFY_MIN_ROWS - 1] - rows[0] < VECTOR_SIZE;
}

/* An input column as a vector that has, at each of `rows`, the value of victim indexes[row]. */
extern const Vector *victims_column(Victims *victims, int column, const uint32 *indexes,
                                    const Selection *rows);

#endif
