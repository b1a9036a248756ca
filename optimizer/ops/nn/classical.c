/* Ops of classical machine learning, as far as converters put shape work behind them. Their rows
 * only let shapes through: none is evaluated. */
#include "optimizer/ops/infer/shapes.h"

#define CLASSICAL "ai.onnx.ml"

static void infer_labels(const Inference *inference)
{
    const Call *call = inference->call;
    Dtype dtype = call_attribute(call, "values_floats")    ? DTYPE_FLOAT
                  : call_attribute(call, "values_int64s")  ? DTYPE_INT64
                  : call_attribute(call, "values_strings") ? DTYPE_STRING
                                                           : DTYPE_UNKNOWN;
    output_like(inference, 0, dtype, inference->inputs[0]);
}

static void infer_scaled(const Inference *inference)
{
    output_like(inference, 0, DTYPE_FLOAT, inference->inputs[0]);
}

/* Runtimes differ on what a vector of features gives. */
static void infer_regression(const Inference *inference)
{
    const Type *features = inference->inputs[0];
    int64_t targets = call_int(inference->call, "n_targets");
    if (features->rank == 2 && features->dtype == DTYPE_FLOAT && targets > 0)
        OUTPUT_DIMS(inference, 0, DTYPE_FLOAT, dim_at(features, 0), dim_of(targets));
}

static const AttributeSpec label_attributes[] = {
    {"default_float", ATTRIBUTE_FLOAT},    {"default_int64", ATTRIBUTE_INT},
    {"default_string", ATTRIBUTE_STRING},  {"keys_floats", ATTRIBUTE_FLOATS},
    {"keys_int64s", ATTRIBUTE_INTS},       {"keys_strings", ATTRIBUTE_STRINGS},
    {"values_floats", ATTRIBUTE_FLOATS},   {"values_int64s", ATTRIBUTE_INTS},
    {"values_strings", ATTRIBUTE_STRINGS}, {0},
};

static const AttributeSpec tree_attributes[] = {
    {"aggregate_function", ATTRIBUTE_STRING},
    {"base_values", ATTRIBUTE_FLOATS},
    {"n_targets", INT_OR(0)},
    {"nodes_falsenodeids", ATTRIBUTE_INTS},
    {"nodes_featureids", ATTRIBUTE_INTS},
    {"nodes_hitrates", ATTRIBUTE_FLOATS},
    {"nodes_missing_value_tracks_true", ATTRIBUTE_INTS},
    {"nodes_modes", ATTRIBUTE_STRINGS},
    {"nodes_nodeids", ATTRIBUTE_INTS},
    {"nodes_treeids", ATTRIBUTE_INTS},
    {"nodes_truenodeids", ATTRIBUTE_INTS},
    {"nodes_values", ATTRIBUTE_FLOATS},
    {"post_transform", ATTRIBUTE_STRING},
    {"target_ids", ATTRIBUTE_INTS},
    {"target_nodeids", ATTRIBUTE_INTS},
    {"target_treeids", ATTRIBUTE_INTS},
    {"target_weights", ATTRIBUTE_FLOATS},
    {0},
};

static const Op ops[] = {
    {"LabelEncoder", CLASSICAL, 2, 1, 1, 1, OP_JUMPS, label_attributes, infer_labels},
    {"Scaler", CLASSICAL, 1, 1, 1, 1, 0,
     ATTRIBUTES({"offset", ATTRIBUTE_FLOATS}, {"scale", ATTRIBUTE_FLOATS}), infer_scaled},
    {"TreeEnsembleRegressor", CLASSICAL, 1, 1, 1, 1, 0, tree_attributes, infer_regression},
};

const OpFamily classical_ops = {ops, COUNT_OF(ops)};
