"""`quantize`, `block_size` and `keep_float` from Python and in batches."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import harness
import regraft


def layers():
    model = harness.parse("""g (float[M,64] x) => (float[M,64] y)
                             { a = MatMul(x, u) y = MatMul(a, v) }""")
    for seed, name in enumerate("uv"):
        weight = np.random.default_rng(seed).normal(size=(64, 64)).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    return model


def test_every_front_gives_the_same_model(tmp_path):
    options = {"quantize": "int4", "block_size": 16, "keep_float": "v", "opset": 21}
    words = "--quantize", "int4", "--block-size", 16, "--keep-float", "v", "--opset", 21
    expected = regraft.optimize(layers(), **options)
    stored = {tensor.name: tensor.data_type for tensor in expected.graph.initializer}
    assert (stored["u"], stored["v"]) == (TensorProto.INT4, TensorProto.FLOAT)
    onnx.save(layers(), tmp_path / "m.onnx")
    harness.regraft("batch", "--out", tmp_path / "command", tmp_path / "m.onnx", *words)
    regraft.optimize_many([tmp_path / "m.onnx"], tmp_path / "many", **options)
    for folder in ("command", "many"):
        regraft.assert_equal(tmp_path / folder / "m.onnx", expected)


def test_the_check_passes_a_quantized_model():
    assert regraft.optimize(layers(), quantize="int8", opset=21, check=True) != layers()


def test_the_error_names_the_opset():
    with pytest.raises(regraft.ArgumentError, match="opset 21"):
        regraft.optimize(layers(), quantize="int8")
