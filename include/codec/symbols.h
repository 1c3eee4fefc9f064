/*
 * Strings as one-byte codes for up to 255 frequent pieces of up to 8 bytes, after Boncz, Neumann
 * and Leis's FSST. Each string decodes on its own.
 */
#ifndef COLUMNAR_CODEC_SYMBOLS_H
#define COLUMNAR_CODEC_SYMBOLS_H

#include "codec/bytes.h"
#include "codec/segment_format.h"

typedef struct SymbolEncoder SymbolEncoder;

/* No symbol has this byte after its first, so no match runs on into it. UTF-8 never uses it. */
#define STRINGS_TERMINATOR 0xC1

/* Strings that lie back to back, each followed by the terminator, and the last by slack. */
typedef struct Strings
{
	char *text;
	int64 *lengths;
	int count;
	Size size; /* with the terminators */
} Strings;

static inline void
strings_append(Strings *strings, Bytes string)
{
	memcpy(strings->text + strings->size, string.data, string.size);
	strings->lengths[strings->count++] = (int64) string.size;
	strings->size += string.size;
	strings->text[strings->size++] = (char) STRINGS_TERMINATOR;
}

/* Learns symbols from a sample of under 64 KB. */
extern SymbolEncoder *symbols_train(const Strings *sample);

extern const SymbolTable *symbols_table(const SymbolEncoder *encoder);

/*
 * Writes the codes of all strings to `out`, which has room for twice their size and slack, and
 * returns how many there are. The lengths become each string's number of codes.
 */
extern Size symbols_encode(const SymbolEncoder *encoder, Strings *strings, char *out);

/* Whether decoding with this table stays within bounds. */
extern bool symbols_table_is_valid(const SymbolTable *table);

/* Decodes the eight codes in a word, and returns the new size of the text. */
static pg_attribute_always_inline Size
symbols_put(const SymbolTable *table, uint64 codes, char *text, Size size)
{
	Size ends[8];

	for (int i = 0; i < 8; i++)
		ends[i] = (i > 0 ? ends[i - 1] : size) + table->lengths[(uint8) (codes >> 8 * i)];
	for (int i = 0; i < 8; i++)
		bytes_store64(text + (i > 0 ? ends[i - 1] : size),
		              table->symbols[(uint8) (codes >> 8 * i)]);
	return ends[7];
}

/*
 * `codes` has slack behind it, and `text` room for SYMBOL_MAX_LENGTH bytes a code, plus slack.
 * Returns the size of the text.
 *
 * It takes eight codes at a time, since a mispredicted branch costs more than they do. Codes past
 * the end, or from an escape on, are turned into escapes, whose symbol is empty.
 */
static pg_attribute_always_inline Size
symbols_decode(const SymbolTable *table, const char *codes, Size count, char *text)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	Size size = 0;

	for (Size at = 0; at < count;)
	{
		uint64 word = bytes_load64(codes + at);
		uint64 escapes = (~word - ones) & word & (ones << 7);

		if (likely(escapes == 0 && at + 8 <= count))
		{
			size = symbols_put(table, word, text, size);
			at += 8;
			continue;
		}

		Size plain = __builtin_ctzll(escapes | UINT64CONST(1) << 63) / 8;

		plain = Min(plain, count - at);
		size = symbols_put(table, word | PG_UINT64_MAX << 8 * plain, text, size);
		at += plain + 2;
		if (at <= count)
			text[size++] = codes[at - 1];
	}
	return size;
}

#endif
