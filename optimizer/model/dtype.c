#include "optimizer/model/dtype.h"

#include <float.h>
#include <math.h>

static const DtypeFacts facts[DTYPE_COUNT] = {
    [DTYPE_UNKNOWN] = {"undefined", 0, CLASS_OTHER},
    [DTYPE_FLOAT] = {"float", 32, CLASS_FLOAT},
    [DTYPE_UINT8] = {"uint8", 8, CLASS_UNSIGNED},
    [DTYPE_INT8] = {"int8", 8, CLASS_SIGNED},
    [DTYPE_UINT16] = {"uint16", 16, CLASS_UNSIGNED},
    [DTYPE_INT16] = {"int16", 16, CLASS_SIGNED},
    [DTYPE_INT32] = {"int32", 32, CLASS_SIGNED},
    [DTYPE_INT64] = {"int64", 64, CLASS_SIGNED},
    [DTYPE_STRING] = {"string", 0, CLASS_OTHER},
    [DTYPE_BOOL] = {"bool", 8, CLASS_BOOL},
    [DTYPE_FLOAT16] = {"float16", 16, CLASS_FLOAT},
    [DTYPE_DOUBLE] = {"double", 64, CLASS_FLOAT},
    [DTYPE_UINT32] = {"uint32", 32, CLASS_UNSIGNED},
    [DTYPE_UINT64] = {"uint64", 64, CLASS_UNSIGNED},
    [DTYPE_COMPLEX64] = {"complex64", 64, CLASS_OTHER},
    [DTYPE_COMPLEX128] = {"complex128", 128, CLASS_OTHER},
    [DTYPE_BFLOAT16] = {"bfloat16", 16, CLASS_FLOAT},
    [DTYPE_FLOAT8E4M3FN] = {"float8e4m3fn", 8, CLASS_OTHER},
    [DTYPE_FLOAT8E4M3FNUZ] = {"float8e4m3fnuz", 8, CLASS_OTHER},
    [DTYPE_FLOAT8E5M2] = {"float8e5m2", 8, CLASS_OTHER},
    [DTYPE_FLOAT8E5M2FNUZ] = {"float8e5m2fnuz", 8, CLASS_OTHER},
    [DTYPE_UINT4] = {"uint4", 4, CLASS_OTHER},
    [DTYPE_INT4] = {"int4", 4, CLASS_OTHER},
    [DTYPE_FLOAT4E2M1] = {"float4e2m1", 4, CLASS_OTHER},
    [DTYPE_FLOAT8E8M0] = {"float8e8m0", 8, CLASS_OTHER},
    [DTYPE_UINT2] = {"uint2", 2, CLASS_OTHER},
    [DTYPE_INT2] = {"int2", 2, CLASS_OTHER},
    [DTYPE_FLOAT6E2M3] = {"float6e2m3", 6, CLASS_OTHER},
    [DTYPE_FLOAT6E3M2] = {"float6e3m2", 6, CLASS_OTHER},
};

const DtypeFacts *dtype_facts(Dtype dtype)
{
    return &facts[dtype > 0 && dtype < DTYPE_COUNT ? dtype : DTYPE_UNKNOWN];
}

Dtype dtype_named(Str name)
{
    for (Dtype dtype = 1; dtype < DTYPE_COUNT; dtype++)
        if (str_is(name, facts[dtype].name))
            return dtype;
    return DTYPE_UNKNOWN;
}

double dtype_largest(Dtype dtype)
{
    switch (dtype) {
    case DTYPE_FLOAT16:
        return 0x1.FFCp15;
    case DTYPE_BFLOAT16:
        return 0x1.FEp127;
    case DTYPE_FLOAT:
        return FLT_MAX;
    default:
        return dtype == DTYPE_DOUBLE ? DBL_MAX : INFINITY;
    }
}

/* A NaN is made quiet and keeps its leading bits, as in the processors that convert half floats. */
enum {
    QUIET_NAN = 0x400000,
    FLOAT_INFINITY = 0x7F800000,
    HALF_INFINITY = 0x7C00,
    EXPONENT_GAP = (127 - 15) << 23
};

float float_from_half(uint16_t half)
{
    uint32_t magnitude = half & 0x7FFFU;
    FloatBits wide = {.bits = (magnitude << 13) + EXPONENT_GAP};
    if (magnitude >= HALF_INFINITY)
        wide.bits |= FLOAT_INFINITY | (magnitude > HALF_INFINITY ? QUIET_NAN : 0);
    else if (magnitude < 0x400)
        wide.number = (float)magnitude * 0x1p-24F;
    wide.bits |= (half & 0x8000U) << 16;
    return wide.number;
}

uint16_t half_from_float(float number)
{
    FloatBits wide = {number};
    uint32_t sign = wide.bits >> 16 & 0x8000U;
    wide.bits &= 0x7FFFFFFFU;
    if (wide.bits > FLOAT_INFINITY)
        return (uint16_t)(sign | 0x7E00U | (wide.bits >> 13 & 0x3FFU));
    if (wide.number >= 65520.0F)
        return (uint16_t)(sign | HALF_INFINITY);
    if (wide.number < 0x1p-14F) { /* adding a half leaves the rounded subnormal in the low bits */
        wide.number += 0.5F;
        return (uint16_t)(sign | (wide.bits & 0x7FFU));
    }
    return (uint16_t)(sign | (wide.bits - EXPONENT_GAP + 0xFFFU + (wide.bits >> 13 & 1)) >> 13);
}
