"""Checks everything that Regraft promises about one model."""

import functools
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from generated import causes
from generated.empty_attention import run_empty_attention
from generated.feeds import all_feeds, probes, repeated_names
from generated.rounding import Rounding, distance, is_close, same_bits
from generated.running import copy, opset_of, produced, prune, ran, run
from harness import REGRAFT, assert_same_outputs, ops

ROUNDING = "rounding, of a float"
STEP = "rounding in a sum, before a whole number"
UNREPEATABLE = "two runs of the original differ"
RUNTIME_OPTIMIZER = "the original is wrong with ONNX Runtime's optimizations on"
RUNTIME_FOLDING = "ONNX Runtime loses digits when it folds constants into weights"
REFUSED = "it cannot be converted to the opset"
NO_KERNEL = "ONNX Runtime lacks one of its ops at the opset"
EMPTY_ATTENTION = "an input is empty, and ONNX Runtime's Attention refuses what the standard allows"
CONVERTED = "converted, "
FOLDERS = ["ConvMulFusion", "ConvAddFusion", "ConvBNFusion", "MatMul_BatchNormalization_Fusion"]


class Fault(Exception):
    """A broken promise. Shrinking keeps `kind` the same."""

    def __init__(self, kind, detail=""):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


def optimize(data, *options):
    """The optimized model's bytes, and how often each rule fired."""
    with tempfile.TemporaryDirectory() as folder:
        source, path = Path(folder, "in.onnx"), Path(folder, "out.onnx")
        source.write_bytes(data)
        command = [REGRAFT, "optimize", source, path, "--verify", "--quiet", "--trace", *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise Fault("fails", f"status {done.returncode}: {done.stderr[-300:]}")
        return path.read_bytes(), Counter(re.findall(r"^round \d+: (\S+)", done.stderr, re.M))


def without_opset(options):
    return [option for option in options if not option.startswith("--opset=")]


def lacks_kernel(original, fault):
    """ONNX Runtime has gaps at some opsets, and runs some dtypes only where an op is a function."""
    if not (
        found := re.search(r"find (?:an implementation|kernel) for (\w+)\((\d+)\)", str(fault))
    ):
        return False
    schema = found[1] in ops(original) and onnx.defs.get_schema(found[1], opset_of(original))
    was_expanded = schema and (schema.has_function or schema.has_context_dependent_function)
    return int(found[2]) in (22, 28) or found.groups() == ("MaxPool", "1") or was_expanded


def offered_inputs(model):
    constants = {tensor.name for tensor in model.graph.initializer if model.ir_version < 4}
    return [value for value in model.graph.input if value.name not in constants]


def check_form(before, after, converted=False):
    try:
        onnx.checker.check_model(after, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise Fault("invalid", error) from None
    try:
        assert offered_inputs(after) == offered_inputs(before)
        assert_same_outputs(before, after)
    except (AssertionError, ValueError):
        raise Fault("interface") from None
    changed = [o.domain for o in after.opset_import if o not in before.opset_import]
    if any(changed) if converted else changed or after.ir_version != before.ir_version:
        raise Fault("versions")


def check_shapes(original, model, feed, result):
    """Every dim that Regraft declares agrees with the run, and dims of one name have one size."""
    sizes, arrays, vague = {}, feed | result, {"", *repeated_names(model)}
    inferred = [value for value in model.graph.value_info if value not in original.graph.value_info]
    for value in [*model.graph.input, *inferred, *model.graph.output]:
        array, tensor = arrays.get(value.name), value.type.tensor_type
        if not isinstance(array, np.ndarray) or not tensor.HasField("shape"):
            continue
        declared = [
            sizes.setdefault(dim.dim_param, size)
            if dim.dim_param not in vague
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


def with_outputs(model, names):
    part = copy(model)
    del part.graph.output[:]
    part.graph.output.extend(value for value in model.graph.output if value.name in names)
    prune(part)
    return part


class Scenario:
    """The original's run on one feed, and the judge of a result's.

    The methods that judge an output return the excuses that it needs, or None if it is wrong.
    """

    def __init__(self, model, feed, expected, optimizing):
        self.model, self.feed, self.expected = model, feed, expected
        self.optimizing = optimizing  # the run with ONNX Runtime's optimizations on
        self.rounding = Rounding(model, feed)
        self.has_float16 = any(
            getattr(a, "dtype", None) == "float16" for a in (feed | expected).values()
        )

    @functools.cached_property
    def traced(self):
        return causes.trace(self.model, self.feed)

    def causes(self, name):
        return self.traced[name].causes if self.traced else frozenset()

    def undefined(self):
        """The causes of each output that is undefined."""
        found = {name: causes.undefined_causes(value) for name, value in self.traced.items()}
        return {name: reasons for name, reasons in found.items() if reasons}

    def misoptimized(self):
        """The outputs that ONNX Runtime's optimizations ruin once no other output is in the way."""
        found = {}
        for name in self.expected:
            (alone,) = run(with_outputs(self.model, [name]), [self.feed], optimizing=True)
            if not ran(alone) or self.judge(name, alone[name]) is None:
                found[name] = {RUNTIME_OPTIMIZER}
        return found

    def unjudged(self, name):
        """The excuses of an output that has no one right value."""
        return self.undefined().get(name) or self.causes(name) & {causes.RANDOM} or None

    def judge(self, name, actual):
        originals = [self.expected[name], *([self.traced[name].data] if self.traced else [])]
        if any(is_close(actual, original) for original in originals):
            return set()
        if not self.rounding.explains(name, actual, originals):
            return None
        return {ROUNDING if actual.dtype.kind == "f" else STEP}

    def judge_output(self, name, actual, exact, stepwise):
        """`stepwise()` traces the result. A whole session can hide a float16 that overflows."""
        expected, excuses = self.expected[name], set()
        agrees = (same_bits if exact else is_close)(actual, expected)
        if agrees and (exact or not self.has_float16):
            return excuses
        if unjudged := self.unjudged(name):
            return excuses if agrees else unjudged
        if causes.FLOAT16 in self.causes(name) and stepwise():
            actual, expected = stepwise()[name].data, self.traced[name].data
            excuses = {causes.FLOAT16} if exact else excuses
        if same_bits(actual, expected):
            return excuses
        unsteady = self.causes(name) & {causes.ZERO_SIGN, causes.POWER}
        if (unsteady or not exact) and (needed := self.judge(name, actual)) is not None:
            return excuses | (unsteady if exact else needed)
        repeats = run(self.model, [self.feed] * 20)
        if not all(ran(r) and same_bits(r[name], self.expected[name]) for r in repeats):
            return {UNREPEATABLE}
        return None

    def judge_optimizing(self, name, actual):
        if is_close(actual, self.expected[name]) or is_close(actual, self.optimizing[name]):
            return set()
        if unjudged := self.unjudged(name):
            return unjudged
        if (needed := self.judge(name, actual)) is not None:
            return needed
        return {RUNTIME_OPTIMIZER} if self.judge(name, self.optimizing[name]) is None else None

    def fault(self, kind, name, actual):
        expected = self.expected[name]
        if actual.shape != expected.shape:
            return Fault(kind, f"{name} has the shape {actual.shape}, not {expected.shape}")
        size = np.abs(np.nan_to_num(expected.astype(float))) + 1e-300
        at = np.argmax(distance(actual, expected) / size)
        found = f"{name}[{at}] is {actual.flat[at]!s}, not {expected.flat[at]!s}"
        return Fault(kind, f"{found}, for\n{self.feed}")

    def check(self, after, result, exact):
        """Raises a Fault, or returns the excuses that `result` needs."""
        excuses, stepwise = set(), functools.cache(lambda: causes.trace(after, self.feed))
        if not ran(result):
            raise Fault("does not run", f"{result}\nfor {self.feed}")
        for name in self.expected.keys() & result.keys():
            if (needed := self.judge_output(name, result[name], exact, stepwise)) is None:
                raise self.fault("not exact" if exact else "wrong", name, result[name])
            excuses |= needed
        check_shapes(self.model, after, self.feed, result)
        return excuses

    def check_optimizing(self, after, result):
        """The same for a run with ONNX Runtime's optimizations on."""
        excuses = set()
        if not ran(self.optimizing):
            return {RUNTIME_OPTIMIZER}
        if not ran(result):
            raise Fault("does not run with optimizations on", f"{result}\nfor {self.feed}")
        for name, actual in result.items():
            if (needed := self.judge_optimizing(name, actual)) is None:
                (unfolded,) = run(after, [self.feed], optimizing=True, disabled_optimizers=FOLDERS)
                if not ran(unfolded) or self.judge(name, unfolded[name]) is None:
                    raise self.fault("wrong with optimizations on", name, actual)
                needed = {RUNTIME_FOLDING}
            excuses |= needed
        return excuses


class Case:
    """A model, options for Regraft, and what the model computes in the scenarios where it runs."""

    def __init__(self, model, options=()):
        self.model, self.options, self.excuses = model, without_opset(options), set()
        self.converting = options if len(options) > len(self.options) else None
        with np.errstate(all="ignore"):
            feeds = all_feeds(model) + probes(model)
        runs = zip(feeds, run(model, feeds), run(model, feeds, optimizing=True), strict=True)
        self.scenarios = [Scenario(model, *parts) for parts in runs if ran(parts[1])]

    def check_runs(self, after, check, optimizing):
        """Where a run fails a check and some outputs have an excuse, the others must still pass."""

        def results(model, scenarios):
            model = model if optimizing else with_typed_values_as_outputs(model)
            feeds = [scenario.feed for scenario in scenarios]
            for feed, result in zip(feeds, run(model, feeds, optimizing), strict=True):
                if not ran(result) and (standard := run_empty_attention(model, feed)):
                    self.excuses.add(EMPTY_ATTENTION)
                    result = standard
                yield result

        for scenario, result in zip(self.scenarios, results(after, self.scenarios), strict=True):
            try:
                self.excuses |= check(scenario, after, result)
            except Fault:
                excused = (scenario.misoptimized() if optimizing else {}) | scenario.undefined()
                if not excused:
                    raise
                self.excuses.update(*excused.values())
                if others := scenario.expected.keys() - excused.keys():
                    part = with_outputs(after, others)
                    self.excuses |= check(scenario, part, *results(part, [scenario]))

    def check_result(self, data, exact, converted=False):
        after = onnx.load_from_string(data)
        try:
            check_form(self.model, after, converted)
        except Fault:  # Folding can show the checker what the standard never allowed.
            undefined = [scenario.undefined() for scenario in self.scenarios]
            if not undefined or not (never := set.intersection(*map(set, undefined))):
                raise
            self.excuses.update(*(undefined[0][name] for name in never))
            others = self.scenarios[0].expected.keys() - never
            check_form(with_outputs(self.model, others), with_outputs(after, others), converted)
        self.check_runs(after, functools.partial(Scenario.check, exact=exact), optimizing=False)

    def check_conversion(self):
        data = self.model.SerializeToString()
        try:
            converted, fired = optimize(data, *self.converting)
        except Fault as fault:
            if " needs opset " not in str(fault):
                raise
            self.excuses.add(REFUSED)
            return Counter()
        after = onnx.load_from_string(converted)
        if f"--opset={opset_of(after)}" not in self.converting:
            raise Fault("versions")
        try:
            self.check_result(converted, exact=False, converted=True)
        except Fault as fault:
            if not lacks_kernel(self.model, fault):
                raise
            self.excuses.add(NO_KERNEL)
        again, refired = optimize(converted, *self.converting)
        if again != converted:
            raise Fault("not idempotent", dict(refired))
        return fired

    @np.errstate(all="ignore")
    def check(self):
        """Raises a Fault, or returns how often each rule fired."""
        data = self.model.SerializeToString()
        optimized, fired = optimize(data, *self.options)
        exact, _ = optimize(data, "--exact", "--region-size", "3", *self.options)
        if exact != optimized:
            self.check_result(optimized, exact=False)
        self.check_result(exact, exact=True)
        self.check_runs(
            onnx.load_from_string(optimized), Scenario.check_optimizing, optimizing=True
        )
        again, refired = optimize(optimized, *self.options)
        if again != optimized:
            raise Fault("not idempotent", dict(refired))
        try:
            return fired + (self.check_conversion() if self.converting else Counter())
        except Fault as fault:
            raise Fault(CONVERTED + fault.kind, fault) from None
