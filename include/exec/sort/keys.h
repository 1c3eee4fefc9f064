/*
 * The sort keys of a plan node.
 */
#ifndef COLUMNAR_EXEC_SORT_KEYS_H
#define COLUMNAR_EXEC_SORT_KEYS_H

#include "exec/node/node.h"
#include "vector/group_keys.h"

/* In a plan the keys are a list of these four lists, each with an entry for every key. */
typedef enum SortKeyList
{
	SORT_KEY_COLUMNS, /* of the child, from 1 */
	SORT_KEY_OPERATORS,
	SORT_KEY_COLLATIONS,
	SORT_KEY_NULLS_FIRST
} SortKeyList;

/* A Sort of which only the key arrays are set. */
extern Sort *sort_keys_read(List *lists);

/* Prepares to compare by one key. The current context must last as long as `support`. */
extern void sort_keys_prepare(const Sort *keys, int key, bool abbreviate, SortSupport support);

/* How to hash a key so that values that sort as equal agree, or NULL if there is no way. */
extern KeyType *sort_keys_hasher(const Sort *keys, int key, TupleDesc desc);

/* The first keys as those of a table of groups, or NULL if one cannot be hashed. */
extern GroupKeys *sort_keys_grouping(const Sort *keys, int nkeys, TupleDesc desc);

/* For ExplainCustomScan: the keys [first, end), unless there are none. */
extern void sort_keys_explain(BatchNode *node, const char *label, const Sort *keys, int first,
                              int end, List *ancestors, struct ExplainState *es);

#endif
