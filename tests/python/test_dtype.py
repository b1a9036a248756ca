"""`dtype` from Python, and with the check."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

import regraft
from harness import parse, session


def layers(scale=1):
    """Each weight fits float16, but with a `scale` of 300 the values between them do not."""
    model = parse("""g (float[2,16] x) => (float[2,16] y)
        <float[16] one = {1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}> {
        a = MatMul(x, u)  r = Relu(a)  b = MatMul(r, v)  n = LayerNormalization(b, one)
        y = MatMul(n, w) }""")
    rng = np.random.default_rng(0)
    for name, size in {"u": scale, "v": scale, "w": 1}.items():
        weight = rng.normal(0, size, (16, 16)).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    return model


def stored(model):
    return {tensor.name: tensor.data_type for tensor in model.graph.initializer}


def input_dtype(model):
    return model.graph.input[0].type.tensor_type.elem_type


def test_inputs_are_converted_on_request_and_by_slim():
    kept = regraft.optimize(layers(), dtype="float16")
    assert input_dtype(kept) == TensorProto.FLOAT
    assert set(stored(kept).values()) == {TensorProto.FLOAT16}
    halves = regraft.slim(layers(), dtype="fp16")
    assert halves == regraft.optimize(layers(), dtype="float16", convert_io=True)
    assert input_dtype(halves) == TensorProto.FLOAT16
    assert input_dtype(regraft.slim(halves, dtype="fp32")) == TensorProto.FLOAT


def test_a_batch_says_what_stayed(tmp_path):
    onnx.save(layers(1e6), tmp_path / "large.onnx")
    (report,) = regraft.optimize_many([tmp_path / "large.onnx"], tmp_path / "out", dtype="fp16")
    assert "2 constants stayed float32: too large ('u', 'v')" in report["notes"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_check_keeps_what_overflows_at_run_time():
    model, feed = layers(300), {"x": np.random.default_rng(1).normal(size=(2, 16)).astype("f")}
    (expected,) = session(model).run(None, feed)
    blind = regraft.optimize(model, dtype="float16")
    assert not np.isfinite(ReferenceEvaluator(blind).run(None, feed)[0]).all()
    checked = regraft.optimize(model, dtype="float16", check=True)
    (actual,) = ReferenceEvaluator(checked).run(None, feed)
    assert np.linalg.norm(actual - expected) < 0.01 * np.linalg.norm(expected)
    assert stored(checked)["u"] == stored(checked)["w"] == TensorProto.FLOAT16
