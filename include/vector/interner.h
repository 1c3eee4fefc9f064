/*
 * Collects values that are passed by reference as the entries of a growing dictionary. Values with
 * the same bytes get the same code, for as long as enough of them repeat to pay for the search.
 */
#ifndef COLUMNAR_VECTOR_INTERNER_H
#define COLUMNAR_VECTOR_INTERNER_H

#include "compat.h"

typedef struct Interner
{
	MemoryContext context; /* holds all that it points to */
	int16 length;          /* as typlen */
	Datum *entries;        /* moves as it grows, but the values stay */
	uint32 count;
	uint32 capacity;
	uint64 offered; /* values, repeats included */
	Size bytes;     /* of the values that were kept */

	/* Twice `capacity`, each a hash above a code plus one, or 0. NULL once the search has ended. */
	uint64 *slots;
} Interner;

extern void interner_init(Interner *interner, MemoryContext context, int16 length);

/* The code of a value in the form of LANES_DATUM, which is copied if it gets a new one. */
extern uint32 interner_add(Interner *interner, Datum value);

#endif
