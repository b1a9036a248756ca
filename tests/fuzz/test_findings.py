"""Each input with which a fuzzer once broke Regraft."""

import subprocess
from pathlib import Path

import pytest

from harness import BUILD

FINDINGS = sorted((Path(__file__).parent / "findings").iterdir())


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.name)
def test_finding(path):
    command = [BUILD / "tests" / "fuzz" / "replay", path]
    done = subprocess.run(command, capture_output=True, check=False, timeout=60)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
