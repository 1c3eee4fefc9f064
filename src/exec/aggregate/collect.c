/*
 * Appends words and rows to collections. A row is a NULL flag for each column, then the values
 * that are not NULL, with the flags and each value padded to a word. Constants are left out.
 */
#include "exec/aggregate/collect.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define HEADER_BYTES MAXALIGN(VARHDRSZ)
/* A tail starts with room for this many entries like its first, unless they are large. */
#define FIRST_ENTRIES 3
#define MAX_FIRST_BYTES 256

/* Smaller tails leave memory with their groups. Larger ones would take too long to copy. */
#define MIN_EXTENT_BYTES 2000
#define MAX_TAIL_BYTES ((Size) 32 * 1024 * 1024)

/* How many rows ahead of its use a tail is asked for. */
#define PREFETCH_DISTANCE 12

#define SIGN_BIT (UINT64CONST(1) << 63)
#define NAN_WORD PG_UINT64_MAX

typedef struct RowColumn
{
	int argument;
	int16 length; /* as typlen */
	bool by_value;

	/* Of the rows that were read last. */
	Datum *values;
	bool *nulls;
} RowColumn;

typedef struct Collector
{
	TupleDesc row_type;
	int ncolumns;
	RowColumn *columns;
	Batch batch;
	int scale; /* of numerics as words */
	ExtentFiles *files;
	Size memory;
} Collector;

/* The declared scale of numerics that fit a word, or else -1. */
static int
word_scale(const Expr *expr)
{
	int32 modifier = exprTypmod((const Node *) expr) - VARHDRSZ;
	int scale = modifier & 0xFFFF;

	return modifier >= 0 && Max(modifier >> 16, scale) <= SCALED_MAX_DIGITS ? scale : -1;
}

bool
collect_has_words(const Expr *expr)
{
	switch (exprType((const Node *) expr))
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case FLOAT4OID:
		case FLOAT8OID:
			return true;
		case NUMERICOID:
			return word_scale(expr) >= 0;
		default:
			return false;
	}
}

Expr *
collect_words_source(const Aggref *aggref)
{
	Expr *expr = linitial_node(TargetEntry, aggref->args)->expr;
	Oid cast = IsA(expr, FuncExpr) ? ((FuncExpr *) expr)->funcid : InvalidOid;

	if (cast != F_FLOAT8_INT2 && cast != F_FLOAT8_INT4 && cast != F_FLOAT8_INT8)
		return expr;
	return linitial(((FuncExpr *) expr)->args);
}

static void
describe_constant(Vector *vector, const Const *constant)
{
	Datum *value = palloc(sizeof(Datum));

	*value = constant->constvalue;
	if (constant->constbyval)
		*value = vector_normalize_datum(*value, constant->constlen);
	else if (constant->constlen == -1 && !constant->constisnull)
		*value = PointerGetDatum(PG_DETOAST_DATUM(*value));
	vector_set_constant(vector, value, constant->constisnull);
}

static void
describe_columns(Collector *collector, List *args)
{
	ListCell *cell;

	collector->columns = palloc(list_length(args) * sizeof(RowColumn));
	batch_init(&collector->batch, list_length(args), NULL, NULL);
	foreach(cell, args)
	{
		const Expr *expr = lfirst(cell);
		int argument = foreach_current_index(cell);
		Vector *vector = palloc0(sizeof(Vector));

		collector->batch.columns[argument] = vector;
		if (IsA(expr, Const))
		{
			describe_constant(vector, (const Const *) expr);
			continue;
		}

		RowColumn *column = &collector->columns[collector->ncolumns++];

		column->argument = argument;
		get_typlenbyval(exprType((const Node *) expr), &column->length, &column->by_value);
		vector->datums = column->values = palloc0(VECTOR_SIZE * sizeof(Datum));
		vector->nulls = column->nulls = palloc0(VECTOR_SIZE * sizeof(bool));
	}
}

void
collect_prepare(Accumulator *accumulator, List *args, ExtentFiles *files, Size memory)
{
	Collector *collector = palloc(sizeof(Collector));

	*collector = (Collector){.row_type = ExecTypeFromExprList(args),
	                         .scale = word_scale(linitial(args)),
	                         .files = files,
	                         .memory = memory};
	if (accumulator->kernel != &agg_collect_words)
		describe_columns(collector, args);
	accumulator->input_type = exprType(linitial(args));
	accumulator->extra = collector;
}

TupleDesc
collect_row_type(const Accumulator *accumulator)
{
	return ((const Collector *) accumulator->extra)->row_type;
}

void
collect_count_file_bytes(const Accumulator *accumulator, uint64 bytes)
{
	extent_files_count(((const Collector *) accumulator->extra)->files, bytes);
}

static inline char *
content(const Growing *growing)
{
	return DatumGetPointer(growing->bytes) + HEADER_BYTES;
}

static pg_noinline void
grow(MemoryContext context, Growing *growing, Size added)
{
	Size needed = HEADER_BYTES + growing->size + added;
	Size wanted = Max(needed, HEADER_BYTES + Min(FIRST_ENTRIES * added, MAX_FIRST_BYTES));
	Size size = Min(pg_nextpower2_size_t(wanted), wanted + MAX_TAIL_BYTES);

	size = Max(Min(size, MaxAllocSize), needed);
	growing->bytes =
		PointerGetDatum(growing->bytes == 0 ? MemoryContextAlloc(context, size)
	                                        : repalloc(DatumGetPointer(growing->bytes), size));
	growing->capacity = (uint32) (size - HEADER_BYTES);
}

static inline void
set_size(Growing *growing, Size size)
{
	growing->size = (uint32) size;
	SET_VARSIZE(DatumGetPointer(growing->bytes), HEADER_BYTES + size);
}

static inline char *
extend(MemoryContext context, Growing *growing, Size size)
{
	Size used = growing->size;

	Assert(size > 0);
	if (unlikely(used + size > growing->capacity))
		grow(context, growing, size);
	set_size(growing, used + size);
	return content(growing) + used;
}

static void
add_extent(const Accumulator *accumulator, Collection *collection, const Growing *tail)
{
	const Collector *collector = accumulator->extra;
	Extent extent = extent_write(collector->files, content(tail), tail->size);

	*(Extent *) extend(accumulator->context, &collection->extents, sizeof(Extent)) = extent;
}

/* Whether a tail of this size belongs in a file rather than in as much new memory. */
static inline bool
is_too_large(const Accumulator *accumulator, Size size)
{
	const Collector *collector = accumulator->extra;

	return size >= MIN_EXTENT_BYTES &&
	       (size > MAX_TAIL_BYTES / 2 ||
	        MemoryContextMemAllocated(accumulator->context, false) + size > collector->memory);
}

/* Room for `count` words or rows of `size` bytes in all. */
static inline char *
append(const Accumulator *accumulator, Collection *collection, int64 count, Size size)
{
	Growing *tail = &collection->tail;

	if (unlikely(tail->size + size > tail->capacity) && is_too_large(accumulator, tail->size))
	{
		add_extent(accumulator, collection, tail);
		set_size(tail, 0);
	}
	collection->count += count;
	return extend(accumulator->context, tail, size);
}

static inline void
prefetch_tail(const Collection *collection)
{
	const Growing *tail = &collection->tail;

	__builtin_prefetch(DatumGetPointer(tail->bytes), 1);
	__builtin_prefetch(DatumGetPointer(tail->bytes + HEADER_BYTES + tail->size), 1);
}

static void
collection_merge(const Accumulator *accumulator, void *state, const void *from)
{
	Collection *collection = state;
	const Collection *other = from;
	Size extents = other->extents.size;
	Size tail = other->tail.size;

	CHECK_FOR_INTERRUPTS();
	if (extents > 0)
		memcpy(extend(accumulator->context, &collection->extents, extents),
		       content(&other->extents), extents);
	if (is_too_large(accumulator, tail))
		add_extent(accumulator, collection, &other->tail);
	else if (tail > 0)
		memcpy(append(accumulator, collection, 0, tail), content(&other->tail), tail);
	collection->count += other->count;
}

static inline uint64
float_word(double value)
{
	uint64 bits = Float8GetDatum(value);

	return isnan(value) ? NAN_WORD : bits ^ ((uint64) ((int64) bits >> 63) | SIGN_BIT);
}

static uint64
numeric_word(const Collector *collector, const Vector *values, int row)
{
	int64 value = 0;
	int scale = values->scale;

	if (values->lanes == LANES_SCALED)
		value = values->integers[row];
	else if (!scaled_from_numeric(vector_datum(values, row), &value, &scale))
		return NAN_WORD;
	if (scale != collector->scale)
		elog(ERROR, "numeric value does not have its declared scale");
	return value ^ SIGN_BIT;
}

static void
make_words(const Accumulator *accumulator, const AggInput *input, uint64 *restrict words)
{
	const Vector values = *input->args[0];
	const uint16 *rows = input->rows;
	int count = input->count;

	if (accumulator->input_type == FLOAT8OID)
		for (int i = 0; i < count; i++)
			words[i] = float_word(DatumGetFloat8(values.datums[rows[i]]));
	else if (accumulator->input_type == FLOAT4OID)
		for (int i = 0; i < count; i++)
			words[i] = float_word(DatumGetFloat4(values.datums[rows[i]]));
	else if (accumulator->input_type == NUMERICOID)
		for (int i = 0; i < count; i++)
			words[i] = numeric_word(accumulator->extra, &values, rows[i]);
	else
		for (int i = 0; i < count; i++)
			words[i] = values.datums[rows[i]] ^ SIGN_BIT;
}

Datum
collect_word_value(const Accumulator *accumulator, uint64 word, Oid type)
{
	uint64 bits = word & SIGN_BIT ? word ^ SIGN_BIT : ~word;
	double real = word == NAN_WORD ? get_float8_nan() : DatumGetFloat8(bits);

	if (accumulator->input_type == FLOAT8OID)
		return Float8GetDatum(real);
	if (accumulator->input_type == FLOAT4OID)
		return vector_normalize_datum(Float4GetDatum((float) real), sizeof(float));
	if (type == FLOAT8OID)
		return Float8GetDatum((double) (int64) (word ^ SIGN_BIT));
	if (type != NUMERICOID)
		return word ^ SIGN_BIT;
	if (word == NAN_WORD)
		return DirectFunctionCall1(float8_numeric, Float8GetDatum(real));
	return scaled_to_numeric((int64) (word ^ SIGN_BIT),
	                         ((const Collector *) accumulator->extra)->scale);
}

static void
words_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	make_words(accumulator, input,
	           (uint64 *) append(accumulator, state, input->count, input->count * sizeof(uint64)));
}

static void
words_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	const AggInput in = *input;
	Size offset = accumulator->offset;
	uint64 words[VECTOR_SIZE] = {0};

	make_words(accumulator, &in, words);
	for (int i = 0; i < in.count; i++)
	{
		if (i + PREFETCH_DISTANCE < in.count)
			prefetch_tail((const Collection *) (groups[in.rows[i + PREFETCH_DISTANCE]] + offset));
		*(uint64 *) append(accumulator, (Collection *) (groups[in.rows[i]] + offset), 1,
		                   sizeof(uint64)) = words[i];
	}
}

static inline Size
stored_size(const RowColumn *column, Datum value)
{
	return column->by_value ? sizeof(Datum) : vector_value_size(value, column->length);
}

static inline Size
flags_size(const Collector *collector)
{
	return MAXALIGN(Max(collector->ncolumns, 1));
}

/* Copies the rows' values to the columns, and works out each row's size. */
static void
load_rows(const Collector *collector, const AggInput *input, Size *sizes)
{
	for (int i = 0; i < input->count; i++)
		sizes[i] = flags_size(collector);
	for (int c = 0; c < collector->ncolumns; c++)
	{
		const RowColumn column = collector->columns[c];
		const Vector vector = *input->args[column.argument];

		for (int i = 0; i < input->count; i++)
		{
			int row = input->rows[i];

			column.nulls[i] = vector_is_null(&vector, row);
			if (column.nulls[i])
				continue;
			column.values[i] = vector.lanes == LANES_DATUM
			                       ? vector.datums[vector_lane(&vector, row)]
			                       : vector_datum(input->args[column.argument], row);
			sizes[i] += MAXALIGN(stored_size(&column, column.values[i]));
		}
	}
}

static inline void
write_row(const Collector *collector, int position, char *flags)
{
	char *out = flags + flags_size(collector);

	CHECK_FOR_INTERRUPTS();
	for (int c = 0; c < collector->ncolumns; c++)
	{
		const RowColumn *column = &collector->columns[c];
		Datum value = column->values[position];

		flags[c] = (char) column->nulls[position];
		if (flags[c])
			continue;

		Size size = stored_size(column, value);

		if (column->by_value)
			*(Datum *) out = value;
		else
			memcpy(out, DatumGetPointer(value), size);
		out += MAXALIGN(size);
	}
}

/* Returns the row's end. */
static inline char *
read_row(const Collector *collector, int position, char *flags)
{
	char *next = flags + flags_size(collector);

	for (int c = 0; c < collector->ncolumns; c++)
	{
		const RowColumn *column = &collector->columns[c];

		column->nulls[position] = flags[c];
		if (flags[c])
			continue;
		column->values[position] = column->by_value ? *(Datum *) next : PointerGetDatum(next);
		next += MAXALIGN(stored_size(column, column->values[position]));
	}
	return next;
}

static void
rows_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	Size sizes[VECTOR_SIZE];

	load_rows(accumulator->extra, input, sizes);
	for (int i = 0; i < input->count; i++)
		write_row(accumulator->extra, i, append(accumulator, state, 1, sizes[i]));
}

static void
rows_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	Size sizes[VECTOR_SIZE];

	load_rows(accumulator->extra, input, sizes);
	for (int i = 0; i < input->count; i++)
	{
		Collection *collection = (Collection *) (groups[input->rows[i]] + accumulator->offset);

		if (i + PREFETCH_DISTANCE < input->count)
			prefetch_tail((const Collection *) (groups[input->rows[i + PREFETCH_DISTANCE]] +
			                                    accumulator->offset));
		write_row(accumulator->extra, i, append(accumulator, collection, 1, sizes[i]));
	}
}

#define COLLECTING(name)                                                                           \
	.state_size = sizeof(Collection), .add = name##_add, .scatter = name##_scatter,                \
	.merge = collection_merge, .nreferences = 2,                                                   \
	.references = {offsetof(Collection, extents.bytes), offsetof(Collection, tail.bytes)}

const AggKernel agg_collect_words = {COLLECTING(words), .wants_flat = true};
const AggKernel agg_collect_rows = {COLLECTING(rows), .takes_nulls = true};
const AggKernel agg_collect_values = {COLLECTING(rows)};

char *
collect_next_chunk(CollectionReader *reader, Size *size)
{
	const Collection *collection = reader->collection;
	Size nextents = collection->extents.size / sizeof(Extent);
	Size chunk = reader->next++;

	CHECK_FOR_INTERRUPTS();
	if (reader->buffer != NULL)
		pfree(reader->buffer);
	reader->buffer = NULL;
	if (chunk >= nextents)
	{
		*size = collection->tail.size;
		return chunk == nextents && *size > 0 ? content(&collection->tail) : NULL;
	}

	Extent extent = ((const Extent *) content(&collection->extents))[chunk];

	*size = extent.size;
	reader->buffer = palloc(extent.size);
	extent_read(((const Collector *) reader->accumulator->extra)->files, extent, reader->buffer);
	return reader->buffer;
}

Batch *
collect_next_batch(CollectionReader *reader)
{
	Collector *collector = reader->accumulator->extra;
	Batch *batch = &collector->batch;

	if (reader->rows == reader->end)
	{
		Size size;

		reader->rows = reader->end = collect_next_chunk(reader, &size);
		if (reader->rows == NULL)
			return NULL;
		reader->end += size;
	}
	for (batch->size = 0; reader->rows < reader->end && batch->size < VECTOR_SIZE; batch->size++)
	{
		batch->selection.rows[batch->size] = (uint16) batch->size;
		reader->rows = read_row(collector, batch->size, reader->rows);
	}
	batch->selection.count = batch->size;
	return batch;
}
