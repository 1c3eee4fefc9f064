/*
 * What the two files of ColumnarUpdate share.
 */
#ifndef COLUMNAR_EXEC_MODIFY_UPDATE_H
#define COLUMNAR_EXEC_MODIFY_UPDATE_H

#include "exec/modify/versions.h"
#include "storage/toast.h"

/*
 * Ends a batch of new versions before the first that core must make: one that violates a
 * constraint, or has large values to store or release. `kept` is the most that the columns which
 * are not assigned weigh in any row. If it is NULL, they are decoded and weighed.
 */
extern void update_keep_simple(ModifyNode *node, Batch *batch, const RowWeight *kept);

/*
 * Sets whether each row of a batch from versions_read() changes an indexed column, and so needs
 * index entries. Here and below, the arrays go by place in the selection.
 */
extern void update_find_indexed(ModifyNode *node, Batch *batch, bool *indexed);

/* Adds those entries, and narrows the selection to their rows. */
extern void update_index(Target *target, Batch *batch, const RowNumber *successors,
                         const bool *indexed);

/*
 * Ends up to `count` victims, from the first that is not done, in favour of these successors.
 * Returns how many were free. The caller advances victims->done.
 */
extern uint32 update_mark(ModifyNode *node, uint32 count, const RowNumber *successors,
                          const bool *indexed);

/*
 * If the next victims are most of a stripe, updates them by writing one stripe that takes the other
 * columns' bytes. Returns whether it did.
 */
extern bool update_stripe(ModifyNode *node);

#endif
