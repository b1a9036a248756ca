/* A model's own functions, as ops: which one a call means, whether it is pure, and its types. */
#ifndef REGRAFT_OPS_INFER_FUNCTION_H
#define REGRAFT_OPS_INFER_FUNCTION_H

#include "optimizer/ops/infer/failure.h"

/* Functions that call each other twice over double their weight at each level. Inference gives up
 * on a call that is heavier than this. */
enum { HEAVIEST_CALL = 1 << 16 };

struct LocalFunction {
    const FunctionRecord *record;
    uint32_t index; /* in the model */
    Dialect dialect;
    bool pure;
    uint32_t height; /* the most graphs and calls that nest in it, itself included; 0 until known */
    uint64_t weight; /* nodes that inferring one call of it visits, at most */
};

typedef struct FunctionSet {
    const Table *index;
    const FunctionRecord *records;
    LocalFunction *functions;
} FunctionSet;

/* Surveys the model's functions, and makes `dialect`, which is the main graph's, know them. Fails
 * if one is defined twice, or calls itself. */
const LocalFunction *functions_survey(Worker *worker, const Model *model, Dialect *dialect);

/* The function that a node calls, or NULL. */
const LocalFunction *function_find(const Dialect *dialect, const OpRecord *record);

/* Infers the outputs of a call by following the function's nodes with the types of its operands. */
void function_infer(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count,
                    const Type **outputs);

/* The worst `call_failure` among the function's nodes. */
Failure function_failure(Worker *worker, const Call *call, const Type *const *inputs,
                         uint32_t count);

#endif
