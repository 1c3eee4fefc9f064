/*
 * Runs an aggregate over one group's sorted rows when its result is asked for.
 *
 * The server's string_agg() and array_agg() take longer to set up a state than to fill it with a
 * small group, so such a group's result is put together here.
 */
#include "exec/aggregate/ordered.h"

#include "exec/aggregate/group_sort.h"
#include "vector/byte_string.h"

#include "executor/executor.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

typedef struct OrderedCall OrderedCall;

/* The result for all rows of a small group, in `context`, or 0 for NULL. */
typedef Datum (*Shortcut)(const OrderedCall *call, const AggInput *sorted, MemoryContext context);

struct OrderedCall
{
	GroupSort *sort;
	Shortcut shortcut;                    /* or NULL */
	const FormData_pg_attribute *element; /* the first argument's type */
	const AggResult *plain;
	ExprContext *states; /* of `plain` */
	void *state;
	MemoryContext garbage;
};

/* Of the first argument's value and the second's delimiter, which are no bytes if NULL. */
static inline Bytes
string_at(const AggInput *sorted, int argument, int row)
{
	const Vector *strings = sorted->args[argument];

	return vector_is_null(strings, row)
	           ? (Bytes){"", 0}
	           : text_bytes(strings->datums[vector_lane(strings, row)], false);
}

static Datum
join_strings(const OrderedCall *call, const AggInput *sorted, MemoryContext context)
{
	Bytes parts[2 * VECTOR_SIZE];
	int nparts = 0;
	Size size = VARHDRSZ;

	for (int i = 0; i < sorted->count; i++)
	{
		if (vector_is_null(sorted->args[0], sorted->rows[i]))
			continue;
		if (nparts > 0)
			parts[nparts++] = string_at(sorted, 1, sorted->rows[i]);
		parts[nparts++] = string_at(sorted, 0, sorted->rows[i]);
	}
	if (nparts == 0)
		return 0;
	for (int p = 0; p < nparts; p++)
		size += parts[p].size;

	text *joined = MemoryContextAlloc(context, size);
	char *out = VARDATA(joined);

	SET_VARSIZE(joined, size);
	for (int p = 0; p < nparts; out += parts[p++].size)
		memcpy(out, parts[p].data, parts[p].size);
	return PointerGetDatum(joined);
}

static Datum
list_values(const OrderedCall *call, const AggInput *sorted, MemoryContext context)
{
	const FormData_pg_attribute *type = call->element;
	Datum values[VECTOR_SIZE];
	bool nulls[VECTOR_SIZE];
	int count = sorted->count;

	for (int i = 0; i < count; i++)
	{
		nulls[i] = vector_is_null(sorted->args[0], sorted->rows[i]);
		values[i] = nulls[i] ? 0 : vector_datum(sorted->args[0], sorted->rows[i]);
	}

	MemoryContext caller = MemoryContextSwitchTo(context);
	ArrayType *array = construct_md_array(values, nulls, 1, &count, &(int){1}, type->atttypid,
	                                      type->attlen, type->attbyval, type->attalign);

	MemoryContextSwitchTo(caller);
	return PointerGetDatum(array);
}

static Shortcut
find_shortcut(Oid aggregate)
{
	if (aggregate == F_STRING_AGG_TEXT_TEXT || aggregate == F_STRING_AGG_BYTEA_BYTEA)
		return join_strings;
	return aggregate == F_ARRAY_AGG_ANYNONARRAY ? list_values : NULL;
}

void
ordered_prepare(AggResult *result, const Aggref *aggref, const AggResult *plain, AggState *host)
{
	OrderedCall *call = palloc(sizeof(OrderedCall));

	call->sort = group_sort_create(aggref, result->accumulator);
	call->shortcut = find_shortcut(aggref->aggfnoid);
	call->element = TupleDescAttr(collect_row_type(result->accumulator), 0);
	call->plain = plain;
	call->states = host->curaggcontext;
	call->state = palloc(plain->accumulator->kernel->state_size);
	call->garbage = AllocSetContextCreate(CurrentMemoryContext, "columnar ordered rows",
	                                      ALLOCSET_DEFAULT_SIZES);
	result->extra = call;
}

static void
advance(void *arg, const AggInput *sorted)
{
	const OrderedCall *call = arg;
	const Accumulator *accumulator = call->plain->accumulator;

	accumulator->kernel->add(accumulator, call->state, sorted);
}

void
agg_final_ordered(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	OrderedCall *call = result->extra;
	MemoryContext caller = MemoryContextSwitchTo(call->garbage);

	if (call->shortcut != NULL && group_sort_is_small(state))
	{
		AggInput sorted = group_sort_small(call->sort, state);

		vector_builder_set_datum(out, row, call->shortcut(call, &sorted, caller));
		if (out->datums[row] == 0)
			vector_builder_set_null(out, row);
		MemoryContextSwitchTo(caller);
	}
	else
	{
		memset(call->state, 0, call->plain->accumulator->kernel->state_size);
		group_sort_visit(call->sort, state, advance, call);
		call->plain->final(call->plain, call->state, out, row);
		MemoryContextSwitchTo(caller);
		if (!out->nulls[row])
			out->datums[row] = datumCopy(out->datums[row], result->by_value, result->length);
		ReScanExprContext(call->states);
	}
	MemoryContextReset(call->garbage);
}
