/*
 * The fate of transactions. Pages carry no hint bits, so settled fates are cached instead.
 */
#ifndef COLUMNAR_MVCC_XID_H
#define COLUMNAR_MVCC_XID_H

#include "compat.h"

#include "access/transam.h"
#include "utils/rel.h"

typedef enum XidState
{
	XID_CURRENT,
	XID_RUNNING,
	XID_COMMITTED,
	XID_ABORTED /* also by a crash, and the invalid XID */
} XidState;

extern void xid_init(void);
extern XidState xid_state(TransactionId xid);

/* For a transaction that is known to have ended. */
extern bool xid_did_commit(TransactionId xid);

/*
 * Whether no crash can change what an ended transaction did to this table. An asynchronous commit
 * shows before it is flushed. A logged change may rest on it, since its record comes later; an
 * unlogged hint, such as a killed index entry, may not.
 */
extern bool xid_is_durable(Relation rel, TransactionId xid);

/* Flushes WAL until that holds. */
extern void xid_make_durable(Relation rel, TransactionId xid);

static inline bool
xid_has_ended(TransactionId xid)
{
	return xid_state(xid) >= XID_COMMITTED;
}

/* Keep the older or the newer of two XIDs, ignoring those that are not normal. */
static inline void
xid_keep_oldest(TransactionId *oldest, TransactionId xid)
{
	if (TransactionIdIsNormal(xid) &&
	    (!TransactionIdIsNormal(*oldest) || NormalTransactionIdPrecedes(xid, *oldest)))
		*oldest = xid;
}

static inline void
xid_keep_newest(TransactionId *newest, TransactionId xid)
{
	if (TransactionIdIsNormal(xid) &&
	    (!TransactionIdIsNormal(*newest) || NormalTransactionIdFollows(xid, *newest)))
		*newest = xid;
}

#endif
