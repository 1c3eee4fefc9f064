/*
 * Bounds-checked access to a segment's bytes. Decoders read through nothing else.
 */
#ifndef COLUMNAR_CODEC_INPUT_H
#define COLUMNAR_CODEC_INPUT_H

#include <setjmp.h>

#include "codec/bytes.h"
#include "codec/segment.h"

/* Bytes of the segment that are in memory, with slack behind them. */
typedef struct Extent
{
	const char *data;
	uint32 offset;
	uint32 size;
} Extent;

typedef struct Input
{
	SegmentSource *source;
	Extent resident; /* what the SegmentIndex holds */
	Extent window;   /* what was read last */
	ByteBuffer window_buffer;
	ByteBuffer frame_buffer; /* what was decompressed last */
	sigjmp_buf gone;
} Input;

/*
 * Every entry point begins with `if (INPUT_GONE(input)) return ...;`. A read that finds the source
 * gone jumps back there, which spares each decoder a test after each read. State that outlives the
 * call must therefore be marked valid only once it is complete.
 */
#define INPUT_GONE(input) (sigsetjmp((input)->gone, 0) != 0)

/* Its buffers will be allocated in the current context. */
extern void input_init(Input *input, SegmentSource *source);
extern void input_free(Input *input);

/* Turns to another source, keeping the buffers. */
extern void input_switch(Input *input, SegmentSource *source);

extern void input_corrupt(const Input *input, uint32 offset, const char *problem)
	__attribute__((noreturn, cold));

/* Reads past the window. */
extern void input_copy(Input *input, uint64 offset, uint64 size, void *out);

/* Bytes, with slack behind them, that are valid until the next call. */
extern const char *input_bytes(Input *input, uint64 offset, uint64 size);

/* Whether input_bytes() would need no read. */
extern bool input_holds(const Input *input, uint64 offset, uint64 size);

/* A part of the segment that a decoder must stay within. */
typedef struct Span
{
	Input *input;
	const char *memory; /* all of it, if it was pinned or decompressed */
	uint32 offset;
	uint32 size;
} Span;

static inline void
span_require(const Span *span, bool condition, const char *problem)
{
	if (unlikely(!condition))
		input_corrupt(span->input, span->offset, problem);
}

/* As input_bytes(). */
static inline const char *
span_bytes(const Span *span, uint64 at, uint64 size)
{
	span_require(span, at + size <= span->size, "data runs past the end of its block");
	if (span->memory != NULL)
		return span->memory + at;
	return input_bytes(span->input, span->offset + at, size);
}

/* Reads all of it at once. Nothing else may be read while the span or a part of it is in use. */
static inline void
span_pin(Span *span)
{
	span->memory = span_bytes(span, 0, span->size);
}

/* Splits off the first bytes. */
static inline Span
span_take(Span *span, uint64 size)
{
	Span front = {span->input, span->memory, span->offset, size};

	span_require(span, size <= span->size, "data runs past the end of its block");
	span->offset += size;
	span->size -= size;
	if (span->memory != NULL)
		span->memory += size;
	return front;
}

/* Splits off the first bytes and copies them. */
static inline void
span_read(Span *span, void *out, uint32 size)
{
	memcpy(out, span_bytes(span, 0, size), size);
	span_take(span, size);
}

#endif
