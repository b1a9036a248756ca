/* A cut edits the records of the main graph, before the model is linked for good. The types of new
 * inputs, and which old ones are still read, come from trial links. */
#include "optimizer/stages/cut.h"

#include "optimizer/graph/graph.h"
#include "optimizer/model/declared.h"

/* "VALUE" or "VALUE:DTYPE". A name may have colons of its own, as in "x:0". */
static ValueRecord named_value(Worker *worker, const char *text)
{
    const char *colon = strrchr(text, ':');
    Str suffix = colon ? str_of(colon + 1) : STR("");
    Dtype dtype = str_is(suffix, "fp16")   ? DTYPE_FLOAT16
                  : str_is(suffix, "fp32") ? DTYPE_FLOAT
                                           : dtype_named(suffix);
    if (!colon || dtype == DTYPE_UNKNOWN)
        return (ValueRecord){str_format(worker, "%s", text)};
    return (ValueRecord){
        str_format(worker, "%.*s", (int)(colon - text), text),
        lasting_copy(worker, &(TypeRecord){DECLARED_TENSOR, dtype}, 1, sizeof(TypeRecord))};
}

static const ValueRecord *find_value(const ValueRecord *values, size_t count, Str name)
{
    for (size_t index = 0; index < count; index++)
        if (str_equal(values[index].name, name))
            return &values[index];
    return NULL;
}

static Graph *trial_link(Worker *worker, const Model *model)
{
    return graph_link(worker, model, &(GraphOptions){.cut = true});
}

/* Gives each value its inferred type. A dtype that the user stated serves where there is none. */
static void infer_types(Worker *worker, const Model *model, ValueRecord *values, uint32_t count)
{
    ValueRecord *untyped = NEW(worker, ValueRecord, count);
    for (uint32_t index = 0; index < count; index++)
        untyped[index].name = values[index].name;
    Model *trial = lasting_copy(worker, model, 1, sizeof *trial);
    trial->graph.outputs = untyped;
    trial->graph.output_count = count;
    Graph *graph = trial_link(worker, trial);
    const ValueRecord *inferred = graph_emit(worker, graph)->graph.outputs;
    graph_free(graph);
    for (uint32_t index = 0; index < count; index++) {
        const TypeRecord *stated = values[index].type, *type = inferred[index].type;
        if (stated && type && (type->kind != stated->kind || type->dtype != stated->dtype))
            fail(worker, REGRAFT_ERROR_ARGUMENT,
                 "value '%s' is %s, and a cut cannot make it %s; --dtype with --convert-io "
                 "converts floats",
                 str_shown(worker, values[index].name),
                 type_shown(worker, type_from_record(worker, type, TRUST_DTYPE)),
                 dtype_facts(stated->dtype)->name);
        values[index].type = type ? type : stated;
    }
}

/* An output that was one before keeps its declaration. */
static void cut_outputs(Worker *worker, Model *model, regraft_strings names)
{
    GraphRecord *graph = &model->graph;
    ValueRecord *outputs = NEW(worker, ValueRecord, names.count);
    bool has_dtypes = false;
    for (size_t index = 0; index < names.count; index++) {
        outputs[index] = named_value(worker, names.at[index]);
        has_dtypes |= outputs[index].type != NULL;
    }
    ValueRecord *typed = lasting_copy(worker, outputs, names.count, sizeof *typed);
    if (has_dtypes)
        infer_types(worker, model, typed, (uint32_t)names.count);
    for (size_t index = 0; index < names.count; index++) {
        const ValueRecord *old = find_value(graph->outputs, graph->output_count, typed[index].name);
        if (old)
            outputs[index] = *old;
        else if (outputs[index].type) /* its dims are left to the inference after any pins */
            outputs[index].type = typed[index].type->has_shape ? NULL : typed[index].type;
    }
    graph->outputs = outputs;
    graph->output_count = (uint32_t)names.count;
}

/* What gave the values writes to other names from now on. */
static void disconnect(Worker *worker, GraphRecord *graph, const ValueRecord *values, size_t count)
{
    NodeRecord *nodes = lasting_copy(worker, graph->nodes, graph->node_count, sizeof *nodes);
    for (NodeRecord *node = nodes; node < nodes + graph->node_count; node++) {
        uint32_t end = node->input_count + node->output_count;
        for (uint32_t at = node->input_count; at < end; at++) {
            Str name = node->values[at];
            if (!find_value(values, count, name))
                continue;
            Str *names = lasting_copy(worker, node->values, end, sizeof *names);
            names[at] = str_format(worker, "%.*s (before the cut)", (int)name.size, name.at);
            node->values = names;
        }
    }
    graph->nodes = nodes;

    TensorRecord *tensors = NEW(worker, TensorRecord, graph->tensor_count);
    uint32_t kept = 0;
    for (uint32_t index = 0; index < graph->tensor_count; index++)
        if (!find_value(values, count, graph->tensors[index].name))
            tensors[kept++] = graph->tensors[index];
    graph->tensors = tensors;
    graph->tensor_count = kept;
}

/* Drops those of the model's `inputs`, from `first` on, that no output depends on. Dead nodes may
 * read one, so an initializer that is as dead takes its name. */
static void drop_unread_inputs(Worker *worker, Model *model, ValueRecord *inputs, uint32_t first)
{
    GraphRecord *record = &model->graph;
    Graph *graph = trial_link(worker, model);
    const Scope *main = &graph->scopes[0];
    TensorRecord *tensors = NEW(worker, TensorRecord, record->tensor_count + record->input_count);
    memcpy(tensors, record->tensors, record->tensor_count * sizeof *tensors);
    uint32_t kept = first;
    for (uint32_t index = first; index < record->input_count; index++) {
        Value value = main->parameters[index];
        if (value == NO_VALUE || graph->nodes[value].uses > 0)
            inputs[kept++] = inputs[index];
        else if (!main->defaults[index])
            tensors[record->tensor_count++] = (TensorRecord){inputs[index].name, .opaque = true};
    }
    graph_free(graph);
    record->tensors = tensors;
    record->input_count = kept;
}

/* The named values come first, and then the earlier inputs that the outputs still depend on. */
static void cut_inputs(Worker *worker, Model *model, regraft_strings names)
{
    GraphRecord *record = &model->graph;
    ValueRecord *inputs = NEW(worker, ValueRecord, names.count + record->input_count);
    uint32_t named = 0;
    for (size_t index = 0; index < names.count; index++) {
        inputs[named] = named_value(worker, names.at[index]);
        named += !find_value(inputs, named, inputs[named].name);
    }
    infer_types(worker, model, inputs, named);
    for (ValueRecord *input = inputs; input < inputs + named; input++) {
        const ValueRecord *old = find_value(record->inputs, record->input_count, input->name);
        if (old && old->type)
            *input = *old;
        if (!input->type)
            fail(worker, REGRAFT_ERROR_ARGUMENT,
                 "the dtype of value '%s' is not known; give it, as in %s:float",
                 str_shown(worker, input->name), str_shown(worker, input->name));
    }
    disconnect(worker, record, inputs, named);
    uint32_t count = named;
    for (uint32_t index = 0; index < record->input_count; index++)
        if (!find_value(inputs, named, record->inputs[index].name))
            inputs[count++] = record->inputs[index];
    record->inputs = inputs;
    record->input_count = count;
    drop_unread_inputs(worker, model, inputs, named);
}

Model *model_cut(Worker *worker, const Model *model, const regraft_options *options)
{
    Model *cut = lasting_copy(worker, model, 1, sizeof *cut);
    if (options->outputs.count > 0)
        cut_outputs(worker, cut, options->outputs);
    if (options->inputs.count > 0)
        cut_inputs(worker, cut, options->inputs);
    return cut;
}
