/* Turns a stream into bytes. It is cut into shares of about 1 MiB at known offsets, which threads
 * take in order. A share is a list of pieces, each a stretch of the skeleton or of one splice.
 * Tensors that have a tiling are left out of the shares, and each tile is written where its bytes
 * belong. Shares, tiles and any blocks that are cloned cover the output once.
 *
 * Work is planned and done in turns, each of which reads at most MOST_RESIDENT bytes for deferred
 * tensors, or one such tensor. So memory does not grow with the threads.
 *
 * The kernel lets one thread at a time write to a file, so all else is done outside that call:
 * weights are read into the thread's buffer first, since `copy_file_range` would read them under
 * the lock. */
#include "io/write/flush.h"

#include <assert.h>
#include <stdlib.h>

#include "io/write/buffer.h"
#include "parallel/regions.h"

enum { SHARE = 1 << 20, WORTH_THREADS = 2 << 20, THREADS_FOR_WEIGHTS = 4 };

typedef struct Piece {
    const Splice *splice; /* NULL for a stretch of the skeleton */
    size_t begin, size;   /* in the splice's tensor, or in the skeleton */
} Piece;

/* A splice of a tensor that has a tiling. Those of one tiling lie side by side, in order. */
typedef struct Place {
    const Tiling *tiling;
    const Splice *splice;
    size_t offset; /* in the output */
} Place;

typedef struct Share {
    size_t offset, size; /* in the output */
    uint32_t first, end; /* of its pieces */
    const Place *places; /* or else it is one tile of their tiling */
    size_t tile;
} Share;

typedef struct Flush {
    const Stream *stream;
    const Output *output; /* or else */
    char *memory;
    size_t share_size;
    uint32_t threads;
    LIST(Piece) pieces;
    LIST(Share) shares;
    Share open; /* the one that is being planned */
    LIST(Place) places;
    size_t resident;         /* of the deferred tensors of this turn */
    uint32_t tiling_threads; /* the most that a tiling of this turn asks for */
    OutputBuffer **buffers;  /* for each thread */
    atomic_size_t *made;     /* for each splice that is deferred, its bytes or tiles so far */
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
    const Deferred *deferred = tensor->deferred;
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

typedef struct Scattering {
    Worker *worker;
    const Flush *flush;
    const Place *places;
} Scattering;

/* A tensor may be in the stream twice, in several parts, or not at all. */
static void scatter(const Sink *sink, uint32_t output, size_t offset, Str bytes)
{
    const Scattering *scattering = sink->context;
    const Flush *flush = scattering->flush;
    for (const Place *place = scattering->places; place->tiling == scattering->places->tiling;
         place++) {
        const Splice *splice = place->splice;
        size_t begin = offset > splice->offset ? offset : splice->offset;
        size_t end = offset + bytes.size, limit = splice->offset + splice->size;
        if (splice->tensor->deferred->output != output || begin >= end || begin >= limit)
            continue;
        Str part = {bytes.at + (begin - offset), (end < limit ? end : limit) - begin};
        size_t at = place->offset + (begin - splice->offset);
        if (flush->output)
            output_write(scattering->worker, flush->output, part, at);
        else
            memcpy(flush->memory + at, part.at, part.size);
    }
}

static void write_tile(Worker *worker, const Flush *flush, Share share)
{
    const Place *place = share.places;
    place->tiling->compute(worker, place->tiling, share.tile,
                           &(Sink){scatter, &(Scattering){worker, flush, place}});
    atomic_size_t *made = &flush->made[place->splice - flush->stream->splices.at];
    if (atomic_fetch_add(made, 1) + 1 == place->tiling->count)
        tensor_release(place->splice->tensor);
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
        if (share.places) {
            write_tile(worker, flush, share);
            continue;
        }
        buffer_start(buffer, share.offset);
        for (uint32_t piece = share.first; piece < share.end; piece++)
            write_piece(buffer, flush, flush->pieces.at[piece]);
        buffer_finish(buffer);
    }
}

static void write_planned(Worker *worker, Flush *flush)
{
    close_share(worker, flush);
    uint32_t threads = flush->resident > MOST_RESIDENT / 4 ? THREADS_FOR_WEIGHTS : flush->threads;
    threads = flush->tiling_threads > threads && threads > 1 ? flush->tiling_threads : threads;
    for_each_region_on(worker, threads, flush->shares.count, 1, write_shares, flush);
    flush->shares.count = 0;
    flush->resident = 0;
    flush->tiling_threads = 0;
}

static void make_resident(Worker *worker, Flush *flush, const Deferred *deferred)
{
    if (flush->resident > 0 && flush->resident + deferred->resident > MOST_RESIDENT)
        write_planned(worker, flush);
    flush->resident += deferred->resident;
}

static int compare_places(const void *first, const void *second)
{
    const Place *a = first, *b = second;
    uintptr_t of_a = (uintptr_t)a->tiling, of_b = (uintptr_t)b->tiling;
    return of_a != of_b ? (of_a > of_b) - (of_a < of_b)
                        : (a->offset > b->offset) - (a->offset < b->offset);
}

/* The list ends with a place that has no tiling. */
static void find_places(Worker *worker, Flush *flush)
{
    const Stream *stream = flush->stream;
    size_t spliced = 0;
    for (uint32_t index = 0; index < stream->splices.count; index++) {
        const Splice *splice = &stream->splices.at[index];
        const Deferred *deferred = splice->tensor ? splice->tensor->deferred : NULL;
        if (deferred && deferred->tiling)
            LIST_PUSH(worker, flush->places,
                      (Place){deferred->tiling, splice, splice->place + spliced});
        spliced += splice->size;
    }
    LIST_PUSH(worker, flush->places, (Place){0});
    qsort(flush->places.at, flush->places.count - 1, sizeof(Place), compare_places);
}

/* All tiles are planned at the first splice of their tiling. */
static void plan_tiles(Worker *worker, Flush *flush, const Splice *splice)
{
    const Deferred *deferred = splice->tensor->deferred;
    const Tiling *tiling = deferred->tiling;
    const Place *place = bsearch(&(Place){tiling, splice, planned_size(flush)}, flush->places.at,
                                 flush->places.count - 1, sizeof(Place), compare_places);
    close_share(worker, flush);
    if (place == flush->places.at || place[-1].tiling != tiling) {
        make_resident(worker, flush, deferred);
        if (tiling->threads > flush->tiling_threads)
            flush->tiling_threads = tiling->threads;
        for (size_t tile = 0; tile < tiling->count; tile++)
            LIST_PUSH(worker, flush->shares,
                      (Share){place->offset + splice->size / tiling->count * tile, .places = place,
                              .tile = tile});
    }
    flush->open.offset += splice->size;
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
    if (deferred && deferred->tiling) {
        plan_tiles(worker, flush, splice);
        return;
    }
    if (deferred)
        make_resident(worker, flush, deferred);
    plan_piece(worker, flush, piece, !tensor ? splice->size : deferred ? deferred->band : 1);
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
    find_places(worker, flush);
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
