/*
 * The slot of a columnar table.
 */
#include "am/slot.h"

#include "am/am.h"
#include "mvcc/visibility.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "utils/memutils.h"

/* What is known of the row's identity. A copy of the row keeps it. */
typedef struct Identity
{
	bool stored;
	bool has_origin;
	bool has_xmax;
	TransactionId xmax;
	RowPlace place;
} Identity;

typedef struct RowSlot
{
	VirtualTupleTableSlot base;
	Identity identity;
	Relation rel; /* while columns remain to be decoded */
	bool whole;   /* it has materialized all the columns of its stored row */
	bool limited;
	const Bitmapset *columns;
	MemoryContext context; /* of the decoded values */
	Fetcher *fetcher;
	bool in_pass;
	int rows_decoded;
	SlotEditor edit_copy;
	void *edit_arg;
} RowSlot;

static RowSlot *
row_slot(const TupleTableSlot *slot)
{
	return slot->tts_ops == &RowSlotOps ? (RowSlot *) slot : NULL;
}

static void
slot_init(TupleTableSlot *slot)
{
	TTSOpsVirtual.init(slot);
}

static void
slot_release(TupleTableSlot *base)
{
	RowSlot *slot = (RowSlot *) base;

	if (slot->context != NULL)
		MemoryContextDelete(slot->context);
	if (slot->fetcher != NULL)
		fetcher_destroy(slot->fetcher);
}

static void
slot_clear(TupleTableSlot *base)
{
	RowSlot *slot = (RowSlot *) base;

	TTSOpsVirtual.clear(base);
	slot->identity.stored = false;
	slot->rel = NULL;
	slot->whole = false;
}

static void
slot_decode(TupleTableSlot *base, int natts)
{
	RowSlot *slot = (RowSlot *) base;

	if (slot->rel == NULL)
		elog(ERROR, "cannot read columns of a slot that holds no row");
	Assert(slot->identity.stored && natts > base->tts_nvalid);
	if (slot->context == NULL)
		slot->context =
			AllocSetContextCreate(base->tts_mcxt, "columnar slot", ALLOCSET_DEFAULT_SIZES);
	if (base->tts_nvalid == 0)
	{
		MemoryContextReset(slot->context);

		/* Most slots see one row, and need not pay for watching where the next ones are. */
		if (slot->fetcher == NULL && ++slot->rows_decoded > 2)
			slot->fetcher = fetcher_create(base->tts_mcxt, base->tts_tupleDescriptor);
	}

	MemoryContext caller = MemoryContextSwitchTo(slot->context);
	FetchRequest request = {.desc = base->tts_tupleDescriptor,
	                        .first = base->tts_nvalid,
	                        .end = natts,
	                        .wanted = slot->columns,
	                        .want_all = !slot->limited,
	                        .values = base->tts_values,
	                        .nulls = base->tts_isnull,
	                        .fetcher = slot->fetcher,
	                        .in_pass = slot->in_pass};

	fetch_values(slot->rel, &slot->identity.place, &request);
	base->tts_nvalid = (AttrNumber) natts;
	MemoryContextSwitchTo(caller);
}

/* A row that comes back from the queue of a scan in order of distance brings only its TID. */
static void
recover_identity(TupleTableSlot *slot)
{
	RowNumber row = row_number_from_tid(&slot->tts_tid);
	Relation rel = row < ROW_NUMBER_END && OidIsValid(slot->tts_tableOid)
	                   ? RelationIdGetRelation(slot->tts_tableOid)
	                   : NULL;

	if (rel == NULL || !am_is_columnar(rel))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot retrieve a system column in this context"));
	slot_identify(slot, rel, row);
	RelationClose(rel);
}

/* Looks up what a system column needs, unless that is known. */
static const Identity *
complete_identity(TupleTableSlot *base, bool xmax)
{
	Identity *identity = &((RowSlot *) base)->identity;

	if (!identity->stored)
		recover_identity(base);
	if (xmax ? identity->has_xmax : identity->has_origin)
		return identity;

	Relation rel = RelationIdGetRelation(base->tts_tableOid);
	RowPlace place = {0};

	if (xmax)
		identity->xmax = version_xmax(rel, identity->place.row);
	else
	{
		fetch_place(rel, identity->place.row, &place);
		identity->place.origin = place.origin;
	}
	*(xmax ? &identity->has_xmax : &identity->has_origin) = true;
	RelationClose(rel);
	return identity;
}

static Datum
slot_system_column(TupleTableSlot *slot, int attnum, bool *isnull)
{
	const Identity *identity = complete_identity(slot, attnum == MaxTransactionIdAttributeNumber);

	*isnull = false;
	if (attnum == MinTransactionIdAttributeNumber)
		return TransactionIdGetDatum(identity->place.origin.xid);
	if (attnum == MaxTransactionIdAttributeNumber)
		return TransactionIdGetDatum(identity->xmax);
	return CommandIdGetDatum(identity->place.origin.cid);
}

#if PG_VERSION_NUM >= 170000
static bool
slot_is_current(TupleTableSlot *slot)
{
	return TransactionIdIsCurrentTransactionId(complete_identity(slot, false)->place.origin.xid);
}
#endif

static void
slot_materialize(TupleTableSlot *base)
{
	RowSlot *slot = (RowSlot *) base;

	slot_getallattrs(base);
	TTSOpsVirtual.materialize(base);
	if (slot->rel != NULL)
		slot->whole =
			!slot->limited && slot->edit_copy == NULL && !slot->identity.place.provisional;
	slot->rel = NULL;
}

static void
slot_copy(TupleTableSlot *target, TupleTableSlot *source)
{
	slot_clear(target);
	TTSOpsVirtual.copyslot(target, source);
	if (row_slot(source) != NULL && row_slot(source)->identity.stored)
	{
		row_slot(target)->identity = row_slot(source)->identity;
		target->tts_tid = source->tts_tid;
		target->tts_tableOid = source->tts_tableOid;
	}
}

static HeapTuple
slot_copy_heap_tuple(TupleTableSlot *slot)
{
	const RowSlot *state = row_slot(slot);
	const Identity *identity = &state->identity;

	slot_getallattrs(slot);
	if (state->edit_copy != NULL)
		state->edit_copy(state->edit_arg, slot);

	HeapTuple tuple = TTSOpsVirtual.copy_heap_tuple(slot);

	tuple->t_self = slot->tts_tid;
	tuple->t_tableOid = slot->tts_tableOid;
	if (identity->stored && identity->has_origin)
	{
		/* Newer minor versions mark a formed tuple as a datum, whose header these overwrite. */
		tuple->t_data->t_infomask &= ~HEAP_XACT_MASK;
		tuple->t_data->t_ctid = slot->tts_tid;
		HeapTupleHeaderSetXmin(tuple->t_data, identity->place.origin.xid);
		HeapTupleHeaderSetCmin(tuple->t_data, identity->place.origin.cid);
		HeapTupleHeaderSetXmax(tuple->t_data, identity->has_xmax ? identity->xmax : 0);
	}
	return tuple;
}

#if PG_VERSION_NUM >= 180000
static MinimalTuple
slot_copy_minimal_tuple(TupleTableSlot *slot, Size extra)
{
	slot_getallattrs(slot);
	return TTSOpsVirtual.copy_minimal_tuple(slot, extra);
}
#else
static MinimalTuple
slot_copy_minimal_tuple(TupleTableSlot *slot)
{
	slot_getallattrs(slot);
	return TTSOpsVirtual.copy_minimal_tuple(slot);
}
#endif

const TupleTableSlotOps RowSlotOps = {
	.base_slot_size = sizeof(RowSlot),
	.init = slot_init,
	.release = slot_release,
	.clear = slot_clear,
	.getsomeattrs = slot_decode,
	.getsysattr = slot_system_column,
#if PG_VERSION_NUM >= 170000
	.is_current_xact_tuple = slot_is_current,
#endif
	.materialize = slot_materialize,
	.copyslot = slot_copy,
	.copy_heap_tuple = slot_copy_heap_tuple,
	.copy_minimal_tuple = slot_copy_minimal_tuple,
};

void
slot_identify(TupleTableSlot *slot, Relation rel, RowNumber row)
{
	Assert(row < ROW_NUMBER_END);

	RowSlot *state = row_slot(slot);

	row_number_to_tid(row, &slot->tts_tid);
	slot->tts_tableOid = RelationGetRelid(rel);
	if (state == NULL)
		return;
	state->identity = (Identity){.stored = true, .place.row = row};
	state->whole = false;
}

void
slot_identify_new(TupleTableSlot *slot, Relation rel, RowNumber row, Origin origin,
                  TransactionId xmax)
{
	RowSlot *state = row_slot(slot);

	slot_identify(slot, rel, row);
	if (state == NULL)
		return;
	state->identity.has_origin = state->identity.has_xmax = true;
	state->identity.place.origin = origin;
	state->identity.xmax = xmax;
}

void
slot_store_place(TupleTableSlot *slot, Relation rel, const RowPlace *place)
{
	RowSlot *state = row_slot(slot);

	if (state == NULL)
		elog(ERROR, "a row of a columnar table needs a slot made for that table");
	slot_clear(slot);
	slot_identify(slot, rel, place->row);
	state->identity.place = *place;
	state->identity.has_origin = place->entry.kind != 0;
	state->rel = rel;
	slot->tts_flags &= ~TTS_FLAG_EMPTY;
}

/* A subscription materializes each row that it is to change, locks it, and reads it again. */
void
slot_store_locked(TupleTableSlot *slot, Relation rel, const RowPlace *place)
{
	RowSlot *state = row_slot(slot);

	if (state != NULL && state->whole && state->identity.place.row == place->row &&
	    slot->tts_tableOid == RelationGetRelid(rel))
		state->identity = (Identity){.stored = true, .has_origin = true, .place = *place};
	else
		slot_store_place(slot, rel, place);
}

void
am_slot_limit_columns(TupleTableSlot *slot, const Bitmapset *columns)
{
	RowSlot *state = row_slot(slot);

	if (state == NULL)
		return;
	state->limited = true;
	state->columns = columns;
}

void
slot_edit_copies(TupleTableSlot *slot, SlotEditor edit, void *arg)
{
	RowSlot *state = row_slot(slot);

	Assert(state != NULL);
	state->edit_copy = edit;
	state->edit_arg = arg;
}

void
slot_begin_pass(TupleTableSlot *slot)
{
	RowSlot *state = row_slot(slot);

	Assert(state != NULL);
	state->in_pass = true;
}

bool
slot_wants_column(const TupleTableSlot *slot, int column)
{
	const RowSlot *state = row_slot(slot);

	return !TupleDescAttr(slot->tts_tupleDescriptor, column)->attisdropped &&
	       (state == NULL || !state->limited || bms_is_member(column + 1, state->columns));
}
