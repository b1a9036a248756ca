"""Takes an onnx_ir.Model to the library and back, without copying the main graph's weights.

The library reads them where they are: in an array, a torch tensor or a mapped file. Those that it
leaves as they are stay shared between the argument and the result.
"""

from __future__ import annotations

import copy
import mmap
import os
from typing import Any

import numpy as np
import onnx_ir as ir

from . import _proto
from .errors import ArgumentError


def _is_lent(tensor: Any) -> bool:
    if tensor is None or tensor.dtype == ir.DataType.STRING:
        return False
    return isinstance(tensor, ir.ExternalTensor) or tensor.nbytes >= _proto.LEAST_SPAN


def _bytes_of(tensor: Any, files: dict[str, memoryview]) -> Any:
    """A file is mapped once, where its tensors would each map it and hold a descriptor."""
    if isinstance(tensor, ir.ExternalTensor) and tensor.valid() and tensor.size > 0:
        if tensor.path not in files:
            copy.copy(tensor).numpy()  # refuses a path that leaves the model's folder
            with open(tensor.path, "rb") as file:
                files[tensor.path] = memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
        return files[tensor.path][tensor.offset or 0 :][: tensor.nbytes]
    if tensor.dtype.bitwidth < 8:  # its array is unpacked
        return tensor.tobytes()
    return np.ascontiguousarray(tensor.numpy()).reshape(-1).view(np.uint8)


def _stand_in(value: ir.Value, index: int) -> ir.Value:
    """The initializer with a tensor that names a span."""
    tensor: Any = value.const_value
    twin = copy.copy(value)
    twin.const_value = ir.ExternalTensor(
        f"{_proto.SPAN_PREFIX}{index}",
        None,
        None,
        tensor.dtype,
        shape=tensor.shape,
        name=value.name or "",
        doc_string=tensor.doc_string,
        metadata_props=tensor.metadata_props,
    )
    return twin


def _inner_folder(model: ir.Model) -> str:
    """Where the library finds the external tensors of bodies and attributes, which are not lent."""
    tensors: list[Any] = []
    for root in (model.graph, *model.functions.values()):
        for node in ir.traversal.RecursiveGraphIterator(root):
            for attribute in node.attributes.values():
                held = (
                    attribute.value
                    if isinstance(attribute.value, tuple | list)
                    else [attribute.value]
                )
                for item in held:
                    if isinstance(item, ir.Graph):
                        tensors += (value.const_value for value in item.initializers.values())
                    else:
                        tensors.append(item)
    folders = {os.fspath(t.base_dir) for t in tensors if isinstance(t, ir.ExternalTensor)}
    if len(folders) > 1:
        raise ArgumentError(f"the external tensors of nodes lie in several folders: {folders}")
    return folders.pop() if folders else "."


def encoded(
    model: ir.Model, spans: list[Any], tensors: list[Any]
) -> tuple[bytes | memoryview, str]:
    """The encoding and the folder of its external data. Fills `spans`, and `tensors` alike."""
    graph, initializers = model.graph, []
    files: dict[str, memoryview] = {}
    for value in graph.initializers.values():
        if _is_lent(value.const_value):
            initializers.append(_stand_in(value, len(spans)))
            spans.append(_bytes_of(value.const_value, files))
            tensors.append(value.const_value)
        else:
            initializers.append(value)
    light: Any = copy.copy(model)
    light.graph = ir.GraphView(
        graph.inputs,
        graph.outputs,
        nodes=graph,
        initializers=initializers,
        doc_string=graph.doc_string,
        opset_imports=graph.opset_imports,
        name=graph.name,
        metadata_props=graph.metadata_props,
    )
    return _proto.encoded(ir.serde.serialize_model(light), spans), _inner_folder(model)


def decoded(encoding: bytes, weights: _proto.Weights, tensors: list[Any]) -> ir.Model:
    proto, initializers, others = _proto.parsed(encoding)
    for tensor in others:
        tensor.raw_data = bytes(weights.view(weights.take_place(tensor)))
    shared: dict[str, Any] = {}
    for tensor in initializers:
        place, dtype = weights.take_place(tensor), ir.DataType(tensor.data_type)
        old = tensors[place] if isinstance(place, int) and place < len(tensors) else None
        if old is not None and (old.name, old.dtype, old.shape.numpy()) == (
            tensor.name,
            dtype,
            tuple(tensor.dims),
        ):
            shared[tensor.name] = old
        elif dtype.bitwidth < 8:
            tensor.raw_data = bytes(weights.view(place))
        else:
            shared[tensor.name] = ir.Tensor(
                np.frombuffer(weights.view(place), dtype.numpy()).reshape(tensor.dims),
                dtype,
                name=tensor.name,
                doc_string=tensor.doc_string or None,
                metadata_props={entry.key: entry.value for entry in tensor.metadata_props},
            )
    model = ir.serde.deserialize_model(proto)
    for name, tensor in shared.items():
        model.graph.initializers[name].const_value = tensor
    return model
