"""`simplify` and `slim`, called as their namesakes are."""

import numpy as np
import onnx
import pytest

import regraft
from harness import assert_same_function, ops, parse
from regraft import _peers

OVERRIDABLE = """g (float[2] x, float[2] w = {1, 2}) => (float[2] y, float[2] z)
                 { n = Neg(w) y = Mul(x, n) z = Sin(x) }"""


def names(values):
    return [value.name for value in values]


def first_shape(model):
    return regraft.info(model)["inputs"][0]["shape"]


def test_simplify_returns_the_model_and_a_verdict(small):
    model, ok = regraft.simplify(str(small), 3)
    assert ok is True
    assert len(model.graph.node) == 3
    assert_same_function(onnx.load(small), model)


def test_the_opset_by_either_name():
    model = parse("g (float[N] x) => (float[N] y) { y = Mish(x) }")
    converted, ok = regraft.simplify(model, 1, target_opset_version=13)
    assert ok
    assert converted.opset_import[0].version == 13
    assert regraft.optimize(model, opset=13) == converted


def test_simplify_pins_shapes_unless_they_are_for_the_check(small):
    shape = [3, 2, 4, 4]
    assert first_shape(regraft.simplify(small, overwrite_input_shapes={None: shape})[0]) == shape
    assert first_shape(regraft.simplify(small, input_shapes={"image": shape})[0]) == shape
    assert (
        first_shape(regraft.simplify(small, input_shapes={"image": [0, 2, 4, 4]})[0])[0] == "batch"
    )
    model, _ = regraft.simplify(small, 1, dynamic_input_shape=True, input_shapes={"image": shape})
    assert first_shape(model)[0] == "batch"


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (regraft.simplify, {"skip_fuse_bn": True}),
        (regraft.simplify, {"perform_optimization": False}),
        (regraft.simplify, {"skipped_optimizers": ["fuse_bn_into_conv", "fuse_qkv"]}),
        (regraft.slim, {"skip_fusion_patterns": ["FusionConvBN"]}),
        (regraft.slim, {"skip_optimizations": ["graph_fusion"]}),
    ],
)
def test_skipped_steps(small, function, options):
    result = function(small, **options)
    assert "BatchNormalization" in ops(result[0] if function is regraft.simplify else result)


def test_inputs_with_initializers_are_frozen_unless_mutable():
    model = parse(OVERRIDABLE)
    assert names(regraft.slim(model).graph.input) == ["x"]
    assert names(regraft.simplify(model)[0].graph.input) == ["x"]
    assert names(regraft.simplify(model, mutable_initializer=True)[0].graph.input) == ["x", "w"]
    assert "Neg" in ops(regraft.simplify(model, skip_constant_folding=True)[0])


def test_choosing_outputs():
    model = parse(OVERRIDABLE)
    assert names(regraft.simplify(model, 1, unused_output=["z"])[0].graph.output) == ["y"]
    assert names(regraft.slim(model, outputs=["n"], model_check=True).graph.output) == ["n"]


def test_output_paths(small, tmp_path):
    model, _ = regraft.simplify(small, output_path=tmp_path / "simple.onnx")
    assert regraft.slim(small, tmp_path / "slim.onnx", input_shapes=[]) is None
    assert onnx.load(tmp_path / "simple.onnx") == onnx.load(tmp_path / "slim.onnx") == model


def test_a_failed_check_is_returned_and_saves_nothing(small, tmp_path, monkeypatch):
    wrong = regraft.Rules("rule wrong: Relu(x) => Abs(x);")
    monkeypatch.setattr(_peers, "Options", lambda **options: {**options, "rules": wrong})
    np.save(tmp_path / "image.npy", -np.ones((1, 2, 4, 4), "f"))
    inputs = [f"image:{tmp_path / 'image.npy'}"]
    with pytest.warns(match="features: different"):
        assert regraft.slim(small, model_check=True, model_check_inputs=inputs) is None
    with pytest.warns(match="features: different"):
        assert regraft.simplify(small, 1, output_path=tmp_path / "out.onnx")[1] is False
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (regraft.simplify, {"initializers_as_constants": False}),
        (regraft.simplify, {"skipped_optimizers": ["eliminate_deadend"]}),
        (regraft.simplify, {"unused_output": ["nothing"]}),
        (regraft.slim, {"no_such_thing": 1}),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(small, function, options):
    with pytest.raises(regraft.ArgumentError, match=next(iter(options))):
        function(small, **options)


def test_an_argument_that_asks_for_nothing_is_taken(small):
    assert regraft.slim(small, dtype=None, inputs=[], verbose=False) == regraft.slim(small)


def test_without_optimization_constants_still_fold():
    model, _ = regraft.simplify(parse(OVERRIDABLE), perform_optimization=False)
    assert ops(model) == {"Mul": 1, "Sin": 1}


def test_an_argument_that_works_around_a_peer_is_taken(small):
    plain = regraft.slim(small)
    assert regraft.slim(small, no_shape_infer=True, verbose=True, inspect=True) == plain
    assert regraft.simplify(
        small,
        skip_shape_inference=True,
        import_custom_schemas=False,
        gemm_fusion_backend="unrestricted",
        skipped_optimizers=["fuse_attention", "fuse_gelu", "extract_constant_to_initializer"],
    ) == (plain, True)


def test_a_stale_keyword_of_slim_does_what_it_says():
    assert "Neg" in ops(regraft.slim(parse(OVERRIDABLE), no_constant_folding=True))


def test_duplicates_can_stay():
    model = parse("""g (float[2] x) => (float[2] y) <float[2] v = {1, 2}, float[2] w = {1, 2}>
                     { a = PRelu(x, v) b = Sin(a) c = Sin(a) d = Mul(b, c) y = PRelu(d, w) }""")

    def counts(result):
        return len(result.graph.initializer), ops(result)["Sin"]

    assert counts(regraft.slim(model)) == (1, 1)
    assert counts(regraft.slim(model, skip_optimizations=["weight_tying"])) == (2, 1)
    assert counts(regraft.slim(model, skip_optimizations=["subexpression_elimination"])) == (1, 2)
    both = ["eliminate_duplicate_initializer", "eliminate_common_subexpression"]
    assert counts(regraft.simplify(model, skipped_optimizers=both)[0]) == (2, 2)


def test_slim_cuts_at_inputs():
    model = parse("g (float[N] x) => (float[N] y) { a = Sin(x) b = Cos(a) y = Tan(b) }")
    result = regraft.slim(
        model, inputs=["a:fp32"], outputs=["b:fp32"], input_shapes=["a:3"], model_check=True
    )
    assert (names(result.graph.input), ops(result)) == (["a"], {"Cos": 1})
    assert first_shape(result) == [3]
