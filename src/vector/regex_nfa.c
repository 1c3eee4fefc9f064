/*
 * Has the server compile a regular expression, and reads its automaton. Syntax, character classes
 * and case folding are therefore the server's own.
 */
#include "vector/regex_nfa.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "regex/regexport.h"

#define MAX_ARCS 16384
#define MAX_LITERAL_SIZE 32
#define MAX_LOOKAROUNDS 4

static int
own_color(const regex_t *regex, int color)
{
	if (color == COLOR_RAINBOW)
		return COLOR_ANY;
	if (pg_reg_colorisbegin(regex, color))
		return COLOR_BEGIN;
	return pg_reg_colorisend(regex, color) ? COLOR_END : COLOR_UNMENTIONED + color - COLOR_WHITE;
}

static void
copy_colors(const regex_t *regex, Nfa *nfa)
{
	pg_wchar members[NFA_LISTED_CHARACTERS];

	memset(nfa->colors, COLOR_UNMENTIONED, sizeof(nfa->colors));
	nfa->colors[CHARACTER_BEGIN] = COLOR_BEGIN;
	nfa->colors[CHARACTER_END] = COLOR_END;
	for (int color = COLOR_WHITE + 1; color < pg_reg_getnumcolors(regex); color++)
	{
		int own = own_color(regex, color);

		if (own < COLOR_UNMENTIONED)
			continue;

		/* The count is withheld if the color has members that are not listed. */
		int count = pg_reg_getnumcharacters(regex, color);

		if (count < 0)
			nfa->colors[CHARACTER_UNLISTED] = COLOR_UNKNOWN;
		memset(members, 0xFF, sizeof(members));
		pg_reg_getcharacters(regex, color, members, NFA_LISTED_CHARACTERS);
		for (int i = 0; i < NFA_LISTED_CHARACTERS && members[i] < NFA_LISTED_CHARACTERS; i++)
			nfa->colors[members[i]] = own;
		if (count == 1 && members[0] < HIGHBIT)
			nfa->sole[own] = (char) members[0];
	}
}

static Nfa *
copy_automaton(const regex_t *regex)
{
	Nfa *nfa = palloc0(sizeof(Nfa));

	nfa->exact = (regex->re_info & REG_ULOOKAROUND) == 0;
	nfa->groups = (int) regex->re_nsub;
	nfa->nstates = pg_reg_getnumstates(regex);
	nfa->initial = pg_reg_getinitialstate(regex);
	nfa->final = pg_reg_getfinalstate(regex);
	nfa->ncolors = COLOR_UNMENTIONED + pg_reg_getnumcolors(regex);
	if ((regex->re_info & REG_UBACKREF) || nfa->nstates > NFA_MAX_STATES ||
	    nfa->ncolors > PG_UINT8_MAX)
		return NULL;

	int *first = nfa->first_arcs = palloc0((nfa->nstates + 1) * sizeof(int));

	for (int state = 0; state < nfa->nstates; state++)
		if ((first[state + 1] = first[state] + pg_reg_getnumoutarcs(regex, state)) > MAX_ARCS)
			return NULL;

	regex_arc_t *arcs = palloc(first[nfa->nstates] * sizeof(regex_arc_t));

	for (int state = 0; state < nfa->nstates; state++)
		pg_reg_getoutarcs(regex, state, arcs + first[state], first[state + 1] - first[state]);
	nfa->arcs = palloc(first[nfa->nstates] * sizeof(NfaArc));
	for (int i = 0; i < first[nfa->nstates]; i++)
		nfa->arcs[i] = (NfaArc){own_color(regex, arcs[i].co), arcs[i].to};
	pfree(arcs);
	copy_colors(regex, nfa);
	return nfa;
}

/*
 * To list a state's arcs the server follows every chain of lookarounds, without a check for
 * interrupts. Their number can double with each one, and bounds such as {30} make copies.
 */
static bool
may_have_many_lookarounds(const regex_t *regex, Bytes pattern)
{
	int count = 0;

	for (Size i = 0; i + 2 < pattern.size; i++)
		count += memcmp(pattern.data + i, "(?", 2) == 0 && pattern.data[i + 2] != ':';
	return (regex->re_info & REG_ULOOKAROUND) != 0 &&
	       (count > MAX_LOOKAROUNDS || (regex->re_info & REG_UBOUNDS) != 0);
}

Nfa *
nfa_compile(Bytes pattern, bool ignore_case, Oid collation)
{
	pg_wchar wide[NFA_MAX_PATTERN_SIZE + 1];
	regex_t regex;
	Nfa *volatile nfa = NULL;

	Assert(pattern.size <= NFA_MAX_PATTERN_SIZE);

	int length = pg_mb2wchar_with_len(pattern.data, wide, (int) pattern.size);
	int flags = REG_ADVANCED | REG_NOSUB | (ignore_case ? REG_ICASE : 0);

	if (pg_regcomp(&regex, wide, length, flags, collation) != REG_OKAY)
	{
		CHECK_FOR_INTERRUPTS();
		return NULL;
	}

	/* Before 16, its memory belongs to no context. */
	PG_TRY();
	{
		if (!may_have_many_lookarounds(&regex, pattern))
			nfa = copy_automaton(&regex);
	}
	PG_FINALLY();
	{
		pg_regfree(&regex);
	}
	PG_END_TRY();
	return nfa;
}

/* Whether every way to the final state leads through `state`. */
static bool
is_unavoidable(const Nfa *nfa, int state)
{
	bool seen[NFA_MAX_STATES] = {0};
	int pending[NFA_MAX_STATES];
	int count = 0;

	seen[state] = seen[nfa->initial] = true;
	pending[count++] = nfa->initial;
	while (count > 0)
	{
		int from = pending[--count];

		for (int i = nfa->first_arcs[from]; i < nfa->first_arcs[from + 1]; i++)
			if (!seen[nfa->arcs[i].to])
				seen[pending[count++] = nfa->arcs[i].to] = true;
	}
	return !seen[nfa->final];
}

/* The characters that must be read from `state` on, while there is just one way to go. */
static Size
follow_chain(const Nfa *nfa, int state, char *out)
{
	Size size = 0;

	while (size < MAX_LITERAL_SIZE && nfa->first_arcs[state + 1] - nfa->first_arcs[state] == 1)
	{
		NfaArc arc = nfa->arcs[nfa->first_arcs[state]];

		if (nfa->sole[arc.color] == 0)
			break;
		out[size++] = nfa->sole[arc.color];
		state = arc.to;
	}
	return size;
}

Bytes
nfa_required_literal(const Nfa *nfa)
{
	char *longest = palloc(MAX_LITERAL_SIZE);
	char chain[MAX_LITERAL_SIZE];
	Size longest_size = 0;

	for (int state = 0; state < nfa->nstates; state++)
	{
		Size size = follow_chain(nfa, state, chain);

		if (size > longest_size && state != nfa->initial && is_unavoidable(nfa, state))
			memcpy(longest, chain, longest_size = size);
	}
	return (Bytes){longest, longest_size};
}

Bytes
nfa_required_prefix(const Nfa *nfa)
{
	char *prefix = palloc(MAX_LITERAL_SIZE);
	int first = -1;
	bool after_any = false;
	bool after_begin = false;

	for (int i = nfa->first_arcs[nfa->initial]; i < nfa->first_arcs[nfa->initial + 1]; i++)
	{
		NfaArc arc = nfa->arcs[i];

		if (arc.to == nfa->initial)
			continue;
		if (first >= 0 && arc.to != first)
			return (Bytes){prefix, 0};
		first = arc.to;
		after_any |= arc.color == COLOR_ANY;
		after_begin |= arc.color == COLOR_BEGIN;
	}
	return (Bytes){prefix, after_any && after_begin ? follow_chain(nfa, first, prefix) : 0};
}
