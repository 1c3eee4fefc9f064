/*
 * Lays out, forms, compares and takes apart the words that identify a group.
 */
#include "vector/group_keys.h"

#include "utils/uuid.h"

#define HASH_BITS 32

/* A numeric in a word: the top bit set, seven bits of scale, and the scaled value. */
#define SMALL_VALUE_BITS 56
#define SMALL_SCALE_MASK 0x7F

/* A string in a word is laid out alike, with its size for a scale. */
#define SMALL_STRING_SIZE (SMALL_VALUE_BITS / 8)

/* Hands out bits in the first word, from `first` on, that has room. */
typedef struct BitAllocator
{
	int first;
	int nwords;
	int *used;
} BitAllocator;

static BitField
allocate_bits(BitAllocator *allocator, int bits)
{
	int word = allocator->first;

	while (allocator->used[word] + bits > 64)
		word++;
	allocator->used[word] += bits;
	allocator->nwords = Max(allocator->nwords, word + 1);
	return (BitField){word, allocator->used[word] - bits};
}

static inline bool
is_kind(const GroupField *field, KeyKind kind)
{
	return field->column.type != NULL && field->column.type->kind == kind;
}

static inline bool
is_string(const GroupField *field)
{
	return is_kind(field, KEY_BYTES) || is_kind(field, KEY_PADDED);
}

static void
lay_out(GroupKeys *keys)
{
	BitAllocator allocator = {.used = palloc0((3 * keys->ncolumns + 1) * sizeof(int))};
	GroupField *fields = keys->fields;

	allocate_bits(&allocator, HASH_BITS);
	for (int c = 0; c < keys->nkeys; c++)
	{
		fields[c].null = allocate_bits(&allocator, 1);
		if (is_kind(&fields[c], KEY_INTEGER))
			fields[c].value = allocate_bits(&allocator, 8 * fields[c].column.length);
	}
	for (int c = 0; c < keys->nkeys; c++)
		if (is_kind(&fields[c], KEY_UUID))
		{
			fields[c].value = allocate_bits(&allocator, 64);
			allocate_bits(&allocator, 64);
		}
	keys->packed_words = allocator.first = allocator.nwords;
	for (int c = 0; c < keys->ncolumns; c++)
	{
		if (is_kind(&fields[c], KEY_INTEGER) || is_kind(&fields[c], KEY_UUID))
			continue;
		fields[c].value = allocate_bits(&allocator, 64);
		if (c < keys->nkeys)
			keys->loose[keys->nloose++] = &fields[c];
		else
			fields[c].null = allocate_bits(&allocator, 1);
		if (!fields[c].column.by_value)
			keys->references[keys->nreferences++] =
				(GroupReference){fields[c].value.word, fields[c].column.length};
	}
	keys->nwords = allocator.nwords;
	pfree(allocator.used);
}

GroupKeys *
group_keys_create(const GroupColumn *columns, int ncolumns)
{
	GroupKeys *keys = palloc0(sizeof(GroupKeys));

	keys->ncolumns = ncolumns;
	keys->fields = palloc0(ncolumns * sizeof(GroupField));
	keys->loose = palloc(ncolumns * sizeof(GroupField *));
	keys->references = palloc(ncolumns * sizeof(GroupReference));
	for (int c = 0; c < ncolumns; c++)
	{
		keys->fields[c].column = columns[c];
		keys->nkeys += columns[c].type != NULL;
	}
	lay_out(keys);
	keys->probes =
		palloc((Size) (keys->nkeys > 0 ? VECTOR_SIZE : 1) * keys->nwords * sizeof(uint64));
	return keys;
}

static inline int64
small_value(uint64 word)
{
	return (int64) vector_normalize_datum(word, SMALL_VALUE_BITS / 8);
}

static inline int
small_scale(uint64 word)
{
	return (int) (word >> SMALL_VALUE_BITS) & SMALL_SCALE_MASK;
}

static inline uint64
small_word(uint64 value, Size scale)
{
	return (scale | (SMALL_SCALE_MASK + 1)) << SMALL_VALUE_BITS | (value << 8 >> 8);
}

static inline uint64
string_word(Datum string)
{
	Bytes bytes = text_bytes(string, false);

	return bytes.size <= SMALL_STRING_SIZE ? small_word(bytes_load_short(bytes), bytes.size)
	                                       : string;
}

/* Turns a small string's word into a varlena with a short header. */
static inline Datum
unfold_string(uint64 word, uint64 *room)
{
	*room = word << 8;
	SET_VARSIZE_SHORT(room, VARHDRSZ_SHORT + small_scale(word));
	return PointerGetDatum(room);
}

static uint64
numeric_word(const Vector *vector, int row)
{
	int64 value = 0;
	int scale = vector->scale;
	bool scaled = vector->lanes == LANES_SCALED;

	if (scaled)
		value = vector->integers[vector_lane(vector, row)];
	else
		scaled = scaled_from_numeric(vector_datum(vector, row), &value, &scale);
	if (!scaled || small_value(value) != value || scale > SCALED_WIDE_MAX_DIGITS)
		return vector_datum(vector, row);
	return small_word(value, scale);
}

static void
pack_integers(const GroupField *field, const Vector *shared, const Selection *rows, uint64 *words,
              Size stride)
{
	const Vector vector = *shared; /* stores to the words cannot alias a copy */
	uint64 mask = PG_UINT64_MAX >> (64 - 8 * field->column.length);
	uint64 *out = words + field->value.word;
	int shift = field->value.shift;
	int count = rows->count;

	if (vector.form == VECTOR_FLAT && vector.nulls == NULL)
		for (int i = 0; i < count; i++)
			out[i * stride] |= (vector.datums[rows->rows[i]] & mask) << shift;
	else
		for (int i = 0; i < count; i++)
			out[i * stride] |= (vector.datums[vector_lane(&vector, rows->rows[i])] & mask &
			                    ((uint64) vector_is_null(&vector, rows->rows[i]) - 1))
			                   << shift;
}

static void
pack_uuids(const GroupField *field, const Vector *vector, const Selection *rows, uint64 *words,
           Size stride)
{
	uint64 *out = words + field->value.word;

	for (int i = 0; i < rows->count; i++)
		if (!vector_is_null(vector, rows->rows[i]))
			memcpy(out + i * stride,
			       DatumGetPointer(vector->datums[vector_lane(vector, rows->rows[i])]), UUID_LEN);
}

/* A small string's word, or else a positive hash. */
static inline uint64
string_digest(Datum string)
{
	Bytes bytes = text_bytes(string, false);

	if (bytes.size <= SMALL_STRING_SIZE)
		return small_word(bytes_load_short(bytes), bytes.size);
	return key_hash_bytes(bytes.data, bytes.size) >> 1 | 1;
}

/* For a key that is equal if its bytes are. Also mixes it into the rows' hashes. */
static void
pack_bytes(const GroupField *field, const Vector *shared, const Selection *rows, uint64 *words,
           Size stride, uint64 *restrict hashes)
{
	const Vector vector = *shared;
	KeyType *type = field->column.type;
	int count = rows->count;
	uint64 *digests = entry_cache_words(&type->hashes, shared, count, type->context);
	uint64 *out = words + field->value.word;

	for (int i = 0; i < count; i++)
	{
		if (vector_is_null(&vector, rows->rows[i]))
			continue;

		uint32 lane = vector_lane(&vector, rows->rows[i]);
		Datum string = vector.datums[lane];
		uint64 digest = digests != NULL ? digests[lane] : 0;

		if (digest == 0)
			digest = string_digest(string);
		if (digests != NULL)
			digests[lane] = digest;
		out[i * stride] = group_word_is_pointer(digest) ? string : digest;
		hashes[i] = key_hash_combine(hashes[i], digest);
	}
}

static void
pack_datums(const GroupField *field, const Vector *vector, const Selection *rows, uint64 *words,
            Size stride)
{
	bool numeric = is_kind(field, KEY_NUMERIC);
	bool string = is_kind(field, KEY_PADDED);
	uint64 *out = words + field->value.word;

	for (int i = 0; i < rows->count; i++)
	{
		int row = rows->rows[i];

		if (vector_is_null(vector, row))
			continue;
		if (numeric)
			out[i * stride] = numeric_word(vector, row);
		else if (string)
			out[i * stride] = string_word(vector->datums[vector_lane(vector, row)]);
		else if (vector->lanes == LANES_DATUM)
			out[i * stride] = vector->datums[vector_lane(vector, row)];
		else
			out[i * stride] = vector_datum(vector, row);
	}
}

static void
pack_nulls(const GroupField *field, const Vector *vector, const Selection *rows, uint64 *words,
           Size stride)
{
	uint64 *out = words + field->null.word;

	for (int i = 0; i < rows->count; i++)
		out[i * stride] |= (uint64) vector->nulls[rows->rows[i]] << field->null.shift;
}

void
group_keys_pack(GroupKeys *keys, const Vector *const *vectors, const Selection *rows,
                const uint64 **probes)
{
	uint64 hashes[VECTOR_SIZE];
	uint64 *words = keys->probes;
	Size stride = keys->nwords;
	int packed_words = keys->packed_words;
	int count = rows->count;

	Assert(keys->nkeys > 0 || count == 1);
	memset(words, 0, count * stride * sizeof(uint64));
	memset(hashes, 0, count * sizeof(uint64));
	for (int c = 0; c < keys->ncolumns; c++)
	{
		const GroupField *field = &keys->fields[c];

		if (vectors[c]->nulls != NULL)
			pack_nulls(field, vectors[c], rows, words, stride);
		if (is_kind(field, KEY_INTEGER))
			pack_integers(field, vectors[c], rows, words, stride);
		else if (is_kind(field, KEY_UUID))
			pack_uuids(field, vectors[c], rows, words, stride);
		else if (is_kind(field, KEY_BYTES))
			pack_bytes(field, vectors[c], rows, words, stride, hashes);
		else
		{
			pack_datums(field, vectors[c], rows, words, stride);
			if (c < keys->nkeys)
				key_hash_vector(field->column.type, vectors[c], rows, true, hashes);
		}
	}
	for (int i = 0; i < count; i++, words += stride)
	{
		uint64 hash = key_hash_combine(hashes[i], words[0]);

		for (int w = 1; w < packed_words; w++)
			hash = key_hash_combine(hash, words[w]);
		words[0] |= key_hash_word(hash) >> (64 - HASH_BITS);
		probes[i] = words;
	}
}

static void
unpack_integers(GroupField field, char *const *groups, const Selection *rows, VectorBuilder *out)
{
	int count = rows->count;

	for (int i = 0; i < count; i++)
	{
		int row = rows->rows[i];
		const uint64 *words = (const uint64 *) groups[row];

		out->datums[row] = vector_normalize_datum(words[field.value.word] >> field.value.shift,
		                                          field.column.length);
		if (unlikely(words[field.null.word] >> field.null.shift & 1))
			vector_builder_set_null(out, row);
	}
}

void
group_keys_unpack(const GroupKeys *keys, int column, char *const *groups, const Selection *rows,
                  VectorBuilder *out)
{
	const GroupField field = keys->fields[column];
	bool numeric = is_kind(&field, KEY_NUMERIC);
	uint64 *strings = is_string(&field) ? palloc(rows->count * sizeof(uint64)) : NULL;

	if (is_kind(&field, KEY_INTEGER))
	{
		unpack_integers(field, groups, rows, out);
		return;
	}
	for (int i = 0; i < rows->count; i++)
	{
		int row = rows->rows[i];
		const uint64 *words = (const uint64 *) groups[row];
		uint64 word = words[field.value.word];

		if (words[field.null.word] >> field.null.shift & 1)
			vector_builder_set_null(out, row);
		else if (is_kind(&field, KEY_UUID))
			vector_builder_set_datum(out, row, PointerGetDatum(&words[field.value.word]));
		else if (numeric && !group_word_is_pointer(word))
			vector_builder_set_scaled(out, row, small_value(word), small_scale(word));
		else if (strings != NULL && !group_word_is_pointer(word))
			vector_builder_set_datum(out, row, unfold_string(word, &strings[i]));
		else
			vector_builder_set_datum(out, row, word);
	}
}

static inline Datum
word_datum(const GroupField *field, uint64 word, uint64 *room)
{
	if (group_word_is_pointer(word))
		return word;
	if (is_kind(field, KEY_NUMERIC))
		return scaled_to_numeric(small_value(word), small_scale(word));
	return is_string(field) ? unfold_string(word, room) : word;
}

bool
group_keys_match_loose(const GroupKeys *keys, const uint64 *a, const uint64 *b)
{
	for (int k = 0; k < keys->nloose; k++)
	{
		const GroupField *field = keys->loose[k];
		uint64 left = a[field->value.word];
		uint64 right = b[field->value.word];
		uint64 room[2];

		/* The NULL bits are equal, so a NULL never gets past the first test. */
		if (left == right)
			continue;
		if (is_kind(field, KEY_BYTES)
		        ? !group_word_is_pointer(left) || !group_word_is_pointer(right) ||
		              !bytes_equal(text_bytes(left, false), text_bytes(right, false))
		        : !key_datums_equal(field->column.type, word_datum(field, left, &room[0]),
		                            word_datum(field, right, &room[1])))
			return false;
	}
	return true;
}
