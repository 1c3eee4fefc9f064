/*
 * The zone maps of one column in many stripes, stored side by side.
 */
#ifndef COLUMNAR_CODEC_ZONE_LIST_H
#define COLUMNAR_CODEC_ZONE_LIST_H

#include "codec/segment.h"

/* Stands in a list for a stripe of which nothing is known. */
#define ZONE_UNKNOWN ((Zone){.nulls = PG_UINT32_MAX})

/* The most bytes that a list takes for each zone map. */
#define ZONE_LIST_MAX_RECORD 152

/* The bounds are those that segment_zone() gave. Sums are left out. */
extern void zone_list_encode(const ColumnType *type, const Zone *zones, uint32 count,
                             StringInfo out);

typedef struct ZoneList ZoneList;

/* Reads a list into the current context. The source must outlive it. NULL if that is gone. */
extern ZoneList *zone_list_read(SegmentSource *source, const ColumnType *type, uint32 count);

/* One zone map, valid until the next call. NULL if it is unknown, or was made for another type. */
extern const Zone *zone_list_get(ZoneList *list, uint32 number, uint32 rows);

#endif
