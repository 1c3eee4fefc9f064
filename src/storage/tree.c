/*
 * The B-tree of row number ranges.
 */
#include "storage/tree.h"

#include "storage/change.h"
#include "storage/space.h"

#include "miscadmin.h"

#define MAX_LEVELS 16
#define NO_BOUND PG_UINT64_MAX

static Size
node_size(int count)
{
	return sizeof(TreeNode) + count * sizeof(RangeEntry);
}

static TreeNode *
node_of(Buffer buffer)
{
	return buffer_body(buffer);
}

static Buffer
lock_node(Relation rel, BlockNumber root, BlockNumber block, int mode)
{
	Buffer buffer = page_lock_owned(rel, block, mode, PAGE_TREE, root);
	const TreeNode *node = node_of(buffer);

	if (node->count > TREE_NODE_ENTRIES || node->level >= MAX_LEVELS ||
	    (node->level > 0 && node->count == 0))
		page_corrupt(rel, block, "malformed tree node");
	return buffer;
}

static Buffer
lock_child(Relation rel, BlockNumber root, Buffer parent, int index, int mode)
{
	BlockNumber block = node_of(parent)->entries[index].block;
	Buffer buffer = lock_node(rel, root, block, mode);

	if (node_of(buffer)->level != node_of(parent)->level - 1)
		page_corrupt(rel, block, "tree node at the wrong level");
	return buffer;
}

/* In a leaf, the first entry that ends at or after the key; above, the child that it leads to. */
static int
node_search(const TreeNode *node, RowNumber key)
{
	int low = 0;
	int high = node->level > 0 ? node->count - 1 : node->count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (node->entries[middle].last < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
release_unless_root(Buffer buffer, Buffer root)
{
	if (buffer != root)
		UnlockReleaseBuffer(buffer);
}

/* Share-locks the key's leaf, and tells the largest key that leads there. */
static Buffer
descend(Relation rel, Buffer root, RowNumber key, RowNumber *bound, BlockVisitor visit, void *arg)
{
	Buffer buffer = root;

	*bound = NO_BOUND;
	while (node_of(buffer)->level > 0)
	{
		const TreeNode *node = node_of(buffer);
		int index = node_search(node, key);
		Buffer child =
			lock_child(rel, BufferGetBlockNumber(root), buffer, index, BUFFER_LOCK_SHARE);

		if (index < node->count - 1)
			*bound = node->entries[index].last;
		if (visit != NULL)
			visit(arg, node->entries[index].block, 1);
		release_unless_root(buffer, root);
		buffer = child;
	}
	return buffer;
}

int
tree_read(Relation rel, BlockNumber root, RowNumber row, RangeEntry *entries, int limit)
{
	Buffer root_buffer = lock_node(rel, root, root, BUFFER_LOCK_SHARE);
	RowNumber bound;
	int count;

	do
	{
		Buffer leaf = descend(rel, root_buffer, row, &bound, NULL, NULL);
		const TreeNode *node = node_of(leaf);
		int index = node_search(node, row);

		count = Min(limit, node->count - index);
		memcpy(entries, &node->entries[index], count * sizeof(RangeEntry));
		release_unless_root(leaf, root_buffer);
		row = bound + 1;
	} while (count == 0 && bound != NO_BOUND);
	UnlockReleaseBuffer(root_buffer);
	return count;
}

void
tree_visit_nodes(Relation rel, BlockNumber root, BlockVisitor visit, void *arg)
{
	RowNumber key = 0;
	RowNumber bound;

	do
	{
		CHECK_FOR_INTERRUPTS();

		Buffer root_buffer = lock_node(rel, root, root, BUFFER_LOCK_SHARE);
		Buffer leaf = descend(rel, root_buffer, key, &bound, visit, arg);
		const TreeNode *node = node_of(leaf);

		for (int i = 0; i < node->count; i++)
		{
			const RangeEntry *entry = &node->entries[i];

			if (entry->first > entry->last || entry->last > bound ||
			    (i > 0 && entry->last <= entry[-1].last))
				page_corrupt(rel, BufferGetBlockNumber(leaf), "tree entries out of order");
		}
		release_unless_root(leaf, root_buffer);
		UnlockReleaseBuffer(root_buffer);
		key = bound + 1;
	} while (bound != NO_BOUND);
}

/* Replaces `removed` entries at `index` by `added` others. Belongs in a change. */
static void
node_splice(Buffer buffer, int index, int removed, const RangeEntry *entries, int added)
{
	const TreeNode *node = node_of(buffer);
	RangeEntry tail[TREE_NODE_ENTRIES];
	int moved = removed == added ? 0 : node->count - index - removed;
	int count = node->count - removed + added;

	for (int i = 0; i < added; i++)
		tail[i] = entries[i];
	memcpy(&tail[added], &node->entries[index + removed], moved * sizeof(RangeEntry));
	change_resize(buffer, node_size(count), 0);
	change_write(buffer, &node->entries[index], tail, (added + moved) * sizeof(RangeEntry));
	change_set(buffer, node->count, count);
}

/* Makes a page a node with these entries. Belongs in a change. */
static void
node_rewrite(Buffer buffer, BlockNumber root, int level, const RangeEntry *entries, int count)
{
	PGAlignedBlock image;
	TreeNode *node = page_init(image.data, PAGE_TREE, root, node_size(count));

	node->level = level;
	node->count = count;
	memcpy(node->entries, entries, count * sizeof(RangeEntry));
	change_replace(buffer, image.data);
}

/* Moves a full root's entries into a new only child, which can then be split like any other. */
static void
deepen(Relation rel, Buffer root_buffer)
{
	const TreeNode *node = node_of(root_buffer);
	BlockNumber root = BufferGetBlockNumber(root_buffer);
	Buffer child = space_allocate_page(rel);
	RangeEntry link = {.kind = ENTRY_NODE, .block = BufferGetBlockNumber(child)};
	int level = node->level;

	change_begin(rel);
	node_rewrite(child, root, level, node->entries, node->count);
	node_rewrite(root_buffer, root, level + 1, &link, 1);
	change_finish();
	UnlockReleaseBuffer(child);
}

static void
split_child(Relation rel, BlockNumber root, Buffer parent, int index, Buffer child, RowNumber key)
{
	const TreeNode *node = node_of(child);
	int count = node->count;

	/* Row numbers mostly ascend, so a split at the right edge leaves a full node behind. */
	int kept = node_search(node, key) >= count - 1 ? count - 1 : count / 2;
	Buffer right = space_allocate_page(rel);
	RangeEntry links[2] = {node_of(parent)->entries[index], node_of(parent)->entries[index]};

	links[0].last = node->entries[kept - 1].last;
	links[1].block = BufferGetBlockNumber(right);
	change_begin(rel);
	node_splice(parent, index, 1, links, 2);
	node_rewrite(right, root, node->level, &node->entries[kept], count - kept);
	node_splice(child, kept, count - kept, NULL, 0);
	change_finish();
	UnlockReleaseBuffer(right);
}

void
tree_edit_begin(TreeEdit *edit, Relation rel, BlockNumber root, RowNumber key)
{
	Buffer buffer = lock_node(rel, root, root, BUFFER_LOCK_EXCLUSIVE);

	edit->root = buffer;
	if (node_of(buffer)->count == TREE_NODE_ENTRIES)
		deepen(rel, buffer);
	while (node_of(buffer)->level > 0)
	{
		int index = node_search(node_of(buffer), key);
		Buffer child = lock_child(rel, root, buffer, index, BUFFER_LOCK_EXCLUSIVE);

		if (node_of(child)->count == TREE_NODE_ENTRIES)
		{
			split_child(rel, root, buffer, index, child, key);
			UnlockReleaseBuffer(child);
			continue;
		}
		release_unless_root(buffer, edit->root);
		buffer = child;
	}
	edit->leaf = buffer;
	edit->index = node_search(node_of(buffer), key);
}

void
tree_edit_end(TreeEdit *edit)
{
	release_unless_root(edit->leaf, edit->root);
	UnlockReleaseBuffer(edit->root);
}

const RangeEntry *
tree_edit_entry(const TreeEdit *edit, RowNumber key)
{
	const TreeNode *node = node_of(edit->leaf);

	if (edit->index == node->count || node->entries[edit->index].last != key)
		return NULL;
	return &node->entries[edit->index];
}

void
tree_edit_insert(TreeEdit *edit, const RangeEntry *entry)
{
	Assert(entry->first <= entry->last && tree_edit_entry(edit, entry->last) == NULL);
	Assert(node_of(edit->leaf)->level == 0 && node_of(edit->leaf)->count < TREE_NODE_ENTRIES);
	node_splice(edit->leaf, edit->index, 0, entry, 1);
}

void
tree_edit_replace(TreeEdit *edit, const RangeEntry *entry)
{
	node_splice(edit->leaf, edit->index, 1, entry, 1);
}

int
tree_edit_remove(TreeEdit *edit, RowNumber first)
{
	int index = node_search(node_of(edit->leaf), first);
	int removed = edit->index - index + 1;

	node_splice(edit->leaf, index, removed, NULL, 0);
	return removed;
}

/* Pulls a root's only child up into it. Returns the block that this frees, if any. */
static BlockNumber
flatten(Relation rel, BlockNumber root)
{
	Buffer buffer = lock_node(rel, root, root, BUFFER_LOCK_EXCLUSIVE);
	BlockNumber freed = InvalidBlockNumber;

	if (node_of(buffer)->level > 0 && node_of(buffer)->count == 1)
	{
		Buffer child = lock_child(rel, root, buffer, 0, BUFFER_LOCK_EXCLUSIVE);
		const TreeNode *node = node_of(child);

		freed = BufferGetBlockNumber(child);
		change_begin(rel);
		node_rewrite(buffer, root, node->level, node->entries, node->count);
		change_finish();
		UnlockReleaseBuffer(child);
	}
	UnlockReleaseBuffer(buffer);
	return freed;
}

void
tree_prune(Relation rel, BlockNumber root, RowNumber key)
{
	Assert(is_maintainer(rel));

	Buffer path[MAX_LEVELS] = {lock_node(rel, root, root, BUFFER_LOCK_EXCLUSIVE)};
	int depth = 0;
	int fork = -1; /* the lowest node on the path that has another child */
	BlockNumber freed;

	for (; node_of(path[depth])->level > 0; depth++)
	{
		const TreeNode *node = node_of(path[depth]);

		if (node->count > 1)
			fork = depth;
		path[depth + 1] =
			lock_child(rel, root, path[depth], node_search(node, key), BUFFER_LOCK_EXCLUSIVE);
	}
	if (fork >= 0 && node_of(path[depth])->count == 0)
	{
		change_begin(rel);
		node_splice(path[fork], node_search(node_of(path[fork]), key), 1, NULL, 0);
		change_finish();
		for (; depth > fork; depth--)
		{
			freed = BufferGetBlockNumber(path[depth]);
			UnlockReleaseBuffer(path[depth]);
			space_free(rel, freed, 1);
		}
	}
	for (; depth >= 0; depth--)
		UnlockReleaseBuffer(path[depth]);
	while ((freed = flatten(rel, root)) != InvalidBlockNumber)
		space_free(rel, freed, 1);
}

/* Returns the child's new page, locked in place of the old. */
static Buffer
move_child(Relation rel, BlockNumber root, Buffer parent, int index, Buffer child)
{
	const TreeNode *node = node_of(child);
	BlockNumber old = BufferGetBlockNumber(child);
	Buffer copy = space_allocate_page(rel);

	change_begin(rel);
	change_set(parent, node_of(parent)->entries[index].block, BufferGetBlockNumber(copy));
	node_rewrite(copy, root, node->level, node->entries, node->count);
	change_finish();
	UnlockReleaseBuffer(child);
	UnlockReleaseBuffer(copy);
	space_free(rel, old, 1);
	return lock_child(rel, root, parent, index, BUFFER_LOCK_EXCLUSIVE);
}

/* Moves the nodes on the way to the key's leaf, and returns the largest key that leads there. */
static RowNumber
vacate_path(Relation rel, BlockNumber root, RowNumber key, BlockNumber limit)
{
	Buffer root_buffer = lock_node(rel, root, root, BUFFER_LOCK_EXCLUSIVE);
	Buffer buffer = root_buffer;
	RowNumber bound = NO_BOUND;

	while (node_of(buffer)->level > 0)
	{
		const TreeNode *node = node_of(buffer);
		int index = node_search(node, key);
		Buffer child = lock_child(rel, root, buffer, index, BUFFER_LOCK_EXCLUSIVE);

		if (index < node->count - 1)
			bound = node->entries[index].last;
		if (BufferGetBlockNumber(child) >= limit)
			child = move_child(rel, root, buffer, index, child);
		release_unless_root(buffer, root_buffer);
		buffer = child;
	}
	release_unless_root(buffer, root_buffer);
	UnlockReleaseBuffer(root_buffer);
	return bound;
}

void
tree_vacate(Relation rel, BlockNumber root, BlockNumber limit)
{
	Assert(is_maintainer(rel));
	for (RowNumber key = 0; (key = vacate_path(rel, root, key, limit)) != NO_BOUND; key++)
		CHECK_FOR_INTERRUPTS();
}
