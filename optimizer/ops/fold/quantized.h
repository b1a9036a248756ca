/* A quantized matrix, as two deferred tensors that are computed together: its codes and its scales.
 */
#ifndef REGRAFT_OPS_FOLD_QUANTIZED_H
#define REGRAFT_OPS_FOLD_QUANTIZED_H

#include "optimizer/model/tensor.h"

typedef struct Quantization {
    Tensor matrix;   /* of rank 2, finite and not empty; the scales have its dtype */
    uint32_t axis;   /* the one that its blocks lie along */
    uint32_t bits;   /* 4 or 8 */
    int64_t block;   /* elements that share a scale; the last block may be shorter */
    bool transposes; /* the codes and the scales are those of its transpose */
    bool is_padded;  /* as MatMulNBits has it: codes are unsigned, and fill the last block */
} Quantization;

typedef struct Quantized {
    const Deferred *codes, *scales;
} Quantized;

/* The matrix and its dims must last. */
Quantized quantization_defer(Worker *worker, const Quantization *quantization);

/* The norm of the error over the norm of the matrix: of all of it, or of a sample of its blocks. */
double quantization_error(Worker *worker, const Quantization *quantization, bool is_sampled);

#endif
