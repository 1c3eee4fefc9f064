/*
 * Puts strings into lower or upper case as a collation does, asking it once about each character.
 */
#ifndef COLUMNAR_VECTOR_CASE_MAP_H
#define COLUMNAR_VECTOR_CASE_MAP_H

#include "vector/byte_string.h"

typedef struct CaseMap CaseMap;

typedef enum LetterCase
{
	CASE_LOWER,
	CASE_UPPER
} LetterCase;

/* Whether the collation maps ASCII letters as English does. The Turkish ones do not. */
extern bool case_map_suits(Oid collation, LetterCase target);

/* For such a collation. Allocates in the current context, now and later. */
extern CaseMap *case_map_create(Oid collation, LetterCase target);

/* The room that mapping this many bytes needs. */
#define CASE_MAP_ROOM(size) (2 * (Size) (size) + 8)

/*
 * Returns the size of the result, or -1 if only the server's function will do: for a character
 * whose other case depends on its neighbours, and outside ASCII in any encoding but valid UTF-8.
 */
extern int64 case_map_apply(CaseMap *map, Bytes string, char *out);

#endif
