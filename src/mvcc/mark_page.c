/*
 * Finding and reading mark pages.
 */
#include "mvcc/mark_page.h"

#include "storage/meta.h"
#include "storage/tree.h"

/* A page can split and merge back between two looks at the tree, but not time after time. */
#define MAX_MISSES 100

static void
open_view(MarkView *view, Relation rel, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	const MarkPage *header = page_body(page);
	Size bitmap = INTALIGN(header->bitmap_bytes);

	*view = (MarkView){.buffer = buffer,
	                   .header = header,
	                   .base = page_tag(page)->owner * WINDOW_ROWS,
	                   .rows = (const MarkRows *) ((const char *) (header + 1) + bitmap),
	                   .marks_end = (const Mark *) (page + BLCKSZ)};
	if (bitmap + header->count * MARK_BYTES > MARK_PAGE_SPACE ||
	    (bitmap > 0 && bitmap_parse(header + 1, header->bitmap_bytes, &view->dead, 1) != 1))
		page_corrupt(rel, BufferGetBlockNumber(buffer), "malformed mark page");
}

bool
mark_page_lock(MarkView *view, Relation rel, RowNumber row, RowNumber end, int mode)
{
	BlockNumber missed = InvalidBlockNumber;
	int misses = 0;
	RangeEntry entry;

	while (row < end && meta_exists(rel) && tree_read(rel, MARK_TREE_ROOT, row, &entry, 1) == 1 &&
	       entry.first < end)
	{
		Buffer buffer = page_lock(rel, entry.block, mode);
		const MarkPage *header = buffer_body(buffer);
		uint16 offset = Max(row, entry.first) % WINDOW_ROWS;

		/* Mark pages are blanked when they are unlinked, so one that covers the row is current. */
		if (buffer_is(buffer, PAGE_MARKS, entry.first / WINDOW_ROWS) && header->first <= offset &&
		    offset <= header->last)
		{
			open_view(view, rel, buffer);
			return true;
		}
		UnlockReleaseBuffer(buffer);
		misses = entry.block == missed ? misses + 1 : 0;
		missed = entry.block;
		if (misses == MAX_MISSES)
			page_corrupt(rel, missed, "page of the wrong kind or owner");
	}
	return false;
}

void
mark_page_lock_overflow(MarkView *view, Relation rel, RowNumber base, BlockNumber block)
{
	open_view(
		view, rel,
		page_lock_owned(rel, block, BUFFER_LOCK_SHARE, PAGE_LOCK_OVERFLOW, base / WINDOW_ROWS));
}

bool
mark_page_is_dead(const MarkView *view, uint16 offset)
{
	uint32 index = container_search(&view->dead, offset);
	uint32 first;
	uint32 last;

	if (index == view->dead.count)
		return false;
	container_range(&view->dead, index, &first, &last);
	return first <= offset;
}
