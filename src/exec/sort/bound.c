/*
 * The running bound of a top-N: a heap of the first N rows' keys, with the last of them on top.
 */
#include "exec/sort/bound.h"

#include "exec/scan/prune.h"
#include "exec/sort/keys.h"
#include "vector/byte_string.h"
#include "vector/scaled.h"
#include "vector/select.h"
#include "vector/simd.h"

#include "access/stratnum.h"
#include "lib/binaryheap.h"
#include "port/pg_bswap.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#define REJECTED PG_UINT8_MAX

struct SortBound
{
	ColumnFilter filter;
	int nkeys;
	SortSupport keys;
	TupleDesc desc;
	ColumnType first_type;
	bool first_is_ordered;    /* the first key sorts in first_type's order, or against it */
	bool leads_with_integers; /* the first two keys are such, and sort as integers */

	MemoryContext context; /* of the heap */
	MemoryContext scratch;
	Size memory;
	binaryheap *heap;          /* of arrays of nkeys NullableDatum; NULL when there is no limit */
	const NullableDatum *last; /* the heap's top once it is full, else NULL */

	/* By entry of the first key's dictionary: REJECTED, or the last `version` that let it pass. */
	uint64 dictionary_id;
	uint8 *verdicts;
	uint8 version; /* of the bound. It wraps around, which only lets a few more rows pass. */
};

static int
compare_keys(Datum a, Datum b, void *arg)
{
	const NullableDatum *left = (const NullableDatum *) DatumGetPointer(a);
	const NullableDatum *right = (const NullableDatum *) DatumGetPointer(b);
	SortBound *bound = arg;
	int order = 0;

	for (int i = 0; order == 0 && i < bound->nkeys; i++)
		order = ApplySortComparator(left[i].value, left[i].isnull, right[i].value, right[i].isnull,
		                            &bound->keys[i]);
	return order;
}

/* Whether a row whose first key compares so with the last row's can still displace it. */
static bool
may_enter(const SortBound *bound, int order)
{
	return order < 0 || (order == 0 && bound->nkeys > 1);
}

static bool
value_may_enter(SortBound *bound, Datum value, bool isnull)
{
	return may_enter(bound, ApplySortComparator(value, isnull, bound->last->value,
	                                            bound->last->isnull, bound->keys));
}

static bool
bound_excludes(ColumnFilter *filter, const Zone *zone)
{
	SortBound *bound = (SortBound *) filter;

	if (bound->last == NULL || (zone->nulls > 0 && value_may_enter(bound, 0, true)))
		return false;
	if (zone->nulls == zone->rows)
		return true;
	if (bound->last->isnull)
		return bound->keys->ssup_nulls_first;
	if (!bound->first_is_ordered || !zone->has_bounds)
		return false;
	if (bound->keys->ssup_reverse)
		return !may_enter(bound,
		                  column_type_compare(&bound->first_type, bound->last->value, zone->max));
	return !may_enter(bound,
	                  column_type_compare(&bound->first_type, zone->min, bound->last->value));
}

/* Whether any lane, its bits flipped by `flip`, is at most `most`. */
SIMD_INLINE bool
any_at_most_body(const int64 *lanes, int count, int64 flip, int64 most)
{
	int64 found = 0;

	for (int i = 0; i < count; i++)
		found |= (lanes[i] ^ flip) <= most;
	return found != 0;
}

static SIMD_KERNEL(bool, any_at_most, (const int64 *lanes, int count, int64 flip, int64 most),
                   (lanes, count, flip, most));

static inline double
float_of(const SortBound *bound, Datum value)
{
	return bound->first_type.length == sizeof(float4) ? DatumGetFloat4(value)
	                                                  : DatumGetFloat8(value);
}

static inline int
compare_floats(double a, double b)
{
	return float8_gt(a, b) - float8_lt(a, b);
}

/* The first half of a uuid, as a number in its order. */
static inline uint64
leading_word(Datum value)
{
	return pg_ntoh64(bytes_load64(DatumGetPointer(value)));
}

/* The bound as a lane of this vector, if the lanes are integers in the key's order. */
static bool
integer_bound(const SortBound *bound, const Vector *vector, int64 *value)
{
	int scale;

	*value = (int64) bound->last->value;
	if (vector->lanes == LANES_SCALED)
		return scaled_from_numeric(bound->last->value, value, &scale) && scale == vector->scale;
	return bound->first_type.order == ORDER_SIGNED;
}

/* Keeps the selected rows for which `passes`, an expression of `row`, holds, or which are NULL. */
#define KEEP_ROWS(passes)                                                                          \
	SELECT_WHERE(row, selection, selection, vector_is_null(vector, row) ? nulls_enter : (passes))

static bool
entry_may_enter(SortBound *bound, const Vector *vector, int row)
{
	uint8 *verdict = &bound->verdicts[vector->codes[row]];

	if (*verdict != REJECTED && *verdict != bound->version)
		*verdict =
			value_may_enter(bound, vector_datum(vector, row), false) ? bound->version : REJECTED;
	return *verdict != REJECTED;
}

/* Works for any type, through its comparison function. */
static void
filter_values(SortBound *bound, const Vector *vector, Selection *selection, bool nulls_enter)
{
	if (vector->form == VECTOR_DICTIONARY && vector->dictionary_id != bound->dictionary_id)
	{
		if (bound->verdicts != NULL)
			pfree(bound->verdicts);
		bound->verdicts = MemoryContextAllocZero(bound->context, vector->dictionary_size);
		bound->dictionary_id = vector->dictionary_id;
	}

	MemoryContext caller = MemoryContextSwitchTo(bound->scratch);

	if (vector->form == VECTOR_DICTIONARY)
		KEEP_ROWS(entry_may_enter(bound, vector, row));
	else
		KEEP_ROWS(value_may_enter(bound, vector_datum(vector, row), false));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(bound->scratch);
}

/* Flipping an integer's bits reverses its order without overflow. */
static void
filter_integers(const SortBound *bound, const Vector *vector, Batch *batch, int64 last,
                bool nulls_enter)
{
	Selection *selection = &batch->selection;
	int64 flip = bound->keys->ssup_reverse ? -1 : 0;
	int64 most = last ^ flip;

	if (bound->nkeys == 1 && most > PG_INT64_MIN)
		most--;

	/* Once the bound is tight, most batches have no row that passes. */
	if (vector->form == VECTOR_FLAT && (vector->nulls == NULL || !nulls_enter) &&
	    selection->count > batch->size / 8 &&
	    !any_at_most(vector->integers, batch->size, flip, most))
		selection->count = 0;
	KEEP_ROWS((vector->integers[vector_lane(vector, row)] ^ flip) <= most);
}

static void
bound_apply(ColumnFilter *filter, Batch *batch, int column)
{
	SortBound *bound = (SortBound *) filter;

	if (bound->last == NULL)
		return;

	const Vector *vector = batch_column(batch, column);
	Selection *selection = &batch->selection;
	bool nulls_enter = value_may_enter(bound, 0, true);
	bool is_plain = bound->first_is_ordered && !bound->last->isnull;
	int64 integer;

	if (is_plain && integer_bound(bound, vector, &integer))
		filter_integers(bound, vector, batch, integer, nulls_enter);
	else if (is_plain && bound->first_type.order == ORDER_FLOAT)
	{
		int sign = bound->keys->ssup_reverse ? -1 : 1;
		double last = float_of(bound, bound->last->value);

		KEEP_ROWS(may_enter(
			bound, sign * compare_floats(float_of(bound, vector->datums[vector_lane(vector, row)]),
		                                 last)));
	}
	else if (is_plain && bound->first_type.order == ORDER_FIXED_BYTES)
	{
		uint64 flip = bound->keys->ssup_reverse ? PG_UINT64_MAX : 0;
		uint64 most = leading_word(bound->last->value) ^ flip;

		KEEP_ROWS((leading_word(vector->datums[vector_lane(vector, row)]) ^ flip) <= most);
		if (selection->count > 0)
			filter_values(bound, vector, selection, nulls_enter);
	}
	else
		filter_values(bound, vector, selection, nulls_enter);
}

/* Most rows may tie on the first key, as groups do on a count of 1. The second then decides. */
static void
filter_ties(const SortBound *bound, Batch *batch)
{
	const Vector *first = batch_column(batch, bound->keys[0].ssup_attno - 1);
	const Vector *vector = batch_column(batch, bound->keys[1].ssup_attno - 1);
	Selection *selection = &batch->selection;
	int64 tie = (int64) bound->last[0].value;
	int64 flip = bound->keys[1].ssup_reverse ? -1 : 0;
	int64 most = (int64) bound->last[1].value ^ flip;
	bool nulls_enter = true;

	if (first->form == VECTOR_FLAT && first->nulls == NULL && vector->form == VECTOR_FLAT &&
	    !bound->last[0].isnull && !bound->last[1].isnull)
		KEEP_ROWS((first->integers[row] != tie) | ((vector->integers[row] ^ flip) <= most));
}

/* Whether a key sorts in the order of `type`, which this sets, or against it. */
static bool
key_is_ordered(const Sort *sort, TupleDesc desc, int key, ColumnType *type)
{
	return prune_operator_strategy(sort->sortOperators[key], sort->collations[key],
	                               TupleDescAttr(desc, sort->sortColIdx[key] - 1)->atttypid,
	                               type) != InvalidStrategy;
}

SortBound *
sort_bound_create(const Sort *sort, TupleDesc desc, bool newest_first)
{
	SortBound *bound = palloc0(sizeof(SortBound));
	ColumnType second_type;

	bound->filter = (ColumnFilter){
		.excludes = bound_excludes, .apply = bound_apply, .newest_first = newest_first};
	bound->desc = desc;
	bound->nkeys = sort->numCols;
	bound->keys = palloc0(sort->numCols * sizeof(SortSupportData));
	for (int i = 0; i < sort->numCols; i++)
		sort_keys_prepare(sort, i, false, &bound->keys[i]);
	bound->filter.largest_first = bound->keys->ssup_reverse;
	bound->filter.smallest_first = !bound->keys->ssup_reverse;
	bound->first_is_ordered = key_is_ordered(sort, desc, 0, &bound->first_type);
	bound->leads_with_integers =
		bound->first_is_ordered && bound->first_type.order == ORDER_SIGNED && bound->nkeys > 1 &&
		key_is_ordered(sort, desc, 1, &second_type) && second_type.order == ORDER_SIGNED;
	bound->context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar top keys", ALLOCSET_DEFAULT_SIZES);
	bound->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "columnar key values", ALLOCSET_DEFAULT_SIZES);
	return bound;
}

void
sort_bound_reset(SortBound *bound, int64 limit, Size memory)
{
	MemoryContextReset(bound->context);
	bound->heap = NULL;
	bound->last = NULL;
	bound->verdicts = NULL;
	bound->dictionary_id = 0;
	bound->memory = memory;
	if (limit == 0 || (Size) limit > Min(memory, MaxAllocSize) / sizeof(NullableDatum))
		return;

	MemoryContext caller = MemoryContextSwitchTo(bound->context);

	bound->heap = binaryheap_allocate((int) limit, compare_keys, bound);
	MemoryContextSwitchTo(caller);
}

ColumnFilter *
sort_bound_filter(SortBound *bound)
{
	return &bound->filter;
}

/* Puts a copy of the keys into the heap, in the place of its top if it is full. */
static void
keep_keys(SortBound *bound, const NullableDatum *keys)
{
	MemoryContext caller = MemoryContextSwitchTo(bound->context);
	NullableDatum *old = unconstify(NullableDatum *, bound->last);
	NullableDatum *copy = old != NULL ? old : palloc(bound->nkeys * sizeof(NullableDatum));

	for (int i = 0; i < bound->nkeys; i++)
	{
		Form_pg_attribute type = TupleDescAttr(bound->desc, bound->keys[i].ssup_attno - 1);

		if (old != NULL && !type->attbyval && !old[i].isnull)
			pfree(DatumGetPointer(old[i].value));
		copy[i] = keys[i];
		if (!type->attbyval && !keys[i].isnull)
			copy[i].value = datumCopy(keys[i].value, false, type->attlen);
	}
	MemoryContextSwitchTo(caller);

	bound->version = bound->version % (REJECTED - 1) + 1;
	if (old != NULL)
		binaryheap_replace_first(bound->heap, PointerGetDatum(copy));
	else
		binaryheap_add(bound->heap, PointerGetDatum(copy));
	if (bound->heap->bh_size == bound->heap->bh_space)
		bound->last = (const NullableDatum *) DatumGetPointer(binaryheap_first(bound->heap));
}

static bool
admit_row(SortBound *bound, const Batch *batch, int row, NullableDatum *keys)
{
	for (int i = 0; i < bound->nkeys; i++)
	{
		const Vector *vector = batch->columns[bound->keys[i].ssup_attno - 1];

		keys[i].isnull = vector_is_null(vector, row);
		keys[i].value = keys[i].isnull ? 0 : vector_datum(vector, row);
	}
	if (bound->last != NULL &&
	    compare_keys(PointerGetDatum(keys), PointerGetDatum(bound->last), bound) >= 0)
		return false;
	keep_keys(bound, keys);
	return true;
}

void
sort_bound_admit(SortBound *bound, Batch *batch)
{
	Selection *selection = &batch->selection;
	bool admitted[VECTOR_SIZE];
	int kept = 0;

	bound_apply(&bound->filter, batch, bound->keys->ssup_attno - 1);
	if (bound->leads_with_integers && bound->last != NULL && selection->count > 0)
		filter_ties(bound, batch);
	if (bound->heap == NULL || selection->count == 0 ||
	    MemoryContextMemAllocated(bound->context, false) > bound->memory)
		return;
	for (int i = 0; i < bound->nkeys; i++)
		batch_column(batch, bound->keys[i].ssup_attno - 1);

	MemoryContext caller = MemoryContextSwitchTo(bound->scratch);
	NullableDatum *keys = palloc(bound->nkeys * sizeof(NullableDatum));

	for (int step = 0; step < selection->count; step++)
	{
		int i = bound->filter.newest_first ? selection->count - 1 - step : step;

		admitted[i] = admit_row(bound, batch, selection->rows[i], keys);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(bound->scratch);

	for (int i = 0; i < selection->count; i++)
		if (admitted[i])
			selection->rows[kept++] = selection->rows[i];
	selection->count = kept;
}
