/* Summarizes a model as JSON, in one walk that reads no weights. docs/cli.md describes the keys. */
#include "regraft/info.h"

#include <inttypes.h>
#include <stdlib.h>

#include "optimizer/model/handle.h"
#include "optimizer/stages/census.h"
#include "pipeline/json.h"

enum { LARGEST_SHOWN = 10 };

static const char *dtype_text(Worker *worker, Dtype dtype)
{
    return dtype > DTYPE_UNKNOWN && dtype < DTYPE_COUNT ? dtype_facts(dtype)->name
                                                        : str_format(worker, "dtype%d", dtype).at;
}

static bool dim_has_size(const DimRecord *dim)
{
    return dim->has_value && dim->value >= 0;
}

static const char *tensor_type_text(Worker *worker, const TypeRecord *type)
{
    const char *dims = type->has_shape ? "" : "...";
    for (uint32_t axis = 0; axis < type->rank; axis++) {
        const DimRecord *dim = &type->dims[axis];
        const char *text = dim_has_size(dim) ? str_format(worker, "%" PRId64, dim->value).at
                           : dim->name.size  ? str_shown(worker, dim->name)
                                             : "?";
        dims = str_format(worker, "%s%s%s", dims, axis ? "," : "", text).at;
    }
    return str_format(worker, "%s[%s]", dtype_text(worker, type->dtype), dims).at;
}

/* The type as it is declared, which may say more than inference would believe. */
static Str type_text(Worker *worker, const TypeRecord *type)
{
    switch (type ? type->kind : DECLARED_NOTHING) {
    case DECLARED_TENSOR:
        return str_of(tensor_type_text(worker, type));
    case DECLARED_SPARSE:
        return str_format(worker, "sparse_tensor(%s)", tensor_type_text(worker, type));
    case DECLARED_SEQUENCE:
        return str_format(worker, "seq(%s)", type_text(worker, type->element).at);
    case DECLARED_OPTIONAL:
        return str_format(worker, "optional(%s)", type_text(worker, type->element).at);
    case DECLARED_MAP:
        return str_format(worker, "map(%s,%s)", dtype_text(worker, type->dtype),
                          type_text(worker, type->element).at);
    default:
        return STR("?");
    }
}

static void add_shape(Worker *worker, cJSON *json, const TypeRecord *type)
{
    cJSON *shape = json_array(worker, json, "shape");
    for (uint32_t axis = 0; axis < type->rank; axis++) {
        const DimRecord *dim = &type->dims[axis];
        if (dim_has_size(dim))
            json_integer(worker, shape, NULL, dim->value);
        else if (dim->name.size)
            json_text(worker, shape, NULL, dim->name);
        else
            json_null(worker, shape, NULL);
    }
}

static cJSON *add_value(Worker *worker, cJSON *list, Str name, const TypeRecord *type)
{
    cJSON *json = json_object(worker, list, NULL);
    json_text(worker, json, "name", name);
    json_text(worker, json, "type", type_text(worker, type));
    bool is_tensor = type && type->kind == DECLARED_TENSOR;
    if (is_tensor)
        json_text(worker, json, "dtype", str_of(dtype_text(worker, type->dtype)));
    else
        json_null(worker, json, "dtype");
    if (is_tensor && type->has_shape)
        add_shape(worker, json, type);
    else
        json_null(worker, json, "shape");
    return json;
}

static int by_text(const void *a, const void *b)
{
    return str_compare(*(const Str *)a, *(const Str *)b);
}

static void add_interface(Worker *worker, cJSON *json, const GraphRecord *graph)
{
    size_t stored_count = (size_t)graph->tensor_count + graph->sparse_count;
    Str *stored = SCRATCH(worker, Str, stored_count + 1);
    for (uint32_t index = 0; index < graph->tensor_count; index++)
        stored[index] = graph->tensors[index].name;
    for (uint32_t index = 0; index < graph->sparse_count; index++)
        stored[graph->tensor_count + index] = graph->sparses[index].values.name;
    qsort(stored, stored_count, sizeof *stored, by_text);

    cJSON *inputs = json_array(worker, json, "inputs");
    for (uint32_t index = 0; index < graph->input_count; index++) {
        const ValueRecord *input = &graph->inputs[index];
        json_bool(worker, add_value(worker, inputs, input->name, input->type), "has_default",
                  bsearch(&input->name, stored, stored_count, sizeof *stored, by_text) != NULL);
    }
    cJSON *outputs = json_array(worker, json, "outputs");
    for (uint32_t index = 0; index < graph->output_count; index++)
        add_value(worker, outputs, graph->outputs[index].name, graph->outputs[index].type);
}

static int by_frequency(const void *a, const void *b)
{
    const regraft_op_count *first = a, *second = b;
    if (first->before != second->before)
        return first->before > second->before ? -1 : 1;
    return strcmp(first->op, second->op);
}

static void add_ops(Worker *worker, cJSON *json, const Model *model)
{
    Census *census = census_new(worker);
    regraft_report report = {0};
    census_take(worker, census, model, false);
    census_report(worker, census, &report);
    regraft_op_count *counts = SCRATCH(worker, regraft_op_count, report.op_count + 1);
    for (size_t index = 0; index < report.op_count; index++)
        counts[index] = report.ops[index];
    qsort(counts, report.op_count, sizeof *counts, by_frequency);

    json_integer(worker, json, "nodes", (int64_t)report.nodes_before);
    cJSON *ops = json_object(worker, json, "ops");
    for (size_t index = 0; index < report.op_count; index++)
        json_integer(worker, ops, counts[index].op, (int64_t)counts[index].before);
}

typedef struct NamedTensor {
    Str name;
    const Tensor *tensor;
} NamedTensor;

/* Of initializers and tensor attributes, in every graph and function. */
typedef struct Weights {
    uint64_t elements, bytes;
    NamedTensor largest[LARGEST_SHOWN + 1]; /* the last place is for the one that drops out */
    size_t count;
} Weights;

static void weigh_tensor(Weights *weights, Str name, const Tensor *tensor)
{
    weights->elements += tensor_count(tensor);
    weights->bytes += tensor->size;
    size_t place = weights->count;
    for (; place > 0 && weights->largest[place - 1].tensor->size < tensor->size; place--)
        weights->largest[place] = weights->largest[place - 1];
    weights->largest[place] = (NamedTensor){name, tensor};
    weights->count += weights->count < LARGEST_SHOWN;
}

static void weigh_graph(Weights *weights, const GraphRecord *graph);

static void weigh_attribute(Weights *weights, const Attribute *attribute, Str name)
{
    if (attribute->kind == ATTRIBUTE_TENSOR && attribute->count > 0)
        weigh_tensor(weights, name, &attribute->tensors->tensor);
    for (uint32_t item = 0; attribute_holds_graphs(attribute) && item < attribute->count; item++)
        weigh_graph(weights, &attribute->graphs[item]);
}

static void weigh_graph(Weights *weights, const GraphRecord *graph)
{
    for (uint32_t index = 0; index < graph->tensor_count; index++)
        weigh_tensor(weights, graph->tensors[index].name, &graph->tensors[index].tensor);
    for (uint32_t index = 0; index < graph->sparse_count; index++)
        weigh_tensor(weights, graph->sparses[index].values.name,
                     &graph->sparses[index].values.tensor);
    for (uint32_t index = 0; index < graph->node_count; index++) {
        const NodeRecord *node = &graph->nodes[index];
        for (uint32_t at = 0; at < node->op->attribute_count; at++)
            weigh_attribute(weights, &node->op->attributes[at],
                            node->output_count ? *node_outputs(node) : node->name);
    }
}

static void add_tensor(Worker *worker, cJSON *list, NamedTensor named)
{
    const Tensor *tensor = named.tensor;
    DimRecord *dims = SCRATCH(worker, DimRecord, tensor->rank);
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        dims[axis] = (DimRecord){.has_value = true, .value = tensor->dims[axis]};
    TypeRecord type = {DECLARED_TENSOR, tensor->dtype, true, tensor->rank, dims};
    json_integer(worker, add_value(worker, list, named.name, &type), "bytes",
                 (int64_t)tensor->size);
}

static void add_weights(Worker *worker, cJSON *json, const Model *model)
{
    Weights weights = {0};
    weigh_graph(&weights, &model->graph);
    for (uint32_t index = 0; index < model->function_count; index++)
        weigh_graph(&weights, &model->functions[index].body);
    json_integer(worker, json, "parameters", (int64_t)weights.elements);
    json_integer(worker, json, "parameter_bytes", (int64_t)weights.bytes);
    cJSON *largest = json_array(worker, json, "largest_tensors");
    for (size_t index = 0; index < weights.count; index++)
        add_tensor(worker, largest, weights.largest[index]);
}

static void summarize(Worker *worker, const Model *model, void *text)
{
    worker->job->phase = "count";
    cJSON *json = json_document(worker);
    json_text(worker, json, "name", model->graph.name);
    json_text(worker, json, "producer", model->producer_name);
    json_text(worker, json, "producer_version", model->producer_version);
    json_integer(worker, json, "ir_version", model->ir_version);
    cJSON *opsets = json_object(worker, json, "opsets");
    for (uint32_t index = 0; index < model->opsets.count; index++)
        json_integer(worker, opsets, str_shown(worker, model->opsets.at[index].domain),
                     model->opsets.at[index].version);
    json_integer(worker, json, "bytes", (int64_t)model->stored_bytes);
    json_integer(worker, json, "functions", model->function_count);
    add_interface(worker, json, &model->graph);
    add_ops(worker, json, model);
    add_weights(worker, json, model);
    *(char **)text = json_print(worker, json);
}

regraft_status regraft_info_json(char **json, const regraft_model *model,
                                 const regraft_runtime *runtime, regraft_error *error)
{
    *json = NULL;
    return handle_read(model, summarize, json, runtime, error);
}
