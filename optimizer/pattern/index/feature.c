#include "optimizer/pattern/index/feature.h"

uint64_t answer_for(Datum datum)
{
    if (datum.kind == DATUM_TEXT)
        return hash_bytes64(datum.characters, datum.count, 0) >> 1;
    if (datum.kind == DATUM_LIST && datum.count > 0)
        return answer_for(datum.items[0]);
    if (datum.kind == DATUM_BOOL)
        datum = datum_int(datum.truth);
    if (datum.kind != DATUM_REAL && (datum.kind != DATUM_INT || !dim_is_number(dim_in(datum))))
        return datum.kind == DATUM_VALUE ? ANY_ANSWER : NO_ANSWER;
    float number = (float)(datum.kind == DATUM_REAL ? datum.real : (double)datum.number) + 0.0F;
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static uint64_t first_element(const Node *node)
{
    const Constant *constant = node_constant(node);
    if (!constant || constant->tensor.size == 0)
        return NO_ANSWER;
    const Tensor *tensor = &constant->tensor;
    bool rounds_literals = dtype_is_float(tensor->dtype) && dtype_size(tensor->dtype) < 4;
    if (!node->type->constant || rounds_literals)
        return ANY_ANSWER;
    return answer_for(datum_element(tensor, 0));
}

static uint64_t dim_answer(const Type *type, int32_t axis)
{
    if (type->rank < 0 || axis < -type->rank || axis >= type->rank)
        return NO_ANSWER;
    return answer_for(datum_dim(type->dims[axis < 0 ? axis + type->rank : axis]));
}

uint64_t rare_feature_answer(Builder *builder, const Feature *feature, Value value)
{
    const Node *node = &builder->graph->nodes[value], *call = node_producer(builder, node);
    switch (feature->kind) {
    case FEATURE_NUMBER:
        return first_element(node);
    case FEATURE_INPUT:
        return node->kind == NODE_PARAMETER && node->scope == 0
                   ? answer_for(
                         datum_text(builder->graph->scopes->record->inputs[node->position].name))
                   : NO_ANSWER;
    case FEATURE_ATTRIBUTE: {
        if (!call)
            return NO_ANSWER;
        Builder drafts = *builder; /* a tensor comes as a draft, which is not wanted */
        return answer_for(datum_attribute(&drafts, call, str_of(feature->name)));
    }
    case FEATURE_OPSET:
        return answer_if(opsets_version(builder_dialect(builder)->opsets, STR("")) >=
                         feature->number);
    case FEATURE_DTYPE:
        return answer_for(datum_int(node->type->dtype));
    case FEATURE_RANK:
        return answer_for(datum_int(node->type->rank));
    default:
        return dim_answer(node->type, feature->number);
    }
}
