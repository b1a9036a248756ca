"""What the tests of `--dtype` share."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, inliner, numpy_helper
from onnx.reference import ReferenceEvaluator

from harness import all_nodes, ops, parse, random_feeds, regraft, session

HALF, FLOAT, BFLOAT = TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.BFLOAT16


def model_of(text, opset=18, **weights):
    """A model from text. A weight is an array, or the shape of a random one."""
    model, rng = parse(text, opset), np.random.default_rng(0)
    for name, weight in weights.items():
        array = rng.normal(0, 0.3, weight) if isinstance(weight, tuple) else weight
        model.graph.initializer.append(numpy_helper.from_array(np.float32(array), name))
    return model


def graphs_of(graph):
    yield graph
    for node in all_nodes(graph):
        yield from (a.g for a in node.attribute if a.HasField("g"))


@dataclass
class Converted:
    model: onnx.ModelProto
    summary: str

    @property
    def casts(self):
        return ops(self.model)["Cast"]

    @property
    def stored(self):
        return {tensor.name: tensor.data_type for tensor in self.model.graph.initializer}

    def ops_in(self, dtype):
        """The ops, Cast aside, that make tensors of this dtype."""
        flat = inliner.inline_local_functions(self.model)
        graph = onnx.shape_inference.infer_shapes(flat, strict_mode=True).graph
        dtypes = {
            value.name: value.type.tensor_type.elem_type
            for inner in graphs_of(graph)
            for value in [*inner.value_info, *inner.output]
        }
        made = [n.op_type for n in all_nodes(graph) if dtypes.get(n.output[0]) == dtype]
        return Counter(op for op in made if op not in ("Cast", "Constant", "Identity"))


def convert(model, *options, dtype="float16"):
    """Also checks the result, and that a second run leaves it as it is."""
    with tempfile.TemporaryDirectory() as name:
        first, second, third = (Path(name) / f"{index}.onnx" for index in range(3))
        onnx.save(model, first)
        summary = regraft(first, second, "--verify", "--dtype", dtype, *options).stdout
        regraft(second, third, "--verify", "--dtype", dtype, *options)
        result = onnx.load(second)
        assert onnx.load(third) == result
    onnx.checker.check_model(result, full_check=True)
    return Converted(result, summary)


def assert_near(before, after, feeds=None, error=0.01):
    """In ONNX Runtime, and in ONNX's reference, which really computes in 16 bits."""
    feeds = feeds or random_feeds(before)
    expected = session(before).run(None, feeds)
    types = {value.name: value.type.tensor_type.elem_type for value in after.graph.input}
    fed = {k: v.astype(onnx.helper.tensor_dtype_to_np_dtype(types[k])) for k, v in feeds.items()}
    runners = [ReferenceEvaluator(inliner.inline_local_functions(after))]
    if not any(tensor.data_type == BFLOAT for tensor in after.graph.initializer):
        runners += [session(after), session(after, optimizing=True)]
    for runner in runners:
        for actual, right in zip(runner.run(None, fed), expected, strict=True):
            difference = np.float64(actual).reshape(right.shape) - right
            assert np.linalg.norm(difference) <= error * np.linalg.norm(np.float64(right))


def checked(text, *options, opset=18, feeds=None, **weights):
    before = model_of(text, opset, **weights)
    result = convert(before, *options)
    assert_near(before, result.model, feeds)
    return result
