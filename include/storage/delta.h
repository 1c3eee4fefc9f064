/*
 * The delta store holds small writes as rows. A page has consecutive row numbers. One page, the
 * tail, takes new rows; every other is sealed, and changes only when a speculative row settles.
 */
#ifndef COLUMNAR_STORAGE_DELTA_H
#define COLUMNAR_STORAGE_DELTA_H

#include "storage/row.h"

/* The largest row that is stored inline: it fits an empty page together with a token. */
#define DELTA_MAX_ROW_SIZE (PAGE_BODY_SIZE - sizeof(DeltaPage) - sizeof(DeltaSlot) - sizeof(uint32))

/* Appends a row to the tail. A token other than 0 makes it speculative. */
extern RowNumber delta_insert(Relation rel, const Row *row, Origin origin, uint32 token);

/* Confirms a speculative row, or kills it so that it counts as aborted. */
extern void delta_settle_speculative(Relation rel, RowNumber row, bool succeeded);

/* Closes the tail, if there is one, so that its rows can be moved. */
extern void delta_seal(Relation rel);

/* A private page that rows of a reservation are gathered on. */
extern void delta_image_init(Page image, RowNumber first);

/* False, with nothing added, if the page has no room for the row. */
extern bool delta_image_add(Page image, const Row *row, Origin origin);

/* Stores such a page. With `is_last` it takes the reservation's place. */
extern void delta_image_install(Relation rel, Page image, const RangeEntry *reservation,
                                bool is_last);

/* Locks an entry's page. InvalidBuffer if the entry was replaced meanwhile. */
extern Buffer delta_lock(Relation rel, const RangeEntry *entry, int mode);

/* Copies it instead. */
extern bool delta_copy(Relation rel, const RangeEntry *entry, Page copy, PageIo *io);

/* Where a row's data lies in its page. */
extern const char *delta_row_data(Relation rel, BlockNumber block, Page page, int slot, Size *size);

/* Only for a row that is flagged DELTA_OVERFLOW. */
extern OverflowRow delta_row_overflow(Relation rel, BlockNumber block, Page page, int slot);

/* Only for a row that is flagged DELTA_SPECULATIVE. */
extern uint32 delta_row_token(Relation rel, BlockNumber block, Page page, int slot);

/* A row's origin. That of a killed row has the invalid XID, which counts as aborted. */
static inline Origin
delta_row_origin(const DeltaSlot *slot)
{
	return slot->flags & DELTA_KILLED ? (Origin){InvalidTransactionId, 0} : slot->origin;
}

#endif
