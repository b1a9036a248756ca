"""Linking: what is refused, and what hash-consing and emitting do with no rule at all."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import assert_same_function, ops, optimize, optimized_ops, parse, regraft

HEAD = "g (float[N,4] x) => (float[N,4] y)"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("a = Relu(b)\n b = Neg(a)\n y = Abs(b)", "cycle"),
        ("y = Add(x, y)", "cycle: value 'y'"),
        ("a = Relu(b)\n b = Neg(a)\n y = Abs(x)", "cycle"),
        ("t = Add(x, p)\n y = Add(t, q)", "'p' (read by Add 't'), 'q' (read by Add 'y')"),
        ("t = Relu(x)", "'y' (an output)"),
        ("y = Relu(x)\n y = Neg(x)", "'y' is defined twice"),
        ("x = Constant<value_float = 1.0>()\n y = Neg(x)", "'x' is defined twice"),
    ],
)
def test_a_malformed_graph_is_refused_with_its_file_and_cause(tmp_path, body, cause):
    onnx.save(parse(f"{HEAD} {{ {body} }}"), tmp_path / "in.onnx")
    message = regraft(tmp_path / "in.onnx", tmp_path / "out.onnx", status=2).stderr
    assert "in.onnx" in message
    assert cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["in.onnx"]


def test_a_function_that_calls_itself_is_refused(tmp_path):
    text = f"""<ir_version: 10, opset_import: ["" : 18, "f" : 1]> {HEAD} {{ y = f.F(x) }}
        <domain: "f", opset_import: ["f" : 1]> F (a) => (b) {{ b = f.F(a) }}"""
    onnx.save(parse(text), tmp_path / "in.onnx")
    assert "calls itself" in regraft(tmp_path / "in.onnx", tmp_path / "o.onnx", status=2).stderr


def test_nodes_out_of_order_are_sorted():
    after = optimize(parse(f"{HEAD} {{ y = Exp(b)\n b = Cos(a)\n a = Sin(x) }}"))
    assert [node.op_type for node in after.graph.node] == ["Sin", "Cos", "Exp"]


def test_equal_nodes_become_one_and_the_earlier_keeps_its_name():
    body = "s = Sin(x)\n a = Add(x, s)\n t = Sin(x)\n b = Add(t, x)\n dead = Cos(x)\n y = Mul(a, b)"
    after = optimize(parse(f"{HEAD} {{ {body} }}"), "--no-builtin")
    assert [node.output[0] for node in after.graph.node] == ["s", "a", "y"]


def test_operand_order_counts_where_the_op_does_not_commute():
    body = "s = Sin(x)\n a = Sub(x, s)\n b = Sub(s, x)\n y = Mul(a, b)"
    assert optimized_ops(f"{HEAD} {{ {body} }}", "--no-builtin")["Sub"] == 2


def test_a_spelled_out_default_does_not_keep_nodes_apart():
    body = (
        "a = Softmax(x)\n b = Softmax<axis = -1>(x)\n c = Softmax<axis = 0>(x)\n y = Sum(a, b, c)"
    )
    assert optimized_ops(f"{HEAD} {{ {body} }}")["Softmax"] == 2


def test_large_weights_merge_only_if_every_byte_is_equal():
    weights = np.ones((3, 4, 5000), np.float32)
    weights[2, 1, 777] = 2
    model = parse(
        "g (float[N,4] x) => (float[N,5000] a, float[N,5000] b, float[N,5000] c)"
        "{ s = Sin(x)\n t = Cos(x)\n a = MatMul(x, u)\n b = MatMul(s, v)\n c = MatMul(t, w) }"
    )
    model.graph.initializer.extend(map(numpy_helper.from_array, weights, "uvw"))
    after = optimize(model)
    assert [tensor.name for tensor in after.graph.initializer] == ["u", "w"]
    assert_same_function(model, after)


@pytest.mark.parametrize("opset", [9, 11, 13])
def test_attributes_that_became_operands_are_written_as_the_opset_has_them(opset):
    axes = "k = Constant<value_ints = [1]>()\n r = ReduceSum(x, k)"
    reduce = axes if opset >= 13 else "r = ReduceSum<axes = [1]>(x)"
    assert optimized_ops(f"{HEAD} {{ {reduce}\n y = Sub(x, r) }}", opset=opset)["ReduceSum"] == 1


def test_a_later_opset_loses_only_dead_nodes_and_identities():
    body = "i = Identity(x)\n a = Neg(i)\n dead = Sin(x)\n y = Neg(a)"
    assert ops(optimize(parse(f"{HEAD} {{ {body} }}", opset=999))) == {"Neg": 2}


def test_below_ir_4_new_initializers_are_inputs_too():
    text = """g (float[2,2] x, float[2,2] w) => (float[2,2] y) <float[2,2] w = {1, 2, 3, 4}>
        { t = Neg(w)\n y = Mul(x, t) }"""
    before = parse(text, opset=8, ir_version=3)
    after = optimize(before)
    assert [value.name for value in after.graph.input] == ["x", "t"]
    assert_same_function(before, after)


def test_inferred_types_are_written():
    after = optimize(
        parse("g (float[N,4] x) => (float[K,4] y) { c = Concat<axis = 0>(x, x) y = Sin(c) }")
    )
    expected = helper.make_tensor_value_info("c", onnx.TensorProto.FLOAT, ["2*N", 4])
    assert list(after.graph.value_info) == [expected]


BRANCHES = """g (float[N,4] x, bool c) => (float[N,4] y) {{ {condition}
    s = Sin(x)
    y = If(k) <then_branch = a () => (float[N,4] r) {{ [n] t = Cos(s)
                                                      i = Identity(t)\n r = Exp(i) }},
               else_branch = b () => (float[N,4] r) {{ t = Identity(s)\n r = Identity(t) }}> }}"""


def test_bodies_are_optimized_and_what_they_capture_stays_alive():
    counts = optimized_ops(BRANCHES.format(condition="k = Identity(c)"))
    assert counts == {"Sin": 1, "If": 1, "Cos": 1, "Exp": 1, "Identity": 1}


@pytest.mark.parametrize(
    ("value", "left"), [(1, {"Sin": 1, "Cos": 1, "Exp": 2}), (0, {"Sin": 1, "Exp": 1})]
)
def test_a_constant_if_becomes_its_branch_with_unique_names(value, left):
    condition = f"[n] e = Exp(x)\n k = Constant<value = bool {{{value}}}>()"
    assert optimized_ops(BRANCHES.format(condition=condition).replace("Sin(x)", "Sin(e)")) == left


def test_work_stays_in_its_branch():
    text = """g (float[N,4] x, bool c) => (float[N,4] y) {
        y = If(c) <then_branch = a () => (float[N,4] r) { r = Sin(x) },
                   else_branch = b () => (float[N,4] r) { t = Sin(x)\n r = Neg(t) }> }"""
    assert [node.op_type for node in optimize(parse(text)).graph.node] == ["If"]


def test_a_loop_keeps_its_parameters_and_does_not_trust_their_shapes():
    text = """g (float[1] x) => (float[K] y, int64[3,1] sizes) <int64 n = {3}, bool go = {1}> {
        y, sizes = Loop(n, go, x) <body = b (int64 i, bool c, float[K] v)
                                       => (bool d, float[L] w, int64[1] s) {
            d = Identity(c)\n u = Identity(v)\n w = Concat<axis = 0>(u, v)\n s = Shape(v) }> }"""
    assert optimized_ops(text) == {"Loop": 1, "Identity": 1, "Concat": 1, "Shape": 1}


def test_a_scan_body_knows_the_shape_of_its_slices():
    text = """g (float[4] h, float[T,4] x) => (float[4] last, float[T,4] y) {
        last, y = Scan(h, x) <num_scan_inputs = 1,
                              body = b (float[4] s, float[4] e) => (float[4] t, float[4] o) {
            k = Shape(e)\n r = Reshape(s, k)\n t = Add(r, e)\n o = Sin(t) }> }"""
    assert optimized_ops(text) == {"Scan": 1, "Add": 1, "Sin": 1}


FUNCTIONS = """<ir_version: 10, opset_import: ["" : 18, "f" : 1, "unused" : 1]>
    g (float[N,4] x) => (float[N,4] y) {
        a = f.Scale<by = 2.0>(x)\n b = f.Scale<by = 2.0>(x)\n c = f.Scale<by = 3.0>(x)
        s = Sum(a, b, c)\n k = Shape(x)\n y = Reshape(s, k) }
    <domain: "f", opset_import: ["" : 18]> Scale <by> (v) => (w) {
        k = Constant<value_float: float = @by>()\n one = Constant<value_float = 1.5>()
        two = Add(one, one)\n i = Identity(v)\n m = Mul(i, k)\n w = Add(m, two) }
    <domain: "f", opset_import: ["" : 18]> Spare (v) => (w) { w = Neg(v) }"""


def test_functions_are_optimized_inside_and_inferred_through():
    before = parse(FUNCTIONS)
    after = optimize(before)
    assert_same_function(before, after)
    assert ops(after) == {"Scale": 2, "Sum": 1, "Mul": 1, "Add": 1}
    assert [function.name for function in after.functions] == ["Scale"]
    assert [opset.domain for opset in after.opset_import] == ["", "f"]


def test_a_simpler_function_tells_its_callers_more():
    before = parse("""<ir_version: 10, opset_import: ["" : 18, "f" : 1]>
    g (float[N,4] x) => (float[N,4] y) { a = f.Pick(x)\n s = Shape(x)\n y = Expand(a, s) }
    <domain: "f", opset_import: ["" : 18]> Pick (v) => (w) {
        always = Constant<value = bool {1}>()
        w = If(always) <then_branch = t () => (p) { p = Sin(v) },
                        else_branch = e () => (q) { q = Cos(v) }> }""")
    assert ops(optimize(before)) == {"Pick": 1, "Sin": 1}


def test_a_sequence_that_is_two_outputs_needs_no_identity():
    text = """g (float[2] x) => (seq(float[2]) a, seq(float[2]) b)
        { a = SequenceConstruct(x)\n b = SequenceConstruct(x) }"""
    assert optimized_ops(text, opset=12) == {"SequenceConstruct": 2}


def test_a_second_run_keeps_the_declared_dims_of_a_sequence():
    text = """g (float[N,N] x) => (float[?,?,?] y) <int64 first = {0}, int64 size = {3}> {
        columns = SplitToSequence<axis = 1>(x)
        column = SequenceAt(columns, first)
        pieces = SplitToSequence(column, size)
        y = ConcatFromSequence<axis = 0, new_axis = 1>(pieces) }"""
    once = optimize(parse(text))
    assert optimize(once) == once
