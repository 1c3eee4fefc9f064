/*
 * Bounds the memory of a batch's results.
 *
 * How large a function's results are shows only as they are computed. Once they pass the limit, the
 * scope's row_end drops to the next row. Later rows then read as NULL and reach no function, so the
 * evaluation under way finishes for the earlier ones, and nothing is raised for the rest.
 */
#include "exec/expr/tree.h"

void
expr_slices_begin(ExprSlices *slices, ExprScope *scope, const Selection *rows)
{
	slices->scope = scope;
	slices->all = rows;
	slices->done = 0;
}

static void
take_rows(ExprSlices *slices, int count)
{
	slices->buffer.count = count;
	memcpy(slices->buffer.rows, slices->all->rows + slices->done, count * sizeof(uint16));
	slices->rows = &slices->buffer;
}

bool
expr_slices_next(ExprSlices *slices)
{
	int left = slices->all->count - slices->done;

	if (left == 0)
		return false;

	/* Kernels work on rows that are then passed over, so a slice grows only by steps. */
	if (slices->done == 0)
		slices->rows = slices->all;
	else
	{
		expr_scope_next_batch(slices->scope);
		take_rows(slices, Min(left, 2 * slices->rows->count));
	}
	slices->scope->limited = true;
	return true;
}

void
expr_slices_trim(ExprSlices *slices)
{
	ExprScope *scope = slices->scope;
	int count = slices->rows->count;

	while (count > 1 && slices->rows->rows[count - 1] >= scope->row_end)
		count--;

	/* Remembered results may hold NULLs for the rows that were passed over. */
	scope->memo_number += scope->row_end < VECTOR_SIZE;
	scope->row_end = VECTOR_SIZE;
	scope->limited = false;

	if (count < slices->rows->count)
		take_rows(slices, count);
	slices->done += count;
}

void
expr_filter(VectorExpr *node, Batch *batch, const Selection *rows, Selection *out)
{
	ExprSlices slices;
	Selection passed;
	int kept = 0;

	/* `out` is written no further than `rows` has been read. */
	for (expr_slices_begin(&slices, node->scope, rows); expr_slices_next(&slices);)
	{
		expr_select(node, batch, slices.rows, true, &passed);
		expr_slices_trim(&slices);

		selection_end_at(&passed, slices.rows->rows[slices.rows->count - 1] + 1);
		memcpy(out->rows + kept, passed.rows, passed.count * sizeof(uint16));
		kept += passed.count;
	}
	out->count = kept;
}
