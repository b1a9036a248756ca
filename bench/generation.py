"""Checks that SmolLM2 generates the same 100 tokens once its attention is fused.

usage: python -m bench.generation FOLDER
"""

import sys
import tempfile
from pathlib import Path

from transformers import AutoTokenizer

from bench.models.catalog import provide
from bench.models.families import SMOLLM2
from tests.decoder import generate
from tests.harness import regraft, session

STORY = "The lighthouse keeper counted the ships each night and wrote their names in a book. "
PROMPTS = {
    "alone": ["The history of the printing press begins"],
    "in a left-padded batch": ["Rain forms when", "To bake a loaf of bread, you first need to"],
    "after a long prompt": [STORY * 25 + "One night,"],
}
OPTIONS = ["--opset 23", "--runtime onnxruntime", "--runtime onnxruntime --opset 23"]


def tokens_of(path: Path) -> dict[str, list[list[int]]]:
    tokenizer = AutoTokenizer.from_pretrained(SMOLLM2, padding_side="left")
    runner = session(path, optimizing=True)
    batches = {
        name: tokenizer(texts, padding=True, return_tensors="np") for name, texts in PROMPTS.items()
    }
    return {
        name: generate(runner, batch["input_ids"], batch["attention_mask"], 100)[0].tolist()
        for name, batch in batches.items()
    }


def main(folder: Path) -> bool:
    source = provide("smollm2", folder)
    expected, all_same = tokens_of(source), True
    for options in OPTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            regraft("optimize", source, Path(scratch) / "fused.onnx", *options.split())
            for name, tokens in tokens_of(Path(scratch) / "fused.onnx").items():
                print(f"{options}, {name}: {'same' if tokens == expected[name] else 'different'}")
                all_same &= tokens == expected[name]
    return all_same


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(not main(Path(sys.argv[1])))
