/*
 * If every quantifier is greedy, the server takes the longest of the matches that start first.
 * Within it, what precedes a group takes as much as it can, and then the group does. So the three
 * parts of the pattern are compiled apart, and their ends are tried from the last to the first.
 */
#include "vector/regex_group.h"

/* The ways to divide one match that are tried before it is left to the server. */
#define MAX_ATTEMPTS 64

/* The closing bracket of the list that opens at `at`, or NULL if it has a collating element. */
static const char *
skip_brackets(const char *at, const char *end)
{
	at += at + 1 < end && at[1] == '^' ? 2 : 1;
	for (const char *first = at; at < end && (*at != ']' || at == first); at++)
	{
		bool nested = *at == '[' && at + 1 < end;

		if (*at == '\\' && (++at == end || *at == 'c'))
			return NULL;
		if (nested && (at[1] == '.' || at[1] == '='))
			return NULL;
		if (nested && at[1] == ':' && (at = memchr(at, ']', end - at)) == NULL)
			return NULL;
	}
	return at < end ? at : NULL;
}

static bool
is_quantifier(const char *at, const char *end)
{
	return at < end && strchr("*+?{", *at) != NULL;
}

/* Finds the group's parentheses in a valid pattern, if it has one. */
static bool
find_group(Bytes pattern, const char **open, const char **close)
{
	const char *end = pattern.data + pattern.size;
	bool alternatives = false;
	int depth = 0;

	*open = *close = NULL;
	for (const char *at = pattern.data; at < end; at++)
	{
		bool marked = at + 1 < end && at[1] == '?';
		bool plain = true;

		/* Options, comments and lookarounds open with "(?". A leading "*" selects a syntax. */
		if (*at == '\\')
			plain = ++at < end && *at != 'c';
		else if (*at == '[')
			plain = (at = skip_brackets(at, end)) != NULL;
		else if (*at == '(' && marked)
			plain = (depth++, at += 2) < end && *at == ':';
		else if (*at == '(')
			plain = depth++ == 0 && *open == NULL && (*open = at) != NULL;
		else if (*at == ')' && --depth == 0 && *open != NULL && *close == NULL)
			plain = !is_quantifier((*close = at) + 1, end);
		else if (*at == '|')
			alternatives |= depth == 0;
		else if (strchr("*+?}", *at) != NULL)
			plain = !marked && at > pattern.data;
		if (!plain)
			return false;
	}
	return depth == 0 && (*open == NULL || !alternatives);
}

bool
regex_parts_find(Bytes pattern, int flags, Oid collation, RegexParts *parts)
{
	int anchored = flags | REGEX_ANCHORED;
	const char *open;
	const char *close;

	*parts = (RegexParts){.search = regex_find(pattern, flags, collation)};
	if (parts->search == NULL || !find_group(pattern, &open, &close) ||
	    regex_nfa(parts->search)->groups != (open != NULL))
		return false;
	parts->whole = regex_find(pattern, anchored, collation);
	if (open == NULL)
		return parts->whole != NULL;
	parts->before = regex_find((Bytes){pattern.data, open - pattern.data}, anchored, collation);
	parts->group = regex_find((Bytes){open + 1, close - open - 1}, anchored, collation);
	parts->after = regex_find((Bytes){close + 1, pattern.data + pattern.size - close - 1}, anchored,
	                          collation);
	return parts->whole != NULL && parts->before != NULL && parts->group != NULL &&
	       parts->after != NULL;
}

static int
ends_from(Regex *regex, const RegexSubject *subject, int start, int last_end, uint16 *ends)
{
	return regex_ends(regex, subject, &start, start, last_end, ends);
}

static RegexOutcome
place_group(const RegexParts *parts, const RegexSubject *subject, RegexMatch *match)
{
	uint16 starts[REGEX_MAX_SUBJECT_SIZE + 1];
	uint16 ends[REGEX_MAX_SUBJECT_SIZE + 1];
	uint16 rests[REGEX_MAX_SUBJECT_SIZE + 1];
	int attempts = 0;

	for (int i = ends_from(parts->before, subject, match->start, match->end, starts); i > 0; i--)
	{
		int j = ends_from(parts->group, subject, starts[i - 1], match->end, ends);

		for (; j > 0; j--)
		{
			int k = ends_from(parts->after, subject, ends[j - 1], match->end, rests);

			if (k < 0 || ++attempts > MAX_ATTEMPTS)
				return REGEX_UNSURE;
			if (k > 0 && rests[k - 1] == match->end)
			{
				match->group_start = starts[i - 1];
				match->group_end = ends[j - 1];
				return REGEX_FOUND;
			}
		}
		if (j < 0)
			break;
	}
	return REGEX_UNSURE;
}

RegexOutcome
regex_parts_match(const RegexParts *parts, const RegexSubject *subject, int from, RegexMatch *match)
{
	uint16 ends[REGEX_MAX_SUBJECT_SIZE + 1];
	int count = regex_ends(parts->whole, subject, &from, subject->length, subject->length, ends);

	if (count <= 0)
		return count == 0 ? REGEX_NOT_FOUND : REGEX_UNSURE;
	*match = (RegexMatch){from, ends[count - 1], from, ends[count - 1]};
	return parts->group != NULL ? place_group(parts, subject, match) : REGEX_FOUND;
}
