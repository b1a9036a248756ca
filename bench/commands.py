"""Times every command through the command line, C and Python, beside a copy or a read.

The command line is timed as a whole process. C and Python are timed around their calls, from the
file to its result. The build needs -Dbenchmarks=true and -Dpython=true, with its python/ on the
PYTHONPATH. Models that FOLDER lacks are built first.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import regraft
from bench.models import catalog
from bench.process import Command, run
from bench.report import markdown
from bench.targets import PARTITION_RULES
from tests.harness import REGRAFT

CALLS = REGRAFT.parents[1] / "bench/suites/bench-calls"
PATTERN = "Add(MatMul(_, _), _)"
LIMIT = 120


@dataclass
class Work:
    """`operands` are those of both programs, unless the command line has its own `words`."""

    name: str
    operands: Command
    python: Callable[[], object] | None
    words: Command | None = None
    writes: bool = False


def works(source: Path, native: Path, rules: Path, out: Path) -> list[Work]:
    onnx, packed = out / "a.onnx", out / "a.msgpack"
    return [
        Work("optimize", [source, onnx], lambda: regraft.optimize(source, onnx), writes=True),
        Work(
            "convert to MessagePack",
            [source, packed],
            lambda: regraft.convert(source, packed),
            writes=True,
        ),
        Work("convert to ONNX", [native, onnx], lambda: regraft.convert(native, onnx), writes=True),
        Work(
            "partition",
            [source, onnx, rules],
            lambda: regraft.partition(source, onnx, rules=rules),
            [source, onnx, "--rules", rules],
            writes=True,
        ),
        Work(
            "batch",
            [source, out],
            lambda: regraft.optimize_many(source, out),
            [source, "--out", out],
            writes=True,
        ),
        Work("hash", [source], lambda: regraft.hash(source)),
        Work("equal", [source, native], lambda: regraft.assert_equal(source, native)),
        Work("match", [source, PATTERN], lambda: regraft.match(source, PATTERN)),
        Work("info", [source], lambda: regraft.info(source)),
        Work("print", [source], None),
    ]


def time_call(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def trials(work: Work, source: Path, out: Path) -> list[Callable[[], float]]:
    command = work.name.split()[0]
    floor: Command = ["cp", source, out] if work.writes else ["cat", source]
    found = [
        lambda: run(floor, LIMIT),
        lambda: run([REGRAFT, command, *(work.words or work.operands)], LIMIT),
        lambda: float(subprocess.check_output([CALLS, command, *work.operands])),
    ]
    if call := work.python:
        found.append(lambda: time_call(call))
    return found


def lines(source: Path, scratch: Path, repeat: int) -> Iterator[list[str]]:
    native, rules, out = scratch / "in.msgpack", scratch / "partition.rules", scratch / "out"
    regraft.convert(source, native)
    rules.write_text(PARTITION_RULES)
    for work in works(source, native, rules, out):
        times: list[list[float]] = [[], [], [], []]
        for _ in range(repeat):
            for trial, taken in zip(trials(work, source, out), times, strict=False):
                out.mkdir()
                taken.append(1000 * trial())
                shutil.rmtree(out)
        yield [work.name, *(f"{statistics.median(taken):.1f}" if taken else "" for taken in times)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.commands", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where the models are kept")
    add("models", nargs="*", default=["yolos.script", "bert_base.script", "deep_1m"])
    add("--repeat", type=int, default=5, help="runs to take the median of")
    options = parser.parse_args()
    header = ["Milliseconds", "`cp` or `cat`", "Command line", "C", "Python"]
    for name in catalog.select(options.models):
        source = catalog.provide(name, options.folder)
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            table = markdown(header, lines(source, Path(scratch), options.repeat))
        print(f"## {name}\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
