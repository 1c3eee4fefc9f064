/*
 * The cache of transactions' fates.
 */
#include "mvcc/xid.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "storage/procarray.h"

#define CACHED_FATES 2048

typedef struct Fate
{
	uint64 generation;
	XLogRecPtr commit_end; /* WAL flushed up to here holds the commit */
	TransactionId xid;
	bool committed;
} Fate;

static Fate fates[CACHED_FATES];

/* Entries last for one transaction, within which no XID can wrap around. */
static uint64 generation = 1;

static void
forget_fates(XactEvent event, void *arg)
{
	generation++;
}

void
xid_init(void)
{
	RegisterXactCallback(forget_fates, NULL);
}

static inline bool
is_cached(const Fate *fate, TransactionId xid)
{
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
