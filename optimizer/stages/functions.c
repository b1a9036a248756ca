/* The stages that only a model with local functions needs. */
#include "optimizer/model/functions/inline.h"
#include "optimizer/passes/precision/signatures.h"
#include "optimizer/passes/quantize/weights.h"
#include "optimizer/stages/stages.h"

bool wants_signatures(const Driver *driver)
{
    return wants_dtype(driver) && driver->model->function_count > 0;
}

void sign(Worker *worker, Driver *driver)
{
    GraphOptions settings = graph_options(worker, driver);
    uint32_t count = driver->model->function_count;
    driver->model = with_signatures(worker, driver->model, &settings);
    if (driver->model->function_count < count)
        LIST_PUSH(worker, driver->notes,
                  "functions were inlined whose calls differ in dtypes or pass attributes");
}

void unsign(Worker *worker, Driver *driver)
{
    driver->model = without_signatures(worker, driver->model);
}

/* A weight can be quantized only where its readers see it as a constant. */
bool hides_weights(const Driver *driver)
{
    return wants_quantizing(driver) && functions_take_weights(driver->graph);
}

void inline_functions(Worker *worker, Driver *driver)
{
    graph_free(driver->graph);
    driver->model = model_inline_functions(worker, driver->model);
    link_model(worker, driver);
    LIST_PUSH(worker, driver->notes, "functions were inlined, since they are handed weights");
}

/* Whether inference could say no more of the value, short of giving its elements. */
static bool is_settled(const Type *type)
{
    if (type->kind == TYPE_TUPLE) {
        for (int32_t index = 0; index < type->length; index++)
            if (!is_settled(type->items[index]))
                return false;
        return true;
    }
    bool has_name = false;
    for (int32_t axis = 0; axis < type->rank; axis++) {
        if (!dim_is_number(type->dims[axis]) && !dim_is_name(type->dims[axis]))
            return false;
        has_name |= !dim_is_number(type->dims[axis]);
    }
    size_t size;
    return type->dtype != DTYPE_UNKNOWN &&
           (has_name || (type_size(type, &size) && size > SMALL_ELEMENTS * sizeof(Str)));
}

/* A call's types and purity come from its function as it was linked, and a simpler one may tell
 * more. What once rules have claimed would be forgotten in a second graph. */
bool may_learn_from_functions(const Driver *driver)
{
    const Graph *graph = driver->graph;
    if (graph->model->function_count == 0 || driver->claimed)
        return false;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->uses > 0 && node->kind == NODE_CALL && node->call->function &&
            !(node->call->pure && is_settled(node->type)))
            return true;
    return false;
}

void relink(Worker *worker, Driver *driver)
{
    if (!lower_what_can_be(worker, driver))
        return;
    emit_model(worker, driver);
    link_model(worker, driver);
    simplify(worker, driver);
}
