"""Small changes to a graph that makes a rule fire, so that the rule only just fires, or must not.

A mutation edits the model in place and may leave it invalid; the caller checks.
"""

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from generated.draft import NOTABLE, Unfit, rescaled, type_code
from generated.feeds import DIM_NAMES, fed_inputs
from generated.running import all_graphs, opset_of, produced
from generated.steps import BINARY, DTYPES, END, REDUCTIONS, UNARY

KINDRED = [
    *(words.split() for words in [*UNARY.values(), *BINARY.values(), REDUCTIONS]),
    ["Softmax", "LogSoftmax", "Hardmax"],
    ["ArgMax", "ArgMin"],
    ["MaxPool", "AveragePool", "LpPool"],
    ["Conv", "ConvTranspose"],
    ["Squeeze", "Unsqueeze"],
    ["Reshape", "Expand", "Tile"],
    ["Gather", "GatherElements"],
    ["MatMul", "Gemm", "Mul"],
]
WORDS = {
    "auto_pad": ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"],
    "mode": ["constant", "edge", "reflect", "wrap", "nearest", "linear", "DCR", "CRD"],
    "approximate": ["none", "tanh"],
    "reduction": ["none", "add", "mul", "max"],
}
OPSETS = [7, 8, 9, 10, 11, 12, 13, 13, 14, 15, 17, 17, 18, 18, 19, 20, 21, 22, 23, 24]


def some(rng, items):
    if not (items := list(items)):
        raise Unfit
    return rng.choice(items)


def some_node(rng, model, where=lambda node: True):
    nodes = (node for graph in all_graphs(model.graph) for node in graph.node)
    return some(rng, (node for node in nodes if node.op_type != "Constant" and where(node)))


def constants(model):
    for graph in all_graphs(model.graph):
        yield from graph.initializer
        yield from (a.t for node in graph.node for a in node.attribute if a.HasField("t"))


def store(tensor, array):
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(array), tensor.name))


def numbers_of(tensor):
    array = numpy_helper.to_array(tensor).copy()
    if array.dtype.kind not in "fiub":
        raise Unfit
    return array


def near_integer(rng, number):
    nearby = [number + 1, number - 1, -number, number - rng.randint(2, 4), 0, 1, -1, 2]
    return max(-END, min(END, rng.choice(nearby)))


def change_constant(rng, model):
    tensor = some(rng, constants(model))
    array = numbers_of(tensor)
    at = some(rng, range(array.size))
    old = array.flat[at].item()
    if array.dtype.kind == "f":
        new = rng.choice([*NOTABLE, -old, old * 1.02, np.inf, -np.inf, np.nan])
    else:
        new = near_integer(rng, old)
    array.flat[at if rng.random() < 0.7 else slice(None)] = np.array(new).astype(array.dtype)
    store(tensor, array)


def rescale_constants(rng, model):
    for tensor in constants(model):
        if (array := numbers_of(tensor)).dtype.kind == "f" and rng.random() < 0.5:
            store(tensor, rescaled(rng, array))


def reshape_constant(rng, model):
    tensor = some(rng, constants(model))
    array = numbers_of(tensor)
    first = some(rng, array.flat)
    shapes = [array[None], array[None, None], array[..., None], array.T, array.squeeze(), first]
    shapes += [np.full(rng.choices([1, 1, 2, 3, 4], k=rng.randint(1, 4)), first), np.flip(array)]
    store(tensor, rng.choice([*shapes, array.flatten()[:-1], np.append(array, first)]))


def constant_to_input(rng, model):
    tensor = some(rng, (t for t in model.graph.initializer if t.data_type != TensorProto.STRING))
    model.graph.input.append(
        helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
    )
    model.graph.initializer.remove(tensor)


def input_to_constant(rng, model):
    value = some(rng, model.graph.input)
    tensor = value.type.tensor_type
    shape = [dim.dim_value if dim.dim_value > 0 else rng.randint(1, 3) for dim in tensor.shape.dim]
    array = np.random.default_rng(rng.getrandbits(32)).normal(0, 2, shape)
    array = array.astype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    model.graph.initializer.append(numpy_helper.from_array(array, value.name))
    model.graph.input.remove(value)


def change_dim(rng, model):
    """Changes one dim of an input, or every dim that is like it."""
    dims = [dim for value in fed_inputs(model) for dim in value.type.tensor_type.shape.dim]
    chosen, size = some(rng, dims), rng.choice([*DIM_NAMES, None, 0, 1, 1, 2, 3, 4, 6])
    for dim in [dim for dim in dims if dim == chosen] if rng.random() < 0.5 else [chosen]:
        dim.Clear()
        if size is not None:
            setattr(dim, "dim_param" if isinstance(size, str) else "dim_value", size)


def change_rank(rng, model):
    dims = some(rng, model.graph.input).type.tensor_type.shape.dim
    if dims and rng.random() < 0.5:
        del dims[rng.randrange(len(dims))]
    else:
        dims.insert(0, onnx.TensorShapeProto.Dimension(dim_value=rng.randint(1, 3)))


def change_dtype(rng, model):
    old = some(rng, model.graph.input).type.tensor_type.elem_type
    dtype = rng.choice([*DTYPES[3:], "float32", "float64", "float16", "uint32", "int16"])
    for graph in all_graphs(model.graph):
        for value in [*graph.input, *graph.output]:
            if value.type.tensor_type.elem_type == old:
                value.type.tensor_type.elem_type = type_code(dtype)
    for tensor in constants(model):
        if tensor.data_type == old:
            store(tensor, numbers_of(tensor).astype(dtype))


def near_attribute(rng, name, kind, old):
    if name == "to":
        return type_code(rng.choice(DTYPES))
    if kind == AttributeProto.INT:
        is_flag = name not in ("axis", "start", "end") and (old or 0) <= 1
        return int(not old) if is_flag else near_integer(rng, old or 0)
    if kind == AttributeProto.FLOAT:
        return rng.choice([0.0, 0.5, 1.0, 2.0, -1.0, (old or 1) * 1.02])
    if kind == AttributeProto.STRING and name in WORDS:
        return rng.choice(WORDS[name])
    if kind != AttributeProto.INTS:
        raise Unfit
    numbers = list(old or rng.choices([0, 1, 1, 2], k=4 if name == "pads" else rng.randint(1, 2)))
    if name == "perm":
        return rng.sample(numbers, len(numbers))
    at = rng.randrange(len(numbers))
    numbers[at] = (
        near_integer(rng, numbers[at]) if name == "axes" else rng.randint(name != "pads", 3)
    )
    return numbers


def change_attribute(rng, model):
    """Changes, adds or drops an attribute."""

    def declared(node):
        known = not node.domain and onnx.defs.has(node.op_type, opset_of(model), "")
        return onnx.defs.get_schema(node.op_type, opset_of(model)).attributes if known else {}

    node = some_node(rng, model, declared)
    name, formal = rng.choice(sorted(declared(node).items()))
    old = None
    for attribute in node.attribute:
        if attribute.name == name:
            old = helper.get_attribute_value(attribute)
            node.attribute.remove(attribute)
    if old is None or rng.random() < 0.85:
        node.attribute.append(
            helper.make_attribute(name, near_attribute(rng, name, int(formal.type), old))
        )


def change_op(rng, model):
    node = some_node(rng, model)
    node.op_type = rng.choice(some(rng, (ops for ops in KINDRED if node.op_type in ops)))


def change_operands(rng, model):
    node = some_node(rng, model, lambda node: len(node.input) > 1)
    first, second = rng.sample(range(len(node.input)), 2)
    if len(node.input) > 2 and rng.random() < 0.4:
        node.input[max(first, second)] = ""
    else:
        node.input[first], node.input[second] = node.input[second], node.input[first]


def rewire(rng, model):
    graph = model.graph
    at = some(rng, (at for at, node in enumerate(graph.node) if node.input))
    earlier = [value.name for value in [*graph.input, *graph.initializer]]
    earlier += [name for node in graph.node[:at] for name in node.output]
    graph.node[at].input[rng.randrange(len(graph.node[at].input))] = some(rng, earlier)


def insert_op(rng, model):
    at = some(rng, (at for at, node in enumerate(model.graph.node) if node.input))
    operands, name = model.graph.node[at].input, f"inserted{rng.getrandbits(24)}"
    place = rng.randrange(len(operands))
    node = helper.make_node(
        rng.choice(["Identity", "Neg", "Transpose", "Relu"]), [operands[place]], [name]
    )
    operands[place] = name
    model.graph.node.insert(at, node)


def expose(rng, model):
    model.graph.output.add(name=some(rng, produced(model.graph)))


def change_opset(rng, model):
    if model.functions:
        raise Unfit
    if rng.random() < 0.3:  # The same spelling may mean something else there.
        next(opset for opset in model.opset_import if not opset.domain).version = rng.choice(OPSETS)
        return
    try:
        model.CopyFrom(onnx.version_converter.convert_version(model, rng.choice(OPSETS)))
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError):
        raise Unfit from None
    model.graph.ClearField("value_info")


MUTATIONS = [change_constant, reshape_constant, rescale_constants, change_attribute, change_dim] * 3
MUTATIONS += [change_dtype, change_opset, change_op, change_operands] * 2
MUTATIONS += [constant_to_input, input_to_constant, change_rank, rewire, insert_op, expose]
