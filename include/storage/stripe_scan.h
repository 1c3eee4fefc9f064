/*
 * Reads a range of a stripe's rows as they are stored, offering zone maps to a visitor on the way.
 * The caller says by a mask which rows to leave out; nothing here knows why.
 */
#ifndef COLUMNAR_STORAGE_STRIPE_SCAN_H
#define COLUMNAR_STORAGE_STRIPE_SCAN_H

#include "storage/stripe.h"
#include "storage/zone_view.h"

/*
 * A stripe or a chunk group is counted by the scan whose range holds its first row, so that the
 * counts of scans which share a stripe add up.
 */
typedef struct StripeScanCounts
{
	uint64 stripes_read;
	uint64 stripes_skipped;
	uint64 groups_read;
	uint64 groups_skipped; /* those of skipped stripes too */
} StripeScanCounts;

/* Serves any number of one relation's stripes in turn, keeping its decoders. It must not move. */
typedef struct StripeScan
{
	/* Callers may read these. */
	StripeScanCounts counts; /* since stripe_scan_init() */
	uint32 batch_start;      /* the position of the current batch's row 0 */
	uint32 next;             /* the positions [next, end) were neither handed out nor skipped */
	uint32 end;
	bool backward; /* the visitor has asked for the last vector first */

	TupleDesc desc;
	ZoneVisitor visitor;
	void *visitor_arg;
	MemoryContext context;
	struct ScanColumn **columns; /* each is made on first use */
	struct ReadAhead *ahead;     /* may be NULL */
	bool previews;               /* it runs before another scan, and hands out nothing */

	Stripe stripe;
	const uint64 *mask; /* by position */
	uint32 first;
	uint32 group;                  /* the one that was entered last */
	uint32 vector;                 /* of the current batch */
	bool by_vector;                /* the visitor judges this group by the sort column */
	bool replaced;                 /* the stripe's pages were found reused */
	struct ToastedSizes *toasted;  /* made for the first stripe that has such values */
	struct PermutedScan *permuted; /* made for the first such stripe */
} StripeScan;

/* Columns are read as `desc` describes them. Decoders go in `context`. The visitor is optional. */
extern void stripe_scan_init(StripeScan *scan, TupleDesc desc, MemoryContext context,
                             ZoneVisitor visitor, void *visitor_arg);

/* Goes on to another relation, whose columns have the same types. Zeroes the counts. */
extern void stripe_scan_move(StripeScan *scan, TupleDesc desc);

/* For a caller who resets that context between stripes. */
extern void stripe_scan_forget_decoders(StripeScan *scan);

/*
 * Turns to the ranks [first, end) of an open stripe, and visits the stripe as a whole. Returns
 * whether there may be rows to read. The mask is by rank and comes from row_mask_create(), or is
 * NULL to leave out nothing. It and the stripe's memory must last until the last batch is done
 * with.
 */
extern bool stripe_scan_begin(StripeScan *scan, const Stripe *stripe, uint32 first, uint32 end,
                              const uint64 *mask);

/*
 * Sets the size and the selection, which is never empty, of the next batch. Checks for interrupts.
 * False at the end of the range, or before it if the stripe was replaced: then the caller finds
 * the rest elsewhere.
 */
extern bool stripe_scan_next(StripeScan *scan, Batch *batch);

/* For each row of the current batch, the bytes that its toasted values expand to. */
extern const Size *stripe_scan_toasted_sizes(StripeScan *scan);

/* The ranks of the current batch's rows. Only for a permuted stripe. */
extern const uint32 *stripe_scan_ranks(StripeScan *scan);

static inline uint32
stripe_scan_rank(StripeScan *scan, int row)
{
	return stripe_is_permuted(&scan->stripe) ? stripe_scan_ranks(scan)[row]
	                                         : scan->batch_start + row;
}

/*
 * Calls `visit` for each row that was handed out or taken by the visitor, and maybe for others
 * that were skipped or left out. This works after the stripe was replaced.
 */
extern void stripe_scan_visit_passed(StripeScan *scan, void (*visit)(void *arg, uint32 rank),
                                     void *arg);

/*
 * A column of the current batch, for its load callback; valid until that column is decoded again.
 * One that the stripe lacks is a constant. NULL if the stripe was replaced: the caller gets this
 * batch's values elsewhere, and no other batch follows.
 */
extern const Vector *stripe_scan_decode(StripeScan *scan, int column, const Selection *wanted);

/* For the batch's sift callback. */
extern bool stripe_scan_sift(StripeScan *scan, int column, const Selection *rows,
                             struct Sieve *sieve, RowBits *passing);

/* For the batch's load_field callback. */
extern const Vector *stripe_scan_decode_field(StripeScan *scan, int column,
                                              struct FieldRequest *request);

/*
 * For a scan that runs before another: turns to the positions [first, end) of a stripe, and returns
 * whether the visitor expects to read any. The mask is by position, or NULL.
 */
extern bool stripe_scan_preview(StripeScan *scan, const Stripe *stripe, uint32 first, uint32 end,
                                const uint64 *mask);

/* Then sets a bit for each vector that it expects to read. */
extern void stripe_scan_preview_vectors(StripeScan *scan, uint64 *vectors);

/* A column's reader, turned to the current stripe. NULL if that has no values for it. */
extern SegmentReader *stripe_scan_segment(StripeScan *scan, int column);

/* The same on whichever stripe it was used for last, or NULL if it never was. */
extern const SegmentReader *stripe_scan_last_segment(StripeScan *scan, int column);

#endif
