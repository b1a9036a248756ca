"""ONNX's own test models, with their published inputs and outputs.

ONNX_TEST_DATA names the folder that holds node/, simple/ and their like. Each variant of all the
models goes through one `regraft batch --verify`.
"""

import contextlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import REGRAFT, assert_close, ops, regraft, session

DATA = os.environ.get("ONNX_TEST_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="set ONNX_TEST_DATA to ONNX's backend test data")

READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    feeds: dict
    outputs: dict
    runs: bool = False  # whether ONNX Runtime gives the published outputs


def read_values(folder, prefix, infos):
    values = {}
    for index, info in enumerate(infos):
        message, convert = READERS[info.type.WhichOneof("value")]
        data = (folder / f"{prefix}_{index}.pb").read_bytes()
        values[info.name] = convert(message.FromString(data))
    return values


def is_published(actual, expected):
    """Whether values are the published ones, within the tolerance of their dtype."""
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(is_published, actual, expected))
    rtol = {"float16": 4e-3, "bfloat16": 2e-2}.get(str(getattr(expected, "dtype", "")), 1e-3)
    if "float" in str(getattr(expected, "dtype", "")) and actual.dtype == expected.dtype:
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    try:
        assert_close(actual, expected, rtol, atol=1e-6)
    except AssertionError:
        return False
    return True


def runs_right(case, model):
    with contextlib.suppress(Exception):  # ONNX Runtime's errors have no common base
        runner = session(model)
        feeds = {value.name: case.feeds[value.name] for value in runner.get_inputs()}
        return is_published(runner.run(None, feeds), list(case.outputs.values()))
    return False


@pytest.fixture(scope="module")
def cases():
    found = []
    for path in sorted(Path(DATA).glob("*/*/model.onnx")):
        model, folder = onnx.load(path), path.parent / "test_data_set_0"
        stored = {tensor.name for tensor in model.graph.initializer}
        inputs = [value for value in model.graph.input if value.name not in stored]
        case = Case(
            f"{path.parent.parent.name}-{path.parent.name}",
            model,
            read_values(folder, "input", inputs),
            read_values(folder, "output", model.graph.output),
        )
        case.runs = runs_right(case, model)
        found.append(case)
    assert sum(case.runs for case in found) > 1000
    return found


def optimize_all(folder, cases, variant):
    """Yields each case with what the optimizer makes of `variant(case)`."""
    (folder / "in").mkdir()
    for case in cases:
        onnx.save(variant(case), folder / "in" / f"{case.name}.onnx")
    regraft("batch", "--verify", "--quiet", "--out", folder / "out", folder / "in")
    for case in cases:
        yield case, onnx.load(folder / "out" / f"{case.name}.onnx")


def with_constants(case, wanted=lambda array: True):
    """The model with the wanted tensor inputs as initializers."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    model.ir_version = max(model.ir_version, 4)
    del model.graph.input[:]
    for value in (value for value in case.model.graph.input if value.name in case.feeds):
        array = case.feeds[value.name]
        if value.type.HasField("tensor_type") and wanted(array):
            model.graph.initializer.append(numpy_helper.from_array(array, value.name))
        else:
            model.graph.input.append(value)
    return model


def constants_of(model):
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            tensors[node.output[0]] = node.attribute[0].t
        if node.op_type == "Identity" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
    return tensors


def test_optimized_models_give_the_published_outputs(cases, tmp_path):
    wrong = [
        case.name
        for case, model in optimize_all(tmp_path, cases, lambda case: case.model)
        if case.runs and model.graph != case.model.graph and not runs_right(case, model)
    ]
    assert not wrong


def test_most_models_fold_and_none_to_a_wrong_value(cases, tmp_path):
    folded, wrong = set(), []
    for case, model in optimize_all(tmp_path, cases, with_constants):
        tensors = constants_of(model)
        known = [name for name in case.outputs if name in tensors]
        right = all(is_published(numpy_helper.to_array(tensors[n]), case.outputs[n]) for n in known)
        if len(known) == len(case.outputs) and not ops(model):
            folded.add(case.name)
        elif case.runs and ops(model) != ops(case.model):
            right = right and runs_right(case, model)
        if not right:
            wrong.append(case.name)
    assert not wrong
    eligible = {case.name for case in cases if case.runs and case.name.startswith("node-")}
    print(f"{len(folded & eligible)} of {len(eligible)} node tests fold completely")
    assert len(folded & eligible) >= 0.7 * len(eligible)


def for_inference(case, symbolic):
    """The model with nothing declared of its results, which an op without a schema reads.

    Short vectors, such as axes and scales, are constants. A symbolic dim is named after its size.
    """
    model = with_constants(case, lambda array: array.ndim <= 1 and array.size <= 8)
    graph = model.graph
    for value in graph.input if symbolic else []:
        sizes = []  # a name that repeats within one shape would prove nothing
        for dim in value.type.tensor_type.shape.dim:
            if dim.HasField("dim_value"):
                sizes.append(dim.dim_value)
                dim.dim_param = f"n{dim.dim_value}" + "_" * sizes.count(dim.dim_value)
    del graph.value_info[:], graph.output[:]
    graph.node.append(helper.make_node("Sink", list(case.outputs), ["sunk"], domain="test"))
    graph.output.append(helper.make_tensor_value_info("sunk", onnx.TensorProto.FLOAT, []))
    model.opset_import.append(helper.make_opsetid("test", 1))
    return model


class Sizes(dict):
    """The meaning of the names in a symbolic dim."""

    def __missing__(self, name):
        functions = {"min": min, "max": max, "floor": np.floor, "broadcast": lambda *n: max(n)}
        return functions.get(name) or int(name.strip("n_"))


def inferred_dim(dim):
    if dim.HasField("dim_value"):
        return dim.dim_value
    with contextlib.suppress(ValueError, SyntaxError):  # it has no name, or one of the model's own
        return eval(dim.dim_param, {}, Sizes())
    return None


def contradicts(tensor_type, array):
    if tensor_type.elem_type not in (0, helper.np_dtype_to_tensor_dtype(array.dtype)):
        return True
    dims = [inferred_dim(dim) for dim in tensor_type.shape.dim]
    return tensor_type.HasField("shape") and (
        len(dims) != array.ndim
        or any(dim not in (None, size) for dim, size in zip(dims, array.shape, strict=True))
    )


@pytest.mark.parametrize("symbolic", [False, True])
def test_no_inferred_shape_contradicts_a_published_output(cases, tmp_path, symbolic):
    wrong, total, complete = [], 0, 0
    for case, model in optimize_all(tmp_path, cases, lambda case: for_inference(case, symbolic)):
        types = {value.name: value.type for value in [*model.graph.input, *model.graph.value_info]}
        for name, tensor in constants_of(model).items():
            types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        sink = next(node for node in model.graph.node if node.op_type == "Sink")
        for name, array in zip(sink.input, case.outputs.values(), strict=True):
            if not isinstance(array, np.ndarray):
                continue
            tensor_type = types.get(name, onnx.TypeProto()).tensor_type
            if contradicts(tensor_type, array):
                wrong.append(case.name)
            dims = tuple(map(inferred_dim, tensor_type.shape.dim))
            total += 1
            complete += tensor_type.HasField("shape") and dims == array.shape
    assert not wrong
    print(f"{complete} of {total} output shapes are inferred in full")
    assert complete >= 0.8 * total


@pytest.fixture(scope="module")
def saved(cases, tmp_path_factory):
    """The cases that ONNX Runtime passes, and a folder of their models."""
    folder = tmp_path_factory.mktemp("cases")
    passed = [case for case in cases if case.runs]
    for case in passed:
        onnx.save(case.model, folder / f"{case.name}.onnx")
    return passed, folder


def opset_of(model):
    return max((opset.version for opset in model.opset_import if not opset.domain), default=None)


@pytest.mark.parametrize(("opset", "least"), [(11, 0.75), (13, 0.85), (24, 0.97)])
def test_converted_models_give_the_published_outputs(saved, opset, least, tmp_path):
    """A refusal is allowed, and a mistake is not."""
    passed, folder = saved
    command = [
        REGRAFT,
        "batch",
        "--verify",
        "--quiet",
        f"--opset={opset}",
        "--out",
        tmp_path,
        folder,
    ]
    errors = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    others = [case for case in passed if opset_of(case.model) not in (opset, None)]
    refused = [case for case in others if not (tmp_path / f"{case.name}.onnx").exists()]
    assert errors.count("regraft: error") == len(refused) <= errors.count(" needs opset ")
    assert len(refused) <= (1 - least) * len(others)
    for case in others:
        if (path := tmp_path / f"{case.name}.onnx").exists():
            model = onnx.load(path)
            assert opset_of(model) == opset
            onnx.checker.check_model(model, full_check=True)
            assert runs_right(case, model), case.name
