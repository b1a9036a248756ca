"""Constants that lose digits when regrouped, and last bits that become whole numbers."""

import numpy as np
import onnx
import pytest

from harness import assert_same_function, ops, optimize, parse, session

HALF = np.float16
ONE = [[[1.0]]]
NORM = "BatchNormalization(t, s, o, m, v)"


def model_of(x, body, opset=18, **constants):
    """A model of the input `x` and the output `y`. Plain floats take the dtype of `x`."""
    name = {"float32": "float", "float64": "double"}.get(x.dtype.name, x.dtype.name)
    dims = ", ".join(["n", *map(str, x.shape[1:])])
    model = parse(f"g ({name}[{dims}] x) => (y) {{ {body} }}", opset)
    for key, value in constants.items():
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(x.dtype if x.dtype.kind == "f" else np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, key))
    model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
    del model.graph.value_info[:]
    return model


def kept(x, body, dtype=np.float32, opset=18, rtol=None, **constants):
    """The ops that are left. Each element must be kept, and a second run must do nothing."""
    x = np.asarray(x, dtype)
    before = model_of(x, body, opset, **constants)
    after = optimize(before)
    if rtol is None:
        rtol = 3e-3 if dtype == HALF else 1e-5
    assert_same_function(before, after, {"x": x}, rtol=rtol, atol=0)
    assert ops(optimize(after)) == ops(after)
    return " ".join(sorted(ops(after).elements()))


@pytest.mark.parametrize("layer", ["y = Gemm(s, w, b)", "p = MatMul(s, w) y = Add(p, b)"])
@pytest.mark.parametrize(("mean", "deviation"), [(100.0, 1e-6), (1.0, 1e-8), (5.0, 1e-3)])
def test_a_standardized_feature_keeps_its_mean(layer, mean, deviation):
    body = f"c = Sub(x, mean) s = Div(c, std) {layer}"
    constants = {"mean": [0, mean], "std": [1, deviation], "w": [[1.0], [1.0]], "b": [0.25]}
    assert kept([[0.5, mean]], body, **constants) == "Gemm Sub"


def test_a_mean_joins_the_layer_if_the_original_rounds_as_much():
    body = "u = Div(x, top) c = Sub(u, mean) s = Div(c, std) y = Gemm(s, w)"
    constants = {"top": 255.0, "mean": [0.48, 0.45], "std": [0.22, 0.23], "w": [[1.0], [1.0]]}
    assert kept([[200, 3]], body, rtol=1e-4, **constants) == "Gemm"


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("t = Div(x, c) y = Conv(t, w)", {"c": 32768.0, "w": [[[9e-4]]]}),
        ("t = Div(x, c) y = Conv(t, w)", {"c": 32768.0, "w": [[[0.02, -0.011]]]}),
        ("t = Conv(x, w) y = Mul(t, c)", {"c": 1e-4, "w": [[[2e-4]]]}),
        ("t = Conv(x, w) y = Mul(t, c)", {"c": 1e-3, "w": [ONE[0], [[1e-4]]]}),
        ("t = MatMul(x, w) y = Mul(t, c)", {"c": 0.01, "w": [[1.0, 1e-5], [1.0, 3e-5]]}),
        ("t = Mul(x, c) y = MatMul(t, w)", {"c": [1.0, 1e-4], "w": [[0.0], [2e-4]]}),
        (
            f"t = Conv(x, w) y = {NORM}",
            {"w": [[[2e-3]]], "s": [0.01], "o": [0.0], "m": [0.0], "v": [6e4]},
        ),
    ],
)
def test_half_weights_do_not_underflow(body, constants):
    assert len(kept([[[30000, -20000]]], body, HALF, **constants).split()) == 2


@pytest.mark.parametrize("width", [2, 256])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sign", [1, -1])
def test_wide_weights_neither_underflow_nor_overflow(width, dtype, sign):
    extreme = float(np.finfo(dtype).max) ** (0.7 * sign)
    w, c = np.ones((width, width)), np.ones(width)
    w[:, -1] = c[-1] = extreme
    body = "t = MatMul(x, w) y = Mul(t, c)"
    assert kept(np.full((1, width), 1 / extreme), body, dtype, w=w, c=c) == "MatMul Mul"


@pytest.mark.parametrize(("weight", "factor", "x"), [(3e38, 4.0, 1e-30), (2e-38, 1e-5, 1e30)])
def test_one_extreme_column_among_many_weights_counts(weight, factor, x):
    w = np.ones((256, 1024))
    w[:, -1] = 0
    w[-1, -1] = weight
    assert (
        kept(np.full((1, 256), x), "t = MatMul(x, w) y = Mul(t, c)", w=w, c=factor) == "MatMul Mul"
    )


def test_factors_stop_joining_large_weights_before_those_vanish():
    body = "t0 = MatMul(x, w) " + " ".join(f"t{n + 1} = Mul(t{n}, c)" for n in range(3))
    w = np.full((128, 128), 1e-33)
    left = kept(np.full((1, 128), 1e30), body + " y = Neg(t3)", w=w, c=1e-4)
    assert "Mul" in left.split()


def test_a_dead_channel_does_not_keep_a_batch_norm():
    x = np.ones((1, 1, 2), np.float32)
    constants = {"w": [ONE[0], [[1e-30]]], "s": [1, 1e-30], "o": [0.5, 0.5], "m": [0.1, 0]}
    assert kept(x, f"t = Conv(x, w) y = {NORM}", v=[1.0, 0], **constants) == "Conv"


@pytest.mark.parametrize(("bias", "left"), [(0.5, "Conv"), (0.0, "BatchNormalization Conv")])
def test_subnormal_half_weights_are_weighed_against_the_bias_of_a_norm(bias, left):
    constants = {"w": [[[0.01]]], "s": [1e-3], "o": [bias], "m": [0.0], "v": [1.0]}
    assert kept([[[100, -70]]], f"t = Conv(x, w) y = {NORM}", HALF, **constants) == left


def test_half_weights_take_a_scale_although_a_few_become_subnormal():
    w = np.random.default_rng(0).uniform(0, 0.05, (64, 64))
    w[3, 5] = 1e-6
    assert kept(np.ones((1, 64)), "t = MatMul(x, w) y = Mul(t, c)", HALF, w=w, c=0.125) == "MatMul"


@pytest.mark.parametrize(
    ("x", "body", "constants"),
    [
        (
            [[2, 5]],
            "d = Sub(x, a) s = Div(d, b) y = Add(s, c)",
            {"a": [1.0, 5], "b": [1, 1e-8], "c": [0.5, 0.5]},
        ),
        ([[2, 1]], "p = Add(x, a) q = Add(p, b) y = Log(q)", {"a": [-1.0, -1], "b": [1, 1e-9]}),
        ([1], "p = Sub(a, x) q = Add(p, b) y = Log(q)", {"a": 1.0, "b": 1e-20}),
        ([[2, 1]], "p = Sub(a, x) y = Add(p, b)", {"a": [1.0, 1], "b": [1, 1e-9]}),
        (
            [[2, 2]],
            "p = Mul(x, a) s = Add(p, b) d = Div(s, c) y = Sigmoid(d)",
            {"a": 2.0, "b": -1.0, "c": [1.0, 0]},
        ),
        ([[2, 0]], "p = Div(x, a) y = Div(p, b)", {"a": [1, 1e-30], "b": [1, 1e-30]}),
        ([50.001], "p = Mul(x, a) s = Add(p, b) y = Mul(s, c)", {"a": 2.0, "b": -100.0, "c": 0.3}),
        (
            [[1.7e9]],
            f"t = Sub(x, c) y = {NORM}",
            {"c": 1.7e9, "s": [0.3], "o": [0.25], "m": [3.0], "v": [1.0]},
        ),
        (
            [[0.7], [0.95]],
            "g = Gemm(x, w, b) p = Add(g, m) y = Sub(p, m)",
            {"w": [[1.5]], "b": [0.25], "m": 12582912.0},
        ),
        ([[1]], "g = Gemm(x, w, b) y = Add(g, c)", {"w": [[1.0]], "b": [-1.0], "c": 1e-9}),
        ([[900001]], "g = Gemm(x, w, b) y = Mul(g, c)", {"w": [[1.0]], "b": [-9e5], "c": 0.3}),
        (
            [900001, 900002, 900003],
            "a = Add(x, c) m = Mul(a, k) y = Clip(m, z, o)",
            {"c": -9e5, "k": 0.3, "z": 0.0, "o": 1.0},
        ),
        (
            [[1]],
            "g = Gemm<beta = 0.0>(x, w, b) y = Add(g, c)",
            {"w": [[2.0]], "b": [np.inf], "c": 1.0},
        ),
    ],
)
def test_constants_do_not_cancel_drown_or_vanish(x, body, constants):
    kept(x, body, **constants)


def test_a_sigmoid_may_pass_one():
    body = "s = Sigmoid(x) c = Clip(s, zero, one) d = Sub(one, c) y = Sqrt(d)"
    assert "Clip" in kept(np.full(16, 17.844), body, zero=0.0, one=1.0)


def test_groups_of_equal_elements_are_normalized_without_nan():
    body = "r = Reshape(x, s) t = InstanceNormalization(r, ones, zeros) y = Reshape(t, shape)"
    constants = {"s": [0, 2, -1], "shape": [-1, 4, 32, 32], "ones": [1.0, 1], "zeros": [0.0, 0]}
    kept(np.full((1, 4, 32, 32), 200.3), body, opset=21, **constants)


@pytest.mark.parametrize(
    "body",
    [
        "t = Mul(x, x) y = ReduceSum(t, last)",
        "t = Abs(x) y = ReduceSum(t, last)",
        "t = ReduceSum(x, last) y = Log(t)",
    ],
)
def test_a_long_sum_stays_the_op_that_adds_best(body):
    x = np.random.default_rng(0).uniform(0.5, 1, (2, 1 << 16))
    assert "ReduceSum" in kept(x, body, rtol=0, last=[1]).split()


@pytest.mark.parametrize(
    "indices",
    [
        "i = Reshape(r, flat)",
        "u = Unsqueeze(r, first) i = Squeeze(u, first)",
        "i = Expand(r, single)",
    ],
)
def test_a_range_that_counts_down_does_not_meet_its_gather(indices):
    body = f"""s = Shape(x) n = Squeeze(s) last = Sub(n, one) r = Range(last, minus, minus)
               {indices} y = Gather(x, i)"""
    x = np.arange(4, dtype=np.float32)
    after = optimize(model_of(x, body, one=1, minus=-1, flat=[-1], first=[0], single=[1]))
    assert list(session(after, optimizing=True).run(None, {"x": x})[0]) == [3, 2, 1, 0]


def test_a_size_is_not_off_by_one():
    body = """s = Shape(x) f = Cast<to = 1>(s) q = Div(f, a) p = Mul(q, b) r = Floor(p)
              e = Cast<to = 7>(r) y = Slice(x, zero, e)"""
    kept(np.arange(256), body, a=256.0, b=224.0, zero=[0])


SCALED = "c = Sub(x, mean) z = Div(c, deviation) s = Mul(z, k)"
SCALER = {"mean": 7.1, "deviation": 3.3, "k": 10.0}
FEATURES = np.arange(1, 400, dtype=np.float32)
THRESHOLDS = (FEATURES - np.float32(7.1)) / np.float32(3.3) * np.float32(10)
BRANCH = "g () => (float[n] r) { r = Neg(s) }"


@pytest.mark.parametrize(
    "end",
    [
        "y = LessOrEqual(s, limits)",
        "y = Floor(s)",
        "y = Mod<fmod = 1>(s, k)",
        "i = Identity(s) r = Relu(i) y = Cast<to = 7>(r)",
        "d = Dropout(s) t = Concat<axis = 0>(d, x) y = Round(t)",
        "l = SequenceConstruct(s, x) t = ConcatFromSequence<axis = 0>(l) y = Ceil(t)",
        f"""top = ReduceMax<keepdims = 0>(x) b = Greater(top, k)
            t = If<then_branch = {BRANCH}, else_branch = {BRANCH}>(b) y = Floor(t)""",
        """y = Scan<num_scan_inputs = 1, body = g (float e) => (float r) { r = Floor(e) }>(s)""",
    ],
)
def test_a_chain_that_ends_in_a_jump_keeps_every_bit(end):
    left = kept(FEATURES, f"{SCALED} {end}", rtol=0, limits=THRESHOLDS, **SCALER)
    assert {"Div", "Mul"} <= set(left.split())


@pytest.mark.parametrize(
    ("body", "function"),
    [
        ("z = Div(x, a) s = Mul(z, b) y = local.F(s)", "q = Floor(p)"),
        (
            "s = local.F(x) y = Floor(s)",
            "a = Constant<value_float = 3.3>() b = Constant<value_float = 7.0>() "
            "z = Div(p, a) q = Mul(z, b)",
        ),
    ],
)
def test_a_chain_is_followed_through_functions(body, function):
    model = parse(f"""<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g (float[n] x) => (float[n] y) <float a = {{3.3}}, float b = {{7}}> {{ {body} }}
        <domain: "local", opset_import: ["" : 18]> F (p) => (q) {{ {function} }}""")
    assert {"Div", "Mul"} <= set(ops(optimize(model)))


@pytest.mark.parametrize(("base", "left"), [(-1.001, "Div Mul Pow"), (1.001, "Div Pow")])
def test_the_exponent_of_a_negative_base_keeps_every_bit(base, left):
    body = "z = Div(x, a) e = Mul(z, b) y = Pow(base, e)"
    assert kept(FEATURES * np.float32(3.3) / np.float32(7), body, a=3.3, b=7.0, base=base) == left


def test_a_value_from_whole_numbers_keeps_every_bit():
    body = "f = Cast<to = 1>(x) z = Div(f, a) y = Mul(z, b)"
    assert kept(np.arange(999), body, np.int64, rtol=0, a=3.3, b=7.0) == "Cast Div Mul"


def test_a_chain_that_ends_otherwise_is_regrouped():
    assert kept(FEATURES, f"{SCALED} y = Tanh(s)", **SCALER) == "Div Sub Tanh"


def test_an_embedding_is_not_a_whole_number():
    body = "e = Gather(table, x) y = Mul(e, k)"
    assert kept([0, 2], body, np.int64, table=[[0.3], [0.4], [0.7]], k=1.7) == "Gather"


def test_a_mask_that_is_compared_is_still_simplified():
    body = """f = Cast<to = 1>(b) d = Sub(one, f) c = Cast<to = 9>(d) y = Where(c, low, x)"""
    left = kept([1, -1], "b = Greater(x, one) " + body, one=1.0, low=-1e9)
    assert left == "Greater Where"


@pytest.mark.parametrize("count", [4, 400])
@pytest.mark.parametrize(("end", "folds"), [("Floor", False), ("Neg", True)])
def test_an_approximation_is_not_folded_before_a_jump(count, end, folds):
    body = f"l = Log(c) q = Div(l, two) f = {end}(q) y = Add(x, f)"
    left = kept(np.zeros((1, count)), body, c=2.0 ** (np.arange(count) % 30), two=np.log(2))
    assert (left == "Add") == folds


def test_a_shift_that_the_input_cancels_stays_before_a_batch_norm():
    body = "t = Sub(x, c) y = BatchNormalization(t, s, b, m, v)"
    constants = {"c": [3.3084645], "s": [2.6], "b": [-2e-4], "m": [-5e-4], "v": [2.9]}
    assert "Sub" in kept([[3.3084645]], body, **constants)
