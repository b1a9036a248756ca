/* The stage sees that each weight is finite, and rewrites its readers. The codes
 * and scales are computed while the file is written. */
#include "optimizer/graph/merge.h"
#include "optimizer/ops/fold/deferred.h"
#include "optimizer/passes/precision/extents.h"
#include "optimizer/stages/stages.h"

enum {
    DEFAULT_BLOCK = 32,
    LARGEST_BLOCK = 1 << 16,
    BLOCKS_OPSET = 21,   /* from which DequantizeLinear has blocks */
    MEASURED_IN_FULL = 3 /* of the weights whose samples have the largest errors */
};

QuantizeSettings quantize_settings(Worker *worker, const Driver *driver)
{
    const regraft_options *options = driver->options;
    Str name = str_of(options->quantize ? options->quantize : "");
    uint32_t bits = str_is(name, "int8") ? 8 : str_is(name, "int4") ? 4 : 0;
    if (options->quantize && bits == 0)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "cannot quantize to '%s'; choose int8 or int4",
             str_shown(worker, name));
    if (options->block_size > 0 && !options->quantize)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "a block size needs --quantize int8 or int4");
    if (options->block_size == 1 || options->block_size > LARGEST_BLOCK)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "the block size must be from 2 to %d", LARGEST_BLOCK);
    return (QuantizeSettings){bits, options->block_size ? options->block_size : DEFAULT_BLOCK,
                              driver->rules[PASS_NBITS].enabled};
}

/* The initializer that the weight was folded from, if there is one, or else its own name. */
static const char *weight_name(Worker *worker, const Graph *graph, const Weight *weight)
{
    const Node *node = &graph->nodes[weight->value];
    const Tensor *stored = &node->constant->tensor;
    for (const DeferredFold *later; (later = fold_behind(stored));) {
        const Fold *fold = &later->fold;
        stored = fold->inputs[0];
        for (uint32_t at = 1; at < fold->input_count; at++)
            if (fold->inputs[at] && fold->inputs[at]->size > stored->size)
                stored = fold->inputs[at];
    }
    const GraphRecord *record = graph->scopes[0].record;
    for (uint32_t index = 0; !graph_origin_tensor(graph, node) && index < record->tensor_count;
         index++) {
        const Tensor *tensor = &record->tensors[index].tensor;
        if (tensor->data && (uintptr_t)stored->data - (uintptr_t)tensor->data < tensor->size)
            return str_format(worker, "'%s'", str_shown(worker, record->tensors[index].name)).at;
    }
    Str name = graph_value_name(graph, node);
    return name.size ? str_format(worker, "'%s'", str_shown(worker, name)).at
                     : graph_describe(worker, graph, node);
}

static const char *size_text(Worker *worker, size_t bytes)
{
    bool is_large = bytes >= 1 << 20;
    size_t unit = is_large ? 1 << 20 : 1 << 10, tenths = (bytes * 10 + unit / 2) / unit;
    return str_format(worker, "%zu.%zu %s", tenths / 10, tenths % 10, is_large ? "MiB" : "KiB").at;
}

static void note_sizes(Worker *worker, Driver *driver, const Weights *weights, int64_t block)
{
    size_t before = 0, after = 0, needed_bytes = 0;
    uint32_t of_4 = 0, of_8 = 0, needed = 0;
    for (uint32_t index = 0; index < weights->all.count; index++) {
        const Weight *weight = &weights->all.at[index];
        if (weight->verdict == WEIGHT_IS_NEEDED) {
            needed++;
            needed_bytes += weight->quantization.matrix.size;
        } else if (weight->verdict == WEIGHT_QUANTIZED) {
            before += weight->quantization.matrix.size;
            after += weight->codes->tensor.size + weight->scales->tensor.size;
            *(weight->quantization.bits == 4 ? &of_4 : &of_8) += 1;
        }
    }
    const char *counts = of_4 && of_8
                             ? str_format(worker, "%u to int4 and %u to int8", of_4, of_8).at
                             : str_format(worker, "%u to int%d", of_4 + of_8, of_4 ? 4 : 8).at;
    LIST_PUSH(worker, driver->notes,
              before == 0
                  ? "no weight was quantized"
                  : str_format(worker, "quantized weights: %s, in blocks of %d, from %s to %s",
                               counts, (int)block, size_text(worker, before),
                               size_text(worker, after))
                        .at);
    if (needed > 0)
        LIST_PUSH(worker, driver->notes,
                  str_format(worker,
                             "weights left in float, since some node needs them so: %u, of %s",
                             needed, size_text(worker, needed_bytes))
                      .at);
}

/* To measure every weight in full would be to quantize it twice. */
static void note_error(Worker *worker, Driver *driver, const Weights *weights)
{
    const Weight *all = weights->all.at, *worst = NULL;
    double *sampled = SCRATCH(worker, double, weights->all.count), largest = -1;
    for (uint32_t index = 0; index < weights->all.count; index++)
        sampled[index] = all[index].verdict == WEIGHT_QUANTIZED
                             ? quantization_error(worker, &all[index].quantization, true)
                             : -1;
    for (uint32_t round = 0; round < MEASURED_IN_FULL && weights->all.count > 0; round++) {
        uint32_t next = 0;
        for (uint32_t index = 1; index < weights->all.count; index++)
            next = sampled[index] > sampled[next] ? index : next;
        if (sampled[next] <= largest)
            break;
        sampled[next] = -1;
        double error = quantization_error(worker, &all[next].quantization, false);
        worst = error > largest ? &all[next] : worst;
        largest = error > largest ? error : largest;
    }
    if (!worst)
        return;
    unsigned hundredths = (unsigned)(largest * 1e4 + 0.5);
    LIST_PUSH(worker, driver->notes,
              str_format(worker, "the worst weight is %s, with an error of %u.%02u%% of its norm",
                         weight_name(worker, driver->graph, worst), hundredths / 100,
                         hundredths % 100)
                  .at);
}

static Weights find_weights(Worker *worker, Driver *driver, QuantizeSettings settings)
{
    Graph *graph = driver->graph;
    driver->exactness = exactness_find(worker, graph, driver->exactness);
    bool *stays = BLOCK(worker, bool, graph->count);
    for (Value value = 0; value < graph->count; value++)
        stays[value] =
            node_is(&graph->nodes[value], "Gather") && is_decisive(driver->exactness, value);
    Weights weights = weights_find(worker, graph, settings, stays);
    block_free(stays);
    return weights;
}

static void require_opset(Worker *worker, const Graph *graph, const Weights *weights)
{
    int64_t opset = opsets_version(graph->scopes[0].dialect->opsets, STR(""));
    for (uint32_t index = 0; opset < BLOCKS_OPSET && index < weights->all.count; index++) {
        const Weight *weight = &weights->all.at[index];
        if (weight->verdict == WEIGHT_QUANTIZED && !weight->quantization.is_padded)
            fail(worker, REGRAFT_ERROR_ARGUMENT,
                 "weights in blocks need a higher opset than %d; add --opset %d", (int)opset,
                 BLOCKS_OPSET);
    }
}

static void rewrite_reader(Worker *worker, Driver *driver, const Weight *weight, const Use *use)
{
    Graph *graph = driver->graph;
    ScratchMark mark = scratch_mark(worker);
    graph_refresh(worker, graph, use->reader);
    Builder builder = {worker, graph, graph->nodes[use->reader].scope};
    Value replacement = build_quantized(&builder, weight, use);
    if (replacement == REFUSED)
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "cannot quantize the weight of %s; spare it with --keep-float",
             graph_describe(worker, graph, &graph->nodes[use->reader]));
    Rewrite rewrite = {.count = 1, .roots = &use->reader, .replacements = &replacement};
    Value first = graph->count;
    graph_apply(worker, graph, patch_new(&builder, &rewrite, &worker->scratch));
    for (Node *node = graph->nodes + first; node < graph->nodes + graph->count; node++)
        if (node->kind == NODE_CONSTANT && node->constant == weight->codes) {
            node->origin = graph->nodes[weight->value].origin; /* the codes take its name */
            graph->nodes[weight->value].origin = 0;
        }
    driver->rules[PASS_NBITS].fired += weight->quantization.is_padded;
    scratch_reset(worker, mark);
}

void quantize(Worker *worker, Driver *driver)
{
    Graph *graph = driver->graph;
    QuantizeSettings settings = quantize_settings(worker, driver);
    Weights weights = find_weights(worker, driver, settings);
    require_opset(worker, graph, &weights);
    for (uint32_t index = 0; index < weights.all.count; index++) {
        Weight *weight = &weights.all.at[index];
        job_progress(worker, index, weights.all.count);
        if (weight->verdict != WEIGHT_QUANTIZED)
            continue;
        if (!extent_of_tensor(worker, &graph->nodes[weight->value].constant->tensor).has_others)
            weight_quantize(worker, graph, weight);
        else
            weight->verdict = WEIGHT_NOT_FINITE;
    }
    note_sizes(worker, driver, &weights, settings.block);
    note_error(worker, driver, &weights);
    for (uint32_t index = 0; index < weights.all.count; index++)
        if (weights.all.at[index].verdict == WEIGHT_NOT_FINITE)
            LIST_PUSH(worker, driver->notes,
                      str_format(worker,
                                 "the weight %s holds a NaN or an infinity, and stays in float",
                                 weight_name(worker, graph, &weights.all.at[index]))
                          .at);

    for (uint32_t index = 0; index < weights.uses.count; index++) {
        const Use *use = &weights.uses.at[index];
        if (weights.all.at[use->weight].verdict == WEIGHT_QUANTIZED)
            rewrite_reader(worker, driver, &weights.all.at[use->weight], use);
    }
    graph_merge(worker, graph);
    simplify(worker, driver);
    weights_respell_relus(worker, graph);
}
