"""No command harms a model, its weights or a rule file, other than what it was told to replace."""

import json
import os
import shutil

import numpy as np
import onnx
import pytest
from weighted import names_in, save_external, weighted_model, weights_of

from harness import regraft

A, B = weights_of(weighted_model(seed=1)), weights_of(weighted_model(seed=2))
RULES = "target npu: Concat;"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty current folder, beside one with the models a and b."""
    save_external(weighted_model(seed=1), tmp_path / "in" / "a.onnx")
    save_external(weighted_model(seed=2), tmp_path / "in" / "b.onnx")
    (tmp_path / "in" / "npu.txt").write_text(RULES)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "here"


def run(line, **options):
    return regraft(*line.split(), **options)


def stored(path):
    return weights_of(onnx.load(path, format="protobuf"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


WRITERS = [
    "optimize {} {}",
    "convert {} {}",
    "convert {} {} --no-external-data",
    "partition {} {} --rules ../in/npu.txt --lift-constants",
]


@pytest.mark.parametrize("line", WRITERS)
@pytest.mark.parametrize("keep", [os.rename, shutil.copy, os.link])
def test_an_earlier_output_that_was_kept(folder, line, keep):
    run("../in/a.onnx out.onnx")
    keep("out.onnx", "kept.onnx")
    run(line.format("../in/b.onnx", "out.onnx"))
    first = contents(folder)
    run(line.format("../in/b.onnx", "out.onnx"))
    assert (stored("kept.onnx"), stored("out.onnx")) == (A, B)
    assert contents(folder) == first


@pytest.mark.parametrize("line", WRITERS)
@pytest.mark.parametrize("backup", ["b.onnx", "m.onnx.bak", ".m~", "M.ONNX", "m.onnx.7.data"])
def test_a_backup_of_a_model_that_is_replaced_in_place(folder, line, backup):
    run("convert ../in/a.onnx m.onnx")
    shutil.copy("m.onnx", backup)
    for _ in range(3):
        run(line.format("m.onnx", "m.onnx"))
        assert stored(backup) == stored("m.onnx") == A
        assert len(names_in(folder)) == (3 if "--no-external-data" in line else 4)


def user_of(location, place="graph"):
    """A model whose only external tensor lies in this place."""
    tensor = onnx.TensorProto(name="w", data_type=1, dims=[4], data_location=1)
    tensor.external_data.add(key="location", value=location)
    model = onnx.ModelProto(ir_version=10, graph=onnx.GraphProto(name="g"))
    if place == "graph":
        model.graph.initializer.append(tensor)
    elif place == "body":
        model.graph.node.add().attribute.add().g.initializer.append(tensor)
    elif place == "function":
        model.functions.add().node.add().attribute.add().t.CopyFrom(tensor)
    else:
        model.graph.sparse_initializer.add().values.CopyFrom(tensor)
    return model


TEXT_USER = """<ir_version: 10, opset_import: ["" : 18]>
g () => (float[4] w) <float[4] w = ["location": "out.onnx.data"]> {}"""


@pytest.mark.parametrize(
    ("user", "is_user"),
    [
        *((user_of("out.onnx.data", place), True) for place in ["body", "function", "sparse"]),
        (user_of("./out.onnx.data"), True),
        (user_of("alias"), True),
        (user_of("out.onnx.data").SerializeToString() + b"\x3a\x7f", True),  # cut off
        (TEXT_USER.encode(), True),
        *(
            (onnx.serialization.registry.get(kind).serialize_proto(user_of("out.onnx.data")), True)
            for kind in ["textproto", "json"]
        ),
        (user_of("about.onnx.data"), False),
        (b'The weights have the "location" "out.onnx.data".', False),
    ],
    ids=lambda value: value if isinstance(value, bool) else "",
)
def test_who_counts_as_a_user(folder, user, is_user):
    run("../in/a.onnx out.onnx")
    os.symlink("out.onnx.data", "alias")
    os.symlink("out.onnx", "latest.onnx")
    os.mkfifo("pipe")
    (folder / "other").write_bytes(user if isinstance(user, bytes) else user.SerializeToString())
    before = (folder / "out.onnx.data").read_bytes()
    run("../in/b.onnx out.onnx")
    assert stored("out.onnx") == B
    assert (before in contents(folder).values()) == is_user


def test_two_links_to_one_model_elsewhere_are_two_models(folder):
    run("convert ../in/a.onnx m.onnx")
    os.rename("m.onnx", "../in/blob")
    for name in ["m.onnx", "twin.onnx"]:
        os.symlink("../in/blob", name)
    run("../in/b.onnx m.onnx")
    assert (stored("twin.onnx"), stored("m.onnx")) == (A, B)


@pytest.mark.parametrize("name", ["w.pb", "w.msgpack", "w.onnxtxt"])
@pytest.mark.parametrize("line", ["convert ../in/b.onnx {}", "../in/b.onnx link.onnx"])
def test_an_output_may_not_be_the_weights_of_a_neighbour(folder, name, line):
    save_external(weighted_model(seed=1), folder / "m.onnx", location=name)
    os.symlink(name, "link.onnx")
    assert "holds the weights of" in run(line.format(name), status=2).stderr
    assert stored("m.onnx") == A


@pytest.mark.parametrize("threads", [1, 4])
def test_a_batch_in_place(folder, threads):
    for place in [folder, folder / "sub"]:
        place.mkdir(exist_ok=True)
        regraft("../in/a.onnx", place / "out.onnx")
        os.rename(place / "out.onnx", place / "renamed.onnx")
        regraft("../in/b.onnx", place / "out.onnx")
        shutil.copy(place / "out.onnx", place / "z.onnx")
        regraft("../in/a.onnx", place / "m.onnx")
        shutil.copy(place / "m.onnx", place / "m.bak")
        (place / "latest.onnx").symlink_to("m.onnx")
    results = []
    for _ in range(2):
        run(f"batch --out . . --threads {threads}")
        for place in [folder, folder / "sub"]:
            names = ["renamed.onnx", "out.onnx", "z.onnx", "m.onnx", "m.bak"]
            assert [stored(place / name) for name in names] == [A, B, B, A, A]
            assert not (place / "out.onnx.1.data").exists()  # both of its users were replaced
        results.append(contents(folder).keys())
    assert results[0] == results[1]


def test_a_batch_spares_what_its_inputs_reach_through_links_and_subfolders(folder):
    (folder / "out").mkdir()
    run("convert ../in/a.onnx out/b.onnx")
    os.symlink("out/b.onnx", "a.onnx")
    error = run("batch --out out ../in/b.onnx a.onnx", status=2).stderr
    assert "would replace the input a.onnx" in error

    model = onnx.load("out/b.onnx", load_external_data=False)
    for tensor in model.graph.initializer[:3]:
        tensor.external_data[0].value = "out/b.onnx.data"
    (folder / "c.onnx").write_bytes(model.SerializeToString())
    run("batch --out out ../in/b.onnx c.onnx")
    assert [stored(name) for name in ["c.onnx", "out/c.onnx", "out/b.onnx"]] == [A, A, B]


@pytest.mark.parametrize(
    "victim",
    [
        *["m.onnx", "m.onnx.data", "m.bak", "native.bak", "text.bak", "letters", "link.json"],
        *["mine.rules", "../in/npu.txt", "./out.onnx", "out.onnx.data", "NEW.ONNX", "soon.json"],
    ],
)
@pytest.mark.parametrize("line", ["../in/b.onnx out.onnx", "batch --out . ../in/b.onnx"])
def test_a_report_replaces_nothing_of_value(folder, line, victim):
    run("convert ../in/a.onnx m.onnx")
    shutil.copy("m.onnx", "m.bak")
    for name, backup in [("m.msgpack", "native.bak"), ("m.onnxtxt", "text.bak")]:
        run(f"convert m.onnx {name}")
        os.rename(name, backup)
    (folder / "letters").write_text('{"weights": 123}')
    onnx.save(user_of("letters"), "letters.onnx")
    (folder / "mine.rules").write_text(RULES)
    os.symlink("m.bak", "link.json")
    os.symlink("out.onnx", "soon.json")
    before = contents(folder.parent)
    assert victim in run(f"{line} --rules ../in/npu.txt --report {victim}", status=2).stderr
    assert contents(folder.parent) == before


def test_a_report_replaces_text_and_may_go_to_a_stream(folder):
    (folder / "report").write_text("stale")
    for _ in range(2):
        run("../in/a.onnx out.onnx --report report")
        assert json.loads((folder / "report").read_text())["output"] == "out.onnx"
    assert json.loads(run("../in/a.onnx out.onnx --quiet --report /dev/stdout").stdout)["rounds"]


def parts_of(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    return [folder / part["file"] for part in manifest["regions"]]


def test_a_split_replaces_only_its_earlier_parts(folder):
    line = "partition {} ../out.onnx --rules ../in/npu.txt --split . --external-data"
    run(line.format("../in/a.onnx"))
    part = parts_of(folder)[-1]
    shutil.copy(part, "kept")
    kept = onnx.load("kept", "protobuf")
    run(line.format("../in/b.onnx"))
    assert parts_of(folder)[-1] == part
    assert onnx.load(part) != onnx.load("kept", "protobuf") == kept

    (folder / "manifest.json").unlink()  # so the files are anybody's
    before = contents(folder)
    run(line.format("../in/a.onnx"))
    first = contents(folder)
    run(line.format("../in/a.onnx"))
    assert before.items() < first.items()
    assert contents(folder) == first
    assert onnx.load(parts_of(folder)[-1]) == kept


def test_a_manifest_does_not_replace_weights(folder):
    values = onnx.numpy_helper.from_array(np.full(2000, ord("a"), np.uint8), "w")
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], [values]))
    save_external(model, folder / "m.onnx", location="manifest.json")
    before = contents(folder)
    run("partition ../in/a.onnx out.onnx --rules ../in/npu.txt --split .", status=2)
    assert contents(folder) == before
