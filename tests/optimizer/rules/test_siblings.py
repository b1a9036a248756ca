"""Several products of one operand."""

import functools

import layers
import pytest

left = functools.partial(layers.left, enable=["siblings"])

TOKENS = "float[N,3,4] x"
WEIGHTS = {"wq": (4, 6), "wk": (4, 2), "wv": (4, 2), "bq": (6,), "bk": (2,), "bv": (2,)}


def projections(names, biased):
    return " ".join(
        f"t{n} = MatMul(x, w{n}) {n} = Add(b{n}, t{n})" if n in biased else f"{n} = MatMul(x, w{n})"
        for n in names
    )


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(
    ("names", "biased", "expected"),
    [
        ("qkv", "", "MatMul Split"),
        ("qkv", "qkv", "Add MatMul Split"),
        ("qkv", "qv", "Add MatMul Split"),
        ("qk", "qk", "Add MatMul Split"),
        ("qk", "", "MatMul MatMul"),
        ("qk", "q", "Add MatMul MatMul"),
    ],
)
def test_products_merge_where_that_pays(names, biased, expected, opset):
    assert left(TOKENS, projections(names, biased), opset, ", ".join(names), **WEIGHTS) == expected


def test_products_stay_apart_by_default():
    body = projections("qkv", "")
    assert layers.left(TOKENS, body, 18, "q, k, v", **WEIGHTS) == "MatMul MatMul MatMul"


def test_weights_that_are_inputs_stay_apart():
    inputs, body = f"{TOKENS}, float[4,2] k", "a = MatMul(x, wq) b = MatMul(x, k) c = MatMul(x, wv)"
    assert left(inputs, body, 18, "a, b, c", **WEIGHTS) == "MatMul MatMul MatMul"


def test_a_bias_that_broadcasts_otherwise_stays():
    weights = WEIGHTS | {"bq": (3, 1), "bk": (3, 1)}
    assert left(TOKENS, projections("qkv", "qkv"), 18, "q, k, v", **weights).count("Add") == 3
