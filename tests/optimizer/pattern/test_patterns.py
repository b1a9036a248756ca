"""Each construct of the pattern language, where it matches and where it just does not."""

import pytest
from matching import matches, model_of, roots, run_match

CONV = "k = Conv(image, w) "
DIAMOND = CONV + "a = Relu(k) b = LeakyRelu(k) y = Add(a, b)"
DOMINATED = "dominates(Conv(_, _), @unary | @broadcasts, Add(_, _))"
ACTIVATED = "Tanh?(Relu?(Conv(_, _)))"
SPLIT = "a, b = Split<num_outputs = 2>(p) r = Relu(a) y = Relu(b)"
BRANCH = """t = Neg(p) y = If(flag) <
    then_branch = a () => (float[2,3] u) { u = Relu(t) },
    else_branch = b () => (float[2,3] v) { s = Neg(q) v = Relu(s) }>"""

LEAVES = [
    ("Relu(_)", "y = Relu(p)", "y"),
    ("Relu", "t = Neg(p) y = Relu(t)", "y"),
    ("Add(_)", "y = Add(p, q)", ""),
    ("Add(x, x)", "t = Add(p, p) y = Add(t, q)", "t"),
    ("Add(x, y)", "y = Add(p, p)", "y"),
    ("Add(x, x)", "y = Add(c, twin)", "y"),
    ("Relu(input())", "a = Relu(p) b = Relu(c) y = Relu(a)", "a"),
    ('Relu(input("q"))', "a = Relu(p) y = Relu(q)", "y"),
    ("Relu(input)", "a = Relu(p) y = Relu(a)", "a y"),
    ("Relu(const)", "k = Constant<value_float = 1.0>() a = Relu(k) b = Relu(p) y = Relu(c)", "a y"),
    ("Mul(_, 1)", "a = Mul(p, one) b = Mul(p, ones) e = Mul(p, almost) y = Mul(p, c)", "a b"),
    ("Mul(_, 1 ~ 1e-5)", "e = Mul(p, almost) y = Mul(p, zero)", "e"),
    ("Neg(0)", "a = Neg(zero) y = Neg(izero)", "a y"),
    ("Neg(0: int64)", "a = Neg(zero) y = Neg(izero)", "y"),
    ("Neg(0.1)", "y = Neg(tenth)", "y"),
    ("Neg(0.5)", "y = Neg(izero)", ""),
    ("Reshape(_, [3, -1])", "y = Reshape(p, target)", "y"),
    ("Reshape(_, [3])", "y = Reshape(p, target)", ""),
    ("Neg(_: float[2, 3])", "a = Neg(p) b = Neg(d) y = Neg(n)", "a"),
    ("Neg(_: [_, 3])", "a = Neg(p) b = Neg(d) y = Neg(c)", "a b"),
    ("Add(_: [m, _], _: [m, _])", "a = Add(d, d) b = Add(p, d) y = Add(p, q)", "a y"),
    ("Identity(_: float)", "s = SequenceConstruct(p) y = Identity(s)", ""),
]
OPERANDS = [
    ("Add(Relu(x), y)", "t = Relu(p) y = Add(q, t)", "y"),
    ("Sub(Relu(x), y)", "t = Relu(p) y = Sub(q, t)", ""),
    ("Div(Relu(x), y)", "t = Relu(p) y = Div(q, t)", ""),
    ("Sub(Add(a, b), a)", "t = Add(p, q) y = Sub(t, q)", "y"),
    ("(Add | Sub)(x, const)", "a = Add(c, p) b = Sub(c, p) y = Sub(p, c)", "a y"),
    ("Add(x, y) if rank(x) < rank(y)", "y = Add(p, c)", "y"),
    ("Max(const, _, _)", "a = Max(c, p, q) y = Max(p, c, q)", "a"),
    ("Mul{Relu, Neg, const}", "r = Relu(p) m = Neg(q) t = Mul(c, m) y = Mul(r, t)", "y"),
    ("Mul(Mul(Relu, Neg), const)", "r = Relu(p) m = Neg(q) t = Mul(c, m) y = Mul(r, t)", ""),
    ("Mul{x, x, x, x}", "t = Mul(p, p) y = Mul(t, t)", "y"),
    ("Mul!{x, x, x, x}", "t = Mul(p, p) y = Mul(t, t)", ""),
    ("Sub{_, _, _}", "t = Sub(p, q) y = Sub(t, q)", ""),
    ("Conv(_, _)", CONV + "y = Conv(image, w, bias)", "k"),
    ("Conv(_, _, _)", CONV + "y = Conv(image, w, bias)", "y"),
    ("Conv(_, _, const?)", CONV + "y = Conv(image, w, bias)", "k y"),
    ("Conv(_, _, none)", CONV + "y = Conv(image, w, bias)", "k"),
    ("Conv(Conv(_, _, b?), _, b?)", CONV + "m = Conv(k, w) y = Conv(m, w, bias)", "m"),
    ("Clip(_, none, _)", 'a = Clip(p, "", one) y = Clip(p, zero, one)', "a"),
    ("Concat(...)", "a = Concat<axis = 0>(p) y = Concat<axis = 0>(p, q, a)", "a y"),
    ("Sum(..., Relu, ...)", "r = Relu(p) a = Sum(p, q, r, p) y = Sum(p, q, p)", "a"),
    ("Sum(xs..., xs...)", "a = Sum(p, q, p, q) y = Sum(p, q, q, p)", "a"),
]
OPS = [
    ("@unary(_)", "a = Relu(p) y = Softmax(p)", "a"),
    ("@any(_, const)", "a = Sub(p, c) b = com.acme.Blend(p, c) y = Sub(c, p)", "a b"),
    ("com.acme.Blend(const, _)", "a = com.acme.Blend(p, c) y = com.acme.Blend(c, p)", "y"),
    ("Relu(_)", "y = com.acme.Relu(p)", ""),
    ("Relu(Neg!(_))", "s = Neg(p) a = Relu(s) t = Neg(q) b = Relu(t) y = Add(b, t)", "a"),
    ("Neg!(_)", "t = Neg(p) y = Add(t, t)", "t"),
    ("LeakyRelu<alpha = 0.01>(_)", "a = LeakyRelu(p) y = LeakyRelu<alpha = 0.2>(p)", "a"),
    ("Transpose<perm = [1, 0]>(_)", "a = Transpose(p) y = Transpose<perm = [1, 0]>(p)", "y"),
    ("Transpose<perm = none>(_)", "a = Transpose(p) y = Transpose<perm = [1, 0]>(p)", "a"),
    ("Transpose<perm = v?>(_)", "a = Transpose(p) y = Transpose<perm = [1, 0]>(p)", "a y"),
    ("Cast<to = INT64>(_)", "a = Cast<to = 6>(p) y = Cast<to = 7>(p)", "y"),
    ("Cast<to = int32>(_)", "a = Cast<to = 6>(p) y = Cast<to = 7>(p)", "a"),
    ('Conv<auto_pad = "NOTSET">', CONV + 'y = Conv<auto_pad = "VALID">(k, w)', "k"),
    (
        "Elu<alpha = v>(Elu<alpha = v>(_))",
        "a = Elu(p) b = Elu<alpha = 1.0>(a) y = Elu<alpha = 2.0>(b)",
        "b",
    ),
    ("Relu(Split(_)[1])", SPLIT, "y"),
    ("Relu(Split(_)[_])", SPLIT, "r y"),
    ("Relu(Split(_))", SPLIT, "r"),
    ("Split<outputs = 2>(_)[*]", SPLIT, "a"),
    ("Split<outputs = 3>(_)[*]", SPLIT, ""),
    ("Relu(x)", BRANCH, "u v"),
    ("Relu(Neg(x))", BRANCH, "v"),
    ("If(input())", BRANCH, "y"),
]
COMBINATIONS = [
    ("Relu(Neg(x) | Abs(x))", "s = Neg(p) a = Relu(s) t = Abs(p) b = Relu(t) y = Relu(p)", "a b"),
    ("Sub(x & const | Neg(x), x)", "t = Neg(p) y = Sub(t, p)", "y"),
    ("Relu(not const & not Neg)", "t = Neg(p) a = Relu(t) b = Relu(c) y = Relu(p)", "y"),
    ("Not(not Not)", "a = Not(flag) y = Not(a)", "a"),
    ("Sub((x if rank(x) == 1), _)", "a = Sub(p, c) y = Sub(c, p)", "y"),
    ("Add(Relu(k = Conv), LeakyRelu(k))", DIAMOND, "y"),
    (
        "Add(Relu(k = Conv), LeakyRelu(k))",
        CONV + "m = Conv(image, w) a = Relu(k) b = LeakyRelu(m) y = Add(a, b)",
        "",
    ),
    (ACTIVATED, CONV + "r = Relu(k) y = Tanh(r)", "k r y"),
    (ACTIVATED, CONV + "t = Tanh(k) y = Relu(t)", "k t"),
    ("Relu(Cast*(Neg(_)))", "t = Neg(p) a = Cast<to = 11>(t) b = Cast<to = 1>(a) y = Relu(b)", "y"),
    ("Relu(Cast*(Neg(_)))", "t = Neg(p) a = Relu(t) b = Cast<to = 1>(p) y = Relu(b)", "a"),
    ("Relu(x), Neg(x)", "a = Relu(p) b = Relu(q) y = Neg(p)", "a"),
    ("Relu(x), Abs(Neg*(x))", "a = Relu(p) t = Neg(p) u = Neg(t) y = Abs(u)", "a"),
    ("Relu(x), Abs(Neg?(x))", "a = Relu(p) t = Neg(p) u = Abs(t) b = Relu(q) y = Abs(q)", "a b"),
    ("Relu(x), Mul{x, 1, _}", "a = Relu(p) t = Mul(p, one) y = Mul(t, q)", "a"),
    ("Relu(x), Relu(x)", "a = Relu(p) b = Relu(q) y = Relu(p)", "a y"),
    ("Relu(x), Abs(Neg(x))", "a = Relu(p) t = Neg(p) b = Relu(q) u = Neg(q) y = Abs(t)", "a"),
    ("Relu(x), Sub(x, v) if same_shape(x, v)", "a = Relu(p) y = Sub(p, d)", ""),
]
DOMINATORS = [
    (DIAMOND, "y"),
    (CONV + "a = Relu(k) b = Tanh(a) e = LeakyRelu(k) y = Add(b, e)", "y"),
    (CONV + "a = Relu(k) b = Neg(a) e = Abs(a) f = Mul(b, e) g = Tanh(k) y = Add(f, g)", "y"),
    (CONV + "a = Mul(k, one) b = Sub(k, image) y = Add(a, b)", "y"),
    (CONV + "a = Softmax(k) b = Relu(k) y = Add(a, b)", ""),
    (CONV + "m = Conv(image, w) a = Relu(k) b = Relu(m) y = Add(a, b)", ""),
    ("a = Relu(image) b = Tanh(image) y = Add(a, b)", ""),
    (CONV + "a = Relu(k) b = Relu(image) y = Add(a, b)", ""),
    (DIAMOND + " z = Mul(y, a)", ""),
    (DIAMOND + " z = Mul(y, k)", ""),
]


@pytest.mark.parametrize(("pattern", "body", "expected"), LEAVES + OPERANDS + OPS + COMBINATIONS)
def test_a_pattern_matches_at_these_values(tmp_path, pattern, body, expected):
    assert roots(tmp_path, body, pattern) == expected


@pytest.mark.parametrize(("body", "expected"), DOMINATORS)
def test_a_dominator_needs_every_route_to_end_at_one_parent(tmp_path, body, expected):
    assert roots(tmp_path, body, DOMINATED) == expected


def test_an_optional_op_is_taken_if_it_is_there(tmp_path):
    assert matches(tmp_path, "t = Relu(p) y = Neg(t)", "Neg(Relu?(x))") == ["y = Neg: x = p"]


def test_the_first_alternative_wins_and_a_failed_one_binds_nothing(tmp_path):
    found = matches(tmp_path, "y = Sub(p, q)", "Sub(a, const) | Sub(b, _) | Sub(e, _)")
    assert found == ["y = Sub: a = none, b = p, e = none"]


def test_bindings_show_values_attributes_dims_and_lists(tmp_path):
    pattern = "Concat<axis = a>(x: [m, _], rest...) let half = 0.5"
    found = matches(tmp_path, "y = Concat<axis = 0>(d, p, q)", pattern)
    assert found == ["y = Concat: a = 0, x = d, m = N, rest = [p, q], half = 0.5"]


@pytest.mark.parametrize(("body", "count"), [("a = Relu(p) y = Relu(p)", 2), ("y = Neg(p)", 0)])
def test_the_count_is_of_the_model_as_it_is_written(tmp_path, body, count):
    done = run_match(tmp_path, body, "Relu(_)", "--count")
    assert (done.stdout, done.returncode) == (f"{count}\n", 0 if count else 1)


@pytest.mark.parametrize("pattern", ["Unsqueeze<axes = [1]>(_)", "Unsqueeze(_, [1])"])
@pytest.mark.parametrize(
    ("opset", "body"), [(11, "y = Unsqueeze<axes = [1]>(p)"), (13, "y = Unsqueeze(p, axes)")]
)
def test_a_former_attribute_has_both_spellings_at_any_opset(tmp_path, pattern, opset, body):
    assert roots(tmp_path, model_of(body, opset), pattern) == "y"
    assert roots(tmp_path, model_of(body, opset), "Unsqueeze(_)") == ("y" if opset < 13 else "")


def test_an_op_line_makes_an_op_commutative(tmp_path):
    (tmp_path / "ops.rules").write_text("op com.acme.Blend: commutative, pure;")
    body, pattern = "y = com.acme.Blend(c, p)", "com.acme.Blend(_, const)"
    assert roots(tmp_path, body, pattern) == ""
    assert roots(tmp_path, body, pattern, "--rules", tmp_path / "ops.rules") == "y"


@pytest.mark.parametrize(
    ("pattern", "body", "expected"),
    [
        ("swish(Neg)", "t = Neg(p) s = Sigmoid(t) a = Mul(t, s) u = Sigmoid(p) y = Mul(p, u)", "a"),
        ("Sub(scaled(x), scaled(x))", "a = Mul(p, c) b = Mul(p, one) y = Sub(a, b)", "y"),
        ("Sub(scaled(x), scaled(x))", "a = Mul(p, c) b = Mul(q, c) y = Sub(a, b)", ""),
        ("Relu(x), scaled(Neg(x))", "a = Relu(p) t = Neg(p) y = Mul(t, c)", "a"),
        ("leaky(_, 0.5)", "a = LeakyRelu<alpha = 0.5>(p) y = LeakyRelu(p)", "a"),
        ("@soft(x) if double(rank(x)) == 4", "a = Tanh(p) b = Tanh(c) y = Relu(p)", "a"),
        ("ratio(_, _, _)", "t = Div(p, q) a = Mul(c, t) u = Div(n, n) y = Mul(n, u)", "a"),
    ],
)
def test_a_file_lends_its_definitions(tmp_path, pattern, body, expected):
    (tmp_path / "lent.rules").write_text("""
        pattern swish(x) = Mul(x, Sigmoid(x));
        pattern scaled(x) = Mul(x, factor = const);
        pattern leaky(x, slope) = LeakyRelu<alpha = slope>(x);
        pattern ratio(a, b, c) = Div(Mul(a, b), c) | (Mul(a, Div(b, c)) if is_float(a));
        ops soft = Tanh | Sigmoid;
        let double(n) = 2 * n;
    """)
    assert roots(tmp_path, body, pattern, "--rules", tmp_path / "lent.rules") == expected


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("Add(Relu(x), _)", "the pattern matches at 'y'"),
        ("Sub(_, _)", "`Sub(_, _)` fails: 'y' comes from Add"),
        ("Add(Relu(Abs(x)), _)", "`Abs(x)` fails: 'e' comes from Elu"),
        ("Add(Relu(x), 2)", "`2` fails: 'one' is the constant float[] {1}"),
        ("Add(Relu(Elu!(x)), _)", "'e' has 2 uses"),
        ("Add(Relu(Elu<alpha = 2.0>), _)", "'e' has alpha = 1"),
        ("Add(Relu(x), x)", "'one' is not the value that the name already stands for"),
        ("Add(Relu(_: int64), _)", "'e' has the type float[N,3]"),
        ("Add(_)", "comes from Add with 2 operands"),
        ("Add(_, _, z)", "there is no operand for `z`"),
        ("Add(Relu(x), _) if rank(x) == 4", "makes the guard `rank(x) == 4` false"),
        ("Add(Relu(x), _) if shape(x)[0] == 1", "leaves the guard `shape(x)[0] == 1` undefined"),
        ("Add(Relu(x), _), Tanh(x)", "`Tanh(x)` fails: 'y' has no such root beside it"),
        ("dominates(Conv, Neg, Add)", "'r' ends a route from the child"),
    ],
)
def test_why_names_the_furthest_failure(tmp_path, pattern, reason):
    body = "e = Elu(d) r = Relu(e) y = Add(r, one) z = Mul(y, e)"
    done = run_match(tmp_path, body, pattern, "--why", "y")
    assert reason in done.stdout
    assert done.returncode == ("fails" in done.stdout or "no match" in done.stdout)


def test_why_takes_a_nodes_name_and_suggests_a_values(tmp_path):
    model = model_of("result = Relu(p)")
    model.graph.node[0].name = "node_7"
    assert "matches at 'result'" in run_match(tmp_path, model, "Relu", "--why", "node_7").stdout
    assert "did you mean 'result'" in run_match(tmp_path, model, "Relu", "--why", "resalt").stderr
