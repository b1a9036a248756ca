/* Evaluates the values of an instance. */
#include "optimizer/ops/infer/evaluate.h"
#include "optimizer/pattern/check/instance.h"

enum { MOST_NODES = 1024 };

typedef struct Run {
    const Builder *builder;
    const Tensor *inputs;
    const Tensor **known; /* by value, and then by draft */
} Run;

static const Tensor *run_value(const Run *run, Value value);

/* All the outputs of a call or a tuple. */
static const Tensor *run_node(const Run *run, const Node *node)
{
    Worker *worker = run->builder->worker;
    const Tensor **operands = SCRATCH(worker, const Tensor *, node->operand_count);
    for (uint32_t index = 0; index < node->operand_count; index++)
        if (node->operands[index] != NO_VALUE &&
            !(operands[index] = run_value(run, node->operands[index])))
            return NULL;
    if (node->kind == NODE_OUTPUT)
        return operands[0] + node->position;
    bool is_call = node->kind == NODE_CALL;
    Tensor *outputs =
        SCRATCH(worker, Tensor, is_call ? node->call->output_count : node->operand_count);
    for (uint32_t index = 0; !is_call && index < node->operand_count; index++)
        outputs[index] = *operands[index];
    return !is_call || evaluate_call(worker, node->call, operands, node->operand_count,
                                     LARGEST_RESULT, outputs)
               ? outputs
               : NULL;
}

static const Tensor *run_value(const Run *run, Value value)
{
    const Builder *builder = run->builder;
    const Node *node = builder_node(builder, value);
    if (node->kind == NODE_PARAMETER)
        return &run->inputs[node->position];
    if (node->kind == NODE_CONSTANT) {
        Tensor *loaded = SCRATCH(builder->worker, Tensor, 1);
        *loaded = tensor_loaded(builder->worker, &node->constant->tensor);
        return loaded;
    }
    const Tensor **known =
        &run->known[value_is_draft(value) ? builder->graph->count + (value - FIRST_DRAFT) : value];
    if (!*known)
        *known = run_node(run, node);
    return *known;
}

const Tensor *instance_run(const Builder *builder, const Tensor *inputs, Value value)
{
    uint32_t count = builder->graph->count + builder->count;
    if (count > MOST_NODES) /* which also bounds the recursion */
        return NULL;
    return run_value(&(Run){builder, inputs, SCRATCH(builder->worker, const Tensor *, count)},
                     value);
}
