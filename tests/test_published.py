"""Models that others exported, downloaded by name from the Hugging Face hub."""

import pytest

from bench.judge import Judge, count_nodes
from bench.models import catalog
from harness import regraft


@pytest.mark.parametrize(("name", "most_nodes"), [("minilm", 323), ("minilm_quantized", 458)])
def test_a_published_model(name, most_nodes, tmp_path):
    """The bounds are what the best peer leaves."""
    original, optimized = catalog.provide(name, tmp_path), tmp_path / "optimized.onnx"
    regraft("optimize", original, optimized, "--verify")
    assert Judge(original).verdict(optimized) == "right"
    assert count_nodes(optimized) <= most_nodes
    assert optimized.stat().st_size < original.stat().st_size

    again = tmp_path / "again.onnx"
    for options in ["--threads", 1], ["--threads", 7, "--region-size", 5]:
        regraft("optimize", original, again, *options)
        assert again.read_bytes() == optimized.read_bytes()
    regraft("optimize", optimized, again)
    assert again.read_bytes() == optimized.read_bytes()
