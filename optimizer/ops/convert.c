/* Conversions of runs of elements.
 *
 * The common dtypes have loops that vectorize; the rest go one element at a time. Half floats use
 * the processor's instructions if it has them, which give the same bits as the portable code. */
#include "optimizer/ops/convert.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef uint16_t Unaligned16 __attribute__((aligned(1), may_alias));

#ifdef __x86_64__
enum { LANES = 8 };

static size_t halves_in_vectors(size_t count)
{
    return has_wide_vectors() ? count - count % LANES : 0;
}

WIDE_VECTORS static void vectors_widen(const Unaligned16 *halves, size_t count, float *numbers)
{
    for (size_t index = 0; index < count; index += LANES)
        _mm256_storeu_ps(numbers + index,
                         _mm256_cvtph_ps(_mm_loadu_si128((const void *)(halves + index))));
}

WIDE_VECTORS static void vectors_narrow(const UnalignedFloat *numbers, size_t count,
                                        Unaligned16 *halves)
{
    for (size_t index = 0; index < count; index += LANES) {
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

enum { FLOATS_AT_ONCE = 512 };

void doubles_load(Dtype dtype, const void *data, size_t count, double *numbers)
{
    if (!dtype_computes_in_float(dtype)) {
        const Tensor run = {.dtype = dtype, .data = data};
        for (size_t index = 0; index < count; index++)
            numbers[index] = tensor_double_at(&run, index);
        return;
    }
    float buffer[FLOATS_AT_ONCE];
    for (size_t done = 0; done < count; done += FLOATS_AT_ONCE) {
        size_t length = count - done < FLOATS_AT_ONCE ? count - done : FLOATS_AT_ONCE;
        const UnalignedFloat *floats =
            floats_load(dtype, (const char *)data + done * dtype_size(dtype), length, buffer);
        for (size_t index = 0; index < length; index++)
            numbers[done + index] = floats[index];
    }
}

void doubles_store(Dtype dtype, const double *numbers, size_t count, void *data)
{
    if (!dtype_computes_in_float(dtype)) {
        for (size_t index = 0; index < count; index++)
            element_set_double(dtype, data, index, numbers[index]);
        return;
    }
    float buffer[FLOATS_AT_ONCE];
    for (size_t done = 0; done < count; done += FLOATS_AT_ONCE) {
        size_t length = count - done < FLOATS_AT_ONCE ? count - done : FLOATS_AT_ONCE;
        for (size_t index = 0; index < length; index++)
            buffer[index] = (float)numbers[done + index];
        floats_store(dtype, buffer, length, (char *)data + done * dtype_size(dtype));
    }
}

void ints_load(Dtype dtype, const void *data, size_t count, int64_t *numbers)
{
    const Tensor run = {.dtype = dtype, .data = data};
    if (dtype == DTYPE_INT64 && count > 0)
        memcpy(numbers, data, count * sizeof *numbers);
    else if (dtype == DTYPE_BOOL)
        for (size_t index = 0; index < count; index++)
            numbers[index] = ((const uint8_t *)data)[index] != 0;
    else
        for (size_t index = 0; index < count; index++)
            numbers[index] = tensor_int_at(&run, index);
}

void ints_store(Dtype dtype, const int64_t *numbers, size_t count, void *data)
{
    if (dtype == DTYPE_INT64 && count > 0)
        memcpy(data, numbers, count * sizeof *numbers);
    else if (dtype == DTYPE_BOOL)
        for (size_t index = 0; index < count; index++)
            ((uint8_t *)data)[index] = numbers[index] != 0;
    else
        for (size_t index = 0; index < count; index++)
            element_set_int(dtype, data, index, numbers[index]);
}
