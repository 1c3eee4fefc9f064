/*
 * Types' output and input functions, which are the two halves of a cast through text. The input
 * kernels take only the plainest spellings, which every version of the server reads alike.
 */
#include "exec/kernel/kernel.h"

#include "vector/arithmetic.h"
#include "vector/builder.h"
#include "vector/text.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/uuid.h"

/* A sign, a leading zero, the point and the terminator. */
#define NUMBER_ROOM (MAXINT8LEN + 4)
#define UUID_ROOM (2 * UUID_LEN + 5)

/* Integers up to this size, and the powers of ten that divide them, are exact as float8. */
#define MAX_EXACT_FLOAT (INT64CONST(1) << 53)

static inline Datum
datum_at(const Call *call, int row)
{
	return call->values[0]->datums[vector_lane(call->values[0], row)];
}

static const Vector *
text_out_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Size bytes = text_total_size(call->values[0], rows);

	if (bytes > KERNEL_MAX_RESULT_BYTES)
		return NULL;

	/* Each terminator takes the room of a header. */
	char *next = palloc(bytes);

	foreach_row(row, rows)
	{
		Bytes string = text_bytes(datum_at(call, row), false);

		out->integers[row] = (int64) CStringGetDatum(memcpy(next, string.data, string.size));
		next += string.size;
		*next++ = '\0';
	}
	return lanes_publish(out);
}

static void
print_scaled(int64 value, int scale, char *out)
{
	char digits[MAXINT8LEN];
	int count = pg_ulltoa_n(value < 0 ? -(uint64) value : (uint64) value, digits);

	if (value < 0)
		*out++ = '-';
	for (int place = Max(count, scale + 1); place > 0; place--)
	{
		if (place == scale)
			*out++ = '.';
		*out++ = (char) (place > count ? '0' : digits[count - place]);
	}
	*out = '\0';
}

static const Vector *
number_out_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	const Vector *values = call->values[0];
	bool unpacked = call->types[0] != NUMERICOID || values->lanes == LANES_SCALED;
	char *next = palloc((Size) rows->count * NUMBER_ROOM);

	if (values->lanes == LANES_SCALED_WIDE)
		return NULL;
	foreach_row(row, rows)
	{
		int64 value = (int64) datum_at(call, row);
		int scale = values->lanes == LANES_SCALED ? values->scale : 0;

		if ((!unpacked && !scaled_from_numeric(datum_at(call, row), &value, &scale)) ||
		    scale > SCALED_MAX_DIGITS)
			return NULL;
		print_scaled(value, scale, next);
		out->integers[row] = (int64) CStringGetDatum(next);
		next += NUMBER_ROOM;
	}
	return lanes_publish(out);
}

static const Vector *
uuid_out_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	static const int group_sizes[] = {4, 2, 2, 2, 6};
	char *next = palloc((Size) rows->count * UUID_ROOM);

	foreach_row(row, rows)
	{
		const char *bytes = DatumGetPointer(datum_at(call, row));

		out->integers[row] = (int64) CStringGetDatum(next);
		for (Size group = 0; group < lengthof(group_sizes); bytes += group_sizes[group++])
		{
			next += hex_encode(bytes, group_sizes[group], next);
			*next++ = '-';
		}
		next[-1] = '\0';
	}
	return lanes_publish(out);
}

/* The third argument of an input function is the type modifier. */
static void *
input_prepare(const Call *call)
{
	return call->nargs < 3 || DatumGetInt32(call_setting(call, 2)) == -1 ? unconstify(Call *, call)
	                                                                     : NULL;
}

static const Vector *
text_in_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Size bytes = 0;

	foreach_row(row, rows)
	{
		const char *string = DatumGetCString(datum_at(call, row));
		Size size = strlen(string);

		if ((bytes += size) > KERNEL_MAX_RESULT_BYTES)
			return NULL;
		out->integers[row] = text_lane(string, size);
	}
	return lanes_publish(out);
}

/* Digits with an optional minus sign, and an optional point between them. */
static inline bool
parse_scaled(const char *string, int64 *value, int *scale)
{
	bool negative = *string == '-';
	const char *point = NULL;
	const char *at = string + negative;
	int digits = 0;

	for (*value = 0; *at != '\0'; at++)
	{
		if (*at >= '0' && *at <= '9' && ++digits <= SCALED_MAX_DIGITS)
			*value = *value * 10 + (*at - '0');
		else if (*at == '.' && point == NULL && digits > 0 && at[1] != '\0')
			point = at;
		else
			return false;
	}
	*scale = point != NULL ? (int) (at - point) - 1 : 0;
	*value = negative ? -*value : *value;
	return digits > 0;
}

static const Vector *
integer_in_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	LaneRange range;
	int scale;

	foreach_row(row, rows)
		if (!parse_scaled(DatumGetCString(datum_at(call, row)), &out->integers[row], &scale) ||
		    scale > 0)
			return NULL;
	if (!lanes_fit(lanes_publish(out), rows, integer_limits(call->result_type), &range))
		return NULL;
	return lanes_set_range(&out->vector, range);
}

static const Vector *
float_in_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	foreach_row(row, rows)
	{
		const char *string = DatumGetCString(datum_at(call, row));
		int64 value;
		int scale;

		if (!parse_scaled(string, &value, &scale) || Max(value, -value) > MAX_EXACT_FLOAT ||
		    (value == 0 && *string == '-'))
			return NULL;
		out->floats[row] = (double) value / (double) (int64) scaled_power_of_ten(scale);
	}
	return lanes_publish(out);
}

static const Vector *
numeric_in_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	VectorBuilder *builder = vector_builder_create();
	int64 value;
	int scale;

	foreach_row(row, rows)
	{
		if (!parse_scaled(DatumGetCString(datum_at(call, row)), &value, &scale))
			return NULL;
		vector_builder_set_scaled(builder, row, value, scale);
	}
	return vector_builder_finish(builder, rows);
}

const KernelFamily kernels_text_out = {.eval = text_out_eval};
const KernelFamily kernels_number_out = {.eval = number_out_eval};
const KernelFamily kernels_uuid_out = {.eval = uuid_out_eval};
const KernelFamily kernels_text_in = {
	.setting_args = 1 << 2, .prepare = input_prepare, .eval = text_in_eval};
const KernelFamily kernels_integer_in = {.eval = integer_in_eval};
const KernelFamily kernels_float_in = {.eval = float_in_eval};
const KernelFamily kernels_numeric_in = {
	.setting_args = 1 << 2, .prepare = input_prepare, .eval = numeric_in_eval};
