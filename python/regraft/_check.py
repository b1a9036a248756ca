"""The numerical check's settings and results. `_runtime` does the work."""

from __future__ import annotations

import importlib
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ._models import Path, Source
from .errors import ArgumentError, CheckError, NotEqualError


def _optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise CheckError(f"{error}; the check needs: pip install onnx onnxruntime") from error


class OutputCheck(NamedTuple):
    verdict: Literal["same", "different", "random"]
    """It is "random" if the original does not repeat its own values."""
    worst_error: float
    """The largest absolute difference; infinite if shapes, types or NaNs do not match."""


class CheckResult(NamedTuple):
    outputs: dict[str, OutputCheck]
    shapes: list[dict[str, tuple[int, ...]]]
    """The inputs' shapes in each run."""
    notes: list[str]
    """What limited the comparison."""

    @property
    def ok(self) -> bool:
        return all(output.verdict != "different" for output in self.outputs.values())

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = [
            f"{name}: {verdict}" + ("" if verdict == "random" else f", worst error {error:.3g}")
            for name, (verdict, error) in self.outputs.items()
        ]
        return "\n".join(lines + self.notes)


class Check(NamedTuple):
    """How to compare two models in ONNX Runtime, with its own optimizations off."""

    inputs: Mapping[str, Any] | None = None
    """Arrays, by input. The other inputs are generated."""
    shapes: Mapping[str, Sequence[int]] | None = None
    """Shapes for generated inputs. Dynamic dims that it leaves open differ from run to run."""
    runs: int = 2
    rtol: float | None = None
    """By default 1e-4, or 1e-2 for float16 outputs."""
    atol: float | None = None
    """By default 1e-5, or 1e-3 for float16 outputs."""
    fill: str = "random"
    """Or "ones", "zeros" or "arange"."""
    providers: Sequence[Any] | None = None
    custom_ops: Path | None = None
    """A library of custom ops for ONNX Runtime."""

    def with_inputs(self, texts: Iterable[str]) -> Check:
        """These settings, with inputs from texts such as "x:data.npy" and "x:1,3,224,224"."""
        arrays, shapes = dict(self.inputs or {}), dict(self.shapes or {})
        for text in texts:
            name, _, value = text.rpartition(":")
            try:
                if value.lower().endswith(".npy"):
                    arrays[name] = _optional("numpy").load(value)
                else:
                    shapes[name] = [int(dim) for dim in value.split(",") if value]
            except (OSError, ValueError, EOFError) as error:
                raise ArgumentError(
                    f"{text!r} is not NAME:DIMS or NAME:FILE.npy: {error}"
                ) from error
        return self._replace(inputs=arrays, shapes=shapes)

    def run(self, original: Source, optimized: Source) -> CheckResult:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # a check has no need of the network
        result: CheckResult = _optional("regraft._runtime").compare(self, original, optimized)
        return result

    def require(self, original: Source, optimized: Source) -> None:
        """Raises NotEqualError if the models differ, and warns of what was not compared."""
        result = self.run(original, optimized)
        if not result.ok:
            raise NotEqualError(f"the models compute different values\n{result}")
        for note in result.notes:
            warnings.warn(note, stacklevel=2)


def check(original: Source, optimized: Source, **settings: Any) -> CheckResult:
    """Runs both models on the same inputs. `settings` are the fields of Check."""
    return Check(**settings).run(original, optimized)
