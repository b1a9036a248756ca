"""The numerical check, from Python and from the command."""

import math
import os
import sys

import numpy as np
import pytest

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
    first, second = (shapes["x"] for shapes in result.shapes)
    assert first[0] != second[0] and first[1] != second[1]
    assert not regraft.check(model("y = Identity(x)"), model("y = Transpose(x)"))


def test_sizes_that_the_original_refuses_are_passed_over():
    square = model("y = MatMul(x, x)")
    assert [len(set(shapes["x"])) for shapes in regraft.check(square, square).shapes] == [1, 1]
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


def test_random_ops_are_named_and_other_outputs_still_count():
    text = "g (float[9] x) => (float[9] y, float[9] z) { y = RandomNormalLike(x) z = Sin(x) }"
    result = regraft.check(parse(text), parse(text))
    assert result.ok and result.notes == ["random ops rule out a comparison of: y"]
    assert not regraft.check(parse(text), parse(text.replace("Sin", "Cos")))
    with pytest.warns(match="random ops"):
        regraft.optimize(parse(text), check=True)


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
