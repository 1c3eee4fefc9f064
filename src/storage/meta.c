/*
 * The meta page, and the creation of a table's fixed pages.
 */
#include "storage/meta.h"

#include "storage/change.h"
#include "storage/table_state.h"

#include "common/pg_prng.h"
#include "utils/guc.h"

/* A real only because integer settings have 32 bits. */
static double first_row_number = 0;

void
meta_init(void)
{
	DefineCustomRealVariable("columnar.debug_first_row_number",
	                         "The row number that new tables start at, for tests.", NULL,
	                         &first_row_number, 0, 0, ROW_NUMBER_END, PGC_SUSET, GUC_NOT_IN_SAMPLE,
	                         NULL, NULL, NULL);
}

/* Comes before the checksum, which another format may compute differently. */
static void
check_format(Relation rel, const Meta *meta)
{
	if (meta->magic != FORMAT_MAGIC)
		page_corrupt(rel, META_BLOCK, "not a meta page");
	if (meta->version < FORMAT_FIRST || meta->version > FORMAT_LATEST)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("columnar table \"%s\" has unknown format version %u",
		           RelationGetRelationName(rel), meta->version),
			errdetail("This release reads format versions %d to %d.", FORMAT_FIRST, FORMAT_LATEST),
			errhint("Install the release of columnar that wrote the table, or a later one."));
}

/*
 * Extending a file waits for no WAL flush, so a crash during a table's first write can leave any
 * number of blank pages. None with content can be among them, since its record would follow the
 * meta page's. The caller's lock on the meta page keeps writers out.
 */
static void
check_blank(Relation rel, BlockNumber blocks)
{
	for (BlockNumber block = META_BLOCK + 1; block < blocks; block++)
	{
		Buffer buffer = ReadBuffer(rel, block);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		if (!PageIsNew(BufferGetPage(buffer)))
			page_corrupt(rel, META_BLOCK, "not a meta page");
		UnlockReleaseBuffer(buffer);
	}
}

bool
meta_exists(Relation rel)
{
	if (table_state(rel)->file == FILE_HAS_META)
		return true;

	BlockNumber blocks = RelationGetNumberOfBlocks(rel);

	if (blocks == 0)
		return false;

	Buffer buffer = page_io_read(NULL, rel, META_BLOCK);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	bool exists = !PageIsNew(BufferGetPage(buffer));

	if (exists)
	{
		check_format(rel, buffer_body(buffer));
		page_check(rel, buffer);
	}
	else if (table_state(rel)->file == FILE_UNCHECKED && blocks > FIXED_BLOCKS)
		check_blank(rel, blocks);
	UnlockReleaseBuffer(buffer);
	table_state(rel)->file = exists ? FILE_HAS_META : FILE_BLANK;
	return exists;
}

void
meta_assume_exists(Relation rel)
{
	table_state(rel)->file = FILE_HAS_META;
}

static void
write_fixed_pages(Relation rel, Buffer meta_buffer)
{
	Buffer buffers[FIXED_BLOCKS] = {meta_buffer};
	PGAlignedBlock images[FIXED_BLOCKS];
	Meta *meta = page_init(images[META_BLOCK].data, PAGE_META, 0, sizeof(Meta));
	SpaceMap *map = page_init(images[FIRST_MAP_BLOCK].data, PAGE_SPACE_MAP, 0, sizeof(SpaceMap));

	/* Starting blob IDs at random keeps them apart from those the same file had before. */
	*meta = (Meta){.magic = FORMAT_MAGIC,
	               .version = FORMAT_FIRST,
	               .next_row = (RowNumber) first_row_number,
	               .next_blob_id = pg_prng_uint64(&pg_global_prng_state) / 2 + 1,
	               .tail = InvalidBlockNumber};
	map->map_count = 1;
	map->words[0] = (1 << FIXED_BLOCKS) - 1;
	page_init(images[DIRECTORY_ROOT].data, PAGE_TREE, DIRECTORY_ROOT, sizeof(TreeNode));
	page_init(images[MARK_TREE_ROOT].data, PAGE_TREE, MARK_TREE_ROOT, sizeof(TreeNode));

	for (int block = 1; block < FIXED_BLOCKS; block++)
		buffers[block] = page_lock_new(rel, block);
	change_begin(rel);
	for (int block = 0; block < FIXED_BLOCKS; block++)
		change_replace(buffers[block], images[block].data);
	change_finish();
	for (int block = 1; block < FIXED_BLOCKS; block++)
		UnlockReleaseBuffer(buffers[block]);
}

void
meta_ensure(Relation rel)
{
	if (meta_exists(rel))
		return;

	page_extend(rel, FIXED_BLOCKS);

	Buffer buffer = page_lock(rel, META_BLOCK, BUFFER_LOCK_EXCLUSIVE);

	if (PageIsNew(BufferGetPage(buffer)))
		write_fixed_pages(rel, buffer);
	UnlockReleaseBuffer(buffer);
}

Buffer
meta_lock(Relation rel, int mode)
{
	return page_lock_owned(rel, META_BLOCK, mode, PAGE_META, 0);
}

Meta
meta_read(Relation rel)
{
	if (!meta_exists(rel))
		return (Meta){0};

	Buffer buffer = meta_lock(rel, BUFFER_LOCK_SHARE);
	Meta meta = *(Meta *) buffer_body(buffer);

	UnlockReleaseBuffer(buffer);
	return meta;
}

void
meta_require_format(Relation rel, uint32 version)
{
	if (table_state(rel)->format >= version)
		return;

	Buffer buffer = meta_lock(rel, BUFFER_LOCK_EXCLUSIVE);
	const Meta *meta = buffer_body(buffer);

	if (meta->version < version)
	{
		change_begin(rel);
		change_set(buffer, meta->version, version);
		change_finish();
	}
	table_state(rel)->format = meta->version;
	UnlockReleaseBuffer(buffer);
}

uint64
meta_new_blob_id(Relation rel)
{
	Buffer buffer = meta_lock(rel, BUFFER_LOCK_EXCLUSIVE);
	const Meta *meta = buffer_body(buffer);
	uint64 id = meta->next_blob_id;

	change_begin(rel);
	change_set(buffer, meta->next_blob_id, id + 1);
	change_finish();
	UnlockReleaseBuffer(buffer);
	return id;
}

void
meta_note_dropped(Relation rel, int64 rows)
{
	Assert(is_maintainer(rel));

	Buffer buffer = meta_lock(rel, BUFFER_LOCK_EXCLUSIVE);
	const Meta *meta = buffer_body(buffer);

	change_begin(rel);
	change_set(buffer, meta->epoch, meta->epoch + 1);
	change_set(buffer, meta->dropped_rows, meta->dropped_rows + rows);
	change_finish();
	UnlockReleaseBuffer(buffer);
}

int
meta_read_summaries(Relation rel, RangeEntry *entries)
{
	if (!meta_exists(rel))
		return 0;

	Buffer buffer = meta_lock(rel, BUFFER_LOCK_SHARE);
	Size size = ((PageHeader) BufferGetPage(buffer))->pd_lower - PAGE_BODY_OFFSET - sizeof(Meta);
	bool sound = size <= META_MAX_SUMMARIES * sizeof(RangeEntry) && size % sizeof(RangeEntry) == 0;
	int count = sound ? (int) (size / sizeof(RangeEntry)) : 0;

	memcpy(entries, (const Meta *) buffer_body(buffer) + 1, count * sizeof(RangeEntry));
	UnlockReleaseBuffer(buffer);
	for (int i = 0; i < count; i++)
		sound &= entries[i].kind == ENTRY_SUMMARY && entries[i].last < ROW_NUMBER_END &&
		         (i == 0 || entries[i].last > entries[i - 1].last);
	if (!sound)
		page_corrupt(rel, META_BLOCK, "malformed list of summaries");
	return count;
}

void
meta_write_summaries(Relation rel, const RangeEntry *entries, int count)
{
	Assert(is_maintainer(rel) && count <= META_MAX_SUMMARIES);

	Buffer buffer = meta_lock(rel, BUFFER_LOCK_EXCLUSIVE);
	Size size = count * sizeof(RangeEntry);

	change_begin(rel);
	change_resize(buffer, sizeof(Meta) + size, 0);
	if (count > 0)
		change_write(buffer, (const Meta *) buffer_body(buffer) + 1, entries, size);
	change_finish();
	UnlockReleaseBuffer(buffer);
}
