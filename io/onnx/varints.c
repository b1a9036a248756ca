/* Counts the numbers of each stretch of bytes, and then decodes the stretches side by side. The
 * lengths of a weight's varints cannot be foreseen, so nothing here branches on them. A varint
 * belongs to the stretch of bytes that it ends in. */
#include "io/onnx/varints.h"

#include "parallel/regions.h"

enum { STRETCH = 64 << 10, GROUP = 64, MORE = 0x80 };

#define EACH_BYTE 0x0101010101010101U

typedef struct Unpacking {
    const Tensor *packed;
    NumberField field;
    size_t *firsts; /* of each stretch's numbers; at first, how many the one before has */
    char *numbers;
    atomic_bool odd;
} Unpacking;

/* The stretch's bytes, with those before it, and bytes that end nothing after it. */
static const unsigned char *read_stretch(Worker *worker, const Tensor *packed, Region region)
{
    size_t size = region.end - region.begin, lead = region.begin > 0 ? GROUP : 0;
    unsigned char *bytes = scratch_unzeroed(worker, GROUP + size + GROUP);
    memset(bytes, 0, GROUP);
    tensor_read(packed, region.begin - lead, lead + size, bytes + GROUP - lead);
    memset(bytes + GROUP + size, MORE, GROUP);
    return bytes + GROUP;
}

static uint64_t word_at(const unsigned char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static void count_stretch(Worker *worker, void *context, Region region)
{
    const Unpacking *unpacking = context;
    const unsigned char *bytes = read_stretch(worker, unpacking->packed, region);
    size_t count = 0;
    for (size_t at = 0; at < region.end - region.begin; at += 8)
        count += (~word_at(bytes + at) >> 7 & EACH_BYTE) * EACH_BYTE >> 56;
    unpacking->firsts[region.index + 1] = count;
}

/* A bit for each of GROUP bytes that ends a varint. */
static uint64_t ends_in(const unsigned char *bytes)
{
    uint64_t ends = 0;
    for (size_t at = 0; at < GROUP; at += 8)
        ends |= (~word_at(bytes + at) & MORE * EACH_BYTE) * 0x0002040810204081U >> 56 << at;
    return ends;
}

/* A number takes up to three bytes or, if it is negative, ten. Returns the end of the numbers, or
 * NULL if one does not fit or is not in its shortest form. It writes a few bytes past them. */
static inline __attribute__((always_inline)) char *unpack(const unsigned char *bytes, size_t size,
                                                          size_t width, bool is_signed, char *next)
{
    const unsigned char *first = bytes;
    while (first[-1] >= MORE && bytes - first < LONGEST_VARINT)
        first--;
    uint32_t half = is_signed ? 1U << (8 * width - 1) : 0;
    uint32_t reached = 0; /* the bits of all numbers, once the least that fits is 0 */
    uint64_t odd = 0;
    for (const unsigned char *group = bytes; group < bytes + size; group += GROUP) {
        for (uint64_t ends = ends_in(group); ends; ends &= ends - 1, next += width) {
            const unsigned char *last = group + __builtin_ctzll(ends);
            size_t leading = (size_t)(last - first);
            uint32_t word = (uint32_t)word_at(first), stops = ~word & 0x808080;
            word &= stops ^ (stops - 1);
            uint32_t number = (word & 0x7F) | (word >> 1 & 0x3F80) | (word >> 2 & 0x1FC000);
            bool is_negative = is_signed && (word_at(first + 2) | 0x7F) == 0x01FFFFFFFFFFFFFFU;
            is_negative &= leading == LONGEST_VARINT - 1;
            odd |= !is_negative & (leading > 2 * (size_t)(*last != 0));
            number |= -(uint32_t)is_negative << 21;
            memcpy(next, &number, sizeof number);
            reached |= number + half;
            first = last + 1;
        }
    }
    return odd || reached >> 8 * width ? NULL : next;
}

static void unpack_stretch(Worker *worker, void *context, Region region)
{
    Unpacking *unpacking = context;
    const unsigned char *bytes = read_stretch(worker, unpacking->packed, region);
    size_t size = region.end - region.begin, width = unpacking->field.width;
    char *numbers = scratch_unzeroed(worker, (size + 4) * width);
    const char *end = unpacking->field.is_signed ? unpack(bytes, size, width, true, numbers)
                                                 : unpack(bytes, size, width, false, numbers);
    const size_t *firsts = &unpacking->firsts[region.index];
    size_t counted = (firsts[1] - firsts[0]) * width; /* it differs if the file has changed */
    if (end && (size_t)(end - numbers) == counted)
        memcpy(unpacking->numbers + firsts[0] * width, numbers, counted);
    else
        unpacking->odd = true;
}

Str varints_unpack(Worker *worker, const Tensor *packed, NumberField field)
{
    if (((const unsigned char *)packed->data)[packed->size - 1] >= MORE)
        return (Str){0};
    size_t stretches = region_count(packed->size, STRETCH);
    Unpacking unpacking = {packed, field, NEW(worker, size_t, stretches + 1)};
    for_each_region(worker, packed->size, STRETCH, count_stretch, &unpacking);
    for (size_t index = 0; index < stretches; index++)
        unpacking.firsts[index + 1] += unpacking.firsts[index];
    size_t count = unpacking.firsts[stretches];
    unpacking.numbers = lasting_new(worker, count, field.width);
    for_each_region(worker, packed->size, STRETCH, unpack_stretch, &unpacking);
    return unpacking.odd ? (Str){0} : (Str){unpacking.numbers, count * field.width};
}
