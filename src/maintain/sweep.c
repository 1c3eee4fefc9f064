/*
 * Finding the pages that crashes and errors leaked.
 */
#include "maintain/sweep.h"

#include "index/block_range.h"
#include "maintain/census.h"
#include "mvcc/mark_tidy.h"
#include "storage/meta.h"
#include "storage/space.h"
#include "storage/summary.h"

#include "utils/snapmgr.h"

typedef struct Visit
{
	BlockVisitor visit;
	void *arg;
} Visit;

typedef struct BlockBits
{
	uint64 *words;
	BlockNumber count;
} BlockBits;

static void
visit_mark_page(void *arg, const MarkView *view)
{
	const Visit *blocks = arg;

	blocks->visit(blocks->arg, BufferGetBlockNumber(view->buffer), 1);
}

void
sweep_visit_blocks(Relation rel, BlockVisitor visit, void *arg)
{
	Census census;
	Part part;

	/* These come first: they wait for whoever is between allocating a page and linking it. */
	tree_visit_nodes(rel, DIRECTORY_ROOT, visit, arg);
	tree_visit_nodes(rel, MARK_TREE_ROOT, visit, arg);
	summaries_visit_blocks(rel, visit, arg);
	if (rel->rd_index != NULL)
	{
		block_range_visit_all(rel, visit, arg);
		return;
	}

	census_begin(&census, rel, SnapshotAny);
	while (census_next(&census, &part))
		census_visit_blocks(&census, &part, visit, arg);
	census_end(&census);
	mark_tidy_visit(rel, visit_mark_page, &(Visit){visit, arg});
}

static void
strike_out(void *arg, BlockNumber start, uint32 count)
{
	BlockBits *bits = arg;

	bits_fill(bits->words, start, Min((uint64) start + count, bits->count), false);
}

/*
 * Nobody else frees blocks meanwhile. So one that was in use at the start, and that nothing leads
 * to after the allocations then under way have ended, never will be led to.
 */
BlockNumber
sweep_leaks(Relation rel)
{
	Assert(is_maintainer(rel));

	BlockBits used;
	BlockNumber freed = 0;

	used.words = space_read(rel, &used.count);
	if (space_await_claims(rel))
	{
		sweep_visit_blocks(rel, strike_out, &used);
		for (Size start = 0; (start = bits_find(used.words, start, used.count, true)) < used.count;)
		{
			Size end = bits_find(used.words, start, used.count, false);

			space_free(rel, start, end - start);
			freed += end - start;
			start = end;
		}
	}
	pfree(used.words);
	return freed;
}

BlockNumber
sweep_count_free(Relation rel)
{
	if (!meta_exists(rel))
		return 0;

	BlockNumber count;
	uint64 *words = space_read(rel, &count);
	BlockNumber blocks = RelationGetNumberOfBlocks(rel);
	BlockNumber used = bits_count(words, 0, count) + FIXED_BLOCKS + count / SPACE_MAP_BLOCKS - 1;

	pfree(words);
	return blocks - Min(used, blocks);
}
