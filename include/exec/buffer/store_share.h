/*
 * Makes one store in shared memory of the stores that the members of a crew have filled.
 */
#ifndef COLUMNAR_EXEC_BUFFER_STORE_SHARE_H
#define COLUMNAR_EXEC_BUFFER_STORE_SHARE_H

#include "exec/buffer/crew.h"
#include "exec/buffer/store.h"

/*
 * Moves the first `ncolumns` columns there, and leaves the store empty. The rows are numbered in
 * the order of the members. The result is complete when all members have returned.
 */
extern dsa_pointer store_share(RowStore *store, int ncolumns, Crew *crew);

/* Makes a store show those rows until it is reset. They can only be gathered. */
extern void store_attach(RowStore *store, dsa_area *area, dsa_pointer rows);

#endif
