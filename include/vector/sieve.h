/*
 * Rules out strings that lack a literal while they are still stored as symbols.
 */
#ifndef COLUMNAR_VECTOR_SIEVE_H
#define COLUMNAR_VECTOR_SIEVE_H

#include "vector/byte_string.h"

/* Of a longer literal, only this many bytes are looked for. */
#define SIEVE_MAX_LITERAL 32

typedef struct TextSieve
{
	Bytes literal;
	bool folded; /* the literal is ASCII in lower case, and the strings' case does not matter */
	bool doubtful[256]; /* a string with such a byte is let through */

	/* The decoder's own: what each code does to the search, and which table that was made from. */
	uint64 table_id;
	uint64 steps[256];
} TextSieve;

#endif
