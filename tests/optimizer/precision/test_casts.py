"""Where `--dtype` puts its casts: in graphs, bodies and functions, and at the interface."""

import itertools

import numpy as np
import onnx
import pytest
from converting import BFLOAT, FLOAT, HALF, assert_near, checked, convert, model_of

from harness import EXAMPLE, ops, random_feeds, regraft

LAYERS = (
    """g (float[N,8] x) => (float[N,8] y) { a = MatMul(x, w)  b = Tanh(a)  y = MatMul(b, v) }"""
)
WEIGHTS = {"w": (8, 8), "v": (8, 8)}
HEADER = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
FUNCTION = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def interface(model):
    return [value.type.tensor_type.elem_type for value in [*model.graph.input, *model.graph.output]]


def test_a_value_is_cast_once_for_all_its_readers():
    text = """g (float[3,8] x) => (float[3,8] y)
        { a = MatMul(x, w)  t = Tanh(x)  b = MatMul(t, v)  y = Mul(a, b) }"""
    assert checked(text, **WEIGHTS).casts == 2


def test_casts_go_where_fewest_values_cross():
    text = """g (float[3,4] p, float[3,4] q) => (float[3,4] y, float[3,4] z)
        { x = Concat<axis = 1>(p, q)  a = MatMul(x, w)
          y, z = Split<axis = 1, num_outputs = 2>(a) }"""
    result = checked(text, w=(8, 8))
    assert result.casts == 2 and result.ops_in(HALF) == {"MatMul": 1}


@pytest.mark.parametrize("seed", range(12))
def test_no_choice_has_fewer_casts(seed):
    """Against every choice for the nodes that are free, on a random graph."""
    rng, values, nodes = np.random.default_rng(seed), ["x0", "x1", "x2"], {}
    while len(nodes) < 12:
        op = "MatMul" if len(nodes) == 5 else rng.choice(["MatMul", "Celu", *["PRelu"] * 4])
        node = (op, tuple(rng.choice(values[-6:], 1 if op == "Celu" else 2, replace=False)))
        if node not in nodes.values():
            values.append(f"v{len(nodes)}")
            nodes[values[-1]] = node
    outputs = [name for name in nodes if all(name not in read for _, read in nodes.values())]
    free = [name for name, (op, _) in nodes.items() if op == "PRelu"]

    def casts(choice):
        half = {name: op == "MatMul" for name, (op, _) in nodes.items()}
        half |= dict(zip(free, choice, strict=True))
        sides = {
            name: {half.get(name, False)} | ({False} if name in outputs else set())
            for name in values
        }
        for name, (_, read) in nodes.items():
            for operand in read:
                sides[operand].add(half[name])
        return sum(len(both) == 2 for both in sides.values())

    inputs, results = (
        ", ".join(f"float[4,4] {n}" for n in names) for names in (values[:3], outputs)
    )
    lines = " ".join(f"{name} = {op}({', '.join(read)})" for name, (op, read) in nodes.items())
    result = convert(model_of(f"g ({inputs}) => ({results}) {{ {lines} }}"), "--no-builtin")
    assert result.casts == min(map(casts, itertools.product([False, True], repeat=len(free))))


def test_a_model_without_layers_is_converted_all_the_same():
    result = checked("g (float[8] x) => (float[8] y) { a = Add(x, c)  y = Tanh(a) }", c=(8,))
    assert result.ops_in(HALF) == {"Add": 1, "Tanh": 1}


def test_a_cast_of_the_model_is_retargeted_and_a_shape_takes_none():
    text = """g (uint8[N,8] x) => (float[N,8] y, int64[2] s)
        { f = Cast<to = 1>(x)  a = MatMul(f, w)  y = Cast<to = 1>(a)  s = Shape(a) }"""
    assert checked(text, feeds={"x": np.ones((2, 8), np.uint8)}, w=(8, 8)).casts == 2


def test_attributes_that_were_operands_and_fills():
    text = """g (float[N,8] x) => (float[M,8] y)
        { a = MatMul(x, w)  c = Clip<min = -0.5, max = 0.7>(a)
          p = Pad<pads = [1,0,0,0], value = 0.3>(c)
          s = Shape(p)  f = ConstantOfShape<value = float[1] {0.25}>(s)  z = ConstantOfShape(s)
          b = Concat<axis = 0>(p, f, z)  y = MatMul(b, v) }"""
    result = checked(text, opset=10, **WEIGHTS)
    assert result.casts == 2 and not result.ops_in(FLOAT)


def test_branches_agree_and_read_one_cast():
    text = """g (float[3,8] x, bool c) => (float[3,8] y) {
        a = If<then_branch = t () => (float[3,8] p) { p = MatMul(x, w) },
               else_branch = e () => (float[3,8] q) { n = Neg(x)  q = MatMul(n, v) }>(c)
        y = MatMul(a, w) }"""
    result = checked(text, **WEIGHTS)
    assert result.casts == 2 and not result.ops_in(FLOAT)


def loop(step, **weights):
    text = f"""g (float[3,8] x) => (float[3,8] y, float[T,3,8] all)
        <int64 n = {{3}}, bool go = {{1}}> {{
        last, all = Loop<body = b (int64 i, bool c, float[3,8] s) =>
            (bool d, float[3,8] next, float[3,8] each) {{ d = Identity(c)  {step} }}>(n, go, x)
        u = Tanh(last)  y = MatMul(u, v) }}"""
    before = model_of(text, **WEIGHTS, **weights)
    return before, convert(before)


def test_a_loop_carries_halves():
    before, result = loop("a = MatMul(s, w)  next = Tanh(a)  each = Neg(a)")
    assert_near(before, result.model)
    assert [node.op_type for node in result.model.graph.node].count("Cast") >= 2
    assert result.casts == 3 and result.ops_in(HALF)["Loop"] == 1


def test_a_large_value_comes_around_a_loop():
    before, result = loop(
        "a = Softsign(s)  each = MatMul(a, w)  r = Tanh(each)  next = Mul(r, big)", big=1e6
    )
    assert_near(before, result.model)
    assert result.ops_in(FLOAT)["Softsign"] == 1 and result.stored["w"] == HALF


def test_a_total_over_iterations_stays():
    before, result = loop("each = MatMul(s, w)  t = Tanh(each)  next = Add(s, t)")
    assert_near(before, result.model)
    assert result.ops_in(FLOAT)["Add"] == 1 and result.stored["w"] == HALF


def test_a_scan():
    text = """g (float[8] start, float[5,8] x) => (float[8] last, float[5,8] y) {
        last, y = Scan<num_scan_inputs = 1, body = b (float[8] s, float[8] e) =>
            (float[8] next, float[8] out) { a = Add(s, e)  next = MatMul(a, w)  out = Tanh(next) }>
            (start, x) }"""
    assert checked(text, w=(8, 8)).ops_in(HALF)["MatMul"] == 1


def test_a_sequence_is_converted_from_end_to_end():
    text = """g (float[3,8] x, int64 at) => (float[3,8] y) {
        a = MatMul(x, w)  b = Tanh(a)  e = SequenceEmpty()  s = SequenceInsert(e, a)
        t = SequenceInsert(s, b)  c = SequenceAt(t, at)  y = MatMul(c, v) }"""
    assert checked(text, "--no-builtin", **WEIGHTS).casts == 2


def test_a_sequence_at_the_interface_stays():
    text = """g (float[3,8] x) => (seq(float[3,8]) y)
        { a = MatMul(x, w)  y = SequenceConstruct(a, x) }"""
    before = model_of(text, w=(8, 8))
    assert convert(before).model.graph.output == before.graph.output
    (output,) = convert(before, "--convert-io").model.graph.output
    assert output.type.sequence_type.elem_type.tensor_type.elem_type == HALF


def test_functions_are_converted_where_they_are():
    text = f"""{HEADER} g (float[3,8] x) => (float[3,8] y)
            {{ a = local.Block(x, w)  y = local.Block(a, v) }}
        {FUNCTION} Block (x, w) => (y) {{ n = local.Norm(x)  a = MatMul(n, w)
            half = Constant<value = float {{0.3}}>()  t = Tanh(a)  y = Mul(t, half) }}
        {FUNCTION} Norm (x) => (y)
            {{ q = Mul(x, x)  m = ReduceMean(q)  r = Sqrt(m)  y = Div(x, r) }}"""
    result = checked(text, feeds={"x": np.full((3, 8), 900, np.float32)}, **WEIGHTS)
    assert [function.name for function in result.model.functions] == ["Block", "Norm"]
    assert result.stored == {"w": HALF, "v": HALF}
    assert result.ops_in(FLOAT)["ReduceMean"] == result.ops_in(HALF)["MatMul"] == 2


def test_a_mask_is_followed_into_a_function():
    text = f"""{HEADER} g (float[3,8] x, bool[3,8] p) => (float[3,8] y)
            {{ m = Where(p, zero, fill)  y = local.Attend(x, w, m) }}
        {FUNCTION} Attend (x, w, m) => (y)
            {{ a = MatMul(x, w)  s = Add(a, m)  b = Softmax(s)  y = MatMul(b, w) }}"""
    feeds = {"x": np.ones((3, 8), np.float32), "p": np.zeros((3, 8), bool)}
    assert checked(text, feeds=feeds, w=(8, 8), zero=0, fill=-3e38).ops_in(HALF) == {"MatMul": 2}


def test_a_function_that_no_one_conversion_suits_is_inlined():
    text = f"""{HEADER} g (float[3,8] x, int64[2] n) => (float[3,8] y, int64[2] m) {{
            a = local.Layer<slope = 0.2>(x, w)  b = local.Flip(a)  m = local.Flip(n)
            y = local.Plain(b, v) }}
        {FUNCTION} Layer <slope> (x, w) => (y)
            {{ a = MatMul(x, w)  y = LeakyRelu<alpha: float = @slope>(a) }}
        {FUNCTION} Flip (x) => (y) {{ y = Neg(x) }}
        {FUNCTION} Plain (x, w) => (y) {{ y = MatMul(x, w) }}"""
    result = checked(text, **WEIGHTS)
    assert [function.name for function in result.model.functions] == ["Plain"]
    assert result.casts == 2 and "inlined" in result.summary


def test_the_interface_is_converted_on_request():
    assert interface(checked(LAYERS, **WEIGHTS).model) == [FLOAT, FLOAT]
    result = checked(LAYERS, "--convert-io", **WEIGHTS)
    assert interface(result.model) == [HALF, HALF] and result.casts == 0
    later = convert(checked(LAYERS, **WEIGHTS).model, "--convert-io")
    assert interface(later.model) == [HALF, HALF] and later.casts == 0


def test_an_output_that_does_not_fit_stays_and_is_named():
    text = "g (float[3,8] x) => (float[3,8] y) { a = MatMul(x, w)  t = Tanh(a)  y = Mul(t, c) }"
    result = checked(text, "--convert-io", w=(8, 8), c=1e6)
    assert interface(result.model) == [HALF, FLOAT]
    assert "1 input or output stayed float32" in result.summary


def test_an_initializer_that_callers_may_override():
    text = "g (float[3,8] x, float[8,8] w) => (float[3,8] y) { y = MatMul(x, w) }"
    assert "--freeze-inputs" in checked(text, w=(8, 8)).summary
    assert checked(text, "--convert-io", w=(8, 8)).stored == {"w": HALF}
    assert checked(text, "--freeze-inputs", w=(8, 8)).stored == {"w": HALF}


@pytest.mark.parametrize(
    ("name", "floats"), [("Tanh", {"Tanh": 1}), ("b", {"Tanh": 1}), ("v", {"MatMul": 1})]
)
def test_keep_float(name, floats):
    result = checked(LAYERS, "--keep-float", name, **WEIGHTS)
    assert result.ops_in(FLOAT) == floats and "by name" in result.summary


def test_a_spared_layer_does_not_spare_others_of_its_width():
    text = """g (float[1,80,2,2] x) => (float[1,80,2,2] y) {
        a = Conv(x, w)  b = BatchNormalization(a, s, t, m, d)  r = Relu(b)
        c = Conv(r, v)  y = BatchNormalization(c, t, s, n, e) }"""
    spread = np.linspace(1, 2, 80)
    weights = {"w": (80, 80, 1, 1), "v": (80, 80, 1, 1), "d": spread, "e": spread + 1}
    result = checked(text, "--keep-float", "b", **weights, **dict.fromkeys("stmn", (80,)))
    assert result.ops_in(FLOAT) == {"Conv": 1}


def test_a_kept_value_keeps_its_dtype():
    graph = checked(LAYERS, "--keep", "b", **WEIGHTS).model.graph
    (cast,) = [node for node in graph.node if node.output == ["b"]]
    assert (cast.op_type, cast.attribute[0].i) == ("Cast", FLOAT)


@pytest.mark.parametrize("options", [[], ["--convert-io"]])
def test_back_to_float32(options):
    before = model_of(LAYERS, **WEIGHTS)
    result = convert(convert(before, *options).model, *options, dtype="fp32")
    assert ops(result.model) == ops(before) and result.stored == {"w": FLOAT, "v": FLOAT}
    assert_near(before, result.model)


@pytest.mark.parametrize("through_halves", [False, True])
def test_bfloat16(through_halves):
    before = model_of(LAYERS, **WEIGHTS)
    result = convert(convert(before).model if through_halves else before, dtype="bf16")
    assert result.stored == {"w": BFLOAT, "v": BFLOAT} and result.casts == 2
    assert_near(before, result.model, random_feeds(before), error=0.03)


def test_bfloat16_holds_large_weights_but_not_the_lowest_float():
    text = """g (float[3,8] x, bool[3,8] p) => (float[3,8] y)
        { a = MatMul(x, w)  m = Where(p, a, fill)  y = Softmax(m) }"""
    before = model_of(text, w=np.eye(8) * 1e6, fill=np.finfo(np.float32).min)
    assert convert(before, dtype="bfloat16").stored == {"w": BFLOAT, "fill": FLOAT}


def test_bfloat16_needs_its_opset(tmp_path):
    text = "g (float[1,2,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    onnx.save(model_of(text, 11, w=(2, 2, 1, 1)), tmp_path / "old.onnx")
    done = regraft(tmp_path / "old.onnx", tmp_path / "new.onnx", "--dtype", "bf16", status=2)
    assert "--opset 22" in done.stderr
    before = model_of(text, 17, w=(2, 2, 1, 1))
    assert "--opset" in convert(before, dtype="bf16").summary
    assert convert(before, "--opset", "22", dtype="bf16").stored == {"w": BFLOAT}


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--dtype", "int8"], "float16, bfloat16 or float32"), (["--convert-io"], "needs --dtype")],
)
def test_bad_options(tmp_path, options, message):
    assert message in regraft(EXAMPLE, tmp_path / "out.onnx", *options, status=2).stderr


def test_the_same_bytes_on_any_threads(tmp_path):
    text = "g (float[2,700] x) => (float[2,900] y) { t = Transpose(w)  y = MatMul(x, t) }"
    before = model_of(text, w=(900, 700))
    onnx.save(before, tmp_path / "in.onnx")
    expected = onnx.numpy_helper.to_array(before.graph.initializer[0]).T.astype(np.float16)
    for threads in 1, 5:
        regraft(tmp_path / "in.onnx", tmp_path / "out.onnx", "--dtype=fp16", "--threads", threads)
        (weight,) = onnx.load(tmp_path / "out.onnx").graph.initializer
        assert weight.raw_data == expected.tobytes()
