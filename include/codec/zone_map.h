/*
 * Computing, storing and reading zone maps.
 */
#ifndef COLUMNAR_CODEC_ZONE_MAP_H
#define COLUMNAR_CODEC_ZONE_MAP_H

#include "codec/dictionary.h"
#include "codec/input.h"
#include "codec/segment_format.h"
#include "codec/zone.h"

/* A zone with room for its bounds, as varlenas. */
typedef struct StoredZone
{
	Zone zone;
	uint64 bounds[2][ZONE_MAX_BOUND_SIZE / sizeof(uint64) + 1];
} StoredZone;

static inline uint32
zone_map_record_size(uint32 bound_size)
{
	return sizeof(ZoneRecord) + 2 * bound_size;
}

/* The bounds are not shortened: they point at the values, or into the current context. */
extern Zone zone_map_compute(const ColumnType *type, const Values *values);

/*
 * Appends the zone map of all values and then that of each chunk group, and returns their
 * bound_size. If the groups are cut into smaller parts, those of the parts follow. The values'
 * dictionary, if it has entries, saves comparisons.
 */
extern uint32 zone_map_encode(const ColumnType *type, const Values *values,
                              const Dictionary *dictionary, uint32 group_rows, uint32 part_rows,
                              StringInfo out);

/* The least bound_size with which a zone map loses nothing that it could keep. */
extern uint32 zone_map_bound_size(const ColumnType *type, const Zone *zone);

/* Appends one zone map. */
extern void zone_map_store(const ColumnType *type, const Zone *zone, uint32 bound_size,
                           StringInfo out);

/* Leaves out bounds and sum if they were made for another order than the type's. */
extern void zone_map_decode(const ColumnType *type, const SegmentHeader *header, Span record,
                            uint32 rows, StoredZone *out);

#endif
