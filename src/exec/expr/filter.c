/*
 * Applies a list of quals. Those that cannot fail run first, in an order learned from samples. The
 * others follow in the plan's order, so none sees a row that a qual before it would have removed;
 * row-level security needs no more than that.
 */
#include "exec/expr/effects.h"
#include "exec/expr/sift.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "portability/instr_time.h"

/* Short scans are never sampled. */
#define FIRST_SAMPLE_AFTER 4
#define MIN_SAMPLE_ROWS 64

/* Filtering between two samples takes at least this many times as long as a sample. */
#define SAMPLE_SPACING 64

typedef struct Step
{
	VectorExpr *qual;
	List *invariants; /* the step may fail until all are known */
	QualSieve *sieve; /* or NULL */

	bool done; /* for the current batch */

	/* Moving averages over the samples, each of all rows that the filter was given. */
	double seconds;
	double pass_rate;
} Step;

struct VectorFilter
{
	List *steps;   /* in the plan's order */
	List *movable; /* those that no row can make fail, best first */
	int samples;
	double until_sample; /* in batches */
};

static bool
step_is_safe(const Step *step)
{
	ListCell *cell;

	foreach(cell, step->invariants)
		if (!invariant_is_known(lfirst(cell)))
			return false;
	return true;
}

/* The time that it takes to remove a row. */
static double
step_rank(const Step *step)
{
	return step->seconds / (1.001 - step->pass_rate);
}

static int
compare_ranks(const ListCell *a, const ListCell *b)
{
	double difference = step_rank(lfirst(a)) - step_rank(lfirst(b));

	return (difference > 0) - (difference < 0);
}

/* The time includes decoding the columns, which is what a better order mostly saves. */
static double
step_measure(Step *step, Batch *batch)
{
	double weight = step->seconds == 0 ? 1 : 0.5;
	Selection passed;
	instr_time start;
	instr_time elapsed;

	INSTR_TIME_SET_CURRENT(start);
	expr_select(step->qual, batch, &batch->selection, true, &passed);
	INSTR_TIME_SET_CURRENT(elapsed);
	INSTR_TIME_SUBTRACT(elapsed, start);

	double seconds = Max(INSTR_TIME_GET_DOUBLE(elapsed), 1e-7);

	/* A slow sample is mostly one that met a new stripe or lost the processor. */
	step->seconds +=
		weight * ((weight < 1 ? Min(seconds, 2 * step->seconds) : seconds) - step->seconds);
	step->pass_rate += weight * ((double) passed.count / batch->selection.count - step->pass_rate);
	return seconds;
}

static void
filter_sample(VectorFilter *filter, Batch *batch)
{
	double total = 0;
	double fastest = 1;
	ListCell *cell;

	foreach(cell, filter->movable)
	{
		if (!step_is_safe(lfirst(cell)))
			continue;

		double seconds = step_measure(lfirst(cell), batch);

		total += seconds;
		fastest = Min(fastest, seconds);
	}
	list_sort(filter->movable, compare_ranks);
	filter->samples++;

	/* The first few come sooner, to correct one that was unlucky. */
	filter->until_sample =
		filter->samples < 3 ? SAMPLE_SPACING / 4.0 : Min(SAMPLE_SPACING * total / fastest, 2048);
}

void
filter_apply(VectorFilter *filter, Batch *batch)
{
	Selection *rows = &batch->selection;
	Sifted sifted;
	ListCell *cell;

	sifted.pending = false;
	if (list_length(filter->movable) > 1 && rows->count >= MIN_SAMPLE_ROWS &&
	    --filter->until_sample < 0)
		filter_sample(filter, batch);
	foreach(cell, filter->movable)
	{
		Step *step = lfirst(cell);

		step->done = step_is_safe(step);
		if (!step->done || (step->sieve != NULL && sieve_apply(step->sieve, batch, &sifted)))
			continue;
		sifted_settle(&sifted, rows);
		expr_select(step->qual, batch, rows, true, rows);
	}
	sifted_settle(&sifted, rows);
	foreach(cell, filter->steps)
	{
		Step *step = lfirst(cell);

		if (!step->done)
			expr_filter(step->qual, batch, rows, rows);
	}
}

static void
filter_add(VectorFilter *filter, ExprScope *scope, Expr *qual)
{
	int hazards = scope->hazards;
	int invariants = list_length(scope->invariants);
	VectorExpr *node = expr_compile(scope, qual);
	Step *step = filter->steps != NIL ? llast(filter->steps) : NULL;
	VectorExpr *fused = step != NULL ? between_fuse(step->qual, node) : NULL;

	if (fused == NULL)
	{
		step = palloc0(sizeof(Step));
		filter->steps = lappend(filter->steps, step);
		if (scope->hazards == hazards)
			filter->movable = lappend(filter->movable, step);
	}
	step->qual = fused != NULL ? fused : node;
	step->sieve = sieve_for_qual(step->qual);
	step->invariants = list_concat(step->invariants, list_copy_tail(scope->invariants, invariants));
}

/* One expression that evaluates the quals as a plan node does: none after one that is NULL. */
static Expr *
chain_quals(List *quals)
{
	List *tests = NIL;
	ListCell *cell;

	if (list_length(quals) == 1)
		return linitial(quals);
	foreach(cell, quals)
	{
		BooleanTest *test = makeNode(BooleanTest);

		test->arg = lfirst(cell);
		test->booltesttype = IS_TRUE;
		tests = lappend(tests, test);
	}
	return make_andclause(tests);
}

VectorFilter *
filter_compile(ExprScope *scope, List *quals)
{
	VectorFilter *filter = palloc0(sizeof(VectorFilter));
	ListCell *cell;

	filter->until_sample = FIRST_SAMPLE_AFTER;
	foreach(cell, quals)
	{
		/* From a volatile qual on, rows go through all quals one at a time. */
		if (effects_expr_is_volatile(lfirst(cell), effects_subplans(scope->parent)))
		{
			filter_add(filter, scope,
			           chain_quals(list_copy_tail(quals, foreach_current_index(cell))));
			break;
		}
		filter_add(filter, scope, lfirst(cell));
	}
	return filter;
}
