/*
 * Owning CRoaring's bitmaps, and reading their portable format in place.
 */
#include "storage/bitmap.h"

#include "vector/bits.h"

/* How many elements a guess may be off. */
#define GUESS_MARGIN 40

#define COOKIE_WITHOUT_RUNS 12346
#define COOKIE_WITH_RUNS 12347
#define MIN_OFFSET_TABLE 4
#define MAX_ARRAY_VALUES 4096

/* What precedes the values, or the runs, in a bitmap of one container. */
#define ARRAY_HEADER_BYTES 16
#define RUNS_HEADER_BYTES 11

static void
free_bitmap(void *bitmap)
{
	roaring_bitmap_free(bitmap);
}

roaring_bitmap_t *
bitmap_create(void)
{
	MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));
	roaring_bitmap_t *bitmap = roaring_bitmap_create();

	if (bitmap == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	*callback = (MemoryContextCallback){.func = free_bitmap, .arg = bitmap};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	return bitmap;
}

Size
bitmap_size(roaring_bitmap_t *bitmap)
{
	if (roaring_bitmap_is_empty(bitmap))
		return 0;
	roaring_bitmap_run_optimize(bitmap);
	return roaring_bitmap_portable_size_in_bytes(bitmap);
}

static char *
put16(char *out, uint16 value)
{
	memcpy(out, &value, sizeof(value));
	return out + sizeof(value);
}

static void
write_runs(const uint32 *values, uint32 count, uint32 runs, char *out)
{
	out = put16(put16(out, COOKIE_WITH_RUNS), 0);
	*out++ = 1; /* the first container holds runs */
	out = put16(put16(put16(out, 0), count - 1), runs);
	for (uint32 start = 0, end = 1; start < count; start = end++)
	{
		while (end < count && values[end] == values[end - 1] + 1)
			end++;
		out = put16(put16(out, values[start]), end - start - 1);
	}
}

/*
 * CRoaring weighs an array against runs without their headers, of which an array's is the longer,
 * and on a tie keeps whichever form it happens to have.
 */
Size
bitmap_write_smallest(roaring_bitmap_t *bitmap, char *out)
{
	Size size = bitmap_size(bitmap);
	uint64 count = roaring_bitmap_get_cardinality(bitmap);

	Assert(count == 0 || roaring_bitmap_maximum(bitmap) < CONTAINER_VALUES);
	if (count > 0 && count <= MAX_ARRAY_VALUES && size == ARRAY_HEADER_BYTES + count * 2)
	{
		uint32 values[MAX_ARRAY_VALUES];
		Size runs = 1;

		roaring_bitmap_to_uint32_array(bitmap, values);
		for (uint32 i = 1; i < count; i++)
			runs += values[i] != values[i - 1] + 1;
		if (RUNS_HEADER_BYTES + runs * 4 < size)
		{
			if (out != NULL)
				write_runs(values, count, runs, out);
			return RUNS_HEADER_BYTES + runs * 4;
		}
	}
	if (out != NULL && size > 0)
		roaring_bitmap_portable_serialize(bitmap, out);
	return size;
}

/* Describes the container whose data starts at `*offset`, and steps over it. */
static bool
parse_container(const uint8 *data, Size size, Size *offset, bool runs, Container *container)
{
	Size length = CONTAINER_VALUES / 8;

	container->kind = CONTAINER_BITSET;
	if (runs)
	{
		if (*offset + 2 > size)
			return false;
		container->kind = CONTAINER_RUNS;
		container->count = bitmap_read16(data + *offset, 0);
		*offset += 2;
		length = (Size) container->count * 4;
	}
	else if (container->count <= MAX_ARRAY_VALUES)
	{
		container->kind = CONTAINER_ARRAY;
		length = (Size) container->count * 2;
	}
	container->data = data + *offset;
	*offset += length;
	return *offset <= size;
}

int
bitmap_parse(const void *bytes, Size size, Container *containers, int limit)
{
	const uint8 *data = bytes;

	if (size < 8)
		return -1;

	bool has_runs = bitmap_read16(data, 0) == COOKIE_WITH_RUNS;
	Size count = has_runs ? bitmap_read16(data, 1) + 1 : bitmap_read16(data, 2);
	Size keys = has_runs ? 4 + (count + 7) / 8 : 8;
	Size offset = keys + count * (has_runs && count < MIN_OFFSET_TABLE ? 4 : 8);

	if ((!has_runs && bitmap_read16(data, 0) != COOKIE_WITHOUT_RUNS) || count > (Size) limit ||
	    offset > size)
		return -1;
	for (Size i = 0; i < count; i++)
	{
		bool runs = has_runs && (data[4 + i / 8] >> (i % 8) & 1);

		containers[i].base = bitmap_read16(data + keys, 2 * i) << 16;
		containers[i].count = bitmap_read16(data + keys, 2 * i + 1) + 1;
		if (!parse_container(data, size, &offset, runs, &containers[i]))
			return -1;
	}
	return (int) count;
}

static inline bool
ends_before(const Container *container, uint32 index, uint32 value)
{
	uint32 first;
	uint32 last;

	container_range(container, index, &first, &last);
	return last < value;
}

static uint32
search_between(const Container *container, uint32 value, uint32 low, uint32 high)
{
	while (low < high)
	{
		uint32 middle = (low + high) / 2;

		if (ends_before(container, middle, value))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint32
container_search(const Container *container, uint32 value)
{
	return search_between(container, value, 0, container->count);
}

uint32
container_search_from(const Container *container, uint32 value, uint32 guess)
{
	uint32 low = guess - Min(guess, GUESS_MARGIN);
	uint32 high = Min(guess + GUESS_MARGIN, container->count);

	if ((low > 0 && !ends_before(container, low - 1, value)) |
	    (high < container->count && ends_before(container, high, value)))
		return container_search(container, value);
	return search_between(container, value, low, high);
}

void
container_to_bits(const Container *container, uint64 *words)
{
	if (container->kind == CONTAINER_BITSET)
	{
		memcpy(words, container->data, CONTAINER_VALUES / 8);
		return;
	}
	for (uint32 i = 0; i < container->count; i++)
	{
		uint32 first;
		uint32 last;

		container_range(container, i, &first, &last);
		bits_fill(words, first, last + 1, true);
	}
}
