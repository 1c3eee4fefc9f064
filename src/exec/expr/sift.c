/*
 * A LIKE has a sieve for its literal. A comparison of a column with a value has one for the range
 * of lanes that pass, and so do two that bound the same column.
 */
#include "exec/expr/sift.h"

#include "exec/expr/call.h"
#include "vector/select.h"
#include "vector/sieve.h"
#include "vector/text.h"

#include "catalog/pg_type.h"

/* A sieve reads every value of a batch, so it is used only if one in this many is selected. */
#define STRING_SPARSENESS 4
#define NUMBER_SPARSENESS 16

/* After a sieve has let most strings through, this many batches do without it. */
#define SIEVE_PAUSE 31

struct QualSieve
{
	Sieve sieve;
	int column;
	int pause; /* in batches */
	int nbounds;
	CallNode *bounds[2];
	int subjects[2]; /* which argument of each is the column */
};

static QualSieve *
sieve_create(const VectorExpr *column, Sieve sieve)
{
	QualSieve *result = palloc(sizeof(QualSieve));

	*result = (QualSieve){.sieve = sieve, .column = castNode(Var, column->source)->varattno - 1};
	return result;
}

static QualSieve *
sieve_for_like(const CallNode *call)
{
	if (!call->state_lasts || (call->call.kernel->operation & LIKE_NEGATED) ||
	    !IsA(call->args[0]->source, Var))
		return NULL;

	TextSieve *text = like_sieve(call->call.state);

	return text != NULL ? sieve_create(call->args[0], (Sieve){.text = text}) : NULL;
}

static QualSieve *
sieve_for_bounds(List *calls)
{
	CallNode *first = linitial(calls);
	int subject = call_compared_column(first);

	if (subject < 0)
		return NULL;

	Oid type = first->call.types[subject];

	/* The lanes of these do not compare as their values do. */
	if (type == FLOAT4OID || type == FLOAT8OID || type == OIDOID)
		return NULL;

	QualSieve *sieve = sieve_create(
		first->args[subject], (Sieve){.inside = first->call.kernel->operation != COMPARE_UNEQUAL,
	                                  .scaled = type == NUMERICOID});

	for (; sieve->nbounds < list_length(calls); sieve->nbounds++)
	{
		sieve->bounds[sieve->nbounds] = list_nth(calls, sieve->nbounds);
		sieve->subjects[sieve->nbounds] = call_compared_column(sieve->bounds[sieve->nbounds]);
	}
	return sieve;
}

QualSieve *
sieve_for_qual(VectorExpr *qual)
{
	CallNode *call = call_from_node(entries_inner(qual));

	if (call == NULL)
		return between_bounds(qual) != NIL ? sieve_for_bounds(between_bounds(qual)) : NULL;
	if (call->call.kernel != NULL && call->call.kernel->family == &kernels_like)
		return sieve_for_like(call);
	return sieve_for_bounds(list_make1(call));
}

static bool
compute_bounds(QualSieve *sieve, Batch *batch)
{
	LaneRange all = {PG_INT64_MIN, PG_INT64_MAX};

	for (int i = 0; i < sieve->nbounds; i++)
	{
		CallNode *node = sieve->bounds[i];
		int other = 1 - sieve->subjects[i];
		LaneRange range;

		node->call.values[other] = expr_eval(node->args[other], batch, &batch->selection);
		if (node->call.values[other]->nulls != NULL ||
		    !compare_bounds(&node->call, sieve->subjects[i], sieve->sieve.scale, &range))
			return false;
		all = (LaneRange){Max(all.min, range.min), Min(all.max, range.max)};
	}
	if (all.min > all.max)
		all = (LaneRange){1, 0};
	sieve->sieve.min = (int64) all.min;
	sieve->sieve.max = (int64) all.max;
	return true;
}

static bool
is_dense(const Batch *batch, int sparseness)
{
	return batch->selection.count > 0 && batch->selection.count * sparseness >= batch->size;
}

static void
sift_strings(QualSieve *sieve, Batch *batch)
{
	Selection *rows = &batch->selection;
	int offered = rows->count;
	RowBits passing;

	if (!is_dense(batch, STRING_SPARSENESS))
		return;
	if (sieve->pause > 0)
		sieve->pause--;
	else if (batch->sift(batch, sieve->column, &sieve->sieve, &passing))
	{
		select_by_bits(&passing, rows, rows);
		sieve->pause = rows->count > offered / 2 ? SIEVE_PAUSE : 0;
	}
}

static bool
sift_numbers(QualSieve *sieve, Batch *batch, Sifted *sifted)
{
	RowBits passing;
	uint64 any = 0;

	if (!is_dense(batch, NUMBER_SPARSENESS) || !compute_bounds(sieve, batch) ||
	    !batch->sift(batch, sieve->column, &sieve->sieve, &passing))
		return false;
	if (!sifted->pending)
		row_bits_fill(&sifted->passing, true);
	for (int word = 0; word < VECTOR_SIZE / 64; word++)
		any |= sifted->passing.words[word] &= passing.words[word];
	sifted->pending = any != 0;
	if (any == 0)
		batch->selection.count = 0;
	return true;
}

bool
sieve_apply(QualSieve *sieve, Batch *batch, Sifted *sifted)
{
	if (batch->sift == NULL || batch->columns[sieve->column] != NULL)
		return false;
	if (sieve->sieve.text == NULL)
		return sift_numbers(sieve, batch, sifted);
	sifted_settle(sifted, &batch->selection);
	sift_strings(sieve, batch);
	return false;
}
