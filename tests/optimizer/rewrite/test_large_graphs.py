"""Large graphs: each part is treated as it would be alone, and merges run on several threads."""

import copy
import random

import numpy as np
import onnx
import pytest

from harness import assert_same_function, ops, optimize, parse

LAYERS = 4000
ODD = {7, 1500, 1501, 3999}


def model_of(usual, odd, layers=LAYERS):
    body = "\n".join(
        (odd if at in ODD else usual).format(x=f"v{at}", y=f"v{at + 1}", n=at)
        for at in range(layers)
    )
    constants = "float one = {1}, float two = {2}, int64[1] first = {0}, int64[2] rest = {2, 2}"
    return parse(
        f"g (float[N,4] v0) => (float[N,4] v{layers})"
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


@pytest.mark.parametrize("count", [40, 4200])
def test_layers_that_differ_only_in_their_weights_are_judged_one_by_one(count):
    """The first ten float16 weights would overflow if they took in their factor."""
    weights = np.random.default_rng(1).uniform(0.5, 1, (count, 4, 4, 1)).astype(np.float16)
    weights[:10, 3, 0] = 20000
    layer = "m{n} = Conv(v{n}, w{n}) s{n} = Mul(m{n}, c) v{next} = Sin(s{n})"
    body = "\n".join(layer.format(n=at, next=at + 1) for at in range(count))
    before = parse(f"g (float16[N,4,3] v0) => (float16[N,4,3] v{count}) {{ {body} }}")
    stored = {"c": np.array(4, np.float16)} | {f"w{at}": w for at, w in enumerate(weights)}
    before.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in stored.items())
    after = optimize(before)
    assert ops(after)["Mul"] == 10
    assert optimize(before, "--region-size", 7) == after
    assert optimize(after) == after


def test_shape_arithmetic_goes_from_every_layer():
    layer = """k{n} = Shape({x})\n b{n} = Gather(k{n}, first)\n d{n} = Concat<axis = 0>(b{n}, rest)
        r{n} = Reshape({x}, d{n})\n s{n} = Softmax(r{n})\n {y} = Reshape(s{n}, flat)"""
    before = model_of(layer, layer, 100)
    after = optimize(before)
    assert ops(after).keys() == {"Reshape", "Softmax"}
    assert optimize(after) == after
    assert_same_function(before, after)


def long_model():
    """Long enough for the merge to share its work. Each layer has twins, and an unnamed dim."""
    layer = """a{n} = Sin({x})\n i{n} = Identity({x})\n b{n} = Sin(i{n})\n c{n} = Add(a{n}, b{n})
        d{n} = Compress<axis = 0>(c{n}, keep)\n e{n} = Shape(d{n})\n {y} = Reshape(d{n}, e{n})"""
    layers = 12_000
    body = "\n".join(layer.format(x=f"v{at}", y=f"v{at + 1}", n=at) for at in range(layers))
    model = parse(f"g (float[N,4] v0, bool[K] keep) => (float[?,4] v{layers}) {{ {body} }}")
    return model, {"Sin": layers, "Add": layers, "Compress": layers}


def test_a_long_graph_comes_out_the_same_on_any_number_of_threads():
    before, left = long_model()
    after = optimize(before, "--threads", 1)
    assert ops(after) == left
    assert optimize(before, "--threads", 5) == after


def test_a_long_graph_may_list_its_nodes_in_any_order():
    before, left = long_model()
    nodes = random.Random(0).sample(list(before.graph.node), len(before.graph.node))
    jumbled = copy.deepcopy(before)
    del jumbled.graph.node[:]
    jumbled.graph.node.extend(nodes)
    after = optimize(jumbled, "--threads", 1)
    onnx.checker.check_model(after)
    assert ops(after) == left
    assert optimize(jumbled, "--threads", 5) == after

    jumbled.graph.node.add(op_type="Neg", input=["loop"], output=["loop"])
    with pytest.raises(AssertionError, match="the graph has a cycle: value 'loop'"):
        optimize(jumbled, "--threads", 5)


def test_equal_tensor_attributes_keep_their_own_spelling_whichever_thread_reads_them():
    model = parse("g (float[N] v0) => (float[N] v5000) { shape = Shape(v0) }")
    for at in range(5000):
        one = onnx.helper.make_tensor(f"one{at}", onnx.TensorProto.FLOAT, [1], [1])
        model.graph.node.extend(
            [
                onnx.helper.make_node("NonZero", [f"v{at}"], [f"set{at}"]),
                onnx.helper.make_node("Shape", [f"set{at}"], [f"count{at}"], start=1),
                onnx.helper.make_node("ConstantOfShape", [f"count{at}"], [f"c{at}"], value=one),
                onnx.helper.make_node("Softmax", [f"c{at}"], [f"v{at + 1}"]),
            ]
        )
    after = optimize(model, "--threads", 5)
    fills = [node for node in after.graph.node if node.op_type == "ConstantOfShape"]
    assert [node.attribute[0].t.name for node in fills] == [f"one{at}" for at in range(5000)]
