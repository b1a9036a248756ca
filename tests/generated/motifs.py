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

SOURCES = ["optimizer/rules", "hazards"]
LARGEST = 20_000


def collect(sources=SOURCES):
    """The serialized models that the tests start from."""
    tests = harness.ROOT / "tests"
    with tempfile.NamedTemporaryFile() as file:
        command = [sys.executable, "-m", __name__, file.name, *(tests / s for s in sources)]
        environment = os.environ | {"PYTHONPATH": str(tests)}
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        return pickle.load(file)


def record(path, folders):
    """Runs each test up to its first call of the optimizer."""
    found = {}

    def note(model, *options, rules=None):
        is_plain = all(value.type.HasField("tensor_type") for value in model.graph.input)
        if is_plain and model.ByteSize() < LARGEST and model.ir_version >= 4:
            model = onnx.ModelProto.FromString(model.SerializeToString())
            model.graph.ClearField("value_info")
            found[model.SerializeToString()] = None
        pytest.skip()

    harness.optimize = note
    harness.regraft = lambda *arguments, **options: pytest.skip()
    pytest.main(["-q", "--tb=no", "-p", "no:cacheprovider", *folders])
    Path(path).write_bytes(pickle.dumps(list(found)))


if __name__ == "__main__":
    record(sys.argv[1], sys.argv[2:])
