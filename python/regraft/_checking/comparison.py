"""Judges models against what one original computes. Only one model is loaded at a time."""

from __future__ import annotations

import contextlib
import math
from typing import Any, Literal, NamedTuple

import numpy as np

from .._check import Check, Error
from ..errors import CheckError
from .outline import Outline
from .runner import Refusal, Runner, shared_seeds
from .tolerance import Tolerance, Tolerances, measure, severity
from .trials import CHECK_WISHES, Search, Trial

# How often the original must repeat an output before a difference is blamed on the other model.
_REPEATS = 8
# A rewrite may move an output by this many times what one more rounding does.
_NOISE_FACTOR = 8
# Inputs of an unusual scale can make a model chaotic, and then a difference proves nothing. They do
# if one more rounding moves an output by this many tolerances.
_CHAOTIC = 2

Change = Literal["yes", "no", "unknown"]


class Judgement(NamedTuple):
    outline: Outline
    tolerances: Tolerances
    errors: dict[str, Error]
    """The worst of each output that had numbers to compare."""
    worst: dict[str, float]
    failed: Trial | None
    """The first that showed a difference."""
    refusal: str
    """Why the model does not load or run, if that is the difference."""
    is_widened: bool


class Comparison:
    def __init__(self, check: Check, original: Outline, optimized: Outline) -> None:
        self.check, self.original, self.names = check, original, optimized.outputs
        known = {*original.producers, *original.inputs, *original.constants}
        for name in [name for name in self.names if name not in known]:
            raise CheckError(f"the first model has no value {name!r}, which the second gives")
        self.seeds = shared_seeds(original, optimized)
        self.search = Search(check, original, optimized)
        self.runner = Runner(original, check, self.seeds, [*self.names, *self.search.cuts])
        self.trials = self.search.trials(self.runner, self.names, CHECK_WISHES)
        self.runner.close()
        self.first_call: Trial | None = None
        self.random: set[str] = set()
        self.chaotic: set[int] = set()
        """Trials, by their `id`."""
        self._noise: dict[int, dict[str, float]] = {}

    def _find_random(self, trial: Trial, tolerances: Tolerances) -> None:
        """Outputs that no seed tames, such as those of a custom op."""
        has_custom_ops = any(node.domain not in ("", "ai.onnx") for node in self.original.nodes)
        for _ in range(_REPEATS if has_custom_ops else 1):
            for name, again in self.runner.run(self.names, trial.feeds).items():
                error = measure(tolerances.of(name), trial.expected[name], again)
                if error and not error.ok:
                    self.random.add(name)

    def _measure_noise(self, trial: Trial, tolerances: Tolerances) -> dict[str, float]:
        """How far the original's own outputs move when it rounds a little differently."""
        random, nudged = np.random.default_rng(0), dict(trial.feeds)
        for name, array in trial.feeds.items():
            if isinstance(array, np.ndarray) and array.dtype.kind == "f":
                step = np.finfo(array.dtype).eps * random.choice([-1, 1], array.shape)
                is_whole = array == np.round(array)  # such as a mask, or a size
                nudged[name] = np.where(is_whole, array, array * (1 + step)).astype(array.dtype)
        probes = [(self.runner, nudged)]
        if any(tolerances.of(name).is_narrow() for name in self.names):
            fusing = Runner(self.original, self.check, self.seeds, self.names, optimizing=True)
            probes.append((fusing, trial.feeds))
        noise = dict.fromkeys(self.names, 0.0)
        for runner, feeds in probes:
            with contextlib.suppress(Refusal):
                for name, moved in runner.run(self.names, feeds).items():
                    error = measure(tolerances.of(name), trial.expected[name], moved)
                    if error and trial.scale != 1 and severity(error) > _CHAOTIC:
                        self.chaotic.add(id(trial))
                    if error and math.isfinite(error.worst):
                        noise[name] = max(noise[name], _NOISE_FACTOR * error.worst)
            runner.close()
        return noise

    def _error(self, trial: Trial, name: str, actual: Any, tolerances: Tolerances) -> Error | None:
        tolerance: Tolerance = tolerances.of(name)
        if tolerance.in_norm and trial.scale != 1:  # a narrower type has a narrower range
            return None
        error = measure(tolerance, trial.expected[name], actual)
        if error and error.measure == "norm" and self.first_call and trial is not self.first_call:
            return None
        if error and not error.ok:
            if id(trial) not in self._noise:
                self._find_random(trial, tolerances)
                self._noise[id(trial)] = self._measure_noise(trial, tolerances)
            noise = self._noise[id(trial)][name] if tolerance.rtol is None else 0.0
            error = measure(tolerance, trial.expected[name], actual, noise)
            if id(trial) in self.chaotic:
                return None
        return None if name in self.random else error

    def _add_first_call(self, tolerances: Tolerances) -> None:
        """A trained decoder never meets a random cache, and on one it magnifies any loss of
        precision beyond use. So that loss is measured on an empty cache."""
        is_lossy = any(tolerances.of(name).in_norm for name in self.names)
        if is_lossy and not self.first_call and any(t.has_random_cache for t in self.trials):
            self.first_call = self.search.first_call(self.runner, self.names)
            self.trials += [self.first_call] if self.first_call else []
            self.runner.close()

    def judge(self, other: Outline, change: Change, only: Trial | None = None) -> Judgement:
        tolerances = Tolerances(self.check, self.original, other, change)
        self._add_first_call(tolerances)
        trials = [only] if only else self.trials
        runner = Runner(other, self.check, self.seeds)
        results, refusal, failed, stage = [], "", None, "loads"
        try:
            runner.session()
            stage = "runs"
            for trial in trials:
                results.append(runner.run(self.names, trial.all_feeds))
        except Refusal as error:
            refusal = f"ONNX Runtime {stage} only the original model: {error}"
            failed = trials[len(results)]
        runner.close()

        errors: dict[str, Error] = {}
        worst: dict[str, float] = {}
        for trial, result in zip(trials, [] if refusal else results, strict=False):
            for name, actual in result.items():
                if found := self._error(trial, name, actual, tolerances):
                    errors[name] = max(errors.get(name, found), found, key=severity)
                    worst[name] = max(worst.get(name, 0.0), found.worst)
                    failed = failed or (None if found.ok else trial)
        return Judgement(other, tolerances, errors, worst, failed, refusal, runner.is_widened)
