"""Rule files as people write them: mistakes, encodings and sizes."""

import onnx
import pytest
from matching import model_of, run_match

from harness import regraft

CLEAN = """# Doubled
# negation.
rule neg_neg exact once: Neg(Neg(x)) if not is_const(x) and true => x;
rule by_one: Mul(x, const) => x;
"""


def listed(folder, content, status=0):
    path = folder / "my.rules"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    done = regraft("rules", "list", path, status=status)
    return done.stderr if status else done.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule r: Rleu(x) => x;", "1:9: unknown op 'Rleu'; did you mean 'Relu'?"),
        ("rule r: relu(x) => x;", "did you mean 'Relu'?"),
        ("rule r: Relu(x) => Sigmod(x);", "1:20: unknown op 'Sigmod'; did you mean 'Sigmoid'?"),
        ("rule r: Frobnicate(x) => x;", "introduce it with 'op Frobnicate;'"),
        ("rule r: Relu(Constant()) => root;", "write 'const'"),
        ("rule r: Relu(x) => y;", "1:20: nothing to the left binds the name 'y'"),
        ("rule r: Relu(data) => date;", "did you mean 'data'?"),
        ("rule r: Relu(not Neg(x)) => x;", "binds the name 'x'"),
        ("rule r: Relu(x) if rannk(x) == 1 => x;", "did you mean 'rank'?"),
        ("rule r: Relu(x) if rank(x, x) == 1 => x;", "takes 1 arguments, not 2"),
        ("rule r: Relu(x) if 0 < rank(x) < 3 => x;", "comparisons do not chain"),
        ("rule r: Elu<alfa = a>(x) => x;", "Elu has no attribute 'alfa'; did you mean 'alpha'?"),
        ("rule r: Relu(x: flaot) => x;", "unknown dtype 'flaot'; did you mean 'float'?"),
        ("rule r: @unery(x) => x;", "did you mean 'unary'?"),
        ("rule r: Relu(x) => x\nrule s: Neg(x) => x;", "1:21: expected ';'"),
        ("rule r: Relu(x) -> x;", "expected '=>'"),
        ("rule r: Relu(x => x;", "expected ',' or ')'"),
        ("rule r: Relu(x) =>", "the text ends here"),
        (
            "rule r twice: Relu(x) => x;",
            "expected 'exact', 'optional', 'once', 'fuse', 'lower' or ':'",
        ),
        ("rule r: Relu(x) => x;\r\n\r\nrule r: Neg(x) => x;", "3:6: the name 'r' is taken"),
        ("rule r: Relu(x), Neg(y) => x, y;", "must share the name of a value"),
        ("rule r: Relu(x), Neg(x) => x;", "a replacement for the next root"),
        ("rule r: Relu?(...) => root;", "needs a first operand"),
        ('rule r: input("x) => root;', "does not end on its line"),
        ("rule r: input(“x”) => root;", "'“' is not ASCII"),
        ("rule r: Neg(99999999999999999999) => root;", "does not fit 64 bits"),
        ("pattern p(x) = Relu(p(x));", "unknown op 'p'"),
        ("pattern p(x) = Relu(x); rule r: p(a, b) => a;", "takes 1 arguments, not 2"),
        ("op com.acme.Blend: associative;", "expected 'commutative' or 'pure'"),
        ("composite flat: Relu(_); target npu: flot;", "did you mean 'flat'?"),
        ("Relu(x) => x;", "expected 'rule'"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (CLEAN.encode("utf-16-le"), "UTF-16"),
    ],
)
def test_a_mistake_is_named_where_it_is(tmp_path, text, message):
    error = listed(tmp_path, text, status=2)
    assert "my.rules:" in error
    assert message in error


def test_a_caret_points_at_the_mistake(tmp_path):
    *_, line, caret = listed(tmp_path, "# é\n\trule r: Neg(Rleu(x)) => x;", status=2).splitlines()
    assert line[caret.index("^") :].startswith("Rleu")


def test_a_mistyped_op_alone_is_not_taken_for_a_name(tmp_path):
    assert "pattern:1:1: unknown op 'Rleu'" in run_match(tmp_path, "y = Relu(p)", "Rleu").stderr


def test_a_missing_file_is_named(tmp_path):
    assert "absent.rules" in regraft("rules", "list", tmp_path / "absent.rules", status=2).stderr


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(": ", ":\t").replace(" =>", "\u00a0=>"),
        CLEAN.replace("rule ", "RULE ")
        .replace("exact once", "Exact ONCE")
        .replace("const)", "CONST)"),
        CLEAN.replace(" if not", " If Not").replace("and true", "And TRUE"),
    ],
)
def test_a_variant_reads_like_the_clean_file(tmp_path, variant):
    assert listed(tmp_path, variant) == listed(tmp_path, CLEAN)


def test_a_listing_gives_topic_name_exactness_and_description(tmp_path):
    first, second = (line.split(maxsplit=3) for line in listed(tmp_path, CLEAN).splitlines())
    assert first == ["my", "neg_neg", "exact", "Doubled negation."]
    assert second == ["my", "by_one", "inexact"]


DOUBLING = "pattern p0(x) = Neg(x);" + "".join(
    f"pattern p{n + 1}(x) = Add(p{n}(x), p{n}(x));" for n in range(40)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule r: " + "Neg(" * 100000, "nested more than 100 deep"),
        ("rule r: " + "not " * 100000, "nested more than 100 deep"),
        ("rule r: x => " + "-(" * 100000, "nested more than 100 deep"),
        ("rule r: x => " + "1 + " * 100000, "more than 10000 parts"),
        (DOUBLING, "more than 10000 parts"),
    ],
    ids=range(5),
)
def test_a_statement_past_the_limits_is_refused(tmp_path, text, message):
    assert message in listed(tmp_path, text, status=2)


@pytest.mark.parametrize(
    ("pattern", "body"),
    [
        ("Sum(" + "..., " * 12 + "const)", "y = Sum(" + "p, " * 60 + "p)"),
        ("Neg(x) if any([any([i < 0 for i in range(9999)]) for j in range(9999)])", "y = Neg(p)"),
        (
            "Abs(Neg*(const))",
            "".join(f"v{n + 1} = Neg(v{n}) " for n in range(999)) + "y = Abs(v999)",
        ),
    ],
    ids=["ways", "expression", "depth"],
)
def test_matching_past_the_limits_is_refused(tmp_path, pattern, body):
    done = run_match(tmp_path, "v0 = Exp(p) " + body, pattern)
    assert done.returncode == 2
    assert "at value 'y' takes more than" in done.stderr


def test_a_node_of_very_many_operands_is_within_the_limits(tmp_path):
    model = model_of("t = Neg(p) y = Sum(p, t)")
    model.graph.node[1].input[:] = ["p"] * 200000 + ["t"]
    onnx.save(model, tmp_path / "wide.onnx")
    assert regraft("match", tmp_path / "wide.onnx", "Sum(..., Neg, ...)", "--count").stdout == "1\n"
