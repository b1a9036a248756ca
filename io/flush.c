/* The stream is cut into bands at known offsets. Each thread gathers a band in its cache and writes
 * it. The kernel lets one thread at a time write to a file, so all else is done outside that call:
 * weights are read into the band, since `copy_file_range` would read them under the lock.
 *
 * Bands end at round offsets where they can. The kernel then caches the file in a few large pieces,
 * which is over twice as fast as in single pages. Filling a mapping of the file has no lock, but is
 * no faster, and much slower where a virtual machine has handed free memory back to its host. */
#include "io/flush.h"

#include "parallel/regions.h"

enum { BAND = 256 << 10, WORTH_THREADS = 2 << 20 };

typedef struct Piece {
    const Splice *splice; /* NULL for a stretch of the skeleton */
    size_t begin, size;   /* in the splice's tensor, or in the skeleton */
} Piece;

typedef struct Band {
    size_t offset, size; /* in the output */
    uint32_t first, end; /* of its pieces */
} Band;

typedef struct Flush {
    const Stream *stream;
    const Output *output; /* or else */
    char *memory;
    LIST(Piece) pieces;
    LIST(Band) bands;
    Band open;           /* the band that is being planned */
    atomic_size_t *made; /* for each splice with a recipe, its bytes so far */
} Flush;

static size_t planned_size(const Flush *flush)
{
    return flush->open.offset + flush->open.size;
}

static void close_band(Worker *worker, Flush *flush)
{
    if (flush->open.size > 0)
        LIST_PUSH(worker, flush->bands, flush->open);
    flush->open = (Band){planned_size(flush), 0, flush->pieces.count, flush->pieces.count};
}

/* Shares the piece out among bands, cutting it only at multiples of `unit`. */
static void plan_piece(Worker *worker, Flush *flush, Piece rest, size_t unit)
{
    if (unit > BAND)
        close_band(worker, flush);
    while (rest.size > 0) {
        size_t room = BAND - planned_size(flush) % BAND;
        size_t size = region_count(room, unit) * unit;
        size = size < rest.size ? size : rest.size;
        LIST_PUSH(worker, flush->pieces, (Piece){rest.splice, rest.begin, size});
        flush->open.end++;
        flush->open.size += size;
        rest.begin += size;
        rest.size -= size;
        if (size >= room)
            close_band(worker, flush);
    }
}

static void plan_splice(Worker *worker, Flush *flush, const Splice *splice)
{
    const Tensor *tensor = splice->tensor;
    Piece piece = {splice, splice->offset, splice->size};
    if (flush->output && tensor && tensor->file) {
        Tensor part = tensor_part(tensor, piece.begin, piece.size);
        size_t shared = output_share(flush->output, &part, planned_size(flush));
        if (shared > 0)
            close_band(worker, flush);
        flush->open.offset += shared;
        piece = (Piece){splice, piece.begin + shared, piece.size - shared};
    }
    size_t unit = !tensor ? splice->size : tensor->recipe ? tensor->recipe->band : 1;
    plan_piece(worker, flush, piece, unit);
}

static void compute_piece(Worker *worker, const Flush *flush, Piece piece, char *into)
{
    const Tensor *tensor = piece.splice->tensor;
    ScratchMark mark = scratch_mark(worker);
    char *aligned = (uintptr_t)into % 8 == 0 ? into : scratch_unzeroed(worker, piece.size);
    tensor->recipe->compute(worker, tensor->recipe, piece.begin, piece.size, aligned);
    if (aligned != into)
        memcpy(into, aligned, piece.size);
    scratch_reset(worker, mark);
    atomic_size_t *made = &flush->made[piece.splice - flush->stream->splices.at];
    if (atomic_fetch_add(made, piece.size) + piece.size == piece.splice->size)
        tensor_release(tensor);
}

static void fill_piece(Worker *worker, const Flush *flush, Piece piece, char *into)
{
    if (!piece.splice)
        memcpy(into, flush->stream->bytes + piece.begin, piece.size);
    else if (!piece.splice->tensor)
        stream_fill(worker, flush->stream, piece.splice, into);
    else if (piece.splice->tensor->recipe)
        compute_piece(worker, flush, piece, into);
    else
        tensor_read(piece.splice->tensor, piece.begin, piece.size, into);
}

static void write_band(Worker *worker, const Flush *flush, Band band)
{
    ScratchMark mark = scratch_mark(worker);
    char *bytes = flush->output ? scratch_unzeroed(worker, band.size) : flush->memory + band.offset;
    char *into = bytes;
    for (uint32_t index = band.first; index < band.end; into += flush->pieces.at[index++].size)
        fill_piece(worker, flush, flush->pieces.at[index], into);
    if (flush->output)
        output_write(worker, flush->output, (Str){bytes, band.size}, band.offset);
    scratch_reset(worker, mark);
}

static void write_bands(Worker *worker, void *context, Region region)
{
    const Flush *flush = context;
    for (size_t index = region.begin; index < region.end; index++)
        write_band(worker, flush, flush->bands.at[index]);
}

static void flush_all(Flush *flush, size_t bands_at_once)
{
    const Stream *stream = flush->stream;
    Worker *worker = stream->worker;
    size_t done = 0;
    for (uint32_t index = 0; index < stream->splices.count; index++) {
        const Splice *splice = &stream->splices.at[index];
        plan_piece(worker, flush, (Piece){NULL, done, splice->place - done}, 1);
        plan_splice(worker, flush, splice);
        done = splice->place;
    }
    plan_piece(worker, flush, (Piece){NULL, done, stream->used - done}, 1);
    close_band(worker, flush);
    flush->made = NEW(worker, atomic_size_t, stream->splices.count);
    if (stream_size(stream) < WORTH_THREADS)
        bands_at_once += flush->bands.count;
    for_each_region(worker, flush->bands.count, bands_at_once, write_bands, flush);
}

void flush_to_file(const Stream *stream, const Output *output)
{
    output_reserve(stream->worker, output, stream_size(stream));
    flush_all(&(Flush){stream, output}, 1);
}

/* Threads that first touch one huge page at the same time would each clear a copy of it. */
void flush_to_memory(const Stream *stream, char *into)
{
    Flush flush = {stream};
    flush.memory = into;
    flush_all(&flush, 2 * HUGE_PAGE / BAND);
}
