/*
 * Records collect in a small buffer for each partition. A full buffer stays in memory as a block,
 * or becomes one value in the partition's file.
 *
 * Shared memory is slow to touch for the first time and slow to free, so blocks only pass through
 * it. One process owns each partition, and keeps its blocks in a private chain. The others leave
 * theirs in the partition's inbox. The owner empties that now and then, and reuses the shared
 * blocks for what it sends itself. A process that has a chain must read the partitions that it
 * owns; any other goes to whoever asks first.
 */
#include "exec/aggregate/store.h"

#include "exec/buffer/spill.h"
#include "vector/arena.h"
#include "vector/simd.h"

#include "miscadmin.h"
#include "postmaster/bgworker_internals.h"
#include "utils/memutils.h"

#define BLOCK_SIZE 8192
#define COPY_AHEAD 1024

/* Of the limit, for the buffers of the files. */
#define FILE_BUFFER_SHARE 16

/* An owner that receives more than it sends keeps at most this many blocks, and this share. */
#define MAX_SPARE 1024
#define SPARE_SHARE 16

/* A varlena, so that it can be spilled as one. */
typedef struct RecordBlock
{
	int32 vl_len_;
	uint64 next; /* a pointer in a chain, and a dsa_pointer in an inbox; 0 ends either */
	char records[FLEXIBLE_ARRAY_MEMBER];
} RecordBlock;

typedef struct Chain
{
	RecordBlock *first;
	RecordBlock *last;
} Chain;

struct SharedStore
{
	int npartitions;
	int nparticipants;
	pg_atomic_uint32 next_partition;
	pg_atomic_uint32 has_files;
	pg_atomic_uint32 attached;
	pg_atomic_uint64 block_bytes; /* of records in memory, wherever they are now */
	bool has_attached[MAX_PARALLEL_WORKER_LIMIT + 1]; /* by participant */
	bool read_by_owner[SPILL_MAX_PARTITIONS];
	dsa_pointer_atomic inboxes[SPILL_MAX_PARTITIONS];
};

struct GroupStore
{
	MemoryContext context;
	StoreShare share; /* without an area if the store is private */
	Arena arena;
	StoreBuffer *buffers;
	Chain *chains;

	/* Lists of blocks of the usual size. */
	RecordBlock *unused;
	dsa_pointer spare;
	Size nspare;
	Size unused_bytes;

	Size buffer_bytes;
	Size chained_bytes;
	Size allowed_bytes;
	Size limit;
	Spill *spill;
	uint64 file_bytes;

	int partition; /* that is being read */
	int next_owned;
	RecordBlock *next_chained;
	dsa_pointer next_shared;
	RecordBlock *lent; /* the last one read of those taken back */
	Batch *batch;
	int next_row;
};

Size
group_store_shared_size(void)
{
	return sizeof(SharedStore);
}

void
group_store_shared_init(SharedStore *shared, int npartitions, int nparticipants)
{
	*shared = (SharedStore){.npartitions = npartitions, .nparticipants = nparticipants};
	pg_atomic_init_u32(&shared->next_partition, 0);
	pg_atomic_init_u32(&shared->has_files, false);
	pg_atomic_init_u32(&shared->attached, 0);
	pg_atomic_init_u64(&shared->block_bytes, 0);
	for (int partition = 0; partition < npartitions; partition++)
		dsa_pointer_atomic_init(&shared->inboxes[partition], InvalidDsaPointer);
}

static void
free_shared_blocks(dsa_area *area, dsa_pointer first)
{
	for (dsa_pointer link = first, next; DsaPointerIsValid(link); link = next)
	{
		CHECK_FOR_INTERRUPTS();
		next = ((RecordBlock *) dsa_get_address(area, link))->next;
		dsa_free(area, link);
	}
}

void
group_store_shared_reset(SharedStore *shared, dsa_area *area)
{
	for (int partition = 0; partition < shared->npartitions; partition++)
		free_shared_blocks(area, dsa_pointer_atomic_read(&shared->inboxes[partition]));
	group_store_shared_init(shared, shared->npartitions, shared->nparticipants);
}

static GroupStore *
allocate_store(int npartitions, Size limit)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "columnar group store", ALLOCSET_DEFAULT_MINSIZE,
		ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_INITSIZE);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GroupStore *store = palloc0(sizeof(GroupStore));

	store->context = context;
	store->buffers = palloc0(npartitions * sizeof(StoreBuffer));
	store->chains = palloc0(npartitions * sizeof(Chain));
	store->partition = -1;
	store->limit = limit;
	arena_init(&store->arena, context, limit);
	MemoryContextSwitchTo(caller);
	return store;
}

GroupStore *
group_store_create(int npartitions, Size limit)
{
	GroupStore *store = allocate_store(npartitions, limit);

	store->share.store = MemoryContextAlloc(store->context, sizeof(SharedStore));
	store->share.nparticipants = 1;
	group_store_shared_init(store->share.store, npartitions, 1);
	return store;
}

GroupStore *
group_store_attach(const StoreShare *share, Size limit)
{
	GroupStore *store = allocate_store(share->store->npartitions, limit);

	store->share = *share;
	store->next_owned = share->participant;
	if (!share->store->has_attached[share->participant])
		pg_atomic_fetch_add_u32(&share->store->attached, 1);
	share->store->has_attached[share->participant] = true;
	return store;
}

void
group_store_destroy(GroupStore *store)
{
	if (store->spill != NULL)
		spill_destroy(store->spill);
	MemoryContextDelete(store->context);
}

int
group_store_partitions(const GroupStore *store)
{
	return store->share.store->npartitions;
}

int
group_store_processes(const GroupStore *store)
{
	return Max((int) pg_atomic_read_u32(&store->share.store->attached), 1);
}

StoreBuffer *
group_store_buffers(GroupStore *store)
{
	return store->buffers;
}

void
group_store_allow_memory(GroupStore *store, Size bytes)
{
	store->allowed_bytes = bytes;
}

Size
group_store_record_bytes(const GroupStore *store)
{
	return pg_atomic_read_u64(&store->share.store->block_bytes) / group_store_processes(store);
}

Size
group_store_memory_bytes(const GroupStore *store)
{
	return store->buffer_bytes + group_store_record_bytes(store) + store->unused_bytes +
	       (store->spill != NULL ? spill_buffer_bytes(store->spill) : 0);
}

uint64
group_store_file_bytes(const GroupStore *store)
{
	return store->file_bytes;
}

uint64
group_store_partition_bytes(const GroupStore *store)
{
	const SharedStore *shared = store->share.store;

	return (group_store_record_bytes(store) + store->file_bytes) * shared->nparticipants /
	       shared->npartitions;
}

static Spill *
open_files(GroupStore *store)
{
	const StoreShare *share = &store->share;

	if (store->spill != NULL)
		return store->spill;

	MemoryContext caller = MemoryContextSwitchTo(store->context);

	store->spill = spill_create(1, &(SpillColumn){.length = -1}, group_store_partitions(store));
	spill_limit_buffers(store->spill, store->limit / FILE_BUFFER_SHARE);
	if (share->area != NULL)
		spill_share(store->spill, share->files, psprintf("groups%d", share->number),
		            share->participant, share->store->nparticipants);
	MemoryContextSwitchTo(caller);
	return store->spill;
}

static void
write_block(GroupStore *store, int partition, const RecordBlock *block)
{
	Datum value = PointerGetDatum(block);
	const Vector vector = {.datums = &value};
	const Vector *column = &vector;
	uint8 target = partition;
	Selection row;

	selection_fill(&row, 1);
	spill_write(open_files(store), &column, &row, &target);
	pg_atomic_write_u32(&store->share.store->has_files, true);
	store->file_bytes += VARSIZE(block);
}

const StoreShare *
group_store_share(const GroupStore *store)
{
	return &store->share;
}

static bool
owns(const GroupStore *store, int partition)
{
	return partition % store->share.store->nparticipants == store->share.participant;
}

void
group_store_flag_partitions(const GroupStore *store, bool owned, bool *flags)
{
	for (int partition = 0; partition < group_store_partitions(store); partition++)
		flags[partition] = owns(store, partition) == owned;
}

/* The memory of a private block that holds this many bytes. */
static inline int64
block_capacity(Size size)
{
	return (int64) Max(size, BLOCK_SIZE);
}

static RecordBlock *
allocate_block(GroupStore *store, Size size)
{
	RecordBlock *block = store->unused;

	if (size > BLOCK_SIZE)
		return MemoryContextAlloc(store->context, size);
	if (block == NULL)
		return arena_allocate(&store->arena, BLOCK_SIZE);
	store->unused = (RecordBlock *) DatumGetPointer(block->next);
	store->unused_bytes -= BLOCK_SIZE;
	return block;
}

static void
free_block(GroupStore *store, RecordBlock *block, Size size)
{
	if (size > BLOCK_SIZE)
	{
		pfree(block);
		return;
	}
	block->next = PointerGetDatum(store->unused);
	store->unused = block;
	store->unused_bytes += BLOCK_SIZE;
}

static void
chain_block(GroupStore *store, int partition, RecordBlock *block)
{
	Chain *chain = &store->chains[partition];

	store->chained_bytes += block_capacity(VARSIZE(block));
	block->next = 0;
	if (chain->last == NULL)
		chain->first = block;
	else
		chain->last->next = PointerGetDatum(block);
	chain->last = block;
}

/* Other shared blocks get just the memory that they need, and are not reused. */
static inline bool
has_usual_size(const RecordBlock *block)
{
	return VARSIZE(block) > BLOCK_SIZE * 3 / 4 && VARSIZE(block) <= BLOCK_SIZE;
}

/* One side is in another core's cache, and memcpy()'s instruction can wait for each line. */
static RecordBlock *
copy_block(RecordBlock *to, const RecordBlock *from)
{
	Size size = VARSIZE(from);
	Size done = 0;

	for (; done + CACHE_LINE <= size; done += CACHE_LINE)
	{
		__builtin_prefetch((const char *) from + done + COPY_AHEAD);
		__builtin_prefetch((char *) to + done + COPY_AHEAD, 1);
		memcpy((char *) to + done, (const char *) from + done, CACHE_LINE);
	}
	memcpy((char *) to + done, (const char *) from + done, size - done);
	return to;
}

static void
send_block(GroupStore *store, int partition, const RecordBlock *block)
{
	dsa_pointer_atomic *inbox = &store->share.store->inboxes[partition];
	dsa_area *area = store->share.area;
	Size size = VARSIZE(block);
	bool reuse = DsaPointerIsValid(store->spare) && size <= BLOCK_SIZE;
	dsa_pointer link =
		reuse ? store->spare : dsa_allocate(area, has_usual_size(block) ? BLOCK_SIZE : size);
	RecordBlock *copy = dsa_get_address(area, link);
	dsa_pointer next = dsa_pointer_atomic_read(inbox);

	if (reuse)
		store->spare = copy->next;
	store->nspare -= reuse;
	copy_block(copy, block);
	do
		copy->next = next;
	while (!dsa_pointer_atomic_compare_exchange(inbox, &next, link));
}

static void
empty_inbox(GroupStore *store, int partition)
{
	dsa_pointer_atomic *inbox = &store->share.store->inboxes[partition];
	dsa_pointer link = dsa_pointer_atomic_read(inbox);

	while (DsaPointerIsValid(link) &&
	       !dsa_pointer_atomic_compare_exchange(inbox, &link, InvalidDsaPointer))
		;
	for (dsa_pointer next; DsaPointerIsValid(link); link = next)
	{
		RecordBlock *block = dsa_get_address(store->share.area, link);

		CHECK_FOR_INTERRUPTS();
		next = block->next;
		chain_block(store, partition, copy_block(allocate_block(store, VARSIZE(block)), block));
		if (!has_usual_size(block) ||
		    store->nspare >= Min(store->limit / SPARE_SHARE / BLOCK_SIZE, MAX_SPARE))
			dsa_free(store->share.area, link);
		else
		{
			block->next = store->spare;
			store->spare = link;
			store->nspare++;
		}
	}
}

/* Once there are files all blocks go there, so that a private store keeps its records in order. */
static void
close_buffer(GroupStore *store, int partition)
{
	StoreBuffer buffer = store->buffers[partition];

	if (buffer.block == NULL)
		return;
	CHECK_FOR_INTERRUPTS();
	store->buffer_bytes -= buffer.capacity;
	store->buffers[partition] = (StoreBuffer){0};
	*buffer.block = (RecordBlock){0};
	SET_VARSIZE(buffer.block, buffer.used);
	if (store->spill != NULL ||
	    group_store_record_bytes(store) + buffer.capacity > store->allowed_bytes)
		write_block(store, partition, buffer.block);
	else
	{
		pg_atomic_fetch_add_u64(&store->share.store->block_bytes, (int64) buffer.capacity);
		if (owns(store, partition))
		{
			chain_block(store, partition, buffer.block);
			return;
		}
		send_block(store, partition, buffer.block);
	}
	free_block(store, buffer.block, buffer.capacity);
}

void
group_store_make_room(GroupStore *store, int partition, Size size)
{
	Size capacity = block_capacity(sizeof(RecordBlock) + size);

	/* Buffers that grew for one large record must not pile up. */
	if (store->buffer_bytes > 2 * (Size) group_store_partitions(store) * BLOCK_SIZE)
		for (int p = 0; p < group_store_partitions(store); p++)
			if (store->buffers[p].capacity > BLOCK_SIZE)
				close_buffer(store, p);
	close_buffer(store, partition);

	/* Inboxes wait while the chains hold all the memory that is counted for this process. */
	if (owns(store, partition) && store->chained_bytes < group_store_record_bytes(store))
		empty_inbox(store, partition);
	store->buffers[partition] =
		(StoreBuffer){allocate_block(store, capacity), sizeof(RecordBlock), capacity};
	store->buffer_bytes += capacity;
}

bool
group_store_take_back(GroupStore *store, int partition)
{
	close_buffer(store, partition);
	empty_inbox(store, partition);
	store->next_chained = store->chains[partition].first;
	store->chains[partition] = (Chain){0};
	return store->next_chained != NULL;
}

void
group_store_finish_writing(GroupStore *store, bool withheld)
{
	SharedStore *shared = store->share.store;

	for (int partition = 0; partition < shared->npartitions; partition++)
		close_buffer(store, partition);
	if (store->spill != NULL)
		spill_finish(store->spill);
	free_shared_blocks(store->share.area, store->spare);
	if (store->chained_bytes == 0 && !withheld)
		store->next_owned = shared->npartitions;
	for (int owned = store->next_owned; owned < shared->npartitions; owned += shared->nparticipants)
		shared->read_by_owner[owned] = true;
}

bool
group_store_has_reserved(const GroupStore *store)
{
	return store->next_owned < group_store_partitions(store);
}

/* Past the last partition if none is left. */
static uint32
next_partition(GroupStore *store)
{
	SharedStore *shared = store->share.store;
	uint32 partition = store->next_owned;

	if (group_store_has_reserved(store))
		store->next_owned += shared->nparticipants;
	else
		do
			partition = pg_atomic_fetch_add_u32(&shared->next_partition, 1);
		while (partition < (uint32) shared->npartitions && shared->read_by_owner[partition]);
	return partition;
}

bool
group_store_claim_partition(GroupStore *store)
{
	SharedStore *shared = store->share.store;

	if (store->spill != NULL && store->partition >= 0)
		spill_discard(store->spill, store->partition);

	uint32 partition = next_partition(store);

	if (partition >= (uint32) shared->npartitions)
		return false;
	store->partition = (int) partition;
	store->next_chained = store->chains[partition].first;
	store->next_shared = dsa_pointer_atomic_read(&shared->inboxes[partition]);
	store->batch = NULL;
	if (pg_atomic_read_u32(&shared->has_files))
		spill_open(open_files(store), store->partition);
	return true;
}

static RecordBlock *
next_block(GroupStore *store)
{
	RecordBlock *block = store->next_chained;

	if (store->lent != NULL)
	{
		int64 capacity = block_capacity(VARSIZE(store->lent));

		store->chained_bytes -= capacity;
		pg_atomic_fetch_sub_u64(&store->share.store->block_bytes, capacity);
		free_block(store, store->lent, capacity);
	}
	store->lent = store->partition < 0 ? block : NULL;
	if (block != NULL)
	{
		store->next_chained = (RecordBlock *) DatumGetPointer(block->next);
		return block;
	}
	if (store->partition < 0)
		return NULL;
	if (DsaPointerIsValid(store->next_shared))
	{
		block = dsa_get_address(store->share.area, store->next_shared);
		store->next_shared = block->next;
		return block;
	}
	if (store->spill != NULL && (store->batch == NULL || store->next_row == store->batch->size))
	{
		store->batch = spill_next(store->spill);
		store->next_row = 0;
	}
	if (store->batch == NULL)
		return NULL;
	return (RecordBlock *) DatumGetPointer(store->batch->columns[0]->datums[store->next_row++]);
}

char *
group_store_next_records(GroupStore *store, Size *size)
{
	RecordBlock *block = next_block(store);

	if (block == NULL)
		return NULL;
	*size = VARSIZE(block) - sizeof(RecordBlock);
	return block->records;
}
