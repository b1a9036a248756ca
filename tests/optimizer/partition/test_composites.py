"""Composites: which matches become functions, and what the functions look like."""

import pytest
from partitioning import graph, partition

from harness import parse

ROW = "float[4] w = {1, 2, 3, 4}"
ADD_ABS_RELU = graph("a = Add(x, z) b = Abs(a) y = Relu(b)", "x z")
RIVALS = {"all": "Relu(Abs(Add(_, _)))", "head": "Abs(Add(_, _))", "tail": "Relu(Abs(_))"}
NORMALIZED = """
g (float[2,4] x) => (float[2,4] y%s) <float[4] s = {1, 2, 3, 4}> {
    n, mean, var = BatchNormalization<training_mode = 1>(x, s, s, s, s)
    y = Relu(n) }"""


def constants(function):
    return sum(node.op_type == "Constant" for node in function.node)


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("all head tail", "Add Abs Relu"),
        ("head tail all", "Add Abs"),
        ("tail all head", "Abs Relu"),
    ],
)
def test_the_first_listed_wins_whatever_its_size(order, expected):
    rules = "".join(f"composite {name}: {RIVALS[name]};" for name in order.split())
    assert partition(ADD_ABS_RELU, rules).composites() == [(order.split()[0], expected)]


def test_of_two_overlapping_matches_the_one_nearer_the_output_wins():
    result = partition(graph("a = Neg(x) b = Neg(a) y = Neg(b)"), "composite two: Neg(Neg(_));")
    assert [node.op_type for node in result.model.graph.node] == ["Neg", "two"]


def test_equal_bodies_share_one_function():
    body = "a = Add(x, z) b = Relu(a) c = Add(b, z) d = Relu(c) e = Add(z, x) y = Relu(e)"
    result = partition(graph(body, "x z", "y d"), "composite f: Relu(Add(_, _));")
    assert result.composites() == [("f", "Add Relu")] * 3
    assert len(result.model.functions) == 1
    assert result.model.functions[0].domain == "regraft.composite"
    assert result.summary.splitlines()[1].split() == ["f", "3", "1"]


def test_bodies_are_equal_whatever_the_order_of_their_nodes():
    body = "a = Neg(x) b = Abs(x) c = Sub(a, b) e = Abs(c) d = Neg(c) y = Sub(d, e)"
    result = partition(graph(body), "composite f: Sub(Neg(v), Abs(v));")
    assert (len(result.composites()), len(result.model.functions)) == (2, 1)


@pytest.mark.parametrize(
    "second",
    ["c = LeakyRelu<alpha = 0.5>(b) y = Add(c, w)", "c = LeakyRelu(b) y = Add(c, v)"],
)
def test_bodies_with_other_attributes_or_constants_do_not(second):
    text = graph(f"a = LeakyRelu(x) b = Add(a, w) {second}", constants=f"{ROW}, float v = {{2}}")
    result = partition(text, "composite f: Add(LeakyRelu(_), const);")
    assert len(result.model.functions) == 2


def test_an_optional_op_gives_two_bodies_of_one_composite():
    text = graph("a = Add(x, z) b = Relu(a) y = Add(b, z)", "x z")
    result = partition(text, "composite f: Relu?(Add(_, _));")
    assert result.composites() == [("f", "Add Relu"), ("f__1", "Add")]


@pytest.mark.parametrize(
    ("body", "outputs"),
    [
        ("c = Neg(x) r = Relu(c) y = Add(r, c)", "y"),
        ("c = Neg(x) y = Relu(c)", "y c"),
        ("c = Neg(x) dead = Abs(c) y = Relu(c)", "y"),
    ],
)
def test_a_match_whose_inner_value_is_read_outside_is_left_alone(body, outputs):
    result = partition(graph(body, outputs=outputs), "composite f: Relu(Neg(_));")
    assert result.composites() == []


def test_a_capture_is_a_read():
    text = """g (float[2] x, bool k) => (float[2] y) {
        c = Neg(x) r = Relu(c)
        y = If(k) <then_branch = t () => (float[2] p) { p = Abs(c) },
                   else_branch = e () => (float[2] q) { n = Neg(r) q = Relu(n) }> }"""
    result = partition(text, "composite f: Relu(Neg(_));")
    assert result.composites() == [("f", "Neg Relu")]
    assert result.host() == ["Neg", "Relu", "If", "Abs"]


def test_nodes_that_are_read_outside_are_copied_on_request():
    text = graph("c = Neg(x) a = Add(c, z) s = Sigmoid(a) y = Mul(a, s)", "x z")
    rules = "composite f: Mul(Add(Neg(_), _), _);"
    assert partition(text, rules).composites() == []
    result = partition(text, rules, "--duplicate", equal=False)
    assert result.composites() == [("f", "Neg Add Mul")]
    assert result.host() == ["Neg", "Add", "Sigmoid"]


def test_what_a_copy_reads_stays_in_sight():
    text = graph("p = Abs(x) c = Neg(p) y = Relu(c) v = Tanh(c)", outputs="y v")
    rules = "composite f: Relu(Neg(_)); composite h: Tanh(Neg(Abs(_)));"
    result = partition(text, rules, "--duplicate", equal=False)
    assert [name for name, _ in result.composites()] == ["f", "h"]
    assert "Abs" in result.host()


def test_one_output_of_several_is_merged_only_if_the_others_are_unread():
    rules = "composite f: Relu(BatchNormalization(...));"
    assert partition(NORMALIZED % "", rules).composites() == [("f", "BatchNormalization Relu")]
    assert partition(NORMALIZED % ", float[4] mean", rules).composites() == []


def test_a_root_may_have_several_outputs():
    text = """g (float[2,4] x) => (float[1,4] y) {
        n = Neg(x) a, b = Split<num_outputs = 2>(n) y = Sub(a, b) }"""
    result = partition(text, "composite f: Split(Neg(_))[*];")
    assert len(result.model.functions[0].output) == 2
    assert partition(text, "composite f: Split(Neg(_))[0];").composites() == []


def test_a_value_that_is_read_twice_is_one_parameter():
    result = partition(graph("a = Add(x, x) y = Mul(a, x)"), "composite f: Mul(Add(_, _), _);")
    assert len(result.model.functions[0].input) == 1


@pytest.mark.parametrize(
    ("operand", "parameters", "embedded"),
    [("_", 2, 0), ("const", 1, 1), ("input() | const", 1, 1), ("const | input()", 1, 1)],
)
def test_a_constant_is_embedded_where_the_pattern_asks_for_one(operand, parameters, embedded):
    result = partition(graph("y = Sub(x, w)", constants=ROW), f"composite f: Sub(_, {operand});")
    (function,) = result.model.functions
    assert (len(function.input), constants(function)) == (parameters, embedded)
    assert len(result.model.graph.initializer) == 1 - embedded


def test_input_or_const_lifts_an_input_and_input_refuses_a_constant():
    lifted = partition(graph("y = Sub(x, z)", "x z"), "composite f: Sub(_, const | input());")
    assert len(lifted.model.functions[0].input) == 2
    refused = partition(graph("y = Sub(x, w)", constants=ROW), "composite f: Sub(_, input());")
    assert refused.composites() == []


def test_a_large_constant_is_never_copied():
    text = f"""g (float[100] x) => (float[100] y) <float[100] w = {{{",".join(["2"] * 100)}}}> {{
        a = Sub(x, w) y = Sub(a, w) }}"""
    result = partition(text, "composite f: Sub(_, const);")
    assert [constants(function) for function in result.model.functions] == [0]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_any_number_of_operands(count):
    names = "abc"[:count]
    result = partition(graph(f"y = Sum({','.join(names)})", " ".join(names)), "composite f: Sum;")
    assert len(result.model.functions[0].input) == count


def test_a_dominator_match_takes_its_whole_diamond():
    text = graph("p = Neg(x) a = Relu(p) b = Tanh(p) c = Abs(b) y = Add(a, c)")
    result = partition(text, "composite f: dominates(Neg(_), @unary, Add(_, _));")
    assert result.composites() == [("f", "Neg Relu Tanh Abs Add")]


def test_a_pattern_may_name_a_graph_input():
    text = """g (float[2,4] inp, float[2,4] other) => (float[8] y) <int64[1] s = {8}> {
        a = Reshape(inp, s) b = Reshape(other, s) y = Add(a, b) }"""
    result = partition(text, 'composite flat: Reshape(input("inp"), _);')
    assert result.composites() == [("flat", "Reshape")]
    assert result.host() == ["Reshape", "Add"]


def test_a_guard_runs_before_nodes_are_claimed():
    rules = "composite no: Relu(Abs(v)) if rank(v) == 3; composite yes: Abs(Add(_, _));"
    assert partition(ADD_ABS_RELU, rules).composites() == [("yes", "Add Abs")]


def test_the_shorter_arm_is_tried_when_a_guard_refuses_the_longer():
    rules = 'composite f: Relu?(Abs(_)) if op(root) != "Relu";'
    assert partition(ADD_ABS_RELU, rules).composites() == [("f", "Abs")]


def test_a_near_miss_changes_nothing():
    model = parse(graph("a = Add(x, z) c = Tanh(a) y = Mul(x, c)", "x z"))
    assert partition(model, "composite f: Mul(r, Tanh(r));").model == model


def test_a_pattern_of_no_nodes_outlines_nothing():
    assert partition(ADD_ABS_RELU, "composite f: _;").composites() == []


def test_functions_are_not_entered_and_their_names_are_not_reused():
    first = partition(ADD_ABS_RELU, "composite f: Abs(Add(_, _));")
    second = partition(first.model, "composite f: Relu(_) | Add(_, _);")
    assert second.composites() == [("f", "Add Abs"), ("f__1", "Relu")]


def test_an_attribute_that_newer_opsets_make_an_operand_stays_an_attribute():
    text = "g (float[2,4] x) => (float[1,4] y) { n = Neg(x) y = ReduceSum<axes = [0]>(n) }"
    result = partition(parse(text, opset=11), "composite f: ReduceSum(Neg(_), const);")
    (function,) = result.model.functions
    assert (len(function.input), constants(function)) == (1, 0)
