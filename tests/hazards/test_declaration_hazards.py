"""What a file declares and what is true: dim names, stale shapes, imports and defaults."""

import numpy as np
import onnx
import pytest
from hazard import checked
from onnx import helper, numpy_helper

from harness import assert_close, ops, optimize, parse, regraft, session


def dims(value):
    return [dim.dim_param or dim.dim_value or None for dim in value.type.tensor_type.shape.dim]


def run(model, **inputs):
    return session(model).run(None, {name: np.asarray(value) for name, value in inputs.items()})


def ramp(*shape):
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)


def swapping(name):
    return parse(f"""g (float[{name},{name}] x) => (float[?,?] y) <int64[2] i = {{1, 0}}>
                     {{ s = Shape(x) r = Gather(s, i) y = Reshape(x, r) }}""")


@pytest.mark.parametrize("name", ["dynamic", "size", "DYN"])
def test_a_name_that_repeats_in_one_shape_proves_nothing(name):
    checked(swapping(name), x=ramp(2, 3), gives=ramp(3, 2))


def test_such_a_name_proves_nothing_of_other_inputs_either():
    text = """g (float[d] a, float[d] b, float[d,d] x) => (int64[1] y, float[d,d] z)
              { s = Shape(a) t = Shape(b) y = Sub(s, t) z = Neg(x) }"""
    checked(text, a=ramp(5), b=ramp(2), gives=[3])
    assert "Sub" not in ops(checked(text.replace("[d,d]", "[d,e]")))


def test_such_a_name_can_be_pinned_to_two_sizes():
    after = optimize(swapping("size"), "--input-shape", "2,3")
    assert dims(after.graph.output[0]) == [3, 2]


@pytest.mark.parametrize("stale", ["float", "float[6]", "float[1,1]"])
def test_the_declared_shape_of_an_unknown_op_is_not_believed(stale):
    before = parse(f"""<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
        g (float[2,3] x) => (float y) <{stale} t>
        {{ t = com.microsoft.Gelu(x) y = ReduceSum<keepdims = 0>(t) }}""")
    assert_close(run(optimize(before), x=ramp(2, 3)), run(before, x=ramp(2, 3)))


@pytest.mark.parametrize("imports", ['"" : 11, "" : 13', '"ai.onnx" : 13, "" : 11'])
def test_the_highest_import_counts(imports):
    after = optimize(
        parse(f"""<ir_version: 8, opset_import: [{imports}]>
        g (float[1,2,2] z) => (float[1,2,2] y) <float[1,2,2] c = {{1, 2, 3, 4}}>
        {{ s = Softmax<axis = 1>(c) y = Add(s, z) }}""")
    )
    assert [opset.version for opset in after.opset_import] == [13]
    expected = np.float32([[[0.119203, 0.119203], [0.880797, 0.880797]]])
    assert_close(run(after, z=0 * expected)[0], expected)


def test_an_expression_is_not_written_as_the_name_of_another_dim():
    text = """g (float[p] a, float["p + 1"] m) => (float y) <float[1] one = {1}> {
        e = Exp(m) s = ReduceSum<keepdims = 0>(e) b = Add(a, s)
        c = Concat<axis = 0>(b, one) y = ReduceSum<keepdims = 0>(c) }"""
    for name, written in (("p + 1", None), ("q", "p + 1")):
        after = checked(text.replace("p + 1", name), a=ramp(5), m=ramp(2))
        assert dims(next(v for v in after.graph.value_info if v.name == "c")) == [written]


def test_a_name_within_an_expression_does_not_read_like_one():
    after = checked("""g (float[p] a, float["p + 1"] m) => (float[?] y)
        <float[1] one = {1}, int64[1] zero = {0}, int64[1] five = {5}> {
        c = Concat<axis = 0>(a, one) s = Slice(c, zero, five) t = Slice(m, zero, five)
        y = Concat<axis = 0>(s, t) }""")
    declared = {value.name: dims(value) for value in after.graph.value_info}
    assert declared["s"] != declared["t"]


def test_outputs_declare_known_sizes_and_keep_their_other_names():
    after = checked("""g (float[n,4] a, float[n,80] b) => (float[rows,Concatoutput0_dim_1] y)
                       { y = Concat<axis = 1>(a, b) }""")
    assert dims(after.graph.output[0]) == ["rows", 84]


@pytest.mark.parametrize(
    "call",
    [
        """Loop(n, c, x)<body = b (int64 i, bool k, float[2,3] v) => (bool ko, float[2,3] vo)
           <float[2,3] t> { ko = Identity(k) t = Sin(v) vo = Add(t, x) }>""",
        """If(c)<then_branch = a () => (float[2,3] r) { r = Sin(x) },
                 else_branch = b () => (float[2,3] q) { q = Cos(x) }>""",
        """Scan(x)<num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1],
                   body = b (float[2] v) => (float[2] r) { r = Sin(v) }>""",
    ],
)
def test_a_new_input_shape_leaves_no_old_sizes_in_bodies(call):
    text = f"""g (float[2,3] x, int64 n, bool c) => (float[2,3] y, int64[2] z)
               {{ y = {call} z = Shape(y) }}"""
    after = optimize(parse(text), "--input-shape", "x:5,3")
    onnx.checker.check_model(after, full_check=True)
    feeds = {"x": ramp(5, 3), "n": 2, "c": True}
    assert_close(
        run(after, **feeds), run(parse(text.replace("[2,", "[5,").replace("t[2]", "t[5]")), **feeds)
    )


def test_a_sparse_initializer_may_be_an_inputs_default(tmp_path):
    before = parse("g (float[3] x, float[3] w) => (float[3] y) { t = Identity(x) y = Add(t, w) }")
    values = numpy_helper.from_array(np.float32([5]), "w")
    indices = numpy_helper.from_array(np.int64([1]), "at")
    before.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [3]))
    after = optimize(before)
    assert ops(after) == {"Add": 1}
    assert after.graph.input == before.graph.input
    assert after.graph.sparse_initializer == before.graph.sparse_initializer
    assert_close(run(after, x=ramp(3))[0], np.float32([1, 7, 3]))
    onnx.save(after, tmp_path / "m.onnx")
    regraft("equal", tmp_path / "m.onnx", tmp_path / "m.onnx")


def test_a_sequence_is_copied_in_an_opset_whose_identity_takes_none():
    checked("""<ir_version: 8, opset_import: ["" : 13, "l" : 1]>
        g (float[2] x) => (seq(float[2]) y, seq(float[2]) z) { y, a = l.F(x) z, b = l.F(x) }
        <domain: "l", opset_import: ["" : 13]>
        F (a) => (s, n) { s = SequenceConstruct(a) n = Neg(a) }""")


@pytest.mark.parametrize("options", [(), ("--inline-functions",)])
@pytest.mark.parametrize(
    ("outer", "inner", "body"),
    [
        (18, 17, "c = Cast<to = 1>(a) f = Flatten(c) s = Mul(f, f) b = ReduceSum(s)"),
        (17, 18, "x = Cast<to = 1>(a) s = Softplus(x) t = Tanh(s) b = Mul(x, t)"),
        (18, 14, "n = Neg(a) b = Neg(n)"),
    ],
)
def test_a_function_of_another_opset_stays_valid(outer, inner, body, options):
    text = f"""<ir_version: 10, opset_import: ["" : {outer}, "l" : 1]>
        g (float[2,2] x) => (float[?,?] y) {{ y = l.F(x) }}
        <domain: "l", opset_import: ["" : {inner}]> F (a) => (b) {{ {body} }}"""
    checked(text, *options)


def test_a_demand_is_treated_alike_however_large_the_rest_is():
    def beside(count):
        chain = " ".join(f"p{at + 1} = Sin(p{at})" for at in range(count))
        after = optimize(
            parse(f"""g (float[B,S,6] x, float[3] p0) => (float[?,?,3] y, float[3] p{count})
            <int64[2] t = {{0, -1}}, int64[1] zero = {{0}}, int64[1] one = {{1}},
             int64[1] two = {{2}}, int64[1] three = {{3}}> {{
            dead = Reshape(x, t) s = Shape(x) b = Gather(s, zero) q = Gather(s, one)
            q2 = Mul(q, two) target = Concat<axis = 0>(b, q2, three) y = Reshape(x, target)
            {chain} }}""")
        )
        return [node.op_type for node in after.graph.node if node.op_type != "Sin"]

    assert beside(1) == beside(17000)


def test_demands_count_for_any_number_of_inputs():
    each = range(40)
    inputs = ", ".join(f"float[b{at},s{at},6] x{at}" for at in each)
    outputs = ", ".join(f"float[?,?] f{at}, float[?,?,3] y{at}" for at in each)
    nodes = " ".join(
        f"""f{at} = Reshape(x{at}, t) d{at} = Shape<end = 2>(x{at}) e{at} = Mul(d{at}, twice)
            c{at} = Concat<axis = 0>(e{at}, three) y{at} = Reshape(x{at}, c{at})"""
        for at in each
    )
    constants = "int64[2] t = {0, -1}, int64[2] twice = {1, 2}, int64[1] three = {3}"
    after = checked(f"g ({inputs}) => ({outputs}) <{constants}> {{ {nodes} }}")
    assert ops(after) == {"Reshape": 80}


def test_a_function_whose_ops_differ_between_the_opsets_gains_none_that_do():
    before = parse("""<ir_version: 10, opset_import: ["" : 18, "l" : 1]>
        g (float[2,2] x) => (float[1,1] y) { y = l.F(x) }
        <domain: "l", opset_import: ["" : 13]>
        F (a) => (b) { c = Cast<to = 1>(a) f = Flatten(c) s = Mul(f, f) b = ReduceSum(s) }""")
    after = optimize(before)
    assert after.functions[0].opset_import[0].version == 13
    assert_close(run(after, x=ramp(2, 2)), run(before, x=ramp(2, 2)))
