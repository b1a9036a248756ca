"""Runs generated graphs, and edits them in the ways that several files here need."""

import contextlib
import resource

import numpy as np
import onnx
from onnx import helper

from generated.feeds import all_feeds
from harness import all_nodes, session

SPARE_BYTES = 128 << 20


@contextlib.contextmanager
def bounded_memory():
    """A mutated size can ask for gigabytes, and that should fail at once."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    with open("/proc/self/statm", "rb", buffering=0) as sizes:
        mapped = int(sizes.read(64).split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


@bounded_memory()
def run(model, feeds, optimizing=False, **settings):
    """For each feed, the outputs by name, or the exception with which ONNX Runtime refused."""
    try:
        runner = session(model, optimizing, **settings)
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


def keep(items, wanted):
    kept = [copy(item) for item in items if wanted(item)]
    del items[:]
    items.extend(kept)


def prune(model):
    """Drops the nodes that no output needs, and returns the names that are still read."""
    graph = model.graph
    live = {value.name for value in graph.output}
    for node in reversed(graph.node):
        if live.intersection(node.output):
            live.update(
                n for inner in all_nodes(onnx.GraphProto(node=[node])) for n in inner.input if n
            )
    keep(graph.node, lambda node: live.intersection(node.output))
    return live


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
