/* Makes one mask of all that a block does to its scores after the scale and the softcap. The steps
 * are taken in their order, from scores of zero, so that large terms overflow as they did. */
#include <float.h>

#include "optimizer/passes/attention/mask.h"
#include "optimizer/passes/attention/reading.h"

/* The dims of a term in the finest frame. False if its own frame is no coarser form of that. */
static bool refine(const Reading *reading, const Shape *frame, const Shape *own, Shape *fine)
{
    const Shape *finest = &reading->finest;
    int32_t next = 0;
    *fine = *finest;
    for (int32_t axis = 0; axis < frame->rank; axis++) {
        int32_t count = !dim_is(frame->dims[axis], 1) || frame->rank == finest->rank;
        while (next + count <= finest->rank &&
               !dim_equal(dims_count(reading->builder->worker, finest->dims + next, count),
                          frame->dims[axis]))
            count++;
        if (next + count > finest->rank)
            return false;
        if (count > 1 && !dim_is(own->dims[axis], 1) &&
            !dim_equal(own->dims[axis], frame->dims[axis]))
            return false;
        for (int32_t end = next + count; next < end; next++)
            if (count == 1 || dim_is(own->dims[axis], 1))
                fine->dims[next] = own->dims[axis];
    }
    return dim_is(dims_count(reading->builder->worker, finest->dims + next, finest->rank - next),
                  1);
}

/* A term's tensor with four axes. Where several become one, it is made to vary along all or none.
 */
static Value build_term(Reading *reading, const Term *term)
{
    Builder *builder = reading->builder;
    const Shaper *shaper = &reading->shaper;
    const Type *type = builder_type(builder, term->tensor);
    const Frame *frame = &term->frame;
    int32_t rank = frame->shape.rank;
    Shape padded = {rank}, own = {rank}, fine;
    int64_t order[MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++) {
        padded.dims[axis] = axis < rank - type->rank ? dim_of(1) : dim_at(type, axis - rank);
        own.dims[frame->place[axis]] = padded.dims[axis];
        order[frame->place[axis]] = axis;
    }
    if (!refine(reading, &frame->shape, &own, &fine))
        return REFUSED;
    Value value = term->tensor;
    if (!is_in_order(frame))
        value = build_permuted(builder, build_shaped(shaper, value, &padded), order, rank);
    Shape full = fine, merged = {4};
    const int32_t cuts[] = {0, reading->first_head, fine.rank - 2, fine.rank - 1, fine.rank};
    for (int group = 0; group < 4; group++) {
        int32_t from = cuts[group], count = cuts[group + 1] - from;
        Dim dim = dims_count(builder->worker, fine.dims + from, count);
        if (count > 1 && !dim_is(dim, 1))
            memcpy(full.dims + from, reading->finest.dims + from, (size_t)count * sizeof(Dim));
        merged.dims[group] = dims_count(builder->worker, full.dims + from, count);
    }
    if (!dim_equal(rows_of(builder->worker, &fine), rows_of(builder->worker, &full)))
        value = build_expanded(shaper, build_shaped(shaper, value, &fine), &full);
    return build_shaped(shaper, value, &merged);
}

/* A Where replaces scores, but a mask is added to them: it takes a number that drowns them. One
 * that does not can be lowered, provided that nothing but the same number comes after it. */
const char *settle_fills(Reading *reading)
{
    const double drowns = -1e33;
    for (uint32_t at = 0; at < reading->term_count; at++) {
        Term *term = &reading->terms[at];
        if (term->link->kind != LINK_WHERE || term->number < drowns)
            continue;
        if (reading->dtype != DTYPE_FLOAT)
            return "a Where masks it with a number that would not drown scores of this dtype";
        for (uint32_t other = 0; other < reading->term_count; other++) {
            const Term *rival = &reading->terms[other];
            if (rival->link->kind == LINK_WHERE ? rival->number != term->number : other > at)
                return "a Where masks it with a finite number, and another mask competes";
            if (rival->link->kind != LINK_WHERE && rival->tensor != NO_VALUE &&
                mask_may_hide_keys(reading->builder, rival->tensor))
                return "a Where masks it with a finite number, and another mask competes";
        }
        for (uint32_t other = at; other < reading->term_count; other++)
            reading->terms[other].number = -FLT_MAX;
    }
    return NULL;
}

Value build_mask(Reading *reading)
{
    Builder *builder = reading->builder;
    Value mask = NO_VALUE;
    for (const Term *term = reading->terms; term < reading->terms + reading->term_count; term++) {
        Value number = build_number(builder, reading->dtype, term->number);
        Value tensor = term->tensor == NO_VALUE ? number : build_term(reading, term);
        LinkKind kind = term->link->kind;
        if (kind == LINK_WHERE) {
            Value operands[] = {tensor, number, number};
            operands[term->link->position] =
                mask == NO_VALUE ? build_number(builder, reading->dtype, 0) : mask;
            mask = build_op(builder, "Where", operands, 3, NULL, 0);
        } else if (kind == LINK_ADD || kind == LINK_SUB) {
            tensor = kind == LINK_SUB ? BUILD(builder, "Neg", tensor) : tensor;
            mask = mask == NO_VALUE ? tensor : BUILD(builder, "Add", mask, tensor);
        } else {
            mask = BUILD(builder, kind == LINK_MAX ? "Max" : "Mul", mask, number);
        }
    }
    /* The standard pads a short last axis, and ONNX Runtime does not broadcast the one before. */
    return build_expanded(&reading->shaper, mask,
                          SHAPE(dim_of(1), dim_of(1), reading->length, reading->total));
}
