/* Recognizing indices that count up or run along one axis, however they are computed. */
#include "optimizer/passes/building.h"

enum { MOST_DEPTH = 6 };

/* An integer tensor is a ramp if each element is the sum of its coordinates times fixed steps. The
 * steps of axes of length 1 mean nothing. */
static bool ramp_steps(Builder *builder, Value value, uint32_t depth, Dim *steps);

static void dense_steps(Worker *worker, const Type *type, Dim *steps)
{
    for (int32_t axis = 0; axis < type->rank; axis++)
        steps[axis] = dims_count(worker, type->dims + axis + 1, type->rank - axis - 1);
}

static bool constant_counts_up(Worker *worker, const Constant *constant)
{
    Tensor tensor = tensor_loaded(worker, &constant->tensor);
    size_t at = 0, count = tensor_count(&tensor);
    while (at < count && tensor_int_at(&tensor, at) == (int64_t)at)
        at++;
    return at == count;
}

/* For each axis of a reshaped tensor, the axis of `data` that it was, or -1 if its length is 1.
 * False unless the reshape only adds or removes axes of length 1. */
static bool axes_before(const Type *reshaped, const Type *data, int32_t *origins)
{
    for (int32_t axis = 0, from = 0; axis < reshaped->rank; axis++) {
        origins[axis] = -1;
        if (dim_is(reshaped->dims[axis], 1))
            continue;
        while (from < data->rank && dim_is(data->dims[from], 1))
            from++;
        if (from >= data->rank || !dim_equal(data->dims[from], reshaped->dims[axis]))
            return false;
        origins[axis] = from++;
    }
    return true;
}

static bool reshaped_steps(Builder *builder, const Node *node, uint32_t depth, Dim *steps)
{
    Dim given[MAX_RANK];
    int32_t origins[MAX_RANK];
    if (!ramp_steps(builder, node->operands[0], depth, given) ||
        !axes_before(node->type, builder_type(builder, node->operands[0]), origins))
        return false;
    for (int32_t axis = 0; axis < node->type->rank; axis++)
        if (origins[axis] >= 0)
            steps[axis] = given[origins[axis]];
    return true;
}

/* Adds `factor` times an operand, which broadcasts to `result`, to its steps. */
static bool add_steps(Builder *builder, Value operand, Dim factor, const Type *result,
                      uint32_t depth, Dim *steps)
{
    Worker *worker = builder->worker;
    const Type *type = builder_type(builder, operand);
    int32_t skipped = result->rank - type->rank;
    Dim given[MAX_RANK];
    if (skipped < 0 || !ramp_steps(builder, operand, depth, given))
        return false;
    for (int32_t axis = 0; axis < type->rank; axis++) {
        Dim *step = &steps[skipped + axis];
        if (dim_is(type->dims[axis], 1))
            continue;
        if (!dim_equal(type->dims[axis], result->dims[skipped + axis]))
            return false;
        *step = dim_add(worker, *step, dim_mul(worker, factor, given[axis]));
    }
    return true;
}

static bool ramp_steps(Builder *builder, Value value, uint32_t depth, Dim *steps)
{
    const Node *node = builder_node(builder, value);
    const Type *type = node->type;
    if (type->rank < 0 || (type->dtype != DTYPE_INT64 && type->dtype != DTYPE_INT32))
        return false;
    if (node->kind == NODE_CONSTANT) {
        dense_steps(builder->worker, type, steps);
        return constant_counts_up(builder->worker, node->constant);
    }
    if (depth++ == MOST_DEPTH || !is_local_call(builder, node))
        return false;
    for (int32_t axis = 0; axis < type->rank; axis++)
        steps[axis] = dim_of(0);
    if (only_reshapes(builder, node))
        return reshaped_steps(builder, node, depth, steps);
    const Value *operands = node->operands;
    if (call_is(node->call, "Range")) {
        steps[0] = sole_element(builder_type(builder, operands[2]));
        return dim_is(sole_element(builder_type(builder, operands[0])), 0);
    }
    if (call_is(node->call, "Add"))
        return add_steps(builder, operands[0], dim_of(1), type, depth, steps) &&
               add_steps(builder, operands[1], dim_of(1), type, depth, steps);
    for (int side = 0; side < 2 && call_is(node->call, "Mul"); side++) {
        Dim factor = sole_element(builder_type(builder, operands[side]));
        if (dim_is_known(factor))
            return add_steps(builder, operands[1 - side], factor, type, depth, steps);
    }
    return false;
}

/* (indices): whether they are 0, 1, 2 and so on. */
static Datum counts_up(Builder *builder, const Argument *arguments)
{
    const Type *type = arguments[0].type;
    Dim steps[MAX_RANK], dense[MAX_RANK];
    dense_steps(builder->worker, type, dense);
    bool counts = ramp_steps(builder, arguments[0].value, 0, steps);
    for (int32_t axis = 0; counts && axis < type->rank; axis++)
        counts = dim_is(type->dims[axis], 1) || dim_equal(steps[axis], dense[axis]);
    return datum_bool(counts);
}

/* A tensor that repeats the elements of `source`, which run along `axis`. That is -1 if there is
 * only one. `source` is NO_VALUE if the tensor is not known to be such a line. */
typedef struct Line {
    Value source;
    int32_t axis;
} Line;

static Line line_of(Builder *builder, Value value, uint32_t depth);

/* Looks through an Expand, or a reshape that only adds or removes axes of length 1. */
static Line line_through(Builder *builder, const Node *node, uint32_t depth)
{
    const Line none = {NO_VALUE};
    if (depth == MOST_DEPTH || !is_local_call(builder, node) ||
        !(node_is(node, "Expand") || only_reshapes(builder, node)))
        return none;
    const Type *type = node->type, *data = builder_type(builder, node->operands[0]);
    Line line = line_of(builder, node->operands[0], depth + 1);
    if (line.source == NO_VALUE || line.axis < 0)
        return line;
    if (node_is(node, "Expand")) {
        int32_t axis = line.axis + type->rank - data->rank;
        bool is_kept = axis >= 0 && dim_equal(type->dims[axis], data->dims[line.axis]);
        return is_kept ? (Line){line.source, axis} : none;
    }
    int32_t origins[MAX_RANK];
    bool is_plain = axes_before(type, data, origins);
    for (int32_t axis = 0; is_plain && axis < type->rank; axis++)
        if (origins[axis] == line.axis)
            return (Line){line.source, axis};
    return none;
}

static Line line_of(Builder *builder, Value value, uint32_t depth)
{
    const Node *node = builder_node(builder, value);
    if (node->type->rank < 0)
        return (Line){NO_VALUE};
    Line line = line_through(builder, node, depth);
    if (line.source != NO_VALUE)
        return line;
    line = (Line){value, -1};
    for (int32_t axis = 0; axis < node->type->rank; axis++) {
        if (dim_is(node->type->dims[axis], 1))
            continue;
        if (line.axis >= 0)
            return (Line){NO_VALUE};
        line.axis = axis;
    }
    return line;
}

/* (x): the one axis that x varies along, or -1 if it varies along none. */
static Datum line_axis(Builder *builder, const Argument *arguments)
{
    Line line = line_of(builder, arguments[0].value, 0);
    return line.source == NO_VALUE ? UNDEFINED : datum_int(line.axis);
}

/* (x): the value that holds the elements along that axis. */
static Datum line_source(Builder *builder, const Argument *arguments)
{
    Line line = line_of(builder, arguments[0].value, 0);
    return line.source == NO_VALUE ? UNDEFINED : datum_value(line.source);
}

const Helper gathers_helpers[] = {{"counts_up", counts_up, {AS_VALUE}},
                                  {"line_axis", line_axis, {AS_VALUE}},
                                  {"line_source", line_source, {AS_VALUE}},
                                  {0}};
