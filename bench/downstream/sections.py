"""The benchmark's sections. Each gives the rows of a table for one model."""

import statistics
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from bench.downstream.runtimes import RUNTIMES, Feed, OnnxRuntime, Runtime, fused_onnx_ops
from bench.downstream.timing import time_variants
from bench.downstream.variants import ORIGINAL, Variants
from bench.judge import TIMED_RUN, Array, Judge, count_nodes, is_close, sample_feed

Cell = float | str
Row = tuple[str, dict[str, Cell]]
"""What was measured, and the result by tool."""
Section = Callable[[Variants, Namespace], Iterator[Row]]
Result = TypeVar("Result")

FAILS = "fails"


def attempts(variants: Variants, measure: Callable[[Path], Result]) -> dict[str, Result]:
    """The results of the variants on which `measure` does not fail."""
    results = {}
    for tool, path in variants.items():
        try:
            results[tool] = measure(path)
        except Exception:  # The exceptions of other people's tools share no narrower base.
            continue
    return results


def nodes(variants: Variants, _: Namespace) -> Iterator[Row]:
    yield "nodes", {tool: count_nodes(path) for tool, path in variants.items()}


def time(variants: Variants, options: Namespace) -> Iterator[Row]:
    for name in options.runtimes:
        timings = time_variants(RUNTIMES[name], variants, options.seconds).items()
        yield f"{name}, ms", {tool: 1000 * timing.inference for tool, timing in timings}
        yield f"{name}, ms to load", {tool: 1000 * timing.load for tool, timing in timings}


def agreement(variants: Variants, options: Namespace) -> Iterator[Row]:
    """Each runtime's outputs at two shapes, against the original's in the same runtime."""
    tolerance = Judge(variants[ORIGINAL]).tolerance
    feeds = [sample_feed(variants[ORIGINAL], run) for run in (0, 1)]

    def outputs(runtime: type[Runtime], path: Path) -> list[Array]:
        loaded = runtime(path)
        return [output for feed in feeds for output in loaded.run(feed)]

    def verdict(actual: list[Array], expected: list[Array]) -> Cell:
        pairs = zip(actual, expected, strict=True)
        return "right" if all(is_close(*pair, tolerance) for pair in pairs) else "wrong"

    for name in options.runtimes:
        found = attempts(variants, partial(outputs, RUNTIMES[name]))
        yield name, {tool: verdict(got, found.get(ORIGINAL, got)) for tool, got in found.items()}


def fusions(variants: Variants, options: Namespace) -> Iterator[Row]:
    from bench.downstream.converters import fuse_transformer

    def after_transformer_optimizer(path: Path) -> Counter[str]:
        with TemporaryDirectory() as scratch:
            fuse_transformer(path, Path(scratch) / "fused.onnx")
            return fused_onnx_ops(Path(scratch) / "fused.onnx")

    finders = {name: RUNTIMES[name].fused_ops for name in options.runtimes}
    if options.transformer_optimizer:
        finders["transformer optimizer"] = after_transformer_optimizer
    for name, find in finders.items():
        found = attempts(variants, find)
        for op in sorted(sum(found.values(), Counter())):
            yield f"{name}, {op}", {tool: counts[op] for tool, counts in found.items()}


def profile(variants: Variants, options: Namespace) -> Iterator[Row]:
    feed = sample_feed(variants[ORIGINAL], TIMED_RUN)
    for name in options.runtimes:
        found = attempts(variants, partial(RUNTIMES[name].profile, feed=feed))
        for op in sorted({op for times in found.values() for op, _ in times}):
            taken = {
                tool: [ms for each, ms in times if each == op] for tool, times in found.items()
            }
            yield f"{name}, {op}", {t: f"{sum(ms):.2f} ms in {len(ms)}" for t, ms in taken.items()}


def relative_error(actual: list[Array], expected: list[Array]) -> float:
    """The root mean square of the error over that of the output, averaged over float outputs."""
    return statistics.fmean(
        float(
            (((got - wanted.astype(float)) ** 2).sum() / (wanted.astype(float) ** 2).sum()) ** 0.5
        )
        for got, wanted in zip(actual, expected, strict=True)
        if wanted.dtype.kind == "f"
    )


def conversions(variants: Variants, options: Namespace) -> Iterator[Row]:
    """The size after each converter, and the error: by the model's own measure, if it has one."""
    from bench.downstream.accuracy import TASKS
    from bench.downstream.converters import CONVERTERS

    original = variants[ORIGINAL]
    task = TASKS.get(original.stem)
    feed: Feed = task.feed(original) if task else sample_feed(original, TIMED_RUN)
    expected = OnnxRuntime(original).run(feed)

    def errors(path: Path) -> dict[str, float]:
        actual = OnnxRuntime(path).run(feed)
        if task:
            return task.errors(feed, actual[0], expected[0])
        return {"error": relative_error(actual, expected)}

    for name in options.converters:
        with TemporaryDirectory() as scratch:

            def convert(path: Path, name: str = name) -> Path:
                # Some write beside their input.
                source = Path(scratch) / f"{path.parent.name}.{path.name}"
                source.symlink_to(path.resolve())
                CONVERTERS[name](source, source.with_suffix(".converted"), feed)
                return source.with_suffix(".converted")

            converted = attempts(variants, convert)
            yield f"{name}, kB", {t: path.stat().st_size / 1000 for t, path in converted.items()}
            found = attempts(converted, errors)
            for measure in next(iter(found.values()), {}):
                yield f"{name}, {measure}", {t: values[measure] for t, values in found.items()}


SECTIONS: dict[str, Section] = {
    section.__name__: section for section in (nodes, agreement, fusions, conversions, time, profile)
}
