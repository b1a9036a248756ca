"""Folds that are computed while the file is written give NumPy's bits, box after box."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import harness


def weights(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).uniform(1, 100, shape).astype(dtype)


def assert_folds_to(expected, nodes, *options, **tensors):
    dtype = helper.np_dtype_to_tensor_dtype(expected.dtype)
    output = helper.make_tensor_value_info("y", dtype, expected.shape)
    stored = [numpy_helper.from_array(array, name) for name, array in tensors.items()]
    graph = helper.make_graph(nodes, "g", [], [output], stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    folded = harness.optimize(model, *options)
    assert not harness.ops(folded)
    (constant,) = folded.graph.node
    result = constant.attribute[0].t
    np.testing.assert_array_equal(numpy_helper.to_array(result), expected, strict=True)


def nodes_of(text):
    return onnx.parser.parse_graph(f"g () => () {{ {text} }}").node


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64, np.complex128])
@pytest.mark.parametrize(
    ("shape", "perm"),
    [
        ((1031, 1301), [1, 0]),
        ((3, 9001), [1, 0]),
        ((1, 70, 33, 130), [0, 3, 1, 2]),
        ((67, 50, 90), [1, 0, 2]),
    ],
)
def test_transpose(shape, perm, dtype):
    w = weights(shape, dtype)
    assert_folds_to(w.transpose(perm), nodes_of(f"y = Transpose<perm = {perm}>(w)"), w=w)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(), (301, 1, 1, 1), (1, 411, 1, 1), (3,), (301, 1, 3, 1)])
def test_broadcast_scale(shape, dtype):
    w, scale = weights((301, 411, 3, 3), dtype), weights(shape, dtype, seed=1)
    assert_folds_to(w * scale, nodes_of("y = Mul(w, scale)"), w=w, scale=scale)


@pytest.mark.parametrize("rows", [300, 3300])
@pytest.mark.parametrize("threads", [1, 5])
def test_joined_transposes(rows, threads):
    w, v, u = (weights((rows, 1001), seed=seed) for seed in range(3))
    nodes = nodes_of("""a = Transpose(w) b = Transpose(v) c = Transpose(u) d = Add(c, c)
                        y = Concat<axis = 1>(a, b, d)""")
    expected = np.hstack([w.T, v.T, 2 * u.T])
    assert_folds_to(expected, nodes, "--threads", threads, w=w, v=v, u=u)


def test_deferred_folds_on_deferred_folds():
    w, v, row = weights((1100, 1300)), weights((1300, 1100), seed=1), weights(1100, seed=2)
    nodes = nodes_of("""t = Transpose(w) a = Div(t, row) b = Sub(a, v) c = Cast<to = 10>(b)
                        d = Reshape(c, dims) y = Transpose(d)""")
    expected = (w.T / row - v).astype(np.float16).reshape(500, -1).T
    assert_folds_to(expected, nodes, w=w, v=v, row=row, dims=np.array([500, -1]))


def test_operands_that_are_stored_in_different_orders():
    w, v = weights((700, 900)), weights((900, 700), seed=1)
    nodes = nodes_of("a = Transpose(w) b = Sqrt(v) c = Add(a, b) y = Concat<axis = 1>(c, u)")
    u = weights((900, 3), seed=2)
    assert_folds_to(np.hstack([w.T + np.sqrt(v), u]), nodes, w=w, v=v, u=u)


@pytest.mark.parametrize("step", ["Sqrt({0})", "Add({0}, {0})"])
def test_long_chain_that_may_share_operands(step):
    length = 5000 if "Sqrt" in step else 100
    names = ["w", *(f"v{i}" for i in range(length - 1)), "y"]
    text = " ".join(f"{names[i + 1]} = {step.format(names[i])}" for i in range(length))
    expected = w = weights(5000)
    for _ in range(length):
        expected = np.sqrt(expected) if "Sqrt" in step else expected + expected
    assert_folds_to(expected, nodes_of(text), w=w)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_concat_of_deferred_folds_and_stored_weights(axis):
    shapes = [[7, 300, 210] for _ in range(3)]
    shapes[1][axis], shapes[2][axis] = 5, 0
    w, v, empty = (weights(shape, seed=seed) for seed, shape in enumerate(shapes))
    nodes = nodes_of(f"t = Transpose(u) s = Sqrt(v) y = Concat<axis = {axis}>(t, empty, w, s)")
    expected = np.concatenate([w + 1, w, np.sqrt(v)], axis)
    assert_folds_to(expected, nodes, w=w, v=v, u=(w + 1).T, empty=empty)


def test_many_small_reads_of_one_deferred_fold():
    w, rows = weights((40, 300)), range(0, 40, 4)
    picks = " ".join(f"r{row} = Gather(root, i{row})" for row in rows)
    joined = ", ".join(f"r{row}" for row in rows)
    nodes = nodes_of(f"root = Sqrt(w) {picks} y = Concat<axis = 0>({joined})")
    indexes = {f"i{row}": np.array([row]) for row in rows}
    assert_folds_to(np.sqrt(w[::4]), nodes, w=w, **indexes)


@pytest.mark.parametrize("count", [2, 6])
def test_pieces_of_a_deferred_fold(count):
    w, names = weights((300, 600)), [f"p{index}" for index in range(count)]
    nodes = nodes_of(f"""t = Transpose(w) {", ".join(names)} = Split<num_outputs = {count}>(t)
                         y = Concat<axis = 1>({", ".join(reversed(names))})""")
    assert_folds_to(np.hstack(np.split(w.T, count)[::-1]), nodes, w=w)


def whole_numbers(shape, dtype=np.float32, seed=0):
    """Their sums are exact in any order."""
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(dtype)


@pytest.mark.parametrize("operand", ["w", "Neg(w)", "Transpose<perm = [0, 1, 3, 2]>(w)"])
@pytest.mark.parametrize("axes", [(3,), (0,), (0, 1), (1, 2, 3), (0, 2), (0, 1, 2, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_reductions_of_weights_and_deferred_folds(operand, axes, dtype):
    w = whole_numbers((5, 1, 67, 1031), dtype)
    x = {"w": w, "N": -w, "T": w.transpose(0, 1, 3, 2)}[operand[0]]
    text = f"""x = {operand if "(" in operand else "Identity(w)"} a = ReduceSum(x, axes)
        b = ReduceMax(x, axes) c = ReduceMin(x, axes) d = ReduceL1(x, axes)
        y = Concat<axis = 1>(a, b, c, d)"""
    parts = [reduce(x, axes, keepdims=True) for reduce in (np.sum, np.max, np.min)]
    expected = np.concatenate([*parts, np.sum(abs(x), axes, keepdims=True)], 1).astype(dtype)
    assert_folds_to(expected, nodes_of(text), "--max-growth", "8M", w=w, axes=np.array(axes))


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin", "ReduceSum", "ReduceLogSumExp"])
@pytest.mark.parametrize("place", [0, 1500, 2999])
def test_a_reduction_of_nan_stays(op, place):
    model = harness.parse(f"g () => (float[1] y) {{ y = {op}(w) }}")
    w = np.where(np.arange(3000) == place, np.nan, weights(3000))
    model.graph.initializer.append(numpy_helper.from_array(w, "w"))
    assert harness.ops(harness.optimize(model)) == {op: 1}


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 700, 9), (131, 257, 203), (70, 1, 1)])
def test_products(rows, depth, columns):
    a, b = whole_numbers((rows, depth)), whole_numbers((depth, columns), seed=1)
    assert_folds_to(a @ b, nodes_of("y = MatMul(a, b)"), a=a, b=b)
    assert_folds_to(a @ b, nodes_of("y = Gemm<transA = 1, transB = 1>(a, b)"), a=a.T, b=b.T)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64])
def test_quantizing_by_hand(dtype):
    w = np.arange(-5000, 5000, dtype=np.float32) / 40 + (0 if np.iinfo(dtype).min else 125)
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    text = f"r = Round(w) q = Cast<to = {code}>(r) y = Concat<axis = 0>(q, q)"
    rounded = np.round(w).astype(dtype)
    assert_folds_to(np.tile(rounded, 2), nodes_of(text), w=w)
    assert_folds_to(rounded.astype(np.float32), nodes_of("y = Cast<to = 1>(q)"), q=rounded)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(
    "norm",
    [
        "n = InstanceNormalization(t, s, b)",
        "n = GroupNormalization<num_groups = 3>(t, s, b)",
        "n = BatchNormalization(t, s, b, mean, variance)",
        "n, m, v = BatchNormalization<training_mode = 1>(t, s, b, mean, variance)",
    ],
)
def test_norms_of_a_deferred_fold(norm, dtype):
    name = "float" if dtype == np.float32 else "float16"
    body = f"t = Neg(w) {norm} y = Add(x, n)"
    before = harness.parse(f"g ({name}[1] x) => ({name}[2,33,1301] y) {{ {body} }}", 21)
    stored = {"w": (2, 33, 1301), "s": 33, "b": 33, "mean": 33, "variance": 33}
    before.graph.initializer.extend(
        numpy_helper.from_array(weights(shape, dtype, seed) / 50, key)
        for seed, (key, shape) in enumerate(stored.items())
    )
    after = harness.optimize(before)
    assert harness.ops(after) == {"Add": 1}
    tolerance = 1e-4 if dtype == np.float32 else 2e-2
    harness.assert_same_function(before, after, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "cut",
    [
        np.s_[1:3, 0:90, 0:200],
        np.s_[2:3, 10:70, 0:200],
        np.s_[2:1:-1, 10:70, 0:200],
        np.s_[1:3, 10:70, 0:200],
        np.s_[1:2, 0:90, 0:199],
        np.s_[0:4:2, 0:90, 0:200],
        np.s_[1:2, 89:-99:-1, 0:200],
    ],
)
def test_slices_that_are_one_run_of_a_weight_or_nearly(cut):
    w = weights((4, 90, 200))
    starts, ends, steps = np.array([(s.start, s.stop, s.step or 1) for s in cut]).T
    bounds = {"starts": starts, "ends": ends, "axes": np.arange(3), "steps": steps}
    assert_folds_to(w[cut], nodes_of("y = Slice(w, starts, ends, axes, steps)"), w=w, **bounds)


@pytest.mark.parametrize("shape", [(1, 90, 200), (2, 90, 200)])
def test_splits_into_runs_of_a_weight_or_not(shape):
    w = weights(shape)
    nodes = nodes_of("""a, b, c, d = Split<axis = -2>(w, sizes) n = Neg(b)
                        y = Concat<axis = 1>(d, n, c, a)""")
    expected = np.concatenate([w[:, 31:], -w[:, 30:31], w[:, :30]], 1)
    assert_folds_to(expected, nodes, w=w, sizes=np.array([30, 1, 0, 59]))


def random_step(rng, x, name, tensors):
    """One op on the value `name`, which holds `x`: its text, and its result."""

    def stored(array):
        tensors[key := f"c{len(tensors)}"] = np.array(array)
        return key

    axis = rng.integers(x.ndim)
    match rng.integers(8):
        case 0:
            perm = rng.permutation(x.ndim).tolist()
            return f"Transpose<perm = {perm}>({name})", x.transpose(perm)
        case 1:
            dims, left = [], x.size
            for _ in range(rng.integers(4)):
                dims.append(int(rng.choice([n for n in range(1, 400) if left % n == 0])))
                left //= dims[-1]
            dims = rng.permutation([*dims, left])
            return f"Reshape({name}, {stored(dims)})", x.reshape(dims)
        case 2:
            step, start = rng.choice([1, 1, 2, -1, -3]), x.shape[axis] // 8
            start, end = (start, 2**40) if step > 0 else (-1 - start, -(2**40))
            bounds = ", ".join(stored([number]) for number in (start, end, axis, step))
            return f"Slice({name}, {bounds})", x[(slice(None),) * axis + (slice(start, end, step),)]
        case 3:
            other = weights([n if rng.integers(3) else 1 for n in x.shape[axis:]], x.dtype, 1)
            return f"Sub({name}, {stored(other)})", x - other
        case 4:
            dtype = np.dtype(rng.choice(["f2", "f4"]))
            return f"Cast<to = {helper.np_dtype_to_tensor_dtype(dtype)}>({name})", x.astype(dtype)
        case 5 if x.size < 2**21:
            return f"Concat<axis = {axis}>({name}, {name})", np.concatenate([x, x], axis)
        case 6 if x.ndim > 1:
            length = x.shape[axis]
            indices = rng.integers(-length, length, [(), (length // 2 + 1,)][int(length > 12)])
            return f"Gather<axis = {axis}>({name}, {stored(indices)})", x.take(indices, axis)
    return f"Neg({name})", -x


@pytest.mark.parametrize("seed", range(60))
def test_random_chains_of_folds(seed):
    rng = np.random.default_rng(seed)
    x = weights([(960, 720), (24, 90, 320), (6, 10, 72, 120)][seed % 3])
    tensors, lines = {"v0": x}, []
    for index in range(6):
        call, x = random_step(rng, x, f"v{index}", tensors)
        lines.append(f"{'y' if index == 5 else f'v{index + 1}'} = {call}")
    options = "--no-builtin", "--enable", "fold", "--max-growth", "64M"
    assert_folds_to(x, nodes_of(" ".join(lines)), *options, **tensors)


def test_a_transpose_whose_tiles_do_not_span_its_rows():
    w = weights((20011, 131))
    assert_folds_to(np.sqrt(w).T, nodes_of("r = Sqrt(w) y = Transpose(r)"), w=w)


def test_a_weight_over_factors_that_are_computed_whole():
    w, row = weights((70, 6000)), weights(3000, seed=1)
    nodes = nodes_of("f = Tile(row, twice) y = Div(w, f)")
    assert_folds_to(w / np.tile(row, 2), nodes, w=w, row=row, twice=np.array([2]))
