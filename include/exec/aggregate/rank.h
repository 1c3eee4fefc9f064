/*
 * Finds the words of some ranks in a collection without sorting it.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_RANK_H
#define COLUMNAR_EXEC_AGGREGATE_RANK_H

#include "exec/aggregate/collect.h"

typedef struct Pick
{
	int64 rank; /* from 0 */
	Datum *result;
} Pick;

/* Sets each pick's result to a word. The picks come in ascending order, and lose their ranks. */
extern void rank_pick_words(const Accumulator *accumulator, const Collection *collection,
                            Pick *picks, int npicks);

#endif
