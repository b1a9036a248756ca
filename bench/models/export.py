"""Exports a PyTorch module, with seeded random weights, to unoptimized ONNX."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from torch import Tensor, nn

# "script" is the TorchScript exporter, "dynamo" the one built on torch.export.
OPSETS = {"script": 17, "dynamo": 18}


@dataclass
class Spec:
    """A module, its example inputs and the names of their dynamic axes."""

    module: nn.Module
    inputs: dict[str, Tensor]
    axes: dict[str, dict[int, str]]
    outputs: list[str] = field(default_factory=lambda: ["output"])
    opset: int | None = None
    pretrained: bool = False


class Positional(nn.Module):
    """Gives a model's call the positional inputs that the exporters want."""

    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Tensor) -> Any:
        return self.call(*inputs)


def first_output(
    model: nn.Module, inputs: dict[str, Tensor], axes: dict[str, dict[int, str]]
) -> Spec:
    """A transformers model, called with named inputs, of which only the main output is kept."""

    def call(*values: Tensor) -> Any:
        return model(**dict(zip(inputs, values, strict=True)))[0]

    return Spec(Positional(model, call), inputs, axes)


def vision(model: nn.Module) -> Spec:
    return Spec(model, {"pixels": torch.randn(2, 3, 224, 224)}, {"pixels": {0: "batch"}})


def text(model: nn.Module, decoder: bool = False) -> Spec:
    mask = torch.ones(2, 16, dtype=torch.int64)
    mask[1, -3:] = 0  # Padding keeps the masking path in the traced graph.
    inputs = {"input_ids": torch.randint(100, (2, 16)), "attention_mask": mask}
    axes = {name: {0: "batch", 1: "sequence"} for name in inputs}
    if decoder:
        inputs["decoder_input_ids"] = torch.randint(100, (2, 9))
        axes["decoder_input_ids"] = {0: "batch", 1: "target"}
    return first_output(model, inputs, axes)


def cached(model: Any) -> Spec:
    """A decoder that takes its key-value cache and returns it, extended."""
    with torch.no_grad():
        layers = model.eval()(torch.randint(100, (2, 6)), use_cache=True).past_key_values.layers
    parts = [f"{layer}.{part}" for layer in range(len(layers)) for part in ("key", "value")]

    def call(tokens: Tensor, mask: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = hf.DynamicCache()
        for layer in range(len(layers)):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(input_ids=tokens, attention_mask=mask, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    mask = torch.ones(2, 11, dtype=torch.int64)
    mask[1, :2] = 0
    inputs = {"input_ids": torch.randint(100, (2, 5)), "attention_mask": mask}
    pasts = [part for layer in layers for part in (layer.keys, layer.values)]
    for part, past in zip(parts, pasts, strict=True):
        inputs[f"past.{part}"] = torch.randn(2, past.shape[1], 6, past.shape[3])
    axes = {name: {0: "batch", 2: "past"} for name in inputs}
    axes["input_ids"] = {0: "batch", 1: "sequence"}
    axes["attention_mask"] = {0: "batch", 1: "total"}
    return Spec(Positional(model, call), inputs, axes, ["logits", *(f"present.{p}" for p in parts)])


def randomize(module: nn.Module) -> None:
    """Replaces constant-initialized tensors, so that no two weights are equal."""
    with torch.no_grad():
        for name, tensor in module.named_parameters():
            if tensor.dim() == 1 and name.endswith("weight"):
                tensor.uniform_(0.5, 1.5)
            elif name.endswith("bias") or tensor.min() == tensor.max():
                tensor.normal_(0.0, 0.02)
        norms = [part for part in module.modules() if isinstance(part, nn.BatchNorm2d)]
        for norm in norms:
            norm.momentum = 1.0
        if norms:  # Statistics of a random batch keep activations at a realistic scale.
            module.train()(torch.randn(4, 3, 224, 224))


def export(build: Callable[[], Spec], exporter: str, path: Path | None) -> Any:
    """Returns what the exporter does. Only "dynamo" can do without a path."""
    torch.manual_seed(0)
    torch.set_num_threads(1)  # Fixes the summation order of the BatchNorm statistics.
    spec = build()
    if not spec.pretrained:
        randomize(spec.module)
    options: dict[str, Any]
    if exporter == "script":
        # Constant folding would also fold BatchNorm into Conv.
        options = {"dynamo": False, "do_constant_folding": False, "dynamic_axes": spec.axes}
    else:
        shapes = tuple(spec.axes[name] for name in spec.inputs)
        options = {"dynamo": True, "optimize": False, "external_data": False, "verbose": False}
        options["dynamic_shapes"] = (shapes,) if isinstance(spec.module, Positional) else shapes
    return torch.onnx.export(
        spec.module.eval(),
        tuple(spec.inputs.values()),
        path and str(path),
        input_names=list(spec.inputs),
        output_names=spec.outputs,
        opset_version=spec.opset or OPSETS[exporter],
        **options,
    )
