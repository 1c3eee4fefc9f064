/*
 * Runs an expression of one column once per dictionary entry, and keeps the results for as long as
 * the dictionary stays. Only entries that a selected row uses can raise an error.
 */
#include "exec/expr/tree.h"

#include "utils/memutils.h"

/* An expression that cannot throw is computed for this many neighbouring entries at once. */
#define RUN_ENTRIES 256

/* What the results for all dictionaries of a scope may take. */
#define MAX_RESULT_BYTES ((Size) 32 * 1024 * 1024)

/* Dictionaries up to this size are filtered with a bit mask. */
#define MASK_ENTRIES 32

typedef enum EntryState
{
	ENTRY_UNKNOWN = 0,
	ENTRY_NULL = 1,
	ENTRY_FALSE = 2, /* or any other Datum that is 0 */
	ENTRY_TRUE = 3
} EntryState;

typedef struct EntriesNode
{
	VectorExpr base;
	VectorExpr *inner;
	int column;
	bool nothrow;
	Batch *entries; /* presents entries to `inner` as rows */

	/* By code, in `memory`. The code after the dictionary's last stands for NULL. */
	MemoryContext memory;
	uint64 source_id;
	uint64 scan_number;
	uint32 size;
	uint32 unknown;
	uint8 *states;
	Datum *values;
	Datum some_value; /* 0 until one is known */
	bool has_null;
	Size bytes;     /* of the values */
	bool too_large; /* the results are not worth their memory, and are computed for each row */

	/* The values are handed out as a dictionary only once they have stopped changing. */
	uint64 result_id; /* 0 if an entry was added since */
	uint64 rows_served;

	uint32 *codes; /* of the current batch, if it has NULLs */
} EntriesNode;

static void
adopt_dictionary(EntriesNode *node, const Vector *column)
{
	ExprScope *scope = node->base.scope;

	if (node->scan_number == scope->scan_number)
		scope->entry_bytes -= node->bytes;
	else
		node->memory = AllocSetContextCreate(scope->scan_memory, "columnar entry values",
		                                     ALLOCSET_DEFAULT_SIZES);
	if (scope->entry_memory == NULL)
		scope->entry_memory =
			AllocSetContextCreate(scope->memory, "columnar entry batch", ALLOCSET_DEFAULT_SIZES);
	if (node->codes == NULL)
	{
		expr_allocate_buffer(scope, (void *) &node->codes, VECTOR_SIZE * sizeof(uint32));
		expr_allocate_buffer(scope, (void *) &node->entries, sizeof(Batch));
		*node->entries = (Batch){.ncolumns = node->column + 1,
		                         .columns = MemoryContextAllocZero(
									 scope->buffer_memory, (node->column + 1) * sizeof(Vector *))};
	}
	MemoryContextReset(node->memory);
	node->source_id = column->dictionary_id;
	node->scan_number = scope->scan_number;
	node->size = node->unknown = column->dictionary_size + 1;
	node->states = MemoryContextAllocZero(node->memory, node->size);
	node->values = MemoryContextAlloc(node->memory, node->size * sizeof(Datum));
	node->bytes = 0;
	node->some_value = 0;
	node->has_null = node->too_large = false;
	node->result_id = 0;
	node->rows_served = 0;
}

/* Evaluates the expression for the lanes of `input`, which are the entries `codes`. */
static void
keep_results(EntriesNode *node, const Vector *results, const uint32 *codes, const Selection *rows)
{
	ExprScope *scope = node->base.scope;
	MemoryContext caller = MemoryContextSwitchTo(node->memory);
	Size bytes = 0;

	foreach_row(row, rows)
	{
		bool isnull = vector_is_null(results, row);
		Datum value = isnull ? 0 : vector_datum(results, row);

		if (!isnull && !node->base.by_value && results->lanes == LANES_DATUM)
			value = expr_keep_datum(&node->base, value, node->memory);
		if (!isnull && !node->base.by_value)
			bytes += vector_value_size(value, node->base.type_length);
		node->values[codes[row]] = value;
		node->states[codes[row]] = isnull ? ENTRY_NULL : ENTRY_FALSE + (value != 0);
		node->has_null |= isnull;
		if (value != 0)
			node->some_value = value;
	}
	MemoryContextSwitchTo(caller);
	node->bytes += bytes;
	scope->entry_bytes += bytes;
	node->too_large = bytes > 0 && scope->entry_bytes > MAX_RESULT_BYTES;
}

/*
 * Evaluates the expression for the lanes of `input`, which are the entries `codes`. They are a
 * batch of their own, so the scope's account of the real one is put aside meanwhile.
 */
static void
compute_entries(EntriesNode *node, const Vector *input, const uint32 *codes, int count)
{
	ExprScope *scope = node->base.scope;
	const ExprScope outer = *scope;
	Batch *entries = node->entries;
	ExprSlices slices;

	entries->size = count;
	entries->columns[node->column] = input;
	selection_fill(&entries->selection, count);
	scope->batch_memory = scope->entry_memory;
	scope->row_end = VECTOR_SIZE;
	expr_scope_next_batch(scope);
	expr_slices_begin(&slices, scope, &entries->selection);
	while (!node->too_large && expr_slices_next(&slices))
	{
		const Vector *results = expr_eval(node->inner, entries, slices.rows);

		expr_slices_trim(&slices);
		keep_results(node, results, codes, slices.rows);
	}
	scope->batch_memory = outer.batch_memory;
	scope->batch_number = outer.batch_number;
	scope->memo_number = outer.memo_number;
	scope->limited = outer.limited;
	scope->row_end = outer.row_end;
	node->unknown -= count;
	node->result_id = 0;
}

/* Entries that lie side by side can be searched in one sweep. */
static void
compute_run(EntriesNode *node, const Vector *column, uint32 first)
{
	int count = (int) Min(RUN_ENTRIES, column->dictionary_size - first);
	uint32 codes[RUN_ENTRIES];
	Vector input = {.lanes = column->lanes,
	                .scale = column->scale,
	                .datums = column->datums + first,
	                .bytes = column->bytes,
	                .byte_count = column->byte_count};

	for (int i = 0; i < count; i++)
	{
		codes[i] = first + i;
		node->unknown += node->states[first + i] != ENTRY_UNKNOWN;
	}
	compute_entries(node, &input, codes, count);
}

static pg_noinline void
compute_missing(EntriesNode *node, const Vector *column, const uint32 *codes, const Selection *rows)
{
	bool in_runs = node->nothrow && (rows->count >= VECTOR_SIZE / 2 || node->size <= RUN_ENTRIES);
	uint32 missing[VECTOR_SIZE];
	Datum lanes[VECTOR_SIZE];
	bool nulls[VECTOR_SIZE];
	int count = 0;

	foreach_row(row, rows)
	{
		uint32 code = codes[row];
		bool isnull = code == column->dictionary_size;

		if (node->states[code] != ENTRY_UNKNOWN || row >= node->base.scope->row_end)
			continue;
		if (in_runs && !isnull)
		{
			compute_run(node, column, code - code % RUN_ENTRIES);
			continue;
		}
		node->states[code] = ENTRY_NULL; /* so that it is listed once */
		missing[count] = code;
		nulls[count] = isnull;
		lanes[count++] = isnull ? 0 : column->datums[code];
	}
	if (count > 0)
		compute_entries(node,
		                &(Vector){.lanes = column->lanes,
		                          .scale = column->scale,
		                          .datums = lanes,
		                          .nulls = column->nulls != NULL ? nulls : NULL},
		                missing, count);
}

/* The rows' codes, with the results of all of them known. NULL if they must be evaluated directly.
 */
static const uint32 *
resolve_codes(EntriesNode *node, Batch *batch, const Selection *rows)
{
	const Vector *column = batch_column(batch, node->column);
	const uint32 *codes = column->codes;

	if (column->form != VECTOR_DICTIONARY || column->lanes == LANES_SCALED_WIDE)
		return NULL;
	if (column->dictionary_id != node->source_id ||
	    node->scan_number != node->base.scope->scan_number)
		adopt_dictionary(node, column);
	if (column->nulls != NULL)
	{
		uint32 *own = node->codes;
		uint32 null_code = column->dictionary_size;

		for (int row = 0; row < batch->size; row++)
			own[row] = codes[row] + column->nulls[row] * (null_code - codes[row]);
		codes = own;
	}

	bool null_is_unknown = node->states[column->dictionary_size] == ENTRY_UNKNOWN;

	if (node->unknown > (column->nulls == NULL && null_is_unknown) && !node->too_large)
		compute_missing(node, column, codes, rows);
	return node->too_large ? NULL : codes;
}

static const Vector *
eval_directly(EntriesNode *node, Batch *batch, const Selection *rows)
{
	const Vector *column = batch_column(batch, node->column);
	Selection one;

	if (column->form != VECTOR_CONSTANT || column->nulls != NULL)
		return expr_eval(node->inner, batch, rows);
	one.count = 1;
	one.rows[0] = rows->rows[0];
	lanes_repeat_row(expr_eval(node->inner, batch, &one), one.rows[0], &node->base.result);
	return &node->base.result;
}

static void
entries_select(VectorExpr *base, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	EntriesNode *node = (EntriesNode *) base;
	const uint32 *codes = resolve_codes(node, batch, rows);
	const uint8 *states = node->states;
	uint8 wanted = want ? ENTRY_TRUE : ENTRY_FALSE;

	if (codes == NULL && batch_column(batch, node->column)->form == VECTOR_CONSTANT)
		expr_select_value(eval_directly(node, batch, rows), rows, want, out);
	else if (codes == NULL)
		expr_select(node->inner, batch, rows, want, out);
	else if (node->size <= MASK_ENTRIES)
	{
		uint32 bits = 0;

		for (uint32 code = 0; code < node->size; code++)
			bits |= (uint32) (states[code] == wanted) << code;
		select_codes(codes, bits, rows, out);
	}
	else
	{
		int kept = 0;

		foreach_row(row, rows)
		{
			out->rows[kept] = row;
			kept += states[codes[row]] == wanted;
		}
		out->count = kept;
	}
}

/*
 * Consumers cache by dictionary ID, so a new ID is given out only after enough rows to repay what
 * they compute for it. Entries without a value are filled with any that is valid.
 */
static bool
publish_dictionary(EntriesNode *node, int rows)
{
	node->rows_served += rows;
	if (node->result_id == 0 && node->rows_served >= node->size && node->some_value != 0)
	{
		for (uint32 code = 0; code < node->size; code++)
			if (node->states[code] != ENTRY_TRUE)
				node->values[code] = node->some_value;
		node->result_id = vector_new_dictionary_id();
		node->rows_served = 0;
	}
	return node->result_id != 0;
}

static const Vector *
entries_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	EntriesNode *node = (EntriesNode *) base;
	const uint32 *codes = resolve_codes(node, batch, rows);

	if (codes == NULL)
		return eval_directly(node, batch, rows);

	Vector *result = &base->result;

	*result = (Vector){.form = VECTOR_DICTIONARY,
	                   .datums = node->values,
	                   .codes = codes,
	                   .dictionary_size = node->size};
	/* Rows that were passed over have no result. */
	if (node->has_null || base->scope->row_end < VECTOR_SIZE)
	{
		const uint8 *states = node->states;
		bool *nulls = expr_nulls(base);

		foreach_row(row, rows)
			nulls[row] = states[codes[row]] <= ENTRY_NULL;
		result->nulls = nulls;
	}

	/* Kernels and grouping do best on flat numbers. */
	if (base->by_value || !publish_dictionary(node, rows->count))
		return lanes_flatten(result, rows, expr_buffer(base));
	result->dictionary_id = node->result_id;
	return result;
}

VectorExpr *
entries_compile(ExprScope *scope, Expr *expr, int column)
{
	EntriesNode *node = expr_create(scope, expr, sizeof(EntriesNode), entries_eval);
	int risks = scope->hazards + list_length(scope->invariants);

	scope->per_entry = true;
	node->inner = expr_compile(scope, expr);
	scope->per_entry = false;
	node->nothrow = risks == scope->hazards + list_length(scope->invariants);
	node->column = column;
	node->base.select = entries_select;
	return &node->base;
}
