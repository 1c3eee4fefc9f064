/*
 * Segments of jsonb whose frequent paths are stored as fields: segments of their own, nested in
 * that of the residual documents. The functions of codec/segment.h put the documents together.
 */
#ifndef COLUMNAR_CODEC_FIELDS_H
#define COLUMNAR_CODEC_FIELDS_H

#include "codec/segment.h"
#include "vector/json_field.h"

/* As segment_encode(), for jsonb. False, with nothing written, if fields would not pay. */
extern bool fields_encode(const ColumnType *type, const SegmentShape *shape,
                          const SegmentOptions *options, const Datum *values, const bool *nulls,
                          StringInfo out);

/*
 * Answers a request. A stored kind stays valid while the rows asked of this vector only shrink.
 * NULL if the segment has no fields, or its source is gone.
 */
extern const Vector *fields_decode(SegmentReader *reader, uint32 vector, FieldRequest *request);

/*
 * The reader of the field that answers the request for every row of a chunk group or of
 * SEGMENT_WHOLE, for its zone maps. NULL if there is none.
 */
extern SegmentReader *fields_find(SegmentReader *reader, int group, FieldRequest *request);

#endif
