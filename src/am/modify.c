/*
 * Inserting, updating, deleting and locking rows.
 */
#include "am/scan.h"

#include "am/capture.h"
#include "am/slot.h"
#include "maintain/upkeep.h"
#include "maintain/worker.h"
#include "mvcc/row_lock.h"
#include "storage/delta.h"
#include "storage/load.h"
#include "storage/meta.h"
#include "storage/toast.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#if PG_VERSION_NUM >= 160000
typedef TU_UpdateIndexes IndexUpdate;
#define UPDATE_ALL_INDEXES TU_All
#define UPDATE_NO_INDEX TU_None
#define count_update(rel, hot) pgstat_count_heap_update(rel, hot, false)
#else
typedef bool IndexUpdate;
#define UPDATE_ALL_INDEXES true
#define UPDATE_NO_INDEX false
#define count_update(rel, hot) pgstat_count_heap_update(rel, hot)
#endif

/* For what one write allocates. No user code runs during a write, so none can nest. */
static MemoryContext scratch = NULL;

typedef struct FlatRow
{
	Row row;
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
} FlatRow;

static MemoryContext
begin_write(CmdType command)
{
	if (command != CMD_INSERT && IsInParallelMode())
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
		        errmsg("cannot %s tuples during a parallel operation",
		               command == CMD_UPDATE ? "update" : "delete"));
	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "columnar write", ALLOCSET_DEFAULT_SIZES);
	return MemoryContextSwitchTo(scratch);
}

static void
end_write(MemoryContext caller)
{
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch);
}

static const Row *
read_slot(FlatRow *flat, TupleTableSlot *slot)
{
	slot_getallattrs(slot);
	flat->row = row_normalize(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull,
	                          flat->values, flat->nulls);
	return &flat->row;
}

/* The decoder would give chunks whose row is not logged to the transaction's next row. */
static int
chunk_options(int options, bool captured)
{
	return captured ? options : options | TABLE_INSERT_NO_LOGICAL;
}

/* The slot's row as it is to be inserted, once its large values are written. */
static const Row *
prepare_insert(FlatRow *flat, Relation rel, TupleTableSlot *slot, int options, bool captured)
{
	flat->row = toast_slot_for_insert(rel, slot, flat->values, flat->nulls,
	                                  chunk_options(options, captured));
	return &flat->row;
}

static void
note_new_row(Relation rel, TupleTableSlot *slot, RowNumber row, CommandId cid, TransactionId xmax)
{
	slot_identify_new(slot, rel, row, (Origin){GetCurrentTransactionId(), cid}, xmax);
	worker_note_write(rel, row);
}

/* A reader locks the table and then reads, so looking for readers afterwards misses none. */
static void
finish_insert(Relation rel, int rows, MemoryContext caller)
{
	end_write(caller);
	CheckForSerializableConflictIn(rel, NULL, InvalidBlockNumber);
	pgstat_count_heap_insert(rel, rows);
}

/*
 * By the time that COPY has parsed a batch, its first rows have left the CPU's cache. A slot leads
 * to its arrays, and those to its values, so each is asked for a row earlier than the next.
 */
static inline void
prefetch_slots(TupleTableSlot *const *slots, int count)
{
	if (count > 3)
		__builtin_prefetch(slots[3]);
	if (count > 2)
	{
		for (int i = 0; i < slots[2]->tts_nvalid; i += 64 / sizeof(Datum))
			__builtin_prefetch(&slots[2]->tts_values[i]);
		__builtin_prefetch(slots[2]->tts_isnull);
	}
	for (int i = 0; count > 1 && i < slots[1]->tts_nvalid; i++)
		if (!TupleDescAttr(slots[1]->tts_tupleDescriptor, i)->attbyval)
			__builtin_prefetch(DatumGetPointer(slots[1]->tts_values[i]));
}

static void
insert_slots(Relation rel, TupleTableSlot **slots, int count, CommandId cid, int options,
             struct BulkInsertStateData *bulk)
{
	bool captured = capture_begin(rel, CMD_INSERT) && !(options & TABLE_INSERT_NO_LOGICAL);
	MemoryContext caller = begin_write(CMD_INSERT);
	CaptureBatch batch;
	FlatRow flat;

	capture_record_start(&batch);

	/* COPY, CREATE TABLE AS and rewrites, none of which can return a row. */
	if (bulk != NULL)
		load_note_unseen(cid);
	for (int i = 0; i < count; i++)
	{
		prefetch_slots(slots + i, count - i);

		const Row *row = prepare_insert(&flat, rel, slots[i], options, captured);
		RowNumber number = load_insert(rel, row, cid, options & TABLE_INSERT_FROZEN, count - i);

		if (captured && count > 1)
			capture_insert_among(&batch, rel, row);
		else if (captured)
			capture_insert(rel, row, 0);
		note_new_row(rel, slots[i], number, cid, InvalidTransactionId);
		MemoryContextReset(scratch);
	}
	capture_record_flush(&batch, rel);
	finish_insert(rel, count, caller);
}

static void
insert_slot(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
            struct BulkInsertStateData *bulk)
{
	insert_slots(rel, &slot, 1, cid, options, bulk);
}

static void
insert_speculative(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
                   struct BulkInsertStateData *bulk, uint32 token)
{
	bool captured = capture_begin(rel, CMD_INSERT);
	MemoryContext caller = begin_write(CMD_INSERT);
	Origin origin = {GetCurrentTransactionId(), cid};
	FlatRow flat;
	const Row *row = prepare_insert(&flat, rel, slot, options, captured);

	meta_ensure(rel);

	RowNumber number = delta_insert(rel, row, origin, token);

	if (captured)
		capture_insert(rel, row, token);
	note_new_row(rel, slot, number, cid, InvalidTransactionId);
	finish_insert(rel, 1, caller);
}

static void
complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token, bool succeeded)
{
	RowNumber row = row_number_from_tid(&slot->tts_tid);
	MemoryContext caller = begin_write(CMD_INSERT);

	/* Once it is killed, compaction may drop the row. */
	const Row *lost = succeeded ? NULL : toast_fetch_old(rel, &(RowPlace){.row = row});

	delta_settle_speculative(rel, row, succeeded);
	capture_settle(rel, token, succeeded);
	toast_take_back(rel, lost, NULL);
	end_write(caller);
	if (!succeeded)
		pgstat_count_heap_delete(rel);
}

static void
finish_bulk_insert(Relation rel, int options)
{
	load_flush(rel);
}

static RowClaim
make_claim(Relation rel, ItemPointer tid, CommandId cid, XLTW_Oper operation, bool wait,
           Snapshot crosscheck, TM_FailureData *failure)
{
	return (RowClaim){.rel = rel,
	                  .row = row_number_from_tid(tid),
	                  .cid = cid,
	                  .mode = LockTupleExclusive,
	                  .wait_policy = wait ? LockWaitBlock : LockWaitSkip,
	                  .operation = operation,
	                  .crosscheck = crosscheck,
	                  .failure = failure,
	                  .last_locked = table_state(rel)->last_locked};
}

static TM_Result
delete_row(Relation rel, ItemPointer tid, CommandId cid, Snapshot snapshot, Snapshot crosscheck,
           bool wait, TM_FailureData *failure, bool moved)
{
	bool captured = capture_begin(rel, CMD_DELETE);
	MemoryContext caller = begin_write(CMD_DELETE);
	RowClaim claim = make_claim(rel, tid, cid, XLTW_Delete, wait, crosscheck, failure);
	TM_Result result = row_delete(&claim, moved);

	if (captured && result == TM_Ok)
		capture_delete(&claim, moved);
	if (result == TM_Ok)
		toast_for_delete(rel, &claim.place);
	end_write(caller);
	if (result == TM_Ok)
	{
		row_remember(&table_state(rel)->last_ended, &claim);
		pgstat_count_heap_delete(rel);
		worker_note_write(rel, claim.row);
		upkeep_note_ended(rel, 1);
	}
	return result == TM_WouldBlock ? TM_BeingModified : result;
}

/* An unchanged pointer is the rule, and spares fetching the value. */
static bool
is_same_value(Form_pg_attribute attribute, Datum one, Datum other)
{
	return datumIsEqual(one, other, attribute->attbyval, attribute->attlen) ||
	       datum_image_eq(one, other, attribute->attbyval, attribute->attlen);
}

/* Whether an update changes any of these columns, which are offset as the relation cache's are. */
static bool
changes_any(Relation rel, RowPlace *place, const Row *row, const Bitmapset *keys)
{
	FlatRow old;

	for (int key = -1; (key = bms_next_member(keys, key)) >= 0;)
	{
		int i = key + FirstLowInvalidHeapAttributeNumber - 1;

		/* An index on an expression of the whole row. */
		if (i < 0)
			return true;

		Form_pg_attribute attribute = TupleDescAttr(row->desc, i);
		FetchRequest request = {.desc = row->desc,
		                        .first = i,
		                        .end = i + 1,
		                        .want_all = true,
		                        .values = old.values,
		                        .nulls = old.nulls};

		fetch_values(rel, place, &request);
		if (old.nulls[i] != row->nulls[i] ||
		    (!old.nulls[i] && !is_same_value(attribute, old.values[i], row->values[i])))
			return true;
	}
	return false;
}

/* What an update means for the table's indexes. */
typedef enum UpdateKind
{
	UPDATE_OF_KEY, /* changes a column that a foreign key could refer to */
	UPDATE_OF_INDEXED,
	UPDATE_OF_UNINDEXED,
	UPDATE_WITHOUT_INDEXES
} UpdateKind;

static UpdateKind
classify_update(Relation rel, RowPlace *place, const Row *row)
{
	if (!rel->rd_rel->relhasindex)
		return UPDATE_WITHOUT_INDEXES;

	Bitmapset *keys = RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_KEY);
	Bitmapset *indexed = chain_blocking_columns(rel);

	if (indexed == NULL && RelationGetIndexList(rel) == NIL)
		return UPDATE_WITHOUT_INDEXES;
	if (changes_any(rel, place, row, keys))
		return UPDATE_OF_KEY;
	return changes_any(rel, place, row, bms_del_members(indexed, keys)) ? UPDATE_OF_INDEXED
	                                                                    : UPDATE_OF_UNINDEXED;
}

static TM_Result
update_row(Relation rel, ItemPointer tid, TupleTableSlot *slot, CommandId cid, Snapshot snapshot,
           Snapshot crosscheck, bool wait, TM_FailureData *failure, LockTupleMode *mode,
           IndexUpdate *update_indexes)
{
	bool captured = capture_begin(rel, CMD_UPDATE);
	MemoryContext caller = begin_write(CMD_UPDATE);
	RowClaim claim = make_claim(rel, tid, cid, XLTW_Update, wait, crosscheck, failure);
	FlatRow flat;
	const Row *row = read_slot(&flat, slot);

	row_require_inserted(&claim);

	UpdateKind kind = classify_update(rel, &claim.place, row);

	if (kind != UPDATE_OF_KEY)
		claim.mode = LockTupleNoKeyExclusive;

	TM_Result result = row_begin_update(&claim);

	if (result == TM_Ok)
	{
		const Row *old = toast_fetch_old(rel, &claim.place);

		flat.row = toast_for_update(rel, row, old, chunk_options(0, captured));

		RowNumber successor = load_insert(rel, row, cid, false, 1);

		result = row_finish_update(&claim, successor, kind == UPDATE_OF_UNINDEXED);
		if (captured && result == TM_Ok)
			capture_update(&claim, row);
		else if (captured)
			capture_abandon(rel, row);
		if (result == TM_Ok)
			toast_release(rel, old, row);
		else
			toast_take_back(rel, row, old);

		/* As on heap, xmax tells ON CONFLICT's updated rows, which it locked, from new ones. */
		note_new_row(rel, slot, successor, cid,
		             claim.was_locked ? GetCurrentTransactionId() : InvalidTransactionId);
	}
	end_write(caller);
	if (result == TM_Ok)
	{
		if (!claim.index_free)
			row_remember(&table_state(rel)->last_ended, &claim);
		count_update(rel, claim.index_free || kind == UPDATE_WITHOUT_INDEXES);
		upkeep_note_ended(rel, 1);
	}
	*mode = claim.mode;
	*update_indexes = result == TM_Ok && !claim.index_free ? UPDATE_ALL_INDEXES : UPDATE_NO_INDEX;
	return result == TM_WouldBlock ? TM_BeingModified : result;
}

static TM_Result
lock_row(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot, CommandId cid,
         LockTupleMode mode, LockWaitPolicy wait_policy, uint8 flags, TM_FailureData *failure)
{
	RowClaim claim = make_claim(rel, tid, cid, XLTW_Lock, true, InvalidSnapshot, failure);

	claim.mode = mode;
	claim.wait_policy = wait_policy;

	TM_Result result = row_lock(&claim, flags);

	if (result == TM_Ok)
		row_remember(&table_state(rel)->last_locked, &claim);

	/* Callers read the slot after a failure too, and expect their TID to follow the chain. */
	if (claim.place.entry.kind != 0)
		slot_store_locked(slot, rel, &claim.place);
	if (failure->traversed)
		row_number_to_tid(claim.row, tid);
	return result;
}

void
modify_register(TableAmRoutine *routine)
{
	routine->tuple_insert = insert_slot;
	routine->multi_insert = insert_slots;
	routine->tuple_insert_speculative = insert_speculative;
	routine->tuple_complete_speculative = complete_speculative;
	routine->finish_bulk_insert = finish_bulk_insert;
	routine->tuple_delete = delete_row;
	routine->tuple_update = update_row;
	routine->tuple_lock = lock_row;
}
