/* Follows ranges (range.h) through a graph. A sweep backwards first marks what readers ask of a
 * value. Sweeps forwards then estimate each value: a function is followed at each of its calls, and
 * the sweep is repeated a few times while loops feed wider ranges back. */
#include <float.h>

#include "optimizer/passes/precision/extents.h"
#include "optimizer/passes/precision/range.h"

enum {
    DELICATE = 1, /* it leads to an operand that is `Op.delicate` */
    LOGITS = 2,   /* it leads to a softmax, through sums and moves */
    ADDEND = 4,   /* on that way it is added to another value, so it may be a mask */
    ROUNDED = 8,  /* it leads to a rounding or a quantizer, through floats of any op */
};

enum { MOST_SWEEPS = 4, MANY_ELEMENTS = 1 << 16 };

typedef struct Analysis {
    Worker *worker;
    const Graph *graph;
    Conversion *conversion;
    Limits limits;

    /* By value. */
    Extent *extents;
    uint8_t *marks;
    Range *ranges;
    Range *passed;   /* what a call or the last iteration gives a parameter */
    Range **outputs; /* of a call that runs a body or a function */
    Value *next;     /* the next node of the same function or main graph, plus one; or 0 */

    /* By scope. */
    Value *first;    /* as `next` */
    uint32_t *swept; /* the last sweep that followed a function */
    bool *is_spared; /* a call that runs it is */
    uint32_t sweep;
    bool keeps_rounded; /* see `can_keep_rounded` */
    bool is_unsettled;  /* a loop has fed back a wider range */
} Analysis;

static bool is_float(const Type *type)
{
    return dtype_is_float(element_dtype(type));
}

static bool is_weight(const Tensor *tensor)
{
    uint32_t long_axes = 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        long_axes += tensor->dims[axis] > 1;
    return long_axes > 1 || tensor_count(tensor) > MANY_ELEMENTS;
}

/* Whether one of its operands is a weight of at least so many elements. */
static bool reads_weight(const Graph *graph, const Node *node, size_t count)
{
    for (uint32_t position = 0; position < node_input_count(node); position++) {
        Value operand = node->operands[position];
        const Tensor *tensor =
            operand == NO_VALUE ? NULL : stored_floats(graph, &graph->nodes[operand]);
        if (tensor && is_weight(tensor) && tensor_count(tensor) >= count)
            return true;
    }
    return false;
}

static void note(uint8_t *reason, Reason found)
{
    *reason = *reason ? *reason : (uint8_t)found;
}

/* Backwards */

static void mark(Analysis *analysis, Value value, unsigned marks)
{
    if (value != NO_VALUE)
        analysis->marks[value] |= (uint8_t)marks;
}

static bool adds_values(const Graph *graph, const Node *node)
{
    uint32_t count = 0;
    for (uint32_t position = 0; position < node_input_count(node); position++)
        count += node->operands[position] != NO_VALUE &&
                 graph->nodes[node->operands[position]].kind != NODE_CONSTANT;
    return node->call->op->magnitude == MAGNITUDE_SUM && count > 1;
}

/* Whether a small change of its operand can move its result by a whole step. */
static bool rounds(const Node *node)
{
    const Call *call = node->call;
    if (call_has(call, OP_QUANTIZES) || call->op->magnitude == MAGNITUDE_CAST)
        return dtype_is_integer(output_type_at(node->type, 0)->dtype);
    return call_has(call, OP_JUMPS) && call_has(call, OP_UNARY);
}

static void mark_operands(Analysis *analysis, const Node *node, unsigned marks)
{
    const Call *call = node->call;
    Magnitude magnitude = call->op->magnitude;
    unsigned passed = rounds(node) ? ROUNDED : marks & ROUNDED;
    if (call_moves(call) || call_is_elementwise(call) ||
        (call_has(call, OP_CONTRACTS) && !reads_weight(analysis->graph, node, 0)))
        passed |= marks & DELICATE;
    if (call_moves(call) || magnitude == MAGNITUDE_SUM)
        passed |= marks & (LOGITS | ADDEND);
    if (marks & LOGITS && adds_values(analysis->graph, node))
        passed |= ADDEND;
    if (magnitude == MAGNITUDE_SOFTMAX || magnitude == MAGNITUDE_LOG_SOFTMAX)
        passed |= LOGITS;
    for (uint32_t position = 0; position < node_input_count(node); position++) {
        bool is_delicate = position < 16 && call->op->delicate >> position & 1;
        bool is_addend = position == 2 && marks & LOGITS && call_has(call, OP_CONTRACTS);
        mark(analysis, node->operands[position],
             passed | (is_delicate ? DELICATE : 0) | (is_addend ? LOGITS | ADDEND : 0));
    }
}

/* The results of a scope are not told apart. */
static void mark_across(Analysis *analysis, const Node *node, unsigned marks)
{
    const Graph *graph = analysis->graph;
    uint32_t count = node->call->function ? 1 : node->call->body_count;
    for (uint32_t body = 0; body < count; body++) {
        const Scope *scope = &graph->scopes[scope_run_by(graph, node, body)];
        mark(analysis, scope->results, marks);
        for (uint32_t at = 0; node->call->function && at < scope->record->input_count; at++)
            if (scope->parameters[at] != NO_VALUE)
                mark(analysis, node_input(node, at), analysis->marks[scope->parameters[at]]);
    }
}

static void sweep_backwards(Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    for (Value value = graph->count; value-- > 0;) {
        const Node *node = &graph->nodes[value];
        unsigned marks = node->type->kind == TYPE_TUPLE || is_float(node->type)
                             ? analysis->marks[value]
                             : (analysis->marks[value] = 0);
        if (node->uses == 0)
            continue;
        if (node->kind != NODE_CALL)
            for (uint32_t position = 0; position < node->operand_count; position++)
                mark(analysis, node->operands[position], marks);
        else if (node->call->function || node->call->body_count > 0)
            mark_across(analysis, node, marks);
        else if (node->call->op)
            mark_operands(analysis, node, marks);
    }
}

/* A duration that is rounded up, or a value that is quantized, takes a whole step for an error in
 * its last digit. So all that leads to one stays, unless that is most of the weights. They are
 * counted in elements, which a conversion does not change. */
static bool can_keep_rounded(const Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    uint64_t rounded = 0, all = 0;
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        if (node->uses == 0 || node->kind != NODE_CONSTANT || !is_weight(&node->constant->tensor))
            continue;
        all += tensor_count(&node->constant->tensor);
        rounded += analysis->marks[value] & ROUNDED ? tensor_count(&node->constant->tensor) : 0;
    }
    return rounded <= all / 2;
}

/* Forwards */

static void follow(Analysis *analysis, uint32_t root);

static Range result_range(const Analysis *analysis, const Scope *scope, uint32_t position)
{
    const Node *results = &analysis->graph->nodes[scope->results];
    return position < results->operand_count ? analysis->ranges[results->operands[position]]
                                             : (Range){0};
}

static bool is_same(Range a, Range b)
{
    return a.peak == b.peak && a.least == b.least && a.spread == b.spread &&
           a.is_data == b.is_data && a.is_weight == b.is_weight && a.is_input == b.is_input &&
           a.is_quantized == b.is_quantized;
}

/* Layers repeat, so a function is followed again only for other ranges than last time's. */
static void follow_call(Analysis *analysis, const Node *node, uint32_t index)
{
    const Scope *scope = &analysis->graph->scopes[index];
    bool is_new = analysis->swept[index] != analysis->sweep;
    for (uint32_t position = 0; position < scope->record->input_count; position++) {
        Value parameter = scope->parameters[position], operand = node_input(node, position);
        if (parameter == NO_VALUE || operand == NO_VALUE)
            continue;
        is_new |= !is_same(analysis->passed[parameter], analysis->ranges[operand]);
        analysis->passed[parameter] = analysis->ranges[operand];
    }
    analysis->swept[index] = analysis->sweep;
    if (is_new && node->call->function->weight <= HEAVIEST_CALL)
        follow(analysis, index);
}

/* Whether each iteration adds to the parameter, so that it is a total of them all. */
static bool accumulates(const Graph *graph, Value result, Value parameter)
{
    const Node *node = &graph->nodes[result];
    return node->kind == NODE_CALL && node->call->op &&
           node->call->op->magnitude == MAGNITUDE_SUM &&
           (node_input(node, 0) == parameter || node_input(node, 1) == parameter);
}

static void feed_back(Analysis *analysis, const Node *node, const Scope *body, Range *outputs)
{
    Carried carried = node->call->op->carried(node->call, node_input_count(node));
    for (uint32_t state = 0; state < carried.count && state < node->call->output_count; state++) {
        uint32_t position = carried.first + state;
        if (node_input(node, position) != NO_VALUE)
            outputs[state] =
                range_either(outputs[state], analysis->ranges[node->operands[position]]);
        Value parameter =
            position < body->record->input_count ? body->parameters[position] : NO_VALUE;
        if (parameter == NO_VALUE)
            continue;
        const Node *results = &analysis->graph->nodes[body->results];
        uint32_t result = first_output_of(body, node->call) + state;
        if (result < results->operand_count &&
            accumulates(analysis->graph, results->operands[result], parameter))
            outputs[state] =
                range_either(outputs[state], (Range){0, 0, SPREAD_TOTAL, REASON_TOTAL});
        Range was = analysis->ranges[parameter];
        analysis->passed[parameter] = outputs[state];
        analysis->is_unsettled |=
            outputs[state].spread > was.spread || outputs[state].peak > was.peak;
    }
}

static Range visit_runner(Analysis *analysis, Value value)
{
    const Graph *graph = analysis->graph;
    const Node *node = &graph->nodes[value];
    const Call *call = node->call;
    if (!analysis->outputs[value])
        analysis->outputs[value] = NEW(analysis->worker, Range, call->output_count + 1);
    Range *outputs = analysis->outputs[value];
    for (uint32_t body = 0; body < (call->function ? 1 : call->body_count); body++) {
        uint32_t index = scope_run_by(graph, node, body);
        const Scope *scope = &graph->scopes[index];
        if (call->function)
            follow_call(analysis, node, index);
        for (uint32_t position = 0; position < call->output_count; position++) {
            Range result = result_range(analysis, scope, first_output_of(scope, call) + position);
            outputs[position] = body > 0 ? range_either(outputs[position], result) : result;
        }
        if (call->op && call->op->carried)
            feed_back(analysis, node, scope, outputs);
    }
    return outputs[0];
}

/* An input that is added to scores may be a mask, and so hold the lowest float. */
static bool may_be_mask(const Analysis *analysis, Value value)
{
    return analysis->marks[value] & ADDEND && analysis->ranges[value].is_input &&
           !analysis->conversion->converts_interface;
}

/* Why a call must see an operand as it is, for what else is known of the operand than its range. */
static Reason reader_reason(const Analysis *analysis, const Node *node, Value operand)
{
    const Node *source = &analysis->graph->nodes[operand];
    if (!is_float(source->type))
        return REASON_NONE;
    if (source->spared && (source->kind == NODE_CONSTANT || source->kind == NODE_PARAMETER))
        return REASON_SPARED;
    bool jumps = call_has(node->call, OP_JUMPS) ||
                 (node->type->kind == TYPE_TENSOR && !is_float(node->type));
    return jumps && analysis->conversion->findings[operand].is_decisive ? REASON_DECISIVE
                                                                        : REASON_NONE;
}

static Range visit_op(Analysis *analysis, Value value)
{
    const Graph *graph = analysis->graph;
    const Node *node = &graph->nodes[value];
    Finding *finding = &analysis->conversion->findings[value];
    Reason reason = REASON_NONE;
    Range range = range_of_call(graph, analysis->limits, analysis->ranges, node, finding, &reason);
    note(&finding->node, reason);
    for (uint32_t position = 0; position < node->operand_count; position++) {
        Value operand = node->operands[position];
        if (operand == NO_VALUE)
            continue;
        note(&finding->node, reader_reason(analysis, node, operand));
        if (analysis->marks[value] & LOGITS && !range.is_input && may_be_mask(analysis, operand))
            range.least = range.peak = FLT_MAX;
    }
    if (node->call->op->delicate)
        note(&finding->node, REASON_DELICATE);
    return range;
}

static Range visit_leaf(const Analysis *analysis, Value value)
{
    const Node *node = &analysis->graph->nodes[value];
    const Tensor *tensor = stored_floats(analysis->graph, node);
    Extent extent = analysis->extents[value];
    if (tensor)
        return (Range){extent.least, extent.peak, .is_data = is_weight(tensor),
                       .is_weight = is_weight(tensor)};
    if (node->kind != NODE_PARAMETER)
        return ORDINARY_DATA;
    if (node->scope == 0)
        return (Range){1, 1, .is_data = true, .is_input = true};
    if (node->operand_count == 0 || node->operands[0] == NO_VALUE)
        return analysis->passed[value];
    return range_either(analysis->ranges[node->operands[0]], analysis->passed[value]);
}

static Range visit(Analysis *analysis, Value value)
{
    const Node *node = &analysis->graph->nodes[value];
    if (node->kind == NODE_OUTPUT) {
        const Range *outputs = analysis->outputs[node->operands[0]];
        return outputs ? outputs[node->position] : analysis->ranges[node->operands[0]];
    }
    if (node->kind != NODE_CALL)
        return node->kind == NODE_TUPLE ? (Range){0} : visit_leaf(analysis, value);
    if (node->call->function || node->call->body_count > 0)
        return visit_runner(analysis, value);
    return node->call->op ? visit_op(analysis, value) : ORDINARY_DATA;
}

/* What the value's readers ask of it. That yields to the weights of a layer or a large table. */
static Reason asked_reason(const Analysis *analysis, Value value)
{
    const Node *node = &analysis->graph->nodes[value];
    const Finding *finding = &analysis->conversion->findings[value];
    bool is_delicate = analysis->marks[value] & DELICATE;
    if (may_be_mask(analysis, value))
        return REASON_TOO_LARGE;
    if (analysis->keeps_rounded && analysis->marks[value] & ROUNDED)
        return REASON_DECISIVE;
    if (!is_delicate && !finding->is_decisive)
        return REASON_NONE;
    if (node->kind == NODE_CALL && !call_is_elementwise(node->call) &&
        reads_weight(analysis->graph, node, call_moves(node->call) ? MANY_ELEMENTS : 0))
        return REASON_NONE;
    return is_delicate ? REASON_DELICATE : REASON_DECISIVE;
}

/* Calls nest no deeper than MAX_NESTING, and neither does this. */
static void follow(Analysis *analysis, uint32_t root)
{
    for (Value next = analysis->first[root]; next; next = analysis->next[next - 1]) {
        Value value = next - 1;
        const Node *node = &analysis->graph->nodes[value];
        Finding *finding = &analysis->conversion->findings[value];
        if (node->spared || analysis->is_spared[node->scope])
            finding->node = REASON_SPARED;
        Range range = visit(analysis, value);
        if (node->type->kind != TYPE_TUPLE && !is_float(node->type)) {
            analysis->ranges[value] = (Range){0};
            continue;
        }
        analysis->ranges[value] = range;
        Reason reason = range_reason(analysis->limits, range);
        if (reason == REASON_TOO_LARGE)
            finding->value = REASON_TOO_LARGE;
        note(&finding->value, reason ? reason : asked_reason(analysis, value));
        note(&finding->node, finding->value);
    }
}

/* A spared call spares all that it runs. */
static void spare_scopes(Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    for (bool has_more = graph->has_spared; has_more;) {
        has_more = false;
        for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
            if (node->uses == 0 || node->kind != NODE_CALL ||
                !(node->spared || analysis->is_spared[node->scope]))
                continue;
            for (uint32_t at = 0; at < (node->call->function ? 1 : node->call->body_count); at++) {
                bool *is_spared = &analysis->is_spared[scope_run_by(graph, node, at)];
                has_more |= !*is_spared;
                *is_spared = true;
            }
        }
    }
}

void find_ranges(Worker *worker, Conversion *conversion)
{
    const Graph *graph = conversion->graph;
    Analysis analysis = {.worker = worker,
                         .graph = graph,
                         .conversion = conversion,
                         .limits = limits_of(conversion->to),
                         .extents = extents_find(worker, graph, conversion->from),
                         .marks = BLOCK(worker, uint8_t, graph->count),
                         .ranges = BLOCK(worker, Range, graph->count),
                         .passed = BLOCK(worker, Range, graph->count),
                         .outputs = BLOCK(worker, Range *, graph->count),
                         .next = BLOCK(worker, Value, graph->count),
                         .first = NEW(worker, Value, graph->scope_count),
                         .swept = NEW(worker, uint32_t, graph->scope_count),
                         .is_spared = NEW(worker, bool, graph->scope_count)};
    for (Value value = graph->count; value-- > 0;) {
        const Node *node = &graph->nodes[value];
        Value *first = &analysis.first[graph->scopes[node->scope].root];
        if (node->uses > 0 || (node->kind == NODE_PARAMETER && node->scope == 0)) {
            analysis.next[value] = *first;
            *first = value + 1;
        }
    }
    spare_scopes(&analysis);
    for (int left = graph->model->function_count > 0 ? MOST_SWEEPS : 1; left > 0; left--)
        sweep_backwards(&analysis);
    analysis.keeps_rounded = can_keep_rounded(&analysis);
    do {
        analysis.is_unsettled = false;
        analysis.sweep++;
        follow(&analysis, 0);
    } while (analysis.is_unsettled && analysis.sweep < MOST_SWEEPS);

    for (Value value = 0; value < graph->count; value++) {
        uint32_t root = graph->scopes[graph->nodes[value].scope].root;
        if (root > 0 &&
            (!analysis.swept[root] ||
             graph->scopes[0].dialect->functions->functions[root - 1].weight > HEAVIEST_CALL))
            conversion->findings[value].node = REASON_UNKNOWN;
    }
    void *blocks[] = {analysis.extents, analysis.marks,   analysis.ranges,
                      analysis.passed,  analysis.outputs, analysis.next};
    for (size_t index = 0; index < COUNT_OF(blocks); index++)
        block_free(blocks[index]);
}
