/*
 * A blob is an immutable string of bytes on pages of its own: a stripe, or an overflowing row.
 */
#ifndef COLUMNAR_STORAGE_BLOB_H
#define COLUMNAR_STORAGE_BLOB_H

#include "storage/tree.h"

#include "lib/stringinfo.h"

typedef struct Blob
{
	Relation rel;
	RangeEntry holder; /* the directory entry through which it was reached */
	uint64 id;
	BlobHeader header;
	BlobExtent *extents;
	PageIo *io; /* of the scan that reads it, or NULL */
} Blob;

/* Writes the parts end to end. The caller holds the space claim until the blob is linked. */
extern BlockNumber blob_write(Relation rel, uint64 id, const StringInfoData *parts, int count);

/* The same with a blob's bytes, on blocks from `lowest` on. For maintenance only. */
extern BlockNumber blob_copy(const Blob *blob, uint64 id, BlockNumber lowest);

/* These return false if the blob was freed meanwhile. blob_open() allocates. */
extern bool blob_open(Blob *blob, Relation rel, const RangeEntry *holder, uint64 id,
                      BlockNumber block, PageIo *io);
extern bool blob_read(const Blob *blob, uint64 offset, Size length, void *out);

typedef struct BlobRead
{
	uint64 offset;
	uint32 length;
	void *out;
} BlobRead;

#define BLOB_MAX_READS 16

/* The same for several short reads, which wait for memory together and mostly take no pin. */
extern bool blob_read_few(const Blob *blob, const BlobRead *reads, int count);

/* page_io_expect() for the pages of these bytes. The blob must have an `io`. */
extern void blob_expect(const Blob *blob, uint64 offset, uint64 length);

/* Raises ERRCODE_DATA_CORRUPTED, naming the block that holds `offset`. */
extern void blob_corrupt(const Blob *blob, uint64 offset, const char *problem)
	__attribute__((noreturn));

extern void blob_visit_blocks(const Blob *blob, BlockVisitor visit, void *arg);

#endif
