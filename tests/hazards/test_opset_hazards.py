"""Ops that are spelled differently, or mean something else, from one opset to the next."""

import numpy as np
import pytest
from hazard import checked, weight
from onnx import helper, numpy_helper

from harness import ops, parse

OPSETS = [7, 9, 10, 11, 12, 13, 14, 17, 18, 20, 23]


def spelled(opset, since, call, **lists):
    """A call whose lists are attributes before the opset `since`, and operands from then on."""
    op, operand = call.rstrip(")").split("(")
    if opset < since:
        attributes = ", ".join(f"{name} = {values}" for name, values in lists.items())
        return "", f"{op}<{attributes}>({operand})"
    names = [f"{operand}_{name}" for name in lists]
    constants = "".join(
        f"{name} = Constant<value = int64[{len(values)}] {{{str(values)[1:-1]}}}>() "
        for name, values in zip(names, lists.values(), strict=True)
    )
    return constants, f"{op}({operand}, {', '.join(names)})"


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize(
    ("op", "since", "lists", "rank"),
    [
        ("Slice", 10, {"starts": [1], "ends": [4]}, 4),
        ("Pad", 11, {"pads": [0, 0, 1, 0, 0, 0, 0, 1]}, 4),
        ("Unsqueeze", 13, {"axes": [1]}, 6),
        ("Squeeze", 13, {"axes": [1]}, 2),
        ("ReduceSum", 13, {"axes": [3]}, 4),
        ("ReduceMax", 18, {"axes": [3]}, 4),
    ],
)
def test_a_rewrite_uses_the_forms_of_its_opset(opset, op, since, lists, rank):
    (a, first), (b, second) = (spelled(opset, since, f"{op}({x})", **lists) for x in "xt")
    text = f"""g (float[5,1,1,N] x) => (float[{",".join("?" * rank)}] y)
               {{ {a} t = {first} {b} y = {second} }}"""
    before = parse(text, opset, ir_version=7)
    after = checked(before)
    assert (after.opset_import, after.ir_version) == (before.opset_import, 7)


@pytest.mark.parametrize("opset", [7, 10, 11, 13])
def test_gemm_needs_its_third_operand_before_11(opset):
    text = f"""g (float[3,2] x) => (float[2,4] y) <{weight("w", 3, 4)}>
               {{ t = Transpose(x) y = MatMul(t, w) }}"""
    checked(text, opset=opset)


@pytest.mark.parametrize("opset", [7, 10])
def test_clip_bounds_are_attributes_before_11(opset):
    text = "g (float[3] x) => (float[3] y) { t = Relu(x) y = Clip<max = 6.0>(t) }"
    checked(text, opset=opset, x=[-1, 3, 9], gives=[0, 3, 6])


@pytest.mark.parametrize("opset", [11, 13, 14, 15, 16, 17, 19, 20, 22, 23])
def test_a_fusion_waits_for_its_op(opset):
    text = """g (float[N,4] x) => (float[N,4] y)
        <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
        a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half) }"""
    assert ("Gelu" in ops(checked(text, opset=opset))) == (opset >= 20)


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 6), (13, 1 / 3)])
@pytest.mark.parametrize("operand", ["x", "c"])
def test_softmax_flattens_below_13(opset, share, operand):
    text = f"""g (float[1,2,3] x) => (float[1,2,3] y) <float[1,2,3] c = {{0, 0, 0, 0, 0, 0}}>
               {{ y = Softmax({operand}) }}"""
    checked(text, opset=opset, x=np.zeros((1, 2, 3)), gives=np.full((1, 2, 3), share))


def test_softmax_below_13_does_not_follow_a_transpose():
    checked(
        """g (float[2,3,4] x) => (float[2,3,4] y) { a = Transpose<perm = [1, 0, 2]>(x)
           b = Softmax<axis = 1>(a) y = Transpose<perm = [1, 0, 2]>(b) }""",
        opset=11,
    )


@pytest.mark.parametrize(
    ("attribute", "result"),
    [
        ("value_int = 3", "int64"),
        ("value_ints = [3, 4]", "int64[2]"),
        ("value_float = 0.5", "float"),
        ("value_floats = [0.5, 2.0]", "float[2]"),
        ('value_string = "a"', "string"),
        ('value_strings = ["a", "b"]', "string[2]"),
    ],
)
def test_every_spelling_of_a_constant(attribute, result):
    checked(f"g () => ({result} y) {{ c = Constant<{attribute}>() y = Identity(c) }}")


def test_constant_nodes_hold_only_floats_before_9():
    checked("g (float[4,3] x) => (int64[2] y) { y = Shape(x) }", opset=8, gives=[4, 3])


def test_a_sparse_constant():
    before = parse("g (float[3] x) => (float[3] y) { c = Constant() y = Add(x, c) }")
    values, indices = (numpy_helper.from_array(a, "c") for a in (np.float32([5]), np.int64([1])))
    sparse = helper.make_sparse_tensor(values, indices, [3])
    before.graph.node[0].attribute.append(helper.make_attribute("sparse_value", sparse))
    checked(before, x=[1, 1, 1], gives=[1, 6, 1])


def test_the_checker_misreads_unsorted_axes_of_a_squeeze_before_11():
    text = "g (float[1,1,1,2,3] x) => (float[?,?] y) { t = Squeeze<axes = [1,0,2]>(x) y = %s }"
    checked(text % "Transpose<perm = [1,0]>(t)", opset=10)
