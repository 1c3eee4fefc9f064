/*
 * Reading and adding the marks on one row.
 */
#ifndef COLUMNAR_MVCC_MARKS_H
#define COLUMNAR_MVCC_MARKS_H

#include "mvcc/mark_page.h"

#define USUAL_MARKS 8

/* A row's locks and enders. Must stay where it is, since `marks` may point into it. */
typedef struct RowMarks
{
	RowNumber row;
	bool dead; /* to everyone */
	int count;
	Mark *marks;
	int capacity;
	Mark usual[USUAL_MARKS];
	MarkView view; /* while locked */
	int own_lock;  /* this subtransaction's lock on just this row, which its next mark replaces */
} RowMarks;

typedef enum MarksWanted
{
	MARKS_WITHOUT_LOCKS,
	MARKS_WITH_LOCKS
} MarksWanted;

/* Copies the row's marks and keeps no lock, so others may add to them at once. */
extern void marks_read(RowMarks *marks, Relation rel, RowNumber row, MarksWanted wanted);

/* Reads all the row's marks and keeps others from changing them, until one of the next two. */
extern void marks_lock(RowMarks *marks, Relation rel, RowNumber row);
extern void marks_unlock(RowMarks *marks);
extern void marks_add(RowMarks *marks, Relation rel, Mark mark);

/* Locks the row's page exclusively, with room for a mark. Appending one belongs in a change. */
extern void marks_lock_page(MarkView *view, Relation rel, RowNumber row);
extern void marks_append(const MarkView *view, uint16 offset, const Mark *mark);

/* Marks a row without looking for conflicts. */
extern void marks_add_unchecked(Relation rel, RowNumber row, Mark mark);

/* The mark that ends the row, or NULL. It may be aborted, but only if no other is left. */
extern const Mark *marks_ender(const RowMarks *marks);

/*
 * The index of the row's last mark if that was rolled back, or else -1. A new mark takes its place,
 * so that a change that fails again and again does not fill the page.
 */
extern int marks_find_undone(const MarkView *view, uint16 offset);

#endif
