/*
 * Hashing and equality of grouping and join keys.
 */
#include "vector/hash.h"

#include "vector/scaled.h"

#include <math.h>

#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#define NULL_HASH UINT64CONST(0x5BD1E9955BD1E995)
#define NAN_WORD UINT64CONST(0x7FF8000000000000)

#define CACHE_MAX_ENTRIES (1 << 17)
/* Clearing this many entries costs about as much as hashing one row. */
#define CACHE_ENTRIES_PER_ROW 16

/*
 * A numeric hashes as its value modulo a prime. Ten has an inverse there, so the scale drops out
 * with one multiplication instead of a search for trailing zeros.
 */
#define PRIME ((UINT64CONST(1) << 61) - 1)
#define INVERSE_OF_TEN ((9 * (uint128) PRIME + 1) / 10)

static KeyKind
key_kind(Oid function, Oid collation, bool right)
{
	switch (function)
	{
		case F_BOOLEQ:
		case F_CHAREQ:
		case F_INT2EQ:
		case F_INT24EQ:
		case F_INT28EQ:
		case F_INT42EQ:
		case F_INT4EQ:
		case F_INT48EQ:
		case F_INT82EQ:
		case F_INT84EQ:
		case F_INT8EQ:
		case F_OIDEQ:
		case F_ENUM_EQ:
		case F_DATE_EQ:
		case F_TIME_EQ:
		case F_TIMESTAMP_EQ:
		case F_TIMESTAMPTZ_EQ:
			return KEY_INTEGER;
		case F_FLOAT4EQ:
			return KEY_FLOAT4;
		case F_FLOAT8EQ:
			return KEY_FLOAT8;
		case F_FLOAT48EQ:
			return right ? KEY_FLOAT8 : KEY_FLOAT4;
		case F_FLOAT84EQ:
			return right ? KEY_FLOAT4 : KEY_FLOAT8;
		case F_NUMERIC_EQ:
			return KEY_NUMERIC;
		case F_BYTEAEQ:
			return KEY_BYTES;
		case F_TEXTEQ:
		case F_BPCHAREQ:
			/* Without a collation the type's functions raise the error that is due. */
			if (!OidIsValid(collation) || !get_collation_isdeterministic(collation))
				return KEY_OTHER;
			return function == F_TEXTEQ ? KEY_BYTES : KEY_PADDED;
		case F_UUID_EQ:
			return KEY_UUID;
		default:
			return KEY_OTHER;
	}
}

KeyType *
key_type_create(Oid equality, Oid collation, bool right)
{
	KeyType *type = palloc0(sizeof(KeyType));
	Oid function = get_opcode(equality);
	Oid left_hash;
	Oid right_hash;

	if (!get_op_hash_functions(equality, &left_hash, &right_hash))
		elog(ERROR, "operator %u has no hash function", equality);
	type->kind = key_kind(function, collation, right);
	type->collation = collation;
	type->context = CurrentMemoryContext;
	fmgr_info(function, &type->equal);
	fmgr_info(right ? right_hash : left_hash, &type->hash);
	return type;
}

uint64 *
entry_cache_words(EntryCache *cache, const Vector *vector, int rows, MemoryContext context)
{
	uint32 size = vector->dictionary_size;

	if (vector->form != VECTOR_DICTIONARY || size > CACHE_MAX_ENTRIES)
		return NULL;
	if (cache->dictionary_id != vector->dictionary_id)
	{
		cache->dictionary_id = vector->dictionary_id;
		cache->rows_seen = 0;
		cache->ready = false;
	}
	if (cache->ready)
		return cache->words;

	cache->rows_seen += rows;
	if (cache->rows_seen * CACHE_ENTRIES_PER_ROW < size)
		return NULL;
	if (cache->capacity < size)
	{
		if (cache->words != NULL)
			pfree(cache->words);
		cache->words = MemoryContextAlloc(context, size * sizeof(uint64));
		cache->capacity = size;
	}
	memset(cache->words, 0, size * sizeof(uint64));
	cache->ready = true;
	return cache->words;
}

static inline uint64
fold_product(uint64 a, uint64 b)
{
	uint128 product = (uint128) a * b;

	return (uint64) product ^ (uint64) (product >> 64);
}

/* The state is added back in so that no block can erase what came before it. */
static inline uint64
absorb_block(uint64 state, uint64 a, uint64 b)
{
	return state + b + fold_product(a ^ UINT64CONST(0xC2B2AE3D27D4EB4F), b ^ state);
}

uint64
key_hash_bytes(const char *bytes, Size length)
{
	uint64 state = (length + 1) * UINT64CONST(0x9E3779B97F4A7C15);
	const char *end = bytes + length;

	/* The last loads overlap the earlier ones rather than read past the end. */
	if (length > 16)
	{
		for (; end - bytes > 16; bytes += 16)
			state = absorb_block(state, bytes_load64(bytes), bytes_load64(bytes + 8));
		state = absorb_block(state, bytes_load64(end - 16), bytes_load64(end - 8));
	}
	else if (length >= 8)
		state = absorb_block(state, bytes_load64(bytes), bytes_load64(end - 8));
	else
		state ^= bytes_load_short((Bytes){bytes, length});
	return key_hash_word(state);
}

static inline uint64
multiply_modulo(uint64 a, uint64 b)
{
	uint128 product = (uint128) a * b;
	uint64 sum = ((uint64) product & PRIME) + (uint64) (product >> 61);

	sum = (sum & PRIME) + (sum >> 61);
	return sum >= PRIME ? sum - PRIME : sum;
}

static uint64
hash_scaled(int128 value, int scale)
{
	static uint64 inverse_powers[SCALED_WIDE_MAX_DIGITS + 1];
	uint128 magnitude = value < 0 ? -(uint128) value : (uint128) value;

	if (unlikely(inverse_powers[0] == 0))
	{
		inverse_powers[0] = 1;
		for (int i = 1; i <= SCALED_WIDE_MAX_DIGITS; i++)
			inverse_powers[i] = multiply_modulo(inverse_powers[i - 1], INVERSE_OF_TEN);
	}
	if (magnitude >> 63 != 0)
		magnitude %= PRIME;

	uint64 residue = multiply_modulo((uint64) magnitude, inverse_powers[scale]);

	return key_hash_word(value < 0 ? -residue : residue);
}

static uint64
hash_numeric_datum(Datum numeric)
{
	int128 value;
	int scale;

	if (scaled_wide_from_numeric(numeric, &value, &scale) ||
	    scaled_wide_from_numeric(DirectFunctionCall1(numeric_trim_scale, numeric), &value, &scale))
		return hash_scaled(value, scale);
	return key_hash_word(DatumGetUInt32(DirectFunctionCall1(hash_numeric, numeric)));
}

static inline uint64
float_word(double value)
{
	uint64 word;

	if (isnan(value))
		return NAN_WORD;
	if (value == 0)
		return 0;
	memcpy(&word, &value, sizeof(word));
	return word;
}

uint64
key_word(const KeyType *type, Datum value)
{
	if (type->kind == KEY_INTEGER)
		return value;
	return float_word(type->kind == KEY_FLOAT4 ? DatumGetFloat4(value) : DatumGetFloat8(value));
}

void
key_words(const KeyType *type, const Vector *vector, const Selection *rows, uint64 *words)
{
	int count = rows->count;

	if (vector->form == VECTOR_FLAT && count > 0 && rows->rows[count - 1] == count - 1)
		memcpy(words, vector->datums, count * sizeof(uint64));
	else
		for (int i = 0; i < count; i++)
			words[i] = vector->datums[vector_lane(vector, rows->rows[i])];
	if (type->kind != KEY_INTEGER)
		for (int i = 0; i < count; i++)
			words[i] = key_word(type, words[i]);
}

uint64
key_hash_datum(KeyType *type, Datum value)
{
	switch (type->kind)
	{
		case KEY_BYTES:
		case KEY_PADDED:
		{
			Bytes string = text_bytes(value, type->kind == KEY_PADDED);

			return key_hash_bytes(string.data, string.size);
		}
		case KEY_UUID:
			return key_hash_bytes(DatumGetPointer(value), UUID_LEN);
		case KEY_NUMERIC:
			return hash_numeric_datum(value);
		case KEY_OTHER:
			return key_hash_word(
				DatumGetUInt32(FunctionCall1Coll(&type->hash, type->collation, value)));
		default:
			return key_hash_word(key_word(type, value));
	}
}

static inline int128
scaled_lane(const Vector *vector, int row)
{
	uint32 lane = vector_lane(vector, row);

	return vector->lanes == LANES_SCALED ? vector->integers[lane] : vector->wide[lane];
}

static inline uint64
hash_row(KeyType *type, const Vector *vector, int row)
{
	if (vector->lanes == LANES_DATUM)
		return key_hash_datum(type, vector->datums[vector_lane(vector, row)]);

	int128 value = scaled_lane(vector, row);

	/* Past the digits that a numeric Datum is split into, hash as that Datum would. */
	if (vector->scale > SCALED_WIDE_MAX_DIGITS || value != (int64) value)
		return hash_numeric_datum(vector_datum(vector, row));
	return hash_scaled(value, vector->scale);
}

static void
hash_values(KeyType *type, const Vector *vector, const Selection *rows, uint64 *hashes)
{
	uint64 constant = 0;
	uint64 *cached = vector->form == VECTOR_CONSTANT
	                     ? &constant
	                     : entry_cache_words(&type->hashes, vector, rows->count, type->context);

	for (int i = 0; i < rows->count; i++)
	{
		int row = rows->rows[i];

		if (vector_is_null(vector, row))
			hashes[i] = NULL_HASH;
		else if (cached == NULL)
			hashes[i] = hash_row(type, vector, row);
		else
		{
			uint64 *entry = &cached[vector_lane(vector, row)];

			if (*entry == 0)
				*entry = hash_row(type, vector, row);
			hashes[i] = *entry;
		}
	}
}

static void
hash_words(KeyType *type, const Vector *vector, const Selection *rows, uint64 *hashes)
{
	int count = rows->count;

	key_words(type, vector, rows, hashes);
	for (int i = 0; i < count; i++)
		hashes[i] = key_hash_word(hashes[i]);
	if (vector->nulls != NULL)
		for (int i = 0; i < count; i++)
			hashes[i] = vector->nulls[rows->rows[i]] ? NULL_HASH : hashes[i];
}

void
key_hash_vector(KeyType *type, const Vector *vector, const Selection *rows, bool combine,
                uint64 *hashes)
{
	uint64 column[VECTOR_SIZE];
	uint64 *out = combine ? column : hashes;

	if (key_has_word(type))
		hash_words(type, vector, rows, out);
	else
		hash_values(type, vector, rows, out);
	if (combine)
		for (int i = 0; i < rows->count; i++)
			hashes[i] = key_hash_combine(hashes[i], column[i]);
}

bool
key_datums_equal(KeyType *type, Datum left, Datum right)
{
	switch (type->kind)
	{
		case KEY_INTEGER:
			return left == right;
		case KEY_BYTES:
			return bytes_equal(text_bytes(left, false), text_bytes(right, false));
		case KEY_PADDED:
			return bytes_equal(text_bytes(left, true), text_bytes(right, true));
		case KEY_UUID:
			return memcmp(DatumGetPointer(left), DatumGetPointer(right), UUID_LEN) == 0;
		default:
			return DatumGetBool(FunctionCall2Coll(&type->equal, type->collation, left, right));
	}
}
