/*
 * A bit for each build row that has found a partner, in one process or in any of several.
 */
#ifndef COLUMNAR_EXEC_JOIN_MARKS_H
#define COLUMNAR_EXEC_JOIN_MARKS_H

#include "compat.h"

#include "port/atomics.h"

typedef struct JoinMarks
{
	pg_atomic_uint32 *bits;
	bool shared; /* so the bits are not this process's to free */
} JoinMarks;

static inline Size
marks_size(uint64 rows)
{
	return (rows / 32 + 1) * sizeof(pg_atomic_uint32);
}

static inline void
marks_clear(pg_atomic_uint32 *bits, uint64 rows)
{
	for (uint64 i = 0; i <= rows / 32; i++)
		pg_atomic_init_u32(&bits[i], 0);
}

static inline void
marks_release(JoinMarks *marks)
{
	if (marks->bits != NULL && !marks->shared)
		pfree(marks->bits);
	*marks = (JoinMarks){0};
}

static inline bool
marks_test(const JoinMarks *marks, uint32 id)
{
	return pg_atomic_read_u32(&marks->bits[id / 32]) >> (id % 32) & 1;
}

/* True for the one caller, in any process, that marks the row first. */
static inline bool
marks_set(JoinMarks *marks, uint32 id)
{
	uint32 bit = 1U << (id % 32);

	return !marks_test(marks, id) &&
	       (pg_atomic_fetch_or_u32(&marks->bits[id / 32], bit) & bit) == 0;
}

#endif
