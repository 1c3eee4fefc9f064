/*
 * Tests of a column's values while they are still encoded.
 */
#ifndef COLUMNAR_VECTOR_SIEVE_H
#define COLUMNAR_VECTOR_SIEVE_H

#include "vector/byte_string.h"

/* Of a longer literal, only this many bytes are looked for. */
#define SIEVE_MAX_LITERAL 32

/* Rules out strings that lack a literal. Those that it lets through must still be tested. */
typedef struct TextSieve
{
	Bytes literal;
	bool folded; /* the literal is ASCII in lower case, and the strings' case does not matter */
	bool doubtful[256]; /* a string with such a byte is let through */

	/* The decoder's own: what each code does to the search, and which table that was made from. */
	uint64 table_id;
	uint64 steps[256];
} TextSieve;

/* Without `text`, it passes exactly the rows whose lane lies within the bounds, or else outside. */
typedef struct Sieve
{
	TextSieve *text;
	int64 min;
	int64 max;
	bool inside;
	bool scaled; /* the bounds are numerics */
	int scale;   /* a decoder that has numerics of another scale declines, and leaves that here */
} Sieve;

#endif
