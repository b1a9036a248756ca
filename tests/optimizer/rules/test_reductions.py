"""Reductions and their neighbours."""

import pytest
from layers import left

X = "float[N,3,1,4] x"
CONSTANTS = {"a1": [1], "a2": [2], "a3": [-1], "two": 2.0, "three": 3.0}
SOFTMAX = """m = ReduceMax<axes = [1]>(x) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, {})
             y = Div(e, s)"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("t = ReduceSum(x, a2) y = Relu(t)", "Relu"),
        ("y = ReduceSumSquare<axes = [2]>(x)", "ReduceSumSquare"),
        ("t = ReduceSum<keepdims = 0>(x, a1) y = Unsqueeze(t, a1)", "ReduceSum"),
        ("t = ReduceSum<keepdims = 0>(x, a1) y = Unsqueeze(t, a3)", "ReduceSum Unsqueeze"),
        ("t = ReduceMax<axes = [-1]>(x) y = Squeeze(t, a3)", "ReduceMax"),
        ("t = ArgMax<axis = 1, keepdims = 0>(x) y = Unsqueeze(t, a1)", "ArgMax"),
        ("t = ArgMax<axis = 1, keepdims = 0>(x) y = Unsqueeze(t, a3)", "ArgMax Unsqueeze"),
        ("t = GlobalAveragePool(x) y = Flatten(t)", "ReduceMean"),
        ("t = GlobalAveragePool(x) y = Flatten<axis = 0>(t)", "Flatten GlobalAveragePool"),
        ("t = AveragePool<kernel_shape = [1, 1]>(x) y = Relu(t)", "Relu"),
        ("y = AveragePool<kernel_shape = [1, 1], strides = [1, 2]>(x)", "AveragePool"),
        ("t = ReduceSum(x, a1) y = ReduceSum(t, a3)", "ReduceSum"),
        ("t = ReduceSum<keepdims = 0>(x, a1) y = ReduceSum<keepdims = 0>(t, a2)", "ReduceSum"),
        ("t = ReduceSum(x, a1) y = ReduceMean<axes = [3]>(t)", "ReduceMean ReduceSum"),
        ("t = ReduceMax<axes = [1]>(x) y = ReduceMax<axes = [3]>(t)", "ReduceMax ReduceMax"),
        ("t = Mul(x, x) y = ReduceSum(t, a1)", "ReduceSumSquare"),
        ("t = Mul(x, x) y = ReduceSum(t)", "Mul ReduceSum"),
        ("t = Pow(x, two) u = ReduceSum(t, a3) y = Sqrt(u)", "ReduceL2"),
        ("t = Pow(x, three) u = ReduceSum(t, a3) y = Sqrt(u)", "Pow ReduceSum Sqrt"),
        ("t = Abs(x) y = ReduceSum<keepdims = 0>(t, a1)", "ReduceL1"),
        ("t = Exp(x) u = ReduceSum(t, a1) y = Log(u)", "Exp ReduceLogSum"),
        ("t = ReduceSum(x, a1) y = Div(t, three)", "ReduceMean"),
        ("t = ReduceSum(x, a1) y = Div(t, two)", "Div ReduceSum"),
        (SOFTMAX.format("a1"), "Softmax"),
        (SOFTMAX.format("a3"), "Div Exp ReduceMax ReduceSum Sub"),
        ("t = Softmax(x) y = Log(t)", "Log Softmax"),
    ],
)
def test_reductions(body, expected):
    assert left(X, body, 17, **CONSTANTS, enable=["reductions"]) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("t = GlobalAveragePool(x) y = Flatten(t)", "Flatten GlobalAveragePool"),
        ("t = Mul(x, x) y = ReduceSum(t, a1)", "Mul ReduceSum"),
        ("t = Abs(x) y = ReduceSum(t, a1)", "Abs ReduceSum"),
        ("t = ReduceSum(x, a1) y = Log(t)", "Log ReduceSum"),
    ],
)
def test_slower_ops_are_not_made_by_default(body, expected):
    assert left(X, body, 17, **CONSTANTS) == expected


@pytest.mark.parametrize(
    ("op", "expected"), [("ReduceMax", "ReduceMax"), ("ReduceMean", "ReduceMean ReduceMean")]
)
def test_integer_reductions(op, expected):
    assert left("int32[N,3,4] x", f"t = {op}(x, a1) y = {op}(t, a2)", **CONSTANTS) == expected


def test_softmax_along_an_inner_axis_is_made_only_on_request():
    body = "m = ReduceMax(x, a1) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, a1) y = Div(e, s)"
    assert "Softmax" not in left(X, body, special=False, **CONSTANTS)
    assert left(X, body, special=False, enable=["fuse_inner_softmax"], **CONSTANTS) == "Softmax"
