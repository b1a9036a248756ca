"""Fused attention on scores that are not finite, and on operands that are empty."""

import numpy as np
import pytest
from layers import model_of

from harness import assert_same_function, ops, optimize, random_feeds

LOWEST = float(np.finfo(np.float32).min)
NUMBERS = {"zero": 0.0, "lowest": LOWEST, "never": -np.inf, "i0": 0, "groups": [0, 0, 1, 1]}
GUARDED = """d = MatMul(q, k) b = Where(m, zero, never) s = Add(d, b) p = Softmax(s)
    nan = IsNaN(p) w = Where(nan, zero, p) y = MatMul(w, v)"""
FILLED = "d = MatMul(q, k) s = Where(m, d, lowest) p = Softmax(s) y = MatMul(p, v)"
PLAIN = "d = MatMul(q, k) p = Softmax(d) y = MatMul(p, v)"


def fused_on_spoiled_inputs(inputs, body, outputs="y", **constants):
    """The ops, once each float input has been spoiled alone, at a hidden key and at another."""
    before = model_of(inputs, body, 23, outputs, **NUMBERS | constants)
    after = optimize(before)
    clean = random_feeds(before, first_dim=3)
    clean["m"][:] = True
    clean["m"][..., 0] = False
    assert_same_function(before, after, clean, atol=1e-4)
    for name in (name for name in clean if name != "m"):
        for place in 0, -1:
            for number in np.nan, np.inf, -np.inf:
                spoiled = clean[name].copy()
                spoiled.flat[place] = number
                assert_same_function(before, after, clean | {name: spoiled}, atol=1e-4)
    assert optimize(after) == after
    return ops(after)


APART = "float[B,4,S,8] q, float[B,4,8,T] k, float[B,4,T,6] v, bool[B,1,1,T] m"


def test_a_guard_acts_on_the_result():
    left = fused_on_spoiled_inputs(APART, GUARDED)
    assert (left["Attention"], left["IsNaN"], left["Softmax"], left["If"]) == (1, 1, 0, 0)


def test_it_does_so_for_grouped_heads_and_a_cache():
    inputs = """float[B,4,3,8] q, float[B,2,3,8] a, float[B,2,3,8] e, float[B,2,5,8] c,
        float[B,2,5,8] f, bool[B,1,1,8] m"""
    body = """keys = Concat<axis = 2>(c, a) values = Concat<axis = 2>(f, e)
        all = Gather<axis = 1>(keys, groups) k = Transpose<perm = [0, 1, 3, 2]>(all)
        v = Gather<axis = 1>(values, groups) """
    left = fused_on_spoiled_inputs(inputs, body + GUARDED, "y, keys, values")
    assert (left["Attention"], left["IsNaN"], left["Softmax"]) == (1, 1, 0)


def test_a_block_with_a_where_runs_as_it_was_if_a_nan_shows():
    left = fused_on_spoiled_inputs(APART, FILLED)
    assert (left["Attention"], left["If"], left["Softmax"]) == (1, 1, 1)


def test_outputs_beside_that_if_keep_their_order_in_a_second_run():
    body = f"{FILLED} c = Identity(zero) u = Identity(q)"
    assert fused_on_spoiled_inputs(APART, body, "c, y, u")["If"] == 1


TOKENS = "float[3,5,8] x, float[3,5,8] z, bool[3,1,1,5] m"
PROJECTED = """n = LayerNormalization(x, gain) o = Identity(n)
    a = MatMul(n, wq) e = MatMul(o, wk) c = MatMul(n, wv) f = Add(c, bias)
    a4 = Reshape(a, heads) e4 = Reshape(e, heads) f4 = Reshape(f, heads)
    q = Transpose<perm = [0, 2, 1, 3]>(a4) k = Transpose<perm = [0, 2, 3, 1]>(e4)
    v = Transpose<perm = [0, 2, 1, 3]>(f4) """
WEIGHTS = {"gain": (8,), "bias": (8,), "wq": (8, 8), "wk": (8, 8), "wv": (8, 8)}
WEIGHTS |= {"heads": [3, 5, 2, 4], "turned": [1, 2, 0], "swapped": [5, 3, 8], "back": [3, 5, 8]}


@pytest.mark.parametrize("block", [GUARDED, FILLED])
def test_self_attention_needs_neither(block):
    left = fused_on_spoiled_inputs(TOKENS, PROJECTED + block, **WEIGHTS)
    assert (left["Attention"], left["IsNaN"], left["Softmax"]) == (1, 0, 0)


@pytest.mark.parametrize(("block", "op"), [(GUARDED, "IsNaN"), (FILLED, "If")])
@pytest.mark.parametrize(
    "keys",
    [
        "o = LayerNormalization(z, gain)",
        "o = Add(n, z)",
        "o = Gather(n, turned)",
        "r = Reshape(n, swapped) o = Transpose<perm = [1, 0, 2]>(r)",
        "o = Log(n)",
    ],
)
def test_keys_that_can_be_spoiled_alone_need_them(keys, block, op):
    body = PROJECTED.replace("o = Identity(n)", keys) + block
    assert fused_on_spoiled_inputs(TOKENS, body, **WEIGHTS)[op] == 1


@pytest.mark.parametrize(("norm", "gain"), [("Abs(x)", 1.0), ("LayerNormalization(x, gain)", 1e19)])
def test_scores_that_can_overflow_keep_their_guard(norm, gain):
    body = PROJECTED.replace("LayerNormalization(x, gain)", norm) + GUARDED
    weights = WEIGHTS | {"gain": np.linspace(gain, 2 * gain, 8)}
    assert ops(optimize(model_of(TOKENS, body, 23, **NUMBERS | weights)))["IsNaN"] == 1


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        (
            "float[B,4,S,8] a, float[B,4,8,T] k, float[B,4,T,6] v, bool[S] m",
            "q = Compress<axis = 2>(a, m)",
        ),
        (
            "float[B,4,S,8] q, float[B,4,T,8] a, bool[T] m",
            "v = Compress<axis = 2>(a, m) k = Transpose<perm = [0, 1, 3, 2]>(v)",
        ),
    ],
)
def test_a_block_that_the_data_can_leave_empty_stands_behind_an_if(inputs, body):
    before = model_of(inputs, f"{body} {PLAIN}", 23)
    after = optimize(before)
    assert (ops(after)["Attention"], ops(after)["If"], ops(after)["Softmax"]) == (1, 1, 0)
    feeds = random_feeds(before, first_dim=3)
    for kept in True, False:
        feeds["m"][:] = kept
        assert_same_function(before, after, feeds, atol=1e-4)


def test_so_does_one_that_a_short_input_leaves_empty_and_its_cache_stays_outside():
    body = """q = Slice(a, one, end, two) keys = Concat<axis = 2>(c, q) v = Concat<axis = 2>(e, q)
        k = Transpose<perm = [0, 1, 3, 2]>(keys) """
    inputs = "float[B,4,S,8] a, float[B,4,P,8] c, float[B,4,P,8] e"
    before = model_of(inputs, body + PLAIN, 23, "y, keys, v", one=[1], end=[2**63 - 1], two=[2])
    after = optimize(before)
    assert (ops(after)["Attention"], ops(after)["If"]) == (1, 1)
    feeds = random_feeds(before, first_dim=3)
    for length in 1, 2:
        assert_same_function(before, after, feeds | {"a": feeds["a"][:, :, :length]}, atol=1e-4)


def test_dims_of_inputs_need_no_if_even_without_names():
    before = model_of("float[?,8] q, float[8,5] k, float[5,6] v", PLAIN, 23)
    assert (ops(optimize(before))["Attention"], ops(optimize(before))["If"]) == (1, 0)
