"""The benchmark's models by name, and who makes each.

usage: python -m bench.models.catalog FOLDER NAME_PATTERN_OR_GROUP...
"""

import fnmatch
import importlib
import shutil
import sys
import tempfile
from pathlib import Path


def both_exporters(*architectures: str) -> list[str]:
    return [f"{name}.{exporter}" for name in architectures for exporter in ("script", "dynamo")]


TRANSFORMERS = both_exporters("vit_small", "swin_tiny", "bert_base", "gpt2", "llama32", "t5_small")

# Each is made by `make(name, path)` in the module of that name, which is imported only then,
# since most need torch.
MAKERS = {
    "corpus": [*TRANSFORMERS, *both_exporters("resnet50", "efficientnet_b0")],
    "published": ["minilm", "minilm_quantized", "piper_ljspeech"],
    "varied": [
        *both_exporters("qwen_cache", "convnext", "whisper", "bit"),
        "distilbert_fp16.dynamo",
        "mobilenet_qdq.script",
        "control_flow.dynamo",
        "lstm.script",
        "unet.script",
        "wav2vec2.script",
        "yolos.script",
        "llama_opset23.dynamo",
    ],
    "scaled": ["deep_10k", "deep_30k", "deep_100k", "deep_1m", "heavy_2.7gb"],
}
GROUPS = MAKERS | {"transformers": TRANSFORMERS}
COMPARED = ["corpus", "published", "varied"]
MAKER_OF = {name: maker for maker, names in MAKERS.items() for name in names}


def select(words: list[str]) -> list[str]:
    """The models that some groups, names and shell patterns stand for."""
    names = []
    for word in words:
        found = GROUPS.get(word) or fnmatch.filter(MAKER_OF, word)
        if not found:
            sys.exit(f"No model matches {word}. There are: {', '.join([*GROUPS, *MAKER_OF])}")
        names += found
    return list(dict.fromkeys(names))


def provide(name: str, folder: Path) -> Path:
    """The model's file, which is made first if the folder lacks it."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        maker = importlib.import_module(f"bench.models.{MAKER_OF[name]}")
        # An interrupted export must not be taken for a model by the next run.
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            maker.make(name, Path(scratch) / path.name)
            for made in sorted(Path(scratch).iterdir(), reverse=True):
                shutil.move(made, folder / made.name)
    return path


if __name__ == "__main__":
    if not sys.argv[2:]:
        sys.exit(__doc__)
    for selected in select(sys.argv[2:]):
        print(provide(selected, Path(sys.argv[1])), flush=True)
