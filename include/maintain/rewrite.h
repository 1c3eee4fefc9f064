/*
 * VACUUM FULL and CLUSTER: copying a table into a new file, with new row numbers.
 */
#ifndef COLUMNAR_MAINTAIN_REWRITE_H
#define COLUMNAR_MAINTAIN_REWRITE_H

#include "compat.h"

#include "utils/rel.h"

/* The relation_copy_for_cluster callback. Without an index, rows go in the table's order_by. */
extern void rewrite_table(Relation old_rel, Relation new_rel, Relation index, bool use_sort,
                          TransactionId horizon, TransactionId *xid_cutoff,
                          MultiXactId *multi_cutoff, double *kept, double *removed,
                          double *recently_dead);

#endif
