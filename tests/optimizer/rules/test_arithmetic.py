"""The rules of arithmetic.rules."""

from collections import Counter

import numpy as np
import pytest

import harness

CONSTANTS = """
    float zero = {0}, float one = {1}, float minus = {-1}, float two = {2}, float three = {3},
    float tiny = {1e-9}, float almost = {1.000009}, float huge = {1e30}, float magic = {12582912},
    float[3] row = {1, 2, 4}, float[2, 1] column = {3, 5}, bool yes = {1}, bool no = {0},
    float[2, 1, 1] zeros = {0, 0}"""
SPECIAL = {
    "x": np.array([[1, -2.5, np.nan], [np.inf, 0, 0.3]], np.float32),
    "w": np.array([[0, 4, 1], [2, -np.inf, -7]], np.float32),
}


def left(steps, *options, shape="2, 3"):
    text = f"""g (float[2, 3] x, float[2, 3] w) => (float[{shape}] z) <{CONSTANTS}> {{
        {steps} z = Atan(y) }}"""
    ops = harness.optimized_ops(text, *options, feeds=SPECIAL)
    return sorted(op for op in ops.elements() if op != "Atan")


@pytest.mark.parametrize(
    ("steps", "ops"),
    [
        ("y = Add(zero, x)", ""),
        ("y = Sub(x, zero)", ""),
        ("y = Mul(one, x)", ""),
        ("y = Div(x, one)", ""),
        ("y = Pow(x, one)", ""),
        ("y = Sum(x)", ""),
        ("y = Max(x, x)", ""),
        ("y = Dropout(x)", ""),
        ("y, mask = Dropout(x, zero, no)", ""),
        ("a, mask = Dropout(x) y = Where(mask, a, w)", ""),
        ("a = Neg(x) y = Neg(a)", ""),
        ("a = Neg(x) y = Add(a, w)", "Sub"),
        ("a = Mul(x, minus) y = Sub(w, a)", "Add"),
        ("a = Sub(x, w) y = Neg(a)", "Sub"),
        ("a = Neg(x) b = Neg(w) y = Mul(a, b)", "Mul"),
        ("a = Neg(x) y = Div(a, row)", "Div"),
        ("a = Mul(x, row) y = Neg(a)", "Mul"),
        ("a = Neg(x) y = Abs(a)", "Abs"),
        ("a = Abs(x) y = Pow(a, two)", "Pow"),
        ("a = Floor(x) y = Ceil(a)", "Floor"),
        ("a = Sign(x) y = Sign(a)", "Sign"),
        ("a = Reciprocal(x) y = Mul(a, w)", "Div"),
        ("a = Div(one, x) y = Mul(w, a)", "Div"),
        ("a = Pow(x, minus) y = Div(w, a)", "Mul"),
        ("a = Reciprocal(x) y = Reciprocal(a)", ""),
        ("a = Div(x, w) y = Reciprocal(a)", "Div"),
        ("a = Mul(x, row) y = Div(a, three)", "Mul"),
        ("a = Div(x, three) y = Mul(row, a)", "Div"),
        ("a = Sub(x, row) y = Add(a, three)", "Sub"),
        ("a = Sub(row, x) y = Sub(a, three)", "Sub"),
        ("a = Add(x, row) y = Sub(three, a)", "Sub"),
        ("a = Sub(row, x) y = Sub(three, a)", "Add"),
        ("a = Div(x, three) b = Sub(a, row) y = Div(b, row)", "Div Sub"),
        ("a = Sub(x, row) b = Div(a, three) y = Add(b, two)", "Div Sub"),
    ],
)
def test_fires(steps, ops):
    assert left(steps) == ops.split()


@pytest.mark.parametrize(
    ("steps", "ops"),
    [
        ("y = Add(x, tiny)", "Add"),
        ("y = Mul(x, almost)", "Mul"),
        ("y = Mul(x, zero)", "Mul"),
        ("y = Sub(zero, x)", "Sub"),
        ("y = Div(one, x)", "Div"),
        ("y = Sub(x, x)", "Sub"),
        ("y = Dropout(x, zero, yes)", "Dropout"),
        ("a = Neg(x) y = Sub(a, w)", "Neg Sub"),
        ("a = Neg(x) y = Sin(a)", "Neg Sin"),
        ("a = Abs(x) y = Pow(a, three)", "Abs Pow"),
        ("a = Floor(x) y = Sign(a)", "Floor Sign"),
        ("a = Div(two, x) y = Mul(w, a)", "Div Mul"),
        ("a = Mul(x, row) y = Mul(a, column)", "Mul Mul"),
        ("a = Mul(x, huge) y = Div(a, huge)", "Div Mul"),
        ("a = Sub(x, one) b = Add(a, tiny) y = Log(b)", "Add Log Sub"),
        ("a = Add(x, magic) y = Sub(a, magic)", "Add Sub"),
        ("a = Add(x, two) b = Add(a, three) y = Mul(a, b)", "Add Add Mul"),
    ],
)
def test_near_miss(steps, ops):
    assert left(steps) == ops.split()


def test_zeros_that_broadcast_stay():
    assert left("y = Add(x, zeros)", shape="2, 2, 3") == ["Add"]


def test_exact_keeps_float_zero_and_grouping():
    steps = """a = Add(x, zero) b = Mul(a, three) c = Mul(b, three) d = Mul(c, one)
        e = Relu(d) y = Relu(e)"""
    assert left(steps, "--exact") == ["Add", "Mul", "Mul", "Relu"]


def test_integers_regroup_exactly():
    text = """g (int32[N] x) => (int32[N] y) <int32 zero = {0}, int32 big = {100000}> {
        a = Add(x, zero) b = Mul(a, big) y = Mul(b, big) }"""
    assert harness.optimized_ops(text, "--exact") == {"Mul": 1}


@pytest.mark.parametrize(
    ("steps", "ops"),
    [
        ("y = Cast<to = 1>(ints)", {"Shape": 1, "ConstantOfShape": 1}),
        ("f = Cast<to = 1>(ints) y = Sub(two, f)", {"Shape": 1, "ConstantOfShape": 1}),
        ("f = Cast<to = 1>(ints) y = Pow(x, f)", {"Pow": 1}),
        ("f = Cast<to = 1>(ints) y = Pow(w, f)", {"Shape": 1, "ConstantOfShape": 1, "Pow": 1}),
    ],
)
def test_fills(steps, ops):
    text = f"""g (float[N, 3] x, float[3] w) => (float[N, 3] y) <float two = {{2}}> {{
        dims = Shape(x) ints = ConstantOfShape<value = int64[1] {{3}}>(dims) {steps} }}"""
    assert harness.optimized_ops(text) == ops


@pytest.mark.parametrize(("second_factor", "negations"), [("s", 0), ("t", 2)])
def test_sign_goes_into_a_shared_factor(second_factor, negations):
    text = f"""g (float[N, 2] a, float[N, 3] b, float[5] s, float[5] t)
        => (float[N, 5] y, float[N, 5] z) {{
        c = Neg(a) d = Concat<axis = -1>(c, b) y = Mul(d, s)
        e = Exp(a) f = Neg(e) g = Concat<axis = 1>(f, b) z = Mul({second_factor}, g) }}"""
    ops = harness.optimized_ops(text, "--exact", "--enable", "negated_part_into_factor")
    assert ops == Counter(Concat=2, Exp=1, Neg=negations, Mul=2 if negations else 3)


@pytest.mark.parametrize(
    ("dtype", "reader", "sums"),
    [("float", "Softmax", 4), ("float16", "Softmax", 6), ("float", "Tanh", 6)],
)
def test_shared_terms_are_added_once(dtype, reader, sums):
    layers = " ".join(
        f"s{i} = Add(x{i}, bias) m{i} = Add(s{i}, mask) x{i + 1} = {reader}(m{i})" for i in range(3)
    )
    text = f"""g ({dtype}[N, 3] x0, {dtype}[3] bias, {dtype}[N, 1] mask) => ({dtype}[N, 3] x3)
        {{ {layers} }}"""
    assert harness.optimized_ops(text) == {"Add": sums, reader: 3}
