"""Models that ship inside Python packages, and so come from their makers' exporters."""

import shutil
from importlib.metadata import distribution
from pathlib import Path

FILES = {
    "magika": ("magika", "magika/models/standard_v3_3/model.onnx"),
    "silero_vad": ("silero-vad", "silero_vad/data/silero_vad.onnx"),
}


def make(name: str, path: Path) -> None:
    package, file = FILES[name]
    shutil.copyfile(str(distribution(package).locate_file(file)), path)
