/* The stream is cut into bands at known offsets, and threads take the bands that start within one
 * stretch of the output at a time. The kernel lets only one thread write to a file, so several
 * threads write through a mapping instead.
 *
 * A band is either a part of one large tensor, or a row of small pieces that are gathered in the
 * thread's buffer. Untouched weights go from file to file inside the kernel. */
#include "io/flush.h"

#include "io/file.h"
#include "parallel/regions.h"

enum {
    BUFFERED_BAND = 512 << 10, /* stays in the cache between being made and being written */
    STRETCH = 2 << 20,         /* a huge page, so that two threads seldom wait for the same one */
    WORTH_A_BAND = 64 << 10,
    WORTH_MAPPING = 8 << 20
};

/* A part of the skeleton, and the splice that follows it, if any. */
typedef struct Piece {
    Str bytes;
    const Splice *splice;
} Piece;

typedef struct Band {
    size_t offset, size; /* in the output */
    size_t first, end;   /* the pieces that it gathers; or, if there are none, */
    const Tensor *tensor;
    size_t tensor_offset;
    atomic_size_t *unwritten; /* of the tensor's bytes */
} Band;

typedef struct Buffer {
    char *at;
    size_t size;
} Buffer;

typedef struct Flush {
    const Stream *stream;
    const Output *output; /* or else */
    char *memory;
    char *mapping; /* of the output, or NULL */
    LIST(Piece) pieces;
    LIST(Band) bands;
    LIST(uint32_t) stretches; /* the first band of each */
    Band open;                /* the band that is being planned */
    Buffer *buffers;
} Flush;

static void close_band(Worker *worker, Flush *flush)
{
    Band band = flush->open;
    const Band *last = flush->bands.count ? &flush->bands.at[flush->bands.count - 1] : NULL;
    if (band.size > 0 && (!last || last->offset / STRETCH != band.offset / STRETCH))
        LIST_PUSH(worker, flush->stretches, flush->bands.count);
    if (band.size > 0)
        LIST_PUSH(worker, flush->bands, band);
    flush->open = (Band){band.offset + band.size, 0, flush->pieces.count, flush->pieces.count};
}

static void plan_piece(Worker *worker, Flush *flush, Piece piece)
{
    LIST_PUSH(worker, flush->pieces, piece);
    flush->open.end++;
    flush->open.size += piece.bytes.size + (piece.splice ? piece.splice->size : 0);
    if (flush->open.size >= BUFFERED_BAND)
        close_band(worker, flush);
}

static void plan_tensor(Worker *worker, Flush *flush, const Splice *splice)
{
    const Recipe *recipe = splice->tensor->recipe;
    size_t step = recipe ? region_count(BUFFERED_BAND, recipe->band) * recipe->band : 0;
    atomic_size_t *unwritten = NEW(worker, atomic_size_t, 1);
    *unwritten = splice->size;
    for (size_t done = 0; done < splice->size; done += flush->open.size) {
        close_band(worker, flush);
        size_t size = recipe ? step : STRETCH - flush->open.offset % STRETCH;
        flush->open.size = splice->size - done < size ? splice->size - done : size;
        flush->open.tensor = splice->tensor;
        flush->open.tensor_offset = splice->offset + done;
        flush->open.unwritten = unwritten;
    }
    close_band(worker, flush);
}

/* Plans the skeleton from `begin` to `end`, and then the splice. */
static void plan_skeleton(Worker *worker, Flush *flush, size_t begin, size_t end,
                          const Splice *splice)
{
    const char *skeleton = flush->stream->bytes;
    for (; end - begin > BUFFERED_BAND; begin += BUFFERED_BAND)
        plan_piece(worker, flush, (Piece){{skeleton + begin, BUFFERED_BAND}});
    bool apart = splice && splice->tensor && splice->size >= WORTH_A_BAND;
    plan_piece(worker, flush, (Piece){{skeleton + begin, end - begin}, apart ? NULL : splice});
    if (apart)
        plan_tensor(worker, flush, splice);
}

static char *buffer_for(Worker *worker, const Flush *flush, size_t size)
{
    Buffer *buffer = &flush->buffers[worker->index];
    if (buffer->size < size) {
        block_free(buffer->at);
        *buffer = (Buffer){BLOCK(worker, char, size + size / 2), size + size / 2};
    }
    return buffer->at;
}

static void fill_splice(Worker *worker, const Flush *flush, const Splice *splice, char *into)
{
    const Tensor *tensor = splice->tensor;
    if (!tensor) {
        stream_fill(worker, flush->stream, splice, into);
    } else if (tensor->recipe) {
        ScratchMark mark = scratch_mark(worker);
        char *aligned = SCRATCH(worker, char, splice->size);
        tensor->recipe->compute(worker, tensor->recipe, splice->offset, splice->size, aligned);
        memcpy(into, aligned, splice->size);
        scratch_reset(worker, mark);
        tensor_release(tensor);
    } else {
        memcpy(into, (const char *)tensor->data + splice->offset, splice->size);
    }
}

/* `into` is where the band lies in memory, or NULL if it must be written. */
static void deliver(Worker *worker, const Flush *flush, const Band *band, char *into,
                    const char *bytes)
{
    if (into)
        memcpy(into, bytes, band->size);
    else
        output_write(worker, flush->output, (Str){bytes, band->size}, band->offset);
}

static void write_gathered(Worker *worker, const Flush *flush, const Band *band, char *into)
{
    char *bytes = into ? into : buffer_for(worker, flush, band->size), *next = bytes;
    for (size_t index = band->first; index < band->end; index++) {
        Piece piece = flush->pieces.at[index];
        next = mempcpy(next, piece.bytes.at, piece.bytes.size);
        if (piece.splice) {
            fill_splice(worker, flush, piece.splice, next);
            next += piece.splice->size;
        }
    }
    if (!into)
        deliver(worker, flush, band, NULL, bytes);
}

static void write_tensor_band(Worker *worker, const Flush *flush, const Band *band, char *into)
{
    const Tensor *tensor = band->tensor;
    if (tensor->recipe) {
        char *bytes = buffer_for(worker, flush, band->size);
        tensor->recipe->compute(worker, tensor->recipe, band->tensor_offset, band->size, bytes);
        deliver(worker, flush, band, into, bytes);
        if (atomic_fetch_sub(band->unwritten, band->size) == band->size)
            tensor_release(tensor);
        return;
    }
    Tensor part = {.data = (const char *)tensor->data + band->tensor_offset,
                   .size = band->size,
                   .file = tensor->file};
    if (part.file &&
        (into ? file_copy(&part, into) : output_copy(flush->output, &part, band->offset)))
        return;
    deliver(worker, flush, band, into, part.data);
    tensor_release(&part);
}

static void write_stretches(Worker *worker, void *context, Region region)
{
    const Flush *flush = context;
    const Band *first = &flush->bands.at[flush->stretches.at[region.begin]];
    const Band *end =
        &flush->bands.at[region.end < flush->stretches.count ? flush->stretches.at[region.end]
                                                             : flush->bands.count];
    size_t size = end[-1].offset + end[-1].size - first->offset;
    bool mapped = flush->mapping && mapping_open(flush->mapping + first->offset, size);
    char *memory = mapped ? flush->mapping : flush->memory;
    ScratchMark mark = scratch_mark(worker);
    for (const Band *band = first; band < end; band++) {
        char *into = memory ? memory + band->offset : NULL;
        if (band->tensor)
            write_tensor_band(worker, flush, band, into);
        else
            write_gathered(worker, flush, band, into);
        scratch_reset(worker, mark);
    }
    if (mapped)
        mapping_close(flush->mapping + first->offset, size);
}

static void flush_all(Flush *flush)
{
    const Stream *stream = flush->stream;
    Worker *worker = stream->worker;
    size_t done = 0;
    for (uint32_t index = 0; index < stream->splices.count; index++) {
        const Splice *splice = &stream->splices.at[index];
        plan_skeleton(worker, flush, done, splice->place, splice);
        done = splice->place;
    }
    plan_skeleton(worker, flush, done, stream->used, NULL);
    close_band(worker, flush);
    flush->buffers = NEW(worker, Buffer, worker->job->threads);
    for_each_region(worker, flush->stretches.count, 1, write_stretches, flush);
}

void flush_to_file(const Stream *stream, const Output *output)
{
    Worker *worker = stream->worker;
    size_t size = stream_size(stream);
    Flush flush = {stream, output};
    if (output_reserve(worker, output, size) && size >= WORTH_MAPPING && worker->job->threads > 1)
        flush.mapping = output_map(worker, output, size);
    flush_all(&flush);
}

void flush_to_memory(const Stream *stream, char *into)
{
    Flush flush = {stream};
    flush.memory = into;
    flush_all(&flush);
}
