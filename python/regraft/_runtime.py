"""Runs two models in ONNX Runtime and compares their outputs."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime

from ._check import Check, CheckResult, OutputCheck
from ._feeds import Feeds, candidate_feeds
from ._inspect import convert, info
from ._models import Source, temporary_folder
from .errors import ArgumentError, CheckError, NotEqualError

# How often the original must repeat an output before a difference is blamed on the other model.
_REPEATS = 16


def _onnx_file(model: Source, spare_path: str) -> str:
    if isinstance(model, str | os.PathLike) and os.fspath(model).lower().endswith((".onnx", ".pb")):
        return os.fspath(model)
    convert(model, spare_path)
    return spare_path


def _with_outputs(path: str, names: Sequence[str], spare_path: str) -> str:
    """The model with inner values as further outputs, to compare with one that was cut."""
    model = onnx.load(path, format="protobuf")
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return _onnx_file(model, spare_path)


def _session(check: Check, path: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    if check.custom_ops:
        options.register_custom_ops_library(os.fspath(check.custom_ops))
    return onnxruntime.InferenceSession(path, options, check.providers or ["CPUExecutionProvider"])


def _array_difference(check: Check, expected: Any, actual: Any) -> tuple[float, bool]:
    if expected.shape != actual.shape or expected.dtype != actual.dtype:
        return math.inf, False
    if expected.dtype.kind != "f":
        if np.array_equal(expected, actual):
            return 0.0, True
        numeric = expected.dtype.kind in "biu"
        return float(abs(expected.astype(float) - actual).max()) if numeric else math.inf, False

    finite = np.isfinite(expected)
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
        return math.inf, False
    sizes = abs(expected[finite]).astype(float)
    errors = np.nan_to_num(
        abs(expected[finite].astype(float) - actual[finite]), nan=math.inf, posinf=math.inf
    )
    # A value near zero comes from larger ones that cancelled, and carries their rounding.
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
    rtol, atol = (1e-2, 1e-3) if expected.dtype == np.float16 else (1e-4, 1e-5)
    rtol = rtol if check.rtol is None else check.rtol
    atol = atol if check.atol is None else check.atol
    within = errors <= atol + rtol * np.maximum(sizes, typical)
    return float(errors.max(initial=0.0)), bool(within.all())


def _difference(check: Check, expected: Any, actual: Any) -> tuple[float, bool]:
    """The worst error, and whether all are tolerable. Outputs may be sequences, maps or absent."""
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        expected, actual = list(expected.values()), [actual[key] for key in expected]
    if not isinstance(expected, list) or not isinstance(actual, list):
        return _array_difference(check, np.asarray(expected), np.asarray(actual))
    if len(expected) != len(actual):
        return math.inf, False
    parts = [_difference(check, *pair) for pair in zip(expected, actual, strict=True)]
    return max((error for error, _ in parts), default=0.0), all(close for _, close in parts)


class _Comparison:
    """Gathers the verdict on each output over several runs."""

    def __init__(self, check: Check, original: str, optimized: str, names: list[str]) -> None:
        self.check, self.names = check, names
        self.outputs = dict.fromkeys(names, OutputCheck("same", 0.0))
        self.refusal = ""
        # ONNX Runtime's exceptions have no narrower base.
        try:
            self.original = _session(check, original)
        except Exception as error:
            raise CheckError(f"ONNX Runtime cannot load the original model: {error}") from error
        try:
            self.optimized = _session(check, optimized)
        except Exception as error:
            raise NotEqualError(f"ONNX Runtime loads only the original model: {error}") from error

    def add_run(self, feeds: Feeds) -> bool:
        """False if the original refuses these inputs."""
        try:
            expected = self.original.run(self.names, feeds)
        except Exception as error:
            self.refusal = self.refusal or str(error)
            return False
        taken = self.optimized.get_inputs() + self.optimized.get_overridable_initializers()
        try:
            actual = self.optimized.run(
                self.names,
                {value.name: feeds[value.name] for value in taken if value.name in feeds},
            )
        except Exception as error:
            raise NotEqualError(f"only the original model runs: {error}") from error

        differences = [
            _difference(self.check, *pair) for pair in zip(expected, actual, strict=True)
        ]
        for name, (worst, close) in zip(self.names, differences, strict=True):
            verdict, earlier = self.outputs[name]
            if verdict != "random":
                self.outputs[name] = OutputCheck(
                    verdict if close else "different", max(worst, earlier)
                )
        self._find_random(feeds, expected)
        return True

    def _find_random(self, feeds: Feeds, expected: list[Any]) -> None:
        for _ in range(_REPEATS):
            again = self.original.run(self.names, feeds)
            for name, first, second in zip(self.names, expected, again, strict=True):
                if not _difference(self.check, first, second)[1]:
                    self.outputs[name] = OutputCheck("random", math.nan)
            if all(output.verdict != "different" for output in self.outputs.values()):
                return


def _pinned(inputs: list[dict[str, Any]], others: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The original's inputs, with the shapes that the optimized model may have pinned."""
    by_name = {value["name"]: value for value in others}
    return [by_name.get(value["name"], value) for value in inputs]


def _notes(check: Check, result: CheckResult, inputs: list[dict[str, Any]]) -> list[str]:
    notes = []
    if random := [name for name, output in result.outputs.items() if output.verdict == "random"]:
        notes.append(f"random ops rule out a comparison of: {', '.join(random)}")
    dynamic = any(not isinstance(dim, int) for value in inputs for dim in value["shape"] or ())
    one_size = all(shapes == result.shapes[0] for shapes in result.shapes)
    if dynamic and one_size and check.runs > 1 and not check.inputs and not check.shapes:
        notes.append("the original model ran at only one size of its dynamic dims")
    return notes


def compare(check: Check, original: Source, optimized: Source) -> CheckResult:
    if check.runs < 1:
        raise ArgumentError(f"runs must be at least 1, not {check.runs}")
    with temporary_folder() as folder:
        first = _onnx_file(original, os.path.join(folder, "original.onnx"))
        second = _onnx_file(optimized, os.path.join(folder, "optimized.onnx"))
        before, after = info(first), info(second)
        names = [value["name"] for value in after["outputs"]]
        if inner := sorted(set(names) - {value["name"] for value in before["outputs"]}):
            first = _with_outputs(first, inner, os.path.join(folder, "opened.onnx"))
        comparison = _Comparison(check, first, second, names)

        inputs = _pinned(before["inputs"], after["inputs"])
        result = CheckResult(comparison.outputs, [], [])
        for feeds in candidate_feeds(check, inputs):
            if comparison.add_run(feeds):
                result.shapes.append({name: getattr(feeds[name], "shape", ()) for name in feeds})
            if len(result.shapes) == check.runs:
                break
    if not result.shapes:
        raise CheckError(
            f"the original model does not run on the inputs tried; give their shapes or data: "
            f"{comparison.refusal}"
        )
    return result._replace(notes=_notes(check, result, inputs))
