"""The rules of slices.rules."""

import pytest

import harness
import shape_cases

CASES = """
float[N, 3] x: a = Slice(x, {0, -5}, {MAX, 9}); y = Relu(a) -> Relu
float[N, 3] x: y = Slice(x, {-1}, {-MAX}, {1}, {-1}) -> Slice
float[N, 3] x: y = Slice(x, {0}, {4}) -> Slice
float[N, 3] x: n = Shape<end = 1>(x); m = Neg(n); a = Slice(x, m, {MAX}); y = Relu(a) -> Relu
float[N, 3] x: n = Shape<end = 1>(x); y = Slice(x, {1}, n) -> Slice
float[N, M] x: n = Shape<start = 1>(x); y = Slice(x, {1}, n) -> Shape Slice
# Slices of Slices.
float[N, M] x: a = Slice(x, {1}, {3}, {-1}); y = Slice(a, {-2}, {MAX}, {0}) -> Slice
float[N] x: a = Slice(x, {1}, {6}, {0}, {2}); y = Slice(a, {1}, {9}) -> Slice
float[N, M] x: a = Slice(x, {0}, {MAX}, {0}, {2}); y = Slice(a, {0}, {MAX}, {1}, {2});
    y1 = Slice(a, {1}, {MAX}, {1}, {2}) -> Slice Slice
float[N] x: a = Slice(x, {1}, {-1}); y = Slice(a, {1}, {-2}) -> Slice
float[N] x: a = Slice(x, {1}, {-1}); y = Slice(a, {0}, {2}) -> Slice Slice
float[9] x: a = Slice(x, {-2}, {-MAX}, {0}, {-2}); y = Slice(a, {-1}, {0}, {0}, {-1}) -> Slice
float[9] x: a = Slice<starts = [2], ends = [-1]>(x); y = Slice<starts = [-3], ends = [9]>(a)
    -> Slice @9
float[N, 3] x: a = Split<num_outputs = 1>(x); y = Relu(a) -> Relu
# One slice.
float[N, 3] x: a = Slice(x, {1}, {2}, {1}); y = Squeeze(a, {1}) -> Gather
float[N, 2] x: a, b = Split<axis = 1>(x, {1, 1}); y = Squeeze(a, {1}); y1 = Squeeze(b, {1})
    -> Gather Gather
float[N, 3] x: a = Slice(x, {1}, {2}, {1}); y = Reshape(a, {1, -1}) -> Slice Reshape
# Concats.
float[N, 3] x, float[0, 3] z: a = Concat<axis = 0>(z, x, z); y = Relu(a) -> Relu
float[N, 3] x, float[N, 3] z: a = Concat<axis = 1>(x, z); y = Concat<axis = -1>(z, a, x) -> Concat
float[2, 3] x, float[4, 3] z: a = Concat<axis = 0>(x, x); y = Concat<axis = 1>(a, z)
    -> Concat Concat
float[N, 3] x: a, b = Split<axis = 1>(x, {1, 2}); c = Concat<axis = 1>(a, b); y = Relu(c) -> Relu
float[N, 9] x: a = Slice(x, {1}, {3}, {1}); b = Slice(x, {3}, {5}, {1}); y = Concat<axis = 1>(a, b)
    -> Slice
float[N, 4] x: a, b = Split<axis = 1>(x, {2, 2}); y = Concat<axis = 0>(a, b) -> Split Concat
float[5, N] x: a = Slice(x, {-2}, {MAX}); b = Slice(x, {0}, {-2}); y = Concat<axis = 0>(a, b)
    -> Gather
float[N, 5] x: a, b = Split<axis = 1>(x, {3, 2}); y = Concat<axis = 1>(b, a) -> Split Concat
float[N, 2] x, float[N, 3] z: a = Concat<axis = 1>(x, z); b = Slice(a, {2}, {MAX}, {1}); y = Relu(b)
    -> Relu
float[N, 2] x, float[N, 3] z: a = Concat<axis = 1>(x, z); y = Slice(a, {1}, {4}, {1})
    -> Concat Slice
float[N, 1] x, float[N, 3] z: a = Concat<axis = 1>(z, x); y = Gather<axis = 1>(a, #-1) -> Squeeze
"""


@pytest.mark.parametrize(("case", "left", "opset"), shape_cases.table(CASES))
def test_what_is_left(case, left, opset):
    shape_cases.assert_left(case, left, opset)


@pytest.mark.parametrize(("also_read", "left"), [("", 1), ("; y1 = Relu(c100)", 2)])
def test_a_chain_of_concats_becomes_one_unless_a_link_is_read_elsewhere(also_read, left):
    sides = "c{0}, z", "x, c{0}"
    links = [f"c{at + 1} = Concat<axis = 1>({sides[at % 2].format(at)})" for at in range(200)]
    case = f"float[N, 1] x, float[N, 2] z: c0 = Neg(x); {'; '.join(links)}; y = Relu(c200)"
    assert harness.ops(shape_cases.optimized(case + also_read))["Concat"] == left
