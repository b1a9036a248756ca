#include "optimizer/graph/imports.h"

#include "optimizer/model/functions.h"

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

static Opsets only_used(Worker *worker, Opsets opsets, const bool *used)
{
    Opset *kept = NEW(worker, Opset, opsets.count);
    uint32_t count = 0;
    for (uint32_t index = 0; index < opsets.count; index++)
        if (used[index] || domain_is_standard(opsets.at[index].domain))
            kept[count++] = opsets.at[index];
    return count > 0 ? (Opsets){kept, count} : opsets; /* a model imports at least one */
}

void settle_imports(Worker *worker, Model *model, const Import *imports, uint32_t count)
{
    FunctionRecord *functions = (FunctionRecord *)model->functions;
    for (uint32_t at = 0; at < count; at++) {
        const Import *import = &imports[at];
        Str domain = import->call->record.domain;
        if (import->call->opset != 0)
            continue;
        model->opsets = with_domain(worker, model->opsets, domain, 0);
        if (import->root > 0)
            functions[import->root - 1].opsets =
                with_domain(worker, functions[import->root - 1].opsets, domain,
                            opsets_version(model->opsets, domain));
    }
    if (model->pinned_count > 0)
        return; /* training info, which is not read, may need any of them */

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
