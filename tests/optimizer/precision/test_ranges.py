"""What stays in float32 under `--dtype float16`, each beside a near miss that does not."""

import numpy as np
import pytest
from converting import FLOAT, HALF, checked, convert, model_of

LOWEST = np.finfo(np.float32).min
X = np.random.default_rng(1).normal(size=(3, 8)).astype(np.float32)


def between_layers(nodes, inputs="", feeds=None, opset=18, **weights):
    """`nodes` make b of a."""
    text = f"""g (float[3,8] x {inputs}) => (float[3,8] y)
        {{ a = MatMul(x, w)  {nodes}  y = MatMul(b, v) }}"""
    weights = {"w": (8, 8), "v": (8, 8)} | weights
    return checked(text, opset=opset, feeds={"x": X} | (feeds or {}), **weights)


def test_plain_layers_take_a_cast_at_each_end():
    result = between_layers("s = Add(a, c)  b = Tanh(s)", c=(8,))
    assert result.casts == 2 and not result.ops_in(FLOAT)
    assert set(result.stored.values()) == {HALF}
    assert "stayed" not in result.summary


def test_a_spelled_out_norm_stays_whole():
    result = between_layers(
        """m = ReduceMean<axes = [-1]>(a)  d = Sub(a, m)  q = Mul(d, d)
        n = ReduceMean<axes = [-1]>(q)  e = Add(n, epsilon)  r = Sqrt(e)  b = Div(d, r)""",
        feeds={"x": X * 2000},
        opset=13,
        epsilon=1e-3,
    )
    assert result.ops_in(HALF) == {"MatMul": 2} and result.casts == 4
    assert "powers and sums" in result.summary


def test_the_inverse_of_a_root_stays_until_it_scales():
    result = between_layers(
        """q = Pow(a, two)  n = ReduceMean<axes = [-1]>(q)  e = Add(n, epsilon)  r = Sqrt(e)
        i = Reciprocal(r)  s = Mul(a, i)  b = Tanh(s)""",
        feeds={"x": X * np.float32([[0], [1], [2000]])},
        opset=13,
        two=2,
        epsilon=1e-12,
    )
    assert result.ops_in(HALF) == {"MatMul": 2, "Tanh": 1}


def test_a_product_of_two_values_is_no_square():
    assert not between_layers("t = Tanh(a)  b = Mul(a, t)").ops_in(FLOAT)


def test_a_spelled_out_softmax_stays():
    result = between_layers(
        "e = Exp(a)  s = ReduceSum<axes = [-1]>(e)  b = Div(e, s)", feeds={"x": X * 8}, opset=12
    )
    assert result.ops_in(FLOAT) == {"Exp": 1, "ReduceSum": 1, "Div": 1}


@pytest.mark.parametrize("op", ["Add", "Max"])
@pytest.mark.parametrize(("epsilon", "stays"), [(1e-9, True), (1e-2, False)])
def test_an_epsilon_that_would_vanish(op, epsilon, stays):
    result = between_layers(
        f"m = Abs(a)  e = {op}(m, epsilon)  b = Div(a, e)",
        feeds={"x": X * np.float32([[0], [1], [1]])},
        epsilon=epsilon,
    )
    assert result.ops_in(FLOAT) == ({"Abs": 1, op: 1, "Div": 1} if stays else {})
    assert ("would vanish" in result.summary) == stays


def test_a_tiny_bias_is_no_epsilon():
    assert not between_layers("t = Tanh(a)  b = Add(t, c)", c=X[0] * 1e-9).ops_in(FLOAT)


def test_a_divisor_with_one_tiny_element_stays():
    divisor = np.array([1, 2, 3, 1e-9, 5, 6, 7, 8])
    result = between_layers("t = Tanh(a)  d = Div(t, c)  b = Softsign(d)", c=divisor)
    assert result.stored["c"] == FLOAT


@pytest.mark.parametrize(("scale", "stored"), [(1e6, FLOAT), (1e-8, FLOAT), (100, HALF)])
def test_weights_that_do_not_fit(scale, stored):
    weight = np.random.default_rng(2).normal(size=(8, 8))
    result = between_layers("b = Relu(a)", w=weight * scale, v=weight.T / scale)
    assert result.stored["w"] == stored
    assert ("'w'" in result.summary) == (stored == FLOAT)


def test_one_large_element_is_found_in_any_band_and_behind_a_fold():
    for place in (0, 131071, 299999):
        weight = np.random.default_rng(2).normal(size=300000)
        weight[place] = 1e5
        text = """g (float[2,500] x) => (float[2,600] y, float[2,600] z)
            { t = Transpose(w)  y = MatMul(x, t)  s = Mul(v, c)  u = Transpose(s)
              n = Relu(x)  z = MatMul(n, u) }"""
        result = checked(text, w=weight.reshape(600, 500), v=weight[::-1].reshape(600, 500), c=1e-3)
        assert sorted(result.stored.values()) == [FLOAT, HALF]


@pytest.mark.parametrize("fill", [LOWEST, -1e9, -65504, -40000, -10000])
def test_masks_that_add_up_and_cover_a_row(fill):
    first, second = np.ones((2, 3, 8), bool)
    first[0], first[1, :3], second[1, 2:5] = False, False, False
    result = between_layers(
        """m = Where(p, zero, fill)  n = Where(q, zero, fill)  r = Tanh(a)
        s = Add(r, m)  t = Add(s, n)  b = Softmax(t)""",
        ", bool[3,8] p, bool[3,8] q",
        {"p": first, "q": second},
        zero=0,
        fill=fill,
    )
    assert result.ops_in(HALF) == {"MatMul": 2, "Tanh": 1}
    assert "a mask or a number that is too large" in result.summary


@pytest.mark.parametrize("fill", [-np.inf, -100])
def test_a_mask_that_fits_is_converted(fill):
    result = between_layers(
        "m = Where(p, a, fill)  b = Softmax(m)", ", bool[3,8] p", {"p": X > -1}, fill=fill
    )
    assert not result.ops_in(FLOAT)


def test_a_mask_from_a_fill_or_from_an_input():
    mask = np.zeros((3, 8), np.float32)
    mask[0] = LOWEST
    given = between_layers(
        "r = Tanh(a)  s = Add(r, m)  b = Softmax(s)", ", float[3,8] m", {"m": mask}
    )
    fused = between_layers("s = Add(a, m)  b = Softmax(s)", ", float[3,8] m", {"m": mask})
    assert fused.ops_in(FLOAT) == {"Gemm": 1, "Softmax": 1}
    filled = between_layers(
        """f = ConstantOfShape<value = float[1] {-3e38}>(size)  m = Trilu(f)
        r = Tanh(a)  s = Add(r, m)  b = Softmax(s)""",
        ", int64[2] size",
        {"size": np.array([3, 8])},
    )
    assert given.ops_in(HALF) == filled.ops_in(HALF) == {"MatMul": 2, "Tanh": 1}


def test_a_huge_bound_makes_nothing_large():
    result = between_layers("t = Tanh(a)  b = Max(t, c)", c=np.array([LOWEST]))
    assert result.stored["v"] == HALF


@pytest.mark.parametrize("dtype", ["int64", "float"])
def test_rotary_angles(dtype):
    positions = np.array([[1], [4097], [70001]], "int64" if dtype == "int64" else "float32")
    result = between_layers(
        "f = Cast<to = 1>(p)  t = MatMul(f, rates)  c = Cos(t)  b = Mul(a, c)",
        f", {dtype}[3,1] p",
        {"p": positions},
        rates=0.7 ** np.arange(8)[None],
    )
    assert result.ops_in(FLOAT)["Cos"] == 1
    assert result.ops_in(HALF) == {"MatMul": 2, "Mul": 1}


@pytest.mark.parametrize(("dtype", "stays"), [("int64", True), ("uint8", False)])
def test_a_size_may_be_past_the_largest_half(dtype, stays):
    count = np.array([70000 if stays else 200], dtype)
    result = between_layers(
        "f = Cast<to = 1>(n)  b = Div(a, f)", f", {dtype}[1] n", {"n": count, "x": X * 1000}
    )
    assert result.ops_in(FLOAT) == ({"Div": 1} if stays else {})
    assert result.casts == (5 if stays else 3)


def test_what_is_rounded_or_compared_keeps_its_digits():
    text = """g (float[3,8] x) => (float[3,8] y, int64[3,8] n, bool[3,8] e)
        { y = MatMul(x, w)  s = Mul(x, c)  n = Cast<to = 7>(s)  e = Greater(x, bound) }"""
    before = model_of(text, w=(8, 8), c=4001, bound=X[0, 0] - 1e-6)
    result = convert(before)
    assert result.stored == {"w": HALF, "c": FLOAT, "bound": FLOAT}


@pytest.mark.parametrize("step", ["n = Ceil(b)", "q = QuantizeLinear(b, s)  n = Cast<to = 1>(q)"])
@pytest.mark.parametrize(("width", "stored"), [(4, FLOAT), (16, HALF)])
def test_the_layers_before_a_rounding_stay_unless_they_are_most(step, width, stored):
    text = f"""g (float[3,8] x) => (float[3,8] y, float[3,{width}] n)
        {{ y = MatMul(x, w)  a = MatMul(x, v)  b = Softmax(a)  {step} }}"""
    result = convert(model_of(text, w=(8, 8), v=(8, width), s=0.01))
    assert (result.stored["w"], result.stored["v"]) == (HALF, stored)


def test_a_logarithm_sees_small_probabilities():
    result = between_layers("s = Softmax(a)  b = Log(s)", feeds={"x": X * 10})
    assert result.ops_in(FLOAT) == {"Softmax": 1, "Log": 1}


@pytest.mark.parametrize(("reduction", "dtype"), [("add", FLOAT), ("max", FLOAT), ("none", HALF)])
def test_a_scatter_that_combines(reduction, dtype):
    result = between_layers(
        f't = Tanh(a)  b = ScatterND<reduction = "{reduction}">(a, at, t)',
        ", int64[3,1] at",
        {"at": np.array([[2], [0], [1]])},
    )
    assert result.ops_in(dtype)["ScatterND"] == 1


def test_operands_that_the_op_wants_in_float():
    text = """g (float[1,2,4,4] x, float[4] scales) => (float[1,2,H,W] y)
        { a = Conv(x, w)  r = Resize(a, , scales)  y = Conv(r, w) }"""
    feeds = {"x": np.resize(X, (1, 2, 4, 4)), "scales": np.float32([1, 1, 2, 2])}
    result = checked(text, feeds=feeds, w=(2, 2, 1, 1))
    assert result.ops_in(HALF) == {"Conv": 2, "Resize": 1} and result.casts == 2


def test_an_op_that_the_opset_has_in_float_alone():
    result = between_layers("b = Celu(a)")
    assert result.ops_in(FLOAT) == {"Celu": 1} and "the op requires it" in result.summary


def test_a_layer_between_quantizers_stays():
    text = """g (float[3,8] x) => (float[3,8] y) <int8[8,1] q = {1,2,3,4,5,6,7,8}>
        { d = DequantizeLinear(q, scale)  a = MatMul(x, d)  b = Add(a, x)  y = MatMul(b, w) }"""
    result = checked(text, opset=21, scale=0.1, w=(8, 8))
    assert result.ops_in(FLOAT)["MatMul"] == 1 and result.stored["w"] == HALF


def test_an_unknown_op_keeps_its_operands_and_results():
    text = """<ir_version: 10, opset_import: ["" : 18, "com.acme" : 1]>
        g (float[3,8] x) => (float[3,8] y) <float[3,8] b>
        { a = MatMul(x, w)  b = com.acme.Blend(a, w)  y = MatMul(b, w) }"""
    result = convert(model_of(text, w=(8, 8)))
    assert result.ops_in(FLOAT) == {"Blend": 1} and "does not know" in result.summary


def test_what_follows_an_unknown_op_is_converted_without_a_declaration():
    text = """<ir_version: 10, opset_import: ["" : 18, "com.acme" : 1]>
        g (float[3,8] x) => (float[3,8] y)
        { b = com.acme.Blend(x)  a = MatMul(b, w)  r = Relu(a)  y = MatMul(r, v) }"""
    assert convert(model_of(text, w=(8, 8), v=(8, 8))).stored == {"w": HALF, "v": HALF}
