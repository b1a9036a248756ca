"""Fixtures for the tests of every folder."""

import onnx
import pytest

from harness import EXAMPLE, parse


@pytest.fixture
def small(tmp_path):
    """The example model as small.onnx, alone in a folder."""
    path = tmp_path / "small.onnx"
    onnx.save(parse(EXAMPLE.read_text()), path)
    return path
