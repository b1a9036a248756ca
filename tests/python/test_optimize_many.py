"""`optimize_many`, on its own and on executors."""

import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import distributed
import numpy as np
import onnx
import pytest

import regraft
from harness import parse


@contextmanager
def dask_executor():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client:
        yield client.get_executor()


@pytest.mark.parametrize(
    "make", [nullcontext, ThreadPoolExecutor, ProcessPoolExecutor, dask_executor]
)
def test_every_executor_gives_the_same_files(small, tmp_path, make):
    paths = [tmp_path / folder / "m.onnx" for folder in "abc"]
    for path, data in zip(
        paths, [small.read_bytes(), b"no model", small.read_bytes()], strict=True
    ):
        path.parent.mkdir()
        path.write_bytes(data)
    options = {"rules": regraft.Rules("rule other: Relu(x) => Max(x, 0);"), "no_builtin": True}
    with make() as executor:
        first, bad, last = regraft.optimize_many(paths, tmp_path / "out", executor, **options)
    assert str(paths[1]) in bad["error"]
    for report, folder in [(first, "a"), (last, "c")]:
        assert report["output"] == str(tmp_path / "out" / folder / "m.onnx")
        assert report["rules"]["other"] == 1
        assert Path(report["output"]).read_bytes() == regraft.optimize(
            small.read_bytes(), **options
        )


def test_nothing_to_do(tmp_path):
    assert regraft.optimize_many([], tmp_path) == []


@pytest.mark.parametrize("make", [nullcontext, ThreadPoolExecutor])
def test_in_place_spares_a_backup_and_leaves_no_litter(tmp_path, make):
    model = parse("g (float[512] x) => (float[512] y) { a = Add(x, w) y = Identity(a) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(512, dtype="f"), "w"))
    for name in "ab":
        regraft.convert(model, tmp_path / f"{name}.onnx", external_data=True)
    shutil.copy(tmp_path / "a.onnx", tmp_path / "a.bak")
    for _ in range(2):
        with make() as executor:
            regraft.optimize_many(tmp_path, tmp_path, executor)
        assert onnx.load(tmp_path / "a.bak", "protobuf").graph.initializer[0].raw_data == (
            model.graph.initializer[0].raw_data
        )
        assert len(list(tmp_path.glob("*.data"))) == 3
