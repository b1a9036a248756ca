"""The rules of clamp.rules."""

import numpy as np
import pytest

import harness

FEEDS = {"x": np.array([-np.inf, -9, -1.5, -0.5, 0.5, 3, 9, np.inf, np.nan], np.float32)}
CLAMPS = [
    "Relu({})",
    "Clip({}, m2, m1)",
    "Clip({}, m1, p6)",
    "Clip({}, p1)",
    "Min(p6, {})",
    "Max({}, m1)",
]


def left(steps, shape="9", opset=18):
    text = f"""g (float[9] x) => (float[{shape}] y)
        <float m2 = {{-2}}, float m1 = {{-1}}, float p1 = {{1}}, float p6 = {{6}},
         float[1, 1] boxed = {{6}}, float[9] ramp = {{1, 2, 3, 4, 5, 6, 7, 8, 9}}> {{ {steps} }}"""
    return sorted(harness.optimized_ops(text, feeds=FEEDS, opset=opset).elements())


@pytest.mark.parametrize("inner", CLAMPS)
@pytest.mark.parametrize("outer", CLAMPS)
def test_two_clamps_are_one(inner, outer):
    assert len(left(f"a = {inner.format('x')} y = {outer.format('a')}")) == 1


def test_bounds_as_attributes():
    assert left("a = Clip<min = -2.0, max = 6.0>(x) y = Relu(a)", opset=9) == ["Clip"]


def test_bound_that_adds_an_axis_stays():
    assert left("a = Relu(x) y = Min(a, boxed)", "1, 9") == ["Min", "Relu"]


@pytest.mark.parametrize(
    ("steps", "ops"),
    [
        ("a = HardSigmoid(x) y = Clip(a, m1, p1)", "HardSigmoid"),
        ("a = Exp(x) y = Relu(a)", "Exp"),
        ("a = Exp(x) y = Clip(a, m1)", "Clip Exp"),
        ("a = Relu(x) y = Abs(a)", "Relu"),
        ("a = Max(x, m1) y = Abs(a)", "Abs Max"),
        ("a = Min(x, ramp) y = Min(a, p6)", "Min"),
        ("a = Max(x, ramp) y = Min(a, p6)", "Max Min"),
        ("a = Relu(x) b = Min(a, p6) y = Add(a, b)", "Add Min Relu"),
    ],
)
def test_ranges(steps, ops):
    assert left(steps) == ops.split()


def test_range_of_a_node_that_omits_its_first_operand():
    steps = """go = Less(m2, m1)
        a = Loop("", go, x) <body = b (int64 i, bool c, float[9] v) => (bool stop, float[9] w) {
            stop = Not(c) w = Sin(v) }>
        y = Abs(a)"""
    assert left(steps) == ["Abs", "Loop", "Not", "Sin"]
