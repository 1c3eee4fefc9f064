/*
 * Runs an expression of one column once per dictionary entry, and keeps the results for as long as
 * the dictionary stays. Only entries that a selected row uses can raise an error. A call with two
 * arguments that are small dictionaries is likewise run once per pair of their entries.
 */
#include "exec/expr/tree.h"

#include "vector/interner.h"
#include "vector/simd.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

/* An expression that cannot throw is computed for this many neighbouring entries at once. */
#define RUN_ENTRIES 256
#define PREFIX_ENTRIES (2 * VECTOR_SIZE)

/* What the results for all dictionaries of a scope may take. */
#define MAX_RESULT_BYTES ((Size) 32 * 1024 * 1024)

/* Distinct results up to this size serve the next dictionary too. */
#define MAX_LASTING_BYTES ((Size) 1024 * 1024)

#define MAX_INPUTS 2
#define MAX_PAIRS 16384

/* Dictionaries up to this size are filtered with a bit mask. */
#define MASK_ENTRIES 32

typedef enum EntryState
{
	ENTRY_UNKNOWN = 0,
	ENTRY_NULL = 1,
	ENTRY_FALSE = 2, /* or any other Datum that is 0 */
	ENTRY_TRUE = 3
} EntryState;

typedef struct Input
{
	VectorExpr *expr;     /* NULL for a column of the real batch */
	int column;           /* that `inner` reads it from */
	const Vector *vector; /* in the evaluation under way */
	uint64 dictionary_id; /* that the results are for */
} Input;

/*
 * A row's code has a digit for each input: that input's code or, for NULL, its dictionary's size.
 */
typedef struct EntriesNode
{
	VectorExpr base;
	VectorExpr *inner;
	int ninputs;
	Input inputs[MAX_INPUTS];
	bool nothrow;
	Batch *entries; /* presents entries to `inner` as rows */

	/* By code, in `memory`. */
	MemoryContext memory;
	uint64 scan_number;
	uint32 size;
	uint32 unknown;
	uint32 known_below; /* a multiple of RUN_ENTRIES */
	uint8 *states;
	Datum *values; /* for a type that is passed by reference, codes in `results` */
	bool has_null;
	bool too_large; /* the results are not worth their memory, and are computed for each row */

	/* The results are handed out as a dictionary only once they have stopped changing. */
	Interner results;
	uint64 result_id; /* 0 if one was added since */
	uint64 rows_served;

	/* Of the current batch. */
	uint32 *codes; /* unless they are an input's own */
	uint32 *result_codes;
} EntriesNode;

static Batch *
entries_batch(EntriesNode *node)
{
	ExprScope *scope = node->base.scope;
	int ncolumns = node->inputs[node->ninputs - 1].column + 1;

	if (node->entries != NULL)
		return node->entries;
	expr_allocate_buffer(scope, (void *) &node->entries, sizeof(Batch));
	*node->entries = (Batch){
		.ncolumns = ncolumns,
		.columns = MemoryContextAllocZero(scope->buffer_memory, ncolumns * sizeof(Vector *))};
	return node->entries;
}

static uint32 *
code_buffer(const EntriesNode *node, uint32 **buffer)
{
	if (*buffer == NULL)
		expr_allocate_buffer(node->base.scope, (void *) buffer, VECTOR_SIZE * sizeof(uint32));
	return *buffer;
}

static void
start_results(EntriesNode *node, MemoryContext context)
{
	interner_init(&node->results, context, node->base.type_length);
	node->result_id = 0;
	node->rows_served = 0;
}

static void
start_scan(EntriesNode *node)
{
	ExprScope *scope = node->base.scope;

	node->scan_number = scope->scan_number;
	node->memory =
		AllocSetContextCreate(scope->scan_memory, "columnar entries", ALLOCSET_DEFAULT_SIZES);
	if (!node->base.by_value)
		start_results(node, AllocSetContextCreate(scope->scan_memory, "columnar entry values",
		                                          ALLOCSET_DEFAULT_SIZES));
	if (scope->entry_memory == NULL)
		scope->entry_memory =
			AllocSetContextCreate(scope->memory, "columnar entry batch", ALLOCSET_DEFAULT_SIZES);
}

static void
adopt_dictionaries(EntriesNode *node, uint32 size)
{
	ExprScope *scope = node->base.scope;
	const Interner *results = &node->results;

	if (node->scan_number != scope->scan_number)
		start_scan(node);
	else if (!node->base.by_value && (results->slots == NULL || results->bytes > MAX_LASTING_BYTES))
	{
		scope->entry_bytes -= results->bytes;
		MemoryContextReset(results->context);
		start_results(node, results->context);
	}
	for (int i = 0; i < node->ninputs; i++)
		node->inputs[i].dictionary_id = node->inputs[i].vector->dictionary_id;
	MemoryContextReset(node->memory);
	node->size = node->unknown = size;
	node->known_below = 0;
	node->states = MemoryContextAllocZero(node->memory, size);
	node->values = MemoryContextAllocZero(node->memory, size * sizeof(Datum));
	node->has_null = node->too_large = false;
}

static void
keep_results(EntriesNode *node, const Vector *results, const uint32 *codes, const Selection *rows)
{
	ExprScope *scope = node->base.scope;
	MemoryContext caller = MemoryContextSwitchTo(scope->entry_memory);
	const Interner before = node->results;

	foreach_row(row, rows)
	{
		bool isnull = vector_is_null(results, row);
		Datum value = isnull ? 0 : vector_datum(results, row);

		node->states[codes[row]] = isnull ? ENTRY_NULL : ENTRY_FALSE + (value != 0);
		node->values[codes[row]] =
			isnull || node->base.by_value ? value : interner_add(&node->results, value);
		node->has_null |= isnull;
	}
	MemoryContextSwitchTo(caller);
	if (node->results.count == before.count)
		return;
	node->result_id = 0;
	scope->entry_bytes += node->results.bytes - before.bytes;
	node->too_large = scope->entry_bytes > MAX_RESULT_BYTES;
}

/*
 * Evaluates the expression for the lanes of `inputs`, which are the entries `codes`. They are a
 * batch of their own, so the scope's account of the real one is put aside meanwhile.
 */
static void
compute_entries(EntriesNode *node, const Vector *inputs, const uint32 *codes, int count)
{
	ExprScope *scope = node->base.scope;
	const ExprScope outer = *scope;
	Batch *entries = entries_batch(node);
	ExprSlices slices;

	entries->size = count;
	for (int i = 0; i < node->ninputs; i++)
		entries->columns[node->inputs[i].column] = &inputs[i];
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

/* Computes the entries `codes`, each of which one of the rows `examples` has. */
static void
compute_examples(EntriesNode *node, const Selection *examples, const uint32 *codes)
{
	Vector inputs[MAX_INPUTS];
	Datum lanes[MAX_INPUTS][VECTOR_SIZE];
	bool nulls[MAX_INPUTS][VECTOR_SIZE];

	for (int i = 0; i < node->ninputs; i++)
	{
		const Vector *vector = node->inputs[i].vector;

		inputs[i] = (Vector){.lanes = vector->lanes,
		                     .scale = vector->scale,
		                     .datums = lanes[i],
		                     .nulls = vector->nulls != NULL ? nulls[i] : NULL};
		for (int at = 0; at < examples->count; at++)
		{
			nulls[i][at] = vector_is_null(vector, examples->rows[at]);
			lanes[i][at] = vector->datums[vector->codes[examples->rows[at]]];
		}
	}
	compute_entries(node, inputs, codes, examples->count);
}

SIMD_INLINE uint32
largest_code_body(const uint32 *codes, int count)
{
	uint32 largest = 0;

	for (int row = 0; row < count; row++)
		largest = Max(largest, codes[row]);
	return largest;
}

static SIMD_KERNEL(uint32, largest_code, (const uint32 *codes, int count), (codes, count));

/*
 * Entries tend to be numbered as the rows bring them, so computing all up to the largest code
 * wastes little, and spares the search for those that are missing. False if they are too many.
 */
static bool
compute_prefix(EntriesNode *node, const uint32 *codes, const Selection *rows)
{
	const Vector *column = node->inputs[0].vector;
	uint32 largest = largest_code(codes, rows->rows[rows->count - 1] + 1);

	if (largest >= Min(column->dictionary_size, node->known_below + PREFIX_ENTRIES))
		return false;
	for (; node->known_below <= largest && !node->too_large; node->known_below += RUN_ENTRIES)
		compute_run(node, column, node->known_below);
	return true;
}

static pg_noinline void
compute_missing(EntriesNode *node, const uint32 *codes, const Selection *rows)
{
	const Vector *column = node->inputs[0].vector;
	bool in_runs = node->nothrow && (rows->count >= VECTOR_SIZE / 2 || node->size <= RUN_ENTRIES);
	uint32 missing[VECTOR_SIZE];
	const uint8 *states = node->states;
	Selection examples;

	Assert(!in_runs || node->ninputs == 1);
	if (in_runs && rows->count > 0 && compute_prefix(node, codes, rows))
		return;
	SELECT_WHERE(row, rows, &examples, states[codes[row]] == ENTRY_UNKNOWN);

	int unknown = examples.count;

	examples.count = 0;
	for (int i = 0; i < unknown; i++)
	{
		int row = examples.rows[i];
		uint32 code = codes[row];

		if (node->states[code] != ENTRY_UNKNOWN || row >= node->base.scope->row_end)
			continue;
		if (in_runs && code < column->dictionary_size)
		{
			compute_run(node, column, code - code % RUN_ENTRIES);
			continue;
		}
		node->states[code] = ENTRY_NULL; /* so that it is listed once */
		missing[examples.count] = code;
		examples.rows[examples.count++] = row;
	}
	if (examples.count > 0)
		compute_examples(node, &examples, missing);
}

/* Evaluates the inputs. Returns how many codes they have, or 0 if they have none or too many. */
static uint32
load_inputs(EntriesNode *node, Batch *batch, const Selection *rows)
{
	uint64 size = 1;

	for (int i = 0; i < node->ninputs; i++)
	{
		Input *input = &node->inputs[i];
		const Vector *vector = input->expr != NULL ? expr_eval(input->expr, batch, rows)
		                                           : batch_column_stored(batch, input->column);
		bool has_codes = vector->form == VECTOR_DICTIONARY && vector->lanes != LANES_SCALED_WIDE;

		input->vector = vector;
		size *= has_codes ? vector->dictionary_size + 1 : 0;
	}
	return node->ninputs == 1 || size <= MAX_PAIRS ? (uint32) size : 0;
}

static void
append_digits(const Vector *vector, int count, uint32 *restrict out)
{
	const uint32 *codes = vector->codes;
	const bool *nulls = vector->nulls;
	uint32 null_code = vector->dictionary_size;

	for (int row = 0; row < count; row++)
		out[row] = out[row] * (null_code + 1) + codes[row];
	for (int row = 0; nulls != NULL && row < count; row++)
		out[row] += nulls[row] * (null_code - codes[row]);
}

/* The rows' codes, with all their results known. NULL if they must be evaluated directly. */
static const uint32 *
resolve_codes(EntriesNode *node, Batch *batch, const Selection *rows)
{
	uint32 size = load_inputs(node, batch, rows);
	const uint32 *codes = node->inputs[0].vector->codes;
	bool is_plain = node->ninputs == 1 && node->inputs[0].vector->nulls == NULL;
	bool is_known = node->scan_number == node->base.scope->scan_number;

	if (size == 0)
		return NULL;
	for (int i = 0; i < node->ninputs; i++)
		is_known &= node->inputs[i].dictionary_id == node->inputs[i].vector->dictionary_id;
	if (!is_known)
		adopt_dictionaries(node, size);
	if (!is_plain)
	{
		codes = memset(code_buffer(node, &node->codes), 0, batch->size * sizeof(uint32));
		for (int i = 0; i < node->ninputs; i++)
			append_digits(node->inputs[i].vector, batch->size, node->codes);
	}
	if (node->unknown > (is_plain && node->states[size - 1] == ENTRY_UNKNOWN) && !node->too_large)
		compute_missing(node, codes, rows);
	return node->too_large ? NULL : codes;
}

static const Vector *
eval_directly(EntriesNode *node, Batch *batch, const Selection *rows)
{
	const Vector *column = node->inputs[0].vector;
	Selection one;

	if (node->ninputs > 1)
	{
		Batch *arguments = entries_batch(node);

		arguments->size = batch->size;
		for (int i = 0; i < node->ninputs; i++)
			arguments->columns[i] = node->inputs[i].vector;
		return expr_eval(node->inner, arguments, rows);
	}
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

	if (codes == NULL && node->inputs[0].vector->form == VECTOR_CONSTANT)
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
	else if (rows->count > 0 && selection_is_contiguous(rows))
	{
		bool passes[VECTOR_SIZE];
		int64 end = rows->rows[0] + rows->count;

#pragma GCC unroll 8
		for (int64 row = rows->rows[0]; row < end; row++)
			passes[row] = states[codes[row]] == wanted;
		select_flagged(passes, true, rows, out);
	}
	else
		SELECT_WHERE(row, rows, out, states[codes[row]] == wanted);
}

/*
 * Turns a vector of codes in `results` into one of their values. Consumers cache by dictionary ID,
 * so a new ID is given out only after enough rows to repay what they compute for it.
 */
static const Vector *
look_up_results(EntriesNode *node, const Vector *found, int size, const Selection *rows)
{
	uint32 *codes = memset(code_buffer(node, &node->result_codes), 0, size * sizeof(uint32));
	Vector *result = &node->base.result;

	if (node->results.count == 0)
		return expr_all_null();
	LANES_EACH(rows, codes[row] = (uint32) found->datums[found->codes[row]]);
	node->rows_served += rows->count;
	if (node->result_id == 0 && node->rows_served >= node->results.count)
	{
		node->result_id = vector_new_dictionary_id();
		node->rows_served = 0;
	}
	*result = (Vector){.form = VECTOR_DICTIONARY,
	                   .datums = node->results.entries,
	                   .nulls = found->nulls,
	                   .codes = codes,
	                   .dictionary_size = node->results.count,
	                   .dictionary_id = node->result_id};
	return node->result_id != 0 ? result : lanes_flatten(result, rows, expr_buffer(&node->base));
}

static const Vector *
entries_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	EntriesNode *node = (EntriesNode *) base;
	const uint32 *codes = resolve_codes(node, batch, rows);

	if (codes == NULL)
		return eval_directly(node, batch, rows);

	Vector found = {.form = VECTOR_DICTIONARY,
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
		found.nulls = nulls;
	}

	/* Kernels and grouping do best on flat numbers. */
	if (base->by_value)
		return lanes_flatten(&found, rows, expr_buffer(base));
	return look_up_results(node, &found, batch->size, rows);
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
	node->inputs[node->ninputs++].column = column;
	node->base.select = entries_select;
	return &node->base;
}

VectorExpr *
entries_inner(VectorExpr *base)
{
	EntriesNode *node = (EntriesNode *) base;

	return base->select == entries_select ? node->inner : base;
}

VectorExpr *
entries_pair_arguments(VectorExpr *call, VectorExpr **args, int nargs)
{
	int varying = 0;
	bool may_have_codes = true;

	for (int i = 0; i < nargs; i++)
		if (!args[i]->invariant)
		{
			varying++;
			may_have_codes &=
				!args[i]->by_value && exprType((Node *) args[i]->source) != NUMERICOID;
		}
	if (varying != MAX_INPUTS || !may_have_codes || call->by_value)
		return call;

	EntriesNode *node = expr_create(call->scope, call->source, sizeof(EntriesNode), entries_eval);

	node->inner = call;
	for (int i = 0; i < nargs; i++)
		if (!args[i]->invariant)
		{
			int column = node->ninputs++;
			Var *stand_in = makeVar(1, (AttrNumber) (column + 1),
			                        exprType((Node *) args[i]->source), -1, InvalidOid, 0);

			node->inputs[column] = (Input){.expr = args[i], .column = column};
			args[i] = expr_compile(call->scope, &stand_in->xpr);
		}
	return &node->base;
}
