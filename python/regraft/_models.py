"""Takes models to the library and back. onnx is imported only where a ModelProto is involved."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeAlias

from . import _native
from .errors import ArgumentError, LimitError

if TYPE_CHECKING:
    from onnx import ModelProto

Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = "Path | bytes | ModelProto"

# `regraft_weights`, by the `external_data` argument.
WEIGHTS = {None: 0, True: 1, False: 2}


def count(name: str, number: int | None, limit: int = 2**32) -> int:
    """A positive argument as the library takes it, where 0 asks for the default."""
    if number is not None and not 0 < number < limit:
        raise ArgumentError(f"{name} must be from 1 to {limit - 1}, not {number}")
    return number or 0


def temporary_folder() -> AbstractContextManager[str]:
    import tempfile  # slower to import than all of this package

    return tempfile.TemporaryDirectory(prefix="regraft-")


def load(source: Source, threads: int = 0) -> _native.Model:
    if isinstance(source, str | os.PathLike):
        return _native.load(os.fsencode(source), threads)
    if isinstance(source, bytes):
        return _native.parse(memoryview(source), threads)
    if not hasattr(source, "opset_import") or not hasattr(source, "graph"):
        raise TypeError(
            f"expected a path, bytes or an onnx.ModelProto, not {type(source).__name__}"
        )
    from ._proto import encoded

    data = encoded(source)
    if len(data) < 2**32:
        return _native.parse(data, threads)
    del data
    return _load_huge(source, threads)


def _load_huge(model: ModelProto, threads: int) -> _native.Model:
    """No ONNX encoding holds 4 GiB, so the weights go through a file that is then mapped."""
    import copy

    import onnx

    with temporary_folder() as folder:
        path = os.path.join(folder, "model.onnx")
        onnx.save_model(
            copy.deepcopy(model), path, save_as_external_data=True, convert_attribute=True
        )
        return load(path, threads)


def to_proto(model: _native.Model, threads: int) -> ModelProto:
    import onnx

    try:
        result = onnx.ModelProto()
        _native.serialize(model, result.ParseFromString, threads)
        return result
    except LimitError:
        with temporary_folder() as folder:
            path = os.path.join(folder, "model.onnx")
            _native.save(model, os.fsencode(path), WEIGHTS[True], threads)
            return onnx.load(path)


def like(source: Source, model: _native.Model, threads: int) -> bytes | ModelProto:
    """The model as bytes if that is how it came, and otherwise as a ModelProto."""
    if isinstance(source, bytes):
        return _native.serialize(model, bytes, threads)
    return to_proto(model, threads)
