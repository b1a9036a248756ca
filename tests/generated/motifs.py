"""The graphs that the other tests optimize, collected as seeds for mutation.

Each rule has a test in which it fires, so a new rule reaches the generator with no work.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import pytest

import harness
from generated.running import copy

SOURCES = ["optimizer/rules", "hazards"]
LARGEST = 20_000
FED_TYPES = set(range(1, 14)) - {onnx.TensorProto.STRING}


def collect(sources=SOURCES):
    """The serialized models that the tests start from."""
    tests = harness.ROOT / "tests"
    with tempfile.NamedTemporaryFile() as file:
        command = [sys.executable, "-m", __name__, file.name, *(tests / s for s in sources)]
        environment = os.environ | {"PYTHONPATH": str(tests)}
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        return pickle.load(file)


def as_motif(model):
    """Its bytes, or None if the generator cannot feed it."""
    types = [value.type.tensor_type.elem_type for value in model.graph.input]
    if model.ByteSize() > LARGEST or model.ir_version < 4 or not set(types) <= FED_TYPES:
        return None
    # Of several imports of the standard ops, ONNX Runtime takes the last, not the highest.
    if [opset.domain for opset in model.opset_import if opset.domain in ("", "ai.onnx")] != [""]:
        return None
    model = copy(model)
    model.graph.ClearField("value_info")
    return model.SerializeToString()


def from_test_data(folder):
    """ONNX's node tests. Their axes and shapes become constants, as random ones would not run."""
    for path in sorted(folder.glob("**/node/*/model.onnx")):
        model = onnx.load(path)
        for place, value in reversed(list(enumerate(model.graph.input))):
            if value.type.tensor_type.elem_type == onnx.TensorProto.INT64:
                tensor = onnx.load_tensor(path.parent / f"test_data_set_0/input_{place}.pb")
                tensor.name = value.name
                model.graph.initializer.append(tensor)
                del model.graph.input[place]
        if motif := as_motif(model):
            yield motif


def record(path, folders):
    """Runs each test up to its first call of the optimizer."""
    found = {}

    def note(model, *options, rules=None):
        if motif := as_motif(model):
            found[motif] = None
        pytest.skip()

    harness.optimize = note
    harness.regraft = lambda *arguments, **options: pytest.skip()
    pytest.main(["-q", "--tb=no", "-p", "no:cacheprovider", *folders])
    Path(path).write_bytes(pickle.dumps(list(found)))


if __name__ == "__main__":
    record(sys.argv[1], sys.argv[2:])
