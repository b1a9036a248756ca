"""What stays as it is, or unsaid, because later tools do better that way."""

import numpy as np
import onnx
import pytest
from layers import left, model_of

from harness import assert_same_function, ops, optimize, parse

CONSTANTS = {"first": [0], "second": [1], "third": [2], "one": 1}


@pytest.mark.parametrize(
    ("body", "nodes"),
    [
        ("t = Unsqueeze(x, second) y = Unsqueeze(t, third)", 2),
        ("s = Shape(x) n = Gather(s, one) y = Unsqueeze(n, first)", 3),
    ],
)
def test_the_steps_by_which_bert_is_known_stay(body, nodes):
    tokens, data = (model_of(f"{dtype}[N,S] x", body, **CONSTANTS) for dtype in ("int64", "float"))
    assert ops(optimize(tokens)).total() == nodes
    assert ops(optimize(tokens, "--skip", "idioms")).total() == 1
    assert ops(optimize(data)).total() == 1


def residual_layers(count):
    layers = [
        f"p{n} = MatMul(x{n}, w) s{n} = Add(p{n}, x{n}) x{n + 1} = LayerNormalization(s{n}, gain)"
        for n in range(count)
    ]
    return model_of("float[N,S,4] x0", " ".join(layers), outputs=f"x{count}", w=(4, 4), gain=(4,))


def declared_dims(model):
    dims = [value.type.tensor_type.shape.dim for value in model.graph.value_info]
    return {tuple(dim.dim_param or dim.dim_value or None for dim in shape) for shape in dims}


def test_dims_stay_nameless_between_normalized_sums():
    model = residual_layers(2)
    optimized = optimize(model)
    assert_same_function(model, optimized)
    assert declared_dims(optimized) == {(None, None, 4)}
    assert optimize(optimized) == optimized
    assert declared_dims(optimize(model, "--skip", "withhold_dim_names")) == {("N", "S", 4)}
    assert declared_dims(optimize(residual_layers(1))) == {("N", "S", 4)}
    assert declared_dims(optimize(onnx.shape_inference.infer_shapes(model))) == {("N", "S", 4)}


def test_equal_quantized_weights_keep_their_own_constants_and_nodes():
    body = """a = DequantizeLinear(v, s, p) b = DequantizeLinear(w, t, q)
        h = MatMul(x, a) y = MatMul(h, b)"""
    weight, zero = np.arange(256).astype(np.uint8).reshape(16, 16), np.uint8(128)
    model = model_of("float[N,16] x", body, v=weight, w=weight, s=0.01, t=0.01, p=zero, q=zero)
    optimized = optimize(model)
    assert_same_function(model, optimized)
    assert ops(optimized)["DequantizeLinear"] == 2
    assert len(optimized.graph.initializer) == 6


@pytest.mark.parametrize(("targets", "reshapes"), [(1, 0), (2, 1)])
def test_shapes_pass_through_classical_ops(targets, reshapes):
    model = parse(f"""<ir_version: 10, opset_import: ["" : 18, "ai.onnx.ml" : 3]>
        g (float[N,2] x) => (float[M,1] y) <int64[2] column = {{-1, 1}}> {{
            s = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(x)
            t = ai.onnx.ml.TreeEnsembleRegressor<n_targets = {targets}, nodes_treeids = [0, 0, 0],
                nodes_nodeids = [0, 1, 2], nodes_featureids = [1, 0, 0],
                nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.0, 0.0, 0.0],
                nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],
                target_treeids = [0, 0], target_nodeids = [1, 2], target_ids = [0, 0],
                target_weights = [1.0, 2.0]>(s)
            leaf = Cast<to = 7>(t)
            v = ai.onnx.ml.LabelEncoder<keys_int64s = [1, 2], values_floats = [5.0, 7.0]>(leaf)
            y = Reshape(v, column) }}""")
    optimized = optimize(model)
    assert_same_function(model, optimized)
    assert ops(optimized)["Reshape"] == reshapes


@pytest.mark.parametrize(("gate", "products"), [("Erf", 2), ("Sigmoid", 1)])
def test_the_half_of_gelu_stays_out_of_the_next_layer(gate, products):
    body = f"""d = Div(x, root) e = {gate}(d) a = Add(e, one) m = Mul(x, a) h = Mul(m, half)
        y = Conv(h, w)"""
    constants = {"root": 2**0.5, "one": 1.0, "half": 0.5, "w": (2, 3, 1)}
    assert left("float[N,3,4] x", body, 17, special=False, **constants).count("Mul") == products
