"""`regraft info`."""

import json

import onnx

from harness import parse, regraft

MODEL = """
<ir_version: 10, opset_import: ["" : 18, "local" : 1], producer_name: "maker">
g (float[n, ?, 3] x, bool c, seq(int64[2]) s, float[3] d = {1, 2, 3}) => (float[n, ?, 3] y)
<float[2, 3] w = {1, 2, 3, 4, 5, 6}>
{
    y = If(c) <
        then_branch = a () => (t) { k = Constant<value = double[4] {1, 2, 3, 4}>() t = Relu(x) },
        else_branch = b () => (e) { e = local.twice(x) }>
}
<domain: "local", opset_import: ["" : 18]>
twice (p) => (q) { r = Relu(p) q = Add(r, r) }
"""


def test_the_json_covers_bodies_and_functions(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(parse(MODEL), path)
    info = json.loads(regraft("info", path, "--json").stdout)
    assert info["opsets"] == {"": 18, "local": 1}
    assert info["ops"] == {"Relu": 2, "Add": 1, "Constant": 1, "If": 1, "local.twice": 1}
    assert (info["nodes"], info["functions"], info["bytes"]) == (6, 1, path.stat().st_size)
    assert (info["parameters"], info["parameter_bytes"]) == (13, 68)
    assert [tensor["name"] for tensor in info["largest_tensors"]] == ["k", "w", "d"]
    x, c, s, d = info["inputs"]
    assert (x["dtype"], x["shape"], x["has_default"]) == ("float", ["n", None, 3], False)
    assert (c["shape"], s["dtype"], s["type"], d["has_default"]) == (
        [],
        None,
        "seq(int64[2])",
        True,
    )


def test_the_text_has_the_same_facts(small):
    lines = [" ".join(line.split()) for line in regraft("info", small).stdout.splitlines()]
    for line in ["Opsets ai.onnx 18", "Nodes 11", "image float[batch,2,4,4]", "Transpose 2"]:
        assert line in lines


def test_odd_names_stay_text(tmp_path):
    model = parse("g (float[1] name) => (float[1] y) { y = Relu(name) }")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString().replace(b"name", b'\x1b"\0\xff'))
    info = json.loads(regraft("info", tmp_path / "m.onnx", "--json").stdout)
    assert info["inputs"][0]["name"] == r'\x1b"\x00\xff'
    assert r'\x1b"\x00\xff' in regraft("info", tmp_path / "m.onnx").stdout
