/*
 * Announces the fetch of a single value, so that those of a row's columns wait for memory together.
 * These only load the CPU's cache, from buffers that this backend knows. A wrong guess does no
 * harm.
 */
#ifndef COLUMNAR_STORAGE_PREFETCH_H
#define COLUMNAR_STORAGE_PREFETCH_H

#include "storage/stripe.h"

extern void stripe_cache_prefetch(Stripe *stripe, int column, uint32 position);
extern void blob_prefetch(const Blob *blob, uint64 offset);
extern void page_prefetch(Relation rel, BlockNumber block, Size offset);

#endif
