"""`--runtime`, and a whole decoder with its attention fused in each way."""

import numpy as np
import onnx
import pytest

from decoder import KEY_HEADS, LAYERS, VOCABULARY, WIDTH, generate, small_decoder
from harness import (
    all_nodes,
    assert_close,
    assert_same_function,
    ops,
    optimize,
    parse,
    random_feeds,
    regraft,
    session,
)

LOWEST = float(np.finfo(np.float32).min)
ONNXRUNTIME = ("--runtime", "onnxruntime")
LONG = 400

# The options, and an op that each layer then has.
WAYS = [
    ((), "Softmax"),
    (("--opset", 23), "Attention"),
    (ONNXRUNTIME, "MultiHeadAttention"),
    ((*ONNXRUNTIME, "--opset", 23), "GroupQueryAttention"),
    (("--runtime", "openvino"), "Softmax"),
]


def feed_of(batch, length, past, hidden=slice(0)):
    """The last sequence hides some of its tokens."""
    rng = np.random.default_rng(0)
    feed = {"input_ids": rng.integers(VOCABULARY, size=(batch, length))}
    feed["attention_mask"] = np.ones((batch, past + length), np.int64)
    feed["attention_mask"][-1, hidden] = 0
    for name in (f"past_{part}{layer}" for layer in range(LAYERS) for part in "kv"):
        feed[name] = rng.normal(size=(batch, KEY_HEADS, past, WIDTH)).astype(np.float32)
    return feed


FEEDS = [
    feed_of(1, 1, 0),
    feed_of(2, 5, 0, slice(3)),
    feed_of(2, 4, 3, slice(None)),
    feed_of(2, 1, 6, slice(2)),
    feed_of(2, LONG, 0),
    feed_of(2, LONG, 0, slice(-150, None)),
    feed_of(2, LONG, 0, slice(3)),
    feed_of(1, LONG, 700, slice(650)),
    feed_of(1, LONG, 5, slice(7)),
    feed_of(2, LONG, 5),
]


@pytest.mark.parametrize("fill", [-np.inf, LOWEST, -1e4])
@pytest.mark.parametrize(("options", "op"), WAYS)
def test_a_decoder_keeps_its_results_for_any_padding_and_cache(options, op, fill):
    before = small_decoder(fill=fill)
    after = optimize(before, *options)
    assert ops(after)[op] == LAYERS
    onnx.checker.check_model(after, full_check=True)
    original, sessions = session(before), [session(after), session(after, optimizing=True)]
    tolerance = 1e-2 if fill == -1e4 else 1e-4  # beside it, scores keep few digits
    for feed in FEEDS:
        expected = original.run(None, feed)
        for fused in sessions:
            assert_close(fused.run(None, feed), expected, tolerance, tolerance)
    assert optimize(after, *options) == after


@pytest.mark.parametrize("options", [options for options, _ in WAYS])
def test_a_decoder_generates_the_same_tokens(options):
    before = small_decoder(fill=LOWEST)
    sessions = session(before), session(optimize(before, *options), optimizing=True)
    for feed in feed_of(1, 6, 0), feed_of(3, 6, 0, slice(4)):
        expected, actual = (
            generate(each, feed["input_ids"], feed["attention_mask"], 100) for each in sessions
        )
        assert_close(list(actual), list(expected), 1e-3, 1e-3)


@pytest.mark.parametrize("opset", [18, 23])
def test_a_softcap_reaches_the_op_for_prompts(opset):
    before = small_decoder(opset, softcap=True)
    after = optimize(before, *ONNXRUNTIME)
    assert ops(after)["GroupQueryAttention"] == LAYERS
    for feed in FEEDS:
        assert_same_function(before, after, feed, atol=1e-4)
    assert optimize(after, *ONNXRUNTIME) == after


def test_only_a_long_prompt_without_hidden_rows_takes_the_op_for_prompts():
    model = optimize(small_decoder(), *ONNXRUNTIME)
    choice = next(node for node in model.graph.node if len(node.output) == 3)
    model.graph.output.add(name=choice.input[0])
    taken = [bool(session(model).run([choice.input[0]], feed)[0]) for feed in FEEDS]
    assert taken == [False] * 4 + [True, True, False, True, False, False]


def test_a_short_fixed_length_needs_no_if():
    after = optimize(small_decoder(), *ONNXRUNTIME, "--dim", "length=1")
    assert (ops(after)["MultiHeadAttention"], ops(after)["If"]) == (LAYERS, 0)


@pytest.mark.parametrize("options", [("--runtime", "openvino"), (*ONNXRUNTIME, "--exact")])
def test_only_standard_ops_appear(options):
    after = optimize(small_decoder(), *options)
    assert {node.domain for node in all_nodes(after.graph)} == {""}
    assert [entry.domain for entry in after.opset_import] == [""]


@pytest.mark.parametrize("name", ["onnxruntime", "openvino"])
def test_a_copy_of_a_profile_does_the_same(name, tmp_path):
    (tmp_path / "copy.rules").write_text(regraft("rules", "profile", name).stdout)
    model = small_decoder(23)
    copied = optimize(model, "--runtime", tmp_path / "copy.rules")
    assert copied == optimize(model, "--runtime", name)


def test_a_profile_switches_rules_and_the_command_has_the_last_word(tmp_path):
    (tmp_path / "own.rules").write_text("skip fuse_attention;")
    options = "--runtime", tmp_path / "own.rules"
    assert "Attention" not in ops(optimize(small_decoder(23), *options))
    assert "Attention" in ops(optimize(small_decoder(23), *options, "--enable", "fuse_attention"))


def test_an_unknown_profile_is_refused(tmp_path):
    onnx.save(small_decoder(), tmp_path / "in.onnx")
    done = regraft(tmp_path / "in.onnx", tmp_path / "out.onnx", "--runtime", "ort", status=2)
    assert "there is no profile 'ort': give onnxruntime, openvino or a rule file" in done.stderr


BRANCHING = """rule choose fuse: Abs(x) =>
    branch(Greater(ReduceMin<keepdims = 0>(x), 0), [x], [Max(x, Neg(x))]);"""


@pytest.mark.parametrize(
    "body",
    [
        "y = Abs(x)",
        """c = Cast<to = 9>(n)
           y = If<then_branch = a () => (float[N] t) { t = Abs(x) },
                  else_branch = b () => (float[N] e) { e = Exp(x) }>(c)""",
    ],
)
def test_a_branch_becomes_an_if_that_holds_what_one_side_reads(body):
    before = parse(f"g (float[N] x, int64 n) => (float[N] y) {{ {body} }}")
    after = optimize(before, rules=BRANCHING)
    assert ops(after)["If"] == ops(before)["If"] + 1
    assert not {"Neg", "Max"} & {node.op_type for node in after.graph.node}
    for x in [1, 2], [1, -2]:
        assert_same_function(before, after, {"x": np.float32(x), "n": np.array(1)})


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("Gelu(x)", [2, 3, 16]),
        ("SkipSimplifiedLayerNormalization(x, x, w)", [2, 3, 16]),
        ("MultiHeadAttention<num_heads = 2>(x, x, x)", [2, 3, 16]),
        ("Attention<num_heads = 1>(x, m)", [2, 3, 4]),
        ("MatMulNBits<K = 16, N = 5, block_size = 16>(x, b, w)", [2, 3, 5]),
        ("GatherBlockQuantized(b, i, w)", [7, 1, 16]),
        (
            'GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(x, "", "", "", "", i, i)',
            [2, 3, 8],
        ),
    ],
)
def test_shapes_flow_through_onnx_runtimes_own_ops(call, shape):
    after = optimize(
        parse(f"""<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
        g (float[2, 3, 16] x, float[16] w, float[16, 12] m, uint8[5, 1, 8] b, int32[7] i)
        => (int64[3] y) {{ t = com.microsoft.{call}  y = Shape(t) }}""")
    )
    assert not ops(after)
    tensors = [*after.graph.initializer, *(node.attribute[0].t for node in after.graph.node)]
    assert onnx.numpy_helper.to_array(tensors[0]).tolist() == shape


def test_the_guard_moves_behind_the_product_for_openvino_unless_a_cache_is_read():
    text = """g (float[2, 3, 5, KEYS] s, float[2, 3, KEYS, 4] v) => (float[2, 3, 5, 4] y)
        <float zero = {0}>
        { p = Softmax(s)  n = IsNaN(p)  w = Where(n, zero, p)  y = MatMul(w, v) }"""
    for keys, last in ("5", "Where"), ("T", "MatMul"):
        before = parse(text.replace("KEYS", keys))
        after = optimize(before, "--runtime", "openvino")
        assert after.graph.node[-1].op_type == last
        feeds = random_feeds(before)
        feeds["s"][0, 0, 0] = -np.inf
        assert_same_function(before, after, feeds)
