/* Finds the tensors in a sequence by replaying the steps that built it. */
#include "optimizer/ops/infer/infer.h"
#include "optimizer/pattern/data/helper.h"

static bool is_edit(const Node *node)
{
    return node_is(node, "SequenceInsert") || node_is(node, "SequenceErase");
}

/* Applies an insertion or an erasure. Inference has found its result's length, so its position is a
 * constant in range. */
static void replay(Builder *builder, const Node *edit, Value *items, uint32_t *count)
{
    bool inserts = node_is(edit, "SequenceInsert");
    Value operand = node_input(edit, inserts ? 2 : 1);
    int64_t position = inserts ? (int64_t)*count : -1;
    if (operand != NO_VALUE)
        position = builder_node(builder, operand)->type->elements[0].number;
    size_t at = (size_t)(position < 0 ? position + *count : position);
    if (inserts) {
        memmove(items + at + 1, items + at, (*count - at) * sizeof *items);
        items[at] = node_input(edit, 1);
    } else {
        memmove(items + at, items + at + 1, (*count - at - 1) * sizeof *items);
    }
    *count = (uint32_t)edit->type->length;
}

static Datum items_of(Builder *builder, const Argument *arguments)
{
    const Node *edits[LONGEST_SEQUENCE], *node = arguments[0].node;
    uint32_t edit_count = 0;
    for (; is_edit(node); node = builder_node(builder, node_input(node, 0))) {
        if (edit_count == LONGEST_SEQUENCE || node->type->length == UNKNOWN_LENGTH)
            return UNDEFINED;
        edits[edit_count++] = node;
    }
    if (!node_is(node, "SequenceEmpty") && !node_is(node, "SequenceConstruct"))
        return UNDEFINED;
    uint32_t count = node_input_count(node);
    if ((int32_t)count != node->type->length)
        return UNDEFINED;
    Value *items = SCRATCH(builder->worker, Value, count + edit_count);
    for (uint32_t at = 0; at < count; at++)
        items[at] = node->operands[at];
    while (edit_count > 0)
        replay(builder, edits[--edit_count], items, &count);
    return datum_values(builder->worker, items, count);
}

const Helper sequences_helpers[] = {{"items_of", items_of, {AS_VALUE}}, {0}};
