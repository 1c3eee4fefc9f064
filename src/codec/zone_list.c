/*
 * Writing and reading lists of zone maps.
 */
#include "codec/zone_list.h"

#include "codec/zone_map.h"

StaticAssertDecl(ZONE_LIST_MAX_RECORD == sizeof(ZoneRecord) + (Size) 2 * ZONE_MAX_BOUND_SIZE,
                 "largest zone map");

struct ZoneList
{
	ColumnType type;
	Input input;
	SegmentHeader header; /* what zone_map_decode() needs of one */
	const char *records;  /* NULL if they are of another type */
	StoredZone zone;
};

void
zone_list_encode(const ColumnType *type, const Zone *zones, uint32 count, StringInfo out)
{
	ZoneListHeader header = {
		.order = type->order, .type_by_value = type->by_value, .type_length = type->length};

	for (uint32 i = 0; i < count; i++)
		header.bound_size = Max(header.bound_size, zone_map_bound_size(type, &zones[i]));
	appendBinaryStringInfo(out, (const char *) &header, sizeof(header));
	for (uint32 i = 0; i < count; i++)
	{
		Zone zone = zones[i];

		zone.has_sum = false;
		zone_map_store(type, &zone, header.bound_size, out);
	}
}

static bool
read_records(ZoneList *list, uint32 count)
{
	Span span = {.input = &list->input};
	ZoneListHeader header;

	if (INPUT_GONE(&list->input))
		return false;
	input_copy(&list->input, 0, sizeof(header), &header);

	uint64 size = (uint64) count * zone_map_record_size(header.bound_size);

	span_require(&span,
	             header.bound_size <= ZONE_MAX_BOUND_SIZE &&
	                 sizeof(header) + size == list->input.source->size,
	             "list of zone maps is invalid");
	list->header = (SegmentHeader){.order = header.order, .bound_size = header.bound_size};
	if (header.type_length == list->type.length && header.type_by_value == list->type.by_value)
		list->records = input_bytes(&list->input, sizeof(header), size);
	return true;
}

ZoneList *
zone_list_read(SegmentSource *source, const ColumnType *type, uint32 count)
{
	ZoneList *list = palloc0(sizeof(ZoneList));

	list->type = *type;
	input_init(&list->input, source);
	return read_records(list, count) ? list : NULL;
}

const Zone *
zone_list_get(ZoneList *list, uint32 number, uint32 rows)
{
	uint32 size = zone_map_record_size(list->header.bound_size);
	uint32 at = number * size;
	ZoneRecord record;

	if (list->records == NULL)
		return NULL;
	memcpy(&record, list->records + at, sizeof(record));
	if (record.nulls == ZONE_UNKNOWN.nulls)
		return NULL;
	zone_map_decode(&list->type, &list->header,
	                (Span){&list->input, list->records + at, sizeof(ZoneListHeader) + at, size},
	                rows, &list->zone);
	return &list->zone.zone;
}
