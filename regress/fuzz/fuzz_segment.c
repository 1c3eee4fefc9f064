/*
 * Takes the input for the recipe of a column and for places to damage. The column's segment must
 * make the round trip, and must be safe to read after each added fault.
 */
#include "fuzz.h"

#include "vector/scaled.h"

#define MAX_ROWS 1500

typedef struct Recipe
{
	uint8 width;    /* of the random part of a number */
	uint8 run;      /* rows that share a value */
	uint8 slope;    /* added from row to row */
	uint8 outliers; /* per 256 values */
	uint8 nulls;    /* per 256 rows */
	uint8 scale;
	uint8 scales; /* that are mixed */
	uint8 length; /* of strings, at most */
	uint8 letters;
	uint8 seed;
	uint16 distinct; /* 0 for no limit */
} Recipe;

static Datum
make_string(const ColumnType *type, const Recipe *recipe, uint64 seed)
{
	Size size = type->length > 0 ? (Size) type->length : check_random(&seed) % (recipe->length + 1);
	Size header = type->length == -1 ? VARHDRSZ : 0;
	char *value = palloc0(header + size + (type->length == -2));

	if (type->length == -1)
		SET_VARSIZE(value, header + size);
	for (Size i = 0; i < size; i++)
		value[header + i] = (char) (' ' - check_random(&seed) % (recipe->letters + 1));
	return PointerGetDatum(value);
}

static Datum
make_value(const ColumnType *type, const Recipe *recipe, uint32 row)
{
	uint64 seed = row / (recipe->run + 1);

	if (recipe->distinct > 0)
		seed = check_random(&seed) % recipe->distinct;

	uint64 number = seed * recipe->slope;

	seed = (seed << 8 | recipe->seed) << 16;
	number += check_random(&seed) >> (63 - recipe->width % 64);
	if (check_random(&seed) % 256 < recipe->outliers)
		number = check_random(&seed);
	else if (type->order == ORDER_FLOAT)
	{
		float8 decimal = (float8) number / (float8) scaled_power_of_ten(recipe->scale % 8);
		float4 single = (float4) decimal;

		memcpy(&number, type->length == 4 ? (void *) &single : &decimal, type->length);
	}

	if (type->by_value)
		return vector_normalize_datum(number, type->length);
	if (type->order != ORDER_NUMERIC)
		return make_string(type, recipe, seed);
	return scaled_to_numeric(
		(int64) number * scaled_power_of_ten(recipe->length % 19),
		(int) (recipe->scale % 70 + check_random(&seed) % (recipe->scales % 4 + 1)));
}

void
fuzz_one(Bytes input)
{
	Sample sample = {.type = *fuzz_type(&input)};
	SegmentOptions options = {fuzz_number(&input, 1) % 3, (int) (3 + fuzz_number(&input, 1) % 2),
	                          fuzz_number(&input, 1) % 2, true};
	uint32 rows = 1 + fuzz_number(&input, 2) % MAX_ROWS;
	Datum *values = palloc(rows * sizeof(Datum));
	bool *nulls = palloc(rows * sizeof(bool));
	uint64 seed = 0;
	Recipe recipe;

	fuzz_take(&input, &recipe, sizeof(recipe));

	/* Symbols take many different strings of few letters, which chance alone seldom gives. */
	if (recipe.seed % 2 == 1)
	{
		recipe.run = 0;
		recipe.length = 32 + recipe.length % 64;
		recipe.letters %= 16;
	}
	for (uint32 row = 0; row < rows; row++)
	{
		nulls[row] = check_random(&seed) % 256 < recipe.nulls;
		values[row] = nulls[row] ? 0 : make_value(&sample.type, &recipe, row);
	}
	sample.shape = (SegmentShape){rows, VECTOR_SIZE - 4 * fuzz_number(&input, 1), 2};
	sample.values = values;
	sample.nulls = nulls;
	initStringInfo(&sample.segment);
	segment_encode(&sample.type, &sample.shape, &options, values, nulls, &sample.segment);
	check_round_trip(&sample, seed);
	fuzz_damage(&sample, input);
}
