"""Nodes and constants that look equal, and are not."""

import numpy as np
import pytest
from hazard import checked

from harness import ops, optimize, parse, session

HEADER = '<ir_version: 10, opset_import: ["" : 18, "acme" : 1]>'
BRANCH = "b () => (float[64] r) { r = RandomNormalLike(x) }"


@pytest.mark.parametrize("operand", ["x", "c"])
@pytest.mark.parametrize(
    "call",
    [
        "RandomNormalLike({})",
        "RandomUniformLike({})",
        "RandomNormal<shape = [1, 2]>()",
        "RandomUniform<shape = [1, 2]>()",
        "Bernoulli({})",
        "Multinomial({})",
        "Dropout({}, ratio, training)",
        "acme.Unknown({})",
    ],
)
def test_impure_nodes_neither_merge_nor_fold(call, operand):
    before = parse(f"""{HEADER} g (float[1,2] x) => (bool[?,?] y)
        <float[1,2] c = {{0.5, 0.5}}, float ratio = {{0.5}}, bool training = {{1}}>
        {{ a = {call.format(operand)} b = {call.format(operand)} y = Less(a, b) }}""")
    assert ops(optimize(before)) == ops(before)


@pytest.mark.parametrize(
    "call", [f"If<then_branch = {BRANCH}, else_branch = {BRANCH}>(flag)", "acme.Outer(x)"]
)
def test_what_holds_a_random_op_is_random(call):
    before = parse(f"""{HEADER} g (float[64] x, bool flag) => (float[64] y)
        {{ p = {call} q = {call} y = Sub(p, q) }}
        <domain: "acme", opset_import: ["acme" : 1]> Outer (a) => (r) {{ r = acme.Noise(a) }}
        <domain: "acme", opset_import: ["" : 18]> Noise (a) => (r) {{ r = RandomNormalLike(a) }}""")
    after = optimize(before)
    assert [node.op_type for node in after.graph.node] == [n.op_type for n in before.graph.node]


def test_dropout_in_training_stays():
    text = """g (float[64] x) => (float[64] y) <float ratio = {0.5}, bool training = {1}>
              { y = Dropout(x, ratio, training) }"""
    result = session(optimize(parse(text))).run(None, {"x": np.ones(64, np.float32)})[0]
    assert set(result) == {0, 2}


def test_a_dropout_mask_that_is_read():
    text = "g (float[N] x) => (bool[N] mask, float[N] y) { t, mask = Dropout(x) y = Neg(t) }"
    checked(text, x=[1, 2], gives=[True, True])


def test_splits_into_different_counts():
    text = """g (float[6] x) => (float[5] y)
              { a, b = Split(x) c, d, e = Split(x) y = Concat<axis = 0>(b, d) }"""
    checked(text, opset=13, x=range(6), gives=[3, 4, 5, 2, 3])


def test_an_omitted_operand_keeps_its_place():
    text = """g (float[2] x) => (float[2] y) <float k = {1}>
              { a = Clip(x, k) b = Clip(x, "", k) y = Sub(a, b) }"""
    checked(text, x=[0, 3], gives=[1, 2])


def test_constants_are_compared_by_type_dims_and_bytes():
    text = """g (float[1] x) => (float[2] y) <float p = {0.0}, float n = {-0.0}>
              { a = Div(x, p) b = Div(x, n) y = Concat<axis = 0>(a, b) }"""
    checked(text, x=[1], gives=[np.inf, -np.inf])
    checked("""g (float[1] x, int32[1] i) => (float[2] a, float[2,1] b, int32[2] c)
        <float[2] p = {0, 0}, float[2,1] q = {0, 0}, int32[2] r = {0, 0}>
        { a = Max(x, p) b = Max(x, q) c = Max(i, r) }""")


def test_equal_outputs_keep_both_names():
    after = checked("g (float[2] x) => (float[2] a, float[2] b) { a = Sin(x) b = Sin(x) }")
    assert {node.output[0] for node in after.graph.node} == {"a", "b"}
