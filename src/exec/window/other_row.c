/*
 * The window functions that return their first argument as another row has it. As in core, it is
 * evaluated for those rows only.
 */
#include "exec/window/function.h"

#include "vector/select.h"

typedef struct OtherRow
{
	VectorExpr *number;    /* the second argument, or NULL */
	VectorExpr *otherwise; /* the third, or NULL */

	/* Row r of the batch is the one at positions[r]. It selects those that exist. */
	Batch batch;
	int64 positions[VECTOR_SIZE];
	SortCursor *cursor;
	ExprScope *scope;
	VectorExpr *value;

	bool nulls[VECTOR_SIZE];
	VectorBuilder *merged;
} OtherRow;

static const Vector *
load_column(Batch *batch, int column)
{
	OtherRow *other = batch->owner;

	return sort_cursor_fetch(other->cursor, column, other->positions, &batch->selection);
}

static void
other_row_begin(WindowFunction *function)
{
	OtherRow *other = palloc0(sizeof(OtherRow));

	other->number = window_function_argument(function, 1);
	other->otherwise = window_function_argument(function, 2);
	other->merged = other->otherwise != NULL ? palloc0(sizeof(VectorBuilder)) : NULL;
	batch_init(&other->batch, function->sorter->ncolumns, load_column, other);
	other->cursor = sort_cursor_create(function->sorter);
	other->scope = expr_scope_create(function->parent);
	other->value = expr_compile(other->scope, linitial(function->call->args));
	function->scopes = lappend(function->scopes, other->scope);
	function->can_throw |= function->methods == &window_nth_value;
	function->state = other;
}

static void
start_finding(OtherRow *other, const WindowSlice *slice)
{
	batch_mirror(&other->batch, slice->batch);
	other->batch.selection.count = 0;
}

/* Notes that a row takes its value from a position, if `exists`. */
static inline void
set_position(OtherRow *other, int row, int64 position, bool exists)
{
	Selection *found = &other->batch.selection;

	other->positions[row] = position;
	found->rows[found->count] = row;
	found->count += exists;
}

/* The values at the positions, and NULL for the slice's other rows. */
static const Vector *
read_values(WindowFunction *function, const WindowSlice *slice)
{
	OtherRow *other = function->state;
	const Selection *found = &other->batch.selection;
	Vector *result = lanes_publish(&function->result);

	expr_scope_next_batch(other->scope);
	if (found->count > 0)
		*result = *expr_eval(other->value, &other->batch, found);
	if (found->count == slice->rows->count)
		return result;
	memset(other->nulls, true, sizeof(other->nulls));
	foreach_row(row, found)
		other->nulls[row] = vector_is_null(result, row);
	result->nulls = other->nulls;
	return result;
}

/* Gives the third argument to those of `asking` that found no row. */
static const Vector *
fill_in(OtherRow *other, const WindowSlice *slice, const Selection *asking, const Vector *values)
{
	Selection missing;
	Selection others;

	select_others(&other->batch.selection, asking, &missing);
	if (missing.count == 0)
		return values;

	const Vector *otherwise = expr_eval(other->otherwise, slice->batch, &missing);

	select_others(&missing, slice->rows, &others);
	vector_builder_begin(other->merged);
	foreach_row(row, &missing)
		vector_builder_set_from(other->merged, row, otherwise, row);
	foreach_row(row, &others)
		vector_builder_set_from(other->merged, row, values, row);
	return vector_builder_finish(other->merged, slice->rows);
}

/* The second argument, or 1. Sets *asking to the rows for which it is not NULL. */
static const Vector *
read_numbers(OtherRow *other, const WindowSlice *slice, Selection *asking)
{
	static const int64 one = 1;
	static const Vector ones = {.form = VECTOR_CONSTANT, .integers = &one};
	const Vector *numbers =
		other->number != NULL ? expr_eval(other->number, slice->batch, slice->rows) : &ones;

	selection_assign(asking, select_not_null(numbers, slice->rows, asking));
	return numbers;
}

static const Vector *
shift(WindowFunction *function, const WindowSlice *slice)
{
	OtherRow *other = function->state;
	int direction = function->methods == &window_lead ? 1 : -1;
	Selection asking;
	const Vector numbers = *read_numbers(other, slice, &asking);

	start_finding(other, slice);
	foreach_row(row, &asking)
	{
		int64 position =
			slice->base + row + direction * numbers.integers[vector_lane(&numbers, row)];
		Span partition = function->window->partitions[row];

		set_position(other, row, position, position >= partition.start && position < partition.end);
	}

	const Vector *values = read_values(function, slice);

	return other->otherwise != NULL ? fill_in(other, slice, &asking, values) : values;
}

static const Vector *
nth_value(WindowFunction *function, const WindowSlice *slice)
{
	OtherRow *other = function->state;
	int npieces = window_piece_count(function->window);
	Selection asking;
	const Vector numbers = *read_numbers(other, slice, &asking);

	start_finding(other, slice);
	foreach_row(row, &asking)
	{
		int64 skipped = numbers.integers[vector_lane(&numbers, row)] - 1;
		Span pieces[FRAME_MAX_PIECES];
		int p = 0;

		if (skipped < 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_ARGUMENT_FOR_NTH_VALUE),
			        errmsg("argument of nth_value must be greater than zero"));
		window_pieces(function->window, slice, row, pieces);
		for (; p < npieces - 1 && pieces[p].start + skipped >= pieces[p].end; p++)
			skipped -= Max(pieces[p].end - pieces[p].start, 0);
		set_position(other, row, pieces[p].start + skipped,
		             pieces[p].start + skipped < pieces[p].end);
	}
	return read_values(function, slice);
}

static const Vector *
last_value(WindowFunction *function, const WindowSlice *slice)
{
	OtherRow *other = function->state;

	start_finding(other, slice);
	foreach_row(row, slice->rows)
	{
		Span pieces[FRAME_MAX_PIECES];
		int p = window_piece_count(function->window) - 1;

		window_pieces(function->window, slice, row, pieces);
		while (p > 0 && pieces[p].start >= pieces[p].end)
			p--;
		set_position(other, row, pieces[p].end - 1, pieces[p].start < pieces[p].end);
	}
	return read_values(function, slice);
}

const WindowMethods window_lag = {NEED_PARTITION, shift, other_row_begin, NULL};
const WindowMethods window_lead = {NEED_PARTITION, shift, other_row_begin, NULL};
const WindowMethods window_first_value = {NEED_FRAME, nth_value, other_row_begin, NULL};
const WindowMethods window_last_value = {NEED_FRAME, last_value, other_row_begin, NULL};
const WindowMethods window_nth_value = {NEED_FRAME, nth_value, other_row_begin, NULL};
