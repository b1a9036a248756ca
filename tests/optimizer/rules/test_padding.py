"""Pad, taken over by a convolution or a pool."""

import numpy as np
import pytest
from layers import left

IMAGE = "float[N,2,6,6] x"
CONSTANTS = {
    "w": (3, 2, 3, 3),
    "wide": (3, 3, 3, 3),
    "p": [0, 0, 1, 2, 0, 0, 0, 1],
    "crop": [0, 0, -1, 0, 0, 0, 1, 1],
    "channel": [0, 1, 1, 1, 0, 0, 1, 1],
    "last": [1, 2],
    "axes": [-1],
    "zero": 0.0,
    "one": 1.0,
    "lowest": -np.inf,
}
POOL = "kernel_shape = [3, 3]"


@pytest.mark.parametrize(
    ("pad", "reader", "opset"),
    [
        ("Pad(x, p)", "Conv(t, w)", 18),
        ("Pad(x, p, zero)", "Conv<pads = [1, 0, 2, 1], strides = [2, 1]>(t, w)", 11),
        ("Pad<pads = [0, 0, 1, 1, 0, 0, 1, 1]>(x)", "Conv(t, w)", 9),
        ("Pad(x, last, zero, axes)", "Conv(t, w)", 18),
        ("Pad(x, p)", f"AveragePool<{POOL}>(t)", 18),
        ("Pad(x, p)", f"AveragePool<{POOL}, pads = [1, 0, 1, 1], count_include_pad = 1>(t)", 18),
    ],
)
def test_pad_goes(pad, reader, opset):
    assert "Pad" not in left(IMAGE, f"t = {pad} y = {reader}", opset, **CONSTANTS)


@pytest.mark.parametrize(
    ("pad", "reader"),
    [
        ("Pad(x, p, one)", "Conv(t, w)"),
        ("Pad(x, crop)", "Conv(t, w)"),
        ("Pad(x, channel)", "Conv(t, wide)"),
        ('Pad<mode = "reflect">(x, p)', "Conv(t, w)"),
        ("Pad(x, p)", 'Conv<auto_pad = "SAME_UPPER">(t, w)'),
        ("Pad(x, p)", f"MaxPool<{POOL}>(t)"),
        ("Pad(x, p)", f"AveragePool<{POOL}, pads = [1, 0, 1, 1]>(t)"),
        ("Pad(x, p)", f"AveragePool<{POOL}, strides = [2, 2], ceil_mode = 1>(t)"),
        ("Pad(x, p)", "AveragePool<kernel_shape = [2, 2]>(t)"),
    ],
)
def test_pad_stays(pad, reader):
    assert "Pad" in left(IMAGE, f"t = {pad} y = {reader}", **CONSTANTS)


@pytest.mark.parametrize("pad", ["t = Pad(x, p, lowest)", "r = Relu(x) t = Pad(r, p)"])
def test_a_pad_stays_before_a_maximum_that_may_meet_nan(pad):
    assert "Pad" in left(IMAGE, f"{pad} y = MaxPool<{POOL}>(t)", **CONSTANTS)


@pytest.mark.parametrize(("dtype", "joins"), [("uint8", True), ("int8", False)])
def test_a_pad_that_never_wins_joins_a_maximum_of_integers(dtype, joins):
    remaining = left(f"{dtype}[N,2,6,6] x", f"t = Pad(x, p) y = MaxPool<{POOL}>(t)", **CONSTANTS)
    assert (remaining == "MaxPool") == joins


def test_a_pad_stays_before_a_pool_of_an_image_that_may_be_empty():
    body = f"t = Pad(x, p) y = AveragePool<{POOL}>(t)"
    assert "Pad" in left("float[N,2,H,6] x", body, **CONSTANTS)
