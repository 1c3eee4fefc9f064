/*
 * Takes the input for the directory entry and the bytes of a segment's only block, which reaches
 * the decoder of every kind of block and stream, of symbols and of frames.
 */
#include "fuzz.h"

#include "codec/segment_format.h"

static void
append(StringInfo out, const void *data, Size size)
{
	memcpy(bytes_extend(out, size), data, size);
}

void
fuzz_one(Bytes input)
{
	const ColumnType *type = fuzz_type(&input);
	SegmentShape shape = {1 + fuzz_number(&input, 2) % VECTOR_SIZE, VECTOR_SIZE, 1};
	SegmentHeader header = {.kind = SEGMENT_KIND_BLOCKS,
	                        .flags = SEGMENT_HAS_SYMBOLS,
	                        .compression = COMPRESSION_LZ4 + fuzz_number(&input, 1) % 2,
	                        .type_length = type->length,
	                        .type_by_value = type->by_value,
	                        .rows = shape.rows,
	                        .index_size = sizeof(BlockEntry) + sizeof(SymbolTable)};
	ZoneRecord zones[2] = {{0}};
	SymbolTable symbols = {0};
	BlockEntry entry;
	StringInfoData segment;

	for (int code = 0; code < SYMBOL_ESCAPE; code++)
	{
		symbols.symbols[code] = bytes_hash_word(code);
		symbols.lengths[code] = code % (SYMBOL_MAX_LENGTH + 1);
	}
	fuzz_take(&input, &entry, sizeof(entry));
	entry.offset = sizeof(header) + sizeof(zones) + header.index_size;
	entry.kind %= BLOCK_KINDS;
	entry.flags %= 4;
	entry.stream.kind %= STREAM_KINDS;
	entry.stream.size %= input.size + 1;
	header.blocks_end = entry.offset + input.size;

	initStringInfo(&segment);
	append(&segment, &header, sizeof(header));
	append(&segment, zones, sizeof(zones));
	append(&segment, &entry, sizeof(entry));
	append(&segment, &symbols, sizeof(symbols));
	append(&segment, input.data, input.size);
	check_damaged(type, &shape, (Bytes){segment.data, segment.len});
}
