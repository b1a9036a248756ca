"""The steps that grow a draft. Each proposes a few nodes over the values that are there."""

import math

import numpy as np
from onnx import numpy_helper

from generated.draft import Unfit, type_code

DTYPES = ["float32"] * 3 + [
    "float64",
    "float16",
    "int64",
    "int64",
    "int32",
    "uint8",
    "int8",
    "bool",
]
END = 2**63 - 1

UNARY = {
    "f": "Neg Abs Relu Relu Sigmoid Tanh Exp Log Sqrt Reciprocal Floor Ceil Round Sign Erf "
    "Softplus LeakyRelu HardSigmoid HardSwish Elu Sin Identity Dropout IsNaN IsInf Gelu",
    "i": "Neg Abs Relu Sign Identity BitwiseNot",
    "u": "Abs Sign Identity BitwiseNot",
    "b": "Not Identity",
}
ARITHMETIC = "Add Add Sub Mul Mul Div Min Max Equal Less Greater LessOrEqual GreaterOrEqual"
BINARY = {
    "f": ARITHMETIC + " Pow Sum Mean PRelu",
    "i": ARITHMETIC + " Mod BitwiseAnd BitwiseOr",
    "u": ARITHMETIC + " Mod BitwiseXor",
    "b": "And Or Xor Equal",
}
AFFINE = ["Add", "Sub", "Mul", "Mul", "Div", "Div"]
EVERYDAY = [0.1, 0.3, 0.7, 3, 3.3, 6, 7, 7.1, 10, 21, 224, 255, 256]
REDUCTIONS = "ReduceSum ReduceSum ReduceMean ReduceMean ReduceMax ReduceMin ReduceProd ReduceL2"


def one_of(d, words):
    return d.rng.choice(words.split())


def maybe(d, value):
    return value if d.chance(0.5) else None


def broadcasts(a, b):
    pairs = zip(a.sample.shape[::-1], b.sample.shape[::-1], strict=False)
    return all(m == n or 1 in (m, n) for m, n in pairs)


def partner(d, x, dtype=None):
    """A second operand for `x`: a constant, another value or a new input."""
    dtype = dtype or x.dtype
    if d.chance(0.4):
        return d.pick(where=lambda v: v.dtype == dtype and broadcasts(v, x))
    dims = [n if n is not None and d.chance(0.5) else 1 for n in x.dims]
    dims = d.choose([], [], dims, dims[d.rng.randint(0, x.rank) :], [1, *dims], [2, *dims])
    if d.chance(0.15):
        return d.input(
            dtype, [d.choose("M", None) if n == 1 and d.chance(0.3) else n for n in dims]
        )
    return d.weights(dtype, dims)


def unary(d):
    x = d.pick()
    d.op(one_of(d, UNARY[x.dtype.kind]), x)


def binary(d):
    x = d.pick()
    d.op(one_of(d, BINARY[x.dtype.kind]), *d.rng.sample([x, partner(d, x)], 2))


def scale(d):
    x = d.pick("f")
    d.op(
        d.choose("Mul", "Mul", "Div"),
        x,
        np.full(d.choose([], [], [1]), d.choose(0.5, 3, -2), x.dtype),
    )


def channel_constant(d, x):
    """A scalar, or a constant along one axis of `x`."""
    axes = [axis for axis, size in enumerate(x.dims) if size]
    axis = d.rng.choice(axes) if axes and d.chance(0.7) else None
    return d.weights(x.dtype, [] if axis is None else [x.dims[axis]] + [1] * (x.rank - 1 - axis))


def affine(d):
    """A few terms and factors in a row, as in a standardization."""
    y = x = d.input(d.choose("float32", "float32", "float16")) if d.chance(0.4) else d.pick("f")
    for op in d.choose(["Sub", "Div"], d.rng.choices(AFFINE, k=d.rng.randint(1, 3))):
        y = d.op(op, y, channel_constant(d, x))


def staircase(d):
    """Arithmetic with everyday numbers, whose last bit decides a whole number."""
    x = d.pick("fi")
    dtype = x.dtype if x.dtype.kind == "f" else np.dtype("float32")
    y = x if x.dtype == dtype else d.op("Cast", x, to=type_code(dtype))
    for op in d.rng.choices(AFFINE, k=d.rng.randint(2, 3)):
        y = d.op(op, y, dtype.type(d.rng.choice(EVERYDAY)))
    if d.chance(0.3):
        d.op(one_of(d, "Less Greater Equal"), y, dtype.type(d.rng.choice(EVERYDAY)))
    else:
        y = d.op(one_of(d, "Floor Ceil Round Identity"), y)
        d.op("Cast", y, to=type_code(d.choose("int64", "int32")))


def where(d):
    x = d.pick()
    d.op("Where", partner(d, x, np.dtype(bool)), *d.rng.sample([x, partner(d, x)], 2))


def cast(d):
    x = d.pick()
    y = d.op("Cast", x, to=type_code(d.choose(*DTYPES)))
    if d.chance(0.2):
        d.op("CastLike", y, d.pick())
    elif d.chance(0.5):
        y = d.op(one_of(d, "Flatten Transpose"), y) if d.chance(0.4) else y
        d.op("Cast", y, to=type_code(x.dtype))


def clip(d):
    x = d.pick("fi")
    low, high = (maybe(d, d.weights(x.dtype, [])[()]) for _ in range(2))
    d.op("Clip", x, min=low, max=high)


def transpose(d):
    x = d.pick(rank=1)
    d.op("Transpose", x, perm=d.rng.sample(range(x.rank), x.rank) if d.chance(0.9) else None)


def reshape(d):
    x = d.pick()
    target = [0 if n is None or d.chance(0.3) else n for n in x.dims[: d.rng.randint(0, x.rank)]]
    rest = x.dims[len(target) :]
    size = math.prod(n for n in rest if n)
    tail = [d.rng.choice([n for n in (1, 2, 3, 4, 6) if size % n == 0])]
    tail += [-1 if None in rest or d.chance(0.5) else size // tail[0]] + [1] * d.chance(0.2)
    d.op("Reshape", x, target + d.rng.sample(tail, len(tail)))


def undo_layout(d):
    """Takes a value back to an earlier layout, so that the nodes between may lose both moves."""
    x = d.pick(rank=1)
    perms = [list(a.ints) for n in d.model.graph.node for a in n.attribute if a.name == "perm"]
    if (perms := [perm for perm in perms if len(perm) == x.rank]) and d.chance(0.7):
        d.op("Transpose", x, perm=np.argsort(d.rng.choice(perms)).tolist())
    else:
        like = d.pick(where=lambda v: v.sample.size == x.sample.size and v.dims != x.dims)
        d.op("Reshape", x, d.op("Shape", like) if None in like.dims else like.dims)


def flatten(d):
    x = d.pick(rank=1)
    d.op("Flatten", x, axis=d.choose(d.axis(x.rank), x.rank))


def unsqueeze(d):
    x = d.pick(where=lambda v: v.rank < 5)
    axes = d.axes(x.rank + 1, 1) if d.chance(0.7) else d.axes(x.rank + 2)
    d.op("Unsqueeze", x, axes=axes)


def squeeze(d):
    x = d.pick(where=lambda v: 1 in v.dims)
    ones = [a - x.rank * d.chance(0.3) for a, n in enumerate(x.dims) if n == 1]
    d.op(
        "Squeeze",
        x,
        axes=d.rng.sample(ones, d.rng.randint(1, len(ones))) if d.chance(0.85) else None,
    )


def slice_(d):
    x = d.pick(rank=1)
    axes = d.axes(x.rank)
    bounds = [(0, END, 1), (-1, -END, -1), (0, END, 2), (1, END, 1), (0, -1, 1), (0, 2**31 - 1, 1)]
    bounds += [
        (d.rng.randint(-5, 5), d.rng.randint(-5, 7), d.choose(1, 1, 2, -1)) for _ in range(5)
    ]
    starts, ends, steps = map(list, zip(*d.rng.choices(bounds, k=len(axes)), strict=True))
    steps = maybe(d, steps) if set(steps) == {1} else steps
    d.op("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps)


def gather(d):
    x = d.pick(rank=1)
    axis = d.axis(x.rank)
    size = x.dims[axis] or 1
    some = [d.rng.randrange(-size, size) for _ in range(3)]
    d.op(
        "Gather",
        x,
        d.choose(some[0], some[0], some[:1], some, [some], list(range(size))),
        axis=axis,
    )


def concat(d):
    x = d.pick(rank=1)
    axis = d.axis(x.rank)

    def fits(v):
        others = [a for a in range(x.rank) if a != axis % x.rank]
        return (v.dtype, v.rank) == (x.dtype, x.rank) and all(
            v.arrays[s].shape[a] == x.arrays[s].shape[a] for a in others for s in d.scenarios
        )

    parts = [x] + [d.pick(where=fits) for _ in range(d.rng.randint(0, 2))]
    d.op("Concat", *d.rng.sample(parts, len(parts)), axis=axis)


def split(d):
    x = d.pick(rank=1)
    axis = d.axis(x.rank)
    first = d.rng.randint(0, x.dims[axis] or 0)
    if d.chance(0.2):
        pieces = d.op("SplitToSequence", x, maybe(d, d.choose(1, 2, 3)), axis=axis)
        d.op("SequenceAt", pieces, d.choose(0, -1, 1))
        d.op("ConcatFromSequence", pieces, axis=d.choose(axis, 0), new_axis=d.choose(0, 0, 1))
    elif x.dims[axis] and d.chance(0.6):
        d.op("Split", x, outputs=2, axis=axis, split=[first, x.dims[axis] - first])
    else:
        count = d.choose(1, 2, 2, 3)
        d.op("Split", x, outputs=count, axis=axis, num_outputs=count if d.opset >= 18 else None)


def expand(d):
    x = d.pick()
    if d.chance(0.3):
        d.op("Tile", x, [d.choose(1, 1, 2) for _ in x.dims])
    else:
        target = [d.choose(1, 3) if n == 1 else d.choose(1, n or 1) for n in [1, *x.dims]]
        d.op("Expand", x, target[d.rng.randint(0, x.rank) :])


def pad(d):
    x = d.pick("fi", rank=1)
    spared = d.choose(0, 2, 2)
    pads = [d.choose(0, 0, 1, 1, 2, -1) * (a >= spared) for _ in "be" for a in range(x.rank)]
    value = {"constant_value" if d.opset >= 11 else "value": maybe(d, d.weights(x.dtype, [])[()])}
    d.op("Pad", x, pads=pads, mode=d.choose(None, None, "constant", "edge", "reflect"), **value)


def reduce(d):
    x = d.pick("fi", rank=1)
    axes = d.axes(x.rank) if d.chance(0.85) else None
    d.op(one_of(d, REDUCTIONS), x, axes=axes, keepdims=maybe(d, d.choose(0, 0, 1)))


def along_axis(d):
    x = d.pick("f", rank=1)
    op = one_of(d, "Softmax Softmax LogSoftmax ArgMax ArgMin CumSum")
    d.op(op, x, axis=d.axis(x.rank) if op == "CumSum" or d.chance(0.7) else None)


def matmul(d):
    x = d.pick("f", rank=1, where=lambda v: v.dims[-1])
    width = d.choose(1, 2, 3, x.dims[-1])
    if x.rank == 2 and d.chance(0.5):
        turned = d.choose(0, 1)
        w = d.weights(x.dtype, [x.dims[1], width][:: 1 - 2 * turned])
        bias = maybe(d, d.weights(x.dtype, d.choose([], [width], [1, width])))
        d.op("Gemm", x, w, C=bias, transB=turned, alpha=maybe(d, 0.5), beta=maybe(d, 2.0))
    else:
        shape = d.choose(*[[x.dims[-1], width]] * 4, [x.dims[-1]], [1, x.dims[-1], width])
        d.op("MatMul", x, d.weights(x.dtype, shape) if d.chance(0.8) else d.input(x.dtype, shape))


def window(d, x):
    """The attributes that convolutions and pools share."""
    kernel = [d.choose(1, 2, 3) for _ in x.dims[2:]]
    padding = d.choose(
        {},
        {"pads": [d.rng.randrange(k) for k in kernel * 2]},
        {"auto_pad": d.choose("VALID", "SAME_UPPER", "SAME_LOWER")},
    )
    return {"kernel_shape": kernel, "strides": maybe(d, [d.choose(1, 2) for _ in kernel])} | padding


def conv(d):
    x = d.pick("f", rank=3, where=lambda v: v.dims[1])
    group = d.rng.choice([g for g in (1, 1, 2, x.dims[1]) if x.dims[1] % g == 0])
    each, attributes = d.choose(1, 2, 3), window(d, x)
    op = d.choose("Conv", "Conv", "ConvTranspose")
    shape = [each * group, x.dims[1] // group] if op == "Conv" else [x.dims[1], each]
    w = d.weights(x.dtype, shape + attributes["kernel_shape"])
    d.op(op, x, w, B=maybe(d, d.weights(x.dtype, [each * group])), group=group, **attributes)


def pool(d):
    x = d.pick("f", rank=3)
    attributes = window(d, x) | {"ceil_mode": d.choose(None, None, 1)}
    if d.chance(0.15):
        d.op(d.choose("GlobalAveragePool", "GlobalMaxPool"), x)
    elif d.chance(0.5):
        d.op("MaxPool", x, **attributes)
    else:
        d.op("AveragePool", x, count_include_pad=maybe(d, 1), **attributes)


def norm(d):
    x = d.pick("f", rank=2)
    is_batch = d.chance(0.7)
    if not (size := x.dims[1 if is_batch else -1]):
        raise Unfit
    scale, bias, mean, spread = (d.weights(x.dtype, [size]) for _ in range(4))
    if is_batch:
        d.op("BatchNormalization", x, scale, bias, mean, abs(spread) + 1, epsilon=maybe(d, 0.1))
    else:
        d.op("LayerNormalization", x, scale, B=maybe(d, bias))


def quantize(d):
    x = d.pick(where=lambda v: v.dtype == np.float32)
    scale, zero = np.float32(d.choose(0.05, 1)), d.choose(np.int8(0), np.uint8(128))
    d.op("DequantizeLinear", d.op("QuantizeLinear", x, scale, zero), scale, zero)


def dim_of(d, x, axis):
    """One dim of `x` as a tensor of one element, spelled in one of the ways that exporters do."""
    axis %= x.rank
    way = d.rng.randrange(4)
    if way == 0 and d.opset >= 15:
        return d.op("Shape", x, start=axis, end=axis + 1)
    if way == 1:
        return d.op("Slice", d.op("Shape", x), starts=[axis], ends=[axis + 1])
    if way == 2:
        return d.op("Gather", d.op("Shape", x), [axis - x.rank])
    return d.op("Unsqueeze", d.op("Gather", d.op("Shape", x), axis), axes=[0])


def size_expression(d, depth=2):
    if depth == 0 or d.chance(0.3):
        x = d.pick(rank=1)
        return (
            dim_of(d, x, d.axis(x.rank))
            if d.chance(0.75)
            else d.operand([d.choose(0, 1, 2, 3, -1)])
        )
    a, kind = size_expression(d, depth - 1), d.rng.randrange(10)
    if kind < 4:
        return d.op(one_of(d, "Add Add Sub Mul Min Max"), a, size_expression(d, depth - 1))
    if kind < 7:
        return d.op(one_of(d, "Div Div Mod Mul Sub"), a, [d.choose(1, 2, 2, 3, -2)])
    if kind == 7:
        test = d.op(one_of(d, "Equal Less Greater"), a, [d.choose(-1, 0, 1, 2)])
        return d.op("Where", test, size_expression(d, 0), a)
    if kind == 8:
        return d.op(one_of(d, "Neg Abs Sign"), a)
    real = d.op("Cast", a, to=type_code("float32"))
    if d.chance(0.5):
        real = d.op(one_of(d, "Mul Div"), real, np.float32(d.choose(0.5, 2, 4)))
    else:  # A ratio that is whole, or half of a whole.
        unit = d.rng.choice(EVERYDAY)
        real = d.op("Div", real, np.float32(unit))
        real = d.op("Mul", real, np.float32(unit * d.choose(0.5, 1, 1.5, 3)))
    return d.op("Cast", d.op(one_of(d, "Floor Ceil Identity"), real), to=type_code("int64"))


def narrow_size(d):
    """Arithmetic on sizes in a type that wraps."""
    dtype = np.dtype(d.choose("int32", "int32", "int8", "uint8"))
    narrow = d.op("Cast", size_expression(d, 1), to=type_code(dtype))
    wrapped = d.op(one_of(d, "Mul Mul Add"), narrow, dtype.type(np.iinfo(dtype).max // 10 * 9))
    d.op(one_of(d, "Mod Div Greater Min"), wrapped, dtype.type(d.choose(2, 10, 100)))


def gather_range(d):
    """Indices from a Range, as exporters write a flip or a strided selection."""
    x = d.pick(rank=1)
    axis = d.axis(x.rank)
    size = d.op("Squeeze", dim_of(d, x, axis))
    bounds = d.choose((0, size, d.choose(1, 2)), (d.op("Sub", size, 1), -1, -1))
    indices = d.op("Range", *bounds)
    d.op("Gather", x, d.op("Reshape", indices, [-1]) if d.chance(0.7) else indices, axis=axis)


def shape_arithmetic(d):
    x = d.pick()
    if d.chance(0.7):
        size_expression(d, 3)
    elif d.chance(0.3):
        d.op("Size", x)
    else:
        d.op("Shape", x, start=maybe(d, d.rng.randint(-3, 3)), end=maybe(d, d.rng.randint(-3, 5)))


def computed_reshape(d):
    x = d.pick(rank=1)
    parts = [[n] if n and d.chance(0.4) else dim_of(d, x, a) for a, n in enumerate(x.dims)]
    if d.chance(0.4):
        d.rng.shuffle(parts)
    if len(parts) > 1 and d.chance(0.5):
        at = d.rng.randrange(len(parts) - 1)
        parts[at : at + 2] = [d.op("Mul", parts[at], parts[at + 1])]
    if d.chance(0.3):
        parts.insert(d.rng.randint(0, len(parts)), [1])
    if d.chance(0.4):
        parts[d.rng.randrange(len(parts))] = d.choose([-1], [-1], [0], size_expression(d, 0))
    d.op("Reshape", x, d.op("Concat", *parts, axis=0), allowzero=d.choose(None, None, 1))


def computed_size(d):
    """An op whose result's shape depends on computed sizes."""
    x, size = d.pick(rank=1), size_expression(d)
    sizes = d.op("Concat", size_expression(d, 1), size, axis=0)
    kind = d.rng.randrange(6)
    if kind == 0:
        value = numpy_helper.from_array(d.weights(x.dtype, [1]))
        shape = d.choose(sizes, d.op("Shape", x))
        y = d.op("ConstantOfShape", shape, value=value)
    elif kind == 1:
        y = d.op("Expand", x, d.choose(sizes, d.op("Shape", d.pick())))
    elif kind == 2:
        start = d.op("Squeeze", size_expression(d, 0)) if d.chance(0.4) else 0
        y = d.op("Range", start, d.op("Squeeze", size), d.choose(1, 1, 2, -1))
    elif kind == 3:
        y = d.op("Pad", d.op("Reshape", x, [-1]), sizes)
    else:
        start, end = d.choose(([0], size), (size, [END]), (size_expression(d, 1), size))
        y = d.op("Slice", x, start, end, [d.axis(x.rank)], [d.choose(1, 1, 1, 2, -1)])
    if d.chance(0.5):
        d.op("Shape", y)


def repeat(d):
    """An earlier node again, for merging to find, at times with its operands reversed."""
    if not d.model.graph.node:
        raise Unfit
    node = d.rng.choice(d.model.graph.node)
    if not {value.name for value in d.values}.issuperset(node.input) or not node.input:
        raise Unfit
    twin = d.piece.node.add(op_type=node.op_type, domain=node.domain, attribute=node.attribute)
    twin.input.extend(node.input[:: d.choose(1, -1)])
    twin.output.extend(d.fresh_name() for _ in node.output)


def constant(d):
    """A constant as a value, so that later steps fold."""
    shape = d.rng.choices([1, 2, 3, 4], k=d.rng.randint(0, 4))
    d.op("Identity", d.weights(d.choose(*DTYPES), shape))


def new_input(d):
    d.op("Identity", d.input(d.choose("float32", d.choose(*DTYPES))))


# A graph draws most steps from one theme, so that ops which rules relate come to be neighbours.
THEMES = [
    [unary, binary, binary, where, cast, clip, repeat],
    [transpose, transpose, reshape, flatten, squeeze, unsqueeze, unary, binary, reduce],
    [transpose, reshape, undo_layout, undo_layout, unary, binary, along_axis, concat, reduce, norm],
    [scale, scale, matmul, matmul, binary, split, concat, slice_, reshape, transpose, unary],
    [slice_, slice_, gather, concat, concat, split, expand, pad, squeeze, unsqueeze, transpose],
    [shape_arithmetic, computed_reshape, computed_reshape, computed_size, computed_size, binary],
    [conv, conv, scale, pool, pad, norm, binary, binary, clip, quantize],
    [matmul, matmul, binary, binary, transpose, norm, reshape, reduce, along_axis],
    [affine, affine, affine, matmul, conv, norm, unary, clip, staircase],
    [affine, affine, matmul, conv, norm],
    [shape_arithmetic, narrow_size, gather_range, staircase, staircase, cast, computed_size],
]
STEPS = [constant, new_input, *dict.fromkeys(step for theme in THEMES for step in theme)]
