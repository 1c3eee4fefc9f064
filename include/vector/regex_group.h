/*
 * Finds where a regular expression matches, and what its group captures. It takes greedy patterns
 * with at most one capturing group, which must be neither nested, repeated nor one alternative.
 */
#ifndef COLUMNAR_VECTOR_REGEX_GROUP_H
#define COLUMNAR_VECTOR_REGEX_GROUP_H

#include "vector/regex.h"

typedef struct RegexParts
{
	Regex *search; /* not anchored */
	Regex *whole;
	Regex *before; /* these three are NULL if there is no group */
	Regex *group;
	Regex *after;
} RegexParts;

/* As regex_find(). False if the pattern is of another kind. */
extern bool regex_parts_find(Bytes pattern, int flags, Oid collation, RegexParts *parts);

/* In places of the subject. Without a group, both are the match. */
typedef struct RegexMatch
{
	int start;
	int end;
	int group_start;
	int group_end;
} RegexMatch;

typedef enum RegexOutcome
{
	REGEX_FOUND,
	REGEX_NOT_FOUND,
	REGEX_UNSURE
} RegexOutcome;

/* The match that the server finds when it searches from the place `from` on. */
extern RegexOutcome regex_parts_match(const RegexParts *parts, const RegexSubject *subject,
                                      int from, RegexMatch *match);

#endif
