"""Subgraphs, functions and ops that Regraft does not know."""

import onnx
import pytest
from hazard import checked
from onnx import TensorProto, helper

from harness import ops, optimize, parse

HEADER = '<ir_version: 10, opset_import: ["" : 18, "acme" : 1]>'
BRANCH = "b () => (float[2] r) { r = Neg(t) }"
LOOP_BODY = """b (int64 i, bool go, float[2] s) => (bool again, float[2] r)
               { again = Identity(go) r = Add(s, t) }"""
SCAN_BODY = "b (float[2] s, float e) => (float[2] r) { r = Add(s, t) }"


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (f"If<then_branch = {BRANCH}, else_branch = {BRANCH}>(f)", [-1, -2]),
        (f'Loop<body = {LOOP_BODY}>(n, "", x)', [2, 8]),
        (f"Scan<num_scan_inputs = 1, body = {SCAN_BODY}>(x, x)", [1, 6]),
    ],
)
def test_a_value_read_only_inside_a_body(call, result):
    text = f"g (float[2] x, bool f, int64 n) => (float[2] y) {{ t = Abs(x) y = {call} }}"
    checked(text, x=[-1, 2], f=True, n=3, gives=result)


def test_a_value_read_only_by_a_custom_ops_graph():
    text = (
        f"{HEADER} g (float[2] x) => (float[2] y) {{ t = Abs(x) y = acme.Run<code = {BRANCH}>() }}"
    )
    after = optimize(parse(text))
    onnx.checker.check_model(after)
    assert [node.op_type for node in after.graph.node] == ["Abs", "Run"]


def test_a_constant_if_hoists_initializers():
    def branch(number):
        return f"b () => (float[1] r, float[1] w) <float[1] w = {{{number}}}> {{ r = Max(x, w) }}"

    text = f"""g (float[1] x) => (float[4] y) <bool yes = {{1}}, bool no = {{0}}> {{
        a, b = If<then_branch = {branch(2)}, else_branch = {branch(3)}>(yes)
        c, d = If<then_branch = {branch(4)}, else_branch = {branch(5)}>(no)
        y = Concat<axis = 0>(a, b, c, d) }}"""
    assert "If" not in ops(checked(text, x=[3], gives=[3, 2, 5, 5]))


def test_carried_values_keep_their_places_and_change_shape():
    text = """g (int64 n) => (int64[1] y) <float[1] start = {1}, int64[1] none = {0}> {
        unread, grown, y = Loop<body = b (int64 i, bool go, float[1] u, float[?] s, int64[1] old)
            => (bool again, float[1] u2, float[?] s2, int64[1] size) {
            again = Identity(go) u2 = Identity(u) s2 = Concat<axis = 0>(s, s) size = Shape(s)
        }>(n, "", start, start, none) }"""
    body = checked(text, n=4, gives=[8]).graph.node[0].attribute[0].g
    assert (len(body.input), len(body.output)) == (5, 4)


def test_a_fold_inside_a_function_is_a_constant_node():
    after = checked(
        f"""{HEADER} g (float[1] x) => (float[1] y) {{ y = acme.F(x) }}
        <domain: "acme", opset_import: ["" : 18]> F (a) => (r)
        {{ c = Constant<value_float = 3.0>() d = Mul(c, c) r = Add(a, d) }}""",
        x=[1],
        gives=[10],
    )
    assert [node.op_type for node in after.functions[0].node] == ["Constant", "Add"]


def test_an_attribute_reference_is_not_a_constant():
    text = f"""{HEADER} g (float[1] x) => (float[1] y)
        {{ t = acme.F<k = 2.0>(x) y = acme.F<k = 3.0>(t) }}
        <domain: "acme", opset_import: ["" : 18]> F <k> (a) => (r) {{
        c = Constant<value_float: float = @k>() b = Add(a, c)
        r = LeakyRelu<alpha: float = @k>(b) }}"""
    checked(text, x=[-5], gives=[-9])


def test_an_empty_sequence_into_a_loop():
    text = """g (float[1] x) => (float[?] y) <int64 n = {2}> { empty = SequenceEmpty()
        full = Loop<body = b (int64 i, bool go, seq(float[1]) s) => (bool again, seq(float[1]) r)
            { again = Identity(go) r = SequenceInsert(s, x) }>(n, "", empty)
        y = ConcatFromSequence<axis = 0>(full) }"""
    checked(text, x=[7], gives=[7, 7])


@pytest.mark.parametrize("op", ["Frobnicate", "acme.Relu"])
def test_the_rest_is_optimized_around_an_unknown_op(op):
    text = f"""{HEADER} g (float[2] x) => (float[2] y)
               {{ a = Identity(x) b = {op}<level = 3>(a) c = {op}(b) y = Sin(c) }}"""
    after = optimize(parse(text))
    assert ops(after) == {op.split(".")[-1]: 2, "Sin": 1}
    assert list(after.graph.node[0].attribute) == [helper.make_attribute("level", 3)]


def test_an_unknown_opset_passes_through():
    text = "g (float[2] x) => (float[2] y) { dead = Cos(x) y = Sin(x) }"
    after = optimize(parse(text, opset=999))
    assert (after.opset_import[0].version, ops(after)["Sin"]) == (999, 1)


@pytest.mark.parametrize(("dtype", "size"), [("FLOAT8E4M3FN", 4), ("INT4", 2), ("BFLOAT16", 8)])
def test_narrow_types_pass_through(dtype, size):
    text = f"{HEADER} g (float[4] x) => (float[4] y) {{ t = Identity(x) y = acme.Scale(t, w) }}"
    before = parse(text)
    tensor = helper.make_tensor(
        "w", getattr(TensorProto, dtype), [4], bytes(range(1, size + 1)), raw=True
    )
    before.graph.initializer.append(tensor)
    after = optimize(before)
    assert (ops(after), list(after.graph.initializer)) == ({"Scale": 1}, [tensor])
