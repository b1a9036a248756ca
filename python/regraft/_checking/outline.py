"""A model's graph without its large weights, and walks over it."""

from __future__ import annotations

import contextlib
import copy
import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from .tool import Tool

# A larger file is first copied with external weights, which keeps them out of Python's memory.
_LARGEST_READ = 64 << 20
# In `Outline.readers`, the position at which a node reads what its bodies give.
BODY_RESULT = -1


def attribute(node: onnx.NodeProto, name: str, default: Any = None) -> Any:
    found = (a for a in node.attribute if a.name == name and not a.ref_attr_name)
    return next(map(onnx.helper.get_attribute_value, found), default)


def bodies(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [a.g for a in node.attribute if a.type == onnx.AttributeProto.GRAPH]


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """These nodes and those of their bodies."""
    for node in nodes:
        yield node
        for body in bodies(node):
            yield from all_nodes(body.node)


def _constant_tensor(node: onnx.NodeProto) -> onnx.TensorProto | None:
    value = attribute(node, node.attribute[0].name) if node.attribute else None
    if isinstance(value, int):
        return onnx.helper.make_tensor("", onnx.TensorProto.INT64, [], [value])
    return value if isinstance(value, onnx.TensorProto) else None


class Outline:
    """The maps cover bodies and calls of functions. Sibling bodies may reuse a name, so they serve
    for guesses and bounds, never for proofs."""

    def __init__(self, model: Any, tool: Tool, scratch: str) -> None:
        self.tool, self.scratch = tool, scratch
        is_path = isinstance(model, str | os.PathLike)
        is_onnx = is_path and os.fspath(model).lower().endswith((".onnx", ".pb"))
        self.proto = onnx.ModelProto()
        with contextlib.suppress(OSError, DecodeError):  # converting says what is wrong
            if is_onnx and os.path.getsize(model) <= _LARGEST_READ:
                self.proto = onnx.load(model, format="protobuf", load_external_data=False)
        source = model
        if not self.proto.HasField("graph"):
            source = self.spare_path()
            tool.convert(model, source)
            self.proto = onnx.load(source, load_external_data=False)
        self.path: str = os.fspath(model if is_onnx else source)
        self.weights_folder: str = os.path.dirname(os.path.abspath(source))
        self.is_edited = False
        """If so, `path` does not hold this graph."""
        self._analyse()

    def _analyse(self) -> None:
        flat = self.proto
        if flat.functions:
            with contextlib.suppress(RuntimeError, onnx.checker.ValidationError):
                flat = onnx.inliner.inline_local_functions(flat)
        self.inputs = {value.name: value for value in flat.graph.input}
        self.outputs = [value.name for value in flat.graph.output]
        self.nodes = list(all_nodes(flat.graph.node))
        self.constants = {tensor.name: tensor for tensor in flat.graph.initializer}
        self.producers: dict[str, onnx.NodeProto] = {}
        self.readers: dict[str, list[tuple[onnx.NodeProto, int]]] = defaultdict(list)
        for node in self.nodes:
            self._index(node)

    def _index(self, node: onnx.NodeProto) -> None:
        self.producers.update((name, node) for name in node.output if name)
        for position, name in enumerate(node.input):
            if name:
                self.readers[name].append((node, position))
        if node.op_type == "Constant" and (tensor := _constant_tensor(node)):
            self.constants[node.output[0]] = tensor
        for body in bodies(node):
            self.constants.update((tensor.name, tensor) for tensor in body.initializer)
            for value in body.output:
                self.readers[value.name].append((node, BODY_RESULT))

    def with_branches(self, conditions: Mapping[str, Any]) -> Outline:
        """With each If of the main graph replaced by the branch that its condition picks."""
        result = copy.copy(self)
        result.proto, result.is_edited = copy.deepcopy(self.proto), True
        graph = result.proto.graph
        del graph.node[:]
        for node in self.proto.graph.node:
            if node.op_type != "If":
                graph.node.append(node)
                continue
            branch = attribute(node, "then_branch" if conditions[node.input[0]] else "else_branch")
            graph.initializer.extend(branch.initializer)
            graph.node.extend(branch.node)
            for inner, outer in zip(branch.output, node.output, strict=True):
                if inner.name != outer:
                    graph.node.append(onnx.helper.make_node("Identity", [inner.name], [outer]))
        result._analyse()
        return result

    def spare_path(self) -> str:
        return os.path.join(tempfile.mkdtemp(dir=self.scratch), "model.onnx")

    def computed(self) -> list[str]:
        """The values that the main graph's own nodes compute, in its order."""
        nodes = (node for node in self.proto.graph.node if node.op_type != "Constant")
        return [name for node in nodes for name in node.output if name]

    def weight(self, name: str) -> onnx.TensorProto | None:
        """The constant that the value is, but for its type."""
        for _ in range(4):
            node = self.producers.get(name)
            if node and node.op_type in ("Identity", "Cast", "CastLike", "DequantizeLinear"):
                name = node.input[0]
        return self.constants.get(name)

    def integers(self, name: str, most: int = 1024) -> list[int]:
        """The elements of a small constant of integers; otherwise none."""
        tensor = self.weight(name)
        if (
            tensor is None
            or tensor.data_type not in (onnx.TensorProto.INT32, onnx.TensorProto.INT64)
            or tensor.data_location == onnx.TensorProto.EXTERNAL
            or math.prod(tensor.dims) > most
        ):
            return []
        return [int(number) for number in onnx.numpy_helper.to_array(tensor).flat]

    def downstream(self, sources: Iterable[str]) -> set[str]:
        """The sources, and the values that depend on their elements."""
        found = set(sources)
        pending = list(found)
        while pending:
            for node, _ in self.readers.get(pending.pop(), ()):
                if node.op_type not in ("Shape", "Size"):
                    fresh = [name for name in node.output if name and name not in found]
                    found.update(fresh)
                    pending += fresh
        return found

    def upstream(self, results: Iterable[str]) -> set[str]:
        """The results, and the values that they are computed from."""
        found = set(results)
        pending = list(found)
        while pending:
            if node := self.producers.get(pending.pop()):
                given = [value.name for body in bodies(node) for value in body.output]
                fresh = {*node.input, *given} - found
                found |= fresh
                pending += fresh
        return found
