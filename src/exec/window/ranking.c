/*
 * The window functions that depend on a row's place in its partition alone.
 */
#include "exec/window/function.h"

/* Defines window_##name. The value is an expression of `window`, `slice` and `row`. */
#define DEFINE_RANKING(name, need, lanes, value)                                                   \
	static const Vector *name(WindowFunction *function, const WindowSlice *slice)                  \
	{                                                                                              \
		const Window *window = function->window;                                                   \
                                                                                                   \
		LANES_EACH(slice->rows, function->result.lanes[row] = (value));                            \
		return lanes_publish(&function->result);                                                   \
	}                                                                                              \
	const WindowMethods window_##name = {need, name, NULL, NULL}

static inline int64
rows_before(const Window *window, int row, int64 position)
{
	return position - window->partitions[row].start;
}

static inline int64
partition_rows(const Window *window, int row)
{
	return rows_before(window, row, window->partitions[row].end);
}

static inline double
ratio(int64 part, int64 whole)
{
	return whole > 0 ? (double) part / (double) whole : 0;
}

DEFINE_RANKING(row_number, NEED_PARTITION, integers,
               rows_before(window, row, slice->base + row) + 1);
DEFINE_RANKING(rank, NEED_PEERS, integers, rows_before(window, row, window->peers[row].start) + 1);
DEFINE_RANKING(dense_rank, NEED_PEERS, integers, window->peer_groups[row]);
DEFINE_RANKING(percent_rank, NEED_PEERS, floats,
               ratio(rows_before(window, row, window->peers[row].start),
                     partition_rows(window, row) - 1));
DEFINE_RANKING(cume_dist, NEED_PEERS, floats,
               ratio(rows_before(window, row, window->peers[row].end),
                     partition_rows(window, row)));

static void
ntile_begin(WindowFunction *function)
{
	function->state = window_function_argument(function, 0);
}

/* The rows that are left over go to the first buckets, one each. */
static inline int64
bucket_of(int64 index, int64 rows, int64 buckets)
{
	int64 size = rows / buckets;
	int64 larger = rows % buckets;

	return 1 + (index < larger * (size + 1) ? index / (size + 1) : (index - larger) / size);
}

/* The argument is the same for all rows. */
static const Vector *
ntile(WindowFunction *function, const WindowSlice *slice)
{
	const Window *window = function->window;
	const Vector *argument = expr_eval(function->state, slice->batch, slice->rows);
	int first = slice->rows->rows[0];

	if (vector_is_null(argument, first))
		return argument;

	int64 buckets = argument->integers[vector_lane(argument, first)];

	if (buckets <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_ARGUMENT_FOR_NTILE),
		        errmsg("argument of ntile must be greater than zero"));
	foreach_row(row, slice->rows)
		function->result.integers[row] = bucket_of(rows_before(window, row, slice->base + row),
		                                           partition_rows(window, row), buckets);
	return lanes_publish(&function->result);
}

const WindowMethods window_ntile = {NEED_PARTITION, ntile, ntile_begin, NULL};
