/* Conversions of runs of elements.
 *
 * The common dtypes have loops that vectorize; the rest go one element at a time. Half floats use
 * the processor's instructions if it has them, which give the same bits as the portable code. */
#include "optimizer/ops/arrays/convert.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef uint16_t Unaligned16 __attribute__((aligned(1), may_alias));

#ifdef __x86_64__
/* Each processor with AVX2 has F16C too, which not every compiler can ask for by name. */
#define WIDE_VECTORS __attribute__((target("avx2,f16c")))

enum { VECTOR_LENGTH = 8 };

static size_t halves_in_vectors(size_t count)
{
    return __builtin_cpu_supports("avx2") ? count - count % VECTOR_LENGTH : 0;
}

WIDE_VECTORS static void vectors_widen(const Unaligned16 *halves, size_t count, float *numbers)
{
    for (size_t index = 0; index < count; index += VECTOR_LENGTH)
        _mm256_storeu_ps(numbers + index,
                         _mm256_cvtph_ps(_mm_loadu_si128((const void *)(halves + index))));
}

WIDE_VECTORS static void vectors_narrow(const UnalignedFloat *numbers, size_t count,
                                        Unaligned16 *halves)
{
    for (size_t index = 0; index < count; index += VECTOR_LENGTH) {
        __m256 wide = _mm256_loadu_ps((const void *)(numbers + index));
        _mm_storeu_si128((void *)(halves + index),
                         _mm256_cvtps_ph(wide, _MM_FROUND_TO_NEAREST_INT));
    }
}
#endif

static void halves_load(const Unaligned16 *halves, size_t count, float *numbers)
{
    size_t index = 0;
#ifdef __x86_64__
    index = halves_in_vectors(count);
    if (index > 0)
        vectors_widen(halves, index, numbers);
#endif
    for (; index < count; index++)
        numbers[index] = float_from_half(halves[index]);
}

static void halves_store(const UnalignedFloat *numbers, size_t count, Unaligned16 *halves)
{
    size_t index = 0;
#ifdef __x86_64__
    index = halves_in_vectors(count);
    if (index > 0)
        vectors_narrow(numbers, index, halves);
#endif
    for (; index < count; index++)
        halves[index] = half_from_float(numbers[index]);
}

const UnalignedFloat *floats_load(Dtype dtype, const void *data, size_t count, float *buffer)
{
    if (dtype == DTYPE_FLOAT)
        return data;
    if (dtype == DTYPE_FLOAT16)
        halves_load(data, count, buffer);
    else
        for (size_t index = 0; index < count; index++)
            buffer[index] = float_from_bfloat(((const Unaligned16 *)data)[index]);
    return buffer;
}

void floats_store(Dtype dtype, const UnalignedFloat *numbers, size_t count, void *data)
{
    if (dtype == DTYPE_FLOAT)
        memcpy(data, numbers, count * sizeof(float));
    else if (dtype == DTYPE_FLOAT16)
        halves_store(numbers, count, data);
    else
        for (size_t index = 0; index < count; index++)
            ((Unaligned16 *)data)[index] = bfloat_from_float(numbers[index]);
}

/* A constant size lets these loops vectorize. */
static inline __attribute__((always_inline)) void
widen_ints(size_t size, uint64_t sign, const char *data, size_t count, int64_t *numbers)
{
    for (size_t index = 0; index < count; index++) {
        uint64_t bits = 0;
        memcpy(&bits, data + index * size, size);
        numbers[index] = (int64_t)((bits ^ sign) - sign);
    }
}

static inline __attribute__((always_inline)) void narrow_ints(size_t size, const int64_t *numbers,
                                                              size_t count, char *data)
{
    for (size_t index = 0; index < count; index++)
        memcpy(data + index * size, &numbers[index], size);
}

void ints_load(Dtype dtype, const void *data, size_t count, int64_t *numbers)
{
    const DtypeFacts *facts = dtype_facts(dtype);
    uint64_t sign = facts->class_ == CLASS_SIGNED ? (uint64_t)1 << (facts->bits - 1) : 0;
    if (dtype == DTYPE_BOOL)
        for (size_t index = 0; index < count; index++)
            numbers[index] = ((const uint8_t *)data)[index] != 0;
    else if (facts->bits == 8)
        widen_ints(1, sign, data, count, numbers);
    else if (facts->bits == 16)
        widen_ints(2, sign, data, count, numbers);
    else if (facts->bits == 32)
        widen_ints(4, sign, data, count, numbers);
    else
        widen_ints(8, 0, data, count, numbers);
}

void ints_store(Dtype dtype, const int64_t *numbers, size_t count, void *data)
{
    size_t size = dtype_size(dtype);
    if (dtype == DTYPE_BOOL)
        for (size_t index = 0; index < count; index++)
            ((uint8_t *)data)[index] = numbers[index] != 0;
    else if (dtype == DTYPE_FLOAT)
        for (size_t index = 0; index < count; index++)
            ((UnalignedFloat *)data)[index] = (float)numbers[index];
    else if (dtype_is_float(dtype))
        for (size_t index = 0; index < count; index++)
            element_set_int(dtype, data, index, numbers[index]);
    else if (size == 1)
        narrow_ints(1, numbers, count, data);
    else if (size == 2)
        narrow_ints(2, numbers, count, data);
    else if (size == 4)
        narrow_ints(4, numbers, count, data);
    else
        narrow_ints(8, numbers, count, data);
}

enum { STEP = 512 }; /* elements that pass through another type at once */

static void load_step(Dtype dtype, const void *data, size_t count, double *numbers)
{
    if (dtype == DTYPE_DOUBLE) {
        memcpy(numbers, data, count * sizeof *numbers);
    } else if (dtype_is_float(dtype)) {
        float buffer[STEP];
        const UnalignedFloat *floats = floats_load(dtype, data, count, buffer);
        for (size_t index = 0; index < count; index++)
            numbers[index] = floats[index];
    } else {
        int64_t ints[STEP];
        ints_load(dtype, data, count, ints);
        for (size_t index = 0; index < count; index++)
            numbers[index] =
                dtype == DTYPE_UINT64 ? (double)(uint64_t)ints[index] : (double)ints[index];
    }
}

static void store_step(Dtype dtype, const double *numbers, size_t count, void *data)
{
    if (dtype == DTYPE_DOUBLE) {
        memcpy(data, numbers, count * sizeof *numbers);
    } else if (dtype_is_float(dtype)) {
        float floats[STEP];
        for (size_t index = 0; index < count; index++)
            floats[index] = (float)numbers[index];
        floats_store(dtype, floats, count, data);
    } else if (dtype == DTYPE_BOOL || dtype == DTYPE_UINT64) {
        for (size_t index = 0; index < count; index++)
            element_set_double(dtype, data, index, numbers[index]);
    } else {
        int64_t ints[STEP];
        for (size_t index = 0; index < count; index++)
            ints[index] = (int64_t)numbers[index];
        ints_store(dtype, ints, count, data);
    }
}

void doubles_load(Dtype dtype, const void *data, size_t count, double *numbers)
{
    for (size_t done = 0; done < count; done += STEP)
        load_step(dtype, (const char *)data + done * dtype_size(dtype),
                  count - done < STEP ? count - done : STEP, numbers + done);
}

void doubles_store(Dtype dtype, const double *numbers, size_t count, void *data)
{
    for (size_t done = 0; done < count; done += STEP)
        store_step(dtype, numbers + done, count - done < STEP ? count - done : STEP,
                   (char *)data + done * dtype_size(dtype));
}
