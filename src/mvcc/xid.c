/*
 * The cache of transactions' fates.
 */
#include "mvcc/xid.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"

#define CACHED_FATES 2048

typedef struct Fate
{
	uint64 generation;
	XLogRecPtr commit_end; /* WAL flushed up to here holds the commit */
	TransactionId xid;
	bool committed;
} Fate;

static Fate fates[CACHED_FATES];

/*
 * Entries serve the transactions that start within a second of each other. No XID can wrap around
 * in that time, nor within a transaction.
 */
static uint64 generation = 1;
static TimestampTz generation_start = 0;
static bool generation_checked = false;

static void
end_transaction(XactEvent event, void *arg)
{
	generation_checked = false;
}

static pg_noinline void
check_generation(void)
{
	TimestampTz start = GetCurrentTimestamp();

	if (start < generation_start || start - generation_start > USECS_PER_SEC)
	{
		generation++;
		generation_start = start;
	}
	generation_checked = true;
}

void
xid_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
}

static inline bool
is_cached(const Fate *fate, TransactionId xid)
{
	if (unlikely(!generation_checked))
		check_generation();
	return fate->xid == xid && fate->generation == generation;
}

bool
xid_did_commit(TransactionId xid)
{
	Fate *fate = &fates[xid % CACHED_FATES];

	if (!TransactionIdIsNormal(xid))
		return TransactionIdIsValid(xid);
	if (!is_cached(fate, xid))
	{
		bool committed = TransactionIdDidCommit(xid);

		/* The second question is answered from what the server cached for the first. */
		*fate = (Fate){generation, committed ? TransactionIdGetCommitLSN(xid) : InvalidXLogRecPtr,
		               xid, committed};
	}
	return fate->committed;
}

static XLogRecPtr
commit_end(Relation rel, TransactionId xid)
{
	/* No other kind of table outlives a crash. */
	if (!RelationIsPermanent(rel) || !TransactionIdIsNormal(xid) || !xid_did_commit(xid))
		return InvalidXLogRecPtr;
	return fates[xid % CACHED_FATES].commit_end;
}

bool
xid_is_durable(Relation rel, TransactionId xid)
{
	XLogRecPtr end = commit_end(rel, xid);

	return end == InvalidXLogRecPtr || !XLogNeedsFlush(end);
}

void
xid_make_durable(Relation rel, TransactionId xid)
{
	if (!xid_is_durable(rel, xid))
		XLogFlush(commit_end(rel, xid));
}

/* A transaction is marked committed before it stops running, so the order of the tests matters. */
XidState
xid_state(TransactionId xid)
{
	if (TransactionIdIsNormal(xid) && !is_cached(&fates[xid % CACHED_FATES], xid))
	{
		if (TransactionIdIsCurrentTransactionId(xid))
			return XID_CURRENT;
		if (TransactionIdIsInProgress(xid))
			return XID_RUNNING;
	}
	return xid_did_commit(xid) ? XID_COMMITTED : XID_ABORTED;
}
