"""The inputs that the check makes up. Names here say nothing unless a test is about them."""

import numpy as np
import onnx
import pytest

import regraft
from harness import parse


def with_weight(model, name, *shape):
    values = np.random.default_rng(0).normal(size=shape).astype("f")
    model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def shapes(model, **settings):
    result = regraft.check(model, model, **settings)
    assert result.ok and not result.notes
    return result.shapes


def inputs(model, **settings):
    """Those of the first run, which a failed check gives away. The output must be `y`."""
    other = onnx.ModelProto()
    other.CopyFrom(model)
    other.graph.node[-1].output[0] = "right"
    other.graph.node.append(onnx.helper.make_node("Exp", ["right"], ["y"]))
    return regraft.check(model, other, **settings).difference.inputs


def decoder(total="c", tokens="a"):
    return with_weight(
        parse(f"""g (int64[n, {tokens}] i, int64[n, "{total}"] j, float[n, b, 4] k) => (y)
                  <int64[1] last = {{2}}> {{
                  e = Gather(table, i)
                  all = Concat<axis = 1>(k, e)
                  kept = Cast<to = 9>(j)
                  m = Cast<to = 1>(kept)
                  u = Unsqueeze(m, last)
                  y = Mul(all, u) }}"""),
        "table",
        1000,
        4,
    )


@pytest.mark.parametrize("total", ["c", "b + a", "a+b", "b + 1", ""])
def test_a_mask_covers_the_cache_and_the_new_tokens(total):
    runs = shapes(decoder(total))
    assert all(run["j"][1] == run["i"][1] + run["k"][1] for run in runs)
    assert len(runs) == 4 and runs[-1]["k"][1] == 0 and runs[1]["i"][1] > 64


@pytest.mark.parametrize("total", ["c", "b + 1"])
def test_a_decoder_may_take_one_token(total):
    assert all(run["j"][1] == run["k"][1] + 1 for run in shapes(decoder(total, 1)))


@pytest.mark.parametrize("total", ["c", "b + a"])
def test_a_dim_can_be_set_and_the_others_follow(total):
    assert {run["k"][1] for run in shapes(decoder(total), dims={"b": 5})} == {5}
    assert {run["j"][1] for run in shapes(decoder(total), dims={total: 20})} == {20}
    assert {run["j"][1] for run in shapes(decoder(total), shapes={"j": [1, 20]})} == {20}
    with pytest.raises(regraft.ArgumentError, match="no input has a dynamic dim 'past'"):
        shapes(decoder(total), dims={"past": 5})


def test_dims_that_the_second_model_pins_are_followed():
    pinned = regraft.optimize(decoder(), dims={"a": 3, "b": 4})
    assert {run["j"][1] for run in regraft.check(decoder(), pinned).shapes} == {7}


def test_other_sums_are_found_by_trial():
    model = parse("""g (float[n, a] p, float[n, b] q, float[n, c] r) => (y)
                     { both = Concat<axis = 1>(q, r) y = Add(p, both) }""")
    assert all(run["p"][1] == run["q"][1] + run["r"][1] for run in shapes(model))


def test_indexes_span_their_table_and_masks_pad():
    made = inputs(decoder())
    assert made["i"].min() >= 0 and 100 < made["i"].max() < 1000
    assert made["j"][0].all() and not made["j"][1].all() and made["j"][:, -5:].all()


def test_an_offset_narrows_the_range_of_an_index():
    model = parse("g (int64[99] i) => (y) <int64 k = {7}> { j = Add(i, k) y = Gather(t, j) }")
    assert set(inputs(with_weight(model, "t", 10))["i"]) == {0, 1, 2}


def test_positions_count_on_from_the_cache():
    model = parse("""g (int64[n, a] position_ids, float[n, b, 4] k) => (y)
                     { e = Gather(t, position_ids) y = Concat<axis = 1>(k, e) }""")
    made = inputs(with_weight(model, "t", 512, 4), dims={"b": 7, "a": 3})
    assert made["position_ids"].tolist() == [[7, 8, 9]] * 2


def test_lengths_are_those_of_the_rows():
    model = parse("""g (float[n, a] x, int64[n] k) => (y)
                     <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
                     s = Shape(x) a = Gather(s, one) r = Range(zero, a, one)
                     u = Unsqueeze(k, last) m = Less(r, u) f = Cast<to = 1>(m) y = Mul(x, f) }""")
    assert inputs(model)["k"].tolist() == [5, 4]


@pytest.mark.parametrize("branch", ["Sin", "Cos"])
def test_each_branch_of_a_switch_is_taken(branch):
    text = """g (float[4] x, int64 k) => (float[4] y) <int64 rate = {16000}> {
              c = Equal(k, rate)
              y = If(c) <then_branch = t () => (float[4] a) { a = Sin(x) },
                         else_branch = e () => (float[4] b) { b = Cos(x) }> }"""
    assert not regraft.check(parse(text), parse(text.replace(branch, "Tanh")))


def test_a_state_has_the_batch_of_the_data():
    model = parse("g (float[?, 8] x, float[2, ?, 8] h) => (y) { y = Add(x, h) }")
    assert [run["h"][1] for run in shapes(model)] == [2, 67, 1, 1]


def test_sizes_that_are_dynamic_in_name_only_come_from_the_weights():
    model = parse("""g (float[n, c, t] x) => (y)
                     { f = Conv<strides = [2]>(x, w) y = Add(f, positions) }""")
    model = with_weight(with_weight(model, "w", 4, 80, 2), "positions", 4, 1500)
    assert (80, 3000) in {run["x"][1:] for run in shapes(model)}


def test_a_float_that_sets_a_size_stays_positive_and_modest():
    model = parse("""g (float[1] k) => (y) <float[1] ten = {10}> {
                     f = Mul(k, ten) s = Cast<to = 7>(f) y = ConstantOfShape(s) }""")
    assert len(shapes(model)) == 4 and 0.5 <= inputs(model)["k"][0] <= 1


def test_positive_inputs_are_tried_where_others_give_only_nans():
    model = parse("g (float[n, 50] x) => (y) { l = Log(x) y = ReduceSum(l) }")
    assert inputs(model)["x"].min() > 0


def test_sequences_and_strings_are_made_up():
    shapes(parse("g (seq(float[n, 2]) s) => (y) { y = ConcatFromSequence<axis = 0>(s) }"))
    shapes(parse("g (string[n] s) => (y) { y = Cast<to = 1>(s) }"))


def test_lengths_count_the_dynamic_axis_of_features():
    model = parse("""g (float[n, 80, t] x, int64[n] length) => (y)
                     { both = Concat<axis = 1>(x, x) y = Neg(both) }""")
    assert inputs(model)["length"].tolist() == [5, 4]


def test_a_cache_that_a_switch_turns_off_is_empty():
    model = parse("""g (float[n, a, 4] x, float[n, b, 4] k, float[n, 4, c] mask, bool on) => (y) {
        all = If(on) <then_branch = t () => (p) { p = Concat<axis = 1>(k, x) },
                      else_branch = e () => (q) { q = Identity(x) }>
        y = MatMul(mask, all) }""")
    assert [(run["x"][1], run["k"][1]) for run in shapes(model)] == [
        (5, 6),
        (67, 0),
        (9, 11),
        (1, 0),
    ]


def test_a_loss_of_precision_is_measured_on_an_empty_cache():
    result = regraft.check(decoder(), regraft.optimize(decoder(), dtype="float16", convert_io=True))
    assert result.errors["y"].measure == "norm" and result.shapes[-1]["k"] == (2, 0, 4)
