/*
 * Decodes a segment's vectors for scans.
 */
#include "codec/segment_reader.h"

#include "codec/field_table.h"
#include "codec/toasted_list.h"
#include "vector/scaled.h"

#include "miscadmin.h"

/* Small enough that the windows of many columns stay in the second-level cache. */
#define READ_AHEAD_SIZE (24 * 1024)

/* Decoding one entry of a dictionary costs about as much as this many in a sweep. */
#define LOOKUP_COST 16

/* Fewer strings than this are cheaper to read one by one than with their neighbours. */
#define FEW_STRINGS 8

SegmentReader *
segment_reader_create(const ColumnType *type)
{
	SegmentReader *reader = palloc0(sizeof(SegmentReader));
	ByteBuffer empty = {.context = CurrentMemoryContext};

	reader->type = *type;
	input_init(&reader->input, NULL);
	reader->zone_buffer = reader->index_buffer = reader->lanes = reader->arena = empty;
	reader->dictionary.values = reader->dictionary.arena = empty;
	return reader;
}

void
segment_reader_open(SegmentReader *reader, SegmentSource *source, const SegmentShape *shape)
{
	input_switch(&reader->input, source);
	reader->shape = *shape;
	reader->has_layout = false;
	reader->zones = NULL;
	reader->index = NULL;
	reader->dictionary.id = 0;
	reader->dictionary.lookups = 0;
	reader->symbols_id = 0;
	reader->next_vector = PG_UINT32_MAX;
	if (reader->fields != NULL)
		fields_forget(reader);
}

const SegmentLayout *
segment_reader_layout(SegmentReader *reader)
{
	if (!reader->has_layout)
		segment_read_layout(&reader->input, &reader->type, &reader->shape, &reader->layout);
	reader->has_layout = true;
	return &reader->layout;
}

const SegmentIndex *
segment_reader_index(SegmentReader *reader)
{
	if (reader->index == NULL)
		reader->index = segment_read_index(&reader->input, segment_reader_layout(reader),
		                                   &reader->index_buffer);
	return reader->index;
}

void
segment_reader_read_ahead(SegmentReader *reader, uint32 number, uint32 limit)
{
	const SegmentIndex *index = reader->index;
	uint32 start = segment_block_offset(index, number);
	uint32 size = segment_block_offset(index, number + 1) - start;

	if (size > READ_AHEAD_SIZE || input_holds(&reader->input, start, size))
		return;
	while (++number < limit && segment_block_offset(index, number + 1) - start <= READ_AHEAD_SIZE)
		size = segment_block_offset(index, number + 1) - start;
	input_bytes(&reader->input, start, size);
}

/* Turns offsets in the arena, which no longer moves, into pointers. */
static void
resolve_offsets(const Lanes *lanes, Rows rows)
{
	int64 base = (int64) PointerGetDatum(lanes->arena->data);
	int64 *values = lanes->values;

	if (rows.list == NULL)
		for (int row = 0; row < rows.count; row++)
			values[row] += base;
	else
		for (int i = 0; i < rows.count; i++)
			values[rows.list[i]] += base;
}

static bool
lanes_are_offsets(const SegmentReader *reader, const Lanes *lanes)
{
	return !reader->type.by_value && lanes->lanes == LANES_DATUM;
}

/* Takes the form of a dictionary's lanes from one of its pieces, which must all agree. */
static void
adopt_form(SegmentReader *reader, Lanes *all, const Lanes *piece, bool first)
{
	if (piece->lanes == LANES_SCALED_WIDE ||
	    (!first && (piece->lanes != all->lanes || piece->scale != all->scale)))
		input_corrupt(&reader->input, reader->layout.index_offset,
		              "dictionary has entries of different kinds");
	all->lanes = piece->lanes;
	all->scale = piece->scale;
	all->range = first ? piece->range : range_union(all->range, piece->range);
}

const LoadedDictionary *
segment_reader_dictionary(SegmentReader *reader)
{
	LoadedDictionary *dictionary = &reader->dictionary;

	if (dictionary->id != 0)
		return dictionary;

	const SegmentLayout *layout = &segment_reader_index(reader)->layout;
	uint32 size = layout->header.dictionary_size;
	Lanes *all = &dictionary->lanes;

	all->values = (int64 *) buffer_reserve(&dictionary->values,
	                                       (size + 2 * (Size) STREAM_CAPACITY) * sizeof(int64));
	all->arena = &dictionary->arena;
	all->arena->used = 0;
	for (Size number = 0; number < layout->dictionary_blocks; number++)
	{
		Lanes piece = {.values = all->values + number * DICTIONARY_BLOCK_ROWS, .arena = all->arena};
		Block block;

		CHECK_FOR_INTERRUPTS();
		segment_reader_read_ahead(reader, number, layout->dictionary_blocks);
		segment_open_block(reader->index, &reader->input, &reader->type, number,
		                   DICTIONARY_BLOCK_ROWS, &block);
		block_decode(&block, (Rows){NULL, block.count}, &piece);
		adopt_form(reader, all, &piece, number == 0);
	}
	if (lanes_are_offsets(reader, all))
		resolve_offsets(all, (Rows){NULL, (int) size});
	dictionary->id = vector_new_dictionary_id();
	dictionary->ever_loaded = true;
	return dictionary;
}

/* Decodes just the entries that some rows use, in place of their codes. */
static void
look_up_entries(SegmentReader *reader, const Block *block, Rows rows, Lanes *out)
{
	int64 values[2 * STREAM_CAPACITY];
	Lanes piece = {.values = values, .arena = out->arena};

	stream_decode(&block->stream, rows, out->values);
	for (int i = 0; i < rows.count; i++)
	{
		int64 *lane = &out->values[rows_at(rows, i)];

		*lane = values[segment_decode_entry(reader->index, &reader->input, &reader->type, *lane,
		                                    &piece)];
		adopt_form(reader, out, &piece, i == 0);
	}
	reader->dictionary.lookups += rows.count;
}

/*
 * Single entries are decoded until that has cost as much as loading them all would have. A scan
 * that has come to load one dictionary is expected to go on as it does now to the segment's end.
 */
static bool
prefer_lookups(const SegmentReader *reader, uint32 block, int nrows)
{
	const LoadedDictionary *dictionary = &reader->dictionary;
	uint64 vectors = dictionary->ever_loaded ? reader->layout.blocks - block : 1;

	return dictionary->id == 0 && nrows > 0 &&
	       (dictionary->lookups + vectors * nrows) * LOOKUP_COST + DICTIONARY_BLOCK_ROWS <
	           reader->layout.header.dictionary_size;
}

static void
describe_lanes(SegmentReader *reader, const Lanes *lanes, bool all_in_order)
{
	Vector *vector = &reader->vector;

	vector->lanes = lanes->lanes;
	vector->scale = lanes->scale;
	vector->integers = lanes->values;
	vector->min = lanes->range.min;
	vector->max = lanes->range.max;
	vector->has_range = vector->min > PG_INT64_MIN || vector->max < PG_INT64_MAX;
	if (all_in_order && reader->type.length == -1 && reader->type.order != ORDER_NUMERIC)
	{
		vector->bytes = lanes->arena->data;
		vector->byte_count = lanes->arena->used;
	}
}

/*
 * By-reference entries stay in the dictionary, and the vector is then complete: returns true.
 * Integers are faster to compute on when they are flat, so they are copied to `out`.
 */
static bool
decode_codes(SegmentReader *reader, const Block *block, Rows rows, Lanes *out)
{
	const LoadedDictionary *dictionary = &reader->dictionary;
	const int64 *entries = dictionary->lanes.values;
	uint32 size = reader->layout.header.dictionary_size;
	Vector *vector = &reader->vector;
	uint32 *codes = (uint32 *) TYPEALIGN(LANES_ALIGNMENT, reader->codes);
	bool flat = vector->form == VECTOR_CONSTANT || !lanes_are_offsets(reader, &dictionary->lanes);
	int count = vector->form == VECTOR_CONSTANT ? 1 : block->count;

	span_require(&block->stream.body,
	             stream_decode_codes(&block->stream, count, out->values, codes) < size,
	             SEGMENT_BAD_CODE);
	if (flat)
	{
		for (int i = 0; i < rows.count; i++)
			out->values[rows_at(rows, i)] = entries[codes[rows_at(rows, i)]];
		adopt_form(reader, out, &dictionary->lanes, true);
		if (!lanes_are_offsets(reader, out))
			return false;
		describe_lanes(reader, out, false);
		return true;
	}
	vector->form = VECTOR_DICTIONARY;
	vector->codes = codes;
	vector->dictionary_size = size;
	vector->dictionary_id = dictionary->id;
	describe_lanes(reader, &dictionary->lanes, true);
	return true;
}

/* The rows to decode: all, if so few are left out that picking costs more than it saves. */
static Rows
choose_rows(const Block *block, const Selection *wanted)
{
	if (block_is_constant(block))
		return (Rows){NULL, 1};

	/* Symbols decode several times faster in one sweep, and can then be searched in one too. */
	int quarters = block->entry->kind == BLOCK_SYMBOLS ? 2 : 3;

	if (wanted->count == 0 || wanted->count * 4 >= block->count * quarters)
		return (Rows){NULL, block->count};
	return (Rows){wanted->rows, wanted->count};
}

static void
decode_block(SegmentReader *reader, Block *block, const Selection *wanted, bool lookups)
{
	Rows rows = choose_rows(block, wanted);
	char *room = buffer_reserve(&reader->lanes, LANES_ALIGNMENT + STREAM_CAPACITY * sizeof(int128));
	Lanes lanes = {.values = (int64 *) TYPEALIGN(LANES_ALIGNMENT, room), .arena = &reader->arena};

	block_decode_nulls(block, reader->nulls);
	reader->vector = (Vector){.form = block_is_constant(block) ? VECTOR_CONSTANT : VECTOR_FLAT,
	                          .nulls = block->nulls};
	reader->arena.used = 0;
	if (block->entry->kind != BLOCK_CODES)
		block_decode(block, rows, &lanes);
	else if (lookups)
		look_up_entries(reader, block, rows, &lanes);
	else if (decode_codes(reader, block, rows, &lanes))
		return;

	/* The column may have become another type that is stored like numeric. */
	if (lanes.lanes != LANES_DATUM && reader->type.order != ORDER_NUMERIC)
		lanes_make_numerics(&lanes, rows);

	bool by_reference = lanes_are_offsets(reader, &lanes);

	if (by_reference)
		resolve_offsets(&lanes, rows);
	describe_lanes(reader, &lanes, by_reference && rows.list == NULL);
}

static void
open_vector(SegmentReader *reader, uint32 vector, bool reads_on, int nrows, Block *block)
{
	const SegmentIndex *index = reader->index;
	uint32 number = index->layout.dictionary_blocks + vector;

	if (reads_on && vector == reader->next_vector)
		segment_reader_read_ahead(reader, number, index->layout.blocks);
	reader->next_vector = vector + 1;
	segment_open_block(index, &reader->input, &reader->type, number, nrows, block);
}

pg_noinline const Vector *
segment_reader_vector(SegmentReader *reader, uint32 vector, const Selection *wanted)
{
	static const Datum no_value = 0;
	const SegmentIndex *index = segment_reader_index(reader);
	uint32 number = index->layout.dictionary_blocks + vector;
	const BlockEntry *entry = &index->directory[number];
	bool lookups = false;
	Block block;

	Assert(number < index->layout.blocks);
	if (entry->kind == BLOCK_CODES)
	{
		if (index->layout.dictionary_blocks == 0)
			input_corrupt(&reader->input, entry->offset, SEGMENT_BAD_CODE);

		/* Before the block is opened, since loading would move the window from under it. */
		lookups = prefer_lookups(reader, number, wanted->count);
		if (!lookups)
			segment_reader_dictionary(reader);
	}

	bool few_strings = entry->kind >= BLOCK_BYTES && wanted->count < FEW_STRINGS;

	open_vector(reader, vector, !lookups && !few_strings, wanted->count, &block);
	if (entry->kind == BLOCK_NULLS)
		vector_set_constant(&reader->vector, &no_value, true);
	else
		decode_block(reader, &block, wanted, lookups);
	return &reader->vector;
}

const Vector *
segment_decode(SegmentReader *reader, uint32 vector, const Selection *wanted)
{
	if (INPUT_GONE(&reader->input))
		return NULL;

	const Vector *plain = segment_has_fields(segment_reader_layout(reader))
	                          ? fields_decode_whole(reader, vector, wanted)
	                          : segment_reader_vector(reader, vector, wanted);

	if (unlikely(toasted_in_layout(&reader->layout)))
		return toasted_merge(reader, vector, wanted, plain, &reader->toasted);
	return plain;
}

static bool
sift_strings(SegmentReader *reader, const Block *block, TextSieve *sieve, RowBits *passing)
{
	if (block->symbols == NULL)
		return false;
	if (reader->symbols_id == 0)
		reader->symbols_id = vector_new_dictionary_id();
	if (sieve->table_id != reader->symbols_id)
		symbols_prepare_sieve(block->symbols, sieve);
	sieve->table_id = reader->symbols_id;
	block_sift_symbols(block, sieve, passing);
	return true;
}

static bool
sift_numbers(const Block *block, const Sieve *sieve, RowBits *passing)
{
	Size null_bytes = block->null_bitmap.size;

	if (!stream_sift(&block->stream, (Range){sieve->min, sieve->max}, passing))
		return false;
	for (int word = 0; !sieve->inside && word < VECTOR_SIZE / 64; word++)
		passing->words[word] = ~passing->words[word];
	if (null_bytes == 0)
		return true;

	const char *nulls = span_bytes(&block->null_bitmap, 0, null_bytes);

	for (Size at = 0; at < null_bytes; at += sizeof(uint64))
		passing->words[at / sizeof(uint64)] &= ~bytes_load64(nulls + at);
	return true;
}

static bool
sieve_suits(Sieve *sieve, const ColumnType *type, const BlockEntry *entry)
{
	int scale = sieve->scale;

	if (sieve->text != NULL)
		return entry->kind == BLOCK_SYMBOLS;
	if (!stream_can_sift(&entry->stream))
		return false;
	if (!sieve->scaled)
		return entry->kind == BLOCK_INTEGERS && type->by_value;
	if (entry->kind != BLOCK_SCALED || type->order != ORDER_NUMERIC ||
	    entry->scale > SCALED_MAX_DIGITS)
		return false;
	sieve->scale = entry->scale;
	return entry->scale == scale;
}

static pg_noinline bool
sift_vector(SegmentReader *reader, uint32 vector, const Selection *rows, Sieve *sieve,
            RowBits *passing)
{
	const SegmentLayout *layout = segment_reader_layout(reader);

	/* The block has NULLs in the place of toasted values. */
	if (segment_has_fields(layout) ||
	    (toasted_in_layout(layout) && toasted_among(reader, vector, rows)))
		return false;

	const SegmentIndex *index = segment_reader_index(reader);
	uint32 number = layout->dictionary_blocks + vector;
	Block block;

	Assert(number < layout->blocks);
	if (!sieve_suits(sieve, &reader->type, &index->directory[number]))
		return false;
	open_vector(reader, vector, true, VECTOR_SIZE, &block);
	return sieve->text != NULL ? sift_strings(reader, &block, sieve->text, passing)
	                           : sift_numbers(&block, sieve, passing);
}

bool
segment_sift(SegmentReader *reader, uint32 vector, const Selection *rows, Sieve *sieve,
             RowBits *passing)
{
	if (INPUT_GONE(&reader->input))
		return false;
	return sift_vector(reader, vector, rows, sieve, passing);
}
