"""What the Python tests share: running the command, and comparing models in ONNX Runtime."""

import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports to its maker over the network

import numpy as np
import onnx
import onnxruntime as ort

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("REGRAFT_BUILD", ROOT / "build"))
REGRAFT = BUILD / "cli" / "regraft"
EXAMPLE = ROOT / "examples" / "small.onnxtxt"


def regraft(*arguments, status=0, **options):
    """Runs the command and checks its exit status."""
    command = [REGRAFT, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stderr
    return done


def parse(text, opset=18, ir_version=10):
    """A model from ONNX text. A bare graph gets a header."""
    if not text.lstrip().startswith("<"):
        text = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]>\n{text}'
    return onnx.parser.parse_model(text)


def optimize(model, *options, rules=None):
    """The model after `optimize --verify`, with `rules` as the text of a rule file."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "in.onnx")
        if rules is not None:
            (folder / "test.rules").write_text(rules)
            options += ("--rules", folder / "test.rules")
        regraft("optimize", folder / "in.onnx", folder / "out.onnx", "--verify", *options)
        return onnx.load(folder / "out.onnx")


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for body in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from all_nodes(body)


def ops(model):
    """How many nodes of each op the model has, in all graphs and functions, Constant aside."""
    nodes = [node for graph in [model.graph, *model.functions] for node in all_nodes(graph)]
    return Counter(node.op_type for node in nodes if node.op_type != "Constant")


def session(model, optimizing=False, **settings):
    """A session for a ModelProto or a path. ONNX Runtime's own optimizations are off by default."""
    options = ort.SessionOptions()
    if not optimizing:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return ort.InferenceSession(source, options, **settings)


def random_feeds(model, first_dim=2, seed=0):
    """Seeded inputs. Dynamic dims get the sizes `first_dim`, `first_dim + 1` and so on."""
    rng, sizes, feeds = np.random.default_rng(seed), {}, {}
    stored = {tensor.name for tensor in model.graph.initializer}
    for value in model.graph.input:
        if value.name in stored:
            continue
        tensor = value.type.tensor_type
        shape = [
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else sizes.setdefault(dim.dim_param, first_dim + len(sizes))
            for dim in tensor.shape.dim
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = rng.normal(0, 2, shape) if dtype.kind == "f" else rng.integers(0, 2, shape)
        feeds[value.name] = np.asarray(values, dtype)
    return feeds


def assert_close(actual, expected, rtol=1e-4, atol=1e-5):
    """Compares outputs, which may be sequences. Matching NaNs are equal."""
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, rtol, atol)
    elif getattr(expected, "dtype", np.dtype(object)).kind == "f":
        np.testing.assert_allclose(actual, expected, rtol, atol, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def assert_same_outputs(before, after):
    """The outputs are declared as they were, except that a dim may have become a number."""
    for old, new in zip(before.graph.output, after.graph.output, strict=True):
        expected = onnx.ValueInfoProto.FromString(old.SerializeToString())
        shapes = expected.type.tensor_type.shape, new.type.tensor_type.shape
        for dim, now in zip(*(shape.dim for shape in shapes), strict=True):
            if now.HasField("dim_value") and (dim.dim_value < 0 or not dim.HasField("dim_value")):
                dim.dim_value = now.dim_value
        assert new == expected


def assert_same_function(before, after, feeds=None, **tolerance):
    """Checks `after` and compares both models, on `feeds` or at two sizes of the dynamic dims.

    With ONNX Runtime's optimizations on, `after` must be right wherever `before` is.
    """
    onnx.checker.check_model(after, full_check=True)
    assert_same_outputs(before, after)
    original, optimized = session(before), session(after)
    for inputs in [feeds] if feeds is not None else [random_feeds(before, n) for n in (2, 5)]:
        expected = original.run(None, inputs)
        assert_close(optimized.run(None, inputs), expected, **tolerance)
        try:
            assert_close(session(before, optimizing=True).run(None, inputs), expected, **tolerance)
        except Exception:  # ONNX Runtime's exceptions share no narrower base.
            continue
        assert_close(session(after, optimizing=True).run(None, inputs), expected, **tolerance)


def optimized_ops(text, *options, opset=18, feeds=None, rules=None):
    """Optimizes a model given as text, checks that it computes the same, and counts its ops."""
    before = parse(text, opset)
    after = optimize(before, *options, rules=rules)
    assert_same_function(before, after, feeds)
    return ops(after)
