/*
 * Reduces the keys on one side of a join to one 64-bit word per row. Rows whose keys are equal get
 * equal words; the converse holds only for exact keys.
 */
#ifndef COLUMNAR_EXEC_JOIN_KEYS_H
#define COLUMNAR_EXEC_JOIN_KEYS_H

#include "exec/node/node.h"
#include "vector/hash.h"
#include "vector/word_set.h"

/* The SpillColumn of a column of words. */
#define WORD_COLUMN ((SpillColumn){sizeof(int64), true})

typedef struct WordBuffer
{
	Vector vector;
	int64 lanes[VECTOR_SIZE];
} WordBuffer;

typedef struct JoinKey
{
	Expr *expr;
	int column; /* of the batch, if the key is no more than that; else -1 */
	KeyType *type;
	VectorExpr *compiled;
	const Vector *words; /* of the last batch */
	MemoryContext scratch;
	WordBuffer buffer;
	bool nulls[VECTOR_SIZE];
} JoinKey;

typedef struct JoinKeys
{
	int count;
	JoinKey *keys;
	bool exact;
	bool can_throw;
	bool keeps_nulls; /* rows with a NULL key are wanted */
	AttrNumber first_column;
	ExprScope *scope;
	WordBuffer combined;
	bool nulls[VECTOR_SIZE];
} JoinKeys;

/*
 * Takes the right argument of each of `clauses` (OpExprs) for which the integer in `sides` equals
 * `right`, else the left. Their Vars number the batch's columns from `first_column` + 1.
 */
extern JoinKeys *join_keys_create(PlanState *parent, List *clauses, List *sides, int right,
                                  int first_column);

/*
 * A flat vector of the selected rows' words, NULL where any key is. Unless it keeps NULLs, it may
 * drop such rows from the selection, and then does not evaluate their later keys. With no keys,
 * all words are 0.
 */
extern const Vector *join_keys_eval(JoinKeys *keys, Batch *batch);

/* What of the keys runs row by row, with the Vars as the clauses had them. */
extern List *join_keys_fallbacks(const JoinKeys *keys);

/* The words of one key, given its values. */
extern const Vector *join_key_words(JoinKey *key, const Vector *values, const Selection *rows);

/* Drops the rows of an input whose key is not in a set, as early as the input can. */
typedef struct KeyFilter
{
	ColumnFilter base;
	JoinKey key;
	WordSet set;
	bool ordered; /* the column's zone maps bound its words */
	uint32 tested;
	uint32 passed;
	int idle_batches;
	uint64 removed;
} KeyFilter;

/* Pushes a filter on a key that is a column. It passes every row until its set is allocated. */
extern KeyFilter *key_filter_create(BatchInput *input, const JoinKey *key);
extern void key_filter_reset(KeyFilter *filter);

#endif
