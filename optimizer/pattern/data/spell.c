#include "optimizer/pattern/data/spell.h"

#include <math.h>

#include "optimizer/model/decimal.h"
#include "optimizer/model/declared.h"

enum { MOST_ITEMS = 64, MOST_SOURCE = 120 };

const char *spell_more(Worker *worker, const char *list, const char *item)
{
    return str_format(worker, "%s%s%s", list, *list ? ", " : "", item).at;
}

/* With the fewest digits that tell it from its neighbours. */
static const char *spell_real(Worker *worker, Datum datum)
{
    if (!isfinite(datum.real))
        return isnan(datum.real) ? "nan" : datum.real < 0 ? "-inf" : "inf";
    double number = datum.single ? (float)datum.real : datum.real;
    return decimal_text(NEW(worker, char, DECIMAL_TEXT_SIZE), number, !datum.single).at;
}

static const char *spell_value(const Builder *builder, Value value)
{
    const Node *node = builder_node(builder, value);
    Str name = graph_value_name(builder->graph, node);
    if (name.size > 0)
        return str_shown(builder->worker, name);
    if (node->type->constant)
        return spell_tensor(builder, &node->type->constant->tensor);
    const NodeRecord *record = builder->graph->origins[node->origin].record;
    if (record && record->output_count > 0)
        return str_shown(builder->worker, node_outputs(record)[0]);
    return graph_describe(builder->worker, builder->graph, node);
}

static const char *spell_items(const Builder *builder, Datum list)
{
    const char *text = "";
    for (uint32_t index = 0; index < list.count && index < MOST_ITEMS; index++) {
        Datum item =
            list.kind == DATUM_LIST ? list.items[index] : datum_value(list.operands[index]);
        text = spell_more(builder->worker, text,
                          item.kind == DATUM_LIST ? "[...]" : spell_datum(builder, item));
    }
    return list.count > MOST_ITEMS ? spell_more(builder->worker, text, "...") : text;
}

const char *spell_datum(const Builder *builder, Datum datum)
{
    Worker *worker = builder->worker;
    switch (datum.kind) {
    case DATUM_NONE:
        return "none";
    case DATUM_BOOL:
        return datum.truth ? "true" : "false";
    case DATUM_INT: {
        Str text = dim_text(worker, dim_in(datum));
        return text.at ? str_shown(worker, text) : "?";
    }
    case DATUM_REAL:
        return spell_real(worker, datum);
    case DATUM_TEXT:
        return str_format(worker, "\"%s\"", str_shown(worker, text_in(datum))).at;
    case DATUM_LIST:
    case DATUM_OPERANDS:
        return str_format(worker, "[%s]", spell_items(builder, datum)).at;
    case DATUM_VALUE:
        return spell_value(builder, datum.value);
    default:
        return "?";
    }
}

const char *spell_tensor(const Builder *builder, const Tensor *tensor)
{
    size_t count = tensor_count(tensor);
    Datum items[MOST_ITEMS + 1] = {0};
    for (size_t index = 0; index < count && index < MOST_ITEMS; index++)
        items[index] = datum_element(tensor, index);
    Datum list = datum_list(items, count > MOST_ITEMS ? MOST_ITEMS + 1 : (uint32_t)count);
    return str_format(builder->worker, "%s {%s}",
                      type_shown(builder->worker, type_of_tensor(builder->worker, tensor)),
                      spell_items(builder, list))
        .at;
}

const char *spell_op(Worker *worker, const Call *call)
{
    Str domain = call->record.domain;
    return str_format(worker, "%s%s%s", str_shown(worker, domain), domain.size ? "." : "",
                      str_shown(worker, call->record.type))
        .at;
}

const char *spell_source(Worker *worker, Str text)
{
    char line[MOST_SOURCE];
    size_t size = 0, at = 0;
    for (bool in_comment = false, in_string = false; at < text.size && size < sizeof line; at++) {
        char c = text.at[at];
        in_string ^= c == '"' && !in_comment;
        in_comment = in_comment ? c != '\n' && c != '\r' : c == '#' && !in_string;
        if (!in_comment && (unsigned char)c > ' ')
            line[size++] = c;
        else if (size > 0 && line[size - 1] != ' ')
            line[size++] = ' ';
    }
    return str_format(worker, "%s%s", str_shown(worker, (Str){line, size}),
                      at < text.size ? "..." : "")
        .at;
}
