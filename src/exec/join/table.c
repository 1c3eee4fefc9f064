/*
 * A row store and a word index together.
 */
#include "exec/join/table.h"

#include "exec/buffer/store_share.h"

#include "utils/memutils.h"

struct JoinTable
{
	RowStore *store;
	int word_column;
	WordIndex index;
	MemoryContext index_context;
};

JoinTable *
join_table_create(int ncolumns, const SpillColumn *types, int word_column)
{
	JoinTable *table = palloc0(sizeof(JoinTable));

	table->store = store_create(ncolumns, types);
	table->word_column = word_column;
	table->index_context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar join index", ALLOCSET_DEFAULT_SIZES);
	return table;
}

void
join_table_clear(JoinTable *table)
{
	store_reset(table->store);
	MemoryContextReset(table->index_context);
}

bool
join_table_append(JoinTable *table, const Vector *const *columns, const Selection *rows, Size limit)
{
	store_append(table->store, columns, rows);
	return join_table_bytes(table) <= limit && table->store->count <= WORD_INDEX_MAX_ROWS;
}

uint32
join_table_rows(const JoinTable *table)
{
	return table->store->count;
}

Size
join_table_bytes(const JoinTable *table)
{
	return table->store->bytes + (Size) table->store->count * WORD_INDEX_ROW_BYTES;
}

void
join_table_index(JoinTable *table, ChainOrder order)
{
	Vector words = store_lanes(table->store, table->word_column);

	MemoryContextReset(table->index_context);

	MemoryContext caller = MemoryContextSwitchTo(table->index_context);

	word_index_build(&table->index, words.integers, words.nulls, table->store->count, order);
	MemoryContextSwitchTo(caller);
}

typedef struct WordRange
{
	int64 min;
	int64 max;
	uint32 count;
} WordRange;

/* Returns the range of all members' words, and gives this one's rows their place among them. */
static WordRange
measure_together(Crew *crew, IndexedRows *rows)
{
	WordRange own = {PG_INT64_MAX, PG_INT64_MIN, rows->count};
	WordRange all = {PG_INT64_MAX, PG_INT64_MIN, 0};

	word_index_measure(rows, &own.min, &own.max);

	const void **parts = crew_post(crew, &own, sizeof(own));

	for (int member = 0; member < crew_size(crew); member++)
	{
		const WordRange *part = parts[member];

		if (member == crew->member)
			rows->before = all.count;
		all =
			(WordRange){Min(all.min, part->min), Max(all.max, part->max), all.count + part->count};
	}
	rows->concurrent = rows->count < all.count;
	return all;
}

static dsa_pointer
rank_together(const WordIndex *index, const IndexedRows *rows, Crew *crew)
{
	word_index_mark(index, rows);
	crew_wait(crew);

	Size size = crew->member == 0 ? word_index_rank(index) : 0;

	return crew_allocate_zeroed(crew, *(const Size *) crew_post(crew, &size, sizeof(size))[0]);
}

static bool
any_member(Crew *crew, bool own)
{
	const void **answers = crew_post(crew, &own, sizeof(own));
	bool any = false;

	for (int member = 0; member < crew_size(crew); member++)
		any |= *(const bool *) answers[member];
	return any;
}

void
join_table_share_index(JoinTable *table, ChainOrder order, Crew *crew, SharedTable *shared)
{
	Vector words = store_lanes(table->store, table->word_column);
	IndexedRows rows = {
		.words = words.integers, .nulls = words.nulls, .count = table->store->count};
	WordRange all = measure_together(crew, &rows);
	WordIndex index;

	shared->min = all.min;
	shared->max = all.max;
	shared->slots =
		crew_allocate_zeroed(crew, word_index_plan(&index, all.min, all.max, all.count));
	word_index_place(&index, dsa_get_address(crew->area, shared->slots));
	if (index.kind == WORDS_RANKED)
	{
		shared->ranked_heads = rank_together(&index, &rows, crew);
		index.heads = dsa_get_address(crew->area, shared->ranked_heads);
	}

	uint32 done = word_index_link(&index, &rows, 0, order);

	if (!any_member(crew, done < rows.count))
		return;
	shared->next = crew_allocate_zeroed(crew, ((Size) all.count + 1) * sizeof(uint32));
	index.next = dsa_get_address(crew->area, shared->next);
	word_index_link(&index, &rows, done, order);
	crew_wait(crew);
	if (crew->member == 0)
		word_index_order(&index, all.count, order);
}

void
join_table_share_rows(JoinTable *table, int ncolumns, Crew *crew, SharedTable *shared)
{
	shared->rows = store_share(table->store, ncolumns, crew);
}

void
join_table_attach(JoinTable *table, dsa_area *area, const SharedTable *shared)
{
	WordIndex *index = &table->index;

	store_attach(table->store, area, shared->rows);
	if (!DsaPointerIsValid(shared->slots))
		return;
	word_index_plan(index, shared->min, shared->max, table->store->count);
	index->heads = dsa_get_address(area, shared->ranked_heads);
	index->next = dsa_get_address(area, shared->next);
	word_index_place(index, dsa_get_address(area, shared->slots));
}

void
join_table_find(const JoinTable *table, const Vector *words, const Selection *rows, uint32 *heads)
{
	word_index_find(&table->index, words, rows, heads);
}

uint32 *
join_table_chains(const JoinTable *table)
{
	return table->index.next;
}

const char *
join_table_kind(const JoinTable *table)
{
	static const char *const names[] = {
		[WORDS_DIRECT] = "direct", [WORDS_RANKED] = "ranked", [WORDS_HASHED] = "hashed"};

	return names[table->index.kind];
}

const Vector *
join_table_gather(JoinTable *table, int column, const uint32 *ids, const Selection *rows)
{
	return store_gather(table->store, column, ids, rows);
}

Vector
join_table_lanes(const JoinTable *table, int column)
{
	return store_lanes(table->store, column);
}

RowStore *
join_table_store(JoinTable *table)
{
	return table->store;
}
