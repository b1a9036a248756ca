"""Keeping equal weights and nodes apart."""

import pytest

from harness import assert_same_function, ops, optimize, parse

TWINS = """g (float[N, 2] x) => (float[N, 2] y)
    <float[2, 2] v = {1, 2, 3, 4}, float[2, 2] w = {1, 2, 3, 4}, float[2, 2] tied = {4, 3, 2, 1}> {
    s = Transpose(v) t = Transpose(w) a = MatMul(x, s) b = Sin(a) c = Sin(a) d = MatMul(b, t)
    e = MatMul(c, tied) f = Max(d, e) y = MatMul(f, tied) }"""


@pytest.mark.parametrize(
    ("options", "weights", "sines"),
    [
        ([], 2, 1),
        (["--no-builtin"], 2, 1),
        (["--skip=fold"], 2, 1),
        (["--skip=equal_weights"], 3, 1),
        (["--skip=equal_nodes"], 2, 2),
        (["--skip=duplicates"], 3, 2),
    ],
)
def test_what_stays_apart(options, weights, sines):
    model = parse(TWINS)
    result = optimize(model, *options)
    assert_same_function(model, result)
    assert (len(result.graph.initializer), ops(result)["Sin"]) == (weights, sines)
    assert optimize(result, *options) == result
