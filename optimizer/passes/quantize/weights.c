/* Finding the weights, and choosing the width and the layout of each. */
#include "optimizer/passes/quantize/weights.h"

#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/arrays/strided.h"

enum {
    SMALL_WEIGHT = 1024, /* elements; only a larger one is quantized */
    LEAST_LENGTH = 8,    /* along the blocks; with fewer, the scales eat the gain */
    HEAD_DEPTH = 4,      /* products in a row, of which the last is then a head */
    LEAST_NBITS_BLOCK = 16,
    MOST_NBITS_BLOCK = 256,
};

static bool is_large(const Node *node)
{
    return node->kind == NODE_CONSTANT && node->constant->tensor.rank >= 2 &&
           tensor_count(&node->constant->tensor) > SMALL_WEIGHT;
}

static bool is_weight(const Node *node)
{
    return is_large(node) && dtype_computes_in_float(node->type->dtype);
}

bool copies_tied_weight(const Graph *graph, const Node *node)
{
    if (node->kind != NODE_CALL || node_input(node, 0) == NO_VALUE)
        return false;
    const Node *operand = &graph->nodes[node->operands[0]];
    return is_large(operand) && operand->uses > 1 &&
           (call_has(node->call, OP_RESHAPES) || node_is(node, "Transpose") ||
            node_is(node, "Cast"));
}

bool functions_take_weights(const Graph *graph)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->uses == 0 || node->kind != NODE_CALL || !node->call->function)
            continue;
        for (uint32_t index = 0; index < node->operand_count; index++)
            if (node->operands[index] != NO_VALUE &&
                is_weight(&graph->nodes[node->operands[index]]) &&
                graph->nodes[node->operands[index]].type->rank == 2)
                return true;
    }
    return false;
}

/* What is known of each value. */
typedef struct Facts {
    Value weight;       /* plus one: the weight that it is, cast or transposed; or 0 */
    bool is_transposed; /* against that weight */
    bool is_scale;      /* of an op that dequantizes */
    bool goes_on;       /* see `mark_going_on` */
    uint8_t depth;      /* products of weights on the way to it, up to HEAD_DEPTH */
    uint32_t served;    /* of its uses: those that are a Use, or a cast or transpose on the way */
    uint32_t index;     /* plus one, of a weight in `Weights.all` */
} Facts;

typedef struct Search {
    Worker *worker;
    const Graph *graph;
    QuantizeSettings settings;
    Facts *facts;
    Weights weights;
} Search;

static bool holds_activations(const Node *node)
{
    return node->kind != NODE_CONSTANT && dtype_is_float(node->type->dtype);
}

/* A value goes on if it enters a product or meets another activation, at once or later. */
static void mark_going_on(const Search *search)
{
    const Node *nodes = search->graph->nodes;
    for (Value value = search->graph->count; value-- > 0;) {
        const Node *node = &nodes[value];
        uint32_t activations = 0;
        bool is_call = node->kind == NODE_CALL;
        for (uint32_t at = 0; is_call && at < node_input_count(node); at++)
            activations +=
                node->operands[at] != NO_VALUE && holds_activations(&nodes[node->operands[at]]);
        bool goes_on = search->facts[value].goes_on || activations > 1 ||
                       (is_call && call_has(node->call, OP_CONTRACTS));
        bool dequantizes = is_call && call_has(node->call, OP_QUANTIZES) &&
                           node_input(node, 0) != NO_VALUE &&
                           !dtype_is_float(nodes[node->operands[0]].type->dtype);
        goes_on &= node->type->dtype == DTYPE_UNKNOWN || dtype_is_float(node->type->dtype);
        for (uint32_t at = 0; node->uses > 0 && at < node->operand_count; at++) {
            if (node->operands[at] == NO_VALUE)
                continue;
            Facts *operand = &search->facts[node->operands[at]];
            operand->goes_on |= goes_on;
            operand->is_scale |= at > 0 && dequantizes;
        }
    }
}

/* Notes a cast between floats, or the transpose of a matrix, of what is a weight. */
static void follow(const Search *search, Value value)
{
    const Node *node = &search->graph->nodes[value];
    Facts *operand = &search->facts[node->operands[0]];
    int64_t order[MAX_RANK];
    bool transposes =
        node->type->rank == 2 &&
        transpose_order(&(Builder){search->worker, search->graph, node->scope}, node, order);
    if (!transposes && !(node_is(node, "Cast") && dtype_computes_in_float(node->type->dtype)))
        return;
    operand->served++;
    search->facts[value].weight = operand->weight;
    search->facts[value].is_transposed = operand->is_transposed != (transposes && order[0] == 1);
}

/* Fills in the role and the axis of a call's use of a weight. Returns its operand, or NO_VALUE. */
static Value read_use(const Search *search, const Node *node, Use *use)
{
    bool is_gemm = node_is(node, "Gemm");
    if (is_gemm || node_is(node, "MatMul")) {
        bool is_right = search->facts[node->operands[1]].weight != 0;
        use->role = is_right ? ROLE_RIGHT : ROLE_LEFT;
        use->axis = is_right == (is_gemm && call_int(node->call, is_right ? "transB" : "transA"));
        return node->operands[is_right];
    }
    if (!node_is(node, "Gather") || search->facts[use->reader].is_scale)
        return NO_VALUE;
    int32_t rank = search->graph->nodes[node->operands[0]].type->rank;
    int64_t axis = call_int(node->call, "axis");
    if (!axis_normalize(&axis, rank) || (axis == rank - 1 && rank > 2))
        return NO_VALUE;
    use->role = ROLE_TABLE;
    use->axis = axis != rank - 1;
    return node->operands[0];
}

/* Blocks down the columns of a batch of matrices must not run from one into the next. */
static bool takes_blocks(const Tensor *tensor, uint32_t axis, int64_t block)
{
    int64_t length = tensor->dims[tensor->rank - 2 + axis];
    bool is_batch = dims_product(tensor_dims(tensor), 0, tensor->rank - 2) > 1;
    return length >= LEAST_LENGTH && (axis == 1 || !is_batch || length % block == 0);
}

static uint32_t weight_index(Search *search, Value value, uint32_t axis)
{
    if (search->facts[value].index == 0) {
        Tensor matrix = search->graph->nodes[value].constant->tensor;
        int64_t dims[] = {dims_product(tensor_dims(&matrix), 0, matrix.rank - 1),
                          matrix.dims[matrix.rank - 1]};
        matrix.dims = lasting_copy(search->worker, dims, 2, sizeof *dims);
        matrix.rank = 2;
        Quantization how = {matrix, axis, search->settings.bits, search->settings.block};
        LIST_PUSH(search->worker, search->weights.all, (Weight){value, .quantization = how});
        search->facts[value].index = search->weights.all.count;
    }
    return search->facts[value].index - 1;
}

static void find_use(Search *search, Value value)
{
    const Node *nodes = search->graph->nodes;
    Use use = {value};
    Value operand = read_use(search, &nodes[value], &use);
    if (operand == NO_VALUE || !search->facts[operand].weight)
        return;
    Value weight = search->facts[operand].weight - 1;
    use.is_transposed = search->facts[operand].is_transposed;
    use.axis ^= use.is_transposed;
    if (!takes_blocks(&nodes[weight].constant->tensor, use.axis, search->settings.block))
        return;
    use.weight = weight_index(search, weight, use.axis);
    LIST_PUSH(search->worker, search->weights.uses, use);
    search->facts[operand].served++;
    uint8_t *depth = &search->facts[value].depth;
    *depth = use.role == ROLE_TABLE ? HEAD_DEPTH - 1 : *depth + (*depth < HEAD_DEPTH);
}

static void find_uses(Search *search)
{
    for (Value value = 0; value < search->graph->count; value++) {
        const Node *node = &search->graph->nodes[value];
        Facts *facts = &search->facts[value];
        if (node->uses == 0)
            continue;
        if (is_weight(node))
            facts->weight = value + 1;
        for (uint32_t at = 0; at < node->operand_count; at++)
            if (node->operands[at] != NO_VALUE &&
                search->facts[node->operands[at]].depth > facts->depth)
                facts->depth = search->facts[node->operands[at]].depth;
        if (node->kind != NODE_CALL || !node->call->op || node_input(node, 0) == NO_VALUE)
            continue;
        if (search->facts[node->operands[0]].weight)
            follow(search, value);
        if (node_input(node, 1) != NO_VALUE)
            find_use(search, value);
    }
}

static void object(Weight *weight, Verdict verdict)
{
    if (weight->verdict != WEIGHT_SPARED)
        weight->verdict = verdict;
}

static void judge_readers(const Search *search, const bool *stays)
{
    const Node *nodes = search->graph->nodes;
    const Weights *weights = &search->weights;
    for (Value value = 0; value < search->graph->count; value++) {
        const Facts *facts = &search->facts[value];
        uint32_t index = facts->weight ? search->facts[facts->weight - 1].index : 0;
        if (index > 0 && (nodes[value].spared || facts->served < nodes[value].uses))
            object(&weights->all.at[index - 1],
                   nodes[value].spared ? WEIGHT_SPARED : WEIGHT_IS_NEEDED);
    }
    for (uint32_t index = 0; index < weights->uses.count; index++) {
        const Use *use = &weights->uses.at[index];
        if (nodes[use->reader].spared || stays[use->reader])
            object(&weights->all.at[use->weight],
                   nodes[use->reader].spared ? WEIGHT_SPARED : WEIGHT_IS_NEEDED);
    }
}

/* What the uses of one weight ask for. */
typedef struct Demands {
    bool has_table, has_right, has_head;
    bool needs_standard; /* ONNX Runtime's own ops cannot serve one of them */
} Demands;

/* A table sets the axis, since a Gather cannot cut blocks apart. A product takes either. */
static void choose_layouts(const Search *search)
{
    const Weights *weights = &search->weights;
    Demands *all = SCRATCH(search->worker, Demands, weights->all.count);
    for (uint32_t index = 0; index < weights->uses.count; index++) {
        const Use *use = &weights->uses.at[index];
        Weight *weight = &weights->all.at[use->weight];
        Demands *demands = &all[use->weight];
        const Facts *facts = &search->facts[use->reader];
        if (use->role == ROLE_TABLE && demands->has_table && weight->quantization.axis != use->axis)
            object(weight, WEIGHT_IS_NEEDED);
        if (use->role == ROLE_TABLE)
            weight->quantization.axis = use->axis;
        demands->has_table |= use->role == ROLE_TABLE;
        demands->has_right |= use->role == ROLE_RIGHT;
        demands->has_head |= !facts->goes_on && facts->depth == HEAD_DEPTH;
    }
    for (uint32_t index = 0; index < weights->uses.count; index++) {
        const Use *use = &weights->uses.at[index];
        all[use->weight].needs_standard |=
            use->role == ROLE_LEFT || use->axis != weights->all.at[use->weight].quantization.axis ||
            (use->role == ROLE_TABLE && use->axis == use->is_transposed) ||
            search->graph->nodes[use->reader].type->dtype == DTYPE_BFLOAT16;
    }
    int64_t block = search->settings.block;
    bool suits_nbits = search->settings.prefers_nbits && block >= LEAST_NBITS_BLOCK &&
                       block <= MOST_NBITS_BLOCK && (block & (block - 1)) == 0;
    for (uint32_t index = 0; index < weights->all.count; index++) {
        Quantization *how = &weights->all.at[index].quantization;
        Demands demands = all[index];
        bool is_matrix = search->graph->nodes[weights->all.at[index].value].type->rank == 2;
        how->bits = demands.has_table || demands.has_head ? 8 : how->bits;
        how->is_padded = suits_nbits && is_matrix && !demands.needs_standard;
        bool along_rows = how->is_padded || demands.has_table || !demands.has_right;
        how->transposes = is_matrix && how->axis != along_rows;
    }
}

Weights weights_find(Worker *worker, const Graph *graph, QuantizeSettings settings,
                     const bool *stays)
{
    Search search = {worker, graph, settings, BLOCK(worker, Facts, graph->count)};
    mark_going_on(&search);
    find_uses(&search);
    judge_readers(&search, stays);
    choose_layouts(&search);
    block_free(search.facts);
    return search.weights;
}
