/*
 * A row store and a word index together.
 */
#include "exec/join/table.h"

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
