/*
 * Keeps a slot, and the numbers of the wanted columns, for each table that a row has come from.
 */
#include "exec/scan/late_fetch.h"

#include "am/am.h"
#include "source/source.h"

#include "access/table.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"

typedef struct FetchTable
{
	Oid relid;
	Relation rel;
	const Source *source;
	TupleTableSlot *slot;
	List *attnos;
} FetchTable;

struct LateFetch
{
	EState *estate;
	Oid parent;
	List *columns;
	HTAB *tables;
	TupleTableSlot *used; /* by the last row */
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
	Bitmapset *wanted = NULL;
	ListCell *cell;

	table->rel = table_open(table->relid, NoLock);
	table->source = source_find(table->relid);
	table->slot = table_slot_create(table->rel, &fetch->estate->es_tupleTable);
	table->attnos = NIL;
	foreach(cell, fetch->columns)
	{
		AttrNumber attno = lfirst_node(Var, cell)->varattno;

		if (table->relid != fetch->parent)
			attno = get_attnum(table->relid, get_attname(fetch->parent, attno, false));
		table->attnos = lappend_int(table->attnos, attno);
		wanted = bms_add_member(wanted, attno);
	}
	am_slot_limit_columns(table->slot, wanted);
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
	if (fetch->used != NULL && fetch->used != table->slot)
		ExecClearTuple(fetch->used);
	fetch->used = table->slot;
	table->source->fetch(table->rel, tid, table->slot);
	foreach(cell, table->attnos)
		*values++ = slot_getattr(table->slot, lfirst_int(cell), nulls++);
}

void
late_fetch_end(LateFetch *fetch)
{
	HASH_SEQ_STATUS status;

	hash_seq_init(&status, fetch->tables);
	for (FetchTable *table; (table = hash_seq_search(&status)) != NULL;)
	{
		ExecClearTuple(table->slot);
		table_close(table->rel, NoLock);
	}
}
