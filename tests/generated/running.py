"""The inputs that every generated graph is run on, and running it.

An input depends only on the scenario and on its own name and type, so a graph can be cut down
without changing what its remaining nodes see.
"""

import contextlib
import functools
import resource
import zlib
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from harness import all_nodes, session

# Each scenario: the sizes that dynamic dims take, and the kind of values.
SCENARIOS = [
    ((2, 3, 4, 5), "plain"),
    ((4, 6, 2, 3), "special"),
    ((1, 1, 1, 1), "plain"),
    ((1, 2, 3, 1), "round"),
    ((0, 3, 0, 2), "plain"),
    ((2, 0, 1, 0), "round"),
]
DIM_NAMES = "NMKL"
SPARE_BYTES = 128 << 20
SPECIAL_FLOATS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 30.0, -120.0]
SPECIAL_INTEGERS = [-129, -3, -1, 0, 1, 2, 5, 128, 300]


def dtype_of(value):
    return helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)


def dim_size(dim, place, sizes):
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    name = dim.dim_param or place
    return sizes[
        DIM_NAMES.index(name) if name in list(DIM_NAMES) else zlib.crc32(name.encode()) % 4
    ]


def feed(value, scenario):
    sizes, kind = SCENARIOS[scenario]
    dims = enumerate(value.type.tensor_type.shape.dim)
    shape = [dim_size(dim, f"{value.name}{axis}", sizes) for axis, dim in dims]
    return draw(zlib.crc32(value.name.encode()) + scenario, dtype_of(value), tuple(shape), kind)


@functools.lru_cache(256)
def draw(seed, dtype, shape, kind):
    rng = np.random.default_rng(seed)
    if dtype.kind == "b":
        return np.asarray((rng.random(shape) < 0.5) if shape else seed % 2 == 0)
    if dtype.kind != "f":
        choices = {"plain": [1, 2, 3], "round": [-1, 0, 1], "special": SPECIAL_INTEGERS}[kind]
        return np.asarray(rng.choice(choices, shape)).astype(dtype)
    values = rng.normal(0, 2, shape)
    if kind == "round":
        values = np.round(values * 2) / 2
    if kind == "special":
        values = np.where(rng.random(shape) < 0.2, rng.choice(SPECIAL_FLOATS, shape), values)
    return np.asarray(values, dtype)


def all_feeds(model):
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in stored]
    return [{v.name: feed(v, scenario) for v in inputs} for scenario in range(len(SCENARIOS))]


@contextlib.contextmanager
def bounded_memory():
    """A mutated size can ask for gigabytes, and that should fail at once."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


@bounded_memory()
def run(model, feeds):
    """For each feed, the outputs by name, or the exception with which ONNX Runtime refused."""
    try:
        runner = session(model)
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
        return [error] * len(feeds)
    names = [value.name for value in model.graph.output]
    results = []
    for inputs in feeds:
        try:
            results.append(dict(zip(names, runner.run(names, inputs), strict=True)))
        except Exception as error:
            results.append(error)
    return results


def ran(result):
    return isinstance(result, dict)


def copy(message):
    twin = type(message)()
    twin.CopyFrom(message)
    return twin


def all_graphs(graph):
    yield graph
    for node in all_nodes(graph):
        yield from (a.g for a in node.attribute if a.type == onnx.AttributeProto.GRAPH)


def prefixed(graph, prefix):
    whole = copy(graph)
    for inner in all_graphs(whole):
        for value in [*inner.input, *inner.output, *inner.initializer]:
            value.name = prefix + value.name
        for names in [names for node in inner.node for names in (node.input, node.output)]:
            names[:] = [name and prefix + name for name in names]
    return whole


def produced(graph):
    return [name for node in graph.node for name in node.output if name]


def opset_of(model):
    return next(opset.version for opset in model.opset_import if opset.domain == "")


def declare(name, arrays):
    """A declaration with the dtype and rank of the arrays, or None if they differ in those."""
    if not all(isinstance(array, np.ndarray) and array.ndim == arrays[0].ndim for array in arrays):
        return None
    code = helper.np_dtype_to_tensor_dtype(arrays[0].dtype)
    return helper.make_tensor_value_info(name, code, [None] * arrays[0].ndim)


def set_outputs(model, names):
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names))


def is_valid(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError):
        return False
    return True


def complete(model):
    """Declares the outputs as a run shows them. False if the model is invalid or never runs."""
    names = [value.name for value in model.graph.output]
    set_outputs(model, names)
    results = list(filter(ran, run(model, all_feeds(model))))
    if not results:
        return False
    declared = [declare(name, [result[name] for result in results]) for name in results[0]]
    del model.graph.output[:]
    model.graph.output.extend(value for value in declared if value is not None)
    return len(model.graph.output) > 0 and is_valid(model)
