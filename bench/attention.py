"""Counts the attention blocks and rotations that are fused, and runs each result in ONNX Runtime
beside its original, with padding on either side, rows masked whole and an empty cache.

usage: python -m bench.attention FOLDER NAME_PATTERN_OR_GROUP... [-- OPTION...]

The options go to `regraft optimize`, and are DEFAULT_OPTIONS unless given.
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnx

from bench.judge import Array, Judge, is_close, sample_input, structure
from bench.models.catalog import provide, select
from tests.harness import regraft, session

# Sequences, new tokens, past tokens, and the tokens that each sequence masks.
CASES = [
    (1, 7, 0, [slice(0)]),
    (3, 12, 0, [slice(0), slice(5), slice(-3, None)]),
    (3, 5, 6, [slice(8), slice(None), slice(-2, None)]),
    (2, 1, 11, [slice(0), slice(4)]),
]

DEFAULT_OPTIONS = ["--opset", "23"]


def feed_for(model: onnx.ModelProto, batch: int, length: int, past: int) -> dict[str, Array]:
    """Inputs without padding."""
    has_cache = any(value.name.startswith("past") for value in model.graph.input)
    sizes = {"batch": batch, "past": past, "total": length + past * has_cache}
    sizes |= {"sequence": length, "target": length + 1}
    feed = {}
    for value in model.graph.input:
        sized = onnx.ValueInfoProto.FromString(value.SerializeToString())
        for dim in sized.type.tensor_type.shape.dim:
            for word in (word for word in sizes if word in dim.dim_param):
                dim.dim_value = sizes[word]
        feed[value.name] = sample_input(sized, batch % 2)
        if value.name.endswith("attention_mask"):
            feed[value.name][:] = 1
    return feed


def feeds(model: onnx.ModelProto) -> Iterator[dict[str, Array]]:
    for batch, length, past, masked in CASES:
        feed = feed_for(model, batch, length, past)
        for name in (name for name in feed if name.endswith("attention_mask")):
            for row, tokens in zip(feed[name], masked, strict=True):
                row[tokens] = 0
        yield feed


def verdict(original: Path, optimized: Path) -> str:
    model = structure(original)
    tolerance = Judge(original).tolerance
    onnx.checker.check_model(optimized)
    before, afters = session(original), [session(optimized), session(optimized, optimizing=True)]
    for case, feed in enumerate(feeds(model)):
        expected = before.run(None, feed)
        for after in afters:
            pairs = zip(after.run(None, feed), expected, strict=True)
            if not all(is_close(*pair, tolerance) for pair in pairs):
                return f"wrong in case {case}"
    return "right"


def main(folder: Path, names: list[str], options: list[str]) -> bool:
    print("| Model | Blocks fused | Rotations fused | Result |\n|---|---|---|---|")
    all_right = True
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            source, target = provide(name, folder), Path(scratch) / "fused.onnx"
            summary = regraft("optimize", source, target, *options).stdout
            blocks = re.search(r"(\d+ of \d+) attention", summary)
            rotations = re.search(r"(\d+) rotary", summary)
            result = verdict(source, target)
        counts = [found[1] if found else "0" for found in (blocks, rotations)]
        print(f"| {name} | {' | '.join(counts)} | {result} |", flush=True)
        all_right &= result == "right"
    return all_right


if __name__ == "__main__":
    words = sys.argv[1:] if "--" in sys.argv else [*sys.argv[1:], "--", *DEFAULT_OPTIONS]
    end = words.index("--")
    if end < 2:
        sys.exit(__doc__)
    sys.exit(not main(Path(words[0]), select(words[1:end]), words[end + 1 :]))
