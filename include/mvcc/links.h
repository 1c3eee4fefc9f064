/*
 * Tables that map some rows of a window to other rows: as a mark page stores them, and in memory.
 * Rows are counted within the window; targets are whole row numbers.
 */
#ifndef COLUMNAR_MVCC_LINKS_H
#define COLUMNAR_MVCC_LINKS_H

#include "mvcc/mark_layout.h"

/* A table in a locked page. All zeroes make an empty one. */
typedef struct StoredLinks
{
	uint32 count;
	uint32 first;
	uint32 last;
	int bits;
	int64 least;
	bool is_bitset;
	const char *rows;
	const char *distances;
} StoredLinks;

/* False if the bytes are malformed. */
extern bool links_open(StoredLinks *links, const char *data, Size size);

/* The row's target, or ROW_NUMBER_END if it has none. */
extern RowNumber links_find(const StoredLinks *links, uint32 offset);

/* How many rows before `offset` have a target. */
extern uint32 links_rank(const StoredLinks *links, uint32 offset);

/* In the order of the rows. It grows in the current context; all zeroes make an empty one. */
typedef struct LinkList
{
	uint64 *items;
	uint32 count;
	uint32 capacity;
} LinkList;

#define LINK_TARGET_BITS 40

static inline uint32
link_offset(uint64 item)
{
	return item >> LINK_TARGET_BITS;
}

static inline RowNumber
link_target(uint64 item)
{
	return item & ((UINT64CONST(1) << LINK_TARGET_BITS) - 1);
}

/* Appends the stored links of the rows [first, end), which must follow those in the list. */
extern void links_load(LinkList *list, const StoredLinks *links, uint32 first, uint32 end);

/* Gives the rows [first, end) consecutive targets, in place of any that they had. */
extern void links_put(LinkList *list, uint32 first, uint32 end, RowNumber target);
extern void links_remove(LinkList *list, uint32 first, uint32 end);

/*
 * Writes the list to zeroed memory and returns its size, a multiple of four. With `out` NULL it
 * only measures. No part of a list is larger than the whole.
 */
extern Size links_write(const LinkList *list, char *out);

#endif
