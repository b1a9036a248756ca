"""The rules of cast.rules."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import harness

NUMBERS = np.array([0, 1, -1, 2.7, -100.3, 1 + 2**-20, 300, 2049])


def casts_left(*dtypes, options=()):
    codes = [TensorProto.DataType.Value(dtype.upper()) for dtype in dtypes]
    steps = " ".join(f"v{i + 1} = Cast<to = {to}>(v{i})" for i, to in enumerate(codes[1:]))
    text = f"g ({dtypes[0]}[8] v0) => ({dtypes[-1]}[8] v{len(dtypes) - 1}) {{ {steps} }}"
    numbers = NUMBERS if dtypes[0].startswith(("float", "double")) else NUMBERS.astype(np.int64)
    feeds = {"v0": numbers.astype(helper.tensor_dtype_to_np_dtype(codes[0]))}
    return harness.optimized_ops(text, *options, feeds=feeds)["Cast"]


@pytest.mark.parametrize(
    ("chain", "count"),
    [
        ("float float", 0),
        ("float16 float float16", 0),
        ("bool float bool", 0),
        ("int32 int64 float", 1),
        ("uint8 int16 int64", 1),
        ("int64 uint32 int8", 1),
        ("double float float16", 1),
        ("float int32 float", 2),
        ("float float16 float", 2),
        ("float16 bfloat16 float16", 2),
        ("int32 uint32 int64", 2),
        ("int32 float int32", 2),
        ("int16 float16 int16", 2),
        ("int64 bool int64", 2),
        ("int64 int8 bool", 2),
    ],
)
def test_chain(chain, count):
    assert casts_left(*chain.split()) == count


def test_exact_keeps_both_roundings():
    assert casts_left("double", "float", "float16", options=["--exact"]) == 2


@pytest.mark.parametrize(
    ("graph", "ops"),
    [
        ("(float[N] x, int32[1] w) => (int32[N] y) { y = CastLike(x, w) }", "Cast"),
        ("(float[N] x) => (int64[1] y) { a = Cast<to = 6>(x) y = Shape(a) }", "Shape"),
        ("(int64[N] x) => (bool[N] y) { a = Cast<to = 9>(x) y = Not(a) }", "Equal"),
        ("(int64[N] x) => (float[N] y) { a = Cast<to = 1>(x) y = Floor(a) }", "Cast"),
        ("(double[N] x) => (float[N] y) { a = Cast<to = 1>(x) y = Floor(a) }", "Cast Floor"),
        (
            """(float16[N, 3] x) => (float16[3, N] y) {
                a = Cast<to = 1>(x) b = Transpose(a) y = Cast<to = 10>(b) }""",
            "Transpose",
        ),
        (
            """(float[N, 3] x) => (float[3, N] y) {
                a = Cast<to = 10>(x) b = Transpose(a) y = Cast<to = 1>(b) }""",
            "Cast Cast Transpose",
        ),
    ],
)
def test_cast_beside_other_ops(graph, ops):
    assert sorted(harness.optimized_ops(f"g {graph}").elements()) == ops.split()
