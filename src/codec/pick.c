/*
 * The steps of a pick.
 */
#include "codec/pick.h"

#include "codec/segment_index.h"
#include "codec/stream_encoding.h"
#include "codec/toasted_list.h"
#include "vector/byte_string.h"
#include "vector/scaled.h"

#define MAX_SHORT_SIZE (VARATT_SHORT_MAX - VARHDRSZ_SHORT)

/* Strings that are longer on average would too often be declined after their lengths were read. */
#define USUAL_STRING (PICK_MAX_STRING * 3 / 4)

static inline const BlockEntry *
entry_of(const Pick *pick)
{
	return &pick->index->directory[pick->block];
}

static inline bool
is_packed(const Pick *pick)
{
	return entry_of(pick)->stream.kind == STREAM_PACKED;
}

/* Asks for bytes that must end by `limit`. What the index holds takes no read. */
static void
ask(Pick *pick, PickStep step, uint64 offset, uint64 length, uint32 limit)
{
	const SegmentLayout *layout = &pick->index->layout;

	pick->step = offset + length <= limit && length <= PICK_MAX_READ ? step : PICK_DECLINED;
	if (pick->step == PICK_DECLINED)
		return;
	if (length == 0)
		pick_advance(pick, (const char *) pick->index->directory);
	else if (offset >= layout->index_offset &&
	         offset + length <= layout->index_offset + layout->header.index_size)
		pick_advance(pick, (const char *) pick->index->directory + (offset - layout->index_offset));
	else
	{
		pick->offset = offset;
		pick->length = length;
	}
}

static void
go_to_block(Pick *pick, uint32 block, uint32 row)
{
	pick->step = PICK_BLOCK;
	pick->block = block;
	pick->row = row;
	__builtin_prefetch(entry_of(pick));
	__builtin_prefetch(entry_of(pick) + 1);
}

void
pick_begin(Pick *pick, const SegmentIndex *index, SegmentSource *source, const ColumnType *type,
           uint32 row)
{
	const SegmentLayout *layout = &index->layout;

	Assert(row < layout->header.rows);
	pick->index = index;
	pick->source = source;
	pick->type = type;
	pick->length = pick->guesses[0] = pick->guesses[1] = 0;
	pick->value = 0;
	pick->isnull = false;
	go_to_block(pick, layout->dictionary_blocks + row / layout->vector_rows,
	            row % layout->vector_rows);
}

static bool
holds_strings(const BlockEntry *entry)
{
	return entry->kind == BLOCK_BYTES || entry->kind == BLOCK_SYMBOLS;
}

static bool
is_known_form(const Pick *pick, const BlockEntry *entry)
{
	const ColumnType *type = pick->type;
	const SegmentLayout *layout = &pick->index->layout;
	bool is_vector = pick->block >= layout->dictionary_blocks;

	if (segment_has_fields(layout) || (entry->flags & ~(is_vector ? BLOCK_HAS_NULLS : 0)) != 0 ||
	    (entry->stream.width > BITPACK_MAX_NARROW_WIDTH && entry->stream.width != 64))
		return false;
	if (holds_strings(entry))
		return type->length == -1 && type->packable && type->order != ORDER_NUMERIC &&
		       (entry->kind == BLOCK_BYTES || segment_symbols(pick->index) != NULL) &&
		       pick->end - pick->stream <= segment_block_rows(layout, pick->block) * USUAL_STRING;
	if (entry->kind == BLOCK_SCALED)
		return type->length == -1 && entry->scale <= SCALED_MAX_DIGITS;
	return entry->kind == BLOCK_CODES ? is_vector : entry->kind == BLOCK_INTEGERS && type->by_value;
}

static void
ask_for_string(Pick *pick, uint64 before, uint64 length)
{
	pick->ncodes = length;
	if (length <= PICK_MAX_STRING && before <= pick->end)
		ask(pick, PICK_STRING, before + pick->stream + entry_of(pick)->stream.size, length,
		    pick->end);
	else
		pick->step = PICK_DECLINED;
}

/* A string is found by all the lengths before its own. */
static void
ask_for_stream(Pick *pick)
{
	const BlockEntry *entry = entry_of(pick);
	uint32 width = entry->stream.width;
	uint32 bit = pick->row * width;
	uint32 limit = pick->stream + entry->stream.size;

	if (holds_strings(entry) && entry->stream.kind == STREAM_CONSTANT)
		ask_for_string(pick, (uint64) entry->stream.base * pick->row, entry->stream.base);
	else if (holds_strings(entry))
		ask(pick, PICK_LENGTHS, pick->stream,
		    is_packed(pick) ? bytes_for_bits(bit + width) : entry->stream.size, limit);
	else if (is_packed(pick))
		ask(pick, PICK_NUMBER, pick->stream + bit / 8, bytes_for_bits(bit % 8 + width), limit);
	else
		ask(pick, PICK_NUMBER, pick->stream, entry->stream.size, limit);
}

static void
guess_reads(Pick *pick, uint32 rows)
{
	uint32 start = entry_of(pick)->offset;

	pick->guesses[0] = start;
	pick->guesses[1] = start + (uint64) (pick->end - start) * pick->row / rows;
}

static void
open_block(Pick *pick)
{
	const BlockEntry *entry = entry_of(pick);
	const SegmentLayout *layout = &pick->index->layout;
	uint32 rows = segment_block_rows(layout, pick->block);
	uint64 stream =
		(uint64) entry->offset + (entry->flags & BLOCK_HAS_NULLS ? bytes_for_bits(rows) : 0);

	pick->step = PICK_DECLINED;
	pick->stream = stream;
	pick->end = segment_block_offset(pick->index, pick->block + 1);
	if (stream + entry->stream.size > pick->end || pick->end > layout->header.blocks_end)
		return;
	if (is_known_form(pick, entry))
	{
		if (entry->flags & BLOCK_HAS_NULLS)
			ask(pick, PICK_NULL, entry->offset + pick->row / 8, 1, pick->stream);
		else
			ask_for_stream(pick);
	}
	if (pick->step == PICK_DECLINED)
		guess_reads(pick, rows);
}

static void
take_null(Pick *pick, const char *bytes)
{
	pick->isnull = (uint8) *bytes >> (pick->row % 8) & 1;
	if (!pick->isnull)
		ask_for_stream(pick);
	else
		pick->step = toasted_in_layout(&pick->index->layout) ? PICK_DECLINED : PICK_DONE;
}

/* The stream is in memory, so the input serves only to report damage. */
static Stream
open_stream(const Pick *pick, const char *bytes, Input *input)
{
	const StreamHeader *header = &entry_of(pick)->stream;
	Span body = {input, bytes, pick->stream, header->size};

	input->source = pick->source;
	return stream_open(header, &body, (int) segment_block_rows(&pick->index->layout, pick->block));
}

static uint64
read_number(const Pick *pick, const char *bytes)
{
	const StreamHeader *header = &entry_of(pick)->stream;
	Input input;

	if (is_packed(pick))
		return bitpack_extract(&(Packing){header->base, header->step, header->width}, bytes,
		                       (int) (pick->row * header->width % 8));

	Stream stream = open_stream(pick, bytes, &input);

	return stream_fetch(&stream, (int) pick->row);
}

static Datum
make_numeric(int64 number, int scale)
{
	ByteBuffer arena = {.context = CurrentMemoryContext};
	Lanes lanes = {.values = &number, .arena = &arena, .lanes = LANES_SCALED, .scale = scale};

	lanes_make_numerics(&lanes, (Rows){NULL, 1});
	return PointerGetDatum(arena.data + number);
}

static void
take_number(Pick *pick, const char *bytes)
{
	const BlockEntry *entry = entry_of(pick);
	uint64 number = read_number(pick, bytes);

	pick->step = PICK_DONE;
	if (entry->kind == BLOCK_INTEGERS)
		pick->value = vector_normalize_datum(number, pick->type->length);
	else if (entry->kind == BLOCK_SCALED)
		pick->value = make_numeric((int64) number, entry->scale);
	else if (number < pick->index->layout.header.dictionary_size)
		go_to_block(pick, number / DICTIONARY_BLOCK_ROWS, number % DICTIONARY_BLOCK_ROWS);
	else
		pick->step = PICK_DECLINED;
}

static void
take_lengths(Pick *pick, const char *bytes)
{
	const StreamHeader *header = &entry_of(pick)->stream;
	int row = (int) pick->row;
	Input input;

	if (is_packed(pick) && header->width <= BITPACK_MAX_SUM_WIDTH)
	{
		ask_for_string(
			pick, bitpack_sum(&(Packing){header->base, header->step, header->width}, bytes, row),
			read_number(pick, bytes + row * header->width / 8));
		return;
	}

	Stream lengths = open_stream(pick, bytes, &input);

	ask_for_string(pick, stream_sum(&lengths, row), stream_fetch(&lengths, row));
}

static void
finish_string(Pick *pick, const char *text, Size size)
{
	pick->step = size <= MAX_SHORT_SIZE ? PICK_DONE : PICK_DECLINED;
	if (pick->step == PICK_DECLINED)
		return;

	char *value = palloc(VARHDRSZ_SHORT + size);

	SET_VARSIZE_SHORT(value, VARHDRSZ_SHORT + size);
	bytes_copy(value + VARHDRSZ_SHORT, text, size);
	pick->value = PointerGetDatum(value);
}

static void
take_string(Pick *pick, const char *bytes)
{
	if (entry_of(pick)->kind == BLOCK_BYTES)
	{
		finish_string(pick, bytes, pick->ncodes);
		return;
	}

	const SymbolTable *table = segment_symbols(pick->index);

	for (int i = 0; i < pick->ncodes; i++)
	{
		__builtin_prefetch(&table->symbols[(uint8) bytes[i]]);
		__builtin_prefetch(&table->lengths[(uint8) bytes[i]]);
	}

	/* The decoder pads the codes with escapes. */
	__builtin_prefetch(&table->symbols[SYMBOL_ESCAPE]);
	__builtin_prefetch(&table->lengths[SYMBOL_ESCAPE]);
	pick->codes = bytes;
	pick->step = PICK_SYMBOLS;
}

static void
expand_symbols(Pick *pick)
{
	char text[PICK_MAX_STRING * SYMBOL_MAX_LENGTH + BYTES_SLACK];

	finish_string(pick, text,
	              symbols_decode(segment_symbols(pick->index), pick->codes, pick->ncodes, text));
}

void
pick_advance(Pick *pick, const char *bytes)
{
	pick->length = pick->guesses[0] = pick->guesses[1] = 0;
	switch (pick->step)
	{
		case PICK_BLOCK:
			open_block(pick);
			break;
		case PICK_NULL:
			take_null(pick, bytes);
			break;
		case PICK_NUMBER:
			take_number(pick, bytes);
			break;
		case PICK_LENGTHS:
			take_lengths(pick, bytes);
			break;
		case PICK_STRING:
			take_string(pick, bytes);
			break;
		default:
			Assert(pick->step == PICK_SYMBOLS);
			expand_symbols(pick);
	}
}
