"""On random graphs with random supported sets, regions are sound and as large as can be."""

import itertools
import random

import pytest
from partitioning import TARGET, graph, partition

from harness import regraft

UNARY, BINARY = ["Abs", "Neg", "Relu", "Tanh", "Sin"], ["Add", "Sub", "Max", "Min"]


def random_graph(rng, size):
    values, lines = ["x", "z", "w"], []
    for name in (f"v{index}" for index in range(size)):
        reach = values[-rng.choice([2, 6, len(values)]) :]
        op = rng.choice(UNARY + BINARY)
        operands = rng.choices(reach, k=1 + (op in BINARY))
        lines.append(f"{name} = {op}({', '.join(operands)})")
        values.append(name)
    outputs = " ".join(dict.fromkeys([values[-1], *rng.sample(values[3:], 3)]))
    return graph("\n".join(lines), "x z", outputs, "float[2,4] w = {1, 2, 3, 4, 5, 6, 7, 8}")


def random_targets(rng):
    names = "pqr"[: rng.randint(1, 3)]
    supported = (", ".join(rng.sample(UNARY + BINARY, rng.randint(2, 7))) for _ in names)
    return "".join(f"target {name}: {ops};" for name, ops in zip(names, supported, strict=True))


def assert_nothing_more_can_merge(nodes):
    giver = {name: index for index, node in enumerate(nodes) for name in node.output}
    reads, before = [], []
    for node in nodes:
        reads.append({giver[name] for name in node.input if name in giver})
        before.append(reads[-1].union(*(before[index] for index in reads[-1])))
    for node, direct in zip(nodes, reads, strict=True):
        for index in direct:
            if node.domain.startswith(TARGET) and nodes[index].domain == node.domain:
                assert any(index in before[other] for other in direct)


@pytest.mark.parametrize("seed", range(24))
def test_random_targets(seed):
    rng = random.Random(seed)
    result = partition(random_graph(rng, rng.choice([15, 80])), random_targets(rng))
    assert_nothing_more_can_merge(result.model.graph.node)


OPTIONS = [(), ("--fuse",), ("--min-nodes", 3), ("--duplicate",)]


@pytest.mark.parametrize(("seed", "options"), list(itertools.product(range(3), OPTIONS)))
def test_random_composites(seed, options):
    rng = random.Random(seed)
    rules = """composite f: (Add | Max)(@unary(_), _);
               composite h: @unary*((Sub | Min)(_, const | _));
               target first: f, Neg;""" + random_targets(rng)
    result = partition(random_graph(rng, 60), rules, *options, equal="--duplicate" not in options)
    assert result.composites()


def test_the_result_does_not_depend_on_threads(tmp_path):
    rng = random.Random(0)
    header = '<ir_version: 10, opset_import: ["" : 18]>'
    (tmp_path / "in.onnxtxt").write_text(header + random_graph(rng, 20000))
    (tmp_path / "test.rules").write_text("composite f: Add(Neg(_), _);" + random_targets(rng))
    outputs = set()
    for threads in (1, 5):
        paths = tmp_path / "in.onnxtxt", tmp_path / "out.onnx", "--rules", tmp_path / "test.rules"
        regraft("partition", *paths, "--threads", threads)
        outputs.add((tmp_path / "out.onnx").read_bytes())
    assert len(outputs) == 1
