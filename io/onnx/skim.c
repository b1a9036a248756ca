/* Finds the locations of external tensors in bytes that may or may not be an ONNX model. It follows
 * only the fields that can lead to one, and builds no records. */
#include "io/onnx/message.h"
#include "io/onnx/onnx.h"

typedef enum MessageKind {
    NOWHERE,
    IN_MODEL,
    IN_TRAINING,
    IN_FUNCTION,
    IN_GRAPH,
    IN_NODE,
    IN_ATTRIBUTE,
    IN_SPARSE,
    IN_TENSOR,
    IN_KEY
} MessageKind;

/* What each field of each message holds. */
static const uint8_t inner_kinds[IN_KEY][FIELD_LIMIT] = {
    [IN_MODEL] =
        {[MODEL_GRAPH] = IN_GRAPH, [MODEL_TRAINING] = IN_TRAINING, [MODEL_FUNCTION] = IN_FUNCTION},
    [IN_TRAINING] = {[TRAINING_START] = IN_GRAPH, [TRAINING_STEP] = IN_GRAPH},
    [IN_FUNCTION] = {[FUNCTION_NODE] = IN_NODE, [FUNCTION_DEFAULT] = IN_ATTRIBUTE},
    [IN_GRAPH] = {[GRAPH_NODE] = IN_NODE, [GRAPH_TENSOR] = IN_TENSOR, [GRAPH_SPARSE] = IN_SPARSE},
    [IN_NODE] = {[NODE_ATTRIBUTE] = IN_ATTRIBUTE},
    [IN_ATTRIBUTE] = {[ATTRIBUTE_TENSOR_VALUE] = IN_TENSOR,
                      [ATTRIBUTE_TENSORS_VALUE] = IN_TENSOR,
                      [ATTRIBUTE_GRAPH_VALUE] = IN_GRAPH,
                      [ATTRIBUTE_GRAPHS_VALUE] = IN_GRAPH,
                      [ATTRIBUTE_SPARSE_VALUE] = IN_SPARSE,
                      [ATTRIBUTE_SPARSES_VALUE] = IN_SPARSE},
    [IN_SPARSE] = {[SPARSE_VALUES] = IN_TENSOR, [SPARSE_INDICES] = IN_TENSOR},
    [IN_TENSOR] = {[TENSOR_EXTERNAL] = IN_KEY},
};

typedef struct Skim {
    Str bytes;
    TakeLocation take;
    void *context;
    bool has_graph;
} Skim;

static void skim_key(const Skim *skim, Reader cursor)
{
    Str key = {0}, value = {0};
    while (cursor.at < cursor.end) {
        Field field = field_next(&cursor);
        if (field.tag == TAG(PROPERTY_KEY, WIRE_BYTES))
            key = field.bytes;
        else if (field.tag == TAG(PROPERTY_VALUE, WIRE_BYTES))
            value = field.bytes;
    }
    if (str_is(key, "location") && value.size > 0)
        skim->take(cursor.worker, skim->context, value);
}

static void skim_message(Skim *skim, Reader cursor, MessageKind kind)
{
    if (kind == IN_GRAPH)
        reader_descend(&cursor, &cursor.graph_depth);
    while (cursor.at < cursor.end) {
        Field field = field_next(&cursor);
        bool is_known = (field.tag & 7) == WIRE_BYTES && field.tag >> 3 < FIELD_LIMIT;
        MessageKind inner = is_known ? inner_kinds[kind][field.tag >> 3] : NOWHERE;
        skim->has_graph |= inner == IN_GRAPH;
        if (inner == IN_KEY)
            skim_key(skim, reader_within(&cursor, field.bytes));
        else if (inner != NOWHERE && skim->take)
            skim_message(skim, reader_within(&cursor, field.bytes), inner);
    }
}

static void skim_model(Worker *worker, void *context)
{
    Skim *skim = context;
    Input input = {.source = {skim->bytes}};
    skim_message(skim, reader_within(&(Reader){worker, &input}, skim->bytes), IN_MODEL);
}

bool onnx_skim(Worker *worker, Str bytes, TakeLocation take, void *context)
{
    Skim skim = {bytes, take, context};
    if (job_try(worker, skim_model, &skim))
        return skim.has_graph;
    if (worker->error.status == REGRAFT_ERROR_MEMORY)
        fail_again(worker, &worker->error);
    return false;
}
