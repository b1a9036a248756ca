"""The package's own calls."""

import json
import pickle

import numpy as np
import onnx
import pytest

import harness
import regraft
from decoder import small_decoder
from harness import assert_same_function, ops, parse

LEFT = {"Conv": 1, "Relu": 1, "Reshape": 1}


def test_path_to_path_writes_and_reports_as_the_command_does(small, tmp_path):
    report = regraft.optimize(small, tmp_path / "a.onnx")
    harness.regraft(small, tmp_path / "b.onnx", "--report", tmp_path / "b.json")
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    expected = json.loads((tmp_path / "b.json").read_text())
    assert report.keys() == expected.keys() == regraft.Report.__annotations__.keys() - {"error"}
    assert (report["ops"], report["rules"]) == (expected["ops"], expected["rules"])


def test_a_runtime_is_a_name_a_file_or_text(small, tmp_path):
    assert "MultiHeadAttention" in ops(regraft.optimize(small_decoder(), runtime="onnxruntime"))
    (tmp_path / "own.rules").write_text("skip attention;")
    for profile in tmp_path / "own.rules", regraft.Rules("skip attention;"):
        assert "Attention" not in ops(regraft.optimize(small_decoder(23), runtime=profile))
    with pytest.raises(regraft.ArgumentError, match="no profile 'ort'"):
        regraft.optimize(small, runtime="ort")


def test_a_proto_gives_a_proto_and_is_left_alone(small):
    model = onnx.load(small)
    result = regraft.optimize(model)
    assert ops(result) == LEFT
    assert_same_function(model, result)
    assert model == onnx.load(small)
    assert regraft.optimize(small) == result
    assert regraft.optimize(small.read_bytes()) == result.SerializeToString()


@pytest.mark.parametrize("unknown_field", [b"", b"\xf8\x07\x01"])
def test_a_heavy_proto_arrives_whole(small, tmp_path, unknown_field):
    model = onnx.load_from_string(small.read_bytes() + unknown_field)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(9e6), "heavy"))
    model.doc_string, model.graph.doc_string, model.model_version = "é" * 200, "", -1
    model.metadata_props.add(key="a", value="b")
    regraft.convert(model, tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").read_bytes() == model.SerializeToString()


def test_options_reach_the_library(small):
    def optimized(**options):
        return regraft.optimize(small, verify=True, threads=3, region_size=2, **options)

    for options in [{"exact": True}, {"no_builtin": True}, {"keep": "convolved"}]:
        assert "BatchNormalization" in ops(optimized(**options))
    for options in [{"dims": {"batch": 3}}, {"input_shapes": {"image": [3, 2, 4, 4]}}]:
        assert regraft.info(optimized(**options))["inputs"][0]["shape"] == [3, 2, 4, 4]
    assert ops(optimized(outputs=["activated"])) == {"Conv": 1, "Relu": 1}


@pytest.mark.parametrize(
    ("arguments", "options", "kind", "message"),
    [
        (["absent.onnx"], {}, OSError, "absent.onnx"),
        ([b"no model"], {}, regraft.ModelError, "ONNX"),
        ([42], {}, TypeError, "not int"),
        (["a\0.onnx"], {}, ValueError, "null"),
        ([], {"skip": ["no_such_rule"]}, regraft.ArgumentError, "no_such_rule"),
        ([], {"keep": [1]}, TypeError, "not int"),
        ([], {"threads": -1}, regraft.ArgumentError, "threads"),
        ([], {"max_growth": "lots"}, regraft.ArgumentError, "lots"),
        ([], {"exactly": True}, TypeError, "exactly"),
    ],
)
def test_errors_carry_their_cause_and_can_be_pickled(small, arguments, options, kind, message):
    with pytest.raises(kind, match=message) as caught:
        regraft.optimize(*arguments or [small], **options)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_convert_hash_and_equal(small):
    packed = small.with_suffix(".msgpack")
    regraft.convert(small, packed)
    regraft.assert_equal(packed, onnx.load(small), ordered=True)
    assert regraft.hash(packed) == harness.regraft("hash", small).stdout.split()[0]
    optimized = regraft.optimize(small)
    assert not regraft.equal(small, optimized)
    with pytest.raises(AssertionError, match="features"):
        regraft.assert_equal(small, optimized)


def test_rules_from_text_and_files(tmp_path):
    model = parse("g (float[2] a, float[2] b) => (float[2] y) { d = Sub(a, b) y = Abs(d) }")
    (tmp_path / "a.rules").write_text("rule sub_as_add: Sub(x, y) => Add(x, Neg(y));")
    rules = [tmp_path / "a.rules", regraft.Rules("rule wrong: Abs(x) => Relu(x);")]
    assert ops(regraft.optimize(model, rules=rules, no_builtin=True)).keys() == {
        "Add",
        "Neg",
        "Relu",
    }
    assert [rule.name for rule in regraft.list_rules(rules)] == ["sub_as_add", "wrong"]
    assert [check.verdict for check in regraft.check_rules(rules)] == ["holds", "wrong"]
    assert regraft.match(model, "Abs(Sub(p, q))") == [("y", "Abs", {"p": "a", "q": "b"})]
    with pytest.raises(regraft.RuleError, match="<rules>:1"):
        regraft.Rules("rule broken: Sub(x")


def test_partition(small, tmp_path):
    rules = regraft.Rules("composite pair: Transpose(Transpose(_));")
    result = regraft.partition(small, rules=rules)
    assert [function.name for function in result.functions] == ["pair"]
    assert_same_function(onnx.load(small), result)
    regraft.partition(small, tmp_path / "out.onnx", rules=rules)
    assert onnx.load(tmp_path / "out.onnx") == result
