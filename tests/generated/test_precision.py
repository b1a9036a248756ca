"""`--dtype` on random graphs."""

import numpy as np
import onnx
import pytest

from generated.feeds import all_feeds
from generated.generator import generate
from generated.oracle import optimize
from generated.running import is_valid, ran, run
from harness import assert_same_outputs

CHOICES = [
    ["fp16"],
    ["fp16", "--convert-io"],
    ["fp16"],
    ["fp32"],
    ["fp16"],
    ["bf16", "--opset", "22"],
]


def fed_to(model, feed):
    codes = {value.name: value.type.tensor_type.elem_type for value in model.graph.input}
    return {k: v.astype(onnx.helper.tensor_dtype_to_np_dtype(codes[k])) for k, v in feed.items()}


def is_near(actual, expected):
    actual, expected = np.float64(actual), np.float64(expected)
    if actual.shape != expected.shape:
        return False
    is_finite = np.isfinite(expected)
    error = np.linalg.norm(actual[is_finite] - expected[is_finite])
    return error <= 0.01 * np.linalg.norm(expected[is_finite]) + 0.01


def check(before, options):
    """Asserts what always holds. Returns whether it was converted, and whether it is near."""
    data, _ = optimize(before.SerializeToString(), "--dtype", *options)
    plain, _ = optimize(before.SerializeToString(), *options[1:] * (options[0] == "bf16"))
    after = onnx.load_from_string(data)
    assert is_valid(after)
    assert optimize(data, "--dtype", *options)[0] == data, "a second run changes it"
    if "--convert-io" not in options:
        assert_same_outputs(before, after)
    feed = all_feeds(before)[0]
    (expected,) = run(before, [feed])
    if options[0] == "bf16" or not ran(expected):  # ONNX Runtime has few kernels for bfloat16.
        return data != plain, True
    (actual,) = run(after, [fed_to(after, feed)])
    assert ran(actual), actual
    return data != plain, all(is_near(actual[name], expected[name]) for name in expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_graphs():
    """A random graph may subtract near equals or round a result, so a few end up far away."""
    seeds = range(120)
    results = [check(generate(2 * n + 1, []), CHOICES[n % len(CHOICES)]) for n in seeds]
    converted, near = np.sum(results, axis=0)
    assert converted > len(seeds) / 3
    assert near >= len(seeds) - 2
