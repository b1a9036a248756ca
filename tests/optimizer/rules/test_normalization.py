"""Normalizations in the spellings that exporters use."""

import numpy as np
import pytest
from layers import left, model_of

from harness import assert_same_function, ops, optimize

X = "float[N,3,8] x"
CONSTANTS = {"axes": [-1], "two": 2.0, "one": 1.0, "power": -0.5, "e": 1e-3, "g": (8,), "b": (8,)}
CENTER = "m = ReduceMean(x, axes) d = Sub(x, m)"
AFFINE = "s = Mul(g, n) y = Add(s, b)"
DIVISIONS = [
    "q = Pow(d, two) v = ReduceMean(q, axes) t = Add(v, e) r = Sqrt(t) n = Div(d, r)",
    "q = Mul(d, d) v = ReduceMean(q, axes) t = Add(e, v) r = Sqrt(t) i = Div(one, r) n = Mul(d, i)",
    "q = Mul(d, d) v = ReduceMean(q, axes) t = Add(v, e) i = Pow(t, power) n = Mul(i, d)",
]


@pytest.mark.parametrize("division", DIVISIONS)
def test_layer_norm(division):
    assert left(X, f"{CENTER} {division} {AFFINE}", **CONSTANTS) == "LayerNormalization"


@pytest.mark.parametrize("division", DIVISIONS)
def test_rms_norm(division):
    body = f"d = Identity(x) {division} y = Mul(n, g)"
    assert left(X, body, 23, **CONSTANTS) == "RMSNormalization"
    assert "ReduceMean" in left(X, body, 22, **CONSTANTS)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"axes": [1, 2], "g": (3, 8), "b": (1, 3, 8)}, "LayerNormalization"),
        ({"g": (), "b": (1, 1, 8)}, "LayerNormalization"),
        ({"g": (3, 1)}, "Add LayerNormalization Mul"),
        ({"b": (3, 8)}, "Add LayerNormalization"),
        ({"axes": [1]}, "Add Add Div Mul Pow ReduceMean ReduceMean Sqrt Sub"),
        ({"e": (3, 1)}, "Add Add Div Mul Pow ReduceMean ReduceMean Sqrt Sub"),
    ],
)
def test_axes_and_broadcasts(change, expected):
    assert left(X, f"{CENTER} {DIVISIONS[0]} {AFFINE}", **CONSTANTS | change) == expected


@pytest.mark.parametrize(
    ("inputs", "axes", "fuses"),
    [
        ("float[N,3,T] x", [2], True),
        ("float[N,3,H,4] x", [-1, 2], True),
        ("float[N,3,H,W] x", [3], False),
        ("float[N,C,T] x", [2], False),
        ("double[N,3,T] x", [2], False),
    ],
)
def test_instance_norm(inputs, axes, fuses):
    body = f"{CENTER} {DIVISIONS[0]} y = Neg(n)"
    found = left(inputs, body, **CONSTANTS | {"axes": axes})
    assert (found == "InstanceNormalization Neg") == fuses


def test_a_scale_and_bias_may_be_inputs():
    body = f"{CENTER} {DIVISIONS[0]} s = Mul(n, gain) y = Add(s, bias)"
    assert left(f"{X}, float[8] gain, float[8] bias", body, **CONSTANTS) == "LayerNormalization"


def test_half_precision_needs_no_casts():
    body = f"d = Cast<to = 1>(x) {DIVISIONS[0]} h = Cast<to = 10>(n) y = Mul(g, h)"
    wide = {"two": np.float32(2), "e": np.float32(1e-3)}
    assert left("float16[N,3,8] x", body, 23, **CONSTANTS | wide) == "RMSNormalization"


@pytest.mark.parametrize(
    ("opset", "channels", "options", "fused"),
    [
        (21, 6, ["--enable", "fuse_group_norm"], True),
        (21, 6, [], False),
        (20, 6, ["--enable", "fuse_group_norm"], False),
        (21, 3, ["--enable", "fuse_group_norm"], False),
    ],
)
def test_group_norm_is_made_on_request(opset, channels, options, fused):
    body = """t = Reshape(x, groups) u = InstanceNormalization(t, ones, zeros) back = Shape(x)
              n = Reshape(u, back) s = Mul(n, g) y = Add(s, b)"""
    constants = {"groups": [0, 2, -1], "ones": np.ones(2), "zeros": np.zeros(2)}
    constants |= {"g": (channels, 1, 1), "b": (channels, 1, 1)}
    before = model_of(f"float[N,{channels},2,2] x", body, opset, **constants)
    after = optimize(before, *options)
    assert (ops(after) == {"GroupNormalization": 1}) == fused
    assert_same_function(before, after, rtol=2e-4, atol=2e-4)
