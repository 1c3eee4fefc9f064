/*
 * Rows in a temporary file, arranged so that those with a given word take one short read.
 */
#ifndef COLUMNAR_EXEC_JOIN_PROBE_FILE_H
#define COLUMNAR_EXEC_JOIN_PROBE_FILE_H

#include "exec/buffer/store.h"

typedef struct ProbeFile ProbeFile;

/*
 * Starts with the rows of a store that has outgrown `memory`. The last column is the word. The
 * store serves as work space until probe_file_finish() returns.
 */
extern ProbeFile *probe_file_create(RowStore *store, const SpillColumn *types, Size memory,
                                    double expected_rows);
extern void probe_file_add(ProbeFile *file, const Vector *const *columns, const Selection *rows);
extern void probe_file_finish(ProbeFile *file);

extern void probe_file_find(ProbeFile *file, int64 word);

/* The next rows with that word, or NULL. */
extern Batch *probe_file_next(ProbeFile *file);

extern void probe_file_close(ProbeFile *file);

#endif
