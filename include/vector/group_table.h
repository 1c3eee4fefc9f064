/*
 * A hash table of groups. Each is a row that never moves: the words of its keys, then the states
 * of its aggregates, which start as zeros. Groups are numbered in the order of their arrival.
 */
#ifndef COLUMNAR_VECTOR_GROUP_TABLE_H
#define COLUMNAR_VECTOR_GROUP_TABLE_H

#include "vector/arena.h"
#include "vector/group_codes.h"

#define GROUP_ABSENT PG_UINT32_MAX

/* The caller stops adding at this many groups. */
#define GROUP_TABLE_MAX_GROUPS (1 << 29)

typedef struct GroupTable
{
	GroupKeys *keys;
	Size row_size;
	uint32 count;

	/* 0, or a group's hash above its number plus one. The hash's top bits are its first place. */
	uint64 *slots;
	int slot_bits;
	uint64 lookups; /* since the last reset */

	/*
	 * May be set while the table is empty, and lasts until a reset. Keys are not looked up in the
	 * slots, so several groups may have the same ones.
	 */
	bool blind;

	char **chunks; /* of 2^chunk_bits rows */
	uint32 max_chunks;
	int chunk_bits;

	Arena arena; /* the chunks, and the values that keys refer to */
	GroupCodes codes;
} GroupTable;

/* Allocates in the current context, now and later. The caller keeps it within `limit` bytes. */
extern GroupTable *group_table_create(GroupKeys *keys, Size row_size, Size limit);

/* Empties the table. With `reuse`, it keeps the memory for as many groups as it had. */
extern void group_table_reset(GroupTable *table, bool reuse);

/*
 * Puts the numbers of the groups with these key words into groups[0 .. count), for at most
 * VECTOR_SIZE. A missing one is created if `create`, and otherwise GROUP_ABSENT.
 */
extern void group_table_find_words(GroupTable *table, const uint64 *const *probes, int count,
                                   bool create, uint32 *groups);

/* The same for at least one row of a vector for each column. */
extern void group_table_find_rows(GroupTable *table, const Vector *const *vectors,
                                  const Selection *rows, bool create, uint32 *groups);

/* The bytes in use, and those that another batch of new groups is likely to add. */
extern Size group_table_bytes(const GroupTable *table);
extern Size group_table_growth(const GroupTable *table);

/* The size of the average group's row and keys. It must have some. */
static inline double
group_table_group_bytes(const GroupTable *table)
{
	return (double) (table->arena.bytes - table->arena.free_bytes) / table->count;
}

/* Whether it has outgrown the processor's nearer caches. */
static inline bool
group_table_is_large(const GroupTable *table)
{
	return table->count > 4096;
}

static inline char *
group_table_row(const GroupTable *table, uint32 group)
{
	return table->chunks[group >> table->chunk_bits] +
	       (group & ((1U << table->chunk_bits) - 1)) * table->row_size;
}

#endif
