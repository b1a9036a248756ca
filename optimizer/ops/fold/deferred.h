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

/* Whether the fold is sure to succeed later, and cheap enough to repeat for every reader. */
bool fold_can_wait(const Fold *fold, const Tensor *result);

#endif
