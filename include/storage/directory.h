/*
 * The directory maps row numbers to delta pages, stripes and reservations, and hands new ones out.
 */
#ifndef COLUMNAR_STORAGE_DIRECTORY_H
#define COLUMNAR_STORAGE_DIRECTORY_H

#include "storage/page.h"

/* The first entry that ends at or after `row`. It holds the row only if it starts early enough. */
extern bool directory_next(Relation rel, RowNumber row, RangeEntry *entry);

/* Whether the directory still has this entry, with the same range and pages. Flags may differ. */
extern bool directory_is_current(Relation rel, const RangeEntry *entry);

/* For a reader who found another owner's page: raises an error unless the entry was replaced. */
extern void directory_confirm_replaced(Relation rel, const RangeEntry *entry, BlockNumber block);

/* An entry for up to `count` unused row numbers, which the holder of the meta page may take. */
extern RangeEntry directory_propose(Relation rel, const Meta *meta, EntryKind kind, uint32 count);

/* Takes up to `count` new row numbers, and enters them as a reservation of `origin`. */
extern RangeEntry directory_reserve(Relation rel, Origin origin, uint32 count);

/*
 * Moves the end of the newest entry, to take more row numbers or to return unused ones. False,
 * with nothing changed, if another entry has come after it or the numbers have run out.
 */
extern bool directory_resize(Relation rel, RangeEntry *entry, RowNumber last);

/* The same for a caller who holds the meta page exclusively. */
extern bool directory_resize_locked(Relation rel, Buffer meta, RangeEntry *entry, RowNumber last);

/* Adds an entry that takes over the first row numbers of an existing one. */
extern void directory_insert(Relation rel, const RangeEntry *entry);

/* Replaces the entry that ends where this one does. */
extern void directory_replace(Relation rel, const RangeEntry *entry);

/* Removes consecutive entries, the last first, so that one which reaches back over them works. */
extern void directory_remove(Relation rel, const RangeEntry *entries, int count);

#endif
