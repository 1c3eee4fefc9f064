/*
 * Records collect in a small buffer for each partition. A full buffer is copied to the end of a
 * chain that only this process writes, or becomes one value in the partition's file.
 *
 * Every partition is at home with one participant. If that has any chain, it reads its home
 * partitions itself, so its chains for them can be in private memory, which is cheaper to touch and
 * to free. The other partitions go to whoever asks first.
 */
#include "exec/agg_store.h"

#include "exec/spill.h"
#include "vector/arena.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#define BLOCK_SIZE 8192

/* A plain pointer in a chain for a home partition, and otherwise a dsa_pointer. 0 ends a chain. */
typedef uint64 BlockLink;

/* A varlena, so that it can be spilled as one. */
typedef struct RecordBlock
{
	int32 vl_len_;
	BlockLink next;
	char records[FLEXIBLE_ARRAY_MEMBER];
} RecordBlock;

typedef struct OpenBlock
{
	RecordBlock *block;
	Size used; /* with the block's header */
	Size capacity;
	BlockLink *chain_end;
} OpenBlock;

struct SharedStore
{
	int npartitions;
	int nparticipants;
	pg_atomic_uint32 next_partition;
	pg_atomic_uint32 has_files;
	bool taken_at_home[SPILL_MAX_PARTITIONS];
	BlockLink chains[FLEXIBLE_ARRAY_MEMBER]; /* by partition, then participant */
};

struct GroupStore
{
	MemoryContext context;
	StoreShare share; /* without an area if the store is private */
	Arena arena;
	OpenBlock *buffers;
	Size buffer_bytes;
	Size chain_bytes;
	Size allowed_bytes;
	Spill *spill;
	uint64 file_bytes;

	int partition; /* that is being read */
	int next_home;
	int next_participant;
	BlockLink next_block;
	Batch *batch;
	int next_row;
};

Size
group_store_shared_size(int npartitions, int nparticipants)
{
	return sizeof(SharedStore) + (Size) npartitions * nparticipants * sizeof(BlockLink);
}

void
group_store_shared_init(SharedStore *shared, int npartitions, int nparticipants)
{
	memset(shared, 0, group_store_shared_size(npartitions, nparticipants));
	shared->npartitions = npartitions;
	shared->nparticipants = nparticipants;
	pg_atomic_init_u32(&shared->next_partition, 0);
	pg_atomic_init_u32(&shared->has_files, false);
}

static inline RecordBlock *
follow_link(dsa_area *area, BlockLink link)
{
	return area != NULL ? dsa_get_address(area, link) : (RecordBlock *) DatumGetPointer(link);
}

static inline bool
is_home(const SharedStore *shared, int partition, int participant)
{
	return partition % shared->nparticipants == participant;
}

/* Where the participant's chain for the partition lies, or NULL for its private memory. */
static inline dsa_area *
chain_area(const GroupStore *store, int partition, int participant)
{
	return is_home(store->share.store, partition, participant) ? NULL : store->share.area;
}

void
group_store_shared_reset(SharedStore *shared, dsa_area *area)
{
	for (int i = 0; i < shared->npartitions * shared->nparticipants; i++)
	{
		if (is_home(shared, i / shared->nparticipants, i % shared->nparticipants))
			continue;
		for (BlockLink link = shared->chains[i], next; link != 0; link = next)
		{
			CHECK_FOR_INTERRUPTS();
			next = follow_link(area, link)->next;
			dsa_free(area, link);
		}
	}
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
	store->buffers = palloc0(npartitions * sizeof(OpenBlock));
	store->partition = -1;
	arena_init(&store->arena, context, limit);
	MemoryContextSwitchTo(caller);
	return store;
}

GroupStore *
group_store_create(int npartitions, Size limit)
{
	GroupStore *store = allocate_store(npartitions, limit);

	store->share.store =
		MemoryContextAlloc(store->context, group_store_shared_size(npartitions, 1));
	group_store_shared_init(store->share.store, npartitions, 1);
	return store;
}

GroupStore *
group_store_attach(const StoreShare *share, Size limit)
{
	GroupStore *store = allocate_store(share->store->npartitions, limit);

	store->share = *share;
	store->next_home = share->participant;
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

void
group_store_allow_memory(GroupStore *store, Size bytes)
{
	store->allowed_bytes = bytes;
}

Size
group_store_memory_bytes(const GroupStore *store)
{
	return store->buffer_bytes + store->chain_bytes +
	       (store->spill != NULL ? (Size) group_store_partitions(store) * BLCKSZ : 0);
}

uint64
group_store_file_bytes(const GroupStore *store)
{
	return store->file_bytes;
}

static Spill *
open_files(GroupStore *store)
{
	const StoreShare *share = &store->share;

	if (store->spill != NULL)
		return store->spill;

	MemoryContext caller = MemoryContextSwitchTo(store->context);

	store->spill = spill_create(1, &(SpillColumn){.length = -1}, group_store_partitions(store));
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

static void
chain_block(GroupStore *store, int partition, OpenBlock *buffer)
{
	SharedStore *shared = store->share.store;
	dsa_area *area = chain_area(store, partition, store->share.participant);
	BlockLink link = area != NULL ? dsa_allocate(area, buffer->used)
	                              : PointerGetDatum(arena_allocate(&store->arena, buffer->used));
	RecordBlock *copy = memcpy(follow_link(area, link), buffer->block, buffer->used);

	if (buffer->chain_end == NULL)
		shared->chains[partition * shared->nparticipants + store->share.participant] = link;
	else
		*buffer->chain_end = link;
	buffer->chain_end = &copy->next;
	store->chain_bytes += buffer->used;
}

/* Once there are files all blocks go there, so that records are read in the order written. */
static void
empty_buffer(GroupStore *store, int partition)
{
	OpenBlock *buffer = &store->buffers[partition];

	if (buffer->used <= sizeof(RecordBlock))
		return;
	*buffer->block = (RecordBlock){0};
	SET_VARSIZE(buffer->block, buffer->used);
	if (store->spill == NULL && store->chain_bytes + buffer->used <= store->allowed_bytes)
		chain_block(store, partition, buffer);
	else
		write_block(store, partition, buffer->block);
	buffer->used = sizeof(RecordBlock);
}

static void
resize_buffer(GroupStore *store, OpenBlock *buffer, Size capacity)
{
	if (buffer->capacity == capacity)
		return;
	if (buffer->block != NULL)
		pfree(buffer->block);
	store->buffer_bytes += capacity - buffer->capacity;
	buffer->block = capacity > 0 ? MemoryContextAlloc(store->context, capacity) : NULL;
	buffer->capacity = capacity;
	buffer->used = sizeof(RecordBlock);
}

static pg_noinline void
make_room(GroupStore *store, int partition, Size size)
{
	/* Buffers that grew for one large record must not pile up. */
	if (store->buffer_bytes > 2 * (Size) group_store_partitions(store) * BLOCK_SIZE)
		for (int p = 0; p < group_store_partitions(store); p++)
			if (store->buffers[p].capacity > BLOCK_SIZE)
			{
				empty_buffer(store, p);
				resize_buffer(store, &store->buffers[p], 0);
			}
	empty_buffer(store, partition);
	resize_buffer(store, &store->buffers[partition], Max(sizeof(RecordBlock) + size, BLOCK_SIZE));
}

char *
group_store_add_record(GroupStore *store, int partition, Size size)
{
	OpenBlock *buffer = &store->buffers[partition];

	if (unlikely(buffer->used + size > buffer->capacity))
		make_room(store, partition, size);
	buffer->used += size;
	return (char *) buffer->block + buffer->used - size;
}

void
group_store_finish_writing(GroupStore *store)
{
	SharedStore *shared = store->share.store;

	for (int partition = 0; partition < shared->npartitions; partition++)
	{
		CHECK_FOR_INTERRUPTS();
		empty_buffer(store, partition);
		resize_buffer(store, &store->buffers[partition], 0);
	}
	if (store->spill != NULL)
		spill_finish(store->spill);
	if (store->chain_bytes == 0)
		store->next_home = shared->npartitions;
	for (int home = store->next_home; home < shared->npartitions; home += shared->nparticipants)
		shared->taken_at_home[home] = true;
}

/* Past the last partition if none is left. */
static uint32
next_partition(GroupStore *store)
{
	SharedStore *shared = store->share.store;
	uint32 partition = store->next_home;

	if (store->next_home < shared->npartitions)
		store->next_home += shared->nparticipants;
	else
		do
			partition = pg_atomic_fetch_add_u32(&shared->next_partition, 1);
		while (partition < (uint32) shared->npartitions && shared->taken_at_home[partition]);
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
	store->next_participant = 0;
	store->batch = NULL;
	if (pg_atomic_read_u32(&shared->has_files))
		spill_open(open_files(store), store->partition);
	return true;
}

static RecordBlock *
next_block(GroupStore *store)
{
	SharedStore *shared = store->share.store;

	while (store->next_block == 0 && store->next_participant < shared->nparticipants)
		store->next_block =
			shared->chains[store->partition * shared->nparticipants + store->next_participant++];
	if (store->next_block != 0)
	{
		RecordBlock *block = follow_link(
			chain_area(store, store->partition, store->next_participant - 1), store->next_block);

		store->next_block = block->next;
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
