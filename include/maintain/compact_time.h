/*
 * When a table was last compacted. Its meta page keeps that, so a standby knows it too, and a
 * rewrite forgets it.
 */
#ifndef COLUMNAR_MAINTAIN_COMPACT_TIME_H
#define COLUMNAR_MAINTAIN_COMPACT_TIME_H

#include "compat.h"

#include "datatype/timestamp.h"
#include "utils/rel.h"

/* For the maintainer of a table that has a meta page. */
extern void compact_time_record(Relation rel);

/* In whole seconds; 0 if it never was. */
extern TimestampTz compact_time_read(Relation rel);

#endif
