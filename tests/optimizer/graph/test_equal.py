"""`equal` and `hash`."""

import random

import onnx
import pytest
from onnx import helper

from harness import parse, regraft


@pytest.fixture
def compare(tmp_path):
    """Asserts a verdict both ways round, and that the hashes agree with it. Returns the message."""

    def run(first, second, equal, *options):
        paths = [tmp_path / "a.onnx", tmp_path / "b.onnx"]
        for model, path in zip([first, second], paths, strict=True):
            onnx.save(parse(model) if isinstance(model, str) else model, path)
        regraft("equal", *paths[::-1], *options, status=int(not equal))
        if not options:
            hashes = [line.split()[0] for line in regraft("hash", *paths).stdout.splitlines()]
            assert (hashes[0] == hashes[1]) == equal
        return regraft("equal", *paths, *options, status=int(not equal)).stdout

    return run


def graph(body, head="g (float[2] a, float[2] b) => (float[2] y)"):
    return f"{head} {{ {body} }}"


def constant(values):
    return f"k = Constant<value = float[2] {{{values}}}>()\n y = Add(a, k)"


def branches(then, otherwise):
    return f"""c = Constant<value = bool {{1}}>()
        y = If(c) <{then} = t () => (float[2] r) {{ r = Sin(a) }},
        {otherwise} = e () => (float[2] r) {{ r = Cos(a) }}>"""


EQUAL_UNLESS_ORDERED = [
    ("y = Add(a, b)", "y = Add(b, a)"),
    ("s = Sin(a)\n c = Cos(b)\n y = Sub(s, c)", "c = Cos(b)\n s = Sin(a)\n y = Sub(s, c)"),
    ("s = Sin(a)\n y = Sub(s, s)", "s = Sin(a)\n t = Sin(a)\n y = Sub(s, t)"),
    ("y = Sin(a)", "y = Sin(a)\n dead = Cos(a)"),
    (
        "p = RandomNormalLike(a)\n q = RandomNormalLike(a)\n s = Add(p, q)\n y = Sub(s, p)",
        "p = RandomNormalLike(a)\n q = RandomNormalLike(a)\n s = Add(p, q)\n y = Sub(s, q)",
    ),
]


@pytest.mark.parametrize(("first", "second"), EQUAL_UNLESS_ORDERED)
def test_order_and_duplicates_count_only_when_asked(compare, first, second):
    compare(graph(first), graph(second), True)
    compare(graph(first), graph(second), False, "--ordered")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("t = Sin(a)\n y = Cos(t)", "other = Sin(a)\n y = Cos(other)"),
        ("y = Softmax(a)", "y = Softmax<axis = -1>(a)"),
        (constant("nan, 1"), constant("nan, 1")),
    ],
)
def test_names_and_spelled_out_defaults_never_count(compare, first, second):
    compare(graph(first), graph(second), True)
    compare(graph(first), graph(second), True, "--ordered")


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("y = Sub(a, b)", "y = Sub(b, a)", "the input differs"),
        ("y = Add(a, a)", "y = Add(a, b)", "the input differs"),
        ("y = Sum(a, b)", "y = Sum(a, b, b)", "number of operands differs: 2 against 3"),
        ("y = Elu<alpha = 0.0>(a)", "y = Elu<alpha = -0.0>(a)", "attribute 'alpha'"),
        (constant("0.0, 1"), constant("-0.0, 1"), "a constant differs"),
        (
            "p, q = Split<num_outputs = 2>(a)\n y = Add(b, p)",
            "p, q = Split<num_outputs = 2>(a)\n y = Add(b, q)",
            "position",
        ),
        (branches("then_branch", "else_branch"), branches("else_branch", "then_branch"), "the op"),
        (
            "p = RandomNormalLike(a)\n y = Sub(p, p)",
            "p = RandomNormalLike(a)\n q = RandomNormalLike(a)\n y = Sub(p, q)",
            "shares a random",
        ),
    ],
)
def test_a_difference_is_named(compare, first, second, cause):
    assert cause in compare(graph(first), graph(second), False)


def test_the_path_to_a_difference_is_given_in_both_models(compare):
    message = compare(
        graph("t = Sin(a)\n y = Add(b, t)"), graph("u = Cos(a)\n y = Add(u, b)"), False
    )
    assert "a.onnx: outputs of 'g' [0] Add 'y' [1] Sin 't'" in message
    assert "b.onnx: outputs of 'g' [0] Add 'y' [0] Cos 'u'" in message


def test_the_interface_counts_and_its_names_can_be_ignored(compare):
    plain = graph("y = Sub(a, b)")
    renamed = graph("z = Sub(p, q)", "g (float[2] p, float[2] q) => (float[2] z)")
    swapped = graph("y = Sub(a, b)", "g (float[2] b, float[2] a) => (float[2] y)")
    compare(plain, renamed, False)
    compare(plain, renamed, True, "--ignore-names")
    compare(plain, swapped, False, "--ignore-names")
    compare(plain, graph("y = Sub(a, b)", "g (float[1] a, float[2] b) => (float[2] y)"), False)
    compare(parse(plain, opset=17), parse(plain, opset=18), False)


def test_the_bodies_of_functions_count(compare):
    text = """<ir_version: 10, opset_import: ["" : 18, "f" : 1]> g (float[2] a) => (float[2] y)
        {{ y = f.F(a) }} <domain: "f", opset_import: ["" : 18]> F ({0}) => (w) {{ w = {1}({0}) }}"""
    compare(text.format("v", "Sin"), text.format("u", "Sin"), True)
    compare(text.format("v", "Sin"), text.format("v", "Cos"), False)


def random_model(rng):
    """Each node reads the one before it, so all are live."""
    weights = helper.make_tensor(
        "w", onnx.TensorProto.FLOAT, [3000], rng.randbytes(12000), raw=True
    )
    values, nodes = ["w", "x"], [helper.make_node("Sub", ["x", "w"], ["v"])]
    for index in range(rng.randint(5, 25)):
        last, op = nodes[-1].output[0], rng.choice(["Add", "Mul", "Sub", "Elu"])
        inputs = [last] if op == "Elu" else [last, rng.choice(values)]
        attributes = {"alpha": rng.random()} if op == "Elu" else {}
        nodes.append(helper.make_node(op, inputs, [f"v{index}"], **attributes))
        values.append(last)
    nodes.append(helper.make_node("Elu", nodes[-1].output, ["y"], alpha=0.5))
    model = parse("g (float[3000] x) => (float[3000] y) { y = Neg(x) }")
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.graph.initializer.append(weights)
    return model


def disguise(model, rng):
    nodes = list(onnx.GraphProto(node=model.graph.node).node)
    rng.shuffle(nodes)
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [name + "'" if name.startswith("v") else name for name in names]
        if node.op_type in ("Add", "Mul") and rng.random() < 0.5:
            node.input.reverse()
    del model.graph.node[:]
    model.graph.node.extend(nodes)


def change_op(model, rng):
    rng.choice(model.graph.node).op_type = "Other"


def change_attribute(model, rng):
    rng.choice([node for node in model.graph.node if node.attribute]).attribute[0].f += 1


def change_byte(model, rng):
    data = bytearray(model.graph.initializer[0].raw_data)
    data[rng.randrange(len(data))] ^= 1
    model.graph.initializer[0].raw_data = bytes(data)


def change_shape(model, rng):
    model.graph.initializer[0].dims.insert(rng.randrange(2), 1)


def change_edge(model, rng):
    node = rng.choice(model.graph.node)
    position = rng.randrange(len(node.input))
    node.input[position] = "w" if node.input[position] == "x" else "x"


@pytest.mark.parametrize(
    "change", [change_op, change_attribute, change_byte, change_shape, change_edge]
)
@pytest.mark.parametrize("seed", range(8))
def test_a_disguise_keeps_equality_and_any_one_change_ends_it(compare, seed, change):
    rng = random.Random(seed)
    original, other = random_model(random.Random(seed)), random_model(rng)
    disguise(other, rng)
    compare(original, other, True)
    change(other, rng)
    compare(original, other, False)
