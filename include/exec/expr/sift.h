/*
 * Offers a filter's quals to the scan as sieves, so that their columns need not be decoded.
 */
#ifndef COLUMNAR_EXEC_EXPR_SIFT_H
#define COLUMNAR_EXEC_EXPR_SIFT_H

#include "exec/expr/tree.h"

typedef struct QualSieve QualSieve;

/* The verdicts of consecutive sieves on a batch, which are yet to narrow its selection. */
typedef struct Sifted
{
	bool pending;
	RowBits passing;
} Sifted;

/* NULL if the qual has none. */
extern QualSieve *sieve_for_qual(VectorExpr *qual);

/*
 * Applies the sieve if the batch can. The qual's operands that read no column must be safe to
 * compute. Returns false if the qual must still be tested.
 */
extern bool sieve_apply(QualSieve *sieve, Batch *batch, Sifted *sifted);

static inline void
sifted_settle(Sifted *sifted, Selection *rows)
{
	if (sifted->pending)
		select_by_bits(&sifted->passing, rows, rows);
	sifted->pending = false;
}

#endif
