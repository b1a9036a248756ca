"""Runs one model in ONNX Runtime, with its random ops seeded."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime

from .._check import Check
from ..errors import OutOfMemoryError
from .outline import Outline, all_nodes
from .roles import tensor_type
from .tolerance import sources

Feeds = dict[str, Any]

_RANDOM_OPS = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
_RANDOM_OPS |= {"Bernoulli", "Multinomial"}
_NO_MEMORY = re.compile("bad_alloc|bad allocation|Failed to allocate|Cannot allocate memory")
_FLOATS = {"tensor(float16)": np.float16, "tensor(float)": np.float32, "tensor(double)": np.float64}
_INTEGERS = re.compile(r"tensor\((bool|u?int(8|16|32|64))\)")


class Refusal(Exception):
    """ONNX Runtime cannot load the model, or cannot run it on these inputs."""


def _failure(error: Exception, task: str) -> Exception:
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return OutOfMemoryError(f"ONNX Runtime ran out of memory {task}")
    return Refusal(re.sub(r"^\[ONNXRuntimeError\] : \d+ : ", "", str(error).strip()))


def _is_random(node: onnx.NodeProto) -> bool:
    may_train = node.op_type == "Dropout" and len(node.input) == 3
    return (may_train or node.op_type in _RANDOM_OPS) and node.domain in ("", "ai.onnx")


def _unseeded(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    return [n for n in nodes if _is_random(n) and all(a.name != "seed" for a in n.attribute)]


def _every_node(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for part in [model.graph, *model.functions] for node in all_nodes(part.node)]


def shared_seeds(first: Outline, second: Outline) -> dict[str, int]:
    """A seed for each random value that both main graphs have. All others share the seed 0."""
    a, b = ({n.output[0] for n in _unseeded(each.proto.graph.node)} for each in (first, second))
    return {name: 1009 * seed for seed, name in enumerate(sorted(a & b), 1)}


class Runner:
    """Loads the model when it is first needed. `opened` are inner values to make outputs of."""

    def __init__(
        self,
        outline: Outline,
        check: Check,
        seeds: Mapping[str, int],
        opened: Sequence[str] = (),
        *,
        optimizing: bool = False,
        threads: int = 0,
    ) -> None:
        self.outline, self.check, self.seeds, self.opened = outline, check, seeds, opened
        self.optimizing, self.threads = optimizing, threads
        self.is_random = any(map(_is_random, outline.nodes))
        self.is_widened = False
        self._session: Any = None
        self._edited = b""

    def _source(self) -> str | bytes:
        outline = self.outline
        extra = [name for name in dict.fromkeys(self.opened) if name not in outline.outputs]
        if not (extra or self.is_random or outline.is_edited):
            return outline.path
        if self._edited:
            return self._edited
        model = onnx.ModelProto()
        model.CopyFrom(outline.proto)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in extra)
        for node in _unseeded(_every_node(model)):
            seed = self.seeds.get(node.output[0], 0)
            typed = seed if node.op_type == "Dropout" else float(seed)
            node.attribute.append(onnx.helper.make_attribute("seed", typed))
        self._edited = bytes(model.SerializeToString())
        return self._edited

    def _load(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = self.threads
        # Threads that spin after a run would slow the other model down.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if not self.optimizing:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.enable_cpu_mem_arena = False
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if isinstance(source := self._source(), bytes):
            options.add_session_config_entry(
                "session.model_external_initializers_file_folder_path", self.outline.weights_folder
            )
        providers = self.check.providers or ["CPUExecutionProvider"]
        try:
            if self.check.custom_ops:
                options.register_custom_ops_library(os.fspath(self.check.custom_ops))
            return onnxruntime.InferenceSession(source, options, providers, enable_fallback=False)
        except Exception as error:  # ONNX Runtime's exceptions have no narrower base
            raise _failure(error, "loading a model") from error

    def _widen(self) -> None:
        """numpy has no bfloat16, and ONNX Runtime has few kernels for it."""
        outline, path = self.outline, self.outline.spare_path()
        if outline.is_edited:
            raise Refusal("only a whole bfloat16 model can be widened")
        options = {"dtype": "float32", "convert_io": True, "no_builtin": True}
        outline.tool.optimize(outline.path, path, options)
        self.outline, self.is_widened = Outline(path, outline.tool, outline.scratch), True
        self._edited, remaining = b"", set(self.outline.computed())
        self.opened = [name for name in self.opened if name in remaining]

    def session(self) -> Any:
        if self._session is None:
            graph = self.outline.proto.graph
            types = [tensor_type(value).elem_type for value in [*graph.input, *graph.output]]
            if onnx.TensorProto.BFLOAT16 in types and not self.is_widened:
                self._widen()
            try:
                self._session = self._load()
            except Refusal as refusal:
                lacks_kernel = re.search("NOT_IMPLEMENTED|bfloat16", str(refusal))
                if self.is_widened or not lacks_kernel or "bfloat16" not in sources(self.outline):
                    raise
                self._widen()
                self._session = self._load()
        return self._session

    def close(self) -> None:
        self._session = None

    def numeric_outputs(self) -> list[str]:
        """The outputs and opened values that numpy can hold as numbers."""
        values = self.session().get_outputs()
        return [v.name for v in values if v.type in _FLOATS or _INTEGERS.fullmatch(v.type)]

    def fitted(self, feeds: Feeds) -> Feeds:
        """The inputs that this model has, with floats of the width that it takes."""
        fitted = {}
        for value in self.session().get_inputs() + self.session().get_overridable_initializers():
            if value.name in feeds:
                array = fitted[value.name] = feeds[value.name]
                if value.type in _FLOATS and isinstance(array, np.ndarray):
                    fitted[value.name] = array.astype(_FLOATS[value.type], copy=False)
        return fitted

    def run(self, names: Sequence[str], feeds: Feeds) -> dict[str, Any]:
        session, fitted = self.session(), self.fitted(feeds)
        if self.is_random:  # only a new session starts its generators afresh
            self.close()
        try:
            return dict(zip(names, session.run(list(names), fitted), strict=False))
        except Exception as error:
            raise _failure(error, "running a model") from error


def inner_values(
    outline: Outline, check: Check, seeds: Mapping[str, int], feeds: Feeds, names: Container[str]
) -> dict[str, Any]:
    """Those of `names` that the main graph computes, or the branches that it takes, in order."""

    def run(graph: Outline) -> dict[str, Any]:
        wanted = [name for name in graph.computed() if name in names]
        runner = Runner(graph, check, seeds, wanted)
        found = runner.run(runner.numeric_outputs(), feeds)
        return {name: found[name] for name in wanted if name in found}

    flat = outline
    with contextlib.suppress(Refusal):  # as when two branches have a name in common
        while tested := sorted({n.input[0] for n in flat.proto.graph.node if n.op_type == "If"}):
            flat = flat.with_branches(Runner(flat, check, seeds, tested).run(tested, feeds))
        if flat is not outline:
            return run(flat)
    return run(outline)
