/*
 * Turns keys from small domains into array indexes.
 */
#include "vector/group_codes.h"

#include "vector/arena.h"
#include "vector/lanes.h"
#include "vector/select.h"
#include "vector/simd.h"

#define MAX_ENTRIES (1 << 20)
#define FIRST_CREDIT 4096
/* Clearing this many entries is cheap beside the lookup that each row may save. */
#define CREDIT_PER_ROW 16

/* A hashed array is at most half full. An entry and its number take three words. */
#define MIN_HASHED_BITS 12
#define HASHED_ENTRY_WORDS 3
#define MAX_HASHED_NUMBERS ((int128) PG_INT64_MAX)
#define MAX_HASHED_DOMAIN PG_INT32_MAX
#define PAUSE_PER_WASTED_ROW 8

/* If fewer than one row in this many is selected, the others get no digits. */
#define SPARSE_ROWS 8

typedef enum DomainKind
{
	DOMAIN_NONE,
	DOMAIN_DICTIONARY,
	DOMAIN_RANGE,
	DOMAIN_CONSTANT /* which cannot be recognized in the next batch */
} DomainKind;

/* A key's digit is its code or its distance from `low`, and one past `high` for NULL. */
typedef struct KeyDomain
{
	DomainKind kind;
	uint64 identity; /* the dictionary's ID, or the scale of a range */
	int128 low;
	int128 high;
} KeyDomain;

typedef enum Widening
{
	WIDEN_DOUBLE,
	WIDEN_JOIN,
	WIDEN_NOT
} Widening;

void
group_codes_init(GroupCodes *codes, const GroupKeys *keys, Size limit)
{
	*codes = (GroupCodes){.keys = keys,
	                      .context = CurrentMemoryContext,
	                      .domains = palloc0(keys->nkeys * sizeof(KeyDomain)),
	                      .wanted = palloc(keys->nkeys * sizeof(KeyDomain)),
	                      .trial = palloc(keys->nkeys * sizeof(KeyDomain)),
	                      .max_entries = (int64) Min(limit / sizeof(uint32), MAX_ENTRIES),
	                      .credit = FIRST_CREDIT};
}

void
group_codes_forget(GroupCodes *codes)
{
	memset(codes->domains, 0, codes->keys->nkeys * sizeof(KeyDomain));
}

void
group_codes_release(GroupCodes *codes)
{
	if (codes->entries != NULL)
		arena_free_pages(codes->entries);
	codes->entries = NULL;
	codes->numbers = NULL;
	codes->capacity = 0;
	group_codes_forget(codes);
}

static KeyDomain
vector_domain(const KeyType *type, const Vector *vector, const Selection *rows)
{
	Selection present;

	if (vector->form == VECTOR_DICTIONARY)
		return (KeyDomain){DOMAIN_DICTIONARY, vector->dictionary_id, 0,
		                   vector->dictionary_size - 1};
	if (type->kind != KEY_INTEGER && vector->lanes != LANES_SCALED)
		return (KeyDomain){.kind = vector->form == VECTOR_CONSTANT ? DOMAIN_CONSTANT : DOMAIN_NONE};
	if (!vector->has_range || vector->form == VECTOR_CONSTANT)
		rows = select_not_null(vector, rows, &present);
	if (rows->count == 0)
		return (KeyDomain){.kind = DOMAIN_CONSTANT};

	LaneRange range = lanes_range(vector, rows);

	if (range.min > range.max)
		return (KeyDomain){.kind = DOMAIN_CONSTANT};
	return (KeyDomain){DOMAIN_RANGE, vector->lanes == LANES_SCALED ? vector->scale : 0, range.min,
	                   range.max};
}

static inline bool
domains_are_alike(const KeyDomain *a, const KeyDomain *b)
{
	return a->kind == b->kind && a->identity == b->identity && a->kind != DOMAIN_CONSTANT;
}

static inline int128
domain_size(const KeyDomain *domain)
{
	return domain->high - domain->low + 2;
}

/* Ranges grow ahead of the values, so that creeping keys seldom clear the entries. */
static KeyDomain
widen_domain(const KeyDomain *old, KeyDomain wanted, Widening widening)
{
	if (widening == WIDEN_NOT || !domains_are_alike(old, &wanted))
		return wanted;

	int128 margin = widening == WIDEN_DOUBLE ? domain_size(old) : 0;

	wanted.low = wanted.low < old->low ? Min(wanted.low, old->low - margin) : old->low;
	wanted.high = wanted.high > old->high ? Max(wanted.high, old->high + margin) : old->high;
	return wanted;
}

/* The numbers that codes->trial has after the first widening that leaves at most `most`, or 0. */
static int64
try_domains(GroupCodes *codes, int128 most)
{
	for (Widening widening = WIDEN_DOUBLE; widening <= WIDEN_NOT; widening++)
	{
		int128 numbers = 1;

		for (int k = 0; k < codes->keys->nkeys && numbers <= most; k++)
		{
			codes->trial[k] = widen_domain(&codes->domains[k], codes->wanted[k], widening);

			int128 size = domain_size(&codes->trial[k]);

			numbers = size <= MAX_HASHED_DOMAIN ? numbers * size : most + 1;
		}
		if (numbers <= most)
			return (int64) numbers;
	}
	return 0;
}

static bool
clear_entries(GroupCodes *codes, int64 words)
{
	if (words > codes->credit)
		return false;
	if (words > codes->capacity)
	{
		if (codes->entries != NULL)
			arena_free_pages(codes->entries);
		codes->entries = arena_allocate_pages(codes->context, words * sizeof(uint32));
		codes->capacity = words;
	}
	codes->credit -= words;
	memset(codes->entries, 0, words * sizeof(uint32));
	codes->numbers = NULL;
	return true;
}

static inline int64
hashed_words(int bits)
{
	return (int64) HASHED_ENTRY_WORDS << bits;
}

static bool
clear_hashed(GroupCodes *codes, int bits)
{
	if (!clear_entries(codes, hashed_words(bits)))
		return false;
	codes->numbers = (uint64 *) (codes->entries + ((Size) 1 << bits));
	codes->bits = bits;
	codes->used = codes->served = 0;
	return true;
}

/* Starts a hashed array over, unless most of the last one's rows had to be looked up anyway. */
static bool
renew_hashed(GroupCodes *codes)
{
	bool sparsely_used = codes->used < ((int64) 1 << codes->bits) / 16;

	if (2 * codes->used <= codes->served)
		return clear_hashed(codes, Max(codes->bits - sparsely_used, MIN_HASHED_BITS));
	codes->pause = codes->served * PAUSE_PER_WASTED_ROW;
	codes->used = codes->served = 0;
	group_codes_forget(codes);
	return false;
}

static bool
change_domains(GroupCodes *codes)
{
	int64 entries = try_domains(codes, codes->max_entries);

	if (entries > 0 ? !clear_entries(codes, entries)
	                : codes->keys->nloose == 0 || codes->pause > 0 ||
	                      try_domains(codes, MAX_HASHED_NUMBERS) == 0 || !renew_hashed(codes))
		return false;
	memcpy(codes->domains, codes->trial, codes->keys->nkeys * sizeof(KeyDomain));
	return true;
}

static bool
make_hashed_room(GroupCodes *codes, int rows)
{
	if (2 * (codes->used + rows) <= (int64) 1 << codes->bits)
		return true;
	if (hashed_words(codes->bits + 2) <= codes->max_entries)
		return clear_hashed(codes, codes->bits + 2);
	return renew_hashed(codes);
}

/* Appends one key's digit to each row's number. */
SIMD_INLINE void
append_digits_body(const KeyDomain *domain, const Vector *vector, const Selection *selection,
                   uint32 *restrict out)
{
	uint32 digits[VECTOR_SIZE];
	const uint16 *rows = selection->rows;
	const uint32 *codes = vector->codes;
	const int64 *values = vector->integers;
	int count = selection->count;
	int size = rows[count - 1] + 1;
	uint32 radix = (uint32) domain_size(domain);
	uint32 low = (uint32) domain->low;

	if (count * SPARSE_ROWS < size && domain->kind != DOMAIN_CONSTANT)
	{
		for (int i = 0; i < count; i++)
		{
			uint32 lane = vector_lane(vector, rows[i]);
			uint32 digit = domain->kind == DOMAIN_RANGE ? (uint32) values[lane] - low : lane;

			out[i] = out[i] * radix + (vector_is_null(vector, rows[i]) ? radix - 1 : digit);
		}
		return;
	}
	if (domain->kind == DOMAIN_DICTIONARY)
		memcpy(digits, codes, size * sizeof(uint32));
	else if (domain->kind == DOMAIN_RANGE && vector->form == VECTOR_FLAT)
		for (int row = 0; row < size; row++)
			digits[row] = (uint32) values[row] - low;
	else
		for (int row = 0; row < size; row++)
			digits[row] = domain->kind == DOMAIN_RANGE ? (uint32) values[0] - low : 0;
	if (vector->nulls != NULL)
		for (int row = 0; row < size; row++)
			digits[row] = ((const uint8 *) vector->nulls)[row] ? radix - 1 : digits[row];
	if (size == count)
		for (int i = 0; i < count; i++)
			out[i] = out[i] * radix + digits[i];
	else
		for (int i = 0; i < count; i++)
			out[i] = out[i] * radix + digits[rows[i]];
}

static SIMD_KERNEL(void, append_digits,
                   (const KeyDomain *domain, const Vector *vector, const Selection *selection,
                    uint32 *out),
                   (domain, vector, selection, out));

static void
find_hashed(GroupCodes *codes, const Vector *const *vectors, const Selection *rows,
            uint32 *restrict out)
{
	uint64 numbers[VECTOR_SIZE];
	uint64 *slots = codes->numbers;
	uint32 mask = (1U << codes->bits) - 1;
	int shift = 64 - codes->bits;
	int count = rows->count;
	int added = 0;

	memset(numbers, 0, count * sizeof(uint64));
	for (int k = 0; k < codes->keys->nkeys; k++)
	{
		uint64 radix = (uint64) domain_size(&codes->domains[k]);

		memset(out, 0, count * sizeof(uint32));
		append_digits(&codes->domains[k], vectors[k], rows, out);
		for (int i = 0; i < count; i++)
			numbers[i] = numbers[i] * radix + out[i];
	}
	for (int i = 0; i < count; i++)
	{
		out[i] = (uint32) (key_hash_word(++numbers[i]) >> shift);
		__builtin_prefetch(&slots[out[i]]);
	}
	for (int i = 0; i < count; i++)
	{
		uint32 place = out[i];

		while (slots[place] != numbers[i] && slots[place] != 0)
			place = (place + 1) & mask;
		added += slots[place] == 0;
		slots[place] = numbers[i];
		out[i] = place;
	}
	codes->used += added;
	codes->served += count;
}

bool
group_codes_compute(GroupCodes *codes, const Vector *const *vectors, const Selection *rows,
                    uint32 *out)
{
	const GroupKeys *keys = codes->keys;
	bool covered = true;
	int64 largest = keys->nloose > 0 ? MAX_HASHED_DOMAIN : codes->max_entries;

	codes->credit = Min(codes->credit + (int64) rows->count * CREDIT_PER_ROW, codes->max_entries);
	codes->pause = Max(codes->pause - rows->count, 0);
	for (int k = 0; k < keys->nkeys; k++)
	{
		const KeyDomain *old = &codes->domains[k];
		KeyDomain wanted = vector_domain(keys->fields[k].column.type, vectors[k], rows);

		if (wanted.kind == DOMAIN_NONE || domain_size(&wanted) > largest)
			return false;
		covered &=
			domains_are_alike(old, &wanted) && wanted.low >= old->low && wanted.high <= old->high;
		codes->wanted[k] = wanted;
	}
	if (!covered && !change_domains(codes))
		return false;
	if (codes->numbers != NULL)
	{
		if (!make_hashed_room(codes, rows->count))
			return false;
		find_hashed(codes, vectors, rows, out);
		return true;
	}
	memset(out, 0, rows->count * sizeof(uint32));
	for (int k = 0; k < keys->nkeys; k++)
		append_digits(&codes->domains[k], vectors[k], rows, out);
	return true;
}
