/*
 * Direct indexing of groups. While the keys are dictionary codes and integers from small ranges,
 * they combine into one number, which indexes an array in place of a hash table lookup. If the
 * numbers are too many for that, the array is hashed by them, which still saves reading strings.
 */
#ifndef COLUMNAR_VECTOR_GROUP_CODES_H
#define COLUMNAR_VECTOR_GROUP_CODES_H

#include "vector/group_keys.h"

typedef struct GroupCodes
{
	const GroupKeys *keys;
	MemoryContext context;
	struct KeyDomain *domains; /* what the entries were filled for */
	struct KeyDomain *wanted;
	struct KeyDomain *trial;
	int64 max_entries;
	int64 credit; /* entries that the rows seen have paid for clearing */
	int64 capacity;
	uint32 *entries; /* 0 until the caller sets them */

	/* While the array is hashed, and otherwise NULL: each entry's number plus one, or 0. */
	uint64 *numbers;
	int bits;     /* of an index */
	int64 used;   /* entries */
	int64 served; /* rows, since it was cleared */
	int64 pause;  /* rows to come for which it is not tried, because it saved too little */
} GroupCodes;

/* The entries will take at most `limit` bytes, in the current context. */
extern void group_codes_init(GroupCodes *codes, const GroupKeys *keys, Size limit);

/*
 * Puts the index into codes->entries of each of `rows` into out[0 .. rows->count). False if these
 * vectors do not lend themselves to it. May clear the entries.
 */
extern bool group_codes_compute(GroupCodes *codes, const Vector *const *vectors,
                                const Selection *rows, uint32 *out);

/* Makes the next batch start with cleared entries. */
extern void group_codes_forget(GroupCodes *codes);

/* The same, and frees them meanwhile. */
extern void group_codes_release(GroupCodes *codes);

#endif
