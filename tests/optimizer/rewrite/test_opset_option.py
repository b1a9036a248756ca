"""`--opset`: versions, bodies, functions, users' lowerings and refusals."""

import numpy as np
import onnx
import pytest

from harness import assert_same_function, ops, optimize, parse, regraft

HEADER = '<ir_version: 10, opset_import: ["" : {0}, "local" : 1]>\n'
FUNCTION = '<domain: "local", opset_import: ["" : {0}, "local" : 1]>\n'


def with_functions(opset, graph, *functions):
    parts = [HEADER.format(opset), graph, *(FUNCTION.format(opset) + text for text in functions)]
    return parse("\n".join(parts))


def converted(before, opset, *options, feeds=None, rules=None):
    after = optimize(before, "--opset", opset, *options, rules=rules)
    for owner in after, *after.functions:
        assert [item.version for item in owner.opset_import if not item.domain] == [opset]
    assert_same_function(before, after, feeds)
    assert optimize(after, "--opset", opset, *options, rules=rules) == after
    return after


def refusal(model, folder, *options):
    onnx.save(model, folder / "in.onnx")
    done = regraft(folder / "in.onnx", folder / "out.onnx", *options, status=2)
    assert [path.name for path in folder.iterdir()] == ["in.onnx"]
    return done.stderr


@pytest.mark.parametrize("opset", range(7, 30))
def test_the_ir_version_follows(opset):
    after = optimize(parse("g (float[N] x) => (float[N] y) { y = Relu(x) }"), "--opset", opset)
    assert after.ir_version == max(4, onnx.helper.find_min_ir_version_for(after.opset_import))


def test_a_size_that_only_the_new_opset_settles_is_known_in_the_first_run():
    text = """g (float[N,3,1,4] x) => (float[?,?,?,?] y) {
        y = MaxPool<kernel_shape = [1, 1], ceil_mode = 1, strides = [3, 2]>(x) }"""
    after = converted(parse(text, 21), 24)
    assert after.graph.output[0].type.tensor_type.shape.dim[3].dim_value == 2


def test_a_lowered_range_leaves_no_reshape_for_a_second_run():
    before = parse("""g (float[N] x) => (int64[1,?] y) <int64 zero = {0}, int64 one = {1},
        int64[1] first = {0}> { n = Size(x) r = Range(zero, n, one) y = Unsqueeze(r, first) }""")
    after = optimize(before, "--opset", 9)
    assert_same_function(before, after)
    assert optimize(after) == after


@pytest.mark.parametrize("opset", [7, 8])
def test_a_body_that_cannot_run_still_loads_before_opset_9(opset):
    before = parse(
        """g (float[2,3] x, bool c) => (float[?,?] y) <int64[2] one = {1, 1}> {
        y = If(c) <then_branch = t () => (float[?,?] a) { a = Neg(x) },
                   else_branch = e () => (float[?,?] b)
                       { s = Shape(x) n = Add(s, one) z = ConstantOfShape(n) b = Add(x, z) }> }""",
        11,
    )
    feeds = {"x": np.ones((2, 3), np.float32), "c": np.array(True)}
    assert_same_function(before, optimize(before, "--opset", opset), feeds)


def test_a_comparison_in_a_function_is_lowered_for_its_callers_dtype():
    graph = "g (float[N] a, float[N] b) => (bool[N] y) { y = local.F(a, b) }"
    converted(with_functions(18, graph, "F (a, b) => (y) { y = LessOrEqual(a, b) }"), 9)


def test_initializers_stay_constants_above_ir_3():
    text = "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"
    after = converted(parse(text, 7, ir_version=3), 13)
    assert [value.name for value in after.graph.input] == ["x"]


def test_the_ir_version_keeps_what_the_model_needs():
    text = """<ir_version: 10, opset_import: ["" : 21, "com.acme" : 1]>
    g (int4[2] x) => (float[2] y) { t = com.acme.Read(x) y = Relu(t) }"""
    assert optimize(parse(text), "--opset", 13).ir_version == 10


def test_the_fusions_of_the_new_opset_fire():
    text = """g (float[N,4] x) => (float[N,4] y) {
        s = Softplus(x) t = Tanh(s) y = Mul(x, t) }"""
    assert ops(converted(parse(text, 11), 18)) == {"Mish": 1}
    assert "Mish" not in ops(converted(parse(text, 18), 17))


def test_axes_that_fold_become_attributes():
    text = """g (float[N,3,4] x) => (float[N,3] y) <int64[1] one = {1}> {
        a = Add(one, one) y = ReduceMax<keepdims = 0>(x, a) }"""
    assert ops(converted(parse(text), 11)) == {"ReduceMax": 1}


@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize(("source", "target"), [(20, 11), (11, 20)])
def test_bodies(source, target, flag):
    mean = "ReduceMean(s, axes)" if source > 17 else "ReduceMean<axes = [1]>(s)"
    text = f"""g (float[N,3,4] x, bool c) => (float[N,?,4] y) <int64[1] axes = {{1}}> {{
        y = If<then_branch = a () => (float[N,?,4] p) {{ s = Softmax<axis = 0>(x) p = {mean} }},
               else_branch = b () => (float[N,?,4] q) {{ q = LogSoftmax<axis = 1>(x) }}>(c) }}"""
    feeds = {"x": np.arange(24, dtype="f").reshape(2, 3, 4) % 5, "c": np.array(flag)}
    converted(parse(text, source), target, feeds=feeds)


CALLER = "g (float[N,3,4] x) => (float[?,?,?] y) {{ t = local.F{0}(x) y = local.F{0}(t) }}"


@pytest.mark.parametrize(
    ("source", "target", "attributes", "function"),
    [
        (13, 18, "", "F (x) => (y) { y = ReduceMax<axes = [1]>(x) }"),
        (18, 13, "", "F (x) => (y) { y = Mish(x) }"),
        (18, 11, "<a = 0.5>", "F <a> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }"),
    ],
)
def test_functions_stay(source, target, attributes, function):
    after = converted(with_functions(source, CALLER.format(attributes), function), target)
    assert len(after.functions) == 1
    assert after.ir_version == 8


@pytest.mark.parametrize(
    ("source", "target", "attributes", "function"),
    [
        (13, 18, "<a = [1]>", "F <a> (x) => (y) { y = ReduceMax<axes: ints = @a>(x) }"),
        (11, 13, "<a = 1>", "F <a> (x) => (y) { y = Softmax<axis: int = @a>(x) }"),
        (13, 11, "", "F (x) => (y) { y = Softmax<axis = 1>(x) }"),
        (20, 17, "", "F (x) => (y) { y = Gelu(x) }"),
    ],
)
def test_functions_that_need_their_callers_are_inlined(source, target, attributes, function):
    before = with_functions(source, CALLER.format(attributes), function)
    assert not converted(before, target).functions


def test_a_function_that_nothing_calls_holds_no_ir_version():
    graph = "g (float[N] x) => (float[N] y) { t = local.F(x) y = Relu(x) }"
    assert converted(with_functions(18, graph, "F (x) => (y) { y = Neg(x) }"), 11).ir_version == 6


def test_a_function_may_be_given_a_dtype_that_the_target_lacks():
    graph = "g (int64[N] a, int64[N] b) => (int64[N] y) { y = local.Outer(a, b) }"
    inner = "Inner (a, b) => (y) { y = Max(a, b) }"
    outer = "Outer (a, b) => (y) { y = local.Inner(a, b) }"
    assert "Max" not in ops(converted(with_functions(13, graph, inner, outer), 11))
    in_floats = with_functions(13, graph.replace("int64", "float"), inner, outer)
    assert len(converted(in_floats, 11).functions) == 2


STUCK = """g (float[1,1,2,2] x, float[1,2,2,2] grid, int32[2] i, int32[2] j)
        => (float[1,1,2,2] y, int32[2] z) {
    [first] t = GridSample(x, grid)
    u = GridSample(t, grid)
    y = Mish(u)
    z = BitwiseAnd(i, j) }"""


def test_one_message_lists_all_that_is_in_the_way(tmp_path):
    head, *lines = refusal(parse(STUCK), tmp_path, "--opset", 13).splitlines()
    assert "cannot convert to opset 13; the lowest that would work is 18" in head
    assert lines == [
        "  GridSample needs opset 16 or higher: the opset lacks it (node 'first' and 1 more)",
        "  BitwiseAnd needs opset 18 or higher: the opset lacks it (value 'z')",
    ]


def test_the_lowest_opset_counts_lowerings(tmp_path):
    text = "g (float[N,3] x, int64[1] a) => (float[?,?] y) { y = ReduceL1(x, a) }"
    assert "ReduceL1 needs opset 13 or higher" in refusal(parse(text), tmp_path, "--opset", 11)


def test_a_users_lowering_fires_only_where_it_is_needed():
    before = parse("g (int32[N] i, int32[N] j) => (int32[N] z) { z = BitwiseAnd(i, j) }")
    rules = "rule of_single_bits lower: BitwiseAnd(a, b) => Mul(Neg(Neg(a)), b);"
    assert ops(converted(before, 13, rules=rules)) == {"Mul": 1}
    assert ops(converted(before, 19, rules=rules)) == {"BitwiseAnd": 1}
    assert ops(optimize(before, rules=rules)) == {"BitwiseAnd": 1}


def test_a_users_rules_come_before_the_built_in_lowerings():
    before = parse("g (float[N] x) => (float[N] y) { y = Gelu(x) }", 20)
    for mark in "lower", "":
        rules = f"rule r {mark}: Gelu(x) => com.microsoft.Gelu(x);"
        assert ops(converted(before, 13, rules=rules)) == {"Gelu": 1}


def test_no_other_rule_rebuilds_a_node_whose_meaning_changes(tmp_path):
    text = "g (float[N,3,4] x) => (float[N,3,4] y) { t = Abs(x) y = Softmax<axis = 1>(t) }"
    (rules := tmp_path / "r.rules").write_text("rule r: Softmax(Abs(x)) => root(x);")
    (folder := tmp_path / "models").mkdir()
    options = "--opset", 11, "--skip", "lowering", "--rules", rules
    assert "Softmax needs opset 13" in refusal(parse(text), folder, *options)


def test_exact_allows_only_exact_lowerings(tmp_path):
    text = "g (float[N,3] x) => (float[N,3] y) {{ y = {}(x) }}"
    converted(parse(text.format("Trilu")), 13, "--exact")
    assert "bit for bit" in refusal(parse(text.format("Mish")), tmp_path, "--opset", 13, "--exact")


def test_a_model_with_training_info_is_refused(tmp_path):
    model = parse("g (float[N] x) => (float[N] y) { y = Relu(x) }")
    model.training_info.add().algorithm.node.add(op_type="Softmax", input=["y"], output=["s"])
    assert "training info" in refusal(model, tmp_path, "--opset", 11)


@pytest.mark.parametrize("opset", [6, 30])
def test_an_opset_out_of_range(opset, tmp_path):
    assert "from 7 to 29" in refusal(parse(STUCK), tmp_path, "--opset", opset)


def test_a_lost_kernel_is_noted(tmp_path):
    text = "g (float[N] x) => (float[N] y) { y = RandomNormalLike(x) }"
    onnx.save(parse(text), tmp_path / "in.onnx")
    for opset, noted in (21, False), (22, True):
        done = regraft(tmp_path / "in.onnx", tmp_path / "out.onnx", "--opset", opset)
        assert ("cannot run RandomNormalLike" in done.stdout + done.stderr) == noted


def test_the_flag_of_onnxsim():
    after = optimize(parse("g (float[N] x) => (float[N] y) { y = Mish(x) }"), "--target-opset", 13)
    assert after.opset_import[0].version == 13


def test_an_output_that_the_target_cannot_copy(tmp_path):
    model = parse("g (bfloat16[N] x) => (bfloat16[N] y) { y = Identity(x) }")
    assert "Identity needs opset 13" in refusal(model, tmp_path, "--opset", 11)
