/*
 * Finding and reading mark pages.
 */
#include "mvcc/mark_page.h"

#include "storage/meta.h"
#include "storage/tree.h"
#include "vector/simd.h"

#include "common/hashfn.h"

/* A page can split and merge back between two looks at the tree, but not time after time. */
#define MAX_MISSES 100

/* Where this backend last found the marks of each run of row numbers. All tables share them. */
#define HINT_ROWS 256
#define HINTS 131072
static BlockNumber hints[HINTS];

static void
open_view(MarkView *view, Relation rel, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	const MarkPage *header = page_body(page);
	Size bitmap = INTALIGN(header->bitmap_bytes);
	Size links = header->link_bytes[LINKS_REDIRECTS] + header->link_bytes[LINKS_ROOTS];

	*view = (MarkView){.rel = rel,
	                   .buffer = buffer,
	                   .header = header,
	                   .base = page_tag(page)->owner * WINDOW_ROWS,
	                   .rows = (const MarkRows *) ((const char *) (header + 1) + bitmap + links),
	                   .marks_end = (const Mark *) (page + BLCKSZ)};
	if (mark_view_size(view) > MARK_PAGE_SPACE ||
	    (header->link_bytes[LINKS_REDIRECTS] | links) % sizeof(uint32) != 0 ||
	    (bitmap > 0 && bitmap_parse(header + 1, header->bitmap_bytes, &view->dead, 1) != 1))
		page_corrupt(rel, BufferGetBlockNumber(buffer), "malformed mark page");
}

/* Mark pages are blanked when they are unlinked, so one that covers the row is current. */
static bool
open_if_covers(MarkView *view, Relation rel, Buffer buffer, RowNumber row)
{
	const MarkPage *header = buffer_body(buffer);
	uint16 offset = row % WINDOW_ROWS;
	bool covers = buffer_is(buffer, PAGE_MARKS, row / WINDOW_ROWS) && header->first <= offset &&
	              offset <= header->last;

	if (covers)
		open_view(view, rel, buffer);
	else
		UnlockReleaseBuffer(buffer);
	return covers;
}

static bool
lock_through_tree(MarkView *view, Relation rel, RowNumber row, RowNumber end, int mode)
{
	BlockNumber missed = InvalidBlockNumber;
	int misses = 0;
	RangeEntry entry;

	while (tree_read(rel, MARK_TREE_ROOT, row, &entry, 1) == 1 && entry.first < end)
	{
		if (open_if_covers(view, rel, page_lock(rel, entry.block, mode), Max(row, entry.first)))
			return true;
		misses = entry.block == missed ? misses + 1 : 0;
		missed = entry.block;
		if (misses == MAX_MISSES)
			page_corrupt(rel, missed, "page of the wrong kind or owner");
	}
	return false;
}

bool
mark_page_lock(MarkView *view, Relation rel, RowNumber row, RowNumber end, int mode)
{
	return row < end && meta_exists(rel) && lock_through_tree(view, rel, row, end, mode);
}

bool
mark_page_lock_row(MarkView *view, Relation rel, RowNumber row, int mode)
{
	BlockNumber *hint = &hints[(murmurhash32(compat_file_number(rel)) + row / HINT_ROWS) % HINTS];
	Buffer buffer = *hint >= FIXED_BLOCKS ? page_lock_known(rel, *hint, mode) : InvalidBuffer;

	if (buffer != InvalidBuffer && open_if_covers(view, rel, buffer, row))
		return true;

	bool found = mark_page_lock(view, rel, row, row + 1, mode);

	*hint = found ? BufferGetBlockNumber(view->buffer) : META_BLOCK;
	return found;
}

void
mark_page_lock_overflow(MarkView *view, Relation rel, RowNumber base, BlockNumber block)
{
	open_view(
		view, rel,
		page_lock_owned(rel, block, BUFFER_LOCK_SHARE, PAGE_LOCK_OVERFLOW, base / WINDOW_ROWS));
}

/* Starting where evenly spread rows would put it spares the search most of its cache misses. */
bool
mark_page_is_dead(const MarkView *view, uint16 offset)
{
	const MarkPage *header = view->header;
	uint32 guess = view->dead.count * (offset - header->first) / (header->last - header->first + 1);
	uint32 index = container_search_from(&view->dead, offset, guess);
	uint32 first;
	uint32 last;

	if (index == view->dead.count)
		return false;
	container_range(&view->dead, index, &first, &last);
	return first <= offset;
}

void
mark_page_prefetch(const MarkView *view)
{
	for (int i = 0; i < view->header->count; i += CACHE_LINE / sizeof(MarkRows))
		__builtin_prefetch(&view->rows[i]);
}

#define MARKS_AT_ONCE 8

/* Testing a vector costs more than comparing it, so a search first takes strides of several. */
#define MARKS_IN_STRIDE (4 * MARKS_AT_ONCE)

SIMD_INLINE bool
any_covers(const MarkRows *first, int count, uint16 offset)
{
	typedef int32 Lanes __attribute__((vector_size(32), aligned(4), may_alias));
	typedef uint64 Words __attribute__((vector_size(32)));
	Words missed = ~(Words){0};

#pragma GCC unroll 4
	for (int i = 0; i < count; i += MARKS_AT_ONCE)
	{
		Lanes rows = *(const Lanes *) &first[i];

		missed &= (Words) (((offset - rows) & 0xFFFF) > ((rows >> 16) & 0xFFFF));
	}
	return (missed[0] & missed[1] & missed[2] & missed[3]) != PG_UINT64_MAX;
}

SIMD_INLINE int
mark_page_find_body(const MarkView *view, int i, uint16 offset)
{
	int count = view->header->count;

	while (i + MARKS_IN_STRIDE <= count && !any_covers(&view->rows[i], MARKS_IN_STRIDE, offset))
		i += MARKS_IN_STRIDE;
	while (i + MARKS_AT_ONCE <= count && !any_covers(&view->rows[i], MARKS_AT_ONCE, offset))
		i += MARKS_AT_ONCE;
	while (i < count && !mark_view_covers(view, i, offset))
		i++;
	return i;
}

SIMD_KERNEL(int, mark_page_find, (const MarkView *view, int i, uint16 offset), (view, i, offset));

SIMD_INLINE int
mark_page_find_before_body(const MarkView *view, int i, uint16 offset)
{
	while (i >= MARKS_IN_STRIDE &&
	       !any_covers(&view->rows[i - MARKS_IN_STRIDE], MARKS_IN_STRIDE, offset))
		i -= MARKS_IN_STRIDE;
	while (i >= MARKS_AT_ONCE && !any_covers(&view->rows[i - MARKS_AT_ONCE], MARKS_AT_ONCE, offset))
		i -= MARKS_AT_ONCE;
	while (i > 0 && !mark_view_covers(view, i - 1, offset))
		i--;
	return i - 1;
}

SIMD_KERNEL(int, mark_page_find_before, (const MarkView *view, int i, uint16 offset),
            (view, i, offset));

static inline const char *
table_start(const MarkView *view, LinkKind kind)
{
	const uint16 *bytes = view->header->link_bytes;

	return (const char *) view->rows - bytes[LINKS_ROOTS] -
	       (kind == LINKS_ROOTS ? 0 : bytes[LINKS_REDIRECTS]);
}

/* Guesses that most rows have a link, so that the table starts with a bit for each. */
void
mark_page_prefetch_link(const MarkView *view, LinkKind kind, uint16 offset)
{
	const MarkPage *header = view->header;
	uint32 bytes = header->link_bytes[kind];

	if (bytes == 0)
		return;

	const char *start = table_start(view, kind);
	uint32 span = (uint16) (header->last - header->first) + 1;
	uint32 before = (uint16) (offset - header->first);
	uint32 front = Min(sizeof(LinkHeader) + span / 8, bytes / 8);
	const char *distance = start + front + (bytes - front) * before / span;

	for (uint32 i = 0; i < Min(before / 8, front) + CACHE_LINE; i += CACHE_LINE)
		__builtin_prefetch(start + i);
	__builtin_prefetch(distance - CACHE_LINE / 2);
	__builtin_prefetch(distance + CACHE_LINE / 2);
}

StoredLinks
mark_page_links(const MarkView *view, LinkKind kind)
{
	StoredLinks links;

	if (!links_open(&links, table_start(view, kind), view->header->link_bytes[kind]) ||
	    (links.count > 0 && (links.first < view->header->first || links.last > view->header->last)))
		page_corrupt(view->rel, BufferGetBlockNumber(view->buffer), "malformed table of links");
	return links;
}

RowNumber
mark_page_link(const MarkView *view, LinkKind kind, RowNumber row)
{
	if (view->header->link_bytes[kind] == 0)
		return row;

	StoredLinks links = mark_page_links(view, kind);
	RowNumber target = links_find(&links, row % WINDOW_ROWS);

	return target < ROW_NUMBER_END ? target : row;
}

RowNumber
mark_page_root(const MarkView *view, RowNumber row)
{
	uint16 offset = row % WINDOW_ROWS;

	for (int i = view->header->count; (i = mark_page_find_before(view, i, offset)) >= 0;)
	{
		Mark mark = mark_view_mark_at(view, i, offset);

		if (mark.action == MARK_ROOT)
			return mark_successor(&mark);
	}
	return mark_page_link(view, LINKS_ROOTS, row);
}
