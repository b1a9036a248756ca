"""regraft dot."""

import re
import shutil
import subprocess

import pytest

from harness import parse, regraft

DIAMOND = """g (float[N,4] x) => (float[N,4] y) <float w = {2}> {
    a = Abs(x) [second] r = Relu(a) t = Tanh(a) s = Add(r, t) y = Mul(s, w) }"""
RULES = "target npu: Abs, Relu; target dsp: Add, Mul;"


@pytest.fixture
def draw(tmp_path):
    def run(model, *options, rules=None, status=0):
        encoded = model if isinstance(model, bytes) else parse(model).SerializeToString()
        (tmp_path / "in.onnx").write_bytes(encoded)
        if rules:
            (tmp_path / "test.rules").write_text(rules)
            options += ("--rules", tmp_path / "test.rules")
        done = regraft("dot", tmp_path / "in.onnx", *options, status=status)
        if status == 0 and shutil.which("dot"):
            checked = subprocess.run(
                ["dot", "-Tcanon"], input=done.stdout.encode(), capture_output=True
            )
            assert (checked.returncode, checked.stderr) == (0, b"")
        return done.stderr if status else done.stdout

    return run


def boxes(text):
    return dict(re.findall(r'^(n\d+) \[label="((?:[^"\\]|\\.)*)"', text, re.MULTILINE))


def arrows(text):
    labels = boxes(text)
    return sorted(f"{labels[a]}>{labels[b]}" for a, b in re.findall(r"(n\d+) -> (n\d+)", text))


def colours(text):
    return re.findall(r'fillcolor="(#\w+)"', text)


def chain(length):
    nodes = " ".join(f"v{at + 1} = {'Neg' if at % 100 else 'Sin'}(v{at})" for at in range(length))
    return f"g (float v0) => (float v{length}) {{ {nodes} }}"


def test_nodes_edges_and_types(draw):
    text = draw(DIAMOND)
    assert arrows(text) == [
        "Abs>Relu",
        "Abs>Tanh",
        "Add>Mul",
        "Mul>y",
        "Relu>Add",
        "Tanh>Add",
        "x>Abs",
    ]
    assert "float[N,4]" in text


def test_regions_are_coloured_clusters_with_the_same_edges(draw):
    text = draw(DIAMOND, rules=RULES)
    assert arrows(text) == arrows(draw(DIAMOND))
    assert len(set(re.findall(r"cluster_\d+", text))) == len(set(colours(text))) == 2


def test_collapsed_regions(draw):
    text = draw(DIAMOND, "--collapse", rules=RULES)
    assert sorted(boxes(text).values()) == ["Tanh", r"dsp_0\n2 nodes", r"npu_0\n2 nodes", "x", "y"]
    assert len(set(colours(text))) == 2


def test_a_large_model_collapses_by_itself(draw):
    assert len(boxes(draw(chain(400), rules="target npu: Neg;"))) == 10
    assert len(boxes(draw(chain(400), "--expand", rules="target npu: Neg;"))) == 402


def test_what_is_left_out_is_counted(draw):
    text = draw(chain(400), "--max-nodes", 50)
    assert len(boxes(text)) == 50
    assert "352 more nodes" in text


@pytest.mark.parametrize("name", ["r", "second"])
def test_a_neighbourhood(draw, name):
    assert arrows(draw(DIAMOND, "--around", name, "--depth", 1, rules=RULES)) == [
        "Abs>Relu",
        "Relu>Add",
    ]


def test_a_mistyped_name(draw):
    assert "did you mean 'second'?" in draw(DIAMOND, "--around", "secnd", status=2)


def test_bodies_are_clusters_that_read_what_they_capture(draw):
    text = draw(
        """g (float x, bool k) => (float y) {
            y = If(k) <then_branch = yes () => (float p) { p = Add(x, x) },
                       else_branch = no () => (float q) { q = Neg(x) }> }""",
        rules="target npu: Add;",
    )
    assert arrows(text) == ["Add>If", "If>y", "Neg>If", "k>If", "x>Add", "x>Add", "x>Neg"]
    assert re.search(r'label="yes".*\n.*label="npu_0".*\n.*label="Add"', text)


def test_odd_names_stay_text(draw):
    model = parse(DIAMOND.replace("x", "QQQQQQQ")).SerializeToString()
    text = draw(model.replace(b"QQQQQQQ", b'"]\n\xff&\\N'))
    assert r"\"]\\x0a\\xff&amp;\\N" in boxes(text).values()
