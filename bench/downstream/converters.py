"""ONNX Runtime's tools that take a model further, each from file to file with its defaults."""

import logging
from collections.abc import Callable
from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer

from bench.downstream.runtimes import Feed

Converter = Callable[[Path, Path, Feed], None]

logging.disable(logging.WARNING)  # They report on every node.


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feed: Feed) -> None:
        self.feeds = iter([feed])

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def dynamic_int8(source: Path, target: Path, _: Feed) -> None:
    quantization.quantize_dynamic(source, target)


def blocks_of_int4(source: Path, target: Path, _: Feed) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def static_qdq(source: Path, target: Path, feed: Feed) -> None:
    """Of the layers only. By default it also quantizes attention's mask, which ruins any model."""
    layers = ["Conv", "ConvTranspose", "Gemm", "MatMul"]
    quantization.quantize_static(source, target, Calibration(feed), op_types_to_quantize=layers)


def to_float16(source: Path, target: Path, _: Feed) -> None:
    onnx.save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def fuse_transformer(source: Path, target: Path) -> None:
    optimizer.optimize_model(str(source)).save_model_to_file(str(target))


CONVERTERS: dict[str, Converter] = {
    "dynamic": dynamic_int8,
    "int4": blocks_of_int4,
    "static": static_qdq,
    "float16": to_float16,
}
