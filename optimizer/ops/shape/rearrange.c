/* Ops that keep the number of elements: DepthToSpace, SpaceToDepth, ReverseSequence and Trilu. */
#include "optimizer/ops/infer/shapes.h"

static bool is_to_space(const Call *call)
{
    return call_is(call, "DepthToSpace");
}

/* `a / b`, where a remainder is an error. */
static Dim whole_quotient(Worker *worker, Dim a, Dim b)
{
    return dim_is_number(a) ? dim_exact_div(worker, a, b) : dim_floor_div(worker, a, b);
}

static void infer_blocks(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *data = inference->inputs[0];
    Dim block = dim_of(call_int(inference->call, "blocksize"));
    if (data->rank != 4 || block.number <= 0) {
        output_ranked(inference, 4);
        return;
    }
    bool to_space = is_to_space(inference->call);
    Shape shape = {4, {data->dims[0]}};
    for (int32_t axis = 1; axis < 4; axis++) {
        Dim factor = axis == 1 ? dim_mul(worker, block, block) : block;
        shape.dims[axis] = to_space == (axis == 1)
                               ? whole_quotient(worker, data->dims[axis], factor)
                               : dim_mul(worker, data->dims[axis], factor);
    }
    output_shaped(inference, &shape);
}

/* The spatial side is dense as [batch, channel, row, row in block, column, column in block]. */
static bool evaluate_blocks(Evaluation *evaluation)
{
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    if (!to || evaluation->outputs[0].size == 0)
        return to;
    bool to_space = is_to_space(evaluation->call);
    const int64_t *deep = to_space ? evaluation->inputs[0]->dims : evaluation->outputs[0].dims;
    int64_t block = call_int(evaluation->call, "blocksize");
    int64_t channels = deep[1] / block / block;
    int64_t plane = deep[2] * deep[3];
    bool channel_first = str_is(call_string(evaluation->call, "mode"), "CRD");
    int64_t in_block = channel_first ? plane : channels * plane;
    int64_t dims[] = {deep[0], channels, deep[2], block, deep[3], block};
    int64_t strides[] = {deep[1] * plane,
                         channel_first ? block * block * plane : plane,
                         deep[3],
                         block * in_block,
                         1,
                         in_block};
    strided_copy(size, (Ints){dims, COUNT_OF(dims)}, to, to_space ? NULL : strides,
                 evaluation->inputs[0]->data, to_space ? strides : NULL);
    return true;
}

static bool evaluate_reverse_sequence(Evaluation *evaluation)
{
    const Tensor *data = evaluation->inputs[0];
    const int64_t *lengths = evaluation_ints(evaluation, 1);
    int64_t batch_axis = call_int(evaluation->call, "batch_axis");
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    if (!to || !lengths || data->rank < 2 || (batch_axis != 0 && batch_axis != 1) ||
        call_int(evaluation->call, "time_axis") != 1 - batch_axis ||
        (int64_t)tensor_count(evaluation->inputs[1]) != data->dims[batch_axis])
        return false;
    size *= (size_t)dims_product(tensor_dims(data), 2, data->rank);
    for (int64_t row = 0; (size_t)row * size < data->size; row++) {
        int64_t index[] = {row / data->dims[1], row % data->dims[1]};
        int64_t length = lengths[index[batch_axis]];
        int64_t *time = &index[1 - batch_axis];
        if (length < 0 || length > data->dims[1 - batch_axis])
            return false;
        *time = *time < length ? length - 1 - *time : *time;
        size_t from = (size_t)(index[0] * data->dims[1] + index[1]);
        memcpy(to + (size_t)row * size, (const char *)data->data + from * size, size);
    }
    return true;
}

static bool evaluate_trilu(Evaluation *evaluation)
{
    const Tensor *data = evaluation->inputs[0];
    const Tensor *k = evaluation_input(evaluation, 1);
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    if (!to || data->rank < 2 || (k && (k->dtype != DTYPE_INT64 || tensor_count(k) != 1)))
        return false;
    int64_t shift = k ? tensor_int_at(k, 0) : 0;
    bool upper = call_int(evaluation->call, "upper");
    size_t rows = (size_t)data->dims[data->rank - 2];
    size_t columns = (size_t)data->dims[data->rank - 1];
    shift = shift < -(int64_t)rows ? -(int64_t)rows : shift;
    shift = shift > (int64_t)columns ? (int64_t)columns : shift;
    for (size_t row = 0; row * columns * size < data->size; row++) {
        int64_t edge = (int64_t)(row % rows) + shift + !upper;
        size_t cut = edge < 0 ? 0 : edge > (int64_t)columns ? columns : (size_t)edge;
        size_t offset = (row * columns + (upper ? cut : 0)) * size;
        memcpy(to + offset, (const char *)data->data + offset,
               (upper ? columns - cut : cut) * size);
    }
    return true;
}

static const AttributeSpec to_space_attributes[] = {
    {"blocksize", ATTRIBUTE_INT},
    {"mode", ATTRIBUTE_STRING, true, .text = "DCR", .since = 11},
    {0}};
static const AttributeSpec to_depth_attributes[] = {
    {"blocksize", ATTRIBUTE_INT},
    {"mode", ATTRIBUTE_STRING, true, .text = "DCR", .since = 28},
    {0}};
static const AttributeSpec reverse_attributes[] = {
    {"batch_axis", ATTRIBUTE_INT, true, 1}, {"time_axis", ATTRIBUTE_INT, true}, {0}};
static const AttributeSpec trilu_attributes[] = {{"upper", ATTRIBUTE_INT, true, 1}, {0}};

static const Op ops[] = {
    {"DepthToSpace", NULL, 1, 1, 1, 1, OP_MOVES | OP_NEVER_REFUSES, to_space_attributes,
     infer_blocks, evaluate_blocks},
    {"SpaceToDepth", NULL, 1, 1, 1, 1, OP_MOVES | OP_NEVER_REFUSES, to_depth_attributes,
     infer_blocks, evaluate_blocks},
    {"ReverseSequence", NULL, 10, 2, 2, 1, OP_MOVES, reverse_attributes, infer_like_first,
     evaluate_reverse_sequence},
    {"Trilu", NULL, 14, 1, 2, 1, OP_EXACT, trilu_attributes, infer_like_first, evaluate_trilu},
};

const OpFamily rearrange_ops = {ops, COUNT_OF(ops)};
