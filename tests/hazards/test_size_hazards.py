"""Folds that would blow up the file, the memory or the time."""

import numpy as np
import onnx
import pytest
from hazard import checked
from onnx import numpy_helper

from bench.models import awkward
from harness import ops, optimize, parse, regraft

MIB = 2**20


@pytest.mark.parametrize("side", [1000, 1_000_000])
@pytest.mark.parametrize(
    "call", ["Tile(c, s)", "Expand(c, s)", "ConstantOfShape(s)", 'Resize(c, "", "", s)']
)
def test_a_tiny_constant_is_not_expanded(call, side):
    text = f"""g () => (float[?,?] y) <float[1,1] c = {{3}}, int64[2] s = {{{side}, {side}}}>
               {{ y = {call} }}"""
    assert optimize(parse(text)).ByteSize() < 1000


def with_large_weight(text):
    model = parse(text)
    values = np.random.default_rng(0).normal(0, 0.05, (4096, 128)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(values, "w"))
    return model


def test_a_tied_weight_is_stored_once():
    before = with_large_weight("""g (int64[N] i) => (float[N,4096] y)
        { e = Gather(w, i) t = Transpose(w) y = MatMul(e, t) }""")
    assert checked(before).ByteSize() < before.ByteSize() + 1000


def test_a_weight_in_both_branches_is_stored_once():
    before = with_large_weight("""g (float[1,128] x, bool f) => (float[?,?] y) { y = If<
        then_branch = a () => (float[?,?] r) { t = Transpose(w) r = MatMul(x, t) },
        else_branch = b () => (float[?,?] r) { n = Neg(w) r = Max(x, n) }>(f) }""")
    assert checked(before).ByteSize() < before.ByteSize() + 1000


def test_a_chain_of_large_folds_leaves_one_weight():
    steps = " ".join(f"w{i + 1} = {'Sin' if i % 2 else 'Cos'}(w{i or ''})" for i in range(6))
    before = with_large_weight(
        f"g (float[128] x) => (float[4096,128] y) {{ {steps} y = Max(x, w6) }}"
    )
    after = checked(before)
    assert (ops(after), len(after.graph.initializer)) == ({"Max": 1}, 1)


def test_weights_over_2_gib_are_never_one_message(tmp_path):
    model = parse("g (float[1] x) => (float[?] y) { t = Identity(x) y = Add(t, w) }")
    size = 2**31 + MIB
    tensor = model.graph.initializer.add(
        name="w", data_type=onnx.TensorProto.FLOAT, dims=[size // 4]
    )
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="in.data")
    onnx.save(model, tmp_path / "in.onnx")
    with open(tmp_path / "in.data", "wb") as data:
        data.write(b"first")
        data.seek(size - 4)
        data.write(b"last")
    regraft("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx")
    after = onnx.load(tmp_path / "out.onnx", load_external_data=False)
    place = {entry.key: entry.value for entry in after.graph.initializer[0].external_data}
    with open(tmp_path / place["location"], "rb") as data:
        data.seek(int(place.get("offset", 0)) + size - 4)
        assert (ops(after), data.read(4)) == ({"Add": 1}, b"last")
    (tmp_path / place["location"]).unlink()


def test_ten_thousand_constant_nodes():
    steps = " ".join(
        f"c{i} = Constant<value_float = {i % 100 + 2}.0>() v{i + 1} = PRelu(v{i}, c{i})"
        for i in range(10_000)
    )
    after = optimize(parse(f"g (float[2] v0) => (float[2] v10000) {{ {steps} }}"))
    assert (len(after.graph.node), len(after.graph.initializer)) == (10_000, 100)


@pytest.mark.parametrize("shape", awkward.SHAPES)
def test_awkward_shapes_keep_their_function(shape, tmp_path):
    native, converted = tmp_path / "in.msgpack", tmp_path / "in.onnx"
    awkward.write_shape(shape, 20 if shape == "growing_shapes" else 400, native)
    regraft("convert", native, converted)
    inputs = (
        {"v0": np.arange(800).reshape(200, 4)} if shape == "sequence_reads" else {}
    )  # a row for each piece
    checked(onnx.load(converted), **inputs)
