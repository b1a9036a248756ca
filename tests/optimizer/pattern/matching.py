"""Small models for the tests of the rule language, and what `regraft match` finds in them."""

import subprocess

import onnx

from harness import REGRAFT, parse

INPUTS = "float[2,3] p, float[2,3] q, float[N,3] d, int64[2,3] n, bool flag, float[1,2,4,4] image"
CONSTANTS = """
    float zero = {0}, float one = {1}, float almost = {1.000001}, int64 izero = {0},
    float[2,3] ones = {1, 1, 1, 1, 1, 1}, float[3] c = {1, 2, 3}, float[3] twin = {1, 2, 3},
    float16 tenth = {11878}, int64[1] axes = {1}, int64[2] target = {3, -1},
    float[2,2,1,1] w = {1, 2, 3, 4}, float[2] bias = {1, 2}
"""


def model_of(body, opset=18):
    """The nodes of `body` on a stock of inputs and constants. The last value is the output."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.acme" : 1]>'
    model = parse(f"{header} g ({INPUTS}) => () <{CONSTANTS}> {{ {body} }}")
    model.graph.output.add(name=model.graph.node[-1].output[0])
    return model


def run_match(folder, model, pattern, *options):
    path = folder / "model.onnx"
    onnx.save(model_of(model) if isinstance(model, str) else model, path)
    command = [REGRAFT, "match", *options, "--", path, pattern]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def matches(folder, model, pattern, *options):
    """The lines that `regraft match` prints."""
    done = run_match(folder, model, pattern, *options)
    assert done.returncode == (0 if done.stdout else 1), done.stderr
    return done.stdout.splitlines()


def roots(folder, model, pattern, *options):
    """The names of the values at which the pattern matches, in one string."""
    lines = matches(folder, model, pattern, *options)
    return " ".join(line.split()[0].rstrip(":") for line in lines)
