"""The rules of splits.rules."""

import pytest

import shape_cases

CASES = """
float[N, 4] x: y = Slice(x, {0}, {1}, {1}); y1 = Slice(x, {1}, {MAX}, {-1}) -> Split
float[N, 4] x: y = Slice(x, {0}, {1}, {1}); y1 = Slice(x, {1}, {MAX}, {-1}) -> Split @11
float[N, 4] x: y = Slice(x, {0}, {2}, {1}); y1 = Slice(x, {1}, {4}, {1}) -> Slice Slice
float[N, 4] x: y = Slice(x, {0}, {2}); y1 = Slice(x, {2}, {MAX}) -> Slice Slice
float[6] x: y = Slice(x, {2}, {4}); y1 = Slice(x, {0}, {2}); y2 = Slice(x, {4}, {6}) -> Split
float[6] x: y = Slice(x, {0}, {1}); y1 = Slice(x, {1}, {2}); y2 = Slice(x, {2}, {4});
    y3 = Slice(x, {4}, {6}) -> Split
# Gathers that take a new axis apart.
float[N, 12] x: a = Reshape(x, {0, 2, 6}); y = Gather<axis = 1>(a, #0); y1 = Gather<axis = 1>(a, #1)
    -> Split
float[N, 5, 12] x: a = Reshape(x, {0, 5, 3, 2, 2}); b = Transpose<perm = [2, 0, 3, 1, 4]>(a);
    y = Gather(b, #0); y1 = Gather(b, #1); y2 = Gather(b, #2) -> Reshape Transpose Split
float[N, 12] x: a = Reshape(x, {0, 6, 2}); y = Gather<axis = 2>(a, #0); y1 = Gather<axis = 2>(a, #1)
    -> Reshape Gather Gather
# Work that the parts share.
float[N, 12] x: a, b = Split<axis = 1>(x, {8, 4}); y = Reshape(a, {0, 4, 2});
    y1 = Reshape(b, {0, 2, 2})
    -> Reshape Split
float[N, 12] x: a, b = Split<axis = 1>(x, {6, 6}); y = Reshape(a, {0, 3, 2});
    y1 = Reshape(b, {0, 2, 3})
    -> Split Reshape Reshape
float[N, 4, M] x: a, b = Split<axis = 1>(x, {1, 3}); y = Transpose(a); y1 = Transpose(b)
    -> Transpose Split
float[N, 4, M] x: a, b = Split<axis = 1>(x, {2, 2}); y = Transpose(a);
    y1 = Transpose<perm = [1, 0, 2]>(b) -> Split Transpose Transpose
float[N, M, 12] x: a, b, c = Split<axis = 2>(x, {4, 4, 4}); d = Reshape(a, {0, 0, 2, 2});
    e = Reshape(b, {0, 0, 2, 2}); f = Reshape(c, {0, 0, 2, 2});
    y = Transpose<perm = [0, 2, 1, 3]>(d);
    y1 = Transpose<perm = [0, 2, 3, 1]>(e); y2 = Transpose<perm = [0, 2, 1, 3]>(f)
    -> Reshape Transpose Split Transpose
"""


@pytest.mark.parametrize(("case", "left", "opset"), shape_cases.table(CASES))
def test_what_is_left(case, left, opset):
    shape_cases.assert_left(case, left, opset)
