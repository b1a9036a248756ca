"""Attention and rotary embeddings, in many spellings."""

import numpy as np
import onnx
import pytest
from layers import model_of

from harness import assert_same_function, ops, optimize, random_feeds, regraft

LOWEST = float(np.finfo(np.float32).min)
HEADS = "float[B,4,S,8] q, float[B,4,8,T] k, float[B,4,T,6] v"
SQUARE = "float[B,4,S,8] q, float[B,4,8,S] k, float[B,4,S,6] v"
NUMBERS = {"zero": 0.0, "half": 0.5, "minus": -0.5, "lowest": LOWEST, "never": -np.inf}
NUMBERS |= {"billion": -1e9, "small": -100.0, "last": [-1], "i0": 0, "i1": 1, "i2": 2}
FINITE = ["--enable", "fuse_attention_of_finite_inputs"]
GUARD = "nan = IsNaN(p) w = Where(nan, zero, p)"


def feeds_with_hidden_rows(model, hiding):
    """Each input called `m` hides a row whole, and some other keys."""
    feeds = random_feeds(model, first_dim=3)
    if "m" in feeds:
        hidden = np.random.default_rng(1).random(feeds["m"].shape) < 0.3
        hidden[(0,) * (hidden.ndim - 1)] = True
        is_float = feeds["m"].dtype.kind == "f"
        feeds["m"] = np.where(hidden, hiding, feeds["m"]) if is_float else ~hidden
    return feeds


def fused(inputs, body, *options, opset=23, outputs="y", **constants):
    """The optimized model, once it is seen to compute the same."""
    before = model_of(inputs, body, opset, outputs, **NUMBERS | constants)
    after = optimize(before, *options)
    for hiding in LOWEST, -np.inf:
        assert_same_function(before, after, feeds_with_hidden_rows(before, hiding), atol=1e-4)
    return after


def block(scores="s = Identity(d)", weights="w = Identity(p)"):
    return f"d = MatMul(q, k) {scores} p = Softmax(s) {weights} y = MatMul(w, v)"


def attributes(model, op):
    (node,) = (node for node in model.graph.node if node.op_type == op)
    return node, {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}


MASKINGS = [
    ("", "s = Div(d, half)"),
    ("", "s = Mul(d, minus)"),
    ("", "t = Tanh(d) s = Div(t, half)"),
    ("", "top = ReduceMax(d, last) s = Sub(d, top)"),
    (", float[4,1,1] f", "s = Mul(d, f)"),
    (", float[B,1,S,T] m", "s = Add(d, m)"),
    (", float[B,1,1,T] m", "s = Add(m, d)"),
    (", float[S,1] m", "s = Add(d, m)"),
    (", float[4,S,T] m", "t = Add(d, m) s = Mul(t, half)"),
    (", float[B,1,S,T] m", "t = Add(d, m) s = Max(t, lowest)"),
    (", bool[B,1,S,T] m", "s = Where(m, d, never)"),
    (", bool[B,1,1,T] m", "s = Where(m, d, lowest)"),
    (", bool[S,T] m", "n = Not(m) s = Where(n, billion, d)"),
    (", bool[S,T] m, float[4,S,T] b", "t = Add(d, b) s = Where(m, t, lowest)"),
    (", bool[S,T] m", "b = Where(m, zero, lowest) t = Where(m, d, lowest) s = Add(t, b)"),
    (", bool[T] m", "n = Shape<start = 3>(d) e = Expand(m, n) s = Where(e, d, lowest)"),
]


@pytest.mark.parametrize("weights", ["w = Identity(p)", GUARD])
@pytest.mark.parametrize(("inputs", "scores"), MASKINGS)
def test_scales_and_masks_fuse_and_keep_rows_that_are_hidden_whole(inputs, scores, weights):
    left = ops(fused(HEADS + inputs, block(scores, weights), *FINITE))
    assert (left["Attention"], left["Softmax"], left["MatMul"]) == (1, 0, 0)


@pytest.mark.parametrize("weights", ["w = Identity(p)", GUARD])
@pytest.mark.parametrize(("inputs", "scores"), [m for m in MASKINGS if "Tanh" not in m[1]])
def test_they_do_so_for_onnx_runtime_before_opset_23(inputs, scores, weights):
    left = ops(fused(HEADS + inputs, block(scores, weights), "--runtime", "onnxruntime", opset=18))
    assert (left["MultiHeadAttention"], left["Softmax"], left["MatMul"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[S,8] q, float[8,T] k, float[T,6] v", block()),
        ("float[B,S,8] q, float[B,8,T] k, float[B,T,6] v", block()),
        ("float[B,2,3,S,8] q, float[B,2,1,8,T] k, float[B,2,1,T,6] v", block()),
        ("float[1,4,2,8] q, float[B,4,8,T] k, float[B,4,T,6] v", block()),
        (
            HEADS + ", bool[B,1,1,T] m",
            block("s = Where(m, d, billion)", "w = Where(m, p, zero)"),
        ),
        (
            "float[B,S,2,3,8] q, float[B,T,2,8] k, float[B,T,2,6] v, float[S,1,1,T] m",
            """d = Einsum<equation = "bskgd,btkd->bskgt">(q, k) s = Add(d, m) p = Softmax(s)
               y = Einsum<equation = "btkd,bskgt->bsgkd">(v, p)""",
        ),
        (
            "float[B,4,8,S] q, float[B,4,T,8] k, float[B,4,6,T] v, float[T,S] m",
            "d = MatMul(k, q) s = Add(d, m) p = Softmax<axis = 2>(s) y = MatMul(v, p)",
        ),
        (
            "float[6,3,5,8] q, float[6,3,8,5] k, float[6,3,5,8] v, float[1,2,1,5,5] m",
            block("a = Reshape(d, windows) b = Add(a, m) s = Reshape(b, flat)"),
        ),
    ],
)
def test_any_layout_fuses(inputs, body):
    left = ops(fused(inputs, body, *FINITE, windows=[3, 2, 3, 5, 5], flat=[6, 3, 5, 5]))
    assert (left["Attention"], left["Softmax"]) == (1, 0)


@pytest.mark.parametrize("batches", [(3, 3), (1, 3), (3, 1)])
def test_a_mask_whose_batch_has_another_name_may_broadcast_either_way(batches):
    before = model_of(SQUARE + ", float[C,1,1,S] m", block("s = Add(d, m)"), 23)
    after = optimize(before)
    feeds = {name: array[: batches[name == "m"]] for name, array in random_feeds(before, 3).items()}
    assert ops(after)["Attention"] == 1
    assert_same_function(before, after, feeds, atol=1e-4)


@pytest.mark.parametrize("weights", ["w = Identity(p)", GUARD])
@pytest.mark.parametrize("hiding", [-65504, -1e4, -np.inf])
@pytest.mark.parametrize(
    ("opset", "options", "op"),
    [(23, [], "Attention"), (18, ["--runtime", "onnxruntime"], "MultiHeadAttention")],
)
def test_half_floats_keep_rows_that_are_hidden_whole(opset, options, op, hiding, weights):
    inputs = (HEADS + ", float[B,1,S,T] m").replace("float", "float16")
    before = model_of(inputs, block("s = Add(d, m)", weights), opset, zero=0.0)
    after, feeds = optimize(before, *options), feeds_with_hidden_rows(before, hiding)
    assert ops(after)[op] == 1
    assert_same_function(before, after, feeds, rtol=3e-2, atol=3e-2)


def test_a_cache_of_half_floats_stays_spelled_out_for_onnx_runtime():
    groups = {"of_keys": [0, 0, 1, 1], "of_values": [0, 0, 1, 1], "seen": np.tri(3, 8, 5, bool)}
    before = model_of(CACHE.replace("float", "float16"), CACHED, 18, never=-np.inf, **groups)
    after = optimize(before, "--runtime", "onnxruntime")
    assert (ops(after)["Softmax"], ops(after)["Gather"]) == (1, 0)
    assert_same_function(before, after, rtol=3e-2, atol=3e-2)


def test_half_floats_keep_their_wider_softmax():
    body = block("s = Cast<to = 1>(d)", "w = Cast<to = 10>(p)")
    before = model_of(HEADS.replace("float", "float16"), body, 23)
    after = optimize(before)
    assert attributes(after, "Attention")[1]["softmax_precision"] == onnx.TensorProto.FLOAT
    assert_same_function(before, after, rtol=5e-2, atol=5e-2)


@pytest.mark.parametrize(
    ("inputs", "body", "outputs", "reason"),
    [
        ("", block(), "y, p", "something else reads its weights"),
        ("", block(), "y, d", "something else reads its scores"),
        ("", block("s = Relu(d)"), "y", "no scale, softcap or mask"),
        ("", block(weights="w = Sqrt(p)"), "y", "changed after the Softmax"),
        ("", block().replace("Softmax", "Softmax<axis = 2>"), "y", "does not run along keys"),
        (", float[T] f", block("s = Mul(d, f)"), "y", "scaled by a tensor"),
        (", bool[S,T] m", block("s = Where(m, d, small)"), "y", "too near to real scores"),
        (", float[S,T] m", block("t = Add(d, m) s = Tanh(t)"), "y", "softcap comes after"),
        (", bool[T] m", block(weights="w = Where(m, p, zero)"), "y", "changed after the Softmax"),
        (
            ", bool[T] c, float[S,T] m",
            block("t = Where(c, d, billion) s = Add(t, m)"),
            "y",
            "another mask competes",
        ),
    ],
)
def test_a_block_that_computes_something_else_stays_and_the_trace_says_why(
    inputs, body, outputs, reason, tmp_path
):
    onnx.save(model_of(HEADS + inputs, body, 23, outputs, **NUMBERS), tmp_path / "in.onnx")
    done = regraft(tmp_path / "in.onnx", tmp_path / "out.onnx", "--trace")
    assert "fused 0 of 1 attention blocks" in done.stdout
    assert reason in done.stderr
    assert "Attention" not in ops(onnx.load(tmp_path / "out.onnx"))


@pytest.mark.parametrize(("opset", "options"), [(22, ()), (23, ("--exact",))])
def test_nothing_is_fused_unasked(opset, options):
    assert ops(fused(HEADS, block(), *options, opset=opset)) == {"MatMul": 2, "Softmax": 1}


PLACES = "z = Shape(q) n = Gather(z, i2) keys = Range(i0, n, i1) rows = Unsqueeze(keys, last)"
ONES = "z = Shape<start = 2>(d) ones = ConstantOfShape<value = bool[1] {1}>(z)"


@pytest.mark.parametrize(
    ("scores", "is_causal"),
    [
        (f"{PLACES} c = LessOrEqual(keys, rows) s = Where(c, d, never)", True),
        (f"{PLACES} c = Greater(keys, rows) s = Where(c, lowest, d)", True),
        (f"{PLACES} c = Less(keys, rows) s = Where(c, d, lowest)", False),
        (f"{PLACES} c = GreaterOrEqual(keys, rows) s = Where(c, d, lowest)", False),
        (f"{PLACES} c = Greater(keys, rows) b = Where(c, small, zero) s = Add(d, b)", False),
        (f"{ONES} c = Trilu<upper = 0>(ones) s = Where(c, d, never)", True),
        (f"{ONES} c = Trilu(ones, i1) s = Where(c, never, d)", True),
        (f"{ONES} c = Trilu<upper = 0>(ones, i1) s = Where(c, d, never)", False),
    ],
)
def test_a_causal_mask_becomes_the_attribute(scores, is_causal):
    node, given = attributes(fused(SQUARE, block(scores)), "Attention")
    assert (given.get("is_causal", 0), len(node.input)) == ((1, 3) if is_causal else (0, 4))


CACHE = "float[B,4,3,8] q, float[B,2,3,8] a, float[B,2,3,8] b, float[B,2,5,8] c, float[B,2,5,8] e"
CACHED = """keys = Concat<axis = 2>(c, a) values = Concat<axis = 2>(e, b)
    all = Gather<axis = 1>(keys, of_keys) k = Transpose<perm = [0, 1, 3, 2]>(all)
    v = Gather<axis = 1>(values, of_values) """ + block("s = Where(seen, d, never)")


def cached(of_keys=(0, 0, 1, 1), of_values=(0, 0, 1, 1), shift=5, **how):
    constants = {"of_keys": list(of_keys), "of_values": list(of_values)}
    how = {"outputs": "y, keys, values"} | how
    return fused(CACHE, CACHED, *FINITE, seen=np.tri(3, 8, shift, bool), **constants, **how)


@pytest.mark.parametrize(("shift", "mask"), [(5, False), (0, True)])
def test_grouped_heads_and_the_cache_join(shift, mask):
    after = cached(shift=shift)
    assert ops(after) == {"Attention": 1}
    assert bool(attributes(after, "Attention")[0].input[3]) == mask


def test_a_cache_that_nothing_else_reads_stays_outside():
    assert ops(cached(outputs="y")) == {"Attention": 1, "Concat": 2}


def test_so_does_one_that_may_be_empty_and_of_another_batch():
    inputs = "float[2,4,1,8] q, float[B,4,P,8] c, float[B,4,P,8] e"
    body = """keys = Concat<axis = 2>(c, q) v = Concat<axis = 2>(e, q)
        k = Transpose<perm = [0, 1, 3, 2]>(keys) """
    before = model_of(inputs, body + block(), 23, "y, keys, v")
    after, empty = optimize(before), np.zeros((1, 4, 0, 8), np.float32)
    assert ops(after) == {"Attention": 1, "Concat": 2}
    assert_same_function(before, after, random_feeds(before) | {"c": empty, "e": empty}, atol=1e-4)


@pytest.mark.parametrize("weights", ["w = Identity(p)", GUARD])
@pytest.mark.parametrize(("axis", "is_joined"), [(-1, True), (2, False)])
def test_weights_on_two_sets_of_values_are_one_block(weights, axis, is_joined):
    body = f"{block(weights=weights)} z = MatMul(w, u) both = Concat<axis = {axis}>(y, z)"
    left = ops(fused(HEADS + ", float[B,4,T,6] u", body, outputs="both"))
    assert (left["Attention"], left["MatMul"]) == ((1, 0) if is_joined else (0, 3))


@pytest.mark.parametrize("opset", [18, 23])
def test_heads_that_take_turns_are_no_groups(opset):
    assert ops(cached((0, 1, 0, 1), (0, 1, 0, 1), opset=opset))["Gather"] == 2


def test_values_in_other_groups_than_their_keys_keep_their_copies():
    assert ops(cached(of_values=(0, 1, 1, 1)))["Gather"] == 2


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("product", ["d = MatMul(q, k)", "h = Mul(k, half) d = MatMul(q, h)"])
def test_queries_are_regrouped_for_a_cache_at_any_opset(opset, product):
    body = CACHED.replace("Softmax", "Softmax<axis = 3>").replace("d = MatMul(q, k)", product)
    groups = {"of_keys": [0, 0, 1, 1], "of_values": [0, 0, 1, 1], "seen": np.tri(3, 8, 5, bool)}
    after = fused(CACHE, body, opset=opset, **groups)
    assert "Gather" not in ops(after)
    assert attributes(after, "Transpose")[1]["perm"] == [0, 1, 2, 4, 3]  # for a runtime to fuse
    assert ops(optimize(after, "--opset", 23, *FINITE))["Attention"] == 1


def test_they_are_not_regrouped_without_one():
    inputs = "float[B,4,S,8] q, float[B,2,8,S] a, float[B,2,S,8] b"
    body = "k = Gather<axis = 1>(a, groups) v = Gather<axis = 1>(b, groups) " + block()
    assert ops(fused(inputs, body, opset=18, groups=[0, 0, 1, 1]))["Gather"] == 2


ROTATION = {"halves": [4, 4], "parts": [8, 4], "pairs": [0, 0, 0, 4, 2], "whole": [0, 0, 0, 8]}
ROTATION |= {"twice": [0, 0, 1, 1, 2, 2, 3, 3], "swap": [1, 0, 3, 2, 5, 4, 7, 6]}
ROTATION |= {"signs": [-1.0, 1.0] * 4, "ones": [1, 1], "even": [0, 2, 4, 6], "odd": [1, 3, 5, 7]}
HALF = """a, b = Split<axis = -1>(x, halves) n = Neg(b) r = Concat<axis = -1>(n, a)
    u = Mul(x, c) w = Mul(r, s) y = Add(u, w)"""
ANGLES = "e = Concat<axis = -1>(t, t) c = Cos(e) s = Sin(e) "
TURN = "ac = Mul(a, c) bs = Mul(b, s) bc = Mul(b, c) sa = Mul(s, a) u = Sub(ac, bs) w = Add(sa, bc)"
APART = f"a, b = Split<axis = -1>(x, halves) {TURN} y = Concat<axis = -1>(u, w)"
TABLE = np.random.default_rng(0).normal(size=(5, 4))
DOUBLED = np.tile(TABLE, 2)


@pytest.mark.parametrize(
    ("inputs", "body", "expected"),
    [
        ("float[B,2,S,8] x, float[S,4] t", ANGLES + HALF, {}),
        ("float[B,S,2,8] x, float[B,S,1,4] t", ANGLES + HALF, {"num_heads": 2}),
        ("float[B,S,8] x, float[B,S,4] t", ANGLES + HALF, {}),
        ("float[1,1,5,8] x, float[1,1,5,4] t", ANGLES + HALF, {}),
        ("float[B,2,5,8] x", "c = Identity(doubled) s = Neg(doubled) " + HALF, {}),
        ("float[B,2,S,8] x, float[S,4] c, float[S,4] s", APART, {}),
        (
            "float[B,2,S,8] x, float[B,2,S,3] start, float[S,4] c, float[S,4] s",
            f"""a = Gather<axis = 3>(x, even) b = Gather<axis = 3>(x, odd) {TURN}
                y = Concat<axis = -1>(start, u, w)""",
            {},
        ),
        (
            "float[B,2,S,12] z, float[S,4] t",
            "x, rest = Split<axis = -1>(z, parts) "
            + (ANGLES + HALF).replace("y =", "o =")
            + " y = Concat<axis = -1>(o, rest)",
            {"rotary_embedding_dim": 8},
        ),
        (
            "float[B,2,S,8] x, float[S,4] t",
            """e = Gather<axis = 1>(t, twice) c = Cos(e) s = Sin(e) g = Gather<axis = 3>(x, swap)
               r = Mul(g, signs) u = Mul(x, c) w = Mul(r, s) y = Add(u, w)""",
            {"interleaved": 1},
        ),
        (
            "float[B,2,S,8] x, float[S,4,1] c, float[S,4,1] s",
            f"""z = Reshape(x, pairs) a, b = Split<axis = -1>(z, ones) {TURN}
                o = Concat<axis = -1>(u, w) y = Reshape(o, whole)""",
            {"interleaved": 1},
        ),
    ],
)
def test_rotations_fuse(inputs, body, expected):
    after = fused(inputs, body, doubled=DOUBLED, **ROTATION)
    assert attributes(after, "RotaryEmbedding")[1] == expected
    assert "Add" not in ops(after)
    after = fused(inputs, body, "--runtime", "onnxruntime", opset=18, doubled=DOUBLED, **ROTATION)
    assert ops(after)["RotaryEmbedding"] == 1


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[B,2,S,8] x, float[S,8] c, float[S,8] s", HALF),
        ("float[B,2,S,8] x, float[S,4] t, float[S,4] o", ANGLES.replace("t, t", "t, o") + HALF),
        ("float[B,2,S,8] x, float[S,4] t", ANGLES + HALF.replace("Neg", "Identity")),
        ("float[B,2,S,8] x, float[S,4] t", ANGLES + HALF.replace("(n, a)", "(a, n)")),
        ("float[B,2,S,8] x, float[2,S,4] t", ANGLES + HALF),
        ("float[B,2,5,8] x", "c = Identity(doubled) s = Identity(uneven) " + HALF),
        ("float[B,2,S,8] x, float[S,4] c, float[S,4] s", APART.replace("Sub", "Add")),
        ("float[B,2,S,8] x, float[S,4] c, float[S,4] s", APART.replace("(b, c)", "(b, s)")),
    ],
)
def test_what_is_no_rotation_stays(inputs, body):
    uneven = DOUBLED.copy()
    uneven[-1, -1] += 0.01
    after = fused(inputs, body, doubled=DOUBLED, uneven=uneven, **ROTATION)
    assert "RotaryEmbedding" not in ops(after)


def test_each_rule_of_the_topic_holds():
    names = [line.split()[1] for line in regraft("rules", "list", "attention").stdout.splitlines()]
    verdicts = dict(line.split(": ", 1) for line in regraft("rules", "check").stdout.splitlines())
    assert [name for name in names if not verdicts[name].startswith("holds")] == []
