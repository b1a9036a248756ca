/* Rounding blocks of floats to whole multiples of one scale each.
 *
 * A strip is LANES blocks side by side: row `k` holds element `k` of each. So every sum runs down a
 * column, in one order whatever the width of the processor's vectors. */
#ifndef REGRAFT_OPS_ARRAYS_BLOCKS_H
#define REGRAFT_OPS_ARRAYS_BLOCKS_H

#include "optimizer/model/tensor.h"

enum { LANES = 64 };

typedef struct Strip {
    size_t rows;
    float *numbers; /* finite */
    int8_t *codes;  /* laid out like those */
    float scales[LANES];
} Strip;

/* Sets the scales, which `dtype` holds exactly, and the signed codes of 4 or 8 bits. A code times
 * its scale is finite in `dtype`. */
void strip_quantize(Strip *strip, uint32_t bits, Dtype dtype);

/* Packs `count` codes of 4 bits in place, the first of each pair in the low half of a byte, and
 * leaves those of 8 bits where they are. Unless `is_signed`, half their range is added. `codes` has
 * room for an even count. */
void codes_pack(int8_t *codes, size_t count, uint32_t bits, bool is_signed);

#endif
