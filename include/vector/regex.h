/*
 * Matches regular expressions by the automata that the server compiles for them.
 */
#ifndef COLUMNAR_VECTOR_REGEX_H
#define COLUMNAR_VECTOR_REGEX_H

#include "vector/lanes.h"
#include "vector/regex_nfa.h"

typedef struct Regex Regex;

#define REGEX_IGNORE_CASE 1
#define REGEX_ANCHORED 2 /* for regex_ends() instead of regex_select() */

/*
 * For UTF-8 or a single-byte encoding, and a deterministic collation. NULL if the pattern is
 * invalid, large, or has back references. The result is cached, and outlives 16 further calls.
 */
extern Regex *regex_find(Bytes pattern, int flags, Oid collation);

extern const Nfa *regex_nfa(const Regex *regex);

/*
 * Finds the rows that match, and those that only the server's engine can judge. None is NULL. For
 * each that matches, earliest[row] gets a character's offset before which no match begins.
 */
extern void regex_select(Regex *regex, const Vector *vector, const Selection *rows,
                         Selection *matches, Selection *unsure, uint32 *earliest);

#define REGEX_MAX_SUBJECT_SIZE 2048

/* A decoded string. Its places lie between characters, and count from 0. */
typedef struct RegexSubject
{
	int length;
	uint16 characters[REGEX_MAX_SUBJECT_SIZE + 2]; /* the one before each place, and the end mark */
	uint16 offsets[REGEX_MAX_SUBJECT_SIZE + 1];    /* of each place, in bytes */
} RegexSubject;

/* False if the string is too long or not valid. */
extern bool regex_decode(Bytes string, RegexSubject *subject);

/*
 * Moves *start on, no further than `last_start`, until matches begin there. Lists in ascending
 * order where they end, up to the place `last_end`. Returns their number, or -1 if it cannot tell.
 */
extern int regex_ends(Regex *regex, const RegexSubject *subject, int *start, int last_start,
                      int last_end, uint16 *ends);

#endif
