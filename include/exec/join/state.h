/*
 * The state of a join, shared by the files that implement it. A loop join is a hash join with no
 * keys, in which all rows have the same word and a RangeSearch takes the place of the chains.
 */
#ifndef COLUMNAR_EXEC_JOIN_STATE_H
#define COLUMNAR_EXEC_JOIN_STATE_H

#include "exec/join/keys.h"
#include "exec/join/match.h"
#include "exec/node/filter_gate.h"

typedef enum JoinPhase
{
	PHASE_BUILD,
	PHASE_PROBE,
	PHASE_UNMATCHED, /* emitting the table's rows that found no partner */
	PHASE_DONE
} JoinPhase;

/* The run-time filters together take at most this share of the join's memory. */
#define FILTER_MEMORY_DIVISOR 4

typedef enum JoinSide
{
	SIDE_BUILD,
	SIDE_PROBE,
	SIDES
} JoinSide;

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
 * several, and its word.
 */
typedef struct BuildSide
{
	BatchInput *input;
	JoinKeys *keys;
	int ncolumns;
	int *stored_as; /* by column of the input, or -1 */
	int nneeded;
	int nstored;
	SpillColumn *types; /* of the stored columns */
	int word_column;
	Batch batch;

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

typedef struct JoinSharing
{
	struct SharedJoin *shared; /* NULL unless processes build the table together */
	dsa_area *area;
	bool build_is_partial;
	bool probing; /* the others wait for this process's probe rows, or their marks */
} JoinSharing;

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
	JoinSharing sharing;
	JoinFigures figures;
} VectorJoin;

/* run.c */

extern Batch *join_next_batch(BatchNode *node);
/* As input_next() on the probe side, starting with the batch that was peeked at. */
extern Batch *join_next_probe_input(VectorJoin *join);

/* False if the probe side turns out to be empty, so that nothing needs the table. */
extern bool join_needs_table(VectorJoin *join);

/* build.c: fills the table from the build side. */

/* Consumes the build side, in a process that shares nothing. */
extern void join_build(VectorJoin *join);

/* Appends rows from `from`, or from the input if NULL. False if memory ran out first. */
extern bool join_fill_table(VectorJoin *join, Spill *from);

/* The next stored rows from there. */
extern Batch *join_next_build_rows(VectorJoin *join, Spill *from);

/* Makes the stored rows ready for probing, with no mark set. */
extern void join_index_table(VectorJoin *join);

extern ChainOrder join_chain_order(const VectorJoin *join);
extern void join_reset_filters(VectorJoin *join);
extern void join_clear_table(VectorJoin *join);

/* Adds rows of a batch of stored rows, or of the table if NULL, to the run-time filters. */
extern void join_feed_filters(VectorJoin *join, const Vector *const *columns, uint32 first,
                              uint32 count);

/* spill.c: joins in passes what does not fit in memory. */

/* How many partitions to make of the build side, of which `fitting` rows fill a process's memory.
 */
extern int join_count_partitions(const VectorJoin *join, double fitting);

/* Moves the table's rows to new partitions, which become the innermost. */
extern void join_begin_partitions(VectorJoin *join, int count);

/* Adds the rest of `from` to them. */
extern void join_partition_rest(VectorJoin *join, Spill *from);

/* Ends this process's writing of build rows to partitions that it shares. */
extern void join_end_partitions(VectorJoin *join);

/* Adds every `step`th partition to the run-time filters. */
extern void join_feed_filters_from_partitions(VectorJoin *join, int first, int step);

/* Fills the table for the next pass. False if none is left. */
extern bool join_next_pass(VectorJoin *join);

/* The next probe rows of this pass. Their words follow their columns. */
extern Batch *join_next_probe_partition_rows(VectorJoin *join);
extern void join_drop_partitions(VectorJoin *join);

/* parallel.c: what processes that build the table together share. */

/* As join_needs_table() and join_build(). False if this process has nothing to do. */
extern bool join_build_together(VectorJoin *join);

/* For a shared table: whether all other processes have finished probing it too. */
extern bool join_is_last_to_finish(VectorJoin *join);

/* Makes new partitions those of all processes. */
extern void join_share_partitions(VectorJoin *join, JoinSide side, Spill *spill);

/* Ends this process's writing. For the probe side, waits until all have ended theirs. */
extern void join_end_shared_partitions(VectorJoin *join, JoinSide side, Spill *spill);
extern uint64 join_shared_partition_rows(const VectorJoin *join, JoinSide side, int partition);

/* A partition that no process has taken yet, or a number past the last. */
extern int join_claim_partition(VectorJoin *join);

extern Size join_estimate_dsm(CustomScanState *state, ParallelContext *context);
extern void join_initialize_dsm(CustomScanState *state, ParallelContext *context, void *memory);
extern void join_reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *memory);
extern void join_initialize_worker(CustomScanState *state, shm_toc *toc, void *memory);
extern void join_shutdown(CustomScanState *state);

#endif
