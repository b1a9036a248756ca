#include "optimizer/partition/outline.h"

Outliner outliner_new(Worker *worker, const Graph *graph, const RuleSet *rules)
{
    const Model *model = graph->model;
    Outliner outliner = {worker, graph, rules, functions_index(worker, model),
                         .embedded = BLOCK(worker, bool, graph->count)};
    for (uint32_t at = 0; at < model->function_count; at++)
        LIST_PUSH(worker, outliner.functions, model->functions[at]);
    for (uint32_t at = 0; at < model->opsets.count; at++)
        LIST_PUSH(worker, outliner.opsets, model->opsets.at[at]);
    return outliner;
}

void outliner_reserve(Outliner *outliner, uint32_t more)
{
    uint32_t count = outliner->functions.count;
    FunctionRecord *functions = NEW(outliner->worker, FunctionRecord, (size_t)count + more);
    for (uint32_t at = 0; at < count; at++)
        functions[at] = outliner->functions.at[at];
    outliner->functions.at = functions;
    outliner->functions.capacity = count + more;
}

NodeRecord constant_node(Worker *worker, const Graph *graph, Value constant)
{
    if (record_of(graph, constant))
        return *record_of(graph, constant);
    const TensorRecord *tensor = graph_origin_tensor(graph, &graph->nodes[constant]);
    Attribute *value = NEW(worker, Attribute, 1);
    *value = (Attribute){STR("value"), ATTRIBUTE_TENSOR, 1, .tensors = tensor};
    OpRecord *op = NEW(worker, OpRecord, 1);
    *op = (OpRecord){STR("Constant"), .attributes = value, .attribute_count = 1};
    return (NodeRecord){.op = op, .values = &tensor->name, .output_count = 1};
}

NodeRecord node_between(Worker *worker, const Graph *graph, ValueSpan inputs, ValueSpan outputs)
{
    Str *names = NEW(worker, Str, inputs.count + outputs.count);
    for (uint32_t at = 0; at < inputs.count; at++)
        names[at] = name_of(graph, inputs.at[at]);
    for (uint32_t at = 0; at < outputs.count; at++)
        names[inputs.count + at] = name_of(graph, outputs.at[at]);
    return (NodeRecord){
        .values = names, .input_count = inputs.count, .output_count = outputs.count};
}

static bool uses_domain(const GraphRecord *body, Str domain)
{
    for (uint32_t at = 0; at < body->node_count; at++)
        if (str_equal(body->nodes[at].op->domain, domain))
            return true;
    return false;
}

static Opsets opsets_of_body(const Outliner *outliner, const GraphRecord *body)
{
    ScratchMark mark = scratch_mark(outliner->worker);
    Opset *used = SCRATCH(outliner->worker, Opset, outliner->opsets.count);
    Opsets opsets = {0};
    for (uint32_t at = 0; at < outliner->opsets.count; at++) {
        Opset opset = outliner->opsets.at[at];
        if (domain_is_standard(opset.domain) || uses_domain(body, opset.domain))
            used[opsets.count++] = opset;
    }
    opsets.at = lasting_copy(outliner->worker, used, opsets.count, sizeof *used);
    scratch_reset(outliner->worker, mark);
    return opsets;
}

void outliner_add(Outliner *outliner, const NodeRecord *call, GraphRecord body)
{
    Worker *worker = outliner->worker;
    const OpRecord *op = call->op;
    ValueRecord *interface = NEW(worker, ValueRecord, call->input_count + call->output_count);
    for (uint32_t at = 0; at < call->input_count + call->output_count; at++)
        interface[at].name = call->values[at];
    body.name = op->type;
    body.inputs = interface;
    body.input_count = call->input_count;
    body.outputs = interface + call->input_count;
    body.output_count = call->output_count;
    LIST_PUSH(worker, outliner->functions,
              (FunctionRecord){op->domain, op->overload, body, opsets_of_body(outliner, &body)});
    if (!opsets_version((Opsets){outliner->opsets.at, outliner->opsets.count}, op->domain))
        LIST_PUSH(worker, outliner->opsets, (Opset){op->domain, 1});
}
