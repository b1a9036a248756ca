"""Large graphs share verdicts between alike layers, so the odd layers are what must be noticed."""

import pytest

from harness import assert_same_function, ops, optimize, parse

LAYERS = 4000
ODD = {7, 1500, 1501, 3999}


def model_of(usual, odd):
    body = "\n".join(
        (odd if at in ODD else usual).format(x=f"v{at}", y=f"v{at + 1}", n=at)
        for at in range(LAYERS)
    )
    constants = "float one = {1}, float two = {2}, int64[1] first = {0}, int64[2] rest = {2, 2}"
    return parse(
        f"g (float[N,4] v0) => (float[N,4] v{LAYERS})"
        f"<{constants}, int64[2] flat = {{0, -1}}> {{ {body} }}"
    )


WAVES = "s{n} = Sin({x})\n c{n} = Cos(s{n})\n t{n} = Tanh(c{n})\n"
SCALED = WAVES + "m{n} = Mul(t{n}, %s)\n {y} = Erf(m{n})"
GATED = WAVES + "u{n} = Softplus(t{n})\n g{n} = Tanh(u{n})\n {y} = Mul(%s, g{n})"


@pytest.mark.parametrize(
    ("usual", "odd", "op", "left"),
    [
        (SCALED % "two", SCALED % "one", "Mul", LAYERS - len(ODD)),
        (SCALED % "one", SCALED % "two", "Mul", len(ODD)),
        (GATED % "c{n}", GATED % "t{n}", "Mish", len(ODD)),
        (GATED % "t{n}", GATED % "c{n}", "Mish", LAYERS - len(ODD)),
    ],
    ids=["odd constant fires", "odd constant stays", "odd wiring fires", "odd wiring stays"],
)
def test_a_layer_that_differs_in_one_detail_gets_its_own_verdict(usual, odd, op, left):
    before = model_of(usual, odd)
    after = optimize(before)
    assert ops(after)[op] == left
    assert optimize(before, "--threads", 7, "--region-size", 5) == after


def test_shape_arithmetic_goes_from_every_layer():
    layer = """k{n} = Shape({x})\n b{n} = Gather(k{n}, first)\n d{n} = Concat<axis = 0>(b{n}, rest)
        r{n} = Reshape({x}, d{n})\n s{n} = Softmax(r{n})\n {y} = Reshape(s{n}, flat)"""
    before = model_of(layer, layer)
    after = optimize(before)
    assert ops(after).keys() == {"Reshape", "Softmax"}
    assert optimize(after) == after
    assert_same_function(before, after)
