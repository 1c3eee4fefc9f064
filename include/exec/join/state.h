/*
 * The state of a join, shared by the files that implement it. A loop join is a hash join with no
 * keys, in which all rows have the same word and a RangeSearch takes the place of the chains.
 */
#ifndef COLUMNAR_EXEC_JOIN_STATE_H
#define COLUMNAR_EXEC_JOIN_STATE_H

#include "exec/join/keys.h"
#include "exec/join/match.h"
#include "exec/node/filter_gate.h"

#include "storage/barrier.h"
#include "utils/dsa.h"

typedef enum JoinPhase
{
	PHASE_BUILD,
	PHASE_PROBE,
	PHASE_UNMATCHED,      /* emitting the table's rows that found no partner */
	PHASE_LAST_UNMATCHED, /* the same for all processes, as the last of them */
	PHASE_DONE
} JoinPhase;

/* The phases of the barrier. No process waits at it once it may have emitted a row. */
enum
{
	SHARED_WRITING,
	SHARED_ALLOCATING,
	SHARED_PROBING,
	SHARED_DONE
};

typedef struct SharedJoin
{
	Barrier barrier;
	dsm_handle segment;
	int nparticipants;
	pg_atomic_flag claimed; /* by the one process that runs a build side that is not partial */
	pg_atomic_uint64 rows;
	dsa_pointer marks;
	SharedFileSet files;
} SharedJoin;

typedef struct ProbeSide
{
	BatchInput *input;
	JoinKeys *keys;
	int ncolumns;
	SpillColumn *types;  /* of its columns and its word */
	KeyFilter **filters; /* by key; NULL where there is none */
	Batch *peeked;       /* its first batch, if that was fetched before the build */

	/* Where errors or side effects could tell, a batch is matched row by row, through this view. */
	Batch step;
	int steps_done;
} ProbeSide;

/*
 * A build row is stored as the columns that are needed later, then the words of its keys if it has
 * several, its word, and its ordinal if marks are shared.
 */
typedef struct BuildSide
{
	BatchInput *input;
	JoinKeys *keys;
	int ncolumns;
	int *stored_as; /* by column of the input, or -1 */
	int nstored;
	SpillColumn *types; /* of the stored columns */
	int word_column;
	Batch batch;
	WordBuffer ordinals;

	bool can_throw;    /* so, as in core, it does not run before a probe row needs it */
	Bitmapset *params; /* that its rows and keys depend on */
	FilterGate gate;
} BuildSide;

typedef struct JoinSpill
{
	bool spilled;
	struct Level *level; /* the innermost partitioning */
	ProbeHistory history;
} JoinSpill;

typedef struct JoinExchange
{
	SharedJoin *shared; /* NULL unless the processes share the build side's rows */
	bool build_is_partial;
	Spill *rows; /* of all processes */
} JoinExchange;

typedef struct JoinFigures
{
	uint64 builds;
	uint64 build_rows;
	uint64 passes;
	Size peak_memory;
} JoinFigures;

typedef struct VectorJoin
{
	BatchNode node;
	const JoinTraits *traits;
	JoinPhase phase;
	MemoryContext context;
	Size memory_limit;

	ProbeSide probe;
	BuildSide build;
	JoinConditions conditions;

	JoinTable *table;    /* all build rows, or those of one pass */
	bool table_complete; /* it can serve another scan */
	RangeSearch *range;  /* NULL in a hash join */
	JoinMarks marks;
	Matcher *matcher;

	JoinSpill spill;
	JoinExchange exchange;
	JoinFigures figures;
} VectorJoin;

/* run.c */

extern Batch *join_next_batch(BatchNode *node);
/* As input_next() on the probe side, starting with the batch that was peeked at. */
extern Batch *join_next_probe_input(VectorJoin *join);

/* build.c: fills the table from the build side. */

/* Consumes the build side. False if other processes have finished the join. */
extern bool join_build(VectorJoin *join);

/* Appends rows from `from`, or from the input if NULL. False if memory ran out first. */
extern bool join_fill_table(VectorJoin *join, Spill *from);

/* The next stored rows from there. */
extern Batch *join_next_build_rows(VectorJoin *join, Spill *from);

/* Makes the stored rows ready for probing, with no private mark set. */
extern void join_index_table(VectorJoin *join);

extern void join_clear_table(VectorJoin *join);

/* Adds rows of a batch of stored rows, or of the table if NULL, to the run-time filters. */
extern void join_feed_filters(VectorJoin *join, const Vector *const *columns, uint32 first,
                              uint32 count);

/* Gives the last process to finish probing the next build rows to look through. */
extern bool join_next_shared_rows(VectorJoin *join, bool first);

/* spill.c: joins in passes what does not fit in memory. */

/* Moves the table's rows and the rest of `from` to partitions. */
extern void join_split_build(VectorJoin *join, Spill *from);
extern void join_feed_filters_from_partitions(VectorJoin *join);

/* Fills the table for the next pass. False if none is left. */
extern bool join_next_pass(VectorJoin *join);

/* The next probe rows of this pass. Their words follow their columns. */
extern Batch *join_next_probe_partition_rows(VectorJoin *join);
extern void join_drop_partitions(VectorJoin *join);

#endif
