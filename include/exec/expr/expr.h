/*
 * Evaluates expressions and filters over batches. Whatever has no kernel runs through
 * PostgreSQL's evaluator, so any expression that a plan node may hold compiles.
 */
#ifndef COLUMNAR_EXEC_EXPR_EXPR_H
#define COLUMNAR_EXEC_EXPR_EXPR_H

#include "vector/vector.h"

#include "nodes/execnodes.h"

/*
 * The expressions of one plan node over one kind of batch. A Var, whatever its varno, reads the
 * batch's column varattno - 1; callers turn system columns and whole rows into such Vars first.
 */
typedef struct ExprScope ExprScope;
typedef struct VectorExpr VectorExpr;
typedef struct VectorFilter VectorFilter;

/* All of these allocate in the current context, and are called while the node initializes. */
extern ExprScope *expr_scope_create(PlanState *parent);
extern VectorExpr *expr_compile(ExprScope *scope, Expr *expr);
extern VectorFilter *filter_compile(ExprScope *scope, List *quals);

/* Call before each new batch. Frees the results of the last one. */
extern void expr_scope_next_batch(ExprScope *scope);

/* Call on a rescan. Forgets what was computed from parameters and stable functions. */
extern void expr_scope_rescan(ExprScope *scope);

/* The same, and frees the buffers too, for a node that may not run again. */
extern void expr_scope_release(ExprScope *scope);

/* Takes a caller through rows in slices, in none of which a function returns much over 512 kB. */
typedef struct ExprSlices
{
	ExprScope *scope;
	const Selection *all;
	int done;
	const Selection *rows; /* of the slice */
	Selection buffer;
} ExprSlices;

/*
 * Loop while expr_slices_next() holds: evaluate for slices->rows, call expr_slices_trim(), and use
 * the results for slices->rows again. Each slice but the first frees the scope's earlier results.
 */
extern void expr_slices_begin(ExprSlices *slices, ExprScope *scope, const Selection *rows);
extern bool expr_slices_next(ExprSlices *slices);
extern void expr_slices_trim(ExprSlices *slices);

/* The subexpressions that run row by row, as a list of Expr, for EXPLAIN. */
extern List *expr_scope_fallbacks(const ExprScope *scope);

/*
 * Evaluates for `rows`, a part of the batch's selection; no other row can raise an error. The
 * result is valid until the next batch or this expression's next evaluation.
 */
extern const Vector *expr_eval(VectorExpr *expr, Batch *batch, const Selection *rows);

extern bool expr_is_column(const VectorExpr *expr);

/* As expr_eval(), but a plain column comes as it is stored, and may be toasted. */
extern const Vector *expr_eval_stored(VectorExpr *expr, Batch *batch, const Selection *rows);

typedef struct ExprPart
{
	const Vector *values;
	const Selection *rows; /* not empty */
} ExprPart;

#define EXPR_MAX_PARTS 8

/*
 * As expr_eval(), for a caller to whom the order of rows does not matter. The branches of a
 * numeric CASE or COALESCE, which seldom share a scale, come as separate parts and so stay scaled.
 * Returns the number of parts.
 */
extern int expr_eval_parts(VectorExpr *expr, Batch *batch, const Selection *rows, ExprPart *parts);

/*
 * Keeps the rows for which a predicate is true. `rows` may be empty, or be `out`. May free the
 * scope's earlier results.
 */
extern void expr_filter(VectorExpr *node, Batch *batch, const Selection *rows, Selection *out);

/*
 * Narrows the batch's selection to the rows that pass every qual. Quals that cannot throw run
 * first, cheapest and most selective first; the rest keep their order.
 */
extern void filter_apply(VectorFilter *filter, Batch *batch);

/*
 * Whether it can neither raise an error nor have a side effect, whatever the row. Parameters are
 * taken to be known; effects_params_are_pending() tells when they are not.
 */
extern bool expr_is_nothrow(Expr *expr);

/* The same for all in a list, which may hold NULLs, target entries and further lists. */
extern bool expr_all_nothrow(List *exprs);

/* Whether it raises any error for the first row of a scan, as `column > now() - $1` does. */
extern bool expr_throws_at_once(Expr *expr);

/* Whether an aggregate's own functions are known to raise no error. */
extern bool expr_aggregate_is_nothrow(const Aggref *aggref);

/* Whether kernels evaluate all of it. Usable while planning. */
extern bool expr_is_vectorized(Expr *expr);

#endif
