/*
 * The part of verification that looks at summaries.
 */
#ifndef COLUMNAR_MAINTAIN_VERIFY_SUMMARIES_H
#define COLUMNAR_MAINTAIN_VERIFY_SUMMARIES_H

#include "storage/summary.h"

/* Raises an error unless the summaries agree with the stripes that they list. */
extern void verify_summaries(const StripeSet *set);

#endif
