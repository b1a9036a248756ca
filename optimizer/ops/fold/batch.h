/* Evaluating elementwise ops a batch of elements at a time, so that every temporary stays in the
 * first-level cache. */
#ifndef REGRAFT_OPS_FOLD_BATCH_H
#define REGRAFT_OPS_FOLD_BATCH_H

#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/infer/evaluate.h"

enum { BATCH = 512 };

typedef struct BatchOperand BatchOperand;

/* What `Op.compute_batch` is given: a run of at most BATCH elements of the result. No operand or
 * result is of CLASS_OTHER, and the op must not refuse a result of CLASS_FLOAT. */
struct Batch {
    const Call *call;
    const Tensor *const *inputs; /* for their dtypes; NULL where omitted */
    uint32_t input_count;
    Dtype dtype; /* of the result */
    size_t count;
    void *into;

    const BatchOperand *operands;
    size_t first; /* where this batch starts in the result */
};

/* An operand's elements for this batch, broadcast, at any alignment. `buffer` may be used to hold
 * them: it has room for BATCH elements. */
const void *batch_elements(const Batch *batch, uint32_t position, void *buffer);

/* The same, converted as convert.h does it. */
const UnalignedFloat *batch_floats(const Batch *batch, uint32_t position, float *buffer);
void batch_doubles(const Batch *batch, uint32_t position, double *numbers);
void batch_ints(const Batch *batch, uint32_t position, int64_t *numbers);

/* Truncates doubles into a result of an integer dtype. False if one is out of range. */
bool batch_store_truncated(const Batch *batch, const double *numbers);

/* Whether `batches_compute` can take these tensors. */
bool batches_accept(const Tensor *const *inputs, uint32_t count, const Tensor *result);

/* Computes the elements of `result`, of which only the dtype and dims are read. */
bool batches_compute(Worker *worker, const Call *call, const Tensor *const *inputs, uint32_t count,
                     const Tensor *result, void *into);

/* The `Op.evaluate` of every op that has `Op.compute_batch`. */
bool evaluate_batches(Evaluation *evaluation);

#endif
