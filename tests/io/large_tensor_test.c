/* Tensors too large to write in a test, checked in the streams that would be written. */
#include <criterion/criterion.h>

#include "io/msgpack/native.h"
#include "io/write/flush.h"

static Model model_of(TensorRecord *record, const int64_t *size, const Deferred *deferred)
{
    *record = (TensorRecord){STR("w"), {DTYPE_UINT8, 1, size, NULL, (size_t)*size, NULL, deferred}};
    return (Model){.ir_version = 10, .graph = {.tensors = record, .tensor_count = 1}};
}

static void check_split(Worker *worker, void *context)
{
    (void)context;
    int64_t size = (int64_t)UINT32_MAX + 1;
    Deferred deferred = {.band = 3000};
    TensorRecord record;
    Model model = model_of(&record, &size, &deferred);
    const Stream *stream = native_encode(worker, &model);

    cr_assert_eq(stream->splices.count, 4);
    cr_assert_eq(stream->splices.at[0].place % 64, 0);
    cr_assert_eq((unsigned char)stream->bytes[stream->splices.at[0].place - 6], 0x94);
    size_t done = 0;
    for (uint32_t index = 0; index < stream->splices.count; index++) {
        Splice part = stream->splices.at[index];
        uint32_t length;
        memcpy(&length, stream->bytes + part.place - sizeof length, sizeof length);
        cr_assert_eq(__builtin_bswap32(length), part.size);
        cr_assert(part.offset == done && part.offset % deferred.band == 0);
        done += part.size;
    }
    cr_assert_eq(done, (size_t)size);
}

Test(large_tensor, is_split_over_bins_at_whole_bands)
{
    cr_assert_eq(job_once(NULL, check_split, NULL, NULL), REGRAFT_OK);
}

typedef struct Counting {
    Deferred deferred;
    atomic_size_t computed, computed_at_release, releases, largest_band;
} Counting;

static void count_up(Worker *worker, const Deferred *deferred, size_t offset, size_t size,
                     void *into)
{
    (void)worker;
    Counting *counting = (Counting *)deferred;
    cr_assert(offset % deferred->band == 0 && (uintptr_t)into % 8 == 0);
    for (size_t index = 0; index < size; index++)
        ((unsigned char *)into)[index] = (unsigned char)((offset + index) % 251);
    counting->computed += size;
    if (offset == 0)
        counting->largest_band = size;
}

static void note_release(const Deferred *deferred)
{
    Counting *counting = (Counting *)deferred;
    counting->computed_at_release = counting->computed;
    counting->releases++;
}

static void check_bands(Worker *worker, void *context)
{
    const int64_t *size = context;
    Counting counting = {{777, count_up, note_release}};
    TensorRecord record;
    Model model = model_of(&record, size, &counting.deferred);
    const Stream *stream = native_encode(worker, &model);
    char *bytes = NEW(worker, char, stream_size(stream));
    flush_to_memory(stream, bytes);

    Reader reader = reader_open(worker, &(Source){{bytes, stream_size(stream)}});
    const unsigned char *data = native_read(&reader)->graph.tensors[0].tensor.data;
    int64_t right = 0;
    while (right < *size && data[right] == right % 251)
        right++;
    cr_assert_eq(right, *size);
    cr_assert(counting.releases == 1 && counting.computed_at_release == (size_t)*size);
    cr_assert_lt(counting.largest_band, 1 << 20);
}

Test(large_tensor, is_computed_in_bands_and_then_released)
{
    int64_t sizes[] = {100, 5000, 3000001};
    for (size_t index = 0; index < COUNT_OF(sizes); index++)
        cr_assert_eq(job_once(&(regraft_runtime){3}, check_bands, &sizes[index], NULL), REGRAFT_OK);
}
