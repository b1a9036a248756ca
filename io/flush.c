/* The stream is cut into bands at known offsets, which threads take in order. The kernel lets one
 * thread at a time write to a file, so the gain is that the others make their bands meanwhile.
 * Filling a mapping of the file has no such lock, but its huge pages cost up to five times as much
 * where a virtual machine has handed free memory back to its host.
 *
 * A band is either a part of one large tensor, or a row of small pieces that are gathered in the
 * thread's buffer. Untouched weights go from file to file inside the kernel. */
#include "io/flush.h"

#include "parallel/regions.h"

enum {
    BUFFERED_BAND = 512 << 10, /* stays in the cache between being made and being written */
    COPIED_BAND = 4 << 20,
    WORTH_A_BAND = 64 << 10,
    WORTH_THREADS = 4 << 20
};

/* A stretch of the skeleton, and the splice that follows it, if any. */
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
    LIST(Piece) pieces;
    LIST(Band) bands;
    Band open; /* the band that is being planned */
    Buffer *buffers;
} Flush;

static void close_band(Worker *worker, Flush *flush)
{
    Band band = flush->open;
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
    size_t step = recipe ? region_count(BUFFERED_BAND, recipe->band) * recipe->band : COPIED_BAND;
    atomic_size_t *unwritten = NEW(worker, atomic_size_t, 1);
    *unwritten = splice->size;
    for (size_t done = 0; done < splice->size; done += step) {
        close_band(worker, flush);
        flush->open.size = splice->size - done < step ? splice->size - done : step;
        flush->open.tensor = splice->tensor;
        flush->open.tensor_offset = splice->offset + done;
        flush->open.unwritten = unwritten;
    }
    close_band(worker, flush);
}

/* Plans the skeleton from `begin` to `end`, and then the splice. */
static void plan_stretch(Worker *worker, Flush *flush, size_t begin, size_t end,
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

static void deliver(Worker *worker, const Flush *flush, const Band *band, const char *bytes)
{
    if (flush->output)
        output_write(worker, flush->output, (Str){bytes, band->size}, band->offset);
    else
        memcpy(flush->memory + band->offset, bytes, band->size);
}

static void write_gathered(Worker *worker, const Flush *flush, const Band *band)
{
    char *bytes =
        flush->output ? buffer_for(worker, flush, band->size) : flush->memory + band->offset;
    char *into = bytes;
    for (size_t index = band->first; index < band->end; index++) {
        Piece piece = flush->pieces.at[index];
        into = mempcpy(into, piece.bytes.at, piece.bytes.size);
        if (piece.splice) {
            fill_splice(worker, flush, piece.splice, into);
            into += piece.splice->size;
        }
    }
    if (flush->output)
        deliver(worker, flush, band, bytes);
}

static void write_tensor_band(Worker *worker, const Flush *flush, const Band *band)
{
    const Tensor *tensor = band->tensor;
    if (tensor->recipe) {
        char *bytes = buffer_for(worker, flush, band->size);
        tensor->recipe->compute(worker, tensor->recipe, band->tensor_offset, band->size, bytes);
        deliver(worker, flush, band, bytes);
        if (atomic_fetch_sub(band->unwritten, band->size) == band->size)
            tensor_release(tensor);
        return;
    }
    Tensor part = {.data = (const char *)tensor->data + band->tensor_offset,
                   .size = band->size,
                   .file = tensor->file};
    if (flush->output && part.file && output_copy(flush->output, &part, band->offset))
        return;
    deliver(worker, flush, band, part.data);
    tensor_release(&part);
}

static void write_bands(Worker *worker, void *context, Region region)
{
    const Flush *flush = context;
    for (size_t index = region.begin; index < region.end; index++) {
        const Band *band = &flush->bands.at[index];
        if (band->tensor)
            write_tensor_band(worker, flush, band);
        else
            write_gathered(worker, flush, band);
    }
}

static void flush_all(Flush *flush)
{
    const Stream *stream = flush->stream;
    Worker *worker = stream->worker;
    size_t done = 0;
    for (uint32_t index = 0; index < stream->splices.count; index++) {
        const Splice *splice = &stream->splices.at[index];
        plan_stretch(worker, flush, done, splice->place, splice);
        done = splice->place;
    }
    plan_stretch(worker, flush, done, stream->used, NULL);
    close_band(worker, flush);
    flush->buffers = NEW(worker, Buffer, worker->job->threads);
    size_t at_once = stream_size(stream) < WORTH_THREADS ? flush->bands.count + 1 : 1;
    for_each_region(worker, flush->bands.count, at_once, write_bands, flush);
}

void flush_to_file(const Stream *stream, const Output *output)
{
    output_reserve(stream->worker, output, stream_size(stream));
    flush_all(&(Flush){stream, output});
}

void flush_to_memory(const Stream *stream, char *into)
{
    Flush flush = {stream};
    flush.memory = into;
    flush_all(&flush);
}
