/* Sequences and optionals. They have no evaluators: a type lists the types of a short sequence's
 * items, which carry small values, and rules take the rest apart. */
#include "optimizer/ops/infer/shapes.h"

static const Type *any_tensor(Worker *worker, Dtype dtype)
{
    return type_tensor(worker, dtype, UNKNOWN_RANK, NULL);
}

static const Type *item_of(Worker *worker, const Type *sequence)
{
    return sequence->kind == TYPE_SEQUENCE && sequence->item ? sequence->item
                                                             : any_tensor(worker, DTYPE_UNKNOWN);
}

static int32_t length_of(const Type *sequence)
{
    return sequence->kind == TYPE_SEQUENCE ? sequence->length : UNKNOWN_LENGTH;
}

static void output_unlisted(const Inference *inference, const Type *item)
{
    Worker *worker = inference->worker;
    output_type(
        inference, 0,
        type_container(worker, TYPE_SEQUENCE, type_plain(worker, item), UNKNOWN_LENGTH, NULL));
}

/* `item` says what an empty sequence would hold. */
static void output_listed(const Inference *inference, const Type *item, int32_t length,
                          const Type *const *items)
{
    output_type(
        inference, 0,
        type_container(inference->worker, TYPE_SEQUENCE, length ? NULL : item, length, items));
}

/* Reads a position that may count from the end of `length` items, and must be below `end`. If the
 * operand is omitted, the position is the last that is allowed. */
static bool position_read(const Type *operand, int32_t length, int32_t end, int32_t *position)
{
    Dim given = operand ? element_at(operand, 0) : dim_of(end - 1);
    if (length == UNKNOWN_LENGTH || !dim_is_number(given) || given.number < -length ||
        given.number >= end)
        return false;
    *position = (int32_t)given.number + (given.number < 0 ? length : 0);
    return true;
}

static void infer_empty(const Inference *inference)
{
    Dtype dtype = dtype_attribute(inference->call, "dtype", DTYPE_FLOAT);
    output_listed(inference, any_tensor(inference->worker, dtype), 0, NULL);
}

static void infer_construct(const Inference *inference)
{
    output_listed(inference, NULL, (int32_t)inference->input_count, inference->inputs);
}

static void infer_insert(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *sequence = inference->inputs[0], *added = inference->inputs[1];
    int32_t length = length_of(sequence), position;
    if (!position_read(input_type(inference, 2), length, length + 1, &position)) {
        output_unlisted(inference, type_either(worker, item_of(worker, sequence), added));
        return;
    }
    const Type **items = SCRATCH(worker, const Type *, (size_t)length + 1);
    for (int32_t at = 0; at < length; at++)
        items[at + (at >= position)] = sequence->items[at];
    items[position] = added;
    output_listed(inference, NULL, length + 1, items);
}

static void infer_erase(const Inference *inference)
{
    const Type *sequence = inference->inputs[0], *item = item_of(inference->worker, sequence);
    int32_t length = length_of(sequence), position;
    if (!position_read(input_type(inference, 1), length, length, &position)) {
        output_unlisted(inference, item);
        return;
    }
    const Type **items = SCRATCH(inference->worker, const Type *, (size_t)length);
    for (int32_t at = 0; at < length - 1; at++)
        items[at] = sequence->items[at + (at >= position)];
    output_listed(inference, type_plain(inference->worker, item), length - 1, items);
}

static void infer_at(const Inference *inference)
{
    const Type *sequence = inference->inputs[0];
    int32_t length = length_of(sequence), position;
    output_type(inference, 0,
                position_read(inference->inputs[1], length, length, &position)
                    ? sequence->items[position]
                    : type_plain(inference->worker, item_of(inference->worker, sequence)));
}

static void output_scalar(const Inference *inference, Dtype dtype, Dim value)
{
    Worker *worker = inference->worker;
    output_type(inference, 0,
                type_with_elements(worker, type_tensor(worker, dtype, 0, NULL), &value));
}

static void infer_length(const Inference *inference)
{
    int32_t length = length_of(inference->inputs[0]);
    output_scalar(inference, DTYPE_INT64, length == UNKNOWN_LENGTH ? DIM_UNKNOWN : dim_of(length));
}

/* A piece of the operand of a SplitToSequence, of this size along `axis`. */
static const Type *piece_of(const Inference *inference, int64_t axis, Dim size)
{
    const Type *x = inference->inputs[0];
    bool keeps = input_type(inference, 1) || call_int(inference->call, "keepdims");
    Shape piece = {0};
    for (int32_t at = 0; at < x->rank; at++)
        if (at != axis || keeps)
            shape_push(&piece, at == axis ? size : x->dims[at]);
    return type_tensor(inference->worker, x->dtype, piece.rank, piece.dims);
}

/* The sizes of the pieces, and their number or UNKNOWN_LENGTH. A scalar `split` is the size of
 * each but the last, which gets what is left. */
static int32_t piece_sizes(const Type *split, Dim whole, Dim *sizes)
{
    if (split && split->rank != 0) {
        Dim count = split->rank == 1 ? split->dims[0] : DIM_UNKNOWN;
        if (!dim_is_number(count) || count.number > LONGEST_SEQUENCE)
            return UNKNOWN_LENGTH;
        for (uint32_t at = 0; at < count.number; at++)
            sizes[at] = element_at(split, at);
        return (int32_t)count.number;
    }
    Dim each = split ? element_at(split, 0) : dim_of(1);
    if (!dim_is_number(whole) || !dim_is_number(each) || each.number < 1 ||
        whole.number / each.number >= LONGEST_SEQUENCE)
        return UNKNOWN_LENGTH;
    int32_t count = 0;
    for (int64_t left = whole.number; left > 0; left -= each.number)
        sizes[count++] = left < each.number ? dim_of(left) : each;
    return count;
}

static void infer_split(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *x = inference->inputs[0], *split = input_type(inference, 1);
    int64_t axis = call_int(inference->call, "axis");

    /* Runtimes disagree on whether `keepdims` counts beside a scalar `split`. */
    if (!axis_normalize(&axis, x->rank) ||
        (split && split->rank != 1 && !call_int(inference->call, "keepdims"))) {
        output_unlisted(inference, any_tensor(worker, x->dtype));
        return;
    }
    const Type *item = piece_of(inference, axis, split ? DIM_UNKNOWN : dim_of(1));
    Dim *sizes = SCRATCH(worker, Dim, LONGEST_SEQUENCE);
    int32_t length = piece_sizes(split, x->dims[axis], sizes);
    if (length == UNKNOWN_LENGTH) {
        output_unlisted(inference, item);
        return;
    }
    const Type **items = SCRATCH(worker, const Type *, (size_t)length);
    for (int32_t at = 0; at < length; at++)
        items[at] = piece_of(inference, axis, sizes[at]);
    output_listed(inference, item, length, items);
}

static void infer_concat(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *sequence = inference->inputs[0], *item = item_of(worker, sequence);
    bool stacks = call_int(inference->call, "new_axis");
    int64_t axis = call_int(inference->call, "axis");
    bool fits = item->rank >= 0 && axis_normalize(&axis, item->rank + stacks);
    Dim total = length_of(sequence) > 0 ? dim_of(0) : DIM_UNKNOWN;
    for (int32_t at = 0; at < length_of(sequence); at++)
        total = dim_add(worker, total, stacks ? dim_of(1) : dim_at(sequence->items[at], axis));
    Shape result = {fits ? 0 : UNKNOWN_RANK};
    for (int32_t at = 0; at < item->rank + stacks; at++)
        shape_push(&result, at == axis ? total : dim_at(item, at - (stacks && at > axis)));
    output_tensor(inference, 0, item->dtype, &result);
}

static void infer_optional(const Inference *inference)
{
    const Type *held = input_type(inference, 0);
    output_type(inference, 0,
                type_container(inference->worker, TYPE_OPTIONAL, held ? NULL : &type_unknown,
                               held ? 1 : 0, &held));
}

/* From opset 18, a plain tensor or sequence stands for an optional that holds it. */
static void infer_has_element(const Inference *inference)
{
    const Type *x = input_type(inference, 0);
    int32_t length = !x                         ? 0
                     : x->kind == TYPE_OPTIONAL ? x->length
                     : x->kind == TYPE_UNKNOWN  ? UNKNOWN_LENGTH
                                                : 1;
    output_scalar(inference, DTYPE_BOOL, length == UNKNOWN_LENGTH ? DIM_UNKNOWN : dim_of(length));
}

static void infer_get_element(const Inference *inference)
{
    const Type *x = inference->inputs[0];
    if (x->kind != TYPE_OPTIONAL)
        output_type(inference, 0, x);
    else if (x->length == 1 || x->item)
        output_type(inference, 0, x->length == 1 ? x->items[0] : x->item);
}

static const Op ops[] = {
    {"SequenceEmpty", NULL, 11, 0, 0, 1, 0, ATTRIBUTES({"dtype", ATTRIBUTE_INT}), infer_empty,
     .typed_by = "dtype"},
    {"SequenceConstruct", NULL, 11, 1, ANY_COUNT, 1, 0, NULL, infer_construct},
    {"SequenceInsert", NULL, 11, 2, 3, 1, 0, NULL, infer_insert},
    {"SequenceErase", NULL, 11, 1, 2, 1, 0, NULL, infer_erase},
    {"SequenceAt", NULL, 11, 2, 2, 1, 0, NULL, infer_at},
    {"SequenceLength", NULL, 11, 1, 1, 1, 0, NULL, infer_length},
    {"SplitToSequence", NULL, 11, 1, 2, 1, 0,
     ATTRIBUTES({"axis", INT_OR(0)}, {"keepdims", INT_OR(1)}), infer_split},
    {"ConcatFromSequence", NULL, 11, 1, 1, 1, 0,
     ATTRIBUTES({"axis", ATTRIBUTE_INT}, {"new_axis", INT_OR(0)}), infer_concat},
    {"Optional", NULL, 15, 0, 1, 1, 0, ATTRIBUTES({"type", ATTRIBUTE_TYPE}), infer_optional},
    {"OptionalHasElement", NULL, 15, 0, 1, 1, 0, NULL, infer_has_element},
    {"OptionalGetElement", NULL, 15, 1, 1, 1, 0, NULL, infer_get_element},
};

const OpFamily sequence_ops = {ops, COUNT_OF(ops)};
