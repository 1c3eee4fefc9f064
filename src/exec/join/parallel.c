/*
 * Processes that build a join's table together.
 *
 * Each collects the build rows that it reads in a table of its own. If all those fit the memory of
 * all processes, they index them together and move them to shared memory, where anyone can probe.
 * Otherwise they partition both sides into shared files, and then each joins some partitions.
 *
 * A process may come at any stage, or never. It attaches to the barrier before it reads either
 * side, so no stage ends while a process holds rows that belong in it. None waits after it has
 * returned a row, so none can wait for a process that is stuck behind a full tuple queue.
 */
#include "exec/join/state.h"

#include "exec/buffer/partition.h"

#include "access/parallel.h"
#include "storage/barrier.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

/* The phases of the barrier. */
typedef enum JoinStage
{
	STAGE_READING,
	STAGE_BUILDING, /* by the crew of those who came in time to read */
	STAGE_PROBING,  /* the table, or else partitioning the probe side */
	STAGE_PROBED
} JoinStage;

typedef struct SharedFilter
{
	WordSet set; /* without its bits */
	Size offset; /* of those, from the first SharedFilter */
} SharedFilter;

/* What the crew has made. */
typedef struct SharedBuild
{
	SharedTable table;
	dsa_pointer filters; /* a SharedFilter for each key, if any has a filter */
	dsa_pointer marks;
} SharedBuild;

/* Followed by the crew. */
typedef struct SharedJoin
{
	Barrier stages;
	dsm_handle segment;
	int nparticipants;
	Size memory_limit;      /* the leader's */
	pg_atomic_flag claimed; /* by the one process that runs a build side that is not partial */
	pg_atomic_uint64 rows;
	pg_atomic_uint64 bytes; /* that the processes have collected */
	SharedBuild build;

	pg_atomic_uint32 npartitions; /* 0 while the rows fit */
	pg_atomic_uint32 next_partition;
	pg_atomic_uint64 partition_rows[SIDES][SPILL_MAX_PARTITIONS];
	SharedFileSet files;
} SharedJoin;

static SharedCrew *
shared_crew(SharedJoin *shared)
{
	return (SharedCrew *) ((char *) shared + MAXALIGN(sizeof(SharedJoin)));
}

static int
count_partitions(const VectorJoin *join)
{
	return (int) pg_atomic_read_u32(&join->sharing.shared->npartitions);
}

/* As in core, the table has the memory of every process that was planned. */
static Size
memory_limit(const VectorJoin *join)
{
	double limit = (double) join->memory_limit * join->sharing.shared->nparticipants;

	return (Size) Min(limit, (double) WORD_INDEX_MAX_ROWS * WORD_INDEX_ROW_BYTES);
}

/* The first process to find the memory full decides on the partitions. */
static void
declare_overflow(VectorJoin *join)
{
	SharedJoin *shared = join->sharing.shared;
	double row_bytes = (double) join_table_bytes(join->table) / join_table_rows(join->table);
	double readers = join->sharing.build_is_partial ? shared->nparticipants : 1;
	int expected = join_count_partitions(join, (double) join->memory_limit / row_bytes / readers);
	uint32 none = 0;

	pg_atomic_compare_exchange_u32(
		&shared->npartitions, &none,
		Max(expected, partition_count(shared->nparticipants, join->memory_limit)));
}

/* What this process's rows will take in all processes. Those of a loop join each index them all. */
static Size
collected_bytes(const VectorJoin *join)
{
	Size other_indexes = join->range != NULL ? join->sharing.shared->nparticipants - 1 : 0;

	return join_table_bytes(join->table) +
	       other_indexes * join_table_rows(join->table) * WORD_INDEX_ROW_BYTES;
}

static void
read_build_side(VectorJoin *join)
{
	SharedJoin *shared = join->sharing.shared;
	Size limit = memory_limit(join) - memory_limit(join) / FILTER_MEMORY_DIVISOR;

	while (count_partitions(join) == 0)
	{
		Batch *batch = join_next_build_rows(join, NULL);
		Size before = collected_bytes(join);

		if (batch == NULL)
			return;
		join_table_append(join->table, batch->columns, &batch->selection, limit);
		if (pg_atomic_add_fetch_u64(&shared->bytes, (int64) (collected_bytes(join) - before)) >
		    limit)
			declare_overflow(join);
	}
	join_begin_partitions(join, count_partitions(join));
	join_partition_rest(join, NULL);
}

static void
attach_filters(VectorJoin *join, const SharedFilter *filters, char *memory)
{
	for (int k = 0; k < join->build.keys->count; k++)
		if (join->probe.filters[k] != NULL)
		{
			join->probe.filters[k]->set = filters[k].set;
			word_set_share(&join->probe.filters[k]->set, memory + filters[k].offset);
		}
}

/* Gives the key filters empty sets in shared memory, which suit the keys of all members. */
static dsa_pointer
share_filters(VectorJoin *join, Crew *crew)
{
	int nkeys = join->build.keys->count;
	SharedFilter *filters = palloc0(nkeys * sizeof(SharedFilter));
	Size size = nkeys * sizeof(SharedFilter);
	bool any = false;

	for (int k = 0; k < nkeys; k++)
		if (join->probe.filters[k] != NULL)
		{
			filters[k].set = join->probe.filters[k]->set;
			any = true;
		}
	if (!any)
		return InvalidDsaPointer;

	const void **parts = crew_post(crew, filters, size);

	for (int k = 0; k < nkeys; k++)
	{
		if (join->probe.filters[k] == NULL)
			continue;
		for (int member = 0; member < crew_size(crew); member++)
			if (member != crew->member)
				word_set_add_measures(&filters[k].set,
				                      &((const SharedFilter *) parts[member])[k].set);
		filters[k].offset = size;
		size += word_set_plan(&filters[k].set, memory_limit(join) / FILTER_MEMORY_DIVISOR / nkeys);
	}

	dsa_pointer result = crew_allocate_zeroed(crew, size);
	char *memory = dsa_get_address(crew->area, result);

	if (crew->member == 0)
		memcpy(memory, filters, nkeys * sizeof(SharedFilter));
	attach_filters(join, filters, memory);
	return result;
}

static void
share_table(VectorJoin *join, Crew *crew, SharedBuild *build)
{
	build->filters = share_filters(join, crew);
	join_feed_filters(join, NULL, 1, join_table_rows(join->table));
	if (join->range == NULL)
		join_table_share_index(join->table, join_chain_order(join), crew, &build->table);
	join_table_share_rows(join->table, join->build.nneeded, crew, &build->table);
	if (join->traits->build == LONE_NONE)
		return;

	uint64 rows = pg_atomic_read_u64(&join->sharing.shared->rows);

	build->marks = crew_allocate(crew, marks_size(rows));
	if (crew->member == 0)
		marks_clear(dsa_get_address(crew->area, build->marks), rows);
}

/* A member may have finished reading before another found the memory full. */
static void
share_partitions(VectorJoin *join, Crew *crew, SharedBuild *build)
{
	if (join->spill.level == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(join->context);

		join_begin_partitions(join, count_partitions(join));
		MemoryContextSwitchTo(caller);
	}
	join_end_partitions(join);

	/* This also waits until all have written their files. */
	build->filters = share_filters(join, crew);
	if (DsaPointerIsValid(build->filters))
		join_feed_filters_from_partitions(join, crew->member, crew_size(crew));
}

static void
read_and_build(VectorJoin *join)
{
	SharedJoin *shared = join->sharing.shared;
	SharedBuild build = {0};

	if (join->sharing.build_is_partial || pg_atomic_test_set_flag(&shared->claimed))
		read_build_side(join);
	pg_atomic_add_fetch_u64(&shared->rows, (int64) join->figures.build_rows);

	Crew crew = crew_enlist(shared_crew(shared), join->sharing.area);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "columnar join crew", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	BarrierArriveAndWait(&shared->stages, PG_WAIT_EXTENSION);
	if (count_partitions(join) == 0)
		share_table(join, &crew, &build);
	else
		share_partitions(join, &crew, &build);
	if (crew.member == 0)
		shared->build = build;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static void
attach_build(VectorJoin *join)
{
	SharedJoin *shared = join->sharing.shared;
	dsa_area *area = join->sharing.area;
	void *filters = dsa_get_address(area, shared->build.filters);

	join->figures.build_rows = pg_atomic_read_u64(&shared->rows);
	join->figures.peak_memory = Max(join->figures.peak_memory, pg_atomic_read_u64(&shared->bytes));
	join->spill.spilled = count_partitions(join) > 0;
	if (filters != NULL)
		attach_filters(join, filters, filters);
	if (!join->spill.spilled)
	{
		join_table_attach(join->table, area, &shared->build.table);
		join->marks = (JoinMarks){dsa_get_address(area, shared->build.marks), true};
		matcher_reset(join->matcher);
	}
	else if (join->spill.level == NULL)
		join_begin_partitions(join, count_partitions(join));
}

bool
join_build_together(VectorJoin *join)
{
	Barrier *stages = &join->sharing.shared->stages;
	JoinStage stage = (JoinStage) BarrierAttach(stages);

	if (stage == STAGE_READING && !join_needs_table(join))
	{
		BarrierDetach(stages);
		return false;
	}
	join_clear_table(join);
	marks_release(&join->marks);
	join->figures.builds++;
	join->figures.build_rows = 0;
	if (stage == STAGE_READING)
		read_and_build(join);
	if (stage <= STAGE_BUILDING)
		BarrierArriveAndWait(stages, PG_WAIT_EXTENSION);
	attach_build(join);
	join->sharing.probing = stage <= STAGE_PROBING;
	if (!join->sharing.probing)
		BarrierDetach(stages);
	return join->sharing.probing || join->spill.spilled;
}

bool
join_is_last_to_finish(VectorJoin *join)
{
	Assert(join->sharing.probing);
	join->sharing.probing = false;
	return BarrierArriveAndDetach(&join->sharing.shared->stages);
}

void
join_share_partitions(VectorJoin *join, JoinSide side, Spill *spill)
{
	SharedJoin *shared = join->sharing.shared;

	spill_share(spill, &shared->files, side == SIDE_BUILD ? "build" : "probe",
	            ParallelWorkerNumber + 1, shared->nparticipants);
}

void
join_end_shared_partitions(VectorJoin *join, JoinSide side, Spill *spill)
{
	SharedJoin *shared = join->sharing.shared;

	spill_finish(spill);
	for (int p = 0; p < count_partitions(join); p++)
		pg_atomic_add_fetch_u64(&shared->partition_rows[side][p], (int64) spill_rows(spill, p));
	if (side == SIDE_BUILD)
		return;
	BarrierArriveAndWait(&shared->stages, PG_WAIT_EXTENSION);
	BarrierDetach(&shared->stages);
	join->sharing.probing = false;
}

uint64
join_shared_partition_rows(const VectorJoin *join, JoinSide side, int partition)
{
	return pg_atomic_read_u64(&join->sharing.shared->partition_rows[side][partition]);
}

int
join_claim_partition(VectorJoin *join)
{
	return (int) pg_atomic_fetch_add_u32(&join->sharing.shared->next_partition, 1);
}

Size
join_estimate_dsm(CustomScanState *state, ParallelContext *context)
{
	return MAXALIGN(sizeof(SharedJoin)) + crew_shared_size(context->nworkers + 1);
}

static void
reset_shared(SharedJoin *shared)
{
	BarrierInit(&shared->stages, 0);
	pg_atomic_init_flag(&shared->claimed);
	pg_atomic_init_u64(&shared->rows, 0);
	pg_atomic_init_u64(&shared->bytes, 0);
	pg_atomic_init_u32(&shared->npartitions, 0);
	pg_atomic_init_u32(&shared->next_partition, 0);
	for (int side = 0; side < SIDES; side++)
		for (int p = 0; p < SPILL_MAX_PARTITIONS; p++)
			pg_atomic_init_u64(&shared->partition_rows[side][p], 0);
}

static void
adopt_shared(VectorJoin *join, SharedJoin *shared)
{
	join->sharing.shared = shared;
	join->sharing.area = join->node.css.ss.ps.state->es_query_dsa;
}

/* With no segment there are no workers, and the leader reads the whole build side. */
void
join_initialize_dsm(CustomScanState *state, ParallelContext *context, void *memory)
{
	SharedJoin *shared = memory;

	if (context->seg == NULL)
		return;
	reset_shared(shared);
	crew_shared_init(shared_crew(shared));
	shared->segment = dsm_segment_handle(context->seg);
	shared->nparticipants = context->nworkers + 1;
	shared->memory_limit = ((VectorJoin *) state)->memory_limit;
	SharedFileSetInit(&shared->files, context->seg);
	adopt_shared((VectorJoin *) state, shared);
}

/* Drops every reference to shared memory and files. */
static void
let_go(VectorJoin *join)
{
	join_drop_partitions(join);
	join_clear_table(join);
	join_reset_filters(join);
	marks_release(&join->marks);
	join->spill.spilled = false;
}

void
join_reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *memory)
{
	VectorJoin *join = (VectorJoin *) state;
	SharedJoin *shared = join->sharing.shared;

	if (shared == NULL)
		return;
	let_go(join);
	SharedFileSetDeleteAll(&shared->files);
	crew_shared_reset(shared_crew(shared), join->sharing.area);
	reset_shared(shared);
}

/*
 * All must lay out the filters alike, and work_mem may have changed since the leader's executor
 * started, as between a Bind and an Execute.
 */
void
join_initialize_worker(CustomScanState *state, shm_toc *toc, void *memory)
{
	SharedJoin *shared = memory;

	((VectorJoin *) state)->memory_limit = shared->memory_limit;
	SharedFileSetAttach(&shared->files, dsm_find_mapping(shared->segment));
	adopt_shared((VectorJoin *) state, shared);
}

void
join_shutdown(CustomScanState *state)
{
	VectorJoin *join = (VectorJoin *) state;

	if (join->sharing.shared == NULL)
		return;
	let_go(join);
	join->sharing.shared = NULL;
	join->phase = PHASE_DONE;
}
