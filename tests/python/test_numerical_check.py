"""The numerical check, from Python and from the command."""

import math
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import harness
import regraft
from harness import parse

WRONG = "rule wrong: Relu(x) => Abs(x);"


def model(body, shape="n, m"):
    return parse(f"g (float[{shape}] x) => (y) <float k = {{0.5}}> {{ {body} }}")


def command(*arguments, status=0):
    environment = {**os.environ, "REGRAFT_PYTHON": sys.executable}
    return harness.regraft(*arguments, status=status, env=environment)


def test_it_reports_the_worst_error():
    result = regraft.check(model("y = Identity(x)"), model("y = Add(x, k)"))
    assert not result
    assert result.outputs["y"] == ("different", pytest.approx(0.5, 1e-5))
    assert regraft.check(model("y = Identity(x)"), model("y = Add(x, k)"), atol=0.6)


def test_each_dynamic_dim_takes_several_sizes():
    result = regraft.check(model("y = Relu(x)"), model("y = Relu(x)"))
    rows, columns = zip(*(shapes["x"] for shapes in result.shapes), strict=True)
    assert len(set(rows)) > 2 and min(columns) == 1 and max(columns) > 64
    assert not regraft.check(model("y = Identity(x)"), model("y = Transpose(x)"))


def test_sizes_that_the_original_refuses_are_passed_over():
    square = model("y = MatMul(x, x)")
    assert [len(set(shapes["x"])) for shapes in regraft.check(square, square).shapes] == [1] * 4
    with pytest.raises(regraft.CheckError, match="does not run"):
        regraft.check(square, square, shapes={"x": [2, 3]})


def test_only_matching_nans_are_equal():
    assert regraft.check(model("y = Log(x)"), model("y = Log(x)")).outputs["y"] == ("same", 0)
    for pair in [("y = Log(x)", "a = Abs(x) y = Log(a)"), ("a = Abs(x) y = Log(a)", "y = Log(x)")]:
        assert regraft.check(*map(model, pair)).outputs["y"] == ("different", math.inf)


def test_given_inputs_are_used():
    pair = model("y = Relu(x)"), model("y = Abs(x)")
    assert not regraft.check(*pair)
    assert regraft.check(*pair, inputs={"x": np.ones((2, 3), "f")})
    assert regraft.check(*pair, fill="arange")
    with pytest.raises(regraft.ArgumentError, match="no input 'z'"):
        regraft.check(*pair, shapes={"z": [1]})


def test_sequences_are_compared_item_by_item():
    first, second = (model(f"a = {op}(x) y = SequenceConstruct(x, a)") for op in ["Sin", "Cos"])
    assert regraft.check(first, first)
    assert not regraft.check(first, second)


@pytest.mark.parametrize(
    "noise",
    [
        "RandomNormalLike(x)",
        "RandomUniform<shape = [9]>()",
        "Bernoulli(half)",
        "Dropout(x, ratio, on)",
        "If(on) <then_branch = t () => (float[9] a) { a = RandomUniformLike(x) },"
        " else_branch = e () => (float[9] b) { b = Neg(x) }>",
    ],
)
def test_random_ops_get_the_same_seed(noise):
    text = f"""g (float[9] x) => (float[9] y) <float ratio = {{0.5}}, bool on = {{1}}>
               {{ half = Sigmoid(x) r = {noise} y = Sin(r) }}"""
    assert regraft.check(parse(text), parse(text)).outputs["y"] == ("same", 0)
    assert not regraft.check(parse(text), parse(text.replace("Sin", "Cos")))
    regraft.optimize(parse(text), check=True)


def test_two_random_ops_are_not_one():
    two = model("a = RandomNormalLike(x) b = RandomNormalLike(x) y = Sub(a, b)")
    assert not regraft.check(two, model("a = RandomNormalLike(x) y = Sub(a, a)"))


def test_a_check_that_compared_nothing_does_not_pass(tmp_path):
    nans = model("z = Sub(x, x) y = Div(z, z)")
    result = regraft.check(nans, nans)
    assert not result and result.outputs["y"].verdict == "empty"
    with pytest.raises(regraft.CheckError, match="nothing was compared"):
        regraft.optimize(nans, check=True)
    regraft.convert(nans, tmp_path / "a.onnx")
    command(tmp_path / "a.onnx", tmp_path / "b.onnx", "--check", status=2)
    assert os.listdir(tmp_path) == ["a.onnx"]


def test_tiny_outputs_are_compared_too():
    tiny = "t = Constant<value_float = 1e-9>() y = Mul(a, t)"
    assert not regraft.check(model(f"a = Sin(x) {tiny}"), model(f"a = Cos(x) {tiny}"))


def test_inputs_of_other_scales_are_tried():
    clipped = model("limit = Constant<value_float = 6.0>() y = Min(x, limit)", "16")
    assert regraft.check(model("y = Identity(x)", "16"), clipped, runs=2)
    assert not regraft.check(model("y = Identity(x)", "16"), clipped)
    norm = "e = Constant<value_float = {}>() s = Mul(x, x) m = ReduceMean(s) t = Add(m, e)"
    first, second = (model(norm.format(e) + " r = Sqrt(t) y = Div(x, r)", 9) for e in (1e-6, 1e-5))
    assert regraft.check(first, second, runs=3)
    assert not regraft.check(first, second)


def test_the_originals_own_rounding_is_no_difference():
    big = "b = Constant<value_float = 3000.0>() c = Constant<value_float = 3.0>() "
    first = model(big + "t = Mul(x, b) y = Sin(t)")
    second = model(big + "d = Div(b, c) u = Mul(x, c) t = Mul(u, d) y = Sin(t)")
    assert regraft.check(first, second, runs=2)
    assert not regraft.check(first, second, rtol=1e-4, atol=1e-5)
    assert not regraft.check(first, model(big + "t = Mul(x, b) y = Cos(t)"))


def test_tolerances_follow_the_narrowest_float_on_the_way_to_each_output():
    text = """g (float[n, 64] x) => (float[n, 64] y, float[n, 64] z) <float k = {{{}}}> {{
              a = Mul(x, k) h = Cast<to = 10>(a) y = Cast<to = 1>(h) z = Neg(a) }}"""
    result = regraft.check(parse(text.format(1.0)), parse(text.format(1.002)))
    assert [output.verdict for output in result.outputs.values()] == ["same", "different"]
    assert [error.precision for error in result.errors.values()] == ["float16", "float32"]
    assert not regraft.check(parse(text.format(1.0)), parse(text.format(1.05))).errors["y"].ok


def test_a_change_of_precision_is_measured_in_norm():
    narrow = "h = Cast<to = 10>(a) y = Cast<to = 1>(h)"
    result = regraft.check(model("y = Sin(x)"), model(f"a = Sin(x) {narrow}"))
    assert result and result.errors["y"].measure == "norm" and 0 < result.errors["y"].error < 1e-3
    assert "% in norm, tolerance 2% for float16 (cosine 1.0" in str(result)
    assert not regraft.check(model("y = Sin(x)"), model(f"a = Tanh(x) {narrow}"))
    rounding = regraft.Rules("rule round once: Sin(x) => Cast<to = 1>(Cast<to = 10>(root));")
    with pytest.raises(regraft.NotEqualError):  # nobody asked for float16
        regraft.optimize(model("y = Sin(x)"), rules=rounding, check=True)


def test_a_failed_check_replaces_no_file(small):
    before = small.read_bytes()
    with pytest.raises(regraft.NotEqualError, match="features: different"):
        regraft.optimize(small, small, rules=regraft.Rules(WRONG), check=True)
    assert (os.listdir(small.parent), small.read_bytes()) == (["small.onnx"], before)
    regraft.optimize(small, small.with_suffix(".msgpack"), dims={"batch": 7}, check=True)


def test_the_command_checks(small, tmp_path):
    before, rules = small.read_bytes(), tmp_path / "wrong.rules"
    rules.write_text(WRONG)
    assert "different" in command(small, small, "--rules", rules, "--check", status=1).stdout
    assert (len(os.listdir(tmp_path)), small.read_bytes()) == (2, before)
    assert "features: same" in command(small, tmp_path / "out.onnx", 3).stdout
    done = command("check", small, tmp_path / "out.onnx", "--check-input", "z:1", status=2)
    assert "no input 'z'" in done.stderr


CHAIN = "a = Sin(x) i = Identity(a) b = Relu(i) n = Neg(b) m = Neg(n) c = Tanh(m) y = Exp(c)"


def test_a_difference_is_explained(tmp_path):
    source, rules = tmp_path / "in.onnx", tmp_path / "mine.rules"
    regraft.convert(model(CHAIN), source)
    rules.write_text(WRONG + "rule right: Sin(x) => Cos(Sub(x, 1.5707964));")
    text = command(source, tmp_path / "out.onnx", "--rules", rules, "--check", status=1).stdout
    assert re.search(r"first value that differs: b \(Relu\), error .*, tolerance ", text)
    assert "made by: the rule wrong\navoided by: --skip wrong\n" in text
    saved = text.split()[-1]
    assert np.load(saved)["x"].shape == (2, 5)
    again = [source, tmp_path / "out.onnx", "--rules", rules, "--check-input", saved]
    command(*again, status=1)
    command(*again, "--skip", "wrong")


def test_each_of_several_wrong_rules_is_named():
    rules = regraft.Rules(WRONG + "rule worse: Tanh(x) => Sigmoid(x);")
    with pytest.raises(regraft.NotEqualError, match=r"avoided by: skip=\['worse', 'wrong'\]"):
        regraft.optimize(model(CHAIN), rules=rules, check=True)


def test_a_rule_is_found_among_those_that_fire_after_it():
    rules = regraft.Rules(WRONG + "rule later: Abs(x) => Max(x, Neg(x));")
    with pytest.raises(regraft.NotEqualError, match="made by: the rule wrong\n"):
        regraft.optimize(model(CHAIN), rules=rules, check=True)


def test_a_rule_whose_result_does_not_run_is_named():
    rules = regraft.Rules("op com.acme.Fast: pure; rule alien: Tanh(x) => com.acme.Fast(x);")
    with pytest.raises(regraft.NotEqualError, match="(?s)loads only the original.*the rule alien"):
        regraft.optimize(model(CHAIN), rules=rules, check=True)


def test_two_files_get_the_first_value_that_differs():
    result = regraft.check(model(CHAIN), model(CHAIN.replace("Tanh", "Erf")))
    assert (result.difference.value, result.difference.op) == ("c", "Tanh")
    assert not result.difference.causes and not result.difference.error.ok


def fake_python(folder, script):
    (folder / "python").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "python").chmod(0o755)
    return {**os.environ, "REGRAFT_PYTHON": str(folder / "python")}


def test_the_command_needs_no_package_of_its_own(small, tmp_path):
    environment = fake_python(tmp_path, f'exec {sys.executable} -I "$@"')
    assert "same" in harness.regraft("check", small, small, env=environment).stdout


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (f'exec {sys.executable} -I -S "$@"', f"{sys.executable} -m pip install onnx onnxruntime"),
        ("kill -KILL $$", "when memory runs out"),
        ("kill -BUS $$", "crashed"),
    ],
)
def test_what_is_missing_is_named(small, tmp_path, script, message):
    done = harness.regraft("check", small, small, status=2, env=fake_python(tmp_path, script))
    assert message in done.stderr


def test_a_lack_of_memory_is_no_difference():
    huge = model("s = Constant<value_ints = [1000000, 1000000, 1000, 1]>() y = Expand(x, s)", "1")
    for pair in (huge, huge), (model("y = Neg(x)", "1"), huge):
        with pytest.raises(regraft.OutOfMemoryError, match="ran out of memory"):
            regraft.check(*pair)


def test_bench_times_both_models(small):
    result = regraft.bench(small, small, seconds=0, dims={"batch": 3})
    assert result.shapes["image"][0] == 3 and result.turns == 6
    assert result.spread[0] <= result.speedup <= result.spread[1]
    assert 0 < result.first.low <= result.first.latency <= result.first.high
    lines = command("bench", small, small, "--seconds", 0, "--dim", "batch=3").stdout.splitlines()
    assert lines[0].startswith("inputs: image[3,") and lines[-1].startswith("A / B: ")
    assert "no input has" in command("bench", small, small, "--dim", "z=3", status=2).stderr


def test_a_built_in_rule_is_named_too():
    source = model("j = Constant<value_float = 0.3>() a = Mul(x, j) b = Mul(a, j) y = Neg(b)")
    regraft.optimize(source, check=True)
    with pytest.raises(regraft.NotEqualError, match="made by: the rule merge_factors\n"):
        regraft.optimize(source, check=regraft.Check(rtol=0, atol=0))


def layers(*factors, width=64):
    """Products with weights of these sizes."""
    nodes = [f"v{i + 1} = MatMul(v{i}, w{i})" for i in range(len(factors))]
    nodes.append(f"y = Relu(v{len(factors)})")
    source = parse(f"g (float[n, {width}] v0) => (y) {{ {' '.join(nodes)} }}")
    random = np.random.default_rng(0)
    for index, factor in enumerate(factors):
        weight = (random.normal(size=(width, width)) * factor / width**0.5).astype("f")
        source.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{index}"))
    return source


def test_values_that_overflow_in_float16_stay_in_float32(tmp_path):
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    regraft.convert(layers(1, 1, 500, 500, 0.002, 0.002, 1, 1), source)
    feeds = {"v0": np.random.default_rng(1).normal(size=(3, 64)).astype("f")}

    def is_finite():
        with np.errstate(all="ignore"):
            return np.isfinite(ReferenceEvaluator(str(output)).run(None, feeds)[0]).all()

    regraft.optimize(source, output, dtype="float16")
    assert not is_finite()
    regraft.optimize(source, output, dtype="float16", check=True)
    assert is_finite() and "float16" in {
        t["dtype"] for t in regraft.info(output)["largest_tensors"]
    }
    from_python = output.read_bytes()
    text = command(source, output, "--dtype", "fp16", "--check", "--keep-float", "v4").stdout
    assert "stay float32: 1, up to " in text and "% in norm" in text
    assert output.read_bytes() == from_python


def test_a_coarse_tolerance_does_not_hide_a_wrong_rule():
    rules = regraft.Rules("rule leak: Relu(x) => LeakyRelu<alpha = 0.005>(x);")
    with pytest.raises(regraft.NotEqualError, match="(?s)for float32.*made by: the rule leak"):
        regraft.optimize(layers(1, 1), rules=rules, dtype="float16", check=True)


def test_lost_precision_is_blamed_on_the_option():
    with pytest.raises(regraft.NotEqualError, match="(?s)in norm.*made by: dtype='float16'"):
        regraft.optimize(layers(1, 1), dtype="float16", check=regraft.Check(rtol=1e-5))


@pytest.mark.filterwarnings("ignore:bfloat16 ran as float32")
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_converted_inputs_and_outputs_are_compared(dtype):
    result = regraft.optimize(layers(1, 1), dtype=dtype, convert_io=True, check=True)
    assert regraft.check(layers(1, 1), result).errors["y"].precision == dtype
    assert not regraft.check(layers(1, 1.5), result)


def test_the_first_value_is_found_inside_a_branch():
    branches = """on = Cast<to = 9>(s)
                  y = If(on) <then_branch = t () => (r) { a = Sin(x) b = Relu(a) r = Exp(b) },
                              else_branch = e () => (q) { q = Neg(x) }>"""
    source = parse(f"g (float[n, m] x, float s) => (float[n, m] y) {{ {branches} }}")
    with pytest.raises(regraft.NotEqualError, match=r"first value that differs: b \(Relu\)"):
        regraft.optimize(source, rules=regraft.Rules(WRONG), check=True)


def test_the_first_value_is_found_behind_a_narrow_one():
    body = "h = Cast<to = 10>(x) f = Cast<to = 1>(h) a = Erf(f) b = Neg(a) c = Exp(b) y = Pow(c, p)"
    source = model("p = Constant<value_float = 40.0>() " + body)
    rules = regraft.Rules("rule off once: Erf(x) => Erf(Mul(x, 1.005));")
    with pytest.raises(regraft.NotEqualError, match=r"first value that differs: a \(Erf\)"):
        regraft.optimize(source, rules=rules, check=True)


def test_a_model_that_was_cut_is_compared_with_its_part_of_the_original():
    regraft.optimize(model(CHAIN), inputs=["a"], outputs=["c"], dtype="float16", check=True)
    with pytest.raises(regraft.NotEqualError, match="made by: the rule wrong"):
        regraft.optimize(model(CHAIN), inputs=["a"], rules=regraft.Rules(WRONG), check=True)


@pytest.mark.parametrize("options", [{"opset": 21}, {"runtime": "onnxruntime"}])
@pytest.mark.parametrize("bits", ["int8", "int4"])
def test_quantized_weights_are_judged_in_norm(bits, options):
    source = layers(1, 1, 1, width=256)
    result = regraft.optimize(source, quantize=bits, check=True, **options)
    error = regraft.check(source, result).errors["y"]
    assert error.measure == "norm" and 0.001 < error.error < error.tolerance
    assert regraft.check(result, result).errors["y"].measure == "element"
    assert not regraft.check(layers(1, -1, 1, width=256), result)


def test_a_finer_way_to_quantize_is_named():
    source, strict = layers(1, 1, 1, width=256), regraft.Check(rtol=0.04)
    with pytest.raises(regraft.NotEqualError, match="avoided by: quantize='int8'"):
        regraft.optimize(source, quantize="int4", opset=21, check=strict)


def test_a_batch_surveys_and_checks_each_model(tmp_path):
    regraft.convert(layers(1, 500, 500, 0.002, 0.002), tmp_path / "loud.onnx")
    regraft.convert(layers(1), tmp_path / "quiet.onnx")
    models = tmp_path / "loud.onnx", tmp_path / "quiet.onnx"
    text = command("batch", "--out", tmp_path / "out", *models, "--dtype", "fp16", "--check").stdout
    assert text.count("too large for float16") == 1 and "quiet.onnx:\ny: same" in text


def test_a_scale_at_which_the_original_is_chaotic_is_left_out():
    first = model("s = Mul(x, x) c = Mul(s, x) f = Mul(c, x) y = Sin(f)", "50")
    second = model("s = Mul(x, x) f = Mul(s, s) y = Sin(f)", "50")
    result = regraft.check(first, second)
    assert result.ok and "another scale" in result.notes[0]


def test_a_job_in_the_background_can_be_ended(small, tmp_path):
    folder = tmp_path / "scratch"
    folder.mkdir()
    with subprocess.Popen(
        [harness.REGRAFT, "bench", small, small, "--seconds", "100"],
        env={**os.environ, "REGRAFT_PYTHON": sys.executable, "TMPDIR": str(folder)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    ) as job:
        while job.poll() is None and not any(folder.glob("regraft-*")):
            time.sleep(0.01)
        time.sleep(0.1)
        job.terminate()
        job.wait(60)
    assert job.returncode == -signal.SIGTERM and not any(folder.glob("regraft-*"))
