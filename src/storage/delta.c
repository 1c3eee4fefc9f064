/*
 * The delta store.
 */
#include "storage/delta.h"

#include "storage/change.h"
#include "storage/directory.h"
#include "storage/meta.h"
#include "storage/space.h"
#include "storage/stripe_builder.h"
#include "storage/tree.h"

#include "storage/smgr.h"

/* A row as it will be stored. */
typedef struct PackedRow
{
	Origin origin;
	uint16 flags;
	Size size;
	char data[PAGE_BODY_SIZE];
} PackedRow;

static Size
slots_size(int count)
{
	return sizeof(DeltaPage) + count * sizeof(DeltaSlot);
}

static bool
has_room(Page page, Size size)
{
	const DeltaPage *delta = page_body(page);

	return page_tag(page)->kind == PAGE_DELTA && delta->count < delta->capacity &&
	       PageGetExactFreeSpace(page) >= sizeof(DeltaSlot) + size;
}

void
delta_image_init(Page image, RowNumber first)
{
	DeltaPage *delta = page_init(image, PAGE_DELTA, first, slots_size(0));

	delta->capacity = DELTA_PAGE_ROWS;
}

/* Adds a slot to a private page, and returns where the row's data goes. */
static char *
image_add_slot(Page image, Origin origin, uint16 flags, Size size)
{
	PageHeader header = (PageHeader) image;
	DeltaPage *delta = page_body(image);

	header->pd_lower += sizeof(DeltaSlot);
	header->pd_upper -= size;
	delta->slots[delta->count++] = (DeltaSlot){origin, header->pd_upper, flags};
	return image + header->pd_upper;
}

static uint16
row_flags(const Row *row, bool has_nulls)
{
	return (has_nulls ? DELTA_HAS_NULLS : 0) | (row_has_toasted(row) ? DELTA_TOASTED : 0);
}

bool
delta_image_add(Page image, const Row *row, Origin origin)
{
	bool has_nulls;
	Size size = row_size(row, &has_nulls);

	if (!has_room(image, size))
		return false;
	row_write(row, has_nulls, image_add_slot(image, origin, row_flags(row, has_nulls), size));
	return true;
}

void
delta_image_install(Relation rel, Page image, const RangeEntry *reservation, bool is_last)
{
	DeltaPage *delta = page_body(image);
	RangeEntry entry = {.kind = ENTRY_DELTA, .first = page_tag(image)->owner};
	TreeEdit edit;

	Assert(delta->count > 0 && entry.first >= reservation->first &&
	       entry.first + delta->count - 1 <= reservation->last);
	delta->capacity = delta->count;
	entry.last = is_last ? reservation->last : entry.first + delta->count - 1;
	tree_edit_begin(&edit, rel, DIRECTORY_ROOT, entry.last);

	Buffer buffer = space_allocate_page(rel);

	entry.block = BufferGetBlockNumber(buffer);
	change_begin(rel);
	change_replace(buffer, image);
	if (is_last)
		tree_edit_replace(&edit, &entry);
	else
		tree_edit_insert(&edit, &entry);
	change_finish();
	UnlockReleaseBuffer(buffer);
	tree_edit_end(&edit);
}

/* Appends to a locked page if that is the tail and has room. Unlocks it either way. */
static bool
try_append(Relation rel, Buffer buffer, const PackedRow *row, RowNumber *number)
{
	Page page = BufferGetPage(buffer);
	const DeltaPage *delta = page_body(page);
	bool fits = has_room(page, row->size);

	if (fits)
	{
		int count = delta->count;
		DeltaSlot slot = {row->origin, ((PageHeader) page)->pd_upper - row->size, row->flags};

		change_begin(rel);
		change_resize(buffer, slots_size(count + 1), BLCKSZ - slot.offset);
		change_write(buffer, page + slot.offset, row->data, row->size);
		change_write(buffer, &delta->slots[count], &slot, sizeof(slot));
		change_set(buffer, delta->count, count + 1);
		change_finish();
		*number = page_tag(page)->owner + count;
	}
	UnlockReleaseBuffer(buffer);
	return fits;
}

/* Seals the tail, and returns the row numbers that it did not use. */
static void
seal_tail(Relation rel, Buffer meta_buffer)
{
	const Meta *meta = buffer_body(meta_buffer);

	if (meta->tail == InvalidBlockNumber)
		return;

	Buffer buffer = page_lock(rel, meta->tail, BUFFER_LOCK_EXCLUSIVE);
	const PageTag *tag = page_tag(BufferGetPage(buffer));
	const DeltaPage *delta = buffer_body(buffer);
	RangeEntry entry = {.kind = ENTRY_DELTA,
	                    .first = tag->owner,
	                    .last = tag->owner + delta->capacity - 1,
	                    .block = meta->tail};
	RowNumber last_used = entry.first + delta->count - 1;

	if (tag->kind != PAGE_DELTA)
		page_corrupt(rel, meta->tail, "page of the wrong kind or owner");
	change_begin(rel);
	change_set(meta_buffer, meta->tail, InvalidBlockNumber);
	change_set(buffer, delta->capacity, delta->count);
	change_finish();
	UnlockReleaseBuffer(buffer);
	directory_resize_locked(rel, meta_buffer, &entry, last_used);
}

void
delta_seal(Relation rel)
{
	Buffer meta = meta_lock(rel, BUFFER_LOCK_EXCLUSIVE);

	seal_tail(rel, meta);
	UnlockReleaseBuffer(meta);
}

static RowNumber
start_tail(Relation rel, Buffer meta_buffer, const PackedRow *row)
{
	const Meta *meta = buffer_body(meta_buffer);
	RangeEntry entry = directory_propose(rel, meta, ENTRY_DELTA, DELTA_PAGE_ROWS);
	PGAlignedBlock image;
	TreeEdit edit;

	delta_image_init(image.data, entry.first);
	((DeltaPage *) page_body(image.data))->capacity = entry.last - entry.first + 1;
	memcpy(image_add_slot(image.data, row->origin, row->flags, row->size), row->data, row->size);
	tree_edit_begin(&edit, rel, DIRECTORY_ROOT, entry.last);

	Buffer buffer = space_allocate_page(rel);

	entry.block = BufferGetBlockNumber(buffer);
	change_begin(rel);
	change_set(meta_buffer, meta->next_row, entry.last + 1);
	change_set(meta_buffer, meta->tail, entry.block);
	change_replace(buffer, image.data);
	tree_edit_insert(&edit, &entry);
	change_finish();
	UnlockReleaseBuffer(buffer);
	tree_edit_end(&edit);
	return entry.first;
}

static RowNumber
append(Relation rel, const PackedRow *row)
{
	BlockNumber hint = RelationGetTargetBlock(rel);
	RowNumber number;

	/* Pages are sealed before they are freed, so a stale hint finds no room. */
	if (hint != InvalidBlockNumber &&
	    try_append(rel, page_lock(rel, hint, BUFFER_LOCK_EXCLUSIVE), row, &number))
		return number;

	Buffer meta_buffer = meta_lock(rel, BUFFER_LOCK_EXCLUSIVE);
	const Meta *meta = buffer_body(meta_buffer);

	if (meta->tail == InvalidBlockNumber ||
	    !try_append(rel, page_lock(rel, meta->tail, BUFFER_LOCK_EXCLUSIVE), row, &number))
	{
		seal_tail(rel, meta_buffer);
		number = start_tail(rel, meta_buffer, row);
	}
	RelationSetTargetBlock(rel, meta->tail);
	UnlockReleaseBuffer(meta_buffer);
	return number;
}

/* Begins the space claim. */
static OverflowRow
write_overflow(Relation rel, const Row *row, Origin origin)
{
	TableOptions options = builder_options(rel);

	options.bloom_columns = NULL;
	options.order_by = NIL;

	StripeBuilder *builder = builder_create(row->desc, &options);

	builder_append(builder, 0, origin, row);

	RangeEntry entry = builder_write(builder, rel, 0, 0);

	builder_destroy(builder);
	return (OverflowRow){entry.blob_id, entry.block, entry.raw_kilobytes};
}

RowNumber
delta_insert(Relation rel, const Row *row, Origin origin, uint32 token)
{
	PackedRow packed;
	bool has_nulls;

	packed.origin = origin;
	packed.size = row_size(row, &has_nulls);
	if (packed.size <= DELTA_MAX_ROW_SIZE)
	{
		packed.flags = row_flags(row, has_nulls);
		row_write(row, has_nulls, packed.data);
	}
	else
	{
		OverflowRow overflow = write_overflow(rel, row, origin);

		packed.flags = DELTA_OVERFLOW | row_flags(row, false);
		packed.size = sizeof(overflow);
		memcpy(packed.data, &overflow, sizeof(overflow));
	}
	if (token != 0)
	{
		packed.flags |= DELTA_SPECULATIVE;
		memcpy(packed.data + packed.size, &token, sizeof(token));
		packed.size += sizeof(token);
	}

	RowNumber number = append(rel, &packed);

	if (packed.flags & DELTA_OVERFLOW)
		space_end_claim(rel);
	return number;
}

static Buffer
lock_entry(Relation rel, const RangeEntry *entry, int mode, PageIo *io)
{
	Buffer buffer = page_lock_with(rel, entry->block, mode, io);
	const DeltaPage *delta = buffer_body(buffer);

	if (!buffer_is(buffer, PAGE_DELTA, entry->first))
	{
		UnlockReleaseBuffer(buffer);
		directory_confirm_replaced(rel, entry, entry->block);
		return InvalidBuffer;
	}
	if (delta->count > DELTA_PAGE_ROWS || delta->count > entry->last - entry->first + 1)
		page_corrupt(rel, entry->block, "delta page disagrees with the directory");
	return buffer;
}

Buffer
delta_lock(Relation rel, const RangeEntry *entry, int mode)
{
	return lock_entry(rel, entry, mode, NULL);
}

bool
delta_copy(Relation rel, const RangeEntry *entry, Page copy, PageIo *io)
{
	Buffer buffer = lock_entry(rel, entry, BUFFER_LOCK_SHARE, io);

	if (buffer == InvalidBuffer)
		return false;
	memcpy(copy, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);
	return true;
}

void
delta_settle_speculative(Relation rel, RowNumber row, bool succeeded)
{
	RangeEntry entry;
	Buffer buffer = InvalidBuffer;

	/* Compaction leaves a page alone while it has a speculative row. */
	if (directory_next(rel, row, &entry) && entry.kind == ENTRY_DELTA && entry.first <= row)
		buffer = delta_lock(rel, &entry, BUFFER_LOCK_EXCLUSIVE);
	if (buffer == InvalidBuffer)
		page_corrupt(rel, DIRECTORY_ROOT, "speculative row is missing");

	const DeltaSlot *slot = &((const DeltaPage *) buffer_body(buffer))->slots[row - entry.first];

	Assert(slot->flags & DELTA_SPECULATIVE);
	change_begin(rel);
	change_set(buffer, slot->flags,
	           (slot->flags & ~DELTA_SPECULATIVE) | (succeeded ? 0 : DELTA_KILLED));
	change_finish();
	UnlockReleaseBuffer(buffer);
}

const char *
delta_row_data(Relation rel, BlockNumber block, Page page, int slot, Size *size)
{
	const DeltaPage *delta = page_body(page);
	Size start = delta->slots[slot].offset;
	Size end = slot == 0 ? BLCKSZ : delta->slots[slot - 1].offset;
	int flags = delta->slots[slot].flags;
	Size least = (flags & DELTA_OVERFLOW ? sizeof(OverflowRow) : 0) +
	             (flags & DELTA_SPECULATIVE ? sizeof(uint32) : 0);

	if (start + least > end || end > BLCKSZ)
		page_corrupt(rel, block, "row lies outside its page");
	*size = end - start;
	return page + start;
}

OverflowRow
delta_row_overflow(Relation rel, BlockNumber block, Page page, int slot)
{
	OverflowRow overflow;
	Size size;

	memcpy(&overflow, delta_row_data(rel, block, page, slot, &size), sizeof(overflow));
	return overflow;
}

uint32
delta_row_token(Relation rel, BlockNumber block, Page page, int slot)
{
	uint32 token;
	Size size;
	const char *data = delta_row_data(rel, block, page, slot, &size);

	memcpy(&token, data + size - sizeof(token), sizeof(token));
	return token;
}
