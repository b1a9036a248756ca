/* What follows for one node from its operands: its type and its hash. */
#include "optimizer/graph/state.h"
#include "optimizer/model/declared.h"
#include "optimizer/ops/infer/infer.h"

enum { FEW_OPERANDS = 8 };

static const Type *infer_parameter(Worker *worker, const Graph *graph, const Node *node,
                                   const Type *operand)
{
    const Scope *scope = &graph->scopes[node->scope];
    const TypeRecord *declared = scope->record->inputs[node->position].type;
    /* An input with an initializer may take no operand, so positions would not correspond. */
    if (scope->owner && scope->owner->op && scope->owner->op->infer_parameter &&
        !scope->has_defaults)
        return scope->owner->op->infer_parameter(worker, scope->owner, node->position,
                                                 scope->record->input_count, operand, declared);
    return node->scope == 0 ? type_of_input(worker, graph->dim_names, declared)
                            : type_from_record(worker, declared, TRUST_DTYPE);
}

const Type *node_infer(Worker *worker, const Graph *graph, const Node *node,
                       const Type *const *operands)
{
    const Scope *scope = &graph->scopes[node->scope];
    switch (node->kind) {
    case NODE_CALL:
        return infer_call(worker, node->call, operands, node->operand_count);
    case NODE_CONSTANT:
        return node->constant->type;
    case NODE_PARAMETER:
        return infer_parameter(worker, graph, node, operands[0]);
    case NODE_OUTPUT:
        return (int32_t)node->position < operands[0]->length ? operands[0]->items[node->position]
                                                             : &type_unknown;
    case NODE_TUPLE: {
        const Type *type =
            type_container(worker, TYPE_TUPLE, NULL, (int32_t)node->operand_count, operands);
        return scope->owner ? type_outside(worker, type, scope->depth - 1) : type;
    }
    default:
        return node->type;
    }
}

const Type *node_infer_in(Worker *worker, const Graph *graph, const Node *node)
{
    const Type *few[FEW_OPERANDS];
    few[0] = NULL;
    ScratchMark mark = scratch_mark(worker);
    bool many = node->operand_count > FEW_OPERANDS;
    const Type **types = many ? SCRATCH(worker, const Type *, node->operand_count) : few;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        Value operand = node->operands[index];
        types[index] = operand == NO_VALUE ? NULL : graph->nodes[operand].type;
    }
    const Type *type = node_infer(worker, graph, node, types);
    if (many)
        scratch_reset(worker, mark);
    return type;
}

Hash node_hash(const Node *node, const Hash *hashes)
{
    Hash parts[FEW_OPERANDS];
    parts[0] = node->kind == NODE_CALL       ? node->call->hash
               : node->kind == NODE_CONSTANT ? node->constant->hash
                                             : (Hash){node->position, NODE_OUTPUT};
    parts[0].high ^= (uint64_t)node->scope << 8; /* no node is merged with one of another scope */
    size_t used = 1;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        if (used == FEW_OPERANDS) {
            parts[0] = hash_few(parts, used);
            used = 1;
        }
        Value operand = node->operands[index];
        parts[used++] = operand == NO_VALUE ? (Hash){0} : hashes[operand];
    }
    if (node_commutes(node) && hash_less(parts[2], parts[1])) {
        Hash first = parts[1];
        parts[1] = parts[2];
        parts[2] = first;
    }
    return hash_few(parts, used);
}
