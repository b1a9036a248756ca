"""The rules of reshapes.rules."""

import pytest

import shape_cases

CASES = """
float[N, 4] x: a = Reshape(x, {0, 4}); y = Relu(a) -> Relu
float[N, 4] x: a = Flatten(x); y = Relu(a) -> Relu
float[4, N] x: y = Reshape(x, {-1, 4}) -> Reshape
float[N, M] x: a = Squeeze(x); s = Shape(a); b = Reshape(a, s); y = Size(b) -> Squeeze Size
float[N, M] x: a = Squeeze(x); b = Unsqueeze(a, {0}); c = Squeeze(b, {0}); y = Shape(c)
    -> Squeeze Shape
# Runs.
float[2, 3, 4] x: a = Reshape(x, {4, 3, 2}); y = Reshape(a, {0, 6, -1}) -> Reshape
float[N, M] x: a = Unsqueeze(x, {1}); y = Unsqueeze(a, {-2}) -> Unsqueeze
float[N, M] x: a = Unsqueeze<axes = [1]>(x); y = Unsqueeze<axes = [0]>(a) -> Unsqueeze @9
float[1, N, 1, M] x: a = Squeeze(x, {0}); y = Squeeze(a, {1}) -> Squeeze
float[N, 1, M] x: a = Squeeze(x, {1}); b = Unsqueeze(a, {1}); y = Relu(b) -> Relu
float[1, N, M] x: a = Squeeze(x, {0}); y = Unsqueeze(a, {2}) -> Squeeze Unsqueeze
float[N, M, 4] x: a = Unsqueeze(x, {0}); y = Flatten<axis = 2>(a) -> Flatten
float[N, 6] x: a = Reshape(x, {0, 2, 3}); y = Reshape(a, {-1, 3}) -> Reshape
float[N, 1, 4] x: a = Transpose<perm = [1, 0, 2]>(x); y = Squeeze(a, {0}) -> Squeeze
float[N, 1, 4] x: a = Gather<axis = 1>(x, #0); y = Reshape(a, {-1}) -> Reshape
float[N, 2, 4] x: a = Transpose<perm = [1, 0, 2]>(x); y = Reshape(a, {-1}) -> Transpose Reshape
# Constant targets.
float[N, M, 6] x: s = Shape<end = 2>(x); t = Concat<axis = 0>(s, {2, 3}); y = Reshape(x, t)
    -> Reshape
float[N, 6] x: s = Shape<end = 1>(x); t = Concat<axis = 0>({2}, s, {3}); y = Reshape(x, t)
    -> Reshape
float[N, M, 6] x: s = Shape<end = 1>(x); t = Concat<axis = 0>(s, {-1, 3}); y = Reshape(x, t)
    -> Reshape
# A -1 would fail on an empty batch, which the original accepts.
float[N, M, 6] x: n = Shape<end = 1>(x); m = Shape<start = 1, end = 2>(x); k = Mul(m, {2});
    t = Concat<axis = 0>(n, k, {3}); y = Reshape(x, t) -> Shape Shape Mul Concat Reshape
# Unless another node demands a batch.
float[N, M, 6] x: n = Shape<end = 1>(x); m = Shape<start = 1, end = 2>(x); k = Mul(m, {2});
    t = Concat<axis = 0>(n, k, {3}); y = Reshape(x, t); y1 = Reshape(x, {0, -1}) -> Reshape Reshape
# A computed 0 copies a dim, so the result is not [4, N] when N is 0.
float[N, 4] x: n = Shape<end = 1>(x); t = Concat<axis = 0>({-1}, n); y = Reshape(x, t)
    -> Shape Concat Reshape
float[N, M, 4] x: s = Shape(x); a = Reshape(x, {-1, 4}); y = Reshape(a, s)
    -> Shape Reshape Reshape
float[N, M, 4] x: s = Shape(x); a = Reshape(x, {-1, 4}); b = Reshape<allowzero = 1>(a, s);
    y = Relu(b) -> Relu
float[0, 4] x: a = Reshape<allowzero = 1>(x, {2, 0, 2}); y = Reshape<allowzero = 1>(a, {4, 0})
    -> Reshape
"""


@pytest.mark.parametrize(("case", "left", "opset"), shape_cases.table(CASES))
def test_what_is_left(case, left, opset):
    shape_cases.assert_left(case, left, opset)
