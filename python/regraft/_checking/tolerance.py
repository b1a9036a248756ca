"""How far a value may be off, and by how much it is.

Where both models compute in the same precision, each element is held to a bound. Where one is
coarser, single elements mean little, and the error is measured in norm.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any, Literal, NamedTuple

import numpy as np
import onnx

from .._check import Check, Error
from .outline import Outline, attribute


class _Bounds(NamedTuple):
    rtol: float
    atol: float
    in_norm: float


# From the finest to the coarsest. Quantized weights that both models have round nothing.
_FLOAT32 = _Bounds(1e-4, 1e-5, 1e-4)
_PRECISIONS = {
    "float32": _FLOAT32,
    "float16": _Bounds(1e-2, 1e-3, 0.02),
    "int8 weights": _FLOAT32._replace(in_norm=0.1),
    "bfloat16": _Bounds(8e-2, 8e-3, 0.1),
    "8-bit values": _Bounds(8e-2, 8e-3, 0.25),
    "int4 weights": _FLOAT32._replace(in_norm=0.6),
}
_QUANTIZERS = ("QuantizeLinear", "DynamicQuantize", "QLinear", "QAttention", "QGemm")
# The share of integers, such as labels, that coarser floats may change.
_LEAST_CHANGED_SHARE = 0.1
_SAMPLE = 1 << 18


def _narrow_float(code: int) -> str | None:
    name = (
        onnx.TensorProto.DataType.Name(code) if code in onnx.TensorProto.DataType.values() else ""
    )
    if name.endswith("FLOAT16"):
        return name.lower()
    return "8-bit values" if name.startswith(("FLOAT8", "FLOAT4")) else None


def sources(outline: Outline) -> dict[str, list[str]]:
    """By precision other than float32, the values with which it enters the graph."""
    found: dict[str | None, list[str]] = defaultdict(list)
    for name, value in outline.inputs.items():
        found[_narrow_float(value.type.tensor_type.elem_type)].append(name)
    for name, tensor in outline.constants.items():
        found[_narrow_float(tensor.data_type)].append(name)
    for node in outline.nodes:
        op = node.op_type
        code = attribute(node, "to" if op == "Cast" else "dtype")
        if isinstance(code, int):
            found[_narrow_float(code)] += node.output
        if op.startswith(_QUANTIZERS) or attribute(node, "accuracy_level") == 4:
            found["8-bit values"] += node.output
        if op in ("MatMulNBits", "GatherBlockQuantized"):
            found["int8 weights" if attribute(node, "bits") == 8 else "int4 weights"] += node.output
        elif op == "DequantizeLinear" and (weight := outline.constants.get(node.input[0])):
            is_int4 = weight.data_type in (onnx.TensorProto.INT4, onnx.TensorProto.UINT4)
            found["int4 weights" if is_int4 else "int8 weights"] += node.output
    return {precision: names for precision, names in found.items() if precision}


class Tolerance(NamedTuple):
    precision: str
    in_norm: bool
    rtol: float | None
    atol: float | None
    """None stands for the precision's own."""

    def is_narrow(self) -> bool:
        return self.precision != "float32"


class Tolerances:
    """`change` says whether the second model was meant to differ in precision."""

    def __init__(
        self, check: Check, first: Outline, second: Outline, change: Literal["yes", "no", "unknown"]
    ) -> None:
        self.check, self.change = check, change
        self.reached = [
            {precision: each.downstream(names) for precision, names in sources(each).items()}
            for each in (first, first if change == "no" else second)
        ]

    def of(self, name: str) -> Tolerance:
        a, b = ({kind for kind, names in each.items() if name in names} for each in self.reached)
        in_norm = a != b or (self.change == "yes" and bool(b))
        counted = {
            kind
            for kind in a | b
            if not kind.endswith("weights") or kind in a ^ b or self.change == "yes"
        }
        precision = max(counted, key=list(_PRECISIONS).index, default="float32")
        return Tolerance(precision, in_norm, self.check.rtol, self.check.atol)


def arrays_in(value: Any) -> list[Any]:
    """A value may be a sequence, a map or absent."""
    if isinstance(value, dict):
        return [np.array(list(value)), np.array(list(value.values()))]
    if isinstance(value, list):
        return [array for item in value for array in arrays_in(item)]
    return [] if value is None else [np.asarray(value)]


def _mismatch(tolerance: Tolerance, detail: str) -> Error:
    return Error(math.inf, 0.0, tolerance.precision, "mismatch", math.inf, detail)


def _of_integers(tolerance: Tolerance, expected: Any, actual: Any) -> Error:
    changed = int(np.count_nonzero(expected != actual))
    worst = math.inf if changed else 0.0
    if changed and expected.dtype.kind in "biu":
        worst = float(abs(expected.astype(float) - actual).max())
    allowed = 0
    if tolerance.in_norm and expected.size > 1:
        share = max(_LEAST_CHANGED_SHARE, _PRECISIONS[tolerance.precision].in_norm / 2)
        allowed = math.ceil((share if tolerance.rtol is None else tolerance.rtol) * expected.size)
    return Error(changed, allowed, tolerance.precision, "count", worst, f"of {expected.size}")


def _dot(a: Any, b: Any) -> float:
    return float(np.einsum("i,i", a, b, dtype=np.float64))


def _in_norm(tolerance: Tolerance, expected: Any, actual: Any, agreement: str) -> Error:
    bounds = _PRECISIONS[tolerance.precision]
    size, other_size = math.sqrt(_dot(expected, expected)), math.sqrt(_dot(actual, actual))
    allowed = bounds.in_norm if tolerance.rtol is None else tolerance.rtol
    root = math.sqrt(expected.size)
    unit = size or root  # against zeros, the error is absolute
    allowed += (tolerance.atol or 0.0) * root / unit
    cosine = (
        _dot(expected, actual) / (size * other_size)
        if size * other_size
        else float(size == other_size)
    )
    errors = abs(expected - actual)
    error, detail = math.sqrt(_dot(errors, errors)) / unit, f"cosine {cosine:.5f}{agreement}"
    return Error(error, allowed, tolerance.precision, "norm", float(errors.max()), detail)


def _by_element(tolerance: Tolerance, expected: Any, actual: Any, noise: float) -> Error:
    bounds = _PRECISIONS[tolerance.precision]
    sizes, errors = abs(expected), abs(expected - actual)
    # A value near zero comes from larger ones that cancelled, and carries their rounding.
    sample = sizes[sizes > 0]
    sample = sample[:: sample.size // _SAMPLE | 1]
    quantile = 0.95 if tolerance.is_narrow() else 0.5
    typical = float(np.quantile(sample, quantile, method="lower")) if sample.size else 0.0
    rtol = bounds.rtol if tolerance.rtol is None else tolerance.rtol
    atol = tolerance.atol
    if atol is None:  # which must not swallow an output whose elements are all tiny
        atol = bounds.atol * min(1.0, 100 * float(sizes.max()) or 1.0)
        atol += min(noise, max(bounds.atol, typical / 4))
    allowed = atol + rtol * np.maximum(sizes, typical)
    at = int(np.argmax(errors / np.maximum(allowed, np.finfo(allowed.dtype).tiny)))
    detail = f"{actual[at]:.7g} for {expected[at]:.7g}" if errors[at] > allowed[at] else ""
    error, bound, worst = float(errors[at]), float(allowed[at]), float(errors.max())
    return Error(error, bound, tolerance.precision, "element", worst, detail)


def _of_arrays(tolerance: Tolerance, expected: Any, actual: Any, noise: float) -> Error | None:
    if expected.shape != actual.shape:
        return _mismatch(tolerance, f"shape {list(actual.shape)} for {list(expected.shape)}")
    both_float = expected.dtype.kind == actual.dtype.kind == "f"
    if expected.dtype != actual.dtype and not (both_float and tolerance.in_norm):
        return _mismatch(tolerance, f"{actual.dtype} for {expected.dtype}")
    if not both_float:
        return _of_integers(tolerance, expected, actual) if expected.size else None

    finite = np.isfinite(expected)
    pair = expected.ravel(), actual.ravel()
    if not (finite.all() and np.isfinite(actual).all()):
        alike = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
        if (wrong := ~alike & ~(finite & np.isfinite(actual))).any():
            return _mismatch(tolerance, f"{actual[wrong][0]:.7g} for {expected[wrong][0]:.7g}")
        pair = expected[finite], actual[finite]
    if not finite.any():
        return None
    wide = np.result_type(expected, actual, np.float32)
    pair = pair[0].astype(wide, copy=False), pair[1].astype(wide, copy=False)
    if not tolerance.in_norm:
        return _by_element(tolerance, *pair, noise)
    agreement = ""
    if expected.ndim in (2, 3) and expected.shape[-1] > 1:  # these may be scores
        share = np.mean(expected.argmax(-1) == actual.argmax(-1))
        agreement = f", same top element in {share:.0%} of rows"
    return _in_norm(tolerance, *pair, agreement)


def severity(error: Error) -> float:
    if error.tolerance:
        return error.error / error.tolerance
    return math.inf if error.error else 0.0


def measure(tolerance: Tolerance, expected: Any, actual: Any, noise: float = 0.0) -> Error | None:
    """None if there is no number to compare. `noise` adds to the default absolute tolerance."""
    first, second = arrays_in(expected), arrays_in(actual)
    if len(first) != len(second):
        return _mismatch(tolerance, f"{len(second)} tensors for {len(first)}")
    with np.errstate(all="ignore"):
        errors = [_of_arrays(tolerance, *pair, noise) for pair in zip(first, second, strict=True)]
    return max(filter(None, errors), key=severity, default=None)
