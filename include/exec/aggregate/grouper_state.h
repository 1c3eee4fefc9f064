/*
 * What the files of the grouper share: grouper.c makes room in the table, and grouper_feed.c fills
 * it. grouper_owner.c and grouper_compact.c merge the groups that leave it while the input runs,
 * and grouper_pass.c brings them back.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_GROUPER_STATE_H
#define COLUMNAR_EXEC_AGGREGATE_GROUPER_STATE_H

#include "exec/aggregate/eager.h"
#include "exec/aggregate/grouper.h"

/* The table gets this share of the memory whatever the stores hold. */
#define TABLE_SHARE 4

/* What one pass left for later: groups in a store, or else rows in a spill for each feed. */
typedef struct Backlog
{
	struct Backlog *parent;
	int depth;
	GroupStore *store;
	List *spills;
	int npartitions;
	int next_partition;
	bool used;     /* groups that this table may have again have left an earlier one */
	bool withheld; /* the table still has the groups of the partitions that this process owns */
} Backlog;

struct Grouper
{
	GrouperSpec spec;
	MemoryContext context;
	MemoryContext garbage;       /* of a batch */
	MemoryContext merge_garbage; /* of a batch of merges, which may be making room for that */
	RecordFormat format;
	bool mergeable;
	GroupTable *table;
	uint32 next_group; /* to return */
	Size counted_bytes;

	/* While there is `mail`, a second table has the groups of the partitions that it owns. */
	GroupStore *mail;
	GroupTable *aside; /* NULL until then, and empty afterwards */
	ExprContext *aside_states;

	/* If not 0, the table's groups that fall into some of this many partitions are passed over. */
	int nhidden;
	bool hidden[SPILL_MAX_PARTITIONS];

	int depth;         /* of the pass under way; the input's is 0 */
	Backlog *overflow; /* of that pass, or NULL */
	Backlog *backlog;  /* the innermost that is being read */
	bool whole;        /* no pass has overflowed */
	bool will_rewind;  /* so the groups should stay in the table if they fit */
	bool passes_on;    /* the table's groups are yet to be passed on */

	Eagerness eagerness;
	Size compact_at; /* bytes of records in the first store */
};

extern Size grouper_table_bytes(const Grouper *grouper);

/* All the memory in use, which this also reports. */
extern Size grouper_count_memory(Grouper *grouper);

/* Whether another batch of new groups might not fit the table. */
extern bool grouper_is_full(Grouper *grouper);

/* How much memory the records of the pass under way may take. */
extern Size grouper_store_allowance(const Grouper *grouper);

extern void grouper_empty_table(Grouper *grouper, bool reuse);

/* Lists up to VECTOR_SIZE groups from `*next` on. 0 ends the table. */
extern int grouper_list_groups(const Grouper *grouper, uint32 *next, char **groups);

extern void grouper_hide_groups(Grouper *grouper, const GroupStore *store, bool owned);
extern void grouper_pop_backlog(Grouper *grouper);
extern void grouper_store_groups(Grouper *grouper);

/* Makes room for a batch of new groups. False if the table takes no more in this pass. */
extern bool grouper_make_room(Grouper *grouper);

/* Passes the table on if that is due, stores its groups and empties it. */
extern void grouper_store_table(Grouper *grouper, bool reuse);

/* Merges the records that the store has ready into the table, a batch after each `make_room`. */
extern void grouper_merge_records(Grouper *grouper, GroupStore *store,
                                  void (*make_room)(Grouper *grouper));

/* Reads the records that were taken back. False if those of more partitions would not pay. */
typedef bool (*PartitionMerger)(Grouper *grouper, GroupStore *store);

/*
 * Merges the partitions that this process owns. If `lagging` bytes are left, other owners are
 * behind or have no rows to read at all, so what waits for them is merged too.
 */
extern void grouper_take_back(Grouper *grouper, GroupStore *store, Size lagging,
                              PartitionMerger merge);

/* Merges some of the store's records, if it is time to. The table must be empty. */
extern void grouper_compact_store(Grouper *grouper);

/* Makes the table the second one, with its groups, and goes on with an empty one. */
extern void grouper_set_aside(Grouper *grouper);

/* Hands the table's groups to their owners, and takes in the mail. The caller empties the table. */
extern void grouper_hand_over(Grouper *grouper);

/* Does that a last time, if there is a second table, which then is the only one again. */
extern void grouper_stop_handing_over(Grouper *grouper);

/* Just returns to the second table, and drops the other's groups and the mail. */
extern void grouper_bring_back(Grouper *grouper);

#endif
