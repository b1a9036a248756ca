"""A small model with weights of each size that the writers treat differently."""

import numpy as np
import onnx

from harness import parse


def weighted_model(seed=0):
    model = parse("""
        g (float[N] x) => (float[?] y) {
            same = Identity(x)
            y = Concat<axis = 0>(a, same, b, x, c, x, d)
        }""")
    rng = np.random.default_rng(seed)
    for name, size in zip("abcd", (20_001, 300, 200_000, 2), strict=True):
        values = rng.random(size, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def weights_of(model):
    return {tensor.name: tensor.raw_data for tensor in model.graph.initializer}


def save_external(model, path, **options):
    path.parent.mkdir(exist_ok=True)
    options.setdefault("location", f"{path.name}.data")
    onnx.save(model, path, save_as_external_data=True, **options)
    return path


def names_in(folder):
    return {path.name for path in folder.iterdir()}
