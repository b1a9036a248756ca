"""Arithmetic and casts that look removable, and are not."""

import numpy as np
import pytest
from hazard import checked

from harness import ops, optimize, parse, session

NAN, INF = np.nan, np.inf


def test_only_an_exact_zero_or_one_is_neutral():
    text = "g (float[1] x) => (float[1] y) <float c = {1e-9}> { t = Add(x, c) y = Log(t) }"
    checked(text, x=[0], gives=[np.log(1e-9)])
    text = "g (float[1] x) => (float[1] y) <float c = {1.000009}> { y = Mul(x, c) }"
    checked(text, x=[1], gives=[1.000009])


def test_a_neutral_operand_still_broadcasts():
    text = """g (float[3] x) => (float[2,3] y) <float[2,3] c = {0,0,0,0,0,0}>
              { t = Add(x, c) y = Neg(t) }"""
    checked(text, x=[1, 2, 3], gives=[[-1, -2, -3]] * 2)


@pytest.mark.parametrize(("op", "neutral", "result"), [("Sub", 0, -4), ("Div", 1, 0.25)])
def test_a_neutral_element_on_the_left(op, neutral, result):
    text = f"g (float[1] x) => (float[1] y) <float c = {{{neutral}}}> {{ y = {op}(c, x) }}"
    checked(text, x=[4], gives=[result])


def test_a_float_times_zero_is_not_zero():
    text = "g (float[3] x) => (float[3] y) <float c = {0}> { y = Mul(x, c) }"
    checked(text, x=[NAN, INF, 2], gives=[NAN, NAN, 0])


def test_adding_zero_is_not_exact():
    text = """g (float[1] x) => (float[1] y) <float c = {0}> { t = Add(x, c) y = Reciprocal(t) }"""
    checked(text, "--exact", x=[-0.0], gives=[INF])


@pytest.mark.parametrize(
    ("outer", "result"),
    [
        ("Clip(t, zero, one)", [0, 0, 0]),
        ("Relu(t)", [0, 0, 0]),
        ("Clip(t, zero)", [0, 0, 0]),
        ('Clip(t, "", one)', [-2, -1.5, -1]),
    ],
)
def test_clips_with_disjoint_ranges(outer, result):
    text = f"""g (float[3] x) => (float[3] y)
        <float low = {{-2}}, float high = {{-1}}, float zero = {{0}}, float one = {{1}}>
        {{ t = Clip(x, low, high) y = {outer} }}"""
    checked(text, x=[-5, -1.5, 5], gives=result)


def test_casts_that_lose_something():
    text = "g (float[1] x) => (float[1] y) { t = Cast<to = 6>(x) y = Cast<to = 1>(t) }"
    checked(text, x=[1.5], gives=[1])
    text = "g (int32[1] x) => (int64[1] y) { t = Cast<to = 12>(x) y = Cast<to = 7>(t) }"
    checked(text, x=[-1], gives=[2**32 - 1])
    text = "g (float[1] x) => (float[1] y) { t = Cast<to = 10>(x) y = Cast<to = 1>(t) }"
    assert ops(checked(text)) == {"Cast": 2}


def test_an_unknown_type_equals_no_type():
    text = """g (int64[1] i, float[1] x) => (float[2] y)
              { t = Cast<to = 1>(i) y = Concat<axis = 0>(t, x) }"""
    checked(text, i=[3], x=[0.5], gives=[3, 0.5])
    text = """<ir_version: 10, opset_import: ["" : 18, "acme" : 1]> g (float[1] x) => (float[2] y)
              { i = acme.Count(x) t = Cast<to = 1>(i) y = Concat<axis = 0>(t, x) }"""
    assert ops(optimize(parse(text)))["Cast"] == 1


@pytest.mark.parametrize(
    ("dtype", "call", "a", "b", "result"),
    [
        ("int64", "Div(a, b)", "-7, 7", "2, -2", [-3, -3]),
        ("int64", "Mod(a, b)", "-7, 7", "3, -3", [2, -2]),
        ("int64", "Mod<fmod = 1>(a, b)", "-7, 7", "3, -3", [-1, 1]),
        ("float", "Round(a)", "2.5, -3.5", "0, 0", [2, -4]),
        ("int64", "Add(a, b)", f"{2**53}, {2**62}", "1, 1", [2**53 + 1, 2**62 + 1]),
        ("int64", "Max(a, b)", f"{2**53}, 0", f"{2**53 + 1}, 1", [2**53 + 1, 1]),
    ],
)
def test_folds_follow_the_op(dtype, call, a, b, result):
    text = (
        f"g () => ({dtype}[2] y) <{dtype}[2] a = {{{a}}}, {dtype}[2] b = {{{b}}}> {{ y = {call} }}"
    )
    assert set(ops(checked(text, gives=result))) <= {"Identity"}


@pytest.mark.parametrize(("op", "holds"), [("Equal", 1), ("Less", 0), ("GreaterOrEqual", 1)])
def test_the_extreme_integers_equal_themselves(op, holds):
    text = f"g () => (bool[2] y) <int64[2] a = {{{-(2**63)}, {2**63 - 1}}}> {{ y = {op}(a, a) }}"
    checked(text, gives=[holds] * 2)


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_division_by_zero_stays_unfolded(op):
    text = f"g () => (int64 y) <int64 a = {{7}}, int64 b = {{0}}> {{ y = {op}(a, b) }}"
    assert ops(optimize(parse(text))) == {op: 1}


def test_underflow_and_ties_are_not_exact():
    text = "g (float[2] x) => (float[2] y) { t = Softmax(x) y = Log(t) }"
    assert ops(checked(text, "--exact", x=[0, -200])) == {"Softmax": 1, "Log": 1}
    text = "g (float[2] x) => (int64[1] y) { t = Exp(x) y = ArgMax(t) }"
    checked(text, x=[-1e-9, 0], gives=[0])


@pytest.mark.parametrize("options", [(), ("--exact",)])
def test_regrouped_half_constants_would_overflow(options):
    # 23552 is the bit pattern of 256, whose square is past the largest float16.
    text = """g (float16[1] x) => (float16[1] y) <float16 c = {23552}>
              { t = Mul(x, c) y = Mul(t, c) }"""
    checked(text, *options, x=[2**-10], gives=[64])


def test_matching_nans_fold():
    text = "g () => (float[2] y) <float[2] a = {-1, 4}> { y = Sqrt(a) }"
    result = session(checked(text)).run(None, {})[0]
    np.testing.assert_array_equal(result, [NAN, 2])
