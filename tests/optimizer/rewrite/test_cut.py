"""--input, and the dtypes that it and --output take."""

import numpy as np
import onnx
import pytest

from harness import ops, optimize, parse, regraft, session

MODEL = """g (float[N, 4] x, float[N, 2] side) => (float[N, 2] y) <float[2] w = {2, 3}> {
    a = Sin(x) left, right = Split<axis = 1, num_outputs = 2>(a)
    b = Mul(left, w) c = Add(b, right) y = Sub(c, side) }"""
CUSTOM = """<ir_version: 10, opset_import: ["": 18, "acme": 1]>
    g (float[2] x) => (float[2] y) { "a:0" = acme.Blend(x) y = Sin("a:0") }"""


def cut(*values, model=MODEL, options=()):
    result = optimize(parse(model), *(f"--input={value}" for value in values), *options)
    return result, [value.name for value in result.graph.input]


def refusal(tmp_path, model, *options):
    onnx.save(parse(model), tmp_path / "m.onnx")
    return regraft(tmp_path / "m.onnx", tmp_path / "out.onnx", *options, status=2).stderr


def test_what_lies_before_an_input_goes():
    result, inputs = cut("c", "c")
    onnx.checker.check_model(result, full_check=True)
    assert (inputs, ops(result), len(result.graph.initializer)) == (["c", "side"], {"Sub": 1}, 0)
    assert [
        d.dim_param or d.dim_value for d in result.graph.input[0].type.tensor_type.shape.dim
    ] == ["N", 2]


def test_one_of_several_outputs_and_a_weight_can_be_inputs():
    result, inputs = cut("w", "left")
    assert inputs == ["w", "left", "x", "side"]
    feeds = {"w": [5, 7], "left": [[1, 2]], "x": [[0, 0, 0, 0]], "side": [[1, 1]]}
    (y,) = session(result).run(None, {name: np.array(each, "f") for name, each in feeds.items()})
    assert y.tolist() == [[4, 13]]


def test_a_second_cut_changes_nothing():
    options = ["--input=left", "--output=b:fp32", "--input-shape=3,2"]
    once = optimize(parse(MODEL), *options)
    assert ([value.name for value in once.graph.input], ops(once)) == (["left"], {"Mul": 1})
    assert once.graph.output[0].type.tensor_type.shape.dim[0].dim_value == 3
    assert optimize(once, *options) == once


def test_a_dtype_serves_where_inference_has_none(tmp_path):
    assert "as in a:0:float" in refusal(tmp_path, CUSTOM, "--input=a:0")
    result, inputs = cut("a:0:float", model=CUSTOM, options=["--input-shape=a:0:2"])
    onnx.checker.check_model(result, full_check=True)
    assert (inputs, ops(result)) == (["a:0"], {"Sin": 1})
    output = optimize(parse(CUSTOM), "--output=a:0:fp16").graph.output[0]
    assert output.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--input=lefd", "did you mean 'left'"),
        ("--input=b:int32", "cannot make it int32"),
        ("--output=b:fp16", "cannot make it float16"),
    ],
)
def test_mistakes(tmp_path, option, message):
    assert message in refusal(tmp_path, MODEL, option)
