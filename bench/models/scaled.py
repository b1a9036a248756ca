"""Very deep and very heavy models: a two-layer Llama whose second layer is repeated."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.external_data_helper import set_external_data

from bench.models.corpus import llama
from bench.models.export import export
from bench.peers import weights_file

# name: (layers, width, heads, vocabulary, external data). A layer has 260 nodes.
MODELS: dict[str, tuple[int, int, int, int, bool]] = {
    "deep_10k": (38, 16, 4, 256, False),
    "deep_30k": (115, 16, 4, 256, False),
    "deep_100k": (384, 16, 4, 256, False),
    "deep_1m": (3846, 16, 4, 256, False),
    "heavy_2.7gb": (14, 2048, 16, 4096, True),
}


def replicate(graph: onnx.GraphProto, layers: int) -> None:
    """Grows a two-layer graph to `layers` layers, each with fresh seeded weights."""
    nodes = list(onnx.GraphProto(node=graph.node).node)
    first, last = (
        max(i for i, n in enumerate(nodes) if f"/layers.{k}/" in n.name) + 1 for k in (0, 1)
    )
    block, tail = nodes[first:last], nodes[last:]
    block_in, block_out = nodes[first - 1].output[0], block[-1].output[0]
    weights = [t for t in graph.initializer if ".layers.1." in t.name]
    local = [t.name for t in weights] + [o for n in block for o in n.output]
    local += [n.name for n in block]
    rng, hidden = np.random.default_rng(0), block_out

    def append(source: list[onnx.NodeProto], names: dict[str, str]) -> None:
        for template in source:
            node = graph.node.add()
            node.CopyFrom(template)
            node.name = names.get(node.name, node.name)
            node.input[:] = [names.get(x, x) for x in template.input]
            node.output[:] = [names.get(x, x) for x in template.output]

    del graph.node[last:]
    for k in range(2, layers):
        names = {
            x: x.replace("layers.1", f"layers.{k}") if "layers.1" in x else f"{x}.{k}"
            for x in local
        }
        append(block, names | {block_in: hidden})
        hidden = names[block_out]
        for t in weights:
            values = rng.random(tuple(t.dims), dtype=np.float32)
            values = values + 0.5 if values.ndim == 1 else (values - 0.5) * 0.07
            graph.initializer.append(numpy_helper.from_array(values, names[t.name]))
    append(tail, {block_out: hidden})


def make(name: str, path: Path) -> None:
    layers, width, heads, vocabulary, external = MODELS[name]
    export(lambda: llama(2, width, heads, vocabulary), "script", path)
    model = onnx.load(path)
    replicate(model.graph, layers)
    if external:
        for tensor in model.graph.initializer:
            set_external_data(tensor, weights_file(path).name)
    onnx.save(model, path)
