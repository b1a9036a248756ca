/* Turns a stream into bytes. It is cut into shares of about 1 MiB at known offsets, which threads
 * take in order. A share is a list of pieces, each a stretch of the skeleton or of one splice.
 * Shares do not overlap, and with any blocks that are cloned they cover the output.
 *
 * The kernel lets one thread at a time write to a file, so all else is done outside that call:
 * weights are read into the thread's buffer first, since `copy_file_range` would read them under
 * the lock. */
#include "io/write/flush.h"

#include <assert.h>

#include "io/write/buffer.h"
#include "parallel/regions.h"

enum { SHARE = 1 << 20, WORTH_THREADS = 2 << 20, THREADS_FOR_WEIGHTS = 4, MOST_MAPPED = 48 << 20 };

typedef struct Piece {
    const Splice *splice; /* NULL for a stretch of the skeleton */
    size_t begin, size;   /* in the splice's tensor, or in the skeleton */
} Piece;

typedef struct Share {
    size_t offset, size; /* in the output */
    uint32_t first, end; /* of its pieces */
} Share;

typedef struct Flush {
    const Stream *stream;
    const Output *output; /* or else */
    char *memory;
    size_t share_size;
    uint32_t threads;
    LIST(Piece) pieces;
    LIST(Share) shares;
    Share open;    /* the one that is being planned */
    size_t mapped; /* bytes of the planned deferred folds, whose operands may be resident all at
                      once */
    OutputBuffer **buffers; /* for each thread */
    atomic_size_t *made;    /* for each splice that is deferred, its bytes so far */
} Flush;

static size_t planned_size(const Flush *flush)
{
    return flush->open.offset + flush->open.size;
}

static void close_share(Worker *worker, Flush *flush)
{
    if (flush->open.size > 0)
        LIST_PUSH(worker, flush->shares, flush->open);
    flush->open = (Share){planned_size(flush), 0, flush->pieces.count, flush->pieces.count};
}

/* A share ends at a round offset, or as soon after it as a multiple of `unit` allows. */
static void plan_piece(Worker *worker, Flush *flush, Piece rest, size_t unit)
{
    while (rest.size > 0) {
        size_t room = flush->share_size - planned_size(flush) % flush->share_size;
        size_t size = region_count(room, unit) * unit;
        size = size < rest.size ? size : rest.size;
        LIST_PUSH(worker, flush->pieces, (Piece){rest.splice, rest.begin, size});
        flush->open.end++;
        flush->open.size += size;
        rest.begin += size;
        rest.size -= size;
        if (size >= room)
            close_share(worker, flush);
    }
}

static void write_computed(OutputBuffer *buffer, const Flush *flush, Piece piece)
{
    Worker *worker = buffer->worker;
    const Tensor *tensor = piece.splice->tensor;
    ScratchMark start = scratch_mark(worker);
    const Deferred *deferred = tensor->deferred;
    if (deferred->load)
        deferred = deferred->load(worker, deferred);
    size_t stride = region_count(BUFFER_FILL, deferred->band) * deferred->band;
    for (size_t done = 0; done < piece.size; done += stride) {
        size_t size = piece.size - done < stride ? piece.size - done : stride;
        char *into = buffer_room(buffer, size);
        ScratchMark mark = scratch_mark(worker);
        char *aligned = (uintptr_t)into % 8 == 0 ? into : scratch_unzeroed(worker, size);
        deferred->compute(worker, deferred, piece.begin + done, size, aligned);
        if (aligned != into)
            memcpy(into, aligned, size);
        scratch_reset(worker, mark);
    }
    atomic_size_t *made = &flush->made[piece.splice - flush->stream->splices.at];
    if (atomic_fetch_add(made, piece.size) + piece.size == piece.splice->size)
        deferred->release(deferred);
    scratch_reset(worker, start);
}

static void write_piece(OutputBuffer *buffer, const Flush *flush, Piece piece)
{
    const Tensor *tensor = piece.splice ? piece.splice->tensor : NULL;
    if (piece.splice && !tensor) {
        stream_fill(buffer->worker, flush->stream, piece.splice, buffer_room(buffer, piece.size));
    } else if (tensor && tensor->deferred) {
        write_computed(buffer, flush, piece);
    } else {
        Tensor skeleton = {.data = flush->stream->bytes};
        for (size_t done = 0, size; done < piece.size; done += size) {
            size = buffer_wants(buffer, piece.size - done);
            tensor_read(tensor ? tensor : &skeleton, piece.begin + done, size,
                        buffer_room(buffer, size));
        }
    }
}

static void write_shares(Worker *worker, void *context, Region region)
{
    const Flush *flush = context;
    OutputBuffer *buffer = flush->buffers[worker->index];
    if (!buffer) {
        buffer = flush->buffers[worker->index] = NEW(worker, OutputBuffer, 1);
        *buffer = (OutputBuffer){worker, flush->output, flush->memory};
    }
    for (size_t index = region.begin; index < region.end; index++) {
        Share share = flush->shares.at[index];
        if (worker->index == 0)
            worker->job->done = share.offset;
        buffer_start(buffer, share.offset);
        for (uint32_t piece = share.first; piece < share.end; piece++)
            write_piece(buffer, flush, flush->pieces.at[piece]);
        buffer_finish(buffer);
    }
}

static void write_planned(Worker *worker, Flush *flush)
{
    close_share(worker, flush);
    for_each_region_on(worker, flush->threads, flush->shares.count, 1, write_shares, flush);
    flush->shares.count = 0;
    flush->mapped = 0;
}

static void plan_splice(Worker *worker, Flush *flush, const Splice *splice)
{
    const Tensor *tensor = splice->tensor;
    Piece piece = {splice, splice->offset, splice->size};
    if (flush->output && tensor && tensor->file) {
        Tensor part = tensor_part(tensor, piece.begin, piece.size);
        size_t cloned = output_clone(flush->output, &part, planned_size(flush));
        if (cloned > 0)
            close_share(worker, flush);
        flush->open.offset += cloned;
        piece = (Piece){splice, piece.begin + cloned, piece.size - cloned};
    }
    const Deferred *deferred = tensor ? tensor->deferred : NULL;
    if (deferred && !deferred->load) {
        if (flush->mapped > 0 && flush->mapped + splice->size > MOST_MAPPED)
            write_planned(worker, flush);
        flush->mapped += splice->size;
    }
    bool is_whole = !tensor || (deferred && deferred->load);
    plan_piece(worker, flush, piece, is_whole ? splice->size : deferred ? deferred->band : 1);
}

/* A few threads keep the kernel busy with weights, and more would only hold more of them. */
static uint32_t threads_for(const Stream *stream)
{
    size_t weights = 0;
    for (uint32_t index = 0; index < stream->splices.count; index++)
        weights += stream->splices.at[index].tensor ? stream->splices.at[index].size : 0;
    if (stream_size(stream) < WORTH_THREADS)
        return 1;
    return weights > stream_size(stream) / 10 * 9 ? THREADS_FOR_WEIGHTS : UINT32_MAX;
}

static void flush_all(Flush *flush)
{
    const Stream *stream = flush->stream;
    Worker *worker = stream->worker;
    flush->threads = threads_for(stream);
    worker->job->done = 0;
    worker->job->total = stream_size(stream);
    flush->made = NEW(worker, atomic_size_t, stream->splices.count);
    flush->buffers = NEW(worker, OutputBuffer *, worker->job->threads);
    size_t done = 0;
    for (uint32_t index = 0; index < stream->splices.count; index++) {
        const Splice *splice = &stream->splices.at[index];
        plan_piece(worker, flush, (Piece){NULL, done, splice->place - done}, 1);
        plan_splice(worker, flush, splice);
        done = splice->place;
    }
    plan_piece(worker, flush, (Piece){NULL, done, stream->used - done}, 1);
    assert(planned_size(flush) == stream_size(stream));
    write_planned(worker, flush);
    worker->job->total = 0;
}

void flush_to_file(const Stream *stream, const Output *output)
{
    output_reserve(stream->worker, output, stream_size(stream));
    flush_all(&(Flush){stream, output, .share_size = SHARE});
}

/* Threads that first touch one huge page at the same time would each clear a copy of it. */
void flush_to_memory(const Stream *stream, char *into)
{
    Flush flush = {stream, .share_size = 2 * HUGE_PAGE};
    flush.memory = into;
    flush_all(&flush);
}
