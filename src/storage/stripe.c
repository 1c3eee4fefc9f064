/*
 * Reading stripes.
 */
#include "storage/stripe.h"

#include "codec/segment_format.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "utils/memutils.h"

/* Rows are decoded together up to about this raw size. */
#define BATCH_KILOBYTES (16 * 1024)

static void
check_header(const Stripe *stripe)
{
	const StripeHeader *header = &stripe->header;
	const SegmentShape *shape = &header->shape;

	if (header->kind != STRIPE_PLAIN || (header->flags & ~STRIPE_KNOWN_FLAGS) != 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("columnar table \"%s\" has a stripe of unknown kind %u with flags %u",
		               RelationGetRelationName(stripe->blob.rel), header->kind, header->flags),
		        errhint("Install the release of columnar that wrote the table, or a later one."));
	if (header->natts > MaxTupleAttributeNumber || shape->rows == 0 ||
	    shape->rows > SEGMENT_MAX_ROWS || shape->vector_rows == 0 ||
	    shape->vector_rows > VECTOR_SIZE || shape->group_vectors == 0 ||
	    header->span > STRIPE_MAX_SPAN || header->span < shape->rows ||
	    (header->bitmap_bytes == 0 && header->span != shape->rows) ||
	    header->bitmap_bytes > STRIPE_MAX_SPAN || header->run_count == 0 ||
	    header->run_count > shape->rows || header->key_count > header->natts)
		blob_corrupt(&stripe->blob, 0, "malformed stripe header");
}

static bool
read_offsets_and_keys(Stripe *stripe, uint64 *position)
{
	int segments = stripe_segment_count(&stripe->header);
	Size size = (segments + 1) * sizeof(uint64) + stripe->header.key_count * sizeof(int16);

	stripe->offsets = palloc(size);
	stripe->keys = (int16 *) &stripe->offsets[segments + 1];
	if (!blob_read(&stripe->blob, *position, size, stripe->offsets))
		return false;
	for (int i = 0; i < segments; i++)
		if (stripe->offsets[i + 1] - stripe->offsets[i] > PG_INT32_MAX)
			blob_corrupt(&stripe->blob, *position, "malformed segment offsets");
	for (uint32 i = 0; i < stripe->header.key_count; i++)
		if (stripe->keys[i] == 0 || abs(stripe->keys[i]) > stripe->header.natts)
			blob_corrupt(&stripe->blob, *position, "malformed sort keys");
	*position += size;
	return true;
}

static bool
read_runs(Stripe *stripe, uint64 *position, bool frozen)
{
	uint32 rows = stripe->header.shape.rows;
	uint64 start = *position;

	*position += stripe->header.run_count * sizeof(OriginRun);
	stripe->run_count = frozen ? 1 : stripe->header.run_count;
	stripe->runs = palloc(stripe->run_count * sizeof(OriginRun));
	stripe->runs[0] = (OriginRun){rows, {FrozenTransactionId, FirstCommandId}};
	if (!frozen && !blob_read(&stripe->blob, start, *position - start, stripe->runs))
		return false;
	for (uint32 i = 0; i < stripe->run_count; i++)
		if (i + 1 < stripe->run_count ? stripe->runs[i].end >= stripe->runs[i + 1].end
		                              : stripe->runs[i].end != rows)
			blob_corrupt(&stripe->blob, start, "malformed origin runs");
	return true;
}

static bool
read_row_set(Stripe *stripe, uint64 position)
{
	const StripeHeader *header = &stripe->header;

	stripe->rows =
		(RowSet){.first = header->first_row, .span = header->span, .count = header->shape.rows};
	if (header->bitmap_bytes == 0)
		return true;

	char *bitmap = palloc(header->bitmap_bytes);

	if (!blob_read(&stripe->blob, position, header->bitmap_bytes, bitmap))
		return false;
	if (!row_set_load(&stripe->rows, bitmap, header->bitmap_bytes))
		blob_corrupt(&stripe->blob, position, "malformed bitmap of row numbers");
	pfree(bitmap);
	return true;
}

static bool
read_stripe(Stripe *stripe, bool frozen)
{
	uint64 position = sizeof(StripeHeader);

	if (!blob_read(&stripe->blob, 0, sizeof(StripeHeader), &stripe->header))
		return false;
	check_header(stripe);
	return read_offsets_and_keys(stripe, &position) && read_runs(stripe, &position, frozen) &&
	       read_row_set(stripe, position);
}

bool
stripe_open_with(Stripe *stripe, Relation rel, const RangeEntry *entry, PageIo *io)
{
	if (!blob_open(&stripe->blob, rel, entry, entry->blob_id, entry->block, io) ||
	    !read_stripe(stripe, entry->flags & ENTRY_FROZEN))
		return false;
	if (stripe->rows.count != entry->rows || stripe->rows.first < entry->first ||
	    stripe->rows.first + stripe->rows.span - 1 > entry->last ||
	    stripe_is_permuted(stripe) != ((entry->flags & ENTRY_PERMUTED) != 0))
		blob_corrupt(&stripe->blob, 0, "stripe disagrees with the directory");

	uint64 fitting = (uint64) entry->rows * BATCH_KILOBYTES / Max(entry->raw_kilobytes, 1);

	stripe->batch_rows = fitting >= entry->rows ? VECTOR_SIZE : Min(Max(fitting, 1), VECTOR_SIZE);
	return true;
}

bool
stripe_open_overflow(Stripe *stripe, Relation rel, const RangeEntry *holder, const OverflowRow *row)
{
	stripe->batch_rows = 1;
	return blob_open(&stripe->blob, rel, holder, row->blob_id, row->block, NULL) &&
	       read_stripe(stripe, true);
}

bool
stripe_is_sorted_by(const Stripe *stripe, const List *keys)
{
	for (int i = 0; i < list_length(keys); i++)
		if (i >= (int) stripe->header.key_count || stripe->keys[i] != list_nth_int(keys, i))
			return false;
	return true;
}

Origin
stripe_origin(const Stripe *stripe, uint32 rank)
{
	uint32 low = 0;
	uint32 high = stripe->run_count - 1;

	while (low < high)
	{
		uint32 middle = (low + high) / 2;

		if (stripe->runs[middle].end <= rank)
			low = middle + 1;
		else
			high = middle;
	}
	return stripe->runs[low].origin;
}

static bool
read_segment(SegmentSource *source, uint32 offset, uint32 length, void *out)
{
	const StripeSegment *segment = (const StripeSegment *) source;

	return blob_read(segment->blob, segment->start + offset, length, out);
}

static void
report_segment(SegmentSource *source, uint32 offset, const char *problem)
{
	const StripeSegment *segment = (const StripeSegment *) source;

	blob_corrupt(segment->blob, segment->start + Min(offset, source->size), problem);
}

static void
expect_segment(SegmentSource *source, uint32 offset, uint32 length)
{
	const StripeSegment *segment = (const StripeSegment *) source;

	blob_expect(segment->blob, segment->start + offset, length);
}

void
blob_segment(const Blob *blob, uint64 start, uint64 end, StripeSegment *segment)
{
	*segment = (StripeSegment){.source = {.size = end - start,
	                                      .read = read_segment,
	                                      .corrupt = report_segment,
	                                      .expect = expect_segment},
	                           .blob = blob,
	                           .start = start};
}

void
stripe_segment(const Stripe *stripe, int column, StripeSegment *segment)
{
	blob_segment(&stripe->blob, stripe->offsets[column], stripe->offsets[column + 1], segment);
}

bool
stripe_bound_values(const Stripe *stripe, int column, Size *size)
{
	SegmentHeader header;

	if (!blob_read(&stripe->blob, stripe->offsets[column], sizeof(header), &header))
		return false;
	*size = header.longest > 0 ? header.longest : Min(header.raw_bytes, MaxAllocSize);
	return true;
}

bool
stripe_column_fits(const Stripe *stripe, int column, const ColumnType *type)
{
	SegmentHeader header;

	return blob_read(&stripe->blob, stripe->offsets[column], sizeof(header), &header) &&
	       header.type_length == type->length && header.type_by_value == type->by_value &&
	       header.order == type->order;
}

SegmentReader *
stripe_column_open(StripeColumn *state, const Stripe *stripe, int column, const ColumnType *type,
                   MemoryContext context)
{
	if (state->reader == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		state->reader = segment_reader_create(type);
		MemoryContextSwitchTo(caller);
	}
	if (state->blob_id != stripe->blob.id)
	{
		stripe_segment(stripe, column, &state->segment);
		segment_reader_open(state->reader, &state->segment.source, &stripe->header.shape);
		state->blob_id = stripe->blob.id;
	}
	return state->reader;
}
