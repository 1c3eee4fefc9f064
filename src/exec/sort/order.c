/*
 * Sorts on normalized keys.
 *
 * Each key that can be is turned into an unsigned integer of as few bits as its range needs:
 * numbers by their value, and a column of few different values by their ranks. As many of these as
 * fit are packed into a word, and the rows are radix sorted by it. Each run of equal words then
 * goes on to the next step. Strings in byte order give a word for every seven bytes. Any other key
 * is a step of its own, by the type's comparison.
 */
#include "exec/sort/order.h"

#include "exec/scan/prune.h"
#include "exec/sort/keys.h"
#include "vector/arena.h"
#include "vector/byte_string.h"
#include "vector/radix.h"

#include "access/stratnum.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define WORD_BITS 64
#define BYTES_PER_WORD 7

/* Strings that agree for longer are compared. */
#define MAX_WORD_OFFSET (32 * BYTES_PER_WORD)
#define STRIDE (1U << 16)

/* For each string, if the order of bytes is to count as close to the collation's. */
#define MAX_CORRECTIONS 3

/* So many strings are asked into the cache before the first is read. */
#define FETCHED_TOGETHER 32

/* Memory for so many rows is kept from sort to sort, which spares the page faults. */
#define MAX_KEPT_ROWS (1U << 17)

typedef struct OrderKey
{
	int column;
	ColumnType type; /* its order is ORDER_NONE unless the key sorts in it, or against it */
	SortSupportData support;
	SortSupportData abbreviated;
	bool is_string;
	uint64 presorted;   /* strings that were first ordered by their bytes */
	uint64 corrections; /* comparisons that merging then took */
	bool ranks_ahead; /* its values may be compared before a tie in the earlier keys asks for it */

	/* For the store at hand. */
	const RowStore *store;
	StoredColumn stored;
	uint16 *ranks; /* by code */
} OrderKey;

typedef enum FieldKind
{
	FIELD_NULL,
	FIELD_INTEGER,
	FIELD_FLOAT,
	FIELD_RANK
} FieldKind;

/* Some bits of a word. */
typedef struct Field
{
	FieldKind kind;
	const OrderKey *key;
	int bits;
} Field;

/* A step sorts by a word of fields, or else by the whole of one key. */
typedef struct Step
{
	List *fields;
	int bits;
	uint16 key_of_bit[WORD_BITS];
	int key;
} Step;

struct Orderer
{
	int nkeys;
	OrderKey *keys;
	MemoryContext context; /* of one sort */
	MemoryContext garbage;
	List *steps;
	SortItem *items;
	SortItem *spare;
	uint16 *changes;
	uint32 capacity; /* of those three */
	const uint16 *tiers;
};

Orderer *
orderer_create(const Sort *keys, TupleDesc desc)
{
	Orderer *orderer = palloc0(sizeof(Orderer));

	orderer->nkeys = keys->numCols;
	orderer->keys = palloc0(keys->numCols * sizeof(OrderKey));
	for (int k = 0; k < keys->numCols; k++)
	{
		OrderKey *key = &orderer->keys[k];

		Oid type = TupleDescAttr(desc, keys->sortColIdx[k] - 1)->atttypid;

		/* A row's or an array's comparison fails if it comes to a part that has none. */
		key->ranks_ahead = k == 0 || !(type_is_rowtype(type) || type_is_array_domain(type));
		key->column = keys->sortColIdx[k] - 1;
		sort_keys_prepare(keys, k, false, &key->support);
		sort_keys_prepare(keys, k, true, &key->abbreviated);
		if (prune_operator_strategy(keys->sortOperators[k], keys->collations[k], type,
		                            &key->type) == InvalidStrategy)
			key->type.order = ORDER_NONE;
		key->is_string =
			column_type_order(type) == ORDER_BYTES || column_type_order(type) == ORDER_PADDED_BYTES;
	}
	orderer->context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar order", ALLOCSET_DEFAULT_SIZES);
	orderer->garbage =
		AllocSetContextCreate(CurrentMemoryContext, "columnar comparisons", ALLOCSET_DEFAULT_SIZES);
	return orderer;
}

static inline bool
is_null(const OrderKey *key, uint32 id)
{
	return key->stored.nulls != NULL && key->stored.nulls[id];
}

/* Scaled numerics become Datums only if their order is not the usual one. */
static Datum
key_value(const OrderKey *key, uint32 id)
{
	if (key->stored.lanes == NULL)
		return store_value(key->store, key->column, id);
	if (key->type.by_value)
		return (Datum) key->stored.lanes[id];

	const Selection first = {.count = 1};

	return vector_datum(store_gather(unconstify(RowStore *, key->store), key->column, &id, &first),
	                    0);
}

static int
compare_entries(const void *a, const void *b, void *arg)
{
	OrderKey *key = arg;

	CHECK_FOR_INTERRUPTS();
	return ApplySortComparator(store_entry(key->store, key->column, *(const uint16 *) a), false,
	                           store_entry(key->store, key->column, *(const uint16 *) b), false,
	                           &key->support);
}

/* Returns the highest rank. Entries that compare equal share one. */
static uint64
rank_entries(OrderKey *key)
{
	uint32 count = key->stored.entries;
	uint16 *codes = palloc(count * sizeof(uint16));
	uint16 rank = 0;

	key->ranks = palloc(count * sizeof(uint16));
	for (uint32 code = 0; code < count; code++)
		codes[code] = code;
	qsort_arg(codes, count, sizeof(uint16), compare_entries, key);
	for (uint32 i = 0; i < count; i++)
	{
		rank += i > 0 && compare_entries(&codes[i - 1], &codes[i], key) != 0;
		key->ranks[codes[i]] = rank;
	}
	return rank;
}

static Step *
add_step(Orderer *orderer, int key)
{
	Step *step = palloc0(sizeof(Step));

	step->key = key;
	orderer->steps = lappend(orderer->steps, step);
	return step;
}

/* Adds a field for values from 0 to `most`. */
static void
add_field(Orderer *orderer, FieldKind kind, int key, uint64 most)
{
	if (most == 0)
		return;

	Step *step = orderer->steps != NIL ? llast(orderer->steps) : NULL;
	Field *field = palloc(sizeof(Field));

	*field = (Field){kind, &orderer->keys[key], pg_leftmost_one_pos64(most) + 1};
	if (step == NULL || step->fields == NIL || step->bits + field->bits > WORD_BITS)
		step = add_step(orderer, key);
	step->fields = lappend(step->fields, field);
	memmove(step->key_of_bit + field->bits, step->key_of_bit, step->bits * sizeof(uint16));
	for (int bit = 0; bit < field->bits; bit++)
		step->key_of_bit[bit] = key;
	step->bits += field->bits;
}

static void
plan_key(Orderer *orderer, int number, const RowStore *store)
{
	OrderKey *key = &orderer->keys[number];
	const StoredColumn *stored = &key->stored;
	ValueOrder order = key->type.order;

	key->store = store;
	key->stored = store_describe(store, key->column);
	add_field(orderer, FIELD_NULL, number, stored->nulls != NULL);
	if (stored->codes != NULL && key->ranks_ahead)
		add_field(orderer, FIELD_RANK, number, rank_entries(key));
	else if (stored->lanes != NULL && (order == ORDER_SIGNED || order == ORDER_NUMERIC))
		add_field(orderer, FIELD_INTEGER, number,
		          stored->min < stored->max ? (uint64) stored->max - (uint64) stored->min : 0);
	else if (order == ORDER_FLOAT)
		add_field(orderer, FIELD_FLOAT, number, PG_UINT64_MAX);
	else
		add_step(orderer, number);
}

/* Shifts `code`, an expression of `id`, into the items' words. A NULL row's is 0. */
#define PUSH_FIELD(code)                                                                           \
	for (uint32 i = 0; i < count; i++)                                                             \
	{                                                                                              \
		uint32 id = items[i].id;                                                                   \
		uint64 word = items[i].word << (field->bits - 1) << 1;                                     \
                                                                                                   \
		items[i].word = is_null(&key, id) ? word : word | (code);                                  \
	}

static void
push_field(const Field *field, SortItem *items, uint32 count)
{
	const OrderKey key = *field->key;
	const StoredColumn stored = key.stored;
	uint64 flip = key.support.ssup_reverse ? PG_UINT64_MAX >> (WORD_BITS - field->bits) : 0;

	switch (field->kind)
	{
		case FIELD_NULL:
			for (uint32 i = 0; i < count; i++)
				items[i].word = items[i].word << 1 |
				                (stored.nulls[items[i].id] != key.support.ssup_nulls_first);
			break;
		case FIELD_INTEGER:
			PUSH_FIELD(((uint64) stored.lanes[id] - (uint64) stored.min) ^ flip);
			break;
		case FIELD_FLOAT:
			PUSH_FIELD(order_float_word(stored.lanes[id], key.type.length) ^ flip);
			break;
		case FIELD_RANK:
			PUSH_FIELD(key.ranks[stored.codes[id]]);
			break;
	}
}

static void sort_run(Orderer *orderer, int number, uint32 first, uint32 end);

/* The end of the run of equal words that starts at `first`. */
static inline uint32
run_end(const SortItem *items, uint32 first, uint32 end)
{
	uint32 next = first + 1;

	while (next < end && items[next].word == items[first].word)
		next++;
	return next;
}

static void
sort_by_fields(Orderer *orderer, int number, uint32 first, uint32 end)
{
	const Step *step = list_nth(orderer->steps, number);
	SortItem *items = orderer->items;
	ListCell *cell;

	for (uint32 start = first; start < end; start += STRIDE)
	{
		uint32 count = Min(STRIDE, end - start);

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = start; i < start + count; i++)
			items[i].word = 0;
		foreach(cell, step->fields)
			push_field(lfirst(cell), items + start, count);
	}
	radix_sort(items + first, orderer->spare + first, end - first);
	for (uint32 start = first, next; start < end; start = next)
	{
		next = run_end(items, start, end);
		if (next < end)
			orderer->changes[next] =
				step->key_of_bit[pg_leftmost_one_pos64(items[start].word ^ items[next].word)];
		if (next - start > 1)
			sort_run(orderer, number + 1, start, next);
	}
}

/* Seven bytes from `offset` on, and then how many there were, or 8 if more follow. */
static inline uint64
string_word(const OrderKey *key, Datum value, Size offset)
{
	Bytes string = key->type.order == ORDER_FIXED_BYTES
	                   ? (Bytes){DatumGetPointer(value), key->type.length}
	                   : text_bytes(value, key->type.order == ORDER_PADDED_BYTES);
	Size left = string.size - offset;
	uint64 word = 0;

	if (left >= sizeof(word))
		memcpy(&word, string.data + offset, sizeof(word));
	else
		memcpy(&word, string.data + offset, left);
	return (pg_ntoh64(word) & ~(uint64) PG_UINT8_MAX) | Min(left, sizeof(word));
}

static void
sort_by_word_at(const OrderKey *key, SortItem *items, SortItem *spare, uint32 count, Size offset)
{
	uint64 flip = key->support.ssup_reverse ? PG_UINT64_MAX : 0;

	for (uint32 done = 0; done < count; done += FETCHED_TOGETHER)
	{
		uint32 end = Min(done + FETCHED_TOGETHER, count);

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = done; i < end; i++)
		{
			items[i].word = store_value(key->store, key->column, items[i].id);
			__builtin_prefetch(DatumGetPointer(items[i].word));
		}
		for (uint32 i = done; i < end; i++)
			items[i].word = string_word(key, items[i].word, offset) ^ flip;
	}
	radix_sort(items, spare, count);
}

static inline bool
string_goes_on(const OrderKey *key, uint64 word)
{
	return (uint8) (key->support.ssup_reverse ? ~word : word) > BYTES_PER_WORD;
}

/* Most collations mostly agree with the order of bytes, which leaves a merge sort little to do. */
static void
presort_strings(const OrderKey *key, SortItem *items, SortItem *spare, uint32 count, Size offset)
{
	sort_by_word_at(key, items, spare, count, offset);
	for (uint32 start = 0, next; start < count; start = next)
	{
		next = run_end(items, start, count);
		if (next - start > 1 && offset < MAX_WORD_OFFSET && string_goes_on(key, items[start].word))
			presort_strings(key, items + start, spare, next - start, offset + BYTES_PER_WORD);
	}
}

typedef struct Comparer
{
	OrderKey *key;
	bool abbreviated; /* the words hold the values' abbreviations, and otherwise any addresses */
	MemoryContext garbage;
	uint64 merged; /* items, over all levels */
} Comparer;

/* A comparison may leave garbage, which must not pile up over a whole sort. */
static inline int
compare_keys(const SortItem *a, const SortItem *b, Comparer *comparer)
{
	OrderKey *key = comparer->key;
	int order = comparer->abbreviated
	                ? ApplySortComparator(a->word, false, b->word, false, &key->abbreviated)
	                : 0;

	if (!comparer->abbreviated && key->stored.lanes == NULL)
		order = ApplySortComparator(a->word, false, b->word, false, &key->support);
	else if (order == 0)
		order = ApplySortComparator(key_value(key, a->id), false, key_value(key, b->id), false,
		                            &key->support);
	if (!comparer->garbage->isReset)
		MemoryContextReset(comparer->garbage);
	return order;
}

static inline int
compare_items(const SortItem *a, const SortItem *b, Comparer *comparer)
{
	int order = compare_keys(a, b, comparer);

	return order != 0 ? order : (a->id > b->id) - (a->id < b->id);
}

/* A merge sort, since the rounds that merge runs bring long stretches that are in order. */
static void
sort_items(SortItem *items, SortItem *spare, uint32 count, Comparer *comparer)
{
	uint32 half = count / 2;

	if (half == 0)
		return;
	sort_items(items, spare, half, comparer);
	sort_items(items + half, spare, count - half, comparer);
	CHECK_FOR_INTERRUPTS();
	if (compare_items(&items[half - 1], &items[half], comparer) < 0)
		return;
	memcpy(spare, items, half * sizeof(SortItem));
	for (uint32 left = 0, right = half; left < half;)
	{
		SortItem *out = &items[left + right - half];

		CHECK_FOR_INTERRUPTS();
		comparer->merged++;
		if (right < count && compare_items(&items[right], &spare[left], comparer) < 0)
			*out = items[right++];
		else
			*out = spare[left++];
	}
}

static void
sort_by_comparing(Orderer *orderer, int number, uint32 first, uint32 end)
{
	const Step *step = list_nth(orderer->steps, number);
	OrderKey *key = &orderer->keys[step->key];
	SortSupport abbreviated = &key->abbreviated;
	Comparer comparer = {key, abbreviated->abbrev_converter != NULL, orderer->garbage, 0};
	SortItem *items = orderer->items;

	/* Runs are in order already, which is worth more than a byte order that needs correcting. */
	bool presort = key->is_string && key->type.order == ORDER_NONE &&
	               (orderer->tiers == NULL || key->corrections < key->presorted * MAX_CORRECTIONS);

	if (presort)
		presort_strings(key, items + first, orderer->spare + first, end - first, 0);
	for (uint32 i = first; i < end && (comparer.abbreviated || key->stored.lanes == NULL); i++)
	{
		CHECK_FOR_INTERRUPTS();
		items[i].word = key_value(key, items[i].id);
		if (comparer.abbreviated)
			items[i].word = abbreviated->abbrev_converter(items[i].word, abbreviated);
		MemoryContextReset(orderer->garbage);
	}
	sort_items(items + first, orderer->spare + first, end - first, &comparer);
	key->presorted += presort ? end - first : 0;
	key->corrections += presort ? comparer.merged : 0;
	for (uint32 start = first, next = first + 1; start < end; start = next++)
	{
		CHECK_FOR_INTERRUPTS();
		while (next < end && compare_keys(&items[start], &items[next], &comparer) == 0)
			next++;
		if (next < end)
			orderer->changes[next] = step->key;
		sort_run(orderer, number + 1, start, next);
	}
}

static void
sort_by_bytes(Orderer *orderer, int number, uint32 first, uint32 end, Size offset)
{
	const Step *step = list_nth(orderer->steps, number);
	const OrderKey *key = &orderer->keys[step->key];
	SortItem *items = orderer->items;

	sort_by_word_at(key, items + first, orderer->spare + first, end - first, offset);
	for (uint32 start = first, next; start < end; start = next)
	{
		next = run_end(items, start, end);
		if (next < end)
			orderer->changes[next] = step->key;
		if (next - start == 1 || !string_goes_on(key, items[start].word))
			sort_run(orderer, number + 1, start, next);
		else if (offset < MAX_WORD_OFFSET)
			sort_by_bytes(orderer, number, start, next, offset + BYTES_PER_WORD);
		else
			sort_by_comparing(orderer, number, start, next);
	}
}

/* For rows that agree in all keys. */
static void
finish_run(Orderer *orderer, uint32 first, uint32 end)
{
	for (uint32 i = first + 1; i < end; i++)
		orderer->changes[i] = orderer->nkeys;
	if (orderer->tiers == NULL)
		return;
	for (uint32 i = first; i < end; i++)
		orderer->items[i].word = orderer->tiers[orderer->items[i].id];
	radix_sort(orderer->items + first, orderer->spare + first, end - first);
}

/* Sorts positions that the earlier steps have left tied, and sets all changes but the first. */
static void
sort_run(Orderer *orderer, int number, uint32 first, uint32 end)
{
	if (end - first < 2)
		return;
	if (number == list_length(orderer->steps))
	{
		finish_run(orderer, first, end);
		return;
	}

	const Step *step = list_nth(orderer->steps, number);
	const OrderKey *key = &orderer->keys[step->key];

	check_stack_depth();
	if (step->fields != NIL)
		sort_by_fields(orderer, number, first, end);
	else if (is_null(key, orderer->items[first].id))
		sort_run(orderer, number + 1, first, end);
	else if (key->type.order >= ORDER_BYTES)
		sort_by_bytes(orderer, number, first, end, 0);
	else
		sort_by_comparing(orderer, number, first, end);
}

static void
free_arrays(Orderer *orderer)
{
	if (orderer->capacity == 0)
		return;
	if (orderer->items != NULL)
		arena_free_pages(orderer->items);
	arena_free_pages(orderer->spare);
	arena_free_pages(orderer->changes);
	orderer->capacity = 0;
}

static void
reserve_arrays(Orderer *orderer, uint32 count)
{
	MemoryContext context = MemoryContextGetParent(orderer->context);

	if (count < orderer->capacity)
		return;
	free_arrays(orderer);
	orderer->capacity = count + Min(count, MAX_KEPT_ROWS) / 8 + 1;
	orderer->items = arena_allocate_pages(context, orderer->capacity * sizeof(SortItem));
	orderer->spare = arena_allocate_pages(context, orderer->capacity * sizeof(SortItem));
	orderer->changes = arena_allocate_pages(context, orderer->capacity * sizeof(uint16));
}

void
orderer_reset(Orderer *orderer)
{
	MemoryContextReset(orderer->context);
	orderer->steps = NIL;
	if (orderer->capacity > MAX_KEPT_ROWS)
		free_arrays(orderer);
}

RowOrder
orderer_sort(Orderer *orderer, const RowStore *store, const uint16 *tiers)
{
	uint32 count = store->count;

	orderer_reset(orderer);

	MemoryContext caller = MemoryContextSwitchTo(orderer->context);

	reserve_arrays(orderer, count);
	orderer->changes[0] = 0;
	orderer->tiers = tiers;
	SortItem *items = orderer->items;

	for (uint32 i = 0; i < count; i++)
		items[i].id = i + 1;
	for (int k = 0; k < orderer->nkeys; k++)
		plan_key(orderer, k, store);
	MemoryContextSwitchTo(orderer->garbage);
	sort_run(orderer, 0, 0, count);
	MemoryContextSwitchTo(caller);

	uint32 *ids = (uint32 *) orderer->spare;

	for (uint32 i = 0; i < count; i++)
		ids[i] = items[i].id;
	if (orderer->capacity > MAX_KEPT_ROWS)
	{
		arena_free_pages(items);
		orderer->items = NULL;
	}
	return (RowOrder){count, ids, orderer->changes};
}
