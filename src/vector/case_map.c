/*
 * Maps ASCII eight bytes at a time, and other characters through a cache.
 */
#include "vector/case_map.h"

#include "mb/pg_wchar.h"
#include "utils/formatting.h"

#define CACHE_BITS 12
#define EACH_BYTE(byte) ((byte) *UINT64CONST(0x0101010101010101))

typedef struct Character
{
	uint32 bytes;
	char mapped[4];
	int size; /* of `mapped`; 0 if that is not to be used */
} Character;

struct CaseMap
{
	Oid collation;
	LetterCase target;
	MemoryContext context;
	Character *cache; /* made at first use */
};

static const char *const alphabets[] = {
	[CASE_LOWER] = "abcdefghijklmnopqrstuvwxyz", [CASE_UPPER] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"};

static char *
map_by_server(const CaseMap *map, const char *string, Size size)
{
	return (map->target == CASE_LOWER ? str_tolower : str_toupper)(string, size, map->collation);
}

static bool
maps_to(const CaseMap *map, const char *string, const char *expected)
{
	char *mapped = map_by_server(map, string, strlen(string));
	bool same = strcmp(mapped, expected) == 0;

	pfree(mapped);
	return same;
}

bool
case_map_suits(Oid collation, LetterCase target)
{
	return maps_to(&(CaseMap){.collation = collation, .target = target}, alphabets[!target],
	               alphabets[target]);
}

CaseMap *
case_map_create(Oid collation, LetterCase target)
{
	CaseMap *map = palloc(sizeof(CaseMap));

	*map = (CaseMap){.collation = collation, .target = target, .context = CurrentMemoryContext};
	return map;
}

/* In capitals, Greek drops accents and adds others, and Lithuanian drops a combining dot. */
static bool
is_greek_or_accent(pg_wchar character)
{
	return (character >= 0x300 && character < 0x400) || (character >= 0x1F00 && character < 0x2000);
}

/* Following a word brings out a final sigma, and an accent that changes the I before it. */
static pg_noinline Character
learn_character(const CaseMap *map, Bytes character)
{
	const uint8 *bytes = (const uint8 *) character.data;
	bool upper = map->target == CASE_UPPER;
	Character learnt = {.bytes = bytes_load_short(character)};
	char word[16];
	char expected[16];

	if (!pg_utf8_islegal(bytes, (int) character.size) ||
	    (upper && is_greek_or_accent(utf8_to_unicode(bytes))))
		return learnt;

	char *mapped = map_by_server(map, character.data, character.size);
	Size size = strlen(mapped);

	snprintf(word, sizeof(word), "AI%.*s", (int) character.size, character.data);
	snprintf(expected, sizeof(expected), "%s%s", upper ? "AI" : "ai", mapped);
	if (size <= sizeof(learnt.mapped) && maps_to(map, word, expected))
		learnt.size = (int) size;
	memcpy(learnt.mapped, mapped, learnt.size);
	pfree(mapped);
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
		*cached = learn_character(map, character);
	return cached;
}

/* Right for the bytes before the first that is not ASCII. `a` is the first letter that changes. */
static inline uint64
map_word(uint64 word, char a)
{
	uint64 from_a = word + EACH_BYTE(0x80 - a);
	uint64 past_z = from_a - EACH_BYTE('z' - 'a' + 1);

	return word ^ (from_a & ~past_z & EACH_BYTE(0x80)) >> 2;
}

int64
case_map_apply(CaseMap *map, Bytes string, char *out)
{
	char a = alphabets[!map->target][0];
	const char *end = string.data + string.size;
	char *next = out;

	for (const char *at = string.data; at < end;)
	{
		Size plain = Min(end - at, 8);
		uint64 word = plain == 8 ? bytes_load64(at) : bytes_load_short((Bytes){at, plain});
		uint64 high = word & EACH_BYTE(0x80);

		bytes_store64(next, map_word(word, a));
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
		memcpy(next, character->mapped, sizeof(character->mapped));
		at += size;
		next += character->size;
	}
	return next - out;
}
