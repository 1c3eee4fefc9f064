/*
 * Strings as one-byte codes for up to 255 frequent pieces of up to 8 bytes, after Boncz, Neumann
 * and Leis's FSST. Each string decodes on its own.
 */
#ifndef COLUMNAR_CODEC_SYMBOLS_H
#define COLUMNAR_CODEC_SYMBOLS_H

#include "codec/bytes.h"
#include "codec/segment_format.h"

typedef struct SymbolEncoder SymbolEncoder;

/* Learns symbols from sample strings, each with slack behind it. */
extern SymbolEncoder *symbols_train(const Bytes *sample, int count);

extern const SymbolTable *symbols_table(const SymbolEncoder *encoder);

/* `text` has slack behind it, and `out` room for twice its size. Returns the bytes written. */
extern Size symbols_encode(const SymbolEncoder *encoder, Bytes text, char *out);

/* Whether decoding with this table stays within bounds. */
extern bool symbols_table_is_valid(const SymbolTable *table);

static inline char *
symbols_put(const SymbolTable *table, uint8 code, char *out)
{
	bytes_store64(out, table->symbols[code]);
	return out + table->lengths[code];
}

/*
 * `codes` has slack behind it, and `out` room for SYMBOL_MAX_LENGTH bytes a code, plus slack.
 * Returns the end of the text.
 *
 * It takes eight codes at a time, since a mispredicted branch costs more than they do. Codes past
 * the end, or from an escape on, are turned into escapes, whose symbol is empty.
 */
static pg_attribute_always_inline char *
symbols_decode(const SymbolTable *table, const char *codes, Size count, char *out)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	const char *end = codes + count;

	while (codes < end)
	{
		uint64 word = bytes_load64(codes);
		uint64 ignored = (PG_UINT64_MAX << 8) << 8 * (Min(end - codes, 8) - 1);
		uint64 escapes = (~word - ones) & word & (ones << 7) & ~ignored;

		word |= ignored | -((escapes & -escapes) >> 7);
		for (int i = 0; i < 8; i++)
			out = symbols_put(table, (uint8) (word >> 8 * i), out);
		if (likely(escapes == 0))
			codes += 8;
		else
		{
			codes += __builtin_ctzll(escapes) / 8 + 2;
			if (codes <= end)
				*out++ = codes[-1];
		}
	}
	return out;
}

#endif
