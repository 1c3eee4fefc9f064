/*
 * Writing, reading and checking permutations.
 */
#include "storage/permutation.h"

#include "codec/bytes.h"
#include "codec/segment_range.h"
#include "vector/bits.h"

#include "miscadmin.h"

#define NO_VECTOR PG_UINT32_MAX

const ColumnType permutation_type = {
	.length = sizeof(int32), .by_value = true, .alignment = 'i', .order = ORDER_NONE};

struct Permutation
{
	SegmentSource source; /* the ranks: their vectors come from `copy`, the rest from `stored` */
	MemoryContext context;
	const Stripe *stripe;
	StripeSegment stored;
	SegmentReader *reader;
	bool holds_any;
	ByteBuffer copy; /* as large as the segment */
	ByteBuffer held; /* a bit per vector */
	uint32 decoded;  /* the vector that `ranks` has */
	uint32 ranks[VECTOR_SIZE];
	StripeColumn positions;
};

void
permutation_encode(const uint32 *ranks, const SegmentShape *shape, StringInfoData *out)
{
	SegmentOptions options = {.compression = COMPRESSION_NONE};
	Datum *values = palloc(shape->rows * sizeof(Datum));

	for (uint32 position = 0; position < shape->rows; position++)
		values[position] = ranks[position];
	segment_encode(&permutation_type, shape, &options, values, NULL, &out[PERMUTATION_RANKS]);
	for (uint32 position = 0; position < shape->rows; position++)
		values[ranks[position]] = position;
	segment_encode(&permutation_type, shape, &options, values, NULL, &out[PERMUTATION_POSITIONS]);
	pfree(values);
}

static void
report_damage(const Stripe *stripe, int segment)
{
	blob_corrupt(&stripe->blob, stripe->offsets[stripe->header.natts + segment],
	             "malformed permutation of rows");
}

uint32
permutation_check(const Stripe *stripe, int segment, Datum value)
{
	if (unlikely(value >= stripe->rows.count))
		report_damage(stripe, segment);
	return (uint32) value;
}

static bool
read_ranks(SegmentSource *source, uint32 offset, uint32 length, void *out)
{
	Permutation *permutation = (Permutation *) source;

	if (!permutation->holds_any)
		return permutation->stored.source.read(&permutation->stored.source, offset, length, out);
	memcpy(out, permutation->copy.data + offset, length);
	return true;
}

static void
report_ranks(SegmentSource *source, uint32 offset, const char *problem)
{
	SegmentSource *stored = &((Permutation *) source)->stored.source;

	stored->corrupt(stored, offset, problem);
}

Permutation *
permutation_create(MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Permutation *permutation = palloc0(sizeof(Permutation));

	permutation->context = permutation->copy.context = permutation->held.context = context;
	permutation->reader = segment_reader_create(&permutation_type);
	MemoryContextSwitchTo(caller);
	return permutation;
}

void
permutation_open(Permutation *permutation, const Stripe *stripe)
{
	Assert(stripe_is_permuted(stripe));
	stripe_segment(stripe, stripe->header.natts + PERMUTATION_RANKS, &permutation->stored);
	permutation->source = (SegmentSource){
		.size = permutation->stored.source.size, .read = read_ranks, .corrupt = report_ranks};
	permutation->stripe = stripe;
	permutation->holds_any = false;
	permutation->decoded = NO_VECTOR;
	permutation->positions.blob_id = 0;
	segment_reader_open(permutation->reader, &permutation->source, &stripe->header.shape);
}

static uint32
count_vectors(const Stripe *stripe)
{
	return (stripe->rows.count - 1) / stripe->header.shape.vector_rows + 1;
}

bool
permutation_holds(const Permutation *permutation, uint32 vector)
{
	return permutation->holds_any && bits_test((const uint64 *) permutation->held.data, vector);
}

bool
permutation_hold(Permutation *permutation, uint32 first, uint32 end)
{
	SegmentSource *stored = &permutation->stored.source;
	uint32 from;
	uint32 to;

	while (first < end && permutation_holds(permutation, first))
		first++;
	if (!segment_range_find(permutation->reader, first, end, &from, &to))
		return false;
	if (!permutation->holds_any)
	{
		Size bytes = BITS_WORDS(count_vectors(permutation->stripe)) * sizeof(uint64);

		buffer_reserve(&permutation->copy, stored->size);
		memset(buffer_reserve(&permutation->held, bytes), 0, bytes);
		permutation->holds_any = true;
	}
	if (!stored->read(stored, from, to - from, permutation->copy.data + from))
		return false;
	bits_fill((uint64 *) permutation->held.data, first, end, true);
	return true;
}

const uint32 *
permutation_ranks(Permutation *permutation, uint32 vector)
{
	Assert(permutation_holds(permutation, vector));
	if (permutation->decoded == vector)
		return permutation->ranks;

	const Stripe *stripe = permutation->stripe;
	int count = (int) stripe_vector_rows(stripe, vector);
	Selection all;
	Datum largest = 0;

	selection_fill(&all, count);

	const Vector *ranks = segment_range_decode(permutation->reader, vector, &all);

	if (ranks->form != VECTOR_FLAT && count > 1)
		report_damage(stripe, PERMUTATION_RANKS);
	for (int row = 0; row < count; row++)
	{
		permutation->ranks[row] = (uint32) ranks->datums[row];
		largest = Max(largest, ranks->datums[row]);
	}
	permutation_check(stripe, PERMUTATION_RANKS, largest);
	permutation->decoded = vector;
	return permutation->ranks;
}

static const Vector *
decode_positions(Permutation *permutation, uint32 vector, const Selection *wanted)
{
	const Stripe *stripe = permutation->stripe;

	CHECK_FOR_INTERRUPTS();
	return segment_decode(stripe_column_open(&permutation->positions, stripe,
	                                         stripe->header.natts + PERMUTATION_POSITIONS,
	                                         &permutation_type, permutation->context),
	                      vector, wanted);
}

/* Selects those of the ranks [start, end) whose bit has this value, counted from `start`. */
static void
select_ranks(const uint64 *by_rank, bool value, uint32 start, uint32 end, Selection *selection)
{
	int count = 0;

	for (Size word = start / 64; word * 64 < end; word++)
		for (uint64 bits = (value ? by_rank[word] : ~by_rank[word]) & bits_mask(word, start, end);
		     bits != 0; bits &= bits - 1)
			selection->rows[count++] = word * 64 + __builtin_ctzll(bits) - start;
	selection->count = count;
}

bool
permutation_flip_bits(Permutation *permutation, const uint64 *by_rank, bool value,
                      uint64 *by_position)
{
	const Stripe *stripe = permutation->stripe;

	for (uint32 vector = 0; vector < count_vectors(stripe); vector++)
	{
		uint32 start = vector * stripe->header.shape.vector_rows;
		Selection wanted;

		select_ranks(by_rank, value, start, start + stripe_vector_rows(stripe, vector), &wanted);
		if (wanted.count == 0)
			continue;

		const Vector *positions = decode_positions(permutation, vector, &wanted);

		if (positions == NULL)
			return false;
		for (int i = 0; i < wanted.count; i++)
		{
			Datum position = positions->datums[vector_lane(positions, wanted.rows[i])];

			if (unlikely(position >= stripe->rows.count))
				report_damage(stripe, PERMUTATION_POSITIONS);
			by_position[position / 64] ^= UINT64CONST(1) << (position % 64);
		}
	}
	return true;
}

bool
permutation_verify(const Stripe *stripe)
{
	const SegmentShape *shape = &stripe->header.shape;
	uint32 vectors = count_vectors(stripe);
	Permutation *permutation = permutation_create(CurrentMemoryContext);
	uint32 *ranks = palloc(shape->rows * sizeof(uint32));

	permutation_open(permutation, stripe);
	if (!permutation_hold(permutation, 0, vectors))
		return false;
	for (uint32 vector = 0; vector < vectors; vector++)
		memcpy(&ranks[(Size) vector * shape->vector_rows], permutation_ranks(permutation, vector),
		       stripe_vector_rows(stripe, vector) * sizeof(uint32));
	for (uint32 vector = 0, rank = 0; vector < vectors; vector++)
	{
		Selection all;

		selection_fill(&all, (int) stripe_vector_rows(stripe, vector));

		const Vector *positions = decode_positions(permutation, vector, &all);

		if (positions == NULL)
			return false;
		for (int row = 0; row < all.count; row++, rank++)
			if (vector_is_null(positions, row) ||
			    ranks[permutation_check(stripe, PERMUTATION_POSITIONS,
			                            vector_datum(positions, row))] != rank)
				report_damage(stripe, PERMUTATION_POSITIONS);
	}
	return true;
}
