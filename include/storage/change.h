/*
 * Atomic, WAL-logged changes to up to four pages, which the caller has locked exclusively.
 * Everything between change_begin() and change_finish() is a critical section.
 */
#ifndef COLUMNAR_STORAGE_CHANGE_H
#define COLUMNAR_STORAGE_CHANGE_H

#include "storage/page.h"

extern void change_begin(Relation rel);

/* Overwrites `target`, which lies in the buffer's page and outside its hole. */
extern void change_write(Buffer buffer, const void *target, const void *bytes, Size length);

/* Moves the hole's edges: `front` bytes of body lie before it, and the page's `back` after it. */
extern void change_resize(Buffer buffer, Size front, Size back);

/* Replaces the whole page by an image from page_init(). */
extern void change_replace(Buffer buffer, Page image);

extern void change_finish(void);

#define change_set(buffer, field, value)                                                           \
	change_write(buffer, &(field), &(__typeof__(field)){value}, sizeof(field))

/* Logs that versions up to this XID are about to be folded or frozen, for standbys to act on. */
extern void change_announce_horizon(Relation rel, TransactionId newest);

#endif
