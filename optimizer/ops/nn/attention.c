/* Attention and its position embedding. Their operands hold heads as [batch, heads, sequence,
 * width], or packed as [batch, sequence, heads * width]. */
#include <math.h>

#include "optimizer/ops/infer/shapes.h"
#include "optimizer/ops/nn/numbers.h"

typedef struct Heads {
    Dim count, length, width;
} Heads;

static Heads heads_of(Worker *worker, const Type *type, int64_t packed_count)
{
    if (type->rank == 4)
        return (Heads){type->dims[1], type->dims[2], type->dims[3]};
    if (type->rank != 3 || packed_count < 1)
        return (Heads){DIM_UNKNOWN, DIM_UNKNOWN, DIM_UNKNOWN};
    Dim count = dim_of(packed_count);
    return (Heads){count, type->dims[1], dim_floor_div(worker, type->dims[2], count)};
}

static void infer_attention(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *const *inputs = inference->inputs, *past = input_type(inference, 4);
    Heads query = heads_of(worker, inputs[0], call_int(inference->call, "q_num_heads"));
    Heads key = heads_of(worker, inputs[1], call_int(inference->call, "kv_num_heads"));
    Heads value = heads_of(worker, inputs[2], call_int(inference->call, "kv_num_heads"));
    Dim batch = dim_at(inputs[0], 0);
    Dim total = past ? dim_add(worker, dim_at(past, 2), key.length) : key.length;
    Dtype dtype = inputs[0]->dtype;

    Shape result = shape_of(inputs[0]);
    shape_set(&result, -1,
              result.rank == 4 ? value.width : dim_mul(worker, query.count, value.width));
    output_tensor(inference, 0, dtype, &result);
    OUTPUT_DIMS(inference, 1, dtype, batch, key.count, total, key.width);
    OUTPUT_DIMS(inference, 2, inputs[2]->dtype, batch, value.count, total, value.width);
    OUTPUT_DIMS(inference, 3, dtype, batch, query.count, query.length, total);
}

static void infer_linear_attention(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Call *call = inference->call;
    const Type *const *inputs = inference->inputs, *past = input_type(inference, 3);
    int64_t value_heads = call_int(call, "v_num_heads"), key_heads = call_int(call, "kv_num_heads");
    Heads key = heads_of(worker, inputs[1], key_heads);
    Heads value = heads_of(worker, inputs[2], value_heads ? value_heads : key_heads);
    Dim heads = dim_of(value_heads ? value_heads : call_int(call, "q_num_heads"));
    Dim batch = dim_at(inputs[0], 0), length = dim_at(inputs[0], 1);
    Dtype state = past ? past->dtype : DTYPE_UNKNOWN;
    OUTPUT_DIMS(inference, 0, inputs[0]->dtype, batch, length, dim_mul(worker, heads, value.width));
    OUTPUT_DIMS(inference, 1, state, batch, value.count, key.width, value.width);
    OUTPUT_DIMS(inference, 2, state, batch, length, value.count, key.width, value.width);
}

/* A tensor of heads in either layout, with its numbers. */
typedef struct HeadArray {
    double *numbers;
    int64_t batch, count, length, width;
    bool is_packed;
} HeadArray;

static HeadArray head_array(const Tensor *tensor, double *numbers, int64_t packed_count)
{
    const int64_t *dims = tensor ? tensor->dims : NULL;
    if (numbers && tensor->rank == 4)
        return (HeadArray){numbers, dims[0], dims[1], dims[2], dims[3]};
    if (numbers && tensor->rank == 3 && packed_count > 0 && dims[2] % packed_count == 0)
        return (HeadArray){numbers, dims[0], packed_count, dims[1], dims[2] / packed_count, true};
    return (HeadArray){0};
}

/* `numbers` is NULL if the operand is omitted or refused. */
static HeadArray heads_in(Evaluation *evaluation, uint32_t position, int64_t packed_count)
{
    return head_array(evaluation_input(evaluation, position), numbers_in(evaluation, position),
                      packed_count);
}

static double *row_of(const HeadArray *array, int64_t batch, int64_t head, int64_t place)
{
    int64_t row = array->is_packed ? (batch * array->length + place) * array->count + head
                                   : (batch * array->count + head) * array->length + place;
    return array->numbers + row * array->width;
}

/* The keys or values at `position`, after their past. It is given as the result of that position.
 */
static HeadArray with_past(Evaluation *evaluation, uint32_t position)
{
    HeadArray now = heads_in(evaluation, position, call_int(evaluation->call, "kv_num_heads"));
    HeadArray past = heads_in(evaluation, position + 3, 0), all = now;
    if (!now.numbers || (evaluation_input(evaluation, position + 3) &&
                         (!past.numbers || past.batch != now.batch || past.count != now.count ||
                          past.width != now.width)))
        return (HeadArray){0};
    all.length += past.length;
    all.is_packed = false;
    Ints dims = {(int64_t[]){all.batch, all.count, all.length, all.width}, 4};
    all.numbers = spend_for_each(evaluation, dims, 1) ? numbers_new(evaluation, dims) : NULL;
    for (int64_t head = 0; all.numbers && head < all.batch * all.count; head++)
        for (int64_t place = 0; place < all.length; place++)
            memcpy(row_of(&all, 0, head, place),
                   place < past.length
                       ? row_of(&past, 0, head, place)
                       : row_of(&now, head / all.count, head % all.count, place - past.length),
                   (size_t)all.width * sizeof(double));
    return all.numbers && numbers_give(evaluation, position, all.numbers, count_from(dims, 0))
               ? all
               : (HeadArray){0};
}

/* What is added to the scores, which have `dims`: the mask, and minus infinity for each key that an
 * attribute or a length hides. NULL if it is refused. */
static double *bias_of(Evaluation *evaluation, Ints dims)
{
    const Call *call = evaluation->call;
    const Tensor *mask = evaluation_input(evaluation, 3), *past = evaluation_input(evaluation, 4);
    bool has_lengths = evaluation_input(evaluation, 6);
    int64_t length = dims.at[2], total = dims.at[3], given = total;
    if (mask && mask->rank > 0)
        given = mask->dims[mask->rank - 1]; /* a short mask hides the rest */
    const double *added = numbers_spread(
        evaluation, 3, (Ints){(int64_t[]){dims.at[0], dims.at[1], length, given}, 4}, 0);
    const double *lengths = numbers_counted(evaluation, 6, dims.at[0], (double)total);
    double *bias = numbers_new(evaluation, dims);
    if (!added || !lengths || !bias || given > total || (has_lengths && past) ||
        (call->opset < 24 && given < total)) /* runtimes pad it, but that opset broadcasts */
        return NULL;
    bool has_windows = call->opset >= 25;
    double left = has_windows ? (double)call_int(call, "left_window_size") : -1;
    double right = has_windows ? (double)call_int(call, "right_window_size") : -1;
    right = call_int(call, "is_causal") ? 0 : right;
    for (int64_t row = 0; row < dims.at[0] * dims.at[1] * length; row++) {
        double valid = lengths[row / length / dims.at[1]];
        double offset = past ? (double)past->dims[2] : has_lengths ? valid - (double)length : 0;
        for (int64_t key = 0; key < total; key++) {
            double ahead = (double)(key - row % length) - offset;
            double number = key < given ? added[row * given + key] : -INFINITY;
            if (key < given && mask && mask->dtype == DTYPE_BOOL)
                number = number ? 0 : -INFINITY;
            bool hidden = (double)key >= valid || (right >= 0 && ahead > right) ||
                          (left >= 0 && -ahead > left);
            bias[row * total + key] = hidden ? -INFINITY : number;
        }
    }
    return bias;
}

/* Turns a row of biases into the weights of the keys. False where runtimes disagree: some take a
 * row that holds only the lowest number for one that is masked whole. */
static bool weigh_keys(const Evaluation *evaluation, const double *query, const HeadArray *keys,
                       int64_t key_head, double *row)
{
    const Call *call = evaluation->call;
    double greatest = -INFINITY, softcap = call_float(call, "softcap");
    double scale =
        call_attribute(call, "scale") ? call_float(call, "scale") : 1 / sqrt((double)keys->width);
    for (int64_t key = 0; key < keys->length; key++) {
        const double *numbers = row_of(keys, 0, key_head, key);
        double score = 0;
        for (int64_t at = 0; at < keys->width; at++)
            score += query[at] * numbers[at] * scale;
        greatest = fmax(greatest, row[key]);
        row[key] += softcap > 0 ? softcap * tanh(score / softcap) : score;
    }
    lines_log_softmax((Lines){1, (size_t)keys->length, 1}, row);
    for (int64_t key = 0; key < keys->length; key++)
        row[key] = greatest == -INFINITY ? 0 : exp(row[key]);
    return scale > 0 && softcap >= 0 && greatest != -dtype_largest(evaluation->inputs[0]->dtype);
}

static bool evaluate_attention(Evaluation *evaluation)
{
    HeadArray queries = heads_in(evaluation, 0, call_int(evaluation->call, "q_num_heads"));
    HeadArray keys = with_past(evaluation, 1), values = with_past(evaluation, 2);
    if (!queries.numbers || !keys.numbers || !values.numbers || keys.count == 0 ||
        evaluation->call->output_count > 3 || queries.count % keys.count != 0 ||
        keys.batch != queries.batch || keys.width != queries.width || values.batch != keys.batch ||
        values.count != keys.count || values.length != keys.length ||
        !evaluation_input(evaluation, 4) != !evaluation_input(evaluation, 5))
        return false;
    Ints dims = {(int64_t[]){queries.batch, queries.count, queries.length, keys.length}, 4};
    if (!spend_for_each(evaluation, dims, (uint64_t)(keys.width + values.width) + 1))
        return false;
    double *weights = bias_of(evaluation, dims), *numbers = numbers_out(evaluation, 0);
    HeadArray result = head_array(evaluation->outputs, numbers, queries.count);
    if (!weights || !result.numbers || result.width != values.width)
        return false;
    for (int64_t head = 0; head < queries.batch * queries.count; head++) {
        int64_t batch = head / queries.count, key_head = head / (queries.count / keys.count);
        for (int64_t place = 0; place < queries.length; place++, weights += keys.length) {
            double *sums = row_of(&result, batch, head % queries.count, place);
            if (!weigh_keys(evaluation, row_of(&queries, batch, head % queries.count, place), &keys,
                            key_head, weights))
                return false;
            for (int64_t key = 0; key < keys.length; key++)
                for (int64_t at = 0; at < values.width; at++)
                    sums[at] += weights[key] * row_of(&values, 0, key_head, key)[at];
        }
    }
    return numbers_store(evaluation, 0, numbers);
}

/* The cosines or sines at `position`, `half` of them for each token of `x`. */
static const double *table_for(Evaluation *evaluation, uint32_t position, const HeadArray *x,
                               int64_t half)
{
    const Tensor *table = evaluation->inputs[position];
    Ints dims = {(int64_t[]){x->batch, x->length, half}, 3};
    if (table->rank < 2 || table->dims[table->rank - 1] != half)
        return NULL;
    if (!evaluation_input(evaluation, 3))
        return table->rank == 3 ? numbers_spread(evaluation, position, dims, 0) : NULL;
    const double *rows = numbers_in(evaluation, position);
    const double *ids = numbers_counted(evaluation, 3, x->batch * x->length, 0);
    double *chosen = numbers_new(evaluation, dims);
    if (!rows || !ids || !chosen || table->rank != 2)
        return NULL;
    for (int64_t token = 0; token < x->batch * x->length; token++) {
        if (ids[token] < 0 || ids[token] >= (double)table->dims[0])
            return NULL;
        memcpy(chosen + token * half, rows + (int64_t)ids[token] * half,
               (size_t)half * sizeof *rows);
    }
    return chosen;
}

static bool evaluate_rotary(Evaluation *evaluation)
{
    HeadArray x = heads_in(evaluation, 0, call_int(evaluation->call, "num_heads"));
    int64_t turned = call_int(evaluation->call, "rotary_embedding_dim");
    turned = turned ? turned : x.width;
    if (!x.numbers || turned <= 0 || turned > x.width || turned % 2 != 0)
        return false;
    int64_t half = turned / 2;
    const double *cosines = table_for(evaluation, 1, &x, half);
    const double *sines = table_for(evaluation, 2, &x, half);
    if (!cosines || !sines)
        return false;
    bool interleaved = call_int(evaluation->call, "interleaved");
    for (int64_t token = 0; token < x.batch * x.length; token++)
        for (int64_t head = 0; head < x.count; head++)
            for (int64_t pair = 0; pair < half; pair++) {
                double *a = row_of(&x, token / x.length, head, token % x.length) +
                            (interleaved ? 2 * pair : pair);
                double *b = a + (interleaved ? 1 : half), first = *a;
                double cosine = cosines[token * half + pair], sine = sines[token * half + pair];
                *a = first * cosine - *b * sine;
                *b = first * sine + *b * cosine;
            }
    return numbers_give(evaluation, 0, x.numbers, tensor_count(evaluation->inputs[0]));
}

static const AttributeSpec attention_attributes[] = {
    {"is_causal", INT_OR(0)},
    {"kv_num_heads", ATTRIBUTE_INT},
    {"q_num_heads", ATTRIBUTE_INT},
    {"qk_matmul_output_mode", INT_OR(0)},
    {"scale", ATTRIBUTE_FLOAT},
    {"softcap", FLOAT_OR(0)},
    {"softmax_precision", ATTRIBUTE_INT},
    {"left_window_size", INT_OR(-1), .since = 25},
    {"right_window_size", INT_OR(-1), .since = 25},
    {0},
};

static const AttributeSpec linear_attributes[] = {
    {"chunk_size", INT_OR(64)},
    {"kv_num_heads", ATTRIBUTE_INT},
    {"q_num_heads", ATTRIBUTE_INT},
    {"scale", FLOAT_OR(0)},
    {"update_rule", STRING_OR("gated_delta")},
    {"v_num_heads", INT_OR(0), .since = 29},
    {0},
};

static const AttributeSpec rotary_attributes[] = {
    {"interleaved", INT_OR(0)},
    {"num_heads", ATTRIBUTE_INT},
    {"rotary_embedding_dim", INT_OR(0)},
    {0},
};

static const Op ops[] = {
    {"Attention", NULL, 23, 3, 7, 4, 0, attention_attributes, infer_attention, evaluate_attention,
     .magnitude = MAGNITUDE_MIXED},
    {"LinearAttention", NULL, 27, 3, 6, 3, 0, linear_attributes, infer_linear_attention,
     .magnitude = MAGNITUDE_MIXED},
    {"RotaryEmbedding", NULL, 23, 3, 4, 1, 0, rotary_attributes, infer_like_first, evaluate_rotary},
};

const OpFamily attention_ops = {ops, COUNT_OF(ops)};
