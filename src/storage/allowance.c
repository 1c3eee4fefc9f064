/*
 * Decides when a scan is large, by the pages that it misses and by all those that it uses.
 */
#include "storage/allowance.h"

#include "access/xact.h"
#include "catalog/partition.h"
#include "common/hashfn.h"
#include "lib/hyperloglog.h"
#include "lib/ilist.h"
#include "optimizer/cost.h"
#include "port/pg_bitutils.h"
#include "storage/proc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* A partition that is rescanned this often is in a loop. Self-joins come back fewer times. */
#define LOOP_RETURNS 3

/* The distinct pages are counted to within a few percent, and estimated once for so many misses. */
#define SKETCH_BITS 10
#define MISSES_PER_ESTIMATE 32

/* A stream takes half a ring. The processes of a scan divide the first limit. */
#define STREAMS_PAGES (NBuffers / 16)
#define MIN_STREAM_PAGES 16
#define MAX_STREAM_PAGES 1024

/* In TopMemoryContext, because its holders end in any order. */
struct Allowance
{
	dlist_node link;
	Oid root;              /* of the inheritance tree, or invalid for a table that is in none */
	const void *statement; /* its active snapshot, which stable functions have too */
	int holders;           /* memory contexts */
	uint64 misses;
	uint64 next_estimate;   /* at so many misses */
	hyperLogLogState pages; /* that were used until there was a ring, whether cached or not */
	BufferAccessStrategy ring;
	int stream_pages; /* that the ring has room for */
	HTAB *visits;     /* since there is a ring */
};

typedef struct Visit
{
	Oid relid;
	uint64 misses; /* of the allowance, when the last pass over that relation began */
	int returns;   /* passes in a row that each came less than a large scan after the last */
} Visit;

static dlist_head allowances = DLIST_STATIC_INIT(allowances);

static Oid
root_of(Relation table)
{
	TupleDesc desc = RelationGetDescr(table);
	List *ancestors = NIL;
	bool inherits = false;

	/* Most scans need not look into pg_inherits. */
	for (int i = 0; i < desc->natts && !inherits; i++)
		inherits = TupleDescAttr(desc, i)->attinhcount > 0;
	if (inherits)
		ancestors = get_partition_ancestors(RelationGetRelid(table));

	Oid root = ancestors != NIL ? llast_oid(ancestors) : InvalidOid;

	list_free(ancestors);
	return root;
}

static void
release_allowance(void *arg)
{
	Allowance *allowance = arg;

	if (--allowance->holders > 0)
		return;
	dlist_delete(&allowance->link);
	FreeAccessStrategy(allowance->ring);
	hash_destroy(allowance->visits);
	freeHyperLogLog(&allowance->pages);
	pfree(allowance);
}

static void
hold_allowance(Allowance *allowance, MemoryContext context)
{
	MemoryContextCallback *callback = MemoryContextAlloc(context, sizeof(MemoryContextCallback));

	*callback = (MemoryContextCallback){.func = release_allowance, .arg = allowance};
	MemoryContextRegisterResetCallback(context, callback);
	allowance->holders++;
}

static Allowance *
find_allowance(Oid root, const void *statement)
{
	dlist_iter iter;

	dlist_foreach(iter, &allowances)
	{
		Allowance *allowance = dlist_container(Allowance, link, iter.cur);

		if (allowance->root == root && allowance->statement == statement)
			return allowance;
	}
	return NULL;
}

static Allowance *
create_allowance(Oid root, const void *statement)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Allowance *allowance = palloc(sizeof(Allowance));

	*allowance = (Allowance){.root = root, .statement = statement};
	initHyperLogLog(&allowance->pages, SKETCH_BITS);
	dlist_push_head(&allowances, &allowance->link);
	MemoryContextSwitchTo(caller);
	return allowance;
}

Allowance *
allowance_join(Relation table, MemoryContext context)
{
	Oid root = root_of(table);
	const void *statement = ActiveSnapshotSet() ? GetActiveSnapshot() : NULL;
	Allowance *allowance = OidIsValid(root) ? find_allowance(root, statement) : NULL;

	if (allowance == NULL)
	{
		allowance = create_allowance(root, statement);

		/* One partition's scan may end before the next one's begins. */
		if (OidIsValid(root))
			hold_allowance(allowance, MemoryContextGetParent(context));
	}
	hold_allowance(allowance, context);
	return allowance;
}

Allowance *
allowance_for_passes(void)
{
	static Allowance allowance;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	/* Row after row goes back to a page of each column, which a reading ring is too small for. */
	if (allowance.ring == NULL)
		allowance.ring = GetAccessStrategy(BAS_BULKWRITE);
	MemoryContextSwitchTo(caller);
	return &allowance;
}

/* With fewer workers than are allowed, a table takes a few scans to get cached. */
uint64
allowance_share(uint64 pages)
{
	int workers = Min(max_parallel_workers_per_gather, max_parallel_workers);

	return IsInParallelMode() ? pages / (workers + 1) : pages;
}

void
allowance_note(Allowance *allowance, Relation rel, BlockNumber block)
{
	if (allowance->ring == NULL)
		addHyperLogLog(&allowance->pages,
		               murmurhash32(murmurhash32(RelationGetRelid(rel)) + block));
}

/* Those of the parallel query that are running now. */
static int
count_processes(void)
{
	PGPROC *leader = MyProc->lockGroupLeader;
	dlist_iter iter;
	int count = 0;

	if (leader == NULL)
		return 1;
	LWLockAcquire(LockHashPartitionLockByProc(leader), LW_SHARED);
	dlist_foreach(iter, &leader->lockGroupMembers)
		count++;
	LWLockRelease(LockHashPartitionLockByProc(leader));
	return count;
}

/* By misses alone, each run of a large scan would add to what the last one has left cached. */
static bool
has_used_many(Allowance *allowance, bool parallel)
{
	if (allowance->misses < allowance->next_estimate)
		return false;
	allowance->next_estimate = allowance->misses + MISSES_PER_ESTIMATE;

	uint64 pages = (uint64) estimateHyperLogLog(&allowance->pages);

	/* The others are taken to use as many. A Parallel Append may give them whole partitions. */
	if (parallel || OidIsValid(allowance->root))
		pages *= count_processes();
	return pages > LARGE_SCAN_PAGES;
}

void
allowance_charge(Allowance *allowance, uint64 misses, bool parallel)
{
	allowance->misses += misses;
	if (allowance->ring == NULL && (allowance->misses > allowance_share(LARGE_SCAN_PAGES) ||
	                                has_used_many(allowance, parallel)))
		allowance_exhaust(allowance);
}

int
allowance_stream_limit(void)
{
	return Max(MIN_STREAM_PAGES, (int) Min(allowance_share(STREAMS_PAGES), MAX_STREAM_PAGES));
}

static void
replace_ring(Allowance *allowance, int stream_pages)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BufferAccessStrategy old = allowance->ring;

	allowance->stream_pages = Min(stream_pages, allowance_stream_limit());
	allowance->ring = compat_read_ring(2 * allowance->stream_pages);
	FreeAccessStrategy(old);
	MemoryContextSwitchTo(caller);
}

/* Each run of a large scan leaves its ring behind, so that starts small. */
void
allowance_exhaust(Allowance *allowance)
{
	if (allowance->ring == NULL)
		replace_ring(allowance, MIN_STREAM_PAGES);
}

bool
allowance_make_room(Allowance *allowance, int pages)
{
	if (pages > allowance_stream_limit())
		return false;
	if (allowance->ring != NULL && pages > allowance->stream_pages)
		replace_ring(allowance, (int) pg_nextpower2_32(pages));
	return true;
}

BufferAccessStrategy
allowance_ring(const Allowance *allowance)
{
	return allowance->ring;
}

bool
allowance_spares(Allowance *allowance, Relation rel)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Visit)};
	bool found;

	if (!OidIsValid(allowance->root))
		return false;
	if (allowance->visits == NULL)
		allowance->visits = hash_create("columnar visits", 16, &control, HASH_ELEM | HASH_BLOBS);

	Visit *visit = hash_search(allowance->visits, &RelationGetRelid(rel), HASH_ENTER, &found);
	bool soon = found && allowance->misses - visit->misses <= LARGE_SCAN_PAGES;

	visit->returns = soon ? Min(visit->returns + 1, LOOP_RETURNS) : 0;
	visit->misses = allowance->misses;
	return visit->returns == LOOP_RETURNS && RelationGetNumberOfBlocks(rel) <= LARGE_SCAN_PAGES;
}
