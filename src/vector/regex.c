/*
 * Runs a regular expression's automaton deterministically, one table lookup for each byte. The
 * server does the same, but builds its table anew for every string; here it is filled in as strings
 * need it, and kept. A search for a literal that every match contains rules rows out beforehand.
 */
#include "vector/regex.h"

#include "vector/bits.h"
#include "vector/text.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#define CACHED_PATTERNS 32
#define TABLE_SIZE 32768
#define MAX_STATES 2048
#define SLOTS (2 * MAX_STATES)
#define SET_WORDS (NFA_MAX_STATES / 64)

/* How much is read between checks for interrupts. */
#define STRETCH_BYTES 65536

/* A state is the offset of its row in the table. These lie in the first row, which is unused. */
enum
{
	STATE_UNKNOWN,
	STATE_MATCHED,
	STATE_FAILED
};

typedef struct StateSet
{
	uint64 words[SET_WORDS];
} StateSet;

struct Regex
{
	MemoryContext context; /* holds all of it */
	Bytes pattern;
	int flags;
	Oid collation;

	const Nfa *nfa; /* NULL if the pattern has no kernel */
	Bytes literal;
	Bytes prefix;
	uint8 byte_colors[256]; /* COLOR_UNKNOWN within a multibyte character */

	/* Made at first use, because planning only asks whether there is a kernel. */
	uint16 *next;   /* by state + color; at COLOR_ANY, whether the state's set has the final one */
	StateSet *sets; /* by row: the automaton's states that it stands for */
	uint16 *slots;  /* a hash table of rows, by their sets */
	int nrows;
	int max_rows;
	uint16 start; /* before the begin mark or, if anchored, the character in front of the match */
};

static Regex *
regex_create(Bytes pattern, int flags, Oid collation)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "columnar regular expression", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Regex *regex = palloc0(sizeof(Regex));

	regex->context = context;
	regex->pattern =
		(Bytes){memcpy(palloc(pattern.size), pattern.data, pattern.size), pattern.size};
	regex->flags = flags;
	regex->collation = collation;
	regex->nfa = nfa_compile(pattern, flags & REGEX_IGNORE_CASE, collation);
	if (regex->nfa != NULL)
	{
		regex->literal = nfa_required_literal(regex->nfa);
		regex->prefix = nfa_required_prefix(regex->nfa);
		memcpy(regex->byte_colors, regex->nfa->colors,
		       GetDatabaseEncoding() == PG_UTF8 ? HIGHBIT : 256);

		/* The server takes it for the end of the string. */
		regex->byte_colors[0] = COLOR_UNKNOWN;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(context, TopMemoryContext);
	return regex;
}

Regex *
regex_find(Bytes pattern, int flags, Oid collation)
{
	static Regex *cache[CACHED_PATTERNS]; /* the most recently used first */
	int at = 0;

	if (pattern.size > NFA_MAX_PATTERN_SIZE)
		return NULL;
	while (at < CACHED_PATTERNS && cache[at] != NULL &&
	       (cache[at]->flags != flags || cache[at]->collation != collation ||
	        !bytes_equal(cache[at]->pattern, pattern)))
		at++;

	Regex *regex = at < CACHED_PATTERNS && cache[at] != NULL
	                   ? cache[at]
	                   : regex_create(pattern, flags, collation);

	if (at == CACHED_PATTERNS)
		MemoryContextDelete(cache[--at]->context);
	memmove((void *) (cache + 1), (void *) cache, at * sizeof(Regex *));
	cache[0] = regex;
	return regex->nfa != NULL ? regex : NULL;
}

const Nfa *
regex_nfa(const Regex *regex)
{
	return regex->nfa;
}

/* STATE_UNKNOWN if it is new and the table is full. */
static uint16
state_of_set(Regex *regex, const StateSet *set)
{
	static const StateSet empty;

	if (bits_test(set->words, regex->nfa->final) && !(regex->flags & REGEX_ANCHORED))
		return STATE_MATCHED;
	if (memcmp(set, &empty, sizeof(StateSet)) == 0)
		return STATE_FAILED;

	uint64 slot = key_hash_bytes((const char *) set, sizeof(StateSet)) % SLOTS;

	while (regex->slots[slot] != 0 &&
	       memcmp(&regex->sets[regex->slots[slot]], set, sizeof(StateSet)) != 0)
		slot = (slot + 1) % SLOTS;
	if (regex->slots[slot] == 0 && regex->nrows < regex->max_rows)
	{
		regex->sets[regex->nrows] = *set;
		regex->next[regex->nrows * regex->nfa->ncolors + COLOR_ANY] =
			bits_test(set->words, regex->nfa->final);
		regex->slots[slot] = regex->nrows++;
	}
	return regex->slots[slot] * regex->nfa->ncolors;
}

static pg_noinline uint16
learn_step(Regex *regex, uint16 state, int color)
{
	const Nfa *nfa = regex->nfa;
	const StateSet *from = &regex->sets[state / nfa->ncolors];
	StateSet to = {0};

	CHECK_FOR_INTERRUPTS();
	for (int member = 0; member < nfa->nstates; member++)
		for (int i = nfa->first_arcs[member];
		     bits_test(from->words, member) && i < nfa->first_arcs[member + 1]; i++)
			if (nfa->arcs[i].color == color ||
			    (nfa->arcs[i].color == COLOR_ANY && color > COLOR_ANY))
				bits_set(to.words, nfa->arcs[i].to);
	/* The search is a loop on the initial state. */
	if (regex->flags & REGEX_ANCHORED)
		bits_fill(to.words, nfa->initial, nfa->initial + 1, false);
	return regex->next[state + color] = state_of_set(regex, &to);
}

static inline uint16
step(Regex *regex, uint16 state, int color)
{
	uint16 next = regex->next[state + color];

	return next != STATE_UNKNOWN || color == COLOR_UNKNOWN ? next : learn_step(regex, state, color);
}

static void
create_table(Regex *regex)
{
	StateSet initial = {0};

	regex->max_rows = Min(TABLE_SIZE / regex->nfa->ncolors, MAX_STATES);
	regex->next = MemoryContextAllocZero(regex->context, TABLE_SIZE * sizeof(uint16));
	regex->sets = MemoryContextAlloc(regex->context, regex->max_rows * sizeof(StateSet));
	regex->slots = MemoryContextAllocZero(regex->context, SLOTS * sizeof(uint16));
	regex->nrows = 1;
	bits_set(initial.words, regex->nfa->initial);
	regex->start = state_of_set(regex, &initial);
}

/* The character at *at, which is moved past it. -1 if it is not valid. */
static inline int
read_character(const uint8 **at, const uint8 *end)
{
	const uint8 *lead = (*at)++;

	if (!IS_HIGHBIT_SET(*lead) || GetDatabaseEncoding() != PG_UTF8)
		return *lead != 0 ? *lead : -1;

	int size = pg_utf_mblen(lead);

	if (size > end - lead || !pg_utf8_islegal(lead, size))
		return -1;
	*at = lead + size;

	pg_wchar character = utf8_to_unicode(lead);

	return (int) Min(character, CHARACTER_UNLISTED);
}

/*
 * Returns one of the states that have no row. The server compiles a search so that nothing leads
 * back into the states that follow the initial one, which is why no match spans an idle place.
 */
static inline uint16
run(Regex *regex, Bytes string, Size idle, uint32 *earliest)
{
	const uint16 *table = regex->next;
	const uint8 *colors = regex->byte_colors;
	const uint8 *at = (const uint8 *) string.data;
	const uint8 *end = at + string.size;
	Size state = step(regex, regex->start, COLOR_BEGIN);

	/* With a prefix, the search starts out idle and stays so until it comes to that. */
	if (regex->prefix.size > 0)
		at = (const uint8 *) text_find(string.data, string.data + string.size, regex->prefix);

	const uint8 *last_idle = at;

	*earliest = 0;
	while (state > STATE_FAILED)
	{
		for (const uint8 *stop = at + Min(end - at, STRETCH_BYTES); at < stop; at++)
		{
			Size next = (table + colors[*at])[state];

			last_idle = state == idle ? at : last_idle;
			if (unlikely(next <= STATE_FAILED))
				break;
			state = next;
		}
		*earliest = (uint32) (last_idle - (const uint8 *) string.data);
		if (at == end)
		{
			state = step(regex, state, COLOR_END);
			return state > STATE_FAILED ? STATE_FAILED : state;
		}
		CHECK_FOR_INTERRUPTS();
		int character = read_character(&at, end);

		state = character < 0 ? STATE_UNKNOWN : step(regex, state, regex->nfa->colors[character]);
	}
	return state;
}

void
regex_select(Regex *regex, const Vector *vector, const Selection *rows, Selection *matches,
             Selection *unsure, uint32 *earliest)
{
	LaneBuffer buffer;
	int nmatches = 0;
	int nunsure = 0;

	if (regex->start == STATE_UNKNOWN)
		create_table(regex);

	/* The state after a character, if no match is under way. */
	uint16 idle = step(regex, regex->start, COLOR_UNMENTIONED);

	vector = lanes_flatten(vector, rows, &buffer);
	if (regex->literal.size > 1 && text_sweep(vector, regex->literal, rows, matches))
		rows = matches;
	foreach_row(row, rows)
	{
		uint16 outcome = run(regex, text_bytes(vector->datums[row], false), idle, &earliest[row]);

		if (outcome == STATE_MATCHED && regex->nfa->exact)
			matches->rows[nmatches++] = row;
		else if (outcome != STATE_FAILED)
			unsure->rows[nunsure++] = row;
	}
	matches->count = nmatches;
	unsure->count = nunsure;
}

bool
regex_decode(Bytes string, RegexSubject *subject)
{
	const uint8 *first = (const uint8 *) string.data;
	const uint8 *end = first + string.size;
	int length = 0;

	if (string.size > REGEX_MAX_SUBJECT_SIZE)
		return false;
	subject->characters[0] = CHARACTER_BEGIN;
	for (const uint8 *at = first; at < end;)
	{
		subject->offsets[length++] = at - first;

		int character = read_character(&at, end);

		if (character < 0)
			return false;
		subject->characters[length] = character;
	}
	subject->length = length;
	subject->offsets[length] = string.size;
	subject->characters[length + 1] = CHARACTER_END;
	return true;
}

int
regex_ends(Regex *regex, const RegexSubject *subject, int *start, int last_start, int last_end,
           uint16 *ends)
{
	if (regex->start == STATE_UNKNOWN)
		create_table(regex);

	const uint16 *table = regex->next;
	const uint8 *colors = regex->nfa->colors;
	int count = 0;

	Assert(regex->flags & REGEX_ANCHORED);
	for (int first = *start; first <= last_start && count == 0; first++)
	{
		Size state = step(regex, regex->start, colors[subject->characters[first]]);

		/* The final state is reached by reading the character after the match. */
		for (int place = first; place <= last_end && state > STATE_FAILED; place++)
		{
			int color = colors[subject->characters[place + 1]];
			Size next = (table + color)[state];

			state = likely(next != STATE_UNKNOWN) ? next : step(regex, state, color);
			ends[count] = place;
			count += (table + COLOR_ANY)[state]; /* 0 for the states without a row */
		}
		if (state == STATE_UNKNOWN)
			return -1;
		*start = first;
	}
	return count;
}
