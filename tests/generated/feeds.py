"""The inputs that generated graphs are run on.

In a scenario, an input depends only on its own name and type, so a graph can be cut down without
changing what its remaining nodes see. The probes are aimed at a finished graph's constants.
"""

import functools
import zlib

import numpy as np
from onnx import helper, numpy_helper

from harness import all_nodes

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
SPECIAL_FLOATS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 17.844, 30.0, -120.0]
SPECIAL_INTEGERS = [-129, -3, -1, 0, 1, 2, 5, 128, 300]
AFFINE_OPS = {"Add", "Sub", "Mul", "Div", "BatchNormalization", "Equal", "Less", "Greater"}
AFFINE_OPS |= {"LessOrEqual", "GreaterOrEqual"}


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


def fed_inputs(model):
    stored = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in stored]


def all_feeds(model):
    inputs = fed_inputs(model)
    return [{v.name: feed(v, scenario) for v in inputs} for scenario in range(len(SCENARIOS))]


def repeated_names(model):
    """The dim names that repeat within one input's shape, and so say nothing about sizes."""
    shapes = [[dim.dim_param for dim in v.type.tensor_type.shape.dim] for v in model.graph.input]
    return {name for names in shapes for name in names if name and names.count(name) > 1}


def affine_values(model, name):
    """(scale, shift) for each value that is `scale * x + shift` of the input of this name.

    A comparison with a constant counts as a difference, and so does a BatchNormalization.
    """
    nodes = [node for graph in [model.graph, *model.functions] for node in all_nodes(graph)]
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    tensors |= {n.output[0]: a.t for n in nodes for a in n.attribute if a.HasField("t")}
    forms = {name: (np.float64(1), np.float64(0))}
    for node in nodes:
        op, operands = node.op_type, list(node.input)
        if not (known := [operand for operand in operands[:2] if operand in forms]):
            continue
        (scale, shift), is_first = forms[known[0]], operands[0] == known[0]
        other = operands[3 if op == "BatchNormalization" else -1 if is_first else 0]
        if op in ("Identity", "Cast"):
            forms[node.output[0]] = scale, shift
        elif other in tensors and op in AFFINE_OPS:
            c = numpy_helper.to_array(tensors[other]).astype(float)
            if not broadcast_together(c, scale, shift):
                continue
            if op in ("Mul", "Div"):
                c = c if op == "Mul" else 1 / c
                forms[node.output[0]] = scale * c, shift * c
            else:
                sign = 1 if is_first or op == "Add" else -1
                forms[node.output[0]] = sign * scale, sign * (shift + (c if op == "Add" else -c))
    return list(forms.values())[1:]


def broadcast_together(*arrays):
    try:
        return np.broadcast(*arrays).size > 0
    except ValueError:
        return False


def aimed(rng, array, forms, targets):
    """Values in the array's shape that bring one of the affine values to the targets.

    All elements are aimed, since a layer sums over them and a single large one would hide the rest.
    """
    scale, shift = forms[rng.integers(len(forms))]
    if not broadcast_together(array, scale, shift):
        return array
    roots = np.resize((rng.choice(targets, array.shape) - shift) / scale, array.shape)
    return np.where(np.isfinite(roots), roots, array)


def probes(model):
    """Feeds that look for lost digits, and one in which a repeated dim name has several sizes."""
    inputs, repeated = fed_inputs(model), repeated_names(model)
    plain, feeds = {value.name: feed(value, 0) for value in inputs}, {}
    for name, array in plain.items():
        if array.dtype.kind != "f":
            continue
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        drawn = {"large": array * 2000.0, "level": np.full(array.shape, 200.3)}
        if forms := affine_values(model, name):
            drawn["cancelling"] = aimed(rng, array, forms, [0])
            nudge = 1 + rng.integers(-8, 9, array.shape) * float(np.finfo(array.dtype).eps)
            drawn["nearly cancelling"] = aimed(rng, array, forms, [0]) * nudge
            drawn["small"] = aimed(rng, array, forms[-2:], rng.uniform(-0.5, 1, 64))
            drawn["on steps"] = aimed(rng, array, forms[-2:], np.arange(-20, 21) / 2)
        for kind, values in drawn.items():
            feeds.setdefault(kind, dict(plain))[name] = np.asarray(values, array.dtype)
    for value in inputs if repeated else []:
        array, dims = plain[value.name], value.type.tensor_type.shape.dim
        shape = [
            n + axis * (dims[axis].dim_param in repeated) for axis, n in enumerate(array.shape)
        ]
        feeds.setdefault("uneven", {})[value.name] = draw(0, array.dtype, tuple(shape), "plain")
    return list(feeds.values())
