"""The native format, as other MessagePack libraries write and read it."""

import random
import re
from pathlib import Path

import msgpack
import numpy as np
import onnx
import pytest
from every_field import every_field

from harness import ROOT, regraft, session

DATA = Path(__file__).parent / "data"
WEIGHTS = np.array([1, -2, 3, -4], np.float32)


def example():
    value = {"dtype": "float", "shape": ["N", 4]}
    graph = {
        "name": "g",
        "inputs": [{"name": "x", **value}],
        "outputs": [{"name": "y", **value}],
        "tensors": [{"name": "w", "dtype": "float", "shape": [4], "data": WEIGHTS.tobytes()}],
        "nodes": [["Mul", ["x", "w"], ["t"]], ["LeakyRelu", ["t"], ["y"], {"alpha": 0.1}]],
    }
    return {"format": "regraft", "version": 1, "ir_version": 10, "opsets": {"": 18}, "graph": graph}


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


def written(document, folder):
    path = folder / "in.msgpack"
    path.write_bytes(msgpack.packb(document))
    return path


def as_onnx(path, folder):
    regraft("convert", path, folder / "out.onnx")
    return onnx.load(folder / "out.onnx")


def rewritten(path, folder):
    regraft("convert", path, folder / "out.msgpack")
    return (folder / "out.msgpack").read_bytes()


@pytest.mark.parametrize("seed", range(6))
def test_the_example_optimizes_and_runs_in_any_key_order(tmp_path, seed):
    source = written(shuffled(example(), random.Random(seed)), tmp_path)
    regraft("optimize", source, tmp_path / "optimized.msgpack")
    model = as_onnx(tmp_path / "optimized.msgpack", tmp_path)
    onnx.checker.check_model(model, full_check=True)
    (result,) = session(model).run(None, {"x": np.ones((1, 4), np.float32)})
    np.testing.assert_allclose(result, [[1, -0.2, 3, -0.4]])


def test_the_example_is_written_as_it_was_read(tmp_path):
    expected = example()
    expected["graph"]["nodes"][1][3]["alpha"] = float(np.float32(0.1))
    assert msgpack.unpackb(rewritten(written(example(), tmp_path), tmp_path)) == expected


def test_python_may_unpack_and_pack_any_file(tmp_path):
    model = every_field(unknown=True)
    onnx.save(model, tmp_path / "in.onnx")
    document = msgpack.unpackb(rewritten(tmp_path / "in.onnx", tmp_path))
    assert as_onnx(written(document, tmp_path), tmp_path) == model


def test_bare_attribute_values(tmp_path):
    document = example()
    values = {"flag": True, "mixed": [1, 0.5], "empty": [], "bin": b"\xff", "one": {"float": 1}}
    document["graph"]["nodes"][1][3] = values
    node = as_onnx(written(document, tmp_path), tmp_path).graph.node[1]
    found = [(item.type, onnx.helper.get_attribute_value(item)) for item in node.attribute]
    assert found == [(2, 1), (6, [1.0, 0.5]), (7, []), (3, b"\xff"), (1, 1.0)]


def test_large_data_is_aligned(tmp_path):
    rng = np.random.default_rng(0)
    document = example()
    blobs = [rng.bytes(size) for size in (1024, 1025, 65535, 65536, 70001)]
    tensors = [{"dtype": "uint8", "shape": [len(blob)], "data": blob} for blob in blobs]
    document["graph"]["tensors"] += tensors[:3]
    document["graph"]["nodes"] += [
        ["Constant", [], [], {"value": {"tensor": t}}] for t in tensors[3:]
    ]
    output = rewritten(written(document, tmp_path), tmp_path)
    assert [output.index(blob) % 64 for blob in blobs] == [0] * len(blobs)


@pytest.mark.parametrize("size", [100, 5_000_000])
def test_a_tensor_may_come_in_parts(tmp_path, size):
    data = np.random.default_rng(0).bytes(size)
    document = example()
    parts = [data[:33], b"", data[33 : size // 2], data[size // 2 :]]
    document["graph"]["tensors"].append({"dtype": "uint8", "shape": [size], "data": parts})
    assert as_onnx(written(document, tmp_path), tmp_path).graph.initializer[1].raw_data == data


def test_a_newer_version_is_refused_by_name_wherever_it_is_stated(tmp_path):
    document = {"graph": [1, {2: 3}], "novelty": None, "version": 2, "format": "regraft"}
    error = regraft("info", written(document, tmp_path), status=2).stderr
    assert "in.msgpack: has format version 2, which is newer" in error


MISTAKES = {
    "is not a Regraft model": lambda document: document.update(format="other"),
    "no valid format 'version'": lambda document: document.pop("version"),
    "has no 'graph'": lambda document: document.pop("graph"),
    "has no 'ir_version'": lambda document: document.pop("ir_version"),
    "unknown key 'node'": lambda document: document["graph"].update(node=[]),
    "expected an array but found a string": lambda document: document["graph"].update(nodes="x"),
    "a node is not [op": lambda document: document["graph"]["nodes"].append(["Abs", []]),
    "did you mean 'float'": lambda document: document["graph"]["inputs"][0].update(dtype="flaot"),
    "'w' holds 16 bytes": lambda document: document["graph"]["tensors"][0].update(shape=[5]),
    "has 'strings'": lambda document: document["graph"]["tensors"][0].update(dtype="string"),
    "'a' lacks its value": lambda document: document["graph"]["nodes"][0].append({"a": None}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(tmp_path, message):
    document = example()
    MISTAKES[message](document)
    assert message in regraft("info", written(document, tmp_path), status=2).stderr


@pytest.mark.parametrize("name", ["every_field", "unknown_fields", "external"])
def test_committed_version_1_files_open_unchanged(tmp_path, name):
    """These files are never regenerated: users' files of version 1 look like them."""
    regraft("convert", DATA / f"{name}.msgpack", tmp_path / "out.onnx")
    assert onnx.load(tmp_path / "out.onnx") == onnx.load(DATA / f"{name}.onnx")


def keys_in(value):
    if isinstance(value, dict):
        return set(value) | keys_in(list(value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_the_committed_files_and_the_specification_cover_every_key():
    source = "".join(path.read_text() for path in (ROOT / "io" / "msgpack").glob("*.c"))
    known = set(re.findall(r'key_is\(&?map, "(\w+)"\)', source))
    used = keys_in([msgpack.unpackb(path.read_bytes()) for path in DATA.glob("*.msgpack")])
    specified = re.findall(r"`(\w+)`", (ROOT / "docs" / "native-format.md").read_text())
    assert len(known) > 30
    assert known <= used & set(specified)
