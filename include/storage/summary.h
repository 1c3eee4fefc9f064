/*
 * A summary repeats the zone maps of some hundreds of stripes, column by column, so that a scan can
 * skip those stripes without opening them. It knows a stripe by the blob ID in its directory entry.
 * Blobs never change and IDs are never reused, so a summary can lack a stripe but is never wrong.
 */
#ifndef COLUMNAR_STORAGE_SUMMARY_H
#define COLUMNAR_STORAGE_SUMMARY_H

#include "storage/stripe.h"

/*
 * Opens the stripe of a directory entry in the current context, and sets what only the kind of
 * relation knows in `item`. False if the entry was replaced or has no rows.
 */
typedef bool (*StripeOpener)(Relation rel, const RangeEntry *entry, PageIo *io, Stripe *stripe,
                             SummaryItem *item);

/* The stripes of a columnar table or of a column index. */
typedef struct StripeSet
{
	Relation rel;
	TupleDesc desc;
	StripeOpener open;
} StripeSet;

extern StripeSet stripe_set_of_table(Relation rel, TupleDesc desc);

/* Reads a relation's summaries, each part when it is first needed. */
typedef struct Summaries
{
	StripeSet set;
	MemoryContext context;
	int count; /* -1 until the list is read */
	RangeEntry *list;
	struct OpenSummary *open;
} Summaries;

/* Will allocate in `context`. Reads nothing yet. */
extern void summaries_init(Summaries *summaries, const StripeSet *set, MemoryContext context);

extern bool summaries_exist(Summaries *summaries);

/* These are valid until the next call, and NULL if no summary has the stripe or the zone map. */
extern const SummaryItem *summaries_item(Summaries *summaries, const RangeEntry *stripe);
extern const Zone *summaries_zone(Summaries *summaries, const RangeEntry *stripe, int column);

/* Raises ERRCODE_DATA_CORRUPTED for the summary in which the last call found something. */
extern void summaries_corrupt(const Summaries *summaries, const char *problem)
	__attribute__((noreturn));

/* summary_write.c. How many stripes a summary may lack before it is written again. */
typedef enum SummarySlack
{
	SLACK_NONE = 0,
	SLACK_OF_WORKER = 3,
	SLACK_OF_LOAD = 7
} SummarySlack;

/* Brings the summaries up to date. For maintenance only. */
extern void summaries_refresh(const StripeSet *set, SummarySlack slack);

/* For whoever has added a stripe to a table. Does nothing while another process maintains that. */
extern void summaries_extend(Relation rel, const RangeEntry *stripe);

/* Removes the summaries that have a block from `limit` on. For maintenance only. */
extern void summaries_vacate(Relation rel, BlockNumber limit);

extern void summaries_visit_blocks(Relation rel, BlockVisitor visit, void *arg);

/* What a summary keeps of a stripe. These allocate; the first opens it as a StripeOpener does. */
extern bool summary_make_item(const StripeSet *set, const RangeEntry *entry, Stripe *stripe,
                              SummaryItem *item);
extern const Zone *summary_make_zone(const Stripe *stripe, TupleDesc desc, int column);

#endif
