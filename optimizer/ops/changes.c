/* The changes of meaning in the standard's history, from opset 7 to the newest.
 *
 * Each test errs towards "changed": what it cannot see to be safe is left to a lowering. Where a
 * version only put into words what runtimes did all along, there is no row. That goes for the
 * padding of ConvTranspose at 11. A few rows are for what runtimes or the checker do otherwise. */
#include "optimizer/ops/changes.h"

#include <float.h>

#include "optimizer/model/attribute.h"
#include "optimizer/ops/form.h"

static const Type *operand_of(const TypedCall *typed, uint32_t position)
{
    return position < typed->count ? typed->operands[position] : NULL;
}

static const Type *data_of(const TypedCall *typed)
{
    return operand_of(typed, 0) ? typed->operands[0] : &type_unknown;
}

static bool text_is(const TypedCall *typed, const char *attribute, const char *text)
{
    return str_is(call_string(typed->call, attribute), text);
}

static bool may_be_negative(const Type *type)
{
    if (!type || (type->rank == 1 && dim_is(type->dims[0], 0)))
        return false;
    for (uint32_t index = 0; index < type->element_count; index++)
        if (!dim_at_most(dim_of(0), type->elements[index]))
            return true;
    return type->element_count == 0;
}

static bool broadcasts(const TypedCall *typed)
{
    for (uint32_t position = 1; position < typed->count; position++)
        if (typed->operands[position] &&
            !type_same_shape(typed->operands[position], data_of(typed)))
            return true;
    return false;
}

/* Any attribute that is named after an axis, and any operand that once was one. */
bool has_negative_axis(const TypedCall *typed)
{
    for (const AttributeSpec *spec = typed->call->op->attributes; spec && spec->name; spec++) {
        if (!strstr(spec->name, "axis") && !strstr(spec->name, "axes"))
            continue;
        /* These two have always had a default of -1. */
        if (call_int(typed->call, spec->name) < (spec->integer < 0 && !spec->since ? -1 : 0) ||
            (spec->operand && may_be_negative(operand_of(typed, spec->operand))))
            return true;
        Ints axes = call_ints(typed->call, spec->name);
        for (uint32_t index = 0; index < axes.count; index++)
            if (axes.at[index] < 0)
                return true;
    }
    return false;
}

static bool first_may_be_negative(const TypedCall *typed)
{
    return may_be_negative(operand_of(typed, 0));
}

static bool second_may_be_negative(const TypedCall *typed)
{
    return may_be_negative(operand_of(typed, 1));
}

/* An omitted bound was a float's limit, whatever the dtype. */
static bool has_float_bounds(const TypedCall *typed)
{
    Dtype dtype = data_of(typed)->dtype;
    return dtype != DTYPE_FLOAT &&
           (dtype == DTYPE_UNKNOWN || !operand_of(typed, 1) || !operand_of(typed, 2));
}

static double bound_or(const Type *bound, double otherwise)
{
    const Constant *constant = bound ? bound->constant : NULL;
    return constant && dtype_is_float(bound->dtype) && tensor_count(&constant->tensor) == 1
               ? tensor_double_at(&constant->tensor, 0)
               : otherwise;
}

static bool has_crossed_bounds(const TypedCall *typed)
{
    return !(bound_or(operand_of(typed, 1), -FLT_MAX) <= bound_or(operand_of(typed, 2), FLT_MAX));
}

/* Before opset 12, ONNX Runtime clips float16 as float, and double not at all. */
static bool clips_otherwise(const TypedCall *typed)
{
    Dtype dtype = data_of(typed)->dtype;
    return dtype == DTYPE_FLOAT16 ? has_float_bounds(typed)
                                  : dtype == DTYPE_DOUBLE && typed->call->opset >= 12;
}

static bool has_untyped_fill(const TypedCall *typed)
{
    return operand_of(typed, 2) && data_of(typed)->dtype == DTYPE_UNKNOWN;
}

static bool has_untyped_ratio(const TypedCall *typed)
{
    return operand_of(typed, 1) && !dtype_is_float(typed->operands[1]->dtype);
}

static bool has_several_outputs(const TypedCall *typed)
{
    return typed->call->output_count > 1;
}

/* The operands are the condition alone, so the result must tell: it has a static shape only if both
 * branches have that one. */
static bool branches_may_differ(const TypedCall *typed)
{
    bool several = typed->result->kind == TYPE_TUPLE;
    for (int32_t index = 0; index < (several ? typed->result->length : 1); index++) {
        const Type *type = several ? typed->result->items[index] : typed->result;
        if (type->rank < 0 || type->has_unknown_dim)
            return true;
        for (int32_t axis = 0; axis < type->rank; axis++)
            if (dim_minted_depth(type->dims[axis]) >= 0)
                return true;
    }
    return false;
}

static bool is_on_inner_axis(const TypedCall *typed)
{
    int64_t axis = call_int(typed->call, "axis");
    return axis != -1 && (data_of(typed)->rank < 0 || axis != data_of(typed)->rank - 1);
}

static bool is_empty_list(const Type *type)
{
    return type && type->rank == 1 && dim_is(type->dims[0], 0);
}

static bool resizes_as_in_11(const TypedCall *typed)
{
    return text_is(typed, "coordinate_transformation_mode", "tf_half_pixel_for_nn") ||
           is_empty_list(operand_of(typed, 1)) || (operand_of(typed, 2) && operand_of(typed, 3));
}

static bool resizes_symmetrically(const TypedCall *typed)
{
    return text_is(typed, "coordinate_transformation_mode", "half_pixel_symmetric");
}

static bool scales_per_axis(const TypedCall *typed)
{
    const Type *scale = operand_of(typed, 1);
    return scale && scale->rank != 0;
}

static bool keeps_extremes(const TypedCall *typed)
{
    return text_is(typed, "reduction", "max") || text_is(typed, "reduction", "min");
}

static bool scatters_as_in_29(const TypedCall *typed)
{
    const Type *indices = operand_of(typed, 1);
    return text_is(typed, "reduction", "mean") ||
           (indices && indices->rank > 0 && dim_is(indices->dims[indices->rank - 1], 0));
}

/* ONNX's checker refuses such a node, whose definition then has a Constant without a value. */
static bool has_default_axes(const TypedCall *typed)
{
    return !call_attribute(typed->call, "axes");
}

static bool splits_equally(const TypedCall *typed)
{
    return !operand_of(typed, 1) || is_empty_list(typed->operands[1]);
}

static bool wraps(const TypedCall *typed)
{
    return text_is(typed, "mode", "wrap");
}

static bool samples_by_new_names(const TypedCall *typed)
{
    return !text_is(typed, "mode", "nearest") ||
           (typed->call->opset >= 20 && data_of(typed)->rank != 4);
}

static int64_t item_or(Ints items, uint32_t index, int64_t otherwise)
{
    return index < items.count ? items.at[index] : otherwise;
}

/* Rounding up adds a window that may start as far as `stride + padding - kernel` past the end. */
static bool may_drop_window(const TypedCall *typed)
{
    const Call *call = typed->call;
    Ints kernel = call_ints(call, "kernel_shape");
    for (uint32_t axis = 0; call_int(call, "ceil_mode") && axis < kernel.count; axis++) {
        double reach =
            ((double)kernel.at[axis] - 1) * (double)item_or(call_ints(call, "dilations"), axis, 1);
        if ((double)item_or(call_ints(call, "strides"), axis, 1) +
                (double)item_or(call_ints(call, "pads"), kernel.count + axis, 0) >
            reach + 1)
            return true;
    }
    return false;
}

/* A mask with fewer columns than there are keys is padded. It used to be broadcast. */
static bool mask_may_be_short(const TypedCall *typed)
{
    const Type *keys = operand_of(typed, 1), *mask = operand_of(typed, 3);
    const Type *past = operand_of(typed, 4);
    if (!mask || !keys)
        return false;
    if (mask->rank < 1 || keys->rank < 2 || (past && past->rank != 4))
        return true;
    Dim columns = mask->dims[mask->rank - 1];
    if (typed->call->opset < 24) /* runtimes broadcast no column that is computed */
        return dim_is(columns, 1);
    uint64_t total =
        dim_sample(keys->dims[keys->rank - 2]) + (past ? dim_sample(past->dims[2]) : 0);
    return !dim_is_known(columns) || dim_sample(columns) != total;
}

static bool saturates_without_infinity(const TypedCall *typed)
{
    Dtype dtype = typed->result->dtype;
    return (dtype == DTYPE_FLOAT8E4M3FNUZ || dtype == DTYPE_FLOAT8E5M2FNUZ) &&
           call_int(typed->call, "saturate");
}

static bool floors_floats(const TypedCall *typed)
{
    return !call_int(typed->call, "fmod") && !dtype_is_integer(data_of(typed)->dtype);
}

static bool multiplies_as_in_29(const TypedCall *typed)
{
    return data_of(typed)->rank != 2 ||
           (operand_of(typed, 2) && call_float(typed->call, "beta") == 0);
}

/* The conversions that a change concerns. */
typedef enum Direction {
    EITHER_WAY,
    DOWN,    /* the version only gave a meaning to what had none */
    UP,      /* it only took something away */
    ARRIVING /* all that end at it or later, wherever they start */
} Direction;

typedef struct Change {
    const char *op; /* NULL for all */
    uint8_t opset;  /* the first with the new meaning */
    Direction direction;
    bool (*applies)(const TypedCall *typed); /* NULL if it always does */
    const char *what;
} Change;

static const Change history[] = {
    {"Max", 8, DOWN, broadcasts, "its operands may broadcast"},
    {"Mean", 8, DOWN, broadcasts, "its operands may broadcast"},
    {"Min", 8, DOWN, broadcasts, "its operands may broadcast"},
    {"Sum", 8, DOWN, broadcasts, "its operands may broadcast"},
    {"Upsample", 10, UP, NULL, "it is deprecated"},
    {NULL, 11, DOWN, has_negative_axis, "an axis may be negative"},
    {"Clip", 11, EITHER_WAY, has_float_bounds, "its bounds were floats"},
    {"Clip", 11, DOWN, has_crossed_bounds, "its bounds are not in order"},
    {"Gather", 11, DOWN, second_may_be_negative, "an index may be negative"},
    {"If", 11, DOWN, branches_may_differ, "its branches may differ in shape"},
    {"OneHot", 11, DOWN, first_may_be_negative, "an index may be negative"},
    {"Pad", 11, EITHER_WAY, has_untyped_fill, "its value was a float"},
    {"Resize", 11, EITHER_WAY, NULL, "its coordinates changed"},
    {"Scatter", 11, UP, NULL, "it is deprecated"},
    {"Clip", 12, EITHER_WAY, clips_otherwise, "runtimes clipped only floats"},
    {"Dropout", 12, DOWN, has_several_outputs, "runtimes differed on its mask"},
    {"Dropout", 12, UP, has_untyped_ratio, "its ratio was a float"},
    {"DequantizeLinear", 13, DOWN, scales_per_axis, "its scale is no scalar"},
    {"Hardmax", 13, EITHER_WAY, is_on_inner_axis, "its axis changed its meaning"},
    {"LogSoftmax", 13, EITHER_WAY, is_on_inner_axis, "its axis changed its meaning"},
    {"MeanVarianceNormalization", 13, ARRIVING, has_default_axes, "it must name its axes"},
    {"QuantizeLinear", 13, DOWN, scales_per_axis, "its scale is no scalar"},
    {"Resize", 13, UP, resizes_as_in_11, "it has empty operands or a mode that is gone"},
    {"Softmax", 13, EITHER_WAY, is_on_inner_axis, "its axis changed its meaning"},
    {"BatchNormalization", 14, EITHER_WAY, has_several_outputs, "it is in training"},
    {"RoiAlign", 16, EITHER_WAY, NULL, "its coordinates changed"},
    {"ScatterElements", 18, DOWN, keeps_extremes, "its reduction is newer"},
    {"ScatterND", 18, DOWN, keeps_extremes, "its reduction is newer"},
    {"Split", 18, EITHER_WAY, splits_equally, "equal parts are asked for otherwise"},
    {"Pad", 19, DOWN, wraps, "its mode is newer"},
    {"Resize", 19, DOWN, resizes_symmetrically, "its coordinates are newer"},
    {"DFT", 20, EITHER_WAY, NULL, "its axis moved"},
    {"GridSample", 20, EITHER_WAY, samples_by_new_names, "its modes and ranks changed"},
    {"GroupNormalization", 21, EITHER_WAY, NULL, "its scale and bias changed their shape"},
    {"AveragePool", 22, DOWN, may_drop_window, "its last window may be left out"},
    {"MaxPool", 22, DOWN, may_drop_window, "its last window may be left out"},
    {"Attention", 24, EITHER_WAY, mask_may_be_short, "its mask may be short"},
    {"Cast", 24, EITHER_WAY, saturates_without_infinity, "infinity saturates otherwise"},
    {"CastLike", 24, EITHER_WAY, saturates_without_infinity, "infinity saturates otherwise"},
    {"Swish", 25, ARRIVING, NULL, "ONNX Runtime has it at opset 24 alone"},
    {"BitShift", 28, DOWN, NULL, "it may shift by the whole width"},
    {"Mod", 28, DOWN, floors_floats, "it rounds the quotient of floats down"},
    {"Gemm", 29, DOWN, multiplies_as_in_29, "it may have a batch, or ignore its bias"},
    {"HammingWindow", 29, EITHER_WAY, NULL, "its coefficients changed"},
    {"MeanVarianceNormalization", 29, EITHER_WAY, NULL, "its formula changed"},
    {"ScatterElements", 29, DOWN, scatters_as_in_29, "its reduction is newer"},
    {"ScatterND", 29, DOWN, scatters_as_in_29, "its reduction or its indices are newer"},
};

_Static_assert(COUNT_OF(history) <= 64, "Changes has a bit for each");

static Changes changes_between(const Op *op, int64_t from, int64_t to)
{
    Changes found = 0;
    for (size_t index = 0; index < COUNT_OF(history); index++) {
        const Change *change = &history[index];
        bool crosses = (from < change->opset) != (to < change->opset) &&
                       change->direction != (from < to ? DOWN : UP);
        if ((change->direction == ARRIVING ? to >= change->opset : crosses) &&
            (!change->op || strcmp(change->op, op->name) == 0))
            found |= (Changes)1 << index;
    }
    return found;
}

const char *changes_affecting(Changes changes, const TypedCall *typed)
{
    for (; changes; changes &= changes - 1) {
        const Change *change = &history[__builtin_ctzll(changes)];
        if (!change->applies || !typed->call->op || change->applies(typed))
            return change->what;
    }
    return NULL;
}

/* Adds the attributes that are left to a default which the other opset does not share. */
static uint32_t spell_out_defaults(Worker *worker, const Call *call, int64_t opset,
                                   Attribute *attributes, uint32_t count)
{
    for (const AttributeSpec *spec = call->op->attributes; spec && spec->name; spec++) {
        Str name = str_of(spec->name);
        const AttributeSpec *other = op_attribute(call->op, name, opset);
        if (spec->has_default && attribute_exists(spec, call->opset) && other && other != spec &&
            !call_attribute(call, spec->name))
            call_attribute_or_default(call, name, &attributes[count++], SCRATCH(worker, Str, 1));
    }
    return count;
}

static void carry_attributes(Worker *worker, const Call *call, const Dialect *dialect,
                             int64_t opset, Passage *passage)
{
    enum { MOST_NEW_DEFAULTS = 2 };
    ScratchMark mark = scratch_mark(worker);
    OpRecord record = call->record;
    Attribute *kept = SCRATCH(worker, Attribute, record.attribute_count + MOST_NEW_DEFAULTS);
    uint32_t count = 0;
    for (const Attribute *at = record.attributes; at < record.attributes + record.attribute_count;
         at++) {
        const AttributeSpec *spec = op_attribute(passage->row, at->name, opset);
        if (spec && attribute_exists(spec, opset))
            kept[count++] = *at;
        else if (!call_is_default(call, at))
            passage->misfit = (Misfit){MISFIT_ATTRIBUTE, .attribute = at};
    }
    record.attributes = kept;
    record.attribute_count =
        call->op ? spell_out_defaults(worker, call, opset, kept, count) : count;
    if (passage->misfit.kind == FITS)
        passage->arrival = call_intern(worker, dialect, &record, call->output_count);
    scratch_reset(worker, mark);
}

Passage call_passage(Worker *worker, const Call *call, const Dialect *dialect)
{
    int64_t opset = opsets_version(dialect->opsets, STR(""));
    const Op *row = call->op || call->function ? call->op : op_find(STR(""), call->record.type);
    uint8_t from = row ? op_schema(row, call->opset).since : 0;
    uint8_t to = row ? op_schema(row, opset).since : 0;
    Passage passage = {row};
    if (!call->op && !call->function && call->opset > NEWEST_OPSET)
        return passage;
    if (!call->op && (!row || (from > 0 && from == to)))
        return (Passage){.arrival =
                             call_borrow(worker, dialect, &call->record, call->output_count)};
    if (!to)
        passage.misfit.kind = MISFIT_OP;
    if (!from || !to)
        return passage;
    passage.changes = changes_between(row, call->opset, opset);
    /* An attribute that a function takes from its caller cannot become an operand. */
    if (call->op || op_first_implied(row, call->opset) == op_first_implied(row, opset))
        carry_attributes(worker, call, dialect, opset, &passage);
    passage.row = from == to ? NULL : row;
    return passage;
}

static TypeSet allowed_at(const Schema *schema, const Formal *formal)
{
    if (!formal)
        return 0;
    return formal->variable < 0 ? (TypeSet)1 << formal->dtype : schema->allowed[formal->variable];
}

bool passage_is_doubtful(const Passage *passage, const TypedCall *typed, TypeSet types)
{
    const Call *call = typed->call, *arrival = passage->arrival;
    if (!passage->row || !arrival)
        return false;
    Schema from = call->op ? call->schema : op_schema(passage->row, call->opset);
    Schema to = call->op ? arrival->schema : op_schema(passage->row, arrival->opset);
    for (uint32_t position = 0; position < typed->count; position++) {
        const Type *type = typed->operands[position];
        const Formal *before = formal_at(&from.operands, position);
        const Formal *after = formal_at(&to.operands, position);
        if (!type || type->dtype != DTYPE_UNKNOWN || type->item || !before || !after)
            continue;
        if (allowed_at(&from, before) & ~allowed_at(&to, after) & types ||
            (position > 0 && before->variable > after->variable))
            return true;
    }
    return false;
}

bool call_lost_cpu_kernel(const Call *call)
{
    static const struct {
        const char *op;
        uint8_t since;
    } gaps[] = {{"Bernoulli", 22},          {"GlobalLpPool", 22},      {"MaxRoiPool", 22},
                {"Multinomial", 22},        {"RandomNormal", 22},      {"RandomNormalLike", 22},
                {"RandomUniform", 22},      {"RandomUniformLike", 22}, {"RoiAlign", 22},
                {"DequantizeLinear", 28},   {"QuantizeLinear", 28},    {"Optional", 28},
                {"OptionalGetElement", 28}, {"OptionalHasElement", 28}};
    for (size_t index = 0; index < COUNT_OF(gaps); index++)
        if (call->schema.since == gaps[index].since && call_is(call, gaps[index].op))
            return true;
    return false;
}
