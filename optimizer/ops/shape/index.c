/* Reading and writing elements by index: the Gather and Scatter ops.
 *
 * Each scatter is its gather run backwards, so the two share the search for places. An index that
 * is out of range is an error at run time, and leaves the node in place. */
#include <math.h>

#include "optimizer/ops/fold/boxes.h"
#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/shapes.h"

/* `count` runs of `length` elements in the first operand, by their offsets. */
typedef struct Places {
    int64_t *offsets;
    size_t count, length;
} Places;

static bool places_along_axis(Evaluation *evaluation, Places *places)
{
    const Tensor *data = evaluation->inputs[0];
    const Tensor *indices = evaluation->inputs[1];
    int64_t axis = call_int(evaluation->call, "axis");
    *places = (Places){evaluation_ints(evaluation, 1), tensor_count(indices), 1};
    if (!places->offsets || indices->rank != data->rank || !axis_normalize(&axis, data->rank))
        return false;
    for (uint32_t at = 0; at < data->rank; at++)
        if (at != axis && indices->dims[at] > data->dims[at])
            return false;
    int64_t strides[MAX_RANK];
    int64_t index[MAX_RANK] = {0};
    strides_dense(tensor_dims(data), strides);
    for (int64_t *place = places->offsets; place < places->offsets + places->count; place++) {
        if (!axis_normalize(place, data->dims[axis]))
            return false;
        *place = index_offset(data->rank, index, strides) + (*place - index[axis]) * strides[axis];
        index_next(tensor_dims(indices), index);
    }
    return true;
}

static bool places_by_tuple(Evaluation *evaluation, Places *places)
{
    const Tensor *data = evaluation->inputs[0];
    const Tensor *indices = evaluation->inputs[1];
    int64_t batch = call_int(evaluation->call, "batch_dims");
    int64_t *tuples = evaluation_ints(evaluation, 1);
    if (!tuples || batch < 0 || batch >= indices->rank || tensor_count(data) == 0)
        return false;
    uint32_t first = (uint32_t)batch;
    int64_t width = indices->dims[indices->rank - 1];
    if (width == 0 || width > (int64_t)data->rank - batch ||
        !ints_equal((Ints){data->dims, first}, (Ints){indices->dims, first}))
        return false;
    uint32_t end = first + (uint32_t)width;
    *places = (Places){tuples, tensor_count(indices) / (size_t)width,
                       (size_t)dims_product(tensor_dims(data), end, data->rank)};
    int64_t per_batch = dims_product(tensor_dims(indices), first, indices->rank - 1);
    for (size_t at = 0; at < places->count; at++) {
        int64_t offset = (int64_t)at / per_batch;
        for (uint32_t axis = first; axis < end; axis++, tuples++) {
            if (!axis_normalize(tuples, data->dims[axis]))
                return false;
            offset = offset * data->dims[axis] + *tuples;
        }
        places->offsets[at] = offset * (int64_t)places->length;
    }
    return true;
}

typedef struct Indexing {
    bool (*find)(Evaluation *evaluation, Places *places);
} Indexing;

static bool find_places(Evaluation *evaluation, Places *places)
{
    return ((const Indexing *)evaluation->call->op->detail)->find(evaluation, places);
}

static void infer_gather(const Inference *inference)
{
    const Type *data = inference->inputs[0];
    const Type *indices = inference->inputs[1];
    int64_t axis = call_int(inference->call, "axis");
    Shape shape = {UNKNOWN_RANK};
    if (axis_normalize(&axis, data->rank)) {
        shape.rank = 0;
        shape_append(&shape, data->dims, (int32_t)axis);
        shape_append(&shape, indices->dims, indices->rank);
        shape_append(&shape, data->dims + axis + 1, data->rank - (int32_t)axis - 1);
    }
    output_shaped(inference, &shape);
    move_elements(inference, 1);
}

static bool evaluate_gather(Evaluation *evaluation)
{
    const Tensor *data = evaluation->inputs[0];
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    int64_t *indices = evaluation_ints(evaluation, 1);
    int64_t axis = call_int(evaluation->call, "axis");
    if (!to || !indices || !axis_normalize(&axis, data->rank))
        return false;
    size_t count = tensor_count(evaluation->inputs[1]);
    for (size_t at = 0; at < count; at++)
        if (!axis_normalize(&indices[at], data->dims[axis]))
            return false;
    size *= (size_t)dims_product(tensor_dims(data), (uint32_t)axis + 1, data->rank);
    const char *end = to + evaluation->outputs[0].size;
    for (const char *from = data->data; to < end; from += size * (size_t)data->dims[axis])
        for (size_t at = 0; at < count; at++, to += size)
            memcpy(to, from + size * (size_t)indices[at], size);
    return true;
}

/* A large Gather waits if it takes one slice, or a list of slices that each lie in long runs. */
static bool gather_is_sure(const Call *call, const Tensor *const *inputs)
{
    const Tensor *data = inputs[0], *indices = inputs[1];
    int64_t axis = call_int(call, "axis"), pitches[MAX_RANK];
    if (!axis_normalize(&axis, data->rank) || data->dtype == DTYPE_STRING ||
        element_size(data->dtype) == 0 || data->size == 0 || indices->rank > 1 ||
        indices->deferred || (indices->dtype != DTYPE_INT64 && indices->dtype != DTYPE_INT32))
        return false;
    tensor_pitches(data, pitches);
    size_t count = tensor_count(indices);
    bool is_sure = count == 1 || pitches[axis] >= GOOD_RUN;
    for (size_t at = 0; is_sure && at < count; at++)
        is_sure = axis_normalize(&(int64_t){tensor_int_at(indices, at)}, data->dims[axis]);
    return is_sure;
}

static void gathered_pitches(Worker *worker, const Fold *fold, const Tensor *result,
                             int64_t *pitches)
{
    (void)worker;
    int64_t axis = call_int(fold->call, "axis"), theirs[MAX_RANK];
    axis_normalize(&axis, fold->inputs[0]->rank);
    tensor_pitches(fold->inputs[0], theirs);
    for (uint32_t at = 0; at < result->rank; at++)
        pitches[at] = theirs[at + (at >= axis && fold->inputs[1]->rank == 0)];
}

static void compute_gathered(Worker *worker, const Fold *fold, const Tensor *result, const Box *box,
                             Target target)
{
    const Tensor *data = fold->inputs[0], *indices = fold->inputs[1];
    int64_t axis = call_int(fold->call, "axis"), strides[MAX_RANK];
    axis_normalize(&axis, data->rank);
    Box read = {data->rank};
    for (uint32_t at = 0, from = 0; at < data->rank; at++) {
        bool is_gone = at == axis && indices->rank == 0;
        read.start[at] = is_gone ? 0 : box->start[from];
        read.dims[at] = is_gone ? 1 : box->dims[from];
        strides[at] = is_gone ? 1 : target.strides[from++];
    }
    target.strides = strides;
    size_t first = (size_t)read.start[axis], end = first + (size_t)read.dims[axis];
    for (read.dims[axis] = 1; first < end; first++) {
        read.start[axis] = tensor_int_at(indices, first);
        axis_normalize(&read.start[axis], data->dims[axis]);
        box_read(worker, data, &read, target);
        target.at += (size_t)strides[axis] * element_size(result->dtype);
    }
}

static const BoxMethods gather_boxes = {gathered_pitches, compute_gathered};

static void infer_gather_elements(const Inference *inference)
{
    inference->outputs[0] =
        type_with_dtype(inference->worker, inference->inputs[1], inference->inputs[0]->dtype);
    move_elements(inference, 1);
}

static void infer_gather_nd(const Inference *inference)
{
    const Type *data = inference->inputs[0];
    const Type *indices = inference->inputs[1];
    int64_t batch = call_int(inference->call, "batch_dims");
    Dim width = indices->rank > 0 ? indices->dims[indices->rank - 1] : DIM_UNKNOWN;
    Shape shape = {UNKNOWN_RANK};
    if (dim_is_number(width) && batch >= 0 && batch < data->rank &&
        width.number <= data->rank - batch) {
        int32_t indexed = (int32_t)(batch + width.number);
        shape.rank = 0;
        shape_append(&shape, indices->dims, indices->rank - 1);
        shape_append(&shape, data->dims + indexed, data->rank - indexed);
    }
    output_shaped(inference, &shape);
    move_elements(inference, 1);
}

static bool evaluate_gather_places(Evaluation *evaluation)
{
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    Places places;
    if (!to || !find_places(evaluation, &places))
        return false;
    const char *from = evaluation->inputs[0]->data;
    for (size_t at = 0; at < places.count; at++, to += places.length * size)
        memcpy(to, from + (size_t)places.offsets[at] * size, places.length * size);
    return true;
}

typedef enum Reduction { REPLACE, ADD, MULTIPLY, LARGER, SMALLER, REDUCTIONS } Reduction;

static double reduce_doubles(Reduction reduction, double a, double b)
{
    if (reduction == ADD || reduction == MULTIPLY)
        return reduction == ADD ? a + b : a * b;
    return (reduction == LARGER) == (a < b) ? b : a;
}

static int64_t reduce_ints(Reduction reduction, int64_t a, int64_t b)
{
    if (reduction == ADD || reduction == MULTIPLY)
        return (int64_t)(reduction == ADD ? (uint64_t)a + (uint64_t)b : (uint64_t)a * (uint64_t)b);
    return (reduction == LARGER) == (a < b) ? b : a;
}

/* Combines element `from` of `updates` into element `at` of `result`, whose data is `to`. */
static bool reduce_into(Reduction reduction, const Tensor *result, void *to, size_t at,
                        const Tensor *updates, size_t from)
{
    if (dtype_is_float(result->dtype)) {
        double a = tensor_double_at(result, at);
        double b = tensor_double_at(updates, from);
        element_set_double(result->dtype, to, at, reduce_doubles(reduction, a, b));
        return reduction < LARGER || !(isnan(a) || isnan(b)); /* runtimes disagree on those */
    }
    if (!dtype_is_integer(result->dtype) || result->dtype == DTYPE_UINT64)
        return false;
    element_set_int(
        result->dtype, to, at,
        reduce_ints(reduction, tensor_int_at(result, at), tensor_int_at(updates, from)));
    return true;
}

/* Output 0 as a copy of the first operand, which operand `updates` is to be written into. */
static char *copy_for_updates(Evaluation *evaluation, uint32_t updates, size_t *size)
{
    const Tensor *data = evaluation->inputs[0];
    char *to = evaluation_moved(evaluation, size);
    if (to && data->size)
        memcpy(to, data->data, data->size);
    return evaluation->inputs[updates]->dtype == data->dtype ? to : NULL;
}

static bool evaluate_scatter(Evaluation *evaluation)
{
    static const char *const names[] = {"none", "add", "mul", "max", "min"};
    Str name = call_string(evaluation->call, "reduction");
    Reduction reduction = REPLACE;
    while (name.size && reduction < REDUCTIONS && !str_is(name, names[reduction]))
        reduction++;
    const Tensor *updates = evaluation->inputs[2];
    size_t size;
    char *to = copy_for_updates(evaluation, 2, &size);
    Places places;
    if (!to || reduction == REDUCTIONS || !find_places(evaluation, &places) ||
        places.count * places.length != tensor_count(updates))
        return false;
    for (size_t from = 0; from < places.count * places.length; from++) {
        size_t at = (size_t)places.offsets[from / places.length] + from % places.length;
        if (reduction == REPLACE)
            memcpy(to + at * size, (const char *)updates->data + from * size, size);
        else if (!reduce_into(reduction, &evaluation->outputs[0], to, at, updates, from))
            return false;
    }
    return true;
}

static bool evaluate_tensor_scatter(Evaluation *evaluation)
{
    const Tensor *cache = evaluation->inputs[0];
    const Tensor *update = evaluation->inputs[1];
    const Tensor *starts = evaluation_input(evaluation, 2);
    bool circular = str_is(call_string(evaluation->call, "mode"), "circular");
    int64_t axis = call_int(evaluation->call, "axis");
    size_t size;
    char *to = copy_for_updates(evaluation, 1, &size);
    if (!to || !axis_normalize(&axis, cache->rank) || axis == 0 || update->rank != cache->rank ||
        (starts &&
         (starts->dtype != DTYPE_INT64 || (int64_t)tensor_count(starts) != cache->dims[0])))
        return false;
    for (uint32_t at = 0; at < cache->rank; at++)
        if (at == axis ? update->dims[at] > cache->dims[at] : update->dims[at] != cache->dims[at])
            return false;
    int64_t room = cache->dims[axis];
    int64_t length = update->dims[axis];
    int64_t per_batch = dims_product(tensor_dims(cache), 1, (uint32_t)axis);
    size *= (size_t)dims_product(tensor_dims(cache), (uint32_t)axis + 1, cache->rank);
    for (int64_t row = 0; (size_t)row * size < update->size; row++) {
        int64_t outer = row / length;
        int64_t start = starts ? tensor_int_at(starts, (size_t)(outer / per_batch)) : 0;
        if (start < 0 || (!circular && start > room - length))
            return false;
        int64_t place = outer * room + (start % room + row % length) % room;
        memcpy(to + (size_t)place * size, (const char *)update->data + (size_t)row * size, size);
    }
    return true;
}

static const Indexing along_axis = {places_along_axis};
static const Indexing by_tuple = {places_by_tuple};

static const AttributeSpec axis_attributes[] = {{"axis", ATTRIBUTE_INT, true}, {0}};
static const AttributeSpec batch_attributes[] = {{"batch_dims", ATTRIBUTE_INT, true, .since = 12},
                                                 {0}};
/* ScatterND has only the second. */
static const AttributeSpec scatter_attributes[] = {
    {"axis", ATTRIBUTE_INT, true},
    {"reduction", ATTRIBUTE_STRING, true, .text = "none", .since = 16},
    {0}};
static const AttributeSpec cache_attributes[] = {
    {"axis", ATTRIBUTE_INT, true, -2}, {"mode", ATTRIBUTE_STRING, true, .text = "linear"}, {0}};

static const Op ops[] = {
    {"Gather", NULL, 1, 2, 2, 1, OP_MOVES, axis_attributes, infer_gather, evaluate_gather,
     .linear = {{FIRST_OPERAND}}, .boxes = &gather_boxes, .is_sure = gather_is_sure,
     .fails = gather_fails},
    {"GatherElements", NULL, 11, 2, 2, 1, OP_MOVES, axis_attributes, infer_gather_elements,
     evaluate_gather_places, .detail = &along_axis, .linear = {{FIRST_OPERAND}}},
    {"GatherND", NULL, 11, 2, 2, 1, OP_MOVES, batch_attributes, infer_gather_nd,
     evaluate_gather_places, .detail = &by_tuple, .linear = {{FIRST_OPERAND}}},
    {"Scatter", NULL, 9, 3, 3, 1, OP_MOVES, axis_attributes, infer_like_first, evaluate_scatter,
     .detail = &along_axis},
    {"ScatterElements", NULL, 11, 3, 3, 1, OP_EXACT, scatter_attributes, infer_like_first,
     evaluate_scatter, .detail = &along_axis, .magnitude = MAGNITUDE_SCATTERED},
    {"ScatterND", NULL, 11, 3, 3, 1, OP_EXACT, scatter_attributes + 1, infer_like_first,
     evaluate_scatter, .detail = &by_tuple, .magnitude = MAGNITUDE_SCATTERED},
    {"TensorScatter", NULL, 24, 2, 3, 1, OP_MOVES, cache_attributes, infer_like_first,
     evaluate_tensor_scatter},
};

const OpFamily index_ops = {ops, COUNT_OF(ops)};
