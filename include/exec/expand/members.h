/*
 * The set-returning functions that list the members of one array or jsonb value.
 */
#ifndef COLUMNAR_EXEC_EXPAND_MEMBERS_H
#define COLUMNAR_EXEC_EXPAND_MEMBERS_H

#include "vector/json.h"

#include "nodes/primnodes.h"
#include "utils/arrayaccess.h"

#define MAX_MEMBER_COLUMNS 2

typedef struct SetFunction
{
	Oid function;
	uint32 container; /* JB_FARRAY or JB_FOBJECT, or 0 for an SQL array */
	bool has_key;
	bool has_value;
	bool as_text;
	bool counts; /* generate_series(1, n), whose n stands for the container */
} SetFunction;

/* NULL unless the expression is a call of one of them, for members that are not rows. */
extern const SetFunction *set_function_find(const Expr *expr);

static inline int
set_function_columns(const SetFunction *function)
{
	return function->has_key + function->has_value;
}

/* A place among the members of one value. */
typedef struct Members
{
	const SetFunction *function;
	int16 length; /* these three are of an SQL array's elements */
	bool by_value;
	char alignment;

	uint64 count;
	uint64 done;
	array_iter elements;
	JsonCursor keys;
	JsonCursor values;
} Members;

extern void members_init(Members *members, const FuncExpr *call);

/*
 * Turns to a value, which must stay until its members are done with. It may be copied into the
 * current context. False if the function raises an error for it.
 */
extern bool members_open(Members *members, Datum container);

/* Raises that error. */
extern void members_reject(const Members *members, Datum container) __attribute__((noreturn));

/* The columns of the next member, of which there must be one. Returns the bytes that it allocated.
 */
extern Size members_next(Members *members, Datum *values, bool *nulls);

#endif
