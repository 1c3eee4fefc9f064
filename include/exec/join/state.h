/*
 * The state of a hash join, shared by the files that implement it.
 */
#ifndef COLUMNAR_EXEC_JOIN_STATE_H
#define COLUMNAR_EXEC_JOIN_STATE_H

#include "exec/buffer/store.h"
#include "exec/join/keys.h"
#include "exec/join/plan.h"
#include "exec/node/filter_gate.h"
#include "vector/word_index.h"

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

/* The build rows in memory: all, or those of one pass. */
typedef struct JoinTable
{
	RowStore *store;
	WordIndex index;
	MemoryContext index_context;
	pg_atomic_uint32 *marks; /* a bit for each row that found a partner */
	const int64 *ordinals;   /* by row, its bit in shared marks; NULL if they are private */
} JoinTable;

/* Which rows of a probe partition matched so far, while its build rows come in several passes. */
typedef struct ProbeHistory
{
	uint8 *bits;
	uint64 position; /* of the next batch */
	bool more_passes;
} ProbeHistory;

typedef struct VectorJoin
{
	BatchNode node;
	const JoinTraits *traits;
	JoinPhase phase;
	MemoryContext context;
	Size memory_limit;

	BatchInput *probe_input;
	JoinKeys *probe_keys;
	int nprobe;
	SpillColumn *probe_types; /* of its columns and its word */

	/*
	 * A build row is stored as the columns that are needed later, then the words of its keys if it
	 * has several, its word, and its ordinal if marks are shared.
	 */
	BatchInput *build_input;
	JoinKeys *build_keys;
	int nbuild;
	int *stored_as; /* by column of the input, or -1 */
	int nstored;
	SpillColumn *stored_types;
	int word_column;
	Batch build_batch;
	WordBuffer ordinals;

	KeyFilter **filters; /* by key; NULL where there is none */
	ExprScope *residual_scope;
	VectorFilter *residual; /* NULL if equal words make a match */

	bool conditions_can_throw; /* so no pair is tested after one that settles its probe row */

	/*
	 * As in core, a build side that can throw does not run before a probe row needs it. The first
	 * probe batch is fetched ahead to find out.
	 */
	bool build_can_throw;
	Batch *peeked;

	JoinTable table;
	struct Matcher *matcher;
	struct Level *level; /* the innermost partitioning; NULL if all rows are in memory */
	ProbeHistory history;

	/*
	 * If a key or condition can throw and the consumer may stop early, the probe batch is matched
	 * a row at a time, through a view of it.
	 */
	bool can_throw;
	bool is_volatile; /* a condition is, which has the same effect */
	bool stepwise;
	Batch step;
	int steps_done;

	bool spilled;
	bool table_complete; /* it can serve another scan */
	Bitmapset *table_params;
	FilterGate gate;

	SharedJoin *shared;
	bool build_is_partial;
	Spill *exchange; /* the build rows of all processes */

	uint64 builds;
	uint64 build_rows;
	uint64 passes;
	Size peak_memory;
} VectorJoin;

/* run.c */

extern Batch *join_next_batch(BatchNode *node);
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

/* match.c: turns probe batches into output batches. */

extern struct Matcher *matcher_create(VectorJoin *join);
extern void matcher_reset(struct Matcher *matcher);
extern void matcher_start(struct Matcher *matcher, Batch *probe, const Vector *words);
extern Batch *matcher_next(struct Matcher *matcher);

/* The table's unmarked rows, from where the last call stopped. */
extern Batch *matcher_next_unmatched(struct Matcher *matcher);

#endif
