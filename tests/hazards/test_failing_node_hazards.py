"""Nodes that cannot run: in a body that never does, or once the user has pinned a dim."""

import numpy as np
import onnx
import pytest
from hazard import checked, weight

from harness import assert_close, ops, optimize, parse, random_feeds, regraft, session

CONSTANTS = f"""int64[2] halves = {{2, -1}}, int64[1] zero = {{0}}, int64[1] one = {{1}},
    int64[2] sizes = {{1, 1}}, int64[2] wide = {{4, 5}}, int64[1] four = {{4}},
    {weight("w", 4, 5)}, {weight("v", 4, 1)}"""

# Each runs on a float[n,5] for some n, but not for 3.
FAILING = [
    "r = Reshape(x, halves)",
    "r = Reshape(x, wide)",
    "r = Squeeze(x, zero)",
    "r = Add(x, w)",
    "r = Expand(x, wide)",
    "r = Concat<axis = 1>(x, v)",
    "r, rest = Split(x, sizes)",
    "r = Gather(x, four)",
    "r, at = TopK<axis = 0>(x, four)",
    "t = Transpose(x) r = MatMul(t, w)",
    "r = Gemm<transA = 1>(x, w)",
    "r = l.F(x, w)",
]


def model_of(nodes, opset=18):
    return parse(f"""<ir_version: 10, opset_import: ["" : {opset}, "l" : 1]>
        g (float[n,5] x, bool c) => (float y) <{CONSTANTS}> {{ {nodes} }}
        <domain: "l", opset_import: ["" : {opset}]>
        F (a, b) => (r) {{ t = Sin(a) r = Add(t, b) }}""")


@pytest.mark.parametrize("opset", [18, 23])
@pytest.mark.parametrize("nodes", FAILING)
def test_a_branch_that_a_pin_rules_out_still_loads_and_fails_if_it_runs(nodes, opset):
    text = f"""y = If(c)<
        then_branch = a () => (float s) {{ {nodes} s = ReduceSum<keepdims = 0>(r) }},
        else_branch = b () => (float q) {{ q = ReduceMax<keepdims = 0>(x) }}>"""
    before = model_of(text, opset)
    after = optimize(before, "--dim", "n=3")
    onnx.checker.check_model(after, full_check=True)
    feeds = random_feeds(after) | {"c": np.array(False)}
    for optimizing in (False, True):
        loaded = session(after, optimizing=optimizing)
        assert_close(loaded.run(None, feeds), session(before).run(None, feeds))
        with pytest.raises(Exception, match="ONNXRuntimeError"):
            loaded.run(None, feeds | {"c": np.array(True)})
    assert ops(optimize(after)) == ops(after)
    assert not {"RandomUniform", "Dropout"} & ops(optimize(before)).keys()


@pytest.mark.parametrize("nodes", FAILING)
def test_a_pin_that_the_main_graph_cannot_take_is_refused(nodes, tmp_path):
    onnx.save(model_of(f"{nodes} y = ReduceSum<keepdims = 0>(r)"), tmp_path / "in.onnx")
    done = regraft(tmp_path / "in.onnx", tmp_path / "out.onnx", "--dim", "n=3", status=2)
    assert "cannot run with these input shapes" in done.stderr
    assert not (tmp_path / "out.onnx").exists()


def test_the_refusal_names_the_node(tmp_path):
    text = "g (float[n,6] x) => (float[n,2,3] y) <int64[3] s = {0, 2, 3}> { y = Reshape(x, s) }"
    onnx.save(parse(text), tmp_path / "in.onnx")
    paths = tmp_path / "in.onnx", tmp_path / "out.onnx"
    for shape in ("x:1,5", "x:n,5"):
        assert (
            "Reshape that makes value 'y'"
            in regraft(*paths, "--input-shape", shape, status=2).stderr
        )
    regraft(*paths, "--input-shape", "x:4,6")


def test_folding_shows_a_reshape_that_fails():
    text = """g (float[2,3] x, bool c) => (float[?,?] y)
        <int64[1] rest = {-1}, int64[1] two = {2}, int64[1] z = {0}> {
        s = Shape(x) n = Gather(s, z) k = Mul(n, two) t = Concat<axis = 0>(k, rest)
        y = If(c)<then_branch = a () => (float[?,?] r) { r = Reshape(x, t) },
                  else_branch = b () => (float[?,?] q) { q = Neg(x) }> }"""
    checked(text, opset=17, c=False)


@pytest.mark.parametrize(("opset", "call"), [(17, "Squeeze(e, z)"), (11, "Squeeze<axes = [0]>(e)")])
def test_folding_shows_a_squeeze_that_fails(opset, call):
    text = f"""g (float[2,3] x, bool c) => (float[?] y)
        <int64[1] z = {{0}}, int64[1] m = {{-1}}, int64[1] one = {{1}}> {{
        s = Shape(x) k = Div(s, one) w = Mul(k, one) e = Reshape(x, w)
        y = If(c)<then_branch = a () => (float[?] r) {{ r = {call} }},
                  else_branch = b () => (float[?] q) {{ q = Reshape(e, m) }}> }}"""
    checked(text, opset=opset, c=False)


def test_folding_shows_a_loop_body_that_fails():
    text = """g (float[2,3] x, int64 n) => (float[?,?] y) <int64[1] one = {1}, bool c = {1}> {
        y = Loop(n, c, x)<body = b (int64 i, bool k, float[?,?] v) => (bool ko, float[?,?] vo)
        { ko = Identity(k) s = Shape(x) u = Add(s, one) e = ConstantOfShape(u)
          vo = Add(x, e) }> }"""
    checked(text, opset=17, n=0)


def test_a_pin_rules_out_a_branch_within_a_function():
    before = parse("""<ir_version: 10, opset_import: ["" : 18, "l" : 1]>
        g (float[n] x, bool c) => (float[?,?] y) { y = l.F(x, c) }
        <domain: "l", opset_import: ["" : 18]> F (v, k) => (w) {
            t = Constant<value = int64[2] {2, -1}>() z = Constant<value = int64[1] {0}>()
            w = If(k)<then_branch = a () => (float[?,?] r) { r = Reshape(v, t) },
                      else_branch = b () => (float[?,?] q) { q = Unsqueeze(v, z) }> }""")
    after = optimize(before, "--dim", "n=3")
    onnx.checker.check_model(after, full_check=True)
    feeds = random_feeds(after) | {"c": np.array(False)}
    for optimizing in (False, True):
        loaded = session(after, optimizing=optimizing)
        assert_close(loaded.run(None, feeds), session(before).run(None, feeds))
    assert ops(optimize(after)) == ops(after)
    assert "Expand" not in ops(optimize(before, "--dim", "n=4"))
