"""A graph under construction, which knows what each of its values holds in every scenario.

A step proposes a few nodes, and ONNX Runtime is asked whether they run. So steps need no shape
rules of their own, and the generator shares no mistake with the inference that it tests.
"""

import functools
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from generated.feeds import DIM_NAMES, SCENARIOS, all_feeds, feed
from generated.running import copy, opset_of, produced, ran, run, set_outputs
from harness import all_nodes

LARGEST_GROWN, LARGEST_GIVEN = 20_000, 500_000  # elements of a value
NOTABLE = [0, 0, 1, 1, -1, 2, 0.5, 3, 6, -2, 1e-9, 1.000009, -0.0]


class Unfit(Exception):
    """The graph or the opset has nothing for this step to work on."""


@dataclass
class Value:
    name: str
    arrays: dict  # by scenario, for those in which the graph runs

    @functools.cached_property
    def sample(self):
        return next(iter(self.arrays.values()))

    @functools.cached_property
    def dtype(self):
        return self.sample.dtype

    @functools.cached_property
    def rank(self):
        """-1 if it varies, which keeps steps away from the value."""
        is_fixed = all(array.ndim == self.sample.ndim for array in self.arrays.values())
        return self.sample.ndim if is_fixed else -1

    @functools.cached_property
    def dims(self):
        """None for each dim that varies."""
        sizes = zip(*(array.shape for array in self.arrays.values()), strict=False)
        return [size[0] if len(set(size)) == 1 else None for size in sizes]


def rescaled(rng, array):
    """The floats, with all, each or one of them moved by orders of magnitude."""
    reach = 4 if array.dtype == np.float16 else rng.choice([4, 9, 9, 30])
    powers = np.reshape([rng.uniform(-reach, reach) for _ in range(array.size)], array.shape)
    if array.size and (kind := rng.randrange(3)):
        one = np.arange(array.size).reshape(array.shape) == rng.randrange(array.size)
        powers = powers.flat[0] if kind == 1 else powers * one
    largest = float(np.finfo(array.dtype).max)
    return np.asarray(np.clip(array * np.power(10.0, powers), -largest, largest), array.dtype)


@functools.cache
def signature(op, opset):
    """The names of an op's operands and attributes."""
    try:
        schema = onnx.defs.get_schema(op, opset)
    except onnx.defs.SchemaError:
        return None
    return [operand.name for operand in schema.inputs], set(schema.attributes)


class Draft:
    def __init__(self, rng, model):
        self.rng, self.model, self.opset = rng, model, opset_of(model)
        self.outputs = [value.name for value in model.graph.output]
        self.values, self.names = [], 0
        self.wildness = rng.choice([0, 0.3, 0.7])  # the share of weights that are rescaled
        self.scenarios = list(range(len(SCENARIOS)))
        self.piece = onnx.GraphProto()
        whole, feeds = copy(model), all_feeds(model)
        set_outputs(whole, produced(model.graph))
        results = run(whole, feeds) if model.graph.node else [{} for _ in feeds]
        known = [f | r if ran(r) else r for f, r in zip(feeds, results, strict=True)]
        if not self.accept(known, 1, LARGEST_GIVEN):
            raise Unfit

    def accept(self, results, least, largest):
        """Takes the values of a run, if it worked in enough of the scenarios."""
        working = {
            s: result for s, result in zip(self.scenarios, results, strict=True) if ran(result)
        }
        arrays = [array for result in working.values() for array in result.values()]
        if len(working) < least or any(getattr(a, "size", 0) > largest for a in arrays):
            return False
        self.scenarios = list(working)
        for name, array in working[self.scenarios[0]].items():
            if isinstance(array, np.ndarray):
                self.values.append(Value(name, {s: working[s][name] for s in working}))
        return True

    def attempt(self, step):
        self.piece, known = onnx.GraphProto(), len(self.values)
        try:
            step(self)
        except Unfit:
            self.piece.ClearField("node")
        # Most steps must keep every scenario running, or those with empty dims would soon be lost.
        least = len(self.scenarios) if self.chance(0.8) else min(2, len(self.scenarios))
        if self.piece.node and self.accept(self.run_piece(), least, LARGEST_GROWN):
            self.model.graph.MergeFrom(self.piece)
        else:
            del self.values[known:]

    def run_piece(self):
        read = {name for node in all_nodes(self.piece) for name in node.input}
        operands = [value for value in self.values if value.name in read]
        inputs = [helper.make_tensor_value_info(v.name, type_code(v.dtype), None) for v in operands]
        graph = helper.make_graph(self.piece.node, "piece", inputs, [], self.piece.initializer)
        trial = helper.make_model(graph, opset_imports=self.model.opset_import, ir_version=10)
        set_outputs(trial, produced(graph))
        return run(trial, [{v.name: v.arrays[s] for v in operands} for s in self.scenarios])

    def chance(self, probability):
        return self.rng.random() < probability

    def choose(self, *options):
        return self.rng.choice(options)

    def fresh_name(self):
        self.names += 1
        return f"v{self.names}"

    def pick(self, kinds="fiub", rank=0, where=lambda value: True):
        """A value of at least that rank, most often a recent one."""
        fit = [v for v in self.values if v.dtype.kind in kinds and v.rank >= rank and where(v)]
        if not fit:
            raise Unfit
        return fit[-1] if self.chance(0.55) else self.rng.choice(fit)

    def axis(self, rank):
        return self.rng.randrange(-rank if self.opset >= 11 else 0, rank)

    def axes(self, rank, most=2):
        chosen = self.rng.sample(range(rank), self.rng.randint(1, min(rank, most)))
        return [a - rank if self.opset >= 11 and self.chance(0.4) else a for a in chosen]

    def input(self, dtype, dims=None):
        if dims is None:
            sizes = [*DIM_NAMES, "N", None, 1, 2, 3, 4, 4, 6]
            dims = self.rng.choices(sizes, k=self.choose(0, 1, 2, 2, 3, 3, 3, 4, 4, 4))
        declared = helper.make_tensor_value_info(self.fresh_name(), type_code(dtype), dims)
        self.piece.input.append(declared)
        self.values.append(Value(declared.name, {s: feed(declared, s) for s in self.scenarios}))
        return self.values[-1]

    def weights(self, dtype, shape):
        """An array that is random, or filled with a number that rules look for."""
        size = int(np.prod(shape))
        if self.chance(0.5 if size == 1 else 0.15):
            return np.full(shape, self.rng.choice(NOTABLE)).astype(dtype)
        values = np.reshape([self.rng.gauss(0, 1.5) for _ in range(size)], shape)
        if np.dtype(dtype).kind != "f":
            return np.rint(values).astype(int).astype(dtype)
        values = values.astype(dtype)
        return rescaled(self.rng, values) if self.chance(self.wildness) else values

    def operand(self, operand):
        """The name of a value, or of a new constant."""
        if operand is None or isinstance(operand, str):
            return operand or ""
        if isinstance(operand, Value):
            return operand.name
        array = np.asarray(operand, np.int64 if isinstance(operand, int | list) else None)
        tensor = numpy_helper.from_array(array, self.fresh_name())
        if self.opset >= 9 and self.chance(0.3):
            self.piece.node.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
        else:
            self.piece.initializer.append(tensor)
        return tensor.name

    def op(self, op, *operands, outputs=1, **named):
        """Adds a node. What is named becomes an attribute or an operand, as the opset has it."""
        if not (known := signature(op, self.opset)):
            raise Unfit
        names, attributes = [self.operand(operand) for operand in operands], {}
        for key, value in named.items():
            if value is None:
                continue
            if key in known[1]:
                attributes[key] = value.item() if isinstance(value, np.generic) else value
            elif key in known[0]:
                names += [""] * (known[0].index(key) + 1 - len(names))
                names[known[0].index(key)] = self.operand(value)
            else:
                raise Unfit
        results = [self.fresh_name() for _ in range(outputs)]
        self.piece.node.append(helper.make_node(op, names, results, **attributes))
        return results[0] if outputs == 1 else results


def type_code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
