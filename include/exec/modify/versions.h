/*
 * The new versions of an UPDATE's victims, as batches whose column i is the table's attribute
 * i + 1. A column that the statement does not assign is read from the old version when asked for.
 */
#ifndef COLUMNAR_EXEC_MODIFY_VERSIONS_H
#define COLUMNAR_EXEC_MODIFY_VERSIONS_H

#include "exec/modify/victims.h"

typedef struct Versions Versions;

extern Versions *versions_create(Victims *victims);
extern void versions_end(Versions *versions);

/*
 * A batch that selects victim `first` and those after it that are stored beside it, up to `end`.
 * It is cheapest to go forward. The caller may narrow the selection.
 */
extern Batch *versions_read(Versions *versions, uint32 first, uint32 end);

/* The old versions of those rows, and perhaps of others. The selection must stay as it is. */
extern Batch *versions_old(Versions *versions);

#endif
