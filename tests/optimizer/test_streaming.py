"""No weight lies in memory whole, whatever is done to it and however many threads there are."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import harness

ROWS, COLUMNS = 40000, 2048  # 156 MiB of float16

# A direct child would inherit the peak of this process.
PEAK_OF_CHILD = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""

pytestmark = pytest.mark.skipif(
    "-fsanitize" in (harness.BUILD / "compile_commands.json").read_text(),
    reason="a sanitizer has memory of its own",
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("streaming")
    rows = np.random.default_rng(0).uniform(0.1, 1, (ROWS // 100, COLUMNS)).astype(np.float16)
    np.tile(rows, (100, 1)).tofile(path / "weights")
    yield path
    for file in path.iterdir():
        file.unlink()


@pytest.mark.parametrize(
    ("weight", "options"),
    [
        ("s = Mul(w, gain) t = Transpose(s)", ()),
        ("s = Slice(w, one, end, one) t = Transpose(s)", ("--dtype", "float32")),
        ("r = Reshape(w, pairs) s = Gather<axis = 1>(r, zero) t = Transpose(s)", ()),
        ("s = Transpose(w) t = Neg(s)", ("--quantize", "int4")),
        ("t = Transpose(w)", ("--quantize", "int8", "--runtime", "onnxruntime")),
    ],
)
def test_peak_memory(weight, options, folder):
    text = f"""g (float16[B,M,K] x) => (float16[B,M,N] y)
        <int64[1] one = {{1}}, int64[1] end = {{2000}}, int64 zero = {{0}},
         int64[3] pairs = {{-1, 2, {COLUMNS}}}> {{ {weight} y = MatMul(x, t) }}"""
    model = harness.parse(text, 21)
    for name, dims in {"w": [ROWS, COLUMNS], "gain": [COLUMNS]}.items():
        tensor = model.graph.initializer.add(name=name, dims=dims)
        tensor.data_type, tensor.data_location = tensor.FLOAT16, tensor.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
        tensor.external_data.add(key="length", value=str(2 * np.prod(dims)))
    onnx.save(model, folder / "in.onnx")
    command = [harness.REGRAFT, folder / "in.onnx", folder / "out.onnx", "--quiet", *options]
    kib = subprocess.check_output(
        [sys.executable, "-c", PEAK_OF_CHILD, *command, "--threads", "64"]
    )
    assert int(kib) < 128 << 10
    assert "Transpose" not in harness.ops(onnx.load(folder / "out.onnx", load_external_data=False))
