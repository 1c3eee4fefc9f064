/*
 * Sets of integers or strings that lanes are looked up in, for IN lists of any length.
 */
#ifndef COLUMNAR_VECTOR_VALUE_SET_H
#define COLUMNAR_VECTOR_VALUE_SET_H

#include "vector/hash.h"

typedef struct ValueSet ValueSet;

/* `kind` is KEY_INTEGER, KEY_BYTES, KEY_PADDED or KEY_UUID. Strings are not copied. */
extern ValueSet *value_set_create(KeyKind kind, const Datum *values, int count);

/* Keeps the rows of a flat vector, none NULL, whose value is in the set. `out` may be `rows`. */
extern void value_set_select(const ValueSet *set, const Vector *vector, const Selection *rows,
                             Selection *out);

#endif
