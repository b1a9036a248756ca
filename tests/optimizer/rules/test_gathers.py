"""The rules of gathers.rules."""

import pytest

import harness
import shape_cases

CASES = """
float[N, 3] x: a = Gather<axis = 1>(x, {0, 1, 2}); y = Relu(a) -> Relu
float[N, 3] x: y = Gather<axis = 1>(x, {0, 2, 1}) -> Gather
float[N, 3] x: s = Shape(x); n = Gather(s, #0); i = Range(#0, n, #1); a = Gather(x, i);
    y = Relu(a) -> Relu
float[N, 3] x: a = Gather<axis = 1>(x, {2, 0}); y = Gather<axis = -1>(a, #-1) -> Gather
float[2, 3] x: a = Gather<axis = 1>(x, {2, 0}); y = Gather(a, #1) -> Gather Gather
float[2, 3] x, float[2, 3] z: i = Unsqueeze({0, 1}, {1}); a = ScatterND(x, i, z); y = Relu(a)
    -> Relu
float[2, 3] x, float[2, 3] z: i = Unsqueeze({1, 0}, {1}); y = ScatterND(x, i, z) -> ScatterND
float[2, 3] x, float[2, 3] z: i = Unsqueeze({0, 1}, {1}); y = ScatterND<reduction = "add">(x, i, z)
    -> ScatterND
float[N, 3, M] x: a = Gather<axis = 1>(x, #2); y = Unsqueeze(a, {1}) -> Gather
float[N, 3, M] x: a = Gather<axis = 1>(x, #2); y = Unsqueeze(a, {0}) -> Gather Unsqueeze
float[N, 3] x: s = Shape(x); n = Gather(s, #0); r = Range(#0, n, #1); k = Mul(r, #3);
    a = Unsqueeze(k, {1}); i = Add(a, {0, 1, 2}); f = Reshape(x, {-1}); g = Gather(f, i);
    y = Relu(g) -> Relu
# Small tables.
int64[N, M] x: i = Clip(x, #0, #2); a = Gather(w{3, 4}, i); y = Transpose<perm = [2, 0, 1]>(a)
    -> Clip Gather
int64[N, M] x: i = Clip(x, #0, #2); a = Gather(w{3, 4}, i); y = Transpose<perm = [0, 2, 1]>(a)
    -> Clip Gather Transpose
# Grids.
float[N, M] x: s = Shape(x); n = Gather(s, #0); m = Gather(s, #1); r = Range(#0, n, #1);
    k = Range(#0, m, #1); a = Unsqueeze(r, {1}); b = Unsqueeze(k, {0});
    t = Shape(x); a1 = Expand(a, t); b1 = Expand(b, t); a2 = Unsqueeze(a1, {-1});
    b2 = Unsqueeze(b1, {-1}); i = Concat<axis = -1>(a2, b2); g = GatherND(x, i); y = Relu(g)
    -> Relu
# The same with a side that is pinned, and so folded.
float[2, M] x: s = Shape(x); m = Gather(s, #1); k = Range(#0, m, #1); a = Unsqueeze({0, 1}, {1});
    b = Unsqueeze(k, {0}); a1 = Expand(a, s); b1 = Expand(b, s); a2 = Unsqueeze(a1, {-1});
    b2 = Unsqueeze(b1, {-1}); i = Concat<axis = -1>(a2, b2); g = GatherND(x, i); y = Relu(g)
    -> Relu
float[1, M] x: s = Shape(x); m = Gather(s, #1); k = Range(#0, m, #1); a = Unsqueeze({0}, {1});
    b = Unsqueeze(k, {0}); a1 = Expand(a, s); b1 = Expand(b, s); a2 = Unsqueeze(a1, {-1});
    b2 = Unsqueeze(b1, {-1}); i = Concat<axis = -1>(a2, b2); g = GatherND(x, i); y = Relu(g)
    -> Relu
float[N, N] x: s = Shape(x); n = Gather(s, #0); m = Gather(s, #1); r = Range(#0, n, #1);
    k = Range(#0, m, #1); a = Unsqueeze(r, {0}); b = Unsqueeze(k, {1});
    t = Shape(x); a1 = Expand(a, t); b1 = Expand(b, t); a2 = Unsqueeze(a1, {-1});
    b2 = Unsqueeze(b1, {-1}); i = Concat<axis = -1>(a2, b2); g = GatherND(x, i); y = Relu(g)
    -> Shape Gather Gather Range Range Unsqueeze Unsqueeze Expand Expand Unsqueeze Unsqueeze
    Concat GatherND Relu
float[N, M] x: s = Shape(x); n = Gather(s, #0); m = Gather(s, #1); r = Range(#0, n, #1);
    k = Range(#0, m, #1); a = Unsqueeze(r, {1}); b = Unsqueeze(k, {0}); f = Reshape(x, {-1});
    o = Mul(a, m); i = Add(b, o); g = Gather(f, i); y = Relu(g) -> Relu
float[N, M] x: s = Shape(x); n = Gather(s, #0); m = Gather(s, #1); r = Range(#0, n, #1);
    k = Range(#0, m, #1); a = Unsqueeze(r, {1}); b = Unsqueeze(k, {0}); f = Reshape(x, {-1});
    o = Mul(a, #2); i = Add(b, o); g = Gather(f, i); y = Relu(g)
    -> Shape Gather Gather Range Range Unsqueeze Unsqueeze Reshape Mul Add Gather Relu
"""


@pytest.mark.parametrize(("case", "left", "opset"), shape_cases.table(CASES))
def test_what_is_left(case, left, opset):
    shape_cases.assert_left(case, left, opset)


@pytest.mark.parametrize(("target", "reshapes"), [("1, 20, 20, 1000", 0), ("-1, 80", 1)])
def test_indices_are_reshaped_where_the_result_is_too_large_to_fold(target, reshapes):
    indices = ", ".join(str(n % 3) for n in range(400))
    case = f"""float[1] x: a = Gather(w{{3, 1000}}, {{{indices}}}); b = Reshape(a, {{{target}}});
        y = Add(b, x)"""
    ops = harness.ops(shape_cases.optimized(case))
    assert (ops["Gather"], ops["Reshape"]) == (1, reshapes)
