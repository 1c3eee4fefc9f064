/*
 * Sorts by the first key, and then each run of equal rows by the next. Values that can be turned
 * into words are radix sorted; the others are compared.
 */
#include "storage/stripe_order.h"

#include "codec/bytes.h"
#include "storage/row.h"
#include "vector/radix.h"
#include "vector/scaled.h"

#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/snapmgr.h"
#include "utils/sortsupport.h"
#include "utils/typcache.h"

#define SIGN_BIT (UINT64CONST(1) << 63)

/* A string's word holds this many of its bytes, and then how many of them there are. */
#define WORD_BYTES 7

/* Strings that agree this far are compared instead. */
#define MAX_RADIX_DEPTH (10 * WORD_BYTES)

/* In ascending order. A toasted value is not read: it may be huge, or belong to a dead row. */
typedef enum ValueClass
{
	CLASS_PLAIN,
	CLASS_TOASTED,
	CLASS_NULL
} ValueClass;

typedef struct SortKey
{
	OrderColumn column;
	ColumnType type;
	uint64 flip;             /* all ones for descending order */
	SortSupportData support; /* if the type's order is ORDER_NONE */
} SortKey;

typedef struct StripeSort
{
	SortKey *keys_end;
	SortItem *spare;
} StripeSort;

static void sort_by_key(StripeSort *sort, SortKey *key, SortItem *items, uint32 count);

/*
 * set_options() refuses the others, but a label can be set by hand and a column can change its
 * type. An error here would stop every load, and VACUUM of the whole database.
 */
List *
stripe_order_keys(TupleDesc desc, List *order_by)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, order_by)
	{
		int column = abs(lfirst_int(cell)) - 1;

		if (column < desc->natts && !TupleDescAttr(desc, column)->attisdropped &&
		    OidIsValid(
				lookup_type_cache(TupleDescAttr(desc, column)->atttypid, TYPECACHE_LT_OPR)->lt_opr))
			keys = lappend_int(keys, lfirst_int(cell));
	}
	return keys;
}

static inline ValueClass
classify(const SortKey *key, uint32 rank)
{
	if (key->column.nulls[rank])
		return CLASS_NULL;
	return key->type.length == -1 && datum_is_toasted(key->column.values[rank]) ? CLASS_TOASTED
	                                                                            : CLASS_PLAIN;
}

static inline uint32
run_end(const SortItem *items, uint32 start, uint32 count)
{
	uint32 end = start + 1;

	while (end < count && items[end].word == items[start].word)
		end++;
	return end;
}

static inline uint64
string_word(const ColumnType *type, Datum value, Size depth)
{
	Bytes bytes =
		type->order == ORDER_PADDED_BYTES ? text_bytes(value, true) : bytes_of_datum(type, value);
	Bytes rest = {bytes.data + depth, bytes.size - depth};
	uint64 word = pg_bswap64(rest.size >= 8 ? bytes_load64(rest.data) : bytes_load_short(rest));

	return (word & ~UINT64CONST(0xFF)) | Min(rest.size, WORD_BYTES);
}

/* Numerics have words if they fit 64 bits at one display scale. */
static bool
set_numeric_words(const SortKey *key, SortItem *items, uint32 count)
{
	int common = 0;

	for (uint32 i = 0; i < count; i++)
	{
		int64 value;
		int scale;

		if (!scaled_from_numeric(key->column.values[items[i].id], &value, &scale) ||
		    (i > 0 && scale != common))
			return false;
		common = scale;
		items[i].word = (uint64) value ^ SIGN_BIT ^ key->flip;
	}
	return true;
}

/* False if the values have to be compared. */
static bool
set_words(const SortKey *key, SortItem *items, uint32 count, Size depth)
{
	const Datum *values = key->column.values;

	if (key->type.order == ORDER_NONE || depth >= MAX_RADIX_DEPTH)
		return false;
	if (key->type.order == ORDER_NUMERIC)
		return set_numeric_words(key, items, count);
	if (key->type.by_value)
		for (uint32 i = 0; i < count; i++)
			items[i].word = (uint64) column_type_ordinal(&key->type, values[items[i].id]) ^
			                SIGN_BIT ^ key->flip;
	else
		for (uint32 i = 0; i < count; i++)
			items[i].word = string_word(&key->type, values[items[i].id], depth) ^ key->flip;
	return true;
}

static int
compare_items(const void *left, const void *right, void *arg)
{
	SortKey *key = arg;
	Datum a = key->column.values[((const SortItem *) (key->flip ? right : left))->id];
	Datum b = key->column.values[((const SortItem *) (key->flip ? left : right))->id];

	if (key->type.order != ORDER_NONE)
		return column_type_compare(&key->type, a, b);
	return ApplySortComparator(a, false, b, false, &key->support);
}

/* Leaves equal words on equal values, and these in the order of their ranks. */
static void
sort_by_comparing(StripeSort *sort, SortKey *key, SortItem *items, uint32 count)
{
	qsort_interruptible(items, count, sizeof(SortItem), compare_items, key);
	for (uint32 i = 0, run = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		run += i > 0 && compare_items(&items[i - 1], &items[i], key) != 0;
		items[i].word = (uint64) run << 32 | items[i].id;
	}
	radix_sort(items, sort->spare, count);
	for (uint32 i = 0; i < count; i++)
		items[i].word >>= 32;
}

/* Sorts rows whose values are plain, and as strings agree in their first `depth` bytes. */
static void
sort_values(StripeSort *sort, SortKey *key, SortItem *items, uint32 count, Size depth)
{
	bool has_words = set_words(key, items, count, depth);
	bool partial = has_words && !key->type.by_value && key->type.order != ORDER_NUMERIC;

	if (has_words)
		radix_sort(items, sort->spare, count);
	else
		sort_by_comparing(sort, key, items, count);
	if (!partial && key + 1 == sort->keys_end)
		return;
	for (uint32 start = 0, end; start < count; start = end)
	{
		end = run_end(items, start, count);
		if (end - start > 1 && partial && (uint8) (items[start].word ^ key->flip) == WORD_BYTES)
			sort_values(sort, key, items + start, end - start, depth + WORD_BYTES);
		else
			sort_by_key(sort, key + 1, items + start, end - start);
	}
}

static void
sort_by_key(StripeSort *sort, SortKey *key, SortItem *items, uint32 count)
{
	if (count < 2 || key == sort->keys_end)
		return;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	for (uint32 i = 0; i < count; i++)
		items[i].word = classify(key, items[i].id) ^ key->flip;
	radix_sort(items, sort->spare, count);
	for (uint32 start = 0, end; start < count; start = end)
	{
		end = run_end(items, start, count);
		if ((items[start].word ^ key->flip) == CLASS_PLAIN)
			sort_values(sort, key, items + start, end - start, 0);
		else
			sort_by_key(sort, key + 1, items + start, end - start);
	}
}

/* Returns whether the key is compared by its type's own function. */
static bool
prepare_key(SortKey *key, TupleDesc desc, const OrderColumn *column)
{
	int index = abs(column->key) - 1;
	Form_pg_attribute attribute = TupleDescAttr(desc, index);

	*key = (SortKey){
		.column = *column,
		.type = row_column_type(desc, index),
		.flip = column->key < 0 ? PG_UINT64_MAX : 0,
		.support = {.ssup_cxt = CurrentMemoryContext, .ssup_collation = attribute->attcollation}};
	if (key->type.order != ORDER_NONE)
		return false;
	PrepareSortSupportFromOrderingOp(
		lookup_type_cache(attribute->atttypid, TYPECACHE_LT_OPR)->lt_opr, &key->support);
	return true;
}

static uint32 *
ranks_unless_in_order(const SortItem *items, uint32 rows)
{
	uint32 *ranks = palloc(rows * sizeof(uint32));
	bool moved = false;

	for (uint32 i = 0; i < rows; i++)
	{
		ranks[i] = items[i].id;
		moved |= ranks[i] != i;
	}
	return moved ? ranks : NULL;
}

uint32 *
stripe_order_sort(TupleDesc desc, const OrderColumn *columns, int count, uint32 rows)
{
	SortKey *keys = palloc(count * sizeof(SortKey));
	SortItem *items = palloc(2 * sizeof(SortItem) * rows);
	StripeSort sort = {keys + count, items + rows};
	bool calls_functions = false;

	for (int i = 0; i < count; i++)
		calls_functions |= prepare_key(&keys[i], desc, &columns[i]);
	for (uint32 rank = 0; rank < rows; rank++)
		items[rank].id = rank;

	/* Such a function may be written in SQL, and neither a commit nor the worker has a snapshot. */
	bool needs_snapshot = calls_functions && !ActiveSnapshotSet();

	if (needs_snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
	sort_by_key(&sort, keys, items, rows);
	if (needs_snapshot)
		PopActiveSnapshot();

	uint32 *ranks = ranks_unless_in_order(items, rows);

	pfree(items);
	return ranks;
}
