"""The rounds: cascades, budgets, rules that never end, and the options on the interface."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import assert_same_function, ops, optimize, optimized_ops, parse, regraft

HEAD = "g (float[N,4] x) => (float[N,4] y)"


def refusal(tmp_path, text, *options, rules=""):
    onnx.save(parse(text), tmp_path / "in.onnx")
    (tmp_path / "r.rules").write_text(rules)
    command = [tmp_path / "in.onnx", tmp_path / "out.onnx", "--rules", tmp_path / "r.rules"]
    message = regraft(*command, *options, status=2).stderr
    assert not (tmp_path / "out.onnx").exists()
    return message


def test_a_long_cascade_takes_few_rounds(tmp_path):
    length = 5000
    model = parse(f"g (float[100] x) => (float[100] y) {{ y = Mul(x, v{length}) }}")
    model.graph.node.extend(
        helper.make_node("Sin", [f"v{n}"], [f"v{n + 1}"]) for n in range(length)
    )
    model.graph.initializer.append(numpy_helper.from_array(np.arange(100, dtype=np.float32), "v0"))
    after = optimize(model, "--region-size", 5, "--report", tmp_path / "report.json")
    assert ops(after) == {"Mul": 1}
    assert json.loads((tmp_path / "report.json").read_text())["rounds"] < 5


def test_a_long_cascade_of_a_users_rule_is_not_taken_for_an_endless_one():
    rules = "rule down: Elu<alpha = a>(x) if a > 1.0 => Elu<alpha = a - 1.0>(x);"
    after = optimize(parse(f"{HEAD} {{ y = Elu<alpha = 50000.0>(x) }}"), rules=rules)
    assert after.graph.node[0].attribute[0].f == 1


def test_a_rule_that_keeps_growing_is_named_with_both_cures(tmp_path):
    rules = "rule wrap: Softmax(x) => Relu(root);"
    message = refusal(tmp_path, f"{HEAD} {{ y = Softmax(x) }}", "--no-builtin", rules=rules)
    assert all(word in message for word in ["'wrap'", "`once`", "guard"])


@pytest.mark.parametrize("width", [4, 60, 1000])
@pytest.mark.parametrize("weights", ["Mul(w, 1.001)", "Mul(w, 0.5)", "Add(w, 1)"])
@pytest.mark.parametrize("around", ["{}", "Sin({})"])
def test_a_rule_that_keeps_changing_weights_is_named(tmp_path, width, weights, around):
    model = parse(
        f"g (float[N,{width}] x) => (float[N,{width}] y) {{ m = MatMul(x, w) y = Sin(m) }}"
    )
    values = np.random.default_rng(0).normal(size=(width, width)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(values, "w"))
    left, right = around.format("MatMul(x, w = const)"), around.format(f"MatMul(x, {weights})")
    message = refusal(
        tmp_path, onnx.printer.to_text(model), rules=f"rule again: {left} => {right};"
    )
    assert "'again'" in message and "`once`" in message


def test_a_rule_is_named_when_folding_runs_out_of_memory_before_the_limit_on_rewrites(tmp_path):
    text = """g (float[N,60] x) => (float[N,60] y) {
        s = Constant<value_ints = [60, 60]>() w = ConstantOfShape(s) y = MatMul(x, w) }"""
    rules = "rule again: MatMul(x, w = const) => MatMul(x, Add(w, 1));"
    assert "'again'" in refusal(tmp_path, text, "--max-rewrites", 10**9, rules=rules)


def test_a_rule_may_fold_a_long_chain_into_one_weight():
    links = "".join(f"v{n + 1} = Mul(v{n}, c) " for n in range(40))
    model = parse(f"""g (float[N,20] v0) => (float[N,20] y) <float c = {{1.01}}>
        {{ {links} y = MatMul(v40, w) }}""")
    model.graph.initializer.append(numpy_helper.from_array(np.eye(20, dtype=np.float32), "w"))
    rules = "rule absorb: MatMul(Mul(x, c = const), w = const) => MatMul(x, Mul(w, c));"
    after = optimize(model, "--skip", "all_but_fold", rules=rules)
    assert ops(after) == {"MatMul": 1}
    assert_same_function(model, after)


def test_rules_that_undo_each_other_are_named_as_a_cycle(tmp_path):
    rules = """rule there: Sin(x) => Cos(x); rule on: Cos(x) => Tan(x); rule back: Tan(x) => Sin(x);
        rule bystander: Exp(x) => Abs(x);"""
    message = refusal(tmp_path, f"{HEAD} {{ e = Exp(x)\n y = Sin(e) }}", rules=rules)
    assert "cycle of rules that undo each other: 'there', 'on', 'back';" in message


def test_a_built_in_rule_gives_way_to_the_users_rule_that_it_would_undo():
    text = f"{HEAD} {{ s = Sin(x)\n y = Sub(x, s) }}"
    counts = optimized_ops(text, rules="rule sub_as_add: Sub(x, y) => Add(x, Neg(y));")
    assert counts == {"Sin": 1, "Add": 1, "Neg": 1}


def test_built_in_rules_leave_the_result_of_a_once_rule_alone():
    text = f"{HEAD} {{ s = Softmax(x)\n r = Relu(s)\n y = Softmax(r) }}"
    counts = optimized_ops(text, rules="rule wrap once: Softmax(x) => Relu(root);")
    assert counts == {"Softmax": 2, "Relu": 2}


def test_a_fuse_rule_meets_the_simplified_graph_and_its_result_is_simplified(tmp_path):
    text = f"{HEAD} {{ a = Neg(x) b = Neg(a) s = Sin(b) c = Cos(x) y = Div(s, c) }}"
    rules = "rule tangent fuse: Div(Sin(x), Cos(x)) => Neg(Neg(Tan(x)));"
    assert optimized_ops(text, "--report", tmp_path / "r.json", rules=rules) == {"Tan": 1}
    stages = list(json.loads((tmp_path / "r.json").read_text())["phases"])
    assert stages == ["read", "prepare", "link", "simplify", "fuse", "emit", "write"]


def test_a_built_in_rule_gives_way_to_the_fuse_rule_that_it_would_undo():
    text = f"{HEAD} {{ s = Sin(x)\n y = Sub(x, s) }}"
    counts = optimized_ops(text, rules="rule sub_as_add fuse: Sub(x, y) => Add(x, Neg(y));")
    assert counts == {"Sin": 1, "Add": 1, "Neg": 1}


def test_a_rule_belongs_to_one_stage(tmp_path):
    rules = "rule both once fuse: Sin(x) => x;"
    assert "one stage" in refusal(tmp_path, f"{HEAD} {{ y = Sin(x) }}", rules=rules)


def test_a_once_rule_fires_once_inside_a_function():
    text = f"""<ir_version: 10, opset_import: ["" : 18, "f" : 1]> {HEAD} {{ y = f.F(x) }}
        <domain: "f", opset_import: ["" : 18]> F (a) => (b) {{ b = Softmax(a) }}"""
    counts = optimized_ops(text, rules="rule wrap once: Softmax(x) => Relu(root);")
    assert counts == {"F": 1, "Softmax": 1, "Relu": 1}


@pytest.mark.parametrize("right", ["Transpose(x)", "Cast<to = double>(x)", "Unsqueeze(x, [0])"])
def test_a_replacement_of_another_type_is_refused(tmp_path, right):
    message = refusal(tmp_path, f"{HEAD} {{ y = Sin(x) }}", rules=f"rule bad: Sin(x) => {right};")
    assert "rule 'bad' would change the type of value 'y' from float[N,4]" in message


def test_a_rule_that_builds_in_a_new_domain_imports_it():
    rules = "op com.acme.Wave: pure; rule wave: Sin(x) => com.acme.Wave(x);"
    after = optimize(parse(f"{HEAD} {{ y = Sin(x) }}"), rules=rules)
    assert helper.make_opsetid("com.acme", 1) in after.opset_import


def ramps(*lengths):
    """A model that gathers from ramps of int64, which take 8 bytes an element when folded."""
    nodes = "\n".join(
        f"n{i} = Constant<value_int = {n}>()\n"
        f"r{i} = Range(zero, n{i}, one)\n g{i} = Gather(r{i}, x)"
        for i, n in enumerate(lengths)
    )
    outputs = ", ".join(f"int64[2] g{i}" for i in range(len(lengths)))
    return parse(
        f"g (int64[2] x) => ({outputs}) <int64 zero = {{0}}, int64 one = {{1}}> {{ {nodes} }}"
    )


@pytest.mark.parametrize(
    ("lengths", "left"),
    [
        ([1000, 100_000], 0),
        ([1000, 200_000], 1),
        ([1000, 100_000, 100_001], 2),
        ([70_000, 65_000], 2),
    ],
)
def test_growing_folds_stay_within_the_budget_and_are_not_made_on_a_second_run(lengths, left):
    before = ramps(*lengths)
    after = optimize(before)
    assert ops(after)["Range"] == left
    assert after.ByteSize() - before.ByteSize() <= 1 << 20
    assert optimize(after) == after
    assert_same_function(before, after)


def test_a_dim_that_only_a_removed_node_fixed_is_declared_as_a_second_run_would():
    text = """g (float[3,K] x) => (float[?,?] y) <int64[1] one = {1}>
              { a = Squeeze(x, one) b = Unsqueeze(a, one) c = Sin(b) y = Cos(c) }"""
    after = optimize(parse(text))
    assert ops(after) == {"Sin": 1, "Cos": 1}
    assert optimize(after) == after


def test_the_budget_can_be_raised():
    assert ops(optimize(ramps(200_000), "--max-growth", "2MB"))["Range"] == 0


def test_a_large_result_on_the_way_to_a_small_one_is_folded():
    text = """g (int64 x) => (int64 y) <int64 zero = {0}, int64 one = {1}, int64 n = {300000}>
        { r = Range(zero, n, one)\n s = ReduceMax<keepdims = 0>(r)\n y = Add(x, s) }"""
    assert optimized_ops(text) == {"Add": 1}


def test_exact_leaves_folds_that_runtimes_round_differently():
    text = f"{HEAD} <float k = {{0.3}}> {{ h = Mul(k, k)\n e = Exp(h)\n y = Add(x, e) }}"
    assert optimized_ops(text, "--exact") == {"Exp": 1, "Add": 1}
    assert optimized_ops(text) == {"Add": 1}
    assert optimized_ops(text, "--skip", "fold") == {"Mul": 1, "Exp": 1, "Add": 1}


SHAPED = """g (float[batch,4] x, float[batch,n] z) => (int64[2] y, float[batch,n] w)
    { y = Shape(x)\n s = Sin(z)\n i = Identity(s)\n w = Cos(i) }"""


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


@pytest.mark.parametrize("options", [("--dim", "batch=3"), ("--input-shape", "x:3,4")])
def test_a_pinned_dim_holds_for_every_input_and_output(options):
    after = optimize(parse(SHAPED), *options)
    assert [dims(value) for value in after.graph.input] == [[3, 4], [3, "n"]]
    assert dims(after.graph.output[1]) == [3, "n"]
    assert "Shape" not in ops(after)


def test_a_fixed_dim_can_be_changed():
    after = optimize(
        parse("g (float[1,4] x) => (float[1,4] y) { y = Sin(x) }"), "--input-shape", "8,4"
    )
    assert dims(after.graph.output[0]) == [8, 4]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--dim", "bach=1"), "no input has a dim 'bach'; did you mean 'batch'?"),
        (("--dim", "batch"), "not a dim and its size"),
        (("--dim", "batch=1", "--input-shape", "x:2,4"), "cannot be both 2 and 1"),
        (("--input-shape", "X:1,4"), "no input 'X'; did you mean 'x'?"),
        (("--input-shape", "x:1,4,1"), "has 2 dims"),
        (("--input-shape", "x:1,4x"), "not an input and its shape"),
        (("--input-shape", "1,4"), "needs a name"),
        (("--keep", "S"), "no value 'S'; did you mean 's'?"),
        (("--output", "S"), "no value 'S'"),
        (("--skip", "folt"), "did you mean 'fold'?"),
    ],
)
def test_a_mistaken_option_names_its_cause(tmp_path, options, cause):
    assert cause in refusal(tmp_path, SHAPED, *options)


def test_a_kept_value_survives_under_its_name():
    assert "i" in [node.output[0] for node in optimize(parse(SHAPED), "--keep", "i").graph.node]


def test_cutting_at_a_value_gives_it_a_type_and_drops_what_follows():
    after = optimize(parse(SHAPED), "--output", "s")
    onnx.checker.check_model(after, full_check=True)
    assert ops(after) == {"Sin": 1}
    assert dims(after.graph.output[0]) == ["batch", "n"]


def test_an_input_with_an_initializer_is_a_constant_only_when_frozen():
    model = parse(
        "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}>"
        "{ s = Sin(w) y = Add(x, s) }"
    )
    assert ops(optimize(model)) == {"Sin": 1, "Add": 1}
    frozen = optimize(model, "--freeze-inputs")
    assert ops(frozen) == {"Add": 1}
    assert [value.name for value in frozen.graph.input] == ["x"]


@pytest.mark.parametrize("op", ["Add", "Mul", "Max"])
def test_constants_that_are_not_folded_are_not_regrouped_for_ever(op):
    text = f"""{HEAD} <float a = {{2}}, float b = {{3}}, float c = {{5}}>
        {{ p = {op}(a, b)\n q = {op}(p, c)\n y = Pow(x, q) }}"""
    assert optimized_ops(text, "--skip", "fold")["Pow"] == 1


@pytest.mark.parametrize(
    ("odd", "left"),
    [
        ("Add(v{}, v0)", {"Add": 1}),
        ("Div(v{}, zero)", {"Div": 1, "Add": 700}),
        ("Add(v{}, x)", {"Add": 701}),
    ],
)
def test_a_chain_of_constants_folds_as_far_as_it_can(tmp_path, odd, left):
    links = [(odd if at == 300 else "Add(v{}, v0)").format(at) for at in range(1000)]
    body = "\n".join(f"v{at + 1} = {link}" for at, link in enumerate(links))
    model = parse(f"g (int64[2,50] x) => (int64[2,50] y) {{ {body}\n y = Add(x, v1000) }}")
    for name, values in ("v0", np.arange(100)), ("zero", np.arange(100) % 2):
        model.graph.initializer.append(numpy_helper.from_array(values.reshape(2, 50), name))
    after = optimize(model, "--skip", "arithmetic", "--report", tmp_path / "report.json")
    assert ops(after) == left
    assert json.loads((tmp_path / "report.json").read_text())["rules"]["fold_constants"] < 10
    if "Div" not in left:
        assert_same_function(model, after)


@pytest.mark.parametrize(("count", "gives_up"), [(3, False), (6000, True)])
def test_the_trace_tells_of_a_built_in_rule_that_gives_up(count, gives_up, tmp_path):
    (tmp_path / "in.onnxtxt").write_text(f"""<ir_version: 10, opset_import: ["" : 18]>
        g (float[?] x) => (int64[2] y)
        {{ n = NonZero(x)  c = Concat<axis = 1>({", ".join(["n"] * count)})  y = Shape(c) }}""")
    trace = regraft(tmp_path / "in.onnxtxt", tmp_path / "out.onnx", "--trace").stderr
    assert ("gave up, since matching took too many steps, at y" in trace) == gives_up
