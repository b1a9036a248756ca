"""Runs one peer from file to file, and prints the seconds that it took after its imports.

usage: python -m bench.peers PEER IN OUT

Each peer runs with its defaults, through the fastest file-to-file call that it offers.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

Optimizer = Callable[[Path, Path], object]


def weights_file(model: Path) -> Path:
    return model.with_name(model.name + ".data")


def import_onnxsim() -> Optimizer:
    import onnxsim

    return lambda source, target: onnxsim.simplify(str(source), output_path=str(target))


def import_onnxslim() -> Optimizer:
    import onnxruntime  # noqa: F401 (onnxslim imports these two while it works)
    import onnxslim
    import onnxslim.core

    return lambda source, target: onnxslim.slim(str(source), str(target))


def import_onnxscript() -> Optimizer:
    import onnx_ir
    import onnxscript.optimizer

    def optimize(source: Path, target: Path) -> None:
        model = onnx_ir.load(source)
        onnxscript.optimizer.optimize_ir(model)
        external = weights_file(target).name if weights_file(source).exists() else None
        onnx_ir.save(model, target, external_data=external)

    return optimize


def import_onnxruntime() -> Optimizer:
    import onnxruntime as ort

    def optimize(source: Path, target: Path) -> None:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(target)
        options.add_session_config_entry("session.disable_prepacking", "1")
        if weights_file(source).exists():
            options.add_session_config_entry(
                "session.optimized_model_external_initializers_file_name", weights_file(target).name
            )
        ort.InferenceSession(source, options)

    return optimize


def import_optimize_for_ort() -> Optimizer:
    import onnx_ir
    from onnxscript.rewriter.ort_fusions import optimize_for_ort

    def optimize(source: Path, target: Path) -> None:
        model = onnx_ir.load(source)
        optimize_for_ort(model)
        onnx_ir.save(model, target)

    return optimize


def import_ort_transformers() -> Optimizer:
    """Its fusions depend on a type of model, which is told here by the name of an input."""
    from onnxruntime.transformers.optimizer import optimize_model

    def optimize(source: Path, target: Path) -> None:
        data = source.read_bytes()
        kind = "gpt2" if b"past.0.key" in data else "vit" if b"pixels" in data else "bert"
        optimize_model(str(source), kind).save_model_to_file(str(target))

    return optimize


def import_onnx() -> Optimizer:
    """No optimizer: the cost of loading and saving alone."""
    import onnx

    return lambda source, target: onnx.save(onnx.load(source), target)


IMPORTS = {
    "onnxsim": import_onnxsim,
    "onnxslim": import_onnxslim,
    "onnxscript": import_onnxscript,
    "onnxruntime": import_onnxruntime,
    "onnx": import_onnx,
}
PEERS = [name for name in IMPORTS if name != "onnx"]

# These build ONNX Runtime's own ops, so only a profile is compared with them.
FUSERS = {"optimize_for_ort": import_optimize_for_ort, "ort_transformers": import_ort_transformers}

if __name__ == "__main__":
    optimizer = (IMPORTS | FUSERS)[sys.argv[1]]()
    start = time.perf_counter()
    optimizer(Path(sys.argv[2]), Path(sys.argv[3]))
    print(f"\n{time.perf_counter() - start}")
