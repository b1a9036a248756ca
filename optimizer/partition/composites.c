/* Makes a function of each composite. Those whose bodies do the same share one, which has the names
 * of the first. A body is known by a list of words that spells its calls and how they are wired. */
#include "optimizer/partition/domains.h"
#include "optimizer/partition/outline.h"

enum { OPS_IN_FUSED_NAME = 6 };

/* What an operand is. Two more words say which. */
typedef enum Source { OMITTED, CONSTANT, PARAMETER, INNER } Source;

/* What a value is to the composite at hand. */
typedef struct Role {
    uint32_t composite; /* 1 + its index; under any other, the value has no role yet */
    Source source;
    uint32_t position;
} Role;

/* An entry of either table: a body by its words, or a family of functions by its name. */
typedef struct Known {
    Str key;
    const OpRecord *op; /* of a body */
    uint32_t serial;    /* of a family: the functions named so far */
} Known;

typedef struct Sharing {
    Outliner *outliner;
    Role *roles;
    Table *bodies, *families;
    LIST(uintptr_t) words;
    LIST(Value) inputs;
} Sharing;

static bool has_key(const void *key, Entry entry)
{
    return str_equal(*(const Str *)key, ((const Known *)entry_pointer(entry))->key);
}

static Known *known_by(Worker *worker, Table *table, Str key)
{
    uint64_t hash = hash_bytes64(key.at, key.size, 0);
    Entry entry = table_find(table, hash, has_key, &key);
    if (!entry) {
        Known *known = NEW(worker, Known, 1);
        known->key = (Str){lasting_copy(worker, key.at, key.size, 1), key.size};
        entry = table_add(worker, table, hash, has_key, &key, (Entry)known);
    }
    return (Known *)entry_pointer(entry);
}

static void add_word(Sharing *sharing, uintptr_t word)
{
    LIST_PUSH(sharing->outliner->worker, sharing->words, word);
}

static void spell_operand(Sharing *sharing, uint32_t composite, Value value)
{
    if (value == NO_VALUE) {
        add_word(sharing, OMITTED);
        return;
    }
    const Graph *graph = sharing->outliner->graph;
    const Node *node = &graph->nodes[value];
    Role *role = &sharing->roles[producer_of(graph, value)];
    if (role->composite != composite || role->source != INNER)
        role = &sharing->roles[value];
    if (role->composite != composite) {
        *role = (Role){composite, node->origin ? PARAMETER : CONSTANT, sharing->inputs.count};
        if (node->origin)
            LIST_PUSH(sharing->outliner->worker, sharing->inputs, value);
    }
    add_word(sharing, role->source);
    add_word(sharing, role->source == CONSTANT ? (uintptr_t)node->constant : role->position);
    if (role->source == INNER && node->kind == NODE_OUTPUT)
        add_word(sharing, node->position);
}

/* Fills in `words` and `inputs`. Calls and constants are interned, so their addresses will do. */
static void spell_body(Sharing *sharing, uint32_t number, const Composite *composite)
{
    const Graph *graph = sharing->outliner->graph;
    sharing->words.count = sharing->inputs.count = 0;
    add_word(sharing, composite->rule);
    add_word(sharing, composite->calls.count);
    for (uint32_t at = 0; at < composite->constants.count; at++)
        sharing->roles[composite->constants.at[at]] = (Role){number, CONSTANT};
    for (uint32_t index = 0; index < composite->calls.count; index++) {
        Value call = composite->calls.at[index];
        const Node *node = &graph->nodes[call];
        add_word(sharing, (uintptr_t)node->call);
        add_word(sharing, node->operand_count);
        for (uint32_t at = 0; at < node->operand_count; at++)
            spell_operand(sharing, number, node->operands[at]);
        for (uint32_t at = 0; at < node->call->output_count; at++)
            add_word(sharing, node_outputs(record_of(graph, call))[at].size > 0);
        sharing->roles[call] = (Role){number, INNER, index};
    }
    spell_operand(sharing, number, composite->root);
}

/* The root, or each output of a root that has several. */
static ValueSpan results_of(Worker *worker, const Claims *claims, const Composite *composite)
{
    const Node *root = &claims->graph->nodes[composite->root];
    if (root->kind == NODE_OUTPUT || root->call->output_count == 1)
        return (ValueSpan){lasting_copy(worker, &composite->root, 1, sizeof(Value)), 1};
    const uint32_t *first = &claims->readers.first[composite->root];
    Value *outputs = NEW(worker, Value, root->call->output_count);
    for (uint32_t at = first[0]; at < first[1]; at++)
        outputs[claims->graph->nodes[claims->readers.at[at]].position] = claims->readers.at[at];
    uint32_t count = 0;
    for (uint32_t at = 0; at < root->call->output_count; at++)
        if (outputs[at]) /* no output is value 0, since its call comes before it */
            outputs[count++] = outputs[at];
    return (ValueSpan){outputs, count};
}

static Str family_name(const Outliner *outliner, const Composite *composite)
{
    if (composite->rule != FUSION_GROUP) {
        Str name = rule_facts(outliner->rules->composites[composite->rule])->name;
        return str_format(outliner->worker, "%.*s", (int)name.size, name.at);
    }
    Str name = STR("fused");
    for (uint32_t at = 0; at < composite->calls.count && at < OPS_IN_FUSED_NAME; at++)
        name = str_format(outliner->worker, "%s_%s", name.at,
                          outliner->graph->nodes[composite->calls.at[at]].call->op->name);
    return name;
}

/* Overloads would keep the one name, but ONNX Runtime confuses them in nested calls. */
static const OpRecord *name_function(const Sharing *sharing, const Composite *composite)
{
    const Outliner *outliner = sharing->outliner;
    Worker *worker = outliner->worker;
    Str name = family_name(outliner, composite);
    Known *family = known_by(worker, sharing->families, name);
    OpRecord *op = NEW(worker, OpRecord, 1);
    op->domain = composite->rule == FUSION_GROUP ? STR(FUSED_DOMAIN) : STR(COMPOSITE_DOMAIN);
    op->type = name;
    do {
        uint32_t serial = family->serial++;
        if (serial > 0)
            op->type = str_format(worker, "%s__%u", name.at, serial);
    } while (function_called(outliner->existing, op));
    return op;
}

static GraphRecord body_of(const Outliner *outliner, const Composite *composite)
{
    NodeRecord *nodes =
        NEW(outliner->worker, NodeRecord, composite->constants.count + composite->calls.count);
    GraphRecord body = {.nodes = nodes};
    for (uint32_t at = 0; at < composite->constants.count; at++)
        nodes[body.node_count++] =
            constant_node(outliner->worker, outliner->graph, composite->constants.at[at]);
    for (uint32_t at = 0; at < composite->calls.count; at++)
        nodes[body.node_count++] = *record_of(outliner->graph, composite->calls.at[at]);
    return body;
}

/* Returns whether it needed a function of its own. */
static bool outline_composite(Sharing *sharing, const Claims *claims, uint32_t index)
{
    Outliner *outliner = sharing->outliner;
    Worker *worker = outliner->worker;
    const Graph *graph = outliner->graph;
    Composite *composite = &claims->composites.at[index];
    spell_body(sharing, index + 1, composite);
    composite->inputs =
        (ValueSpan){lasting_copy(worker, sharing->inputs.at, sharing->inputs.count, sizeof(Value)),
                    sharing->inputs.count};
    composite->call =
        node_between(worker, graph, composite->inputs, results_of(worker, claims, composite));
    composite->call.name = record_of(graph, producer_of(graph, composite->root))->name;
    for (uint32_t at = 0; at < composite->constants.count; at++)
        outliner->embedded[composite->constants.at[at]] = true;

    Str words = {(const char *)sharing->words.at, sharing->words.count * sizeof(uintptr_t)};
    Known *body = known_by(worker, sharing->bodies, words);
    bool is_new = !body->op;
    if (is_new)
        body->op = name_function(sharing, composite);
    composite->call.op = body->op;
    if (is_new)
        outliner_add(outliner, &composite->call, body_of(outliner, composite));
    return is_new;
}

void outline_composites(Outliner *outliner, Claims *claims, regraft_partition_report *report)
{
    Worker *worker = outliner->worker;
    const Graph *graph = outliner->graph;
    const RuleSet *rules = outliner->rules;
    regraft_composite_summary *summaries =
        NEW(worker, regraft_composite_summary, rules->composite_count);
    for (uint32_t rule = 0; rule < rules->composite_count; rule++)
        summaries[rule].name = str_shown(worker, rule_facts(rules->composites[rule])->name);
    report->composites = summaries;
    report->composite_count = rules->composite_count;

    Sharing sharing = {outliner, BLOCK(worker, Role, graph->count),
                       table_new(worker, claims->composites.count),
                       table_new(worker, rules->composite_count)};
    for (Value value = 0; value < graph->count; value++) {
        uint32_t index = claims->taken_by[value] - 1;
        if (!claims->taken_by[value] ||
            value != producer_of(graph, claims->composites.at[index].root))
            continue;
        bool is_new = outline_composite(&sharing, claims, index);
        uint32_t rule = claims->composites.at[index].rule;
        if (rule == FUSION_GROUP) {
            report->fusion_groups++;
        } else {
            summaries[rule].calls++;
            summaries[rule].functions += is_new;
        }
    }
    block_free(sharing.roles);
}
