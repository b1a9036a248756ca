#include "optimizer/graph/compare/digest.h"

#include "optimizer/graph/state.h"
#include "optimizer/model/attribute.h"
#include "optimizer/model/handle.h"
#include "optimizer/ops/infer/function.h"
#include "parallel/regions.h"
#include "regraft/compare.h"

#include <inttypes.h>
#include <stdio.h>

/* Path weights are numbers modulo this prime. */
#define PRIME ((((uint64_t)1) << 61) - 1)

typedef struct Digesting {
    Worker *worker;
    const Graph *graph;
    bool stable;
    Hash *labels;      /* for each node, of the node alone */
    uint64_t *weights; /* see `weigh_paths` */
    LIST(Value) large; /* constants whose bytes are still to be hashed */
} Digesting;

Inputs real_inputs(Worker *worker, const Graph *graph)
{
    const Scope *scope = &graph->scopes[0];
    Inputs inputs = {NEW(worker, uint32_t, scope->record->input_count), 0};
    for (uint32_t position = 0; position < scope->record->input_count; position++)
        if (scope->parameters[position] != NO_VALUE)
            inputs.positions[inputs.count++] = position;
    return inputs;
}

/* The declared types of a scope's inputs and outputs, and the inputs' default values. */
static Hash interface_hash(Worker *worker, const Graph *graph, uint32_t index)
{
    const Scope *scope = &graph->scopes[index];
    Hash hash = {scope->record->output_count, 0};
    for (uint32_t position = 0; position < scope->record->input_count; position++) {
        if (index == 0 && scope->parameters[position] == NO_VALUE)
            continue;
        hash = hash_join(hash, type_record_hash(scope->record->inputs[position].type));
        if (scope->defaults[position])
            hash = hash_join(hash, tensor_hash(worker, &scope->defaults[position]->tensor));
    }
    for (uint32_t position = 0; position < scope->record->output_count; position++)
        hash = hash_join(hash, type_record_hash(scope->record->outputs[position].type));
    return hash;
}

static Hash constant_label(Worker *worker, const Digesting *digesting, const Constant *constant)
{
    if (digesting->stable)
        return constant_hash(worker, constant);
    return constant_computed(worker, constant)->hash;
}

static Hash label_of(Worker *worker, const Digesting *digesting, const Node *node)
{
    const Graph *graph = digesting->graph;
    Hash place = {node->kind, graph->scopes[node->scope].depth};
    switch (node->kind) {
    case NODE_CALL:
        place.low += (uint64_t)node->call->opset << 8;
        return hash_join(place, node->call->hash);
    case NODE_CONSTANT:
        return constant_label(worker, digesting, node->constant);
    case NODE_STORED: {
        const TensorRecord *tensor = graph_origin_tensor(graph, node);
        return hash_join(place, tensor ? tensor_hash(worker, &tensor->tensor)
                                       : sparse_hash(worker, graph_origin_sparse(graph, node)));
    }
    case NODE_TUPLE:
        return hash_join(place, interface_hash(worker, graph, node->scope));
    default:
        return hash_join_number(place, node->position);
    }
}

static bool is_large(const Digesting *digesting, const Node *node)
{
    enum { LARGE = 1 << 16 };
    return digesting->stable && node->kind == NODE_CONSTANT && node->constant->tensor.size > LARGE;
}

static void label_nodes(Worker *worker, void *context, Region region)
{
    const Digesting *digesting = context;
    for (size_t value = region.begin; value < region.end; value++)
        if (!is_large(digesting, &digesting->graph->nodes[value]))
            digesting->labels[value] = label_of(worker, digesting, &digesting->graph->nodes[value]);
}

static void label_large(Worker *worker, void *context, Region region)
{
    const Digesting *digesting = context;
    Value value = digesting->large.at[region.index];
    digesting->labels[value] = label_of(worker, digesting, &digesting->graph->nodes[value]);
}

static void label_all(Digesting *digesting)
{
    Worker *worker = digesting->worker;
    const Graph *graph = digesting->graph;
    for_each_region(worker, graph->count, PASS_REGION, label_nodes, digesting);
    for (Value value = 0; value < graph->count; value++)
        if (is_large(digesting, &graph->nodes[value]))
            LIST_PUSH(worker, digesting->large, value);
    for_each_region(worker, digesting->large.count, 1, label_large, digesting);

    /* Inputs that are constants do not count towards an input's position. */
    Inputs inputs = real_inputs(worker, graph);
    for (uint32_t index = 0; index < inputs.count; index++)
        digesting->labels[graph->scopes[0].parameters[inputs.positions[index]]] =
            hash_join_number((Hash){NODE_PARAMETER, 0}, index);
}

/* What a node's operand is to it: a position, any position, or a body of some attribute. */
static uint64_t role_of(const Node *node, uint32_t index)
{
    if (node_commutes(node))
        return 0;
    if (index < node_input_count(node))
        return index;
    uint32_t item;
    Str name = call_body_attribute(node->call, index - node_input_count(node), &item)->name;
    return hash_bytes64(name.at, name.size, item);
}

/* A parameter's operand only lends it a type. */
static uint32_t read_count(const Node *node)
{
    return node->kind == NODE_PARAMETER ? 0 : node->operand_count;
}

static bool is_impure(const Node *node)
{
    return node->kind == NODE_CALL && !node->call->pure;
}

/* Returns whether there is an impure node. */
static bool hash_upwards(const Digesting *digesting, Hash *hashes)
{
    bool impure = false;
    for (Value value = 0; value < digesting->graph->count; value++) {
        const Node *node = &digesting->graph->nodes[value];
        Hash operands = {0};
        for (uint32_t index = 0; index < read_count(node); index++) {
            Value operand = node->operands[index];
            Hash hash = operand == NO_VALUE ? (Hash){0} : hashes[operand];
            operands = hash_sum(operands, hash_join_number(hash, role_of(node, index)));
        }
        impure |= is_impure(node);
        if (digesting->weights && is_impure(node))
            operands = hash_join_number(operands, digesting->weights[value]);
        hashes[value] = read_count(node) > 0 || is_impure(node)
                            ? hash_join(digesting->labels[value], operands)
                            : digesting->labels[value];
    }
    return impure;
}

/* Gives each node the sum, over all paths from the results down to it, of a product along the path.
 * That tells one random node read twice from two read once each, and because it is linear, it does
 * not change when pure nodes on the way are shared or duplicated. */
static void weigh_paths(Digesting *digesting, const Hash *shapes)
{
    const Graph *graph = digesting->graph;
    uint64_t *weights = digesting->weights = BLOCK(digesting->worker, uint64_t, graph->count);
    for (uint32_t scope = 0; scope <= graph->model->function_count; scope++)
        weights[graph->scopes[scope].results] = 1;
    for (Value value = graph->count; value-- > 0;) {
        const Node *node = &graph->nodes[value];
        for (uint32_t index = 0; index < read_count(node); index++) {
            Value operand = node->operands[index];
            __uint128_t factor = hash_join_number(shapes[value], role_of(node, index)).low;
            if (operand != NO_VALUE)
                weights[operand] = (uint64_t)((weights[operand] + factor * weights[value]) % PRIME);
        }
    }
}

static Hash function_hash(Worker *worker, const Digest *digest, uint32_t index)
{
    const Scope *scope = &digest->graph->scopes[index + 1];
    const FunctionRecord *function = scope->function;
    Hash defaults = {0};
    for (uint32_t at = 0; at < function->default_count; at++)
        defaults = hash_sum(defaults, attribute_hash(worker, &function->defaults[at]));
    Hash hash =
        hash_join_str(hash_join(digest->hashes[scope->results], defaults), function->overload);
    return hash_join_number(hash, op_name_hash(function->domain, function->body.name));
}

/* The main graph's hash, plus those of the functions that it reaches. */
static Hash whole_hash(Worker *worker, const Digest *digest)
{
    const Graph *graph = digest->graph;
    Hash hash = digest->hashes[graph->scopes[0].results];
    if (graph->model->function_count == 0)
        return hash;
    bool *reached = NEW(worker, bool, graph->count);
    LIST(Value) stack = {0};
    LIST_PUSH(worker, stack, graph->scopes[0].results);
    while (stack.count > 0) {
        Value value = stack.at[--stack.count];
        if (value == NO_VALUE || reached[value])
            continue;
        reached[value] = true;
        const Node *node = &graph->nodes[value];
        for (uint32_t index = 0; index < read_count(node); index++)
            LIST_PUSH(worker, stack, node->operands[index]);
        if (node->kind == NODE_CALL && node->call->function)
            LIST_PUSH(worker, stack, graph->scopes[node->call->function->index + 1].results);
    }
    for (uint32_t index = 0; index < graph->model->function_count; index++)
        if (reached[graph->scopes[index + 1].results])
            hash = hash_sum(hash, function_hash(worker, digest, index));
    return hash;
}

Digest digest_model(Worker *worker, const Model *model, bool stable)
{
    const Graph *graph =
        graph_link(worker, model, &(GraphOptions){.literal = true, .untyped = true});
    Digesting digesting = {worker, graph, stable, BLOCK(worker, Hash, graph->count)};
    label_all(&digesting);
    Digest digest = {.graph = graph};
    digest.hashes = digest.shapes = BLOCK(worker, Hash, graph->count);
    if (hash_upwards(&digesting, digest.shapes)) {
        weigh_paths(&digesting, digest.shapes);
        digest.hashes = BLOCK(worker, Hash, graph->count);
        hash_upwards(&digesting, digest.hashes);
    }
    digest.whole = whole_hash(worker, &digest);
    block_free(digesting.labels);
    block_free(digesting.weights);
    return digest;
}

static void hash_model(Worker *worker, const Model *model, void *text)
{
    worker->job->phase = "hash";
    Digest digest = digest_model(worker, model, true);
    Hash hash = digest.whole;
    Inputs inputs = real_inputs(worker, digest.graph);
    for (uint32_t index = 0; index < inputs.count; index++)
        hash = hash_join_str(hash, model->graph.inputs[inputs.positions[index]].name);
    for (uint32_t index = 0; index < model->graph.output_count; index++)
        hash = hash_join_str(hash, model->graph.outputs[index].name);
    (void)sprintf(text, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
}

regraft_status regraft_hash(char digest[33], const regraft_model *model,
                            const regraft_runtime *runtime, regraft_error *error)
{
    return handle_read(model, hash_model, digest, runtime, error);
}
