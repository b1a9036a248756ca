/* Einsum. Evaluating it costs a step for each operand and each combination of all its labels. */
#include "optimizer/ops/nn/einsum.h"

#include "optimizer/ops/infer/shapes.h"
#include "optimizer/ops/nn/numbers.h"

/* A label is a letter's code. The axes under an ellipsis get labels too, numbered from its end. */
enum { FIRST_ELLIPSIS_LABEL = 'z' + 1, LABEL_COUNT = FIRST_ELLIPSIS_LABEL + MAX_RANK };

typedef struct Term {
    uint8_t labels[MAX_RANK];
    uint32_t count;
    uint32_t ellipsis_rank;
} Term;

typedef struct Equation {
    Term *operands;
    Term result;
    Dim extents[LABEL_COUNT];
    uint32_t uses[LABEL_COUNT];
} Equation;

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static uint32_t letter_count(Str text)
{
    uint32_t count = 0;
    for (size_t at = 0; at < text.size; at++)
        count += is_letter(text.at[at]);
    return count;
}

static bool term_push(Term *term, uint32_t label)
{
    if (term->count == MAX_RANK)
        return false;
    term->labels[term->count++] = (uint8_t)label;
    return true;
}

static bool term_push_ellipsis(Term *term, uint32_t rank)
{
    term->ellipsis_rank = rank;
    while (rank-- > 0)
        if (!term_push(term, FIRST_ELLIPSIS_LABEL + rank))
            return false;
    return true;
}

static bool term_read(Term *term, Str text, uint32_t ellipsis_rank)
{
    for (size_t at = 0; at < text.size; at++) {
        if (text.size - at >= 3 && !memcmp(text.at + at, "...", 3)) {
            if (term->ellipsis_rank || !term_push_ellipsis(term, ellipsis_rank))
                return false;
            at += 2;
        } else if (text.at[at] != ' ' &&
                   !(is_letter(text.at[at]) && term_push(term, (uint32_t)text.at[at]))) {
            return false;
        }
    }
    return true;
}

/* Takes the text before the first `separator` off `rest`. Without one, `rest` becomes absent. */
static Str take_until(Str *rest, const char *separator)
{
    Str all = *rest;
    const char *found = all.size ? memmem(all.at, all.size, separator, strlen(separator)) : NULL;
    if (!found) {
        *rest = (Str){0};
        return all;
    }
    Str before = {all.at, (size_t)(found - all.at)};
    *rest = (Str){found + strlen(separator), all.size - before.size - strlen(separator)};
    return before;
}

static bool operand_read(Worker *worker, Equation *equation, Term *term, Str text, const Type *type)
{
    uint32_t letters = letter_count(text);
    if (!type || type->rank < 0 || (uint32_t)type->rank < letters ||
        !term_read(term, text, (uint32_t)type->rank - letters) ||
        term->count != (uint32_t)type->rank)
        return false;
    for (uint32_t axis = 0; axis < term->count; axis++) {
        uint8_t label = term->labels[axis];
        Dim *extent = &equation->extents[label];
        *extent = equation->uses[label]++ ? dim_broadcast(worker, *extent, type->dims[axis])
                                          : type->dims[axis];
    }
    return true;
}

/* Without an arrow, the result has the ellipsis and then the letters that occur once, in order. */
static bool result_imply(Equation *equation, uint32_t ellipsis_rank)
{
    bool fits = term_push_ellipsis(&equation->result, ellipsis_rank);
    for (uint32_t label = 0; label < FIRST_ELLIPSIS_LABEL; label++)
        if (equation->uses[label] == 1)
            fits = fits && term_push(&equation->result, label);
    return fits;
}

/* NULL if the equation is malformed, or an operand's rank is unknown or does not suit it. */
static const Equation *equation_read(Worker *worker, const Call *call, const Type *const *types,
                                     uint32_t count)
{
    Equation *equation = SCRATCH(worker, Equation, 1);
    equation->operands = SCRATCH(worker, Term, count);
    Str right = call_string(call, "equation"), left = take_until(&right, "->");
    uint32_t ellipsis_rank = 0;
    for (uint32_t position = 0; position < count; position++) {
        Term *term = &equation->operands[position];
        if (!left.at ||
            !operand_read(worker, equation, term, take_until(&left, ","), types[position]))
            return NULL;
        ellipsis_rank = term->ellipsis_rank > ellipsis_rank ? term->ellipsis_rank : ellipsis_rank;
    }
    if (left.at || !(right.at ? term_read(&equation->result, right, ellipsis_rank)
                              : result_imply(equation, ellipsis_rank)))
        return NULL;
    for (uint32_t axis = 0; axis < equation->result.count; axis++)
        if (!equation->uses[equation->result.labels[axis]])
            return NULL;
    return equation;
}

const Ints *einsum_labels(Worker *worker, const Call *call, const Type *const *types,
                          uint32_t count)
{
    const Equation *equation = equation_read(worker, call, types, count);
    Ints *lists = equation ? SCRATCH(worker, Ints, count + 1) : NULL;
    for (uint32_t position = 0; lists && position <= count; position++) {
        const Term *term = position < count ? &equation->operands[position] : &equation->result;
        int64_t *labels = SCRATCH(worker, int64_t, term->count);
        for (uint32_t axis = 0; axis < term->count; axis++)
            labels[axis] = term->labels[axis];
        lists[position] = (Ints){labels, term->count};
    }
    return lists;
}

static void infer_einsum(const Inference *inference)
{
    const Equation *equation = equation_read(inference->worker, inference->call, inference->inputs,
                                             inference->input_count);
    Shape result = {equation ? 0 : UNKNOWN_RANK};
    for (uint32_t axis = 0; equation && axis < equation->result.count; axis++)
        shape_push(&result, equation->extents[equation->result.labels[axis]]);
    output_tensor(inference, 0, inference->inputs[0]->dtype, &result);
}

/* The loops of an evaluation: one for each label in use. */
typedef struct LoopNest {
    int64_t extents[LABEL_COUNT], index[LABEL_COUNT];
    uint8_t loop_of[LABEL_COUNT];
    uint32_t depth;
} LoopNest;

static bool nest_build(LoopNest *nest, const Equation *equation)
{
    for (uint32_t label = 0; label < LABEL_COUNT; label++) {
        if (!equation->uses[label])
            continue;
        if (!dim_is_number(equation->extents[label]))
            return false;
        nest->loop_of[label] = (uint8_t)nest->depth;
        nest->extents[nest->depth++] = equation->extents[label].number;
    }
    return true;
}

static bool nest_covers(const LoopNest *nest, const Term *term, const Tensor *tensor)
{
    for (uint32_t axis = 0; axis < term->count; axis++)
        if (tensor->dims[axis] != 1 &&
            tensor->dims[axis] != nest->extents[nest->loop_of[term->labels[axis]]])
            return false;
    return true;
}

static size_t nest_offset(const LoopNest *nest, const Term *term, const Tensor *tensor)
{
    int64_t index[MAX_RANK];
    for (uint32_t axis = 0; axis < term->count; axis++)
        index[axis] = nest->index[nest->loop_of[term->labels[axis]]];
    return broadcast_offset(index, (Ints){tensor->dims, term->count});
}

static bool evaluate_einsum(Evaluation *evaluation)
{
    Worker *worker = evaluation->worker;
    const Tensor *const *inputs = evaluation->inputs;
    uint32_t count = evaluation->input_count;
    double *result = numbers_out(evaluation, 0);
    if (!result || (count > 2 && !dtype_is_float(inputs[0]->dtype)))
        return false;

    const double **operands = SCRATCH(worker, const double *, count);
    for (uint32_t position = 0; position < count; position++) {
        operands[position] = numbers_in(evaluation, position);
        if (!operands[position])
            return false;
    }
    const Equation *equation =
        equation_read(worker, evaluation->call, inference_for(evaluation).inputs, count);
    LoopNest nest = {0};
    if (!equation || !nest_build(&nest, equation))
        return false;
    for (uint32_t position = 0; position < count; position++)
        if (!nest_covers(&nest, &equation->operands[position], inputs[position]))
            return false;
    Ints loops = {nest.extents, nest.depth};
    if (!spend_for_each(evaluation, loops, (uint64_t)(count + 1) * (nest.depth + 1)))
        return false;

    for (size_t left = count_from(loops, 0); left > 0; left--) {
        double product = 1;
        for (uint32_t at = 0; at < count; at++)
            product *= operands[at][nest_offset(&nest, &equation->operands[at], inputs[at])];
        result[nest_offset(&nest, &equation->result, &evaluation->outputs[0])] += product;
        index_next(loops, nest.index);
    }
    return numbers_store(evaluation, 0, result);
}

static const Op ops[] = {
    {"Einsum", NULL, 12, 1, ANY_COUNT, 1, OP_CONTRACTS, ATTRIBUTES({"equation", ATTRIBUTE_STRING}),
     infer_einsum, evaluate_einsum},
};

const OpFamily einsum_ops = {ops, COUNT_OF(ops)};
