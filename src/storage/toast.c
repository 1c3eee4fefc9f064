/*
 * Decides which values of a row are compressed or moved out of line, and deletes their chunks.
 */
#include "storage/toast.h"

#include "storage/delta.h"
#include "storage/meta.h"
#include "storage/options.h"
#include "vector/lanes.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/tableam.h"
#include "access/toast_compression.h"
#include "access/toast_internals.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/memutils.h"

typedef enum Write
{
	WRITE_INSERT,
	WRITE_UPDATE
} Write;

/* Up to this size, an insertion leaves a value as it is. */
#define INSERT_INLINE_BYTES ((Size) BLCKSZ)

/* A small value moves only if that is of use: see follows_heap() and fit_page(). */
#define SMALL_VALUE_BYTES ((Size) VARATT_SHORT_MAX + VARHDRSZ)

/* An inserted row whose varlenas take no more than this is not looked at further. */
#define SMALL_ROW_BYTES (TOAST_TUPLE_THRESHOLD / 2)

/* Nothing smaller gains by becoming a pointer. */
#define POINTER_BYTES MAXALIGN(TOAST_POINTER_SIZE)

/* A row that is logged for decoding must fit a WAL record's 16-bit length. */
#define MAX_LOGGED_BYTES 60000

/* A row of more than `above` bytes is shrunk to `target`, by its values of more than `least`. */
typedef struct Shrinking
{
	Size above;
	Size target;
	Size least;
} Shrinking;

/* First as on heap, and then to fit a page. */
#define AS_ON_HEAP(rel, least)                                                                     \
	((Shrinking){TOAST_TUPLE_THRESHOLD, RelationGetToastTupleTarget(rel, TOAST_TUPLE_TARGET),      \
	             least})
#define TO_FIT_PAGE ((Shrinking){DELTA_MAX_ROW_SIZE, DELTA_MAX_ROW_SIZE, POINTER_BYTES})

static inline bool
exceeds(Size size, Shrinking shrinking)
{
	return size > Max(shrinking.above, shrinking.target);
}

/* What is known of one value. */
typedef struct ToastColumn
{
	bool movable;           /* it is large enough, and not out of line yet */
	bool tried;             /* to compress it */
	struct varlena *source; /* its pointer into another table, whose ID a rewrite keeps */
} ToastColumn;

typedef struct Toaster
{
	Relation rel;
	int options;
	Write write;
	Row row;
	Datum *values; /* the row's */
	ToastColumn *columns;
	Size least; /* values up to this size are not worth moving */
} Toaster;

/*
 * Core asks after every ALTER TABLE, and fails if the answer is yes while that command's lock is
 * not exclusive. A table of format 1 may lack a TOAST table that it could use, so it gets one only
 * if the command cannot be such a one. A table that is new has always had what it needed.
 */
bool
toast_is_needed(Relation rel)
{
	if (rel->rd_createSubid == InvalidSubTransactionId &&
	    (CheckRelationLockedByMe(rel, ShareUpdateExclusiveLock, false) ||
	     CheckRelationLockedByMe(rel, ShareRowExclusiveLock, false)))
		return false;
	return GetHeapamTableAmRoutine()->relation_needs_toast_table(rel);
}

/* Whoever has chosen a column's compression, or none, gets it for all that heap would toast. */
static inline Size
inline_limit(Form_pg_attribute attribute, Write write)
{
	if (attribute->attstorage == TYPSTORAGE_PLAIN)
		return MaxAllocSize;
	if (write != WRITE_INSERT || attribute->attstorage == TYPSTORAGE_EXTERNAL ||
	    CompressionMethodIsValid(attribute->attcompression))
		return SMALL_VALUE_BYTES;
	return INSERT_INLINE_BYTES;
}

static bool
is_logged(int options)
{
	return (options & TABLE_INSERT_NO_LOGICAL) == 0;
}

/* What the row would take as a heap tuple. */
static Size
tuple_size(const Row *row)
{
	int natts = row->desc->natts;
	bool has_nulls = memchr(row->nulls, true, natts) != NULL;

	return MAXALIGN(SizeofHeapTupleHeader + (has_nulls ? BITMAPLEN(natts) : 0)) +
	       heap_compute_data_size(row->desc, unconstify(Datum *, row->values),
	                              unconstify(bool *, row->nulls));
}

/* In a tuple, where a short value has a header of one byte. */
static inline Size
packed_size(Datum value)
{
	Pointer pointer = DatumGetPointer(value);

	return VARATT_CAN_MAKE_SHORT(pointer) ? VARATT_CONVERTED_SHORT_SIZE(pointer)
	                                      : VARSIZE_ANY(pointer);
}

static inline bool
can_move(Form_pg_attribute attribute, Size size)
{
	return size > POINTER_BYTES && attribute->attstorage != TYPSTORAGE_PLAIN;
}

/* The quick test that most rows end with. */
static bool
stays_as_it_is(const Row *row, Write write, int options)
{
	Size bytes = 0;
	bool any_movable = false;
	bool any_large = false;

	for (int i = 0; i < row->desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(row->desc, i);

		if (attribute->attlen != -1 || row->nulls[i])
			continue;

		Size size = VARSIZE_ANY(DatumGetPointer(row->values[i]));

		if (datum_is_toasted(row->values[i]))
			return false;
		any_movable |= can_move(attribute, size);
		any_large |= size > SMALL_VALUE_BYTES && size > inline_limit(attribute, write);
		bytes += size;
	}
	if (write == WRITE_UPDATE)
		return !any_movable || tuple_size(row) <= TOAST_TUPLE_THRESHOLD;
	return !any_large && (!is_logged(options) || bytes <= TOAST_TUPLE_THRESHOLD);
}

static bool
is_pointer(const Row *row, int column)
{
	return row != NULL && !row->nulls[column] && TupleDescAttr(row->desc, column)->attlen == -1 &&
	       VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row->values[column]));
}

static bool
share_pointer(const Row *one, const Row *other, int column)
{
	return is_pointer(one, column) && is_pointer(other, column) &&
	       datumIsEqual(one->values[column], other->values[column], false, -1);
}

/* Brings a value that is not the row's own into memory. If it is to move, it stays compressed. */
static void
take_in(Toaster *toaster, int column)
{
	ToastColumn *state = &toaster->columns[column];
	struct varlena *value = (struct varlena *) DatumGetPointer(toaster->values[column]);

	if (VARATT_IS_EXTERNAL_ONDISK(value))
		state->source = value;
	if (VARATT_IS_EXTERNAL(value))
		value = detoast_external_attr(value);
	state->movable = datum_raw_size(PointerGetDatum(value)) >
	                 inline_limit(TupleDescAttr(toaster->row.desc, column), toaster->write);
	if (VARATT_IS_COMPRESSED(value) && !state->movable)
		value = detoast_attr(value);
	state->tried = VARATT_IS_COMPRESSED(value);
	toaster->values[column] = PointerGetDatum(value);
}

static Size
value_size(const Toaster *toaster, int column)
{
	return packed_size(toaster->values[column]);
}

/* The column to work on next, among those with STORAGE MAIN or the others. -1 if all is done. */
static int
choose_column(const Toaster *toaster, Size target, bool of_main, bool to_compress)
{
	Size largest = toaster->least;
	int chosen = -1;

	for (int i = 0; i < toaster->row.desc->natts; i++)
		if (toaster->columns[i].movable && !(to_compress && toaster->columns[i].tried) &&
		    (TupleDescAttr(toaster->row.desc, i)->attstorage == TYPSTORAGE_MAIN) == of_main &&
		    value_size(toaster, i) > largest)
		{
			largest = value_size(toaster, i);
			chosen = i;
		}
	return chosen >= 0 && tuple_size(&toaster->row) > target ? chosen : -1;
}

static void
compress(Toaster *toaster, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(toaster->row.desc, column);
	Datum compressed = 0;

	toaster->columns[column].tried = true;
	if (attribute->attstorage != TYPSTORAGE_EXTERNAL)
		compressed = toast_compress_datum(toaster->values[column], attribute->attcompression);
	if (DatumGetPointer(compressed) != NULL)
		toaster->values[column] = compressed;
}

static void
move_out(Toaster *toaster, int column)
{
	toaster->values[column] = toast_save_datum(toaster->rel, toaster->values[column],
	                                           toaster->columns[column].source, toaster->options);
	toaster->columns[column].movable = false;
}

/* Takes the steps in the order that PostgreSQL's manual gives for the kinds of STORAGE. */
static void
shrink(Toaster *toaster, Shrinking shrinking)
{
	Size target = shrinking.target;
	int column;

	if (!exceeds(tuple_size(&toaster->row), shrinking))
		return;
	toaster->least = shrinking.least;
	while ((column = choose_column(toaster, target, false, true)) >= 0)
	{
		compress(toaster, column);

		/* Compressing the others could not save this one. */
		if (value_size(toaster, column) > target)
			move_out(toaster, column);
	}
	while ((column = choose_column(toaster, target, false, false)) >= 0)
		move_out(toaster, column);
	while ((column = choose_column(toaster, target, true, true)) >= 0)
		compress(toaster, column);
	while ((column = choose_column(toaster, Max(target, DELTA_MAX_ROW_SIZE), true, false)) >= 0)
		move_out(toaster, column);
}

/* Makes all values movable but small `keys`. True if some are, and the row could fit a page. */
static bool
allow_small_values(Toaster *toaster, const Bitmapset *keys)
{
	Size gain = 0;

	for (int i = 0; i < toaster->row.desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(toaster->row.desc, i);

		toaster->columns[i].movable =
			attribute->attlen == -1 && !toaster->row.nulls[i] &&
			can_move(attribute, value_size(toaster, i)) &&
			(!bms_is_member(i + 1, keys) || datum_raw_size(toaster->values[i]) > SMALL_VALUE_BYTES);
		if (toaster->columns[i].movable)
			gain += value_size(toaster, i) - TOAST_POINTER_SIZE;
	}
	return gain > 0 && !exceeds(tuple_size(&toaster->row) - gain, TO_FIT_PAGE);
}

Bitmapset *
toast_keys(Relation rel)
{
	TableOptions options = options_read(RelationGetRelid(rel));
	Bitmapset *keys = options.bloom_columns;
	ListCell *cell;

	foreach(cell, options.order_by)
		keys = bms_add_member(keys, abs(lfirst_int(cell)));
	return keys;
}

/* Whether to treat small values as heap does too. It has no row that cannot fit a page. */
static bool
follows_heap(Toaster *toaster)
{
	return toaster->write == WRITE_UPDATE &&
	       exceeds(tuple_size(&toaster->row), AS_ON_HEAP(toaster->rel, 0)) &&
	       allow_small_values(toaster, NULL) &&
	       allow_small_values(toaster, toast_keys(toaster->rel));
}

/*
 * Small values move in any case to get a row of many onto a page: an update would otherwise write
 * them all, and the decoder takes a row with pointers to be no larger.
 */
static void
fit_page(Toaster *toaster)
{
	Size size = tuple_size(&toaster->row);
	bool has_pointer = false;

	if (!exceeds(size, TO_FIT_PAGE))
		return;
	for (int i = 0; i < toaster->row.desc->natts; i++)
		has_pointer |= is_pointer(&toaster->row, i);

	bool needed = is_logged(toaster->options) && (has_pointer || size > MAX_LOGGED_BYTES);

	if (toaster->write == WRITE_INSERT && !needed)
		return;
	if (allow_small_values(toaster, toast_keys(toaster->rel)) ||
	    allow_small_values(toaster, NULL) || needed)
		shrink(toaster, TO_FIT_PAGE);
}

static Row
toast_row(Relation rel, const Row *row, const Row *old, Write write, int options)
{
	if (stays_as_it_is(row, write, options))
		return *row;

	int natts = row->desc->natts;
	Datum *values = palloc(natts * sizeof(Datum));

	if (!OidIsValid(rel->rd_rel->reltoastrelid))
		return row_flatten(row->desc, row->values, row->nulls, values, palloc(natts));

	Toaster toaster = {.rel = rel,
	                   .options = options,
	                   .write = write,
	                   .row = {row->desc, values, row->nulls},
	                   .values = memcpy(values, row->values, natts * sizeof(Datum)),
	                   .columns = palloc0(natts * sizeof(ToastColumn))};

	for (int i = 0; i < natts; i++)
		if (TupleDescAttr(row->desc, i)->attlen == -1 && !row->nulls[i] &&
		    !share_pointer(row, old, i))
			take_in(&toaster, i);
	shrink(&toaster, AS_ON_HEAP(rel, follows_heap(&toaster) ? POINTER_BYTES : SMALL_VALUE_BYTES));
	fit_page(&toaster);
	if (row_has_toasted(&toaster.row))
	{
		meta_ensure(rel);
		meta_require_format(rel, FORMAT_TOASTED);
	}
	return toaster.row;
}

/* A slot's descriptor need not have the columns' STORAGE and COMPRESSION. */
static Row
as_row_of(Relation rel, const Row *row)
{
	Assert(row->desc->natts == RelationGetNumberOfAttributes(rel));
	return (Row){RelationGetDescr(rel), row->values, row->nulls};
}

Row
toast_for_insert(Relation rel, const Row *row, int options)
{
	Row own = as_row_of(rel, row);

	return toast_row(rel, &own, NULL, WRITE_INSERT, options);
}

Row
toast_slot_for_insert(Relation rel, TupleTableSlot *slot, Datum *values, bool *nulls, int options)
{
	Row row = {slot->tts_tupleDescriptor, values, nulls};
	Size bytes = 0;

	slot_getallattrs(slot);
	for (int i = 0; i < row.desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(row.desc, i);
		Datum value = slot->tts_values[i];

		nulls[i] = slot->tts_isnull[i] || attribute->attisdropped;
		if (nulls[i])
			value = 0;
		else if (attribute->attbyval)
			value = vector_normalize_datum(value, attribute->attlen);
		else if (attribute->attlen == -1)
			bytes += datum_is_toasted(value) ? BLCKSZ : VARSIZE_ANY(DatumGetPointer(value));
		values[i] = value;
	}
	return bytes <= SMALL_ROW_BYTES ? row : toast_for_insert(rel, &row, options);
}

Row
toast_for_update(Relation rel, const Row *row, const Row *old, int options)
{
	Row own = as_row_of(rel, row);

	return toast_row(rel, &own, old, WRITE_UPDATE, options);
}

void
toast_weigh(RowWeight *weight, Form_pg_attribute attribute, Size size, const Bitmapset *keys)
{
	weight->bytes =
		size + (size <= VARATT_SHORT_MAX ? weight->bytes
	                                     : att_align_nominal(weight->bytes, attribute->attalign));
	if (!can_move(attribute, size))
		return;
	weight->movable += size - TOAST_POINTER_SIZE;
	weight->any_large |= size > SMALL_VALUE_BYTES;
	if (!weight->any_ready && attribute->attstorage != TYPSTORAGE_MAIN)
		weight->any_ready = size > SMALL_VALUE_BYTES || !bms_is_member(attribute->attnum, keys);
}

RowWeight
toast_weigh_fixed(TupleDesc desc)
{
	Size bytes = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(desc->natts));
	bool follows_varlena = false;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (attribute->attisdropped)
			continue;

		/* Varlenas leave the next column at any offset. Elsewhere the padding is known. */
		if (attribute->attlen > 0 && follows_varlena)
			bytes = MAXALIGN(bytes) + MAXIMUM_ALIGNOF;
		if (attribute->attlen > 0)
			bytes = att_align_nominal(bytes, attribute->attalign) + attribute->attlen;
		follows_varlena = attribute->attlen < 0;
	}
	return (RowWeight){.bytes = MAXALIGN(bytes)};
}

bool
toast_may_be_due(Relation rel, RowWeight bound)
{
	return OidIsValid(rel->rd_rel->reltoastrelid) &&
	       (exceeds(bound.bytes, TO_FIT_PAGE)
	            ? bound.movable > 0
	            : exceeds(bound.bytes, AS_ON_HEAP(rel, 0)) && bound.any_ready);
}

bool
toast_is_due(Relation rel, const Row *row, const Bitmapset *keys)
{
	RowWeight weight = {0};

	for (int i = 0; i < row->desc->natts; i++)
		if (TupleDescAttr(row->desc, i)->attlen == -1 && !row->nulls[i])
			toast_weigh(&weight, TupleDescAttr(row->desc, i), packed_size(row->values[i]), keys);
	weight.bytes = tuple_size(row);
	return toast_may_be_due(rel, weight) &&
	       (weight.any_large || !exceeds(weight.bytes - weight.movable, TO_FIT_PAGE));
}

const Row *
toast_fetch_old(Relation rel, RowPlace *place)
{
	if (!OidIsValid(rel->rd_rel->reltoastrelid) || place->plain)
		return NULL;

	TupleDesc desc = RelationGetDescr(rel);
	Bitmapset *varlenas = NULL;
	Row *old = palloc(sizeof(Row));

	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attlen == -1)
			varlenas = bms_add_member(varlenas, i + 1);

	FetchRequest request = {.desc = desc,
	                        .end = desc->natts,
	                        .wanted = varlenas,
	                        .values = palloc(desc->natts * sizeof(Datum)),
	                        .nulls = palloc(desc->natts * sizeof(bool))};

	fetch_values(rel, place, &request);
	*old = (Row){desc, request.values, request.nulls};
	return old;
}

static void
delete_chunks(Relation rel, const Row *ended, const Row *kept, bool speculative)
{
	for (int i = 0; ended != NULL && i < ended->desc->natts; i++)
		if (is_pointer(ended, i) && !share_pointer(ended, kept, i))
			toast_delete_datum(rel, ended->values[i], speculative);
}

void
toast_release(Relation rel, const Row *ended, const Row *kept)
{
	delete_chunks(rel, ended, kept, false);
}

void
toast_for_delete(Relation rel, RowPlace *place)
{
	delete_chunks(rel, toast_fetch_old(rel, place), NULL, false);
}

void
toast_take_back(Relation rel, const Row *lost, const Row *kept)
{
	delete_chunks(rel, lost, kept, true);
}

static bool
is_varlena_column(Relation rel, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), column);

	return attribute->attlen == -1 && !attribute->attisdropped;
}

/* NULL if the batch has no toasted value in that column. */
static const Vector *
toasted_column(Relation rel, Batch *batch, int column)
{
	if (!is_varlena_column(rel, column) || !batch_column_stored(batch, column)->toasted)
		return NULL;
	return batch_column_stored(batch, column);
}

void
toast_delete_batch(Relation rel, Batch *batch)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		const Vector *vector = toasted_column(rel, batch, i);

		if (vector == NULL)
			continue;
		foreach_row(row, &batch->selection)
			if (!vector_is_null(vector, row))
				toast_delete_datum(rel, vector->datums[row], false);
	}
}

static void
keep_plain_values(Selection *rows, const Vector *vector, Size limit)
{
	for (int i = 0; vector->lanes == LANES_DATUM && i < rows->count; i++)
	{
		if (vector_is_null(vector, rows->rows[i]))
			continue;

		Datum value = vector->datums[vector_lane(vector, rows->rows[i])];

		if (datum_is_toasted(value) || VARSIZE_ANY(DatumGetPointer(value)) > limit)
			rows->count = i;
	}
}

void
toast_keep_plain(Relation rel, Batch *batch)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(rel) && batch->selection.count > 0; i++)
		if (is_varlena_column(rel, i))
			keep_plain_values(&batch->selection, batch_column_stored(batch, i),
			                  inline_limit(TupleDescAttr(RelationGetDescr(rel), i), WRITE_INSERT));
}

void
toast_verify_batch(Relation rel, Batch *batch)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		const Vector *vector = toasted_column(rel, batch, i);

		if (vector == NULL)
			continue;
		foreach_row(row, &batch->selection)
		{
			varatt_external pointer;

			if (vector_is_null(vector, row) ||
			    !VARATT_IS_EXTERNAL(DatumGetPointer(vector->datums[row])))
				continue;
			VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(vector->datums[row]));
			if (pointer.va_toastrelid != rel->rd_rel->reltoastrelid)
				ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				        errmsg("columnar table \"%s\" has a pointer into relation %u, which is "
				               "not its TOAST table",
				               RelationGetRelationName(rel), pointer.va_toastrelid));
		}
		batch_column(batch, i);
	}
}
