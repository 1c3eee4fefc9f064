/*
 * States that keep all their input, for aggregates that need it in order. They merge by appending,
 * so they are spilled and sent away like any other. When memory runs short, a large one moves what
 * it holds to an extent of a file and keeps only the address.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_COLLECT_H
#define COLUMNAR_EXEC_AGGREGATE_COLLECT_H

#include "exec/aggregate/extent.h"
#include "vector/aggregate.h"

#include "access/tupdesc.h"
#include "nodes/primnodes.h"

typedef struct Growing
{
	Datum bytes; /* 0, or a varlena whose content is aligned */
	uint32 size; /* of the content, so that appending need not wait for the header */
	uint32 capacity;
} Growing;

typedef struct Collection
{
	int64 count;

	Growing extents;
	Growing tail;
} Collection;

/* Keeps values that are not NULL as words, which compare as uint64 the way the values do. */
extern const AggKernel agg_collect_words;

/* Keep all arguments and sort keys of each row, or only the one value unless it is NULL. */
extern const AggKernel agg_collect_rows;
extern const AggKernel agg_collect_values;

static inline bool
agg_kernel_collects(const AggKernel *kernel)
{
	return kernel == &agg_collect_words || kernel == &agg_collect_rows ||
	       kernel == &agg_collect_values;
}

/* Whether the expression's values have words, in the default order of their type. */
extern bool collect_has_words(const Expr *expr);

/*
 * The expression whose words stand for the call's argument. An integer is not cast to a float until
 * it is picked, so that percentile_cont() and percentile_disc() of it can share a state.
 */
extern Expr *collect_words_source(const Aggref *aggref);

/*
 * Must be called before a row is added. `args` are the expressions that are evaluated, since in a
 * finished plan the Aggref's own have lost their PlaceHolderVars. The states use files beyond about
 * `memory` bytes.
 */
extern void collect_prepare(Accumulator *accumulator, List *args, ExtentFiles *files, Size memory);

extern TupleDesc collect_row_type(const Accumulator *accumulator);

/* Counts what a sort of the rows wrote to files of its own. */
extern void collect_count_file_bytes(const Accumulator *accumulator, uint64 bytes);

/* Starts zeroed but for the first two fields. Allocates in the current context. */
typedef struct CollectionReader
{
	const Accumulator *accumulator;
	const Collection *collection;
	Size next;
	char *buffer;
	char *rows; /* what is left of the chunk */
	char *end;
} CollectionReader;

/* Some whole words or rows, whose order the caller may change, or NULL. */
extern char *collect_next_chunk(CollectionReader *reader, Size *size);

/* The next rows with all columns loaded, or NULL. The accumulator has one such batch. */
extern Batch *collect_next_batch(CollectionReader *reader);

/* The value of a word, as an argument of that type. May allocate in the current context. */
extern Datum collect_word_value(const Accumulator *accumulator, uint64 word, Oid type);

#endif
