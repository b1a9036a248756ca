"""Random chains that are longer than a rule looks, and are rewritten in one step."""

import random

import numpy as np
import onnx
import pytest

from harness import assert_same_function, ops, optimize, parse

# Each is a graph's inputs, its first link, the type of every link, and what a link may be.
KINDS = {
    "constants": (
        "int64[10,10] x",
        "Neg(c)",
        "int64[10,10]",
        "Add($, c); Sub(c, $); Mul($, three); Transpose($); Mod($, big); Max($, c); Add($, $)",
    ),
    "shapes": (
        "float[N,M] x, float[K,N] z",
        "Shape(x)",
        "int64[2]",
        "Add($, v0); Sub($, other); Add($, three); Gather($, swap); Neg($); Add(other, $)",
    ),
    "concats": (
        "float[N,2] x, float[0,2] none, float[M,2] z",
        "Neg(x)",
        "float[?,2]",
        "Concat<axis = 0>($, x); Concat<axis = -2>(z, $, none); Concat<axis = 0>(none, $)",
    ),
}
STORED = {"c": np.arange(100).reshape(10, 10), "three": 3, "big": 1009, "swap": [1, 0]}


def random_chain(kind, rng):
    """Some links are outputs too."""
    inputs, first, link_type, steps = KINDS[kind]
    length = rng.randint(20, 300)
    lines = [f"v0 = {first}"] + ["other = Shape(z)"] * (kind == "shapes")
    for at in range(length):
        lines.append(f"v{at + 1} = " + rng.choice(steps.split(";")).replace("$", f"v{at}"))
    ends = sorted({length, *rng.sample(range(length), rng.randint(0, 2))})
    outputs = ", ".join(f"{link_type} v{end}" for end in ends)
    model = parse(f"g ({inputs}) => ({outputs}) {{ {' '.join(lines)} }}")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.array(array, np.int64), name)
        for name, array in STORED.items()
    )
    return model


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(8))
def test_a_long_chain_shrinks_and_computes_the_same(kind, seed):
    rng = random.Random(seed)
    before = random_chain(kind, rng)
    after = optimize(before, "--region-size", rng.choice([3, 50, 2048]))
    assert_same_function(before, after)
    assert ops(after).total() < ops(before).total()
    assert optimize(after) == after
