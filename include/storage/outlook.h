/*
 * What a scan can tell about the stripes before it without opening them. It looks at a copy of a
 * part of the directory, which may be stale: a stripe that has been replaced since still had those
 * rows, with those values.
 */
#ifndef COLUMNAR_STORAGE_OUTLOOK_H
#define COLUMNAR_STORAGE_OUTLOOK_H

#include "storage/summary.h"
#include "storage/zone_view.h"

typedef struct Outlook
{
	Summaries summaries;
	ZoneVisitor visitor;
	void *visitor_arg;
	RangeEntry *entries; /* made on first use */
	int count;
	int found;      /* the entry that was found last */
	RowNumber from; /* the first entry is the first to end at or after this */
} Outlook;

/* Will allocate in `context`. Reads nothing yet. */
extern void outlook_init(Outlook *outlook, const StripeSet *set, MemoryContext context,
                         ZoneVisitor visitor, void *visitor_arg);

/* As directory_next(), or NULL. Valid until the next call. */
extern const RangeEntry *outlook_entry(Outlook *outlook, RowNumber row);

/* What a summary has on a stripe, if the visitor rules out its zone maps there; or else NULL. */
extern const SummaryItem *outlook_exclude(Outlook *outlook, const RangeEntry *entry);

#endif
