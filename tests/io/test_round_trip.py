"""ONNX to MessagePack to ONNX loses nothing."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from every_field import every_field, field, messages
from onnx import helper

from harness import optimize, parse, regraft


def through_native(source, folder, *options):
    regraft("convert", source, folder / "native.msgpack", *options)
    regraft("convert", folder / "native.msgpack", folder / "back.onnx", *options)
    return folder / "back.onnx"


def assert_survives(encoded, folder, *options):
    source = folder / "in.onnx"
    source.write_bytes(encoded)
    regraft("convert", source, folder / "direct.onnx", *options)
    assert onnx.load(folder / "direct.onnx") == onnx.load(source)
    assert onnx.load(through_native(source, folder, *options)) == onnx.load(source)


def test_the_sample_uses_every_field():
    used = {item for message in messages(every_field()) for item, _ in message.ListFields()}
    kinds = {item.message_type for item in used if item.message_type}
    assert {item for kind in kinds | {onnx.ModelProto.DESCRIPTOR} for item in kind.fields} == used


@pytest.mark.parametrize("unknown", [False, True])
def test_every_field_survives(tmp_path, unknown):
    assert_survives(every_field(unknown).SerializeToString(), tmp_path)


@pytest.mark.skipif("ONNX_TEST_DATA" not in os.environ, reason="set ONNX_TEST_DATA")
def test_backend_models_survive(tmp_path):
    paths = sorted(Path(os.environ["ONNX_TEST_DATA"]).rglob("*.onnx"))
    assert paths
    for path in paths:
        assert onnx.load(through_native(path, tmp_path)) == onnx.load(path), path


def tensor_in_graph(encoded):
    return field(7, field(5, encoded))


def value_of_type(encoded):
    return field(7, field(13, field(2, encoded)))


ENCODINGS = {
    "a scalar twice": b"\x08\x09",
    "a graph in two parts": field(7, field(2, b"renamed") + field(1, field(4, b"Abs"))),
    "a node's fields in another order": field(
        7, field(1, field(7, b"d") + field(2, b"o") + field(4, b"Abs") + field(1, b"i"))
    ),
    "packed and single dims": tensor_in_graph(b"\x10\x01\x08\x02" + field(1, b"\x00\x03")),
    "floats in several runs": tensor_in_graph(
        b"\x08\x03\x10\x01" + field(4, b"abcd") + b"\x25efgh" + field(4, b"ijkl")
    ),
    "a packed attribute": field(7, field(1, field(5, field(8, b"\x01\x02") + b"\xa0\x01\x07"))),
    "a future attribute kind": field(7, field(1, field(5, b"\x18\x01\xa0\x01\x63"))),
    "a future data location": tensor_in_graph(b"\x08\x00\x10\x01\x70\x05"),
    "both sides of a oneof": value_of_type(field(4, b"") + field(1, b"\x08\x01")),
    "a dim's name after its value": value_of_type(
        field(1, field(2, field(1, b"\x08\x01\x12\x01N")))
    ),
    "a known number of another wire type": b"\x10\x05\x3d\x00\x00\x00\x00",
    "a group": b"\xa3\x06\x08\x01\xab\x06\xac\x06\xa4\x06",
    "a name that is no UTF-8": field(7, field(2, b"\xff\x00\n")),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_any_valid_encoding_reads_as_protobuf_reads_it(tmp_path, small, name):
    assert_survives(small.read_bytes() + ENCODINGS[name], tmp_path)


def long_model():
    """Long lists, with large tensors and bytes that look like nodes in their midst."""
    decoy = field(1, field(1, b"x")) * 60 + b"\x93\xa1a\x90\x90" * 60
    graph = onnx.GraphProto(name="g")
    for index in range(12_000):
        node = graph.node.add(op_type="Neg", input=[f"v{index}"], output=[f"v{index + 1}"])
        node.attribute.append(helper.make_attribute("a", decoy if index % 3 else index % 50))
        graph.value_info.append(helper.make_tensor_value_info(f"v{index}", 1, ["N", index % 7]))
        if index % 5000 == 0:
            weights = onnx.numpy_helper.from_array(np.arange(30_000 + index, dtype=np.float32))
            node.attribute.append(helper.make_attribute("w", weights))
        if index % 4 == 0:
            graph.initializer.add(name=f"w{index}", data_type=2, dims=[2], raw_data=b"ab")
    return helper.make_model(graph)


def test_long_lists_give_the_same_bytes_on_any_number_of_threads(tmp_path):
    source = tmp_path / "in.onnx"
    onnx.save(long_model(), source)
    natives = set()
    for threads in (1, 2, 7):
        back = through_native(source, tmp_path, "--threads", threads)
        assert back.read_bytes() == source.read_bytes()
        natives.add((tmp_path / "native.msgpack").read_bytes())
    assert len(natives) == 1


def test_long_lists_may_be_interleaved(tmp_path, small):
    pair = field(1, field(4, b"Abs")) * 700 + field(13, field(1, b"v")) * 3
    assert_survives(small.read_bytes() + field(7, pair * 9), tmp_path, "--threads", 3)


def annotate(model):
    model.graph.quantization_annotation.add(tensor_name="kept")


def shard(model):
    model.graph.node[-1].device_configurations.add().sharding_spec.add(tensor_name="kept")


def train(model):
    model.training_info.add().algorithm.node.add(op_type="Neg", input=["kept"], output=["loss"])


@pytest.mark.parametrize("refer", [annotate, shard, train, None])
def test_values_that_unread_parts_name_survive_optimizing(refer):
    model = parse("g (float[2] x) => (float[2] y) { kept = Identity(x) y = Abs(kept) }")
    if refer:
        refer(model)
    outputs = [name for node in optimize(model).graph.node for name in node.output]
    assert ("kept" in outputs) == bool(refer)


def varint(number, padding=0):
    number %= 2**64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    groups += [0] * padding
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def with_packed_tensor(dtype, count, packed):
    number = 11 if dtype == np.uint64 else 5
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    head = onnx.TensorProto(name="w", data_type=code, dims=[count]).SerializeToString()
    tensor = head + varint(number << 3 | 2) + varint(len(packed)) + packed
    graph = varint(5 << 3 | 2) + varint(len(tensor)) + tensor
    model = parse("g (float x) => (float y) { y = Neg(x) }").SerializeToString()
    return model + varint(7 << 3 | 2) + varint(len(graph)) + graph


@pytest.mark.parametrize("odd", ["none", "padded", "large", "low"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint64])
def test_long_lists_of_varints(tmp_path, dtype, odd):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    numbers = rng.integers(limits.min, limits.max, 60_001, dtype, endpoint=True)
    numbers >>= rng.integers(0, limits.bits, numbers.size).astype(dtype)
    parts = [varint(number) for number in numbers.tolist()]
    if odd != "none":
        parts[40_000] = {"padded": varint(5, 1), "large": varint(2**17), "low": varint(-(2**30))}[
            odd
        ]
    assert_survives(with_packed_tensor(dtype, len(parts), b"".join(parts)), tmp_path)
    if odd == "none":
        regraft("convert", tmp_path / "in.onnx", tmp_path / "a.onnxtxt")
        (stored,) = parse((tmp_path / "a.onnxtxt").read_text()).graph.initializer
        np.testing.assert_array_equal(onnx.numpy_helper.to_array(stored), numbers)


@pytest.mark.parametrize("before", [5000, 65_530])
@pytest.mark.parametrize(
    "bad", [b"\xff" * 10 + b"\x01\x01", b"\xff" * 70_000 + b"\x01", b"\x80"], ids=len
)
def test_a_bad_varint_in_a_long_list_is_refused(tmp_path, before, bad):
    (tmp_path / "in.onnx").write_bytes(with_packed_tensor(np.int8, before + 2, bytes(before) + bad))
    message = regraft("info", tmp_path / "in.onnx", status=2).stderr
    assert "bad protobuf" in message or "cut off" in message


def test_long_lists_in_attributes(tmp_path):
    model = parse("g (float x) => (float y) { y = com.acme.Forest(x) }")
    lists = {"ints": [(-7) ** (at % 22) for at in range(5000)], "floats": [*np.arange(5000.0)]}
    model.graph.node[0].attribute.extend(helper.make_attribute(*item) for item in lists.items())
    assert_survives(model.SerializeToString(), tmp_path)
