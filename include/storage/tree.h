/*
 * A B-tree of row number ranges, keyed by their last number. A table has two: the directory, and
 * the index of its mark pages. A root never moves. Changes are rare (one per page that the tree
 * points to), so each holds the root exclusively, and a search sees the tree at one instant.
 */
#ifndef COLUMNAR_STORAGE_TREE_H
#define COLUMNAR_STORAGE_TREE_H

#include "storage/page.h"

/* Copies up to `limit` consecutive entries, the first being the first to end at or after `row`. */
extern int tree_read(Relation rel, BlockNumber root, RowNumber row, RangeEntry *entries, int limit);

/* The leaf where a key belongs, locked and with room for one more entry. */
typedef struct TreeEdit
{
	Buffer root;
	Buffer leaf;
	int index; /* of the first entry that ends at or after the key */
} TreeEdit;

/* Locks the root and the leaf exclusively. It may split nodes, so call it before change_begin(). */
extern void tree_edit_begin(TreeEdit *edit, Relation rel, BlockNumber root, RowNumber key);
extern void tree_edit_end(TreeEdit *edit);

/* The entry that ends exactly at `key`, or NULL. */
extern const RangeEntry *tree_edit_entry(const TreeEdit *edit, RowNumber key);

/*
 * These belong in a change. An entry's key may be changed only if no entry ever came after it,
 * for only then can it not be a bound in a parent node.
 */
extern void tree_edit_insert(TreeEdit *edit, const RangeEntry *entry);
extern void tree_edit_replace(TreeEdit *edit, const RangeEntry *entry);

/*
 * Removes the entry at the key, and those before it in its leaf that end at or after `first`.
 * Returns how many.
 */
extern int tree_edit_remove(TreeEdit *edit, RowNumber first);

/* Frees the leaf where a key belongs if it is empty. For maintenance only. */
extern void tree_prune(Relation rel, BlockNumber root, RowNumber key);

/* Moves the nodes from block `limit` on to the lowest free blocks. For maintenance only. */
extern void tree_vacate(Relation rel, BlockNumber root, BlockNumber limit);

typedef void (*BlockVisitor)(void *arg, BlockNumber start, uint32 count);

/* Checks the order of the keys, and reports each node's block but the root's at least once. */
extern void tree_visit_nodes(Relation rel, BlockNumber root, BlockVisitor visit, void *arg);

#endif
