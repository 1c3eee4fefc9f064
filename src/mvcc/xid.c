/*
 * The cache of transactions' fates.
 */
#include "mvcc/xid.h"

#include "access/xact.h"
#include "storage/procarray.h"

#define CACHED_FATES 2048

typedef struct Fate
{
	uint64 generation;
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
		*fate = (Fate){generation, xid, TransactionIdDidCommit(xid)};
	return fate->committed;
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
