/*
 * A hash table on disk.
 *
 * The rows are partitioned by hash. Each partition is then loaded and written out again as a run,
 * ordered by small buckets whose offsets stay in memory. A partition too large for one load makes
 * several runs, and a lookup reads its bucket in each.
 */
#include "exec/join/probe_file.h"

#include "exec/buffer/partition.h"
#include "vector/word_index.h"

#include "nodes/pg_list.h"

#define MIN_BUCKET_ROWS 32

/* The offsets take at most this share of the memory; buckets grow to keep them there. */
#define OFFSET_MEMORY_DIVISOR 4

typedef struct Run
{
	uint32 nbuckets;
	uint64 offsets[FLEXIBLE_ARRAY_MEMBER]; /* of each bucket, and of the run's end */
} Run;

struct ProbeFile
{
	RowStore *store;
	int word_column;
	Size memory;
	Partitioning by;
	Spill *partitions;
	Spill *ordered;
	List *runs[SPILL_MAX_PARTITIONS];

	int64 word;
	List *word_runs;
	int next_run;
	bool reading;
};

static uint32
bucket_of(const Run *run, int64 word)
{
	return ((key_hash_word(word) >> 32) * run->nbuckets) >> 32;
}

ProbeFile *
probe_file_create(RowStore *store, const SpillColumn *types, Size memory, double expected_rows)
{
	ProbeFile *file = palloc0(sizeof(ProbeFile));

	file->store = store;
	file->word_column = store->ncolumns - 1;
	file->memory = memory;
	file->by.count = partition_count(expected_rows / store->count, memory);
	file->partitions = spill_create(store->ncolumns, types, file->by.count);
	file->ordered = spill_create(store->ncolumns, types, 1);
	partition_write_store(&file->by, file->partitions, store, file->word_column);
	store_reset(store);
	return file;
}

void
probe_file_add(ProbeFile *file, const Vector *const *columns, const Selection *rows)
{
	partition_write(&file->by, file->partitions, columns, file->word_column, rows);
}

/* Empties the store into a new run. */
static Run *
write_run(ProbeFile *file, uint64 bucket_rows)
{
	RowStore *store = file->store;
	const int64 *words = store_lanes(store, file->word_column).integers;
	uint32 nbuckets = store->count / bucket_rows + 1;
	Run *run = palloc(offsetof(Run, offsets) + (nbuckets + 1) * sizeof(uint64));
	uint32 *ends = palloc0((nbuckets + 1) * sizeof(uint32));
	uint32 *ids = palloc_extended(store->count * sizeof(uint32), MCXT_ALLOC_HUGE);

	run->nbuckets = nbuckets;
	for (uint32 id = 1; id <= store->count; id++)
		ends[bucket_of(run, words[id]) + 1]++;
	for (uint32 bucket = 1; bucket < nbuckets; bucket++)
		ends[bucket] += ends[bucket - 1];
	for (uint32 id = 1; id <= store->count; id++)
		ids[ends[bucket_of(run, words[id])]++] = id;

	for (uint32 bucket = 0, done = 0; bucket < nbuckets; done = ends[bucket++])
	{
		run->offsets[bucket] = spill_bytes(file->ordered, 0);
		for (; done < ends[bucket]; done += VECTOR_SIZE)
			store_spill(store, ids + done, (int) Min(ends[bucket] - done, VECTOR_SIZE),
			            file->ordered, NULL);
	}
	run->offsets[nbuckets] = spill_bytes(file->ordered, 0);
	pfree(ends);
	pfree(ids);
	store_reset(store);
	return run;
}

void
probe_file_finish(ProbeFile *file)
{
	RowStore *store = file->store;
	Size offset_memory = file->memory / OFFSET_MEMORY_DIVISOR;
	uint64 rows = 0;

	for (int p = 0; p < file->by.count; p++)
		rows += spill_rows(file->partitions, p);

	uint64 bucket_rows = Max(rows * sizeof(uint64) / offset_memory, MIN_BUCKET_ROWS);

	for (int p = 0; p < file->by.count; p++)
	{
		spill_open(file->partitions, p);
		for (Batch *batch; (batch = spill_next(file->partitions)) != NULL;)
		{
			store_append(store, batch->columns, &batch->selection);
			if (store->bytes + store->count * sizeof(uint32) > file->memory - offset_memory ||
			    store->count > WORD_INDEX_MAX_ROWS)
				file->runs[p] = lappend(file->runs[p], write_run(file, bucket_rows));
		}
		if (store->count > 0)
			file->runs[p] = lappend(file->runs[p], write_run(file, bucket_rows));
		spill_discard(file->partitions, p);
	}
}

void
probe_file_find(ProbeFile *file, int64 word)
{
	file->word = word;
	file->word_runs = file->runs[partition_of(&file->by, word)];
	file->next_run = 0;
	file->reading = false;
}

static bool
open_next_bucket(ProbeFile *file)
{
	if (file->next_run == list_length(file->word_runs))
		return false;

	const Run *run = list_nth(file->word_runs, file->next_run++);
	uint32 bucket = bucket_of(run, file->word);

	spill_open_range(file->ordered, 0, run->offsets[bucket], run->offsets[bucket + 1]);
	return true;
}

Batch *
probe_file_next(ProbeFile *file)
{
	while (file->reading || open_next_bucket(file))
	{
		Batch *batch = spill_next(file->ordered);
		int kept = 0;

		file->reading = batch != NULL;
		for (int row = 0; batch != NULL && row < batch->size; row++)
			if (batch->columns[file->word_column]->integers[row] == file->word)
				batch->selection.rows[kept++] = row;
		if (kept > 0)
		{
			batch->selection.count = kept;
			return batch;
		}
	}
	return NULL;
}

void
probe_file_close(ProbeFile *file)
{
	spill_destroy(file->partitions);
	spill_destroy(file->ordered);
}
