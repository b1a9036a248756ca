/* An encoded file in the making.
 *
 * Only its skeleton is in memory. Large tensors and long lists are splices: their size is known, so
 * every byte has its offset, but their bytes are made while the file is written (flush.h). A long
 * list is thus encoded twice, first to measure it and then to fill a small buffer, which costs less
 * than touching memory for all of it. */
#ifndef REGRAFT_IO_WRITE_STREAM_H
#define REGRAFT_IO_WRITE_STREAM_H

#include "optimizer/model/model.h"

/* From this size on, a tensor is spliced, and it is aligned or external if the format allows. */
enum { LARGE_TENSOR = 1024 };

typedef struct Stream Stream;
typedef struct Memo Memo;

/* Writes one record. Given the same record, it writes the same bytes. */
typedef void (*Encode)(Stream *stream, const void *record);

/* An array of records, and how to write each. */
typedef struct Items {
    const void *at;
    size_t count, size;
    Encode encode;

    /* If set, this is called for each item instead, to wrap what `encode` writes. */
    void (*wrap)(Stream *stream, uint32_t label, Encode encode, const void *record);
    uint32_t label;
} Items;

/* Bytes that belong at a place in the skeleton but are not held. A stream has them in order. */
typedef struct Splice {
    size_t place; /* in the skeleton */
    size_t size;
    const Tensor *tensor; /* it is this tensor's bytes from `offset` on, */
    size_t offset;
    Items items; /* or else these items */
} Splice;

typedef enum StreamMode {
    STREAM_SKELETON,
    STREAM_MEASURING, /* counts the bytes of a run of items */
    STREAM_FILLING    /* writes a run that was measured */
} StreamMode;

struct Stream {
    Worker *worker;
    StreamMode mode;
    char *bytes;
    size_t used, capacity;
    size_t spliced; /* the size of all splices */
    LIST(Splice) splices;
    bool needs_place; /* the run that is being measured depends on its offset */
    Memo **memos;     /* for each worker; see `stream_put_shared` */
    void *format;     /* the encoder's own state */
};

Stream *stream_new(Worker *worker, void *format);

static inline size_t stream_size(const Stream *stream)
{
    return stream->used + stream->spliced;
}

void stream_grow(Stream *stream, size_t more);

/* Appends `size` bytes for the caller to fill. NULL while measuring. */
static inline char *stream_extend(Stream *stream, size_t size)
{
    if (stream->mode != STREAM_MEASURING && size > stream->capacity - stream->used)
        stream_grow(stream, size);
    stream->used += size;
    return stream->mode == STREAM_MEASURING ? NULL : stream->bytes + stream->used - size;
}

static inline void stream_put(Stream *stream, Str bytes)
{
    char *into = stream_extend(stream, bytes.size);
    if (into && bytes.size > 0)
        memcpy(into, bytes.at, bytes.size);
}

void stream_put_zeros(Stream *stream, size_t size);

/* Opens a gap of `size` bytes at `place` in the skeleton. Returns it, or NULL while measuring. */
char *stream_insert(Stream *stream, size_t place, size_t size);

/* Call this before writing what depends on its offset in the file. If it returns false, write
 * nothing: the record is only being measured, and will be encoded again in its place. */
bool stream_claim_place(Stream *stream);

/* Appends `size` bytes of the tensor. If it is deferred, they are whole bands. */
void stream_put_tensor(Stream *stream, const Tensor *tensor, size_t offset, size_t size);

void stream_put_items(Stream *stream, Items items);

/* Like `encode(stream, record)`, but quicker for a record that many others point to. */
void stream_put_shared(Stream *stream, Encode encode, const void *record);

/* Writes the bytes of a splice of items to `into`, on any thread. */
void stream_fill(Worker *worker, const Stream *stream, const Splice *splice, char *into);

#endif
