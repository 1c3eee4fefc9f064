/*
 * Keeps the numbers of the wanted columns for each table that a row has come from. Only the last
 * of them has a slot, since a slot holds on to its decoded values.
 */
#include "exec/scan/late_fetch.h"

#include "source/source.h"

#include "access/table.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"

typedef struct FetchTable
{
	Oid relid;
	Relation rel;
	const Source *source;
	List *attnos;
	Bitmapset *wanted;
} FetchTable;

struct LateFetch
{
	EState *estate;
	Oid parent;
	List *columns;
	HTAB *tables;
	const FetchTable *current;
	TupleTableSlot *slot;
};

LateFetch *
late_fetch_create(EState *estate, List *columns)
{
	LateFetch *fetch = palloc0(sizeof(LateFetch));
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(FetchTable), .hcxt = CurrentMemoryContext};

	fetch->estate = estate;
	fetch->parent = exec_rt_fetch(linitial_node(Var, columns)->varno, estate)->relid;
	fetch->columns = columns;
	fetch->tables =
		hash_create("columnar late fetch", 1, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return fetch;
}

/* The scan below has locked the table. A child may have its parent's columns in another order. */
static void
open_table(const LateFetch *fetch, FetchTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(fetch->estate->es_query_cxt);
	ListCell *cell;

	table->rel = table_open(table->relid, NoLock);
	table->source = source_of(table->rel);
	table->wanted = NULL;
	table->attnos = NIL;
	foreach(cell, fetch->columns)
	{
		AttrNumber attno = lfirst_node(Var, cell)->varattno;

		if (table->relid != fetch->parent)
			attno = get_attnum(table->relid, get_attname(fetch->parent, attno, false));
		table->attnos = lappend_int(table->attnos, attno);
		table->wanted = bms_add_member(table->wanted, attno);
	}
	MemoryContextSwitchTo(caller);
}

static void
turn_to(LateFetch *fetch, const FetchTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(fetch->estate->es_query_cxt);

	if (fetch->slot != NULL)
		ExecDropSingleTupleTableSlot(fetch->slot);
	fetch->current = table;
	fetch->slot = table->source->create_slot(table->rel, table->wanted);
	MemoryContextSwitchTo(caller);
}

void
late_fetch_row(LateFetch *fetch, Oid relid, ItemPointer tid, Datum *values, bool *nulls)
{
	bool known;
	FetchTable *table =
		hash_search(fetch->tables, OidIsValid(relid) ? &relid : &fetch->parent, HASH_ENTER, &known);
	ListCell *cell;

	if (!known)
		open_table(fetch, table);
	if (table != fetch->current)
		turn_to(fetch, table);
	table->source->fetch(table->rel, tid, fetch->slot);
	foreach(cell, table->attnos)
		*values++ = slot_getattr(fetch->slot, lfirst_int(cell), nulls++);
}

void
late_fetch_end(LateFetch *fetch)
{
	HASH_SEQ_STATUS status;

	if (fetch->slot != NULL)
		ExecDropSingleTupleTableSlot(fetch->slot);
	hash_seq_init(&status, fetch->tables);
	for (FetchTable *table; (table = hash_seq_search(&status)) != NULL;)
		table_close(table->rel, NoLock);
}
