/*
 * The nodes of a compiled expression. Private to the files behind exec/expr/expr.h.
 */
#ifndef COLUMNAR_EXEC_EXPR_TREE_H
#define COLUMNAR_EXEC_EXPR_TREE_H

#include "exec/expr/expr.h"
#include "exec/kernel/kernel.h"
#include "vector/select.h"

struct ExprScope
{
	PlanState *parent;           /* NULL when expressions are compiled only to be examined */
	MemoryContext memory;        /* lasts as long as the plan node */
	MemoryContext scan_memory;   /* until the next rescan */
	MemoryContext batch_memory;  /* until the next batch */
	MemoryContext entry_memory;  /* in its place while dictionary entries are evaluated */
	ExprContext *row_context;    /* its per-tuple memory is reset after each row */
	uint64 scan_number;          /* never 0 */
	uint64 batch_number;         /* never 0 */
	uint64 memo_number;          /* changes when remembered results may have been overwritten */
	Size entry_bytes;            /* of all results for dictionary entries */
	MemoryContext buffer_memory; /* until the scope is released */
	List *buffers;               /* the addresses of all pointers into that */

	/* See slices.c. */
	bool limited;
	int row_end; /* rows from this one on are passed over, and their results are NULL */

	/* These grow as nodes are compiled, which tells a caller what it has just compiled. */
	int hazards;      /* nodes that may raise an error for some row */
	List *invariants; /* nodes that may raise one the first time in a scan */
	List *fallbacks;

	List *sharable; /* nodes whose results an equal expression may use */
	/* What is known of the part that is being compiled. */
	bool nested;      /* it is not volatile, nor too deep */
	bool all_kernels; /* it needs no fallback */
	bool per_entry;   /* it may run on dictionary entries */
	bool in_field;    /* it is a variant of an expression that reads a jsonb path */
};

/* In both, `rows` is not empty. A SelectMethod is as expr_select(). */
typedef const Vector *(*EvalMethod)(VectorExpr *node, Batch *batch, const Selection *rows);
typedef void (*SelectMethod)(VectorExpr *node, Batch *batch, const Selection *rows, bool want,
                             Selection *out);

struct VectorExpr
{
	EvalMethod eval;
	SelectMethod select; /* optional, for predicates */
	ExprScope *scope;
	Expr *source;
	int16 type_length;
	bool by_value;
	bool invariant; /* the same for every row of a scan */

	struct Memo *memo;   /* shared with equal expressions, if there are any */
	uint64 batch_number; /* when a node with a memo was last evaluated */

	Vector result;
	LaneBuffer *buffer; /* see expr_buffer() */
	bool *nulls;        /* see expr_nulls() */
};

/* expr.c. Allocates a zeroed node of `size` bytes that starts with a VectorExpr. */
extern void *expr_create(ExprScope *scope, Expr *source, Size size, EvalMethod eval);

/* Points *pointer at `size` new bytes, and has expr_scope_release() set it to NULL again. */
extern void *expr_allocate_buffer(ExprScope *scope, void *pointer, Size size);

/* The node's own lanes and NULL flags, allocated at first use. */
extern LaneBuffer *expr_buffer(VectorExpr *node);
extern bool *expr_nulls(VectorExpr *node);

/* Brings a value of the node's type into the form of LANES_DATUM, as a copy in `memory`. */
extern Datum expr_keep_datum(const VectorExpr *node, Datum value, MemoryContext memory);

/*
 * The same in the batch's memory, for the result of `row`. Adds its size to *bytes, the count of
 * one evaluation, and lowers the scope's row_end once that is too much.
 */
extern Datum expr_keep_result(const VectorExpr *node, Datum value, int row, Size *bytes);

/* Keeps the rows for which a predicate is `want`, not NULL. `rows` may be empty, or be `out`. */
extern void expr_select(VectorExpr *node, Batch *batch, const Selection *rows, bool want,
                        Selection *out);

/* A vector whose rows are all NULL. */
extern const Vector *expr_all_null(void);

/* As expr_select(), for a predicate that has been evaluated. */
extern void expr_select_value(const Vector *verdicts, const Selection *rows, bool want,
                              Selection *out);

/* Makes the node's result `value` for the rows `chosen`, and the opposite for all others. */
extern Vector *expr_set_verdicts(VectorExpr *node, const Batch *batch, const Selection *chosen,
                                 bool value);

/* Lets the node use results of equal expressions that the scope compiled before, and they its. */
extern void expr_share(VectorExpr *node);

/* compile.c. The Vars that an expression reads, repeats included. */
extern List *expr_vars(Expr *expr);

/* Whether it may be compiled several times: it has no subplan, and nothing that repeats in turn. */
extern bool expr_is_repeatable(Expr *expr);

/* rowwise.c: nodes that run PostgreSQL's evaluator, for each row or once per scan. */
extern VectorExpr *rowwise_compile(ExprScope *scope, Expr *expr);
extern VectorExpr *rowwise_compile_backstop(ExprScope *scope, Expr *expr); /* no fallback noted */
extern VectorExpr *invariant_compile(ExprScope *scope, Expr *expr);
extern bool invariant_is_known(const VectorExpr *node);

/* entries.c: runs an expression of one column once per entry of its dictionary. */
extern VectorExpr *entries_compile(ExprScope *scope, Expr *expr, int column);

/* What a node of entries_compile() runs; any other node itself. */
extern VectorExpr *entries_inner(VectorExpr *base);

/*
 * A node that runs a call once per pair of its arguments' entries, if just two depend on the row
 * and may be dictionaries; it takes those two over. Otherwise the call itself.
 */
extern VectorExpr *entries_pair_arguments(VectorExpr *call, VectorExpr **args, int nargs);

/* The rest return NULL for what they must leave to the evaluator. call.c: */
extern VectorExpr *call_compile(ExprScope *scope, Expr *expr);
extern VectorExpr *cast_compile(ExprScope *scope, CoerceViaIO *cast);

/* logic.c */
extern VectorExpr *logic_compile(ExprScope *scope, BoolExpr *expr);
extern VectorExpr *null_test_compile(ExprScope *scope, NullTest *test);
extern VectorExpr *boolean_test_compile(ExprScope *scope, BooleanTest *test);
extern VectorExpr *distinct_compile(ExprScope *scope, DistinctExpr *expr);

/* `first` AND `second` in one pass, if they bound the same column. */
extern VectorExpr *between_fuse(VectorExpr *first, VectorExpr *second);

/* The two calls of such a node, and NIL for any other. */
extern List *between_bounds(const VectorExpr *node);

/* choice.c */
extern VectorExpr *case_compile(ExprScope *scope, CaseExpr *expr);
extern VectorExpr *coalesce_compile(ExprScope *scope, CoalesceExpr *expr);
extern VectorExpr *extreme_compile(ExprScope *scope, MinMaxExpr *expr);
extern VectorExpr *nullif_compile(ExprScope *scope, NullIfExpr *expr);

/* in_list.c */
extern VectorExpr *in_list_compile(ExprScope *scope, ScalarArrayOpExpr *expr);
extern VectorExpr *in_subquery_compile(ExprScope *scope, SubPlan *subquery);

/* in_rows.c */
extern VectorExpr *in_rows_compile(ExprScope *scope, SubPlan *subquery);

#endif
