"""What expressions give. Each is bound by `let`, and shown by `regraft match`."""

import pytest
from matching import matches

BODY = (
    "s = Shape(d) t = Transpose<perm = [1, 0]>(p) y = com.acme.Probe<k = 0.1>(t, d, n, c, ones, s)"
)
PATTERN = "com.acme.Probe(t, d, n, c, ones, s)"
UNDEFINED = "?"

CASES = {
    "arithmetic": {
        "1 + 2 * 3 - -1": "8",
        "-7 / 2": "-4",
        "-1 % 3": "2",
        "7.0 / 2": "3.5",
        "1 / 0": UNDEFINED,
        "9223372036854775807 + 1": UNDEFINED,
        "[1, 2] * 2 + [1, 0]": "[3, 4]",
        "[1, 2] + [1]": UNDEFINED,
        "shape(d)[0] * 2 + 1": "2*N + 1",
        "abs(-2) + floor(sqrt(17)) + floor(pow(2, 3))": "14",
        "near(exp(log(real(3))), 3, 1e-9)": "true",
    },
    "logic": {
        "shape(d)[0] == 1": UNDEFINED,
        "not shape(d)[0] == 1": UNDEFINED,
        "shape(d)[0] >= 0": "true",
        "shape(d)[0] + 1 != 0": "true",
        "shape(d)[0] == 1 or true": "true",
        "shape(d)[0] == 1 and false": "false",
        "provably(shape(d)[0] == 1)": "false",
        "known(rank(root))": "false",
        "rank(root) ?? root.absent ?? 5": "5",
        "1 < 2 ? 3 : 4": "3",
        "2 in c and 5 not in c": "true",
        "root.k == 0.1": "true",
        "t == d": "false",
        "c == [1, 2, 3]": "true",
        "c == 1": UNDEFINED,
    },
    "lists": {
        "[0, range(1, 3)..., repeat(7, 2)...]": "[0, 1, 2, 7, 7]",
        "[i * i for i in range(5) if i % 2 == 0]": "[0, 4, 16]",
        "[range(i)... for i in [1, 2]]": "[0, 0, 1]",
        "range(5)[-1]": "4",
        "range(5)[5]": UNDEFINED,
        "range(5)[1:-1]": "[1, 2, 3]",
        "range(5)[4:2]": "[]",
        "shape(t)[t.perm]": "[2, 3]",
        "[len(c), sum(c), product(c), min(c), max(c), max(1, 2)]": "[3, 6, 6, 1, 3, 2]",
        "[all([]), any([false, true]), index([5, 6], 6)]": "[true, true, 1]",
        "reversed(sorted([2, 3, 1]))": "[3, 2, 1]",
        "range(1000000000)": UNDEFINED,
    },
    "values": {
        "[dtype(n) == int64, rank(t), size(d), bits(n), opset()]": "[true, 2, 3*N, 64, 18]",
        "[is_float(t), is_integer(t), is_signed(uint8), is_const(c)]": "[true, false, false, true]",
        "[same_shape(n, ones), same_shape(d, ones)]": "[true, false]",
        "[broadcasts_to(c, d), broadcasts_to(ones, d)]": "[true, false]",
        "[is_static(t), is_static(d), is_static(values(s))]": "[true, false, false]",
        "values(s)": "[N, 3]",
        "values(t)": UNDEFINED,
        "[scalar(ones), scalar(c)]": "[1, ?]",
        "[uses(d), used(t, 0), op(t), op(d)]": '[2, true, "Transpose", ""]',
        "operands(t)": "[p]",
        "like(2, n)": "int64[] {2}",
        "like(0.5, n)": UNDEFINED,
        "tensor(300, uint8)": UNDEFINED,
        "tensor(1, float, [2, 1])": "float[2,1] {1, 1}",
        "shape(Concat<axis = 0>(d, d))": "[2*N, 3]",
        "shape(Split<axis = 1, outputs = 2>(d, [1, 2])[1])": "[N, 2]",
        "shape(t<perm = [0, 1]>(d))": "[N, 3]",
        "dtype(Mul(n, 2)) == int64": "true",
        "Gelu(t)": UNDEFINED,
    },
}


@pytest.mark.parametrize(
    ("expression", "expected"), [case for group in CASES.values() for case in group.items()]
)
def test_an_expression_gives(tmp_path, expression, expected):
    pattern = f'{PATTERN} let v = {expression} let result = known(v) ? v : "undefined"'
    (line,) = matches(tmp_path, BODY, pattern)
    assert line.split("result = ")[1] == ('"undefined"' if expected == UNDEFINED else expected)
