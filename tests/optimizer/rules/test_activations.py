"""Activations in the spellings that exporters use."""

import pytest
from layers import left, model_of

from harness import optimize

NUMBERS = {
    "zero": 0.0,
    "half": 0.5,
    "one": 1.0,
    "two": 2.0,
    "three": 3.0,
    "six": 6.0,
    "sixth": 1 / 6,
    "twenty": 20.0,
    "root2": 2**0.5,
    "root_half": 0.5**0.5,
    "slope": 0.7978845608,
    "cubic": 0.044715,
    "quick": 1.702,
}
ERF = "u = Div(x, root2) e = Erf(u) s = Add(e, one)"
CUBIC = "p = Pow(x, three) q = Mul(p, cubic) r = Add(x, q) u = Mul(r, slope)"
FACTORED = "p = Mul(x, cubic) q = Mul(p, x) r = Add(q, one) v = Mul(x, slope) u = Mul(v, r)"
TANH = "e = Tanh(u) s = Add(e, one) h = Mul(x, half) y = Mul(h, s)"
RELU6 = "t = Add(x, three) c = Clip(t, zero, six)"

# The op, the first opset that has it, a spelling, and a change that makes it something else.
SPELLINGS = [
    ("Gelu", 20, f"{ERF} t = Mul(x, s) y = Mul(t, half)", ("root2", "two")),
    ("Gelu", 20, f"{ERF} t = Mul(half, s) y = Mul(x, t)", ("half", "two")),
    ("Gelu", 20, f"{ERF} t = Mul(s, x) y = Div(t, two)", ("one", "two")),
    (
        "Gelu",
        20,
        "u = Mul(x, root_half) e = Erf(u) s = Add(one, e) h = Mul(x, half) y = Mul(h, s)",
        ("Erf", "Tanh"),
    ),
    ("Gelu", 20, f"{CUBIC} {TANH}", ("three", "two")),
    ("Gelu", 20, f"{FACTORED} {TANH}", ("cubic", "sixth")),
    ("HardSigmoid", 11, f"{RELU6} y = Div(c, six)", ("c, six", "c, two")),
    (
        "HardSigmoid",
        11,
        "t = Mul(x, sixth) u = Add(t, half) y = Clip(u, zero, one)",
        ("one", "two"),
    ),
    ("HardSwish", 14, f"{RELU6} g = Mul(c, sixth) y = Mul(x, g)", ("three", "two")),
    ("HardSwish", 14, f"{RELU6} g = Mul(x, c) y = Div(g, six)", ("zero", "one")),
    (
        "HardSwish",
        14,
        "g = HardSigmoid<alpha = 0.16666667>(x) y = Mul(g, x)",
        ("0.16666667", "0.2"),
    ),
    ("Swish", 24, "g = Sigmoid(x) y = Mul(x, g)", ("Sigmoid", "Tanh")),
    ("Swish", 24, "t = Mul(x, quick) g = Sigmoid(t) y = Mul(x, g)", ("Mul(x, q", "Add(x, q")),
    ("Mish", 18, "t = Softplus(x) g = Tanh(t) y = Mul(x, g)", ("(x, g", "(t, g")),
    ("Softsign", 11, "a = Abs(x) t = Add(a, one) y = Div(x, t)", ("one", "two")),
    ("LeakyRelu", 11, "c = Greater(x, zero) t = Mul(x, sixth) y = Where(c, x, t)", ("zero", "one")),
    ("LeakyRelu", 11, "t = Mul(x, sixth) y = Max(t, x)", ("sixth", "two")),
]
SWISH = ["fuse_swish", "fuse_scaled_swish"]


def test_swish_is_made_only_on_request():
    assert left("float[N,16] x", "g = Sigmoid(x) y = Mul(x, g)", 24) == "Mul Sigmoid"


@pytest.mark.parametrize(("op", "opset", "body", "change"), SPELLINGS)
def test_a_spelling_fuses_and_its_near_miss_does_not(op, opset, body, change):
    assert left("float[N,16] x", body, opset, enable=SWISH, **NUMBERS) == op
    assert left("float[N,16] x", body.replace(*change), opset, enable=SWISH, **NUMBERS) != op


@pytest.mark.parametrize(("op", "opset", "body"), [row[:3] for row in SPELLINGS])
def test_half_precision_fuses_too(op, opset, body):
    assert left("float16[N,16] x", body, opset, enable=SWISH, **NUMBERS) == op


@pytest.mark.parametrize(("op", "opset", "body"), [row[:3] for row in SPELLINGS if row[1] > 11])
def test_an_older_opset_lacks_the_op(op, opset, body):
    assert op not in left("float[N,16] x", body, opset - 1, enable=SWISH, **NUMBERS).split()


@pytest.mark.parametrize(("number", "is_moved"), [("half", True), ("sixth", False)])
def test_before_opset_20_the_half_of_a_gelu_leaves_its_gate(number, is_moved):
    body = f"{ERF} t = Mul({number}, s) y = Mul(x, t)"
    assert left("float[N,16] x", body, 18, **NUMBERS) == "Add Div Erf Mul Mul"
    last = optimize(model_of("float[N,16] x", body, 18, **NUMBERS)).graph.node[-1]
    assert ("s" in last.input) == is_moved


def test_a_constant_that_broadcasts_is_no_part_of_an_activation():
    body = f"{ERF} t = Mul(x, s) y = Mul(t, half)"
    assert "Gelu" not in left("float[16] x", body, 20, **NUMBERS | {"half": [[0.5], [0.5]]})


def test_softplus_needs_no_high_threshold():
    body = "c = Greater(x, twenty) s = Softplus(x) y = Where(c, x, s)"
    assert left("float[N,16] x", body, **NUMBERS) == "Softplus"
    assert "Where" in left("float[N,16] x", body.replace("twenty", "two"), **NUMBERS)
