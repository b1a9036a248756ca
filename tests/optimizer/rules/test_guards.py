"""The test for NaN after attention's Softmax goes where the scores are provably finite."""

import numpy as np
import pytest
from layers import model_of

from harness import assert_same_function, ops, optimize

LOWEST = float(np.finfo(np.float32).min)
NORMS = {
    "op": "n# = LayerNormalization(x#, gain)",
    "steps": """r# = Pow(x#, two) m# = ReduceMean(r#, last) e# = Add(m#, epsilon) d# = Sqrt(e#)
        n# = Div(x#, d#)""",
    "none": "n# = Identity(x#)",
}
LAYER = """q# = MatMul(n#, w) k# = Transpose<perm = [0, 2, 1]>(n#) s# = MatMul(q#, k#)
    a# = Add(s#, mask) p# = Softmax(a#) t# = IsNaN(p#) g# = Where(t#, zero, p#)
    o# = MatMul(g#, n#)"""
TOKENS = "int64[N,S] ids, bool[N,S,S2] allowed"


def attention(masked, norm="op", layers=8, start="x0 = Gather(table, ids)", more="", **changes):
    body = f"{start} mask = Where(allowed, zero, masked) " + " ".join(
        f"{NORMS[norm]} {LAYER} x{n + 1} = Add(x#, o#)".replace("#", str(n)) for n in range(layers)
    )
    constants = {"table": (5, 8), "w": (8, 8), "gain": (8,), "masked": masked, "zero": 0.0}
    constants |= {"two": 2.0, "last": [-1], "epsilon": 1e-6} | changes
    return model_of(TOKENS + more, body, outputs=f"x{layers}", **constants)


def guards_left(model, *options, **more_feeds):
    """The first row is masked whole."""
    rng = np.random.default_rng(0)
    allowed = rng.random((2, 4, 4)) < 0.7
    allowed[:, 0] = False
    optimized = optimize(model, *options)
    feeds = {"ids": rng.integers(0, 5, (2, 4)), "allowed": allowed} | more_feeds
    assert_same_function(model, optimized, feeds, rtol=1e-3, atol=1e-3)
    assert optimize(optimized, *options) == optimized
    return ops(optimized)["IsNaN"]


@pytest.mark.parametrize("norm", ["op", "steps"])
@pytest.mark.parametrize("masked", [LOWEST, -np.inf])
def test_guards_go_where_tokens_are_all_the_input(masked, norm):
    assert guards_left(attention(masked, norm)) == 0


@pytest.mark.parametrize("option", ["--skip=drop_nan_guards", "--skip=all_but_fold", "--exact"])
def test_guards_stay_on_request(option):
    assert guards_left(attention(LOWEST, layers=2), option) == 2


@pytest.mark.parametrize("number", [np.nan, np.inf, 3e38])
def test_guards_stay_if_one_weight_can_make_a_nan(number):
    weights = np.ones((8, 8))
    weights[7, 5] = number
    assert guards_left(attention(LOWEST, layers=2, w=weights)) == 2


def test_guards_stay_behind_a_float_input():
    start = "looked_up = Gather(table, ids) x0 = Add(looked_up, shift)"
    model = attention(LOWEST, layers=2, start=start, more=", float[8] shift")
    assert guards_left(model, shift=np.full(8, np.inf, np.float32)) == 2


def test_guards_stay_where_a_norm_may_divide_by_zero():
    model = attention(LOWEST, "steps", layers=2, epsilon=0.0, table=np.zeros((5, 8)))
    assert guards_left(model) == 2


def test_guards_stay_once_scores_may_overflow():
    assert guards_left(attention(LOWEST, "none", layers=2, table=np.full((5, 8), 1e19))) == 2


def test_an_infinite_mask_of_one_layer_keeps_its_guard():
    assert guards_left(attention(-np.inf, layers=1)) == 1


def test_guards_stay_in_a_wide_model():
    wide = {"table": (5, 1025), "w": (1025, 1025), "gain": (1025,)}
    assert ops(optimize(attention(LOWEST, layers=2, **wide)))["IsNaN"] == 2


def test_guards_stay_beside_a_value_of_unknown_type():
    start = """rows = Identity(table) all = Concat<axis = 0>(table, rows) picked = Gather(all, ids)
        x0 = Reshape(picked, dims)"""
    model = attention(LOWEST, layers=2, start=start, dims=[2, 4, 8])
    assert ops(optimize(model))["IsNaN"] == 0
    model.graph.node[0].domain = model.opset_import.add(domain="acme", version=1).domain
    assert ops(optimize(model))["IsNaN"] == 2


@pytest.mark.parametrize(("alpha", "left"), [(1.0, 0), (3e38, 1)])
def test_bounds_pass_through_a_gemm(alpha, left):
    start = f"""e = Gather(table, ids) f = Reshape(e, rows) h = Gemm<alpha = {alpha}>(f, w, gain)
        u = Tanh(h) x0 = Reshape(u, back)"""
    assert (
        guards_left(attention(LOWEST, layers=1, start=start, rows=[8, 8], back=[2, 4, 8])) == left
    )
