/* Ops that own bodies. A body's symbols are valid for one run of it, so none may leave it: the
 * graph has already taken them out of the types of its results. */
#include "optimizer/model/declared.h"
#include "optimizer/ops/infer/infer.h"

/* The types of the results of body number `body`; NULL if that is -1. */
static const Type *results_of(const Inference *inference, int32_t body)
{
    return body < 0 ? NULL : inference->inputs[inference->input_count + (uint32_t)body];
}

static const Type *body_results(const Inference *inference, const char *attribute)
{
    return results_of(inference, call_body_position(inference->call, str_of(attribute)));
}

static const Type *result_at(const Type *results, uint32_t position)
{
    return results && (int32_t)position < results->length ? results->items[position]
                                                          : &type_unknown;
}

/* The kind and dtype alone: all that stays the same from one iteration to the next. */
static const Type *shapeless(Worker *worker, const Type *type)
{
    if (type->item)
        return type_container(worker, type->kind, shapeless(worker, type->item), UNKNOWN_LENGTH,
                              NULL);
    return type->kind == TYPE_TENSOR ? type_tensor(worker, type->dtype, UNKNOWN_RANK, NULL) : type;
}

static int32_t chosen_branch(const Call *call, const Type *condition)
{
    if (!condition->constant || condition->element_count != 1)
        return -1;
    return call_body_position(call, condition->elements[0].number ? STR("then_branch")
                                                                  : STR("else_branch"));
}

static void infer_if(const Inference *inference)
{
    const Type *chosen =
        results_of(inference, chosen_branch(inference->call, inference->inputs[0]));
    const Type *then = body_results(inference, "then_branch");
    const Type *otherwise = body_results(inference, "else_branch");
    if (chosen)
        then = otherwise = chosen;
    for (uint32_t index = 0; index < inference->call->output_count; index++)
        inference->outputs[index] =
            type_either(inference->worker, result_at(then, index), result_at(otherwise, index));
}

/* The type of `slice`s stacked along `axis`. With no iteration there is no slice to take the dims
 * from, and runtimes make them up, so only the rank holds unless the length is a positive number.
 */
static const Type *stacked(Worker *worker, const Type *slice, int64_t axis, Dim length)
{
    Dim dims[MAX_RANK + 1];
    if (slice->rank < 0 || !axis_normalize(&axis, slice->rank + 1))
        return shapeless(worker, slice);
    bool has_slice = dim_at_most(dim_of(1), length);
    for (int32_t from = 0; from < slice->rank; from++)
        dims[from + (from >= axis)] = has_slice ? slice->dims[from] : DIM_UNKNOWN;
    dims[axis] = length;
    return type_tensor(worker, slice->dtype, slice->rank + 1, dims);
}

static Carried loop_states(const Call *call, uint32_t input_count)
{
    (void)call;
    return (Carried){2, input_count > 2 ? input_count - 2 : 0};
}

static void infer_loop(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *results = body_results(inference, "body");
    uint32_t carried = loop_states(inference->call, inference->input_count).count;
    for (uint32_t index = 0; index < inference->call->output_count; index++) {
        const Type *result = result_at(results, index + 1);
        const Type *initial = index < carried ? inference->inputs[index + 2] : NULL;
        inference->outputs[index] =
            initial ? type_either(worker, initial, result) : shapeless(worker, result);
    }
}

static const Type *infer_loop_parameter(Worker *worker, const Call *owner, uint32_t position,
                                        uint32_t parameter_count, const Type *operand,
                                        const TypeRecord *declared)
{
    (void)owner, (void)parameter_count;
    if (position == 0) /* the iteration's number comes as declared: a scalar, or of one element */
        return type_from_record(worker, declared, TRUST_DIMS);
    const Type *type = type_from_record(worker, declared, TRUST_DTYPE);
    return type->kind == TYPE_UNKNOWN && operand ? shapeless(worker, operand) : type;
}

static int64_t scan_axis(const Call *call, const char *name, uint32_t index)
{
    Ints axes = call_ints(call, name);
    return index < axes.count ? axes.at[index] : 0;
}

static Carried scan_states(const Call *call, uint32_t input_count)
{
    int64_t scans = call_int(call, "num_scan_inputs");
    return (Carried){0, scans > 0 && scans < input_count ? input_count - (uint32_t)scans : 0};
}

static void infer_scan(const Inference *inference)
{
    const Call *call = inference->call;
    int64_t scans = call_int(call, "num_scan_inputs");
    int64_t states = scans > 0 ? inference->input_count - scans : -1;
    if (states < 0 || !inference->inputs[states])
        return;
    const Type *results = body_results(inference, "body"), *scanned = inference->inputs[states];
    int64_t axis = scan_axis(call, "scan_input_axes", 0);
    Dim length = axis_normalize(&axis, scanned->rank) ? scanned->dims[axis] : DIM_UNKNOWN;
    for (uint32_t index = 0; index < call->output_count; index++) {
        const Type *result = result_at(results, index);
        if (index >= states)
            inference->outputs[index] =
                stacked(inference->worker, result,
                        scan_axis(call, "scan_output_axes", index - (uint32_t)states), length);
        else if (inference->inputs[index])
            inference->outputs[index] =
                type_either(inference->worker, inference->inputs[index], result);
    }
}

static const Type *infer_scan_parameter(Worker *worker, const Call *owner, uint32_t position,
                                        uint32_t parameter_count, const Type *operand,
                                        const TypeRecord *declared)
{
    int64_t scanned = call_int(owner, "num_scan_inputs");
    if (!operand || operand->rank < 0 || scanned < 0 || scanned > parameter_count)
        return type_from_record(worker, declared, TRUST_DTYPE);
    uint32_t states = parameter_count - (uint32_t)scanned;
    if (position < states) /* unlike a Loop's, a Scan's state keeps its shape */
        return type_plain(worker, operand);
    int64_t axis = scan_axis(owner, "scan_input_axes", position - states);
    if (!axis_normalize(&axis, operand->rank))
        return shapeless(worker, operand);
    Dim dims[MAX_RANK];
    for (int32_t to = 0; to < operand->rank - 1; to++)
        dims[to] = operand->dims[to + (to >= axis)];
    return type_tensor(worker, operand->dtype, operand->rank - 1, dims);
}

static void infer_sequence_map(const Inference *inference)
{
    const Type *results = body_results(inference, "body");
    for (uint32_t index = 0; index < inference->call->output_count; index++)
        inference->outputs[index] = type_container(inference->worker, TYPE_SEQUENCE,
                                                   result_at(results, index), UNKNOWN_LENGTH, NULL);
}

static const AttributeSpec branches[] = {
    {"then_branch", ATTRIBUTE_GRAPH}, {"else_branch", ATTRIBUTE_GRAPH}, {0}};
static const AttributeSpec one_body[] = {{"body", ATTRIBUTE_GRAPH}, {0}};
static const AttributeSpec scan_attributes[] = {{"body", ATTRIBUTE_GRAPH},
                                                {"num_scan_inputs", ATTRIBUTE_INT},
                                                {"scan_input_axes", ATTRIBUTE_INTS},
                                                {"scan_input_directions", ATTRIBUTE_INTS},
                                                {"scan_output_axes", ATTRIBUTE_INTS},
                                                {"scan_output_directions", ATTRIBUTE_INTS},
                                                {0}};

static const Op ops[] = {
    {"If", NULL, 1, 1, 1, ANY_COUNT, .attributes = branches, .infer = infer_if,
     .chosen_body = chosen_branch},
    {"Loop", NULL, 1, 0, ANY_COUNT, ANY_COUNT, .attributes = one_body, .infer = infer_loop,
     .infer_parameter = infer_loop_parameter, .carried = loop_states},
    {"Scan", NULL, 9, 1, ANY_COUNT, ANY_COUNT, .attributes = scan_attributes, .infer = infer_scan,
     .infer_parameter = infer_scan_parameter, .carried = scan_states},
    {"SequenceMap", NULL, 17, 1, ANY_COUNT, ANY_COUNT, .attributes = one_body,
     .infer = infer_sequence_map},
};

const OpFamily control_ops = {ops, COUNT_OF(ops)};
