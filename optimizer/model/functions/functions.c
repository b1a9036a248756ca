#include "optimizer/model/functions/functions.h"

#include "optimizer/model/walk.h"
#include "parallel/hash.h"

static uint64_t hash_of_name(const OpRecord *op)
{
    uint64_t hash = hash_bytes64(op->type.at, op->type.size, 0);
    if (op->overload.size > 0)
        hash = hash_bytes64(op->overload.at, op->overload.size, hash);
    return domain_is_standard(op->domain) ? hash
                                          : hash_bytes64(op->domain.at, op->domain.size, hash);
}

static bool is_called_by(const void *key, Entry entry)
{
    const OpRecord *op = key;
    const FunctionRecord *function = entry_pointer(entry);
    return str_equal(op->type, function->body.name) && domain_equal(op->domain, function->domain) &&
           str_equal(op->overload, function->overload);
}

Table *functions_index(Worker *worker, const Model *model)
{
    Table *index = table_new(worker, model->function_count);
    for (uint32_t at = 0; at < model->function_count; at++) {
        const FunctionRecord *function = &model->functions[at];
        OpRecord op = {function->body.name, function->domain, function->overload};
        table_add(worker, index, hash_of_name(&op), is_called_by, &op, (Entry)function);
    }
    return index;
}

const FunctionRecord *function_called(const Table *index, const OpRecord *op)
{
    return entry_pointer(table_find(index, hash_of_name(op), is_called_by, op));
}

typedef struct Search {
    const Model *model;
    const Table *index;
    bool *reached;
    const FunctionRecord **pending;
    uint32_t pending_count;
} Search;

static void note_calls(void *context, const GraphRecord *graph)
{
    Search *search = context;
    for (uint32_t at = 0; at < graph->node_count; at++) {
        const FunctionRecord *function = function_called(search->index, graph->nodes[at].op);
        if (function && !search->reached[function - search->model->functions]) {
            search->reached[function - search->model->functions] = true;
            search->pending[search->pending_count++] = function;
        }
    }
}

bool *functions_reached(Worker *worker, const Model *model, const Table *index,
                        const GraphRecord *graph)
{
    Search search = {model, index, SCRATCH(worker, bool, model->function_count),
                     SCRATCH(worker, const FunctionRecord *, model->function_count)};
    walk_graphs(graph, note_calls, &search);
    while (search.pending_count > 0) {
        const FunctionRecord *function = search.pending[--search.pending_count];
        walk_graphs(&function->body, note_calls, &search);
        OpRecord defaults = {.attributes = function->defaults,
                             .attribute_count = function->default_count};
        walk_bodies(&defaults, note_calls, &search);
    }
    return search.reached;
}

typedef struct Imports {
    Opsets opsets;
    bool *needed;
} Imports;

static void set_needed(const Imports *imports, Str domain, bool needed)
{
    for (uint32_t at = 0; at < imports->opsets.count; at++)
        if (domain_equal(imports->opsets.at[at].domain, domain))
            imports->needed[at] = needed;
}

static void note_domains(void *imports, const GraphRecord *graph)
{
    for (uint32_t index = 0; index < graph->node_count; index++)
        set_needed(imports, graph->nodes[index].op->domain, true);
}

void model_keep_called(Worker *worker, Model *model, const Table *index)
{
    ScratchMark mark = scratch_mark(worker);
    Imports imports = {model->opsets, SCRATCH(worker, bool, model->opsets.count)};
    memset(imports.needed, true, imports.opsets.count);
    for (uint32_t at = 0; at < model->function_count; at++)
        set_needed(&imports, model->functions[at].domain, false);
    set_needed(&imports, STR(""), true);
    walk_graphs(&model->graph, note_domains, &imports);

    const bool *reached = functions_reached(worker, model, index, &model->graph);
    LIST(FunctionRecord) functions = {0};
    for (uint32_t at = 0; at < model->function_count; at++) {
        if (reached[at]) {
            LIST_PUSH(worker, functions, model->functions[at]);
            set_needed(&imports, model->functions[at].domain, true);
        }
    }
    LIST(Opset) opsets = {0};
    for (uint32_t at = 0; at < imports.opsets.count; at++)
        if (imports.needed[at])
            LIST_PUSH(worker, opsets, imports.opsets.at[at]);
    model->functions = functions.at;
    model->function_count = functions.count;
    model->opsets = (Opsets){opsets.at, opsets.count};
    scratch_reset(worker, mark);
}
