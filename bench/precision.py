"""Converts models to float16, and measures how far their outputs move.

usage: python -m bench.precision [--reference-up-to MIB] MODEL...

Each result must pass ONNX's full checker, come out of a second run unchanged, and stay within 1%
of the original's outputs, in norm. ONNX Runtime computes most float16 ops in float on a CPU, which
hides overflow, so small models also run in `onnx.reference`, which does not. Exits with 1 if a
model falls short.
"""

import argparse
import filecmp
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import inliner
from onnx.reference import ReferenceEvaluator

from bench.judge import Array, sample_input, structure
from bench.process import run
from tests.harness import REGRAFT, ops, session

MOST_ERROR = 0.01
MIB = 1 << 20


def convert(source: Path, target: Path) -> None:
    run([REGRAFT, source, target, "--dtype", "float16", "--quiet"], limit=600)


def relative_error(actual: Array, expected: Array) -> float:
    """Infinite if the shape differs, or a number has become an infinity or a NaN."""
    if actual.shape != expected.shape or not np.isfinite(actual[np.isfinite(expected)]).all():
        return np.inf
    right = expected[np.isfinite(expected)].astype(np.float64)
    error = np.linalg.norm(actual[np.isfinite(expected)] - right)
    return float(error / np.linalg.norm(right)) if error else 0.0


def worst_error(actual: list[Array], expected: list[Array]) -> float:
    return max(relative_error(*pair) for pair in zip(actual, expected, strict=True))


def outputs(path: Path, feeds: list[dict[str, Array]], optimizing: bool) -> list[Array]:
    runner = session(path, optimizing)
    return [output for feed in feeds for output in runner.run(None, feed)]


def reference_error(path: Path, feed: dict[str, Array], expected: list[Array]) -> float:
    evaluator = ReferenceEvaluator(inliner.inline_local_functions(onnx.load(path)))
    with np.errstate(all="ignore"):
        return worst_error([np.asarray(output) for output in evaluator.run(None, feed)], expected)


def runs_in_reference(path: Path, feed: dict[str, Array], expected: list[Array]) -> bool:
    """The reference lacks some versions of ops, and gets a few others wrong."""
    try:
        return reference_error(path, feed, expected) <= MOST_ERROR
    except (RuntimeError, ValueError, TypeError, IndexError):
        return False


def judge(model: Path, folder: Path, reference_up_to: int) -> tuple[list[str], bool]:
    """The cells of the model's row, and whether it is good."""
    first, second = folder / "first" / model.name, folder / "second" / model.name
    for source, target in (model, first), (first, second):
        target.parent.mkdir()
        convert(source, target)
    onnx.checker.check_model(first, full_check=True)
    is_stable = filecmp.cmp(first, second, shallow=False)

    feeds = [{v.name: sample_input(v, n) for v in structure(model).graph.input} for n in (0, 1)]
    expected = outputs(model, feeds, optimizing=False)
    errors = [
        worst_error(outputs(first, feeds, optimizing=False), expected),
        worst_error(outputs(first, feeds, optimizing=True), outputs(model, feeds, optimizing=True)),
    ]
    last = expected[len(expected) // 2 :]
    if model.stat().st_size <= reference_up_to * MIB and runs_in_reference(model, feeds[1], last):
        errors.append(reference_error(first, feeds[1], last))

    cells = [f"{path.stat().st_size / MIB:.1f}" for path in (model, first)]
    cells += [str(ops(structure(first))["Cast"]), "same" if is_stable else "differs"]
    cells += [f"{100 * error:.2f}%" for error in errors]
    return cells, is_stable and max(errors) <= MOST_ERROR


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--reference-up-to", type=int, default=32, metavar="MIB")
    arguments = parser.parse_args()
    print("| Model | MiB | After | Casts | Second run | ONNX Runtime | Optimizing | Reference |")
    print("|---|--:|--:|--:|---|--:|--:|--:|")
    failures = 0
    for model in arguments.models:
        try:
            with tempfile.TemporaryDirectory() as folder:
                cells, is_good = judge(model, Path(folder), arguments.reference_up_to)
        except Exception as error:  # ONNX Runtime's share no narrower base.
            cells, is_good = [f"{type(error).__name__}: {str(error).splitlines()[0]}"], False
        failures += not is_good
        print("|", " | ".join([model.stem, *cells]), "|", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
