"""Eight well-known architectures, built from their configs. Nothing is downloaded."""

from collections.abc import Callable
from pathlib import Path

import timm
import transformers as hf

from bench.models.export import Spec, export, text, vision


def llama(layers: int, width: int, heads: int, vocabulary: int) -> Spec:
    config = hf.LlamaConfig(
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=width * 11 // 4,
        num_attention_heads=heads,
        num_key_value_heads=heads // 2,
        vocab_size=vocabulary,
        use_cache=False,
    )
    return text(hf.LlamaForCausalLM(config))


def gpt2() -> Spec:
    """GPT-2 small with a reduced vocabulary, to limit the file size."""
    config = hf.GPT2Config(vocab_size=16384, bos_token_id=0, eos_token_id=0, use_cache=False)
    return text(hf.GPT2LMHeadModel(config))


def t5_small() -> Spec:
    """With eager attention, since torch.export fails on T5 with SDPA."""
    config = hf.T5Config(use_cache=False, attn_implementation="eager")
    return text(hf.T5ForConditionalGeneration(config), decoder=True)


ARCHITECTURES: dict[str, Callable[[], Spec]] = {
    "resnet50": lambda: vision(timm.create_model("resnet50")),
    "efficientnet_b0": lambda: vision(timm.create_model("efficientnet_b0")),
    "vit_small": lambda: vision(timm.create_model("vit_small_patch16_224")),
    "swin_tiny": lambda: vision(timm.create_model("swin_tiny_patch4_window7_224")),
    "bert_base": lambda: text(hf.BertModel(hf.BertConfig())),
    "gpt2": gpt2,
    "llama32": lambda: llama(layers=32, width=256, heads=8, vocabulary=4096),
    "t5_small": t5_small,
}


def make(name: str, path: Path) -> None:
    architecture, exporter = name.split(".")
    export(ARCHITECTURES[architecture], exporter, path)
