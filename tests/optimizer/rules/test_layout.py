"""The rules of layout.rules."""

import pytest

import shape_cases

CASES = """
float[N, 3, M] x: a = Transpose<perm = [0, 2, 1]>(x); b = Add(a, w{3}); c = Sigmoid(b);
    d = Mul(b, c); y = Transpose<perm = [0, 2, 1]>(d) -> Add Sigmoid Mul
float[N, 3, M] x: a = Transpose<perm = [0, 2, 1]>(x); y1 = Relu(a); b = Exp(y1);
    y = Transpose<perm = [0, 2, 1]>(b) -> Transpose Relu Exp Transpose
float[N, 3, 2] x: a = Transpose<perm = [1, 2, 0]>(x); b = Softmax<axis = 0>(a);
    y = Transpose<perm = [2, 0, 1]>(b) -> Softmax
float[2, 3, 4] x: a = Transpose<perm = [1, 2, 0]>(x); b = Softmax<axis = 1>(a);
    y = Transpose<perm = [2, 0, 1]>(b) -> Transpose Softmax Transpose @11
float[2, 3, N] x: a = Transpose<perm = [2, 0, 1]>(x); b = ReduceMax(a, {-1}); c = Sub(a, b);
    y = Transpose<perm = [1, 2, 0]>(c) -> ReduceMax Sub
float[N, 3] x, float[N, 2] z: a = Transpose(x); b = Relu(a); c = Transpose(z);
    d = Concat<axis = 0>(b, c); y = Transpose(d) -> Relu Concat
float[N, 3] x, float[3, N] z, float[3, N] v: a = Transpose(x); b = Add(a, z); c = Mul(b, v);
    y = Transpose(c) -> Transpose Add Mul Transpose
float[N, M, 4] x: a = Transpose<perm = [1, 0, 2]>(x); b = MatMul(a, w{4, 3}); c = Add(b, w{3});
    d = LayerNormalization(c, w{3}); y = Transpose<perm = [1, 0, 2]>(d)
    -> MatMul Add LayerNormalization
float[N, 4, M] x: a = Transpose<perm = [0, 2, 1]>(x); b = LayerNormalization(a, w{4});
    y = Transpose<perm = [0, 2, 1]>(b) -> Transpose LayerNormalization Transpose
# Reshapes.
float[N, 6] x: a = Reshape(x, {0, 2, 3}); b = Tanh(a); y = Reshape(b, {0, 6}) -> Tanh
float[N, 2, 6] x: a = Reshape(x, {0, 2, 2, 3}); b = Add(a, w{2, 1, 1}); y = Reshape(b, {0, 2, 6})
    -> Add
float[N, 6] x: a = Reshape(x, {0, 2, 3}); b = Add(a, w{3}); y = Reshape(b, {0, 6})
    -> Reshape Add Reshape
float[N, 2, 3, 4] x: a = Reshape(x, {0, 6, 4}); b = LayerNormalization(a, w{4}, w{4});
    c = MatMul(b, w{4, 5}); d = Relu(c); e = MatMul(d, w{5, 4}); f = Add(a, e);
    y = Reshape(f, {0, 2, 3, 4}) -> LayerNormalization MatMul Relu MatMul Add
float[N, 2, 3, 4] x: a = Reshape(x, {0, 6, 4}); b = Softmax<axis = 1>(a);
    y = Reshape(b, {0, 2, 3, 4}) -> Reshape Softmax Reshape
float[N, 3] x: a = Unsqueeze(x, {1}); b = Mul(a, w{1, 1, 1}); y = Squeeze(b, {1}) -> Mul
"""


@pytest.mark.parametrize(("case", "left", "opset"), shape_cases.table(CASES))
def test_what_is_left(case, left, opset):
    shape_cases.assert_left(case, left, opset)
