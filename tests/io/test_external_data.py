"""Weights in files of their own: where they may be read from, and how they are replaced."""

import os
import resource
import shutil

import msgpack
import numpy as np
import onnx
import pytest
from onnx.numpy_helper import to_array
from weighted import names_in, save_external, weighted_model, weights_of

from harness import assert_close, parse, random_feeds, regraft, session

EXPECTED = weights_of(weighted_model())


@pytest.fixture
def source(tmp_path):
    return save_external(weighted_model(), tmp_path / "in" / "model.onnx")


def keys_of(path):
    tensors = onnx.load(path, load_external_data=False).graph.initializer
    return [{key.key: key.value for key in tensor.external_data} for tensor in tensors]


def edit_keys(path, **changes):
    """Sets keys of the first tensor, or removes those set to None."""
    model = onnx.load(path, load_external_data=False)
    keys = {**keys_of(path)[0], **changes}
    tensor = model.graph.initializer[0]
    del tensor.external_data[:]
    for key, value in keys.items():
        if value is not None:
            tensor.external_data.add(key=key, value=value)
    path.write_bytes(model.SerializeToString())


def assert_whole(path):
    onnx.checker.check_model(path)
    assert weights_of(onnx.load(path)) == EXPECTED


@pytest.mark.parametrize("command", ["convert", "optimize"])
def test_external_weights_stay_external_and_aligned(tmp_path, source, command):
    regraft(command, source, tmp_path / "out.onnx")
    assert_whole(tmp_path / "out.onnx")
    stored = [keys for keys in keys_of(tmp_path / "out.onnx") if keys]
    assert [keys["location"] for keys in stored] == ["out.onnx.data"] * 3
    assert all(int(keys["offset"]) % 4096 == 0 for keys in stored if int(keys["length"]) > 65536)


def test_the_native_file_holds_the_weights_and_remembers_where_they_were(tmp_path, source):
    before = onnx.load(source)
    regraft("convert", source, tmp_path / "native.msgpack")
    shutil.rmtree(source.parent)
    regraft("convert", tmp_path / "native.msgpack", tmp_path / "out.onnx")
    assert onnx.load(tmp_path / "out.onnx") == before
    assert (tmp_path / "out.onnx.data").exists()


def test_weights_move_in_and_out_on_request(tmp_path, source):
    output = tmp_path / "out.onnx"
    regraft("convert", source, output, "--no-external-data")
    assert not any(keys_of(output))
    for option, names in [("--external-data", {"out.onnx.data"}), ("--no-external-data", set())]:
        regraft("convert", output, output, option)
        assert_whole(output)
        assert names_in(tmp_path) == {"in", "out.onnx"} | names


def test_a_file_for_each_tensor_needs_few_descriptors(tmp_path):
    model = weighted_model()
    for index in range(300):
        values = np.full(70_000 if index % 3 else 2000, index % 251, np.uint8)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, f"many{index}"))
    expected = weights_of(model)
    source = save_external(model, tmp_path / "in" / "model.onnx", all_tensors_to_one_file=False)

    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160))

    regraft("convert", source, tmp_path / "out.onnx", preexec_fn=few_descriptors)
    assert weights_of(onnx.load(tmp_path / "out.onnx")) == expected


def test_offset_and_length_are_optional_and_folders_are_allowed(tmp_path, source):
    (source.parent / "a..b").mkdir()
    (source.parent / "a..b" / "w").write_bytes(EXPECTED["a"])
    edit_keys(source, location="./a..b/w", offset=None, length=None, checksum="stale")
    regraft("convert", source, tmp_path / "out.onnx")
    assert_whole(tmp_path / "out.onnx")


def as_cache(source, folder):
    """Moves a model to where a Hugging Face cache has it: links into a folder of blobs."""
    snapshot = folder / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (folder / "blobs").mkdir()
    for blob, path in enumerate(sorted(source.parent.iterdir())):
        path.rename(folder / "blobs" / str(blob))
        (snapshot / path.name).symlink_to(f"../../blobs/{blob}")
    return snapshot / source.name


def test_a_cache_of_links_is_read_and_its_blobs_are_left_alone(tmp_path, source):
    link = as_cache(source, tmp_path / "cache")
    blobs = {path: path.read_bytes() for path in (tmp_path / "cache" / "blobs").iterdir()}
    regraft("optimize", link, link)
    assert_whole(link)
    assert {path: path.read_bytes() for path in blobs} == blobs


def test_weights_are_found_beside_the_real_model(tmp_path, source):
    (tmp_path / "link.onnx").symlink_to(source)
    regraft("convert", tmp_path / "link.onnx", tmp_path / "out.onnx")
    assert_whole(tmp_path / "out.onnx")


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("{outside}/secret", "is an absolute path"),
        ("../in2/secret", "has '..' in its path"),
        ("folder/../model.onnx.data", "has '..' in its path"),
        ("link", "is a link that leads outside"),
        ("linked/secret", "is a link that leads outside"),
        ("folder", "is a folder"),
        ("pipe", "is not a regular file"),
        ("absent", "is missing"),
        ("short", "is cut off"),
        ("pointer", "is a Git LFS pointer"),
    ],
)
def test_a_bad_location_is_refused_by_name(tmp_path, source, location, cause):
    outside, folder = tmp_path / "in2", source.parent
    outside.mkdir()
    (outside / "secret").write_bytes(EXPECTED["a"])
    (folder / "link").symlink_to(outside / "secret")
    (folder / "linked").symlink_to(outside)
    (folder / "folder").mkdir()
    os.mkfifo(folder / "pipe")
    (folder / "short").write_bytes(EXPECTED["a"][:-1])
    (folder / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    location = location.format(outside=outside)
    edit_keys(source, location=location)
    error = regraft("convert", source, tmp_path / "out.onnx", status=2).stderr
    assert f"model.onnx: weights file '{location}' {cause}" in error
    assert names_in(tmp_path) == {"in", "in2"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"offset": "-1"}, "no valid size"),
        ({"offset": str(2**64 - 4)}, "no valid size"),
        ({"length": "8"}, "holds 8 bytes"),
        ({"location": None}, "names no file"),
        ({"location": "model.onnx.data\0x"}, "has a NUL"),
    ],
)
def test_bad_keys(tmp_path, source, changes, cause):
    edit_keys(source, **changes)
    assert cause in regraft("convert", source, tmp_path / "out.onnx", status=2).stderr


def test_training_info_with_external_tensors_is_refused(source):
    model = onnx.load(source, load_external_data=False)
    model.training_info.add().algorithm.initializer.append(model.graph.initializer[0])
    source.write_bytes(model.SerializeToString())
    assert "training info has external" in regraft("convert", source, source, status=2).stderr


def test_in_place_leaves_one_weights_file(source):
    for _ in range(3):
        regraft("optimize", source, source)
        assert_whole(source)
        assert names_in(source.parent) == {source.name, keys_of(source)[0]["location"]}


def test_a_repeated_run_gives_the_same_files(tmp_path, source):
    results = []
    for _ in range(3):
        regraft("optimize", source, tmp_path / "out.onnx")
        results.append({path.name: path.read_bytes() for path in tmp_path.glob("out*")})
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("duplicate", [shutil.copy, os.link])
@pytest.mark.parametrize("option", ["--external-data", "--no-external-data"])
def test_weights_that_the_input_needs_are_never_replaced(source, duplicate, option):
    backup = source.with_name("backup.onnx")
    duplicate(source, backup)
    regraft("optimize", backup, source, option)
    assert_whole(source)
    assert weights_of(onnx.load(backup)) == EXPECTED


def test_weights_of_another_name_are_never_removed(tmp_path):
    source = save_external(weighted_model(), tmp_path / "a.onnx", location="data.onnx.data")
    (tmp_path / "a.onnx.data").write_text("something else")
    regraft("optimize", source, source, "--no-external-data")
    assert names_in(tmp_path) == {"a.onnx", "a.onnx.data", "data.onnx.data"}


def test_the_output_may_not_be_the_weights_file(tmp_path):
    source = save_external(weighted_model(), tmp_path / "model.onnx", location="weights.pb")
    error = regraft("convert", source, tmp_path / "weights.pb", status=2).stderr
    assert "holds the input's weights" in error
    assert_whole(source)


def test_a_model_over_2_gib_cannot_be_inline(tmp_path):
    size = 2**31
    head = {"format": "regraft", "version": 1, "ir_version": 10}
    head["graph"] = {"tensors": [{"dtype": "uint8", "shape": [size], "data": None}]}
    with open(tmp_path / "huge.msgpack", "wb") as file:
        file.write(msgpack.packb(head)[:-1] + b"\xc6" + size.to_bytes(4, "big"))
        file.truncate(file.tell() + size)
    done = regraft("convert", file.name, tmp_path / "out.onnx", "--no-external-data", status=2)
    assert "at most 2 GiB; save it with external weights" in done.stderr


SIZES = f"int64[200] {{{', '.join(['1'] * 200)}}}"
PIECES = ", ".join(f"p{index}" for index in range(200))
TWO_PIECES = "p = SequenceAt(s, a) q = SequenceAt(s, b) y = Add(p, q)"


@pytest.mark.parametrize("command", ["convert", "optimize"])
@pytest.mark.parametrize(
    "text",
    [
        "g (float[1,1,2] x) => (float[1,1,?] y) <float[3] s = {1,1,2}>"
        "{ i = Identity(s) y = Resize(x, , i) }",
        "g (float x) => (float[?] y) <float a = {0}, float b = {3}, float c = {1}>"
        "{ r = Range(a, b, c) y = Add(r, x) }",
        "g (int64[2] x) => (float[2,?] y) <float depth = {3}, float[2] v = {0, 1}>"
        "{ y = OneHot(x, depth, v) }",
        "g (float[200,2] x) => (float[1,2] y) <int64 a = {0}, int64 b = {7}>"
        f"{{ s = SplitToSequence(x) {TWO_PIECES} }}",
        f"g (float[200] x) => (float[1] p7) {{ s = Constant<value = {SIZES}>()"
        f" {PIECES} = Split(x, s) }}",
        '<ir_version: 10, opset_import: ["" : 18, "own" : 1]>'
        f"g (float[200] x) => (float[1] y) <{SIZES.replace(' ', ' s = ', 1)}>"
        '{ y = own.cut(x, s) } <domain: "own", opset_import: ["" : 18]>'
        f"cut (x, sizes) => (p7) {{ {PIECES} = Split(x, sizes) }}",
    ],
    ids=["scales", "limits", "depth", "new sizes", "constant sizes", "sizes for a function"],
)
def test_what_inference_reads_stays_inline(tmp_path, command, text):
    model = parse(text)
    original, feeds = session(model), random_feeds(model)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(to_array(tensor), tensor.name))
    source = save_external(model, tmp_path / "in.onnx", size_threshold=0)
    regraft(command, source, tmp_path / "out.onnx", "--external-data")
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert_close(session(tmp_path / "out.onnx").run(None, feeds), original.run(None, feeds))


def test_other_integers_go_external(tmp_path):
    model = parse(f"g (int64[200] x) => (int64[200] y) <{SIZES.replace(' ', ' s = ', 1)}> {{}}")
    model.graph.node.append(onnx.helper.make_node("Add", ["x", "s"], ["y"]))
    onnx.save(model, tmp_path / "in.onnx")
    regraft("convert", tmp_path / "in.onnx", tmp_path / "out.onnx", "--external-data")
    assert all(keys_of(tmp_path / "out.onnx"))
