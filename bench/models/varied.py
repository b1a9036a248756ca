"""Small models of the kinds that the corpus lacks."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers as hf
from onnxruntime import quantization
from torch import Tensor, nn
from torch._higher_order_ops import scan
from torch.nn import functional

from bench.models.corpus import llama
from bench.models.export import Positional, Spec, cached, export, first_output, text, vision

SMALL: dict[str, Any] = {
    "num_hidden_layers": 4,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 4,
}


def qwen_cache() -> Spec:
    config = hf.Qwen2Config(**SMALL, num_key_value_heads=2, vocab_size=512)
    return cached(hf.Qwen2ForCausalLM(config))


def distilbert_fp16() -> Spec:
    config = hf.DistilBertConfig(vocab_size=512, dim=64, hidden_dim=128, n_heads=4)
    return text(hf.DistilBertModel(config).half())


def whisper() -> Spec:
    config = hf.WhisperConfig(d_model=96, encoder_ffn_dim=192, decoder_ffn_dim=192, use_cache=False)
    config.max_source_positions = 100
    inputs = {
        "input_features": torch.randn(2, 80, 200),
        "decoder_input_ids": torch.randint(100, (2, 9)),
        "decoder_attention_mask": torch.tensor([[1] * 9, [1] * 7 + [0] * 2]),
    }
    axes = {name: {0: "batch", 1: "target"} for name in inputs} | {"input_features": {0: "batch"}}
    return first_output(hf.WhisperForConditionalGeneration(config), inputs, axes)


def wav2vec2() -> Spec:
    model = hf.Wav2Vec2ForCTC(hf.Wav2Vec2Config(**SMALL, conv_dim=(32,) * 7))
    axes = {"input_values": {0: "batch", 1: "samples"}}
    return first_output(model, {"input_values": torch.randn(2, 4000)}, axes)


def yolos() -> Spec:
    """A detector whose position embeddings are resized to the image."""
    model = hf.YolosForObjectDetection(hf.YolosConfig(**SMALL, image_size=[128, 160]))
    inputs = {"pixels": torch.randn(2, 3, 96, 128)}
    axes = {"pixels": {0: "batch", 2: "height", 3: "width"}}
    return Spec(Positional(model, lambda x: model(x)[:2]), inputs, axes, ["logits", "boxes"])


class UNet(nn.Module):
    """One level of a U-Net, around the levels below it."""

    def __init__(self, inputs: int, width: int, levels: int) -> None:
        super().__init__()
        self.down = nn.Sequential(
            nn.ZeroPad2d(1), nn.Conv2d(inputs, width, 3), nn.BatchNorm2d(width), nn.Mish()
        )
        self.inner = (
            UNet(width, 2 * width, levels - 1) if levels else nn.Conv2d(width, 2 * width, 1)
        )
        self.up = nn.Sequential(
            nn.ConvTranspose2d(2 * width, width, 2, 2, groups=2), nn.BatchNorm2d(width), nn.ReLU6()
        )
        self.join = nn.Sequential(
            nn.Conv2d(2 * width, width, 3, padding=1), nn.GroupNorm(4, width), nn.SiLU()
        )

    def forward(self, pixels: Tensor) -> Any:
        skip = self.down(pixels)
        low = self.up(self.inner(functional.max_pool2d(skip, 2)))
        low = functional.interpolate(low, size=skip.shape[2:], mode="bilinear")
        return self.join(torch.cat([skip, low], 1))


def unet() -> Spec:
    axes = {"pixels": {0: "batch", 2: "height", 3: "width"}}
    return replace(vision(UNet(3, 8, levels=3)), axes=axes)


class Adaptive(nn.Module):
    """Blocks that the data switches on and off, then a recurrence: If nodes and a Scan."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.cell = nn.Embedding(100, 32), nn.Linear(64, 32)
        self.norms = nn.ModuleList(nn.LayerNorm(32) for _ in range(3))
        self.mixers = nn.ModuleList(nn.Linear(32, 96) for _ in range(3))
        self.bypasses = nn.ModuleList(nn.Linear(32, 32) for _ in range(3))

    def block(self, layer: int, hidden: Tensor) -> Any:
        def attend(x: Tensor) -> Any:
            heads = self.mixers[layer](self.norms[layer](x)).unflatten(2, (3, 4, 8))
            query, key, value = heads.permute(2, 0, 3, 1, 4).unbind()
            context = torch.softmax(query @ key.transpose(2, 3) / 8**0.5, -1) @ value
            return x + context.transpose(1, 2).flatten(2)

        def bypass(x: Tensor) -> Any:
            return x + functional.gelu(self.bypasses[layer](x))

        return torch.cond(hidden[0, 0, layer] > 0, attend, bypass, (hidden,))

    def forward(self, tokens: Tensor) -> Any:
        def step(state: Tensor, token: Tensor) -> tuple[Tensor, Tensor]:
            state = torch.tanh(self.cell(torch.cat([state, token], 1)))
            return state, state.clone()

        hidden = self.embed(tokens)
        for layer in range(3):
            hidden = self.block(layer, hidden)
        return scan(step, hidden.mean(1), hidden.transpose(0, 1))[1].transpose(0, 1)


def control_flow() -> Spec:
    inputs = {"tokens": torch.randint(100, (2, 6))}
    return Spec(Adaptive().requires_grad_(False), inputs, {"tokens": {0: "batch", 1: "sequence"}})


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        images = np.random.default_rng(0).normal(size=(2, 2, 3, 224, 224)).astype(np.float32)
        self.feeds = ({"pixels": batch} for batch in images)

    def get_next(self) -> dict[str, Any] | None:
        return next(self.feeds, None)


class Recurrent(nn.Module):
    """Exporters reorder the gates of every weight."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(2000, 256)
        self.layers = nn.LSTM(256, 512, 2, batch_first=True, bidirectional=True)

    def forward(self, tokens: Tensor) -> Any:
        return self.layers(self.embed(tokens))[0]


def lstm() -> Spec:
    inputs = {"tokens": torch.randint(100, (2, 6))}
    return Spec(Recurrent(), inputs, {"tokens": {0: "batch", 1: "sequence"}})


ARCHITECTURES: dict[str, Callable[[], Spec]] = {
    "qwen_cache": qwen_cache,
    "distilbert_fp16": distilbert_fp16,
    "convnext": lambda: vision(timm.create_model("convnextv2_atto")),
    "whisper": whisper,
    "mobilenet_qdq": lambda: vision(timm.create_model("mobilenetv3_small_100")),
    "control_flow": control_flow,
    "bit": lambda: vision(timm.create_model("resnetv2_50x1_bit")),
    "lstm": lstm,
    "unet": unet,
    "wav2vec2": wav2vec2,
    "yolos": yolos,
    "llama_opset23": lambda: replace(llama(layers=4, width=64, heads=4, vocabulary=512), opset=23),
}


def make(name: str, path: Path) -> None:
    architecture, exporter = name.split(".")
    export(ARCHITECTURES[architecture], exporter, path)
    if architecture.endswith("_qdq"):
        quantization.quantize_static(path, path, Calibration())
