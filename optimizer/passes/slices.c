/* Helpers for the rules on Slice, Split and Concat. */
#include "optimizer/passes/slices.h"
#include "optimizer/ops/shape/slice.h"

enum {
    MOST_SPELLED_OUT = 64, /* operands of an inner Concat, so that a chain of them stays linear */
    MOST_GATHERED = 1024,
};

static bool windows_of(const Builder *builder, const Node *slice, SliceWindow *windows)
{
    const Type *operands[5] = {NULL};
    Axes named;
    if (!is_local_call(builder, slice) || slice->operand_count > COUNT_OF(operands))
        return false;
    for (uint32_t at = 0; at < slice->operand_count; at++)
        if (slice->operands[at] != NO_VALUE)
            operands[at] = builder_type(builder, slice->operands[at]);
    return slice_windows(builder->worker, operands, slice->operand_count, windows, &named);
}

static bool is_whole(SliceWindow window, Dim length)
{
    return dim_equal(window.length, length) && (window.step > 0 || dim_is(length, 1));
}

/* (slice) */
static Datum takes_all(Builder *builder, const Argument *arguments)
{
    const Node *slice = arguments[0].node;
    const Type *data = builder_type(builder, slice->operands[0]);
    SliceWindow windows[MAX_RANK];
    bool all = type_same_shape(data, slice->type) && windows_of(builder, slice, windows);
    for (int32_t axis = 0; all && axis < data->rank; axis++)
        all = is_whole(windows[axis], data->dims[axis]);
    return datum_bool(all);
}

/* What a Slice says of each axis. */
typedef struct SliceBounds {
    int64_t start, end, step;
} SliceBounds;

static const SliceBounds everything = {0, INT64_MAX, 1};

static bool is_everything(SliceBounds bounds)
{
    return bounds.start == 0 && bounds.end == INT64_MAX && bounds.step == 1;
}

static Value build_slice(Builder *builder, Value data, const SliceBounds *bounds)
{
    int64_t lists[4][MAX_RANK];
    uint32_t count = 0;
    bool steps = false;
    for (int32_t axis = 0; axis < builder_type(builder, data)->rank; axis++) {
        lists[0][count] = bounds[axis].start;
        lists[1][count] = bounds[axis].end;
        lists[2][count] = axis;
        lists[3][count] = bounds[axis].step;
        steps |= bounds[axis].step != 1;
        count += !is_everything(bounds[axis]);
    }
    Value operands[5] = {data};
    for (uint32_t at = 1; count > 0 && at < 4U + steps; at++)
        operands[at] = build_ints(builder, lists[at - 1], count);
    return count > 0 ? build_op(builder, "Slice", operands, 4U + steps, NULL, 0) : data;
}

/* An index as a constant: counted from the start, or else from the end. */
static bool constant_index(Worker *worker, Dim index, Dim length, int64_t *number)
{
    Dim from_end = dim_sub(worker, index, length);
    if (dim_is_number(from_end) && from_end.number >= 0)
        *number = INT64_MAX;
    else if (dim_is_number(index))
        *number = index.number;
    else if (dim_is_number(from_end) && dim_at_most(dim_of(0), index))
        *number = from_end.number;
    else
        return false;
    return true;
}

/* The bounds of a Slice on each axis, if they can be constants. */
static bool bounds_of(Builder *builder, const Node *slice, SliceBounds *bounds)
{
    SliceWindow windows[MAX_RANK];
    if (!windows_of(builder, slice, windows))
        return false;
    const Type *data = builder_type(builder, slice->operands[0]);
    const Type *starts = builder_type(builder, slice->operands[1]);
    const Type *ends = builder_type(builder, slice->operands[2]);
    Value axes = node_input(slice, 3);
    if (!starts->elements || !ends->elements)
        return false;
    for (int32_t axis = 0; axis < data->rank; axis++)
        bounds[axis] = everything;
    for (uint32_t at = 0; at < starts->element_count; at++) {
        int64_t axis = axes == NO_VALUE ? at : builder_type(builder, axes)->elements[at].number;
        axis_normalize(&axis, data->rank);
        Dim start = starts->elements[at], end = ends->elements[at], length = data->dims[axis];
        SliceBounds *along = &bounds[axis];
        *along = (SliceBounds){start.number, end.number, windows[axis].step};
        if (is_whole(windows[axis], length))
            *along = everything;
        else if (!(dim_is_number(start) && dim_is_number(end) && along->step != 0) &&
                 (along->step <= 0 ||
                  !constant_index(builder->worker, start, length, &along->start) ||
                  !constant_index(builder->worker, end, length, &along->end)))
            return false;
    }
    return true;
}

/* (slice) */
static Datum constant_slice_bounds(Builder *builder, const Argument *arguments)
{
    SliceBounds bounds[MAX_RANK];
    const Node *slice = arguments[0].node;
    return bounds_of(builder, slice, bounds)
               ? datum_value(build_slice(builder, slice->operands[0], bounds))
               : UNDEFINED;
}

static bool is_modest(int64_t number)
{
    return number > -(1 << 30) && number < 1 << 30;
}

/* Puts `outer` after `both`, on an axis whose length is not known. */
static bool compose_bounds(SliceBounds *both, SliceBounds outer)
{
    SliceBounds inner = *both;
    bool inner_is_open = inner.end >= INT32_MAX, outer_is_open = outer.end >= INT32_MAX;
    if (inner.step <= 0 || outer.step <= 0 || inner.start < 0 || outer.start < 0 ||
        !is_modest(inner.step) || !is_modest(outer.step) || !is_modest(inner.start) ||
        !is_modest(outer.start))
        return false;
    both->start += outer.start * inner.step;
    both->step *= outer.step;
    if (outer_is_open)
        return true;
    if (!is_modest(outer.end) || !(inner_is_open || is_modest(inner.end)))
        return false;
    if (outer.end < 0) {
        both->end = outer.end + (inner_is_open ? 0 : inner.end);
        return inner.step == 1 && (inner_is_open || inner.end < 0);
    }
    int64_t end = inner.start + outer.end * inner.step;
    both->end = end < inner.end ? end : inner.end;
    return inner.end >= 0;
}

/* The same from windows, where those are plain numbers. */
static bool compose_windows(SliceBounds *both, SliceWindow inner, SliceWindow outer)
{
    const Dim dims[] = {inner.start,  inner.length,       outer.start,
                        outer.length, dim_of(inner.step), dim_of(outer.step)};
    for (const Dim *dim = dims; dim < dims + COUNT_OF(dims); dim++)
        if (!dim_is_number(*dim) || !is_modest(dim->number))
            return false;
    int64_t start = inner.start.number + outer.start.number * inner.step;
    int64_t step = inner.step * outer.step;
    int64_t end = start + (outer.length.number - 1) * step + (step > 0 ? 1 : -1);
    *both = outer.length.number == 0 ? (SliceBounds){0, 0, 1}
                                     : (SliceBounds){start, end < 0 ? INT64_MIN : end, step};
    return true;
}

/* (inner, outer) */
static Datum merged_slice(Builder *builder, const Argument *arguments)
{
    const Node *inner = arguments[0].node, *outer = arguments[1].node;
    SliceBounds both[MAX_RANK], second[MAX_RANK];
    SliceWindow inner_windows[MAX_RANK], outer_windows[MAX_RANK];
    if (!bounds_of(builder, inner, both) || !bounds_of(builder, outer, second) ||
        !windows_of(builder, inner, inner_windows) || !windows_of(builder, outer, outer_windows))
        return UNDEFINED;
    for (int32_t axis = 0; axis < inner->type->rank; axis++) {
        if (is_everything(both[axis]))
            both[axis] = second[axis];
        else if (!is_everything(second[axis]) &&
                 !compose_windows(&both[axis], inner_windows[axis], outer_windows[axis]) &&
                 !compose_bounds(&both[axis], second[axis]))
            return UNDEFINED;
    }
    return datum_value(build_slice(builder, inner->operands[0], both));
}

static bool span_of_slice(Builder *builder, const Node *slice, Span *span)
{
    SliceWindow windows[MAX_RANK];
    if (!windows_of(builder, slice, windows))
        return false;
    const Type *data = builder_type(builder, slice->operands[0]);
    uint32_t cuts = 0;
    for (int32_t axis = 0; axis < data->rank; axis++) {
        SliceWindow window = windows[axis];
        if (is_whole(window, data->dims[axis]))
            continue;
        cuts += window.step == 1 && !dim_is(window.length, 0) ? 1 : 2;
        *span = (Span){slice->operands[0], axis, window.start,
                       dim_add(builder->worker, window.start, window.length)};
    }
    return cuts == 1 && dim_at_most(span->end, data->dims[span->axis]);
}

bool span_of(Builder *builder, Value value, Span *span)
{
    const Node *node = builder_node(builder, value);
    if (node_is(node, "Slice"))
        return span_of_slice(builder, node, span);
    const Node *split = node->kind == NODE_OUTPUT ? builder_node(builder, node->operands[0]) : node;
    if (split == node || !node_is(split, "Split") || !is_local_call(builder, split) ||
        split->call->output_count > SMALL_ELEMENTS)
        return false;
    *span = (Span){split->operands[0], call_int(split->call, "axis"), dim_of(0), dim_of(0)};
    for (uint32_t at = 0; at <= node->position; at++) {
        const Type *piece = split->type->items[at];
        if (!axis_normalize(&span->axis, piece->rank))
            return false;
        span->start = span->end;
        span->end = dim_add(builder->worker, span->end, piece->dims[span->axis]);
    }
    return dim_is_known(span->end);
}

/* The axis of a Concat, or -1 if its rank is unknown. */
static int64_t concat_axis(const Node *concat)
{
    int64_t axis = call_int(concat->call, "axis");
    return axis_normalize(&axis, concat->type->rank) ? axis : -1;
}

static Dim length_along(const Builder *builder, Value value, int64_t axis)
{
    const Type *type = builder_type(builder, value);
    return axis >= 0 && axis < type->rank ? type->dims[axis] : DIM_UNKNOWN;
}

/* (concat, span): its operand that fills the span. */
static Datum operand_at(Builder *builder, const Argument *arguments)
{
    const Node *concat = arguments[0].node;
    const Dim *wanted = arguments[1].dims;
    if (concat->operand_count > MOST_SPELLED_OUT || !is_local_call(builder, concat) ||
        !dim_is(wanted[0], concat_axis(concat)))
        return UNDEFINED;
    Dim start = dim_of(0);
    for (uint32_t at = 0; at < concat->operand_count; at++) {
        Dim end = dim_add(builder->worker, start,
                          length_along(builder, concat->operands[at], wanted[0].number));
        if (dim_equal(start, wanted[1]) && dim_equal(end, wanted[2]))
            return datum_value(concat->operands[at]);
        start = end;
    }
    return UNDEFINED;
}

static bool is_inner_concat(const Builder *builder, const Node *inner, const Node *outer)
{
    return inner->uses == 1 && node_is(inner, "Concat") &&
           inner->operand_count <= MOST_SPELLED_OUT && is_local_call(builder, inner) &&
           (call_int(inner->call, "axis") == call_int(outer->call, "axis") ||
            (concat_axis(inner) >= 0 && concat_axis(inner) == concat_axis(outer)));
}

/* What a Slice or an output of a Split may be cut from; else NO_VALUE. */
static Value whole_of(const Builder *builder, Value piece)
{
    const Node *node = builder_node(builder, piece);
    node = node->kind == NODE_OUTPUT ? builder_node(builder, node->operands[0]) : node;
    return node->kind == NODE_CALL && call_has(node->call, OP_MOVES) ? node_input(node, 0)
                                                                     : NO_VALUE;
}

/* One value for as many of `pieces` as are neighbours in one whole, and how many those are. It is
 * that whole, or a Slice in place of Slices that nothing else reads. */
static uint32_t rejoin(Builder *builder, const Value *pieces, uint32_t count, int64_t axis,
                       Value *joined)
{
    Span all, next;
    *joined = pieces[0];
    if (count < 2 || whole_of(builder, pieces[0]) != whole_of(builder, pieces[1]) ||
        !span_of(builder, pieces[0], &all) || all.axis != axis)
        return 1;
    uint32_t taken = 1, own_slices = 0;
    for (; taken < count && span_of(builder, pieces[taken], &next) && next.whole == all.whole &&
           next.axis == axis && dim_equal(next.start, all.end);
         taken++)
        all.end = next.end;
    for (uint32_t at = 0; at < taken; at++) {
        const Node *piece = builder_node(builder, pieces[at]);
        own_slices += piece->kind == NODE_CALL && piece->uses == 1;
    }
    Value value = REFUSED;
    if (dim_is(all.start, 0) && dim_equal(all.end, length_along(builder, all.whole, axis))) {
        value = all.whole;
    } else if (own_slices > 1 && dim_is_number(all.start) && dim_is_number(all.end)) {
        SliceBounds bounds[MAX_RANK];
        for (int32_t at = 0; at < MAX_RANK; at++)
            bounds[at] =
                at == axis ? (SliceBounds){all.start.number, all.end.number, 1} : everything;
        value = build_slice(builder, all.whole, bounds);
    }
    if (value == REFUSED || taken == 1)
        return 1;
    *joined = value;
    return taken;
}

typedef struct Piece {
    Value value;
    struct Piece *next;
} Piece;

/* Puts the operands of `concat` in the place of `piece`. */
static void spell_out(Worker *worker, Piece *piece, const Node *concat)
{
    Piece *more = SCRATCH(worker, Piece, concat->operand_count - 1), *after = piece->next;
    piece->value = concat->operands[0];
    for (uint32_t at = 1; at < concat->operand_count; at++) {
        piece = piece->next = &more[at - 1];
        *piece = (Piece){concat->operands[at], after};
    }
}

/* The operands of a Concat in scratch memory, with inner ones spelled out, however deep. */
static Value *flat_pieces(const Builder *builder, const Node *concat, uint32_t *count, bool *nested)
{
    Piece first = {0};
    spell_out(builder->worker, &first, concat);
    *count = 0;
    for (Piece *piece = &first; piece; piece = piece->next, ++*count) {
        while (is_inner_concat(builder, builder_node(builder, piece->value), concat)) {
            spell_out(builder->worker, piece, builder_node(builder, piece->value));
            *nested = true;
        }
    }
    Value *values = SCRATCH(builder->worker, Value, *count), *next = values;
    for (const Piece *piece = &first; piece; piece = piece->next)
        *next++ = piece->value;
    return values;
}

/* (concat): undefined for an inner one, since the outermost takes them all in at once. */
static Datum simplify_concat(Builder *builder, const Argument *arguments)
{
    const Node *concat = arguments[0].node;
    const Node *reader = graph_last_reader(builder->graph, arguments[0].value);
    if (!is_local_call(builder, concat) ||
        (reader && reader->scope == concat->scope && node_is(reader, "Concat") &&
         is_inner_concat(builder, concat, reader)))
        return UNDEFINED;
    int64_t axis = concat_axis(concat);
    uint32_t total, count = 0;
    bool changed = false;
    Value *pieces = flat_pieces(builder, concat, &total, &changed);
    for (uint32_t at = 0, taken; at < total; at += taken) {
        uint32_t left = total - at;
        Value joined;
        taken = 1;
        if (dim_is(length_along(builder, pieces[at], axis), 0) && (count > 0 || left > 1))
            continue;
        taken = rejoin(builder, pieces + at, left < MOST_SPELLED_OUT ? left : MOST_SPELLED_OUT,
                       axis, &joined);
        pieces[count++] = joined;
    }
    if (!changed && count == total)
        return UNDEFINED;
    return datum_value(count == 1 ? pieces[0] : build_call(builder, concat->call, pieces, count));
}

/* (concat): not along the last axis, where a Gather would move one element at a time. */
static Datum concat_into_gather(Builder *builder, const Argument *arguments)
{
    const Node *concat = arguments[0].node;
    int64_t axis = concat_axis(concat);
    Dim total = length_along(builder, arguments[0].value, axis);
    if (!is_local_call(builder, concat) || !dim_is_number(total) || total.number > MOST_GATHERED ||
        axis == concat->type->rank - 1)
        return UNDEFINED;
    int64_t *indices = SCRATCH(builder->worker, int64_t, (size_t)total.number);
    uint32_t count = 0;
    Value whole = NO_VALUE;
    for (uint32_t at = 0; at < concat->operand_count; at++) {
        Span piece;
        if (builder_node(builder, concat->operands[at])->uses > 1 ||
            !span_of(builder, concat->operands[at], &piece) || piece.axis != axis ||
            (at > 0 && piece.whole != whole) || !dim_is_number(piece.start) ||
            !dim_is_number(piece.end) ||
            piece.end.number - piece.start.number > total.number - count)
            return UNDEFINED;
        whole = piece.whole;
        for (int64_t index = piece.start.number; index < piece.end.number; index++)
            indices[count++] = index;
    }
    Value operands[] = {whole, build_ints(builder, indices, count)};
    return datum_value(build_with_int(builder, "Gather", operands, 2, "axis", axis));
}

const Helper slices_helpers[] = {{"takes_all", takes_all, {AS_VALUE}},
                                 {"constant_slice_bounds", constant_slice_bounds, {AS_VALUE}},
                                 {"merged_slice", merged_slice, {AS_VALUE, AS_VALUE}},

                                 {"operand_at", operand_at, {AS_VALUE, AS_DIMS}},
                                 {"simplify_concat", simplify_concat, {AS_VALUE}},
                                 {"concat_into_gather", concat_into_gather, {AS_VALUE}},
                                 {0}};
