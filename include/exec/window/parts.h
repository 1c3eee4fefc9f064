/*
 * Loads a window's input into a sorter a part at a time. A part has whole partitions: those whose
 * keys have some hashes. Parts wait in files, which the processes of a parallel plan share.
 */
#ifndef COLUMNAR_EXEC_WINDOW_PARTS_H
#define COLUMNAR_EXEC_WINDOW_PARTS_H

#include "exec/node/node.h"
#include "exec/sort/sorter.h"

#include "access/parallel.h"

typedef struct WindowParts WindowParts;

/* The first `nkeys` keys are hashed, unless there is only one part. */
extern WindowParts *window_parts_create(BatchInput *input, Sorter *sorter, const Sort *keys,
                                        int nkeys, int nparts);

/* Forgets everything, and closes all files. */
extern void window_parts_reset(WindowParts *parts);

/* Leaves the next part in the sorter, finished. It may have no rows. False if there is none. */
extern bool window_parts_next(WindowParts *parts);

/* Proposes to do without parts, or not. Returns what the first process to propose has said. */
extern bool window_parts_agree_to_skip(WindowParts *parts, bool skip);

/* For the callbacks of a parallel-aware node. */
extern Size window_parts_shared_size(void);
extern void window_parts_share(WindowParts *parts, void *memory, ParallelContext *context);
extern void window_parts_share_again(WindowParts *parts);
extern void window_parts_attach(WindowParts *parts, void *memory);

/* The leader's sorter then has the figures of all processes. */
extern void window_parts_detach(WindowParts *parts);

#endif
