/*
 * Tables of links. What is stored is each target's distance from its row, so the rows of a bulk
 * update, which are all the same distance from their targets, take a bit each.
 */
#include "mvcc/links.h"

#include "vector/simd.h"

#include "port/pg_bitutils.h"

/* A distance is read as one unaligned word, which must not reach past the table. */
#define READ_MARGIN sizeof(uint64)
#define MAX_DISTANCE_BITS (LINK_TARGET_BITS + 1)

static inline uint64
read_word(const char *bytes)
{
	uint64 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static inline void
add_bits(char *bytes, uint64 position, uint64 value)
{
	uint64 word = read_word(bytes + position / 8) | value << (position % 8);

	memcpy(bytes + position / 8, &word, sizeof(word));
}

/* Lays out the table that a header describes, and returns its size. */
static inline Size
describe(StoredLinks *links, const LinkHeader *header, const char *data)
{
	uint32 count = header->more + 1;
	Size bitset_bytes = (uint16) (header->last - header->first) / 8 + 1;
	Size row_bytes = Min(bitset_bytes, count * sizeof(uint16));

	*links = (StoredLinks){.count = count,
	                       .first = header->first,
	                       .last = header->last,
	                       .bits = header->bits,
	                       .least = (int64) read_word((const char *) header->least),
	                       .is_bitset = row_bytes == bitset_bytes};
	if (data != NULL)
	{
		links->rows = data + sizeof(LinkHeader);
		links->distances = links->rows + row_bytes;
	}
	return INTALIGN(sizeof(LinkHeader) + row_bytes + (Size) count * header->bits / 8 + READ_MARGIN);
}

bool
links_open(StoredLinks *links, const char *data, Size size)
{
	*links = (StoredLinks){0};
	return size == 0 ||
	       (size > sizeof(LinkHeader) && describe(links, (const LinkHeader *) data, data) == size &&
	        links->first <= links->last && links->bits <= MAX_DISTANCE_BITS);
}

SIMD_INLINE uint32
count_bits_body(const char *bytes, uint32 bits)
{
	uint64 rest = read_word(bytes + (Size) bits / 64 * 8) & ~(PG_UINT64_MAX << (bits % 64));
	uint32 count = __builtin_popcountll(rest);

	for (Size i = 0; i < bits / 64; i++)
		count += __builtin_popcountll(read_word(bytes + i * 8));
	return count;
}

static SIMD_KERNEL(uint32, count_bits, (const char *bytes, uint32 bits), (bytes, bits));

uint32
links_rank(const StoredLinks *links, uint32 offset)
{
	const uint16 *rows = (const uint16 *) links->rows;
	uint32 low = 0;
	uint32 high = links->count;

	if (offset <= links->first)
		return 0;
	if (offset > links->last)
		return links->count;
	if (links->is_bitset)
		return count_bits(links->rows, offset - links->first);
	while (low < high)
	{
		uint32 middle = (low + high) / 2;

		if (rows[middle] < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static inline bool
has_bit(const StoredLinks *links, uint32 offset)
{
	uint32 bit = offset - links->first;

	return links->rows[bit / 8] >> (bit % 8) & 1;
}

static inline RowNumber
target_at(const StoredLinks *links, uint32 index, uint32 offset)
{
	uint64 position = (uint64) index * links->bits;
	uint64 word = read_word(links->distances + position / 8) >> (position % 8);

	return link_target(offset + (uint64) links->least + (word & ~(PG_UINT64_MAX << links->bits)));
}

RowNumber
links_find(const StoredLinks *links, uint32 offset)
{
	if (links->count == 0 || offset < links->first || offset > links->last ||
	    (links->is_bitset && !has_bit(links, offset)))
		return ROW_NUMBER_END;

	uint32 index = links_rank(links, offset);

	if (index >= links->count ||
	    (!links->is_bitset && ((const uint16 *) links->rows)[index] != offset))
		return ROW_NUMBER_END;
	return target_at(links, index, offset);
}

static void
reserve(LinkList *list, uint32 count)
{
	if (count <= list->capacity)
		return;
	list->capacity = pg_nextpower2_32(count);
	list->items = list->items == NULL ? palloc(list->capacity * sizeof(uint64))
	                                  : repalloc(list->items, list->capacity * sizeof(uint64));
}

void
links_load(LinkList *list, const StoredLinks *links, uint32 first, uint32 end)
{
	uint32 index = links_rank(links, first);
	uint32 stop = links_rank(links, end);
	uint32 offset = Max(first, links->first);

	stop = Min(stop, links->count);
	reserve(list, list->count + stop);
	for (; index < stop; index++, offset++)
	{
		if (!links->is_bitset)
			offset = ((const uint16 *) links->rows)[index];
		while (links->is_bitset && offset < links->last && !has_bit(links, offset))
			offset++;
		list->items[list->count++] =
			(uint64) offset << LINK_TARGET_BITS | target_at(links, index, offset);
	}
}

static uint32
list_rank(const LinkList *list, uint32 offset)
{
	uint32 low = 0;
	uint32 high = list->count;

	/* New versions come in order. */
	if (high == 0 || link_offset(list->items[high - 1]) < offset)
		return high;
	while (low < high)
	{
		uint32 middle = (low + high) / 2;

		if (link_offset(list->items[middle]) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Replaces the links of the rows [first, end) by room for `count`, and returns where that is. */
static uint32
make_room(LinkList *list, uint32 first, uint32 end, uint32 count)
{
	uint32 from = list_rank(list, first);
	uint32 to = from;

	while (to < list->count && link_offset(list->items[to]) < end)
		to++;
	reserve(list, list->count - (to - from) + count);
	if (from + count != to)
		memmove(&list->items[from + count], &list->items[to], (list->count - to) * sizeof(uint64));
	list->count += count - (to - from);
	return from;
}

void
links_put(LinkList *list, uint32 first, uint32 end, RowNumber target)
{
	Assert(first < end && end <= WINDOW_ROWS && target + (end - first) <= ROW_NUMBER_END);

	uint32 index = make_room(list, first, end, end - first);

	for (uint32 offset = first; offset < end; offset++)
		list->items[index++] = (uint64) offset << LINK_TARGET_BITS | target++;
}

void
links_remove(LinkList *list, uint32 first, uint32 end)
{
	make_room(list, first, end, 0);
}

static inline int64
distance(uint64 item)
{
	return (int64) link_target(item) - link_offset(item);
}

static LinkHeader
make_header(const LinkList *list)
{
	int64 least = PG_INT64_MAX;
	int64 most = PG_INT64_MIN;

	for (uint32 i = 0; i < list->count; i++)
	{
		least = Min(least, distance(list->items[i]));
		most = Max(most, distance(list->items[i]));
	}
	return (LinkHeader){.least = {(uint32) least, (uint64) least >> 32},
	                    .first = link_offset(list->items[0]),
	                    .last = link_offset(list->items[list->count - 1]),
	                    .more = list->count - 1,
	                    .bits = most == least ? 0 : pg_leftmost_one_pos64(most - least) + 1};
}

Size
links_write(const LinkList *list, char *out)
{
	if (list->count == 0)
		return 0;

	LinkHeader header = make_header(list);
	StoredLinks links;
	Size size = describe(&links, &header, out);

	if (out == NULL)
		return size;
	memcpy(out, &header, sizeof(header));
	for (uint32 i = 0; i < list->count; i++)
	{
		uint32 offset = link_offset(list->items[i]);
		uint32 bit = offset - links.first;

		if (links.is_bitset)
			((uint8 *) links.rows)[bit / 8] |= 1 << (bit % 8);
		else
			((uint16 *) links.rows)[i] = offset;
		add_bits((char *) links.distances, (uint64) i * links.bits,
		         distance(list->items[i]) - links.least);
	}
	return size;
}
