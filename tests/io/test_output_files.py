"""Whatever goes wrong, the input and any earlier output stay whole."""

import itertools
import os
import resource
import shutil
import signal
import subprocess

import onnx
import pytest
from weighted import names_in, save_external, weighted_model, weights_of

from harness import BUILD, regraft

SAVED, FAILED, SAVED_BEFORE_THE_FAULT = range(3)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def new_output(folder):
    onnx.save(weighted_model(), folder / "in.onnx")
    return "in.onnx", "out.onnx"


def over_native(folder):
    onnx.save(weighted_model(), folder / "in.onnx")
    regraft("convert", folder / "in.onnx", folder / "out.msgpack")
    return "in.onnx", "out.msgpack"


def in_place(folder):
    save_external(weighted_model(), folder / "in.onnx")
    return "in.onnx", "in.onnx"


def over_other_weights(folder):
    save_external(weighted_model(), folder / "in.onnx")
    save_external(weighted_model(seed=1), folder / "out.onnx")
    return "in.onnx", "out.onnx"


def over_the_same_graph(folder):
    regraft(
        "optimize", save_external(weighted_model(seed=1), folder / "in.onnx"), folder / "out.onnx"
    )
    (folder / "in.onnx.data").unlink()
    save_external(weighted_model(), folder / "in.onnx")
    return "in.onnx", "out.onnx"


def is_one_of(found, *states):
    """Whether all the files of one state are there. A kill may leave others beside them."""
    return any(state.items() <= found.items() for state in states)


@pytest.mark.parametrize(
    ("fault", "prepare", "options"),
    [
        *itertools.product(["fail", "kill"], [in_place], [[], ["named"]]),
        *itertools.product(["full", "cancel"], [in_place], [["named"]]),
        *itertools.product(
            ["fail", "kill"],
            [new_output, over_native, over_other_weights, over_the_same_graph],
            [[]],
        ),
    ],
)
def test_a_fault_at_any_moment(tmp_path, fault, prepare, options):
    start, folder = tmp_path / "start", tmp_path / "run"
    start.mkdir()
    files = prepare(start)

    def run(number):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(start, folder)
        command = [BUILD / "tests" / "io" / "faults", fault, str(number), *files, *options]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    assert run(10**9).returncode == SAVED_BEFORE_THE_FAULT
    before, after = contents(start), contents(folder)
    assert before != after
    if files[1].endswith(".onnx"):
        assert weights_of(onnx.load(folder / files[1])) == weights_of(weighted_model())

    stops = 0
    for number in itertools.count():
        done = run(number)
        if done.returncode == SAVED_BEFORE_THE_FAULT:
            break
        stops += done.returncode != SAVED
        if done.returncode == -signal.SIGKILL:
            assert is_one_of(contents(folder), before, after), number
        else:
            assert done.returncode in (SAVED, FAILED), (number, done.stderr)
            found = contents(folder)
            if done.returncode == SAVED and prepare is in_place:  # a failed sync keeps old weights
                found.pop("in.onnx.data", None)
            assert found == (after if done.returncode == SAVED else before), number
            assert done.returncode == SAVED or done.stdout.strip()
    assert stops > 3


@pytest.mark.parametrize(
    ("prepare", "expected"),
    [
        (in_place, "fsync linkat fsync fsync linkat linkat rename fsync unlink"),
        (over_other_weights, "linkat linkat linkat rename unlink"),
    ],
)
def test_only_a_replaced_input_waits_for_the_disk(tmp_path, prepare, expected):
    """Each file is synced before it gets its name, and its folder after that."""
    command = [BUILD / "tests" / "io" / "faults", "trace", str(10**9), *prepare(tmp_path)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    steps = {"fsync", "linkat", "rename", "unlink"}
    calls = [call for call in done.stdout.split() if call in steps]
    assert calls == expected.split()


def test_a_limit_on_file_size(tmp_path):
    source = save_external(weighted_model(), tmp_path / "in.onnx")
    before = contents(tmp_path)

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    error = regraft("optimize", source, source, status=2, preexec_fn=limit).stderr
    assert "in.onnx: cannot be written: File too large" in error
    assert contents(tmp_path) == before


def test_a_new_file_obeys_the_umask_and_a_replaced_one_keeps_its_mode(tmp_path, small):
    output = tmp_path / "out.onnx"
    regraft("convert", small, output, umask=0o027)
    assert output.stat().st_mode & 0o777 == 0o640
    output.chmod(0o600)
    regraft("convert", save_external(weighted_model(), tmp_path / "in.onnx"), output)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("out*")] == [0o600] * 2


@pytest.mark.parametrize("exists", [False, True])
def test_a_link_is_written_through(tmp_path, small, exists):
    target = tmp_path / "store" / "real"
    target.parent.mkdir()
    if exists:
        target.write_bytes(b"old")
    (tmp_path / "out.onnx").symlink_to("store/real")
    regraft("convert", small, tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").is_symlink()
    assert contents(target.parent) == {"real": small.read_bytes()}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent/out.onnx", "No such file or directory"),
        ("folder.onnx", "is a folder"),
        ("pipe.onnx", "not a regular file"),
        ("loop.onnx", "Too many levels of symbolic links"),
        ("out.txt", "names no format"),
    ],
)
def test_what_cannot_be_written(tmp_path, small, name, cause):
    (tmp_path / "folder.onnx").mkdir()
    os.mkfifo(tmp_path / "pipe.onnx")
    (tmp_path / "loop.onnx").symlink_to("loop.onnx")
    before = names_in(tmp_path)
    error = regraft("convert", small, tmp_path / name, status=2).stderr
    assert name in error
    assert cause in error
    assert names_in(tmp_path) == before
