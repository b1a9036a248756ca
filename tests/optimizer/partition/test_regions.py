"""Targets: which nodes they get, how those merge, and how the result is split."""

import json

import numpy as np
import onnx
import pytest
from partitioning import TARGET, graph, partition

from harness import parse, regraft

DIAMOND = graph("a = Abs(x) r = Relu(a) t = Tanh(a) y = Add(r, t)")
ROW = "float[4] w = {1, 2, 3, 4}"
BRANCHES = """g (float[2] x, float[2] z, bool k) => (float[2] y) {
    y = If(k) <then_branch = t () => (float[2] p) { p = Add(x, z) },
               else_branch = e () => (float[2] q) { q = Mul(x, z) }> }"""


def interface(function):
    return len(function.input), len(function.output)


def test_a_region_stops_short_of_a_cycle():
    result = partition(DIAMOND, "target npu: Abs, Relu, Add;")
    assert result.regions("npu") == ["Abs Relu", "Add"]
    assert [part["target"] for part in result.manifest["regions"]] == ["npu", "host", "npu"]


def test_the_summary():
    lines = partition(DIAMOND, "target npu: Abs, Relu, Add;").summary.splitlines()
    assert lines[1].split() == ["npu", "2", "3", "75.0%", "2", "3", "3"]
    assert lines[2].split() == ["(host)", "1", "25.0%"]
    assert lines[4].endswith(": 5")
    assert lines[5] == "Unsupported ops that split regions: Tanh (1)"


def test_only_ops_between_regions_split_them():
    text = graph("a = Neg(x) b = Abs(a) c = Tanh(b) d = Cos(c) e = Tanh(d) f = Abs(e) y = Sin(f)")
    assert partition(text, "target npu: Abs;").summary.endswith(": Tanh (2), Cos (1)\n")


def test_two_regions_do_not_wait_for_each_other():
    body = "a = Abs(x) n = Neg(x) b = Add(a, n) m = Mul(a, n) y = Max(b, m)"
    result = partition(graph(body), "target p: Abs, Add; target q: Neg, Mul;")
    assert len(result.regions()) == 3


def test_siblings_merge_only_through_a_supported_join():
    text = graph("a = Abs(x) r = Relu(x) y = Add(a, r)")
    assert partition(text, "target npu: Abs, Relu;").regions() == ["Abs", "Relu"]
    (function,) = partition(text, "target npu: Abs, Relu, Add;").called(TARGET)
    assert interface(function) == (1, 1)


def test_an_early_node_joins_a_late_region():
    text = graph("m = Neg(z) a = Abs(x) t = Tanh(a) y = Add(t, m)", "x z")
    assert sorted(partition(text, "target npu: Abs, Neg, Add;").regions()) == ["Abs", "Neg Add"]


def test_targets_go_by_priority():
    result = partition(DIAMOND, "target p: Abs; target q: Abs, Relu, Tanh, Add;")
    assert (result.regions("p"), result.regions("q")) == (["Abs"], ["Relu Tanh Add"])


def test_a_guarded_pattern():
    text = """g (float[2] x) => (float16[2] y) {
        a = Add(x, x) h = Cast<to = 10>(a) y = Add(h, h) }"""
    result = partition(text, "target npu: Add(v, _) if dtype(v) == float16;")
    assert (result.regions(), result.host()) == (["Add"], ["Add", "Cast"])


def test_a_pattern_supports_all_its_nodes():
    text = graph("a = Abs(x) r = Relu(a) y = Abs(r)")
    assert partition(text, "target npu: Relu, Relu(Abs(_));").regions() == ["Abs Relu"]


def test_a_composite_goes_whole_to_the_target_that_lists_it():
    text = graph("a = Abs(x) r = Relu(a) n = Neg(r) t = Tanh(n) y = Sin(t)")
    rules = "composite f: Relu(Abs(_)); composite h: Sin(Tanh(_)); target npu: f, Neg, Tanh;"
    result = partition(text, rules)
    assert result.regions() == ["f Neg"]
    assert [node.op_type for node in result.model.graph.node] == ["npu_0", "h"]


def test_partitioning_again_changes_nothing():
    rules = "composite f: Relu(_); target npu: f, Abs, Add;"
    once = partition(DIAMOND, rules).model
    assert partition(once, rules + "target rest: Neg;").model == once


def test_one_run_after_another_is_one_run_of_both():
    first, second = "target p: Abs, Relu;", "composite f: Tanh(_); target q: f, Add, Relu;"
    together = partition(DIAMOND, first + second)
    in_turn = partition(partition(DIAMOND, first + "composite f: Tanh(_);").model, second)
    assert in_turn.regions("p") == together.regions("p") == ["Abs Relu"]
    assert in_turn.regions("q") == together.regions("q") == ["f Add"]


def test_without_merging_each_node_is_a_region():
    result = partition(DIAMOND, "target npu: @any;", "--no-merge")
    assert result.regions() == ["Abs", "Relu", "Tanh", "Add"]


def test_small_regions_stay_on_the_host():
    result = partition(DIAMOND, "target npu: Abs, Relu, Add;", "--min-nodes", 2)
    assert (result.regions(), result.host()) == (["Abs Relu"], ["Tanh", "Add"])


def test_a_value_leaves_once_however_many_read_it():
    text = graph("a = Abs(x) b = Neg(a) p = Sin(a) q = Cos(a) y = Sum(a, b, p, q)")
    (function,) = partition(text, "target npu: Abs, Neg;").called(TARGET)
    assert interface(function) == (1, 2)


def test_outputs_of_one_node_leave_one_by_one():
    text = """g (float[3,4] x) => (float[1,4] y) {
        a, b, c = Split<num_outputs = 3>(x) r = Relu(a) y = Sum(r, b, b) }"""
    (function,) = partition(text, "target npu: Split, Relu;").called(TARGET)
    assert list(function.output) == ["b", "r"]


def test_omitted_operands_stay_omitted():
    text = graph('y = Clip(x, "", top)', constants="float top = {1}")
    assert partition(text, "target npu: Clip;").regions() == ["Clip"]


def test_constants_are_embedded_unless_lifted():
    text = graph("c = Constant<value_float = 2.0>() a = Add(x, w) y = Mul(a, c)", constants=ROW)
    embedded = partition(text, "target npu: Add, Mul;")
    assert interface(embedded.model.functions[0]) == (1, 1)
    assert (len(embedded.model.graph.node), len(embedded.model.graph.initializer)) == (1, 0)
    lifted = partition(text, "target npu: Add, Mul;", "--lift-constants")
    assert interface(lifted.model.functions[0]) == (3, 1)


def test_a_constant_that_the_host_reads_too_stays_there():
    result = partition(graph("a = Add(x, w) y = Mul(a, w)", constants=ROW), "target npu: Add;")
    assert [tensor.name for tensor in result.model.graph.initializer] == ["w"]


def test_an_input_with_a_default_stays_a_parameter():
    text = "g (float[4] x, float[4] w = {1, 2, 3, 4}) => (float[4] y) { y = Add(x, w) }"
    feeds = {"x": np.ones(4, "f"), "w": np.ones(4, "f")}
    result = partition(text, "target npu: Add;", feeds=feeds)
    assert result.manifest["regions"][0]["optional_inputs"] == ["w"]


def test_outputs_that_no_node_computes():
    text = f"""g (float[4] x) => (float[4] y, float[4] x, float[4] w, float c) <{ROW}> {{
        c = Constant<value_float = 2.0>() y = Add(x, w) }}"""
    assert partition(text, "target npu: Add;").manifest["regions"][-1]["outputs"] == ["w", "c"]


def test_a_dead_region_keeps_an_output():
    result = partition(graph("dead = Abs(x) y = Neg(x)"), "target npu: Abs;")
    assert list(result.model.functions[0].output) == ["dead"]


def test_an_old_model_gets_the_first_ir_version_that_has_functions():
    text = "g (float[4] x, float[4] w = {1, 2, 3, 4}) => (float[4] y) { y = Add(x, w) }"
    result = partition(parse(text, 8, 3), "target npu: Add;", equal=False)
    assert (result.model.ir_version, [value.name for value in result.model.graph.input]) == (
        8,
        ["x"],
    )


@pytest.mark.parametrize("condition", [True, False])
def test_the_branches_of_an_if_are_partitioned_inside(condition):
    feeds = {"x": np.float32([1, 2]), "z": np.float32([3, 5]), "k": np.array(condition)}
    result = partition(BRANCHES, "target npu: Add, Sub, If;", feeds=feeds)
    assert (result.regions(), result.host()) == (["Add"], ["If", "Mul"])
    assert list(result.model.functions[0].input) == ["x", "z"]


def test_no_region_crosses_a_body_or_goes_around_its_owner():
    text = """g (float[2] x, bool k) => (float[2] y) {
        a = Abs(x)
        i = If(k) <then_branch = t () => (float[2] p) { p = Abs(a) },
                   else_branch = e () => (float[2] q) {
                       q = Constant<value_floats = [1.0, 2.0]>() }>
        y = Add(a, i) }"""
    assert partition(text, "target npu: Abs, Add;").regions() == ["Abs", "Abs", "Add"]


def test_a_capture_by_a_dead_node_still_orders_regions():
    text = """g (float[2] x, bool k) => (float[2] y) {
        a = Abs(x)
        i = If(k) <then_branch = t () => (float[2] p) { dead = Sin(a) p = Neg(x) },
                   else_branch = e () => (float[2] q) { q = Neg(x) }>
        y = Add(a, i) }"""
    assert partition(text, "target npu: Abs, Add;").regions() == ["Abs", "Add"]


def test_loops_and_scans_are_partitioned_inside_at_any_depth():
    text = """g (float[3,2] x, float[2] z) => (float[2] y) <int64 n = {2}, float[2] w = {1, 2}> {
        a = Abs(z)
        y = Loop(n, "", z) <body = loop (int64 i, bool go, float[2] v) => (bool on, float[2] s) {
            on = Identity(go)
            u = Add(v, w)
            s = Scan(u, x) <num_scan_inputs = 1,
                            body = scan (float[2] t, float[2] e) => (float[2] o) {
                m = Mul(e, a) o = Add(t, m) }> }> }"""
    result = partition(text, "target npu: Abs, Add, Mul, Loop, Scan;")
    assert result.regions() == ["Abs", "Add", "Mul Add"]
    assert result.host() == ["Loop", "Identity", "Scan"]
    assert len({function.name for function in result.model.functions}) == 3


def test_a_bodys_untyped_output_gets_no_value_info():
    text = """g (float[3,2] x, float[2] z) => (float[2] y) {
        y = Scan(z, x) <num_scan_inputs = 1, body = scan (t, e) => (o) { o = Add(t, e) }> }"""
    assert not partition(text, "target npu: Add;").model.graph.node[0].attribute[1].g.value_info


def test_the_host_has_as_few_parts_as_can_be():
    text = graph("p = Sin(x) q = Cos(x) a = Add(p, q) r = Sin(a) s = Cos(a) y = Add(r, s)")
    parts = partition(text, "target npu: Add;").manifest["regions"]
    assert [(part["file"], part["outputs"]) for part in parts] == [
        ("000_host.onnx", ["p", "q"]),
        ("001_npu_0.onnx", ["a"]),
        ("002_host.onnx", ["r", "s"]),
        ("003_npu_1.onnx", ["y"]),
    ]


def test_names_and_metadata_survive():
    model = parse(graph('[first] "a/\\"\n" = Abs(x) [second] y = Neg("a/\\"\n")'))
    model.graph.node[0].doc_string = "doc"
    model.graph.node[0].metadata_props.add(key="k", value="v")
    model.metadata_props.add(key="k", value="v")
    result = partition(model, "target npu: Abs;")
    assert result.model.functions[0].node[0].doc_string == "doc"
    assert result.model.functions[0].node[0].metadata_props == model.graph.node[0].metadata_props
    assert result.model.metadata_props == model.metadata_props
    assert [value.name for value in result.model.graph.value_info] == ['a/"\n']


def test_a_value_that_an_annotation_names_stays_in_the_main_graph():
    model = parse(graph("a = Abs(x) y = Neg(a)"))
    model.graph.quantization_annotation.add(tensor_name="a")
    assert list(partition(model, "target npu: Abs, Neg;").model.graph.node[0].output) == ["a", "y"]


def run_on(tmp_path, text, *options, rules="target npu: Add;", status=0):
    onnx.save(parse(text), tmp_path / "in.onnx")
    (tmp_path / "test.rules").write_text(rules)
    paths = tmp_path / "in.onnx", tmp_path / "out.onnx", "--rules", tmp_path / "test.rules"
    return regraft("partition", *paths, *options, status=status)


def test_undefined_values_are_all_named(tmp_path):
    text = BRANCHES.replace("float[2] x, float[2] z, bool k", "").replace("x, z) }>", "u, v) }>")
    message = run_on(tmp_path, text, status=2).stderr
    assert all(f"'{name}'" in message for name in "xzkuv")
    assert "Mul" in message
    assert not (tmp_path / "out.onnx").exists()


def test_rules_without_composites_or_targets_are_refused(tmp_path):
    message = run_on(tmp_path, DIAMOND, rules="rule r: Neg(Neg(x)) => x;", status=2).stderr
    assert "no composite and no target" in message


def test_a_split_needs_the_types_that_cross(tmp_path):
    text = '<ir_version: 10, opset_import: ["" : 18, "acme" : 1]>' + graph(
        "a = acme.Op(x) y = Add(a, a)"
    )
    message = run_on(tmp_path, text, "--split", tmp_path / "parts", status=2).stderr
    assert "value 'a', whose type is unknown" in message
    assert not (tmp_path / "parts").exists()


def test_parts_hold_their_weights_as_initializers(tmp_path):
    text = f"g (float[4] x) => (float[4] y) <{ROW}> {{ y = Add(x, w) }}"
    run_on(tmp_path, text, "--split", tmp_path / "parts")
    (part,) = map(onnx.load, (tmp_path / "parts").glob("*.onnx"))
    onnx.checker.check_model(part, full_check=True)
    assert [node.op_type for node in part.graph.node] == ["Add"]
    assert [tensor.dims for tensor in part.graph.initializer] == [[4]]


def test_file_names_stay_inside_the_folder(tmp_path):
    text = """<ir_version: 10, opset_import: ["" : 18, "regraft.target.a/b" : 1]>
        g (float[2] x) => (float[2] y) { y = "regraft.target.a/b"."../up"(x) }
        <domain: "regraft.target.a/b", opset_import: ["" : 18]> "../up" (p) => (q) { q = Neg(p) }"""
    run_on(tmp_path, text, "--split", tmp_path / "new" / "parts")
    (part,) = json.loads((tmp_path / "new" / "parts" / "manifest.json").read_text())["regions"]
    assert (part["file"], part["target"]) == ("000____up.onnx", "a/b")
