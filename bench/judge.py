"""Decides whether an optimized model is right, by running it beside the original."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from tests.harness import all_nodes, ops, session

Array = NDArray[Any]

# The sizes of a dynamic dim, by a word in its name: in the two runs that are checked, and in one
# that is long enough to time. The first cache is empty.
SIZES = {"batch": (1, 3, 1), "unk": (1, 3, 1), "past": (0, 5, 64), "total": (7, 17, 128)}
SIZES |= {"height": (64, 96, 192), "width": (64, 128, 192), "samples": (2000, 3300, 16000)}
SIZES |= {"target": (4, 9, 32), "": (7, 12, 64)}
TIMED_RUN = 2

# Silero VAD names no dim, and takes only a frame of the length that suits its sample rate.
VOICE_FRAME = {"input": [1, 576], "state": [2, 1, 128]}


def structure(path: Path) -> onnx.ModelProto:
    return onnx.load(path, load_external_data=False)


def count_nodes(path: Path) -> int:
    """The nodes of all graphs and functions, Constant aside."""
    return sum(ops(structure(path)).values())


def dim_size(dim: onnx.TensorShapeProto.Dimension, run: int) -> int:
    if dim.HasField("dim_value"):
        return dim.dim_value
    return next(sizes[run] for word, sizes in SIZES.items() if word in dim.dim_param)


def sample_input(value: onnx.ValueInfoProto, run: int) -> Array:
    """An input that makes sense to the model, going by its name."""
    rng = np.random.default_rng([run, *value.name.encode()])
    shape = [dim_size(dim, run) for dim in value.type.tensor_type.shape.dim]
    if not any(dim.dim_param for dim in value.type.tensor_type.shape.dim):
        shape = VOICE_FRAME.get(value.name, shape)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    if value.name.endswith("attention_mask"):
        mask = np.ones(shape, dtype)
        mask[1:, -2:] = 0
        return mask
    if value.name == "input_lengths":
        return np.full(shape, SIZES[""][run], dtype)
    if value.name == "scales":  # A Piper voice's noise is scaled to nothing.
        return np.array([0, 1, 0], dtype)
    if value.name == "sr":
        return np.array(16000, dtype)
    if dtype.kind == "f":
        return rng.normal(size=shape).astype(dtype)
    return rng.integers(2 if value.name == "token_type_ids" else 100, size=shape).astype(dtype)


def sample_feed(path: Path, run: int) -> dict[str, Array]:
    return {value.name: sample_input(value, run) for value in structure(path).graph.input}


def outputs(path: Path, inputs: list[onnx.ValueInfoProto]) -> list[Array]:
    """The outputs of both runs. A peer may have dropped an input that nothing reads."""
    runner = session(path)
    wanted = {value.name for value in runner.get_inputs()}
    feeds = [{v.name: sample_input(v, run) for v in inputs if v.name in wanted} for run in (0, 1)]
    return [output for feed in feeds for output in runner.run(None, feed)]


def domains(model: onnx.ModelProto) -> set[str]:
    return {node.domain for graph in [model.graph, *model.functions] for node in all_nodes(graph)}


def is_close(actual: Array, expected: Array, tolerance: float) -> bool:
    """Whether the error is small beside the largest value."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True)


class Judge:
    """Holds what one original model computes."""

    def __init__(self, original: Path) -> None:
        model = structure(original)
        self.original = original
        self.inputs = [
            onnx.ValueInfoProto.FromString(v.SerializeToString()) for v in model.graph.input
        ]
        self.domains = domains(model) | {""}
        # Half floats and quantization turn a change of rounding into a whole step.
        is_coarse = any("QuantizeLinear" in op for op in ops(model)) or any(
            tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in model.graph.initializer
        )
        self.tolerance = 5e-2 if is_coarse else 1e-3

    @functools.cached_property
    def expected(self) -> list[Array]:
        return outputs(self.original, self.inputs)

    def verdict(self, optimized: Path) -> str:
        """One of "right", "wrong", "not standard" and "invalid: WHY"."""
        expected = self.expected
        if not domains(structure(optimized)) <= self.domains:
            return "not standard"
        try:
            onnx.checker.check_model(optimized)
            actual = outputs(optimized, self.inputs)
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
            return "invalid: " + str(error).split("\n")[0]
        pairs = zip(actual, expected, strict=True)
        return "right" if all(is_close(*pair, self.tolerance) for pair in pairs) else "wrong"
