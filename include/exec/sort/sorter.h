/*
 * Sorts batches within a memory limit, and lets any number of cursors read the result. Rows with
 * equal keys keep their order: users number the rows of a sorted subquery with OVER ().
 */
#ifndef COLUMNAR_EXEC_SORT_SORTER_H
#define COLUMNAR_EXEC_SORT_SORTER_H

#include "exec/sort/order.h"

/* What is counted of a group's rows, as by the window function of the same name. */
typedef enum Ranking
{
	RANKING_ROW_NUMBER,
	RANKING_RANK,
	RANKING_DENSE_RANK
} Ranking;

/* Keeps only the first rows of each group of rows that agree in the first keys. */
typedef struct GroupLimit
{
	int64 most; /* 0 keeps all */
	int nkeys;
	Ranking ranking;
} GroupLimit;

typedef struct SortFigures
{
	uint64 peak_bytes;
	uint64 file_bytes;
} SortFigures;

/* Its fields are for the files of this folder. */
typedef struct Sorter
{
	MemoryContext context;
	int ncolumns;
	SpillColumn *types; /* of the columns and the changes */
	Size memory;
	int nkeys;
	const AttrNumber *key_columns; /* the others may be toasted */
	Orderer *orderer;
	GroupLimit limit;
	uint32 limit_at; /* the number of stored rows at which the limit is next applied */

	RowStore *store;
	RowStore *spare;
	RowOrder order; /* of the store, if the result is in memory */

	Spill *file;      /* sorted runs, of which one is left in the end; or NULL */
	List *run_ends;   /* uint64 *, offsets in the file */
	uint64 rows;      /* of the result */
	uint64 row_bytes; /* in the file, on average over the batch that has the largest */
	List *cursors;
	List *marks; /* of the file's batches that cursors have come to */
	SortFigures figures;
} Sorter;

/* The keys name columns of `desc`. Allocates in the current context, now and later. */
extern Sorter *sorter_create(const Sort *keys, TupleDesc desc);

/* Forgets all rows, and closes all files. The limit may then be changed. */
extern void sorter_reset(Sorter *sorter);
extern void sorter_add(Sorter *sorter, Batch *batch);

/*
 * Ends the input. Rows past a group's limit are gone if the result is in
 * memory, and otherwise may be.
 */
extern void sorter_finish(Sorter *sorter);

/* For ExplainCustomScan. */
struct ExplainState;
extern void sorter_explain(const SortFigures *figures, struct ExplainState *es);

/* merge.c. Writes positions [first, end) of an order of the store. */
extern void sorter_write(Sorter *sorter, Spill *file, const RowOrder *order, uint32 first,
                         uint32 end);

/* Merges the runs into one. */
extern void sorter_merge(Sorter *sorter);

/* Notes that a run ends where the file does now. */
extern List *sorter_end_run(List *run_ends, const Spill *file);

#endif
