#include "io/write/stream.h"

#include <assert.h>

#include "parallel/hash.h"
#include "parallel/regions.h"

enum {
    FIRST_CAPACITY = 4096,
    RUN_ITEMS = 1024,
    LARGEST_RUN = 4 << 20, /* a larger one holds lists that are worth cutting themselves */
    MEMOS = 1024
};

struct Memo {
    const void *record;
    Encode encode;
    uint8_t size;
    bool has_bytes; /* or it was only measured */
    char bytes[110];
};

Stream *stream_new(Worker *worker, void *format)
{
    Stream *stream = NEW(worker, Stream, 1);
    *stream = (Stream){worker, .bytes = BLOCK(worker, char, FIRST_CAPACITY),
                       .capacity = FIRST_CAPACITY, .format = format};
    return stream;
}

void stream_grow(Stream *stream, size_t more)
{
    if (stream->mode == STREAM_FILLING)
        fail(stream->worker, REGRAFT_ERROR_INTERNAL, "records grew while they were written");
    size_t capacity = stream->capacity * 4 + more;
    char *bytes = memcpy(BLOCK(stream->worker, char, capacity), stream->bytes, stream->used);
    block_free(stream->bytes);
    stream->bytes = bytes;
    stream->capacity = capacity;
}

void stream_put_zeros(Stream *stream, size_t size)
{
    char *into = stream_extend(stream, size);
    if (into)
        memset(into, 0, size);
}

char *stream_insert(Stream *stream, size_t place, size_t size)
{
    size_t moved = stream->used - place;
    if (!stream_extend(stream, size))
        return NULL;
    memmove(stream->bytes + place + size, stream->bytes + place, moved);
    for (uint32_t index = stream->splices.count; index-- > 0;) {
        if (stream->splices.at[index].place < place)
            break;
        stream->splices.at[index].place += size;
    }
    return stream->bytes + place;
}

bool stream_claim_place(Stream *stream)
{
    stream->needs_place = true;
    return stream->mode == STREAM_SKELETON;
}

static void add_splice(Stream *stream, Splice splice)
{
    assert(stream->mode == STREAM_SKELETON);
    splice.place = stream->used;
    LIST_PUSH(stream->worker, stream->splices, splice);
    stream->spliced += splice.size;
}

void stream_put_tensor(Stream *stream, const Tensor *tensor, size_t offset, size_t size)
{
    if (tensor->size >= LARGE_TENSOR) {
        if (stream_claim_place(stream))
            add_splice(stream, (Splice){.size = size, .tensor = tensor, .offset = offset});
    } else if (size > 0) {
        ScratchMark mark = scratch_mark(stream->worker);
        const char *data =
            tensor->deferred ? tensor_loaded(stream->worker, tensor).data : tensor->data;
        stream_put(stream, (Str){data + offset, size});
        scratch_reset(stream->worker, mark);
    }
}

static Items items_between(Items items, size_t begin, size_t end)
{
    items.at = (const char *)items.at + begin * items.size;
    items.count = end - begin;
    return items;
}

static void encode_items(Stream *stream, Items items)
{
    for (size_t index = 0; index < items.count; index++) {
        const void *record = (const char *)items.at + index * items.size;
        if (items.wrap)
            items.wrap(stream, items.label, items.encode, record);
        else
            items.encode(stream, record);
        if (stream->needs_place && stream->mode == STREAM_MEASURING)
            return;
    }
}

typedef struct Measuring {
    const Stream *stream;
    Items items;
    Splice *runs; /* a size of 0 marks one that cannot be spliced */
} Measuring;

static void measure_run(Worker *worker, void *context, Region region)
{
    const Measuring *measuring = context;
    Stream stream = {worker, STREAM_MEASURING, .memos = measuring->stream->memos,
                     .format = measuring->stream->format};
    Items items = items_between(measuring->items, region.begin, region.end);
    encode_items(&stream, items);
    bool spliced = !stream.needs_place && stream.used <= LARGEST_RUN;
    measuring->runs[region.index] = (Splice){.size = spliced ? stream.used : 0, .items = items};
}

void stream_put_items(Stream *stream, Items items)
{
    if (stream->mode != STREAM_SKELETON || items.count <= RUN_ITEMS) {
        encode_items(stream, items);
        return;
    }
    Worker *worker = stream->worker;
    if (!stream->memos)
        stream->memos = NEW(worker, Memo *, worker->job->threads);
    size_t count = region_count(items.count, RUN_ITEMS);
    Splice *runs = NEW(worker, Splice, count);
    for_each_region(worker, items.count, RUN_ITEMS, measure_run, &(Measuring){stream, items, runs});
    for (size_t index = 0; index < count; index++) {
        if (runs[index].size > 0)
            add_splice(stream, runs[index]);
        else
            encode_items(stream, runs[index].items);
    }
}

void stream_put_shared(Stream *stream, Encode encode, const void *record)
{
    if (stream->mode == STREAM_SKELETON) {
        encode(stream, record);
        return;
    }
    Memo **memos = &stream->memos[stream->worker->index];
    if (!*memos)
        *memos = NEW(stream->worker, Memo, MEMOS);
    Memo *memo = &(*memos)[hash_stir(0, (uintptr_t)record) % MEMOS];
    bool filling = stream->mode == STREAM_FILLING;
    if (memo->record == record && memo->encode == encode && (memo->has_bytes || !filling)) {
        stream_put(stream, (Str){memo->bytes, memo->size});
        return;
    }
    size_t begin = stream->used;
    encode(stream, record);
    size_t size = stream->used - begin;
    if (size > sizeof memo->bytes || stream->needs_place)
        return;
    *memo = (Memo){record, encode, (uint8_t)size, filling};
    if (filling)
        memcpy(memo->bytes, stream->bytes + begin, size);
}

void stream_fill(Worker *worker, const Stream *stream, const Splice *splice, char *into)
{
    Stream run = {worker, STREAM_FILLING, .capacity = splice->size, .memos = stream->memos,
                  .format = stream->format};
    run.bytes = into;
    encode_items(&run, splice->items);
    if (run.used != splice->size)
        fail(worker, REGRAFT_ERROR_INTERNAL, "records shrank while they were written");
}
