"""ModelProtos, onnx_ir models and exported programs: their weights travel apart from the graph."""

import sys
import types

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx import helper, numpy_helper

import regraft
from harness import assert_same_function, ops, parse
from regraft import _proto

SIDE = 1024


def weight(name, *shape):
    numbers = np.random.default_rng(list(name.encode())).normal(size=shape)
    return numpy_helper.from_array(numbers.astype("f"), name)


@pytest.fixture
def model():
    """One weight stays, one is computed anew, and one only changes its shape."""
    model = parse(f"""g (float[2, {SIDE}] x) => (float[2, 8] y) <int64[2] to = {{{SIDE}, 8}}> {{
        a = MatMul(x, kept) b = Tanh(a) t = Transpose(turned) c = MatMul(b, t) d = Tanh(c)
        r = Reshape(flat, to) y = MatMul(d, r) }}""")
    model.graph.initializer.extend(
        [weight("kept", SIDE, SIDE), weight("turned", SIDE, SIDE), weight("flat", SIDE * 8)]
    )
    model.graph.initializer[1].doc_string = "stays"
    return model


def through_files(model, folder):
    onnx.save(model, folder / "in.onnx")
    regraft.optimize(folder / "in.onnx", folder / "out.onnx")
    return onnx.load(folder / "out.onnx")


def test_a_proto_comes_out_as_a_file_does(model, tmp_path):
    model.graph.initializer[1].data_location = onnx.TensorProto.DEFAULT
    before = model.SerializeToString()
    expected = through_files(model, tmp_path)
    assert ops(expected) == {"MatMul": 3, "Tanh": 2}
    assert regraft.optimize(model) == regraft.optimize(tmp_path / "in.onnx") == expected
    assert model.SerializeToString() == before


def test_the_encoding_holds_no_weights(model):
    spans = []
    assert len(_proto.encoded(model, spans)) < 1000
    assert len(spans) == 3


def test_weights_in_attributes_travel_too(model, tmp_path, monkeypatch):
    model.graph.node.add().CopyFrom(
        helper.make_node("Blend", ["y"], ["z"], domain="acme", table=weight("table", 100, 100))
    )
    model.graph.output[0].name = "z"
    model.opset_import.add(domain="acme", version=1)
    expected = through_files(model, tmp_path)
    assert regraft.optimize(model) == expected
    assert regraft.equal(regraft.optimize(ir.from_proto(model)), expected)
    monkeypatch.setattr(_proto, "_LONGEST_ENCODING", 10_000)
    assert regraft.optimize(model) == expected


def test_an_ir_model_gives_one_and_shares_what_stays(model, tmp_path):
    given = ir.from_proto(model)
    for value in given.graph.initializers.values():
        array = np.asfortranarray(value.const_value.numpy())
        value.const_value = ir.Tensor(array, name=value.name)
    before = ir.to_proto(given)
    result = regraft.optimize(given, check=True)
    assert isinstance(result, ir.Model)
    assert ir.to_proto(given) == before
    kept = [each.graph.initializers["kept"].const_value for each in (given, result)]
    assert kept[0] is kept[1]
    regraft.assert_equal(ir.to_proto(result), through_files(model, tmp_path))


def test_an_ir_model_finds_its_external_weights(model, tmp_path):
    expected = through_files(model, tmp_path)
    model.graph.node.insert(
        0, helper.make_node("Constant", [], ["flat"], value=model.graph.initializer.pop())
    )
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, convert_attribute=True)
    result = regraft.optimize(ir.load(tmp_path / "m.onnx"))
    assert isinstance(result.graph.initializers["kept"].const_value, ir.ExternalTensor)
    ir.save(result, tmp_path / "again.onnx", external_data="again.data")
    regraft.assert_equal(tmp_path / "again.onnx", expected)


def test_packed_and_bfloat16_weights_of_an_ir_model():
    given = ir.from_proto(
        parse(
            """g () => (int4[256, 256] p, bfloat16[256, 256] q, int4[256, 256] a)
               { p = Identity(a) q = Transpose(b) }""",
            opset=21,
        )
    )
    numbers = np.arange(256 * 256).reshape(256, 256) % 7
    proto = ir.to_proto(given)
    for name, dtype in (("a", ir.DataType.INT4), ("b", ir.DataType.BFLOAT16)):
        proto.graph.initializer.append(
            ir.to_proto(ir.Tensor(numbers.astype(dtype.numpy()), name=name))
        )
    regraft.assert_equal(
        ir.to_proto(regraft.optimize(ir.from_proto(proto))), regraft.optimize(proto)
    )


def test_an_exported_program_gives_a_new_one(model, monkeypatch):
    class ONNXProgram:
        def __init__(self, model, exported_program):
            self.model, self.exported_program = model, exported_program

    monkeypatch.setitem(sys.modules, "torch.onnx", types.SimpleNamespace(ONNXProgram=ONNXProgram))
    program = ONNXProgram(ir.from_proto(model), "exported")
    result = regraft.optimize(program)
    assert (type(result), result.exported_program) == (ONNXProgram, "exported")
    assert (len(program.model.graph), len(result.model.graph)) == (7, 5)
    assert_same_function(model, ir.to_proto(result.model))


def test_a_span_of_the_wrong_size_is_refused(model):
    model.graph.initializer[1].dims[0] += 1
    with pytest.raises(regraft.ModelError, match="'kept' holds"):
        regraft.optimize(model)
