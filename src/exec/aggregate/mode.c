/*
 * mode(): of the values with the most rows, the first in the call's order.
 */
#include "exec/aggregate/ordered.h"

#include "exec/aggregate/group_sort.h"
#include "exec/sort/keys.h"

#include "utils/lsyscache.h"

typedef struct Mode
{
	int64 rows; /* 0 until there is a value */
	Datum value;
} Mode;

void
mode_prepare(Accumulator *accumulator, const Aggref *aggref)
{
	get_typlenbyval(aggref->aggtype, &accumulator->state_length, &accumulator->state_by_value);
	accumulator->extra = palloc(sizeof(SortSupportData));
	sort_keys_prepare(group_sort_keys(aggref), 0, false, accumulator->extra);
}

static void
mode_merge(const Accumulator *accumulator, void *state, const void *from)
{
	Mode *mode = state;
	const Mode *other = from;

	if (other->rows == 0 || other->rows < mode->rows ||
	    (other->rows == mode->rows &&
	     ApplySortComparator(other->value, false, mode->value, false, accumulator->extra) >= 0))
		return;
	mode->rows = other->rows;
	if (accumulator->state_by_value)
		mode->value = other->value;
	else
		agg_keep_datum(accumulator, &mode->value, other->value);
}

static inline void
offer_row(const Accumulator *accumulator, Mode *mode, const AggInput *input, int row)
{
	int64 rows = DatumGetInt64(vector_datum(input->args[1], row));

	if (rows >= mode->rows && !vector_is_null(input->args[0], row))
		mode_merge(accumulator, mode, &(Mode){rows, vector_datum(input->args[0], row)});
}

static void
mode_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	for (int i = 0; i < input->count; i++)
		offer_row(accumulator, state, input, input->rows[i]);
}

static void
mode_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	for (int i = 0; i < input->count; i++)
		offer_row(accumulator, (Mode *) (groups[input->rows[i]] + accumulator->offset), input,
		          input->rows[i]);
}

const AggKernel agg_mode = {.state_size = sizeof(Mode),
                            .takes_nulls = true,
                            AGG_LOOPS(mode),
                            .nreferences = 1,
                            .references = {offsetof(Mode, value)}};

void
agg_final_mode(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const Mode *mode = state;

	if (mode->rows == 0)
		vector_builder_set_null(out, row);
	else
		vector_builder_set_datum(out, row, mode->value);
}
