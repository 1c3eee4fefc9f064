/*
 * What the processes of a parallel ColumnarAgg share: a store for each grouper, and a barrier
 * whose phase is the stage of the work.
 *
 * A process may come at any stage, or never. One that is late finds the earlier stages' work all
 * claimed, and joins in where the others are. None waits after it has returned a row, so none can
 * wait for a process that is stuck behind a full tuple queue.
 */
#include "exec/aggregate/node.h"

#include "access/parallel.h"
#include "storage/barrier.h"
#include "utils/wait_event.h"

/* Followed by each grouper's store and mail. */
typedef struct SharedAgg
{
	Barrier barrier;
	SharedFileSet files;
	dsm_handle segment;
	int nworkers;
	AggStats worker_stats[FLEXIBLE_ARRAY_MEMBER];
} SharedAgg;

static Size
header_size(int nworkers)
{
	return MAXALIGN(sizeof(SharedAgg) + nworkers * sizeof(AggStats));
}

static int
store_count(const AggNode *node)
{
	return 2 * agg_grouper_count(node);
}

static SharedStore *
shared_store(SharedAgg *shared, int number)
{
	return (SharedStore *) ((char *) shared + header_size(shared->nworkers) +
	                        number * MAXALIGN(group_store_shared_size()));
}

Size
agg_estimate_dsm(CustomScanState *state, ParallelContext *context)
{
	return header_size(context->nworkers) +
	       store_count((AggNode *) state) * MAXALIGN(group_store_shared_size());
}

void
agg_initialize_dsm(CustomScanState *state, ParallelContext *context, void *memory)
{
	AggNode *node = (AggNode *) state;
	SharedAgg *shared = memory;

	/* Without a segment there are no workers either. */
	if (context->seg == NULL)
		return;
	memset(shared, 0, header_size(context->nworkers));
	BarrierInit(&shared->barrier, 0);
	SharedFileSetInit(&shared->files, context->seg);
	shared->segment = dsm_segment_handle(context->seg);
	shared->nworkers = context->nworkers;
	for (int i = 0; i < store_count(node); i++)
		group_store_shared_init(shared_store(shared, i),
		                        grouper_partitions(agg_grouper(node, i / 2)),
		                        context->nworkers + 1);
	node->shared = shared;
	node->area = state->ss.ps.state->es_query_dsa;
}

static void
collect_worker_stats(AggNode *node)
{
	for (int worker = 0; worker < node->shared->nworkers; worker++)
	{
		AggStats *stats = &node->shared->worker_stats[worker];

		node->worker_stats.peak_bytes = Max(node->worker_stats.peak_bytes, stats->peak_bytes);
		node->worker_stats.file_bytes += stats->file_bytes;
		node->worker_stats.zone_rows += stats->zone_rows;
		node->worker_stats.handed_groups += stats->handed_groups;
		*stats = (AggStats){0};
	}
}

static void
let_go_of_stores(AggNode *node)
{
	agg_forget_groups(node);
	if (!IsParallelWorker())
		collect_worker_stats(node);
}

void
agg_reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *memory)
{
	AggNode *node = (AggNode *) state;

	if (node->shared == NULL)
		return;
	let_go_of_stores(node);
	BarrierInit(&node->shared->barrier, 0);
	SharedFileSetDeleteAll(&node->shared->files);
	for (int i = 0; i < store_count(node); i++)
		group_store_shared_reset(shared_store(node->shared, i), node->area);
}

void
agg_initialize_worker(CustomScanState *state, shm_toc *toc, void *memory)
{
	AggNode *node = (AggNode *) state;

	node->shared = memory;
	node->area = state->ss.ps.state->es_query_dsa;
	SharedFileSetAttach(&node->shared->files, dsm_find_mapping(node->shared->segment));
}

void
agg_shutdown(CustomScanState *state)
{
	AggNode *node = (AggNode *) state;

	if (node->shared == NULL)
		return;
	let_go_of_stores(node);
	node->shared = NULL;
}

AggStage
agg_parallel_join(AggNode *node)
{
	SharedAgg *shared = node->shared;

	if (shared == NULL)
	{
		agg_forget_groups(node);
		return AGG_STAGE_INPUT;
	}
	for (int i = 0; i < agg_grouper_count(node); i++)
		grouper_restart(agg_grouper(node, i),
		                &(StoreShare){shared_store(shared, 2 * i), shared_store(shared, 2 * i + 1),
		                              node->area, &shared->files, i, ParallelWorkerNumber + 1,
		                              shared->nworkers + 1});
	extent_files_restart(node->extents, &shared->files, ParallelWorkerNumber + 1,
	                     shared->nworkers + 1);
	return (AggStage) BarrierAttach(&shared->barrier);
}

/* A process that comes late has no groups, but must seal to read those of the stores. */
void
agg_parallel_seal(AggNode *node, AggStage stage, int first, int end)
{
	for (int i = first; i < end; i++)
		grouper_seal(agg_grouper(node, i));
	if (node->shared != NULL && BarrierPhase(&node->shared->barrier) == (int) stage)
		BarrierArriveAndWait(&node->shared->barrier, PG_WAIT_EXTENSION);
}

void
agg_parallel_leave(AggNode *node)
{
	if (node->shared != NULL)
		BarrierDetach(&node->shared->barrier);
}

void
agg_parallel_report(AggNode *node)
{
	if (node->shared != NULL && IsParallelWorker())
		node->shared->worker_stats[ParallelWorkerNumber] = node->stats;
}
