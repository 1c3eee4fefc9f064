/*
 * Rows in memory with an index on their key's word, for hash joins and probes. Rows are numbered
 * from 1. The rows and the index refer to each other by numbers and offsets alone.
 */
#ifndef COLUMNAR_EXEC_JOIN_TABLE_H
#define COLUMNAR_EXEC_JOIN_TABLE_H

#include "exec/buffer/crew.h"
#include "exec/buffer/store.h"
#include "vector/word_index.h"

typedef struct JoinTable JoinTable;

/* Allocates in the current context, now and later. */
extern JoinTable *join_table_create(int ncolumns, const SpillColumn *types, int word_column);
extern void join_table_clear(JoinTable *table);

/* Returns whether the table, with its index, still fits in `limit` bytes. */
extern bool join_table_append(JoinTable *table, const Vector *const *columns, const Selection *rows,
                              Size limit);
extern uint32 join_table_rows(const JoinTable *table);
extern Size join_table_bytes(const JoinTable *table);

/* Indexes the rows, afresh if they were before. The next three need that. */
extern void join_table_index(JoinTable *table, ChainOrder order);

/* A table in shared memory. */
typedef struct SharedTable
{
	dsa_pointer rows;
	int64 min; /* of the words */
	int64 max;
	dsa_pointer slots; /* the arrays of the index, if it has them */
	dsa_pointer ranked_heads;
	dsa_pointer next;
} SharedTable;

/*
 * The members of a crew index their rows together, if the table is to have an index, and then move
 * the first `ncolumns` columns. Each fills in a SharedTable alike, and is left with no rows.
 */
extern void join_table_share_index(JoinTable *table, ChainOrder order, Crew *crew,
                                   SharedTable *shared);
extern void join_table_share_rows(JoinTable *table, int ncolumns, Crew *crew, SharedTable *shared);

/* When all have done so, makes the table that one until it is cleared. It takes no more rows. */
extern void join_table_attach(JoinTable *table, dsa_area *area, const SharedTable *shared);

/* Sets heads[row] to the first row with the word that a flat vector has there, or to 0. */
extern void join_table_find(const JoinTable *table, const Vector *words, const Selection *rows,
                            uint32 *heads);

/* By row, the next with the same word, or 0. NULL if no word repeats. Rows may be unlinked. */
extern uint32 *join_table_chains(const JoinTable *table);

/* For EXPLAIN. */
extern const char *join_table_kind(const JoinTable *table);

/* As store_gather() and store_lanes(). */
extern const Vector *join_table_gather(JoinTable *table, int column, const uint32 *ids,
                                       const Selection *rows);
extern Vector join_table_lanes(const JoinTable *table, int column);

/* The rows of a table that has outgrown its memory, for whoever moves them to files. */
extern RowStore *join_table_store(JoinTable *table);

#endif
