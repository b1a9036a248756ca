"""The numerical check's settings and results. `_checking` does the work; see docs/check.md.

The command carries a copy of this file, so of the package it imports only `errors` as it loads.
"""

from __future__ import annotations

import importlib
import os
import shlex
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .errors import ArgumentError, CheckError, NotEqualError, OutOfMemoryError

if TYPE_CHECKING:
    from ._models import Path, Source
    from ._options import Options

_MOST_LINES = 6


def _optional(module: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # a check has no need of the network
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise CheckError(
            f"{sys.executable} lacks the Python package {error.name}. Install what the check "
            f"needs: {shlex.quote(sys.executable)} -m pip install onnx onnxruntime"
        ) from error
    except (ImportError, MemoryError) as error:
        reason = str(error).strip().rpartition("\n")[2]
        if isinstance(error, MemoryError) or "failed to map segment" in str(error):
            raise OutOfMemoryError(
                "there is too little memory to load ONNX Runtime; see `ulimit -v`"
            ) from error
        raise CheckError(
            f"onnx or onnxruntime is installed, but fails to load: {reason}"
        ) from error


def engine(module: str) -> Any:
    """A module of `_checking`, most of which need onnx and onnxruntime."""
    return _optional(f"{__package__}._checking.{module}")


def printable(text: str) -> str:
    """Names come from the model, and must not steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def shapes_of(inputs: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    """For a sequence, the shape of its first tensor."""
    firsts = {name: v[0] if isinstance(v, list) and v else v for name, v in inputs.items()}
    return {name: getattr(value, "shape", ()) for name, value in firsts.items()}


def shapes_text(shapes: Mapping[str, Sequence[int]]) -> str:
    texts = [f"{name}[{','.join(map(str, shape))}]" for name, shape in shapes.items()]
    more = f" and {len(texts) - 4} more" if len(texts) > 4 else ""
    return ", ".join(texts[:4]) + more if texts else "no inputs"


class Error(NamedTuple):
    """How far a value is off, where it comes closest to its tolerance or passes it most."""

    error: float
    tolerance: float
    precision: str
    """The narrowest on the way to the value, as in "float16" or "int4 weights"."""
    measure: Literal["element", "norm", "count", "mismatch"]
    """An absolute difference, a relative one in norm, a number of unequal integers, or none."""
    worst: float
    """The largest absolute difference."""
    detail: str

    @property
    def ok(self) -> bool:
        return self.error <= self.tolerance

    def __str__(self) -> str:
        if self.measure == "mismatch":
            return self.detail
        if self.measure == "count":
            return f"{self.error} {self.detail} elements differ, tolerance {self.tolerance}"
        amounts = f"{self.error:.3g}, tolerance {self.tolerance:.3g}"
        if self.measure == "norm":
            amounts = f"{100 * self.error:.3g}% in norm, tolerance {100 * self.tolerance:.3g}%"
        return f"error {amounts} for {self.precision}" + (f" ({self.detail})" * bool(self.detail))


class OutputCheck(NamedTuple):
    verdict: Literal["same", "different", "random", "empty"]
    """It is "random" if the original does not repeat its own values even with seeds, and "empty"
    if it never gave a finite number."""
    worst_error: float
    """The largest absolute difference; infinite if shapes, types or NaNs do not match."""


class Difference(NamedTuple):
    inputs: dict[str, Any]
    """Those that showed it."""
    value: str | None
    """The first that differs, among those that both models have."""
    op: str | None
    """What computes that value in the original."""
    error: Error | None
    causes: list[str]
    """The rules or options that made it, if the check is part of an optimization."""
    remedy: str | None
    """An option with which the check passes."""
    refusal: str
    """What ONNX Runtime says, if it cannot load or run the second model."""

    def __str__(self) -> str:
        lines = [self.refusal] if self.refusal else []
        if self.value is not None:
            lines.append(f"first value that differs: {self.value} ({self.op}), {self.error}")
        if self.causes:
            lines += [f"made by: {' and '.join(self.causes)}", f"avoided by: {self.remedy}"]
        return "\n".join([*lines, f"on the inputs: {shapes_text(shapes_of(self.inputs))}"])


class CheckResult(NamedTuple):
    outputs: dict[str, OutputCheck]
    shapes: list[dict[str, tuple[int, ...]]]
    """The inputs' shapes in each run."""
    notes: list[str]
    """What limited the comparison."""
    errors: dict[str, Error]
    """For each output that was compared."""
    difference: Difference | None

    @property
    def ok(self) -> bool:
        """Something was compared, and nothing differs."""
        verdicts = {output.verdict for output in self.outputs.values()}
        return "same" in verdicts and "different" not in verdicts

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = []
        for verdict in "different", "same":
            names = [name for name in self.errors if self.outputs[name].verdict == verdict]
            shown = names if len(names) <= _MOST_LINES else names[: _MOST_LINES // 2]
            lines += [f"{name}: {verdict}, {self.errors[name]}" for name in shown]
            if len(shown) < len(names):
                lines.append(f"{len(names) - len(shown)} more outputs: {verdict}")
        lines += self.notes
        if self.difference:
            lines.append(str(self.difference))
        elif not self.ok:
            lines.append("nothing was compared; give inputs on which the model computes numbers")
        return printable("\n".join(lines))


class Check(NamedTuple):
    """How to compare two models in ONNX Runtime, with its own optimizations off."""

    inputs: Mapping[str, Any] | None = None
    """Arrays, by input. The other inputs are generated."""
    shapes: Mapping[str, Sequence[int]] | None = None
    """Shapes for generated inputs. Dynamic dims that it leaves open differ from run to run."""
    runs: int = 4
    rtol: float | None = None
    """By default it follows the narrowest float on the way to each output, as `atol` does."""
    atol: float | None = None
    fill: str = "random"
    """Or "ones", "zeros" or "arange"."""
    providers: Sequence[Any] | None = None
    custom_ops: Path | None = None
    """A library of custom ops for ONNX Runtime."""
    dims: Mapping[str, int] | None = None
    """Sizes of dynamic dims, by name."""

    def with_inputs(self, texts: Iterable[str]) -> Check:
        """These settings, with inputs from texts: "x:data.npy", "x:1,3,224,224" or "all.npz"."""
        arrays, shapes = dict(self.inputs or {}), dict(self.shapes or {})
        for text in texts:
            name, _, value = text.rpartition(":")
            try:
                if text.lower().endswith(".npz"):
                    with _optional("numpy").load(text) as archive:
                        arrays.update(archive)
                elif value.lower().endswith(".npy"):
                    arrays[name] = _optional("numpy").load(value)
                else:
                    shapes[name] = [int(dim) for dim in value.split(",") if value]
            except (OSError, ValueError, EOFError, TypeError) as error:
                raise ArgumentError(
                    f"{text!r} is not NAME:DIMS, NAME:FILE.npy or FILE.npz: {error}"
                ) from error
        return self._replace(inputs=arrays, shapes=shapes)

    def _compare(self, original: Source, optimized: Source, options: Options | None) -> CheckResult:
        tool = engine("library").Library()
        result: CheckResult = engine("verdict").compare(self, tool, original, optimized, options)
        return result

    def run(self, original: Source, optimized: Source) -> CheckResult:
        result = self._compare(original, optimized, None)
        if result.difference and result.difference.refusal:
            raise NotEqualError(result.difference.refusal)
        return result

    def require(self, original: Source, optimized: Source, options: Options | None = None) -> None:
        """Raises NotEqualError if the models differ, and warns of what was not compared.

        With the `options` that made the second model, it also finds the rule at fault.
        """
        result = self._compare(original, optimized, options)
        if result.difference:
            path = engine("verdict").save_inputs(result.difference)
            raise NotEqualError(
                f"the models compute different values\n{result}\nthe inputs are saved in {path}"
            )
        if not result.ok:
            raise CheckError(str(result))
        for note in result.notes:
            warnings.warn(note, stacklevel=2)

    def surveyed(self, model: Source, options: Options) -> Options:
        """The options, with the values that would overflow in float16 added to `keep_float`."""
        tool = engine("library").Library()
        names, _ = engine("overflow").overflows(self, tool, model, options)
        return engine("tool").amended(options, {"keep_float": names}) if names else options


def check(original: Source, optimized: Source, **settings: Any) -> CheckResult:
    """Runs both models on the same inputs. `settings` are the fields of Check."""
    return Check(**settings).run(original, optimized)


class Timing(NamedTuple):
    """In seconds. `latency` is the median of a run, and `low` and `high` are its quartiles."""

    load: float
    low: float
    latency: float
    high: float


def _time_text(seconds: float) -> str:
    factor, unit = (
        (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    )
    return f"{seconds * factor:.3g} {unit}" if seconds * factor < 999.5 else f"1000 {unit}"


class BenchResult(NamedTuple):
    first: Timing
    second: Timing
    speedup: float
    """The median over the turns of the first model's latency over the second's."""
    spread: tuple[float, float]
    """The speedup's 95% confidence interval."""
    turns: int
    shapes: dict[str, tuple[int, ...]]

    def __str__(self) -> str:
        lines = [f"inputs: {shapes_text(self.shapes)}", f"{'Load':>11}{'Latency':>10}  Quartiles"]
        for label, timing in ("A", self.first), ("B", self.second):
            load, low, latency, high = map(_time_text, timing)
            lines.append(f"{label}{load:>10}{latency:>10}  {low} to {high}")
        least, most = self.spread
        verdict = (
            "B is faster" if least > 1 else "B is slower" if most < 1 else "no clear difference"
        )
        lines.append(
            f"A / B: {self.speedup:.3f} ({least:.3f} to {most:.3f} with 95% confidence, "
            f"{self.turns} turns): {verdict}"
        )
        return printable("\n".join(lines))


def bench(
    first: Source,
    second: Source,
    *,
    seconds: float = 3.0,
    threads: int | None = None,
    as_written: bool = False,
    **settings: Any,
) -> BenchResult:
    """Times both models on the same inputs. `settings` are the fields of Check.

    ONNX Runtime optimizes them as it does by default, unless they are to run `as_written`.
    """
    tool, models = engine("library").Library(), [first, second]
    result: BenchResult = engine("timing").bench(
        Check(**settings), tool, models, seconds, threads or 0, not as_written
    )
    return result
