"""Tells a wrong result from one that is about as accurate as the original, element by element.

The truth is the original computed in double. It is computed again with noise wherever the original
rounds, and an element may be as far from the truth as a small multiple of what the noise does.
Inputs and constants are exact, so `x - mean` has no error where the two are equal.

A value is *strict* if only elementwise ops and moves lie between it and the inputs. A step, such
as a Floor or a comparison, reads a strict value as the original computes it, without noise: Regraft
promises to keep every bit there.
"""

import contextlib

import numpy as np

from generated.stepwise import Stuck, Value, is_float, run_stepwise

NOISE = {2: 6, 4: 16, 8: 16}  # in roundings, by the bytes of a float: a float16 has few to spare
MARGIN = 2  # times the farthest that the noise has moved an element
NOISY_RUNS = 48


def words(text):
    return set(text.split())


STEPS = words("""Floor Ceil Round Sign Equal Less Greater LessOrEqual GreaterOrEqual Range""")
EXACT = words("""Identity Dropout Cast Neg Abs Relu Clip Min Max Where Reshape Flatten Squeeze
    Unsqueeze Transpose Slice Gather GatherElements GatherND Concat Split Expand Tile Pad Trilu
    DepthToSpace SpaceToDepth MaxPool GlobalMaxPool ReduceMax ReduceMin ArgMax ArgMin TopK Hardmax
    Shape Size IsNaN IsInf NonZero""")
# Approximations, whose error is that of a result near 1.
WINDOWS = words("HannWindow HammingWindow BlackmanWindow")
SATURATING = WINDOWS | words("Sigmoid Tanh Erf Softplus Elu Selu Celu Sin Cos")
ELEMENTWISE = SATURATING | words(
    "Add Sub Mul Div Reciprocal Sqrt Exp Log LeakyRelu PRelu CastLike Mod"
)
# Any other op takes several steps inside, which noise on its operands stands for. In these, the
# operands after the first decide the shape.
RESIZING = words("Resize Upsample OneHot")


def widened(data):
    return data.astype(float) if is_float(data) else data


def working_dtype(call, dtype):
    """The standard's Attention scales by a float, also in double."""
    return np.dtype(np.float32) if call.op == "Attention" and dtype == np.float64 else dtype


def ramp_top(call, operands):
    """The upper bound of a clip such as `relu6`, up to 16, or else 0.

    Such a clip may become a HardSigmoid, and then has the error of a result at its bound.
    """
    place = 2 if call.op == "Clip" else 1
    top = operands[place].data if place < len(operands) else call.attributes.get("max")
    is_ramp = top is not None and np.size(top) == 1 and 0 < top < 2.0**32
    return min(float(np.ravel(top)[0]), 16) if is_ramp else 0


class Noisy:
    """Applies calls in double. Without a random generator, it adds no noise."""

    def __init__(self, rng=None):
        self.rng = rng

    def shaken(self, wide, dtype, least_size=0):
        """`wide` after an error of a few roundings to `dtype`, which has a limited range."""
        if self.rng is None:
            return wide
        limits = np.finfo(dtype)
        size = np.maximum(np.abs(wide), max(least_size, float(limits.smallest_normal)))
        error = (
            self.rng.uniform(-1, 1, wide.shape)
            * NOISE[dtype.itemsize]
            * float(limits.eps / 2)
            * size
        )
        moved = np.where(
            np.isfinite(wide) & (np.maximum(np.abs(wide), least_size) > 0), wide + error, wide
        )
        return np.where(np.abs(moved) > float(limits.max), moved * np.inf, moved)

    def in_double(self, call, operands):
        """In float, if ONNX Runtime has no kernel for double. What overflows there is unknown."""
        if call.op == "Softplus":  # Its function overflows before opset 22.
            return [np.logaddexp(operands[0], 0)]
        with contextlib.suppress(Stuck):
            return call(operands)
        results = call([a.astype(np.float32) if is_float(a) else a for a in operands])
        if self.rng and all(np.isfinite(a).all() for a in operands if is_float(a)):
            return [np.nan_to_num(a) if is_float(a) else a for a in results]
        return results

    def error_of_mean(self, call, x, scale, dtype):
        """What rounding its mean does to a LayerNormalization. Noise on two elements does less."""
        axes = tuple(range(call.attributes.get("axis", -1) % x.ndim, x.ndim))
        mean = x.mean(axes, keepdims=True)
        variance = x.var(axes, keepdims=True) + call.attributes.get("epsilon", 1e-5)
        return np.nan_to_num((self.shaken(mean, dtype) - mean) / np.sqrt(variance) * scale)

    def with_any_zeros(self, array):
        """A rewrite may change the sign of a zero."""
        if self.rng is None or array.all():
            return array
        return np.where((array == 0) & (self.rng.random(array.shape) < 0.5), -array, array)

    def __call__(self, call, operands):
        own = call([value.data for value in operands])
        floats = [value for value in operands if is_float(value.data)]
        is_strict = all(value.is_strict for value in floats)
        is_step = call.op in STEPS or (call.op.startswith("Cast") and not is_float(own[0]))
        if (not floats and call.op not in WINDOWS) or (is_step and is_strict):
            return [Value(self.with_any_zeros(a) if is_step and is_float(a) else a) for a in own]
        is_exact = is_step or call.op in EXACT
        is_simple = is_exact or call.op in ELEMENTWISE
        wide = [widened(value.data) if value.wide is None else value.wide for value in operands]
        for place, value in enumerate(operands[: 1 if call.op in RESIZING else None]):
            if is_float(value.data) and not is_simple:
                wide[place] = self.shaken(wide[place], working_dtype(call, value.data.dtype))
        if call.op in ("Clip", "Min") and (top := ramp_top(call, operands)):
            wide[0] = self.shaken(wide[0], operands[0].data.dtype, top)
        try:
            results = self.in_double(call, wide)
        except Stuck:
            results = own
        if call.op == "LayerNormalization" and own[0].size and own[0].shape == wide[0].shape:
            results = [results[0] + self.error_of_mean(call, *wide[:2], own[0].dtype), *results[1:]]
        values = []
        for data, result in zip(own, map(widened, results), strict=True):
            if not is_float(data):
                values.append(Value(data if isinstance(data, list) else result))
                continue
            if call.op == "Clip":  # A bound that is omitted is that of the dtype.
                result = np.where(np.abs(data) == np.finfo(data.dtype).max, data, result)
            if not is_exact:  # The standard's Gelu has a sum of 1 and Erf.
                result = self.shaken(result, data.dtype, call.op in SATURATING | {"Gelu"})
            if not (is_strict and is_simple):
                data = result.astype(data.dtype)
            data, result = self.with_any_zeros(data), self.with_any_zeros(result)
            values.append(Value(data, wide=result, is_strict=is_step or (is_strict and is_simple)))
        return values


def distance(a, b):
    """Elementwise, with like NaNs and infinities equal and unlike ones infinitely far apart."""
    if a.dtype.kind != "f":
        return np.where(a == b, 0, np.inf)
    gap = np.abs(a.astype(float) - b.astype(float))
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.where(np.isnan(gap), np.inf, gap))


def same_bits(actual, expected):
    """NaNs may differ in their payloads."""
    if actual.shape != expected.shape:
        return False
    if actual.dtype.kind != "f":
        return np.array_equal(actual, expected)
    return actual.tobytes() == expected.tobytes() or (
        np.array_equal(actual, expected, equal_nan=True)
        and np.all((np.signbit(actual) == np.signbit(expected)) | np.isnan(actual))
    )


def differing(actual, expected):
    """The elements that differ by more than two units of the last place."""
    if actual.dtype.kind != "f":
        return actual != expected
    size = np.abs(np.where(np.isfinite(expected), expected, 0), dtype=float)
    return distance(actual, expected) > 2 * float(np.finfo(actual.dtype).eps) * size


def is_close(actual, expected):
    if actual.shape != expected.shape:
        return False
    return actual.tobytes() == expected.tobytes() or not differing(actual, expected).any()


class Rounding:
    """What rounding can do to a model's outputs for one feed. Runs are made as they are needed."""

    def __init__(self, model, feed):
        self.model, self.feed, self.runs = model, feed, []

    def outputs(self, name):
        """The truth, and then the noisy results."""
        for seed in range(1 + NOISY_RUNS):
            if seed == len(self.runs):
                noisy = Noisy(np.random.default_rng(seed) if seed else None)
                self.runs.append(run_stepwise(self.model, self.feed, noisy))
            if self.runs[seed]:
                value = self.runs[seed][name]
                yield value.data if value.wide is None else value.wide

    def explains(self, name, actual, originals):
        """Whether `actual` is right. `originals` are the original's results in its own dtypes."""
        if actual.shape != originals[0].shape:
            return any(array.shape != originals[0].shape for array in self.outputs(name))
        outputs = self.outputs(name)
        truth = next(outputs, originals[0])
        if truth.shape != actual.shape:
            return True
        error, open_ = distance(actual, truth), differing(actual, originals[0])
        for samples in originals, outputs:
            for sample in samples:
                if sample.shape != truth.shape:
                    return True
                open_ &= error > MARGIN * distance(sample, truth)
                if not open_.any():
                    return True
        return False
