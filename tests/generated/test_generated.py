"""A quick slice of the random graphs."""

import zlib

import onnx
import pytest

from generated import motifs
from generated.campaign import run_campaign
from generated.generator import generate
from generated.running import opset_of, prefixed
from harness import parse, regraft


def test_random_graphs():
    some = [motif for motif in motifs.collect() if zlib.crc32(motif) % 5 == 0]
    outcome = run_campaign(range(2 * len(some)), some)
    assert not outcome.faults, "\n\n".join(
        f"{seed}: {text}" for seed, text in outcome.faults.items()
    )
    assert outcome.checked > 250
    assert len(outcome.fired) > 30


def test_a_seed_gives_one_graph():
    assert generate(7, []) == generate(7, []) != generate(9, [])


@pytest.fixture(scope="module")
def large_model(tmp_path_factory):
    """Random graphs side by side, each several times, so that there is much to merge."""
    parts = [generate(seed, []) for seed in range(1, 400, 2)]
    whole = parse("g () => () {}")
    for number, part in enumerate(p for p in parts * 6 if opset_of(p) == 18 and not p.functions):
        whole.graph.MergeFrom(prefixed(part.graph, f"{number}/"))
    path = tmp_path_factory.mktemp("large") / "in.onnx"
    onnx.save(whole, path)
    return path


@pytest.mark.parametrize("suffix", [".onnx", ".msgpack"])
def test_the_same_bytes_on_any_threads_and_regions(large_model, suffix, tmp_path):
    results = set()
    for threads in 1, 2, 7:
        for region_size in 1, 5, 64, 10**6:
            out = tmp_path / f"out{suffix}"
            options = ["--threads", threads, "--region-size", region_size, "--verify"]
            regraft("optimize", large_model, out, *options)
            results.add(out.read_bytes())
    regraft("optimize", out, out)
    assert results == {out.read_bytes()}
