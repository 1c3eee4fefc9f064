/*
 * Values on their way into a segment.
 */
#ifndef COLUMNAR_CODEC_VALUES_H
#define COLUMNAR_CODEC_VALUES_H

#include "codec/bytes.h"

typedef enum ValuesForm
{
	VALUES_BY_REFERENCE,
	VALUES_BY_VALUE,
	VALUES_SCALED, /* numerics that all have the display scale `scale` */
	VALUES_CODES   /* of a dictionary */
} ValuesForm;

typedef struct Values
{
	ValuesForm form;
	int scale;
	uint32 count;
	union
	{
		const Datum *datums;
		const int64 *integers;
	};
	const bool *nulls; /* NULL if there is none */
} Values;

static inline bool
values_is_null(const Values *values, uint32 row)
{
	return values->nulls != NULL && values->nulls[row];
}

/* No bytes for a NULL. */
static inline Bytes
values_bytes(const ColumnType *type, const Values *values, uint32 row)
{
	return values_is_null(values, row) ? (Bytes){"", 0} : bytes_of_datum(type, values->datums[row]);
}

/* Up to `count` values from `first` on. */
static inline Values
values_slice(const Values *values, uint32 first, uint32 count)
{
	Values slice = *values;

	slice.count = Min(count, values->count - first);
	slice.datums += first;
	if (slice.nulls != NULL)
		slice.nulls += first;
	return slice;
}

static inline uint32
values_count_nulls(const Values *values)
{
	const uint8 *nulls = (const uint8 *) values->nulls;
	uint32 count = 0;

	if (nulls == NULL)
		return 0;
	for (uint32 row = 0; row < values->count; row++)
		count += nulls[row];
	return count;
}

/*
 * The integers of values that are not all NULL. A NULL repeats its neighbour, which widens no range
 * and breaks no run. `room` may be the values' own array.
 */
static inline const int64 *
values_fill_nulls(const Values *values, int64 *room)
{
	uint32 first = 0;

	if (values->nulls == NULL)
		return values->integers;
	while (values->nulls[first])
		first++;

	int64 last = values->integers[first];

	for (uint32 row = 0; row < values->count; row++)
	{
		int64 value = values->integers[row];

		room[row] = last = values->nulls[row] ? last : value;
	}
	return room;
}

#endif
