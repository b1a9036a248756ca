/* Folds that wait until their bytes are wanted. */
#ifndef REGRAFT_OPS_RECIPE_H
#define REGRAFT_OPS_RECIPE_H

#include "optimizer/ops/call.h"

/* A call on constants, with the static types that inference gave its outputs. */
typedef struct Fold {
    const Call *call;
    const Tensor *const *inputs; /* those of the constants; NULL where omitted */
    uint32_t input_count;
    const Type *const *types;
    bool reads_weights; /* see `Recipe.is_of_weights` */
} Fold;

/* A lasting recipe for output `position`, which `result` describes. Its dims must last too. */
const Recipe *recipe_new(Worker *worker, const Fold *fold, uint32_t position, const Tensor *result);

/* The operand of a fold that is computed at once. A recipe that many such folds read keeps its
 * bytes, and they are returned in its place. */
const Tensor *recipe_operand(Worker *worker, const Tensor *operand);

/* Whether the fold is sure to succeed later, and cheap enough to repeat for every reader. */
bool recipe_suits(const Fold *fold, const Tensor *result);

#endif
