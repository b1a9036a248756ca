"""The rules of transposes.rules."""

import pytest

import shape_cases

CASES = """
float[N, M] x: a = Transpose<perm = [0, 1]>(x); y = Relu(a) -> Relu
float[1, N, 1] x: a = Transpose(x); y = Relu(a) -> Relu
float[N, N] x: y = Transpose(x) -> Transpose
float[N, M, 2] x: a = Transpose<perm = [1, 2, 0]>(x); y = Transpose(a) -> Transpose
float[N, M] x: a = Transpose(x); b = Transpose(a); y = Relu(b) -> Relu
# Runs with reshapes.
float[N, 2, 3, 4] x: a = Reshape(x, {-1, 3, 4}); b = Transpose<perm = [0, 2, 1]>(a);
    y = Reshape(b, {-1, 2, 4, 3}) -> Transpose
float[N, 2, 3, 4] x: a = Transpose<perm = [0, 2, 3, 1]>(x); b = Reshape(a, {0, 12, 2});
    y = Transpose<perm = [0, 2, 1]>(b) -> Reshape
float[N, 6, 4] x: a = Transpose<perm = [0, 2, 1]>(x); b = Reshape(a, {0, 4, 2, 3});
    y = Transpose<perm = [0, 3, 1, 2]>(b) -> Reshape Transpose
float[N, 6, 4] x: a = Transpose<perm = [0, 2, 1]>(x); b = Reshape(a, {0, 6, 4});
    y = Transpose<perm = [0, 2, 1]>(b) -> Transpose Reshape Transpose
float[N, M, 2] x: a = Unsqueeze(x, {1}); b = Transpose<perm = [2, 0, 1, 3]>(a);
    y = Squeeze(b, {2}) -> Transpose
float[N, 4, 6] x: a = Reshape(x, {0, 2, 2, 2, 3}); b = Transpose<perm = [0, 1, 3, 2, 4]>(a);
    y = Reshape(b, {0, 4, 6}) -> Reshape Transpose Reshape
float[N, M, 6] x: a = Transpose<perm = [0, 2, 1]>(x); n = Shape<end = 1>(x);
    m = Shape<start = 1, end = 2>(x); t = Concat<axis = 0>(n, {2, 3}, m); y = Reshape(a, t)
    -> Reshape Transpose
float[2, 3, N, 4] x, float[2, 3, M, 4] z: k = Concat<axis = 2>(x, z);
    n = Shape<start = 2, end = 3>(k);
    s = Concat<axis = 0>({-1}, n, {4}); a = Reshape(k, s); b = Transpose<perm = [0, 2, 1]>(a);
    t = Concat<axis = 0>({2, 3, 4}, n); y = Reshape(b, t) -> Concat Transpose
# Operands that are transposed alike.
float[N, 3] x, float[1, 3] z: a = Transpose(x); b = Transpose(z); y = Sub(a, b) -> Sub Transpose
float[2, 2, 2] x, float[2, 2, 2] z: a = Transpose(x); b = Transpose<perm = [0, 2, 1]>(z);
    y = Sub(a, b) -> Transpose Transpose Sub
float[N, 3] x, float[M, 3] z: a = Transpose(x); b = Transpose(z); y = Concat<axis = -1>(a, b)
    -> Concat Transpose
float[2, 3, 4] x, float[2, 5, 3] z: a = Transpose<perm = [0, 2, 1]>(x);
    b = Transpose<perm = [0, 2, 1]>(z); c = MatMul(a, b); y = Transpose<perm = [0, 2, 1]>(c)
    -> MatMul
float[2, 3, 4] x, float[2, 5, 3] z: a = Transpose<perm = [0, 2, 1]>(x);
    b = Transpose<perm = [0, 2, 1]>(z); c = MatMul(a, b); y = Transpose(c)
    -> Transpose Transpose MatMul Transpose
"""


@pytest.mark.parametrize(("case", "left", "opset"), shape_cases.table(CASES))
def test_what_is_left(case, left, opset):
    shape_cases.assert_left(case, left, opset)


def test_a_batch_of_one_stays_in_front():
    case = """float[1, 5, 6] x: a = Reshape(x, {1, 5, 2, 3}); b = Transpose<perm = [0, 2, 1, 3]>(a);
        c = Reshape(b, {2, 5, 3}); d = Transpose<perm = [0, 2, 1]>(c); y = Unsqueeze(d, {0})"""
    reshape, transpose = shape_cases.optimized(case).graph.node
    assert (reshape.op_type, transpose.attribute[0].ints) == ("Reshape", [0, 2, 3, 1])
