/* Folds that wait until their bytes are wanted. */
#ifndef REGRAFT_OPS_FOLD_DEFERRED_H
#define REGRAFT_OPS_FOLD_DEFERRED_H

#include "optimizer/ops/call.h"

/* A call on constants, with the static types that inference gave its outputs. */
typedef struct Fold {
    const Call *call;
    const Tensor *const *inputs; /* those of the constants; NULL where omitted */
    uint32_t input_count;
    const Type *const *types;
    bool reads_weights; /* see `Deferred.is_of_weights` */
} Fold;

/* A lasting deferred fold for output `position`, which `result` describes. Its dims must last too.
 */
const Deferred *fold_defer(Worker *worker, const Fold *fold, uint32_t position,
                           const Tensor *result);

/* The operand of a fold that is computed at once. A deferred fold that many such folds read keeps
 * its bytes, and they are returned in its place. */
const Tensor *fold_operand(Worker *worker, const Tensor *operand);

/* The tensor or, while a deferred fold only moves its elements there, that fold's first operand. */
const Tensor *fold_source(const Tensor *tensor);

/* Whether the fold is sure to succeed later, and cheap enough to repeat for every reader. */
bool fold_can_wait(const Fold *fold, const Tensor *result);

enum { LEAST_BAND = 4096 }; /* elements */

/* How an op computes its result a band at a time. A band is a run of the result's bytes. */
struct Bands {
    size_t (*size)(const Fold *fold, const Tensor *result); /* of one band, in bytes */

    /* As `Deferred.compute`. It gets its operands from `operand_load` or `operand_take`. */
    void (*compute)(Worker *worker, const Fold *fold, const Tensor *result, size_t offset,
                    size_t size, void *into);

    /* Each band takes a little from all over the first operand. Without this, `compute` calls
     * `loaded_release` on what it has read. */
    bool reads_across;
};

/* Some bytes of an operand, with the dtype and dims of the whole. */
typedef struct Loaded {
    Tensor tensor;
    void *block; /* for `block_free`; NULL unless they were too many for scratch memory */
} Loaded;

Loaded operand_load(Worker *worker, const Tensor *operand, size_t offset, size_t size);

/* The same for bytes that no other band needs. Reading those costs less than mapping them. */
Loaded operand_take(Worker *worker, const Tensor *operand, size_t offset, size_t size);

void loaded_release(const Loaded *loaded);

/* Whether the first operand is read whole, into the cache, before the bands are computed. */
bool fold_preloads(const Fold *fold);

#endif
