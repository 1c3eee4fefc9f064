/*
 * Which tables' changes are logged for decoding, and the old and new tuples that describe them.
 */
#include "am/capture.h"

#include "storage/options.h"
#include "storage/table_state.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/sysattr.h"
#include "access/tableam.h"
#include "access/toast_internals.h"
#include "access/xact.h"
#include "catalog/pg_publication.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

/* Values outside these sizes gain nothing by compression, or cannot shrink to fit a record. */
#define MIN_COMPRESSED_VALUE 32
#define MAX_COMPRESSED_VALUE (256 * CAPTURE_MAX_NEW_TUPLE)

/* The values of a tuple that is to be logged. */
typedef struct Image
{
	TupleDesc desc;
	Datum *values;
	bool *nulls;
} Image;

/* The statement whose old rows were read last. It keeps its table from changing shape. */
typedef struct OldRows
{
	FullTransactionId top_xid; /* whose memory the fetcher is in */
	TransactionId xid;
	CommandId cid;
	Oid relid;
	int count;
	Fetcher *fetcher;
} OldRows;

/* A statement that has changed this many rows is expected to go on. */
#define ROWS_BEFORE_FETCHER 8

static OldRows old_rows;

/* The speculative insertion that was logged last. */
static uint32 logged_token = 0;

static bool
option_is_on(Relation rel)
{
	if (table_state(rel)->capture == CAPTURE_UNKNOWN)
	{
		bool on = options_read(RelationGetRelid(rel)).capture;

		table_state(rel)->capture = on ? CAPTURE_ON : CAPTURE_OFF;
	}
	return table_state(rel)->capture == CAPTURE_ON;
}

/* The decoder would drop what is written to a rewrite's transient table. */
bool
capture_is_on(Relation rel)
{
	return RelationIsLogicallyLogged(rel) && !OidIsValid(rel->rd_rel->relrewrite) &&
	       option_is_on(rel);
}

static bool
is_published(Relation rel, CmdType command)
{
	PublicationDesc published;

	RelationBuildPublicationDesc(rel, &published);
	return command == CMD_INSERT   ? published.pubactions.pubinsert
	       : command == CMD_UPDATE ? published.pubactions.pubupdate
	                               : published.pubactions.pubdelete;
}

bool
capture_begin(Relation rel, CmdType command)
{
	if (capture_is_on(rel))
		return true;
	if (!OidIsValid(rel->rd_rel->relrewrite) && is_published(rel, command) && !option_is_on(rel))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot change columnar table \"%s\" because it is published",
		           RelationGetRelationName(rel)),
			errdetail("Its option columnar.capture is off, so subscribers would miss the change."),
			errhint("Turn the option on, or remove the table from its publications."));
	return false;
}

static struct varlena *
varlena_at(const Image *image, int column)
{
	if (image->nulls[column] || TupleDescAttr(image->desc, column)->attlen != -1)
		return NULL;
	return (struct varlena *) DatumGetPointer(image->values[column]);
}

static bool
is_external(const Image *image, int column)
{
	return varlena_at(image, column) != NULL && VARATT_IS_EXTERNAL(varlena_at(image, column));
}

static bool
has_external(const Image *image)
{
	for (int i = 0; i < image->desc->natts; i++)
		if (is_external(image, i))
			return true;
	return false;
}

/* The image shares the row's arrays, and must not be changed. */
static Image
image_of(const Row *row)
{
	return (Image){row->desc, unconstify(Datum *, row->values), unconstify(bool *, row->nulls)};
}

/* The length of the tuple, or a little more. */
static Size
tuple_size(const Image *image)
{
	return MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(image->desc->natts)) +
	       heap_compute_data_size(image->desc, image->values, image->nulls);
}

static void
check_size(Relation rel, Size size, Size limit, const char *remedy)
{
	if (size > limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("row of columnar table \"%s\" is too big for logical decoding: size %zu, "
		               "maximum size %zu",
		               RelationGetRelationName(rel), size, limit),
		        errhint("%s If nobody reads its changes, set its option columnar.capture to off.",
		                remedy));
}

static Image
copy_image(const Image *image)
{
	Size size = image->desc->natts * sizeof(Datum);

	return (Image){image->desc, memcpy(palloc(size), image->values, size), image->nulls};
}

/* A copy whose values are compressed where their types and that allow. */
static Image
compress_values(const Image *image)
{
	Image copy = copy_image(image);

	for (int i = 0; i < image->desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(image->desc, i);
		struct varlena *value = varlena_at(image, i);
		Datum compressed = 0;

		CHECK_FOR_INTERRUPTS();
		if (value != NULL && attribute->attstorage != TYPSTORAGE_PLAIN &&
		    !VARATT_IS_EXTERNAL(value) && !VARATT_IS_COMPRESSED(value) &&
		    VARSIZE_ANY(value) >= MIN_COMPRESSED_VALUE &&
		    VARSIZE_ANY(value) <= MAX_COMPRESSED_VALUE)
			compressed = toast_compress_datum(image->values[i], attribute->attcompression);
		copy.values[i] = compressed != 0 ? compressed : image->values[i];
	}
	return copy;
}

/* A decoder that was built with assertions takes a tuple with chunks to fit a heap page. */
static Size
new_tuple_limit(const Image *image)
{
#ifdef USE_ASSERT_CHECKING
	if (has_external(image))
		return MaxHeapTupleSize;
#endif
	return CAPTURE_MAX_NEW_TUPLE;
}

static const char *
remedy_for_new_tuple(Relation rel)
{
	if (!OidIsValid(rel->rd_rel->reltoastrelid) &&
	    GetHeapamTableAmRoutine()->relation_needs_toast_table(rel))
		return "VACUUM FULL gives the table a TOAST table for its large values.";
	return "Spread the columns over several tables.";
}

/* Without a TOAST table, a row may be too large even to be formed, and is measured first. */
static HeapTuple
form_new_tuple(Relation rel, Image image)
{
	if (OidIsValid(rel->rd_rel->reltoastrelid) || tuple_size(&image) <= MaxHeapTupleSize)
	{
		HeapTuple tuple = heap_form_tuple(image.desc, image.values, image.nulls);

		if (tuple->t_len <= MaxHeapTupleSize)
			return tuple;
	}
	image = compress_values(&image);
	check_size(rel, tuple_size(&image), new_tuple_limit(&image), remedy_for_new_tuple(rel));
	return heap_form_tuple(image.desc, image.values, image.nulls);
}

/* The size of an out-of-line value that heap might have kept in its row, or else 0. */
static Size
size_if_small(Relation rel, const Image *image, int column)
{
	if (!is_external(image, column))
		return 0;

	Size size = toast_datum_size(image->values[column]);
	Size target = RelationGetToastTupleTarget(rel, TOAST_TUPLE_TARGET);
	bool is_main = TupleDescAttr(image->desc, column)->attstorage == TYPSTORAGE_MAIN;

	return size <= (is_main ? TOAST_TUPLE_TARGET_MAIN : Max(target, TOAST_TUPLE_THRESHOLD)) ? size
	                                                                                        : 0;
}

static int
compare_sizes(const void *a, const void *b, void *sizes)
{
	return (int) ((Size *) sizes)[*(const int *) a] - (int) ((Size *) sizes)[*(const int *) b];
}

/*
 * An update's consumers learn of an out-of-line value only that it is unchanged, and must not miss
 * one that heap would send. Heap keeps a row's smallest values, so those come first.
 */
static Image
inline_small_values(Relation rel, const Image *image)
{
	Image copy = copy_image(image);
	Size *sizes = palloc(image->desc->natts * sizeof(Size));
	int *columns = palloc(image->desc->natts * sizeof(int));
	Size total = tuple_size(image);
	int count = 0;

	for (int i = 0; i < image->desc->natts; i++)
		if ((sizes[i] = size_if_small(rel, image, i)) > 0)
			columns[count++] = i;
	qsort_arg(columns, count, sizeof(int), compare_sizes, sizes);

	/* The pointer's bytes pay for the value's header and alignment. */
	for (int i = 0; i < count && (total += sizes[columns[i]]) <= MaxHeapTupleSize; i++)
		copy.values[columns[i]] =
			PointerGetDatum(detoast_external_attr(varlena_at(image, columns[i])));
	return copy;
}

/* The attribute numbers of the replica identity's index, if the table has one. */
static Bitmapset *
identity_key(Relation rel)
{
	Bitmapset *shifted = RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_IDENTITY_KEY);
	Bitmapset *key = NULL;

	for (int member = -1; (member = bms_next_member(shifted, member)) >= 0;)
		key = bms_add_member(key, member + FirstLowInvalidHeapAttributeNumber);
	return key;
}

/* Lets a statement that changes many rows decode them by vectors. NULL for its first few. */
static Fetcher *
statement_fetcher(const RowClaim *claim)
{
	OldRows now = {.top_xid = GetTopFullTransactionId(),
	               .xid = GetCurrentTransactionId(),
	               .cid = claim->cid,
	               .relid = RelationGetRelid(claim->rel)};

	if (!FullTransactionIdEquals(old_rows.top_xid, now.top_xid))
		old_rows = now;
	else if (old_rows.xid != now.xid || old_rows.cid != now.cid || old_rows.relid != now.relid)
	{
		if (old_rows.fetcher != NULL)
			fetcher_destroy(old_rows.fetcher);
		old_rows = now;
	}
	if (old_rows.fetcher == NULL && ++old_rows.count > ROWS_BEFORE_FETCHER)
		old_rows.fetcher = fetcher_create(TopTransactionContext, RelationGetDescr(claim->rel));
	return old_rows.fetcher;
}

/* The columns of `key`, or all if it is NULL. The decoder cannot follow a TOAST pointer. */
static Image
fetch_old_values(RowClaim *old, const Bitmapset *key)
{
	TupleDesc desc = RelationGetDescr(old->rel);
	Image image = {desc, palloc(desc->natts * sizeof(Datum)), palloc(desc->natts * sizeof(bool))};
	FetchRequest request = {.desc = desc,
	                        .end = key != NULL ? bms_prev_member(key, -1) : desc->natts,
	                        .wanted = key,
	                        .want_all = key == NULL,
	                        .values = image.values,
	                        .nulls = image.nulls,
	                        .fetcher = statement_fetcher(old)};

	memset(image.nulls, true, desc->natts * sizeof(bool));
	fetch_values(old->rel, &old->place, &request);
	for (int i = 0; i < request.end; i++)
		if (is_external(&image, i))
			image.values[i] = PointerGetDatum(detoast_external_attr(varlena_at(&image, i)));
	return image;
}

static HeapTuple
form_old_tuple(Relation rel, Image image)
{
	check_size(rel, tuple_size(&image), CAPTURE_MAX_OLD_TUPLE,
	           "Give the table a replica identity other than FULL.");
	return heap_form_tuple(image.desc, image.values, image.nulls);
}

static bool
key_is_external(const Image *image, const Bitmapset *key)
{
	for (int attnum = -1; (attnum = bms_next_member(key, attnum)) >= 0;)
		if (is_external(image, attnum - 1))
			return true;
	return false;
}

/* No column of a replica identity's index can be NULL, but constraints are checked later. */
static bool
key_differs(const Image *old, const Image *new, const Bitmapset *key)
{
	for (int attnum = -1; (attnum = bms_next_member(key, attnum)) >= 0;)
	{
		int i = attnum - 1;
		Form_pg_attribute attribute = TupleDescAttr(old->desc, i);

		if (old->nulls[i] || new->nulls[i] ||
		    !datum_image_eq(old->values[i], new->values[i], attribute->attbyval, attribute->attlen))
			return true;
	}
	return false;
}

/* As on heap, a key is logged only if it has changed or is out of line. */
static HeapTuple
identity_for_update(RowClaim *old, const Image *new)
{
	Relation rel = old->rel;

	/* A weaker lock means that no column of any unique index has changed. */
	bool key_changed = old->mode == LockTupleExclusive;

	if (rel->rd_rel->relreplident == REPLICA_IDENTITY_FULL)
		return form_old_tuple(rel, fetch_old_values(old, NULL));
	if (!key_changed && !has_external(new))
		return NULL;

	Bitmapset *key = identity_key(rel);
	bool external = key_is_external(new, key);

	if (key == NULL || (!key_changed && !external))
		return NULL;

	Image before = fetch_old_values(old, key);

	return external || key_differs(&before, new, key) ? form_old_tuple(rel, before) : NULL;
}

void
capture_insert(Relation rel, const Row *row, uint32 token)
{
	capture_record_insert(rel, form_new_tuple(rel, image_of(row)), token != 0);
	if (token != 0)
		logged_token = token;
}

/* A confirmation without its insertion would stop the decoder for good. */
void
capture_settle(Relation rel, uint32 token, bool succeeded)
{
	if (token != logged_token)
		return;
	logged_token = 0;
	capture_record_settle(rel, succeeded);
}

/* A row with chunks gets a record of its own, after which the decoder frees them. */
void
capture_insert_among(CaptureBatch *batch, Relation rel, const Row *row)
{
	HeapTuple tuple = form_new_tuple(rel, image_of(row));

	if (tuple->t_len <= MaxHeapTupleSize && !HeapTupleHasExternal(tuple))
		capture_record_append(batch, rel, tuple);
	else
	{
		capture_record_flush(batch, rel);
		capture_record_insert(rel, tuple, false);
	}
}

void
capture_update(RowClaim *old, const Row *row)
{
	Relation rel = old->rel;
	Image new = image_of(row);
	HeapTuple identity = identity_for_update(old, &new);

	if (has_external(&new))
		new = inline_small_values(rel, &new);
	capture_record_update(rel, identity, form_new_tuple(rel, new));
}

/* To the decoder it is a speculative insertion that lost, which is how heap drops a stored row. */
void
capture_abandon(Relation rel, const Row *row)
{
	Image image = image_of(row);

	if (!has_external(&image))
		return;
	capture_record_insert(rel, form_new_tuple(rel, image), true);
	capture_record_settle(rel, false);
}

void
capture_delete(RowClaim *old, bool moved)
{
	Relation rel = old->rel;
	bool whole = rel->rd_rel->relreplident == REPLICA_IDENTITY_FULL;
	Bitmapset *key = whole ? NULL : identity_key(rel);

	capture_record_delete(
		rel, whole || key != NULL ? form_old_tuple(rel, fetch_old_values(old, key)) : NULL, moved);
}
