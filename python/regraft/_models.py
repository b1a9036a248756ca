"""Takes models to the library and back. onnx is imported only where it is involved."""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from . import _native
from .errors import ArgumentError

if TYPE_CHECKING:
    import onnx_ir
    from onnx import ModelProto


class Program(Protocol):
    """What `torch.onnx.export` returns."""

    model: onnx_ir.Model
    exported_program: Any


Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = "Path | bytes | ModelProto | onnx_ir.Model | Program"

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


def _is_instance(source: object, module: str, name: str) -> bool:
    """Imports nothing: whoever has an instance has imported its class."""
    return isinstance(source, getattr(sys.modules.get(module), name, ()))


class Loaded:
    """A model in the library's hands, and the way back to the kind that it came as."""

    def __init__(self, source: Any, threads: int) -> None:
        self._source, self._threads = source, threads
        self._spans: list[Any] = []  # the weights that the library reads where they are
        self._tensors: list[Any] = []  # of an onnx_ir.Model: the tensor behind each span
        self._is_program = _is_instance(source, "torch.onnx", "ONNXProgram")
        self._is_ir = self._is_program or _is_instance(source, "onnx_ir", "Model")
        if isinstance(source, str | os.PathLike):
            self.handle = _native.load(os.fsencode(source), threads)
            return
        encoding, folder = self._encoded(source.model if self._is_program else source)
        views = tuple(memoryview(part) for part in [*self._spans, encoding])
        self.handle = _native.parse(views, os.fsencode(folder), threads)

    def _encoded(self, model: Any) -> tuple[bytes | memoryview, str]:
        """The encoding, and the folder of any external data."""
        if isinstance(model, bytes):
            return model, "."
        if self._is_ir:
            from . import _ir

            return _ir.encoded(model, self._spans, self._tensors)
        if not hasattr(model, "opset_import") or not hasattr(model, "graph"):
            raise TypeError(
                "expected a path, bytes, an onnx.ModelProto, an onnx_ir.Model or the ONNXProgram "
                f"of torch.onnx.export(dynamo=True), not {type(model).__name__}"
            )
        from . import _proto

        return _proto.encoded(model, self._spans), "."

    def take_back(self) -> Any:
        """The model in kind, or as a ModelProto if it came from a file. This ends the handle."""
        if isinstance(self._source, bytes):
            return _native.serialize(self.handle, None, self._threads)
        from . import _proto

        weights = _proto.Weights(self._spans)
        encoding = _native.serialize(self.handle, weights.allocate, self._threads)
        del self.handle  # so that each span is freed as soon as it has been copied
        if not self._is_ir:
            return _proto.decoded(encoding, weights)
        from . import _ir

        model = _ir.decoded(encoding, weights, self._tensors)
        if self._is_program:
            return type(self._source)(model, self._source.exported_program)
        return model


def load(source: Source, threads: int = 0) -> _native.Model:
    return Loaded(source, threads).handle
