"""Elementwise ops fold to what ONNX Runtime computes, special values included."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import harness

REALS = [-np.inf, -300, -2.5, -1.5, -1, -0.5, -0.0, 0, 1e-3, 0.5, 1, 2, 3.5, 70, np.inf, np.nan]


def samples(dtype):
    if np.dtype(dtype).kind == "f":
        return np.array(REALS, dtype)
    if dtype is bool:
        return np.array([False, True])
    limits = np.iinfo(dtype)
    numbers = [limits.min, -7, -1, 0, 1, 3, 7, limits.max - 2, limits.max]
    return np.array([number for number in numbers if number >= limits.min], dtype)


def on_constants(op, *operands, opset=22, **attributes):
    names = ["" if operand is None else f"c{i}" for i, operand in enumerate(operands)]
    tensors = [
        numpy_helper.from_array(np.asarray(operand), name)
        for operand, name in zip(operands, names, strict=True)
        if name
    ]
    node = helper.make_node(op, names, ["y"], **attributes)
    graph = helper.make_graph([node], "g", [], [helper.make_empty_tensor_value_info("y")], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return onnx.shape_inference.infer_shapes(model)


def assert_folds(model, **tolerance):
    folded = harness.optimize(model)
    assert not harness.ops(folded)
    harness.assert_same_function(model, folded, {}, **tolerance)


def assert_stays(model):
    assert harness.ops(harness.optimize(model)) == harness.ops(model)


@pytest.mark.parametrize(
    "op",
    [
        "Abs",
        "Acos",
        "Acosh",
        "Asin",
        "Asinh",
        "Atan",
        "Atanh",
        "Ceil",
        "Celu",
        "Cos",
        "Cosh",
        "Elu",
        "Erf",
        "Exp",
        "Floor",
        "Gelu",
        "HardSigmoid",
        "HardSwish",
        "IsInf",
        "IsNaN",
        "LeakyRelu",
        "Log",
        "Mish",
        "Neg",
        "Reciprocal",
        "Relu",
        "Round",
        "Selu",
        "Shrink",
        "Sigmoid",
        "Sign",
        "Sin",
        "Sinh",
        "Softplus",
        "Softsign",
        "Sqrt",
        "Tan",
        "Tanh",
        "ThresholdedRelu",
        "Clip",
    ],
)
def test_function_of_one_float(op):
    assert_folds(on_constants(op, samples(np.float32), opset=20))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Celu", {"alpha": 2.0}),
        ("Gelu", {"approximate": "tanh"}),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.1}),
        ("IsInf", {"detect_negative": 0}),
        ("Selu", {"alpha": 2.0, "gamma": 3.0}),
        ("Shrink", {"bias": 0.25, "lambd": 1.0}),
    ],
)
def test_attributes(op, attributes):
    assert_folds(on_constants(op, samples(np.float32), opset=20, **attributes))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int32, np.int64])
@pytest.mark.parametrize(
    "op", ["Add", "Sub", "Mul", "Min", "Max", "Equal", "Less", "GreaterOrEqual"]
)
def test_every_pair_to_the_bit(op, dtype):
    numbers = samples(dtype)
    assert_folds(on_constants(op, numbers[:, None], numbers), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [("Div", {}), ("Pow", {}), ("Mod", {"fmod": 1}), ("Sum", {}), ("Mean", {})],
)
def test_every_pair_of_floats(op, attributes):
    numbers = samples(np.float32)
    assert_folds(on_constants(op, numbers[:, None], numbers, **attributes))


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
@pytest.mark.parametrize("op", ["Div", "Mod", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Greater"])
def test_every_pair_of_integers(op, dtype):
    numbers = samples(dtype)
    assert_folds(on_constants(op, numbers[:, None], numbers[(numbers > 0) | (numbers < -1)]))


@pytest.mark.parametrize("op", ["And", "Or", "Xor", "Equal"])
def test_every_pair_of_bools(op):
    assert_folds(on_constants(op, samples(bool)[:, None], samples(bool)))


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
@pytest.mark.parametrize("op", ["Abs", "Neg", "Sign", "BitwiseNot"])
def test_function_of_one_integer(op, dtype):
    assert_folds(on_constants(op, samples(dtype)))


@pytest.mark.parametrize("bounds", [(-1, 2), (2, -1), (None, 2), (-1, None)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64])
def test_clip(dtype, bounds):
    limits = [None if bound is None else dtype(bound) for bound in bounds]
    assert_folds(on_constants("Clip", samples(dtype), *limits))


@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_shift(direction):
    amounts = np.array([[0], [1], [63]], np.uint64)
    assert_folds(on_constants("BitShift", samples(np.uint64), amounts, direction=direction))


def test_where_broadcasts_all_three():
    numbers = samples(np.float32)
    assert_folds(on_constants("Where", samples(bool)[:, None, None], numbers[:3, None], numbers))


@pytest.mark.parametrize("source", [bool, np.int8, np.int64, np.uint64])
@pytest.mark.parametrize("target", [bool, np.uint8, np.int32, np.float16, np.float32, np.float64])
def test_cast_of_integers(source, target):
    to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
    assert_folds(on_constants("Cast", samples(source), to=to), rtol=0, atol=0)


@pytest.mark.parametrize("target", [bool, np.float16, np.float64])
def test_cast_of_floats(target):
    numbers = np.array([*REALS, 65519, 65520, 1e-7, 2.9e-8, 1 + 2**-11], np.float32)
    to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
    assert_folds(on_constants("Cast", numbers, to=to), rtol=0, atol=0)


def test_cast_truncates():
    numbers = np.array([-128.9, -0.9, 0.9, 127.9], np.float32)
    assert_folds(on_constants("Cast", numbers, to=onnx.TensorProto.INT8))


@pytest.mark.parametrize("number", [np.nan, np.inf, 2.0**31, -(2.0**32)])
def test_cast_out_of_range_stays(number):
    assert_stays(on_constants("Cast", np.float32(number), to=onnx.TensorProto.INT32))


@pytest.mark.parametrize(
    ("op", "a", "b"),
    [("Div", 1, 0), ("Mod", 1, 0), ("Div", -(2**63), -1), ("Pow", 3, 39), ("Pow", 2, -1)],
)
def test_integer_result_that_traps_or_rounds_stays(op, a, b):
    assert_stays(on_constants(op, np.int64(a), np.int64(b)))


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        ("m = Mul(n, two) y = Div(m, two)", {}),
        ("m = Neg(n) y = Abs(m)", {}),
        ("e = Equal(n, minus) y = Where(e, two, n)", {}),
        ("m = Add(n, two) g = Greater(m, n) y = Where(g, n, two)", {}),
        ("m = Cast<to = 6>(n) y = Cast<to = 7>(m)", {}),
        ("y = Max(n, minus)", {}),
        ("e = Equal(n, two) y = Where(e, minus, n)", {"Equal": 1, "Where": 1}),
        ("m = Cast<to = 3>(n) y = Cast<to = 7>(m)", {"Cast": 2}),
        ("m = Sub(two, n) d = Div(m, two) y = Add(d, n)", {"Sub": 1, "Div": 1, "Add": 1}),
    ],
)
def test_symbolic_elements(steps, left):
    text = f"""g (float[N] x) => (int64[1] z) <int64 two = {{2}}, int64 minus = {{-1}}> {{
        n = Shape(x) {steps} z = Identity(y) }}"""
    assert harness.optimized_ops(text) == {"Shape": 1, **left}
