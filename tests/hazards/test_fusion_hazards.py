"""Fusions into weights that go wrong at the edges."""

import numpy as np
import pytest
from hazard import checked, statistics, weight

from harness import ops, optimize, parse

IMAGE = "g (float[1,3,3,3] x) => (float[?,?,?,?] y)"
W = weight("w", 3, 3, 1, 1)
NORM = "BatchNormalization(t, ns, nb, nm, nv)"


@pytest.mark.parametrize(
    ("shape", "is_bias"), [((3,), False), ((3, 1, 1), True), ((1, 3, 1, 1), True), ((1,), True)]
)
def test_only_a_constant_along_the_channels_is_a_bias(shape, is_bias):
    after = checked(f"{IMAGE} <{W}, {weight('c', *shape)}> {{ t = Conv(x, w) y = Add(t, c) }}")
    assert ("Add" not in ops(after)) == is_bias


@pytest.mark.parametrize("attributes", ["beta = 0.5", "alpha = 2.0, beta = 0.0", "transB = 1"])
@pytest.mark.parametrize("tail", [NORM, "Add(t, nb)"])
def test_gemm_attributes_count(attributes, tail):
    checked(f"""g (float[N,3] x) => (float[N,3] y)
        <{weight("w", 3, 3)}, {weight("c", 3)}, {statistics("n", 3)}>
        {{ t = Gemm<{attributes}>(x, w, c) y = {tail} }}""")


def test_grouped_conv_transpose():
    after = checked(f"""g (float[1,4,2,2] x) => (float[1,6,3,3] y)
        <{weight("w", 4, 3, 2, 2)}, {statistics("n", 6)}>
        {{ t = ConvTranspose<group = 2>(x, w) y = {NORM} }}""")
    assert ops(after) == {"ConvTranspose": 1}


def test_convs_that_share_weights():
    after = checked(f"""{IMAGE} <{W}, {statistics("n", 3)}, {statistics("o", 3)}>
        {{ t = Conv(x, w) a = {NORM} u = Conv(a, w) y = BatchNormalization(u, os, ob, om, ov) }}""")
    assert ops(after) == {"Conv": 2}


@pytest.mark.parametrize(
    ("first", "second"),
    [("Conv(x, w)", NORM), ("MatMul(x, m)", "Mul(t, k)"), ("Pad(x, pads)", "Conv(t, w)")],
)
@pytest.mark.parametrize(
    "reader", ["z = Sin(t)", "z = If<then_branch = B, else_branch = B>(f)", ""]
)
def test_a_second_reader_keeps_its_value(first, second, reader):
    branch = "b () => (float[?,?,?,?] r) { r = Cos(t) }"
    after = checked(f"""g (float[1,3,3,3] x, bool f)
        => (float[?,?,?,?] y, float[?,?,?,?] {"z" if reader else "t"})
        <{W}, {weight("m", 3, 3)}, {statistics("n", 3)}, float k = {{3}},
         int64[8] pads = {{0, 0, 1, 1, 0, 0, 1, 1}}>
        {{ t = {first} y = {second} {reader.replace("B", branch)} }}""")
    assert ops(after)[first.split("(")[0]] == 1


@pytest.mark.parametrize(
    ("opset", "norm", "channels"),
    [
        (15, "y, m, v = BatchNormalization<training_mode = 1>(t, ns, nb, nm, nv)", (3,)),
        (9, "y, m, v, sm, sv = BatchNormalization(t, ns, nb, nm, nv)", (3,)),
        (7, "y = BatchNormalization<spatial = 0>(t, ns, nb, nm, nv)", (3, 3, 3)),
        (15, "y = BatchNormalization(t, ns, nb, mean, nv)", (3,)),
    ],
)
def test_batch_norms_that_are_not_a_fixed_scale(opset, norm, channels):
    constants = ", ".join(weight("n" + part, *channels, low=0.5) for part in "sbmv")
    text = f"""g (float[2,3,3,3] x, float[3] mean) => (float[2,3,3,3] y) <{W}, {constants}>
               {{ t = Conv(x, w) {norm} }}"""
    assert ops(optimize(parse(text, opset))) == {"Conv": 1, "BatchNormalization": 1}


@pytest.mark.parametrize(("x", "bias"), [("2,3", (1, 2, 4)), ("2,2,3", (4,)), ("1,3", (2, 4))])
def test_gemm_takes_only_matrices(x, bias):
    rank = max(len(bias), x.count(",") + 1)
    after = checked(f"""g (float[{x}] x) => (float[{",".join("?" * rank)}] y)
        <{weight("w", 3, 4)}, {weight("c", *bias)}> {{ t = MatMul(x, w) y = Add(t, c) }}""")
    assert ops(after) == {"MatMul": 1, "Add": 1}


@pytest.mark.parametrize(
    ("pool", "result"),
    [
        ("MaxPool<kernel_shape = [2]>", [0, -2, 0]),
        ("AveragePool<kernel_shape = [2]>", [-1, -3, -2]),
        ("AveragePool<kernel_shape = [2], pads = [1, 0]>", [0, -1, -3, -2]),
        ("AveragePool<kernel_shape = [3], strides = [2], ceil_mode = 1>", [-2, -2]),
    ],
)
def test_zero_padding_before_a_pool(pool, result):
    text = f"""g (float[1,1,2] x) => (float[1,1,?] y) <int64[6] pads = {{0, 0, 1, 0, 0, 1}}>
               {{ t = Pad(x, pads) y = {pool}(t) }}"""
    checked(text, x=[[[-2, -4]]], gives=[[result]])


@pytest.mark.parametrize(
    ("pad", "pads", "conv"),
    [
        ("Pad(x, pads)", "0, 0, -1, 0, 0, 0, 1, 1", ""),
        ("Pad(x, pads)", "0, 0, 1, 1, 0, 0, 1, 1", '<auto_pad = "SAME_UPPER">'),
        ('Pad<mode = "reflect">(x, pads)', "0, 0, 1, 1, 0, 0, 1, 1", ""),
        ('Pad<mode = "edge">(x, pads)', "0, 0, 1, 1, 0, 0, 1, 1", ""),
        ("Pad(x, pads, one)", "0, 0, 1, 1, 0, 0, 1, 1", ""),
        ("Pad(x, pads)", "1, 0, 1, 1, 0, 0, 1, 1", ""),
        ("Pad(x, pads)", "0, 1, 1, 1, 0, -1, 1, 1", ""),
    ],
)
def test_pads_that_a_conv_cannot_do(pad, pads, conv):
    after = checked(f"""{IMAGE}
        <{weight("w", 2, 3, 2, 2)}, int64[8] pads = {{{pads}}}, float one = {{1}}>
        {{ t = {pad} y = Conv{conv}(t, w) }}""")
    assert ops(after) == {"Pad": 1, "Conv": 1}


def test_quantized_weights_stay_quantized():
    before = parse(f"""{IMAGE}
        <int8[3,3,1,1] q = {{1, 2, 3, 4, 5, 6, 7, 8, 9}}, float s = {{0.1}}, int8 z = {{0}},
         {statistics("n", 3)}>
        {{ a = QuantizeLinear(x, s, z) b = DequantizeLinear(a, s, z) w = DequantizeLinear(q, s, z)
           t = Conv(b, w) y = {NORM} }}""")
    assert ops(checked(before, x=np.ones((1, 3, 3, 3)))) == ops(before)


@pytest.mark.parametrize("op", ["Mul", "Add"])
@pytest.mark.parametrize(
    "nodes", ["t = {}(d, c) u = Conv(t, w)", "t = Conv(d, w) u = {}(t, c)"], ids=["before", "after"]
)
def test_float_weights_do_not_come_to_lie_between_quantizing_ops(nodes, op):
    """ONNX Runtime would round them to 8 bits."""
    text = f"""g (uint8[1,2,64] x) => (uint8[1,2,64] y)
        <float s = {{0.7}}, uint8 z = {{0}}, float[1] c = {{0.9}}, {weight("w", 2, 2, 1, low=0.1)}>
        {{ d = DequantizeLinear(x, s, z) {nodes.format(op)} y = QuantizeLinear(u, s, z) }}"""
    assert op in ops(checked(text, x=np.arange(128).reshape(1, 2, 64)))


def test_a_power_of_minus_infinity_is_no_root():
    text = """g (float[1,4] x) => (float[1,4] y)
        <int64[1] axes = {-1}, float power = {-0.5}, float e = {-inf}> {
        q = Mul(x, x) v = ReduceMean(q, axes) t = Add(v, e) i = Pow(t, power) y = Mul(i, x) }"""
    checked(text, opset=23, gives=[[0, 0, 0, 0]])


def test_a_gentle_hard_sigmoid_keeps_a_large_shift():
    text = """g (float[1] x) => (float[1] y) <float c = {1000}, float z = {0}, float top = {30000}>
              { t = Add(x, c) r = Clip(t, z, top) y = Div(r, top) }"""
    checked(text, x=[-999.9375], gives=[0.0625 / 30000])
