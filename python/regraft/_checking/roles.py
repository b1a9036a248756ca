"""What each input is for, as far as its readers and the names that exporters share tell."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import onnx

from .outline import Outline, attribute

Kind = Literal["data", "mask", "positions", "lengths", "last", "size"]

# Ops whose result holds elements of their first operand.
_MOVES = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand"}
_MOVES |= {"Tile", "Slice", "Split", "Gather", "GatherND", "GatherElements", "Pad"}
# Ops whose result has the axes of their operand.
_KEEPS_AXES = {"Identity", "Cast", "QuantizeLinear", "DequantizeLinear", "Add", "Sub", "Mul", "Div"}
# By op, the positions of operands that set the size of the result.
_SIZE_OPERANDS = {"Range": (0, 1, 2), "ConstantOfShape": (0,), "Expand": (1,), "Tile": (1,)}
_SIZE_OPERANDS |= {"Reshape": (1,), "Resize": (2, 3), "Upsample": (1,), "TopK": (1,), "Loop": (0,)}
_CACHE_OPERANDS = {"Attention": (4, 5), "GroupQueryAttention": (3, 4), "MultiHeadAttention": (6, 7)}
_OPERAND_KINDS: dict[tuple[str, int], Kind] = {
    ("LSTM", 4): "lengths",
    ("GRU", 4): "lengths",
    ("RNN", 4): "lengths",
    ("ReverseSequence", 1): "lengths",
    ("GroupQueryAttention", 5): "last",
    ("GroupQueryAttention", 6): "lengths",
}
_NAMED_KINDS: list[tuple[str, Kind]] = [
    (r"mask", "mask"),
    (r"(^|_)pos(itions?)?(_?ids?)?$", "positions"),
    (r"(^|_)(seq)?len(gth)?s?$", "lengths"),
]


@dataclass
class Role:
    dtype: np.dtype[Any]
    dims: list[int | str | None] | None
    is_sequence: bool
    kind: Kind = "data"
    bound: int | None = None
    """An index must stay below it."""
    choices: list[int] = field(default_factory=list)
    """The numbers that the graph tests it for."""
    required: dict[int, int] = field(default_factory=dict)
    """By axis, the size that a weight demands."""
    growing_axis: int | None = None
    """The axis of a cache, to which the graph appends."""


def tensor_type(value: onnx.ValueInfoProto) -> Any:
    """That of the value or of its items. Its `elem_type` is 0 if there is none."""
    declared = value.type
    while (holder := declared.WhichOneof("value")) in ("sequence_type", "optional_type"):
        declared = getattr(declared, holder).elem_type
    return declared.tensor_type


def declared_dims(value: onnx.ValueInfoProto) -> list[int | str | None] | None:
    tensor = tensor_type(value)
    if not tensor.HasField("shape"):
        return None
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else (dim.dim_param if dim.dim_param not in ("", "?", "None", "-1") else None)
        for dim in tensor.shape.dim
    ]


def _element_readers(outline: Outline, name: str) -> Iterator[tuple[onnx.NodeProto, int, int]]:
    """Each node that meets the input's elements, at which operand, and what was added to them."""
    pending, seen = [(name, 0)], {name}
    while pending:
        value, offset = pending.pop()
        for node, position in outline.readers.get(value, ()):
            yield node, position, offset
            op, added = node.op_type, []
            if op == "Add":
                added = outline.integers(node.input[1 - position])
            passes = (op in _MOVES and position == 0) or (op == "Where" and position > 0)
            if passes or added or op == "Concat":
                fresh = [result for result in node.output if result not in seen]
                seen.update(fresh)
                pending += [(result, offset + max(added, default=0)) for result in fresh]


def _index_bound(outline: Outline, node: onnx.NodeProto, position: int) -> int | None:
    op, axis = node.op_type, attribute(node, "gather_axis", attribute(node, "axis", 0))
    if op == "OneHot" and position == 0:
        return next(iter(outline.integers(node.input[1])), 2)
    if op == "EmbedLayerNormalization" and position < 2:
        table = outline.weight(node.input[position + 2])
    elif op.startswith(("Gather", "Scatter")) and position == 1:
        table = outline.weight(node.input[0])
    else:
        return None
    return int(table.dims[axis]) if table and -len(table.dims) <= axis < len(table.dims) else 2


def _read_integers(outline: Outline, name: str, role: Role) -> None:
    bounds, is_condition = [], role.dtype.kind == "b"
    for node, position, offset in _element_readers(outline, name):
        op = node.op_type
        if bound := _index_bound(outline, node, position):
            bounds.append(max(1, bound - offset))
        elif op == "Equal":
            role.choices += [n - offset for n in outline.integers(node.input[1 - position])]
        elif (
            op in ("Less", "Greater", "LessOrEqual", "GreaterOrEqual") and len(role.dims or ()) == 1
        ):
            other = outline.producers.get(node.input[1 - position])
            while other and other.op_type in _MOVES:
                other = outline.producers.get(other.input[0])
            if other and other.op_type == "Range":
                role.kind = "lengths"
        is_condition |= op == "Cast" and attribute(node, "to") == onnx.TensorProto.BOOL
        role.kind = _OPERAND_KINDS.get((op, position), role.kind)
    role.bound = min(bounds, default=None)
    is_condition |= bool(role.choices) and set(role.choices) <= {0, 1}
    if role.kind == "data" and is_condition and not bounds and len(role.dims or ()) >= 2:
        role.kind = "mask"


def _read_axes(outline: Outline, name: str, role: Role) -> None:
    rank = len(role.dims or ())
    pending, seen = [(name, list(range(rank)))], {name}
    while pending and rank:
        value, axes = pending.pop()
        for node, position in outline.readers.get(value, ()):
            op, operands = node.op_type, node.input
            weight = outline.weight(operands[1]) if position == 0 and len(operands) > 1 else None
            if op == "Conv" and weight and len(weight.dims) == rank:
                role.required[axes[1]] = weight.dims[1] * attribute(node, "group", 1)
            elif op == "MatMul" and weight and len(weight.dims) == 2:
                role.required[axes[-1]] = weight.dims[0]
            elif op == "Gemm" and weight and len(weight.dims) == 2:
                role.required[axes[-1 + attribute(node, "transA", 0)]] = weight.dims[
                    attribute(node, "transB", 0)
                ]
            elif op == "Concat" and position == 0 and rank >= 3 and not weight:
                role.growing_axis = axes[attribute(node, "axis", 1) % rank]
            elif position in _CACHE_OPERANDS.get(op, ()) and rank >= 4:
                role.growing_axis = axes[-2]
            elif node.output and node.output[0] not in seen:
                order = attribute(node, "perm", range(rank)[::-1])
                if op == "Transpose" and len(order) == rank:
                    pending.append((node.output[0], [axes[axis] for axis in order]))
                elif op in _KEEPS_AXES and position == 0 and (weight or len(operands) == 1):
                    pending.append((node.output[0], axes))
                seen.add(node.output[0])


def _sets_sizes(outline: Outline, name: str) -> bool:
    return any(
        position in _SIZE_OPERANDS.get(node.op_type, ())
        for value in outline.downstream([name])
        for node, position in outline.readers.get(value, ())
    )


def role_of(outline: Outline, name: str) -> Role | None:
    """None for an input that holds no tensors of a known dtype."""
    value = outline.inputs[name]
    if not (code := tensor_type(value).elem_type):
        return None
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    if code == onnx.TensorProto.BFLOAT16:  # see Runner
        dtype = np.dtype(np.float32)
    held = (
        value.type.optional_type.elem_type if value.type.HasField("optional_type") else value.type
    )
    role = Role(dtype, declared_dims(value), held.HasField("sequence_type"))
    for pattern, kind in _NAMED_KINDS:
        if re.search(pattern, name.lower()) and (dtype.kind in "iu" or kind == "mask"):
            role.kind = kind if role.dims or kind != "mask" else "data"
    if dtype.kind in "biu":
        _read_integers(outline, name, role)
    _read_axes(outline, name, role)
    is_plain = role.kind == "data" and not role.bound and dtype.kind in "iuf"
    if is_plain and len(role.dims or ()) <= 1 and _sets_sizes(outline, name):
        role.kind = "size"
    return role
