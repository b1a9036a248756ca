"""--inline-functions."""

import numpy as np
import onnx
import pytest

from harness import all_nodes, assert_same_function, ops, optimize, parse, regraft

INLINE = "--inline-functions", "--no-builtin"


def model_of(main, *functions, opset=18):
    """Each function is its text, or its imports and its text."""
    text = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]> {main}'
    for function in functions:
        imports, body = function if isinstance(function, tuple) else (f'"" : {opset}', function)
        text += f'<domain: "local", opset_import: [{imports}, "local" : 1]> {body}'
    return parse(text)


def inlined(model, **options):
    after = optimize(model, *INLINE)
    assert_same_function(model, after, **options)
    return after


def test_nested_calls_get_names_of_their_own():
    after = inlined(
        model_of(
            """g (float[2] x) => (float[2] y) {
                [n] t = local.F(x) [m] t__1 = Abs(t) y = local.F(t__1) }""",
            "F (a) => (b) { [n] t = local.G(a) [m] b = Add(t, a) }",
            "G (x) => (y) { [n] t = Sin(x) [m] y = Cos(t) }",
        )
    )
    assert ops(after) == {"Sin": 2, "Cos": 2, "Add": 2, "Abs": 1}
    assert len({node.name for node in after.graph.node}) == 7
    assert (len(after.functions), len(after.opset_import)) == (0, 1)


def test_attributes_come_from_the_caller_or_the_default_or_are_dropped():
    after = inlined(
        model_of(
            """g (float[8] x) => (float[8] a, float[8] b, float[8] c) {
                a = local.F<outer = 0.5>(x) b = local.F(x) c = local.Bare(x) }""",
            "F <outer> (x) => (y) { y = local.G<inner: float = @outer>(x) }",
            "G <inner: float = 3.0> (x) => (y) { y = Elu<alpha: float = @inner>(x) }",
            "Bare <unset> (x) => (y) { y = Elu<alpha: float = @unset>(x) }",
        )
    )
    assert [[a.f for a in node.attribute] for node in after.graph.node] == [[0.5], [3.0], []]


def test_omitted_inputs_and_outputs():
    signature = "g (float[8] x, float top) => (float[8] y, float[8] z)"
    model = model_of(
        signature + '{ "", y = local.F(x, "", top) z = local.F(x) }',
        "F (x, low, high) => (c, n) { c = Clip(x, low, high) n = Neg(c) }",
    )
    expected = parse(signature + '{ c = Clip(x, "", top) y = Neg(c) z = Clip(x) }')
    assert_same_function(expected, optimize(model, *INLINE))


def test_a_result_that_is_a_parameter_or_comes_twice():
    model = model_of(
        "g (float[2] x) => (float[2] p, float[2] q, float[2] r) { p, q, r = local.F(x) }",
        "F (a) => (a, n, n) { n = Neg(a) }",
    )
    expected = parse(
        """g (float[2] x) => (float[2] p, float[2] q, float[2] r) {
            p = Identity(x) q = Neg(x) r = Neg(x) }"""
    )
    assert_same_function(expected, optimize(model, *INLINE))


@pytest.mark.parametrize("condition", [True, False])
def test_bodies_in_functions_and_calls_in_bodies(condition):
    model = model_of(
        """g (float[2] x, bool k) => (float[2] y) <float[2] w = {5, 6}> {
            t = Add(x, w)
            y = If(k) <then_branch = a () => (float[2] p) { p = local.F<slope = 0.5>(t, k) },
                       else_branch = b () => (float[2] q) { q = local.F<slope = 2.0>(x, k) }> }""",
        """F <slope> (v, c) => (r) {
            t = Neg(v)
            r = If(c) <then_branch = a () => (float[2] p) { p = Elu<alpha: float = @slope>(t) },
                       else_branch = b () => (float[2] q) <float[2] w = {1, 2}> {
                           q = Mul(t, w) }> }""",
    )
    after = inlined(model, feeds={"x": np.float32([1, -9]), "k": np.array(condition)})
    assert not any(node.domain for node in all_nodes(after.graph))


def test_a_graph_that_is_passed_as_an_attribute_keeps_its_callers_names():
    model = model_of(
        """g (float[2] x, bool k) => (float[2] y) {
            t = Abs(x) y = local.F<body = b () => (float[2] p) { p = Neg(t) }>(k) }""",
        """F <body> (c) => (r) {
            t = Not(c) r = If(t) <then_branch: graph = @body, else_branch: graph = @body> }""",
    )
    expected = parse("g (float[2] x, bool k) => (float[2] y) { t = Abs(x) y = Neg(t) }")
    assert_same_function(expected, optimize(model, *INLINE))


def test_a_function_of_another_opset_stays():
    model = model_of(
        "g (float[2,3,4] x) => (float[2,3,4] y) { y = local.Outer(x) }",
        ('"" : 11', "Outer (x) => (y) { y = local.Old(x) }"),
        ('"" : 11', "Old (x) => (y) { n = local.New(x) y = Softmax(n) }"),
        "New (x) => (y) { y = Neg(x) }",
    )
    after = optimize(model, *INLINE)
    assert [node.op_type for node in after.graph.node] == ["Old"]
    assert [function.name for function in after.functions] == ["Old", "New"]


def test_a_function_brings_its_imports():
    model = model_of(
        "g (float[2] x) => (float[2] y) { y = local.F(x) }",
        ('"ai.onnx.ml" : 3', "F (x) => (y) { y = ai.onnx.ml.Binarizer(x) }"),
    )
    imports = {opset.domain: opset.version for opset in optimize(model, *INLINE).opset_import}
    assert imports == {"": 18, "ai.onnx.ml": 3}


def chain(length, body):
    functions = [f"F{at} <g> (x) => (y) {{ {body(f'local.F{at + 1}')} }}" for at in range(length)]
    return [*functions, f"F{length} (x) => (y) {{ y = Neg(x) }}"]


TWICE = "g = b () => (r) { r = If(x) <then_branch: graph = @g, else_branch: graph = @g> }"


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        (
            ["F0 (x) => (y) { y = local.F1(x) }", "F1 (x) => (y) { y = local.F0(x) }"],
            "calls itself",
        ),
        (chain(40, lambda call: f"t = {call}(x) y = {call}(t)"), "the limit is"),
        (chain(30, lambda call: f"y = {call}<{TWICE}>(x)"), "the limit is"),
        (chain(70, lambda call: f"y = {call}(x)"), "nest"),
        (["F0 () => (y) { y = RandomNormal<shape = [1]>() }"], "is called with 1 and 1"),
    ],
    ids=["recursion", "calls", "graphs", "depth", "arity"],
)
def test_refusals(tmp_path, functions, cause):
    main = "g (float x) => (float y) { y = local.F0<g = b () => (r) { r = Neg(x) }>(x) }"
    onnx.save(model_of(main, *functions), tmp_path / "in.onnx")
    assert cause in regraft(tmp_path / "in.onnx", tmp_path / "out.onnx", *INLINE, status=2).stderr
