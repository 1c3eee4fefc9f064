/*
 * What the fuzz targets share.
 */
#ifndef COLUMNAR_REGRESS_FUZZ_H
#define COLUMNAR_REGRESS_FUZZ_H

#include "../unit/segment_check.h"

#include "catalog/pg_type_d.h"

/* Each target defines this. It runs in a memory context of its own, and any error aborts. */
extern void fuzz_one(Bytes input);

/* Moves the input's first bytes to `out`. An input that has run out gives zeros. */
static inline void
fuzz_take(Bytes *input, void *out, Size size)
{
	Size taken = Min(size, input->size);

	memset(out, 0, size);
	memcpy(out, input->data, taken);
	input->data += taken;
	input->size -= taken;
}

static inline uint32
fuzz_number(Bytes *input, Size size)
{
	uint32 number = 0;

	fuzz_take(input, &number, size);
	return number;
}

static inline const ColumnType *
fuzz_type(Bytes *input)
{
	static const ColumnType types[] = {
		{1, true, TYPALIGN_CHAR, false, ORDER_SIGNED},
		{2, true, TYPALIGN_SHORT, false, ORDER_SIGNED},
		{4, true, TYPALIGN_INT, false, ORDER_UNSIGNED},
		{8, true, TYPALIGN_DOUBLE, false, ORDER_SIGNED},
		{4, true, TYPALIGN_INT, false, ORDER_FLOAT},
		{8, true, TYPALIGN_DOUBLE, false, ORDER_FLOAT},
		{-1, false, TYPALIGN_INT, true, ORDER_NUMERIC},
		{-1, false, TYPALIGN_INT, true, ORDER_BYTES},
		{-1, false, TYPALIGN_INT, true, ORDER_PADDED_BYTES},
		{-1, false, TYPALIGN_DOUBLE, false, ORDER_NONE},
		{-2, false, TYPALIGN_CHAR, false, ORDER_NONE},
		{16, false, TYPALIGN_CHAR, false, ORDER_FIXED_BYTES},
		{6, false, TYPALIGN_SHORT, false, ORDER_NONE},
	};

	return &types[fuzz_number(input, 1) % lengthof(types)];
}

#define FUZZ_MAX_FAULTS 8

/* Takes the input for bytes of the sample's segment to change, and reads it after each. */
static inline void
fuzz_damage(Sample *sample, Bytes input)
{
	for (int fault = 0; fault < FUZZ_MAX_FAULTS && input.size > 0; fault++)
	{
		uint32 limit = 64U << fuzz_number(&input, 1) % 12;
		uint32 reach = Min((uint32) sample->segment.len, limit);
		char *byte = sample->segment.data + fuzz_number(&input, 3) % reach;
		char original = *byte;

		*byte = (char) fuzz_number(&input, 1);

		/* Faults that go unnoticed add up; others would hide the rest. */
		if (check_damaged(&sample->type, &sample->shape,
		                  (Bytes){sample->segment.data, sample->segment.len}))
			*byte = original;
	}
}

#endif
