#include "optimizer/passes/attention/lanes.h"

#include <math.h>

#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/shape/slice.h"
#include "optimizer/passes/slices.h"

enum { MOST_LANES = 2048, LONGEST_TAIL = 5, MOST_STEPS = 128, LARGEST_TABLE = 1 << 25 };

/* The length of the axis that is `back` from the end, which is 1 for the last. */
static int64_t length_back(const Type *type, int32_t back)
{
    return back > type->rank ? 1 : type->dims[type->rank - back].number;
}

int32_t lane_count(const Builder *builder, Tail tail)
{
    const Type *type = builder_type(builder, tail.value);
    int64_t count = type->rank >= 0 && tail.rank <= LONGEST_TAIL;
    for (int32_t back = 1; count > 0 && back <= tail.rank && back <= type->rank; back++) {
        Dim dim = type->dims[type->rank - back];
        count = dim_is_number(dim) && dim.number <= MOST_LANES / count ? count * dim.number : 0;
    }
    return (int32_t)count;
}

bool same_front(const Builder *builder, Tail a, Tail b)
{
    const Type *first = builder_type(builder, a.value), *second = builder_type(builder, b.value);
    bool same = first->rank - a.rank == second->rank - b.rank;
    for (int32_t axis = 0; same && axis < first->rank - a.rank; axis++)
        same = dim_equal(first->dims[axis], second->dims[axis]);
    return same;
}

/* Place `at` along an axis of a result reads `start + at * step` of the operand, wrapping around at
 * its end, or else what `indices` lists. */
typedef struct AxisMove {
    int64_t length, start, step;
    const Tensor *indices;
} AxisMove;

/* How the lanes of one operand get into a result. */
typedef struct Move {
    Tail from;
    AxisMove axes[LONGEST_TAIL + 2]; /* by how far back they are in the operand, from 1 */
} Move;

static Move plain_move(const Builder *builder, Value operand, Tail result)
{
    Move move = {{operand, result.rank}};
    for (int32_t back = 1; back <= result.rank; back++)
        move.axes[back] = (AxisMove){length_back(builder_type(builder, result.value), back), 0, 1};
    return move;
}

/* NULL if an index is out of range. */
static const int32_t *move_lanes(Builder *builder, const Move *move, int32_t count)
{
    const Type *type = builder_type(builder, move->from.value);
    if (lane_count(builder, move->from) == 0)
        return NULL;
    int32_t *lanes = SCRATCH(builder->worker, int32_t, count);
    for (int32_t back = 1, done = 1, stride = 1; back <= move->from.rank; back++) {
        AxisMove axis = move->axes[back];
        int64_t length = length_back(type, back);
        for (int64_t at = axis.length - 1; at >= 0; at--) {
            int64_t place = axis.indices ? tensor_int_at(axis.indices, (size_t)at)
                                         : (axis.start + at * axis.step) % length;
            if (place < -length || place >= length)
                return NULL;
            for (int32_t inner = 0; inner < done; inner++)
                lanes[at * done + inner] =
                    lanes[inner] + (int32_t)(place < 0 ? place + length : place) * stride;
        }
        done *= (int32_t)axis.length;
        stride *= (int32_t)length;
    }
    return lanes;
}

const int32_t *lanes_broadcast(Builder *builder, Value operand, Tail result)
{
    Move move = plain_move(builder, operand, result);
    return move_lanes(builder, &move, lane_count(builder, result));
}

const double *lanes_of_constant(Builder *builder, Value constant, Tail result)
{
    const Constant *known = node_constant(builder_node(builder, constant));
    const int32_t *lanes = known ? lanes_broadcast(builder, constant, result) : NULL;
    if (!lanes || !dtype_is_float(known->tensor.dtype) ||
        tensor_count(&known->tensor) != (size_t)lane_count(builder, (Tail){constant, result.rank}))
        return NULL;
    const Tensor *tensor = &constant_computed(builder->worker, known)->tensor;
    int32_t count = lane_count(builder, result);
    double *numbers = SCRATCH(builder->worker, double, count);
    for (int32_t lane = 0; lane < count; lane++)
        numbers[lane] = tensor_double_at(tensor, (size_t)lanes[lane]);
    return numbers;
}

/* Each of these completes a plain move, and may set `moves_front`. */

static bool read_slice(Builder *builder, const Node *node, Move *move, bool *moves_front)
{
    const Type *types[5] = {0};
    for (uint32_t at = 0; at < node->operand_count && at < COUNT_OF(types); at++)
        types[at] =
            node->operands[at] == NO_VALUE ? NULL : builder_type(builder, node->operands[at]);
    SliceWindow windows[MAX_RANK];
    Axes named;
    if (!slice_windows(builder->worker, types, node->operand_count, windows, &named))
        return false;
    for (int32_t axis = 0; axis < types[0]->rank; axis++) {
        int32_t back = types[0]->rank - axis;
        if (back > move->from.rank) {
            *moves_front |= axes_have(named, axis);
            continue;
        }
        if (!dim_is_number(windows[axis].start) || windows[axis].step == 0)
            return false;
        move->axes[back].start = windows[axis].start.number;
        move->axes[back].step = windows[axis].step;
    }
    return true;
}

static bool read_gather(Builder *builder, const Node *node, Move *move, bool *moves_front)
{
    const Type *data = builder_type(builder, node->operands[0]);
    const Constant *indices = node_constant(builder_node(builder, node->operands[1]));
    int64_t axis = call_int(node->call, "axis");
    if (!axis_normalize(&axis, data->rank))
        return false;
    int32_t back = data->rank - (int32_t)axis;
    if (back > move->from.rank) {
        *moves_front = true;
        return true;
    }
    if (!indices || indices->tensor.rank > 1)
        return false;
    if (indices->tensor.rank == 0) {
        memmove(move->axes + back + 1, move->axes + back,
                (size_t)(++move->from.rank - back) * sizeof *move->axes);
        move->axes[back].length = 1;
    }
    move->axes[back].indices = &constant_computed(builder->worker, indices)->tensor;
    return true;
}

/* The lanes keep their order, in the operand's shortest tail that keeps the front, or else in the
 * shortest that has as many. */
static bool read_reshape(Builder *builder, Tail result, Move *move, bool *moves_front)
{
    Tail from = {move->from.value}, found = {NO_VALUE};
    for (*moves_front = true; *moves_front && from.rank <= LONGEST_TAIL; from.rank++) {
        if (lane_count(builder, from) != lane_count(builder, result))
            continue;
        *moves_front = !same_front(builder, from, result);
        found = found.value == NO_VALUE || !*moves_front ? from : found;
    }
    if (found.value != NO_VALUE)
        *move = plain_move(builder, found.value, found);
    return found.value != NO_VALUE;
}

static bool read_move(Builder *builder, Tail tail, Move *move, bool *moves_front)
{
    const Node *node = builder_node(builder, tail.value);
    Span span;
    if (node->kind == NODE_OUTPUT && span_of(builder, tail.value, &span)) {
        int32_t back = node->type->rank - (int32_t)span.axis;
        *move = plain_move(builder, span.whole, tail);
        *moves_front = back > tail.rank;
        if (!*moves_front)
            move->axes[back].start = span.start.number;
        return *moves_front || dim_is_number(span.start);
    }
    if (!is_local_call(builder, node) || !call_has(node->call, OP_MOVES | OP_RESHAPES) ||
        node->operand_count == 0)
        return false;
    *move = plain_move(builder, node->operands[0], tail);
    int64_t order[MAX_RANK];
    if (only_reshapes(builder, node))
        return read_reshape(builder, tail, move, moves_front);
    if (node_is(node, "Slice"))
        return read_slice(builder, node, move, moves_front);
    if (node_is(node, "Gather"))
        return read_gather(builder, node, move, moves_front);
    *moves_front = true;
    if (node_is(node, "GatherND")) { /* of whole tails */
        Dim depth = dim_at(builder_type(builder, node->operands[1]), -1);
        return dim_is_number(depth) &&
               depth.number + call_int(node->call, "batch_dims") <=
                   builder_type(builder, node->operands[0])->rank - tail.rank;
    }
    if (transpose_order(builder, node, order)) {
        for (int32_t axis = node->type->rank - 1; axis >= node->type->rank - tail.rank; axis--)
            if (axis < 0 || order[axis] != axis)
                return false;
        return true;
    }
    *moves_front = !same_front(builder, move->from, tail);
    return node_is(node, "Expand") || node_is(node, "Tile");
}

static const void *lanes_joined(Tracer *tracer, Tail tail, Trace trace, size_t size)
{
    Builder *builder = tracer->builder;
    const Node *node = builder_node(builder, tail.value);
    int64_t axis = call_int(node->call, "axis");
    if (!axis_normalize(&axis, node->type->rank) || node->type->rank - axis > tail.rank)
        return NULL;
    size_t count = (size_t)lane_count(builder, tail), done = 0;
    size_t row = (size_t)lane_count(builder, (Tail){tail.value, node->type->rank - (int32_t)axis});
    char *items = SCRATCH(builder->worker, char, count *size);
    for (uint32_t at = 0; at < node->operand_count; at++) {
        Tail part = {node->operands[at], tail.rank};
        size_t run = (size_t)lane_count(builder, part) / (count / row);
        const char *own = run > 0 && done + run <= row ? trace(tracer, part) : NULL;
        if (!own)
            return NULL;
        for (size_t outer = 0; outer < count / row; outer++)
            memcpy(items + (outer * row + done) * size, own + outer * run * size, run * size);
        done += run;
    }
    return done == row ? items : NULL;
}

const void *lanes_moved(Tracer *tracer, Tail tail, Trace trace, size_t size, bool *moves_front)
{
    Builder *builder = tracer->builder;
    if (++tracer->steps > MOST_STEPS)
        return NULL;
    if (local_op(builder, tail.value, "Concat"))
        return lanes_joined(tracer, tail, trace, size);
    Move move;
    bool moves = false;
    if (!read_move(builder, tail, &move, &moves) || (moves && !moves_front))
        return NULL;
    int32_t count = lane_count(builder, tail);
    const int32_t *lanes = move_lanes(builder, &move, count);
    const char *from = lanes ? trace(tracer, move.from) : NULL;
    if (!from)
        return NULL;
    char *items = SCRATCH(builder->worker, char, (size_t)count *size);
    for (int32_t lane = 0; lane < count; lane++)
        memcpy(items + (size_t)lane * size, from + (size_t)lanes[lane] * size, size);
    if (moves_front)
        *moves_front = moves;
    return items;
}

/* --- Marks. An id is a hash of how the lane is computed. */

static uint64_t stir_number(uint64_t id, double number)
{
    uint64_t bits;
    number += 0; /* a zero loses its sign */
    memcpy(&bits, &number, sizeof bits);
    return hash_stir(hash_stir(id, bits), 0);
}

/* By the numbers in each column, whose first sign goes into the factor. */
static void mark_columns(Builder *builder, Tail tail, const Tensor *tensor, Mark *marks)
{
    size_t count = (size_t)lane_count(builder, tail);
    double *row = SCRATCH(builder->worker, double, count);
    const Type *type = builder_type(builder, tail.value);
    uint64_t front = 1;
    for (int32_t axis = 0; axis < type->rank - tail.rank; axis++)
        front = hash_stir(front, (uint64_t)type->dims[axis].number);
    for (size_t lane = 0; lane < count; lane++)
        marks[lane] = (Mark){front, 0};
    for (size_t at = 0, end = tensor_count(tensor); at < end; at += count) {
        doubles_load(tensor->dtype, (const char *)tensor->data + at * dtype_size(tensor->dtype),
                     count, row);
        for (size_t lane = 0; lane < count; lane++) {
            if (marks[lane].factor == 0 && row[lane] != 0)
                marks[lane].factor = copysign(1, row[lane]);
            marks[lane].id = stir_number(marks[lane].id, row[lane] * marks[lane].factor);
        }
    }
}

static const void *trace_marks(Tracer *tracer, Tail tail);

/* A sign passes through products, negations and casts, and counts towards the id elsewhere. */
static bool mark_elementwise(Tracer *tracer, Tail tail, const Node *node, Mark *marks)
{
    Builder *builder = tracer->builder;
    bool is_negation = node_is(node, "Neg");
    bool is_odd = is_negation || call_multiplies(node->call) || node_is(node, "Cast");
    int32_t count = lane_count(builder, tail);
    for (int32_t lane = 0; lane < count; lane++)
        marks[lane] = (Mark){node->call->hash.low, 1};
    for (uint32_t at = 0; at < node->operand_count; at++) {
        Value operand = node->operands[at];
        const int32_t *lanes = operand == NO_VALUE ? NULL : lanes_broadcast(builder, operand, tail);
        const Mark *own = lanes ? trace_marks(tracer, (Tail){operand, tail.rank}) : NULL;
        if (!own)
            return false;
        for (int32_t lane = 0; lane < count; lane++) {
            Mark mark = own[lanes[lane]];
            marks[lane].id = stir_number(hash_stir(marks[lane].id, mark.id),
                                         is_odd ? fabs(mark.factor) : mark.factor);
            marks[lane].factor *= is_odd ? copysign(1, mark.factor) : 1;
            if (is_negation)
                marks[lane] = (Mark){mark.id, -mark.factor};
        }
    }
    return true;
}

static const void *trace_marks(Tracer *tracer, Tail tail)
{
    Builder *builder = tracer->builder;
    const Node *node = builder_node(builder, tail.value);
    const Constant *constant = node_constant(node);
    int32_t count = lane_count(builder, tail);
    Mark *marks = SCRATCH(builder->worker, Mark, count);
    if (constant && dtype_is_float(node->type->dtype) &&
        tensor_count(&constant->tensor) <= LARGEST_TABLE) {
        mark_columns(builder, tail, &constant_computed(builder->worker, constant)->tensor, marks);
        return marks;
    }
    if (count > 1 && dtype_is_float(node->type->dtype)) {
        bool moves_front = false;
        const Mark *moved = lanes_moved(tracer, tail, trace_marks, sizeof(Mark), &moves_front);
        for (int32_t lane = 0; moved && moves_front && lane < count; lane++)
            marks[lane] = (Mark){hash_stir(moved[lane].id, tail.value), moved[lane].factor};
        if (moved)
            return moves_front ? marks : moved;
        if (tracer->steps <= MOST_STEPS && is_local_call(builder, node) && node->call->pure &&
            call_has(node->call, OP_UNARY | OP_BROADCASTS) &&
            mark_elementwise(tracer, tail, node, marks))
            return marks;
    }
    for (int32_t lane = 0; lane < count; lane++)
        marks[lane] =
            (Mark){stir_number(hash_stir(tail.value, (uint64_t)tail.rank << 32), lane + 1), 1};
    return marks;
}

const Mark *lanes_marked(Builder *builder, Tail tail)
{
    return lane_count(builder, tail) ? trace_marks(&(Tracer){builder}, tail) : NULL;
}
