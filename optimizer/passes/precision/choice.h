/* Which operands and outputs are converted.
 *
 * A unit is converted as a whole, or not at all. Each node is one, and so is each input and each
 * result of a scope. Units that must agree are joined: a loop's state from its first value to its
 * last, or all that touches a sequence, which cannot be cast. */
#ifndef REGRAFT_PASSES_PRECISION_CHOICE_H
#define REGRAFT_PASSES_PRECISION_CHOICE_H

#include "optimizer/passes/precision/conversion.h"

typedef struct Choice Choice;

Choice *choice_new(Worker *worker, Conversion *conversion);
void choice_free(Choice *choice);

/* Each is false of what has another dtype than `Conversion.from`. A constant or a Cast is never
 * converted itself, since it can be had in both dtypes at no cost. */
bool converts_operand(const Choice *choice, Value reader, uint32_t position);
bool converts_output(const Choice *choice, Value call, uint32_t position);
bool converts_value(const Choice *choice, Value value);

/* For the declarations of a scope. These do not look at dtypes. */
bool converts_input(const Choice *choice, uint32_t scope, uint32_t position);
bool converts_result(const Choice *choice, uint32_t scope, uint32_t position);

/* For the summary: whether the node has a choice to make, and why it is not converted. */
bool computes_floats(const Choice *choice, Value call);
Reason reason_to_stay(const Choice *choice, Value call);

/* tally.c: counts in `conversion` what is converted and what stays. The graph is still unchanged.
 */
void tally_choice(Worker *worker, const Choice *choice, Conversion *conversion);

static inline bool node_casts(const Node *node)
{
    const Op *op = node->kind == NODE_CALL ? node->call->op : NULL;
    return op && op->typed_by && op->magnitude == MAGNITUDE_CAST && node->operand_count == 1;
}

/* The type, which is not a tuple, with its tensors in another dtype. */
const Type *type_converted(Worker *worker, const Type *type, Dtype dtype);

#endif
