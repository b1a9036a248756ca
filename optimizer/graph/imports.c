#include "optimizer/graph/imports.h"

#include "optimizer/model/functions/functions.h"
#include "optimizer/model/walk.h"

static Opsets with_domain(Worker *worker, Opsets opsets, Str domain, int64_t version)
{
    if (opsets_version(opsets, domain))
        return opsets;
    Opset *more = NEW(worker, Opset, opsets.count + 1);
    for (uint32_t index = 0; index < opsets.count; index++)
        more[index] = opsets.at[index];
    more[opsets.count] = (Opset){domain, version > 0 ? version : 1};
    return (Opsets){more, opsets.count + 1};
}

Opsets with_standard_opset(Worker *worker, Opsets opsets, int64_t version)
{
    Opset *changed = lasting_copy(worker, opsets.at, opsets.count, sizeof *changed);
    for (uint32_t at = 0; at < opsets.count; at++)
        if (domain_is_standard(changed[at].domain))
            changed[at].version = version;
    return with_domain(worker, (Opsets){changed, opsets.count}, STR(""), version);
}

typedef struct Comparison {
    int64_t own, wanted;
    bool differs;
} Comparison;

static void compare_schemas(void *context, const GraphRecord *graph)
{
    Comparison *opsets = context;
    for (uint32_t index = 0; index < graph->node_count; index++) {
        const OpRecord *record = graph->nodes[index].op;
        const Op *op = domain_is_standard(record->domain) ? op_find(STR(""), record->type) : NULL;
        opsets->differs |=
            op && (opsets->own > NEWEST_OPSET || opsets->wanted > NEWEST_OPSET ||
                   op_schema(op, opsets->own).since != op_schema(op, opsets->wanted).since);
    }
}

const Model *model_with_one_opset(Worker *worker, const Model *model)
{
    int64_t wanted = opsets_version(model->opsets, STR(""));
    FunctionRecord *functions =
        lasting_copy(worker, model->functions, model->function_count, sizeof *functions);
    for (uint32_t index = 0; wanted > 0 && index < model->function_count; index++) {
        Opsets *imports = &functions[index].opsets;
        Comparison opsets = {opsets_version(*imports, STR("")), wanted};
        if (opsets.own != wanted)
            walk_graphs(&functions[index].body, compare_schemas, &opsets);
        if (opsets.own == wanted || opsets.differs)
            continue;
        *imports = with_standard_opset(worker, *imports, wanted);
    }
    Model *aligned = lasting_copy(worker, model, 1, sizeof *model);
    aligned->functions = functions;
    return aligned;
}

/* `used` may be NULL, for all. Of two imports of the standard domain, some runtimes take the last
 * version and not the highest, so only that stays. */
static Opsets only_used(Worker *worker, Opsets opsets, const bool *used)
{
    Opset *kept = NEW(worker, Opset, opsets.count);
    uint32_t count = 0;
    int64_t standard = opsets_version(opsets, STR(""));
    for (uint32_t index = 0; index < opsets.count; index++)
        if (domain_is_standard(opsets.at[index].domain) ? opsets.at[index].version >= standard
                                                        : !used || used[index])
            kept[count++] = opsets.at[index];
    return count > 0 ? (Opsets){kept, count} : opsets; /* a model imports at least one */
}

void settle_imports(Worker *worker, Model *model, const Import *imports, uint32_t count)
{
    FunctionRecord *functions = (FunctionRecord *)model->functions;
    for (uint32_t at = 0; at < count; at++) {
        const Import *import = &imports[at];
        Str domain = import->call->record.domain;
        if (import->call->opset != 0 && !import->call->op)
            continue;
        model->opsets = with_domain(worker, model->opsets, domain, 0);
        if (import->root > 0)
            functions[import->root - 1].opsets =
                with_domain(worker, functions[import->root - 1].opsets, domain,
                            opsets_version(model->opsets, domain));
    }
    for (uint32_t index = 0; index < model->function_count; index++)
        functions[index].opsets = only_used(worker, functions[index].opsets, NULL);
    if (model->pinned_count > 0) { /* training info, which is not read, may need any of them */
        model->opsets = only_used(worker, model->opsets, NULL);
        return;
    }

    const bool *reached =
        model->function_count == 0
            ? NULL
            : functions_reached(worker, model, functions_index(worker, model), &model->graph);
    bool *used = NEW(worker, bool, model->opsets.count);
    for (uint32_t at = 0; at < count; at++)
        for (uint32_t index = 0; index < model->opsets.count; index++)
            used[index] |=
                (imports[at].root == 0 || (reached && reached[imports[at].root - 1])) &&
                str_equal(model->opsets.at[index].domain, imports[at].call->record.domain);
    model->opsets = only_used(worker, model->opsets, used);

    uint32_t kept = 0;
    for (uint32_t index = 0; reached && index < model->function_count; index++)
        if (reached[index])
            functions[kept++] = functions[index];
    model->function_count = kept;
}
