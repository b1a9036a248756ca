"""The rules of repeats.rules."""

import pytest

import shape_cases

CASES = """
float[N, 3] x: a = Expand(x, {1, 3}); y = Relu(a) -> Relu
float[N, 1] x: y = Expand(x, {1, 3}) -> Expand
float[N, 3] x: a = Tile(x, {1, 1}); y = Relu(a) -> Relu
float[N, 3] x: y = Tile(x, {1, 2}) -> Tile
float[N, 1] x: n = Shape<end = 1>(x); t = Concat<axis = 0>({2}, n, {3}); y = Expand(x, t) -> Expand
float[N, 1] x: n = Shape<end = 1>(x); t = Concat<axis = 0>({1}, n); y = Expand(x, t)
    -> Shape Concat Expand
float[1, 1] x: a = Expand(x, {2, 1}); y = Expand(a, {1, 3}) -> Expand
float[N, 1, 1] x: a = Expand(x, {2, 1}); y = Expand(a, {3}) -> Expand Expand
# Before ops that broadcast.
float[1, 3] x, float[N, 3] z: s = Shape(z); a = Expand(x, s); y = Sub(z, a) -> Sub
float[1, 3] x, float[1, 3] z: a = Expand(x, {2, 3}); y = Sub(z, a) -> Expand Sub
float[1, 3] x, float[N, 3] z: s = Shape(z); a = Expand(x, s); b = Exp(a); c = Sub(w{}, b);
    y = Add(z, c) -> Exp Sub Add
float[1, 3] x: a = Expand(x, {2, 3}); b = Cast<to = 16>(a); y = Cast<to = 1>(b) -> Cast Cast Expand
float[1, 2, 3] x, float[4, 3, 2] z: a = Expand(x, {4, 1, 1}); y = MatMul(a, z) -> MatMul
float[4, 2, 1] x, float[4, 3, 2] z: a = Expand(x, {1, 1, 3}); y = MatMul(a, z) -> Expand MatMul
float[1, 3] x, float[3] v, float[2, 3] z: a = Expand(x, {2, 3}); b = Add(v, a); y = Add(z, b)
    -> Add Add
float[1, 3] x, float[3] v, float[1, 3] z: a = Expand(x, {2, 3}); b = Add(v, a); y = Add(z, b)
    -> Expand Add Add
# Repeating each slice.
float[N, 2, 3] x: a = Unsqueeze(x, {2}); b = Expand(a, {1, 1, 4, 1}); y = Reshape(b, {0, 8, 3})
    -> Gather
float[N, 2, 3] x: a = Unsqueeze(x, {2}); b = Tile(a, {1, 1, 4, 1}); y = Reshape(b, {-1, 3})
    -> Gather Reshape
float[N, 2, 3] x: a = Unsqueeze(x, {1}); b = Expand(a, {1, 4, 1, 1}); y = Reshape(b, {0, 8, 3})
    -> Unsqueeze Expand Reshape
float[N, 2, 3, 5] x: a = Unsqueeze(x, {2}); b = Expand(a, {1, 1, 4, 1, 1});
    c = Transpose<perm = [0, 1, 2, 4, 3]>(b); y = Reshape(c, {0, 8, 5, 3}) -> Gather Transpose
float[N, 2, 3, 5] x: a = Unsqueeze(x, {2}); b = Expand(a, {1, 1, 4, 1, 1});
    c = Transpose<perm = [0, 2, 1, 4, 3]>(b); y = Reshape(c, {0, 8, 5, 3})
    -> Unsqueeze Expand Transpose Reshape
# Recurrent states. ONNX Runtime aborts on an empty batch, so there is always one more row.
float[3, N, 2] z: x = Concat<axis = 1>(z, w{3, 1, 2}); n = Shape<start = 1, end = 2>(x);
    s = Concat<axis = 0>({1}, n, {2});
    h = ConstantOfShape(s); y, y1 = LSTM<hidden_size = 2>(x, w{1, 8, 2}, w{1, 8, 2}, , , h, h)
    -> Concat LSTM
float[3, N, 2] z: x = Concat<axis = 1>(z, w{3, 1, 2}); n = Shape<start = 1, end = 2>(x);
    s = Concat<axis = 0>({1}, n, {2});
    h = ConstantOfShape(s); y = GRU<hidden_size = 2>(x, w{1, 6, 2}, w{1, 6, 2}, , , h) -> Concat GRU
float[3, N, 2] z: x = Concat<axis = 1>(z, w{3, 1, 2}); n = Shape<start = 1, end = 2>(x);
    s = Concat<axis = 0>({1}, n, {2});
    h = Expand(w{}, s); y = RNN<hidden_size = 2>(x, w{1, 2, 2}, w{1, 2, 2}, , , h)
    -> Concat Shape Concat Expand RNN
# Pads.
float[N, 3] x: a = Pad<mode = "edge">(x, {0, 0, 0, 0}); y = Relu(a) -> Relu
float[N, 3] x: y = Pad(x, {0, 1, 0, -1}) -> Pad
float[2, 3] x: a = Pad(x, {1, 0, 0, 2}); y = Pad(a, {1, 1, 0, 0}) -> Pad
float[2, 3] x: a = Pad<pads = [1, 0, 0, 2]>(x); y = Pad<pads = [1, 1, 0, 0]>(a) -> Pad @9
float[2, 3] x: a = Pad(x, {0, -1, 0, 0}); y = Pad(a, {0, 1, 0, 0}) -> Pad Pad
float[2, 3] x: a = Pad(x, {0, 1, 0, 0}, w{}); y = Pad(a, {0, 1, 0, 0}) -> Pad Pad
"""


@pytest.mark.parametrize(("case", "left", "opset"), shape_cases.table(CASES))
def test_what_is_left(case, left, opset):
    shape_cases.assert_left(case, left, opset)
