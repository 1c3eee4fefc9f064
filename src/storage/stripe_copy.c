/*
 * Writing a stripe from the segments of another.
 */
#include "storage/stripe_copy.h"

#include "codec/segment_format.h"
#include "storage/directory.h"
#include "storage/meta.h"
#include "storage/permutation.h"
#include "storage/row.h"
#include "storage/space.h"
#include "storage/stripe_builder.h"
#include "storage/stripe_writer.h"
#include "storage/summary.h"

#include "utils/memutils.h"

struct StripeCopy
{
	Relation rel;
	TableOptions options; /* with the keys that it is sorted by as order_by */
	bool has_order;       /* the table's own option */
	EncodedStripe stripe;
	uint32 *ranks; /* by position, if it is permuted */
	Size raw_bytes;
	RangeEntry reservation;
};

static SegmentHeader
segment_header(const StringInfoData *segment)
{
	SegmentHeader header;

	memcpy(&header, segment->data, sizeof(header));
	return header;
}

static bool
read_segment(StripeCopy *copy, const Stripe *source, int from, int to)
{
	StringInfo out = encoded_segment(&copy->stripe, to);
	uint64 start = source->offsets[from];
	uint64 size = source->offsets[from + 1] - start;

	if (size < sizeof(SegmentHeader) || size >= MaxAllocSize)
		blob_corrupt(&source->blob, start, "malformed segment offsets");
	*out = (StringInfoData){.data = palloc(size), .len = (int) size};
	if (!blob_read(&source->blob, start, size, out->data))
		return false;

	SegmentHeader header = segment_header(out);

	if (header.flags & ~SEGMENT_HAS_SYMBOLS)
		copy->stripe.format = FORMAT_LATEST;
	copy->raw_bytes += header.type_by_value ? 0 : header.raw_bytes;
	return true;
}

static bool
read_permutation(StripeCopy *copy, const Stripe *source)
{
	const SegmentShape *shape = &source->header.shape;
	uint32 vectors = (shape->rows + shape->vector_rows - 1) / shape->vector_rows;
	Permutation *permutation = permutation_create(CurrentMemoryContext);

	permutation_open(permutation, source);
	if (!permutation_hold(permutation, 0, vectors))
		return false;
	copy->ranks = palloc(shape->rows * sizeof(uint32));
	for (uint32 vector = 0; vector < vectors; vector++)
		memcpy(copy->ranks + (Size) vector * shape->vector_rows,
		       permutation_ranks(permutation, vector),
		       stripe_vector_rows(source, vector) * sizeof(uint32));
	for (int i = 0; i < PERMUTATION_SEGMENTS; i++)
		if (!read_segment(copy, source, source->header.natts + i, copy->stripe.header.natts + i))
			return false;
	return true;
}

/* The source's first sort keys, for as long as they keep their values and their places. */
static List *
surviving_keys(const Stripe *source, const int *columns, int natts)
{
	List *keys = NIL;

	for (uint32 i = 0; i < source->header.key_count; i++)
	{
		int column = abs(source->keys[i]) - 1;

		if (column >= natts || columns[column] != column)
			break;
		keys = lappend_int(keys, source->keys[i]);
	}
	return keys;
}

StripeCopy *
stripe_copy_begin(const Stripe *source, Relation rel, const int *columns, bool keeps_ranks)
{
	StripeCopy *copy = palloc0(sizeof(StripeCopy));
	int natts = RelationGetNumberOfAttributes(rel);
	bool permuted = keeps_ranks && stripe_is_permuted(source);

	copy->rel = rel;
	copy->options = builder_options(rel);
	copy->has_order = copy->options.order_by != NIL;
	copy->options.order_by = keeps_ranks ? surviving_keys(source, columns, natts) : NIL;
	copy->raw_bytes = source->rows.count * stripe_lane_bytes(natts);
	encoded_begin(&copy->stripe, RelationGetDescr(rel), &copy->options, source->header.shape,
	              permuted);
	for (int i = 0; i < natts; i++)
		if (columns[i] >= 0 && !read_segment(copy, source, columns[i], i))
			return NULL;
	return !permuted || read_permutation(copy, source) ? copy : NULL;
}

bool
stripe_copy_fits_options(const StripeCopy *copy, const TableOptions *source_options)
{
	const TableOptions *options = &copy->options;
	const SegmentShape *shape = &copy->stripe.header.shape;
	SegmentShape wanted = encoded_shape(options, shape->rows);
	uint32 limit = options->stripe_row_limit;

	if (copy->has_order || options->compression_level != source_options->compression_level ||
	    memcmp(shape, &wanted, sizeof(wanted)) != 0 || shape->rows > limit ||
	    (shape->rows < limit / 2 && copy->raw_bytes < STRIPE_MAX_RAW_BYTES / 2))
		return false;
	for (int i = 0; i < copy->stripe.header.natts; i++)
	{
		const StringInfoData *segment = encoded_segment(&copy->stripe, i);

		if (segment->len > 0 && (segment_header(segment).compression != options->compression ||
		                         (segment_header(segment).bloom_blocks > 0) !=
		                             bms_is_member(i + 1, options->bloom_columns)))
			return false;
	}
	return true;
}

/* `step` is 0 to give every row the first value. */
static void
encode_by_position(StripeCopy *copy, int column, const Datum *values, const bool *nulls, Size step)
{
	uint32 rows = copy->stripe.header.shape.rows;
	Datum *placed_values = palloc(rows * sizeof(Datum));
	bool *placed_nulls = palloc(rows);

	for (uint32 position = 0; position < rows; position++)
	{
		Size rank = (copy->ranks != NULL ? copy->ranks[position] : position) * step;

		placed_values[position] = values[rank];
		placed_nulls[position] = nulls[rank];
	}
	encoded_set_column(&copy->stripe, column, placed_values, placed_nulls);
	pfree(placed_values);
	pfree(placed_nulls);

	SegmentHeader header = segment_header(encoded_segment(&copy->stripe, column));

	copy->raw_bytes += header.type_by_value ? 0 : header.raw_bytes;
}

void
stripe_copy_set(StripeCopy *copy, int column, const Datum *values, const bool *nulls)
{
	encode_by_position(copy, column, values, nulls, 1);
}

void
stripe_copy_fill(StripeCopy *copy, int column, Datum value, bool isnull)
{
	encode_by_position(copy, column, &value, &isnull, 0);
}

RowNumber
stripe_copy_reserve(StripeCopy *copy, Origin origin)
{
	uint32 rows = copy->stripe.header.shape.rows;

	meta_ensure(copy->rel);
	if (meta_read(copy->rel).next_row >= ROW_NUMBER_END - STRIPE_MAX_SPAN)
		return ROW_NUMBER_END;
	copy->reservation = directory_reserve(copy->rel, origin, rows);
	if (copy->reservation.last - copy->reservation.first + 1 < rows)
		elog(ERROR, "row numbers ran out while a stripe was being reserved");
	return copy->reservation.first;
}

void
stripe_copy_install(StripeCopy *copy, Origin origin, const uint64 *present)
{
	StripeHeader *header = &copy->stripe.header;
	uint32 rows = header->shape.rows;

	for (uint32 rank = 0; rank < rows;)
	{
		bool exists = present == NULL || bits_test(present, rank);
		OriginRun run = {present != NULL ? bits_find(present, rank, rows, !exists) : rows,
		                 exists ? origin : (Origin){InvalidTransactionId, InvalidCommandId}};

		appendBinaryStringInfo(encoded_runs(&copy->stripe), (const char *) &run, sizeof(run));
		rank = run.end;
	}
	header->first_row = copy->reservation.first;
	header->span = rows;

	RangeEntry entry = encoded_write(&copy->stripe, copy->rel, copy->reservation.first,
	                                 copy->reservation.last, copy->raw_bytes);

	directory_replace(copy->rel, &entry);
	space_end_claim(copy->rel);
	summaries_extend(copy->rel, &entry);
}
