#include <criterion/criterion.h>

#include "optimizer/ops/arrays/convert.h"

enum { HALVES = 1 << 16 };

Test(convert, vectors_widen_every_half_as_the_portable_code_does)
{
    static uint16_t halves[HALVES];
    static float widened[HALVES];
    static float expected[HALVES];
    for (size_t index = 0; index < HALVES; index++) {
        halves[index] = (uint16_t)index;
        expected[index] = float_from_half(halves[index]);
    }
    floats_load(DTYPE_FLOAT16, halves, HALVES, widened);
    cr_assert_arr_eq((const void *)widened, (const void *)expected, sizeof expected);
}

Test(convert, vectors_narrow_as_the_portable_code_does)
{
    static uint32_t floats[HALVES];
    static uint16_t narrowed[HALVES];
    static uint16_t expected[HALVES];
    const uint32_t low_bits[] = {0, 1, 0xFFF, 0x1000, 0x1001, 0x3000, 0xF000, 0xFFFF};
    for (size_t low = 0; low < COUNT_OF(low_bits); low++) {
        for (uint32_t index = 0; index < HALVES; index++) {
            floats[index] = index << 16 | low_bits[low];
            expected[index] = half_from_float(((const UnalignedFloat *)floats)[index]);
        }
        floats_store(DTYPE_FLOAT16, (const UnalignedFloat *)floats, HALVES, narrowed);
        cr_assert_arr_eq(narrowed, expected, sizeof expected);
    }
}
