/* Element types: one table of their facts, and conversions for those that C lacks. */
#ifndef REGRAFT_MODEL_DTYPE_H
#define REGRAFT_MODEL_DTYPE_H

#include "optimizer/model/str.h"

/* ONNX's codes. A file may hold higher ones, whose data passes through as bytes. */
typedef int32_t Dtype;
enum {
    DTYPE_UNKNOWN,
    DTYPE_FLOAT,
    DTYPE_UINT8,
    DTYPE_INT8,
    DTYPE_UINT16,
    DTYPE_INT16,
    DTYPE_INT32,
    DTYPE_INT64,
    DTYPE_STRING,
    DTYPE_BOOL,
    DTYPE_FLOAT16,
    DTYPE_DOUBLE,
    DTYPE_UINT32,
    DTYPE_UINT64,
    DTYPE_COMPLEX64,
    DTYPE_COMPLEX128,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT8E4M3FN,
    DTYPE_FLOAT8E4M3FNUZ,
    DTYPE_FLOAT8E5M2,
    DTYPE_FLOAT8E5M2FNUZ,
    DTYPE_UINT4,
    DTYPE_INT4,
    DTYPE_FLOAT4E2M1,
    DTYPE_FLOAT8E8M0,
    DTYPE_UINT2,
    DTYPE_INT2,
    DTYPE_FLOAT6E2M3,
    DTYPE_FLOAT6E3M2,
    DTYPE_COUNT
};

/* How Regraft computes with a type. It only carries CLASS_OTHER. */
typedef enum DtypeClass {
    CLASS_OTHER,
    CLASS_BOOL,
    CLASS_SIGNED,   /* 8 to 64 bits */
    CLASS_UNSIGNED, /* 8 to 64 bits */
    CLASS_FLOAT     /* float, double, float16, bfloat16 */
} DtypeClass;

typedef struct DtypeFacts {
    const char *name; /* as in ONNX text */
    uint8_t bits;     /* 0 for strings and unknown codes */
    DtypeClass class_;
} DtypeFacts;

/* Unknown codes get the facts of DTYPE_UNKNOWN. */
const DtypeFacts *dtype_facts(Dtype dtype);

/* DTYPE_UNKNOWN if no type has that name. */
Dtype dtype_named(Str name);

/* Bytes to an element; 0 unless that is a whole number. */
static inline size_t dtype_size(Dtype dtype)
{
    return dtype_facts(dtype)->bits / 8U;
}

static inline bool dtype_is_float(Dtype dtype)
{
    return dtype_facts(dtype)->class_ == CLASS_FLOAT;
}

static inline bool dtype_is_integer(Dtype dtype)
{
    DtypeClass class_ = dtype_facts(dtype)->class_;
    return class_ == CLASS_SIGNED || class_ == CLASS_UNSIGNED;
}

/* An integer or a bool. */
static inline bool dtype_is_whole(Dtype dtype)
{
    return dtype == DTYPE_BOOL || dtype_is_integer(dtype);
}

/* The largest finite number of a dtype of CLASS_FLOAT; infinity for any other. */
double dtype_largest(Dtype dtype);

typedef union FloatBits {
    float number;
    uint32_t bits;
} FloatBits;

/* Narrowing rounds to nearest, ties to even. */
float float_from_half(uint16_t half);
uint16_t half_from_float(float number);

static inline float float_from_bfloat(uint16_t bfloat)
{
    return (FloatBits){.bits = (uint32_t)bfloat << 16}.number;
}

static inline uint16_t bfloat_from_float(float number)
{
    uint32_t bits = (FloatBits){number}.bits;
    uint32_t quiet_nan = bits | 0x400000U;
    uint32_t rounded = bits + 0x7FFFU + (bits >> 16 & 1);
    return (uint16_t)(((bits & 0x7FFFFFFFU) > 0x7F800000U ? quiet_nan : rounded) >> 16);
}

#endif
