"""Models that others exported and published on the Hugging Face hub."""

import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download

FILES = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_quantized": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper_ljspeech": (
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    ),
}


def make(name: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download(*FILES[name]), path)
