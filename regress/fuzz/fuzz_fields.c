/*
 * Takes the input for a few shapes of jsonb document, and for places to damage. Their segment must
 * give the documents back byte for byte, and must be safe to read after each added fault.
 */
#include "fuzz.h"

#include "codec/fields.h"
#include "vector/json.h"
#include "vector/scaled.h"

#define MIN_ROWS 512
#define MORE_ROWS 200
#define SHAPES 3
#define MAX_KEYS 40
#define MAX_DEPTH 10

/* Bounds the size of a document. */
#define SHAPE_BYTES 80

typedef struct Maker
{
	Bytes shape; /* a byte for each value */
	uint64 seed;
	uint8 strays; /* values of another kind, per 256 */
	StringInfoData out;
} Maker;

static JEntry put_value(Maker *maker, int depth);

static void
put_bytes(Maker *maker, int byte, Size count)
{
	memset(bytes_extend(&maker->out, count), byte, count);
}

static void
pad(Maker *maker)
{
	put_bytes(maker, 0, INTALIGN(maker->out.len) - maker->out.len);
}

/* NOLINTBEGIN(misc-no-recursion) */
static void
put_container(Maker *maker, uint32 kind, uint32 count, int depth)
{
	uint32 keys = kind == JB_FOBJECT ? count : 0;
	JEntry words[1 + 2 * MAX_KEYS] = {kind | count};
	Size size = (1 + keys + count) * sizeof(JEntry);

	pad(maker);

	int start = maker->out.len;

	put_bytes(maker, 0, size);
	for (uint32 i = 0; i < keys + count; i++)
	{
		int before = maker->out.len;
		JEntry type = JENTRY_ISSTRING;

		/* Keys ascend by length, then by their bytes, and the first is empty. */
		if (i < keys)
			put_bytes(maker, (int) ('a' + i), (i + 3) / 4);
		else
			type = put_value(maker, depth + 1);
		words[1 + i] = i % JB_OFFSET_STRIDE == 0
		                   ? type | JENTRY_HAS_OFF | (maker->out.len - start - size)
		                   : type | (maker->out.len - before);
	}
	memcpy(maker->out.data + start, words, size);
}

static JEntry
put_value(Maker *maker, int depth)
{
	uint64 random = check_random(&maker->seed);
	uint32 choice = fuzz_number(&maker->shape, 1);
	uint32 kind = (random >> 56 < maker->strays ? random >> 48 : choice) % 8;
	uint32 size = choice / 8;
	int32 number[SCALED_NUMERIC_SIZE / sizeof(int32)];

	if (kind >= 6 && depth < MAX_DEPTH && maker->shape.size > 0)
	{
		put_container(maker, kind == 6 ? JB_FOBJECT : JB_FARRAY, size % 6, depth);
		return JENTRY_ISCONTAINER;
	}
	if (kind == 0)
		return random & 1 ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE;
	if (kind == 1)
	{
		put_bytes(maker, (int) ('a' + (random >> 8) % 3), random % (1 + 3 * size));
		return JENTRY_ISSTRING;
	}
	if (kind > 4)
		return JENTRY_ISNULL;

	int scale = kind == 2 ? 0 : (int) (kind == 3 ? size : random % 3);
	Size bytes = scaled_write_numeric((int64) random >> 2 * size, scale, (char *) number);

	pad(maker);
	memcpy(bytes_extend(&maker->out, bytes), number, bytes);
	return JENTRY_ISNUMERIC;
}
/* NOLINTEND(misc-no-recursion) */

static Datum
make_document(const char *shape, uint8 strays, uint64 seed)
{
	Maker maker = {.shape = {shape, SHAPE_BYTES}, .seed = seed << 16, .strays = strays};
	uint32 count = fuzz_number(&maker.shape, 1);

	initStringInfo(&maker.out);
	put_bytes(&maker, 0, VARHDRSZ);
	put_container(&maker, count == PG_UINT8_MAX ? JB_FARRAY : JB_FOBJECT, count % MAX_KEYS, 1);
	SET_VARSIZE(maker.out.data, maker.out.len);
	return PointerGetDatum(maker.out.data);
}

void
fuzz_one(Bytes input)
{
	Sample sample = {.type = {-1, false, TYPALIGN_INT, fuzz_number(&input, 1) % 2, ORDER_NONE}};
	SegmentOptions options = {fuzz_number(&input, 1) % 3, 3, fuzz_number(&input, 1) % 2};
	uint32 rows = MIN_ROWS + fuzz_number(&input, 1) % MORE_ROWS;
	uint8 strays = fuzz_number(&input, 1) / 4;
	uint8 null_share = fuzz_number(&input, 1) / 4;
	Datum *values = palloc(rows * sizeof(Datum));
	bool *nulls = palloc(rows * sizeof(bool));
	char shapes[SHAPES][SHAPE_BYTES];
	uint64 seed = 0;

	fuzz_take(&input, shapes, sizeof(shapes));
	for (uint32 row = 0; row < rows; row++)
	{
		nulls[row] = check_random(&seed) % 256 < null_share;
		values[row] = make_document(shapes[check_random(&seed) % SHAPES], strays, row);
	}
	sample.shape = (SegmentShape){rows, VECTOR_SIZE - 4 * fuzz_number(&input, 1), 2};
	sample.values = values;
	sample.nulls = nulls;
	initStringInfo(&sample.segment);
	if (!fields_encode(&sample.type, &sample.shape, &options, values, nulls, &sample.segment))
		return;
	check_round_trip(&sample, seed);
	fuzz_damage(&sample, input);
}
