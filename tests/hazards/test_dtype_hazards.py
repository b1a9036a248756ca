"""Dtypes that an opset or a runtime lacks, integers that wrap, and other edges of the op table."""

import numpy as np
import onnx
import pytest
from hazard import checked
from onnx.reference import ReferenceEvaluator

from harness import ops, optimize, parse


@pytest.mark.parametrize(("opset", "casts"), [(8, 2), (9, 0)])
def test_flatten_takes_integers_from_opset_9(opset, casts):
    text = """g (int32[2,1,2] x) => (int32[2,2] y) {
        a = Cast<to = 11>(x) f = Flatten(a) y = Cast<to = 6>(f) }"""
    after = checked(text, opset=opset)
    onnx.checker.check_model(after, full_check=True)
    assert opset == 8 or ops(after)["Cast"] == casts


@pytest.mark.parametrize(("dtype", "casts"), [(16, 4), (10, 2)])
def test_a_move_is_not_given_a_dtype_that_has_no_kernel(dtype, casts):
    text = f"""g (float[1] x) => (float[4] y) <int64[1] t = {{2}}> {{
        b = Cast<to = {dtype}>(x) w = Cast<to = 1>(b) e = Expand(w, t) n = Cast<to = {dtype}>(e)
        k = Concat<axis = 0>(n, n) y = Cast<to = 1>(k) }}"""
    assert ops(checked(text, opset=17))["Cast"] == casts


def test_a_model_that_has_no_kernels_is_still_rewritten():
    text = """g (bfloat16[2,2] x) => (bfloat16[2,2] y) {
        t = Transpose(x) r = Relu(t) y = Transpose(r) }"""
    assert ops(optimize(parse(text, 17))) == {"Relu": 1}


@pytest.mark.parametrize(("dtype", "result"), [("int32", "Neg"), ("uint32", "Sign")])
def test_a_rule_of_the_user_builds_only_what_the_opset_allows(tmp_path, dtype, result):
    rules = tmp_path / "negate.rules"
    rules.write_text("rule negate: Sign(x) => Neg(x);")
    model = parse(f"g ({dtype}[2] x) => ({dtype}[2] y) {{ y = Sign(x) }}", 17)
    assert ops(optimize(model, "--rules", rules)) == {result: 1}


@pytest.mark.parametrize(
    ("steps", "length"),
    [
        ("t = Cast<to = 6>(s) u = Mul(t, big)", 3),
        ("t = Cast<to = 6>(s) v = Mul(t, t) u = Mul(v, k)", 2000),
        ("t = Cast<to = 6>(s) v = Mul(t, k) u = Pow(v, two)", 3),
        ("t = Cast<to = 6>(s) v = Mul(t, k) w = Add(v, big) u = Add(w, big)", 200000),
        ("b = Cast<to = 7>(big) t = Mul(s, b) u = Cast<to = 6>(t)", 3),
        ("b = Cast<to = 7>(k) t = Mul(s, b) v = Cast<to = 5>(t) u = Cast<to = 6>(v)", 40),
    ],
)
def test_int32_arithmetic_on_dims_wraps(steps, length):
    text = f"""g (float[n] a) => (int32[1] y)
        <int32 big = {{1000000000}}, int32 k = {{1000}}, int32 two = {{2}}> {{
        s = Shape(a) {steps} y = Mod(u, k) }}"""
    checked(text, a=np.zeros(length))


@pytest.mark.parametrize(
    "steps", ["u = Mul(s, big)", "c = Concat<axis = 0>(s, big) u = ReduceProd(c)"]
)
def test_int64_arithmetic_on_dims_wraps(steps):
    text = f"""g (float[n] a) => (int64[1] y)
        <int64[1] big = {{4000000000000000000}}, int64 k = {{1000}}> {{
        s = Shape(a) {steps} y = Mod(u, k) }}"""
    checked(text, a=np.zeros(3))


def test_a_shape_that_passes_through_int32_is_still_known():
    text = """g (float[n,m] a) => (float[n,m] y) {
        s = Shape(a) t = Cast<to = 6>(s) u = Cast<to = 7>(t) r = Relu(a) y = Reshape(r, u) }"""
    assert ops(checked(text)) == {"Relu": 1}


def test_an_initializer_among_the_inputs_of_a_body_takes_no_operand():
    model = onnx.parser.parse_model("""<ir_version: 3, opset_import: ["" : 9]>
        g (float[2] s, float[3,2] x) => (float[2] f, int64[3,1] y) {
            f, y = Scan(s, x) <num_scan_inputs = 1, body =
                b (float[2] a, float[2] e, float[2] w = {1, 2}) => (float[2] o, int64[1] z) {
                    t = Add(a, e) o = Add(t, w) z = Shape(e) }> }""")
    checked(model)


@pytest.mark.parametrize("order", ["p, x", "x, p"])
@pytest.mark.parametrize(("p", "x"), [("a,b", "n,m"), ("a,5", "n,m"), ("a,b", "2,3")])
def test_an_empty_operand_of_concat_may_have_any_dims(order, p, x):
    text = f"""g (float[{p}] p, float[{x}] x) => (int64[1] y) {{
        c = Concat<axis = 0>({order}) y = Shape<start = 1>(c) }}"""
    checked(text, p=np.zeros((0, 5)), x=np.ones((2, 3)), gives=[3])


@pytest.mark.parametrize(
    "steps", ["k = Clip<min = 0.0>(c) y = Add(k, z)", "k = Clip<min = 0.0>(z) y = Min(k, d)"]
)
def test_clip_before_opset_11_stops_at_the_largest_float(steps):
    text = f"""g (double[1] z) => (double[1] y) <double[1] c = {{1e300}}, double d = {{1e200}}> {{
        {steps} }}"""
    feeds = {"z": np.array([1e250 if "Min" in steps else 0.0])}
    (result,) = ReferenceEvaluator(optimize(parse(text, 9))).run(None, feeds)
    assert result == pytest.approx(float(np.finfo(np.float32).max))


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (15, 'y, "", "" = BatchNormalization<training_mode = 1>'),
        (9, 'y, "", "", "", "" = BatchNormalization'),
    ],
)
def test_batch_norm_in_training_keeps_its_omitted_outputs(opset, node):
    text = f"""g (float[2,2] x, float[2] s, float[2] b, float[2] m, float[2] v) => (float[2,2] y) {{
        {node}(x, s, b, m, v) }}"""
    before = parse(text, opset)
    after = optimize(before)
    onnx.checker.check_model(after, full_check=True)
    assert len(after.graph.node[0].output) == len(before.graph.node[0].output)


@pytest.mark.parametrize("opset", [11, 12])
def test_clip_of_an_infinite_half(opset):
    text = """g (float16[2] x) => (float16[2] y)
        <float16[2] c = {31744, 15360}, float16 zero = {0}> { k = Clip(c, zero) y = Add(k, x) }"""
    assert ops(checked(text, opset=opset)) == {"Add": 1}
