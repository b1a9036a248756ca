"""Makes inputs for the numerical check."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from ._check import Check
from .errors import ArgumentError, CheckError

Feeds = dict[str, Any]

# Sizes for dynamic dims: of a leading one, of the others, and the step from one of those to the
# next. Small and unequal sizes come first, since they expose most; later ones suit fussier models.
_SIZES = [(2, 5, 1), (3, 7, 2), (1, 8, 0), (2, 32, 0), (1, 64, 0), (1, 1, 0), (2, 2, 0), (3, 3, 0)]
_SIZES += [(1, 224, 0), (2, 256, 0)]


def _filled(fill: str, shape: Sequence[int], dtype: np.dtype[Any], seed: Sequence[int]) -> Any:
    values: Any
    if fill == "random":  # integers are 0 or 1, which suits both indexes and masks
        generator = np.random.default_rng(seed)
        values = (
            generator.normal(size=shape) if dtype.kind == "f" else generator.integers(0, 2, shape)
        )
    elif fill in ("ones", "zeros"):
        values = np.full(shape, int(fill == "ones"))
    elif fill == "arange":
        values = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    else:
        raise ArgumentError(f"fill must be random, ones, zeros or arange, not {fill!r}")
    return np.asarray(values).astype(str if dtype.kind == "O" else dtype).astype(dtype)


class _Sizer:
    """Gives each named dim one size throughout a run."""

    def __init__(self, known: Mapping[str, int], leading: int, other: int, step: int) -> None:
        self.sizes = dict(known)
        self.leading, self.other, self.step = leading, other, step

    def size(self, dim: int | str | None, axis: int) -> int:
        if isinstance(dim, int):
            return dim
        if dim is None:
            return self.other if axis else self.leading
        if dim not in self.sizes:
            self.sizes[dim] = self._choose(dim, axis)
        return self.sizes[dim]

    def _choose(self, name: str, axis: int) -> int:
        terms = [term.strip() for term in name.split("+")]
        if len(terms) > 1:  # as in "past + sequence"
            return sum(int(term) if term.isdecimal() else self.size(term, axis) for term in terms)
        if axis == 0:
            return self.leading
        self.other += self.step
        return self.other - self.step


def _by_name(given: Mapping[str, Any] | None, names: Sequence[str]) -> dict[str, Any]:
    """A lone input may go by None or the empty name."""
    found = {name or (names[0] if len(names) == 1 else ""): v for name, v in (given or {}).items()}
    for name in found.keys() - names:
        raise ArgumentError(f"the model has no input {name!r}; it has {', '.join(names)}")
    return found


def candidate_feeds(check: Check, inputs: Sequence[Mapping[str, Any]]) -> Iterator[Feeds]:
    """Yields inputs, at changing sizes, for a model whose inputs `info` describes."""
    names = [value["name"] for value in inputs]
    arrays = _by_name(check.inputs, names)
    shapes = _by_name(check.shapes, names)
    shapes.update({name: array.shape for name, array in arrays.items() if hasattr(array, "shape")})
    known = {
        dim: size
        for value in inputs
        for dim, size in zip(value["shape"] or (), shapes.get(value["name"], ()), strict=False)
        if isinstance(dim, str)
    }
    wanted = [v for v in inputs if v["name"] not in arrays and not v["has_default"]]
    for value in wanted:
        if value["dtype"] is None or (value["shape"] is None and value["name"] not in shapes):
            raise CheckError(f"cannot make up {value['name']!r}, a {value['type']}: give its data")

    for run in range(len(_SIZES) * check.runs if wanted else 1):
        sizer = _Sizer(known, *_SIZES[run % len(_SIZES)])
        feeds = dict(arrays)
        for index, value in enumerate(wanted):
            dims = shapes.get(value["name"], value["shape"])
            shape = [sizer.size(dim, axis) for axis, dim in enumerate(dims)]
            code = onnx.TensorProto.DataType.Value(value["dtype"].upper())
            dtype = onnx.helper.tensor_dtype_to_np_dtype(code)
            feeds[value["name"]] = _filled(check.fill, shape, dtype, (run, index))
        yield feeds
