"""Encodes a ModelProto without protobuf's cost for large messages.

Protobuf encodes a whole model into a buffer that it regrows and then copies, and refuses past
2 GiB. Item by item, its buffers are small and reused, and the weights touch fresh memory once.
"""

from __future__ import annotations

import contextlib
import math
import mmap
from typing import Any

from google.protobuf.message import EncodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from onnx import GraphProto, ModelProto

# The loop pays once the weights are too large for malloc to reuse their memory, unless the items
# are very many. Both figures are in elements of weights.
_LEAST_WEIGHTS = 8 << 20
_COST_OF_ITEM = 2048
_HEADER_SIZE = 8


def _header(field_number: int, size: int) -> bytes:
    """A field's tag and length, padded so that it can be written after what it announces."""
    tag = field_number << 3 | 2
    length = (size >> shift & 127 | 128 for shift in range(0, 35, 7))
    return bytes([tag & 127 | 128, tag >> 7, *length, size >> 35])


def _append(buffer: mmap.mmap, data: bytes) -> None:
    if buffer.tell() + len(data) > len(buffer):
        buffer.resize(2 * (len(buffer) + len(data)))
    buffer.write(data)


def _write(buffer: mmap.mmap, message: Any) -> None:
    for field, value in message.ListFields():
        if isinstance(value, int):
            _append(buffer, type(message)(**{field.name: value}).SerializeToString())
        elif isinstance(value, GraphProto):
            _append(buffer, bytes(_HEADER_SIZE))
            start = buffer.tell()
            _write(buffer, value)
            buffer[start - _HEADER_SIZE : start] = _header(field.number, buffer.tell() - start)
        else:
            for item in [value] if isinstance(value, str | bytes) else value:
                data = item.encode() if isinstance(item, str) else item
                data = data if isinstance(data, bytes) else data.SerializeToString()
                _append(buffer, _header(field.number, len(data)))
                _append(buffer, data)


def encoded(model: ModelProto) -> memoryview:
    if UnknownFieldSet(model) or UnknownFieldSet(model.graph):  # which ListFields leaves out
        return memoryview(model.SerializeToString())
    elements = sum(math.prod(tensor.dims) for tensor in model.graph.initializer)
    items = len(model.graph.node) + len(model.graph.initializer)
    if elements < max(_LEAST_WEIGHTS, _COST_OF_ITEM * items):
        with contextlib.suppress(EncodeError):
            return memoryview(model.SerializeToString())
    buffer = mmap.mmap(-1, 64 << 20, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # a kernel may lack huge pages
        buffer.madvise(mmap.MADV_HUGEPAGE)
    _write(buffer, model)
    return memoryview(buffer)[: buffer.tell()]
