"""`regraft batch`."""

import json

import numpy as np
import onnx
import pytest

from harness import parse, regraft


def write(folder, *names):
    """Models that differ, each with its own path as its graph's name."""
    for name in names:
        model = parse("g (float[2] x) => (float[2] y) { a = Identity(x) y = Relu(a) }")
        model.graph.name = name
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(model.SerializeToString())


def origins(folder):
    """Which input each file under `folder` came from."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): onnx.load(path).graph.name for path in files}


def test_a_folder_keeps_its_layout_and_only_models_are_taken(tmp_path):
    write(tmp_path, "zoo/a.onnx", "zoo/deep/B.ONNX", "zoo/c.pb", "zoo/.hidden/d.onnx", "zoo/e.txt")
    onnx.save_tensor(onnx.numpy_helper.from_array(np.ones(3)), tmp_path / "zoo/input_0.pb")
    (tmp_path / "zoo/deep/loop").symlink_to("..")
    for _ in range(2):  # the second run must not take up the first one's results
        done = regraft("batch", "--out", "zoo/out", "zoo/", cwd=tmp_path)
    assert origins(tmp_path / "zoo/out") == {
        name: f"zoo/{name}" for name in ["a.onnx", "deep/B.ONNX", "c.pb"]
    }
    assert "3 optimized, 0 failed" in done.stdout
    assert "models/s" in done.stdout


@pytest.mark.parametrize(
    "inputs", ["a/x/m.onnx b/x/m.onnx c/m.onnx c/n.onnx", "a/x b/x c ./c/m.onnx"]
)
def test_names_that_meet_take_in_their_parents(tmp_path, inputs):
    write(tmp_path, "a/x/m.onnx", "b/x/m.onnx", "c/m.onnx", "c/n.onnx")
    regraft("batch", "--out", "out", *inputs.split(), cwd=tmp_path)
    assert origins(tmp_path / "out") == {
        "a/x/m.onnx": "a/x/m.onnx",
        "b/x/m.onnx": "b/x/m.onnx",
        "c/m.onnx": "c/m.onnx",
        "n.onnx": "c/n.onnx",
    }


def test_a_folder_may_be_its_own_output(tmp_path):
    write(tmp_path, "a.onnx", "deep/b.onnx")
    regraft("batch", "--out", ".", ".", cwd=tmp_path)
    assert origins(tmp_path) == {"a.onnx": "a.onnx", "deep/b.onnx": "deep/b.onnx"}
    assert len(onnx.load(tmp_path / "deep/b.onnx").graph.node) == 1


def test_an_output_never_replaces_another_input(tmp_path):
    write(tmp_path, "s/m.onnx", "s/s/m.onnx")
    assert "would replace" in regraft("batch", "--out", ".", "s", status=2, cwd=tmp_path).stderr


def test_bad_files_do_not_stop_the_rest(tmp_path):
    write(tmp_path, "zoo/a.onnx", "zoo/c.onnx")
    (tmp_path / "zoo/b.onnx").write_text("no model")
    line = "batch --out out zoo absent.onnx --report out/report.json"
    done = regraft(*line.split(), status=2, cwd=tmp_path)
    assert "zoo/b.onnx" in done.stderr and "absent.onnx" in done.stderr
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["failures"] == 2
    assert [model.get("nodes_after") for model in report["models"]] == [1, None, 1, None]
    assert "absent.onnx" in report["models"][3]["error"]
    assert sorted(path.name for path in (tmp_path / "out").glob("*.onnx")) == ["a.onnx", "c.onnx"]


def test_an_empty_folder_is_an_error(tmp_path):
    assert "no models" in regraft("batch", "--out", tmp_path / "out", tmp_path, status=2).stderr


def test_it_writes_what_optimize_writes(small, tmp_path):
    (tmp_path / "zoo").mkdir()
    for index in range(20):
        (tmp_path / f"zoo/{index}.onnx").symlink_to(small)
    regraft(small, tmp_path / "one.onnx", "--dim", "batch=2")
    regraft("batch", "--out", "out", "zoo", "--dim", "batch=2", "--threads", 5, cwd=tmp_path)
    results = [path.read_bytes() for path in (tmp_path / "out").iterdir()]
    assert results == [(tmp_path / "one.onnx").read_bytes()] * 20
