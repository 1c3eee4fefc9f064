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
	const int64 *ordinals; /* by row of the table, its bit if they are shared; else NULL */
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

static inline uint64
marks_position(const JoinMarks *marks, uint32 id)
{
	return marks->ordinals != NULL ? (uint64) marks->ordinals[id] : id;
}

static inline bool
marks_test(const JoinMarks *marks, uint32 id)
{
	uint64 position = marks_position(marks, id);

	return pg_atomic_read_u32(&marks->bits[position / 32]) >> (position % 32) & 1;
}

/* True for the one caller, in any process, that marks the row first. */
static inline bool
marks_set(JoinMarks *marks, uint32 id)
{
	uint64 position = marks_position(marks, id);
	uint32 bit = 1U << (position % 32);

	return !marks_test(marks, id) &&
	       (pg_atomic_fetch_or_u32(&marks->bits[position / 32], bit) & bit) == 0;
}

#endif
