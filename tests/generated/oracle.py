"""Checks everything that Regraft promises about one model."""

import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from generated.rounding import beyond_tolerance, distance, noise_explains
from generated.running import all_feeds, all_graphs, copy, produced, ran, run
from generated.undefined import listed_scenarios
from harness import REGRAFT, ops

# ONNX Runtime's last bit, or its sign of a zero, depends on the shapes of these ops' operands.
UNSTEADY = {"Max", "Min", "Pow", "Where"}


class Fault(Exception):
    """A broken promise. Shrinking keeps `kind` the same."""

    def __init__(self, kind, detail=""):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


def optimize(data, *options):
    """The optimized model's bytes, and how often each rule fired."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        path = Path(file.name)
        path.write_bytes(data)
        command = [REGRAFT, "optimize", path, path, "--verify", "--quiet", "--trace", *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise Fault("fails", f"status {done.returncode}: {done.stderr[-300:]}")
        return path.read_bytes(), Counter(re.findall(r"^round \d+: (\S+)", done.stderr, re.M))


def offered_inputs(model):
    constants = {tensor.name for tensor in model.graph.initializer if model.ir_version < 4}
    return [value for value in model.graph.input if value.name not in constants]


def check_form(before, after):
    try:
        onnx.checker.check_model(after, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise Fault("invalid", error) from None
    if offered_inputs(after) != offered_inputs(before) or after.graph.output != before.graph.output:
        raise Fault("interface")
    if after.ir_version != before.ir_version or any(
        o not in before.opset_import for o in after.opset_import
    ):
        raise Fault("versions")


def check_shapes(model, feed, result):
    """Every declared dim agrees with the run, and dims of one name have one size."""
    sizes, arrays = {}, feed | result
    for value in [*model.graph.input, *model.graph.value_info]:
        array, tensor = arrays.get(value.name), value.type.tensor_type
        if not isinstance(array, np.ndarray) or not tensor.HasField("shape"):
            continue
        declared = [
            sizes.setdefault(dim.dim_param, size)
            if dim.dim_param
            else dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else size
            for dim, size in zip(tensor.shape.dim, array.shape, strict=False)
        ]
        if len(tensor.shape.dim) != array.ndim or tuple(declared) != array.shape:
            shown = onnx.helper.printable_type(value.type)
            raise Fault(
                "inferred shape", f"{value.name} is {array.shape}, not {shown}, with {sizes}"
            )


def with_typed_values_as_outputs(model):
    exposed = copy(model)
    hidden = set(produced(model.graph)) - {value.name for value in model.graph.output}
    exposed.graph.output.extend(
        v
        for v in model.graph.value_info
        if v.name in hidden and v.type.tensor_type.elem_type in range(1, 14)
    )
    return exposed


def has_halves(model):
    """ONNX Runtime computes runs of float16 ops in float, so rounding varies with the graph."""
    graphs = list(all_graphs(onnx.shape_inference.infer_shapes(model).graph))
    codes = [
        v.type.tensor_type.elem_type for g in graphs for v in [*g.input, *g.value_info, *g.output]
    ]
    codes += [
        a.i for f in model.functions for node in f.node for a in node.attribute if a.name == "to"
    ]
    return onnx.TensorProto.FLOAT16 in codes + [t.data_type for g in graphs for t in g.initializer]


def same_bits(actual, expected):
    """NaNs may differ in their payloads."""
    if actual.shape != expected.shape or distance(actual, expected).any():
        return False
    return actual.dtype.kind != "f" or np.all(
        (np.signbit(actual) == np.signbit(expected)) | np.isnan(actual)
    )


class Case:
    """A model and what it computes, in the scenarios where it runs."""

    def __init__(self, model):
        self.model, every = model, all_feeds(model)
        feeds = [every[scenario] for scenario in listed_scenarios(model)]
        pairs = [pair for pair in zip(feeds, run(model, feeds), strict=True) if ran(pair[1])]
        self.feeds, self.expected = [feed for feed, _ in pairs], [result for _, result in pairs]

    def is_random(self, feed, name):
        if any(re.match("Random|Bernoulli|Multinomial", op) for op in ops(self.model)):
            return True
        results = run(self.model, [feed] * 20)
        return not all(ran(r) and same_bits(r[name], results[0][name]) for r in results)

    def compare(self, feed, name, actual, expected, exact):
        if same_bits(actual, expected):
            return
        halves = has_halves(self.model)
        if halves or not exact or UNSTEADY & set(ops(self.model)):
            tolerance = 1e-2 if halves else 1e-4
            if (
                actual.shape == expected.shape
                and not beyond_tolerance(actual, expected, tolerance).any()
            ):
                return
            if noise_explains(self.model, feed, name, actual, expected, tolerance):
                return
        if self.is_random(feed, name):
            return
        shapes = {key: array.shape for key, array in feed.items()}
        raise Fault(
            "not exact" if exact else "wrong",
            f"{name} for {shapes} is\n{actual!r}, not\n{expected!r}",
        )

    def check_result(self, data, exact):
        after = onnx.load_from_string(data)
        check_form(self.model, after)
        results = run(with_typed_values_as_outputs(after), self.feeds)
        for feed, result, expected in zip(self.feeds, results, self.expected, strict=True):
            if not ran(result):
                raise Fault(
                    "does not run", f"{ {key: a.shape for key, a in feed.items()} }: {result}"
                )
            for name in expected:
                self.compare(feed, name, result[name], expected[name], exact)
            check_shapes(after, feed, result)

    def check(self):
        """Raises a Fault, or returns how often each rule fired."""
        data = self.model.SerializeToString()
        optimized, fired = optimize(data)
        inlining = ["--inline-functions"] * (len(data) % 2)
        exact, _ = optimize(data, "--exact", "--region-size", "3", *inlining)
        with np.errstate(all="ignore"):
            if exact != optimized:
                self.check_result(optimized, exact=False)
            self.check_result(exact, exact=True)
        again, refired = optimize(optimized)
        if again != optimized:
            raise Fault("not idempotent", dict(refired))
        return fired
