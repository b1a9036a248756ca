"""The rules of scale.rules."""

import numpy as np
import pytest
from onnx import numpy_helper

import harness

WEIGHTS = {"w": (12, 12), "v": (12, 12), "bias": (12,), "gain": (12,)}


def left(steps, *options, dtype="float", factor=0.25):
    model = harness.parse(f"""g ({dtype}[N, 12, 12] x, {dtype}[N, 12, 12] u)
        => ({dtype}[N, 12, 12] y) {{ {steps} }}""")
    rng = np.random.default_rng(0)
    arrays = {name: rng.normal(0, 0.2, shape) for name, shape in WEIGHTS.items()}
    for name, array in {**arrays, "s": factor, "one": 1}.items():
        array = np.asarray(array, np.float32 if dtype == "float" else np.float16)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    optimized = harness.optimize(model, *options)
    tolerance = 1e-4 if dtype == "float" else 2e-2
    harness.assert_same_function(model, optimized, rtol=tolerance, atol=tolerance)
    return sorted(harness.ops(optimized).elements())


FLIP = "Transpose<perm = [0, 2, 1]>"


@pytest.mark.parametrize(
    ("steps", "ops"),
    [
        ("a = MatMul(x, w) y = Div(a, s)", "MatMul"),
        ("a = Mul(x, s) y = MatMul(a, w)", "MatMul"),
        (f"a = MatMul(x, w) b = Add(a, bias) c = {FLIP}(b) y = Mul(c, s)", "Add MatMul Transpose"),
        ("a = Mul(x, s) b = Mul(u, s) y = MatMul(a, b)", "MatMul Mul"),
        (f"a = Div(x, s) b = Mul(u, s) c = {FLIP}(b) y = MatMul(a, c)", "MatMul Transpose"),
        (
            f"a = MatMul(x, w) b = Mul(u, s) c = {FLIP}(b) y = MatMul(a, c)",
            "MatMul MatMul Transpose",
        ),
        (
            "a = LayerNormalization(x, gain, bias) b = Relu(a) y = Mul(b, s)",
            "LayerNormalization Relu",
        ),
        (
            "q = MatMul(x, w) a = Mul(q, u) b = Mul(q, x) c = Sub(a, b) y = Mul(c, s)",
            "MatMul Mul Mul Sub",
        ),
    ],
)
def test_fires(steps, ops):
    assert left(steps) == ops.split()


@pytest.mark.parametrize(
    ("steps", "ops"),
    [
        ("a = MatMul(x, w) b = Mul(a, s) y = Min(a, b)", "MatMul Min Mul"),
        ("a = MatMul(x, w) b = Add(a, u) y = Mul(b, s)", "Add MatMul Mul"),
        ("a = MatMul(x, w) b = Tanh(a) y = Mul(b, s)", "MatMul Mul Tanh"),
        ("a = MatMul(x, w) y = Div(s, a)", "Div MatMul"),
        ("a = MatMul(x, w) b = Mul(a, s) y = MatMul(b, w)", "MatMul MatMul Mul"),
        (
            "e = Erf(x) f = Add(e, one) g = Mul(x, f) h = Mul(g, s) y = MatMul(h, w)",
            "Add Erf MatMul Mul Mul",
        ),
    ],
)
def test_near_miss(steps, ops):
    assert left(steps) == ops.split()


def test_negative_factor_stays_after_relu():
    steps = "a = MatMul(x, w) b = Relu(a) y = Mul(b, s)"
    assert left(steps, factor=-2) == ["MatMul", "Mul", "Relu"]


@pytest.mark.parametrize(("factor", "ops"), [(0.25, "MatMul"), (4, "MatMul Mul")])
def test_half_floats_only_shrink(factor, ops):
    assert left("a = MatMul(x, w) y = Mul(a, s)", dtype="float16", factor=factor) == ops.split()


def test_exact_keeps_the_factor():
    assert left("a = MatMul(x, w) y = Mul(a, s)", "--exact") == ["MatMul", "Mul"]


@pytest.mark.parametrize(
    ("arrange", "axis", "absorbed"),
    [
        ("all = Identity(b)", -1, True),
        ("d = Constant<value_ints = [0, 12, 3, 4]>() all = Reshape(b, d)", 2, True),
        ("d = Constant<value_ints = [0, 12, 2, 6]>() all = Reshape(b, d)", 3, True),
        (f"all = {FLIP}(b)", 1, True),
        (f"all = {FLIP}(b)", 2, False),
        ("d = Constant<value_ints = [0, 8, 18]>() all = Reshape(b, d)", 2, False),
        ("all = Add(b, u)", -1, False),
    ],
)
@pytest.mark.parametrize("scaled", ["q", "k"])
def test_piece_of_a_product(arrange, axis, absorbed, scaled):
    steps = f"""a = MatMul(x, w) b = Add(bias, a) {arrange}
        q, k, r = Split<axis = {axis}, num_outputs = 3>(all) n = Div({scaled}, s)
        m = Max(n, {"k" if scaled == "q" else "q"}) c = Concat<axis = {axis}>(m, r, m)
        dims = Shape(x) y = Reshape(c, dims)"""
    assert "Div" in left(steps)
    assert ("Div" not in left(steps, "--enable", "scale")) == absorbed


def test_a_factor_moves_to_a_piece_on_request():
    steps = f"""a = MatMul(x, w) q, k, r = Split<axis = -1, num_outputs = 3>(a)
        t = {FLIP}(k) n = Mul(t, s) m = Max(q, r) y = MatMul(m, n)"""
    assert "Mul" in left(steps)
    assert "Mul" not in left(steps, "--enable", "scale")


def test_the_factor_of_scores_stays_unless_asked():
    steps = """axes = Constant<value_ints = [1]>() a = MatMul(x, w) q = Unsqueeze(a, axes)
        k = Unsqueeze(u, axes) p = MatMul(q, k) d = Div(p, s) e = Softmax(d)
        y = ReduceSum<keepdims = 0>(e, axes)"""
    assert "Div" in left(steps)
    assert "Div" not in left(steps, "--enable", "absorb_scale_of_scores")


@pytest.mark.parametrize(("factor", "ops"), [(3, "MatMul Relu"), (-3, "MatMul Mul Relu")])
def test_only_a_positive_factor_passes_relu(factor, ops):
    assert left("a = Mul(x, s) b = Relu(a) y = MatMul(b, w)", factor=factor) == ops.split()


def test_padding_and_chosen_numbers_are_scaled_too():
    steps = """pads = Constant<value_ints = [0, 0, 1, 0, 0, -1]>() c = Less(x, u) a = MatMul(x, w)
        b = Pad(a, pads, one) d = Where(c, b, bias) y = Mul(d, s)"""
    assert left(steps) == ["Less", "MatMul", "Pad", "Where"]
