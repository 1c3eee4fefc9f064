/*
 * Keeps a heap for each group with the first keys seen so far, the last of them on top. Keys are
 * turned into integers in the sort's order. Different keys may get the same, so a row is dropped
 * only if its integer is strictly past the top.
 */
#include "exec/sort/group_bound.h"

#include "exec/scan/prune.h"
#include "exec/sort/keys.h"
#include "vector/group_table.h"

#include "access/stratnum.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* A batch of new groups allocates this many keys for each. */
#define MAX_GROUP_HEAP 256

/* A bound that passes most rows of a sample rests for a while: later rows may differ. */
#define SAMPLE_ROWS (64 * VECTOR_SIZE)
#define USEFUL_PERCENT 80
#define IDLE_BATCHES 512

typedef struct KeyHeap
{
	int64 count;
	int64 keys[FLEXIBLE_ARRAY_MEMBER];
} KeyHeap;

struct GroupBound
{
	const Sort *keys;
	int nkeys;
	GroupKeys *group_keys; /* NULL if there are none, or if they cannot be hashed */
	const Vector **vectors;
	ColumnType type; /* of the next key. Its order is ORDER_NONE if that is of no use. */
	int64 flip;
	MemoryContext context;
	MemoryContext garbage;

	GroupLimit limit;
	GroupTable *table;
	KeyHeap *only; /* in place of the table if there are no group keys */
	int scale;     /* of the numerics in the heaps, or -1 */
	int tested;
	int passed;
	int idle_batches;
};

static Size
memory_limit(void)
{
	return (Size) work_mem * 1024 / 2;
}

GroupBound *
group_bound_create(const Sort *keys, TupleDesc desc, int nkeys)
{
	GroupBound *bound = palloc0(sizeof(GroupBound));
	int strategy =
		nkeys == keys->numCols
			? InvalidStrategy
			: prune_operator_strategy(keys->sortOperators[nkeys], keys->collations[nkeys],
	                                  TupleDescAttr(desc, keys->sortColIdx[nkeys] - 1)->atttypid,
	                                  &bound->type);

	bound->keys = keys;

	bound->nkeys = nkeys;
	bound->group_keys = nkeys > 0 ? sort_keys_grouping(keys, nkeys, desc) : NULL;
	bound->vectors = palloc(nkeys * sizeof(Vector *));
	bound->flip = strategy == BTGreaterStrategyNumber ? -1 : 0;
	if (strategy == InvalidStrategy || (nkeys > 0 && bound->group_keys == NULL))
		bound->type.order = ORDER_NONE;
	bound->context = AllocSetContextCreate(CurrentMemoryContext, "columnar group bounds",
	                                       ALLOCSET_DEFAULT_SIZES);
	bound->garbage =
		AllocSetContextCreate(CurrentMemoryContext, "columnar group keys", ALLOCSET_DEFAULT_SIZES);
	return bound;
}

void
group_bound_reset(GroupBound *bound, GroupLimit limit)
{
	ValueOrder order = bound->type.order;
	bool is_long = bound->nkeys == 0 && limit.ranking != RANKING_DENSE_RANK;

	MemoryContextReset(bound->context);
	bound->limit = limit;
	bound->table = NULL;
	bound->only = NULL;
	bound->scale = -1;
	bound->tested = bound->passed = bound->idle_batches = 0;
	if (limit.most == 0 ||
	    (order != ORDER_SIGNED && order != ORDER_NUMERIC && order != ORDER_FLOAT) ||
	    (Size) limit.most > (is_long ? memory_limit() / sizeof(int64) : MAX_GROUP_HEAP))
		return;

	MemoryContext caller = MemoryContextSwitchTo(bound->context);
	Size size = sizeof(KeyHeap) + limit.most * sizeof(int64);

	if (bound->nkeys > 0)
		bound->table = group_table_create(
			bound->group_keys, bound->group_keys->nwords * sizeof(uint64) + size, memory_limit());
	else
	{
		bound->only = MemoryContextAllocHuge(bound->context, size);
		bound->only->count = 0;
	}
	MemoryContextSwitchTo(caller);
}

/* Sets keys[i] for each selected row. False if the lanes cannot be compared with the heaps'. */
static bool
read_keys(GroupBound *bound, Batch *batch, int64 *keys)
{
	const Vector vector = *batch_column(batch, bound->keys->sortColIdx[bound->nkeys] - 1);
	const Selection *rows = &batch->selection;
	int64 null_key = bound->keys->nullsFirst[bound->nkeys] ? PG_INT64_MIN : PG_INT64_MAX;

	if (bound->type.order == ORDER_NUMERIC)
	{
		if (vector.lanes != LANES_SCALED || (bound->scale >= 0 && bound->scale != vector.scale))
			return false;
		bound->scale = vector.scale;
	}
	for (int i = 0; i < rows->count; i++)
	{
		int64 lane = vector.integers[vector_lane(&vector, rows->rows[i])];

		if (bound->type.order == ORDER_FLOAT)
			lane = (int64) order_float_word(lane, bound->type.length) ^ PG_INT64_MIN;
		keys[i] = vector_is_null(&vector, rows->rows[i]) ? null_key : lane ^ bound->flip;
	}
	return true;
}

/* Sets heaps[i] for each selected row. It is NULL for a new group once the memory is used up. */
static void
find_heaps(GroupBound *bound, Batch *batch, KeyHeap **heaps)
{
	const Selection *rows = &batch->selection;
	GroupTable *table = bound->table;
	uint32 groups[VECTOR_SIZE];

	if (table == NULL)
	{
		for (int i = 0; i < rows->count; i++)
			heaps[i] = bound->only;
		return;
	}
	for (int k = 0; k < bound->nkeys; k++)
		bound->vectors[k] = batch_column(batch, bound->keys->sortColIdx[k] - 1);

	MemoryContext caller = MemoryContextSwitchTo(bound->garbage);
	bool has_room = group_table_bytes(table) + group_table_growth(table) < memory_limit() &&
	                table->count < GROUP_TABLE_MAX_GROUPS;

	group_table_find_rows(table, bound->vectors, rows, has_room, groups);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(bound->garbage);
	for (int i = 0; i < rows->count; i++)
		heaps[i] = groups[i] == GROUP_ABSENT
		               ? NULL
		               : (KeyHeap *) ((uint64 *) group_table_row(table, groups[i]) +
		                              bound->group_keys->nwords);
}

static bool
heap_has(const KeyHeap *heap, int64 key)
{
	for (int64 i = 0; i < heap->count; i++)
		if (heap->keys[i] == key)
			return true;
	return false;
}

/* Adds a key, in the place of the top if the heap is full. */
static void
heap_take(KeyHeap *heap, int64 most, int64 key)
{
	int64 *keys = heap->keys;
	int64 place = 0;

	if (heap->count < most)
		for (place = heap->count++; place > 0 && keys[(place - 1) / 2] < key;
		     place = (place - 1) / 2)
			keys[place] = keys[(place - 1) / 2];
	else
		for (int64 child = 1; child < most; place = child, child = 2 * place + 1)
		{
			child += child + 1 < most && keys[child + 1] > keys[child];
			if (keys[child] <= key)
				break;
			keys[place] = keys[child];
		}
	keys[place] = key;
}

static void
judge_usefulness(GroupBound *bound, int tested, int passed)
{
	bound->tested += tested;
	bound->passed += passed;
	if (bound->tested < SAMPLE_ROWS)
		return;
	if (bound->table != NULL && bound->passed > bound->tested / 100 * USEFUL_PERCENT)
		bound->idle_batches = IDLE_BATCHES;
	bound->tested = bound->passed = 0;
}

void
group_bound_admit(GroupBound *bound, Batch *batch)
{
	Selection *rows = &batch->selection;
	int64 most = bound->limit.most;
	bool distinct = bound->limit.ranking == RANKING_DENSE_RANK;
	int64 keys[VECTOR_SIZE] = {0};
	KeyHeap *heaps[VECTOR_SIZE] = {NULL};
	int count = rows->count;

	bound->idle_batches -= bound->idle_batches > 0;
	if ((bound->table == NULL && bound->only == NULL) || bound->idle_batches > 0 || count == 0 ||
	    !read_keys(bound, batch, keys))
		return;
	find_heaps(bound, batch, heaps);
	for (int i = 0; i < count; i++)
		if (heaps[i] != NULL && (heaps[i]->count < most || keys[i] < heaps[i]->keys[0]) &&
		    !(distinct && heap_has(heaps[i], keys[i])))
			heap_take(heaps[i], most, keys[i]);
	rows->count = 0;
	for (int i = 0; i < count; i++)
	{
		rows->rows[rows->count] = rows->rows[i];
		rows->count += heaps[i] == NULL || heaps[i]->count < most || keys[i] <= heaps[i]->keys[0];
	}
	judge_usefulness(bound, count, rows->count);
}
