/*
 * What the files of the grouper share: grouper.c makes room in the table, grouper_feed.c fills it,
 * grouper_compact.c merges the groups that have left it, and grouper_pass.c brings them back.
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
	bool used;     /* a table has been emptied into the store */
	bool withheld; /* the table still has the groups of the partitions that this process owns */
} Backlog;

struct Grouper
{
	GrouperSpec spec;
	MemoryContext context;
	MemoryContext garbage;       /* of a batch */
	MemoryContext merge_garbage; /* of the merges that make room for it */
	RecordFormat format;
	bool mergeable;
	GroupTable *table;
	uint32 next_group; /* to return */
	Size counted_bytes;

	/* While it `holds`, a second table has the groups of the partitions that this process owns. */
	bool holds;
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

/* Merges some of the store's records, if it is time to. The table must be empty. */
extern void grouper_compact_store(Grouper *grouper);

/* Starts to hold, with the table's groups, and goes on with an empty table. */
extern void grouper_set_aside(Grouper *grouper);

/* While it holds: merges the groups that it owns into those set aside, and stores the others. */
extern void grouper_send_groups(Grouper *grouper);

/* Stops holding. The table's groups are dropped for those that were set aside. */
extern void grouper_bring_back(Grouper *grouper);

#endif
