/*
 * Learns a symbol table from a sample, and encodes strings with it.
 *
 * Each round encodes the sample with the symbols at hand, counts them and their adjacent pairs,
 * and keeps the symbols and concatenations that would cover the most bytes.
 */
#include "codec/symbols.h"

#include "vector/simd.h"

#define ROUNDS 7

/*
 * Symbols are found without a search: by their first LONG_KEY or MEDIUM_KEY bytes, or as short ones
 * by their first two. Of those that want the same slot, only the best is taken.
 */
#define LONG_KEY 6
#define MEDIUM_KEY 3
#define SLOT_BITS 11

/* While counting, a byte that needs an escape has the code LITERAL + byte. */
#define LITERAL 256
#define COUNTED_CODES 512

/* A code in the low byte, and the number of bytes that it covers above. */
typedef uint16 Match;

#define MATCH(code, length) ((Match) ((code) | (length) << 8))
#define MATCH_CODE(match) ((match) &0xFF)
#define MATCH_LENGTH(match) ((match) >> 8)

typedef struct SymbolSlot
{
	uint64 symbol;
	uint32 ignored_bits;
	uint32 match;
} SymbolSlot;

#define NO_MATCH MATCH(SYMBOL_ESCAPE, 1)
#define FREE_SLOT ((SymbolSlot){STRINGS_TERMINATOR * UINT64CONST(0x0101010101010101), 0, NO_MATCH})

struct SymbolEncoder
{
	SymbolTable table;
	SymbolSlot long_slots[1 << SLOT_BITS];
	SymbolSlot medium_slots[1 << SLOT_BITS];
	Match singles[256];
	Match doubles[256 * 256]; /* falls back on the first byte's entry in `singles` */
};

typedef struct Candidate
{
	uint64 symbol;
	uint32 length;
	uint32 gain;
} Candidate;

typedef struct Trainer
{
	uint32 counts[COUNTED_CODES];
	uint16 pair_counts[COUNTED_CODES * COUNTED_CODES];
	uint32 *pairs; /* those with a count */
	int npairs;
	Candidate *candidates;
	int ncandidates;
} Trainer;

static inline uint32
slot_number(uint64 word, int key_length)
{
	/* The multiplier's low zeros shift the bytes after the key out of the product. */
	return word * (UINT64CONST(0x9E3779B97F4A7C15) << (64 - 8 * key_length)) >> (64 - SLOT_BITS);
}

SIMD_INLINE uint32
prefer_slot(const SymbolSlot *slot, uint64 word, uint32 otherwise)
{
	uint32 match = slot->match;

	/* Told that this is a toss-up, the compiler makes a conditional move. */
	return __builtin_expect_with_probability((word ^ slot->symbol) << slot->ignored_bits == 0, 1,
	                                         0.5)
	           ? match
	           : otherwise;
}

SIMD_INLINE uint32
longest_match(const SymbolEncoder *encoder, const char *text)
{
	uint64 word = bytes_load64(text);
	uint32 match = prefer_slot(&encoder->medium_slots[slot_number(word, MEDIUM_KEY)], word,
	                           encoder->doubles[(uint16) word]);

	return prefer_slot(&encoder->long_slots[slot_number(word, LONG_KEY)], word, match);
}

/* A string that is not empty. */
typedef struct Piece
{
	uint32 end;   /* in the text */
	uint32 gap;   /* from there to the next such string */
	char *output; /* where its codes end */
} Piece;

typedef struct Cursor
{
	Size at;
	char *out;
	Piece *piece;
} Cursor;

SIMD_INLINE void
encode_step(const SymbolEncoder *encoder, const char *text, Cursor *cursor)
{
	Piece piece = *cursor->piece;
	uint32 match = longest_match(encoder, text + cursor->at);
	uint16 codes = MATCH_CODE(match) | (uint8) text[cursor->at] << 8;

	memcpy(cursor->out, &codes, sizeof(codes));
	cursor->out += 1 + (MATCH_CODE(match) == SYMBOL_ESCAPE);
	cursor->at += MATCH_LENGTH(match);
	cursor->piece->output = cursor->out;

	Size finished = cursor->at == piece.end;

	cursor->at += piece.gap & -finished;
	cursor->piece += finished;
}

/* Each step waits for the one before, so two halves of the strings are encoded side by side. */
SIMD_INLINE void
encode_halves_body(const SymbolEncoder *encoder, const char *text, Cursor first, Cursor second,
                   const Piece *end)
{
	const Piece *middle = second.piece;

	while (first.piece < middle && second.piece < end)
	{
		encode_step(encoder, text, &first);
		encode_step(encoder, text, &second);
	}
	while (first.piece < middle)
		encode_step(encoder, text, &first);
	while (second.piece < end)
		encode_step(encoder, text, &second);
}

static SIMD_KERNEL(void, encode_halves,
                   (const SymbolEncoder *encoder, const char *text, Cursor first, Cursor second,
                    const Piece *end),
                   (encoder, text, first, second, end));

/* Lists the pieces after an empty one that leads to the first, and returns the last. */
static Piece *
list_pieces(const Strings *strings, Piece *last)
{
	Size at = 0;

	*last = (Piece){0, 0, NULL};
	for (int i = 0; i < strings->count; at += strings->lengths[i++] + 1)
	{
		if (strings->lengths[i] == 0)
			continue;
		last->gap = at - last->end;
		*++last = (Piece){at + strings->lengths[i], 0, NULL};
	}
	return last;
}

Size
symbols_encode(const SymbolEncoder *encoder, Strings *strings, char *out)
{
	Piece *lead = palloc((strings->count + 1) * sizeof(Piece));
	Piece *last = list_pieces(strings, lead);
	Piece *middle = lead + (last - lead) / 2; /* the last of the first half */
	char *second = out + 2 * (Size) middle->end;

	lead->output = out;
	encode_halves(encoder, strings->text, (Cursor){lead->gap, out, lead + 1},
	              (Cursor){middle->end + middle->gap, second, middle + 1}, last + 1);

	Piece *previous = lead;
	Size size = 0;

	for (int i = 0; i < strings->count; i++)
	{
		if (strings->lengths[i] == 0)
			continue;
		strings->lengths[i] = previous[1].output - (previous == middle ? second : previous->output);
		size += strings->lengths[i];
		previous++;
	}
	memmove(middle->output, second, size - (middle->output - out));
	pfree(lead);
	return size;
}

static void
count_codes(Trainer *trainer, const SymbolEncoder *encoder, Bytes text)
{
	int previous = -1;

	for (Size at = 0; at < text.size;)
	{
		uint32 match = longest_match(encoder, text.data + at);
		int literal = LITERAL + (uint8) text.data[at];
		int code = MATCH_CODE(match) == SYMBOL_ESCAPE ? literal : (int) MATCH_CODE(match);

		trainer->counts[code]++;
		if (previous >= 0)
		{
			int pair = previous * COUNTED_CODES + code;

			trainer->pairs[trainer->npairs] = pair;
			trainer->npairs += trainer->pair_counts[pair]++ == 0;
		}
		previous = code;
		at += MATCH_LENGTH(match);
	}
}

static Candidate
candidate_of(const SymbolTable *table, int code)
{
	if (code >= LITERAL)
		return (Candidate){code - LITERAL, 1, 0};
	return (Candidate){table->symbols[code], table->lengths[code], 0};
}

static void
propose(Trainer *trainer, Candidate candidate, uint32 count)
{
	/* A byte without a symbol costs two, and takes decoding off its fast path. */
	candidate.gain = count * (candidate.length == 1 ? 8 : candidate.length);
	trainer->candidates[trainer->ncandidates++] = candidate;
}

/* Turns the counts into candidates, and clears them. Pairs rarer than `threshold` are dropped. */
static void
propose_candidates(Trainer *trainer, const SymbolTable *table, uint32 threshold)
{
	trainer->ncandidates = 0;
	for (int code = 0; code < COUNTED_CODES; code++)
	{
		if (trainer->counts[code] > 0)
			propose(trainer, candidate_of(table, code), trainer->counts[code]);
		trainer->counts[code] = 0;
	}
	while (trainer->npairs > 0)
	{
		uint32 pair = trainer->pairs[--trainer->npairs];
		uint32 count = trainer->pair_counts[pair];
		Candidate first = candidate_of(table, (int) (pair / COUNTED_CODES));
		Candidate second = candidate_of(table, (int) (pair % COUNTED_CODES));

		trainer->pair_counts[pair] = 0;
		if (count < threshold || first.length == SYMBOL_MAX_LENGTH ||
		    (uint8) second.symbol == STRINGS_TERMINATOR)
			continue;
		first.symbol |= second.symbol << 8 * first.length;
		first.length = Min(first.length + second.length, SYMBOL_MAX_LENGTH);
		propose(trainer, first, count);
	}
}

static inline int
compare_symbols(const Candidate *a, const Candidate *b)
{
	if (a->symbol != b->symbol)
		return a->symbol < b->symbol ? -1 : 1;
	return (int) a->length - (int) b->length;
}

#define ST_SORT sort_by_symbol
#define ST_ELEMENT_TYPE Candidate
#define ST_COMPARE(a, b) compare_symbols(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

#define ST_SORT sort_by_gain
#define ST_ELEMENT_TYPE Candidate
#define ST_COMPARE(a, b) ((int) (b)->gain - (int) (a)->gain)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Adds up the gains of equal candidates, and puts the best first. */
static void
rank_candidates(Trainer *trainer)
{
	Candidate *candidates = trainer->candidates;
	int count = 0;

	sort_by_symbol(candidates, trainer->ncandidates);
	for (int i = 0; i < trainer->ncandidates; i++)
	{
		if (count > 0 && compare_symbols(&candidates[count - 1], &candidates[i]) == 0)
			candidates[count - 1].gain += candidates[i].gain;
		else
			candidates[count++] = candidates[i];
	}
	trainer->ncandidates = count;
	sort_by_gain(candidates, count);
}

/* False if a better symbol has its slot. */
static bool
add_symbol(SymbolEncoder *encoder, const Candidate *candidate, int code)
{
	Match match = MATCH(code, candidate->length);

	if (candidate->length >= MEDIUM_KEY)
	{
		SymbolSlot *slot = candidate->length >= LONG_KEY
		                       ? &encoder->long_slots[slot_number(candidate->symbol, LONG_KEY)]
		                       : &encoder->medium_slots[slot_number(candidate->symbol, MEDIUM_KEY)];

		if (slot->match != NO_MATCH)
			return false;
		*slot = (SymbolSlot){candidate->symbol, 64 - 8 * candidate->length, match};
	}
	else if (candidate->length == 1)
		encoder->singles[candidate->symbol] = match;
	encoder->table.symbols[code] = candidate->symbol;
	encoder->table.lengths[code] = candidate->length;
	return true;
}

static void
build_encoder(SymbolEncoder *encoder, const Candidate *candidates, int count)
{
	int codes = 0;

	memset(&encoder->table, 0, sizeof(SymbolTable));
	for (int i = 0; i < 1 << SLOT_BITS; i++)
		encoder->long_slots[i] = encoder->medium_slots[i] = FREE_SLOT;
	for (int i = 0; i < 256; i++)
		encoder->singles[i] = NO_MATCH;
	for (int i = 0; i < count && codes < SYMBOL_ESCAPE; i++)
		codes += add_symbol(encoder, &candidates[i], codes);

	for (Size second = 0; second < 256; second++)
		memcpy(&encoder->doubles[second * 256], encoder->singles, sizeof(encoder->singles));
	for (int code = 0; code < codes; code++)
		if (encoder->table.lengths[code] == 2)
			encoder->doubles[encoder->table.symbols[code]] = MATCH(code, 2);
}

SymbolEncoder *
symbols_train(const Strings *sample)
{
	SymbolEncoder *encoder = palloc(sizeof(SymbolEncoder));
	Trainer *trainer = palloc0(sizeof(Trainer));
	Size size = sample->size;

	Assert(size <= PG_UINT16_MAX);
	trainer->pairs = palloc((size + 1) * sizeof(uint32));
	trainer->candidates = palloc((size + COUNTED_CODES) * sizeof(Candidate));

	build_encoder(encoder, NULL, 0);
	for (int round = 1; round <= ROUNDS; round++)
	{
		/* Early rounds need only part of the sample; the last only weeds out unused symbols. */
		const char *text = sample->text;
		const char *end = text + Min(size, size * (round + 1) / ROUNDS);

		for (int i = 0; text < end; text += sample->lengths[i++] + 1)
			count_codes(trainer, encoder, (Bytes){text, sample->lengths[i]});
		propose_candidates(trainer, &encoder->table, round < ROUNDS ? 3 : PG_UINT32_MAX);
		rank_candidates(trainer);
		build_encoder(encoder, trainer->candidates, trainer->ncandidates);
	}
	pfree(trainer->candidates);
	pfree(trainer->pairs);
	pfree(trainer);
	return encoder;
}

const SymbolTable *
symbols_table(const SymbolEncoder *encoder)
{
	return &encoder->table;
}

bool
symbols_table_is_valid(const SymbolTable *table)
{
	uint8 longest = 0;

	for (Size code = 0; code < lengthof(table->lengths); code++)
		longest = Max(longest, table->lengths[code]);
	return longest <= SYMBOL_MAX_LENGTH && table->lengths[SYMBOL_ESCAPE] == 0;
}
