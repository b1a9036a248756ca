/* Between a node as its opset spells it and the newest form, which is all that the optimizer sees:
 * attributes that later became operands are operands, and a Constant node is a constant. */
#ifndef REGRAFT_OPS_FORM_H
#define REGRAFT_OPS_FORM_H

#include "optimizer/ops/call.h"

/* No attribute has become an operand at this position or a later one. */
enum { IMPLIED_POSITIONS = 4 };

typedef struct Form {
    const Call *call; /* NULL if the node is a constant */
    const Constant *constant;
    const Constant *implied[IMPLIED_POSITIONS]; /* operands that attributes stand for */
    uint32_t implied_end;                       /* one past the last of them */
} Form;

/* A float attribute becomes a scalar of dtype float; see `form_operand`. Unless the record is
 * `temporary`, its attributes outlive the job. */
Form form_read(Worker *worker, const Dialect *dialect, const OpRecord *record,
               uint32_t output_count, bool temporary);

/* Omitted inputs and outputs at the end of a node's lists say nothing, unless the op needs or
 * counts them, or is unknown. These count what remains. */
uint32_t form_input_count(const Call *call, const NodeRecord *node);
uint32_t form_output_count(const Dialect *dialect, const NodeRecord *node);

/* The constant that the operand at `position` must be in a graph: one that came from a float
 * attribute takes the dtype of the first operand. */
const Constant *form_operand(Worker *worker, const Call *call, uint32_t position,
                             const Constant *constant, Dtype first_dtype);

/* Whether an attribute of the opset can stand for this operand. */
bool form_can_imply(const Op *op, int64_t opset, uint32_t position, const Type *operand);

/* What an omitted upper bound of Clip stands for: the largest finite number, which before opset 11
 * is a float's whatever the dtype. */
double omitted_clip_bound(int64_t opset, Dtype dtype);

/* The record as the call's opset spells it. `constants` has an entry for each operand, NULL unless
 * it is a constant. The operands from `call->first_implied` on have become attributes. */
const OpRecord *form_write(Worker *worker, const Call *call, const Constant *const *constants,
                           uint32_t count);

/* The opset that Identity needs for this type; 0 if no opset is better than another. */
int64_t form_first_copy(const Type *type);

/* The record of a node that passes on a value of this type; NULL if the opset has none. */
const OpRecord *form_of_copy(const Dialect *dialect, const Type *type);

/* Whether the opset's Constant op can hold this dtype. */
bool form_has_constant(const Dialect *dialect, Dtype dtype);

bool form_is_constant(const OpRecord *record);

/* A Constant node's record. */
const OpRecord *form_of_constant(Worker *worker, const Constant *constant);

#endif
