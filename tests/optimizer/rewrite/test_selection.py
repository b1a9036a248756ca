"""Which rules run: the mark `optional`, the statements `enable` and `skip`, and their options."""

import pytest

from tests.harness import EXAMPLE, optimized_ops, regraft

MODEL = "g (float[2] x) => (float[2] y) { a = Neg(x) b = Neg(a) y = Abs(b) }"
OPTIONAL = "rule spell_abs optional: Abs(x) => Max(x, Mul(x, -1));"


@pytest.mark.parametrize(
    ("statements", "options", "fires"),
    [
        ("", [], False),
        ("", ["--enable", "spell_abs"], True),
        ("", ["--enable", "test"], True),
        ("", ["--skip", "test", "--enable", "spell_abs"], False),
        ("", ["--enable", "spell_abs", "--exact"], False),
        ("enable spell_abs;", [], True),
        ("enable spell_abs; skip fold, spell_abs;", [], False),
        ("skip test; enable spell_abs;", [], True),
        ("enable spell_abs;", ["--skip", "spell_abs"], False),
        ("skip spell_abs;", ["--enable", "spell_abs"], True),
    ],
)
def test_an_optional_rule_runs_only_where_it_is_enabled(statements, options, fires):
    assert ("Max" in optimized_ops(MODEL, *options, rules=statements + OPTIONAL)) == fires


def test_built_in_rules_are_switched_too():
    assert optimized_ops(MODEL, rules="skip arithmetic;") == {"Neg": 2, "Abs": 1}
    assert optimized_ops(MODEL, "--no-builtin", "--enable", "arithmetic") == {"Abs": 1}


def test_an_unknown_name_is_an_error(tmp_path):
    rules, out = tmp_path / "mine.rules", tmp_path / "out.onnx"
    rules.write_text("\nenable gemm, sibling;")
    message = "there is no rule or topic 'sibling' to enable"
    assert message in regraft(EXAMPLE, out, "--enable", "sibling", status=2).stderr
    assert f"mine.rules:2:14: {message}" in regraft(EXAMPLE, out, "--rules", rules, status=2).stderr


def test_the_list_shows_which_rules_are_off(tmp_path):
    rules = tmp_path / "mine.rules"
    rules.write_text(OPTIONAL + "rule other: Neg(Neg(x)) => x;")
    lines = regraft("rules", "list", rules).stdout.splitlines()
    assert ["[off]" in line for line in lines] == [True, False]


def test_the_list_shows_a_rule_or_a_topic_by_name(tmp_path):
    shown = regraft("rules", "list", "drop_double_negation").stdout
    assert shown.split()[:2] == ["arithmetic", "drop_double_negation"]
    assert shown.count("rule ") == 1
    topic = regraft("rules", "list", "fold").stdout.splitlines()
    assert [line.split()[0] for line in topic] == ["fold"] * 3
    rules = tmp_path / "mine.rules"
    rules.write_text(OPTIONAL + "rule other: Neg(Neg(x)) => x;")
    assert regraft("rules", "list", rules, "other").stdout.split()[1] == "other"
    assert "did you mean 'fuse_gelu'" in regraft("rules", "list", "fuse_gleu", status=2).stderr
