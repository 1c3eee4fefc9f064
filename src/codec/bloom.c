/*
 * Builds and probes the bloom filters of chunk groups.
 */
#include "codec/bloom.h"

#include "codec/segment_format.h"

#include "miscadmin.h"

/* About one probe in 200 is then a false hit. */
#define BITS_PER_VALUE 12

/* The bits that a value sets, and the offset of their block in a filter. */
static Size
locate_value(const ColumnType *type, Datum value, uint32 blocks, BloomBlock *bits)
{
	uint64 hash = column_type_hash(type, value);

	for (Size word = 0; word < lengthof(bits->words); word++)
		bits->words[word] = 1U << ((hash >> 5 * word) & 31);
	return ((hash >> 40) * blocks >> 24) * sizeof(BloomBlock);
}

uint32
bloom_encode(const ColumnType *type, const Values *values, uint32 group_rows, uint32 distinct,
             StringInfo out)
{
	uint32 blocks = Min(distinct, group_rows) * BITS_PER_VALUE / (8 * sizeof(BloomBlock)) + 1;
	Size size = blocks * sizeof(BloomBlock);

	for (uint32 first = 0; first < values->count; first += group_rows)
	{
		Values group = values_slice(values, first, group_rows);
		char *filter = memset(bytes_extend(out, size), 0, size);

		for (uint32 row = 0; row < group.count; row++)
		{
			BloomBlock bits;

			if (values_is_null(&group, row))
				continue;
			CHECK_FOR_INTERRUPTS();

			char *block = filter + locate_value(type, group.datums[row], blocks, &bits);

			for (Size at = 0; at < sizeof(bits); at += sizeof(uint64))
				bytes_store64(block + at,
				              bytes_load64(block + at) | bytes_load64((char *) &bits + at));
		}
	}
	return blocks;
}

bool
bloom_may_contain(const ColumnType *type, const Span *filter, Datum value)
{
	BloomBlock bits;
	Size offset = locate_value(type, value, filter->size / sizeof(BloomBlock), &bits);
	const char *block = span_bytes(filter, offset, sizeof(BloomBlock));
	uint32 missing = 0;

	for (Size word = 0; word < lengthof(bits.words); word++)
		missing |= bits.words[word] & ~bytes_load32(block + word * sizeof(uint32));
	return missing == 0;
}
