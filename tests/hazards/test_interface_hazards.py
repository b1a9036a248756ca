"""What callers rely on: inputs, outputs, names and metadata."""

import numpy as np
import onnx
import pytest
from hazard import checked, statistics, weight

from harness import all_nodes, ops, optimize, parse, session


def test_outputs_that_become_an_input_or_a_constant():
    after = checked("""g (float[2] x) => (int64[1] s, float[2] y, float[2] z, int64[1] t)
        { y = Identity(x) z = Identity(y) s = Shape(x) t = Shape(y) }""")
    defined = {name for node in after.graph.node for name in node.output}
    assert defined | {tensor.name for tensor in after.graph.initializer} == set("styz")


def test_an_unread_input_stays():
    after = checked("g (float[2] unread, float[2] x) => (float[2] y) { y = Neg(x) }")
    assert [value.name for value in after.graph.input] == ["unread", "x"]


DEFAULTED = (
    "g (float[1] x, float[1] w) => (float[1] y) <float[1] w = {2}> { t = Exp(w) y = Add(x, t) }"
)


def test_an_initializer_that_is_an_input_can_be_overridden():
    after = checked(DEFAULTED)
    feeds = {"x": np.float32([1]), "w": np.float32([0])}
    assert session(after).run(None, feeds)[0] == [2]
    assert ops(checked(DEFAULTED, "--freeze-inputs")) == {"Add": 1}


def test_an_initializer_is_constant_below_ir_4():
    after = checked(parse(DEFAULTED, opset=8, ir_version=3), x=[1], gives=[1 + np.exp(2)])
    assert (ops(after), after.ir_version) == ({"Add": 1}, 3)


@pytest.mark.parametrize("node_name", ["", "same"])
def test_node_names_mean_nothing_and_new_names_are_unique(node_name):
    branch = 'b () => (float[1,2,2,2] r) { "7" = Sin("2") "8" = Cos("7") r = Neg("8") }'
    before = parse(f"""g (float[1,2,2,2] "0", bool f) => (float[1,2,2,2] "6")
        <{weight("w", 2, 2, 1, 1)}, {weight("v", 2, 2, 1, 1)}, {statistics("n", 2)}> {{
        "1" = Conv("0", w) "2" = BatchNormalization("1", ns, nb, nm, nv)
        "3" = Conv("0", v) "4" = BatchNormalization("3", ns, nb, nm, nv)
        "5" = If<then_branch = {branch}, else_branch = {branch}>(f) "6" = Add("4", "5") }}""")
    expected = checked(before)
    for node in all_nodes(before.graph):
        node.name = node_name
    after = optimize(before)
    onnx.checker.check_model(after, full_check=True)
    assert ops(after) == ops(expected)
    assert "BatchNormalization" not in ops(after)


def test_every_reader_of_a_folded_value_is_rewired():
    after = checked("""g (float[6] x, float[6] z) => (float[2,3] a, float[2,3] b)
        <int64[1] two = {2}, int64[1] three = {3}>
        { s = Concat<axis = 0>(two, three) a = Reshape(x, s) b = Reshape(z, s) }""")
    assert ops(after) == {"Reshape": 2}


def test_metadata_stays():
    before = parse("g (float[2] x) => (float[2] y) { t = Identity(x) y = Sin(t) }")
    before.producer_name, before.model_version = "maker", 7
    parts = [before, before.graph, before.graph.node[1], before.graph.input[0]]
    for place, part in enumerate(parts):
        part.doc_string = f"about {place}"
        part.metadata_props.add(key="place", value=str(place))
    after = checked(before)
    assert (after.producer_name, after.model_version) == ("maker", 7)
    kept = [after, after.graph, after.graph.node[0], after.graph.input[0]]
    for old, new in zip(parts, kept, strict=True):
        assert (new.doc_string, new.metadata_props) == (old.doc_string, old.metadata_props)
