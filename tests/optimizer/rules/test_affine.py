"""Scales, shifts and BatchNormalization, folded into the weights beside them."""

import numpy as np
import pytest
from layers import left

IMAGE = "float[N,4,6,6] x"
NORM = "y = BatchNormalization(t, s, o, m, v)"
STATISTICS = {"s": (4,), "o": (4,), "m": (4,), "v": (4,)}
WEIGHTS = {"w": (4, 4, 3, 3), "grouped": (4, 2, 3, 3), "matrix": (4, 4), "b": (4,), **STATISTICS}
LAYERS = [
    (IMAGE, "Conv(x, w)"),
    (IMAGE, "Conv<group = 2, pads = [1, 1, 1, 1]>(x, grouped, b)"),
    (IMAGE, "ConvTranspose(x, w, b)"),
    (IMAGE, "ConvTranspose<group = 2>(x, grouped)"),
    ("float[N,4] x", "Gemm<alpha = 2.0, beta = 0.5>(x, matrix, b)"),
    ("float[N,4] x", "Gemm<transB = 1>(x, matrix)"),
    ("float16[N,4,6,6] x", "Conv(x, w, b)"),
]


def op_of(call):
    return call.replace("<", "(").split("(")[0]


def per_channel(inputs):
    return (4, 1, 1) if "6" in inputs.split("[")[1] else (4,)


@pytest.mark.parametrize(("inputs", "layer"), LAYERS)
def test_batch_norm_joins_a_layer(inputs, layer):
    assert left(inputs, f"t = {layer} {NORM}", **WEIGHTS) == op_of(layer)


@pytest.mark.parametrize(("inputs", "layer"), LAYERS)
def test_a_norm_in_steps_joins_a_layer(inputs, layer):
    body = f"t = {layer} u = Sub(t, c) p = Div(u, d) q = Mul(e, p) y = Add(q, f)"
    constants = dict.fromkeys("cdef", per_channel(inputs))
    assert left(inputs, body, **WEIGHTS, **constants) == op_of(layer)


@pytest.mark.parametrize(("inputs", "layer"), LAYERS)
def test_a_factor_before_a_layer_joins_it(inputs, layer):
    body = f"t = Mul(x, c) y = {layer.replace('(x', '(t')}"
    assert left(inputs, body, **WEIGHTS, c=per_channel(inputs)) == op_of(layer)


@pytest.mark.parametrize("opset", [9, 18])
def test_batch_norm_joins_a_product_of_matrices(opset):
    assert left("float[N,4] x", f"t = MatMul(x, matrix) {NORM}", opset, **WEIGHTS) == "Gemm"


def test_batch_norm_stays_after_a_batch_of_products():
    body = f"t = MatMul(x, matrix) {NORM}"
    assert left("float[N,4,4] x", body, **WEIGHTS) == "BatchNormalization MatMul"


def test_layers_that_share_weights_each_get_their_own():
    body = f"""t = Conv(x, w) {NORM} u = Conv<pads = [1, 1, 1, 1]>(x, w)
               z = BatchNormalization(u, o, s, v, m)"""
    assert left(IMAGE, body, outputs="y, z", **WEIGHTS) == "Conv Conv"


def test_large_shared_weights_are_not_copied():
    body = f"t = Conv(x, big) {NORM} z = Conv<strides = [2, 2]>(x, big)"
    remaining = left("float[1,8192,3,3] x", body, outputs="y, z", big=(4, 8192, 3, 3), **STATISTICS)
    assert remaining == "BatchNormalization Conv Conv"


@pytest.mark.parametrize(
    ("inputs", "norm", "outputs"),
    [
        (IMAGE, NORM, "y, t"),
        (f"{IMAGE}, float[4] k", "y = BatchNormalization(t, s, o, k, v)", "y"),
        (IMAGE, "y, p, q = BatchNormalization<training_mode = 1>(t, s, o, m, v)", "y"),
        (IMAGE, "y = BatchNormalization<epsilon = 0.0>(t, s, o, m, zeros)", "y"),
    ],
)
def test_batch_norm_stays(inputs, norm, outputs):
    remaining = left(inputs, f"t = Conv(x, w) {norm}", 15, outputs, **WEIGHTS, zeros=np.zeros(4))
    assert remaining == "BatchNormalization Conv"


@pytest.mark.parametrize("op", ["Add", "Mul"])
@pytest.mark.parametrize("shape", [(4,), (4, 1), (4, 1, 1, 1), (1, 1, 4, 1, 1)])
def test_a_constant_along_another_axis_stays(op, shape):
    body = f"t = Conv(x, w) y = {op}(t, c)"
    assert set(left("float[4,4,6,6] x", body, **WEIGHTS, c=shape).split()) == {"Conv", op}


def test_a_factor_that_would_overflow_half_weights_stays():
    body = "t = Conv(x, big) y = Mul(t, c)"
    big, c = np.full((2, 1, 1, 1), 300.0), np.array([[[1.0]], [[300.0]]])
    assert left("float16[1,1,1,1] x", body, big=big, c=c) == "Conv Mul"


@pytest.mark.parametrize(
    "norm", ["BatchNormalization(x, s, o, m, v)", "InstanceNormalization(x, s, o)"]
)
def test_a_scale_and_shift_join_a_norm(norm):
    body = f"t = {norm} u = Mul(t, c) y = Sub(u, d)"
    assert left(IMAGE, body, **STATISTICS, c=(4, 1, 1), d=(1, 4, 1, 1)) == op_of(norm)
    assert left(IMAGE, body, **STATISTICS, c=(6,), d=(6,)) == f"{op_of(norm)} Mul Sub"


def test_a_scale_and_shift_before_batch_norm_join_it():
    body = f"u = Mul(x, c) t = Add(u, d) {NORM}"
    assert left(IMAGE, body, **STATISTICS, c=(4, 1, 1), d=(4, 1, 1)) == "BatchNormalization"
    with_zero = np.arange(4.0).reshape(4, 1, 1)
    assert left(IMAGE, body, **STATISTICS, c=with_zero, d=(6,)) == "Add BatchNormalization Mul"
    assert left(IMAGE, body, **STATISTICS, c=with_zero, d=(1,)) == "BatchNormalization Mul"


def test_a_bias_of_zeros_goes():
    body = "n = Shape<end = 1>(k) zeros = Expand(zero, n) y = Conv(x, k, zeros)"
    inputs = f"{IMAGE}, float[M,4,1,1] k"
    assert left(inputs, body, zero=0.0) == "Conv"
    assert left(inputs, body, zero=1e-30) == "Conv Expand Shape"


@pytest.mark.parametrize(
    ("inputs", "layer", "joins"),
    [
        (IMAGE, "Conv<strides = [2, 2]>(t, w)", True),
        (IMAGE, "Conv<group = 2>(t, grouped, b)", True),
        ("float[N,4] x", "Gemm<alpha = 2.0, beta = 0.5, transB = 1>(t, matrix, b)", True),
        (IMAGE, "Conv<pads = [0, 0, 0, 1]>(t, w)", False),
        (IMAGE, 'Conv<auto_pad = "SAME_UPPER">(t, w)', False),
        (IMAGE, "ConvTranspose(t, w)", False),
        ("float[4,4] x", "Gemm<transA = 1>(t, matrix)", False),
    ],
)
@pytest.mark.parametrize("shift", ["Sub(rounded, c)", "BatchNormalization(x, s, o, m, v)"])
def test_a_shift_joins_the_next_layer_unless_that_pads(inputs, layer, joins, shift):
    body = f"rounded = Mul(x, k) t = {shift} y = {layer}"
    remaining = left(inputs, body, **WEIGHTS, c=per_channel(inputs), k=0.7)
    assert (remaining == op_of(layer)) == joins


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("t = MatMul(x, matrix) y = Div(t, c)", "MatMul"),
        ("t = MatMul(x, matrix) u = Add(b, t) y = Mul(c, u)", "Add MatMul"),
        ("t = Mul(x, c) y = MatMul(t, matrix)", "MatMul"),
    ],
)
def test_factors_along_the_last_axis_join_a_product(body, expected):
    assert left("float[N,4,4] x", body, **WEIGHTS, c=(4,), enable=["affine"]) == expected
    assert left("float[N,4,4] x", body, **WEIGHTS, c=(4, 1), enable=["affine"]) != expected
    assert left("float[N,4,4] x", body, **WEIGHTS, c=(4,)) != expected


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("Flatten<axis = 2>(u)", "Gemm Reshape"),
        ("Transpose<perm = [0, 2, 1]>(u)", "Add MatMul Transpose"),
        ("Transpose<perm = [2, 1, 0]>(u)", "Add BatchNormalization MatMul Transpose"),
    ],
)
def test_batch_norm_joins_a_product_whose_columns_become_channels(layout, expected):
    body = f"p = MatMul(x, matrix) u = Add(p, b) t = {layout} {NORM}"
    assert left("float[N,4,4] x", body, **WEIGHTS) == expected


@pytest.mark.parametrize(("branch", "joins"), [("Conv(x, three, c)", True), ("Conv(x, k)", False)])
def test_batch_norm_joins_concatenated_branches(branch, joins):
    body = f"p = Conv(x, one) q = {branch} t = Concat<axis = 1>(p, q) {NORM}"
    weights = {"one": (1, 4, 3, 3), "three": (3, 4, 3, 3), "c": (3,), **STATISTICS}
    assert (left(f"{IMAGE}, float[3,4,3,3] k", body, **weights) == "Concat Conv Conv") == joins


def test_standardized_weights_fold():
    body = """flat = Reshape(w, rows)
              n, p, q = BatchNormalization<training_mode = 1>(flat, s, o, m, v)
              k = Reshape(n, kernel) y = Conv(x, k)"""
    assert left(IMAGE, body, **WEIGHTS, rows=[1, 4, -1], kernel=[4, 4, 3, 3]) == "Conv"


@pytest.mark.parametrize(("batch", "expected"), [(1, "InstanceNormalization"), (2, "Batch")])
def test_weights_standardized_as_a_batch_of_one_need_no_statistics(batch, expected):
    body = "y, p, q = BatchNormalization<training_mode = 1>(w, x, o, m, v)"
    constants = {"w": (batch, 4, 9), "o": (4,), "m": (4,), "v": (4,)}
    assert left("float[4] x", body, special=False, **constants).startswith(expected)
