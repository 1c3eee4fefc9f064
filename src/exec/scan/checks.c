/*
 * Tells workers which pages their leader has checked. Only a parallel-aware scan gets shared
 * memory, so the first below a Gather also speaks for those that each worker runs whole.
 */
#include "exec/scan/node.h"

#include "storage/page.h"

#include "access/parallel.h"
#include "access/relation.h"
#include "nodes/nodeFuncs.h"

typedef struct GatheredScans
{
	ScanNode *host;
	List *guests;
} GatheredScans;

static bool
find_scans(PlanState *state, void *context)
{
	GatheredScans *scans = context;
	GatheredScans below = {0};

	if (IsA(state, GatherState) || IsA(state, GatherMergeState))
	{
		planstate_tree_walker(state, find_scans, &below);
		if (below.host != NULL)
			below.host->checks.guests = below.guests;
		return false;
	}
	if (scans != NULL && IsA(state, CustomScanState) &&
	    ((CustomScan *) state->plan)->methods == &scan_plan_methods)
	{
		if (!state->plan->parallel_aware)
			scans->guests = lappend(scans->guests, state);
		else if (scans->host == NULL)
			scans->host = (ScanNode *) state;
	}
	return planstate_tree_walker(state, find_scans, scans);
}

void
scan_checks_find_hosts(QueryDesc *query)
{
	if (!query->plannedstmt->parallelModeNeeded || IsParallelWorker())
		return;

	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);

	find_scans(query->planstate, NULL);
	MemoryContextSwitchTo(caller);
}

/* On heap, the pages that need checks are those of the column index. */
static void
list_pages(ScanNode *scan, List **listed, StringInfo pages)
{
	const ScanColumns *columns = scan->leader->columns;
	Oid relid = RelationGetRelid(scan_table(scan));

	if (columns->source->on_heap)
		relid = columns->source->index_for(relid, columns->used);
	if (!OidIsValid(relid) || list_member_oid(*listed, relid))
		return;
	*listed = lappend_oid(*listed, relid);

	Relation rel = relation_open(relid, AccessShareLock);
	uint32 count;
	KnownPage *known = page_list_checks(rel, &count);

	appendBinaryStringInfo(pages, (char *) known, (int) (count * sizeof(KnownPage)));
	pfree(known);
	relation_close(rel, NoLock);
}

static Size
pages_offset(const ScanNode *scan)
{
	return MAXALIGN(sizeof(SharedScan) + scan->leader->columns->source->shared_size);
}

static KnownPage *
shared_pages(const ScanNode *scan, SharedScan *shared)
{
	return (KnownPage *) ((char *) shared + pages_offset(scan));
}

Size
scan_checks_measure(ScanNode *scan)
{
	ScanChecks *checks = &scan->checks;
	List *listed = NIL;
	ListCell *cell;

	initStringInfo(&checks->pages);
	list_pages(scan, &listed, &checks->pages);
	foreach(cell, checks->guests)
		list_pages(lfirst(cell), &listed, &checks->pages);
	list_free(listed);
	return pages_offset(scan) + checks->pages.len;
}

void
scan_checks_share(ScanNode *scan, SharedScan *shared)
{
	ScanChecks *checks = &scan->checks;

	shared->known_pages = checks->pages.len / sizeof(KnownPage);
	shared->has_guests = checks->guests != NIL;
	memcpy(shared_pages(scan, shared), checks->pages.data, checks->pages.len);
	pfree(checks->pages.data);
}

void
scan_checks_adopt(const ScanNode *scan, SharedScan *shared)
{
	page_adopt_checks(shared_pages(scan, shared), shared->known_pages);
}
