"""Short spellings of graphs about shapes, checked at every small size of their dynamic dims."""

import itertools
import re

import numpy as np
import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import harness

REJECTIONS = (errors.Fail, errors.InvalidArgument, errors.RuntimeException)
SIZES = (4, 0, 1, 3, 7)


def feeds_at_all_sizes(model):
    dims = [dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim]
    names = sorted({dim.dim_param for dim in dims if dim.dim_param})
    rng = np.random.default_rng(0)
    for sizes in itertools.product(SIZES, repeat=len(names)):
        size_of = dict(zip(names, sizes, strict=True))
        feeds = {}
        for value in model.graph.input:
            tensor = value.type.tensor_type
            shape = [size_of.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            feeds[value.name] = np.asarray(rng.normal(0, 2, shape)).astype(dtype)
        yield size_of, feeds


def accepted_runs(model):
    """The sizes, inputs and outputs of each run that ONNX Runtime accepts."""
    session = harness.session(model)
    for size_of, feeds in feeds_at_all_sizes(model):
        try:
            yield size_of, feeds, session.run(None, feeds)
        except REJECTIONS:
            continue


def build(case, opset=18):
    """A model from "INPUTS: STATEMENTS". Its outputs are the values whose names start with y.

    Among operands, {1, 2} is an int64 vector, #1 an int64 scalar and w{2, 3} random weights.
    """
    inputs, body = case.split(":", 1)
    stored = []

    def store(match):
        numbers = [int(n) for n in re.findall(r"-?\d+", match[0].replace("MAX", str(2**63 - 1)))]
        if match[0][0] == "w":
            array = np.random.default_rng(len(stored)).normal(0, 1, numbers).astype(np.float32)
        else:
            array = np.array(numbers[0] if match[0][0] == "#" else numbers, np.int64)
        stored.append(onnx.numpy_helper.from_array(array, f"c{len(stored)}"))
        return stored[-1].name

    body = re.sub(r"w?\{[-\d, MAX]*\}|#-?\d+", store, body).replace(";", "\n")
    model = harness.parse(f"g ({inputs}) => () {{ {body} }}", opset)
    model.graph.initializer.extend(stored)
    names = [name for node in model.graph.node for name in node.output if name.startswith("y")]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    for output, array in zip(model.graph.output, next(accepted_runs(model))[2], strict=True):
        dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        output.type.CopyFrom(onnx.helper.make_tensor_type_proto(dtype, [None] * array.ndim))
    return model


def optimized(case, *options, opset=18):
    """The optimized model, which computes the same wherever the original runs, and is final."""
    before = build(case, opset)
    after = harness.optimize(before, *options)
    onnx.checker.check_model(after, full_check=True)
    session = harness.session(after)
    for _, feeds, expected in accepted_runs(before):
        harness.assert_close(session.run(None, feeds), expected)
    assert harness.optimize(after, *options).graph.node == after.graph.node
    return after


def assert_left(case, expected, opset=18):
    """Checks which ops are left. An Identity only gives an output its name, and is not listed."""
    left = harness.ops(optimized(case, opset=opset))
    del left["Identity"]
    assert sorted(left.elements()) == sorted(expected.split())


def table(text):
    """Cases and what they leave, from paragraphs of the form "CASE -> OPS [@OPSET]"."""
    rows = []
    for paragraph in re.split(r"\n(?=\S)", text.strip()):
        if not paragraph.startswith("# "):
            case, result = " ".join(paragraph.split()).split("->")
            expected, _, opset = result.partition("@")
            rows.append((case.strip(), expected.strip(), int(opset or 18)))
    return rows
