"""Inference and evaluation of the shape and data-movement ops, against ONNX Runtime."""

import onnx
import pytest

import harness
import shape_cases

# Each case gives the dims that are inferred for `a`.
CASES = """
float[N, M, 6] x: a = Reshape(x, {0, -1, 3}) -> N, 2*M, 3
float[N, 6] x: a = Reshape(x, {-1, 4}) -> floor((3*N)/2), 4
float[N, 4] x: n = Shape<end = 1>(x); t = Concat<axis = 0>({4}, n); a = Reshape(x, t) -> 4, N
float[N, M, 4] x: s = Shape(x); f = Reshape(x, {-1, 4}); a = Reshape(f, s) -> N, ?, 4
float[N, M, 4] x: s = Shape(x); f = Reshape(x, {-1, 4}); a = Reshape(f, s); y1 = Reshape(x, {0, -1})
    -> N, M, 4
float[N] x: b = Slice(x, {3}, {MAX}); c = Slice(x, {0}, {3}); a = Concat<axis = 0>(b, c) -> N
float[1, 1, N] x: y1 = Conv<strides = [2]>(x, w{1, 1, 3}); a = Slice(x, {0}, {3}, {2}) -> 1, 1, 3
float[1, 1, N] x: y1 = Conv<strides = [2]>(x, w{1, 1, 3}); a = Slice(x, {0}, {4}, {2})
    -> 1, 1, min(N, 4)
float[N, 2, 3] x: a = Flatten<axis = -1>(x) -> 2*N, 3
float[1, 3, 1] x: a = Squeeze(x) -> 3
float[N, 3] x: a = Unsqueeze(x, {-1, 0}) -> 1, N, 3, 1
float[N, 1] x, float[M] z: s = Shape(z); a = Expand(x, s) -> N, M
float[N, 2] x: a = Tile(x, {3, 2}) -> 3*N, 4
float[2, 3] x: a = Tile(x, {0, 2}) -> 0, 6
float[N, 2] x: a = Concat<axis = -2>(x, x, w{1, 2}) -> 2*N + 1, 2
float[N, 7] x: b, c, a = Split<axis = 1, num_outputs = 3>(x) -> N, 1
float[N, 6] x: a, b = Split(x) -> floor(N/2), 6 @13
float[N, 9] x: a = Slice(x, {0, -2}, {5, -MAX}, {0, 1}, {1, -3}) -> min(N, 5), 3
float[N] x: a = Slice(x, {1}, {MAX}) -> max(N - 1, 0)
float[N] x: a = Slice(x, {0}, {MAX}, {0}, {2}) -> floor((N + 1)/2)
float[N] x: a = Slice(x, {-1}, {-MAX}, {0}, {-1}) -> N
float[5] x: a = Slice(x, {1}, {MAX}, {0}, {MAX}) -> 1
float[5] x: a = Slice<starts = [4], ends = [2]>(x) -> 0 @9
float[N, 3, 2] x: a = Gather<axis = 1>(x, {-1, 0}) -> N, 2, 2
float[2, 3] x: i = Unsqueeze({-1, 0}, {1}); a = GatherElements<axis = 1>(x, i) -> 2, 1
float[2, 3, 2] x: i = Unsqueeze({-1, 0}, {1}); a = GatherND<batch_dims = 1>(x, i) -> 2, 2
float[3] x, float[3] z: a = ScatterElements<reduction = "mul">(x, {0, -1, 0}, z) -> 3
float[3, 2] x, float[2, 2] z: i = Unsqueeze({2, 2}, {1}); a = ScatterND<reduction = "max">(x, i, z)
    -> 3, 2
float[N, 3] x: a = Pad(x, {2, -1}, w{}, {-1}) -> N, 4
float[3, 4] x: a = Pad<mode = "reflect">(x, {2, 1, 0, 3}) -> 5, 8
float[3, 4] x: a = Pad<mode = "wrap">(x, {2, 1, 0, 3}) -> 5, 8 @19
float[N, 4] x: a = Pad<pads = [1, 0, 1, 2], value = 1.5>(x) -> N + 2, 6 @9
float[5, 2] x: a = CenterCropPad(x, {2, 5}) -> 2, 5
float[N] x: n = Size(x); r = Range(#0, n, #2); a = Cast<to = 1>(r) -> floor((N + 1)/2)
float[N] x: n = Size(x); r = Range(n, #0, #-1); a = Cast<to = 1>(r) -> N
float[N, 2] x: s = Shape(x); a = ConstantOfShape(s) -> N, 2
float[N, 3] x: a = EyeLike<k = 1>(x) -> N, 3
float[N, 3] x: a = Trilu<upper = 0>(x, #-1) -> N, 3
int64[N] x: a = OneHot<axis = 0>(x, #3, w{2}) -> 3, N
float[N, 8, 2, 3] x: a = DepthToSpace<blocksize = 2, mode = "CRD">(x) -> N, 2, 4, 6
float[N, 2, 2, 4] x: a = SpaceToDepth<blocksize = 2>(x) -> N, 8, 1, 2
float[3, 2, 2] x: a = ReverseSequence(x, {2, 3}) -> 3, 2, 2
float[2, 3] x: b = Relu(x); n = NonZero(b); a = Cast<to = 1>(n) -> 2, ?
float[3, 2] x: k = Cast<to = 9>({1, 0}); a = Compress<axis = 0>(x, k) -> ?, 2
float[2, 7] x: b = Sign(x); a, y1, y2, y3 = Unique<axis = 1, sorted = 0>(b) -> 2, ?
"""
TABLE = pytest.mark.parametrize(("case", "dims", "opset"), shape_cases.table(CASES))


def build(case, opset):
    return shape_cases.build(case + "; y = Softmax<axis = 0>(a)", opset)


@TABLE
def test_inferred_dims(case, dims, opset):
    graph = harness.optimize(build(case, opset)).graph
    name = next(node.input[0] for node in graph.node if node.op_type == "Softmax")
    inferred = next(value for value in [*graph.input, *graph.value_info] if value.name == name)
    shown = [
        str(dim.dim_value) if dim.HasField("dim_value") else dim.dim_param or "?"
        for dim in inferred.type.tensor_type.shape.dim
    ]
    assert ", ".join(shown) == dims


@TABLE
def test_folds_to_what_the_runtime_gives(case, dims, opset):
    model = build(case, opset)
    _, feeds, expected = next(shape_cases.accepted_runs(model))
    del model.graph.input[:]
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in feeds.items())
    folded = harness.optimize(model)
    assert set(harness.ops(folded)) <= {"Identity"}
    harness.assert_close(harness.session(folded).run(None, {}), expected)


@pytest.mark.parametrize(
    "node",
    [
        "Gather(c, far)",
        "GatherElements(c, far)",
        "ScatterElements(c, far, one)",
        "Reshape(c, far)",
        "Expand(c, far)",
        "Squeeze(c, zero)",
        "Unsqueeze(c, far)",
        "Slice(c, zero, far, zero, zero)",
        "Concat<axis = 1>(c, c)",
        "Concat<axis = 0>(c, , c)",
        'Pad<mode = "reflect">(c, both)',
    ],
)
def test_a_node_that_would_fail_is_left_alone(node):
    stored = """<float[3] c = {1, 2, 3}, float[1] one = {1}, int64[1] far = {5},
        int64[1] zero = {0}, int64[2] both = {5, 5}>"""
    model = harness.parse(f"g () => (float[?] y) {stored} {{ y = {node} }}")
    assert harness.ops(harness.optimize(model)) == harness.ops(model)
