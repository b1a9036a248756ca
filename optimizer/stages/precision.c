/* Halves of another kind than the one that is asked for are first widened to float. Floats are then
 * narrowed, unless float is what is asked for. */
#include <inttypes.h>

#include "optimizer/passes/precision/conversion.h"
#include "optimizer/stages/stages.h"

static const struct {
    const char *name, *short_name;
    Dtype dtype;
} targets[] = {
    {"float16", "fp16", DTYPE_FLOAT16},
    {"bfloat16", "bf16", DTYPE_BFLOAT16},
    {"float32", "fp32", DTYPE_FLOAT},
};

static const char *const reason_texts[REASON_COUNT] = {
    [REASON_SPARED] = "kept in float by name",
    [REASON_TOO_LARGE] = "a mask or a number that is too large",
    [REASON_TOO_SMALL] = "an epsilon or a number that would vanish",
    [REASON_TOTAL] = "powers and sums that could overflow",
    [REASON_POSITION] = "arithmetic on sizes and positions",
    [REASON_DELICATE] = "angles, logarithms and coordinates",
    [REASON_DECISIVE] = "a rounding, a quantizer or a comparison follows",
    [REASON_QUANTIZED] = "quantized values",
    [REASON_OP] = "the op requires it",
    [REASON_OPSET] = "the opset requires it; a higher --opset would not",
    [REASON_UNKNOWN] = "an op or a type that Regraft does not know",
    [REASON_INTERFACE] = "a sequence or an optional that is an input or an output",
    [REASON_CASTS] = "converting would take more casts",
    [REASON_AS_FOUND] = "the model already mixes the two so",
};

Dtype asked_dtype(Worker *worker, const regraft_options *options)
{
    if (!options->dtype && options->convert_io)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "--convert-io needs --dtype");
    if (!options->dtype)
        return DTYPE_UNKNOWN;
    for (size_t index = 0; index < COUNT_OF(targets); index++)
        if (!strcmp(options->dtype, targets[index].name) ||
            !strcmp(options->dtype, targets[index].short_name))
            return targets[index].dtype;
    fail(worker, REGRAFT_ERROR_ARGUMENT, "the dtype must be float16, bfloat16 or float32, not '%s'",
         str_shown(worker, str_of(options->dtype)));
}

static const char *name_of(Dtype dtype)
{
    size_t index = 0;
    while (targets[index].dtype != dtype)
        index++;
    return targets[index].name;
}

static const char *counted(Worker *worker, uint64_t count, const char *one, const char *many)
{
    return str_format(worker, "%" PRIu64 " %s", count, count == 1 ? one : many).at;
}

static void note_left(Worker *worker, Driver *driver, const Conversion *conversion, Tally tally,
                      const char *one, const char *many, const char *why)
{
    if (tally.count == 0)
        return;
    const char *examples = tally.examples ? str_format(worker, " (%s)", tally.examples).at : "";
    LIST_PUSH(worker, driver->notes,
              str_format(worker, "%s stayed %s: %s%s", counted(worker, tally.count, one, many),
                         name_of(conversion->from), why, examples)
                  .at);
}

static void note_outcome(Worker *worker, Driver *driver, const Conversion *conversion)
{
    LIST_PUSH(worker, driver->notes,
              str_format(worker, "%s went from %s to %s, with %s",
                         counted(worker, conversion->nodes_converted, "node", "nodes"),
                         name_of(conversion->from), name_of(conversion->to),
                         counted(worker, conversion->casts, "new cast", "new casts"))
                  .at);
    for (Reason reason = REASON_SPARED; reason < REASON_COUNT; reason++)
        note_left(worker, driver, conversion, conversion->nodes_left[reason], "node", "nodes",
                  reason_texts[reason]);
    note_left(worker, driver, conversion, conversion->constants_left[REASON_TOO_LARGE], "constant",
              "constants", "too large");
    note_left(worker, driver, conversion, conversion->constants_left[REASON_TOO_SMALL], "constant",
              "constants", "too small");
    note_left(worker, driver, conversion, conversion->interface_left, "input or output",
              "inputs and outputs", "too large, kept by name, or uncastable");
    note_left(worker, driver, conversion, conversion->defaults_left, "initializer", "initializers",
              "callers may override an input, unless --freeze-inputs is given");
}

static bool has_dtype(const Graph *graph, Dtype dtype)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if ((node->uses > 0 || node->kind == NODE_PARAMETER) && element_dtype(node->type) == dtype)
            return true;
    return false;
}

static bool convert_once(Worker *worker, Driver *driver, Dtype from, Dtype to,
                         bool converts_interface)
{
    Graph *graph = driver->graph;
    Conversion conversion = {graph, from, to, converts_interface,
                             BLOCK(worker, Finding, graph->count)};
    lend_dtypes(worker, graph);
    if (to != DTYPE_FLOAT) {
        driver->exactness = exactness_find(worker, graph, driver->exactness);
        for (Value value = 0; value < graph->count; value++)
            conversion.findings[value].is_decisive = is_decisive(driver->exactness, value);
        find_ranges(worker, &conversion);
    }
    bool has_changed = convert_floats(worker, &conversion);
    block_free(conversion.findings);
    note_outcome(worker, driver, &conversion);
    return has_changed;
}

/* Does to a converted graph what a second run would. */
static void settle_converted(Worker *worker, Driver *driver)
{
    if (driver->model->function_count > 0) {
        GraphOptions settings = driver->graph->options; /* as they are after the once rules */
        emit_model(worker, driver);
        driver->graph = graph_link(worker, driver->model, &settings);
        driver->claimed = NULL;
        mark_spared(worker, driver);
    }
    simplify(worker, driver);
    run_fusions(worker, driver);
}

/* Converts the graph's floats, and notes what stayed. */
static void change_precision(Worker *worker, Driver *driver)
{
    Dtype target = asked_dtype(worker, driver->options);
    int64_t opset = opsets_version(driver->graph->scopes->dialect->opsets, STR(""));
    if (opset > 0 && !can_cast_to(driver->graph->scopes->dialect, target))
        fail(worker, REGRAFT_ERROR_ARGUMENT, "cannot convert to %s at opset %" PRId64 "%s",
             name_of(target), opset,
             opset > NEWEST_OPSET ? ", which Regraft does not know"
                                  : "; add --opset 22, which has it for nearly all ops");
    for (size_t index = 0; index < COUNT_OF(targets); index++) {
        Dtype from = targets[index].dtype, to = from == DTYPE_FLOAT ? target : DTYPE_FLOAT;
        if (from != target && has_dtype(driver->graph, from) &&
            convert_once(worker, driver, from, to, driver->options->convert_io))
            settle_converted(worker, driver);
    }
}

/* Lowering comes first, so that what it spells out is judged node by node. */
void precision(Worker *worker, Driver *driver)
{
    if (lower_what_can_be(worker, driver))
        change_precision(worker, driver);
}
