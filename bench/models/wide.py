"""Models whose single weights are huge. Their weights overlap in one file of repeated numbers, so
they cost little disk."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from bench.peers import weights_file

Shapes = dict[str, tuple[int, ...]]
WIDTH, INNER = 4096, 11008
SHIFT = 4096  # bytes from one weight to the next, so that no two are equal


def shaped_7b() -> tuple[str, Shapes]:
    """The weights of Llama 2 7B, stored as PyTorch has them. Attention is a stand-in."""
    shapes: Shapes = {"table": (32000, WIDTH)}
    lines = ["h0 = Gather(table, ids)"]

    def linear(name: str, x: str, rows: int, columns: int) -> str:
        shapes[f"{name}_w"] = rows, columns
        lines.append(f"{name}_t = Transpose({name}_w) {name} = MatMul({x}, {name}_t)")
        return name

    for n in range(32):
        q, k, v = (linear(f"{part}{n}", f"h{n}", WIDTH, WIDTH) for part in "qkv")
        lines.append(f"s{n} = Mul({q}, {k}) p{n} = Softmax(s{n}) a{n} = Mul(p{n}, {v})")
        lines.append(f"r{n} = Add(h{n}, {linear(f'o{n}', f'a{n}', WIDTH, WIDTH)})")
        gate, up = (linear(f"{part}{n}", f"r{n}", INNER, WIDTH) for part in "gu")
        lines.append(f"e{n} = Sigmoid({gate}) m{n} = Mul(e{n}, {up})")
        lines.append(f"h{n + 1} = Add(r{n}, {linear(f'd{n}', f'm{n}', WIDTH, INNER)})")
    linear("y", "h32", 32000, WIDTH)
    return f"g (int64[S] ids) => (float[S,32000] y) {{ {' '.join(lines)} }}", shapes


def head(body: str, columns: int) -> tuple[str, Shapes]:
    """A float16 head for a vocabulary of 128,256, as in Llama 3."""
    text = f"g (float16[B,S,{columns}] x) => (float16[B,S,128256] y) {{ {body} }}"
    return text, {"w": (128256, WIDTH), "gain": (WIDTH,)}


MODELS = {
    "shaped_7b": shaped_7b(),
    "head_after_gain": head("n = Mul(x, gain) t = Transpose(w) y = MatMul(n, t)", WIDTH),
    "head_scaled": head("s = Mul(w, gain) t = Transpose(s) y = MatMul(x, t)", WIDTH),
    "head_sliced": head(
        """one = Constant<value_ints = [1]>() end = Constant<value_ints = [3073]>()
           s = Slice(w, one, end, one) t = Transpose(s) y = MatMul(x, t)""",
        3072,
    ),
}


def make(name: str, path: Path) -> None:
    text, shapes = MODELS[name]
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}')
    code = model.graph.output[0].type.tensor_type.elem_type
    dtype, end = onnx.helper.tensor_dtype_to_np_dtype(code), 0
    for index, (key, shape) in enumerate(shapes.items()):
        tensor = model.graph.initializer.add(name=key, data_type=code, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        length = math.prod(shape) * dtype.itemsize
        place = {"location": weights_file(path).name, "offset": index * SHIFT, "length": length}
        for field, value in place.items():
            tensor.external_data.add(key=field, value=str(value))
        end = max(end, index * SHIFT + length)
    rng = np.random.default_rng(0)
    numbers = (rng.uniform(0.01, 0.1, 2**22 + 7) * rng.choice([-1, 1], 2**22 + 7)).astype(dtype)
    with weights_file(path).open("wb") as file:
        while file.tell() < end:
            file.write(numbers.tobytes())
    onnx.save(model, path)
