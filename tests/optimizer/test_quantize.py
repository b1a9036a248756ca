"""`--quantize`: what is quantized, in which form, and how well."""

import re

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, numpy_helper

import harness

NBITS = "--runtime", "onnxruntime"
FORMS = pytest.mark.parametrize("form", [(), NBITS], ids=["standard", "nbits"])
WIDTHS = pytest.mark.parametrize("width", ["int8", "int4"])
BOUND = {"int8": 0.02, "int4": 0.25}  # of the error of an output, in norm


def normal(*shape, seed=0, dtype=np.float32):
    return (np.random.default_rng(seed).normal(size=shape) / 8).astype(dtype)


def model_of(text, opset=21, **tensors):
    model = harness.parse(text, opset)
    model.graph.initializer.extend(numpy_helper.from_array(a, n) for n, a in tensors.items())
    return model


def product(w, opset=21):
    name = {"float32": "float", "float64": "double"}.get(w.dtype.name, w.dtype.name)
    rows, columns = w.shape
    text = f"g ({name}[M,{rows}] x) => ({name}[M,{columns}] y) {{ y = MatMul(x, w) }}"
    return model_of(text, opset, w=w)


def stored(model):
    """The dtypes of the large initializers, sorted."""
    large = [t for t in model.graph.initializer if np.prod(t.dims) >= 1024]
    return sorted(TensorProto.DataType.Name(t.data_type).lower() for t in large)


def distance(actual, expected):
    actual, expected = np.float64(actual), np.float64(expected)
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def quantized(before, width, *options, feeds=None):
    """The result, which is valid, close to the original, and left alone by a second run."""
    options = ("--quantize", width, *options)
    after = harness.optimize(before, *options)
    onnx.checker.check_model(after, full_check=True)
    assert harness.optimize(after, *options) == after
    feeds = feeds or harness.random_feeds(before, 3)
    expected = harness.session(before).run(None, feeds)
    for optimizing in (False, True):
        for pair in zip(harness.session(after, optimizing).run(None, feeds), expected, strict=True):
            assert pair[0].shape == pair[1].shape
            assert distance(*pair) < BOUND[width]
    return after


def loaded_ops(model, tmp_path):
    """The ops that ONNX Runtime runs."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.optimized_model_filepath = str(tmp_path / "loaded.onnx")
    ort.InferenceSession(model.SerializeToString(), options)
    return harness.ops(onnx.load(tmp_path / "loaded.onnx"))


def summary(model, tmp_path, *options, status=0):
    onnx.save(model, tmp_path / "in.onnx")
    done = harness.regraft(tmp_path / "in.onnx", tmp_path / "out.onnx", *options, status=status)
    return done.stdout + done.stderr


def dequantized(model):
    """The one weight of a model, in the dtype of its scales, and those."""
    (node,) = (node for node in model.graph.node if node.op_type == "DequantizeLinear")
    arrays = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
    codes, scales = (arrays[name] for name in node.input)
    block = onnx.helper.get_node_attr_value(node, "block_size")
    spread = np.repeat(scales.astype(np.float64), block, 0)[: len(codes)]
    return codes.astype(np.float64) * spread, scales


@FORMS
@WIDTHS
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("shape", [(64, 48), (71, 33), (20, 131), (1100, 701)])
def test_products_get_the_fast_kernel(shape, dtype, width, form, tmp_path):
    after = quantized(product(normal(*shape, dtype=dtype)), width, *form)
    assert harness.ops(after) == (
        {"MatMulNBits": 1} if form else {"DequantizeLinear": 1, "MatMul": 1}
    )
    assert set(loaded_ops(after, tmp_path)) - {"Cast"} == {"MatMulNBits"}
    assert form or width in stored(after)


@FORMS
@pytest.mark.parametrize("block", [2, 7, 16, 48, 128, 4096])
def test_block_sizes(block, form):
    after = quantized(product(normal(300, 77)), "int4", "--block-size", block, *form)
    assert onnx.helper.get_node_attr_value(after.graph.node[0], "block_size") == block
    assert ("MatMulNBits" in harness.ops(after)) == (bool(form) and block in (16, 128))


@FORMS
@pytest.mark.parametrize(
    ("attributes", "addend"),
    [
        ("", (48,)),
        ("<transB = 1>", (48,)),
        ("<transB = 1, beta = 0.5>", (1, 48)),
        ("<transA = 1, alpha = 0.25>", (48,)),
        ("<alpha = 2.0, beta = 3.0>", (64, 48)),
        ("", ()),
    ],
)
def test_gemm_is_respelled_for_the_fast_kernel(attributes, addend, form, tmp_path):
    w = normal(48, 64) if "transB" in attributes else normal(64, 48)
    text = f"g (float[64,64] x) => (float[64,48] y) {{ y = Gemm{attributes}(x, w, c) }}"
    after = quantized(model_of(text, w=w, c=normal(*addend, seed=1)), "int4", *form)
    if form or "transA" not in attributes:  # ONNX Runtime takes that back into the Gemm
        assert loaded_ops(after, tmp_path)["MatMulNBits"] == 1


@pytest.mark.parametrize("layer", ["u = Gemm(x, w, b)", "p = MatMul(x, w) u = Add(b, p)"])
def test_a_relu_costs_no_product_the_fast_kernel(layer, tmp_path):
    text = f"""g (float[M,64] x) => (float[M,64] y)
               {{ {layer} r = Relu(u) z = MatMul(r, v) s = Sin(z) y = Relu(s) }}"""
    before = model_of(text, w=normal(64, 64), v=normal(64, 64, seed=1), b=normal(64))
    after = quantized(before, "int8")
    assert harness.ops(after)["Relu"] == 1
    assert loaded_ops(after, tmp_path)["MatMulNBits"] == 2


@WIDTHS
@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("MatMul(w, x)", (33, 63)),
        ("Gemm<transA = 1>(w, x)", (63, 33)),
        ("MatMul(x, w)", (3, 64, 33)),
        ("MatMul(w, x)", (2, 33, 63)),
    ],
)
def test_weights_on_the_left_and_batches_of_them(call, shape, width):
    result = ", ".join("?" * len(shape))
    text = f"g (float[63,64] x) => (float[{result}] y) {{ y = {call} }}"
    assert stored(quantized(model_of(text, w=normal(*shape)), width, *NBITS)) == [width]


def language_model(ending, hidden=64, **tensors):
    text = f"""g (int64[B,S] ids) => (float[B,S,500] y) {{
        e = Gather(table, ids) t = Tanh(e) u = MatMul(t, up) r = Relu(u)
        d = MatMul(r, down) h = Add(e, d) {ending} }}"""
    table, up, down = normal(500, hidden), normal(hidden, 96, seed=1), normal(96, hidden, seed=2)
    return model_of(text, **{"table": table, "up": up, "down": down} | tensors)


IDS = {"ids": np.array([[0, 499, -3], [7, 7, 250]])}


def test_the_embedding_and_the_head_keep_eight_bits():
    before = language_model("l = MatMul(h, head) y = Softmax(l)", head=normal(64, 500, seed=3))
    after = quantized(before, "int4", feeds=IDS)
    dtypes = {t.name: t.data_type for t in after.graph.initializer}
    assert dtypes["table"] == dtypes["head"] == TensorProto.INT8
    assert dtypes["up"] == dtypes["down"] == TensorProto.INT4


@FORMS
@pytest.mark.parametrize("hidden", [64, 72])
@pytest.mark.parametrize("is_copied", [False, True])
def test_tied_weights_are_stored_once(is_copied, hidden, form, tmp_path):
    tensors = {"gain": normal(hidden, seed=4) + 1}
    head = "n = Mul(h, gain) y = MatMul(n, head)"
    if is_copied:
        tensors["head"] = normal(500, hidden).T
    else:
        head = "head = Transpose(table) " + head
    after = quantized(language_model(head, hidden, **tensors), "int4", *form, feeds=IDS)
    assert sum(np.prod(t.dims) >= 500 * hidden for t in after.graph.initializer) == 1
    assert loaded_ops(after, tmp_path)["MatMulNBits"] == 3


def test_a_head_that_differs_in_one_weight_is_not_tied():
    head = normal(500, 64).T.copy()
    head[-1, -1] += 1
    after = quantized(language_model("y = MatMul(h, head)", head=head), "int8", feeds=IDS)
    assert stored(after).count("int8") == 4


@FORMS
@pytest.mark.parametrize(("axis", "shape"), [(0, (40, 70)), (1, (70, 40)), (1, (2, 40, 70))])
@pytest.mark.parametrize("index", ["", "[2]", "[2,3]"])
def test_tables_are_gathered_before_they_are_dequantized(axis, shape, index, form):
    rank = len(shape) - 1 + len(re.findall(r"\d", index))
    text = f"""g (int32{index} i) => (float[{",".join("?" * rank)}] y)
               {{ y = Gather<axis = {axis}>(w, i) }}"""
    after = quantized(model_of(text, w=normal(*shape)), "int8", *form)
    assert "float" not in stored(after)
    assert after.graph.node[-1].op_type != "Gather"


@FORMS
def test_a_shared_weight_is_stored_once_in_bodies_and_either_way_round(form):
    text = """g (float[M,64] x, bool c) => (float[M,64] y) { y = If(c) <
        then_branch = t () => (float[M,64] a) { a = MatMul(x, w) },
        else_branch = e () => (float[M,64] b) { b = Gemm<transB = 1>(x, w) }> }"""
    for c in (True, False):
        feeds = {"x": normal(3, 64), "c": np.array(c)}
        after = quantized(model_of(text, w=normal(64, 64)), "int4", *form, feeds=feeds)
        assert stored(after) == ["int4"]


@FORMS
def test_a_tied_head_in_a_body(form):
    ending = """y = If(c) <then_branch = t () => (float[B,S,500] a)
            { head = Transpose(table) a = MatMul(h, head) },
        else_branch = e () => (float[B,S,500] b) { b = MatMul(h, other) }>"""
    before = language_model(ending, other=normal(64, 500, seed=5))
    before.graph.input.append(onnx.helper.make_tensor_value_info("c", TensorProto.BOOL, []))
    assert "float" not in stored(
        quantized(before, "int8", *form, feeds=IDS | {"c": np.array(True)})
    )


@pytest.mark.parametrize("scales", [(), (48,)])
def test_a_quantized_weight_of_a_body_still_loads(scales):
    text = """g (float[M,64] x, bool c) => (float[M,?] y) { y = If(c) <
        then_branch = t () => (float[M,48] a) { w = DequantizeLinear(q, s) a = MatMul(x, w) },
        else_branch = e () => (float[M,64] b) { b = Neg(x) }> }"""
    before = model_of(text)
    stored = {"q": (normal(64, 48) * 99).astype(np.int8), "s": np.full(scales, 0.1, np.float32)}
    body = before.graph.node[0].attribute[0].g
    body.initializer.extend(numpy_helper.from_array(a, name) for name, a in stored.items())
    after = harness.optimize(before)
    feeds = {"x": normal(3, 64), "c": np.array(True)}
    harness.assert_close(*(harness.session(m, True).run(None, feeds) for m in (after, before)))
    assert harness.optimize(after) == after


def test_equal_zero_points_in_a_body_stay_apart_in_a_second_run():
    text = """g (float[M,16] x, bool c) => (float[M,16] y) <float s = {0.5}, float t = {0.25},
        uint8 p = {128}, uint8 q = {128}> { y = If(c) <
        then_branch = t () => (float[M,16] a) { v = DequantizeLinear(first, s, p)
            w = DequantizeLinear(second, t, q) h = MatMul(x, v) a = MatMul(h, w) },
        else_branch = e () => (float[M,16] b) { b = Neg(x) }> }"""
    codes = np.arange(256, dtype=np.uint8).reshape(16, 16)
    after = harness.optimize(model_of(text, first=codes, second=codes.T.copy()))
    assert harness.optimize(after) == after


@pytest.mark.parametrize(("read", "sums"), [("padded", 1), ("d", 0)])
def test_a_body_reads_what_was_dequantized_and_moved(read, sums):
    before = model_of(f"""g (int8[4,4] x, bool c) => (float[4,4] y)
        <float s = {{0.5}}, int64[4] nothing = {{0, 0, 0, 0}}> {{
        d = DequantizeLinear(x, s) moved = Transpose(d) padded = Pad(moved, nothing)
        y = If(c) <then_branch = t () => (float[4,4] a) {{ a = Abs({read}) }},
                   else_branch = e () => (float[4,4] b) {{ b = Neg({read}) }}> }}""")
    after = harness.optimize(before)
    assert (harness.ops(after)["Pad"], harness.ops(after)["Sum"]) == (0, sums)
    harness.assert_same_function(before, after)
    assert harness.optimize(after) == after


def test_weights_that_are_handed_to_a_function():
    text = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        g (float[M,64] x) => (float[M,48] y) { y = local.Linear(x, w) }
        <domain: "local", opset_import: ["" : 21]> Linear (a, b) => (c) { c = MatMul(a, b) }"""
    assert stored(quantized(model_of(text, w=normal(64, 48)), "int4")) == ["int4"]


def test_halves_behind_a_cast():
    text = "g (float[M,1024] x) => (float[M,700] y) { f = Cast<to = 1>(w) y = MatMul(x, f) }"
    after = quantized(model_of(text, w=normal(1024, 700, dtype=np.float16)), "int8")
    assert stored(after).count("int8") == 1


@FORMS
def test_with_other_dtype_and_opset(form):
    before = language_model("head = Transpose(table) y = MatMul(h, head)")
    before.opset_import[0].version = 13
    options = "--dtype", "float16", *(form or ("--opset", 21))
    assert "float" not in stored(quantized(before, "int4", *options, feeds=IDS))


@pytest.mark.parametrize(
    "body",
    [
        "p = MatMul(x, w) y = Add(p, w)",  # which needs the floats
        "y = Mul(x, w)",
        "p = Gather(w, i) y = Floor(p)",
    ],
)
def test_what_stays_in_float(body):
    text = f"g (float[64,64] x, int64[64] i) => (float[64,64] y) {{ {body} }}"
    assert stored(harness.optimize(model_of(text, w=normal(64, 64)), "--quantize", "int8")) == [
        "float"
    ]


@pytest.mark.parametrize("w", [normal(32, 32), normal(4, 600), normal(64, 64).astype(np.float64)])
def test_small_weights_and_doubles_stay_at_any_opset(w, tmp_path):
    assert "no weight was quantized" in summary(product(w, 13), tmp_path, "--quantize", "int4")


@pytest.mark.parametrize("name", ["first", "w", "t", "a", "Gemm"])
def test_keep_float_follows_rewrites(name):
    text = """g (float[M,64] x) => (float[M,64] y) {
        t = Transpose(w) [first] a = Gemm(x, t) s = Mul(a, c) r = Relu(s) y = MatMul(r, v) }"""
    before = model_of(text, w=normal(64, 64), v=normal(64, 64, seed=1), c=normal(64) + 1)
    after = harness.optimize(before, "--quantize", "int8", "--keep-float", name)
    assert stored(after) == ["float", "int8"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--quantize", "int8"), "add --opset 21"),
        (("--quantize", "int5"), "int8 or int4"),
        (("--block-size", 32), "--quantize"),
        (("--quantize", "int8", "--block-size", 1), "from 2 to"),
        (("--quantize", "int8", "--keep-float", "Matmul"), "did you mean 'MatMul'"),
    ],
)
def test_errors(options, message, tmp_path):
    assert message in summary(product(normal(64, 64), 18), tmp_path, *options, status=2)
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("number", [np.nan, -np.inf])
def test_a_weight_that_is_not_finite_stays_and_is_named(number, dtype, tmp_path):
    w = normal(301, 401, dtype=dtype)
    w[-1, -1] = number
    before = product(w.T)
    before.graph.initializer[0].CopyFrom(numpy_helper.from_array(w, "layer.weight"))
    before.graph.node.insert(0, onnx.helper.make_node("Transpose", ["layer.weight"], ["w"]))
    assert "'layer.weight' holds a NaN" in summary(before, tmp_path, "--quantize", "int4")
    assert "DequantizeLinear" not in harness.ops(onnx.load(tmp_path / "out.onnx"))


@WIDTHS
@pytest.mark.parametrize("dtype", [TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_blocks_of_zeros_and_at_the_ends_of_the_range(dtype, width):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(dtype)
    largest, tiny = {"float16": (65504, 1e-4)}.get(dtype.name, (3.38e38, 1e-30))
    w = np.random.default_rng(0).uniform(-1, 1, (64, 40))
    w[0] = -1, 1, *w[0, 2:]
    w = (w * [largest, largest, 0, tiny, 1e-44, *[1] * 35]).astype(dtype)
    after, scales = dequantized(harness.optimize(product(w), "--quantize", width))
    assert scales.dtype == dtype
    assert np.isfinite(after.astype(dtype).astype(np.float64)).all()
    assert not after[:, 2].any()
    for column in (0, 1, 3, 5):
        assert distance(after[:, column], w[:, column]) < BOUND[width] / 2


@pytest.mark.parametrize(("width", "top", "slack"), [("int8", 127, 1.15), ("int4", 8, 1.005)])
def test_scales_have_nearly_the_least_error(width, top, slack):
    w = np.random.default_rng(0).standard_t(5, (32, 2000)).astype(np.float32)
    errors = ((dequantized(harness.optimize(product(w), "--quantize", width))[0] - w) ** 2).sum(0)
    peaks = w[abs(w).argmax(0), range(2000)]

    def errors_at(scales):
        return ((np.clip(np.round(w / scales), -top, top - (top == 8)) * scales - w) ** 2).sum(0)

    assert (errors <= errors_at(peaks / -top) * 1.02).all()
    trials = [errors_at(peaks / (top * r)) for r in np.linspace(-1.3, 1.3, 600) if abs(r) > 0.7]
    assert np.sqrt(errors.sum()) < slack * np.sqrt(np.min(trials, 0).sum())
    assert errors.sum() < 0.95 * errors_at(peaks / -top).sum()


def test_the_summary_gives_the_sizes_and_the_worst_error(tmp_path):
    tame = np.sign(normal(512, 512))
    wild = np.random.default_rng(1).standard_t(3, (512, 512)).astype(np.float32)
    text = "g (float[M,512] x) => (float[M,512] y) { h = MatMul(x, tame) y = MatMul(h, wild) }"
    said = summary(model_of(text, tame=tame, wild=wild), tmp_path, "--quantize", "int4")
    error = distance(dequantized(harness.optimize(product(wild), "--quantize", "int4"))[0], wild)
    assert "2 to int4, in blocks of 32, from 2.0 MiB to 320.0 KiB" in said
    assert f"'wild', with an error of {error:.2%}" in said


@FORMS
@pytest.mark.parametrize("shape", [(300, 40000), (1500, 1001)])
def test_bytes_depend_on_no_threads_tiles_or_formats(shape, form, tmp_path):
    w, options = normal(*shape, dtype=np.float16), ("--quantize", "int4", *form)
    expected = harness.optimize(product(w), *options, "--threads", 1)
    turned = product(w)
    turned.graph.initializer[0].CopyFrom(numpy_helper.from_array(w.T, "stored"))
    turned.graph.node.insert(0, onnx.helper.make_node("Transpose", ["stored"], ["w"]))
    onnx.save(turned, tmp_path / "in.onnx")
    for name in ("out.msgpack", "out.onnxtxt")[: 1 + (shape[1] < 2000)]:
        harness.regraft(tmp_path / "in.onnx", tmp_path / name, *options, "--threads", 5)
        harness.regraft("convert", tmp_path / name, tmp_path / "out.onnx")
        for pair in zip(
            onnx.load(tmp_path / "out.onnx").graph.initializer,
            expected.graph.initializer,
            strict=True,
        ):
            np.testing.assert_array_equal(*map(numpy_helper.to_array, pair), strict=True)
