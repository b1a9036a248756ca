"""Runs to which the standard gives no meaning, or another one than ONNX Runtime does.

It cannot judge those, so their scenarios are struck from the model's list.
"""

import numpy as np
from onnx import helper, numpy_helper

from generated.running import SCENARIOS, all_feeds, copy, opset_of, produced, ran, run, set_outputs

# Where a NaN ranks is left open.
RANKING = {
    "MaxPool",
    "GlobalMaxPool",
    "ReduceMax",
    "ReduceMin",
    "ArgMax",
    "ArgMin",
    "TopK",
    "Hardmax",
}


def overflows(operands, result):
    """Whether finite operands give an infinity that a regrouping or a wider type would avoid.

    Between float16 ops, ONNX Runtime hands on the float that it computed.
    """
    floats = [a for a in operands if isinstance(a, np.ndarray) and a.dtype.kind == "f"]
    if not isinstance(result, np.ndarray) or result.dtype.kind != "f" or np.isfinite(result).all():
        return False
    if result.dtype == np.float16:
        return np.isinf(result).any() and all(np.isfinite(a).all() for a in floats)
    return any(np.any(np.isfinite(a) & (np.abs(a) > 1e37)) for a in floats)


def is_undefined(op, operands, attributes, results, opset):
    x = operands[0]
    if op == "Concat":  # It does not look at the other dims of an empty operand.
        return len({tuple(np.delete(a.shape, attributes["axis"] % x.ndim)) for a in operands}) > 1
    if op != "Cast" and overflows(operands, results[0]):
        return True
    if op == "Slice" and len(operands) > 4 and operands[4] is not None:
        # Going backwards, it takes the greatest ends for the least.
        return np.any(np.isin(operands[2], [2**31 - 1, 2**63 - 1]) & (operands[4] < 0))
    if op == "Gemm" and 0 in (attributes.get("alpha"), attributes.get("beta")):
        return not all(np.isfinite(a).all() for a in operands if a is not None)
    if op == "Pad":  # The standard lets a Conv or pool pad an empty image itself, but it does not.
        return 0 in x.shape[2:] and 0 not in results[0].shape[2:]
    if op in RANKING:
        return x.dtype.kind == "f" and np.isnan(x).any()
    if op == "Reshape":
        return attributes.get("allowzero") and {0, -1} <= set(operands[1].flat)
    if op in ("PRelu", "LayerNormalization", "RMSNormalization"):
        return results[0].shape != x.shape
    if op in ("Squeeze", "Unsqueeze", "Slice") and opset < 11:
        axes = attributes.get("axes", [])  # The checker misreads a Squeeze's if they are unsorted.
        return min(axes, default=0) < 0 or (op == "Squeeze" and axes != sorted(axes))
    if op == "BatchNormalization":  # In training, it overwrites the statistics that it was given.
        if not all(np.isfinite(parameter).all() for parameter in operands[1:]):
            return True
        return len(results) > 1 or not np.all(operands[4] + attributes.get("epsilon", 1e-5) > 0)
    if op == "CenterCropPad":
        return operands[1].size != len(attributes.get("axes", x.shape))
    return False


def is_defined(model, values):
    for node in model.graph.node:
        operands, results = (
            [values.get(name) for name in names] for names in (node.input, node.output)
        )
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        if node.op_type == "ConcatFromSequence" and any(item.size == 0 for item in operands[0]):
            return False  # As with Concat.
        has_tensor = operands and isinstance(operands[0], np.ndarray)
        if has_tensor and is_undefined(
            node.op_type, operands, attributes, results, opset_of(model)
        ):
            return False
    return True


def listed_scenarios(model):
    """The list travels with the model, since nesting hides the nodes that it was drawn up from."""
    listed = [entry.value for entry in model.metadata_props if entry.key == "scenarios"]
    return [int(digit) for digit in listed[0]] if listed else range(len(SCENARIOS))


def strike_undefined(model):
    """Shortens the model's list of scenarios, and returns whether any is left."""
    set_outputs(whole := copy(model), produced(model.graph))
    feeds = all_feeds(model)
    results = run(whole, feeds)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    left = [
        str(s)
        for s in listed_scenarios(model)
        if ran(results[s]) and is_defined(model, stored | feeds[s] | results[s])
    ]
    helper.set_model_props(model, {"scenarios": "".join(left)})
    return bool(left)
