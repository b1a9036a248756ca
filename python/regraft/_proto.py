"""Takes a ModelProto to the library and back, with its large weights apart from its encoding.

Protobuf encodes a whole model into a buffer that it regrows and then copies, and refuses past
2 GiB. So a large tensor is encoded without its bytes, and names a span of memory instead (see
regraft/model.h). Protobuf lends no memory: a weight is copied once on the way in and once on the
way back, and the first copy is freed as the second is made.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import mmap
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import EncodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet
from onnx import GraphProto, ModelProto, TensorProto

from .errors import LimitError

SPAN_PREFIX = "#span:"
LEAST_SPAN = 16 << 10  # bytes; a smaller tensor costs less inline

# Going item by item pays once the weights are too large for malloc to reuse their memory, unless
# the items are very many. Both figures are in elements of weights.
_LEAST_WEIGHTS = 1 << 20
_COST_OF_ITEM = 1024
_LONGEST_ENCODING = 2**32 - 1  # that the library reads
_LONGEST_FIELD = 2**31 - 16  # that protobuf parses
_HEAD_SIZE = 7
_MARGIN = 64  # before the first weight of a block, for a head
_HUGE_PAGE = 2 << 20


@functools.lru_cache(maxsize=1024)
def _head(field_number: int, size: int) -> bytes:
    """A field's tag and length, padded so that it can be written after what it announces.
    Protobuf reads a length of at most five bytes."""
    tag = field_number << 3 | 2
    length = (size >> shift & 127 | 128 for shift in range(0, 28, 7))
    return bytes([tag & 127 | 128, tag >> 7, *length, size >> 28])


class _Encoder:
    """Sets the main graph's initializers apart or, if it is thorough, every large tensor."""

    def __init__(self, is_thorough: bool, first_span: int) -> None:
        self.first_span = first_span
        self.is_thorough = is_thorough
        self.encoding = bytearray()
        self.spans: list[bytes] = []

    def _opens(self, message: Message) -> bool:
        if isinstance(message, TensorProto):
            opens = math.prod(message.dims) * 4 >= LEAST_SPAN and message.HasField("raw_data")
            opens = opens and message.data_type != TensorProto.STRING and not message.external_data
        else:
            opens = self.is_thorough or isinstance(message, ModelProto | GraphProto)
        return opens and not UnknownFieldSet(message)  # which ListFields leaves out

    def put(self, message: Message) -> None:
        if not self._opens(message):
            self.encoding += message.SerializeToString()
            return
        plain: dict[str, Any] = {}
        for field, value in message.ListFields():
            if field.name == "raw_data":
                location = f"{SPAN_PREFIX}{self.first_span + len(self.spans)}"
                plain["external_data"] = [{"key": "location", "value": location}]
                self.spans.append(value)
            elif field.message_type is None:
                plain[field.name] = value
            else:
                for item in [value] if isinstance(value, Message) else value:
                    self._put_field(field.number, item)
        self.encoding += type(message)(**plain).SerializeToString()

    def _put_field(self, number: int, message: Message) -> None:
        if not self._opens(message):
            data = message.SerializeToString()
            self.encoding += _head(number, len(data))
            self.encoding += data
            return
        self.encoding += _head(number, 0)
        start = len(self.encoding)
        self.put(message)
        self.encoding[start - _HEAD_SIZE : start] = _head(number, len(self.encoding) - start)


def encoded(model: ModelProto, spans: list[Any]) -> bytes | memoryview:
    """Appends to `spans` the weights that the encoding leaves out."""
    elements = sum(
        math.prod(tensor.dims) for tensor in model.graph.initializer if not tensor.external_data
    )
    items = len(model.graph.node) + len(model.graph.initializer)
    if elements < max(_LEAST_WEIGHTS, _COST_OF_ITEM * items):
        with contextlib.suppress(EncodeError):
            whole: bytes = model.SerializeToString()
            return whole
    for is_thorough in (False, True):
        encoder = _Encoder(is_thorough, len(spans))
        with contextlib.suppress(EncodeError):
            encoder.put(model)
            if len(encoder.encoding) <= _LONGEST_ENCODING:
                spans += encoder.spans
                return memoryview(encoder.encoding)
    raise LimitError("apart from its raw_data, the model is too large for protobuf to encode")


class Weights:
    """The weights that the library left out of an encoding."""

    def __init__(self, spans: list[Any]) -> None:
        self.spans = spans
        self.block: mmap.mmap | None = None  # holds those that are none of the spans

    def allocate(self, size: int) -> memoryview:
        self.block = mmap.mmap(-1, _MARGIN + size, flags=mmap.MAP_PRIVATE)
        with contextlib.suppress(OSError):  # a kernel may lack huge pages
            self.block.madvise(mmap.MADV_HUGEPAGE)
        return memoryview(self.block)[_MARGIN:]

    def take_place(self, tensor: TensorProto) -> int | slice:
        """The index of its span, or its part of the block. The tensor no longer names it."""
        location, *extent = (entry.value for entry in tensor.external_data)
        tensor.ClearField("external_data")
        if not extent:
            return int(location.removeprefix(SPAN_PREFIX))
        offset, length = map(int, extent)
        return slice(_MARGIN + offset, _MARGIN + offset + length)

    def view(self, place: int | slice) -> memoryview:
        if isinstance(place, int):
            return memoryview(self.spans[place])
        assert self.block is not None
        return memoryview(self.block)[place]


def _tensors_within(message: Message) -> Iterator[TensorProto]:
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None and field.message_type.name != "ValueInfoProto":
            for item in [value] if isinstance(value, Message) else value:
                yield from _tensors_within(item)


def parsed(encoding: bytes) -> tuple[ModelProto, list[TensorProto], list[TensorProto]]:
    """The model, and the tensors that lack bytes: the main graph's initializers, and others."""
    model = ModelProto.FromString(encoding)

    def lacking(tensors: Iterable[TensorProto]) -> list[TensorProto]:
        return [
            t
            for t in tensors
            if t.external_data and t.external_data[0].value.startswith(SPAN_PREFIX)
        ]

    initializers = lacking(model.graph.initializer)
    if len(initializers) == encoding.count(SPAN_PREFIX.encode()):  # which spares a walk
        return model, initializers, []
    holders = itertools.chain(model.graph.node, model.graph.sparse_initializer, model.functions)
    return model, initializers, lacking(t for holder in holders for t in _tensors_within(holder))


def _empty_block(block: mmap.mmap, parts: list[tuple[slice, TensorProto]]) -> None:
    """Assigning takes bytes, and so one more copy than parsing. The field's head overwrites the end
    of the part before, which is done with."""
    view, freed = memoryview(block), 0
    for part, tensor in parts:
        start, size = part.start - _HEAD_SIZE, part.stop - part.start
        if size > _LONGEST_FIELD:
            tensor.raw_data = block[part]
        else:
            view[start : part.start] = _head(TensorProto.RAW_DATA_FIELD_NUMBER, size)
            tensor.MergeFromString(view[start : part.stop])
        if done := (part.stop - freed) // _HUGE_PAGE * _HUGE_PAGE:
            block.madvise(mmap.MADV_DONTNEED, freed, done)
            freed += done


def decoded(encoding: bytes, weights: Weights) -> ModelProto:
    """Uses up the weights."""
    model, initializers, others = parsed(encoding)
    readers: dict[int, list[TensorProto]] = {}
    parts: list[tuple[slice, TensorProto]] = []
    for tensor in initializers + others:
        place = weights.take_place(tensor)
        if isinstance(place, int):
            readers.setdefault(place, []).append(tensor)
        else:
            parts.append((place, tensor))
    while weights.spans:
        span = weights.spans.pop()
        for tensor in readers.get(len(weights.spans), ()):
            tensor.raw_data = span
    if weights.block:
        _empty_block(weights.block, sorted(parts, key=lambda pair: pair[0].start))
    return model
