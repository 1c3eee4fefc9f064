/*
 * Splitting, replacing and joining strings. These work on bytes: in UTF-8 no character occurs
 * within another.
 */
#include "vector/text.h"

#include "lib/stringinfo.h"

Size
text_total_size(const Vector *vector, const Selection *rows)
{
	Size bytes = 0;

	foreach_row(row, rows)
		bytes += VARSIZE_ANY(DatumGetPointer(vector->datums[vector_lane(vector, row)]));
	return bytes;
}

static int64
count_fields(const char *at, const char *end, Bytes delimiter)
{
	int64 count = 1;

	for (; (at = text_find(at, end, delimiter)) < end; at += delimiter.size)
		count++;
	return count;
}

/* The place after the delimiter's next `count` occurrences, or NULL if there are fewer. */
static inline const char *
skip_fields(const char *at, const char *end, Bytes delimiter, int64 count)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	const uint64 low_bits = 0x7F * ones;

	/* Fields are short, so a word at a time beats a search for each. */
	for (; delimiter.size == 1 && count > 0 && end - at >= 8; at += 8)
	{
		uint64 differing = bytes_load64(at) ^ (uint8) delimiter.data[0] * ones;
		uint64 found = ~(((differing & low_bits) + low_bits) | differing | low_bits);
		int64 here = (int64) ((found >> 7) * ones >> 56);

		if (here >= count)
		{
			while (--count > 0)
				found &= found - 1;
			return at + __builtin_ctzll(found) / 8 + 1;
		}
		count -= here;
	}
	for (; count > 0; count--, at += delimiter.size)
		if ((at = text_find(at, end, delimiter)) == end)
			return NULL;
	return at;
}

Vector *
text_fields(const Vector *vector, Bytes delimiter, int field, const Selection *rows,
            LaneBuffer *out)
{
	const Datum *strings = lanes_flatten(vector, rows, out)->datums;

	Assert(delimiter.size > 0 && field != 0);
	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings[row], false);
		const char *at = string.data;
		const char *end = at + string.size;
		int64 skip = field > 0 ? field - 1 : count_fields(at, end, delimiter) + field;

		at = skip >= 0 ? skip_fields(at, end, delimiter, skip) : NULL;
		out->integers[row] =
			at != NULL ? text_lane(at, text_find(at, end, delimiter) - at) : text_lane("", 0);
	}
	return lanes_publish(out);
}

Vector *
text_replace(const Vector *vector, Bytes from, Bytes to, Size limit, const Selection *rows,
             LaneBuffer *out)
{
	const Datum *strings = lanes_flatten(vector, rows, out)->datums;
	StringInfoData result;
	Size bytes = 0;

	Assert(from.size > 0);
	initStringInfo(&result);
	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings[row], false);
		const char *at = string.data;
		const char *end = at + string.size;

		resetStringInfo(&result);
		for (const char *found; (found = text_find(at, end, from)) < end; at = found + from.size)
		{
			if ((bytes += found - at + to.size) > limit)
				return NULL;
			appendBinaryStringInfoNT(&result, at, (int) (found - at));
			appendBinaryStringInfoNT(&result, to.data, (int) to.size);
		}
		out->integers[row] = (int64) strings[row];
		if (at == string.data)
			continue;
		appendBinaryStringInfoNT(&result, at, (int) (end - at));
		out->integers[row] = text_lane(result.data, result.len);
	}
	return lanes_publish(out);
}

Vector *
text_concatenate(const Vector *left, const Vector *right, const Selection *rows, LaneBuffer *out)
{
	foreach_row(row, rows)
	{
		Bytes a = text_bytes(left->datums[vector_lane(left, row)], false);
		Bytes b = text_bytes(right->datums[vector_lane(right, row)], false);
		char *both = palloc(VARHDRSZ + a.size + b.size);

		SET_VARSIZE(both, VARHDRSZ + a.size + b.size);
		memcpy(VARDATA(both), a.data, a.size);
		memcpy(VARDATA(both) + a.size, b.data, b.size);
		out->integers[row] = (int64) PointerGetDatum(both);
	}
	return lanes_publish(out);
}
