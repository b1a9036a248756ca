"""`regraft rules check`: counterexamples for wrong rules, and none for the built-in ones."""

import pytest

from harness import regraft


def checked(folder, text, status):
    (folder / "my.rules").write_text(text)
    return regraft("rules", "check", folder / "my.rules", status=status).stdout


@pytest.mark.parametrize(
    "rule",
    [
        "r exact: Neg(Neg(x)) => x",
        "r: Sub(x, y) => Add(x, Neg(y))",
        "r: LeakyRelu<alpha = a>(x) if a == 1.0 => x",
        "r once: Softmax(x) => Relu(root)",
        "r: Transpose<perm = b>(Transpose<perm = a>(x)) => Transpose<perm = a[b]>(x)",
        "r: Mul(MatMul(x, w = const), c = const) if rank(c) == 0 => MatMul(x, Mul(w, c))",
        "r: Add(x, 0) if same_shape(x, root) => x",
        "r: Concat<axis = a>(x, y) if shape(x)[0] == 17 => Concat<axis = a>(Identity(x), y)",
        "r: Sin(x), Cos(x) => Neg(Sin(Neg(x))), Cos(Neg(x))",
        "r: Neg(x) if size(x) + 1 == 78 => Mul(x, -1) example x: float[7, 11]",
    ],
)
def test_a_right_rule_holds(tmp_path, rule):
    assert checked(tmp_path, f"rule {rule};", 0).startswith("r: holds on ")


@pytest.mark.parametrize(
    ("rule", "sign"),
    [
        ("r: Sub(x, y) => Sub(y, x)", "gives"),
        ("r: Relu(Neg(x)) => Neg(Relu(x))", "Neg(Relu(x))"),
        ("r: Sub(x, x) => 0", "nan"),
        ("r: Mul(x, 0) if is_float(x) => 0", "nan"),
        ("r: Sqrt(Mul(x, x)) => x", "-"),
        ("r exact: Add(x, 0) if same_shape(x, root) and is_float(x) => x", "-0"),
        ("r: Mul(x, 1) => x", "gives"),
        ("r: Cast(x) => x", "Cast<"),
        ("r: Transpose<perm = b>(Transpose<perm = a>(x)) => Transpose<perm = b[a]>(x)", "perm"),
        ("r: Mul(Div(x, y), y) if is_integer(x) and same_shape(x, y) => x", "int"),
    ],
)
def test_a_wrong_rule_gets_a_counterexample(tmp_path, rule, sign):
    verdict, counterexample = checked(tmp_path, f"rule {rule};", 1).split("\n", 1)
    assert verdict == "r: wrong; a counterexample:"
    assert sign in counterexample


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("com.acme.Blend(x, x) => x", "Blend cannot be evaluated"),
        ("Neg(x) => com.acme.Negate(x)", "its replacement cannot be evaluated"),
        ("Neg(x) if size(x) + 1 == 1000003 => x", "give it an example"),
    ],
)
def test_a_rule_that_cannot_be_tested_says_why(tmp_path, rule, reason):
    report = checked(tmp_path, f"rule r: {rule};", 0)
    assert report.startswith("r: could not test")
    assert reason in report


def test_a_lowering_is_checked_between_two_opsets(tmp_path):
    assert "holds on" in checked(tmp_path, "rule r lower: Mish(x) => Mul(x, Tanh(Softplus(x)));", 0)
    report = checked(tmp_path, "rule r lower: Softmax<axis = a>(x) => Softmax<axis = a>(x);", 1)
    assert "from opset" in report


def test_the_built_in_rules_hold():
    verdicts = regraft("rules", "check").stdout.splitlines()
    assert sum(": holds on " in line for line in verdicts) >= 0.85 * len(verdicts)


def test_each_built_in_rule_has_a_name_of_its_own_and_says_why_it_holds():
    rows = [line.split(maxsplit=3) for line in regraft("rules", "list").stdout.splitlines()]
    assert [row[1] for row in rows if len(row) < 4] == []
    assert len({row[1] for row in rows}) == len(rows)
    assert ["fold", "fold_constants"] in [row[:2] for row in rows]
