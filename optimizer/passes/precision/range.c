/* One case for each `Magnitude` of the op table. */
#include "optimizer/passes/precision/range.h"

#include <float.h>
#include <math.h>

/* An estimate between these counts as 1, so that it does not compound over many layers. */
#define LEAST_ORDINARY 0x1p-10F
#define MOST_ORDINARY 64

enum { HEADROOM = 8 };

typedef struct Site {
    const Graph *graph;
    Limits limits;
    const Range *ranges;
    const Node *node;
    Magnitude magnitude;
    bool is_layer; /* it mixes data with weights or other data, and so gives ordinary data */
} Site;

Limits limits_of(Dtype dtype)
{
    return (Limits){dtype == DTYPE_FLOAT16 ? 0x1p-14F : FLT_MIN,
                    (float)dtype_largest(dtype) / HEADROOM};
}

static Reason size_reason(Limits limits, float peak)
{
    if (peak > limits.most)
        return REASON_TOO_LARGE;
    return peak > 0 && peak < limits.least ? REASON_TOO_SMALL : REASON_NONE;
}

Reason range_reason(Limits limits, Range range)
{
    Reason reason = size_reason(limits, range.peak);
    return reason || !range.spread ? reason : range.reason;
}

static Range spreading(Range range, Spread spread, Reason reason)
{
    if (spread > range.spread) {
        range.spread = (uint8_t)spread;
        range.reason = (uint8_t)reason;
    }
    return range;
}

Range range_either(Range a, Range b)
{
    a.least = a.peak = fmaxf(a.peak, b.peak);
    a.is_data |= b.is_data;
    a.is_weight |= b.is_weight;
    a.is_input |= b.is_input;
    a.is_quantized |= b.is_quantized;
    return spreading(a, b.spread, b.reason);
}

static const Type *operand_type(const Site *site, uint32_t position)
{
    Value operand = node_input(site->node, position);
    return operand == NO_VALUE ? &type_unknown : site->graph->nodes[operand].type;
}

/* Zero for one that is omitted or not a float. */
static Range operand_range(const Site *site, uint32_t position)
{
    Value operand = node_input(site->node, position);
    return operand == NO_VALUE ? (Range){0} : site->ranges[operand];
}

static bool operand_number(const Site *site, uint32_t position, double *number)
{
    const Constant *constant = operand_type(site, position)->constant;
    if (!constant || tensor_count(&constant->tensor) != 1 ||
        dtype_facts(constant->tensor.dtype)->class_ == CLASS_OTHER)
        return false;
    *number = tensor_double_at(&constant->tensor, 0);
    return true;
}

static float largest_peak(const Site *site, uint32_t first, uint32_t end)
{
    float peak = 0;
    for (uint32_t position = first; position < end; position++)
        peak = fmaxf(peak, operand_range(site, position).peak);
    return peak;
}

static bool squares(const Site *site)
{
    return node_input(site->node, 0) == node_input(site->node, 1);
}

/* A bound that lies beyond zero only cuts values off. */
static Range bounded(const Site *site, Range range)
{
    double bounds = 0;
    uint32_t count = 0;
    range.peak = 0;
    for (uint32_t position = 0; position < node_input_count(site->node); position++) {
        bool is_clip = site->magnitude == MAGNITUDE_BETWEEN;
        bool is_lower = is_clip ? position == 1 : site->magnitude == MAGNITUDE_AT_LEAST;
        double bound = 0;
        bool is_bound = (!is_clip || position > 0) && operand_number(site, position, &bound);
        if (!is_bound || is_lower == (bound > 0))
            range.peak = fmaxf(range.peak, operand_range(site, position).peak);
        count += is_clip && is_bound;
        bounds = fmax(bounds, fabs(bound));
    }
    if (count == 2 && bounds <= site->limits.most) {
        range.peak = fminf(range.peak, (float)bounds);
        range.spread = SPREAD_ORDINARY;
    }
    return range;
}

static Range product(const Site *site, Range range)
{
    Range a = operand_range(site, 0), b = operand_range(site, 1);
    range.peak = a.peak * b.peak;
    if (squares(site))
        return spreading(range, SPREAD_TOTAL, REASON_TOTAL);
    Range factor = a.spread == SPREAD_FACTOR ? a : b, other = a.spread == SPREAD_FACTOR ? b : a;
    if (factor.spread == SPREAD_FACTOR && other.is_data && other.spread != SPREAD_FACTOR)
        range.spread = factor.is_data ? SPREAD_ORDINARY : other.spread;
    return range;
}

static Range quotient(const Site *site, Range range)
{
    uint32_t last = node_input_count(site->node) - 1;
    Range dividend = last > 0 ? operand_range(site, 0) : (Range){1, 1};
    Range divisor = operand_range(site, last);
    range.peak = dividend.peak / (divisor.least > 0 ? divisor.least : 1);
    if (dividend.is_data)
        range.spread = divisor.is_data && divisor.spread ? SPREAD_ORDINARY : dividend.spread;
    else if (divisor.spread)
        range.spread = SPREAD_FACTOR;
    return range;
}

static Range power(const Site *site, Range range)
{
    double exponent = 0.5;
    if (node_input_count(site->node) > 1 && !operand_number(site, 1, &exponent))
        return spreading(range, SPREAD_TOTAL, REASON_TOTAL);
    float base = operand_range(site, 0).peak;
    range.peak = base > 0 ? (float)fmin(pow(base, exponent), FLT_MAX) : 0;
    if (fabs(exponent) > 1)
        return spreading(range, SPREAD_TOTAL, REASON_TOTAL);
    range.spread = range.spread ? SPREAD_FACTOR : SPREAD_ORDINARY;
    return range;
}

/* Training keeps the result of ordinary data and ordinary weights ordinary. */
static Range layer(const Site *site, Range range)
{
    float a = operand_range(site, 0).peak, b = operand_range(site, 1).peak;
    bool is_ordinary = !size_reason(site->limits, a) && !size_reason(site->limits, b);
    float rest = largest_peak(site, 2, 3);
    range.peak = fmaxf(is_ordinary ? 1 : a * b, rest > site->limits.most ? rest : 0);
    range.spread = range.is_data ? SPREAD_ORDINARY : range.spread;
    return range;
}

static Range with_peak(Range range, float peak)
{
    range.peak = peak;
    range.spread = SPREAD_ORDINARY;
    return range;
}

/* A fill, such as that of ConstantOfShape, or else 1. */
static float generated_peak(const Call *call)
{
    const Attribute *fill = call->op->typed_by ? call_attribute(call, call->op->typed_by) : NULL;
    if (!fill || fill->kind != ATTRIBUTE_TENSOR || fill->tensors->opaque ||
        !dtype_is_float(fill->tensors->tensor.dtype) || fill->tensors->tensor.size == 0)
        return 1;
    double size = fabs(tensor_double_at(&fill->tensors->tensor, 0));
    return isfinite(size) ? (float)fmin(size, FLT_MAX) : 0;
}

/* `range` is that of either operand. */
static Range estimate(const Site *site, Range range)
{
    uint32_t count = node_input_count(site->node);
    if (site->is_layer)
        return layer(site, range);
    switch (site->magnitude) {
    case MAGNITUDE_SUM:
        range.peak = 0;
        for (uint32_t position = 0; position < count; position++)
            range.peak += operand_range(site, position).peak;
        return range;
    case MAGNITUDE_PRODUCT:
        return product(site, range);
    case MAGNITUDE_QUOTIENT:
        return quotient(site, range);
    case MAGNITUDE_POWER:
        return power(site, range);
    case MAGNITUDE_AT_LEAST:
    case MAGNITUDE_AT_MOST:
    case MAGNITUDE_BETWEEN:
        return bounded(site, range);
    case MAGNITUDE_CAST: {
        Dtype source = operand_type(site, 0)->dtype;
        if (dtype_is_integer(source) && dtype_size(source) > 1)
            return (Range){1, 1, SPREAD_FACTOR, REASON_POSITION};
        return dtype_is_float(source) ? operand_range(site, 0) : (Range){1, 1};
    }
    case MAGNITUDE_COUNTED:
        return (Range){1, 1, SPREAD_FACTOR, REASON_POSITION};
    case MAGNITUDE_TOTAL:
        return spreading(range, SPREAD_TOTAL, REASON_TOTAL);
    case MAGNITUDE_SCATTERED: {
        const Attribute *reduction = call_attribute(site->node->call, "reduction");
        bool combines = reduction && !call_is_default(site->node->call, reduction);
        return combines ? spreading(range, SPREAD_TOTAL, REASON_TOTAL) : range;
    }
    case MAGNITUDE_EXPONENTIAL:
        return spreading(with_peak(range, 1), SPREAD_TOTAL, REASON_TOTAL);
    case MAGNITUDE_LENGTH:
        return spreading(range, SPREAD_FACTOR, REASON_TOTAL);
    case MAGNITUDE_BOUNDED:
    case MAGNITUDE_SOFTMAX:
    case MAGNITUDE_BITS:
        return with_peak(range, 1);
    case MAGNITUDE_NORMALIZED:
        return with_peak(range, count > 1 ? largest_peak(site, 1, count) : 1);
    default:
        if (call_has(site->node->call, OP_PER_CHANNEL)) /* the rest are statistics */
            range.peak = largest_peak(site, 0, 3);
        return range;
    }
}

static bool has_float_operand(const Site *site)
{
    for (uint32_t position = 0; position < node_input_count(site->node); position++)
        if (dtype_is_float(element_dtype(operand_type(site, position))))
            return true;
    return false;
}

/* Such an op computes in float inside, whatever its operands are. */
static bool stashes(const Call *call)
{
    return op_attribute(call->op, STR("stash_type"), call->opset) != NULL;
}

static Reason attribute_reason(const Site *site)
{
    const Call *call = site->node->call;
    /* The usual epsilon, 1e-5, is subnormal in float16, but keeps two digits. */
    Limits limits = {site->limits.least / HEADROOM, site->limits.most};
    Reason reason = REASON_NONE;
    for (uint32_t index = 0; !reason && index < call->record.attribute_count; index++)
        if (call->record.attributes[index].kind == ATTRIBUTE_FLOAT)
            reason = size_reason(limits, fabsf(*call->record.attributes[index].floats));
    return reason && !stashes(call) ? reason : REASON_NONE;
}

static bool totals_inside(const Site *site)
{
    return site->magnitude == MAGNITUDE_AVERAGE || site->magnitude == MAGNITUDE_LOG_SOFTMAX ||
           (site->magnitude == MAGNITUDE_NORMALIZED && !stashes(site->node->call));
}

/* Tiny numbers that vary are a bias that has learned nothing. One alone is an epsilon. */
static Reason operand_reason(const Site *site, uint32_t position, bool is_data)
{
    Range range = operand_range(site, position);
    Reason reason = size_reason(site->limits, range.peak);
    bool is_added = site->magnitude == MAGNITUDE_SUM || position >= 2;
    if (reason == REASON_TOO_SMALL && is_added && (range.least < range.peak || site->is_layer))
        reason = REASON_NONE;
    if (reason || (site->is_layer && range.is_quantized))
        return reason ? reason : REASON_QUANTIZED;
    return range.spread && !(site->is_layer && is_data) ? range.reason : REASON_NONE;
}

/* Whether a tiny operand of the op keeps its result away from zero. */
static bool takes_epsilon(const Site *site)
{
    Magnitude magnitude = site->magnitude;
    return !site->is_layer && (magnitude == MAGNITUDE_SUM || magnitude == MAGNITUDE_AT_LEAST ||
                               magnitude == MAGNITUDE_BETWEEN || magnitude == MAGNITUDE_LARGEST);
}

Range range_of_call(const Graph *graph, Limits limits, const Range *ranges, const Node *node,
                    Finding *finding, Reason *reason)
{
    const Call *call = node->call;
    if (call_has(call, OP_QUANTIZES)) {
        *reason = REASON_QUANTIZED;
        return (Range){1, 1, .is_data = true, .is_quantized = true};
    }
    Site site = {graph, limits, ranges, node, call->op->magnitude};
    Range either = {0};
    for (uint32_t position = 0; position < node_input_count(node); position++)
        either = range_either(either, operand_range(&site, position));
    if (!has_float_operand(&site))
        either.peak = generated_peak(call);
    site.is_layer = call_has(call, OP_CONTRACTS) || site.magnitude == MAGNITUDE_MIXED ||
                    (either.is_weight && site.magnitude == MAGNITUDE_LARGEST &&
                     !call_is_elementwise(call) && !call_moves(call) && !call_has(call, OP_EXACT));
    finding->is_heavy |= site.is_layer || either.is_weight;

    Range range = estimate(&site, either);
    for (uint32_t position = 0; position < node_input_count(node); position++) {
        Reason found = operand_reason(&site, position, either.is_data);
        *reason = *reason ? *reason : found;
        if (found == REASON_TOO_SMALL && takes_epsilon(&site))
            range = spreading(range, SPREAD_FACTOR, REASON_TOO_SMALL);
    }
    bool is_ordinary = range.peak >= LEAST_ORDINARY && range.peak <= MOST_ORDINARY;
    range.least = range.peak = is_ordinary ? 1 : fminf(range.peak, FLT_MAX);
    range.is_weight = false;
    range.is_input &= call_moves(call);
    range.is_quantized &= call_moves(call);
    if (!*reason)
        *reason = totals_inside(&site) ? REASON_TOTAL : attribute_reason(&site);
    return range;
}
