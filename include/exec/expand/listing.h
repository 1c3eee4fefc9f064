/*
 * The members of all the entries of a dictionary, as dictionaries of their own. Rows are then
 * expanded by their codes alone, and consumers work on each member once.
 */
#ifndef COLUMNAR_EXEC_EXPAND_LISTING_H
#define COLUMNAR_EXEC_EXPAND_LISTING_H

#include "exec/expand/members.h"
#include "vector/repeat.h"

/* listing_expand() writes up to so many origins past the last. */
#define LISTING_SLACK 4

typedef struct Listing Listing;

extern Listing *listing_create(const FuncExpr *call);

/*
 * Whether `rows` of these containers can be expanded from the listing, which is made once a
 * dictionary has had as many rows as entries. Raises no error for an entry that is unfit.
 */
extern bool listing_serves(Listing *listing, const Vector *containers, int rows);

/*
 * Expands the rows from position *next on, as many as fit a batch, and moves *next past them.
 * Returns the number of members, and sets each one's row in `origins`.
 */
extern int listing_expand(Listing *listing, const Vector *containers, const Selection *rows,
                          int *next, uint16 *origins);

/* A column of that expansion: one of the function's, or after them the ordinality. */
extern const Vector *listing_column(const Listing *listing, int column, Repeated *out);

#endif
