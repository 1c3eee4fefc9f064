/*
 * What a scan shows of rows before it reads them, so that its consumer can skip them or answer
 * from their zone maps.
 */
#ifndef COLUMNAR_STORAGE_ZONE_VIEW_H
#define COLUMNAR_STORAGE_ZONE_VIEW_H

#include "codec/zone.h"
#include "storage/row_number.h"

/*
 * A stripe or chunk group that a scan is about to enter. In a sorted stripe it may also be a
 * vector: the first sort column then has a zone map of its own, and the others show that of the
 * group.
 */
typedef struct ZoneView
{
	struct StripeScan *scan; /* NULL for rows that have no zone maps */
	int group;               /* SEGMENT_WHOLE for a stripe */
	uint32 rows;             /* stored rows */
	bool all_visible;        /* this scan returns every one, and no other process will read them */
	bool of_vector;          /* such a view is never all_visible */
	struct SegmentReader *field; /* see zone_view_field() */

	/* The rows will be shown again. The answer only tells whether to read their pages ahead. */
	bool preview;

	/* In place of `scan`, for a stripe that is not open. Such a view is never all_visible. */
	struct Summaries *summaries;
	const struct RangeEntry *entry;
} ZoneView;

/*
 * Returns whether to read the rows. A stripe that is read has its chunk groups visited in turn.
 * Each batch of rows from outside stripes is visited too, as a group that has no zone maps.
 */
typedef bool (*ZoneVisitor)(void *arg, const ZoneView *view);

/*
 * A visitor that is going to account for the rows in place of reading them must ask first. False
 * if they have to be read after all.
 */
extern bool zone_view_take(const ZoneView *view);

/* Asks for a column's smallest or largest values first, if the view is of a stripe sorted by it. */
extern void zone_view_prefer(const ZoneView *view, int column, bool largest);

/* A column's zone map, valid until the visitor returns, or NULL if there is none. */
extern const Zone *zone_view_column(const ZoneView *view, int column);

/* Whether the rows of a stripe or chunk group are numbered from *first on, without a gap. */
extern bool zone_view_is_range(const ZoneView *view, RowNumber *first);

/* False if no column of these rows has a toasted value. */
extern bool zone_view_has_toasted(const ZoneView *view);

struct FieldRequest;

/*
 * Makes a view in which every column reads as the field that answers the request for all these
 * rows, and sets the request's kind. False if there is no such field.
 */
extern bool zone_view_field(const ZoneView *view, int column, struct FieldRequest *request,
                            ZoneView *field);

/* As segment_may_contain(). The values have the column's type. */
extern bool zone_view_may_contain(const ZoneView *view, int column, const Datum *values, int count);

#endif
