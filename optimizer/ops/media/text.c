/* Ops on strings. */
#include "optimizer/ops/infer/broadcast.h"
#include "optimizer/ops/infer/shapes.h"

static void infer_concat(const Inference *inference)
{
    output_type(inference, 0,
                broadcast_types(inference->worker, DTYPE_STRING, inference->inputs, 2));
}

static void infer_match(const Inference *inference)
{
    output_like(inference, 0, DTYPE_BOOL, inference->inputs[0]);
}

static void infer_split(const Inference *inference)
{
    Shape pieces = shape_of(inference->inputs[0]);
    output_tensor(inference, 1, DTYPE_INT64, &pieces);
    shape_push(&pieces, DIM_UNKNOWN);
    output_tensor(inference, 0, DTYPE_STRING, &pieces);
}

static void infer_normalizer(const Inference *inference)
{
    Shape kept = shape_of(inference->inputs[0]);
    shape_set(&kept, -1, DIM_UNKNOWN);
    output_tensor(inference, 0, DTYPE_STRING, &kept);
}

static void infer_vectorizer(const Inference *inference)
{
    Ints indexes = call_ints(inference->call, "ngram_indexes");
    Dim last = indexes.count ? dim_of(0) : DIM_UNKNOWN;
    for (uint32_t at = 0; at < indexes.count; at++)
        last = dim_max(inference->worker, last, dim_of(indexes.at[at]));
    Shape counts = shape_of(inference->inputs[0]);
    if (counts.rank == 0)
        counts.rank = UNKNOWN_RANK;
    shape_set(&counts, -1, dim_add(inference->worker, last, dim_of(1)));
    output_tensor(inference, 0, DTYPE_FLOAT, &counts);
}

static const AttributeSpec normalizer_attributes[] = {
    {"case_change_action", STRING_OR("NONE")},
    {"is_case_sensitive", INT_OR(0)},
    {"locale", ATTRIBUTE_STRING},
    {"stopwords", ATTRIBUTE_STRINGS},
    {0},
};

static const AttributeSpec vectorizer_attributes[] = {
    {"max_gram_length", ATTRIBUTE_INT}, {"max_skip_count", ATTRIBUTE_INT},
    {"min_gram_length", ATTRIBUTE_INT}, {"mode", ATTRIBUTE_STRING},
    {"ngram_counts", ATTRIBUTE_INTS},   {"ngram_indexes", ATTRIBUTE_INTS},
    {"pool_int64s", ATTRIBUTE_INTS},    {"pool_strings", ATTRIBUTE_STRINGS},
    {"weights", ATTRIBUTE_FLOATS},      {0},
};

static const Op ops[] = {
    {"StringConcat", NULL, 20, 2, 2, 1, 0, NULL, infer_concat},
    {"RegexFullMatch", NULL, 20, 1, 1, 1, 0, ATTRIBUTES({"pattern", ATTRIBUTE_STRING}),
     infer_match},
    {"StringSplit", NULL, 20, 1, 1, 2, 0,
     ATTRIBUTES({"delimiter", ATTRIBUTE_STRING}, {"maxsplit", ATTRIBUTE_INT}), infer_split},
    {"StringNormalizer", NULL, 10, 1, 1, 1, 0, normalizer_attributes, infer_normalizer},
    {"TfIdfVectorizer", NULL, 9, 1, 1, 1, 0, vectorizer_attributes, infer_vectorizer},
};

const OpFamily text_ops = {ops, COUNT_OF(ops)};
