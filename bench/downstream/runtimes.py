"""ONNX Runtime and OpenVINO behind one interface: on one thread, with their optimizations on."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import onnxruntime as ort
import openvino

from bench.judge import Array, structure
from tests.harness import all_nodes

Feed = dict[str, Array]
PROFILED_RUNS = 5


class Runtime(Protocol):
    """An instance is a loaded model. It ignores inputs that a peer has dropped."""

    def __init__(self, path: Path) -> None: ...

    def run(self, feed: Feed) -> list[Array]: ...

    @classmethod
    def fused_ops(cls, path: Path) -> Counter[str]:
        """The ops of the runtime's final graph that each do the work of several."""

    @classmethod
    def profile(cls, path: Path, feed: Feed) -> list[tuple[str, float]]:
        """The op of each node that ran, and its least time in milliseconds."""


def fused_onnx_ops(path: Path) -> Counter[str]:
    standard = {"Attention", "Gelu", "HardSwish", "RotaryEmbedding"}
    return Counter(
        node.op_type
        for node in all_nodes(structure(path).graph)
        if node.op_type in standard
        or node.op_type.endswith(("LayerNormalization", "RMSNormalization"))
        or (node.domain.startswith("com.microsoft") and not node.op_type.startswith("Reorder"))
    )


class OnnxRuntime:
    def __init__(self, path: Path, **settings: object) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        for name, value in settings.items():
            setattr(options, name, value)
        self.session = ort.InferenceSession(path, options)
        self.inputs = [value.name for value in self.session.get_inputs()]

    def run(self, feed: Feed) -> list[Array]:
        return list(self.session.run(None, {name: feed[name] for name in self.inputs}))

    @classmethod
    def fused_ops(cls, path: Path) -> Counter[str]:
        with TemporaryDirectory() as scratch:
            saved = Path(scratch) / "optimized.onnx"
            cls(path, optimized_model_filepath=str(saved))
            return fused_onnx_ops(saved)

    @classmethod
    def profile(cls, path: Path, feed: Feed) -> list[tuple[str, float]]:
        with TemporaryDirectory() as scratch:
            loaded = cls(path, enable_profiling=True, profile_file_prefix=f"{scratch}/profile")
            for _ in range(PROFILED_RUNS):
                loaded.run(feed)
            events = json.loads(Path(loaded.session.end_profiling()).read_text())
        times = defaultdict(list)
        for event in events:
            if event["name"].endswith("_kernel_time"):
                times[event["args"]["op_name"], event["name"]].append(event["dur"] / 1000)
        return [(op, min(taken)) for (op, _), taken in times.items()]


class OpenVino:
    FUSED = ("FullyConnected", "MVN", "RMS", "RNNSeq", "RoPE", "ScaledDotProductAttention")

    def __init__(self, path: Path, **settings: object) -> None:
        # Where the CPU has bfloat16, OpenVINO would compute in that.
        settings |= {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
        settings |= {"ENABLE_CPU_PINNING": False}
        self.compiled = openvino.Core().compile_model(str(path), "CPU", settings)
        self.request = self.compiled.create_infer_request()

    def run(self, feed: Feed) -> list[Array]:
        inputs = {
            port: feed[name] for port in self.compiled.inputs for name in feed if name in port.names
        }
        return list(self.request.infer(inputs).values())

    def layers(self) -> list[Any]:
        return [op.get_rt_info() for op in self.compiled.get_runtime_model().get_ordered_ops()]

    @classmethod
    def fused_ops(cls, path: Path) -> Counter[str]:
        kinds = [layer["layerType"].astype(str) for layer in cls(path).layers()]
        return Counter(kind for kind in kinds if kind in cls.FUSED)

    @classmethod
    def profile(cls, path: Path, feed: Feed) -> list[tuple[str, float]]:
        """OpenVINO gives only the mean time of each node."""
        loaded = cls(path, PERF_COUNT=True)
        for _ in range(4 * PROFILED_RUNS):
            loaded.run(feed)
        times = [
            (n["layerType"].astype(str), n["execTimeMcs"].astype(str)) for n in loaded.layers()
        ]
        return [(kind, int(taken) / 1000) for kind, taken in times if taken.isdigit()]


RUNTIMES: dict[str, type[Runtime]] = {"onnxruntime": OnnxRuntime, "openvino": OpenVino}
