/*
 * Vectors for a batch whose rows each stand for a row of another, as those of a join do.
 */
#ifndef COLUMNAR_VECTOR_REPEAT_H
#define COLUMNAR_VECTOR_REPEAT_H

#include "vector/json_field.h"

typedef struct Repeated
{
	Vector vector;
	union
	{
		int128 wide[VECTOR_SIZE];
		int64 integers[VECTOR_SIZE];
		uint32 codes[VECTOR_SIZE];
	};
	bool nulls[VECTOR_SIZE];
} Repeated;

/* Row i of the result is row origins[i] of the source, whose values it points to. */
extern const Vector *vector_repeat(const Vector *source, const uint16 *origins, int count,
                                   Repeated *out);

/* The same for a field of the source batch's selected rows, or NULL. Allocates in `memory`. */
extern const Vector *vector_repeat_field(Batch *source, int column, FieldRequest *request,
                                         const uint16 *origins, int count, MemoryContext memory);

#endif
