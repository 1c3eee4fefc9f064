/*
 * One call of a window function or of an aggregate over a window.
 */
#ifndef COLUMNAR_EXEC_WINDOW_FUNCTION_H
#define COLUMNAR_EXEC_WINDOW_FUNCTION_H

#include "exec/expr/expr.h"
#include "exec/window/frame.h"
#include "vector/lanes.h"

typedef struct WindowFunction WindowFunction;

typedef struct WindowMethods
{
	WindowNeed need;

	/* The values for a slice, once the window has placed it. May allocate in the current context.
	 */
	const Vector *(*evaluate)(WindowFunction *function, const WindowSlice *slice);

	/* Optional. Sets up `state`. */
	void (*begin)(WindowFunction *function);

	/* Optional. Goes back to position 0. */
	void (*rewind)(WindowFunction *function);
} WindowMethods;

struct WindowFunction
{
	const WindowMethods *methods;
	const WindowFunc *call;
	Window *window;
	Sorter *sorter;
	PlanState *parent;
	bool can_throw;
	bool may_be_large; /* each row's value may take much memory of its own */
	ExprScope *scope;  /* which the node moves on with each slice */
	List *scopes;      /* that one and any others */
	void *state;
	LaneBuffer result;
};

/* The call's arguments read the sorter's columns. Checks the permission to execute it. */
extern WindowFunction *window_function_create(const WindowFunc *call, Window *window,
                                              Sorter *sorter, PlanState *parent);

/* An argument that is evaluated for the rows of a slice, or NULL if the call has fewer. */
extern VectorExpr *window_function_argument(WindowFunction *function, int number);

/* ranking.c */
extern const WindowMethods window_row_number, window_rank, window_dense_rank, window_percent_rank,
	window_cume_dist, window_ntile;

/* other_row.c */
extern const WindowMethods window_lag, window_lead, window_first_value, window_last_value,
	window_nth_value;

/* aggregate.c */
extern const WindowMethods window_aggregate;
extern bool window_aggregate_is_supported(const WindowFunc *call, const WindowClause *clause);
/* The call as it would be in a GROUP BY. */
extern Aggref *window_aggregate_as_aggref(const WindowFunc *call);

#endif
