#include "optimizer/graph/builder.h"

#include "optimizer/graph/state.h"
#include "optimizer/ops/changes.h"
#include "optimizer/ops/infer/infer.h"

static Value add_draft(Builder *builder, Node node, const Value *operands)
{
    Worker *worker = builder->worker;
    if (builder->count == builder->capacity) {
        builder->capacity = builder->capacity * 2 + 8;
        Node **grown = SCRATCH(worker, Node *, builder->capacity);
        if (builder->count > 0)
            memcpy(grown, builder->drafts, builder->count * sizeof(Node *));
        builder->drafts = grown;
    }
    node.scope = builder->scope;
    node.operands = SCRATCH(worker, Value, node.operand_count);
    for (uint32_t index = 0; index < node.operand_count; index++)
        node.operands[index] = operands[index];
    Node *draft = SCRATCH(worker, Node, 1);
    *draft = node;
    builder->drafts[builder->count] = draft;
    return FIRST_DRAFT + builder->count++;
}

/* The values' types in scratch memory, or NULL if one of the values was refused. */
static const Type **types_of(Builder *builder, const Value *values, uint32_t count)
{
    const Type **types = SCRATCH(builder->worker, const Type *, count);
    for (uint32_t index = 0; index < count; index++) {
        if (values[index] == REFUSED)
            return NULL;
        types[index] =
            values[index] == NO_VALUE ? NULL : builder_node(builder, values[index])->type;
    }
    return types;
}

static bool runs_on_cpu(Builder *builder, const Node *node)
{
    if (node->kind != NODE_CALL || !node->call->op)
        return true;
    const Type **types = types_of(builder, node->operands, node->operand_count);
    return call_runs_on_cpu(node->call, types, node_input_count(node), node->type);
}

/* Whether a node at or near the root shows that ONNX Runtime could not run the original on a CPU,
 * as with most models in bfloat16. A rewrite then has nothing to spoil. */
static bool never_ran_on_cpu(Builder *builder, const Node *root)
{
    const Node *near[64] = {root};
    for (uint32_t next = 0, count = 1; next < count; next++) {
        const Node *node = near[next];
        if (!runs_on_cpu(builder, node))
            return true;
        for (uint32_t at = 0; at < node->operand_count && count < COUNT_OF(near); at++)
            if (node->operands[at] != NO_VALUE)
                near[count++] = builder_node(builder, node->operands[at]);
    }
    return false;
}

/* The one test of whether a new node may be in a model. */
static bool is_allowed(Builder *builder, const Node *node, const Type *const *types)
{
    const Call *call = node->call;
    uint32_t count = node->operand_count;
    if (call_misfit(call, call->opset, types, count, node->type).kind != FITS)
        return false;
    /* A rule for an op that is still of a later opset does not expect this limit. */
    const Node *root = builder->portable_root;
    if (call->opset < 11 && !call->op->domain && root && root->kind == NODE_CALL &&
        root->call->opset >= 11 && has_negative_axis(&(TypedCall){call, types, count, node->type}))
        return false;
    /* Runtimes read a function's nodes under the model's opset, should it import another. */
    int64_t outer = opsets_version(builder->graph->scopes[0].dialect->opsets, call->record.domain);
    if (outer > 0 && outer != call->opset && op_schema(call->op, outer).since != call->schema.since)
        return false;
    return !builder->portable_root || call_runs_on_cpu(call, types, count, node->type) ||
           never_ran_on_cpu(builder, builder->portable_root);
}

/* Adds a node whose type is inferred, or the constant that the type says it is. */
static Value add_typed(Builder *builder, Node node, const Value *operands, const Type *const *types)
{
    node.scope = builder->scope;
    node.type = node_infer(builder->worker, builder->graph, &node, types);
    if (node.type->constant && builder->graph->options.fold)
        return build_constant(builder, node.type->constant);
    if (node.kind == NODE_CALL && node.call->op && !is_allowed(builder, &node, types))
        return REFUSED;
    return add_draft(builder, node, operands);
}

Value build_constant(Builder *builder, const Constant *constant)
{
    return add_draft(
        builder, (Node){.constant = constant, .type = constant->type, .kind = NODE_CONSTANT}, NULL);
}

Value build_call(Builder *builder, const Call *call, const Value *operands, uint32_t count)
{
    while (count > 0 && operands[count - 1] == NO_VALUE)
        count--;
    const Type **types = types_of(builder, operands, count);
    if (!types || call->body_count > 0)
        return REFUSED;
    bool is_standard = call->record.domain.size == 0 && !call->function;
    if (call->op ? !call_accepts(call, types, count) : is_standard)
        return REFUSED;
    return add_typed(builder, (Node){.call = call, .operand_count = count}, operands, types);
}

Value build_op(Builder *builder, const char *name, const Value *operands, uint32_t count,
               const Attribute *attributes, uint32_t attribute_count)
{
    OpRecord record = {
        .type = str_of(name), .attributes = attributes, .attribute_count = attribute_count};
    return build_call(builder, call_intern(builder->worker, builder_dialect(builder), &record, 1),
                      operands, count);
}

Value build_output(Builder *builder, Value call, uint32_t position)
{
    if (call == REFUSED)
        return REFUSED;
    const Node *node = builder_node(builder, call);
    if (node->type->kind != TYPE_TUPLE)
        return position == 0 ? call : REFUSED;
    if ((int32_t)position >= node->type->length)
        return REFUSED;
    return add_typed(builder, (Node){.position = position, .operand_count = 1, .kind = NODE_OUTPUT},
                     &call, &node->type);
}

Value build_tuple(Builder *builder, const Value *values, uint32_t count)
{
    const Type **types = types_of(builder, values, count);
    for (uint32_t index = 0; types && index < count; index++)
        if (!types[index])
            return REFUSED;
    if (!types)
        return REFUSED;
    const Type *type = type_container(builder->worker, TYPE_TUPLE, NULL, (int32_t)count, types);
    return add_draft(builder, (Node){.type = type, .operand_count = count, .kind = NODE_TUPLE},
                     values);
}

Value build_copy(Builder *builder, Value root)
{
    Node copy = *builder_node(builder, root);
    if (copy.kind == NODE_PARAMETER || copy.kind == NODE_STORED || copy.kind == NODE_TUPLE)
        return REFUSED;
    copy.uses = copy.origin = 0;
    return add_draft(builder, copy, copy.operands);
}
