/*
 * Roaring bitmaps. CRoaring builds and serializes them; stored ones are read in place, so that
 * neither a lookup nor a scan pays for deserializing.
 */
#ifndef COLUMNAR_STORAGE_BITMAP_H
#define COLUMNAR_STORAGE_BITMAP_H

#include "compat.h"

#include <roaring/roaring.h>

/* An empty bitmap, which is freed with the current memory context. */
extern roaring_bitmap_t *bitmap_create(void);

/* The serialized size in its smallest form, or 0 if it is empty. */
extern Size bitmap_size(roaring_bitmap_t *bitmap);

/*
 * Serializes values below CONTAINER_VALUES in the fewest bytes that the portable format allows,
 * and returns how many. With `out` NULL it only counts them.
 */
extern Size bitmap_write_smallest(roaring_bitmap_t *bitmap, char *out);

#define CONTAINER_VALUES 65536

typedef enum ContainerKind
{
	CONTAINER_ARRAY, /* `count` sorted values */
	CONTAINER_RUNS,  /* `count` sorted pairs of a start and a length less one */
	CONTAINER_BITSET
} ContainerKind;

/* The values of a serialized bitmap that share their upper 16 bits. */
typedef struct Container
{
	uint32 base;
	ContainerKind kind;
	uint32 count;
	const uint8 *data;
} Container;

/* Finds up to `limit` containers of the portable format. Returns how many, or -1 if malformed. */
extern int bitmap_parse(const void *bytes, Size size, Container *containers, int limit);

static inline uint32
bitmap_read16(const uint8 *data, Size index)
{
	return data[2 * index] | data[2 * index + 1] << 8;
}

/* An array's or run container's i-th element, as the inclusive range [*first, *last]. */
static inline void
container_range(const Container *container, uint32 i, uint32 *first, uint32 *last)
{
	bool runs = container->kind == CONTAINER_RUNS;

	*first = bitmap_read16(container->data, runs ? 2 * i : i);
	*last = runs ? Min(*first + bitmap_read16(container->data, 2 * i + 1), PG_UINT16_MAX) : *first;
}

/* The first element of an array or run container that ends at or after `value`. */
extern uint32 container_search(const Container *container, uint32 value);

/* The same, faster if the answer is near `guess`, which is at most the count. */
extern uint32 container_search_from(const Container *container, uint32 value, uint32 guess);

/* Sets the container's values in CONTAINER_VALUES bits. */
extern void container_to_bits(const Container *container, uint64 *words);

#endif
