/*
 * Turns batches of a join's probe side into batches of its result.
 */
#ifndef COLUMNAR_EXEC_JOIN_MATCH_H
#define COLUMNAR_EXEC_JOIN_MATCH_H

#include "exec/expr/expr.h"
#include "exec/join/marks.h"
#include "exec/join/plan.h"
#include "exec/join/range.h"
#include "exec/join/table.h"

/* What a pair of rows with equal words must pass to match. */
typedef struct JoinConditions
{
	ExprScope *scope;
	VectorFilter *filter; /* NULL if equal words make a match */
	bool can_throw;       /* so no pair is tested after one that settles its probe row */
	bool is_volatile;
	Bitmapset *params; /* that they and the keys read */
} JoinConditions;

/* Which rows of a probe partition matched so far, while its build rows come in several passes. */
typedef struct ProbeHistory
{
	uint8 *bits;
	uint64 position; /* of the next batch */
	bool more_passes;
} ProbeHistory;

typedef struct MatcherSpec
{
	const JoinTraits *traits;
	const JoinConditions *conditions;
	JoinTable *table;
	RangeSearch *range; /* finds the candidates if there are no keys; else NULL */
	JoinMarks *marks;
	ProbeHistory *history;
	int nprobe; /* the result's columns are the probe side's, then the build side's */
	int nbuild;
	const int *stored_as; /* by column of the build side, that of the table */
} MatcherSpec;

typedef struct Matcher Matcher;

/* Allocates in the current context, now and later. */
extern Matcher *matcher_create(const MatcherSpec *spec);

/* Drops the probe batch, and starts the unmatched rows over. */
extern void matcher_reset(Matcher *matcher);

/* Takes a probe batch, whose selection it may narrow. If `stepwise`, it forms one pair at a time.
 */
extern void matcher_start(Matcher *matcher, Batch *probe, const Vector *words, bool stepwise);

/* More of that batch's results, or NULL. */
extern Batch *matcher_next(Matcher *matcher);

/* The table's unmarked rows, from where the last call stopped. */
extern Batch *matcher_next_unmatched(Matcher *matcher);

/* Whether a probe row needs no second match. */
static inline bool
join_stops_at_first_match(const JoinTraits *traits)
{
	return !traits->pairs && traits->probe != LONE_NONE;
}

#endif
