"""`regraft optimize`: its options reach the library, and its table and report are true."""

import json
import os
import re

import numpy as np
import onnx
import pytest

from harness import ROOT, assert_same_function, ops, optimize, parse, regraft

OVERRIDABLE = "g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { n = Neg(w) y = Add(x, n) }"


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def test_the_short_form_optimizes_the_example_and_prints_the_table(small):
    out = small.with_name("out.onnx")
    done = regraft(small, out)
    assert ops(onnx.load(out)) == {"Conv": 1, "Relu": 1, "Reshape": 1}
    assert_same_function(onnx.load(small), onnx.load(out))
    for row in [r"Transpose +2 +0", r"Nodes +11 +3", rf"Size +\d+ B +{out.stat().st_size} B"]:
        assert re.search(f"^{row}$", done.stdout, re.M), done.stdout
    assert done.stderr == ""


def test_quiet_prints_nothing(small):
    done = regraft("--quiet", small, small)
    assert done.stdout + done.stderr == ""


def test_the_report_counts_weights_files_and_times_each_phase(tmp_path):
    model = parse("g (float[512] x) => (float[512] y) { a = Add(x, w) y = Identity(a) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(512, dtype="f"), "w"))
    before, after = tmp_path / "before", tmp_path / "after"
    before.mkdir()
    after.mkdir()
    onnx.save(model, before / "m.onnx", save_as_external_data=True)
    regraft(before / "m.onnx", after / "m.onnx", "--report", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["ops"] == {
        "Add": {"before": 1, "after": 1},
        "Identity": {"before": 1, "after": 0},
    }
    for key, folder in [("bytes_before", before), ("bytes_after", after)]:
        assert len(os.listdir(folder)) == 2
        assert report[key] == sum(file.stat().st_size for file in folder.iterdir())
    first, *_, last = report["phases"]
    assert (first, last) == ("read", "write")
    assert 0 < sum(report["phases"].values()) <= report["seconds"] + 1e-4


def test_it_hints_at_freezing_only_where_that_would_help(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(parse(OVERRIDABLE), path)
    assert "--freeze-inputs" in regraft(path, path).stderr
    assert regraft(path, path, "--freeze-inputs").stderr == ""
    assert [value.name for value in onnx.load(path).graph.input] == ["x"]


def test_trace_names_rule_and_value(small):
    assert re.search(
        r"^round \d+: \w+ at normalized$", regraft(small, small, "--trace").stderr, re.M
    )


@pytest.mark.parametrize(
    "options",
    [
        ["--input-shape", "image:3,2,4,4"],
        ["--dim", "batch=3"],
        ["--overwrite-input-shape", "3,2,4,4"],
        ["--input-shapes", "image:3,2,4,4"],
    ],
)
def test_pinning_a_shape(small, options):
    assert dims(optimize(onnx.load(small), *options).graph.input[0]) == [3, 2, 4, 4]


@pytest.mark.parametrize(
    "options",
    [
        ["--exact"],
        ["--no-builtin"],
        ["--keep", "convolved"],
        ["--skip-fuse-bn"],
        ["--skip-optimization"],
        ["--skip-optimization", "fuse_pad_into_conv", "fuse_bn_into_conv"],
        ["--skip-fusion-patterns", "FusionConvBN"],
        ["--skip-optimizations", "graph_fusion"],
    ],
)
def test_ways_to_keep_the_normalization(small, options):
    assert ops(optimize(onnx.load(small), *options))["BatchNormalization"] == 1


@pytest.mark.parametrize(
    "options",
    [["--output", "activated", "--output", "shape"], ["--outputs", "activated", "shape"]],
)
def test_cutting_at_outputs(small, options):
    outputs = optimize(onnx.load(small), *options).graph.output
    assert [value.name for value in outputs] == ["activated", "shape"]


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ([], 0),
        (["--max-growth", "2KB"], 1),
        (["--max-growth", "0"], 1),
        (["--size-threshold", "2000"], 1),
        (["--no-large-tensor"], 1),
        (["--no-large-tensor", "1MB"], 0),
        (["--skip-constant-folding"], 1),
    ],
)
def test_limits_on_folding(options, left):
    model = parse("""g () => (int64[1000] y) <int64 a = {0}, int64 b = {1000}, int64 c = {1}>
                     { y = Range(a, b, c) }""")
    assert ops(optimize(model, *options))["Range"] == left


def test_check_says_what_it_needs_without_python(small):
    environment = {**os.environ, "REGRAFT_PYTHON": "/nowhere/python"}
    done = regraft(small, small.with_name("out.onnx"), "--check", status=2, env=environment)
    assert "cannot start Python as '/nowhere/python'" in done.stderr
    assert os.listdir(small.parent) == ["small.onnx"]


def test_the_passes_of_other_tools_map_to_rules_that_exist(small):
    table = (ROOT / "pipeline" / "peers.c").read_text().partition("passes[] =")[2]
    passes = re.findall(r'^ +{"(\w+)",', table, re.M)
    assert "FusionConvBN" in passes
    regraft(small, small, "--skip-optimizations", *passes)


@pytest.mark.parametrize(
    ("flag", "shape", "expected"),
    [
        ("--overwrite-input-shape", "x:0,3", ["n", 3]),
        ("--overwrite-input-shape", "10,-2", [10, "c"]),
        ("--input-shapes", "x:0,3", [0, 3]),
        ("--input-shape", "x:0,3", [0, 3]),
    ],
)
def test_only_onnxsim_leaves_a_dim_open_with_zero(flag, shape, expected):
    model = optimize(parse("g (float[n,c] x) => (float[n,c] y) { y = Relu(x) }"), flag, shape)
    found = model.graph.input[0].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value for dim in found] == expected


@pytest.mark.parametrize(("options", "left"), [([], 0), (["--skip-fuse-bn"], 1)])
def test_a_norm_before_a_layer_stays_on_request_too(options, left):
    model = parse("""g (float[1,1,2] x) => (float[1,1,2] y)
                     <float[1] s = {2}, float[1] b = {1}, float[1,1,1] w = {3}>
                     { n = BatchNormalization(x, s, b, b, s) y = Conv(n, w) }""")
    assert ops(optimize(model, *options))["BatchNormalization"] == left


def test_dropping_an_unused_output():
    model = parse("g (float[2] x) => (float[2] y, float[2] z) { y = Neg(x) z = Sin(x) }")
    assert ops(optimize(model, "--unused-output", "y")) == {"Sin": 1}
