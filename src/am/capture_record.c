/*
 * Writes heap's insert, update and delete records around the image of an empty page.
 */
#include "am/capture_record.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"

#define MAX_BATCH_TUPLES                                                                           \
	(sizeof(((CaptureBatch *) NULL)->data) / SHORTALIGN(SizeOfMultiInsertTuple + 1))

/* The part of a tuple's header that is logged, and the rest of the tuple. */
typedef struct LoggedTuple
{
	xl_heap_header header;
	char *body;
	int length;
} LoggedTuple;

static LoggedTuple
logged_tuple(HeapTuple tuple)
{
	HeapTupleHeader data = tuple->t_data;

	return (LoggedTuple){.header = {.t_infomask2 = data->t_infomask2,
	                                .t_infomask = data->t_infomask,
	                                .t_hoff = data->t_hoff},
	                     .body = (char *) data + SizeofHeapTupleHeader,
	                     .length = (int) (tuple->t_len - SizeofHeapTupleHeader)};
}

/* No buffer is involved, so writers do not contend for the block. */
static void
begin_record(Relation rel, void *fields, Size size)
{
	static PGAlignedBlock empty;

	Assert(RelationIsLogicallyLogged(rel) && TransactionIdIsValid(GetCurrentTransactionIdIfAny()));
	if (PageIsNew(empty.data))
		PageInit(empty.data, BLCKSZ, 0);
	XLogBeginInsert();
	XLogSetRecordFlags(XLOG_INCLUDE_ORIGIN);
	XLogRegisterBlock(0, &compat_file_locator(rel), FSM_FORKNUM, 0, empty.data,
	                  REGBUF_FORCE_IMAGE | REGBUF_STANDARD | REGBUF_KEEP_DATA);
	XLogRegisterData(fields, (int) size);
}

/* Starting zstd on the image's 24 bytes would take several times as long as storing a row. */
static void
write_record(RmgrId manager, uint8 kind)
{
	int compression = wal_compression;

	wal_compression = WAL_COMPRESSION_NONE;
	PG_TRY();
	{
		XLogInsert(manager, kind);
	}
	PG_FINALLY();
	{
		wal_compression = compression;
	}
	PG_END_TRY();
}

/* Adds the tuples that are not NULL to a record of RM_HEAP_ID, and writes it. */
static void
finish_record(uint8 kind, HeapTuple old, HeapTuple new)
{
	LoggedTuple before;
	LoggedTuple after;

	if (old != NULL)
	{
		Assert(old->t_len <= CAPTURE_MAX_OLD_TUPLE && !HeapTupleHasExternal(old));
		before = logged_tuple(old);
		XLogRegisterData((char *) &before.header, SizeOfHeapHeader);
		XLogRegisterData(before.body, before.length);
	}
	if (new != NULL)
	{
		Assert(new->t_len <= CAPTURE_MAX_NEW_TUPLE);
		after = logged_tuple(new);
		XLogRegisterBufData(0, (char *) &after.header, SizeOfHeapHeader);
		XLogRegisterBufData(0, after.body, after.length);
	}
	write_record(RM_HEAP_ID, kind);
}

static bool
logs_whole_rows(Relation rel)
{
	return rel->rd_rel->relreplident == REPLICA_IDENTITY_FULL;
}

void
capture_record_insert(Relation rel, HeapTuple tuple, bool speculative)
{
	xl_heap_insert fields = {.offnum = FirstOffsetNumber, .flags = XLH_INSERT_CONTAINS_NEW_TUPLE};

	if (speculative)
		fields.flags |= XLH_INSERT_IS_SPECULATIVE;
	begin_record(rel, &fields, SizeOfHeapInsert);
	finish_record(XLOG_HEAP_INSERT, NULL, tuple);
}

static void
record_delete(Relation rel, HeapTuple old, uint8 flags)
{
	xl_heap_delete fields = {
		.xmax = GetCurrentTransactionId(), .offnum = FirstOffsetNumber, .flags = flags};

	if (old != NULL)
		fields.flags |=
			logs_whole_rows(rel) ? XLH_DELETE_CONTAINS_OLD_TUPLE : XLH_DELETE_CONTAINS_OLD_KEY;
	begin_record(rel, &fields, SizeOfHeapDelete);
	finish_record(XLOG_HEAP_DELETE, old, NULL);
}

void
capture_record_delete(Relation rel, HeapTuple old, bool moved)
{
	record_delete(rel, old, moved ? XLH_DELETE_IS_PARTITION_MOVE : 0);
}

void
capture_record_settle(Relation rel, bool succeeded)
{
	xl_heap_confirm fields = {.offnum = FirstOffsetNumber};

	if (!succeeded)
	{
		record_delete(rel, NULL, XLH_DELETE_IS_SUPER);
		return;
	}
	begin_record(rel, &fields, SizeOfHeapConfirm);
	finish_record(XLOG_HEAP_CONFIRM, NULL, NULL);
}

void
capture_record_update(Relation rel, HeapTuple old, HeapTuple tuple)
{
	xl_heap_update fields = {.old_xmax = GetCurrentTransactionId(),
	                         .old_offnum = FirstOffsetNumber,
	                         .new_offnum = FirstOffsetNumber,
	                         .flags = XLH_UPDATE_CONTAINS_NEW_TUPLE};

	if (old != NULL)
		fields.flags |=
			logs_whole_rows(rel) ? XLH_UPDATE_CONTAINS_OLD_TUPLE : XLH_UPDATE_CONTAINS_OLD_KEY;
	begin_record(rel, &fields, SizeOfHeapUpdate);
	finish_record(XLOG_HEAP_UPDATE, old, tuple);
}

void
capture_record_append(CaptureBatch *batch, Relation rel, HeapTuple tuple)
{
	Assert(tuple->t_len <= MaxHeapTupleSize && !HeapTupleHasExternal(tuple));

	LoggedTuple logged = logged_tuple(tuple);
	xl_multi_insert_tuple header = {.datalen = logged.length,
	                                .t_infomask2 = logged.header.t_infomask2,
	                                .t_infomask = logged.header.t_infomask,
	                                .t_hoff = logged.header.t_hoff};
	Size size = SizeOfMultiInsertTuple + logged.length;

	if (SHORTALIGN(batch->used) + size > sizeof(batch->data))
		capture_record_flush(batch, rel);
	if (batch->used != SHORTALIGN(batch->used))
		batch->data[batch->used++] = 0;
	memcpy(batch->data + batch->used, &header, SizeOfMultiInsertTuple);
	memcpy(batch->data + batch->used + SizeOfMultiInsertTuple, logged.body, logged.length);
	batch->used += size;
	batch->count++;
}

/*
 * Without XLH_INSERT_LAST_IN_MULTI the decoder keeps the chunks that it has, which can only be
 * those of a row that follows. pg_waldump reads an offset for each tuple.
 */
void
capture_record_flush(CaptureBatch *batch, Relation rel)
{
	static OffsetNumber offsets[MAX_BATCH_TUPLES];
	xl_heap_multi_insert fields;

	if (batch->count == 0)
		return;
	Assert(batch->count <= lengthof(offsets));
	memset(&fields, 0, sizeof(fields));
	fields.flags = XLH_INSERT_CONTAINS_NEW_TUPLE;
	fields.ntuples = batch->count;
	begin_record(rel, &fields, SizeOfHeapMultiInsert);
	XLogRegisterData((char *) offsets, batch->count * (int) sizeof(OffsetNumber));
	XLogRegisterBufData(0, batch->data, batch->used);
	write_record(RM_HEAP2_ID, XLOG_HEAP2_MULTI_INSERT);
	capture_record_start(batch);
}
