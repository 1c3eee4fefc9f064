/*
 * Encodes a stripe's columns, and lays out its blob.
 */
#include "storage/stripe_writer.h"

#include "codec/fields.h"
#include "codec/toasted.h"
#include "storage/meta.h"
#include "storage/row.h"
#include "storage/space.h"

#include "access/transam.h"
#include "utils/lsyscache.h"

/* Cuts each chunk group into equal vectors, so that any group size is honoured closely. */
SegmentShape
encoded_shape(const TableOptions *options, uint32 rows)
{
	int group_rows = options->chunk_group_row_limit;
	int vectors = (group_rows + VECTOR_SIZE - 1) / VECTOR_SIZE;

	return (SegmentShape){
		.rows = rows, .vector_rows = group_rows / vectors, .group_vectors = vectors};
}

static int
count_parts(const EncodedStripe *stripe)
{
	return LEADING_PARTS + stripe_segment_count(&stripe->header);
}

void
encoded_begin(EncodedStripe *stripe, TupleDesc desc, const TableOptions *options,
              SegmentShape shape, bool permuted)
{
	*stripe = (EncodedStripe){.desc = desc,
	                          .options = options,
	                          .header = {.kind = STRIPE_PLAIN,
	                                     .natts = desc->natts,
	                                     .flags = permuted ? STRIPE_PERMUTED : 0,
	                                     .shape = shape,
	                                     .key_count = list_length(options->order_by)},
	                          .format = permuted || options->order_by != NIL ? FORMAT_SORTED
	                                                                         : FORMAT_FIRST};
	stripe->parts = palloc(count_parts(stripe) * sizeof(StringInfoData));
	for (int i = 0; i < count_parts(stripe); i++)
		initStringInfo(&stripe->parts[i]);
}

void
encoded_set_column(EncodedStripe *stripe, int column, const Datum *values, const bool *nulls)
{
	const SegmentShape *shape = &stripe->header.shape;
	StringInfo out = encoded_segment(stripe, column);
	List *keys = stripe->options->order_by;
	Oid type_id = TupleDescAttr(stripe->desc, column)->atttypid;
	ColumnType type = row_column_type(stripe->desc, column);
	SegmentOptions options = {.compression = stripe->options->compression,
	                          .compression_level = stripe->options->compression_level,
	                          .bloom = bms_is_member(column + 1, stripe->options->bloom_columns),
	                          .vector_zones = keys != NIL && abs(linitial_int(keys)) == column + 1};
	const bool *hidden = toasted_hide(&type, shape, values, nulls);

	if ((type_id >= FirstGenbkiObjectId ? getBaseType(type_id) : type_id) == JSONBOID &&
	    fields_encode(&type, shape, &options, values, hidden, out))
		stripe->format = Max(stripe->format, FORMAT_FIELDS);
	else
		segment_encode(&type, shape, &options, values, hidden, out);
	if (hidden == nulls)
		return;
	toasted_append(shape, values, nulls, out);
	stripe->format = Max(stripe->format, FORMAT_TOASTED);
}

/* Fills the first part, once the others are done. */
static void
encode_header(EncodedStripe *stripe)
{
	StripeHeader *header = &stripe->header;
	List *keys = stripe->options->order_by;
	StringInfo out = &stripe->parts[0];
	uint64 offset = sizeof(StripeHeader) + (stripe_segment_count(header) + 1) * sizeof(uint64) +
	                list_length(keys) * sizeof(int16);

	header->run_count = encoded_runs(stripe)->len / sizeof(OriginRun);
	header->bitmap_bytes = encoded_bitmap(stripe)->len;
	for (int i = 0; i < header->natts; i++)
		if (toasted_in_encoded(encoded_segment(stripe, i)->data))
			header->flags |= STRIPE_HAS_TOASTED;
	appendBinaryStringInfo(out, (const char *) header, sizeof(StripeHeader));
	for (int i = 1; i < count_parts(stripe); i++)
	{
		offset += stripe->parts[i].len;
		if (i + 1 >= LEADING_PARTS)
			appendBinaryStringInfo(out, (const char *) &offset, sizeof(offset));
	}
	for (int i = 0; i < list_length(keys); i++)
		appendBinaryStringInfo(out, (const char *) &(int16){(int16) list_nth_int(keys, i)},
		                       sizeof(int16));
}

RangeEntry
encoded_write(EncodedStripe *stripe, Relation rel, RowNumber first, RowNumber last, Size raw_bytes)
{
	const StripeHeader *header = &stripe->header;
	const OriginRun *run = (const OriginRun *) encoded_runs(stripe)->data;
	bool frozen = run->end == header->shape.rows && run->origin.xid == FrozenTransactionId;
	RangeEntry entry = {.kind = ENTRY_STRIPE,
	                    .flags = (frozen ? ENTRY_FROZEN : 0) |
	                             (header->flags & STRIPE_PERMUTED ? ENTRY_PERMUTED : 0),
	                    .first = first,
	                    .last = last,
	                    .blob_id = meta_new_blob_id(rel),
	                    .rows = header->shape.rows,
	                    .raw_kilobytes = (raw_bytes + 1023) / 1024};

	Assert(entry.rows > 0 && first <= header->first_row &&
	       header->first_row + header->span - 1 <= last);
	encode_header(stripe);
	if (stripe->format > FORMAT_FIRST)
		meta_require_format(rel, stripe->format);
	space_begin_claim(rel);
	entry.block = blob_write(rel, entry.blob_id, stripe->parts, count_parts(stripe));
	return entry;
}
