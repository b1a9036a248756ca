"""Optimizing an optimized model gives the same bytes, names and order included."""

import pytest

from harness import optimize, parse

LARGE = ", ".join(map(str, range(100)))


@pytest.mark.parametrize(
    "text",
    [
        # The parts of a new Split are made in the order of their readers.
        """g (float[2] x) => (float[1] a, float[1] b)
           <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}>
           { q = Slice(x, one, two) p = Slice(x, zero, one) a = Sin(p) b = Cos(q) }""",
        # Each branch copies one large constant.
        f"""g (bool f, float[1] x) => (float[100] y, float[1] z) <float[100] c = {{{LARGE}}}>
            {{ y, z = If<then_branch = a () => (r, s) {{ r = Neg(c) s = Sin(x) }},
                         else_branch = b () => (r, s) {{ r = Neg(c) s = Cos(x) }}>(f) }}""",
        # The call's result has a known shape only once the function is optimized.
        """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
           g (float[4] x) => (int64[1] y) { t = local.F(x) y = Shape(t) }
           <domain: "local", opset_import: ["" : 18]> F (a) => (r) {
           yes = Constant<value = bool {1}>()
           r = If<then_branch = p () => (s) { s = Sin(a) },
                  else_branch = q () => (s) { s = Cos(a) }>(yes) }""",
        # One output of a call is a constant that something else reads.
        """g (float[N,3] x, int64[1] i) => (int64[1] y, int64[1] z) {
           s = Shape(x) n, three = Split<num_outputs = 2>(s) y = Mul(i, n) z = Mul(i, three) }""",
        # A cheaper way to the product leads back to the same two factors.
        """<ir_version: 10, opset_import: ["" : 9]>
           g (float[4,N,?,K] x) => (int64 n, float[?,?,?] y)
           <int64 two = {2}, int64 three = {3}, int64[1] four = {4}> {
           t = Transpose<perm = [2, 0, 3, 1]>(x) s = Shape(t)
           first = Slice<starts = [0], ends = [1]>(s)
           k = Gather(s, two) a = Unsqueeze<axes = [0]>(k)
           n = Gather(s, three) b = Unsqueeze<axes = [0]>(n)
           product = Mul(a, b) target = Concat<axis = 0>(first, four, product)
           r = Reshape(t, target) y = Transpose<perm = [0, 2, 1]>(r) }""",
        # Once the branch is opened, its Reshape shows that N is never 0.
        """g (float[N,M,6] x, int64[1] k) => (float[?,?,?] y, float[?,?] z)
           <bool yes = {1}, int64[1] three = {3}, int64[2] rows = {0, -1}> {
           n = Shape<end = 1>(x) target = Concat<axis = 0>(n, k, three) y = Reshape(x, target)
           z = If<then_branch = a () => (r) { r = Reshape(x, rows) },
                  else_branch = b () => (r) { r = Flatten(x) }>(yes) }""",
        # Two lengths that only a run tells turn out to be one.
        """g (float[N] x) => (int64 y, int64 z) {
           a = NonZero(x) b = Concat<axis = -1>(a, a) y = Size(b)
           t = Identity(x) c = NonZero(t) d = Concat<axis = 1>(c, c) z = Size(d) }""",
        # The piece is known to have one row, and the Slice that replaces it is not.
        """g (float[N,4] x) => (float[?,?] y) <int64 first = {0}>
           { s = SplitToSequence(x) t = SequenceAt(s, first) y = Sin(t) }""",
        # The same, beside an output that needs an Identity.
        """g (float[N,4] x) => (float[?,?] y, float[N,4] z) <int64 first = {0}>
           { s = SplitToSequence(x) t = SequenceAt(s, first) y = Sin(t) z = Identity(x) }""",
    ],
)
def test_a_second_run_changes_nothing(text):
    once = optimize(parse(text))
    assert optimize(once) == once
