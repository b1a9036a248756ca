"""Partitions a model, and checks all that must hold whatever the rules were."""

import json
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnx.inliner

from harness import all_nodes, assert_close, parse, random_feeds, regraft, session

TARGET = "regraft.target."


@dataclass
class Partitioned:
    model: onnx.ModelProto
    summary: str
    manifest: dict

    def function(self, node):
        key = node.domain, node.op_type, node.overload
        return next(
            (f for f in self.model.functions if (f.domain, f.name, f.overload) == key), None
        )

    def called(self, domain):
        """The function of each call into domains that start so, wherever the call is."""
        graphs = [self.model.graph, *self.model.functions]
        calls = [n for graph in graphs for n in all_nodes(graph) if n.domain.startswith(domain)]
        return [self.function(call) for call in calls]

    def regions(self, target=""):
        return [op_list(function) for function in self.called(TARGET + target)]

    def composites(self):
        return [(f.name, op_list(f)) for f in self.called("regraft.composite")]

    def fused(self):
        return [op_list(function) for function in self.called("regraft.fused")]

    def host(self):
        nodes = all_nodes(self.model.graph)
        return [n.op_type for n in nodes if n.op_type != "Constant" and not self.function(n)]

    def expanded(self, graph):
        """Each node but Constant, as often as calls reach it, by its op."""
        counts = Counter()
        for node in all_nodes(graph):
            function = self.function(node)
            counts += self.expanded(function) if function else Counter([node.op_type])
        del counts["Constant"]
        return counts


def op_list(graph):
    return " ".join(node.op_type for node in graph.node if node.op_type != "Constant")


def run_parts(folder, feeds):
    """Runs a split model by its manifest."""
    manifest, values = json.loads((folder / "manifest.json").read_text()), dict(feeds)
    for part in manifest["regions"]:
        names = part["inputs"] + [name for name in part.get("optional_inputs", []) if name in feeds]
        results = session(folder / part["file"]).run(part["outputs"], {n: values[n] for n in names})
        values.update(zip(part["outputs"], results, strict=True))
    return [values[name] for name in manifest["outputs"]]


def partition(model, rules, *options, feeds=None, equal=True):
    """`model` is a ModelProto or ONNX text. `equal` is false where nodes get copied."""
    model = parse(model) if isinstance(model, str) else model
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        before, after, inlined = (folder / f"{stem}.onnx" for stem in ("in", "out", "inlined"))
        onnx.save(model, before)
        (folder / "test.rules").write_text(rules)
        options += ("--rules", folder / "test.rules", "--split", folder / "parts")
        summary = regraft("partition", before, after, *options).stdout
        manifest = json.loads((folder / "parts" / "manifest.json").read_text())
        result = Partitioned(onnx.load(after), summary, manifest)

        onnx.checker.check_model(result.model, full_check=True)  # which refuses a cycle too
        for part in manifest["regions"]:
            onnx.checker.check_model(folder / "parts" / part["file"])
        if equal:
            assert result.expanded(result.model.graph) == Partitioned(model, "", {}).expanded(
                model.graph
            )
            onnx.save(onnx.inliner.inline_local_functions(model), before)
            onnx.save(onnx.inliner.inline_local_functions(result.model), inlined)
            regraft("equal", before, inlined)
        feeds = random_feeds(model) if feeds is None else feeds
        expected = session(model).run(None, feeds)
        assert_close(session(result.model).run(None, feeds), expected)
        assert_close(run_parts(folder / "parts", feeds), expected)
    return result


def graph(body, inputs="x", outputs="y", constants=""):
    """A graph whose inputs and outputs are all float[2,4]."""
    typed = [
        ", ".join(f"float[2,4] {name}" for name in names.split()) for names in (inputs, outputs)
    ]
    return f"g ({typed[0]}) => ({typed[1]}) <{constants}> {{ {body} }}"
