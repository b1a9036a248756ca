"""Why ONNX Runtime may be no judge of a value.

A cause arises at one node in one run, and belongs to the values that are computed from that node.
No other value is excused by it.
"""

import re

import numpy as np

from generated.stepwise import UNDEFINED, Value, is_float, run_stepwise

RANDOM = "random op"
FLOAT16 = "float16 not rounded between ops"
ZERO_SIGN = "sign of a zero from Where, Min or Max"
POWER = "last bit of Pow"

MISFIT = "Concat of an empty operand with other dims"
RANKING = "MaxPool|GlobalMaxPool|ReduceMax|ReduceMin|ArgMax|ArgMin|TopK|Hardmax"


def undefined_by(call, operands, results):
    """Why the standard gives this call no meaning, or another one than ONNX Runtime does."""
    op, x = call.op, operands[0]
    if op == "ConcatFromSequence":  # As with Concat.
        return len({item.shape for item in x}) > 1 and not all(item.size for item in x) and MISFIT
    if not isinstance(x, np.ndarray):
        return None
    if op == "Concat" and not all(a.size for a in operands):
        axis = call.attributes["axis"] % x.ndim
        shapes = {a.shape[:axis] + a.shape[axis + 1 :] for a in operands}
        # It skips an empty operand, which means something only beside others and with no length.
        has_gap = any(a.shape[axis] and not a.size for a in operands) or not results[0].size
        return len(shapes) > 1 and has_gap and MISFIT
    if op in ("Cast", "CastLike") and is_float(x) and results[0].dtype.kind in "iu":
        return np.any(np.trunc(x) != results[0]) and "Cast to an integer that is too narrow"
    if op == "Slice" and len(operands) > 4 and operands[4] is not None:
        greatest = np.isin(operands[2], [2**31 - 1, 2**63 - 1])  # It takes these for the least.
        return np.any(greatest & (operands[4] < 0)) and "Slice backwards to the greatest end"
    if op == "Pad":  # The standard lets a Conv or pool pad an empty image itself, but it does not.
        return 0 in x.shape[2:] and 0 not in results[0].shape[2:] and "Pad of an empty image"
    if op == "Conv":  # Some of its kernels multiply the padding, and some skip it.
        return not np.isfinite(operands[1]).all() and "Conv with a weight that is not finite"
    if re.fullmatch(RANKING, op):
        return is_float(x) and np.isnan(x).any() and "rank of a NaN"
    if op == "Reshape" and call.attributes.get("allowzero"):
        return {0, -1} <= set(operands[1].flat) and "Reshape to both 0 and -1"
    if op in ("PRelu", "LayerNormalization", "RMSNormalization"):
        return results[0].shape != x.shape and "parameter larger than its operand"
    if op in ("Squeeze", "Unsqueeze", "Slice") and call.opset < 11:
        axes = call.attributes.get("axes", [])
        is_misread = op == "Squeeze" and axes != sorted(axes)  # by the checker
        return (min(axes, default=0) < 0 or is_misread) and "negative or unsorted axes"
    if op == "AveragePool" and np.less(x.shape[2:], call.attributes["kernel_shape"]).any():
        return not any(call.attributes.get("pads", [])) and "window larger than its image"
    if op == "BatchNormalization" and not np.isfinite(operands[1]).all():  # It regroups the steps.
        return "BatchNormalization with a scale that is not finite"
    if op == "BatchNormalization":  # It overwrites the statistics that it was given.
        return len(results) > 1 and "BatchNormalization in training"
    if op == "Dropout" and call.opset < 12:  # ONNX Runtime leaves it all false.
        return len(results) > 1 and "mask of a Dropout before opset 12"
    if op == "Split" and len(operands) > 1 and operands[1] is not None:
        return operands[1].size == 0 and "Split by an empty list"
    if op == "Expand" or op.endswith("Window"):
        return operands[-1].ndim != (op == "Expand") and "shape or size of the wrong rank"
    if op == "CausalConvWithState" and len(operands) > 3 and operands[3] is not None:
        return operands[3].shape != (*x.shape[:2], operands[1].shape[2] - 1) and "misfit state"
    if op == "GatherND" and (batch := call.attributes.get("batch_dims")):
        return x.shape[:batch] != operands[1].shape[:batch] and "GatherND of unlike batches"
    if op == "MeanVarianceNormalization":
        return max(call.attributes.get("axes", [3])) >= x.ndim and "axis out of range"
    if op == "RotaryEmbedding" and x.dtype == np.float16:  # It multiplies in float.
        largest = np.abs(x).max(initial=0) * max(np.abs(t).max(initial=0) for t in operands[1:3])
        return np.isinf(largest) and "rotation whose products overflow float16"
    if op == "Attention":
        return sum(past is not None for past in operands[4:6]) == 1 and "half a cache"
    if op == "CenterCropPad":
        fits = operands[1].size == len(call.attributes.get("axes", x.shape))
        return not (fits and np.all(operands[1] >= 0)) and "CenterCropPad to no shape"
    if op == "QuantizeLinear":
        return not operands[1].all() and "QuantizeLinear with a scale of 0"
    return None


def arising(call, operands, results):
    """The causes that arise at this call."""
    is_training = call.op == "Dropout" and len(operands) > 2 and operands[2]
    if is_training or re.match("Random|Bernoulli|Multinomial", call.op):
        yield RANDOM
    if any(is_float(data) and data.dtype == np.float16 for data in [*operands, *results]):
        yield FLOAT16
    # The next two depend on the operands' shapes.
    if call.op in ("Where", "Min", "Max") and is_float(results[0]) and not results[0].all():
        yield ZERO_SIGN
    if call.op == "Pow" and is_float(results[0]):
        yield POWER
    if operands and (reason := undefined_by(call, operands, results)):
        yield UNDEFINED + reason


def trace(model, feed):
    """The outputs' Values with their causes, or none if the model cannot be run node by node."""

    def apply(call, operands):
        arrays = [value.data for value in operands]
        results = call(arrays)
        own = frozenset(arising(call, arrays, results))
        if UNDEFINED + MISFIT in own:  # Its gap is left unwritten.
            results = [np.zeros_like(results[0])]
        causes = own.union(*(v.causes for v in operands))
        return [Value(data, causes) for data in results]

    return run_stepwise(model, feed, apply) or {}


def undefined_causes(value):
    return {cause for cause in value.causes if cause.startswith(UNDEFINED)}
