"""Products of matrices, and what Gemm and MatMul can take in."""

import pytest
from layers import left

SQUARES = "float[3,3] a, float[3,3] b, float[3] c"


@pytest.mark.parametrize(
    "body",
    [
        "t = MatMul(a, b) y = Add(c, t)",
        "t = Gemm<alpha = 2.0, beta = 3.0>(a, b) y = Add(t, c)",
        "t = Transpose(a) y = Gemm<transA = 1>(t, b, c)",
        "t = Transpose(b) y = Gemm(a, t, c)",
        "t = Transpose(a) y = MatMul(t, b)",
        "t = Transpose<perm = [1, 0]>(b) y = MatMul(a, t)",
        "t = Gemm<transB = 1>(a, b) y = Transpose(t)",
        "t = Gemm<beta = 0.5>(a, b, c) y = Div(t, k)",
    ],
)
def test_one_gemm_is_left(body):
    assert left(SQUARES, body, k=3.0) == "Gemm"


@pytest.mark.parametrize(
    "inputs",
    [
        "float[2,3] a, float[3,4] b, float[1,2,4] c",
        "float[1,3] a, float[3,4] b, float[2,4] c",
        "float[2,2,3] a, float[3,4] b, float[4] c",
        "int32[2,3] a, int32[3,4] b, int32[4] c",
    ],
)
def test_a_sum_that_gemm_cannot_do_stays(inputs):
    assert left(inputs, "t = MatMul(a, b) y = Add(t, c)") == "Add MatMul"


def test_near_misses():
    assert left(SQUARES, "t = Transpose(a) y = MatMul(t, b)", 10) == "MatMul Transpose"
    assert left(SQUARES, "t = Gemm(a, b, c) y = Transpose(t)") == "Gemm Transpose"
    assert left(SQUARES, "t = Gemm(a, b, c) y = Add(t, c)") == "Add Gemm"
    assert left(SQUARES, "t = Gemm(a, b, c) y = Mul(t, zero)", zero=0.0) == "Gemm Mul"


@pytest.mark.parametrize(
    ("product", "expected"),
    [
        ("Gemm(t, w, b)", "Add MatMul"),
        ("Gemm<transB = 1>(t, w)", "MatMul"),
        ("MatMul(t, w)", "MatMul"),
    ],
)
def test_a_batch_need_not_be_flattened(product, expected):
    body = f"t = Reshape(x, rows) u = {product} y = Reshape(u, back)"
    constants = {"w": (4, 4), "b": (4,), "rows": [-1, 4]}
    assert left("float[N,3,4] x", body, **constants, back=[-1, 3, 4]) == expected
    assert "Reshape" in left("float[N,3,4] x", body, **constants, back=[-1, 4, 3])


@pytest.mark.parametrize(
    ("columns", "enable", "expected"),
    [(32, [], "Gemm"), (33, [], "Add MatMul"), (33, ["weights_into_gemm"], "Gemm")],
)
def test_large_weights_stay_in_a_matmul_for_quantizers(columns, enable, expected):
    body, weights = "t = MatMul(x, w) y = Add(t, b)", {"w": (32, columns), "b": (columns,)}
    assert left("float[N,32] x", body, enable=enable, **weights) == expected
