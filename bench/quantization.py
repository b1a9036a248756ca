"""Measures --quantize and the streaming of weights. Each part prints Markdown.

quality  the size, and the KL divergence from float on English, beside ONNX Runtime's quantizer
memory   the peak memory on models with huge weights, on 64 threads
time     heavy_2.7gb beside cp and ONNX Runtime's converters; tokens per second of SmolLM2

Models that FOLDER lacks are built first.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnxruntime as ort

from bench.judge import Array
from bench.models import catalog
from bench.peers import weights_file
from bench.process import Command, Cost, measure, run
from bench.report import markdown
from tests.harness import REGRAFT

LIMIT, MIB = 900, 1 << 20
TOKENIZERS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "distilgpt2": "distilbert/distilgpt2",
}
TEXTS, TOKENS = ["execmodel", "objects", "exceptions"], 256
STANDARD, PROFILE = ["--opset", "21"], ["--runtime", "onnxruntime"]
Rows = Iterator[list[str]]


def regraft(source: Path, target: Path, *options: str) -> Command:
    return [REGRAFT, source, target, "--quiet", *options]


def converter(kind: str, source: Path, target: Path) -> Command:
    return [sys.executable, "-m", "bench.converters", kind, source, target]


class Decoder:
    """A language model with a key-value cache, in ONNX Runtime on one thread."""

    def __init__(self, path: Path) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self.session = ort.InferenceSession(path, options)
        self.pasts = self.session.get_inputs()[2:]

    def step(self, tokens: list[int], cache: list[Array] | None = None) -> list[Array]:
        """The logits, and then the cache for the next step."""
        cache = cache or [np.zeros((1, p.shape[1], 0, p.shape[3]), np.float32) for p in self.pasts]
        mask = np.ones((1, cache[0].shape[2] + len(tokens)), np.int64)
        feed = {past.name: part for past, part in zip(self.pasts, cache, strict=True)}
        feed |= {"input_ids": np.array([tokens]), "attention_mask": mask}
        return list(self.session.run(None, feed))

    def log_probabilities(self, texts: list[list[int]]) -> Array:
        logits = np.concatenate([self.step(tokens)[0][0] for tokens in texts])
        logits -= logits.max(-1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(-1, keepdims=True)))

    def tokens_per_second(self) -> float:
        """By the median of 32 steps of one token, after a prompt of 64."""
        outputs, seconds = self.step(list(range(100, 164))), []
        for token in range(200, 232):
            start = time.perf_counter()
            outputs = self.step([token], outputs[1:])
            seconds.append(time.perf_counter() - start)
        return 1 / statistics.median(seconds)


def quality_rows(name: str, source: Path, scratch: Path) -> Rows:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(TOKENIZERS[name])
    texts = [tokenizer(topics[topic][:3000]).input_ids[:TOKENS] for topic in TEXTS]
    expected = Decoder(source).log_probabilities(texts)

    # ONNX Runtime's quantizer takes only a MatMul of an initializer, so it gets Regraft's result:
    # with the tied head left behind its Transpose, and with that folded, as most exports have it.
    tied, untied, out = scratch / "tied.onnx", scratch / "untied.onnx", scratch / "out.onnx"
    run(regraft(source, tied), LIMIT)
    run(regraft(source, untied, "--max-growth", "1GiB"), LIMIT)
    commands = {
        "Regraft, int8": regraft(source, out, "--quantize", "int8", *STANDARD),
        "Regraft, int4": regraft(source, out, "--quantize", "int4", *STANDARD),
        "Regraft, int4, blocks of 16": regraft(
            source, out, "--quantize", "int4", "--block-size", "16", *STANDARD
        ),
        "ONNX Runtime, int8": converter("int8", untied, out),
        "ONNX Runtime, int4": converter("int4", untied, out),
        "ONNX Runtime, int4 with zero points": converter("int4-asymmetric", untied, out),
        "ONNX Runtime, int4, float head": converter("int4", tied, out),
    }
    yield ["Float", f"{source.stat().st_size / MIB:.0f}", "0"]
    for label, command in commands.items():
        run(command, LIMIT)
        actual = Decoder(out).log_probabilities(texts)
        divergence = (np.exp(expected) * (expected - actual)).sum(-1).mean()
        yield [label, f"{out.stat().st_size / MIB:.0f}", f"{divergence:.4f}"]


def quality(folder: Path, scratch: Path, names: list[str]) -> None:
    for name in names or TOKENIZERS:
        rows = quality_rows(name, catalog.provide(name, folder), scratch)
        print(markdown([name, "MiB", "KL divergence"], rows), flush=True)


def cost_of(command: Command, out: Path) -> Cost:
    """The command writes into `out`, which is empty each time."""
    out.mkdir()
    try:
        return measure(command, LIMIT, out / "stdout")
    finally:
        shutil.rmtree(out)


def memory(folder: Path, scratch: Path, names: list[str]) -> None:
    def peak(source: Path, *options: str) -> str:
        options += ("--threads", "64", "--enable", "input_scale_into_matmul")
        command = regraft(source, scratch / "out/m.onnx", *options)
        return f"{cost_of(command, scratch / 'out').peak_mib:.0f}"

    def row(name: str) -> list[str]:
        source = catalog.provide(name, folder)
        int4 = peak(source, "--quantize", "int4", *STANDARD)
        return [name, peak(source, "--dtype", "float16"), int4]

    rows = map(row, names or ["heavy_2.7gb", *catalog.GROUPS["wide"]])
    print(markdown(["Peak MiB", "float16", "int4"], rows))


def conversion_rows(source: Path, out: Path) -> Rows:
    """Regraft and cp take turns five times. A converter runs once, and its imports are free."""
    target = out / "m.onnx"
    commands: dict[str, Command] = {
        "`cp`": ["cp", source, weights_file(source), out],
        "Regraft": regraft(source, target),
        "Regraft, float16": regraft(source, target, "--dtype", "float16"),
        "Regraft, int8": regraft(source, target, "--quantize", "int8", *STANDARD),
        "Regraft, int4": regraft(source, target, "--quantize", "int4", *STANDARD),
    }
    turns = [[cost_of(command, out) for command in commands.values()] for _ in range(5)]
    for label, costs in zip(commands, zip(*turns, strict=True), strict=True):
        seconds = statistics.median(cost.seconds for cost in costs)
        yield [label, f"{seconds:.2f}", f"{max(cost.peak_mib for cost in costs):.0f}"]

    folded = out.with_name("folded.onnx")  # the quantizer passes over weights behind a Transpose
    run(regraft(source, folded), LIMIT)
    for kind, given in ("float16", source), ("int4", folded):
        out.mkdir()
        cost = measure(converter(kind, given, target), LIMIT, out / "stdout")
        seconds = float((out / "stdout").read_text().split()[-1])
        shutil.rmtree(out)
        yield [f"ONNX Runtime, {kind}", f"{seconds:.2f}", f"{cost.peak_mib:.0f}"]


def decoding_rows(source: Path, target: Path) -> Rows:
    yield ["Float, as exported", f"{Decoder(source).tokens_per_second():.0f}"]
    for label, options in {
        "Float, optimized": STANDARD,
        "int8": ["--quantize", "int8", *STANDARD],
        "int4": ["--quantize", "int4", *STANDARD],
        "int8, `--runtime onnxruntime`": ["--quantize", "int8", *PROFILE],
        "int4, `--runtime onnxruntime`": ["--quantize", "int4", *PROFILE],
    }.items():
        run(regraft(source, target, *options), LIMIT)
        yield [label, f"{Decoder(target).tokens_per_second():.0f}"]


def timing(folder: Path, scratch: Path, names: list[str]) -> None:
    for name in names or ["heavy_2.7gb", "smollm2"]:
        source = catalog.provide(name, folder)
        if name in TOKENIZERS:
            table = markdown([name, "Tokens per second"], decoding_rows(source, scratch / "m.onnx"))
        else:
            rows = conversion_rows(source, scratch / "out")
            table = markdown([name, "Seconds", "Peak MiB"], rows)
        print(table, flush=True)


PARTS = {"quality": quality, "memory": memory, "time": timing}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.quantization",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("models", nargs="*", help="instead of the part's usual ones")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        PARTS[options.part](options.folder, Path(scratch), options.models)


if __name__ == "__main__":
    main()
