/* What the summary says of a choice: counts by reason, each with its first few examples. */
#include "optimizer/passes/precision/choice.h"

enum { MOST_EXAMPLES = 3 };

static void add(Worker *worker, Tally *tally, Str name)
{
    if (++tally->count > MOST_EXAMPLES + 1)
        return;
    const char *example = tally->count > MOST_EXAMPLES ? "..."
                          : name.size > 0 ? str_format(worker, "'%s'", str_shown(worker, name)).at
                                          : "one without a name";
    tally->examples =
        tally->count == 1 ? example : str_format(worker, "%s, %s", tally->examples, example).at;
}

/* Its example is the first node that has a name. */
static void add_node(Worker *worker, const Graph *graph, Tally *tally, const Node *node)
{
    Str name = graph_value_name(graph, node);
    tally->count++;
    if (!tally->examples && name.size > 0)
        tally->examples = str_format(worker, "%s '%s'", str_shown(worker, node->call->record.type),
                                     str_shown(worker, name))
                              .at;
}

/* Counts each constant that does not fit at its first reader that leaves it as it is. */
static void add_constants(Worker *worker, const Choice *choice, Conversion *conversion,
                          Value reader, bool *is_counted)
{
    const Graph *graph = conversion->graph;
    const Node *node = &graph->nodes[reader];
    for (uint32_t position = 0; position < node->operand_count; position++) {
        Value operand = node->operands[position];
        if (operand == NO_VALUE || is_counted[operand] ||
            converts_operand(choice, reader, position))
            continue;
        const Node *constant = &graph->nodes[operand];
        Reason reason = conversion->findings[operand].value;
        is_counted[operand] = true;
        if (constant->kind == NODE_CONSTANT && constant->type->dtype == conversion->from &&
            (reason == REASON_TOO_LARGE || reason == REASON_TOO_SMALL))
            add(worker, &conversion->constants_left[reason], graph_value_name(graph, constant));
    }
}

static void add_interface(Worker *worker, const Choice *choice, Conversion *conversion)
{
    const Graph *graph = conversion->graph;
    const Scope *main = graph->scopes;
    for (uint32_t position = 0; position < main->record->input_count; position++) {
        Value value = main->parameters[position];
        if (value != NO_VALUE && element_dtype(graph->nodes[value].type) == conversion->from &&
            !converts_value(choice, value) &&
            (conversion->converts_interface || main->defaults[position]))
            add(worker,
                conversion->converts_interface ? &conversion->interface_left
                                               : &conversion->defaults_left,
                main->record->inputs[position].name);
    }
    const Value *results = graph->nodes[main->results].operands;
    for (uint32_t position = 0; position < main->record->output_count; position++)
        if (conversion->converts_interface && !converts_result(choice, 0, position) &&
            element_dtype(graph->nodes[results[position]].type) == conversion->from)
            add(worker, &conversion->interface_left, main->record->outputs[position].name);
}

void tally_choice(Worker *worker, const Choice *choice, Conversion *conversion)
{
    const Graph *graph = conversion->graph;
    bool *is_counted = BLOCK(worker, bool, graph->count);
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        if (node->uses > 0)
            add_constants(worker, choice, conversion, value, is_counted);
        if (!computes_floats(choice, value))
            continue;
        Reason reason = reason_to_stay(choice, value);
        if (reason)
            add_node(worker, graph, &conversion->nodes_left[reason], node);
        else
            conversion->nodes_converted++;
    }
    block_free(is_counted);
    add_interface(worker, choice, conversion);
}
