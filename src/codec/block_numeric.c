/*
 * Numerics as value * 10^scale. If a block's values share their display scale, the entry holds it,
 * and a second stream the upper halves of values that need 128 bits. Otherwise the second stream
 * holds each value's scale, or the header word of NaN and the infinities.
 */
#include "codec/block.h"

#include "vector/numeric_layout.h"
#include "vector/scaled.h"

#define BAD_SCALE "invalid scale of a numeric"

static bool
is_special(int64 word)
{
	return word == NUMERIC_WORD_NAN || word == NUMERIC_WORD_INFINITY ||
	       word == NUMERIC_WORD_MINUS_INFINITY;
}

/* False if the numeric has too many digits. */
static bool
split_numeric(const ColumnType *type, Datum numeric, int128 *value, int *scale)
{
	if (scaled_wide_from_numeric(numeric, value, scale))
		return true;

	Bytes bytes = bytes_of_datum(type, numeric);

	*value = 0;
	*scale = bytes.size == sizeof(uint16) ? (int) bytes_load_short(bytes) : 0;
	return is_special(*scale);
}

static const int64 *
fill_nulls(const Values *values, int64 *integers)
{
	Values filled = *values;

	filled.integers = integers;
	return values_fill_nulls(&filled, integers);
}

bool
block_encode_numerics(BlockWriter *writer, const Values *values, BlockEntry *entry)
{
	int64 lows[VECTOR_SIZE] = {0};
	int64 highs[VECTOR_SIZE] = {0};
	int64 scales[VECTOR_SIZE] = {0};
	int128 limit = scaled_power_of_ten(SCALED_MAX_DIGITS);
	int count = (int) values->count;
	bool wide = false;

	for (int row = 0; row < count; row++)
	{
		int128 value;
		int scale;

		if (values_is_null(values, row))
			continue;
		if (!split_numeric(writer->type, values->datums[row], &value, &scale))
			return false;
		lows[row] = (int64) value;
		highs[row] = (int64) ((value - lows[row]) >> 64);
		scales[row] = scale;
		wide |= value <= -limit || value >= limit;
	}

	Range range = range_of_values(fill_nulls(values, scales), count);
	bool mixed = range.min != range.max || is_special(range.max);

	if (mixed && wide)
		return false;
	wide |= range.max > SCALED_MAX_DIGITS;
	entry->kind = mixed ? BLOCK_SCALED_MIXED : wide ? BLOCK_SCALED_WIDE : BLOCK_SCALED;
	entry->scale = mixed ? 0 : range.max;
	entry->stream = stream_encode(fill_nulls(values, lows), count, writer->out);
	if (entry->kind != BLOCK_SCALED)
		stream_append(mixed ? scales : fill_nulls(values, highs), count, 0, writer->out);
	return true;
}

void
block_decode_scaled(Block *block, Rows rows, Lanes *out)
{
	span_require(&block->rest, block->entry->scale <= SCALED_MAX_DIGITS, BAD_SCALE);
	out->lanes = LANES_SCALED;
	out->scale = block->entry->scale;
	out->range = stream_decode(&block->stream, rows, out->values);
}

void
block_decode_wide(Block *block, Rows rows, Lanes *out)
{
	int64 lows[STREAM_CAPACITY];
	int64 highs[STREAM_CAPACITY];

	span_require(&block->rest, block->entry->scale <= SCALED_WIDE_MAX_DIGITS, BAD_SCALE);
	stream_decode(&block->stream, rows, lows);
	block_decode_second(block, rows, highs);
	out->lanes = LANES_SCALED_WIDE;
	out->scale = block->entry->scale;
	for (int i = 0; i < rows.count; i++)
	{
		int row = rows_at(rows, i);

		((int128 *) out->values)[row] = (int128) (((uint128) highs[row] << 64) + lows[row]);
	}
}

/* Returns its offset in the arena. `scale` may be the header word of a special value. */
static int64
append_numeric(ByteBuffer *arena, int128 value, int scale)
{
	Size offset = MAXALIGN(arena->used);

	buffer_reserve(arena, MAXIMUM_ALIGNOF + SCALED_NUMERIC_SIZE);

	char *numeric = arena->data + offset;

	if (is_special(scale))
	{
		SET_VARSIZE(numeric, VARHDRSZ + sizeof(uint16));
		*(uint16 *) VARDATA(numeric) = scale;
	}
	else
		scaled_write_numeric(value, scale, numeric);
	arena->used = offset + VARSIZE(numeric);
	return (int64) offset;
}

void
block_decode_mixed(Block *block, Rows rows, Lanes *out)
{
	int64 scales[STREAM_CAPACITY];

	stream_decode(&block->stream, rows, out->values);
	block_decode_second(block, rows, scales);
	for (int i = 0; i < rows.count; i++)
	{
		int row = rows_at(rows, i);

		span_require(&block->stream.body,
		             (uint64) scales[row] <= SCALED_WIDE_MAX_DIGITS || is_special(scales[row]),
		             BAD_SCALE);

		/* A NULL row's lane need only be valid. */
		if (i > 0 && block->nulls != NULL && block->nulls[row])
			out->values[row] = out->values[rows_at(rows, i - 1)];
		else
			out->values[row] = append_numeric(out->arena, out->values[row], (int) scales[row]);
	}
}

void
lanes_make_numerics(Lanes *lanes, Rows rows)
{
	/* In ascending order, an offset overwrites only wide lanes that are done with. */
	for (int i = 0; i < rows.count; i++)
	{
		int row = rows_at(rows, i);
		int128 value =
			lanes->lanes == LANES_SCALED ? lanes->values[row] : ((int128 *) lanes->values)[row];

		lanes->values[row] = append_numeric(lanes->arena, value, lanes->scale);
	}
	lanes->lanes = LANES_DATUM;
	lanes->scale = 0;
	lanes->range = RANGE_ANY;
}
