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

# FAMILY_ATTENTION[_cache].EXPORTER: see families.py.
FAMILIES = """
    mistral_sdpa_cache.dynamo mistral_eager_cache.script mistral_sdpa.script
    gemma2_eager_cache.dynamo gemma2_eager.script
    neox_sdpa_cache.script neox_eager.dynamo gptj_eager_cache.dynamo gptj_eager.script
    falcon_sdpa_cache.script falcon_eager.script bloom_eager_cache.script bloom_eager.dynamo
    qwen3_eager_cache.dynamo qwen3_sdpa.script gpt2_eager_cache.script gpt2_sdpa_cache.script
    bart_eager.script bart_sdpa.script clip_eager.script
    phi_sdpa_cache.dynamo phi_eager.script phi3_eager_cache.script phi3_sdpa.dynamo
    olmo2_sdpa_cache.script olmo2_eager.script stablelm_eager_cache.script stablelm_sdpa.script
    opt_sdpa_cache.script opt_eager.dynamo cohere_sdpa_cache.dynamo
    glm_eager_cache.dynamo bigcode_sdpa_cache.script bigcode_eager.script
    gemma3_sdpa_cache.script gemma3_eager.script granite_eager_cache.script granite_sdpa.script
    mpt_eager_cache.script mpt_eager.script codegen_eager_cache.script codegen_eager.script
    neo_eager_cache.script neo_eager.script modernbert_sdpa.script modernbert_eager.dynamo
    mpnet_eager.script deberta_eager.script dinov2_sdpa.script
""".split()  # noqa: SIM905
DECODERS = ["qwen2_sdpa_wide.dynamo", "granite_eager_wide.script", "qwen3_sdpa_wide.script"]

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
    "families": ["smollm2", "distilgpt2", *DECODERS, *FAMILIES],
    "jax_blocks": [
        "flax_encoder.jax",
        "flax_causal.jax",
        "grouped_cache.jax",
        "grouped_einsum.jax",
        "equinox_rotary.jax",
    ],
    "packaged": ["magika", "silero_vad"],
    "classical": [f"{n}.sklearn" for n in ("isolation_forest", "perceptron", "kmeans", "mixture")],
    "wide": ["shaped_7b", "head_after_gain", "head_scaled", "head_sliced"],
    "scaled": ["deep_10k", "deep_30k", "deep_100k", "deep_1m", "heavy_2.7gb"],
}
GROUPS = MAKERS | {
    "transformers": TRANSFORMERS,
    "attention": [*FAMILIES, *MAKERS["jax_blocks"]],
    "other_exporters": [*MAKERS["packaged"], *MAKERS["classical"], "flax_encoder.jax"],
    "decoders": ["smollm2", *DECODERS],
}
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
