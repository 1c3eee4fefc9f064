/*
 * The cache of open stripes. A stripe never changes and its ID is never reused, so entries need
 * no invalidation: those of replaced stripes just age out.
 */
#include "storage/stripe_cache.h"

#include "storage/permutation.h"
#include "storage/row.h"

#include "lib/ilist.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#define MAX_CACHE_BYTES ((Size) 32 * 1024 * 1024)

/* Copies of a file share their IDs, and then go separate ways. */
typedef struct CacheKey
{
	uint64 blob_id;
	Oid file_number;
	BlockNumber block;
} CacheKey;

typedef struct CachedStripe
{
	CacheKey key;
	Stripe stripe;
	CachedColumn *columns;
	CachedColumn positions; /* of a permuted stripe */
	MemoryContext context;
	Size bytes;
	dlist_node by_use;
} CachedStripe;

static HTAB *cache = NULL;
static dlist_head by_use = DLIST_STATIC_INIT(by_use);
static Size cache_bytes = 0;

static void
account(CachedStripe *cached)
{
	Size bytes = MemoryContextMemAllocated(cached->context, false);

	cache_bytes += bytes - cached->bytes;
	cached->bytes = bytes;
}

static void
evict(CachedStripe *cached)
{
	cache_bytes -= cached->bytes;
	dlist_delete(&cached->by_use);
	MemoryContextDelete(cached->context);
	hash_search(cache, &cached->key, HASH_REMOVE, NULL);
}

static CachedStripe *
admit(const CacheKey *key, Relation rel, const RangeEntry *entry, const OverflowRow *row)
{
	/* Until the stripe is whole, an error frees it with the caller's context. */
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar cached stripe", 0, 1024, 8192);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Stripe stripe;
	bool opened = row != NULL ? stripe_open_overflow(&stripe, rel, entry, row)
	                          : stripe_open(&stripe, rel, entry);
	CachedColumn *columns = opened ? palloc0(stripe.header.natts * sizeof(CachedColumn)) : NULL;

	MemoryContextSwitchTo(caller);
	if (!opened)
	{
		MemoryContextDelete(context);
		return NULL;
	}

	CachedStripe *cached = hash_search(cache, key, HASH_ENTER, NULL);

	*cached = (CachedStripe){.key = *key, .stripe = stripe, .columns = columns, .context = context};
	MemoryContextSetParent(context, CacheMemoryContext);
	dlist_push_head(&by_use, &cached->by_use);
	account(cached);
	return cached;
}

/* Most lookups are for the stripe of the one before. */
static CachedStripe *
find(const CacheKey *key)
{
	if (!dlist_is_empty(&by_use))
	{
		CachedStripe *latest = dlist_head_element(CachedStripe, by_use, &by_use);

		if (memcmp(&latest->key, key, sizeof(CacheKey)) == 0)
			return latest;
	}
	return hash_search(cache, key, HASH_FIND, NULL);
}

static Stripe *
get(Relation rel, const RangeEntry *entry, const OverflowRow *row)
{
	CacheKey key = {row != NULL ? row->blob_id : entry->blob_id, compat_file_number(rel),
	                row != NULL ? row->block : entry->block};

	if (cache == NULL)
	{
		HASHCTL control = {.keysize = sizeof(CacheKey), .entrysize = sizeof(CachedStripe)};

		cache = hash_create("columnar stripes", 64, &control, HASH_ELEM | HASH_BLOBS);
	}
	while (cache_bytes > MAX_CACHE_BYTES)
		evict(dlist_tail_element(CachedStripe, by_use, &by_use));

	CachedStripe *cached = find(&key);

	/* Once a stripe is frozen, the XIDs that were read from it may have wrapped around. */
	if (cached != NULL && cached->stripe.blob.holder.flags != entry->flags)
	{
		evict(cached);
		cached = NULL;
	}
	if (cached == NULL && (cached = admit(&key, rel, entry, row)) == NULL)
		return NULL;
	dlist_move_head(&by_use, &cached->by_use);
	cached->stripe.blob.rel = rel;
	cached->stripe.blob.io = NULL;
	cached->stripe.blob.holder = *entry;
	return &cached->stripe;
}

Stripe *
stripe_cache_get(Relation rel, const RangeEntry *entry)
{
	return get(rel, entry, NULL);
}

Stripe *
stripe_cache_get_overflow(Relation rel, const RangeEntry *holder, const OverflowRow *row)
{
	return get(rel, holder, row);
}

static CachedStripe *
entry_of(Stripe *stripe)
{
	return (CachedStripe *) ((char *) stripe - offsetof(CachedStripe, stripe));
}

static bool
load_index(CachedStripe *cached, CachedColumn *state, SegmentSource *source)
{
	MemoryContext caller = MemoryContextSwitchTo(cached->context);

	state->index = segment_index_load(source, &state->type, &cached->stripe.header.shape);
	MemoryContextSwitchTo(caller);
	account(cached);
	return state->index != NULL;
}

static bool
fetch_from_segment(CachedStripe *cached, CachedColumn *state, int number, uint32 position,
                   Datum *value, bool *isnull)
{
	StripeSegment segment;

	*value = state->last_value;
	*isnull = false;
	if (cached_column_has(state, position))
		return true;
	stripe_segment(&cached->stripe, number, &segment);
	if ((state->index == NULL && !load_index(cached, state, &segment.source)) ||
	    !segment_fetch(state->index, &segment.source, &state->type, position, value, isnull))
		return false;
	cached_column_keep(state, position, *value, *isnull);
	return true;
}

bool
stripe_cache_position(Stripe *stripe, uint32 rank, uint32 *position)
{
	CachedStripe *cached = entry_of(stripe);
	Datum value;
	bool isnull;

	*position = rank;
	if (!stripe_is_permuted(stripe))
		return true;
	cached->positions.type = permutation_type;
	if (!fetch_from_segment(cached, &cached->positions,
	                        stripe->header.natts + PERMUTATION_POSITIONS, rank, &value, &isnull))
		return false;
	*position = permutation_check(stripe, PERMUTATION_POSITIONS, isnull ? PG_UINT32_MAX : value);
	return true;
}

bool
stripe_cache_fetch(Stripe *stripe, TupleDesc desc, int column, uint32 position, Datum *value,
                   bool *isnull)
{
	if (column >= stripe->header.natts)
	{
		*value = row_missing_value(desc, column, isnull);
		return true;
	}

	CachedColumn *state = &entry_of(stripe)->columns[column];
	Oid type_id = TupleDescAttr(desc, column)->atttypid;

	if (state->index == NULL || state->type_id != type_id)
	{
		CachedColumn fresh = {.type_id = type_id, .type = row_column_type(desc, column)};

		if (state->index != NULL)
			pfree(state->index);
		*state = fresh;
	}
	return fetch_from_segment(entry_of(stripe), state, column, position, value, isnull);
}

CachedColumn *
stripe_cache_column(Stripe *stripe, TupleDesc desc, int column)
{
	if (column >= stripe->header.natts)
		return NULL;

	CachedColumn *state = &entry_of(stripe)->columns[column];

	return state->index != NULL && state->type_id == TupleDescAttr(desc, column)->atttypid ? state
	                                                                                       : NULL;
}
