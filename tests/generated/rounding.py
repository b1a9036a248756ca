"""Tells a wrong result from one that differs only because rounding did.

A Floor, a comparison or a division by almost nothing turns a last bit into any difference at all.
So when results differ, the original is run again with noise on every float, and an element is
excused if the noise alone moves it about as far.
"""

import numpy as np
import onnx
import onnx.inliner
from onnx import TensorProto, helper, numpy_helper

from generated.running import all_graphs, copy, ran, run

# Relative noise, and an absolute noise that gives a zero either sign.
NOISE = {
    TensorProto.FLOAT: (1e-6, 1e-30),
    TensorProto.DOUBLE: (1e-6, 1e-30),
    TensorProto.FLOAT16: (2e-3, 2e-7),
}
NOISY_RUNS = 24


def noise_nodes(clean, name, dtype, pitch):
    """Nodes for `name = clean * (1 + a little) + almost nothing`.

    The noise is a rapid wave over the value and the input `phase`, since not every opset has
    random ops in ONNX Runtime.
    """
    nodes = []

    def op(op, *operands, **attributes):
        nodes.append(helper.make_node(op, operands, [f"{name}/{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def number(value):
        return op("Constant", value=numpy_helper.from_array(np.float32(value)))

    relative, absolute = NOISE[dtype]
    bounded = op("Tanh", op("Mul", op("Cast", clean, to=TensorProto.FLOAT), number(0.01)))
    wave = op("Sin", op("Mul", op("Add", op("Mul", bounded, number(1e3)), "phase"), number(pitch)))
    scale = op("Cast", op("Add", op("Mul", wave, number(relative)), number(1)), to=dtype)
    op("Add", op("Mul", clean, scale), op("Cast", op("Mul", wave, number(absolute)), to=dtype))
    nodes[-1].output[0] = name
    return nodes


def with_noise(model):
    noisy = onnx.inliner.inline_local_functions(model) if model.functions else model
    noisy = onnx.shape_inference.infer_shapes(noisy)
    for graph in reversed(list(all_graphs(noisy.graph))):
        dtypes = {v.name: v.type.tensor_type.elem_type for v in [*graph.value_info, *graph.output]}
        nodes = []
        for node in map(copy, graph.node):
            nodes.append(node)
            for place, name in enumerate(node.output):
                if dtypes.get(name) in NOISE and node.op_type != "Constant":
                    node.output[place] = f"{name}/clean"
                    nodes += noise_nodes(node.output[place], name, dtypes[name], 1 + len(nodes))
        del graph.node[:]
        graph.node.extend(nodes)
    noisy.graph.input.append(helper.make_tensor_value_info("phase", TensorProto.FLOAT, []))
    return noisy


def shaken(rng, array):
    if array.dtype.kind != "f":
        return array
    relative, _ = NOISE[helper.np_dtype_to_tensor_dtype(array.dtype)]
    return np.asarray(array * rng.uniform(1 - relative, 1 + relative, array.shape), array.dtype)


def distance(a, b):
    """Elementwise, with like NaNs and infinities equal and unlike ones infinitely far apart."""
    if a.dtype.kind != "f":
        return np.where(a == b, 0, np.inf)
    gap = np.abs(a.astype(float) - b.astype(float))
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.where(np.isnan(gap), np.inf, gap))


def beyond_tolerance(actual, expected, tolerance):
    size = np.abs(np.nan_to_num(expected, posinf=0, neginf=0)) if expected.dtype.kind == "f" else 0
    return distance(actual, expected) > tolerance * (0.1 + np.asarray(size, float))


def noise_explains(model, feed, name, actual, expected, tolerance):
    rng = np.random.default_rng(0)
    feeds = [{key: shaken(rng, array) for key, array in feed.items()} for _ in range(NOISY_RUNS)]
    results = run(
        with_noise(model), [f | {"phase": np.array(100 * rng.random(), np.float32)} for f in feeds]
    )
    if not any(map(ran, results)):
        return False
    if not all(ran(result) and result[name].shape == expected.shape for result in results):
        return True
    if actual.shape != expected.shape:
        return False
    spread = np.max([distance(result[name], expected) for result in results], axis=0)
    unexplained = distance(actual, expected) > 10 * spread
    return not np.any(unexplained & beyond_tolerance(actual, expected, tolerance))
