"""Inference and evaluation of the neural-network ops, against ONNX Runtime on random attributes.

Each call is made twice: on constants, which should fold, and on an input with symbolic dims, whose
inferred shape must then evaluate to the real one.
"""

import contextlib
import math
import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import assert_close, ops, optimize, parse, session

CALLS = 60


def normal(rng, *shape):
    return np.random.default_rng(rng.getrandbits(32)).normal(size=shape).astype(np.float32)


def draw(rng, count, least, most):
    return [rng.randint(least, most) for _ in range(count)]


def window(rng, rank, dilated=True):
    kernel = draw(rng, rank, 1, 3)
    attributes = {"kernel_shape": kernel, "strides": draw(rng, rank, 1, 3)}
    if dilated and rng.random() < 0.3:
        attributes["dilations"] = draw(rng, rank, 1, 2)
    if rng.random() < 0.3:
        return attributes | {"auto_pad": rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])}
    return attributes | {"pads": [rng.randrange(size) for size in kernel * 2]}


def convolution(rng):
    op, rank, groups = rng.choice(["Conv", "ConvTranspose"]), rng.randint(1, 3), rng.randint(1, 2)
    attributes = window(rng, rank) | {"group": groups}
    channels = (3 * groups, 2) if op == "Conv" else (2 * groups, 3)
    if op == "ConvTranspose" and rng.random() < 0.3:
        attributes["output_padding"] = [rng.randrange(s) for s in attributes["strides"]]
    x = normal(rng, 2, 2 * groups, *draw(rng, rank, 3, 6))
    weights = normal(rng, *channels, *attributes["kernel_shape"])
    return op, [x, weights, normal(rng, 3 * groups)], attributes


def pool(rng):
    op, rank = rng.choice(["MaxPool", "AveragePool", "LpPool"]), rng.randint(1, 3)
    attributes = window(rng, rank) | {"ceil_mode": rng.randint(0, 1)}
    if op == "AveragePool":
        attributes["count_include_pad"] = rng.randint(0, 1)
    return op, [normal(rng, 1, 2, *draw(rng, rank, 3, 7))], attributes


def resize(rng):
    attributes = {
        "mode": rng.choice(["nearest", "linear", "cubic"]),
        "nearest_mode": rng.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        "coordinate_transformation_mode": rng.choice(
            [
                "half_pixel",
                "half_pixel_symmetric",
                "pytorch_half_pixel",
                "align_corners",
                "asymmetric",
            ]
        ),
    }
    if attributes["mode"] == "cubic":
        attributes["exclude_outside"] = rng.randint(0, 1)
    x = normal(rng, 1, 2, *draw(rng, 2, 1, 9))
    if rng.random() < 0.5:
        return "Resize", [x, None, None, np.array([1, 2, *draw(rng, 2, 1, 12)])], attributes
    scales = [1, 1, *rng.choices([0.5, 0.6, 1, 1.5, 1.7, 2, 3], k=2)]
    return "Resize", [x, None, np.float32(scales)], attributes


def reduction(rng):
    op = rng.choice(["Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSumExp"])
    rank = rng.randint(1, 4)
    axes = [axis - rng.choice([0, rank]) for axis in rng.sample(range(rank), rng.randint(0, rank))]
    x = normal(rng, *draw(rng, rank, 1, 3))
    if op in ("Sum", "Prod", "Max", "Mean") and rng.random() < 0.3:
        x = (x * 2).astype(np.int64)
    attributes = {"keepdims": rng.randint(0, 1), "noop_with_empty_axes": rng.randint(0, 1)}
    return f"Reduce{op}", [x, np.array(axes, np.int64)], attributes


def product(rng):
    if rng.random() < 0.5:
        a = rng.choice([(3,), (2, 3), (4, 1, 2, 3), (0, 3)])
        b = rng.choice([(3,), (3, 5), (2, 3, 1), (1, 1, 3, 2)])
        return "MatMul", [normal(rng, *a), normal(rng, *b)], {}
    equation, *shapes = rng.choice(
        [
            ("...ij,...jk", (4, 2, 3), (1, 3, 5)),
            ("b a, b c -> c a", (2, 3), (2, 4)),
            ("iij->j", (3, 3, 2)),
            ("ba", (2, 3)),
            ("i,j,k->kij", (2,), (3,), (4,)),
        ]
    )
    return "Einsum", [normal(rng, *shape) for shape in shapes], {"equation": equation}


def model_of(calls, opset, symbolic):
    """One graph of all the calls. A symbolic dim is named after its size."""
    graph = helper.make_graph([], "g", [], [])
    for index, (op, arrays, attributes) in enumerate(calls):
        names = ["" if a is None else f"x{index}_{at}" for at, a in enumerate(arrays)]
        dtype = helper.np_dtype_to_tensor_dtype(arrays[0].dtype)
        for name, array in zip(names, arrays, strict=True):
            if symbolic and name == names[0]:
                dims = [f"n{size}_{axis}" for axis, size in enumerate(array.shape)]
                graph.input.append(helper.make_tensor_value_info(name, dtype, dims))
            elif name:
                graph.initializer.append(numpy_helper.from_array(array, name))
        graph.node.append(helper.make_node(op, names, [f"y{index}"], **attributes))
        if symbolic:
            graph.node.append(helper.make_node("NonZero", [f"y{index}"], [f"z{index}"]))
        name, dtype = (f"z{index}", TensorProto.INT64) if symbolic else (f"y{index}", dtype)
        graph.output.append(helper.make_tensor_value_info(name, dtype, None))
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def runnable_calls(make, opset):
    """Random calls that ONNX Runtime accepts, and their results."""
    rng, calls, results = random.Random(opset), [], []
    while len(calls) < CALLS:
        call = make(rng)
        with contextlib.suppress(Exception):  # its errors have no common base
            results += session(model_of([call], opset, False)).run(None, {})
            calls.append(call)
    return calls, results


def size_of(dim: onnx.TensorShapeProto.Dimension):
    if dim.HasField("dim_value"):
        return dim.dim_value
    names = {f"n{size}_{axis}": size for size in range(10) for axis in range(8)}
    names |= {"floor": math.floor, "broadcast": max}
    return eval(dim.dim_param, names) if dim.dim_param else None


@pytest.mark.parametrize("opset", [19, 22])
@pytest.mark.parametrize("make", [convolution, pool, resize, reduction, product])
def test_values_and_shapes(make, opset):
    calls, results = runnable_calls(make, opset)
    folded = optimize(model_of(calls, opset, False))
    for call, actual, expected in zip(calls, session(folded).run(None, {}), results, strict=True):
        try:
            assert_close(actual, expected, atol=1e-4)
        except AssertionError as error:
            pytest.fail(f"{call[0]} {call[2]}: {error}")
    assert ops(folded).total() < CALLS / 2

    inferred = optimize(model_of(calls, opset, True), "--no-builtin")
    shapes = {value.name: value.type.tensor_type.shape for value in inferred.graph.value_info}
    known = 0
    for index, (call, result) in enumerate(zip(calls, results, strict=True)):
        dims = [size_of(dim) for dim in shapes.get(f"y{index}", onnx.TensorShapeProto()).dim]
        assert all(a in (None, b) for a, b in zip(dims, result.shape, strict=False)), call[::2]
        known += tuple(dims) == result.shape
    assert known > CALLS / 2


def test_a_window_has_a_root_at_its_ends():
    text = "g () => (float[9] y) <int64 n = {9}> { w = BlackmanWindow(n) y = Sqrt(w) }"
    (constant,) = optimize(parse(text)).graph.node
    assert numpy_helper.to_array(constant.attribute[0].t)[0] < 1e-6
