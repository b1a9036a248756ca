"""Files that are no models, or ask for too much, get a quick refusal that names the cause."""

import gzip
import os
import pickle
import resource
import struct

import msgpack
import onnx
import pytest
from every_field import field

from harness import BUILD, regraft

SANITIZED = "-fsanitize" in (BUILD / "compile_commands.json").read_text()


def cap_resources():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    if not SANITIZED:  # which reserves terabytes of addresses
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))


def refusal(path):
    output = path.parent / "out.onnx"
    error = regraft(
        "convert", path, output, "--threads", 2, status=2, preexec_fn=cap_resources
    ).stderr
    assert error.count("\n") == 1
    assert path.name in error
    assert not output.exists()
    return error


def refusal_of(content, path):
    path.write_bytes(content)
    return refusal(path)


FOREIGN = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "HTML page": b"\xef\xbb\xbf\r\n<!DOCTYPE HTML>\r\n<title>404</title>",
    "JSON": b'{"error": "Repository not found"}',
    "PyTorch checkpoint; unpack": b"PK\x03\x04\x00\x00\x08\x08archive/data.pkl",
    "PyTorch checkpoint; export": pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2),
    "safetensors": struct.pack("<Q", 8) + b'{"a":{}}',
    "gzip": gzip.compress(b"model"),
    "it is empty": b"",
}


@pytest.mark.parametrize("extension", ["onnx", "msgpack", "onnxtxt", "bin"])
@pytest.mark.parametrize("cause", FOREIGN)
def test_foreign_files(tmp_path, cause, extension):
    assert cause in refusal_of(FOREIGN[cause], tmp_path / f"model.{extension}")


def test_what_is_no_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "missing.onnx")
    (tmp_path / "folder.onnx").mkdir()
    assert "is a folder" in refusal(tmp_path / "folder.onnx")
    os.mkfifo(tmp_path / "pipe.onnx")
    assert "not a regular file" in refusal(tmp_path / "pipe.onnx")


def test_the_extension_gives_the_format_in_any_letter_case(tmp_path, small):
    regraft("convert", small, tmp_path / "a.MsgPack")
    regraft("convert", tmp_path / "a.MsgPack", tmp_path / "b.PB")
    assert (tmp_path / "b.PB").read_bytes() == small.read_bytes()
    assert "names no format" in refusal_of(small.read_bytes(), tmp_path / "model.bin")


@pytest.mark.parametrize(
    ("actual", "named"), [("msgpack", "onnx"), ("onnx", "msgpack"), ("onnxtxt", "onnx")]
)
def test_a_model_under_the_wrong_extension(tmp_path, small, actual, named):
    regraft("convert", small, tmp_path / f"model.{actual}")
    content = (tmp_path / f"model.{actual}").read_bytes()
    assert f"rename it to .{actual}" in refusal_of(content, tmp_path / f"wrong.{named}")


@pytest.mark.parametrize("extension", ["onnx", "msgpack"])
def test_a_cut_off_file(tmp_path, small, extension):
    regraft("convert", small, tmp_path / f"whole.{extension}")
    whole = (tmp_path / f"whole.{extension}").read_bytes()
    for size in {*range(1, len(whole), 13), *range(len(whole) - 8, len(whole))}:
        assert "cut off" in refusal_of(whole[:size], tmp_path / f"cut.{extension}"), size


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "holds 8 bytes, but its type and shape call for 12"),
        ({"dims": [2**40], "float_data": [1]}, "holds 4 bytes"),
        ({"dims": [2**62, 2**62]}, "negative or oversized"),
        ({"dims": [-1]}, "negative or oversized"),
        ({"dims": [1] * 65, "float_data": [1]}, "rank 65 is past the limit of 64"),
    ],
)
def test_a_tensor_that_contradicts_its_shape(tmp_path, small, fields, cause):
    model = onnx.load(small)
    model.graph.initializer.add(name="bad", data_type=1, **fields)
    assert cause in refusal_of(model.SerializeToString(), small)


def native(graph):
    """A native file whose graph is given already packed."""
    head = {"format": "regraft", "version": 1, "ir_version": 10, "graph": None}
    return msgpack.packb(head)[:-1] + graph


def nested_graphs(depth):
    opening = b"\x81\xa5nodes\x91\x94\xa2If\x90\x90\x81\xa1g\x81\xa5graph"
    return native(opening * (depth - 1) + b"\x80")


HUGE = b"\xdd\xff\xff\xff\xff"

GREEDY = {
    "nodes": (native(b"\x81\xa5nodes" + HUGE), "cut off"),
    "inputs of a node": (native(b"\x81\xa5nodes\x91\x93\xa1A" + HUGE), "cut off"),
    "outputs of a node": (native(b"\x81\xa5nodes\x91\x93\xa1A\x90" + HUGE), "cut off"),
    "attributes": (native(b"\x81\xa5nodes\x91\x94\xa1A\x90\x90\xdf\xff\xff\xff\xff"), "cut off"),
    "arrays": (b"\x81\xa1a" + b"\x91" * 1_000_000, "cut off"),
    "graphs": (nested_graphs(50_000), "graphs are nested deeper than the limit of 64"),
    "types": (
        native(b"\x81\xa6inputs\x91\x81\xa4type" + b"\x81\xa7element" * 50_000 + b"\x80"),
        "types are nested deeper than the limit of 64",
    ),
}


@pytest.mark.parametrize("name", GREEDY)
def test_a_native_file_that_asks_for_too_much(tmp_path, name):
    content, cause = GREEDY[name]
    assert cause in refusal_of(content, tmp_path / "greedy.msgpack")


def test_graphs_nest_up_to_the_limit_in_both_formats(tmp_path):
    (tmp_path / "deep.msgpack").write_bytes(nested_graphs(64))
    regraft("convert", tmp_path / "deep.msgpack", tmp_path / "deep.onnx")
    graph = b""
    for _ in range(64):
        graph = field(1, field(5, field(6, graph)))
    assert "nested deeper" in refusal_of(field(7, graph), tmp_path / "deeper.onnx")


def test_a_length_beyond_the_file(tmp_path):
    assert "cut off" in refusal_of(b"\x3a\xff\xff\xff\xff\x7f", tmp_path / "greedy.onnx")
