"""Graphs of the shapes that make an optimizer quadratic, at any size, in the native format.

usage: python -m bench.models.awkward SHAPE NODES FILE.msgpack
"""

import random
import shutil
import struct
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgpack


class Records:
    """An array that is packed as it grows, so that ten million items need no memory."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the object)
        self.pack = msgpack.Packer().pack
        self.count = 0

    def add(self, *items: Any) -> None:
        self.file.writelines(map(self.pack, items))
        self.count += len(items)


def value(name: str, shape: list[int | str], dtype: str = "float") -> dict[str, Any]:
    return {"name": name, "dtype": dtype, "shape": shape}


def integers(name: str, *numbers: int) -> dict[str, Any]:
    data = struct.pack(f"<{len(numbers)}q", *numbers)
    return value(name, [len(numbers)], "int64") | {"data": data}


def scalar(name: str, number: float) -> dict[str, Any]:
    return value(name, []) | {"data": struct.pack("<f", number)}


class Graph:
    """Reads the float `v0` and the bool `flag`, and gives the float `y`."""

    def __init__(self) -> None:
        self.nodes, self.tensors, self.functions = Records(), Records(), Records()

    def node(self, op: str, operands: list[str], result: str, **attributes: Any) -> None:
        self.nodes.add(
            [op, operands, [result], attributes] if attributes else [op, operands, [result]]
        )

    def save(self, path: Path) -> None:
        packer = msgpack.Packer()
        graph = {
            "name": "g",
            "inputs": [value("v0", ["N", 4]), value("flag", [], "bool")],
            "outputs": [value("y", ["M", 4])],
            "tensors": self.tensors,
            "nodes": self.nodes,
        }
        model = {"format": "regraft", "version": 1, "ir_version": 10}
        model |= {"opsets": {"": 18, "local": 1}, "graph": graph, "functions": self.functions}
        with path.open("wb") as file:

            def write(item: Any) -> None:
                if isinstance(item, Records):
                    file.write(packer.pack_array_header(item.count))
                    item.file.seek(0)
                    shutil.copyfileobj(item.file, file)
                elif isinstance(item, dict):
                    file.write(packer.pack_map_header(len(item)))
                    for key, inner in item.items():
                        write(key)
                        write(inner)
                else:
                    file.write(packer.pack(item))

            write(model)


def chain(graph: Graph, size: int) -> None:
    """Nothing to rewrite."""
    for i in range(size):
        graph.node("Sin" if i % 2 else "Cos", [f"v{i}"], f"v{i + 1}")
    graph.node("Neg", [f"v{size}"], "y")


def constant_chain(graph: Graph, size: int) -> None:
    graph.tensors.add(scalar("c0", 1.0))
    for i in range(size):
        graph.node("Add", [f"c{i}", "c0"], f"c{i + 1}")
    graph.node("Mul", ["v0", f"c{size}"], "y")


def tensor_chain(graph: Graph, size: int) -> None:
    """The same with constants of 1 KiB, which are too large for inference to fold."""
    graph.tensors.add(value("c0", [64, 4]) | {"data": struct.pack("<256f", *range(256))})
    for i in range(size):
        graph.node("Add", [f"c{i}", "c0"], f"c{i + 1}")
    graph.node("Concat", ["v0", f"c{size}"], "y", axis=0)


def identity_chain(graph: Graph, size: int) -> None:
    for i in range(size):
        graph.node("Identity", [f"v{i}"], f"v{i + 1}")
    graph.node("Neg", [f"v{size}"], "y")


def cancelling_chain(graph: Graph, size: int) -> None:
    """Every match overlaps the next."""
    for i in range(size):
        graph.node("Transpose", [f"v{i}"], f"v{i + 1}", perm=[1, 0])
    graph.node("Transpose", [f"v{size}"], "y", perm=[1, 0] if size % 2 else [0, 1])


def many_readers(graph: Graph, size: int) -> None:
    """The value that they all read is itself replaced."""
    graph.node("Neg", ["v0"], "minus")
    graph.node("Neg", ["minus"], "shared")
    for i in range(size):
        graph.node("PRelu", [f"v{i}", "shared"], f"v{i + 1}")
    graph.node("Neg", [f"v{size}"], "y")


def wide_concat(graph: Graph, size: int) -> None:
    for i in range(size):
        graph.node("Elu", ["v0"], f"v{i + 1}", alpha=1.0 + i)
    graph.node("Concat", [f"v{i}" for i in range(size + 1)], "y", axis=0)


def nested_concats(graph: Graph, size: int) -> None:
    """Merging them a pair at a time copies the operands over and over."""
    for i in range(size):
        graph.node("Concat", [f"v{i}", "v0"], f"v{i + 1}", axis=0)
    graph.node("Neg", [f"v{size}"], "y")


def constant_concats(graph: Graph, size: int) -> None:
    """The same on constants, whose folds grow with each link."""
    graph.tensors.add(value("c0", [1, 4]) | {"data": struct.pack("<4f", 1, 2, 3, 4)})
    for i in range(size):
        graph.node("Concat", [f"c{i}", "c0"], f"c{i + 1}", axis=0)
    graph.node("Concat", ["v0", f"c{size}"], "y", axis=0)


def many_constants(graph: Graph, size: int) -> None:
    """One value is read with a constant of its own each time, and all the results are joined."""
    for i in range(size):
        graph.tensors.add(scalar(f"c{i}", 2.0 + i))
        graph.node("Add", ["v0", f"c{i}"], f"sum{i}")
    graph.node("Concat", [f"sum{i}" for i in range(size)], "y", axis=0)


def small_body(operand: str, prefix: str, alpha: float) -> list[Any]:
    return [
        ["Neg", [operand], [prefix + "a"]],
        ["Neg", [prefix + "a"], [prefix + "b"]],
        ["Elu", [prefix + "b"], [prefix + "c"], {"alpha": alpha}],
        ["Sin", [prefix + "c"], [prefix]],
    ]


def many_ifs(graph: Graph, size: int) -> None:
    count = size // 10
    for i in range(count):
        branches = {
            f"{side}_branch": {
                "graph": {
                    "name": side,
                    "outputs": [value(f"{side}{i}", ["N", 4])],
                    "nodes": small_body(f"v{i}", f"{side}{i}", sign * (1.0 + i)),
                }
            }
            for side, sign in (("then", 1), ("else", -1))
        }
        graph.node("If", ["flag"], f"v{i + 1}", **branches)
    graph.node("Neg", [f"v{count}"], "y")


def many_functions(graph: Graph, size: int) -> None:
    count = size // 10
    for i in range(count):
        nodes = small_body("x", "t", 1.0 + i) + small_body("t", "y", 0.5)
        function = {"domain": "local", "name": f"F{i}", "opsets": {"": 18}, "nodes": nodes}
        graph.functions.add(function | {"inputs": ["x"], "outputs": ["y"]})
        graph.nodes.add([f"F{i}", [f"v{i}"], [f"v{i + 1}"], {}, {"domain": "local"}])
    graph.node("Neg", [f"v{count}"], "y")


def similar_weights(graph: Graph, size: int) -> None:
    """A weight of 64 KiB for each 200 of the size. Any two differ in a byte or two."""
    count, rows = size // 200, 4096
    graph.node("ReduceSum", ["v0"], "s0")
    for i in range(count):
        data = bytearray(struct.pack("<4f", 1, 2, 3, 4) * rows)
        data[4 * (1000 + i // 255 * 7)] = 1 + i % 255
        graph.tensors.add(value(f"w{i}", [rows, 4]) | {"data": data})
        graph.node("PRelu", [f"w{i}", f"s{i}"], f"s{i + 1}")
    graph.node("Neg", [f"s{count}"], "y")


def growing_shapes(graph: Graph, size: int) -> None:
    """Each dim is a longer expression of the one before."""
    count = size // 5
    graph.tensors.add(integers("zero", 0), integers("three", 3))
    for i in range(count):
        graph.node("Shape", [f"v{i}"], f"rows{i}", end=1)
        graph.node("Mul", [f"rows{i}", f"rows{i}"], f"square{i}")
        graph.node("Div", [f"square{i}", "three"], f"end{i}")
        graph.node("Slice", [f"v{i}", "zero", f"end{i}"], f"part{i}")
        graph.node("Concat", [f"part{i}", "v0"], f"v{i + 1}", axis=0)
    graph.node("Neg", [f"v{count}"], "y")


def summed_shapes(graph: Graph, size: int) -> None:
    """Each shape is a multiple that no other has, and each could be rebuilt in turn."""
    graph.node("Shape", ["v0"], "s0")
    for i in range(size):
        graph.node("Add", [f"s{i}", "s0"], f"s{i + 1}")
    graph.node("ConstantOfShape", [f"s{size}"], "zeros")
    graph.node("ReduceSum", ["zeros"], "total")
    graph.node("Add", ["v0", "total"], "y")


def sequence_reads(graph: Graph, size: int) -> None:
    """Each piece has a size of its own, and their sum has the size that all broadcast to."""
    count = size // 2
    graph.tensors.add(integers("sizes", *[1] * count))
    graph.node("SplitToSequence", ["v0", "sizes"], "pieces")
    for i in range(count):
        graph.tensors.add(integers(f"i{i}", i) | {"shape": []})
        graph.node("SequenceAt", ["pieces", f"i{i}"], f"piece{i}")
        graph.node("Add", [f"v{i}", f"piece{i}"], f"v{i + 1}")
    graph.node("Neg", [f"v{count}"], "y")


def out_of_order(graph: Graph, size: int) -> None:
    graph.node("Neg", [f"v{size}"], "y")
    for i in reversed(range(size)):
        graph.node("Sin" if i % 2 else "Cos", [f"v{i}"], f"v{i + 1}")


def shuffled(graph: Graph, size: int) -> None:
    for i in random.Random(0).sample(range(size), size):
        graph.node("Sin" if i % 2 else "Cos", [f"v{i}"], f"v{i + 1}")
    graph.node("Neg", [f"v{size}"], "y")


SHAPES: dict[str, Callable[[Graph, int], None]] = {
    shape.__name__: shape
    for shape in (
        chain,
        constant_chain,
        tensor_chain,
        identity_chain,
        cancelling_chain,
        many_readers,
        wide_concat,
        nested_concats,
        constant_concats,
        many_constants,
        many_ifs,
        many_functions,
        similar_weights,
        growing_shapes,
        summed_shapes,
        sequence_reads,
        out_of_order,
        shuffled,
    )
}


def write_shape(shape: str, size: int, path: Path) -> None:
    graph = Graph()
    SHAPES[shape](graph, size)
    graph.save(path)


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in SHAPES:
        sys.exit(f"{__doc__}\nShapes: {', '.join(SHAPES)}")
    write_shape(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
