"""Times Regraft where pipelines use it: from Python, on protos, and in batches.

usage: python -m bench.pipelines {path,proto} MODEL...
       python -m bench.pipelines export NAME...
       python -m bench.pipelines batch FOLDER

path   `regraft.optimize` from path to path, against the command line
proto  ModelProto to ModelProto, against onnxslim.slim and onnxsim.simplify
export what torch.onnx.export returns for an architecture of bench/models/corpus.py, against the
       exporter's own `optimize`
batch  one `regraft batch` of the folder's .onnx files, against one process for each

The package must be installed, or on the PYTHONPATH: a build with -Dpython=true has it in python/.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import regraft
from tests.harness import REGRAFT


def run(*arguments: str | Path) -> None:
    subprocess.run([REGRAFT, *arguments, "--quiet"], check=True)


def medians(tasks: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """In milliseconds. The tasks take turns, so that a slow minute slows them all."""
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(repeats):
        for task, taken in zip(tasks, times, strict=True):
            start = time.perf_counter()
            task()
            taken.append(1000 * (time.perf_counter() - start))
    return [statistics.median(taken) for taken in times]


def time_path(model: Path, folder: Path, repeats: int) -> list[float]:
    out = folder / "out.onnx"
    command, python = medians(
        [lambda: run(model, out), lambda: regraft.optimize(model, out)], repeats
    )
    return [command, python, python / command]


def time_proto(model: Path, _folder: Path, repeats: int) -> list[float]:
    import onnx
    import onnxsim
    import onnxslim

    # The peers may change their argument, so each call gets a fresh one.
    protos = [onnx.load(model) for _ in range(3 * repeats)]
    functions = [onnxslim.slim, onnxsim.simplify, regraft.slim]
    calls = [lambda call=function: call(protos.pop()) for function in functions]
    slim, simplify, ours = medians(calls, repeats)
    return [slim, simplify, ours, min(slim, simplify) / ours]


def time_export(architecture: Path, _folder: Path, repeats: int) -> list[float]:
    from bench.models.corpus import ARCHITECTURES
    from bench.models.export import export

    program = export(ARCHITECTURES[architecture.name], "dynamo", None)
    # The exporter's optimizer changes its program, so each call gets a copy.
    theirs = [type(program)(program.model.clone(), None) for _ in range(repeats)]
    waiting, ours = iter(theirs), []
    exporter, own = medians(
        [lambda: next(waiting).optimize(), lambda: ours.append(regraft.optimize(program))], repeats
    )
    nodes = [len(each.model.graph) for each in (program, theirs[0], ours[0])]
    return [*nodes, exporter, own, exporter / own]


def time_batch(zoo: Path, folder: Path, repeats: int) -> list[float]:
    """Both write the same files, and every timed run replaces them."""
    models = sorted(zoo.rglob("*.onnx"))
    outputs = [report["output"] for report in regraft.optimize_many(models, folder)]

    def one_process_each() -> None:
        for model, output in zip(models, outputs, strict=True):
            run(model, output)

    each, batch = medians(
        [one_process_each, lambda: run("batch", "--out", folder, *models)], repeats
    )
    return [len(models), each, batch, batch / each]


BENCHMARKS = {
    "path": (time_path, 15, ["Command, ms", "Python, ms", "Python / command"]),
    "proto": (time_proto, 3, ["onnxslim, ms", "onnxsim, ms", "Regraft, ms", "Times faster"]),
    "export": (
        time_export,
        3,
        [
            "Nodes",
            "Exporter leaves",
            "Regraft leaves",
            "Exporter, ms",
            "Regraft, ms",
            "Times faster",
        ],
    ),
    "batch": (time_batch, 3, ["Models", "A process each, ms", "Batch, ms", "Batch / each"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int)
    options = parser.parse_args()
    benchmark, repeats, columns = BENCHMARKS[options.benchmark]
    print("| Input |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    for path in options.inputs:
        with tempfile.TemporaryDirectory() as folder:
            figures = benchmark(path, Path(folder), options.repeats or repeats)
        cells = (
            f"{figure:,.{2 if isinstance(figure, float) and figure < 100 else 0}f}"
            for figure in figures
        )
        print(f"| {path.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
