"""The rules of logic.rules."""

import numpy as np
import pytest

import harness

FEEDS = {
    "p": np.array([False, False, True, True]),
    "q": np.array([False, True, False, True]),
    "x": np.array([np.nan, -2, 1, 3], np.float32),
    "w": np.array([1, np.nan, 1, -np.inf], np.float32),
    "i": np.array([1, 2, 3, 4]),
    "j": np.array([4, 2, 1, 4]),
}


def left(steps, result, opset=18):
    text = f"""g (bool[4] p, bool[4] q, float[4] x, float[4] w, int64[4] i, int64[4] j)
        => ({result} y) <bool yes = {{1}}, bool no = {{0}}, float zero = {{0}}> {{ {steps} }}"""
    ops = harness.optimized_ops(text, feeds=FEEDS, opset=opset)
    return sorted(op for op in ops.elements() if op != "Identity")


@pytest.mark.parametrize(
    ("steps", "ops"),
    [
        ("a = Not(p) y = Not(a)", ""),
        ("y = And(yes, p)", ""),
        ("y = Or(p, no)", ""),
        ("y = Or(p, p)", ""),
        ("y = Xor(p, p)", "Xor"),
        ("y = And(p, no)", ""),
        ("a = Less(zero, zero) b = Expand(a, four) y = And(p, b)", ""),
        ("a = Equal(p, no) y = Xor(a, yes)", ""),
        ("a = Not(p) b = Not(q) y = And(a, b)", "Not Or"),
        ("a = Less(i, j) y = Not(a)", "GreaterOrEqual"),
        ("a = LessOrEqual(i, j) y = Not(a)", "Greater"),
        ("a = Greater(i, j) y = Not(a)", "LessOrEqual"),
        ("a = GreaterOrEqual(i, j) y = Not(a)", "Less"),
        ("a = Less(x, w) y = Not(a)", "Less Not"),
        ("a = Less(x, w) b = Equal(w, x) y = Or(b, a)", "LessOrEqual"),
        ("a = Equal(x, x) y = Not(a)", "IsNaN"),
        ("a = Equal(x, w) y = Not(a)", "Equal Not"),
    ],
)
def test_logic(steps, ops):
    assert left(f"four = Shape(p) {steps}", "bool[4]") == ops.split()


def test_old_opset_lacks_the_opposite_comparison():
    assert left("a = Less(i, j) y = Not(a)", "bool[4]", opset=11) == ["Less", "Not"]


@pytest.mark.parametrize(
    ("steps", "ops"),
    [
        ("a = Not(p) y = Where(a, x, w)", "Where"),
        ("y = Where(yes, x, w)", ""),
        ("y = Where(no, zero, w)", ""),
        ("y = Where(yes, zero, w)", "Where"),
        ("y = Where(p, x, x)", ""),
        ("y = Where(p, zero, zero)", "Where"),
        ("a = Where(p, x, zero) y = Where(p, a, w)", "Where"),
        ("a = Where(p, x, zero) y = Where(p, w, a)", "Where"),
        ("a = Where(q, x, zero) y = Where(p, w, a)", "Where Where"),
        ("a = Less(x, zero) y = Where(a, zero, x)", "Relu"),
        ("a = Greater(x, zero) y = Where(a, x, zero)", "Greater Where"),
    ],
)
def test_where(steps, ops):
    assert left(steps, "float[4]") == ops.split()


@pytest.mark.parametrize(
    ("steps", "result", "ops"),
    [
        ("a = Cast<to = 1>(p) b = Sub(one, a) y = Mul(least, b)", "float", "Where"),
        ("a = Where(p, least, one) y = Cast<to = 11>(a)", "double", "Where"),
        ("a = Cast<to = 1>(p) b = Sub(one, a) y = Cast<to = 9>(b)", "bool", "Not"),
        ("a = Cast<to = 1>(p) y = Less(zero, a)", "bool", ""),
        ("a = Cast<to = 1>(p) y = Less(a, least)", "bool", "Cast Less"),
        ("a = Where(p, zero, one) y = Cast<to = 3>(a)", "int8", "Cast Where"),
        ("a = Cast<to = 1>(i) y = Mul(a, least)", "float", "Cast Mul"),
        ("a = Cast<to = 1>(p) y = Mul(a, x)", "float", "Cast Mul"),
    ],
)
def test_choice_of_two_numbers(steps, result, ops):
    numbers = "one = Constant<value_float = 1.0>() least = Constant<value_float = -3e38>()"
    assert left(f"{numbers} {steps}", f"{result}[4]") == ops.split()


@pytest.mark.parametrize(
    ("steps", "products"),
    [
        ("m = Cast<to = 1>(p) a = Mul(x, m) y = Mul(m, a)", 1),
        ("m = Cast<to = 1>(p) a = Mul(x, m) b = Mul(m, w) c = Sub(a, b) y = Mul(c, m)", 2),
        ("m = Cast<to = 1>(p) a = Mul(x, m) c = Sub(a, w) y = Mul(c, m)", 2),
        ("m = Cast<to = 1>(i) a = Mul(x, m) y = Mul(m, a)", 2),
    ],
)
def test_repeated_mask(steps, products):
    assert left(steps, "float[4]").count("Mul") == products


@pytest.mark.parametrize(
    ("op", "filling", "stays"), [("And", 0, False), ("Or", 1, False), ("Xor", 1, True)]
)
def test_a_large_constant_decides(op, filling, stays):
    text = f"""g (bool[4] p, float[20,4] x) => (float[20,4] y)
        <bool[20,4] c = {{{", ".join([str(filling)] * 80)}}}>
        {{ a = {op}(p, c) n = Neg(x) y = Where(a, x, n) }}"""
    assert (op in harness.optimized_ops(text)) == stays


@pytest.mark.parametrize(("branches", "stays"), [("yes, no", False), ("yes, q", True)])
def test_a_choice_between_true_and_false(branches, stays):
    """ONNX Runtime has no Where for bools, so there is nothing to compare with."""
    model = harness.parse(f"""g (bool[N] p, bool[N] q) => (bool[N] y)
        <bool yes = {{1}}, bool no = {{0}}> {{ a = Where(p, {branches}) y = Xor(a, q) }}""")
    last = harness.optimize(model).graph.node[-1]
    assert list(last.input) == ["a" if stays else "p", "q"]
