"""A matrix that is stored twice, once transposed."""

import numpy as np
import pytest
from onnx import numpy_helper

from harness import assert_same_function, optimize, parse


def language_model(rows, columns, flaw):
    model = parse(f"""g (int64[N] ids) => (float[N,{rows}] y)
        {{ x = Gather(table, ids) y = MatMul(x, head) }}""")
    table = np.random.default_rng(0).normal(size=(rows, columns)).astype(np.float32)
    head = table.T.copy()
    head[-1, -1] += flaw
    arrays = {"head": head, "table": table}
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return model


def stored(model, *options):
    optimized = optimize(model, *options)
    assert_same_function(model, optimized)
    assert optimize(optimized, *options).graph.node == optimized.graph.node
    return sorted(tensor.name for tensor in optimized.graph.initializer)


@pytest.mark.parametrize("shape", [(700, 300), (300, 300), (200, 90)])
def test_it_is_stored_once_on_request(shape):
    assert stored(language_model(*shape, 0), "--enable", "tie_weights") == ["table"]
    assert stored(language_model(*shape, 0)) == ["head", "table"]
    assert stored(language_model(*shape, 1), "--enable", "tie_weights") == ["head", "table"]
