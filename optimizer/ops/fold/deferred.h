/* Folds that wait until their bytes are wanted. */
#ifndef REGRAFT_OPS_FOLD_DEFERRED_H
#define REGRAFT_OPS_FOLD_DEFERRED_H

#include "optimizer/ops/call.h"

/* One output of a call on constants, with the static types that inference gave all outputs. */
typedef struct Fold {
    const Call *call;
    const Tensor *const *inputs; /* those of the constants; NULL where omitted */
    uint32_t input_count;
    const Type *const *types;
    bool reads_weights; /* see `Deferred.is_of_weights` */
    uint32_t position;  /* of the output */
} Fold;

typedef struct DeferredFold {
    Deferred deferred;
    Fold fold;
    Tensor result;           /* under its own dims; a reshaped one shares `deferred` */
    const BoxMethods *boxes; /* NULL if it is computed whole */
    const int64_t *pitches;  /* with `boxes`; see `tensor_pitches` */
    Tiling tiling;
    const int64_t *tile; /* the shape of that one's tiles */
    uint32_t depth;
    double work;                /* bytes that it and the deferred folds beneath it compute */
    atomic_uint reads;          /* by folds that are computed at once */
    _Atomic(const void *) kept; /* its bytes, once those are many */
} DeferredFold;

/* A lasting deferred fold, which `result` describes. Its dims must last too. */
const Deferred *fold_defer(Worker *worker, const Fold *fold, const Tensor *result);

/* NULL unless the tensor is there and a fold computes it. */
DeferredFold *fold_behind(const Tensor *tensor);

/* Whether to get any of its bytes means to compute all. */
bool is_computed_whole(const Tensor *tensor);

/* The operand of a fold that is computed at once. A deferred fold that many such folds read keeps
 * its bytes, and they are returned in its place. */
const Tensor *fold_operand(Worker *worker, const Tensor *operand);

/* Whether the fold is sure to succeed later, and cheap enough to repeat for every reader. */
bool fold_can_wait(const Fold *fold, const Tensor *result);

/* Computes a result now, in scratch memory, from only those boxes of large operands that it needs.
 * False if the fold is not of that kind. */
bool fold_from_boxes(Worker *worker, const Fold *fold, Tensor *result);

#endif
