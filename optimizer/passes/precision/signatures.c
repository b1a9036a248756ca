/* The model is linked once for each level of calls. Each time, the functions whose callers all have
 * their types get theirs. */
#include "optimizer/passes/precision/signatures.h"

#include "optimizer/model/declared.h"
#include "optimizer/model/functions/inline.h"
#include "optimizer/model/walk.h"
#include "optimizer/ops/infer/function.h"

typedef struct Signature {
    const Type **types; /* of its inputs, without shapes; NULL where no call has given one */
    bool is_called, is_waiting, is_done;
} Signature;

static const Type *shapeless(Worker *worker, const Type *type)
{
    if (type->item)
        return type_container(worker, type->kind, shapeless(worker, type->item), UNKNOWN_LENGTH,
                              NULL);
    return type->kind == TYPE_TENSOR ? type_tensor(worker, type->dtype, UNKNOWN_RANK, NULL) : type;
}

static void find_references(void *found, const GraphRecord *graph)
{
    for (const NodeRecord *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (uint32_t index = 0; index < node->op->attribute_count; index++)
            *(bool *)found |= node->op->attributes[index].reference.size > 0;
}

/* Returns whether the call agrees with the earlier ones. */
static bool take_call(Worker *worker, const Graph *graph, const Node *node, Signature *signature)
{
    bool agrees = true;
    for (uint32_t position = 0; position < node->call->function->record->body.input_count;
         position++) {
        if (node_input(node, position) == NO_VALUE)
            continue;
        const Type *type = shapeless(worker, graph->nodes[node->operands[position]].type);
        agrees &= !signature->types[position] || signature->types[position] == type;
        signature->types[position] = type;
    }
    return agrees;
}

static void take_calls(Worker *worker, const Graph *graph, Signature *signatures, bool *inlines)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->uses == 0 || node->kind != NODE_CALL || !node->call->function)
            continue;
        uint32_t callee = node->call->function->index, root = graph->scopes[node->scope].root;
        Signature *signature = &signatures[callee];
        if (signature->is_done)
            continue;
        if (root > 0 && !signatures[root - 1].is_done) {
            signature->is_waiting = true;
            continue;
        }
        signature->is_called = true;
        inlines[callee] |=
            (root > 0 && inlines[root - 1]) || !take_call(worker, graph, node, signature);
    }
}

static void declare_inputs(Worker *worker, GraphRecord *body, const Type *const *types)
{
    ValueRecord *inputs = lasting_copy(worker, body->inputs, body->input_count, sizeof *inputs);
    for (uint32_t position = 0; position < body->input_count; position++)
        inputs[position].type =
            types && types[position] ? type_to_record(worker, NULL, types[position]) : NULL;
    body->inputs = inputs;
}

static FunctionRecord *copy_functions(Worker *worker, const Model **model)
{
    Model *copy = lasting_copy(worker, *model, 1, sizeof *copy);
    FunctionRecord *functions =
        lasting_copy(worker, copy->functions, copy->function_count, sizeof *functions);
    copy->functions = functions;
    *model = copy;
    return functions;
}

const Model *with_signatures(Worker *worker, const Model *model, const GraphOptions *options)
{
    uint32_t count = model->function_count;
    Signature *signatures = NEW(worker, Signature, count);
    bool *inlines = NEW(worker, bool, count), inlines_any = false;
    for (uint32_t index = 0; index < count; index++)
        signatures[index].types =
            NEW(worker, const Type *, model->functions[index].body.input_count);
    for (uint32_t left = count; left > 0;) {
        Graph *graph = graph_link(worker, model, options);
        take_calls(worker, graph, signatures, inlines);
        graph_free(graph);
        FunctionRecord *functions = copy_functions(worker, &model);
        for (uint32_t index = 0; index < count; index++) {
            Signature *signature = &signatures[index];
            if (!signature->is_done && !signature->is_waiting) {
                if (signature->is_called)
                    walk_graphs(&functions[index].body, find_references, &inlines[index]);
                if (!inlines[index])
                    declare_inputs(worker, &functions[index].body, signature->types);
                inlines_any |= inlines[index];
                signature->is_done = true;
                left--;
            }
            signature->is_waiting = false;
        }
    }
    return inlines_any ? model_inline_chosen(worker, model, inlines) : model;
}

const Model *without_signatures(Worker *worker, const Model *model)
{
    FunctionRecord *functions = copy_functions(worker, &model);
    for (uint32_t index = 0; index < model->function_count; index++)
        declare_inputs(worker, &functions[index].body, NULL);
    return model;
}
