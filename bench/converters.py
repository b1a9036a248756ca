"""Runs one of ONNX Runtime's converters, and prints the seconds that it took after its imports.

usage: python -m bench.converters float16|int8|int4|int4-asymmetric IN OUT
"""

import logging
import sys
import time
from pathlib import Path

import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16

from bench.peers import weights_file


def convert(kind: str, source: Path, target: Path) -> None:
    if kind == "float16":
        model = convert_float_to_float16(str(source), keep_io_types=True)
    else:
        quantizer = MatMulNBitsQuantizer(
            onnx.load(source),
            bits=8 if kind == "int8" else 4,
            block_size=32,
            is_symmetric=kind != "int4-asymmetric",
            accuracy_level=4,
        )
        quantizer.process()
        model = quantizer.model.model
    is_external = weights_file(source).exists()
    onnx.save(model, target, save_as_external_data=is_external, location=weights_file(target).name)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    start = time.perf_counter()
    convert(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
    print(f"\n{time.perf_counter() - start}")
