"""ONNX Runtime's Attention refuses empty operands, so the standard's definition stands in for it.

That holds only where an input of the model is empty. docs/attention.md states the limit.
"""

import numpy as np

from generated.stepwise import Stuck, Value, run_stepwise


def by_definition(q, k, v, _mask=None, past_k=None, past_v=None):
    """There is no row to compute, or no value to add up."""
    try:
        caches = [
            new if past is None else np.concatenate([past, new], axis=2)
            for past, new in [(past_k, k), (past_v, v)]
        ]
    except ValueError as error:
        raise Stuck(f"Attention: {error}") from None
    return [np.zeros((*q.shape[:3], v.shape[3]), q.dtype), *caches]


def run_empty_attention(model, feed):
    """The outputs by name, if an empty input leaves an Attention nothing to do; else None."""
    met = []

    def apply(call, operands):
        arrays = [value.data for value in operands]
        if call.op == "Attention" and arrays[0].ndim == 4 and len(arrays) <= 6:
            results = by_definition(*arrays)
            if not results[0].size or not results[2].size:
                met.append(call)
                return [Value(data) for data in results[: len(call.node.output)]]
        return [Value(data) for data in call(arrays)]

    if all(array.size for array in feed.values()):
        return None
    values = run_stepwise(model, feed, apply)
    return {name: value.data for name, value in values.items()} if values and met else None
