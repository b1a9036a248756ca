"""What a user's rules do to a model: replacements, order, overlap and termination."""

import numpy as np
import onnx
import pytest

from harness import assert_same_function, ops, optimize, optimized_ops, parse, regraft

SPLIT_ADD = """
    rule split_add {mark}: Add(x, y) {guard}
        let half = shape(x)[0] / 2
        let end = shape(x)[0]
        => Concat<axis = 0>(Add(Slice(x, [0], [half]), Slice(y, [0], [half])),
                            Add(Slice(x, [half], [end]), Slice(y, [half], [end])));
"""
ADD = "g (float[30,1] a, float[30,1] b) => (float[30,1] y) { y = Add(a, b) }"
DROP_LAST = "Sum(first, rest..., _) => len(rest) > 0 ? Sum(first, rest...) : first;"


def graph(body, outputs="float[2,3] y"):
    return f"g (float[2,3] p, float[2,3] q, float[2,3] r) => ({outputs}) {{ {body} }}"


def rewritten(rules, text, *options, opset=18):
    return optimize(parse(text, opset), "--no-builtin", *options, rules=rules)


def spelled(model, name="y"):
    """The value as a nested expression."""
    node = next((node for node in model.graph.node if name in node.output), None)
    if node is None:
        return name if name in "pqr" else "c"
    operands = ", ".join(spelled(model, operand) for operand in node.input)
    return operands if node.op_type == "Identity" else f"{node.op_type}({operands})"


def refusal(folder, rules, text):
    onnx.save(parse(text), folder / "in.onnx")
    (folder / "my.rules").write_text(rules)
    files = [folder / "in.onnx", folder / "out.onnx", "--rules", folder / "my.rules"]
    message = regraft("optimize", *files, "--no-builtin", status=2).stderr
    assert not (folder / "out.onnx").exists()
    return message


@pytest.mark.parametrize("options", [(), ("--no-builtin",)])
@pytest.mark.parametrize(
    ("mark", "guard", "adds"), [("once", "", 2), ("", "if shape(x)[0] > 8", 4)]
)
def test_a_split_add_ends_where_it_is_told_to(options, mark, guard, adds):
    left = optimized_ops(ADD, *options, rules=SPLIT_ADD.format(mark=mark, guard=guard))
    assert left["Add"] == adds


def test_a_split_add_without_an_end_is_refused_with_both_cures(tmp_path):
    message = refusal(tmp_path, SPLIT_ADD.format(mark="", guard=""), ADD)
    assert all(word in message for word in ["'split_add'", "once", "guard"])


@pytest.mark.parametrize(
    ("rules", "body", "expected"),
    [
        (f"rule drop: {DROP_LAST}", "y = Sum(p, q, r)", "p"),
        (f"rule drop once: {DROP_LAST}", "y = Sum(p, q, r)", "Sum(p, q)"),
        (
            f"rule wrap once: Softmax(x) => Relu(root); rule drop: {DROP_LAST}",
            "t = Sum(p, q, r) y = Softmax(t)",
            "Relu(Softmax(p))",
        ),
        (
            "rule wrap once: Softmax(x) => Relu(root);",
            "t = Softmax(p) y = Softmax(t)",
            "Relu(Softmax(Relu(Softmax(p))))",
        ),
        ("rule same: Neg(x) => root;", "y = Neg(p)", "Neg(p)"),
        ("rule same: Neg(Abs(x)) => Neg(Abs(x));", "t = Abs(p) y = Neg(t)", "Neg(Abs(p))"),
        ("rule a: Neg(x) => Abs(x); rule b: Neg(x) => Exp(x);", "y = Neg(p)", "Abs(p)"),
        ("rule a: Neg(x) => Gelu(x); rule b: Neg(x) => Exp(x);", "y = Neg(p)", "Exp(p)"),
        (
            "rule outer: Neg(Abs(x)) if false => x; rule inner: Abs(x) => Exp(x);",
            "t = Abs(p) y = Neg(t)",
            "Neg(Exp(p))",
        ),
        (
            "rule pair: Neg(Neg(x)) => x;",
            "a = Neg(p) b = Neg(a) y = Sub(a, b)",
            "Sub(Neg(p), p)",
        ),
        ("rule r: Sub(x, x) => 0;", "t = Sub(p, p) y = Max(t, q)", "Max(c, q)"),
        (
            "rule sink: Neg(n = @unary(x)) if op(n) != 'Neg' => n(Neg(x));",
            "t = Tanh(p) y = Neg(t)",
            "Tanh(Neg(p))",
        ),
        (
            "rule r: Sum(a..., Sum(b...), c...) => Sum(a..., b..., c...);",
            "t = Sum(q, r) y = Sum(p, t, p)",
            "Sum(p, q, r, p)",
        ),
        (
            "rule r: Split(x, ...)[*] => [Slice(x, [1], [2]), Slice(x, [0], [1])];",
            "a, b = Split<num_outputs = 2>(p) y = Concat<axis = 0>(a, b)",
            "Concat(Slice(p, c, c), Slice(p, c, c))",
        ),
        (
            "rule r: Sin(x), Cos(x) => Sinh(x), Cosh(x);",
            "a = Sin(p) b = Cos(p) e = Sin(q) y = Sum(a, b, e)",
            "Sum(Sinh(p), Cosh(p), Sin(q))",
        ),
        (
            "rule r: dominates(Exp(x), @unary, Add(_, _)) => Abs(x);",
            "e = Exp(p) a = Sin(e) b = Cos(e) y = Add(a, b)",
            "Abs(p)",
        ),
    ],
)
def test_rules_leave(rules, body, expected):
    after = rewritten(rules, graph(body))
    onnx.checker.check_model(after, full_check=True)
    assert spelled(after) == expected


def test_the_first_root_may_be_built_on_what_comes_after_it():
    rules = "rule r: Sub(x, a), Div(x, b) => Add(Sub(x, x), Max(Sub(x, b), a)), Mul(x, b);"
    after = rewritten(rules, graph("s = Sub(p, q) t = Exp(r) d = Div(p, t) y = Min(s, d)"))
    onnx.checker.check_model(after, full_check=True)
    assert "Div" not in ops(after)


def test_several_roots_are_left_if_one_would_come_to_read_itself():
    rules = "rule r: Sub(x, a), Div(x, b) => Max(a, b), Mul(x, b);"
    after = rewritten(rules, graph("s = Sub(p, q) t = Exp(s) y = Div(p, t)"))
    assert spelled(after) == "Div(p, Exp(Sub(p, q)))"


def test_a_hundred_idle_rules_do_not_hide_the_one_that_fires():
    idle = "".join(f"rule idle_{n}: Neg(x) if rank(x) + 1 == {n + 9} => x;" for n in range(100))
    assert spelled(rewritten(idle + "rule r: Neg(x) => Abs(x);", graph("y = Neg(p)"))) == "Abs(p)"


@pytest.mark.parametrize("opset", [11, 13, 18])
def test_a_replacement_spells_a_former_attribute_as_the_opset_does(opset):
    text = "g (float[2,3] p) => (float[2,1] y) <int64[1] a = {1}> { y = ReduceMean%s }"
    before = parse(text % ("<axes = [1]>(p)" if opset < 18 else "(p, a)"), opset)
    rules = """rule mean: n = ReduceMean<axes = a>(x)
        => Div(ReduceSum<n...>(x), product(shape(x)[a]));"""
    after = optimize(before, "--no-builtin", rules=rules)
    assert_same_function(before, after)
    assert ops(after) == {"ReduceSum": 1, "Div": 1}


@pytest.mark.parametrize("dtype", ["float16", "double", "int32"])
def test_a_number_takes_the_dtype_of_the_operand_beside_it(dtype):
    text = f"g ({dtype}[N] p) => ({dtype}[N] y) {{ y = Add(p, p) }}"
    assert optimized_ops(text, "--no-builtin", rules="rule r: Add(x, x) => Mul(x, 2);") == {
        "Mul": 1
    }


def test_attributes_are_computed_copied_and_dropped():
    rules = """rule r: n = HardSigmoid<alpha = a>(x) => com.acme.Ramp<n..., alpha = 2 * a,
        beta = none, dims = shape(x), mode = "fast", table = like([1, 2], x)>(x);"""
    after = rewritten(rules, graph("y = HardSigmoid<alpha = 0.25, beta = 0.1>(p)"))
    values = {a.name: onnx.helper.get_attribute_value(a) for a in after.graph.node[0].attribute}
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(values.pop("table")), [1, 2])
    assert values == {"alpha": 0.5, "dims": [2, 3], "mode": b"fast"}


def test_a_rule_fires_inside_a_body():
    text = """g (float[2] p, bool c) => (float[2] y) { y = If(c) <
        then_branch = a () => (float[2] u) { u = Sub(p, p) },
        else_branch = b () => (float[2] v) { v = Abs(p) }> }"""
    left = optimized_ops(text, "--no-builtin", rules="rule r: Sub(x, y) => Add(x, Neg(y));")
    assert left == {"If": 1, "Add": 1, "Neg": 1, "Abs": 1}


def test_exact_and_skip_choose_among_a_users_rules():
    rules = "rule a exact: Neg(x) => Abs(x); rule b: Sin(x) => Cos(x);"
    text = graph("t = Neg(p) y = Sin(t)")
    assert spelled(rewritten(rules, text, "--exact")) == "Sin(Abs(p))"
    assert spelled(rewritten(rules, text, "--skip", "a")) == "Cos(Neg(p))"
    assert spelled(rewritten(rules, text, "--skip", "test")) == "Sin(Neg(p))"


def test_overlapping_matches_give_the_same_bytes_on_any_threads():
    chain = " ".join(f"v{n + 1} = Neg(v{n})" for n in range(301))
    text = graph(f"v0 = Abs(p) {chain} y = Abs(v301)")
    rules = "rule r: Neg(Neg(Neg(x))) => Sin(x);"
    first, *others = (
        rewritten(rules, text, "--threads", threads, "--region-size", size).SerializeToString()
        for threads, size in [(1, 1000), (2, 5), (7, 3)]
    )
    assert others == [first, first]
