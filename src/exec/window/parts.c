/*
 * Every process writes its share of the input to the parts' files, waits for the others, and then
 * claims parts. One that comes after the wait finds the input used up. None waits after it has
 * returned a row, so none can wait for a process that is stuck behind a full tuple queue.
 */
#include "exec/window/parts.h"

#include "exec/sort/group_bound.h"
#include "exec/sort/keys.h"

#include "executor/executor.h"
#include "storage/barrier.h"
#include "storage/spin.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#define WAITING_ROWS_PER_PART 256

typedef struct SharedParts
{
	Barrier written;
	pg_atomic_uint32 next;
	SharedFileSet files;
	dsm_handle segment;
	int nparticipants;
	slock_t mutex;
	bool decided;
	bool skipped;
	SortFigures of_workers;
} SharedParts;

struct WindowParts
{
	MemoryContext context;
	MemoryContext garbage;
	BatchInput *input;
	Sorter *sorter;
	GroupBound *bound;
	const Sort *keys;
	int nkeys;
	KeyType **hashers;
	int count;

	/* Rows wait here until each part's share of them is worth a write. */
	RowStore *waiting;
	uint8 *numbers; /* their parts, by row number less one */
	uint32 most_waiting;

	Spill *spill; /* NULL until the input is read */
	int next;
	SharedParts *shared;
};

WindowParts *
window_parts_create(BatchInput *input, Sorter *sorter, const Sort *keys, int nkeys, int nparts)
{
	WindowParts *parts = palloc0(sizeof(WindowParts));
	TupleDesc desc = ExecGetResultType(input_state(input));

	parts->context = CurrentMemoryContext;
	parts->garbage =
		AllocSetContextCreate(CurrentMemoryContext, "columnar window keys", ALLOCSET_DEFAULT_SIZES);
	parts->input = input;
	parts->sorter = sorter;
	parts->bound = group_bound_create(keys, desc, nkeys);
	parts->keys = keys;
	parts->nkeys = nkeys;
	parts->hashers = palloc(nkeys * sizeof(KeyType *));
	parts->count = nparts;
	if (nparts == 1)
		return parts;
	parts->waiting = store_create(sorter->ncolumns, sorter->types);
	parts->most_waiting = nparts * WAITING_ROWS_PER_PART;
	parts->numbers = palloc(parts->most_waiting + VECTOR_SIZE);
	for (int k = 0; k < nkeys; k++)
		parts->hashers[k] = sort_keys_hasher(keys, k, desc);
	return parts;
}

void
window_parts_reset(WindowParts *parts)
{
	sorter_reset(parts->sorter);
	if (parts->spill != NULL)
		spill_destroy(parts->spill);
	parts->spill = NULL;
	parts->next = 0;
}

static void
write_waiting_rows(WindowParts *parts)
{
	uint32 count = parts->waiting->count;
	uint32 *ids = palloc(count * sizeof(uint32));
	uint32 ends[SPILL_MAX_PARTITIONS + 1] = {0};
	uint8 numbers[VECTOR_SIZE];

	for (uint32 i = 0; i < count; i++)
		ends[parts->numbers[i] + 1]++;
	for (int part = 1; part < parts->count; part++)
		ends[part] += ends[part - 1];
	for (uint32 i = 0; i < count; i++)
		ids[ends[parts->numbers[i]]++] = i + 1;
	for (uint32 first = 0; first < count; first += VECTOR_SIZE)
	{
		int size = (int) Min(count - first, VECTOR_SIZE);

		for (int i = 0; i < size; i++)
			numbers[i] = parts->numbers[ids[first + i] - 1];
		store_spill(parts->waiting, ids + first, size, parts->spill, numbers);
	}
	pfree(ids);
	store_clear(parts->waiting);
}

static void
write_batch(WindowParts *parts, Batch *batch)
{
	const Selection *rows = &batch->selection;
	RowStore *waiting = parts->waiting;
	uint64 hashes[VECTOR_SIZE] = {0};

	Assert(parts->nkeys > 0);
	for (int c = 0; c < waiting->ncolumns; c++)
		batch_column_stored(batch, c);
	for (int k = 0; k < parts->keys->numCols; k++)
		batch_column(batch, parts->keys->sortColIdx[k] - 1);

	MemoryContext caller = MemoryContextSwitchTo(parts->garbage);

	for (int k = 0; k < parts->nkeys; k++)
		key_hash_vector(parts->hashers[k], batch->columns[parts->keys->sortColIdx[k] - 1], rows,
		                k > 0, hashes);
	for (int i = 0; i < rows->count; i++)
		parts->numbers[waiting->count + i] = (hashes[i] >> 32) & (parts->count - 1);
	store_append(waiting, batch->columns, rows);
	if (waiting->count >= parts->most_waiting || waiting->bytes > parts->sorter->memory / 2)
		write_waiting_rows(parts);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(parts->garbage);
}

static void
read_input(WindowParts *parts)
{
	group_bound_reset(parts->bound, parts->sorter->limit);
	for (Batch *batch; (batch = input_next(parts->input)) != NULL;)
	{
		group_bound_admit(parts->bound, batch);
		if (batch->selection.count == 0)
			continue;
		if (parts->spill != NULL)
			write_batch(parts, batch);
		else
			sorter_add(parts->sorter, batch);
	}
	group_bound_reset(parts->bound, (GroupLimit){0});
}

static void
write_parts(WindowParts *parts)
{
	SharedParts *shared = parts->shared;
	MemoryContext caller = MemoryContextSwitchTo(parts->context);

	parts->spill = spill_create(parts->sorter->ncolumns, parts->sorter->types, parts->count);
	MemoryContextSwitchTo(caller);
	if (shared != NULL)
		spill_share(parts->spill, &shared->files, "parts", ParallelWorkerNumber + 1,
		            shared->nparticipants);
	if (shared == NULL || BarrierAttach(&shared->written) == 0)
	{
		read_input(parts);
		write_waiting_rows(parts);
		store_reset(parts->waiting);
		spill_finish(parts->spill);
		if (shared != NULL)
			BarrierArriveAndWait(&shared->written, PG_WAIT_EXTENSION);
	}
	if (shared != NULL)
		BarrierDetach(&shared->written);
	for (int part = 0; part < parts->count; part++)
		parts->sorter->figures.file_bytes += spill_bytes(parts->spill, part);
}

bool
window_parts_next(WindowParts *parts)
{
	if (parts->count > 1 && parts->spill == NULL)
		write_parts(parts);

	int part = parts->shared != NULL ? (int) pg_atomic_fetch_add_u32(&parts->shared->next, 1)
	                                 : parts->next++;

	sorter_reset(parts->sorter);
	if (part >= parts->count)
		return false;
	if (parts->spill == NULL)
		read_input(parts);
	else
	{
		spill_open(parts->spill, part);
		for (Batch *batch; (batch = spill_next(parts->spill)) != NULL;)
			sorter_add(parts->sorter, batch);
		spill_discard(parts->spill, part);
	}
	sorter_finish(parts->sorter);
	return true;
}

bool
window_parts_agree_to_skip(WindowParts *parts, bool skip)
{
	SharedParts *shared = parts->shared;

	if (shared == NULL)
		return skip;
	SpinLockAcquire(&shared->mutex);
	skip = shared->skipped = shared->decided ? shared->skipped : skip;
	shared->decided = true;
	SpinLockRelease(&shared->mutex);
	return skip;
}

Size
window_parts_shared_size(void)
{
	return sizeof(SharedParts);
}

void
window_parts_share(WindowParts *parts, void *memory, ParallelContext *context)
{
	SharedParts *shared = memory;

	/* Without a segment there are no workers either. */
	if (context->seg == NULL)
		return;
	*shared = (SharedParts){.segment = dsm_segment_handle(context->seg),
	                        .nparticipants = context->nworkers + 1};
	BarrierInit(&shared->written, 0);
	pg_atomic_init_u32(&shared->next, 0);
	SharedFileSetInit(&shared->files, context->seg);
	SpinLockInit(&shared->mutex);
	parts->shared = shared;
}

void
window_parts_share_again(WindowParts *parts)
{
	if (parts->shared == NULL)
		return;
	window_parts_reset(parts);
	BarrierInit(&parts->shared->written, 0);
	parts->shared->decided = false;
	pg_atomic_write_u32(&parts->shared->next, 0);
	SharedFileSetDeleteAll(&parts->shared->files);
}

void
window_parts_attach(WindowParts *parts, void *memory)
{
	parts->shared = memory;
	SharedFileSetAttach(&parts->shared->files, dsm_find_mapping(parts->shared->segment));
}

void
window_parts_detach(WindowParts *parts)
{
	SharedParts *shared = parts->shared;

	if (shared == NULL)
		return;

	SortFigures *own = &parts->sorter->figures;
	SortFigures *into = IsParallelWorker() ? &shared->of_workers : own;
	const SortFigures *from = IsParallelWorker() ? own : &shared->of_workers;

	window_parts_reset(parts);
	SpinLockAcquire(&shared->mutex);
	into->peak_bytes = Max(into->peak_bytes, from->peak_bytes);
	into->file_bytes += from->file_bytes;
	SpinLockRelease(&shared->mutex);
	parts->shared = NULL;
}
