/* Finds the large tensors whose values ONNX's shape inference reads. It cannot read them from a
 * weights file, and then the checker and ONNX Runtime refuse the model, so they stay inline.
 *
 * Nearly all such operands are a few numbers, which stay inline anyway. Those below can be of any
 * length. Names are matched across scopes, which may keep a tensor inline without need. */
#include "io/onnx/write.h"
#include "optimizer/model/walk.h"

static const struct {
    const char *op;
    uint32_t operand;
} long_operands[] = {{"Split", 1}, {"SplitToSequence", 1}, {"OneHot", 0}};

typedef struct Search {
    Worker *worker;
    Table *names;        /* of the values that are read: each entry points to a Str */
    bool functions_read; /* some function has such an operand, which its caller may supply */
    Table *tensors;
} Search;

static bool name_matches(const void *key, Entry entry)
{
    return str_equal(*(const Str *)key, *(const Str *)entry_pointer(entry));
}

static uint64_t name_hash(Str name)
{
    return name.size ? hash_bytes64(name.at, name.size, 0) : 0;
}

static bool is_read(const Search *search, Str name)
{
    return table_find(search->names, name_hash(name), name_matches, &name);
}

static bool is_own_operand(const NodeRecord *node, uint32_t operand)
{
    for (size_t index = 0; index < COUNT_OF(long_operands); index++)
        if (long_operands[index].operand == operand &&
            str_is(node->op->type, long_operands[index].op))
            return true;
    return false;
}

static void note_function(void *context, const GraphRecord *graph)
{
    for (const NodeRecord *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (uint32_t operand = 0; operand < node->input_count; operand++)
            ((Search *)context)->functions_read |= is_own_operand(node, operand);
}

static bool hands_on(const Search *search, const NodeRecord *node)
{
    return search->functions_read && !domain_is_standard(node->op->domain);
}

static void note_names(void *context, const GraphRecord *graph)
{
    Search *search = context;
    for (const NodeRecord *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (const Str *name = node->values; name < node_outputs(node); name++)
            if (hands_on(search, node) || is_own_operand(node, (uint32_t)(name - node->values)))
                table_add(search->worker, search->names, name_hash(*name), name_matches, name,
                          (Entry)name);
}

static bool record_matches(const void *key, Entry entry)
{
    return key == entry_pointer(entry);
}

static void note_tensor(const Search *search, const TensorRecord *record)
{
    table_add(search->worker, search->tensors, hash_stir(0, (Entry)record), record_matches, record,
              (Entry)record);
}

static void note_tensors(void *context, const GraphRecord *graph)
{
    const Search *search = context;
    for (uint32_t index = 0; index < graph->tensor_count; index++)
        if (is_read(search, graph->tensors[index].name))
            note_tensor(search, &graph->tensors[index]);
    for (const NodeRecord *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (uint32_t index = 0; index < node->op->attribute_count; index++) {
            const Attribute *attribute = &node->op->attributes[index];
            if (attribute->kind == ATTRIBUTE_TENSOR && attribute->count == 1 &&
                (hands_on(search, node) ||
                 (node->output_count == 1 && is_read(search, *node_outputs(node)))))
                note_tensor(search, attribute->tensors);
        }
}

static void visit_model(const Model *model, GraphVisitor visit, Search *search)
{
    walk_graphs(&model->graph, visit, search);
    for (uint32_t index = 0; index < model->function_count; index++)
        walk_graphs(&model->functions[index].body, visit, search);
}

Table *inferred_tensors(Worker *worker, const Model *model)
{
    Search search = {worker, table_new(worker, 16), .tensors = table_new(worker, 16)};
    for (uint32_t index = 0; index < model->function_count; index++)
        walk_graphs(&model->functions[index].body, note_function, &search);
    visit_model(model, note_names, &search);
    visit_model(model, note_tensors, &search);
    return search.tensors;
}

bool is_inferred_tensor(const Table *tensors, const TensorRecord *record)
{
    return table_find(tensors, hash_stir(0, (Entry)record), record_matches, record);
}
