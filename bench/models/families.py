"""Two layers of many transformer families, and one pretrained decoder.

A name is FAMILY_ATTENTION[_FORM].EXPORTER. ATTENTION is `eager` or `sdpa`. The form `cache` takes
and returns a key-value cache, and `wide` does so with heads of a real size, for timing.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers as hf

from bench.models.export import Spec, cached, export, first_output, text

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}
WIDE = {"hidden_size": 512, "intermediate_size": 1024, "num_attention_heads": 8}
GROUPED = {"num_key_value_heads": 2}
WINDOW = GROUPED | {"sliding_window": 8}
IMAGES = {"image_size": 32, "patch_size": 8}

# Each family's name in transformers, and what it needs beyond the sizes.
DECODERS: dict[str, tuple[str, dict[str, Any]]] = {
    "bigcode": ("gpt_bigcode", {}),
    "bloom": ("bloom", {}),
    "codegen": ("codegen", {"rotary_dim": 8}),
    "cohere": ("cohere", GROUPED),
    "falcon": ("falcon", {}),
    "gemma2": ("gemma2", WINDOW | {"head_dim": 16, "attn_logit_softcapping": 0.5}),
    "gemma3": ("gemma3_text", WINDOW | {"head_dim": 16}),
    "glm": ("glm", GROUPED | {"head_dim": 16}),
    "gpt2": ("gpt2", {}),
    "gptj": ("gptj", {"rotary_dim": 8}),
    "granite": ("granite", GROUPED | {"attention_multiplier": 0.2}),
    "mistral": ("mistral", WINDOW),
    "mpt": ("mpt", {}),
    "neo": ("gpt_neo", {"attention_types": [[["global", "local"], 1]], "window_size": 8}),
    "neox": ("gpt_neox", {}),
    "olmo2": ("olmo2", GROUPED),
    "opt": ("opt", {"ffn_dim": 128, "word_embed_proj_dim": 64}),
    "phi": ("phi", {}),
    "phi3": ("phi3", GROUPED),
    "qwen2": ("qwen2", GROUPED),
    "qwen3": ("qwen3", GROUPED | {"head_dim": 64}),
    "stablelm": ("stablelm", GROUPED),
}
ENCODERS: dict[str, tuple[str, dict[str, Any]]] = {
    "bart": ("bart", {"decoder_layers": 2, "decoder_attention_heads": 4, "use_cache": False}),
    "clip": ("clip_text_model", {}),
    "deberta": ("deberta-v2", {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}),
    "dinov2": ("dinov2", IMAGES),
    "modernbert": ("modernbert", {"local_attention": 8}),
    "mpnet": ("mpnet", {}),
}


def build(family: str, attention: str, form: str = "") -> Spec:
    kind, own = (DECODERS | ENCODERS)[family]
    settings = (WIDE if form == "wide" else TINY) | own
    settings |= {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    config = hf.AutoConfig.for_model(kind, num_hidden_layers=2, vocab_size=512, **settings)
    if form != "wide":  # The usual small weights make every key get about the same attention.
        config.initializer_range = config.init_std = 0.1
    maker = hf.AutoModelForCausalLM if family in DECODERS else hf.AutoModel
    model = maker.from_config(config, attn_implementation=attention)
    if form:
        return cached(model)
    model.config.use_cache = False
    if "image_size" in own:
        pixels = {"pixel_values": torch.randn(2, 3, 32, 32)}
        return first_output(model, pixels, {"pixel_values": {0: "batch"}})
    return text(model, decoder=config.is_encoder_decoder)


def smollm2() -> Spec:
    model = hf.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    return replace(cached(model), pretrained=True)


def distilgpt2() -> Spec:
    model = hf.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", dtype=torch.float32)
    return replace(cached(model), pretrained=True)


def make(name: str, path: Path) -> None:
    if name == "smollm2":
        export(smollm2, "dynamo", path)
    elif name == "distilgpt2":
        export(distilgpt2, "script", path)
    else:
        architecture, exporter = name.split(".")
        export(lambda: build(*architecture.split("_")), exporter, path)
