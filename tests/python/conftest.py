"""Makes the package in the build folder importable, here and in child processes."""

import os
import sys
import tempfile

import pytest

from harness import BUILD

if any((BUILD / "python" / "regraft").glob("_native*.so")):
    sys.path.insert(0, str(BUILD / "python"))
    os.environ["PYTHONPATH"] = str(BUILD / "python")
else:  # built without -Dpython=true
    collect_ignore_glob = ["*.py"]


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path_factory, monkeypatch):
    """A failed check leaves its inputs there."""
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.getbasetemp()))
    monkeypatch.setattr(tempfile, "tempdir", None)
