/*
 * Lowers ASCII eight bytes at a time, and other characters through a cache.
 */
#include "vector/case_map.h"

#include "mb/pg_wchar.h"
#include "utils/formatting.h"

#define CACHE_BITS 12
#define EACH_BYTE(byte) ((byte) *UINT64CONST(0x0101010101010101))

typedef struct Character
{
	uint32 bytes;
	char lower[4];
	int size; /* of `lower`; 0 if that is not to be used */
} Character;

struct CaseMap
{
	Oid collation;
	MemoryContext context;
	Character *cache; /* made at first use */
};

static bool
lowers_to(Oid collation, char *string, const char *expected)
{
	char *lower = str_tolower(string, strlen(string), collation);
	bool same = strcmp(lower, expected) == 0;

	pfree(lower);
	return same;
}

bool
case_map_suits(Oid collation)
{
	return lowers_to(collation, "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz");
}

CaseMap *
case_map_create(Oid collation)
{
	CaseMap *map = palloc(sizeof(CaseMap));

	*map = (CaseMap){.collation = collation, .context = CurrentMemoryContext};
	return map;
}

/* Following a word brings out a final sigma, and an accent that changes the I before it. */
static pg_noinline Character
learn_character(Oid collation, Bytes character)
{
	Character learnt = {.bytes = bytes_load_short(character)};
	char word[16];
	char expected[16];

	if (!pg_utf8_islegal((const uint8 *) character.data, (int) character.size))
		return learnt;

	char *lower = str_tolower(character.data, character.size, collation);
	Size size = strlen(lower);

	snprintf(word, sizeof(word), "AI%.*s", (int) character.size, character.data);
	snprintf(expected, sizeof(expected), "ai%s", lower);
	if (size <= sizeof(learnt.lower) && lowers_to(collation, word, expected))
		learnt.size = (int) size;
	memcpy(learnt.lower, lower, learnt.size);
	pfree(lower);
	return learnt;
}

static inline const Character *
find_character(CaseMap *map, Bytes character)
{
	uint32 bytes = bytes_load_short(character);

	if (unlikely(map->cache == NULL))
		map->cache = MemoryContextAllocZero(map->context, sizeof(Character) << CACHE_BITS);

	Character *cached = &map->cache[bytes * 0x9E3779B1U >> (32 - CACHE_BITS)];

	if (unlikely(cached->bytes != bytes))
		*cached = learn_character(map->collation, character);
	return cached;
}

/* Right for the bytes before the first that is not ASCII. */
static inline uint64
lower_word(uint64 word)
{
	uint64 from_a = word + EACH_BYTE(0x80 - 'A');
	uint64 past_z = word + EACH_BYTE(0x7F - 'Z');

	return word | (from_a & ~past_z & EACH_BYTE(0x80)) >> 2;
}

int64
case_map_lower(CaseMap *map, Bytes string, char *out)
{
	const char *end = string.data + string.size;
	char *next = out;

	for (const char *at = string.data; at < end;)
	{
		Size plain = Min(end - at, 8);
		uint64 word = plain == 8 ? bytes_load64(at) : bytes_load_short((Bytes){at, plain});
		uint64 high = word & EACH_BYTE(0x80);

		bytes_store64(next, lower_word(word));
		plain = high != 0 ? (Size) __builtin_ctzll(high) / 8 : plain;
		at += plain;
		next += plain;
		if (high == 0)
			continue;

		uint8 lead = *at;
		int size = 2 + (lead >= 0xE0) + (lead >= 0xF0);

		if (lead < 0xC0 || size > end - at || GetDatabaseEncoding() != PG_UTF8)
			return -1;

		const Character *character = find_character(map, (Bytes){at, size});

		if (character->size == 0)
			return -1;
		memcpy(next, character->lower, sizeof(character->lower));
		at += size;
		next += character->size;
	}
	return next - out;
}
