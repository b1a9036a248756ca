"""Small models with random weights, for the tests of fusions."""

import re

import numpy as np
import onnx

from harness import assert_same_function, ops, optimize, parse, random_feeds

DTYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "int32": np.int32}


def model_of(inputs, body, opset=18, outputs="y", **constants):
    """A model from the text of its inputs and nodes, whose outputs get the types inferred.

    A constant is an array, a number or a list; a tuple is the shape of random positive weights.
    Floats take the dtype of the first input.
    """
    dtype = DTYPES.get(re.match(r"\w+", inputs)[0], np.float32)
    model = parse(f"g ({inputs}) => ({outputs}) {{ {body} }}", opset)
    rng = np.random.default_rng(0)
    for name, value in constants.items():
        array = rng.uniform(0.5, 1.5, value) if isinstance(value, tuple) else np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(dtype)
        if re.search(rf"\b{name}\b", body):
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True)
    del inferred.graph.value_info[:]
    return inferred


def special_feeds(model):
    """Inputs with a NaN and an infinity of each sign here and there."""
    feeds = random_feeds(model, first_dim=6)
    for array in (array for array in feeds.values() if array.dtype.kind == "f"):
        places = np.linspace(0, array.size - 1, 3).astype(int)
        array.flat[places] = [np.inf, np.nan, -np.inf]
    return feeds


def left(inputs, body, opset=18, outputs="y", special=True, enable=(), **constants):
    """The ops that optimizing leaves, as sorted text, once the function is seen to be the same."""
    before = model_of(inputs, body, opset, outputs, **constants)
    after = optimize(before, *(f"--enable={name}" for name in enable))
    tolerance = 2e-2 if inputs.startswith("float16") else 2e-4
    assert_same_function(before, after, rtol=tolerance, atol=tolerance)
    if special:
        assert_same_function(before, after, special_feeds(before), rtol=tolerance, atol=tolerance)
    return " ".join(sorted(ops(after).elements()))
