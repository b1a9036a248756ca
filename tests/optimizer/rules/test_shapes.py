"""The rules of shapes.rules."""

import json

import pytest

import harness
import shape_cases

CASES = """
float[N] x: a = Identity(x); y = Relu(a) -> Relu
# A shape is read from an earlier value.
float[N, 4] x: a = Softmax(x); y = Shape(a) -> Shape
float[N, 4] x: n = NonZero(x); a = Add(n, n); y = Shape(a) -> NonZero Shape
float[N, 4] x: n = NonZero(x); a = Concat<axis = 1>(n, n); y = Size(a) -> NonZero Concat Size
float[N, M] x, float[M, K] z: a = MatMul(x, z); y = Shape(a) -> MatMul Shape
# Vectors and scalars are rebuilt.
float[N, M] x: s = Shape(x); n = Gather(s, #0); m = Gather(s, #1); a = Unsqueeze(n, {0});
    b = Unsqueeze(m, {0}); y = Concat<axis = 0>(a, b) -> Shape
float[N, M] x: s = Shape(x); n = Gather(s, #0); m = Gather(s, #1); a = Unsqueeze(n, {0});
    b = Unsqueeze(m, {0}); y = Concat<axis = 0>(b, a, b) -> Shape Gather
float[N, M, 4] x: s = Shape(x); n = Gather(s, #0); m = Gather(s, #1); a = Unsqueeze(n, {0});
    b = Unsqueeze(m, {0}); y = Concat<axis = 0>(a, b, {2}, {2}) -> Shape Concat
float[N, M, 4] x: s = Shape(x); y = Slice(s, {1}, {2}) -> Shape
float[N, M, 4] x: s = Shape(x); y = Slice(s, {1}, {2}) -> Shape Slice @13
float[N, M] x: s = Shape(x); n = Gather(s, #0); a = Mul(n, #6); b = Div(a, #2);
    y = Unsqueeze(b, {0}) -> Shape Mul
float[N, M] x: s = Shape(x); n = Gather(s, #0); a = Div(n, #2); y = Mul(a, #2)
    -> Shape Gather Div Mul
float[N, M] x: s = Shape(x); n = Gather(s, #0); m = Gather(s, #1); a = Add(n, m); y = Sub(a, n)
    -> Shape Gather
# Two dims without a common name are not equal.
float[N] x, float[M] z: y = Add(x, z); y1 = Shape(y); y2 = Shape(x) -> Add Shape Shape
"""


@pytest.mark.parametrize(("case", "left", "opset"), shape_cases.table(CASES))
def test_what_is_left(case, left, opset):
    shape_cases.assert_left(case, left, opset)


@pytest.mark.parametrize(
    ("step", "left"),
    [("Add(s{}, s0)", {"Shape": 1, "Mul": 1}), ("Mod(s{}, m)", {"Shape": 2, "Mod": 100})],
)
def test_deep_arithmetic_is_rebuilt_at_its_end_if_it_can_be(tmp_path, step, left):
    links = "; ".join(f"s{at + 1} = {step.format(at)}" for at in range(100))
    case = f"float[N] x, float[M] z: s0 = Shape(x); m = Shape(z); {links}; y = Identity(s100)"
    report = tmp_path / "report.json"
    after = harness.optimize(shape_cases.build(case, 18), "--report", report)
    assert harness.ops(after) == left
    assert json.loads(report.read_text())["rules"].get("rebuild_shape", 0) < 20
    shape_cases.optimized(case)
