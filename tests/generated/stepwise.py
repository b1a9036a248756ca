"""Runs a model one node at a time, through branches, loops and functions.

ONNX Runtime computes each node, and the caller decides what else a value carries. Here every
float16 is rounded, whereas a whole session hands on floats between float16 ops.
"""

import functools
from collections import ChainMap
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from generated.running import bounded_memory, copy
from harness import all_nodes, session

MOST_ITERATIONS = 1000
UNDEFINED = "undefined: "  # starts the causes of a call that has no meaning
# Without these shapes, ONNX Runtime cannot expand the op's function.
SHAPED = {("CausalConvWithState", f"operand {place}") for place in range(2)}


class Stuck(Exception):
    """ONNX Runtime refuses a node."""


@dataclass(frozen=True)
class Value:
    data: object  # an array, a list of arrays, or None for an omitted operand
    causes: frozenset = frozenset()  # see causes.py
    wide: object = None  # see rounding.py
    is_strict: bool = True  # likewise


def is_float(data):
    return isinstance(data, np.ndarray) and data.dtype.kind == "f"


def unpacked(data):
    """Integers of less than a byte cannot be fed, but bytes can hold them."""
    is_packed = data is not None and data.dtype.name in ("int2", "uint2", "int4", "uint4")
    return data.astype(np.int8) if is_packed else data


def type_key(data, with_shape):
    if isinstance(data, list):
        return (data[0].dtype if data else np.dtype(np.float32), True, None)
    return None if data is None else (data.dtype, False, data.shape if with_shape else None)


def typed(name, dtype, is_sequence, shape):
    make = helper.make_tensor_sequence_value_info if is_sequence else helper.make_tensor_value_info
    return make(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


@functools.lru_cache(2048)
def kernel(node_bytes, opsets, inputs):
    """A session for one node, or None if there is no kernel for these types."""
    node = onnx.NodeProto.FromString(node_bytes)
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    graph = helper.make_graph([node], "g", [typed(name, *key) for name, key in inputs], outputs)
    imports = [helper.make_opsetid(*opset) for opset in opsets]
    try:
        return session(helper.make_model(graph, opset_imports=imports, ir_version=10))
    except Exception:
        return None


class Call:
    """A node apart from its graph. What its bodies read from outside follows its operands."""

    def __init__(self, node, opsets, captured):
        self.node, self.op, self.opsets = node, node.op_type, opsets
        operands = [name and f"operand {place}" for place, name in enumerate(node.input)]
        results = [name and f"result {place}" for place, name in enumerate(node.output)]
        self.names = operands + captured
        self.bytes = onnx.NodeProto(
            op_type=self.op,
            domain=node.domain,
            attribute=node.attribute,
            input=operands,
            output=results,
        ).SerializeToString()

    @property
    def opset(self):
        return dict(self.opsets)[""]

    @property
    def attributes(self):
        return {a.name: helper.get_attribute_value(a) for a in self.node.attribute}

    def __call__(self, operands):
        if self.op == "DequantizeLinear":
            operands = map(unpacked, operands)
        feed = {name: data for name, data in zip(self.names, operands, strict=True) if name}
        try:
            inputs = tuple(
                (name, type_key(data, (self.op, name) in SHAPED)) for name, data in feed.items()
            )
            return kernel(self.bytes, self.opsets, inputs).run(None, feed)
        except Exception as error:
            raise Stuck(f"{self.op}: {error}") from None


def opsets_of(holder):
    return tuple(sorted((opset.domain, opset.version) for opset in holder.opset_import))


def with_attributes(function, call):
    """The function's nodes, with the attributes of this call in the place of references."""
    given = {a.name: a for a in [*function.attribute_proto, *call.attribute]}
    body = copy(function)
    for node in all_nodes(body):
        for attribute in [a for a in node.attribute if a.ref_attr_name]:
            if attribute.ref_attr_name in given:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            else:
                node.attribute.remove(attribute)
    return body.node


def decided_by(conditions, values):
    causes = frozenset().union(*(condition.causes for condition in conditions))
    return [replace(value, causes=value.causes | causes) for value in values]


def run_together(values):
    """A body computes all its results or none, so a call without a meaning concerns them all."""
    undefined = {cause for value in values for cause in value.causes if cause.startswith(UNDEFINED)}
    return decided_by([Value(None, frozenset(undefined))], values)


def stacked(values):
    if len({value.data.shape for value in values}) != 1:
        raise Stuck("Loop: the iterations give no one shape to stack")
    return Value(
        np.stack([value.data for value in values]),
        frozenset().union(*(value.causes for value in values)),
        np.stack([value.data if value.wide is None else value.wide for value in values]),
        all(value.is_strict for value in values),
    )


class Walk:
    """`apply(call, operands)` gives the Values of a node's results."""

    def __init__(self, model, apply):
        self.apply = apply
        self.functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    def graph(self, graph, scope, opsets, arguments):
        stored = {t.name: Value(numpy_helper.to_array(t)) for t in graph.initializer}
        scope = scope.new_child(stored | arguments)
        self.nodes(graph.node, scope, opsets)
        return [scope[value.name] for value in graph.output]

    def nodes(self, nodes, scope, opsets):
        for node in nodes:
            operands = [scope.get(name, Value(None)) for name in node.input]
            scope.update(self.node(node, operands, scope, opsets))

    def node(self, node, operands, scope, opsets):
        """Pairs of a name and a value."""
        bodies = {a.name: a.g for a in node.attribute if a.HasField("g")}
        if function := self.functions.get((node.domain, node.op_type, node.overload)):
            inner = ChainMap(dict(zip(function.input, operands, strict=False)))
            self.nodes(with_attributes(function, node), inner, opsets_of(function))
            results = [inner[name] for name in function.output]
        elif node.op_type == "If":
            branch = bodies["then_branch" if operands[0].data.item() else "else_branch"]
            results = decided_by(operands, self.graph(branch, scope, opsets, {}))
        elif node.op_type == "Loop":
            results = run_together(self.loop(bodies["body"], operands, scope, opsets))
        else:
            read = {n for body in bodies.values() for inner in all_nodes(body) for n in inner.input}
            captured = sorted(name for name in read if name in scope)
            call = Call(node, opsets, captured)
            results = self.apply(call, operands + [scope[name] for name in captured])
            return zip(filter(None, node.output), results, strict=True)
        return [pair for pair in zip(node.output, results, strict=False) if pair[0]]

    def loop(self, body, operands, scope, opsets):
        count, go, *carried = operands
        go = Value(np.array(True)) if go.data is None else go
        deciding, stacks = [count, go], [[] for _ in body.output[1 + len(carried) :]]
        for turn in range(MOST_ITERATIONS):
            if not go.data.item() or (count.data is not None and turn >= count.data.item()):
                return decided_by(deciding, carried + [stacked(stack) for stack in stacks])
            arguments = zip(body.input, [Value(np.array(turn)), go, *carried], strict=True)
            go, *results = self.graph(body, scope, opsets, {v.name: a for v, a in arguments})
            for stack, value in zip(stacks, results[len(carried) :], strict=True):
                stack.append(value)
            carried = results[: len(carried)]
            deciding.append(go)
        raise Stuck("Loop: too many iterations")


@bounded_memory()
def run_stepwise(model, feed, apply):
    """The outputs' Values by name, or None if ONNX Runtime refuses a node."""
    arguments = {name: Value(array) for name, array in feed.items()}
    try:
        results = Walk(model, apply).graph(model.graph, ChainMap(), opsets_of(model), arguments)
    except Stuck:
        return None
    return {v.name: result for v, result in zip(model.graph.output, results, strict=True)}
