"""Fusion groups by op class."""

import pytest
from partitioning import graph, partition

SQUARE = "float[4,4] w = {1,2,3,4,5,6,7,8,9,8,7,6,5,4,3,2}, float[4] b = {1,2,3,4}"


def fuse(body, outputs="y", rules=""):
    return partition(graph(body, outputs=outputs, constants=SQUARE), rules, "--fuse")


@pytest.mark.parametrize(
    ("body", "groups"),
    [
        ("m = MatMul(x, w) a = Add(m, b) y = Relu(a)", ["MatMul Add Relu"]),
        ("m = MatMul(x, w) s = Sigmoid(m) y = Mul(m, s)", ["MatMul Sigmoid Mul"]),
        (
            "m = MatMul(x, w) n = BatchNormalization(m, b, b, b, b) y = Relu(n)",
            ["MatMul BatchNormalization Relu"],
        ),
        ("r = Relu(x) y = MatMul(r, w)", []),
        ("m = MatMul(x, w) n = MatMul(x, w) y = Add(m, n)", ["MatMul Add"]),
        ("m = MatMul(x, w) s = Softmax(m) y = Add(m, s)", []),
        ("m = MatMul(x, w) t = Transpose(m) y = Transpose(t)", ["Transpose Transpose"]),
        (
            "e = Exp(x) t = Transpose(e) n = Neg(t) y = Transpose(n)",
            ["Exp Transpose Neg Transpose"],
        ),
        ("e = Exp(x) s = ReduceSum(e) y = Add(x, s)", ["Exp ReduceSum"]),
        ("m = MatMul(b, w) y = Add(x, m)", []),
    ],
)
def test_what_fuses(body, groups):
    assert fuse(body).fused() == groups


def test_a_value_that_is_an_output_ends_its_group():
    result = fuse("m = MatMul(x, w) a = Add(m, b) y = Relu(a)", outputs="y a")
    assert (result.fused(), result.host()) == (["MatMul Add"], ["Relu"])


def test_a_group_has_at_most_256_nodes():
    body = " ".join(f"v{at + 1} = Neg(v{at})" for at in range(300)).replace("v0", "x")
    assert [len(group.split()) for group in fuse(body, "v300").fused()] == [256, 44]


def test_groups_keep_to_their_target_and_leave_composites_alone():
    body = "m = MatMul(x, w) a = Add(m, b) r = Relu(a) n = Neg(r) y = Abs(n)"
    result = fuse(body, rules="composite f: Abs(_); target npu: MatMul, Add;")
    assert sorted(result.fused()) == ["MatMul Add", "Relu Neg"]
    assert (result.regions(), result.composites()) == (["fused_MatMul_Add"], [("f", "Abs")])
