"""ONNX text, against onnx.parser and onnx.printer."""

import math
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import regraft

HEADER = '<ir_version: 10, opset_import: ["" : 18]>\n'
EVERYTHING = r"""
<ir_version: 10, opset_import: ["" : 18, "com.acme" : 1], producer_name: "p", producer_version: "1",
 domain: "d", model_version: 7, doc_string: "two
lines", metadata_props: ["k": "v", "\"": "\\"]>
"my graph" (float[N,?,"a b",3] x, float[] any, float w = {1.5}, untyped, "float", seq(float[2]) s,
            optional(seq(int8)) o, map(int64, string) m, sparse_tensor(float[3]) sp, seq() e,
            opaque(com.acme, Thing) thing) => (undefined[2] y)
<int64[2] c = {-9223372036854775808, 9223372036854775807}, string[2] t = {"", "é"}, float[0] z = {},
 float[N] info> {
    # a comment
    [name] a, , b = com.acme.Op:overload <i = -1, f = 1e-3, g: float = 2, s = "x", n = -inf,
        is = [1, 2], fs = [0.5, 1], ss = ["a"], none: ints = [], t = float[1] named {3},
        type = float[2]> (x, "", , w,)
    y = If (x) <then_branch = t () => (float p) { p = Neg(x) },
                else_branch: graph = e () => (q) <float q = {0}> {}>
    = Sink(y)
}
<domain: "com.acme", overload: "overload", opset_import: ["" : 18], doc_string: "doc">
Op <required, optional: int = 1> (float[2] p, seq) => (r) <float i> {
    r = Elu <alpha: float = @required> (p)
}
"""


def normalized(message):
    """Without what the syntax does not tell apart: empty and absent, raw and typed data."""
    if isinstance(message, TensorProto) and message.data_type != TensorProto.STRING:
        message.raw_data = numpy_helper.from_array(numpy_helper.to_array(message)).raw_data
        for field in ("float_data", "int32_data", "int64_data", "double_data", "uint64_data"):
            message.ClearField(field)
        message.ClearField("data_location")
    for field, value in message.ListFields():
        if field.message_type:
            for item in value if field.is_repeated else [value]:
                normalized(item)
        elif not field.is_repeated and not value and field.name != "dim_value":
            message.ClearField(field.name)
    return message


def assert_same(actual, expected):
    copies = [normalized(onnx.load_from_string(m.SerializeToString())) for m in (actual, expected)]
    if copies[0].SerializeToString() != copies[1].SerializeToString():
        assert str(copies[0]) == str(copies[1])
        pytest.fail("the models differ in bits that do not print")


@pytest.fixture
def read(tmp_path):
    def run(text, status=0):
        (tmp_path / "in.onnxtxt").write_bytes(text if isinstance(text, bytes) else text.encode())
        done = regraft("convert", tmp_path / "in.onnxtxt", tmp_path / "out.onnx", status=status)
        return done.stderr if status else onnx.load(tmp_path / "out.onnx")

    return run


@pytest.fixture
def write(tmp_path):
    def run(model, *options):
        encoded = model if isinstance(model, bytes) else model.SerializeToString()
        (tmp_path / "in.onnx").write_bytes(encoded)
        regraft("convert", tmp_path / "in.onnx", tmp_path / "out.onnxtxt", *options)
        return (tmp_path / "out.onnxtxt").read_bytes().decode()

    return run


def holding(*tensors):
    return helper.make_model(helper.make_graph([], "g", [], [], tensors))


def test_the_whole_syntax_both_ways(read, write):
    expected = onnx.parser.parse_model(EVERYTHING)
    assert_same(read(EVERYTHING), expected)
    assert_same(onnx.parser.parse_model(write(expected)), expected)
    assert_same(read(write(expected)), expected)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "\n\n# title\n" + text.replace("    ", "\t").replace("{\n", "{  \n\n").strip(),
        lambda text: text.replace("-inf", "-INF"),
    ],
)
def test_text_as_people_save_it(read, saved):
    assert read(saved(EVERYTHING)) == read(EVERYTHING)


@pytest.mark.parametrize("name", TensorProto.DataType.keys()[1:])
@pytest.mark.parametrize("count", [5, 2000])
def test_every_dtype(read, write, name, count):
    dtype = TensorProto.DataType.Value(name)
    if name == "STRING":
        tensor = helper.make_tensor("t", dtype, [count], [b'"%d' % at for at in range(count)])
    else:
        array = np.arange(count).astype(helper.tensor_dtype_to_np_dtype(dtype))
        tensor = numpy_helper.from_array(-array if name.startswith("INT") else array, "t")
    text = write(holding(tensor))
    assert_same(read(text), holding(tensor))
    assert_same(onnx.parser.parse_model(text), holding(tensor))


@pytest.mark.parametrize(("real", "bits"), [(np.float32, np.uint32), (np.float64, np.uint64)])
def test_floats_keep_every_bit(read, write, real, bits):
    rng, limits = np.random.default_rng(0), np.finfo(real)
    edges = [0, -0.0, math.inf, -math.inf, math.nan, limits.max, limits.smallest_subnormal, 1e22]
    patterns = rng.integers(0, np.iinfo(bits).max, 20000, bits).view(real)
    values = np.concatenate([real(edges), rng.normal(size=20000).astype(real), patterns])
    model = holding(numpy_helper.from_array(values, "t"))
    text = write(model, "--threads", 3)
    assert text == write(model, "--threads", 1)
    assert_same(read(text), model)
    theirs = numpy_helper.to_array(onnx.parser.parse_model(text).graph.initializer[0])
    np.testing.assert_array_equal(theirs, values)


def test_floats_are_short(write):
    values = np.float32([0.1, 1, -2.5, 1e-5, 123456.79, 3e38, 0.0001])
    assert "{0.1,1,-2.5,1e-05,123456.79,3e+38,0.0001}" in write(
        holding(numpy_helper.from_array(values, "t"))
    )


def test_floats_have_the_digits_that_numpy_gives(write):
    rng = np.random.default_rng(0)
    values = np.float32(rng.uniform(1, 10, 20000) * 10.0 ** rng.integers(-16, 10, 20000))
    text = write(holding(numpy_helper.from_array(values, "t")))
    printed = text.split("{")[1].split("}")[0].split(",")
    assert [float(number) for number in printed] == [float(str(value)) for value in values]


def long_list(separator=", ", end="", count=50_000):
    numbers = separator.join(f"{index % 1000}.25" for index in range(count))
    return HEADER + f"g () => () <float[50000] t = {{{numbers}{end}}}> {{}}"


@pytest.mark.parametrize(
    ("separator", "end"),
    [(",", ""), (" ,\r\n", "\r\n"), (", ", ", "), (", # 1, 2}\n", ""), (",", " " * 100_000)],
    ids=["tight", "CRLF", "last comma", "comments", "blanks"],
)
def test_a_long_list_as_people_type_it(read, separator, end):
    (tensor,) = read(long_list(separator, end)).graph.initializer
    np.testing.assert_array_equal(numpy_helper.to_array(tensor), np.arange(50_000) % 1000 + 0.25)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (long_list(count=49_999), "too few values"),
        (long_list(count=50_001), "too many values"),
        (long_list(end=" 7"), "expected ',' or '}'"),
        (long_list(end=",,1", count=49_998), "expected a number"),
        (long_list().replace("999.25", "x"), "line 2, column 7913: expected a number"),
    ],
    ids=["few", "many", "no comma", "two commas", "the first of many"],
)
def test_mistakes_in_a_long_list(read, text, cause):
    assert cause in read(text, status=2)


def test_long_and_halfway_decimals_round_once(read):
    numbers = "16777217.0000000001, 1.000000059604644775390625, 1.00000005960464478, 1e-60"
    text = HEADER + f"g () => () <float[4] t = {{{numbers}}}> {{}}"
    assert_same(read(text), onnx.parser.parse_model(text))


def named(name):
    value = helper.make_tensor_value_info(name, TensorProto.FLOAT, [name])
    node = helper.make_node(name, [name], [name + "'"], name, domain=name, **{name: name})
    return helper.make_model(helper.make_graph([node], name, [value], []))


@pytest.mark.parametrize(
    "name",
    ["float", "inf", "a.b", "1", '"', "\\", "\\x41", "#@node", "a\r\nb\t", "\x1b[2J", "é\x85"],
)
def test_odd_names(read, write, name):
    text = write(named(name))
    assert_same(read(text), named(name))
    assert_same(onnx.parser.parse_model(text), named(name))


def test_stray_bytes_and_terminal_codes_stay_text(read, write, tmp_path):
    encoded = named("QQQ").SerializeToString().replace(b"QQQ", b"\xff\x1b\x00")
    assert read(write(encoded)).SerializeToString().count(b"\xff\x1b\x00") == encoded.count(b"\xff")
    printed = regraft("print", tmp_path / "in.onnx").stdout
    assert r'"\xff\x1b\x00"' in printed
    assert printed.replace("\n", "").isprintable()


def annotated():
    model = onnx.parser.parse_model(EVERYTHING)
    graph, attributes = model.graph, model.graph.node[0].attribute
    tensor = next(attribute.t for attribute in attributes if attribute.name == "t")
    described = graph, graph.node[0], graph.input[0], graph.initializer[0], tensor
    for record in (*described, model.functions[0]):
        record.doc_string = "line\nbreak"
        record.metadata_props.add(key="k", value='# "v"')
    attributes[0].doc_string = "about i"
    graph.input[0].type.denotation = "IMAGE"
    graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    graph.quantization_annotation.add(tensor_name="a")
    graph.node[1].attribute[0].g.name = tensor.name = "not/a word"
    model.MergeFromString(b"\xf8\x07\x01")  # a field of some later version
    return model


def test_notes_carry_what_the_syntax_has_no_place_for(read, write):
    text = write(annotated())
    assert_same(read(text), annotated())
    assert_same(read(text.replace("\n", "\r\n")), annotated())
    assert len(onnx.parser.parse_model(text).graph.node) == 3


def test_print_leaves_notes_out(tmp_path):
    onnx.save(annotated(), tmp_path / "in.onnx")
    printed = regraft("print", tmp_path / "in.onnx").stdout
    assert "#" not in printed
    assert len(onnx.parser.parse_model(printed).graph.node) == 3


def test_sparse_tensors_and_lists_of_records(read, write):
    values = numpy_helper.from_array(np.float32([1, 2]), "s")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([0, 5])), [2, 3])
    body = helper.make_graph([], "body", [], [])
    types = [helper.make_tensor_type_proto(TensorProto.INT8, [1])] * 2
    node = helper.make_node(
        "Op", [], ["y"], a=sparse, b=[sparse], c=[values], d=[body] * 2, e=types
    )
    model = helper.make_model(helper.make_graph([node], "g", [], [], sparse_initializer=[sparse]))
    assert_same(read(write(model)), model)


def test_external_data_is_read(read, tmp_path):
    np.float32([9, 1, 2]).tofile(tmp_path / "w.bin")
    model = read(HEADER + 'g () => () <float[2] w = ["location": "w.bin", "offset": "4"]> {}')
    assert numpy_helper.to_array(model.graph.initializer[0]).tolist() == [1, 2]


def test_a_tensor_that_is_computed_while_it_is_written(tmp_path):
    weights = np.random.default_rng(0).normal(size=(300, 500)).astype(np.float32)
    model = onnx.parser.parse_model(
        HEADER + "g (float[500,300] x) => (float[500,300] y) { t = Transpose(w) y = Add(x, t) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "in.onnx")
    regraft("optimize", tmp_path / "in.onnx", tmp_path / "out.onnxtxt")
    (folded,) = onnx.parser.parse_model((tmp_path / "out.onnxtxt").read_text()).graph.initializer
    np.testing.assert_array_equal(numpy_helper.to_array(folded), weights.T)


def test_many_nodes_print_in_order(read, write):
    nodes = "".join(f"v{at + 1} = Elu<alpha = {at % 7}.0>(v{at})\n" for at in range(9000))
    model = onnx.parser.parse_model(HEADER + f"g (float v0) => (float v9000) {{ {nodes} }}")
    assert_same(read(write(model, "--threads", 3)), model)


def test_an_error_points_at_its_place(read):
    message = read(HEADER + 'g (float x) => (float y) {\r\n\t"é" = Neg(x y)\r\n}', status=2)
    assert message.splitlines()[0].endswith("in.onnxtxt: line 3, column 14: expected ',' or ')'")
    assert message.splitlines()[1:] == ['     "é" = Neg(x y)', " " * 17 + "^"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("g (flaot[2] x) => () {}", "did you mean 'float'?"),
        ("g () => () { y = Neg(x)", "expected a node or '}', but the text ends"),
        ('g () => () { y = Neg("x) }', "no closing quote"),
        ("g () => () <float[3] w = {1, 2}> {}", "too few values"),
        ("g () => () <float[1] w = {1, 2}> {}", "too many values"),
        ("g () => () <float[9999999999] w = {1}> {}", "too short to hold"),
        ("g () => () <float[N] w = {1}> {}", "dims are all numbers"),
        ("g () => () <int8 w = {128}> {}", "does not fit in 8 signed bits"),
        ("g () => () <uint64 w = {-1}> {}", "does not fit in 64 unsigned bits"),
        ("g () => () <float w = {1e39}> {}", "too large for a float"),
        ("g () => () <float16 w = {1.5}> {}", "bit patterns"),
        ("g () => () <int4[2] w = ...> {}", "left the tensor's values out"),
        ("g () => () { y = Op<a = []>() }", "an empty list needs a type"),
        ("g () => () { y = Op<a: int = [1]>() }", "one value, not a list"),
        ("g () => () {} }", "expected a function or the end"),
        ("g (float[" + "1," * 65 + "] x) => () {}", "limit on rank"),
        ("g (" + "seq(" * 9999, "types nest deeper"),
        ("g () => () { y = Op<a = " * 9999, "graphs nest deeper"),
    ],
    ids=lambda value: value[:32],
)
def test_mistakes_name_their_cause(read, text, cause):
    assert cause in read(HEADER + text, status=2)


def test_utf16_is_named(read):
    assert "UTF-16" in read(EVERYTHING.encode("utf-16"), status=2)


def test_what_text_cannot_hold_is_refused(tmp_path):
    onnx.save(holding(TensorProto(name="t", data_type=99, raw_data=b"x")), tmp_path / "in.onnx")
    done = regraft("convert", tmp_path / "in.onnx", tmp_path / "out.onnxtxt", status=2)
    assert "cannot hold tensor 't'" in done.stderr
    assert not (tmp_path / "out.onnxtxt").exists()


@pytest.mark.skipif("ONNX_TEST_DATA" not in os.environ, reason="needs ONNX's backend test data")
def test_agreement_on_the_backend_models(read, write):
    paths = sorted(Path(os.environ["ONNX_TEST_DATA"]).rglob("*.onnx"))
    assert paths
    for path in paths[:: int(os.environ.get("REGRAFT_TEST_STRIDE", 16))]:
        model = onnx.load(path)
        ours, theirs = write(model), onnx.printer.to_text(model)
        assert_same(read(ours), model)
        parsed = onnx.parser.parse_model(ours)
        if "..." not in theirs:  # which stands for values that onnx.printer cannot spell
            assert_same(read(theirs), parsed)
