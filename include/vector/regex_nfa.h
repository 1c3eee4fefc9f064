/*
 * A copy of the nondeterministic automaton with which the server searches for a regular expression.
 * It reads a begin mark, the colors of the characters, and an end mark. The string has a match if
 * the final state is reached at any point.
 */
#ifndef COLUMNAR_VECTOR_REGEX_NFA_H
#define COLUMNAR_VECTOR_REGEX_NFA_H

#include "vector/byte_string.h"

#define NFA_MAX_PATTERN_SIZE 1024
#define NFA_MAX_STATES 512

/* The characters whose colors the server lists. */
#define NFA_LISTED_CHARACTERS 2048

/* What stands for the others, and for the marks, in a string of 16-bit characters. */
enum
{
	CHARACTER_UNLISTED = NFA_LISTED_CHARACTERS,
	CHARACTER_BEGIN,
	CHARACTER_END
};

/* Characters that the pattern does not tell apart have one color. These come before all others. */
enum
{
	COLOR_UNKNOWN, /* no arc has it */
	COLOR_BEGIN,
	COLOR_END,
	COLOR_ANY, /* on an arc: any character */
	COLOR_UNMENTIONED
};

typedef struct NfaArc
{
	int color;
	int to;
} NfaArc;

typedef struct Nfa
{
	bool exact; /* false if lookaround constraints were taken to hold */
	int groups; /* that capture */
	int nstates;
	int initial;
	int final;
	int *first_arcs; /* a state's arcs end where those of the next begin */
	NfaArc *arcs;
	int ncolors;
	uint8 colors[CHARACTER_END + 1];
	char sole[PG_UINT8_MAX]; /* by color: its only character if that is ASCII, and else 0 */
} Nfa;

/* In the current context. NULL as for regex_find(). */
extern Nfa *nfa_compile(Bytes pattern, bool ignore_case, Oid collation);

/* ASCII characters that every match contains in a row, perhaps none. */
extern Bytes nfa_required_literal(const Nfa *nfa);

/* Those that every match begins with, if it makes no difference what comes before them. */
extern Bytes nfa_required_prefix(const Nfa *nfa);

#endif
